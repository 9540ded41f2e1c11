//! Snapshots that pass between different programs, and classes that live in libraries.

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, has, needs, pkg_config, prefix, run, stderr,
    stdout, succeed,
};
use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
};

fn pipe(writer: &Path, reader: &Path) -> Output {
    run(Command::new("bash")
        .args(["-o", "pipefail", "-c", "\"$0\" | \"$1\""])
        .arg(writer)
        .arg(reader))
}

#[track_caller]
fn printed(output: Output) -> String {
    assert!(output.status.success() && output.stderr.is_empty(), "{}", stderr(&output));
    stdout(&output)
}

#[test]
fn an_estimator_is_resumed_by_a_program_from_another_compiler() {
    needs!("eigen");
    let eigen = pkg_config(prefix(), &["--cflags", "eigen3"])
        .into_iter()
        .map(|flag| flag.replace("-I", "-isystem"));
    let eigen: Vec<_> = eigen.collect();
    let source = |name| [checkout().join("examples/estimator").join(name)];
    let build = Build::new(CLANG, Flow::InPlace, "dclib").with(&eigen).with(["-O2"]);
    let reader = build.program(&source("resume.cc"));
    for module in ["dclib", "dclib-new"] {
        let writer = Build::new(GCC, Flow::Source, module).with(&eigen);
        assert_eq!(
            printed(pipe(&writer.program(&source("track.cc")), &reader)),
            "pose seen by the left fisheye, drift 0\npose seen by the left fisheye, drift 1\n\
             pose seen by the left fisheye, drift 2\nlandmark 42, drift 2\n\
             the newest clone is the third variable: true\nthe camera has 5 owners\n\
             feature 42 was last at 102 102\na solve gives 5.25\n"
        );
    }
}

#[test]
fn a_mapper_goes_on_from_its_saved_atlas() {
    needs!("abseil", "boost", "eigen", "json", "opencv", "sanitizers");
    let mut build = Build::new(CLANG, Flow::Source, "dclib absl_flat_hash_map")
        .with(["-isystem/usr/include/eigen3", "-isystem/usr/include/opencv4"])
        .with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    build.libraries.push("-lopencv_core".into());
    let program = build.program(&[checkout().join("examples/mapping/mapper.cc")]);
    let map = |file, count| printed(run(Command::new(&program).arg(build.path(file)).arg(count)));
    let (half, whole) = (map("in parts", "5"), map("at once", "10"));
    assert_eq!((half.lines().count(), whole.lines().count()), (5, 10));
    assert_eq!(map("in parts", "5"), whole);
    assert_eq!(map("in parts", "0"), whole);
    assert_has(&whole, &["keyframe 4 at x = 3.930: patch ", "child 5, "]);
}

const BASE: &str = "#include <hpvm_dclib.hpp>\n#include <cstdio>\n#include <string>\n\
                    struct Shape { virtual ~Shape() = default; virtual long area() const = 0; };\n\
                    Shape* make();\n";
const DERIVED: &str = "struct Square : Shape { std::string side; explicit Square(int); long area() const override; };\n";
const DEFINITIONS: &str = "Square::Square(int size) : side(size, '-') {}\n\
                           long Square::area() const { return side.size() * side.size(); }\n\
                           Shape* make() { return new Square(20); }\n";
const WRITE: &str = "int main() { Shape* shape = make(); auto s = hpvm_do_snapshot(&shape);\n\
                     return std::fwrite(s.buf, s.buf->total_size(), 1, stdout) != 1; }\n";
const READ: &str = "int main() { alignas(64) static char bytes[4096];\n\
                    if (std::fread(bytes, 1, sizeof bytes, stdin) == 0) return 1;\n\
                    std::printf(\"%ld\", (*use_on_device<Shape*>(reinterpret_cast<HpvmBuf*>(bytes)))->area()); }\n";

/// Builds `parts` into one program, with these libraries before dclib.
fn program(build: &Build, name: &str, parts: &[&str], libraries: &[&Path]) -> PathBuf {
    let object = build.object(&build.write(format!("{name}.cc"), parts.concat()));
    let inputs: Vec<_> = [object.as_path()].into_iter().chain(libraries.iter().copied()).collect();
    succeed(&mut build.link(&inputs, &build.path(name)));
    build.path(name)
}

