//! Lists the calls that the parser does not make sense of, and holds back what they may touch.

use super::scanner::Scanner;
use crate::commands::patch::{
    files::Place,
    flow::{INDIRECT, Key},
    library,
    site::{Family, Obstacle, Site},
};

/// A statement's tokens are sought this far on either side of a call.
const REACH: usize = 64;

impl Scanner<'_, '_> {
    pub(super) fn list_unparsed(&mut self) {
        let (source, unit) = (self.text.source, self.text.unit);
        for index in unit.tokens.clone() {
            let token = source.lexed.tokens[index];
            let is_in_unit = token.in_directive == unit.definition.is_some();
            if !is_in_unit || source.in_attribute[index] || self.understood.contains(&token.start) {
                continue;
            }
            let family = match (source.token(index.wrapping_sub(1)), source.token(index)) {
                ("." | "->" | "operator" | "#" | "##" | "struct" | "goto", _) | ("=", "delete") => {
                    continue;
                }
                _ if matches!(source.token(index + 1), "##" | ":") => continue,
                (_, "new" | "delete") if source.is_cxx => Family::Cxx,
                (_, name) if library::is_convertible(name) => Family::C,
                _ => continue,
            };
            self.add_unparsed(index, family);
        }
    }

    /// Every name in the statement may receive the call's memory, or be released by it.
    fn add_unparsed(&mut self, index: usize, family: Family) {
        let (source, tokens) = (self.text.source, &self.text.unit.tokens);
        let is_inside = |&index: &usize| !matches!(source.token(index), ";" | "{" | "}");
        let before = (tokens.start..index).rev().take(REACH).take_while(is_inside);
        let after = (index..tokens.end).take(REACH).take_while(is_inside);
        let memory = self.graph.fresh();
        let mut touched = Vec::new();
        for neighbour in before.chain(after) {
            touched.extend(self.names.get(&source.lexed.tokens[neighbour].start).copied());
        }
        if let Some(definition) = &self.text.unit.definition {
            touched.push(self.graph.shared(Key::Result(definition.name.clone())));
        }
        if family == Family::C && source.token(index + 1) != "(" {
            touched.push(self.parameter(INDIRECT, 0));
        }
        for value in touched {
            self.graph.pass(memory, value);
            self.graph.pass(value, memory);
        }
        let name = source.token(index);
        self.sites.push(Site {
            place: Place { file: self.file, offset: source.lexed.tokens[index].start },
            name: name.into(),
            family,
            allocates: memory.cell().filter(|_| !matches!(name, "free" | "delete")),
            releases: memory.cell().filter(|_| matches!(name, "free" | "delete" | "realloc")),
            edits: Vec::new(),
            obstacle: Some(Obstacle::new(
                "the code around it cannot be parsed",
                "convert it by hand, with the calls that share its memory",
            )),
        });
    }
}
