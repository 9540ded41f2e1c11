//! Data flows one way through each crate:
//!
//! - A `lib.rs` declares its modules lowest first, and each uses only those before it.
//! - In a folder, the files, the subfolders and its own `mod.rs` do not use each other in a cycle.
//!
//! A use counts for the module that defines the item, however it is re-exported. Unit tests are left
//! out, and so are calls of methods, which name no module.

mod imports;
mod rules;

use imports::Crate;
use std::{fs, path::Path};

fn assert_layered(root: &str) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(root);
    let faults = rules::faults(&Crate::read(&root));
    assert!(faults.is_empty(), "in {}:\n{}", root.display(), faults.join("\n"));
}

#[test]
fn dclib() {
    assert_layered("dclib/src/lib.rs");
}

#[test]
fn format() {
    assert_layered("format/src/lib.rs");
}

#[test]
fn frontend() {
    assert_layered("frontend/src/lib.rs");
    assert_layered("frontend/src/cli/main.rs");
}

#[test]
fn topic() {
    assert_layered("topic/src/lib.rs");
}

#[test]
fn messages_and_their_users() {
    assert_layered("messages/src/lib.rs");
    assert_layered("python/src/lib.rs");
    assert_layered("bridge/src/main.rs");
}

/// Of a crate with the layers `low` and `high`, where `low` has the files `a` and `b`.
fn faults_with(additions: &[(&str, &str)]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("low")).unwrap();
    for (name, text) in [
        ("lib.rs", "mod low; mod high; pub use high::High;"),
        ("high.rs", "use crate::low::{A, B}; pub struct High(A, B);"),
        ("low/mod.rs", "mod a; mod b; pub use a::A; pub use b::*;"),
        ("low/a.rs", "pub struct A;"),
        ("low/b.rs", "use super::A; pub struct B(A);"),
    ] {
        let more = additions.iter().find(|(own, _)| *own == name).map_or("", |(_, more)| more);
        fs::write(folder.path().join(name), [text, more].concat()).unwrap();
    }
    rules::faults(&Crate::read(&folder.path().join("lib.rs")))
}

#[test]
fn exports_unit_tests_comments_and_strings_are_no_fault() {
    let harmless =
        "/// crate::High\nconst S: &str = \"crate::High\"; #[cfg(test)] mod t { use crate::High; }";
    assert_eq!(faults_with(&[("low/a.rs", harmless)]), [""; 0]);
}

#[test]
fn a_higher_layer_is_found_however_it_is_named() {
    for text in [
        "use crate::high::High;",
        "use crate::{High as Other};",
        "fn f(_: super::super::High) {}",
        "fn f() { println!(\"{}\", size_of::<crate::High>()); }",
        "mod inner { use super::super::super::high::*; }",
    ] {
        let faults = faults_with(&[("low/a.rs", text)]);
        assert_eq!(faults, ["low::a uses high, but lib.rs declares high after low"], "{text}");
    }
}

#[test]
fn cycles_are_found_between_files_and_through_a_mod_rs() {
    let between_files = faults_with(&[("low/a.rs", "use super::B;")]);
    assert_eq!(between_files, ["a cycle: low::a uses low::b, low::b uses low::a"]);
    let through_parent =
        faults_with(&[("low/mod.rs", "fn f(_: A) {}"), ("low/a.rs", "use super::f;")]);
    assert_eq!(through_parent, ["a cycle: low uses low::a, low::a uses low"]);
}