#[test]
fn a_derived_class_may_live_in_an_object_an_archive_or_a_shared_library() {
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").with(["-O2", "-fPIC"]);
        let generated =
            build.generate(&build.write("square.cc", [BASE, DERIVED, DEFINITIONS].concat()));
        let [object, archive, shared] =
            ["square.o", "libsquare.a", "libsquare.so"].map(|name| build.path(name));
        build.step(build.compiler().arg("-c").arg(&generated).arg("-o").arg(&object));
        succeed(Command::new("ar").arg("rcs").arg(&archive).arg(&object));
        build.step(
            build.link(&[&generated], &shared).args(["-shared", "-fvisibility-inlines-hidden"]),
        );
        // The writer never sees the class. A reader must, or nothing would pull it out of an archive.
        for (library, seen) in [(&object, ""), (&archive, DERIVED), (&shared, DERIVED)] {
            let writer = program(&build, "write", &[BASE, WRITE], &[library]);
            let reader = program(&build, "read", &[BASE, seen, READ], &[library]);
            assert_eq!(printed(pipe(&writer, &reader)), "400", "{compiler} {library:?}");
        }
    }
}

#[test]
fn a_class_that_either_side_does_not_know_is_named() {
    let build = Build::new(GCC, Flow::Source, "dclib");
    let unprocessed = build.write("square.cc", [BASE, DERIVED, DEFINITIONS].concat());
    let unaware_writer = program(&build, "unaware", &[BASE, WRITE], &[&unprocessed]);
    assert_has(
        &stderr(&run(&mut Command::new(unaware_writer))),
        &["an object of `Square`", "run hetero-dc on it"],
    );

    let writer = program(&build, "write", &[BASE, DERIVED, WRITE], &[&unprocessed]);
    let changed = DERIVED.replace("std::string side;", "std::string side; int added = 0;");
    let retyped = [BASE, DERIVED, DEFINITIONS]
        .concat()
        .replace("long area", "int area")
        .replace("long Square", "int Square");
    let reader = program(&build, "read", &[&retyped, &READ.replace("%ld", "%d")], &[]);
    assert_has(
        &stderr(&pipe(&writer, &reader)),
        &["`area: long()` in the snapshot and `area: int()` here"],
    );
    for parts in [&[BASE, READ][..], &[BASE, DERIVED, READ], &[BASE, &changed, DEFINITIONS, READ]] {
        let output = pipe(&writer, &program(&build, "read", parts, &[]));
        assert_has(
            &stderr(&output),
            &["use_on_device", "holds a `Square`, and this program has no such class"],
        );
    }
}

#[test]
fn a_class_that_cannot_be_copied_is_a_warning_and_then_an_error() {
    let build = Build::new(GCC, Flow::Source, "dclib");
    let derived = "#include <thread>\nstruct Lazy : Shape { std::thread get; long area() const override { return 0; } };\n\
                   Shape* make() { return new Lazy; }\n";
    let (mut command, generated) =
        build.prepare(&build.write("a.cc", [BASE, derived, WRITE].concat()));
    assert_has(&stderr(&succeed(&mut command)), &["warning: `Lazy.get`", "[DC007]"]);
    succeed(&mut build.link(&[generated], &build.path("a")));
    assert_has(
        &stderr(&run(&mut Command::new(build.path("a")))),
        &["`Lazy.get`", "cannot be copied"],
    );
}

#[test]
fn c_and_cxx_open_each_others_snapshots() {
    const SHARED: &str = "#include <hpvm_dclib.h>\n#include <stdbool.h>\n#include <stddef.h>\n#include <stdio.h>\n\
        typedef struct { bool on; wchar_t letter; enum { LOW, HIGH } level; } Flags;\n\
        struct Table { Flags flags; int size; short* cells HPVM_COUNT(size); struct Row { struct Table* owner; } row;\n\
          union { int number; const char* text HPVM_WHEN(flags.on); } u; int (*call)(struct Table*); };\n\
        static char bytes[4096] __attribute__((aligned(64), unused));\n";
    const FILL: &str = "int main(void) { short cells[2] = {1, 7}; static struct Table t; t.flags.on = true;\n\
                        t.size = 2; t.cells = cells; t.row.owner = &t; t.u.text = \"text\";\n";
    const LOAD: &str =
        "int main(void) { if (fread(bytes, 1, sizeof bytes, stdin) == 0) return 1;\n";
    const SHOW: &str = "printf(\"%d %s\", t->row.owner->cells[1], t->u.text); }\n";
    let (c, cxx) =
        (Build::new(GCC, Flow::InPlace, "dclib").for_c(), Build::new(CLANG, Flow::Source, "dclib"));
    let build = |build: &Build, name: &str, parts: &[&str]| {
        build.program(&[build.write(name, parts.concat())])
    };
    let put = "return fwrite(b, hpvm_total_size(b), 1, stdout) != 1; }\n";
    let c_writer = build(&c, "w.c", &[SHARED, FILL, "HpvmBuf* b = hpvm_do_snapshot(&t);", put]);
    let cxx_writer = build(
        &cxx,
        "w.cc",
        &[SHARED, FILL, "auto s = hpvm_do_snapshot(&t); auto* b = s.buf;", put],
    );
    let c_reader = build(
        &c,
        "r.c",
        &[SHARED, LOAD, "struct Table* t = use_on_device(struct Table, (HpvmBuf*)bytes);", SHOW],
    );
    let cxx_reader = build(
        &cxx,
        "r.cc",
        &[SHARED, LOAD, "Table* t = use_on_device<Table>((HpvmBuf*)bytes);", SHOW],
    );
    assert_eq!(printed(pipe(&c_writer, &cxx_reader)), "7 text");
    assert_eq!(printed(pipe(&cxx_writer, &c_reader)), "7 text");
}

