//! hetero-dc as a command.

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, has, hetero_dc,
    pair::{TYPES, build_and_run, program},
    run, stderr, stdout, succeed,
};
use std::{
    ffi::OsStr,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{MetadataExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    process::Command,
};

fn gcc(flow: Flow) -> Build {
    Build::new(GCC, flow, "dclib").uncached()
}

#[test]
fn the_manuals_steps_build_a_program_whose_snapshot_another_uses() {
    for (compiler, standard) in [(CLANG, "-std=c++23"), (GCC, "-std=c++20")] {
        let build =
            Build::new(compiler, Flow::InPlace, "dclib-eigen").uncached().with(["-O1", standard]);
        for name in ["send", "receive"] {
            let (mut rewrite, generated) =
                build.prepare(&checkout().join(format!("examples/pipe/{name}.cc")));
            succeed(rewrite.args(["--", standard]));
            succeed(
                build
                    .compiler()
                    .arg(generated)
                    .arg("-o")
                    .arg(build.path(name))
                    .args(&build.libraries),
            );
        }
        let mut pipe = Command::new("bash");
        let output = succeed(
            pipe.args(["-o", "pipefail", "-c", "./send | ./receive"]).current_dir(&build.folder),
        );
        assert_has(
            &String::from_utf8_lossy(&output.stdout),
            &["2 keyframes", "trace 3, and is 5 m from the dock"],
        );
    }
}

#[test]
fn a_second_run_changes_nothing() {
    for flow in [Flow::Source, Flow::InPlace] {
        let build = gcc(flow);
        let (mut command, generated) = build.prepare(&build.write("a.cc", program(TYPES)));
        let state = || (fs::read(&generated).unwrap(), fs::metadata(&generated).unwrap().ino());
        succeed(&mut command);
        let first = state();
        succeed(&mut command);
        succeed(hetero_dc().arg(&generated));
        assert!(first == state());

        // Preprocessing the output again removes its comments, but not its code.
        let again = build.path("again.deepcopy.cc");
        succeed(build.compiler().args(["-E", "-w"]).arg(&generated).arg("-o").arg(&again));
        let before = fs::read(&again).unwrap();
        succeed(hetero_dc().arg(&again));
        assert!(before == fs::read(&again).unwrap());
    }
}

#[test]
fn output_does_not_depend_on_the_folder_and_needs_no_flags() {
    let outputs = ["one", "two/deeper"].map(|folder| {
        let build = gcc(Flow::Source);
        let source = build.write(Path::new(folder).join("a.cc"), program(TYPES));
        succeed(hetero_dc().arg(&source));
        assert_eq!(fs::read_to_string(&source).unwrap(), program(TYPES));
        build_and_run(&build, &source.with_extension("deepcopy.cc"));
        fs::read_to_string(source.with_extension("deepcopy.cc")).unwrap()
    });
    assert_eq!(outputs[0], outputs[1]);
    assert_has(&outputs[0], &["hpvm_dc_snapshot_Pair", "hpvm_dc_fixup_Pair", "/* second */"]);
}

#[test]
fn a_file_without_a_snapshot_passes_through() {
    for header in ["hpvm_dclib.hpp", "ranges"] {
        let text = format!("#include <{header}>\nint main() {{}}\n");
        let build = gcc(Flow::InPlace).with(["-std=c++20"]);
        let (mut command, generated) = build.prepare(&build.write("a.cc", &text));
        let before = fs::read(&generated).unwrap();
        succeed(&mut command);
        assert!(before == fs::read(&generated).unwrap());

        let build = gcc(Flow::Source);
        build_and_run(&build, &build.generate(&build.write("a.cc", &text)));
    }
    for flow in [Flow::Source, Flow::InPlace] {
        let build = gcc(flow).for_c();
        build_and_run(
            &build,
            &build.generate(&build.write("a.c", "#include <hpvm_dclib.h>\nint main(void) {}\n")),
        );
    }
}

#[test]
fn every_standard_header_parses_after_either_preprocessor() {
    let text = format!("#include <bits/stdc++.h>\n#include <immintrin.h>\n{}", program(TYPES));
    // What later versions print is of no use without its line markers.
    let is_gcc12 = stdout(&succeed(Command::new(GCC).arg("-dumpversion"))).starts_with("12");
    for (compiler, flags) in [
        (GCC, "-std=c++17 -O2 -D_FORTIFY_SOURCE=2"),
        (GCC, if is_gcc12 { "-std=c++23 -mavx2 -P" } else { "-std=c++23 -mavx2" }),
        (CLANG, "-std=c++20 -mavx2"),
    ] {
        let build = Build::new(compiler, Flow::InPlace, "dclib").uncached().with(flags.split(' '));
        let generated = build.generate(&build.write("a.cc", &text));
        assert_has(
            &String::from_utf8_lossy(&fs::read(generated).unwrap()),
            &["hpvm_dc_fixup_Pair"],
        );
    }
}

#[test]
fn files_as_people_save_them_give_the_same_code() {
    let clean = program(TYPES);
    let latin1 = [b"// caf\xE9\n", clean.trim_end().as_bytes()].concat();
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes();
    let files: [(&[u8], Vec<u8>); 4] = [
        (b"a.cc", clean.clone().into()),
        ("my dossier/é $x #1 */.cc.cc".as_bytes(), windows),
        (b"caf\xE9 'it'.cc", latin1),
        (b"say \"hi\".cc", clean.into()),
    ];
    for flow in [Flow::Source, Flow::InPlace] {
        let codes = files.each_ref().map(|(name, text)| {
            let build = gcc(flow);
            let generated = build.generate(&build.write(OsStr::from_bytes(name), text));
            build_and_run(&build, &generated);
            let text = String::from_utf8_lossy(&fs::read(generated).unwrap()).into_owned();
            text[text.find("---- The program's types").unwrap()..].to_owned()
        });
        assert!(codes.iter().all(|code| *code == codes[0]));
    }
}

#[test]
fn an_unreadable_input_is_named() {
    let build = gcc(Flow::Source);
    fs::create_dir(build.path("folder.cc")).unwrap();
    symlink("loop.cc", build.path("loop.cc")).unwrap();
    for (name, cause) in [
        ("absent.cc", "No such file"),
        ("folder.cc", "not a regular file"),
        ("loop.cc", "symbolic links"),
    ] {
        assert_has(&fail(hetero_dc().arg(build.path(name))), &[name, cause, "[DC001]", "help:"]);
    }
    assert_eq!(fs::read_dir(&build.folder).unwrap().count(), 2);
}

#[test]
fn nothing_of_the_users_is_overwritten() {
    let build = gcc(Flow::Source);
    let header = build.write("types.hpp", TYPES);
    let source = build.write("a.cc", program("#include \"types.hpp\""));
    let precious = build.write("a.deepcopy.cc", "int mine;\n");
    symlink(&source, build.path("link.cc")).unwrap();
    assert_has(&fail(hetero_dc().arg(&source)), &["did not write it", "[DC002]"]);
    for output in [&source, &header, &build.path("link.cc")] {
        assert_has(
            &fail(hetero_dc().arg(&source).arg("-o").arg(output)),
            &["own sources", "[DC002]"],
        );
    }
    assert_has(
        &fail(hetero_dc().arg(&source).arg("-o").arg(build.path("no/such.cc"))),
        &["cannot write", "help:"],
    );
    let texts = [&source, &header, &precious].map(|path| fs::read_to_string(path).unwrap());
    assert_eq!(texts, [&program("#include \"types.hpp\""), TYPES, "int mine;\n"]);
}

#[test]
fn a_write_that_fails_midway_leaves_the_input_whole() {
    let build = gcc(Flow::InPlace);
    let (command, generated) = build.prepare(&build.write("a.cc", program(TYPES)));
    fs::set_permissions(&generated, fs::Permissions::from_mode(0o640)).unwrap();
    let before = fs::read(&generated).unwrap();
    let mut limited = Command::new("bash");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" \"$1\""])
        .arg(command.get_program())
        .arg(&generated);
    assert_has(&fail(&mut limited), &["cannot write", "[DC002]"]);
    assert!(before == fs::read(&generated).unwrap());
    assert_eq!(fs::read_dir(&build.folder).unwrap().count(), 2);

    succeed(hetero_dc().arg(&generated));
    assert_eq!(fs::metadata(&generated).unwrap().mode() & 0o777, 0o640);
}

