//! What the whole tree declares. Things are known by their last name, so namesakes are merged.

use super::{
    flow::LEVELS,
    headers::Headers,
    library,
    parsed::{ParsedFile, Text},
    syntax::{self, Declarator, Name, Step, children, field},
};
use std::collections::{HashMap, HashSet};
use tree_sitter::Node;

#[derive(Default)]
pub struct Index {
    pub classes: HashMap<String, Class>,
    /// The names in the type that each alias stands for, as `syntax::names_by_value` gives them.
    pub aliases: HashMap<String, Vec<(String, i8)>>,
    /// How many definitions each function or function-like macro has.
    pub functions: HashMap<String, usize>,
    pub function_templates: HashSet<String>,
    /// Globals, fields and object-like macros, each with its most `Declarator::levels`.
    pub variables: HashMap<String, i8>,
    pub called: HashSet<String>,
    /// A class or namespace, and a name such as `free` that it declares.
    pub shadows: HashSet<(String, String)>,
    /// The names such as `free` or `new` to which the tree gives a global meaning of its own.
    pub redefined: HashSet<String>,
    /// Bit-fields, and constants that may have no definition: a reference cannot bind to them.
    pub unbindable: HashSet<String>,
    pub null_macros: HashSet<String>,
    /// The macros that paste or stringify an argument.
    pub spelling_macros: HashSet<String>,
    /// The names that an allocating macro may pick up where it is used.
    pub captured: HashSet<String>,
    pub headers: Headers,
}

#[derive(Default)]
pub struct Class {
    pub name: String,
    pub bases: Vec<String>,
    pub fields: Vec<Member>,
    pub constructors: Vec<Vec<Member>>,
    pub is_template: bool,
    pub has_allocator: bool,
    pub has_friends: bool,
    pub has_hidden_constructor: bool,
    pub has_hidden_destructor: bool,
    pub has_destructor: bool,
    pub has_list_constructor: bool,
    pub has_default_values: bool,
}

/// A field or a parameter.
pub struct Member {
    pub name: String,
    pub type_name: String,
    pub is_arithmetic: bool,
    pub is_pointer: bool,
    pub is_array: bool,
    pub is_const: bool,
}

impl Member {
    fn new(text: Text, declaration: Node, declarator: &Declarator) -> Self {
        let of = field(declaration, "type");
        Self {
            name: declarator.name.map_or("", |name| text.of(name)).into(),
            type_name: of.map_or("", |of| Name::of(text, of).last).into(),
            is_arithmetic: of.is_some_and(syntax::is_primitive) && !declarator.is_pointer,
            is_pointer: declarator.is_pointer,
            is_array: declarator.is_array,
            is_const: text.tokens(declaration).any(|token| token == "const"),
        }
    }
}

impl Index {
    pub fn new(sources: &[ParsedFile]) -> Self {
        let mut index = Self { headers: Headers::new(sources), ..Self::default() };
        for text in sources.iter().flat_map(ParsedFile::texts) {
            index.add_macro(text);
            index.add_code(text);
        }
        index
    }

    /// `name`, what it is an alias of, and all their bases.
    pub fn lineage<'a>(&'a self, name: &'a str) -> Vec<&'a str> {
        let mut names = vec![name];
        let mut done = 0;
        while let Some(&name) = names.get(done) {
            let bases = self.classes.get(name).into_iter().flat_map(|class| &class.bases);
            let aliased =
                self.aliases.get(name).into_iter().flatten().filter(|(_, depth)| *depth == 0);
            for next in aliased.map(|(name, _)| name).chain(bases) {
                if !names.contains(&next.as_str()) {
                    names.push(next);
                }
            }
            done += 1;
        }
        names
    }

    /// The class that `name` stands for, and then its bases.
    pub fn family<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Class> {
        self.lineage(name).into_iter().filter_map(|name| self.classes.get(name))
    }

