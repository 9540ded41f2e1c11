//! Output that no longer fits its source does not build.

mod edits;

use edits::{ANNOTATIONS, CLASSES, Edit, LAYOUTS, PLACES, PRIVATE_PLACES};
use hpvm_tests::{
    Build, CLANG, Flow, GCC, WARNINGS, assert_has, checkout, fail, other_gccs,
    pair::{TYPES, build_and_run, program},
    run, stderr, succeed,
};
use std::{env, path::PathBuf, process::Command};

#[test]
fn stale_output_fails_the_build_readably() {
    let hook = "template <> void hpvm_snapshot_custom<Pair>(HpvmBuf&, Pair*, Pair*) {}";
    let edits = [
        "struct Pair { int* first; long second; int third; long added; };",
        "struct Pair { int* first; long second; int third; int in_padding; };",
        "struct Pair { int* first; long* second; int third; };",
        "struct Pair { long second; int* first; int third; };",
        &format!("{TYPES}\n{hook}"),
        &format!("{TYPES}\nauto new_root(long& number) {{ return hpvm_do_snapshot(&number); }}"),
    ];
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").uncached();
        let generated = build.generate(&build.write("a.cc", program(TYPES)));
        for edit in edits {
            build.write("a.cc", program(edit));
            let printed = fail(&mut build.link(&[&generated], &build.path("a")));
            assert_has(&printed.replace(['_', '-'], " "), &["stale", "run hetero dc again"]);
        }
    }
}

#[test]
fn stale_or_missing_output_fails_a_c_build_readably() {
    let source = |types: &str, root: &str, more: &str| {
        format!(
            "#include <hpvm_dclib.h>\n{types}\nstruct Other {{ long a[3]; }};\nint main(void) {{ static {root} root; {more} return !hpvm_do_snapshot(&root); }}\n"
        )
    };
    let edits = [
        source(
            "struct Pair { int* first; long second; int third; int in_padding; };",
            "struct Pair",
            "",
        ),
        source("struct Pair { int* first; long* second; int third; };", "struct Pair", ""),
        source(TYPES, "struct Other", ""),
        source(TYPES, "struct Pair", "hpvm_do_snapshot(&root);"),
    ];
    for compiler in [GCC, CLANG] {
        let build = Build::new(compiler, Flow::Source, "dclib").uncached().for_c();
        let original = build.write("a.c", source(TYPES, "struct Pair", ""));
        let unprocessed = fail(
            build.compiler().arg(&original).arg("-o").arg(build.path("a")).args(&build.libraries),
        );
        assert_has(&unprocessed, &["run_hetero_dc_on_this_file"]);
        let generated = build.generate(&original);
        build_and_run(&build, &generated);
        for edit in &edits {
            build.write("a.c", edit);
            let printed = fail(build.compiler().arg("-fsyntax-only").arg(&generated));
            assert_has(&printed.replace(['_', '-'], " "), &["stale", "hetero dc"]);
        }
    }
}

/// A program that stores the types of some edits, and the output for it before any of them.
struct Program {
    build: Build,
    edits: Vec<Edit>,
    generated: PathBuf,
}

impl Program {
    fn new(build: Build, edits: &[&[Edit]]) -> Self {
        let mut program = Self { build, edits: edits.concat(), generated: PathBuf::new() };
        program.generated = program.build.generate(&program.write(&[], ""));
        program
    }

    fn is_c(&self) -> bool {
        !self.build.compiler.contains("++")
    }