#[test]
fn a_missing_or_old_libclang_comes_with_the_install_command() {
    let build = gcc(Flow::Source);
    let source = build.write("a.cc", program(TYPES));
    let old =
        PathBuf::from(format!("/usr/lib/{}-linux-gnu/libclang-19.so.1", std::env::consts::ARCH));
    let old = has(&["libclang-19"]).then_some((old, "too old: "));
    for (library, cause) in [(build.path(""), "none was found")].into_iter().chain(old) {
        let printed = fail(hetero_dc().arg(&source).env("LIBCLANG_PATH", library));
        assert_has(&printed, &[cause, "libclang 20 or newer", "apt-get install libclang1-22"]);
    }
    assert!(!build.path("a.deepcopy.cc").exists());
}

#[test]
fn bad_flags_are_named() {
    let build = gcc(Flow::Source);
    let source = build.write("a.cc", program(TYPES));
    for (flag, text) in [
        ("--no-such-flag", "--no-such-flag"),
        ("-std=c++99", "refuses `-std=c++99`"),
        ("-std=c++14", "needs C++17"),
    ] {
        assert_has(&fail(hetero_dc().arg(&source).args(["--", flag])), &[text, "[DC004]"]);
    }
}

#[test]
fn forgetting_to_run_hetero_dc_fails_the_build_readably() {
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").uncached();
        let source = build.write("a.cc", program(TYPES));
        assert_has(
            &fail(&mut build.link(&[source], &build.path("a"))),
            &["run_hetero_dc_on_this_file<Pair"],
        );
    }
}

