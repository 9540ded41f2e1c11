//! Builds and runs each `cpp` block of the README and of `docs/`.

use hpvm_tests::{Build, Flow, GCC, checkout, stderr, succeed};
use libtest_mimic::{Arguments, Trial};
use std::{fs, process::Command};

fn main() {
    let mut pages: Vec<_> =
        fs::read_dir(checkout().join("docs")).unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.push(checkout().join("README.md"));
    pages.sort();
    let mut trials = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        for (index, rest) in text.split("```cpp\n").enumerate().skip(1) {
            let example = rest.split("```").next().unwrap().to_owned();
            trials.push(Trial::test(
                format!("docs::{}::{index}", page.file_stem().unwrap().display()),
                move || {
                    let build = Build::new(GCC, Flow::Source, "dclib-eigen");
                    let program = build.program(&[build.write("example.cc", example)]);
                    assert_eq!(stderr(&succeed(&mut Command::new(program))), "");
                    Ok(())
                },
            ));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
