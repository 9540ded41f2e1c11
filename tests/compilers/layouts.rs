//! Layouts on which compilers differ. `cases/classes/tail_padding.cc` has the usual ones.

use crate::{INFORMED, build, gccs, passes, program, refusal};
use hpvm_tests::{CLANG, Flow, GCC, assert_has, fail, succeed};
use std::{fmt::Write, process::Command};

/// Each makes its class no POD for some g++, or is near to one that does.
const MEMBERS: [&str; 13] = [
    "",
    "Base() = default;",
    "explicit Base() = default;",
    "Base() = default; explicit Base(int) = delete;",
    "Base() = default; Base(const Base&) = delete;",
    "Base() = default; template <class T> Base(T) = delete;",
    "~Base() = default;",
    "Base& operator=(Base&&);",
    "[[no_unique_address]] Empty empty;",
    "[[no_unique_address]] int first;",
    "int first; private: int : 0; public:",
    "Defaulted first[2];",
    "union { [[no_unique_address]] Empty empty; int first; };",
];

fn with_each_kind_of_base() -> String {
    let mut types = String::from(
        "struct Empty {};\nstruct Defaulted { Defaulted() = default; int number; };\n\
         struct __attribute__((packed)) Packed { char first; Defaulted held; char last; };\n",
    );
    let (mut fields, mut fill, mut check) = (
        String::new(),
        String::from("root.packed.last = 9;"),
        String::from("copy.packed.last == 9"),
    );
    for (n, member) in MEMBERS.iter().enumerate() {
        writeln!(
            types,
            "namespace n{n} {{ struct Base {{ {member} int a; char b; }};\n\
             struct Derived : Base {{ char c; }};\n\
             struct Beside {{ [[no_unique_address]] Base base; char c; }}; }}"
        )
        .unwrap();
        writeln!(fields, "n{n}::Derived d{n}; n{n}::Beside b{n};").unwrap();
        writeln!(fill, "root.d{n}.c = 1; root.b{n}.c = 2;").unwrap();
        write!(check, " && copy.d{n}.c == 1 && copy.b{n}.c == 2").unwrap();
    }
    // g++ says that it does not pack `held`.
    let types =
        format!("#pragma GCC system_header\n{types}struct Root {{ Packed packed; {fields} }};");
    format!("{types}\n{}", program("", &fill, &check))
}

#[test]
fn one_output_serves_every_compiler() {
    for standard in ["-std=c++17", "-std=c++20"] {
        let mut build = build(GCC, Flow::Source).with([standard]);
        build.write("all.hpp", with_each_kind_of_base());
        let generated = build.generate(&build.write("a.cc", "#include \"all.hpp\"\n"));
        for compiler in gccs().into_iter().chain([CLANG]) {
            build.compiler = compiler;
            build.step(build.link(&[&generated], &build.path("a")).arg("-w"));
            succeed(&mut Command::new(build.path("a")));
        }
    }
}

#[test]
fn a_program_may_assert_its_compilers_layout() {
    let types = "struct Base { explicit Base() = default; int a; char b; };\n\
                 struct Root : Base { char c; };\nstatic_assert(sizeof(Root) == 8);";
    for flow in INFORMED {
        passes(&build(GCC, flow), &program(types, "root.c = 3;", "copy.c == 3"));
    }
}

#[test]
fn a_difference_that_remains_is_not_blamed_on_stale_output() {
    // A class that a macro defines is out of reach, unless the compiler has expanded the macro.
    let in_macro = "#define BASE(Name) struct Name { explicit Name() = default; int a; char b; };\n\
                    BASE(Base)\nstruct Root : Base { char c; };";
    let text = program(in_macro, "root.c = 3;", "copy.c == 3");
    passes(&build(GCC, Flow::Named), &text);
    let by_hand = build(GCC, Flow::Source);
    let generated = by_hand.generate(&by_hand.write("a.cc", text));
    assert_has(&fail(&mut by_hand.link(&[generated], &by_hand.path("a"))), &["--compiler"]);

    // Only g++ gives a bit-field the alignment of its typedef.
    let types =
        "typedef int Wide __attribute__((aligned(16)));\nstruct Root { char a; Wide b : 3; };";
    let launched = build(GCC, Flow::Launcher);
    let printed = refusal(&launched, &launched.write("a.cc", program(types, "", "true")));
    assert_has(&printed, &["lays this type out differently"]);
    assert!(!printed.contains("stale"), "{printed}");
}
