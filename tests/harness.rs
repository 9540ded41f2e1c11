//! The test loop itself: the cache never gives a stale result, and an unchanged install does nothing.

use hpvm_tests::{Cache, checkout, say_skipped, stderr, stdout, succeed, target};
use std::{
    fs::{self, File},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};
use tempfile::TempDir;
use walkdir::WalkDir;

/// Prints something else each time that it really runs.
const NONCE: &str = "cat /proc/sys/kernel/random/uuid";

/// A cache of its own, and a folder for what the steps read.
struct Fixture {
    cache: Cache,
    root: TempDir,
}

impl Fixture {
    fn with_limit(limit: u64) -> Option<Self> {
        if !Cache::works() {
            say_skipped("the cache needs strace");
            return None;
        }
        let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Some(Self { cache: Cache::new(root.path().join("cache"), limit), root })
    }

    fn new() -> Option<Self> {
        Self::with_limit(u64::MAX)
    }

    fn write(&self, name: &str, text: &str) {
        write(&self.root.path().join(name), text);
    }

    /// `$IN` is the folder that `write` writes to.
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).env("IN", self.root.path());
        command
    }

    /// Runs it in a new folder, and gives what it printed.
    fn sh(&self, script: &str) -> String {
        stdout(&self.cache.succeed(&self.command(script), TempDir::new().unwrap().path()))
    }

    /// Checks that the script prints `expected`, and that a second run is replayed.
    #[track_caller]
    fn check(&self, script: &str, expected: &str) {
        let script = format!("{script}; echo; {NONCE}");
        let printed = self.sh(&script);
        assert_eq!(printed.lines().next(), Some(expected));
        assert_eq!(self.sh(&script), printed, "the step ran again");
    }

    fn entries(&self) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.root.path().join("cache")).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(|own| own.into_path()).collect()
    }
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    // A step is not kept if it starts in the same tick of the clock as a change of its input.
    thread::sleep(Duration::from_millis(25));
}

#[test]
fn a_step_runs_again_for_a_changed_header_and_for_one_that_hides_it() {
    let Some(own) = Fixture::new() else { return };
    let script = r#"gcc -E -P -I"$IN/first" -I"$IN/second" "$IN/a.c""#;
    own.write("a.c", "#include <outer.h>\n#if __has_include(<extra.h>)\nextra\n#else\nN\n#endif\n");
    own.write("second/outer.h", "#include <inner.h>\n");
    own.write("second/inner.h", "#define N 1\n");
    own.check(script, "1");

    // Neither its size nor its time of modification shows this change.
    let inner = own.root.path().join("second/inner.h");
    let time = fs::metadata(&inner).unwrap().modified().unwrap();
    own.write("second/inner.h", "#define N 2\n");
    File::open(inner).unwrap().set_modified(time).unwrap();
    own.write("unrelated", "");
    own.check(script, "2");

    own.write("first/inner.h", "#define N 3\n");
    own.check(script, "3");
    own.write("second/extra.h", "");
    own.check(script, "extra");
    own.check(&format!("{script} -Dextra=flag"), "flag");
}

