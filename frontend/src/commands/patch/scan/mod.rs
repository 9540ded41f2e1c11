//! Walks each syntax tree once, to find the sites and to trace where their pointers go.

mod calls;
mod declarations;
mod forwarding;
mod names;
mod objects;
mod scanner;
mod unparsed;

use super::{
    flow::{Graph, Key, Value},
    include,
    index::Index,
    parsed::ParsedFile,
    site::{Family, Obstacle, Site},
    syntax::{self, Name, Step, children, field},
};
use scanner::{Scanner, Scope};
use tree_sitter::Node;

pub fn scan(sources: &[ParsedFile], index: &Index) -> (Vec<Site>, Graph) {
    let (mut sites, mut graph) = (Vec::new(), Graph::default());
    for (file, source) in sources.iter().enumerate() {
        let first = sites.len();
        for text in source.texts() {
            Scanner::new(text, file, index, &mut graph, &mut sites).run();
        }
        for family in [Family::C, Family::Cxx] {
            let Some(reason) = include::obstacle(source, family, &index.headers) else { continue };
            let remedy = "include the header where it fits, and convert this by hand";
            for site in sites[first..].iter_mut().filter(|site| site.family == family) {
                site.obstacle.get_or_insert_with(|| Obstacle::new(reason, remedy));
            }
        }
    }
    (sites, graph)
}

impl<'a> Scanner<'a, '_> {
    fn run(mut self) {
        for step in syntax::walk(self.text.unit.tree.root_node()) {
            match step {
                Step::Enter(node) if node.is_named() => {
                    self.enter(node);
                    self.ancestors.push(node);
                }
                Step::Leave(node) if node.is_named() => {
                    self.ancestors.pop();
                    if let Some(value) = self.leave(node) {
                        self.values.insert(node.id(), value);
                    }
                    self.scopes.pop_if(|scope| scope.opener == node.id());
                }
                _ => {}
            }
        }
        self.list_unparsed();
    }

    fn enter(&mut self, node: Node<'a>) {
        let scope = Scope { opener: node.id(), ..Scope::default() };
        let text = self.text;
        match node.kind() {
            "function_definition"
                if self.ancestors.len() == 1 && text.unit.definition.is_some() =>
            {
                self.enter_macro(scope);
            }
            "function_definition" | "lambda_expression" => self.enter_function(node, scope),
            "compound_statement" | "for_statement" | "if_statement" | "while_statement"
            | "switch_statement" => {
                self.scopes.push(scope);
            }
            "for_range_loop" | "catch_clause" => {
                self.scopes.push(scope);
                let parameters = field(node, "parameters").map(children).unwrap_or_default();
                parameters.into_iter().chain([node]).for_each(|node| self.declare(node));
            }
            "template_declaration" => {
                let parameters = field(node, "parameters").map(children).unwrap_or_default();
                let name = |parameter| text.tokens(parameter).take_while(|&t| t != "=").last();
                let template_parameters = parameters.into_iter().filter_map(name).collect();
                let is_shared = self.scope().is_shared;
                self.scopes.push(Scope { template_parameters, is_shared, ..scope });
            }
            kind if kind == "namespace_definition" || syntax::is_class(node) => {
                let owners = field(node, "name").into_iter().flat_map(|n| text.tokens(n)).collect();
                self.scopes.push(Scope { owners, is_shared: true, ..scope });
            }
            "using_declaration" => self.import(node),
            "declaration" | "field_declaration" => self.declare(node),
            _ => {}
        }
    }

    fn leave(&mut self, node: Node<'a>) -> Option<Value> {
        let of = |name| self.value(field(node, name)?);
        let operator = || field(node, "operator").map_or("", |operator| operator.kind());
        match node.kind() {
            "identifier"
            | "qualified_identifier"
            | "template_function"
            | "type_identifier"
            | "field_identifier" => self.name(node),
            "this" => Some(self.this()),
            "call_expression" => self.call(node),
            "new_expression" => self.new_expression(node),
            "delete_expression" => self.delete_expression(node),
            "cast_expression" => of("value").map(Value::cast),
            "comma_expression" => of("right"),
            "update_expression" => of("argument"),
            "parenthesized_expression" | "parameter_pack_expansion" | "compound_statement" => {
                self.value(*children(node).last()?)
            }
            "pointer_expression" => {
                Some(of("argument")?.deeper(if operator() == "&" { -1 } else { 1 }))
            }
            "subscript_expression" => Some(of("argument")?.deeper(1)),
            "binary_expression" if matches!(operator(), "+" | "-" | "&") => of("left"),
            "conditional_expression" => {
                let branches = [of("consequence"), of("alternative")];
                Some(self.either(branches.into_iter().flatten()))
            }
            "field_expression" => {
                let name = Name::of(self.text, field(node, "field")?).last;
                // A pair stands for both its halves, so that a map is like any other container.
                let pair = of("argument").filter(|_| matches!(name, "first" | "second"));
                let pair = pair.map(|pair| pair.deeper(i8::from(operator() == "->")));
                let own = self.variable(name);
                pair.filter(|_| !self.index.variables.contains_key(name)).or(Some(own))
            }
            "assignment_expression" if operator() == "=" => {
                let (from, to) = (of("right"), of("left")?);
                self.graph.assign(from?, to);
                Some(to)
            }
            "initializer_pair" => {
                let value = of("value")?;
                let name = self.text.tokens(field(node, "designator")?).last()?;
                let to = self.variable(name);
                self.graph.assign(value, to);
                Some(value)
            }
            "initializer_list" => {
                let elements: Vec<_> =
                    children(node).into_iter().filter_map(|e| self.value(e)).collect();
                (!elements.is_empty()).then(|| self.either(elements).deeper(-1))
            }
            "compound_literal_expression" => {
                let value = of("value");
                let name = Name::of(self.text, field(node, "type")?).last;
                self.construct(name, &children(field(node, "value")?), node);
                value
            }
            "return_statement" => {
                let function = self.scopes.iter().rfind(|scope| scope.function.is_some());
                if function.is_some_and(|scope| scope.returns_number) {
                    return None;
                }
                let result = self.graph.shared(Key::Result(self.function().into()));
                self.names.insert(self.text.range(node).start, result);
                self.graph.assign(self.value(node.named_child(0)?)?, result);
                None
            }
            "expression_statement" => self.macro_result(node),
            _ => {
                self.initialize(node);
                None
            }
        }
    }

    fn macro_result(&mut self, statement: Node) -> Option<Value> {
        let value = self.value(statement.named_child(0)?)?;
        // The ancestors are the root, the function that wraps the body, and its block.
        if let Some(definition) =
            self.text.unit.definition.as_ref().filter(|_| self.ancestors.len() == 3)
        {
            let key = if definition.parameters.is_some() { Key::Result } else { Key::Variable };
            let result = self.graph.shared(key(definition.name.clone()));
            self.graph.assign(value, result);
        }
        Some(value)
    }
}
