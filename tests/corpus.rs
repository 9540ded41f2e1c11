//! Runs each file of `cases/` in four ways. Each is a test, such as `containers::ordered::gcc::source`.
//! Some cases, or with `LARGE=1` all, also run in the other flows and under each other g++.
//!
//! A case is a program that must exit with 0 and print no warning. Comments at its top may say:
//!
//! - `// flags: ...`: more flags; several such lines make several variants
//! - `// module: dclib-eigen`: the pkg-config module
//! - `// library: qt6`: one of `LIBRARIES`; several such lines make several variants
//! - `// with: name.part.cc`: another translation unit
//! - `// needs gcc 16`: libstdc++ 16 takes the place of the system's, and g++ 16 that of its g++
//! - `// needs --compiler`: it has a type that the preprocessors of g++ and clang define differently
//! - `// no libc++`: it uses something that libc++ lacks
//! - `// warns: text`: one line of its stderr must contain this; there may be several
//! - `// build warns: DC023`: hetero-dc must give warnings, all with this code
//! - `// valgrind`: also run it under valgrind
//! - `// no sanitizer`: it limits or measures its own memory
//! - `// glibc's malloc`: it relies on that, so `gcc::source` does not run it again under other allocators
//! - `// no leak check`: it cannot know what to free
//!
//! A case in `errors/` must be refused, with the text of the `.stderr` file beside it. Where libc++
//! gives another text, that is in a `.libcxx.stderr` file. Setting `BLESS=1` rewrites those files.

use hpvm_tests::{
    Build, CLANG, Cache, Flow, GCC, absence, checkout, has, other_gccs, prefix, say_skipped,
    say_test_skipped, stderr, stdout, succeed, toolchain,
};
use libtest_mimic::{Arguments, Trial};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};
use walkdir::WalkDir;

const SANITIZERS: &str = "-fsanitize=address,undefined -fno-sanitize-recover=all";

/// Each one's tool and library. Unlike glibc's, they put blocks side by side.
const ALLOCATORS: [(&str, &str); 2] =
    [("jemalloc", "libjemalloc.so.2"), ("tcmalloc", "libtcmalloc_minimal.so.4")];

const WITHOUT_BLAS: &str = "-DARMA_DONT_USE_WRAPPER -DARMA_DONT_USE_BLAS -DARMA_DONT_USE_LAPACK";

/// Each one's tool, its pkg-config modules and its flags. The newest are conda-forge's.
const LIBRARIES: [(&str, &str, &str); 14] = [
    ("abseil", "absl_flat_hash_map absl_btree absl_inlined_vector", ""),
    ("armadillo", "", WITHOUT_BLAS),
    ("boost", "", "-DBOOST_NO_CXX98_FUNCTION_BASE"),
    ("json", "", ""),
    (
        "newest-abseil",
        "",
        // The library is built without the fields that a sanitizer would add to its tables.
        "-DNDEBUG_SANITIZER -labsl_raw_hash_set -labsl_hash -labsl_city -labsl_throw_delegate \
         -labsl_raw_logging_internal",
    ),
    ("newest-armadillo", "", WITHOUT_BLAS),
    ("newest-boost", "", ""),
    ("newest-json", "", ""),
    ("newest-opencv", "", "-lopencv_core"),
    (
        "newest-protobuf",
        "",
        "-DNDEBUG_SANITIZER -lprotobuf -labsl_raw_hash_set -labsl_hash -labsl_city \
         -labsl_log_internal_check_op -labsl_log_internal_message -labsl_log_internal_nullguard",
    ),
    ("opencv", "", "-isystem /usr/include/opencv4 -lopencv_core"),
    ("protobuf", "protobuf", ""),
    ("qt5", "Qt5Core", "-fPIC"),
    ("qt6", "Qt6Core", "-fPIC -Wno-deprecated"),
];

/// The cases that always run in every flow and under every g++. Between them they have each of
/// the library's types.
const SAMPLE: [&str; 17] = [
    "annotations/fields",
    "c/graph",
    "classes/no_unique_address",
    "classes/tail_padding",
    "containers/ordered",
    "containers/sequences",
    "containers/strings",
    "containers/unordered",
    "eigen/dense",
    "errors/compile_error",
    "errors/library_types",
    "hooks/selective",
    "library/shared_ptr",
    "library/sums",
    "library/values",
    "library/views",
    "polymorphism/dynamic_types",
];

