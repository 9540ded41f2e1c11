//! Tells the C library's `free` from everything else that has its name.

use super::scanner::{Scanner, TRACED_ARGUMENTS};
use crate::commands::patch::{
    flow::{Crossing, INDIRECT, Key, Value},
    lexer, library,
    site::{Edit, Family, Obstacle, Site},
    syntax::{Name, field},
};
use tree_sitter::Node;

const BY_HAND: &str = "convert it by hand if it means the C library's function";

impl<'a> Scanner<'a, '_> {
    /// The value of a name that is not being called.
    pub(super) fn name(&mut self, node: Node<'a>) -> Option<Value> {
        let parent = *self.ancestors.last()?;
        let is_part = matches!(parent.kind(), "qualified_identifier" | "template_function");
        if is_part || field(parent, "function") == Some(node) {
            return None;
        }
        let name = Name::of(self.text, node);
        if self.understood.contains(&name.offset) {
            return None;
        }
        let local = self.local(name.last).filter(|_| name.scopes.is_empty());
        if node.kind() == "type_identifier" && local.is_none() {
            return None;
        }
        let is_field = node.kind() == "field_identifier";
        let value = match local {
            Some(local) if !is_field => local.value,
            _ => self.variable(name.last),
        };
        self.names.insert(name.offset, value);

        let is_declared = parent.kind().contains("declarator")
            && field(parent, "value") != Some(node)
            || field(parent, "declarator") == Some(node)
            || matches!(parent.kind(), "enumerator" | "attribute" | "preproc_defined");
        if is_field || is_declared || local.is_some() {
            self.understood.insert(name.offset);
        } else if self.means_library(&name) {
            self.callback(node, &name);
        } else if self.index.functions.contains_key(name.last) {
            self.take_address(name.last);
        } else if library::allocates(name.last) {
            let result = self.graph.shared(Key::Result(INDIRECT.into()));
            self.boundary(result, Crossing::Allocates, node, name.last);
        }
        Some(value)
    }

    /// Whether the name is one of the C library's convertible functions.
    pub(super) fn means_library(&mut self, name: &Name<'a>) -> bool {
        if !library::is_convertible(name.last) {
            return false;
        }
        let means_library = match name.scopes[..] {
            [] => {
                let mut owners = self.owners().flat_map(|owner| self.index.lineage(owner));
                let mut imports = self.scopes.iter().flat_map(|scope| &scope.imports);
                self.local(name.last).is_none()
                    && !owners.any(|owner| self.declares(owner, name.last))
                    && !imports
                        .any(|&(from, only)| only == Some(name.last) && !matches!(from, "std" | ""))
            }
            [""] | ["std"] | ["", "std"] => true,
            _ => false,
        };
        if !means_library {
            self.understood.insert(name.offset);
        }
        means_library
    }

    fn declares(&self, scope: &str, name: &str) -> bool {
        self.index.shadows.contains(&(scope.into(), name.into()))
    }

    /// Makes a site of one of the C library's functions, unless its statement is garbled.
    pub(super) fn c_site(
        &mut self,
        node: Node<'a>,
        name: &Name<'a>,
        releases: Option<Value>,
        allocates: Value,
    ) -> Option<&mut Site> {
        if !self.is_parsed() {
            return None;
        }
        self.understood.insert(name.offset);
        let mut imports = self.scopes.iter().flat_map(|scope| &scope.imports);
        let rival = imports.find(|(from, only)| only.is_none() && self.declares(from, name.last));
        let obstacle = if self.index.redefined.contains(name.last) {
            Some(Obstacle::new(format!("the tree defines its own `{}`", name.last), BY_HAND))
        } else {
            let reason = |(from, _): &(&str, _)| format!("it may mean `{from}::{}`", name.last);
            rival
                .filter(|_| name.scopes.is_empty())
                .map(|rival| Obstacle::new(reason(rival), BY_HAND))
        };
        let mut edits = self.remove_tokens(self.text.range(node).start, name.offset);
        edits.push(Edit::insert(name.offset, "hpvm_"));
        self.sites.push(Site {
            place: self.place(node),
            name: name.last.into(),
            family: Family::C,
            allocates: allocates.cell().filter(|_| name.last != "free"),
            releases: releases
                .and_then(Value::cell)
                .filter(|_| matches!(name.last, "free" | "realloc")),
            edits,
            obstacle,
        });
        self.sites.last_mut()
    }

    /// Comments and line breaks between the tokens stay.
    pub(super) fn remove_tokens(&self, start: usize, end: usize) -> Vec<Edit> {
        let source = self.text.source;
        let text = &source.file.text;
        let tokens = &source.lexed.tokens[source.token_from(start)..source.token_from(end)];
        let remove = |token: &lexer::Token| {
            let spaces =
                text[token.end..end].iter().take_while(|byte| b" \t".contains(byte)).count();
            let follows_word = token.start == start
                && text[..start].last().is_some_and(|&b| lexer::is_word_byte(b));
            Edit::replace(token.start..token.end + spaces, if follows_word { " " } else { "" })
        };
        tokens.iter().map(remove).collect()
    }

    /// A function passed by name is reached by the calls through pointers.
    fn callback(&mut self, node: Node<'a>, name: &Name<'a>) {
        let mut outer = self.ancestors.iter().rev().filter(|node| {
            !matches!(
                node.kind(),
                "pointer_expression" | "cast_expression" | "parenthesized_expression"
            )
        });
        let (parent, grandparent) = (outer.next().copied(), outer.next().copied());
        let receiver = match (parent.map(|parent| parent.kind()), grandparent) {
            (Some("decltype" | "template_argument_list"), _) => Some("a type"),
            (Some("argument_list" | "initializer_list"), Some(call)) => {
                let callee = field(call, "function").map(|f| field(f, "field").unwrap_or(f));
                let of = outer
                    .next()
                    .filter(|_| call.kind() == "init_declarator")
                    .and_then(|d| field(*d, "type"));
                let callee = callee.or(of).map(|callee| Name::of(self.text, callee).last);
                callee.filter(|callee| self.hides_calls(callee))
            }
            _ => None,
        };
        let argument = self.parameter(INDIRECT, 0);
        let result = self.graph.shared(Key::Result(INDIRECT.into()));
        let Some(site) = self.c_site(node, name, Some(argument), result) else { return };
        if let Some(receiver) = receiver {
            let reason = format!("it is passed to {receiver}, whose use of it cannot be traced");
            let remedy = "convert it by hand, with every call that shares its memory";
            site.obstacle.get_or_insert(Obstacle::new(reason, remedy));
        }
    }

    fn hides_calls(&self, callee: &str) -> bool {
        let index = self.index;
        let is_known =
            index.functions.contains_key(callee) || index.family(callee).next().is_some();
        !is_known && callee != "for_each" || index.spelling_macros.contains(callee)
    }

    fn take_address(&mut self, function: &str) {
        for position in 0..TRACED_ARGUMENTS {
            let (from, to) =
                (self.parameter(INDIRECT, position), self.parameter(function, position));
            self.graph.assign(from, to);
        }
        let from = self.graph.shared(Key::Result(function.into()));
        let to = self.graph.shared(Key::Result(INDIRECT.into()));
        self.graph.assign(from, to);
    }
}