    /// Writes the source with these edits made, and with more code.
    fn write(&self, made: &[Edit], more: &str) -> PathBuf {
        let (mut types, mut fields) = (String::new(), String::new());
        for edit @ &(name, text) in &self.edits {
            let side = usize::from(made.contains(edit));
            let parts = text.split('`').enumerate().map(|(index, part)| match index % 2 {
                0 => part,
                _ => part.split('|').nth(side).unwrap(),
            });
            types += &(parts.collect::<String>().replace('@', name) + "\n");
            let keyword = if self.is_c() { "struct " } else { "" };
            let suffix = if text.contains("struct @s") { "s" } else { "" };
            fields += &format!("  {keyword}{name}{suffix} the_{name};\n");
        }
        let (name, start, main) = if self.is_c() {
            ("a.c", "#include <hpvm_dclib.h>", "return !hpvm_do_snapshot(&root);")
        } else {
            (
                "a.cc",
                "#include <hpvm_dclib.hpp>\n#include <string>\n#define _Alignas alignas",
                "return !hpvm::restore(hpvm_do_snapshot(&root));",
            )
        };
        let root = format!("struct Root {{\n{fields}}};\nstruct Root root;");
        self.build
            .write(name, format!("{start}\n{more}\n{types}{root}\nint main(void) {{ {main} }}\n"))
    }

    fn compiler(&self, level: &str) -> Command {
        let mut command = self.build.compiler();
        command.args(WARNINGS).arg(level).arg(&self.generated).arg("-o").arg(self.build.path("a"));
        if self.build.compiler.starts_with("clang") {
            command.args([
                "-ferror-limit=0",
                "-Wno-unused-private-field",
                "-Wno-nested-anon-types",
                "-Wno-unnecessary-virtual-specifier",
            ]);
        }
        command
    }

    fn build(&self, level: &str) -> Command {
        succeed(self.compiler(level).args(&self.build.libraries));
        Command::new(self.build.path("a"))
    }

    /// A compiler stops after the first of its passes that finds an error, so this takes a few rounds.
    fn assert_refused(&self, level: &str, edits: &[Edit]) {
        let mut left = edits.to_vec();
        while !left.is_empty() {
            self.write(&left, "");
            let output = run(self.compiler(level).arg("-c"));
            let (printed, before) = (stderr(&output), left.len());
            left.retain(|(name, _)| !is_reported(&printed, name));
            let compiler = self.build.compiler;
            assert!(
                !output.status.success() && left.len() < before,
                "{compiler} {level} misses {left:#?}\n{printed}"
            );
        }
    }
}

/// Whether a line names the type, and then a cause and the remedy.
fn is_reported(printed: &str, name: &str) -> bool {
    let split = printed.lines().map(|line| line.split_once("file is stale: run hetero-dc again"));
    split.flatten().any(|(before, _)| before.contains(name))
}

#[derive(Clone, Copy)]
struct Compiler(&'static str, Flow);

impl Compiler {
    /// In C and in C++.
    fn builds(self) -> [Build; 2] {
        let build = || Build::new(self.0, self.1, "dclib").uncached();
        [build().for_c(), build()]
    }
}

fn is_large() -> bool {
    env::var_os("LARGE").is_some()
}

fn levels() -> &'static [&'static str] {
    if is_large() { &["-O0", "-O2"] } else { &["-O0"] }
}

fn edits_that_move_no_field_are_refused(compiler: Compiler) {
    for build in compiler.builds() {
        let [classes, private] =
            if build.compiler.contains("++") { [CLASSES, PRIVATE_PLACES] } else { [&[][..]; 2] };
        let places = [PLACES, private].concat();
        let program = Program::new(build, &[LAYOUTS, &places, classes]);
        for level in levels() {
            program.write(&[], "/* A comment. */\nint more(void) { return 1; }");
            succeed(&mut program.build(level));
            program.assert_refused(level, &[LAYOUTS, classes].concat());
        }
        program.assert_refused(if compiler.0 == CLANG { "-O2" } else { "-O0" }, &places);
        if compiler.0 == CLANG {
            let last = &places[places.len() - 1..];
            program.write(last, "");
            let output = run(&mut program.build("-O0"));
            assert!(!output.status.success() && is_reported(&stderr(&output), last[0].0));
        }
    }
}