    fn add_macro(&mut self, text: Text) {
        let Some(definition) = &text.unit.definition else { return };
        let name = &definition.name;
        let body: Vec<_> = text.unit.tokens.clone().map(|index| text.source.token(index)).collect();
        let is_watched =
            |name: &str| library::is_convertible(name) || matches!(name, "new" | "delete");
        if is_watched(name) && body != ["_strdup"] {
            self.redefined.insert(name.clone());
        }
        if matches!(body[..], ["0" | "NULL"] | ["(", "0" | "NULL", ")"]) {
            self.null_macros.insert(name.clone());
        }
        if body.iter().any(|token| token.starts_with('#')) {
            self.spelling_macros.insert(name.clone());
        }
        if body.iter().any(|token| is_watched(token) || token.starts_with("hpvm_")) {
            let is_parameter =
                |token: &str| definition.parameters.iter().flatten().any(|p| p == token);
            self.captured.extend(body.iter().filter(|t| !is_parameter(t)).map(|&t| t.into()));
        }
        if definition.parameters.is_some() {
            self.functions.entry(name.clone()).or_default();
        } else {
            self.variables.insert(name.clone(), LEVELS);
        }
    }

    fn add_code(&mut self, text: Text) {
        // The classes, namespaces and (as `None`) function bodies that the walk is in.
        let mut scopes: Vec<(Node, Option<&str>)> = Vec::new();
        let mut ancestors: Vec<Node> = Vec::new();
        for step in syntax::walk(text.unit.tree.root_node()) {
            let node = match step {
                Step::Enter(node) => node,
                Step::Leave(node) => {
                    scopes.pop_if(|(opener, _)| *opener == node);
                    ancestors.pop();
                    continue;
                }
            };
            let parent = ancestors.last().copied().unwrap_or(node);
            ancestors.push(node);
            let name_in = |name| field(node, name).map(|name| Name::of(text, name).last);
            match node.kind() {
                "compound_statement" => scopes.push((node, None)),
                "namespace_definition" => {
                    let last = field(node, "name").and_then(|name| text.tokens(name).last());
                    scopes.extend(last.map(|name| (node, Some(name))));
                }
                _ if syntax::is_class(node) => {
                    let alias = Declarator::first(parent)
                        .name
                        .filter(|_| parent.kind() == "type_definition");
                    let name = name_in("name").or(alias.map(|alias| text.of(alias))).unwrap_or("?");
                    self.add_class(text, node, name, parent.kind() == "template_declaration");
                    scopes.push((node, Some(name)));
                }
                "type_definition" => {
                    for declarator in Declarator::all(node) {
                        let target = field(node, "type").filter(|_| !declarator.is_pointer);
                        self.add_alias(text, declarator.name, target);
                    }
                }
                "alias_declaration" => {
                    self.add_alias(text, field(node, "name"), field(node, "type"))
                }
                "call_expression" => {
                    let callee = field(node, "function").map(|f| field(f, "field").unwrap_or(f));
                    self.called.extend(callee.map(|callee| Name::of(text, callee).last.into()));
                }
                "declaration" | "field_declaration" | "function_definition" => {
                    let scope = scopes.last().map_or(Some(""), |(_, name)| *name);
                    if let Some(scope) = scope {
                        self.add_declaration(text, node, parent, scope);
                    }
                }
                "enumerator" => {
                    let name = name_in("name").filter(|name| library::is_convertible(name));
                    let scope = scopes.last().and_then(|(_, name)| *name);
                    self.shadows
                        .extend(scope.zip(name).map(|(scope, name)| (scope.into(), name.into())));
                }
                _ => {}
            }
        }
    }

    fn add_alias(&mut self, text: Text, name: Option<Node>, target: Option<Node>) {
        let Some(name) = name else { return };
        let names = target.map(|target| syntax::names_by_value(text, target)).unwrap_or_default();
        let names = names.into_iter().map(|(name, depth)| (name.into(), depth));
        self.aliases.entry(text.of(name).into()).or_default().extend(names);
    }

