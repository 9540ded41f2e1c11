//! Follows `docs/tutorial.md` in an empty folder. The page is the only copy of its program.
//!
//! - A `cpp` block is a file, and a `diff` block changes one. The first line has the file's name.
//! - A `console` block has commands after `$ `, each followed by what it prints. In a `console fails`
//!   block, the last one exits with status 1.
//! - `...` stands for text that is left out.

use crate::page::Page;
use hpvm_tests::{Build, Flow, GCC, needs, prefix, run, stdout};
use regex::Regex;
use std::{env, fs, process::Command};

fn file_name(block: &str) -> &str {
    let first = block.lines().next().and_then(|line| line.trim().strip_prefix("// "));
    first.expect("a comment with the file's name")
}

fn apply(diff: &str, mut text: String) -> String {
    for hunk in diff.split_terminator(" ...\n") {
        let without = |sign| -> String {
            let lines = hunk.split_inclusive('\n').filter(|line| !line.starts_with(sign));
            lines.map(|line| line.strip_prefix([' ', '+', '-']).unwrap_or(line)).collect()
        };
        let (before, after) = (without('+'), without('-'));
        assert_eq!(text.matches(&before).count(), 1, "{before}must occur once in\n{text}");
        text = text.replace(&before, &after);
    }
    text
}

/// A `...` on a line of its own stands for whole lines, and any other for a part of one line.
fn is_shown_as(printed: &str, shown: &str) -> bool {
    let lines = shown.lines().map(|line| match line {
        "..." => r"(.*\n)+".into(),
        _ => line.split("...").map(regex::escape).collect::<Vec<_>>().join(".+") + "\n",
    });
    Regex::new(&format!("^{}$", String::from_iter(lines))).unwrap().is_match(printed)
}

/// `step` keeps apart, in the cache, equal commands that meet different files.
fn type_in(build: &Build, step: usize, line: &str, status: i32) -> String {
    let path = format!("{}:{}", prefix().join("bin").display(), env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    // Only with `eval` does the shell honour how pkg-config escapes a space in the checkout's path.
    shell.args(["-c", &format!("exec 2>&1; eval \"{line}\""), &format!("step {step}")]);
    shell.current_dir(&build.folder).env("PATH", path);
    shell.env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"));
    let output = if line.starts_with("./") {
        shell.env("OCL_ICD_VENDORS", "pocl.icd").env("POCL_CACHE_DIR", build.path("cache"));
        run(&mut shell)
    } else {
        build.try_step(&mut shell, |output| output.status.code() == Some(status))
    };
    assert_eq!(output.status.code(), Some(status), "$ {line}\n{}", stdout(&output));
    stdout(&output)
}

fn follow_session(build: &Build, step: usize, session: &str, last_status: i32) {
    let commands: Vec<_> = Regex::new(r"(?m)^\$ ").unwrap().split(session).skip(1).collect();
    assert!(!commands.is_empty(), "no command in\n{session}");
    for (index, command) in commands.iter().enumerate() {
        let (line, shown) = command.split_once('\n').unwrap();
        let status = if index + 1 == commands.len() { last_status } else { 0 };
        let printed = type_in(build, step, line, status);
        assert!(is_shown_as(&printed, shown), "$ {line}\n{printed}but the page shows\n{shown}");
    }
}

pub fn can_be_followed() {
    let build = Build::new(GCC, Flow::Source, "dclib");
    for (step, block) in Page::read("docs/tutorial.md").blocks.iter().enumerate() {
        let text = block.text.as_str();
        if text.contains("$ hetero-dc kernel") {
            assert!(build.path("house.snap").exists());
            needs!("clang-15", "pocl-icd");
        }
        match block.language.as_str() {
            "cpp" => _ = build.write(file_name(text), text),
            "diff" => {
                let old = fs::read_to_string(build.path(file_name(text))).unwrap();
                build.write(file_name(text), apply(text, old));
            }
            "console" => follow_session(&build, step, text, 0),
            "console fails" => follow_session(&build, step, text, 1),
            other => panic!("nothing checks a `{other}` block"),
        }
    }
    assert!(build.path("main.bundle").exists());
}

pub fn finds_wrong_output() {
    let printed = "one (1)\ntwo\nthree\n";
    for shown in [printed, "...\nthree\n", "one ...\n...\n"] {
        assert!(is_shown_as(printed, shown), "{shown}");
    }
    for shown in ["", "one (1)\ntwo\n", "two\nthree\n", "one ...\nthree\n", "...\ntwo\n"] {
        assert!(!is_shown_as(printed, shown), "{shown}");
    }
}