#[derive(Clone, Copy, PartialEq)]
struct Way {
    name: &'static str,
    /// Clang builds with the sanitizers.
    compiler: &'static str,
    flow: Flow,
    flags: &'static str,
}

const GCC_SOURCE: Way =
    Way { name: "gcc::source", compiler: GCC, flow: Flow::Source, flags: "-O2" };
const GCC_IN_PLACE: Way =
    Way { name: "gcc::in_place", compiler: GCC, flow: Flow::InPlace, flags: "-O0" };
const CLANG_SOURCE: Way =
    Way { name: "clang::source", compiler: CLANG, flow: Flow::Source, flags: "-O0" };
const CLANG_IN_PLACE: Way = Way { name: "clang::in_place", flow: Flow::InPlace, ..CLANG_SOURCE };
const LIBCXX_IN_PLACE: Way =
    Way { name: "libcxx::in_place", flags: "-O0 -stdlib=libc++", ..CLANG_IN_PLACE };
/// Its containers' fields have other names.
const LIBCXX18_IN_PLACE: Way = Way { name: "libcxx18::in_place", ..LIBCXX_IN_PLACE };

/// The system's g++ in the flows that the four ways leave out, and each other g++ in every flow.
static MORE_WAYS: LazyLock<Vec<Way>> = LazyLock::new(|| {
    let named = ("named", Flow::Named, "-O0");
    let launcher = ("launcher", Flow::Launcher, "-O2");
    let in_place = ("in_place", Flow::InPlace, "-O0");
    let way = |gcc: &str, compiler, (name, flow, flags)| Way {
        name: format!("{gcc}::{name}").leak(),
        compiler,
        flow,
        flags,
    };
    let others = other_gccs().iter().flat_map(|(version, driver)| {
        [named, launcher, in_place].map(|flow| way(&format!("gcc{version}"), driver.as_str(), flow))
    });
    [named, launcher].map(|flow| way("gcc", GCC, flow)).into_iter().chain(others).collect()
});

#[derive(Clone)]
struct Case {
    /// Its path in `cases/`, without the extension.
    name: String,
    path: PathBuf,
    text: String,
    /// The row of `LIBRARIES` that this variant uses.
    library: Option<(&'static str, &'static str, &'static str)>,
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

    /// Clang's preprocessor with libstdc++ replaces a way that cannot serve the case.
    fn ways(&self) -> Vec<Way> {
        let third =
            if self.is_c() || self.has("no libc++") { CLANG_IN_PLACE } else { LIBCXX_IN_PLACE };
        let mut ways = vec![GCC_SOURCE, GCC_IN_PLACE, third, CLANG_SOURCE];
        if self.has("needs gcc 16") {
            ways.extend(MORE_WAYS.iter().filter(|way| way.compiler == GCC));
        } else if env::var_os("LARGE").is_some() || SAMPLE.contains(&self.name.as_str()) {
            ways.extend(MORE_WAYS.iter());
            let is_error = self.name.starts_with("errors/");
            ways.extend((third == LIBCXX_IN_PLACE && !is_error).then_some(LIBCXX18_IN_PLACE));
        }
        ways
    }

    /// As `scripts/tools.sh` names them.
    fn tools(&self, way: Way) -> Vec<&'static str> {
        let is_libcxx = [LIBCXX_IN_PLACE, LIBCXX18_IN_PLACE].contains(&way);
        let tools = [
            ("gcc16", self.has("needs gcc 16") && !is_libcxx),
            ("boost", self.text.contains("<boost/")),
            ("eigen", self.text.contains("<Eigen/")),
            ("libc++", is_libcxx),
            ("libc++18", way == LIBCXX18_IN_PLACE),
            ("lld", way.compiler == CLANG),
            ("sanitizers", way.compiler == CLANG),
        ];
        let needed = tools.into_iter().filter_map(|(tool, is_needed)| is_needed.then_some(tool));
        needed.chain(self.library.map(|(tool, ..)| tool)).collect()
    }