fn changed_annotations_are_refused(compiler: Compiler) {
    for build in compiler.builds() {
        let program = Program::new(build, &[ANNOTATIONS]);
        program.write(&[], "/* A comment. */\n\nint more(void) { return 1; }");
        succeed(&mut program.build("-O2"));
        ANNOTATIONS.chunks(1).for_each(|edit| program.assert_refused("-O0", edit));
    }
}

fn unchanged_types_build(compiler: Compiler) {
    let [_, build] = compiler.builds();
    let build = build
        .with([format!("-I{}", checkout().join("tests/stale").display()), "-std=c++20".into()]);
    let source = "#include <hpvm_dclib.hpp>\n#include <awkward.hpp>\n\
                  awkward::All all;\nint main() { hpvm_do_snapshot(&all); }\n";
    let generated = build.generate(&build.write("a.cc", source));
    for level in levels() {
        succeed(build.link(&[&generated], &build.path("a")).arg(level));
        succeed(&mut Command::new(build.path("a")));
    }
}

fn a_struct_in_a_c_function_is_checked(compiler: Compiler) {
    let [build, _] = compiler.builds();
    let source = |fields: &str| {
        let text = format!(
            "#include <hpvm_dclib.h>\nint main(void) {{\n  struct Inner {{ {fields} }};\n  \
             static struct {{ struct Inner* inner; }} root;\n  return !hpvm_do_snapshot(&root);\n}}\n"
        );
        build.write("a.c", text)
    };
    let fields = "unsigned bits : 3; short n; char c; int* p HPVM_COUNT(n);";
    let generated = build.generate(&source(fields));
    build_and_run(&build, &generated);
    for (old, new) in [("short", "int"), ("(n)", "(c)"), (": 3", ": 4"), ("char c;", "char c, d;")]
    {
        source(&fields.replace(old, new));
        let mut output = run(&mut build.link(&[&generated], &build.path("a")));
        if output.status.success() {
            output = run(&mut Command::new(build.path("a")));
        }
        assert!(!output.status.success() && is_reported(&stderr(&output), "Inner"), "{new}");
    }
}

macro_rules! under_each_compiler {
    ($($test:ident),+) => {$(
        mod $test {
            use super::{CLANG, Compiler, Flow, GCC, is_large, other_gccs};

            #[test]
            fn gcc() {
                super::$test(Compiler(GCC, Flow::Source));
                for (_, gcc) in other_gccs().iter().filter(|_| is_large()) {
                    super::$test(Compiler(gcc, Flow::Named));
                }
            }

            #[test]
            fn clang() {
                super::$test(Compiler(CLANG, Flow::Source));
                if is_large() {
                    super::$test(Compiler(CLANG, Flow::Named));
                }
            }
        }
    )+};
}

under_each_compiler!(
    edits_that_move_no_field_are_refused,
    changed_annotations_are_refused,
    a_struct_in_a_c_function_is_checked,
    unchanged_types_build
);

#[test]
fn an_object_of_a_new_derived_class_is_refused() {
    let build = Build::new(GCC, Flow::Source, "dclib").uncached();
    let source = |class: &str| {
        format!(
            "#include <hpvm_dclib.hpp>\n#include <memory>\nstruct Shape {{ virtual ~Shape() = default; }};\n\
             {class}\nint main() {{ std::unique_ptr<Shape> root(new Circle); hpvm_do_snapshot(&root); }}\n"
        )
    };
    let generated = build.generate(&build.write("a.cc", source("using Circle = Shape;")));
    build.write("a.cc", source("struct Circle : Shape { double radius = 1; };"));
    succeed(&mut build.link(&[&generated], &build.path("a")));
    let output = run(&mut Command::new(build.path("a")));
    assert!(!output.status.success());
    assert_has(&stderr(&output), &["Circle", "hetero-dc"]);
}

#[test]
fn unchanged_types_build_under_the_other_gccs() {
    other_gccs().iter().for_each(|(_, gcc)| unchanged_types_build(Compiler(gcc, Flow::Named)));
}
