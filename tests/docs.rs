//! Builds and runs each `cpp` and `c` block of the README and of `docs/`.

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
        let blocks =
            text.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
        for (index, (language, example)) in
            blocks.filter(|(language, _)| ["c", "cpp"].contains(language)).enumerate()
        {
            let (is_c, example) = (language == "c", example.to_owned());
            trials.push(Trial::test(
                format!("docs::{}::{index}", page.file_stem().unwrap().display()),
                move || {
                    let build = Build::new(GCC, Flow::Source, "dclib-eigen");
                    let (build, name) =
                        if is_c { (build.for_c(), "example.c") } else { (build, "example.cc") };
                    let program = build.program(&[build.write(name, example)]);
                    assert_eq!(stderr(&succeed(&mut Command::new(program))), "");
                    Ok(())
                },
            ));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