    fn build(&self, way: Way, flags: &str) -> Build {
        let (library, modules, library_flags) = self.library.unwrap_or_default();
        let module = self.directives("module").pop().unwrap_or("dclib".into()) + " " + modules;
        let is_sanitized = way.compiler == CLANG && !self.has("no sanitizer");
        let (linked, compiled): (Vec<_>, Vec<_>) =
            library_flags.split_whitespace().partition(|flag| flag.starts_with("-l"));
        let flags = [way.flags, if is_sanitized { SANITIZERS } else { "" }, flags];
        let is_named = way == GCC_SOURCE && self.has("needs --compiler");
        let flow = if is_named { Flow::Named } else { way.flow };
        let mut build = Build::new(way.compiler, flow, &module);
        build.expected_warning = self.directives("build warns").pop();
        // It links the sanitizers in a third of the time.
        build.libraries.extend((way.compiler == CLANG).then(|| "-fuse-ld=lld".into()));
        if let Some(name) = library.strip_prefix("newest-") {
            let prefix = toolchain(&format!("HPVM_TEST_NEWEST_{}", name.to_uppercase()));
            let folders = ["include", "include/opencv5"];
            build = build.with(folders.map(|folder| format!("-isystem{prefix}/{folder}")));
            let folder = [format!("-L{prefix}/lib"), format!("-Wl,-rpath,{prefix}/lib")];
            build.libraries.extend(folder.into_iter().filter(|_| !linked.is_empty()));
        }
        build.libraries.extend(linked.into_iter().map(String::from));
        if self.is_c() {
            build = build.for_c();
        } else if self.has("needs gcc 16") && way != LIBCXX_IN_PLACE {
            build = build.for_gcc16();
        } else if way == LIBCXX18_IN_PLACE {
            build = build.with(["-stdlib++-isystem".into(), toolchain("HPVM_TEST_LIBCXX18")]);
        }
        build.with(flags.into_iter().flat_map(str::split_whitespace).chain(compiled))
    }

    fn run(&self, way: Way, flags: &str) {
        let build = self.build(way, flags);
        let parts = self.directives("with").into_iter().map(|name| self.path.with_file_name(name));
        let program =
            build.program(&[self.path.clone()].into_iter().chain(parts).collect::<Vec<_>>());
        let options = self.has("no leak check").then_some(("ASAN_OPTIONS", "detect_leaks=0"));
        self.expect_success(Command::new(&program).envs(options));
        if way == GCC_SOURCE && !self.has("glibc's malloc") {
            for (_, library) in ALLOCATORS.into_iter().filter(|&(tool, _)| has(&[tool])) {
                self.expect_success(Command::new(&program).env("LD_PRELOAD", library));
            }
        }
        if self.has("valgrind") && way == GCC_SOURCE && has(&["valgrind"]) {
            succeed(
                Command::new("valgrind")
                    .args(["-q", "--error-exitcode=9", "--leak-check=full"])
                    .arg(&program),
            );
        }
    }

    fn expect_success(&self, command: &mut Command) {
        let (printed, expected) = (stderr(&succeed(command)), self.directives("warns"));
        assert_eq!(printed.lines().count(), expected.len(), "{command:?}: {printed}");
        for text in expected {
            assert!(printed.contains(&text), "{command:?}: no `{text}` in:\n{printed}");
        }
    }

    /// The text with which hetero-dc refuses the case. One that is `expected` may come from the cache.
    fn refusal(&self, way: Way, flags: &str, expected: &str) -> String {
        let build = self.build(way, flags);
        let (mut command, generated) = build.prepare(&self.path);
        let before = fs::read(&generated).ok();
        let folder = format!("{}/", self.path.parent().unwrap().display());
        let printed = |output: &Output| stderr(output).replace(&folder, "");
        let is_refused = |output: &Output| output.status.code() == Some(1);
        let output = build
            .try_step(&mut command, |output| is_refused(output) && printed(output) == expected);
        assert!(is_refused(&output), "{command:?}: {}\n{}", output.status, printed(&output));
        assert!(fs::read(&generated).ok() == before, "a refusal must write nothing");
        printed(&output)
    }

