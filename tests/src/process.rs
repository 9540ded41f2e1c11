//! Runs commands, and checks how they end.

use std::{
    env,
    fs::File,
    io::{self, Write},
    process::{Command, Output, Stdio},
    thread,
};

pub fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).into()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

pub fn run(command: &mut Command) -> Output {
    let output = command.stdin(Stdio::null()).output();
    output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}; use ./build.sh test"))
}

pub fn succeed(command: &mut Command) -> Output {
    let output = run(command);
    assert_succeeded(command, output)
}

pub(crate) fn assert_succeeded(command: &Command, output: Output) -> Output {
    let stdout = stdout(&output);
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{}", output.status, stderr(&output));
    output
}

/// Gives what it printed on stderr.
pub fn fail(command: &mut Command) -> String {
    let output = run(command);
    assert_eq!(output.status.code(), Some(1), "{command:?}\n{}", stderr(&output));
    stderr(&output)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

/// Says that the test of this thread cannot run here.
pub fn say_skipped(reason: &str) {
    say_test_skipped(thread::current().name().unwrap_or("a test"), reason);
}

/// The same for a test that has no thread of its own. In CI it fails instead.
pub fn say_test_skipped(test: &str, reason: &str) {
    let is_allowed = env::var_os("HPVM_TEST_NO_SKIPS").is_none_or(|value| value.is_empty());
    assert!(is_allowed, "HPVM_TEST_NO_SKIPS is set, but {test} cannot run: {reason}");
    // The harness would hide what `eprintln!` prints.
    writeln!(io::stderr(), "skipped {test}: {reason}").expect("stderr");
    if let Some(list) = env::var_os("HPVM_TEST_SKIPPED") {
        let mut list = File::options().append(true).open(list).expect("the list of skipped tests");
        list.write_all(format!("{reason}\t{test}\n").as_bytes()).expect("a longer list");
    }
}
