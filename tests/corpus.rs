//! Runs each file of `cases/`. Each way of building a case is a test, such as
//! `containers::ordered::gcc::source`.
//!
//! A case is a program that must exit with 0 and print no warning. Comments at its top may say:
//!
//! - `// flags: ...`: more flags; several such lines make several variants
//! - `// module: dclib-eigen`: the pkg-config module
//! - `// with: name.part.cc`: another translation unit
//! - `// warns: text`: one line of its stderr must contain this; there may be several
//! - `// valgrind`: also run it under valgrind
//! - `// no sanitizer`: it limits or measures its own memory
//! - `// no leak check`: it cannot know what to free
//!
//! A case in `errors/` must be refused, with the text of the `.stderr` file beside it. Setting
//! `BLESS=1` rewrites those files.

use hpvm_tests::{Build, CLANG, Flow, GCC, checkout, stderr, succeed};
use libtest_mimic::{Arguments, Trial};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};
use walkdir::WalkDir;

const SANITIZERS: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";

#[derive(Clone, Copy)]
struct Way {
    name: &'static str,
    compiler: &'static str,
    flow: Flow,
    flags: &'static str,
    is_sanitized: bool,
}

const WAYS: [Way; 4] = [
    Way {
        name: "libcxx::in_place",
        compiler: CLANG,
        flow: Flow::InPlace,
        flags: "-O0 -stdlib=libc++",
        is_sanitized: true,
    },
    Way {
        name: "gcc::source",
        compiler: GCC,
        flow: Flow::Source,
        flags: "-O2",
        is_sanitized: false,
    },
    Way {
        name: "gcc::in_place",
        compiler: GCC,
        flow: Flow::InPlace,
        flags: "-O0",
        is_sanitized: false,
    },
    Way {
        name: "clang::source",
        compiler: CLANG,
        flow: Flow::Source,
        flags: "-O0",
        is_sanitized: true,
    },
];

#[derive(Clone)]
struct Case {
    path: PathBuf,
    text: String,
}

impl Case {
    fn directives(&self, name: &str) -> Vec<String> {
        let comments = self.text.lines().map_while(|line| line.strip_prefix("//"));
        let values = comments.filter_map(|comment| comment.trim().strip_prefix(name));
        let values =
            values.filter_map(|rest| rest.strip_prefix(':').or(rest.is_empty().then_some("")));
        values.map(|value| value.trim().into()).collect()
    }

    fn is_c(&self) -> bool {
        self.path.extension().is_some_and(|extension| extension == "c")
    }

    fn has(&self, name: &str) -> bool {
        !self.directives(name).is_empty()
    }

    fn build(&self, way: Way, flags: &str) -> Build {
        let module = self.directives("module").pop().unwrap_or("dclib".into());
        let sanitizers =
            if way.is_sanitized && !self.has("no sanitizer") { SANITIZERS } else { "" };
        let flags = [way.flags, sanitizers, flags].into_iter().flat_map(str::split_whitespace);
        let mut build = Build::new(way.compiler, way.flow, &module);
        // It links the sanitizers in a third of the time.
        build.libraries.extend(way.is_sanitized.then(|| "-fuse-ld=lld".into()));
        if self.is_c() { build.for_c() } else { build }.with(flags)
    }

    fn run(&self, way: Way, flags: &str) {
        let build = self.build(way, flags);
        let parts = self.directives("with").into_iter().map(|name| self.path.with_file_name(name));
        let program =
            build.program(&[self.path.clone()].into_iter().chain(parts).collect::<Vec<_>>());
        let options = self.has("no leak check").then_some(("ASAN_OPTIONS", "detect_leaks=0"));
        let printed = stderr(&succeed(Command::new(&program).envs(options)));
        let expected = self.directives("warns");
        assert_eq!(printed.lines().count(), expected.len(), "{printed}");
        for text in expected {
            assert!(printed.contains(&text), "no `{text}` in:\n{printed}");
        }
        if self.has("valgrind") && way.name == "gcc::source" {
            succeed(
                Command::new("valgrind")
                    .args(["-q", "--error-exitcode=9", "--leak-check=full"])
                    .arg(&program),
            );
        }
    }

    fn refuse(&self, way: Way, flags: &str) {
        let build = self.build(way, flags);
        let (mut command, generated) = build.prepare(&self.path);
        let before = fs::read(&generated).ok();
        let folder = format!("{}/", self.path.parent().unwrap().display());
        let pinned = self.path.with_extension("stderr");
        let printed = |output: &Output| stderr(output).replace(&folder, "");
        let output = build.try_step(&mut command, |output| {
            output.status.code() == Some(1)
                && fs::read_to_string(&pinned).is_ok_and(|text| text == printed(output))
        });
        let printed = printed(&output);
        assert_eq!(output.status.code(), Some(1), "{printed}");
        assert!(fs::read(&generated).ok() == before, "a refusal must write nothing");
        if env::var_os("BLESS").is_some() && way.flow == Flow::Source {
            fs::write(&pinned, &printed).unwrap();
        }
        assert_eq!(printed, fs::read_to_string(pinned).unwrap());
    }
}

fn trials(root: &Path, path: &Path) -> Vec<Trial> {
    let case = Case { path: path.into(), text: fs::read_to_string(path).unwrap() };
    let name = path.strip_prefix(root).unwrap().with_extension("").display().to_string();
    let mut variants = case.directives("flags");
    if variants.is_empty() {
        variants.push(String::new());
    }
    let is_error = name.starts_with("errors/");
    // For a refusal, the source flow is the same under either compiler, and type names differ in libc++.
    let is_apt = |way: &Way| {
        if way.name.starts_with("libcxx") {
            !is_error && !case.is_c()
        } else {
            !(is_error && way.is_sanitized)
        }
    };
    let ways = WAYS.into_iter().filter(is_apt);
    let runs = ways.flat_map(|way| variants.iter().map(move |flags| (way, flags.clone())));
    let trials = runs.map(|(way, flags)| {
        let variant = if variants.len() > 1 {
            format!("::{}", flags.replace(' ', ""))
        } else {
            String::new()
        };
        let case = case.clone();
        Trial::test(format!("{}::{}{variant}", name.replace('/', "::"), way.name), move || {
            if is_error {
                case.refuse(way, &flags)
            } else {
                case.run(way, &flags)
            }
            Ok(())
        })
    });
    trials.collect()
}

fn main() {
    let root = checkout().join("tests/cases");
    let files =
        WalkDir::new(&root).sort_by_file_name().into_iter().map(|entry| entry.unwrap().into_path());
    let is_case = |path: &PathBuf| {
        path.to_str().is_some_and(|path| {
            (path.ends_with(".cc") || path.ends_with(".c")) && !path.contains(".part.")
        })
    };
    let all = files.filter(is_case).flat_map(|path| trials(&root, &path)).collect();
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