#[test]
fn the_guard_passes_every_delete_to_the_operator_that_the_program_uses() {
    const LIBRARY: &str = "void drop(int* number) { delete number; }\n";
    const OWN: &str = "#include <cstdlib>\n#include <new>\nstatic int live;\n\
        void* operator new(std::size_t size) { ++live; return static_cast<char*>(std::malloc(size + 16)) + 16; }\n\
        void operator delete(void* block) noexcept { if (block) { --live; std::free(static_cast<char*>(block) - 16); } }\n";
    const MAIN: &str =
        "void drop(int*);\nint main() { drop(new int); delete new long; return live; }\n";
    let build = Build::new(GCC, Flow::Source, "dclib").with(["-fPIC", "-Wno-sized-deallocation"]);
    let hiding = format!(
        "-Wl,--version-script={}",
        build.write("exports", "{ global: _Z4drop*; local: *; };").display()
    );
    let (library, program) = (build.path("libdrop.so"), build.path("program"));
    for binding in ["-Wl,-O1", "-Wl,-Bsymbolic", &hiding] {
        succeed(
            build.link(&[build.write("drop.cc", LIBRARY)], &library).args(["-shared", binding]),
        );
        for (operators, linking) in
            [(OWN, "-Wl,-O1"), (OWN, "-static-libstdc++"), ("static int live;\n", "-Wl,-O1")]
        {
            let source = build.write("main.cc", [operators, MAIN].concat());
            succeed(build.link(&[&source, &library], &program).arg(linking));
            succeed(&mut Command::new(&program));
        }
    }
}

#[test]
fn an_array_from_new_has_the_same_length_under_every_allocator() {
    let source = checkout().join("tests/arrays/lengths.cc");
    let build = Build::new(GCC, Flow::Source, "dclib").with(["-O1", "-pthread"]);
    let object = build.object(&source);
    let link = |name: &str, module: &str, flags: &[&str]| {
        let (program, libraries) = (build.path(name), pkg_config(prefix(), &["--libs", module]));
        succeed(build.compiler().arg(&object).args(flags).args(libraries).arg("-o").arg(&program));
        program
    };
    // Without the guard there is no record, but AddressSanitizer's `malloc` has no slack.
    let (bare, library) = (build.path("bare"), prefix().join("lib/libdclib.so"));
    let mut command = build.compiler();
    command.arg("-fsanitize=address").args([&object, &library]).arg("-o").arg(&bare);
    succeed(command.args(["-Xlinker", "-rpath", "-Xlinker"]).arg(prefix().join("lib")));
    let exact = printed(run(&mut Command::new(bare)));
    let usual = link("usual", "dclib", &[]);
    for program in [
        &usual,
        &link("bound", "dclib", &["-Wl,-z,now,-z,relro", "-lstdc++"]),
        &link("archives", "dclib-static", &[]),
        &link("own_library", "dclib", &["-static-libstdc++"]),
        &link("sanitized", "dclib", &["-fsanitize=address"]),
    ] {
        assert_eq!(printed(run(&mut Command::new(program))), exact, "{program:?}");
    }
    if has(&["valgrind"]) {
        let mut valgrind = Command::new("valgrind");
        assert_eq!(printed(run(valgrind.args(["-q", "--error-exitcode=1"]).arg(&usual))), exact);
    }
    let plugin = build.path("plugin.so");
    let text = build.write("plugin.cc", "int* make() { return new int[3]; }\n");
    succeed(build.compiler().args(["-shared", "-fPIC", "-o"]).args([&plugin, &text]));
    assert_eq!(printed(run(Command::new(&usual).arg(&plugin))), exact);
    let part = succeed(Command::new(&usual).arg(&plugin).arg("part"));
    assert_has(&stderr(&part), &["untracked pointer"]);

    needs!("jemalloc", "tcmalloc");
    for allocator in ["libjemalloc.so.2", "libtcmalloc_minimal.so.4"] {
        for program in [&usual, &build.path("bound"), &build.path("archives")] {
            assert_eq!(printed(run(Command::new(program).env("LD_PRELOAD", allocator))), exact);
        }
        // The plugin's calls pass the guard by, so the record may be stale.
        let unsure = succeed(Command::new(&usual).arg(&plugin).env("LD_PRELOAD", allocator));
        assert_has(&stderr(&unsure), &["suspect field: `Root.pointers[]`", "is not on record"]);
    }
}
