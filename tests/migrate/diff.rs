//! `hetero-dc diff`.

use super::golden;
use hpvm_tests::{Build, Flow, GCC, assert_has, hetero_dc, run, stderr, stdout};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const OLD: &str = "std::vector<std::string> names; std::vector<int> numbers;";

struct Versions(Build);

impl Versions {
    fn new() -> Self {
        Self(Build::new(GCC, Flow::Source, "dclib"))
    }

    fn source(&self, name: &str, fields: &str) -> PathBuf {
        let head = "#include <hpvm_dclib.hpp>\n#include <string>\n#include <vector>\n";
        let main = "int main() { return !hpvm::load<Names>(\"names\"); }\n";
        self.0.write(name, format!("{head}struct Names {{ {fields} }};\n{main}"))
    }

    /// The exit status, and all that it prints.
    fn diff(&self, old: &Path, new: &Path, options: &[&str]) -> (i32, String) {
        let output = run(hetero_dc()
            .arg("diff")
            .args([old, new])
            .args(options)
            .arg("--")
            .args(&self.0.flags));
        (output.status.code().unwrap(), stdout(&output) + &stderr(&output))
    }
}

#[test]
fn two_sources_are_the_same_or_migrate_or_do_not() {
    let own = Versions::new();
    let old = own.source("old.cc", OLD);
    assert_eq!(own.diff(&old, &old, &["--exact"]), (0, "`Names` is the same\n".into()));

    let new = own.source("névé 2.cc", &(OLD.replace("int", "short") + " int added = 3;"));
    let (status, text) = own.diff(&old, &new, &[]);
    assert_eq!(status, 0, "{text}");
    assert_has(
        &text,
        &[
            "`Names` migrates, if its values fit",
            "defaulted  `Names.added`",
            "`std::vector<short>`",
        ],
    );
    assert_eq!(own.diff(&old, &new, &["--exact"]), (1, text));

    let renamed = own.source("renamed.cc", &OLD.replace("numbers", "values"));
    let (status, text) = own.diff(&old, &renamed, &["--format", "json"]);
    let report: Value = serde_json::from_str(&text).unwrap();
    assert_eq!((status, &report["verdict"]), (1, &json!("refused")));
    let problem = report["roots"][0]["problems"][0].as_str().unwrap();
    assert_has(problem, &["HPVM_WAS(numbers)", "HPVM_DROPPED(numbers)"]);
}

#[test]
fn a_snapshots_values_are_tried() {
    let (own, stored) = (Versions::new(), golden("names.hpvm"));
    let narrow = own.source("narrow.cc", &OLD.replace("int", "short"));
    let (status, text) = own.diff(&stored, &narrow, &["--format", "json"]);
    let root = &serde_json::from_str::<Value>(&text).unwrap()["roots"][0];
    assert_eq!(
        (status, &root["verdict"], &root["values_checked"]),
        (0, &json!("migrates"), &json!(true))
    );
    assert_eq!(root["changes"][0]["kind"], "converted");

    let (status, text) =
        own.diff(&stored, &own.source("bits.cc", &OLD.replace("int", "bool")), &[]);
    assert_eq!(status, 1, "{text}");
    assert_has(&text, &["`Names` does not migrate", "`Names.numbers"]);

    let (status, text) = own.diff(&golden("zoo-libc++.hpvm"), &golden("zoo-libstdc++.hpvm"), &[]);
    assert_eq!(status, 0, "{text}");
    assert_has(&text, &["from libc++ to libstdc++"]);
}

#[test]
fn trouble_has_a_status_of_its_own() {
    let (own, stored) = (Versions::new(), golden("names.hpvm"));
    let cut = own.0.write("cut.hpvm", &std::fs::read(&stored).unwrap()[..200]);
    for (new, options, cause) in [
        (own.0.path("missing.cc"), &[][..], "missing.cc"),
        (own.0.write("plain.cc", "struct Names {};\n"), &[], "neither takes nor reads a snapshot"),
        (own.source("broken.cc", "unknown field;"), &[], "unknown type name"),
        (cut, &[], "cut.hpvm"),
        (stored.clone(), &["--root", "Other"], "name one of `Names`"),
    ] {
        let (status, text) = own.diff(&stored, &new, options);
        assert_eq!(status, 2, "{text}");
        assert_has(&text, &[cause]);
    }
}
