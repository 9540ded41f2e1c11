//! The compiler's macros, headers and default standard.

use crate::{INFORMED, build, gccs, newest_gcc, passes, program, refusal};
use hpvm_tests::{
    CLANG, Flow, GCC, WARNINGS, assert_has, fail, hetero_dc, needs, run, stderr, succeed, toolchain,
};
use serde_json::json;
use std::{fs, process::Command};

/// libclang calls itself GCC 4. Each further field lies in padding, so no size or offset shows it.
fn with_conditional_fields(headers: &str) -> String {
    let types = "class Root {
  int* own = hpvm_new<int>(1);
 public:
  char first;
#if __GNUC__ >= 12
  char by_version;
#else
#define by_version first
#endif
#if __cplusplus > 201703L
  char by_standard;
#else
#define by_standard by_version
#endif
};";
    program(
        &format!("{headers}\n{types}"),
        "root.by_version = 7; root.by_standard = 7;",
        "copy.by_version == 7 && copy.by_standard == 7",
    )
}

#[test]
fn the_compilers_macros_headers_and_standard_count() {
    let headers = "#include <omp.h>\n#include <quadmath.h>\n#include <immintrin.h>";
    let headers = if cfg!(target_arch = "x86_64") { headers } else { "#include <omp.h>" };
    for compiler in gccs() {
        for flow in INFORMED {
            passes(&build(compiler, flow), &with_conditional_fields(headers));
        }
    }
}

#[test]
fn every_standard_header_of_the_newest_library_is_read() {
    let text = with_conditional_fields("#include <bits/stdc++.h>");
    let build = build(newest_gcc(), Flow::InPlace).with(["-std=c++23", "-O2"]);
    let generated = fs::read(build.generate(&build.write("a.cc", text))).unwrap();
    assert_has(&String::from_utf8_lossy(&generated), &["hpvm_dc_fixup_Root"]);
}

#[test]
fn a_compilation_database_names_the_compiler() {
    let build = build(newest_gcc(), Flow::Source);
    let source = build.write("a.cc", with_conditional_fields("#include <omp.h>"));
    let list = |compiler: &str| {
        let arguments = [&[compiler.into()], &build.flags[..], &["-c".into(), "a.cc".into()]];
        let entry = json!({
            "directory": build.folder.path(), "file": "a.cc", "arguments": arguments.concat(),
        });
        build.write("compile_commands.json", json!([entry]).to_string());
    };
    let generate = || run(hetero_dc().arg(&source).arg("-p").arg(build.folder.path()));
    list(build.compiler);
    assert_eq!(stderr(&generate()), "");
    succeed(&mut build.link(&[build.path("a.deepcopy.cc")], &build.path("a")));
    succeed(&mut Command::new(build.path("a")));

    build.write("a.cc", with_conditional_fields(""));
    list("/no/such/g++");
    assert_has(&stderr(&generate()), &["warning: ", "/no/such/g++", "--compiler"]);
}

#[test]
fn a_compiler_that_cannot_preprocess_is_an_error() {
    let build = build(GCC, Flow::Named);
    let source = build.write("a.cc", with_conditional_fields("#include <absent.h>"));
    let with = |compiler: &str| fail(hetero_dc().arg(&source).args(["--compiler", compiler]));
    assert_has(&with("g++"), &["g++ cannot preprocess", "absent.h", "[DC004]"]);
    assert_has(&with("no-such-g++"), &["no-such-g++", "install it"]);
    assert_has(&with("true"), &["no line markers", "[DC016]"]);
    assert_has(&with("'g++"), &["is no command", "[DC020]"]);
    assert!(!build.path("a.deepcopy.cc").exists());
}

#[test]
fn code_that_only_gcc_takes_matters_only_in_a_stored_type() {
    // No version of clang has this built-in, so it stands for those of a later g++.
    const ONLY_GCC: &str = "__builtin_has_attribute(int, packed)";
    let elsewhere = format!(
        "struct Other {{ char bytes[1 + {ONLY_GCC}]; }};\n\
         struct Root {{ int* value; static int get() {{ return {ONLY_GCC}; }} }};"
    );
    let stored = format!("struct Root {{\n  int* value;\n  char bytes[1 + {ONLY_GCC}];\n}};");
    let hooked = format!(
        "{stored}\ntemplate <> void hpvm_snapshot_custom<Root>(HpvmBuf&, Root*, Root*) {{}}"
    );
    let text = |types| program(types, "root.value = hpvm_new<int>(3);", "*copy.value == 3");
    for flow in [Flow::Launcher, Flow::Named] {
        let build = build(newest_gcc(), flow);
        passes(&build, &text(&elsewhere));
        let printed = refusal(&build, &build.write("b.cc", text(&stored)));
        assert_has(&printed, &["`Root`", "b.cc:4:", "cannot read this as your compiler does"]);
        let printed = refusal(&build, &build.write("b.cc", text(&hooked)));
        assert_has(&printed, &["`Root`", "b.cc:4:", "clang takes too"]);
    }
}

