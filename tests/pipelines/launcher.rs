//! `hetero-dc launch`.

use crate::project::{APP, C_APP, PAIR, Project};
use hpvm_tests::{CLANG, GCC, assert_has, needs};
use std::fs;

const MAKEFILE: &str = "
CPPFLAGS = -MMD -MP -Iinclude $(shell pkg-config --cflags dclib)
CXXFLAGS = -Wall -Wextra -Wpedantic -Werror
LDLIBS = $(shell pkg-config --libs dclib)
all: app c_app
app: $(patsubst %.cc,%.o,$(shell find . -name '*.cc'))
\t$(CXX) $^ -o $@ $(LDLIBS)
c_app: c_app.o
-include $(wildcard *.d src/*.d)
";

/// Only the first names our header, and none of our names is in the last.
const HIDDEN: [(&str, &str); 4] = [
    (
        "include/copy.h",
        "#include <hpvm_dclib.hpp>\ntemplate <class T> bool copies(T* own) { return hpvm_do_snapshot(own).buf; }\n",
    ),
    (
        "src/indirect.cc",
        "#include <copy.h>\nstruct Own { int* number; } own;\nbool works = copies(&own);\n",
    ),
    ("src/plain.cc", "int plain() { return 1; }\n"),
    ("src/bystander.cc", "#include <hpvm_dclib.hpp>\nint bystander() { return 1; }\n"),
];

#[test]
fn a_makefile_needs_only_its_compilers_changed() {
    needs!("make");
    let own = [("Makefile", MAKEFILE), ("pair.h", PAIR), ("app.cc", APP), ("c_app.c", C_APP)];
    let project = Project::new(&[own, HIDDEN].concat());
    let make = "make -j4 CXX='hetero-dc launch g++' CC='hetero-dc launch gcc' && ./app && ./c_app";
    assert_eq!(project.outcome(make), (Some(0), String::new()));
    assert_eq!(project.sh("echo src/*.deepcopy"), "src/indirect.o.deepcopy\n");
    assert_has(&project.sh(make), &["Nothing to be done"]);

    project.write("pair.h", PAIR.replace("second", "second; int* other"));
    let again = project.sh(&make.replace("make", "make CXXFLAGS="));
    assert_eq!(again.matches(" -c ").count(), 2, "{again}");
    assert_has(&project.read("app.o.deepcopy/generated.inc"), &["/* other */"]);
}

#[test]
fn commands_that_compile_nothing_of_ours_behave_as_the_compiler_does() {
    let project = Project::with_app();
    project.write("broken.cc", "int main() { return x; }\n");
    project.write("broken_too.cc", APP.replace("- 7", "- x"));
    for arguments in [
        "--version",
        "-dumpmachine",
        "-print-file-name=libc.so",
        "-E -dM -x c /dev/null",
        "-E app.cc \"${cflags[@]}\"",
        "-MM app.cc \"${cflags[@]}\"",
        "-fsyntax-only app.cc \"${cflags[@]}\"",
        "-S -o - -x c - <<<'int a;'",
        "absent.o -o app",
        "-c absent.cc",
        "-c broken.cc",
        "-c broken_too.cc \"${cflags[@]}\"",
        "-c app.cc -fno-such-flag \"${cflags[@]}\"",
    ] {
        let [direct, launched] = ["", "hetero-dc launch"]
            .map(|start| project.sh(&format!("{start} g++ {arguments} 2>&1 || echo $?")));
        assert_eq!(direct, launched, "{arguments}");
    }
    project.write("odd-cc", "#!/bin/sh\nexit 42\n");
    assert_eq!(project.outcome("chmod +x odd-cc; hetero-dc launch ./odd-cc -c app.cc").0, Some(42));
    project.refuses("hetero-dc launch no-such-cc -c app.cc", &["cannot run no-such-cc", "[DC016]"]);
}

#[test]
fn messages_depfiles_and_debug_information_name_the_users_files() {
    needs!("llvm");
    let source =
        format!("const char* file = __FILE__;\nint warn() {{ int unused; return 0; }}\n{APP}");
    let header = format!("{PAIR}inline void warn_too() {{ int unused; }}\n");
    let project =
        Project::new(&[("src/app.cc", &source), ("src/pair.h", &header), ("obj/.keep", "")]);
    for compiler in [GCC, CLANG] {
        let [direct, launched] = ["", "hetero-dc launch"].map(|start| {
            let compile = format!("{start} {compiler} -g -Wall -MMD -MP -c src/app.cc -o obj/app.o \"${{cflags[@]}}\" 2>&1");
            let messages = project.sh(&compile);
            let names = project.sh("readelf -p .rodata -p .rodata.str1.1 obj/app.o 2>&1 | grep -o '[^ ]*app.cc'; \
                 llvm-dwarfdump obj/app.o | grep -E 'DW_AT_(name|decl_file).*(app.cc|pair.h)' | sed 's/^ *//' | sort -u");
            let mut listed: Vec<_> = project.read("obj/app.d").split_whitespace().filter(|word| !["\\", "src/app.cc:"].contains(word)).map(String::from).collect();
            listed.sort();
            (messages, names, listed)
        });
        assert_has(&direct.0, &["src/app.cc:2:", "src/pair.h:3:"]);
        assert_eq!(direct, launched);
        project.sh("g++ obj/app.o \"${libs[@]}\" && ./a.out");
    }
}

