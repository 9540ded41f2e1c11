//! `docs/diagnostics.md` explains every error code, and no page names one that does not exist.

use crate::page::Page;
use hpvm_tests::checkout;
use regex::Regex;
use std::{collections::BTreeSet, fs};
use syn::{Expr, ExprLit, ItemEnum, Lit, visit::Visit};
use walkdir::WalkDir;

type Codes = BTreeSet<String>;

const TOOL_CODE: &str = r"\b(DC\d+)\b";
const LIBRARY_CODE: &str = r"\bHPVM_ERROR_([A-Z_]+)\b";

/// What the pattern's group matches, wherever it does.
fn found(pattern: &str, text: &str) -> Codes {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// The text of each file under `folder`, so that it does not matter which one has the codes.
fn sources(folder: &str, extensions: &[&str]) -> Vec<String> {
    let paths = WalkDir::new(checkout().join(folder)).into_iter().map(|entry| entry.unwrap());
    let paths = paths.map(|entry| entry.into_path());
    paths
        .filter(|path| extensions.iter().any(|own| path.extension() == Some(own.as_ref())))
        .map(|path| fs::read_to_string(path).unwrap())
        .collect()
}

#[derive(Default)]
struct Variants(Codes);

impl Visit<'_> for Variants {
    fn visit_item_enum(&mut self, item: &ItemEnum) {
        let mut next = 0;
        for variant in item.variants.iter().filter(|_| item.ident == "Code") {
            let number: u32 = match &variant.discriminant {
                Some((_, Expr::Lit(ExprLit { lit: Lit::Int(number), .. }))) => {
                    number.base10_parse().unwrap()
                }
                Some(_) => panic!("write Code::{} as a plain number", variant.ident),
                None => next,
            };
            self.0.insert(format!("DC{number:03}"));
            next = number + 1;
        }
    }
}

/// Each variant of `enum Code`, and any code that is spelled out in a message.
fn defined_in(sources: &[String]) -> Codes {
    let mut variants = Variants::default();
    for source in sources.iter().filter(|source| source.contains("enum Code")) {
        variants.visit_file(&syn::parse_file(source).unwrap());
    }
    &variants.0 | &found(TOOL_CODE, &sources.join("\n"))
}

/// The codes that have a row, split into hetero-dc's and the library's.
fn explained() -> (Codes, Codes) {
    let tables = Page::read("docs/diagnostics.md").tables;
    let rows = tables.iter().filter(|table| table[0][0] == "code").flat_map(|table| &table[1..]);
    let mut codes = Codes::new();
    for row in rows {
        let is_complete = row.len() == 3 && row.iter().all(|cell| !cell.is_empty());
        assert!(is_complete, "{row:?} needs a cause and a remedy");
        assert!(codes.insert(row[0].to_uppercase()), "{} is explained twice", row[0]);
    }
    codes.into_iter().partition(|code| code.starts_with("DC"))
}

fn compare(defined: &Codes, explained: &Codes, pattern: &str) {
    let missing = defined - explained;
    assert!(missing.is_empty(), "docs/diagnostics.md does not explain {missing:?}");
    let unknown = explained - defined;
    assert!(unknown.is_empty(), "docs/diagnostics.md explains {unknown:?}, which do not exist");
    for page in Page::all() {
        let unknown = &found(pattern, &page.text) - defined;
        assert!(unknown.is_empty(), "{} names {unknown:?}, which do not exist", page.name());
    }
}

pub fn of_hetero_dc() {
    let sources = sources("frontend/src", &["rs"]);
    let formatters = sources.join("\n").matches("DC{").count();
    assert_eq!(formatters, 1, "only a `Code` may be printed as a code, or this test misses some");
    compare(&defined_in(&sources), &explained().0, TOOL_CODE);
}

/// libdclib takes its codes from the C header.
pub fn of_the_library() {
    let headers = sources("dclib-cxx/include", &["h", "hpp"]).join("\n");
    compare(&found(LIBRARY_CODE, &headers), &explained().1, LIBRARY_CODE);
}

pub fn cannot_escape() {
    let sources = [
        "mod inner { pub enum Code { A = 1, /* B = 2, */ C = 0x10, D } } enum Other { E = 5 }",
        r#"fn f() { eprintln!("error: new [DC099]"); }"#,
    ];
    let codes = defined_in(&sources.map(String::from));
    assert_eq!(Vec::from_iter(codes), ["DC001", "DC016", "DC017", "DC099"]);
}