#[test]
fn gccs_own_floating_types_are_stored() {
    needs!("gcc16");
    let types = "#include <stdfloat>\n#include <vector>\n\
                 struct Root { std::float16_t a; std::bfloat16_t b; std::float32_t c; \
                 std::vector<std::float64_t> d; std::float128_t e; };";
    let text = program(
        types,
        "root.a = 1; root.b = 2; root.c = 3; root.d = {4, 5}; root.e = 6;",
        "copy.a == 1 && copy.b == 2 && copy.c == 3 && copy.d.at(1) == 5 && copy.e == 6",
    );
    let in_c = "#include <hpvm_dclib.h>\nstruct Root { __extension__ _Float32 a; };\n\
                int main(void) { struct Root root = {3};\n\
                return use_on_device(struct Root, hpvm_do_snapshot(&root))->a != 3; }\n";
    let gcc16: &str = toolchain("HPVM_TEST_GCC16").leak();
    for flow in [Flow::Launcher, Flow::InPlace] {
        passes(&build(gcc16, flow).with(["-std=c++23"]), &text);
        let build = build(GCC, flow).for_c();
        succeed(&mut Command::new(build.program(&[build.write("a.c", in_c)])));
    }
}

#[test]
fn a_header_that_is_found_only_precompiled_is_read() {
    let build = build(GCC, Flow::Launcher).uncached();
    let header = build
        .write("my headers/all.h", "#include <hpvm_dclib.hpp>\nstruct Root { int* value; };\n");
    let precompiled = build.write("out/all.h.gch", "");
    succeed(
        build
            .compiler()
            .args(WARNINGS)
            .args(["-MD", "-x", "c++-header"])
            .arg(header)
            .arg("-o")
            .arg(precompiled),
    );
    let search = format!("-I{}", build.path("out").display());
    let build =
        build.with([search.as_str(), "-Winvalid-pch", "-fpch-preprocess", "-include", "all.h"]);
    build.object(&build.write("other.cc", "int other() { return 1; }\n"));
    passes(&build, &program("", "root.value = hpvm_new<int>(3);", "*copy.value == 3"));
}

#[test]
fn a_call_that_libclang_cannot_read_is_an_error() {
    let start = "#include <hpvm_dclib.hpp>\nstruct Root { int* value; };\n\
                 void take(Root* roots) {\n  auto at = roots + __builtin_has_attribute(int, packed);\n  \
                 hpvm_do_snapshot(at);\n}\n";
    let build = build(GCC, Flow::Launcher);
    for more in ["", "void other(long* number) { hpvm_do_snapshot(number); }"] {
        let printed = refusal(&build, &build.write("a.cc", [start, more].concat()));
        assert_has(&printed, &["a.cc:4 as your compiler does", "clang takes too"]);
    }

    let nested = "#include <hpvm_dclib.h>\nint main(void) {\n  long number = 0;\n  \
                  __extension__ int take(void) { return !hpvm_do_snapshot(&number); }\n  return take();\n}\n";
    let build = build.for_c();
    let printed = refusal(&build, &build.write("a.c", nested));
    assert_has(&printed, &["a.c:4:", "[DC004]", "clang takes too"]);
}

#[test]
fn a_new_call_in_c_makes_the_output_stale() {
    let text = |more| {
        format!(
            "#include <hpvm_dclib.h>\nint main(void) {{ long number = 0; hpvm_do_snapshot(&number); {more} }}\n"
        )
    };
    let build = build(GCC, Flow::Named).for_c();
    let generated = build.generate(&build.write("a.c", text("")));
    succeed(&mut build.link(&[&generated], &build.path("a")));
    build.write("a.c", text("hpvm_do_snapshot(&number);"));
    assert_has(&fail(&mut build.link(&[&generated], &build.path("a"))), &["stale"]);
}

#[test]
fn newer_output_without_line_markers_is_refused() {
    needs!("gcc16");
    let build = build(toolchain("HPVM_TEST_GCC16").leak(), Flow::InPlace).with(["-P"]);
    let printed = refusal(&build, &build.write("a.cc", with_conditional_fields("")));
    assert_has(&printed, &["[DC004]", "preprocess without -P"]);
}

#[test]
fn c_is_seen_as_its_compiler_sees_it() {
    let text = "#include <hpvm_dclib.h>\n#include <omp.h>\nenum { first = __COUNTER__ };\n\
                struct Root { int* value; char a;\n#if __GNUC__ >= 12\n char b;\n#endif\n};\n\
                int main(void) { struct Root root = {0, 1, 2};\n\
                return use_on_device(struct Root, hpvm_do_snapshot(&root))->b != 2; }\n";
    for flow in INFORMED {
        let build = build(newest_gcc(), flow).for_c();
        succeed(&mut Command::new(build.program(&[build.write("a.c", text)])));
    }
}

#[test]
fn flags_in_utf16_are_refused_by_that_name() {
    let build = build(GCC, Flow::Source);
    let source = build.write("a.cc", with_conditional_fields(""));
    let entry = json!([{"directory": build.folder.path(), "file": "a.cc", "command": "g++ a.cc"}]);
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        for mark in ["\u{feff}", ""] {
            let write = |name, text: &str| {
                let units = mark.encode_utf16().chain(text.encode_utf16());
                build.write(name, units.flat_map(to_bytes).collect::<Vec<_>>());
            };
            write("flags", "-DFAST\r\n");
            write("compile_commands.json", &entry.to_string());
            for (before, after, file) in [
                (&[][..], &["--", "@flags"][..], "flags"),
                (&[], &["@flags"], "flags"),
                (&["launch", "g++", "-c"], &["@flags"], "flags"),
                (&["launch", CLANG, "-c"], &["@flags"], "flags"),
                (&[], &["-p", "."], "compile_commands.json"),
            ] {
                let mut command = hetero_dc();
                command.args(before).arg(&source).args(after).current_dir(&build.folder);
                assert_has(&fail(&mut command), &[file, "UTF-16", "UTF-8"]);
            }
        }
    }
}
