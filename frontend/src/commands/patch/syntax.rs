//! Reads syntax trees, without recursion: generated code nests arbitrarily deeply.

use super::{flow::LEVELS, parsed::Text};
use tree_sitter::Node;

#[derive(Clone, Copy)]
pub enum Step<'a> {
    Enter(Node<'a>),
    Leave(Node<'a>),
}

pub fn walk(root: Node) -> impl Iterator<Item = Step> {
    let mut cursor = root.walk();
    std::iter::successors(Some(Step::Enter(root)), move |step| match step {
        Step::Enter(_) if cursor.goto_first_child() => Some(Step::Enter(cursor.node())),
        Step::Enter(node) => Some(Step::Leave(*node)),
        Step::Leave(_) if cursor.goto_next_sibling() => Some(Step::Enter(cursor.node())),
        Step::Leave(_) => cursor.goto_parent().then(|| Step::Leave(cursor.node())),
    })
}

pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

pub fn field<'a>(node: Node<'a>, name: &str) -> Option<Node<'a>> {
    node.child_by_field_name(name)
}

pub fn is_primitive(of: Node) -> bool {
    matches!(of.kind(), "primitive_type" | "sized_type_specifier")
}

pub fn is_class(node: Node) -> bool {
    matches!(node.kind(), "class_specifier" | "struct_specifier" | "union_specifier")
        && field(node, "body").is_some()
}

/// `a::b<int>::c` has the scopes `a` and `b`. A leading `::` is an empty scope.
#[derive(Default)]
pub struct Name<'a> {
    pub scopes: Vec<&'a str>,
    pub last: &'a str,
    /// Where `last` starts in the file.
    pub offset: usize,
    pub template_arguments: Option<Node<'a>>,
}

impl<'a> Name<'a> {
    pub fn of(text: Text<'a>, mut node: Node<'a>) -> Self {
        let mut name = Self::default();
        loop {
            let inner = match node.kind() {
                "qualified_identifier" => {
                    let scope =
                        field(node, "scope").map(|scope| field(scope, "name").unwrap_or(scope));
                    name.scopes.push(scope.map_or("", |scope| text.of(scope)));
                    field(node, "name")
                }
                "template_type" | "template_function" | "template_method" => {
                    name.template_arguments = field(node, "arguments");
                    field(node, "name")
                }
                "type_descriptor" => field(node, "type"),
                "dependent_type" | "dependent_name" => node.named_child(0),
                kind if kind.ends_with("_specifier") => field(node, "name"),
                _ => None,
            };
            let Some(inner) = inner else {
                return Self { last: text.of(node), offset: text.range(node).start, ..name };
            };
            node = inner;
        }
    }

    pub fn is_in_std(&self) -> bool {
        matches!(self.scopes[..], ["std", ..] | ["", "std", ..])
    }
}

#[derive(Default)]
pub struct Declarator<'a> {
    /// Absent for an unnamed parameter.
    pub name: Option<Node<'a>>,
    /// Present for a function, and absent for a pointer to one.
    pub parameters: Option<Node<'a>>,
    pub value: Option<Node<'a>>,
    pub is_pointer: bool,
    pub is_reference: bool,
    pub is_array: bool,
    indirections: i8,
}

impl<'a> Declarator<'a> {
    pub fn all(declaration: Node<'a>) -> Vec<Self> {
        let mut cursor = declaration.walk();
        declaration.children_by_field_name("declarator", &mut cursor).map(Self::of).collect()
    }

    pub fn first(declaration: Node<'a>) -> Self {
        field(declaration, "declarator").map(Self::of).unwrap_or_default()
    }

    /// How many `*` lead from the declared thing to a number. Tracing numbers would only tie
    /// together pointers that have nothing in common.
    pub fn levels(&self, text: Text, of: Option<Node>) -> i8 {
        let is_number =
            |of: Node| is_primitive(of) && text.of(of) != "void" && !text.of(of).ends_with("ptr_t");
        if of.is_some_and(is_number) { self.indirections.min(LEVELS) } else { LEVELS }
    }

    fn of(outermost: Node<'a>) -> Self {
        let mut declarator = Self::default();
        let mut next = Some(outermost);
        while let Some(node) = next {
            let kind = node.kind().trim_start_matches("abstract_");
            if matches!(kind, "pointer_declarator" | "array_declarator") {
                declarator.indirections = declarator.indirections.saturating_add(1);
            }
            match kind {
                "init_declarator" => declarator.value = field(node, "value"),
                "function_declarator" => declarator.parameters = field(node, "parameters"),
                "pointer_declarator" => {
                    (declarator.is_pointer, declarator.parameters) = (true, None)
                }
                "reference_declarator" => declarator.is_reference = true,
                "array_declarator" => declarator.is_array = true,
                "parenthesized_declarator" | "attributed_declarator" | "variadic_declarator" => {}
                kind => {
                    let is_name = !matches!(kind, "parameter_list" | "type_qualifier");
                    return Self { name: is_name.then_some(node), ..declarator };
                }
            }
            next = field(node, "declarator").or_else(|| node.named_child(0));
        }
        declarator
    }
}

/// The names in a type that is held by value, each with how many `<` it is inside.
pub fn names_by_value<'a>(text: Text<'a>, of: Node) -> Vec<(&'a str, i8)> {
    let tokens: Vec<_> = text.tokens(of).take_while(|&token| token != "{").collect();
    let (mut names, mut depth) = (Vec::new(), 0_i8);
    for (index, &token) in tokens.iter().enumerate() {
        match token {
            "<" => depth = depth.saturating_add(1),
            ">" => depth = depth.saturating_sub(1),
            _ if matches!(tokens.get(index + 1), Some(&"*" | &"::")) => {}
            _ if token.starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                names.push((token, depth))
            }
            _ => {}
        }
    }
    names
}