#[test]
fn an_unchanged_file_is_not_parsed_again_and_ccache_has_its_object() {
    needs!("ccache");
    let project = Project::with_app();
    // Without its library, only a run that needs no parse can succeed.
    let compile = |libclang: &str| {
        format!(
            "ln -sfn {libclang} clang; LIBCLANG_PATH=$PWD/clang hetero-dc launch ccache g++ -MD -c app.cc \"${{cflags[@]}}\""
        )
    };
    project.sh(&compile(r#""$(dirname "$LIBCLANG_PATH")""#));
    let depfile = project.read("app.d");
    project.sh(&format!(
        "rm app.o app.d; {} && g++ app.o \"${{libs[@]}}\" && ./a.out",
        compile("/none")
    ));
    assert_eq!(project.read("app.d"), depfile);
    assert_eq!(
        project.sh("ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }'"),
        "1\n"
    );

    project.write("pair.h", PAIR.replace("long", "char"));
    project.refuses(&compile("/none"), &["[DC003]"]);
    project.sh("rm app.o; ccache hetero-dc launch g++ -c app.cc \"${cflags[@]}\" && g++ app.o \"${libs[@]}\" && ./a.out");
}

#[test]
fn one_command_may_compile_and_link_several_sources() {
    let project = Project::new(&[&HIDDEN[..], &[("pair.h", PAIR), ("app.cc", APP)]].concat());
    project
        .write("other/indirect.cc", HIDDEN[1].1.replace("own", "second").replace("works", "also"));
    project.write("flags", "\u{feff}-Iinclude\r\n-fconserve-stack\r\n\"app.cc\"\r\n");
    project.sh("g++ -c src/plain.cc; hetero-dc launch g++ @flags src/indirect.cc plain.o other/indirect.cc \
         \"${cflags[@]}\" \"${libs[@]}\" && ./a.out");
    project.sh("hetero-dc launch g++ -c app.cc src/indirect.cc -Iinclude \"${cflags[@]}\" && g++ app.o indirect.o \"${libs[@]}\" && ./a.out");
    assert_has(
        &project.sh("hetero-dc launch g++ -S app.cc -o - \"${cflags[@]}\""),
        &["hpvm_dc_fixup_Pair"],
    );
}

#[test]
fn the_compilers_own_macros_decide_and_a_class_is_registered_without_a_snapshot() {
    let project = Project::new(&[
        (
            "shape.h",
            "#include <hpvm_dclib.hpp>\nstruct Shape { virtual int sides(); };\nShape* square();\n",
        ),
        (
            "square.cc",
            "#include \"shape.h\"\nint Shape::sides() { return 0; }\nstruct Square : Shape {\n#ifndef __clang__\nlong only_for_gcc = 4;\n#endif\n\
          int sides() override { return 4; } };\nShape* square() { return new Square; }\n",
        ),
        (
            "main.cc",
            "#include \"shape.h\"\nint main() { auto copy = hpvm_do_snapshot(square()); return copy.view()->sides() - 4; }\n",
        ),
    ]);
    project.sh("hetero-dc launch g++ main.cc square.cc \"${cflags[@]}\" \"${libs[@]}\" && ./a.out");
}

#[test]
fn a_refusal_leaves_no_object_and_names_the_field() {
    let project = Project::with_app();
    let compile = "hetero-dc launch g++ -c app.cc \"${cflags[@]}\"";
    project.write(
        "pair.h",
        PAIR.replace("long second", "long second; union { long* third; long fourth; } either"),
    );
    project.refuses(compile, &["pair.h:2:", "Pair.either", "[DC006]"]);
    // GCC takes this, and clang does not.
    project.write(
        "app.c",
        "#include <hpvm_dclib.h>\nvoid outer(long* own) {\nvoid inner(void) { hpvm_do_snapshot(own); }\n\
         inner(); }\n",
    );
    project.refuses("hetero-dc launch gcc -c app.c \"${cflags[@]}\"", &["app.c:3:", "[DC004]"]);
    assert!(!project.path("app.o").exists());
}

#[test]
fn files_and_folders_as_people_have_them_are_built_and_tracked() {
    needs!("make");
    let folder = "my dossier #1/é $x 'it'";
    let saved = |text: &str| {
        [
            b"\xEF\xBB\xBF// caf\xE9\r\n",
            text.replace("Pair", "Paär")
                .replace("first", "größe")
                .trim_end()
                .replace('\n', "\r\n")
                .as_bytes(),
        ]
        .concat()
    };
    for (compiler, name) in [(GCC, "say \"hi\".cc"), (CLANG, "a=b.cc")] {
        let project = Project::new(&[]);
        project.write(format!("{folder}/{name}"), saved(APP));
        project.write(format!("{folder}/pair.h"), saved(PAIR));
        project.write("Makefile", "include deps\nout\\ \\#1.o: ; false\n");
        let with_names = |script: &str| {
            let mut command = project.command(script);
            hpvm_tests::run(command.env("folder", folder).env("name", name)).status.code()
        };
        let compile = format!(
            "hetero-dc launch {compiler} -MD -MF deps -c \"$folder/$name\" -o 'out #1.o' \"${{cflags[@]}}\""
        );
        assert_eq!(
            with_names(&format!("{compile} && g++ 'out #1.o' \"${{libs[@]}}\" && ./a.out")),
            Some(0)
        );
        assert!(!project.read("deps").contains(".deepcopy"), "{}", project.read("deps"));
        assert_eq!(with_names("make -q"), Some(0));
        assert_eq!(with_names("touch -d tomorrow \"$folder/pair.h\"; make -q"), Some(1));
        assert_eq!(fs::read_dir(project.path(folder)).unwrap().count(), 2);
    }
}

#[test]
fn a_read_only_tree_is_built_from_outside_and_refuses_an_output() {
    let project = Project::new(&[("src/pair.h", PAIR), ("src/app.cc", APP)]);
    project.sh(
        "g++ -E src/app.cc -o src/app.ii \"${cflags[@]}\" && cp -r src before && chmod -R a-w src",
    );
    let confined = |command: &str| {
        format!(
            "((EUID)) || as=(setpriv --bounding-set=-dac_override --inh-caps=-dac_override); \"${{as[@]}}\" {command}"
        )
    };
    project.sh(&confined(
        "hetero-dc launch g++ src/app.cc \"${cflags[@]}\" \"${libs[@]}\" && ./a.out",
    ));
    for source in ["app.cc", "app.ii"] {
        project.refuses(
            &confined(&format!("hetero-dc src/{source}")),
            &["Permission denied", "[DC002]", "help:"],
        );
    }
    project.sh("chmod -R u+w src && diff -r src before");
}

#[test]
fn a_full_disk_is_an_error_and_the_next_build_is_whole() {
    let project = Project::with_app();
    let compile = "hetero-dc launch g++ -c app.cc \"${cflags[@]}\"";
    project.sh(compile);
    project.write("pair.h", PAIR.replace("long", "char"));
    project.refuses(&format!("trap '' XFSZ; ulimit -f 1; {compile}"), &["cannot write", "[DC002]"]);
    project.sh(&format!("{compile} && g++ app.o \"${{libs[@]}}\" && ./a.out"));
    assert_eq!(fs::read_dir(project.path("app.o.deepcopy")).unwrap().count(), 3);
    assert_eq!(project.read("app.cc"), APP);
}

#[test]
fn prefix_maps_and_ccaches_base_folder_do_not_bring_the_wrapper_source_out() {
    needs!("ccache", "llvm");
    let project =
        Project::new(&[("pair.h", "struct Pair { int* first; long second; };"), ("app.c", C_APP)]);
    for compiler in ["gcc", "clang"] {
        let names = project.sh(&format!(
            "CCACHE_BASEDIR=$PWD hetero-dc launch ccache {compiler} -MMD -MP -c $PWD/app.c -o $PWD/app.o \"${{cflags[@]}}\"; cat app.d; \
             hetero-dc launch {compiler} -g -ffile-prefix-map=$PWD=/mapped -c $PWD/app.c -o $PWD/app.o \"${{cflags[@]}}\"; \
             ! grep -F $PWD app.o; llvm-dwarfdump app.o | grep 'DW_AT_name.*/app'"
        ));
        assert!(names.contains("(\"/mapped/app.c\")") && !names.contains(".deepcopy"), "{names}");
    }
}

#[test]
fn a_header_that_clang_finds_precompiled_gets_its_code_and_gcc_reports_its_own_errors() {
    let project = Project::new(&[
        ("pair.h", "struct Pair { int* first; long second; };"),
        ("app.h", &C_APP.replace("int main", "static int run")),
        ("main.c", "int main(void) { return run(); }"),
        ("wrong.c", &C_APP.replace("= 7", "= absent")),
    ]);
    project.sh("clang -x c-header app.h -o app.h.pch \"${cflags[@]}\"; \
         hetero-dc launch clang -include app.h main.c \"${cflags[@]}\" \"${libs[@]}\"; ./a.out");
    project.refuses("hetero-dc launch gcc -c wrong.c \"${cflags[@]}\"", &["undeclared (first use"]);
}

#[test]
fn packing_applies_to_the_users_structs_alone() {
    let project =
        Project::new(&[("pair.h", "struct Pair { int* first; char second; };"), ("app.c", C_APP)]);
    let build = "app.c \"${cflags[@]}\" \"${libs[@]}\" && ./a.out";
    project.sh(&format!("hetero-dc launch gcc -fpack-struct=4 {build} && hetero-dc launch clang -fpack-struct=1 {build}"));
    project.refuses(
        &format!("hetero-dc launch gcc -fpack-struct {build}"),
        &["fpack_struct_with_a_number"],
    );
}
