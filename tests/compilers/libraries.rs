//! The standard libraries' other modes.

use crate::{build, newest_gcc, passes, program, refusal};
use hpvm_tests::{CLANG, Flow, GCC, assert_has, needs};

fn with_fields(fields: &str, fill: &str, check: &str) -> String {
    let headers = ["filesystem", "list", "map", "memory", "string", "vector"];
    let includes = headers.map(|name| format!("#include <{name}>\n")).concat();
    program(&format!("{includes}struct Root {{ {fields} }};"), fill, check)
}

/// Each field is refused with `cause`, and the build works with the flags that `remedy` leaves.
fn check(flag: &str, fields: &[&str], cause: &str, remedy: &str, remedied: &str) {
    let declared: Vec<_> = fields.iter().zip(0..).map(|(ty, n)| format!("{ty} f{n};")).collect();
    let text = with_fields(&declared.concat(), "root.f0.push_back(7);", "copy.f0.back() == 7");
    for (compiler, flow) in [(GCC, Flow::Source), (newest_gcc(), Flow::InPlace)] {
        let build = build(compiler, flow).with([flag]);
        let printed = refusal(&build, &build.write("a.cc", &text));
        assert_eq!(printed.matches(cause).count(), fields.len(), "{printed}");
        assert_has(&printed, &["[DC007]", remedy]);
    }
    passes(&build(newest_gcc(), Flow::Launcher).with([remedied]), &text);
}

#[test]
fn the_debug_mode_is_refused_by_name() {
    let fields = ["std::vector<int>", "std::map<int, int>", "std::list<int>::iterator"];
    let remedy = "-D_GLIBCXX_ASSERTIONS";
    check("-D_GLIBCXX_DEBUG", &fields, "debug mode (_GLIBCXX_DEBUG)", remedy, remedy);
}

#[test]
fn the_old_string_abi_is_refused_by_name() {
    let fields = ["std::string", "std::list<int>", "std::filesystem::path"];
    let remedy = "-D_GLIBCXX_USE_CXX11_ABI=1";
    check("-D_GLIBCXX_USE_CXX11_ABI=0", &fields, "old string ABI", remedy, remedy);
}

#[test]
fn what_a_mode_leaves_alone_works_in_it() {
    let old = with_fields(
        "std::map<int, std::vector<char>> map;",
        "root.map[1] = {2, 3};",
        "copy.map.at(1)[1] == 3",
    );
    passes(&build(newest_gcc(), Flow::Launcher).with(["-D_GLIBCXX_USE_CXX11_ABI=0"]), &old);
    let debug = with_fields(
        "std::shared_ptr<std::string> text;",
        "root.text = std::make_shared<std::string>(99, 'x');",
        "copy.text->at(98) == 'x'",
    );
    passes(&build(newest_gcc(), Flow::Launcher).with(["-D_GLIBCXX_DEBUG"]), &debug);
}

#[test]
fn another_abi_of_libcxx_is_refused_by_name() {
    needs!("libc++");
    let flags = ["-stdlib=libc++", "-D_LIBCPP_ABI_ALTERNATE_STRING_LAYOUT"];
    let build = build(CLANG, Flow::Launcher).with(flags);
    let source = build.write("a.cc", with_fields("std::string text;", "", "true"));
    assert_has(&refusal(&build, &source), &["no version of libc++", "_LIBCPP_ABI_"]);
}

#[test]
fn a_pointer_class_is_blamed_on_its_allocator() {
    let types = "#include <ext/pointer.h>\n#include <vector>\n\
                 template <class T> struct Own {\n  using value_type = T;\n  \
                 using pointer = __gnu_cxx::_Pointer_adapter<__gnu_cxx::_Std_pointer_impl<T>>;\n  \
                 pointer allocate(std::size_t);\n  void deallocate(pointer, std::size_t);\n};\n\
                 struct Root { std::vector<int, Own<int>> numbers; };";
    let build = build(GCC, Flow::Source);
    let source = build.write("a.cc", program(types, "", "true"));
    assert_has(&refusal(&build, &source), &["`Root.numbers`", "an allocator with a pointer type"]);
}
