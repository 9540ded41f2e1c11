//! What the walk knows at a node, for each part that recognizes something.

use crate::commands::patch::{
    files::Place,
    flow::{Crossing, Graph, INDIRECT, Key, LEVELS, Value},
    index::Index,
    parsed::Text,
    site::Site,
    syntax::children,
};
use std::collections::{HashMap, HashSet};
use tree_sitter::Node;

/// How many arguments are traced through a function pointer or an inherited constructor.
pub const TRACED_ARGUMENTS: usize = 4;

pub struct Scanner<'a, 'out> {
    pub text: Text<'a>,
    pub file: usize,
    pub index: &'a Index,
    pub graph: &'out mut Graph,
    pub sites: &'out mut Vec<Site>,
    pub ancestors: Vec<Node<'a>>,
    pub scopes: Vec<Scope<'a>>,
    /// The value of each expression that has been left, by node.
    pub values: HashMap<usize, Value>,
    /// What each name and `return` stands for, by its offset in the file.
    pub names: HashMap<usize, Value>,
    /// The offsets of the tokens whose role is known.
    pub understood: HashSet<usize>,
}

#[derive(Default)]
pub struct Scope<'a> {
    pub opener: usize,
    pub locals: HashMap<&'a str, Local>,
    /// The classes and namespaces that this scope is inside.
    pub owners: Vec<&'a str>,
    /// The namespaces that `using` brings in, and the one name where it brings only that.
    pub imports: Vec<(&'a str, Option<&'a str>)>,
    pub template_parameters: Vec<&'a str>,
    pub function: Option<&'a str>,
    pub returns_number: bool,
    pub is_constexpr: bool,
    /// What is declared here is visible to other functions.
    pub is_shared: bool,
}

#[derive(Clone, Copy)]
pub struct Local {
    pub value: Value,
    pub is_void_pointer: bool,
}

impl<'a, 'out> Scanner<'a, 'out> {
    pub fn new(
        text: Text<'a>,
        file: usize,
        index: &'a Index,
        graph: &'out mut Graph,
        sites: &'out mut Vec<Site>,
    ) -> Self {
        let scopes = vec![Scope { is_shared: true, ..Scope::default() }];
        let (ancestors, values, names, understood) = Default::default();
        Self { text, file, index, graph, sites, ancestors, scopes, values, names, understood }
    }

    pub fn value(&self, node: Node) -> Option<Value> {
        self.values.get(&node.id()).copied()
    }

    pub fn either(&mut self, values: impl IntoIterator<Item = Value>) -> Value {
        let merged = self.graph.fresh();
        values.into_iter().for_each(|value| self.graph.assign(value, merged));
        merged
    }

    pub fn variable(&mut self, name: &str) -> Value {
        let levels = self.index.variables.get(name).copied().unwrap_or(LEVELS);
        self.graph.shared(Key::Variable(name.into())).with_levels(levels)
    }

    pub fn parameter(&mut self, function: &str, position: usize) -> Value {
        self.graph.shared(Key::Parameter(function.into(), position))
    }

    pub fn this(&mut self) -> Value {
        let method = self.scopes.iter().find_map(|scope| scope.function);
        self.graph.shared(Key::This(method.unwrap_or(INDIRECT).into()))
    }

    pub fn scope(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("the file's scope is never left")
    }

    pub fn function(&self) -> &'a str {
        self.scopes.iter().rev().find_map(|scope| scope.function).unwrap_or(INDIRECT)
    }

    pub fn local(&self, name: &str) -> Option<Local> {
        self.scopes.iter().rev().find_map(|scope| scope.locals.get(name).copied())
    }

    pub fn owners(&self) -> impl Iterator<Item = &'a str> {
        self.scopes.iter().flat_map(|scope| scope.owners.iter().copied())
    }

    pub fn place(&self, node: Node) -> Place {
        Place { file: self.file, offset: self.text.range(node).start }
    }

    pub fn boundary(&mut self, value: Value, crossing: Crossing, node: Node, party: &str) {
        self.graph.boundary(value, crossing, self.place(node), &format!("`{party}`"));
    }

    /// Whether the statement that the walk is in was recognized, and has no error of its own.
    pub fn is_parsed(&self) -> bool {
        for node in self.ancestors.iter().rev() {
            if node.is_error() {
                return false;
            }
            if node.kind().ends_with("_statement") || node.kind().ends_with("declaration") {
                // An unknown macro before the type, or a missing semicolon after one, does no harm.
                let parts = children(*node).into_iter().filter(|part| {
                    part.kind().ends_with("_expression") || part.kind() == "init_declarator"
                });
                return !parts.into_iter().any(|part| part.has_error());
            }
        }
        true
    }
}