    fn refuse(&self, way: Way, flags: &str) {
        let [usual, libcxx] = ["stderr", "libcxx.stderr"].map(|end| self.path.with_extension(end));
        let pinned = if way == LIBCXX_IN_PLACE && libcxx.exists() { &libcxx } else { &usual };
        let expected = fs::read_to_string(pinned).unwrap_or_default();
        let printed = self.refusal(way, flags, &expected);
        if way.flow == Flow::Launcher && expected.contains("[DC004]") {
            // The launcher leaves such an error to the compiler, whose words differ.
            let line = expected.split_inclusive(':').take(2).collect::<String>();
            assert!(printed.contains(&line) && !printed.contains("[DC"), "{printed}");
        } else if env::var_os("BLESS").is_none() {
            assert_eq!(printed, expected, "{}", pinned.display());
        } else if way == GCC_SOURCE {
            fs::write(usual, printed).unwrap();
        } else if way == LIBCXX_IN_PLACE {
            let _ = fs::remove_file(&libcxx);
            if printed != self.refusal(GCC_SOURCE, flags, &printed) {
                fs::write(libcxx, printed).unwrap();
            }
        }
    }
}

fn trials(root: &Path, path: &Path) -> Vec<Trial> {
    let name = path.strip_prefix(root).unwrap().with_extension("").display().to_string();
    let text = fs::read_to_string(path).unwrap();
    let case = Case { name: name.clone(), path: path.into(), text, library: None };
    let row = |name: String| LIBRARIES.into_iter().find(|row| row.0 == name).expect("a library");
    let libraries =
        case.directives("library").into_iter().map(|name| (String::new(), Some(row(name))));
    let flags = case.directives("flags").into_iter().map(|flags| (flags, None));
    let mut variants: Vec<_> = flags.chain(libraries).collect();
    if variants.is_empty() {
        variants.push(Default::default());
    }
    let check = if name.starts_with("errors/") { Case::refuse } else { Case::run };
    let ways = case.ways().into_iter();
    let runs = ways.flat_map(|way| variants.iter().map(move |own| (way, own.clone())));
    let trials = runs.map(|(way, (flags, library))| {
        let variant = if variants.len() > 1 {
            format!("::{}{}", flags.replace(' ', ""), library.unwrap_or_default().0)
        } else {
            String::new()
        };
        let case = Case { library, ..case.clone() };
        let test = format!("{}::{}{variant}", name.replace('/', "::"), way.name);
        Trial::test(test.clone(), move || {
            match absence(&case.tools(way)) {
                Some(reason) => say_test_skipped(&test, &reason),
                None => check(&case, way, &flags),
            }
            Ok(())
        })
    });
    trials.collect()
}

/// Runs a case of each kind twice, and watches which programs the second run starts.
fn check_that_a_second_run_builds_nothing() {
    const BUILDERS: [&str; 7] = ["hetero-dc", "g++", "gcc", "clang", "cc1", "ld", "as"];
    if !Cache::works() {
        return say_skipped("the test of the cache needs strace");
    }
    let this = env::current_exe().unwrap();
    for cases in ["containers::vectors::", "c::annotations::", "errors::unions::"] {
        let run = |command: &mut Command| {
            succeed(
                command
                    .arg(cases)
                    .env("HPVM_TEST_PREFIX", prefix())
                    .env_remove("BLESS")
                    .env_remove("LARGE"),
            )
        };
        run(&mut Command::new(&this));
        let log = tempfile::NamedTempFile::new().unwrap();
        let mut strace = Command::new("strace");
        strace.args(["--follow-forks", "--trace=execve", "-o"]).arg(log.path()).arg(&this);
        // The leak checker cannot work in a traced process.
        let output = run(strace.env("ASAN_OPTIONS", "detect_leaks=0"));
        assert!(stdout(&output).contains(" 4 passed"), "{}", stdout(&output));
        let log = fs::read_to_string(log).unwrap();
        let programs = log.lines().filter_map(|line| line.split('"').nth(1)?.rsplit('/').next());
        let (builders, others): (Vec<_>, Vec<_>) =
            programs.partition(|name| BUILDERS.iter().any(|builder| name.starts_with(builder)));
        assert!(builders.is_empty() && others.contains(&"pkg-config"), "{builders:?}");
    }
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
    let mut all: Vec<_> = files.filter(is_case).flat_map(|path| trials(&root, &path)).collect();
    all.push(Trial::test("an_unchanged_case_is_not_built_again", || {
        check_that_a_second_run_builds_nothing();
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), all).exit();
}