#[test]
fn a_reader_needs_no_hooks_and_refuses_a_changed_type() {
    let source = |inner: &str, body: &str| {
        format!(
            "#include <hpvm_dclib.hpp>\n#include <cstdio>\n#include <functional>\n\
             struct Inner {{ {inner} }};\nstruct Job {{ Inner* inner; std::function<void()> run; }};\n{body}"
        )
    };
    let write = "template <> void hpvm_snapshot_custom<Job>(HpvmBuf& buf, Job* to, Job* from) {\n\
                 buf.copy(to->inner, from->inner); }\n\
                 int main() { Job job{hpvm_new<Inner>(7), {}}; auto s = hpvm_do_snapshot(&job);\n\
                 return std::fwrite(s.buf, s.buf->total_size(), 1, stdout) != 1; }";
    let read = "int main() { alignas(64) static char bytes[4096];\n\
                if (std::fread(bytes, 1, sizeof bytes, stdin) == 0) return 1;\n\
                return use_on_device<Job>(reinterpret_cast<HpvmBuf*>(bytes))->inner->id != 7; }";
    let (writer, reader) = (
        gcc(Flow::Source),
        Build::new(CLANG, Flow::InPlace, "dclib").uncached().with(["-std=c++20"]),
    );
    let writer = writer.program(&[writer.write("write.cc", source("int id;", write))]);
    let pipe = |inner| {
        let reader = reader.program(&[reader.write("read.cc", source(inner, read))]);
        run(Command::new("bash").args(["-c", "\"$0\" | \"$1\""]).arg(&writer).arg(reader))
    };
    assert!(pipe("int id;").status.success());
    assert_has(
        &stderr(&pipe("float id;")),
        &["wrong type", "`Job.inner->id` is `int` in the snapshot and `float` here"],
    );
}

#[test]
fn explain_shows_every_pointer_in_each_format() {
    let build = gcc(Flow::Source);
    let source = build.write(
        "a.cc",
        "#include <hpvm_dclib.hpp>\n#include <memory>\n#include <thread>\n#include <vector>\n\
         struct Shape { virtual ~Shape() = default; };\nstruct Named : Shape { const char* name; };\n\
         struct Mesh { int size; float* points HPVM_COUNT(size); Mesh* next; };\n\
         struct Scene { double time; std::vector<Mesh> meshes; std::unique_ptr<Shape> shape; std::thread draw; uintptr_t tagged; };\n\
         auto snapshot(Scene& scene) { return hpvm_do_snapshot(&scene); }\n",
    );
    let explain = |format| {
        let output = succeed(hetero_dc().arg("explain").arg(&source).args(["--format", format]));
        String::from_utf8(output.stdout).unwrap()
    };
    let text = explain("text");
    assert_has(
        &text,
        &[
            "Scene (written)",
            "\n  meshes: std::vector<Mesh> - own: ",
            "\n      points: float * - follow: to a stated number of elements, in any memory (HPVM_COUNT(size)) [stated]\n",
            "\n        [*]: Mesh - copy: as above [proven]\n",
            "next: Mesh * - follow: to the tracked heap or the snapshot; otherwise it is reported [inferred]\n",
            "as its dynamic type [proven]\n",
            "\n  tagged: unsigned long - check: its bits are kept, and it is reported if an address is among them [inferred]\n",
            "\n  shape: std::unique_ptr<Shape> - follow: to a polymorphic object",
            "\n  draw: std::thread - refuse: ",
            "\nNamed (dynamic type)",
            "\n  name: const char * - follow: to a string literal",
        ],
    );
    assert!(!text.contains("time"));

    let json: serde_json::Value = serde_json::from_str(&explain("json")).unwrap();
    let roots = json["roots"].as_array().unwrap().iter();
    let nodes: Vec<_> = roots.flat_map(|root| root["nodes"].as_array().unwrap()).collect();
    assert_eq!(nodes.len(), text.lines().filter(|line| !line.is_empty()).count());
    assert!(nodes.iter().any(|node| node["path"] == "Scene.meshes[].next"
        && node["action"] == "follow"
        && node["basis"] == "inferred"));

    let dot = explain("dot");
    assert_has(&dot, &["digraph roots {", "n0_0 -> n0_1 [label=\"meshes\"];"]);
    assert_eq!(dot.matches("\\n").count(), nodes.len());
    assert_eq!(fs::read_dir(&build.folder).unwrap().count(), 1);
}