    fn add_declaration(&mut self, text: Text, node: Node, parent: Node, scope: &str) {
        let is_definition = node.kind() == "function_definition";
        for declarator in Declarator::all(node) {
            let Some(name) = declarator.name.map(|name| Name::of(text, name)) else { continue };
            let scope = name.scopes.last().copied().unwrap_or(scope);
            if declarator.parameters.is_none() {
                let levels = self.variables.entry(name.last.into()).or_default();
                *levels = declarator.levels(text, field(node, "type")).max(*levels);
            } else if is_definition && !library::is_convertible(name.last) {
                *self.functions.entry(name.last.into()).or_default() += 1;
                if parent.kind() == "template_declaration" {
                    self.function_templates.insert(name.last.into());
                }
            }
            if library::is_convertible(name.last) && !scope.is_empty() {
                self.shadows.insert((scope.into(), name.last.into()));
            } else if library::is_convertible(name.last)
                && (is_definition || declarator.parameters.is_none())
            {
                self.redefined.insert(name.last.into());
            }
            let arity = declarator.parameters.map_or(0, |list| list.named_child_count());
            if is_allocator(name.last) && scope.is_empty() && is_definition && arity == 1 {
                self.redefined.extend(["new".into(), "delete".into()]);
            }
        }
    }

    fn add_class(&mut self, text: Text, node: Node, name: &str, is_template: bool) {
        let class = self.classes.entry(name.into()).or_default();
        class.name = name.into();
        class.is_template |= is_template;
        let clause = children(node).into_iter().filter(|child| child.kind() == "base_class_clause");
        let bases = clause.flat_map(children).filter(|base| base.kind() != "access_specifier");
        class.bases.extend(bases.map(|base| Name::of(text, base).last.into()));

        let Some(body) = field(node, "body") else { return };
        let tokens: Vec<_> = text.tokens(body).collect();
        class.has_allocator |= tokens.iter().any(|token| token.contains("OPERATOR_NEW"))
            || tokens.windows(3).any(|w| matches!(w, ["*" | "void", "operator", "new" | "delete"]));
        let mut is_public = node.kind() != "class_specifier";
        let mut pending = children(body);
        pending.reverse();
        while let Some(member) = pending.pop() {
            let head: Vec<_> = text.tokens(member).take_while(|&token| token != "{").collect();
            match member.kind() {
                "access_specifier" => is_public = text.of(member).starts_with("public"),
                "friend_declaration" => class.has_friends = true,
                kind if kind == "template_declaration" || kind.starts_with("preproc_") => {
                    pending.extend(children(member).into_iter().rev());
                }
                "declaration" | "field_declaration" | "function_definition" => {
                    let is_hidden = !is_public && !head.contains(&"delete");
                    let is_static = head.contains(&"static");
                    let has_value = field(member, "default_value").is_some();
                    let is_bit_field =
                        children(member).iter().any(|c| c.kind() == "bitfield_clause");
                    for declarator in Declarator::all(member) {
                        let own = declarator.name.map_or("", |own| text.of(own));
                        match declarator.parameters {
                            Some(list) if own == name => {
                                class.has_hidden_constructor |= is_hidden;
                                class.has_list_constructor |= head.contains(&"initializer_list");
                                let parameter = |p| Member::new(text, p, &Declarator::first(p));
                                class
                                    .constructors
                                    .push(children(list).into_iter().map(parameter).collect());
                            }
                            Some(_) if own.starts_with('~') => {
                                class.has_destructor = true;
                                class.has_hidden_destructor |= is_hidden;
                            }
                            None if !is_static => {
                                class.has_default_values |= has_value;
                                class.fields.push(Member::new(text, member, &declarator));
                            }
                            _ => {}
                        }
                        let is_inline = head.contains(&"constexpr") || head.contains(&"inline");
                        if is_bit_field || is_static && has_value && !is_inline {
                            self.unbindable.insert(own.into());
                        }
                    }
                }
                _ => {}
            }
        }
    }
}

pub fn is_allocator(name: &str) -> bool {
    let operator = name.strip_prefix("operator").map(|rest| rest.trim_matches([' ', '[', ']']));
    matches!(operator, Some("new" | "delete"))
}