#[test]
fn a_step_runs_again_for_a_changed_program_library_or_folder() {
    let Some(own) = Fixture::new() else { return };
    // Files outside the checkout, like the system's compilers, are told apart in another way.
    let system = TempDir::new().unwrap();
    let tool = system.path().join("tool");
    for version in ["1", "2"] {
        write(&tool, &format!("#!/bin/sh\necho {version}\n"));
        own.check(&format!("'{}'", tool.display()), version);

        own.write("library.c", &format!("int version = {version};"));
        succeed(own.command("gcc -c library.c; ar rcs libown.a library.o").current_dir(&own.root));
        own.write("main.c", "extern int version; int main(void) { return version; }");
        own.check(r#"gcc "$IN/main.c" -L"$IN" -lown; ./a.out || echo $?"#, version);

        own.write(&format!("names/{version}"), "");
        own.check(r#"set -- "$IN"/names/*; echo $#"#, version);
    }
}

#[test]
fn a_step_is_replayed_for_inputs_that_were_rewritten_or_changed_back() {
    let Some(own) = Fixture::new() else { return };
    let printed = ["old", "old", "new", "old"].map(|text| {
        own.write("input", text);
        own.sh(&format!(r#"cat "$IN/input"; {NONCE}"#))
    });
    assert!(printed[0] == printed[1] && printed[0] == printed[3], "{printed:?}");
    assert!(printed[2].starts_with("new"));
}

#[test]
fn a_replay_gives_the_files_and_messages_also_where_the_input_is_rewritten() {
    let Some(own) = Fixture::new() else { return };
    let script = format!(
        "echo more >>text; mkdir 'a b'; {NONCE} >'a b/-né'; chmod +x 'a b/-né'; echo warning >&2"
    );
    let run = |text: &str| {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("text"), text).unwrap();
        assert_eq!(stderr(&own.cache.succeed(&own.command(&script), folder.path())), "warning\n");
        let [rewritten, made] = ["text", "a b/-né"].map(|name| folder.path().join(name));
        assert_eq!(fs::read_to_string(rewritten).unwrap(), format!("{text}more\n"));
        assert_ne!(fs::metadata(&made).unwrap().mode() & 0o100, 0);
        fs::read(made).unwrap()
    };
    let first = run("one\n");
    assert_eq!(run("one\n"), first);
    assert_ne!(run("one\nmore\n"), first);
}

#[test]
fn what_a_replay_could_get_wrong_is_not_kept() {
    let Some(own) = Fixture::new() else { return };
    let folder = || {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("old"), "").unwrap();
        folder
    };
    for script in [
        "exit 1",
        "kill -KILL $$",
        "rm old",
        r#"cd "$IN"; cat input"#,
        r#"cat "$IN/input"; echo changed >"$IN/input""#,
        r#"cat "$IN/input"; rm "$IN/input""#,
    ] {
        own.write("input", "");
        own.cache.run(&own.command(script), folder().path(), |output| output.status.success());
        assert_eq!(own.entries(), [""; 0].map(PathBuf::from), "{script}");
    }
}

#[test]
fn a_damaged_or_missing_entry_is_made_again() {
    let Some(own) = Fixture::new() else { return };
    let script = "echo made >file; cat file";
    own.check(script, "made");
    for entry in own.entries() {
        let bytes = fs::read(&entry).unwrap();
        let flipped = [&[!bytes[0]], &bytes[1..]].concat();
        for damaged in [&bytes[..bytes.len() / 2], &flipped, &[]] {
            fs::write(&entry, damaged).unwrap();
            own.check(script, "made");
        }
        fs::remove_file(entry).unwrap();
        own.check(script, "made");
    }
}

#[test]
fn parallel_steps_get_their_own_results_and_keep_to_the_limit() {
    const LIMIT: u64 = 400_000;
    let Some(own) = Fixture::with_limit(LIMIT) else { return };
    let run = |number: u32| {
        let folder = TempDir::new().unwrap();
        let script = format!("echo {number} >number; head -c 20000 /dev/urandom >filler");
        own.cache.succeed(&own.command(&script), folder.path());
        assert_eq!(
            fs::read_to_string(folder.path().join("number")).unwrap(),
            format!("{number}\n")
        );
    };
    thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..48).for_each(run))));
    let size: u64 = own.entries().iter().map(|path| fs::metadata(path).unwrap().len()).sum();
    assert!((20_000..=LIMIT).contains(&size), "{size}");
}

#[test]
fn installing_again_touches_no_file() {
    let prefix = TempDir::new().unwrap();
    let install = || {
        let mut script = Command::new(checkout().join("scripts/install.sh"));
        // It builds what this run has built already.
        let is_quick = fs::read(target().join("quick/libdclib.so")).ok()
            == fs::read(hpvm_tests::prefix().join("lib/libdclib.so")).ok();
        script.args(is_quick.then_some("--quick")).arg(prefix.path());
        succeed(script.env("CARGO_TARGET_DIR", target()));
        let entries = WalkDir::new(&prefix).sort_by_file_name().into_iter().map(Result::unwrap);
        let stamps = entries.map(|entry| {
            let metadata = entry.metadata().unwrap();
            (entry.into_path(), metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        });
        stamps.collect::<Vec<_>>()
    };
    let first = install();
    assert!(first.iter().any(|(path, ..)| path.ends_with("lib/libdclib-guard.so")));
    let mut touched = install();
    assert_eq!(touched.len(), first.len());
    touched.retain(|stamp| !first.contains(stamp));
    assert_eq!(touched, []);
}
