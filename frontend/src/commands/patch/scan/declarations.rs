//! Brings names into scope, and ties parameters, results and initializers to them.

use super::scanner::{Local, Scanner, Scope};
use crate::commands::patch::{
    flow::{Crossing, INDIRECT, Key, Value},
    library,
    syntax::{self, Declarator, Name, children, field},
};
use tree_sitter::Node;

impl<'a> Scanner<'a, '_> {
    pub(super) fn enter_macro(&mut self, scope: Scope<'a>) {
        let text = self.text;
        let Some(definition) = &text.unit.definition else { return };
        self.scopes.push(Scope { function: Some(&definition.name), ..scope });
        let tokens = text.unit.tokens.clone().map(|index| text.source.token(index));
        let tokens: Vec<_> = tokens.filter(|token| !matches!(*token, "(" | ")")).collect();
        for (position, name) in definition.parameters.iter().flatten().enumerate() {
            let value = self.parameter(&definition.name, position);
            self.scope().locals.insert(name, Local { value, is_void_pointer: false });
            if tokens.windows(2).any(|pair| pair == [name, "="] || pair == ["&", name]) {
                let output = self.graph.shared(Key::Output(definition.name.clone(), position));
                self.graph.pass(value, output);
            }
        }
    }

    pub(super) fn enter_function(&mut self, node: Node<'a>, scope: Scope<'a>) {
        let text = self.text;
        let declarator = Declarator::first(node);
        let name = declarator.name.map(|name| Name::of(text, name)).unwrap_or_default();
        let is_object = matches!(name.last, "" | "operator()" | "operator ()");
        let function = if is_object { INDIRECT } else { name.last };
        let mut head = text.tokens(node).take_while(|&token| token != "(");
        let is_constexpr = head.any(|token| matches!(token, "constexpr" | "consteval"));
        self.understood.insert(name.offset);
        self.scopes.push(Scope {
            function: Some(function),
            owners: name.scopes,
            returns_number: declarator.levels(text, field(node, "type")) == 0,
            is_constexpr,
            ..scope
        });

        let is_entry = !self.index.called.contains(function) && !is_object;
        if let Some(of) = field(node, "type") {
            let result = self.graph.shared(Key::Result(function.into()));
            self.apply_type(result, of, &declarator);
            if is_entry && declarator.is_pointer {
                let outside = self.outside(of);
                self.graph.pass(result, outside);
            }
        }
        let parameters = declarator.parameters.map(children).unwrap_or_default();
        for (position, parameter) in parameters.into_iter().enumerate() {
            self.declare(parameter);
            let declarator = Declarator::first(parameter);
            // An old-style definition lists bare names, which read as types.
            let bare = field(parameter, "type")
                .filter(|of| of.kind() == "type_identifier" && !text.source.is_cxx);
            let Some(name) = declarator.name.or(bare) else { continue };
            let value = self.declared(name).unwrap_or_else(|| self.variable(text.of(name)));
            let argument = self.parameter(function, position);
            self.graph.assign(argument, value);
            if declarator.is_reference && declarator.is_pointer {
                let output = self.graph.shared(Key::Output(function.into(), position));
                self.graph.pass(value, output);
            }
            if let Some(of) = field(parameter, "type").filter(|_| is_entry && declarator.is_pointer)
            {
                let outside = self.outside(of);
                self.graph.pass(outside, value);
            }
        }
    }

    /// What one entry point returns, its callers may pass to another.
    fn outside(&mut self, of: Node<'a>) -> Value {
        self.graph.shared(Key::Outside(Name::of(self.text, of).last.into()))
    }

    pub(super) fn import(&mut self, node: Node<'a>) {
        let Some(&target) = children(node).last() else { return };
        let name = Name::of(self.text, target);
        self.understood.insert(name.offset);
        if self.text.tokens(node).any(|token| token == "namespace") {
            self.scope().imports.push((name.last, None));
        } else if let Some(&namespace) = name.scopes.last() {
            self.scope().imports.push((namespace, Some(name.last)));
        }
    }

    pub(super) fn declare(&mut self, node: Node<'a>) {
        let of = field(node, "type");
        for declarator in Declarator::all(node) {
            let Some(name) = declarator.name else { continue };
            let is_binding = name.kind() == "structured_binding_declarator";
            for name in if is_binding { children(name) } else { vec![name] } {
                let Name { last, offset, .. } = Name::of(self.text, name);
                self.understood.insert(offset);
                if declarator.parameters.is_some() {
                    continue;
                }
                let is_extern = self.text.tokens(node).next() == Some("extern");
                let value = if self.scope().is_shared || is_extern {
                    self.variable(last)
                } else {
                    let is_void_pointer = of.is_some_and(|of| self.text.of(of) == "void");
                    self.declare_local(last, declarator.levels(self.text, of), is_void_pointer)
                };
                self.names.insert(offset, value);
                if let Some(of) = of {
                    self.apply_type(value, of, &declarator);
                }
            }
        }
    }

    fn declare_local(&mut self, name: &'a str, levels: i8, is_void_pointer: bool) -> Value {
        // Each branch of an `#if` may declare the same variable.
        let fresh = Local { value: self.graph.fresh().with_levels(levels), is_void_pointer };
        let value = self.scope().locals.entry(name).or_insert(fresh).value;
        if self.index.captured.contains(name) {
            let in_macro = self.variable(name);
            self.graph.assign(value, in_macro);
            self.graph.pass(in_macro, value);
        }
        value
    }

    fn declared(&self, name: Node<'a>) -> Option<Value> {
        self.names.get(&Name::of(self.text, name).offset).copied()
    }

    /// What a variable's type does with the pointers that it is given.
    fn apply_type(&mut self, value: Value, of: Node<'a>, declarator: &Declarator) {
        if syntax::is_primitive(of) {
            return;
        }
        let index = self.index;
        let name = Name::of(self.text, of).last;
        if declarator.is_pointer && index.family(name).any(|class| class.has_allocator) {
            self.boundary(value, Crossing::Returns, of, &format!("{name}::operator new"));
        }
        let behind = i8::from(declarator.is_pointer) + i8::from(declarator.is_array);
        let mut names = syntax::names_by_value(self.text, of);
        let mut done = 0;
        while let Some(&(name, depth)) = names.get(done) {
            let held = value.deeper(depth.saturating_add(behind));
            if library::is_owner(name) {
                self.give_to_owner(held, of, name);
            } else if index.classes.get(name).is_some_and(|class| !class.constructors.is_empty()) {
                let first = self.parameter(name, 0);
                self.graph.pass(held, first);
            }
            for (inner, extra) in index.aliases.get(name).into_iter().flatten() {
                if !names.iter().any(|(known, _)| known == inner) {
                    names.push((inner, depth.saturating_add(*extra)));
                }
            }
            done += 1;
        }
    }

    /// Runs when the node's expressions have their values.
    pub(super) fn initialize(&mut self, node: Node<'a>) -> Option<()> {
        match node.kind() {
            "declaration" | "field_declaration" => {
                let of = Name::of(self.text, field(node, "type")?).last;
                for declarator in Declarator::all(node) {
                    self.initialize_variable(node, of, &declarator);
                }
            }
            "field_initializer" => {
                let [name, .., arguments] = children(node)[..] else { return None };
                let name = Name::of(self.text, name).last;
                let member = self.variable(name);
                self.fill(member, &children(arguments));
                self.construct(name, &children(arguments), node);
            }
            "for_range_loop" => {
                let element = self.value(field(node, "right")?)?.deeper(1);
                self.bind(&Declarator::first(node), element);
            }
            "template_type" => {
                let Name { last, template_arguments, .. } = Name::of(self.text, node);
                if library::is_owner(last) && template_arguments?.named_child_count() > 1 {
                    self.note_custom_deleter();
                }
            }
            _ => {}
        }
        Some(())
    }

    fn initialize_variable(
        &mut self,
        node: Node<'a>,
        of: &'a str,
        declarator: &Declarator<'a>,
    ) -> Option<()> {
        let arguments =
            match declarator.value.or(field(node, "default_value")).or(field(node, "value")) {
                Some(list) if matches!(list.kind(), "argument_list" | "initializer_list") => {
                    children(list)
                }
                Some(value) => return self.bind(declarator, self.value(value)?),
                None => return None,
            };
        let variable = self.declared(declarator.name?)?;
        self.fill(variable, &arguments);
        if declarator.is_array {
            for element in arguments.into_iter().filter(|e| e.kind() == "initializer_list") {
                self.construct(of, &children(element), node);
            }
        } else if !declarator.is_pointer {
            self.construct(of, &arguments, node);
        }
        Some(())
    }

    /// The arguments are either the pointer itself or a container's elements.
    fn fill(&mut self, variable: Value, arguments: &[Node]) {
        for &argument in arguments {
            let Some(value) = self.value(argument) else { continue };
            self.graph.pass(value, variable.deeper(1));
            if arguments.len() == 1 {
                self.graph.assign(value, variable);
            }
        }
    }

    fn bind(&mut self, declarator: &Declarator<'a>, value: Value) -> Option<()> {
        let name = declarator.name?;
        let is_binding = name.kind() == "structured_binding_declarator";
        for name in if is_binding { children(name) } else { vec![name] } {
            let variable = self.declared(name)?;
            self.graph.assign(value, variable);
            if declarator.is_reference {
                self.graph.pass(variable, value);
            }
        }
        Some(())
    }
}
