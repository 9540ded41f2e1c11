//! Writes a program that saves random graphs of random types, and reads them as randomly edited types.

mod model;
mod types;
mod values;

use fastrand::Rng;
use model::Expectation;
use std::fmt::Write;
use types::{STRUCTS, Version};
use values::Graph;

const GRAPHS: usize = 10;

pub fn program(seed: u64) -> String {
    let mut rng = Rng::with_seed(seed);
    let old = Version::random(&mut rng);
    let new = old.edited(&mut rng);
    let mut text =
        format!("#include \"migration/support.hpp\"\n{}{}", old.text("v1"), new.text("v2"));
    let mut calls = String::new();
    for number in 0..GRAPHS {
        let root = number % STRUCTS;
        let mut graph = Graph::random(&mut rng, [&old, &new], root, number % 3 == 2);
        graph.aim(&Expectation::of(&graph).kept);
        let Expectation { checks, refusal, .. } = Expectation::of(&graph);
        let (old, new, statements) =
            (&old.structs[root].name, &new.structs[root].name, &graph.statements);
        writeln!(text, "void build{number}(v1::{old}* root) {{\n{statements}}}").unwrap();
        let (checks, refusal) =
            refusal.map_or((checks, "nullptr".into()), |own| ("".into(), format!("\"{own}\"")));
        writeln!(text, "void verify{number}(const v2::{new}& root, bool is_view) {{\n{checks}}}")
            .unwrap();
        writeln!(calls, "  run(arguments, {number}, build{number}, verify{number}, {refusal});")
            .unwrap();
    }
    text + &format!("int main(int, char** arguments) {{\n{calls}}}\n")
}
