//! Traces pointers into and out of calls.

use super::scanner::Scanner;
use crate::commands::patch::{
    flow::{Crossing, INDIRECT, Key, Value},
    index, library,
    syntax::{Name, children, field},
};
use tree_sitter::Node;

impl<'a> Scanner<'a, '_> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Option<Value> {
        let mut callee = field(node, "function")?;
        let arguments = children(field(node, "arguments")?);
        match callee.kind() {
            "field_expression" => return self.method_call(callee, &arguments),
            "identifier" | "qualified_identifier" | "template_function" => {}
            "primitive_type" => return self.value(*arguments.first()?),
            _ => {
                // `(Alias)(pointer)` is a cast, and `(*callback)(pointer)` a call.
                callee = callee.named_child(0).unwrap_or(callee);
                let is_cast = self.index.aliases.contains_key(self.text.of(callee));
                return if is_cast {
                    self.value(*arguments.first()?)
                } else {
                    Some(self.invoke(INDIRECT, &arguments))
                };
            }
        }
        let name = Name::of(self.text, callee);
        if self.means_library(&name) {
            let (block, result) =
                (arguments.first().and_then(|&a| self.value(a)), self.graph.fresh());
            self.c_site(callee, &name, block, result);
            return Some(result);
        }
        let index = self.index;
        if name.scopes.is_empty() && self.local(name.last).is_some() {
            return Some(self.invoke(INDIRECT, &arguments));
        }
        let made = name.template_arguments.and_then(|list| list.named_child(0));
        if let ("make_unique" | "make_shared" | "hpvm_new", Some(made)) = (name.last, made) {
            self.construct(Name::of(self.text, made).last, &arguments, node);
            let object = self.graph.fresh();
            if name.last != "hpvm_new" {
                self.boundary(object, Crossing::Returns, node, name.last);
            }
            return Some(object);
        }
        if library::is_owner(name.last)
            || index.classes.contains_key(name.last)
            || index.aliases.contains_key(name.last)
        {
            self.construct(name.last, &arguments, node);
            return self.value(*arguments.first()?);
        }
        let this = self.this();
        let result =
            self.call_into_tree(name.last, Some(this), &arguments).filter(|_| !name.is_in_std());
        // A tree's own `getline` is usually a fallback for systems that lack one.
        let is_standard =
            library::allocates(name.last) || library::allocates_through(name.last).is_some();
        if result.is_some() && !is_standard {
            return result;
        }
        let external = self.external_call(node, &name, &arguments);
        Some(self.either(result.into_iter().chain(external)))
    }

    /// Nothing, if the tree has no function or variable of that name.
    fn call_into_tree(
        &mut self,
        name: &str,
        receiver: Option<Value>,
        arguments: &[Node],
    ) -> Option<Value> {
        let is_function = self.index.functions.contains_key(name) || library::is_convertible(name);
        let direct = is_function.then(|| self.invoke(name, arguments));
        if let Some(receiver) = receiver.filter(|_| is_function) {
            let this = self.graph.shared(Key::This(name.into()));
            self.graph.pass(receiver, this);
        }
        let is_pointer = self.index.variables.contains_key(name) && !library::gives_receiver(name);
        let indirect = is_pointer.then(|| self.invoke(INDIRECT, arguments));
        (is_function || is_pointer).then(|| self.either(direct.into_iter().chain(indirect)))
    }

    fn invoke(&mut self, function: &str, arguments: &[Node]) -> Value {
        for (position, &argument) in arguments.iter().enumerate() {
            let Some(value) = self.value(argument) else { continue };
            let parameter = self.parameter(function, position);
            self.graph.assign(value, parameter);
            let output = self.graph.shared(Key::Output(function.into(), position));
            self.graph.pass(output, value);
        }
        self.graph.shared(Key::Result(function.into()))
    }

    fn method_call(&mut self, callee: Node<'a>, arguments: &[Node<'a>]) -> Option<Value> {
        let method = field(callee, "field")?;
        let name = Name::of(self.text, method).last;
        let pointer = field(callee, "argument").and_then(|receiver| self.value(receiver));
        let is_arrow = field(callee, "operator").is_some_and(|operator| operator.kind() == "->");
        let receiver = pointer.unwrap_or_else(|| self.graph.fresh()).deeper(is_arrow.into());
        let own = self.call_into_tree(name, pointer, arguments);
        let values: Vec<_> =
            arguments.iter().filter_map(|&argument| self.value(argument)).collect();

        let mut results = Vec::from_iter(own);
        if name == "reset" {
            self.construct("unique_ptr", arguments, method);
        } else if matches!(name, "store" | "exchange") {
            values.iter().for_each(|&value| self.graph.assign(value, receiver));
        } else if library::stores_in_container(name) {
            for &argument in arguments {
                let Some(value) = self.value(argument) else { continue };
                let is_pair = argument.kind() == "initializer_list";
                self.graph.assign(value.deeper(is_pair.into()), receiver.deeper(1));
            }
        } else if library::gives_element(name) {
            results.push(receiver.deeper(1));
        } else if own.is_none() && !library::gives_receiver(name) {
            results.push(self.unknown_call(method, name, &values));
        }
        results.extend(library::gives_receiver(name).then_some(receiver));
        Some(self.either(results))
    }

    fn external_call(
        &mut self,
        node: Node<'a>,
        name: &Name<'a>,
        arguments: &[Node<'a>],
    ) -> Option<Value> {
        let values: Vec<_> = arguments.iter().map(|&argument| self.value(argument)).collect();
        let at = |position: usize| values.get(position).copied().flatten();
        let all: Vec<_> = values.iter().copied().flatten().collect();
        let function = name.last;
        if let Some(block) = library::needs_c_heap(function).and_then(at) {
            self.boundary(block, Crossing::Releases, node, function);
        }
        if let Some(output) = library::allocates_through(function).filter(|_| !name.is_in_std()) {
            let block = at(output)?.deeper(1);
            self.boundary(block, Crossing::Allocates, node, function);
            if function.starts_with("get") {
                self.boundary(block, Crossing::Releases, node, function);
            }
            return None;
        }
        let result = self.graph.fresh();
        match function {
            _ if library::allocates(function) => {
                self.boundary(result, Crossing::Allocates, node, function)
            }
            _ if index::is_allocator(function) => {
                self.boundary(result, Crossing::Returns, node, function);
                all.iter()
                    .for_each(|&block| self.boundary(block, Crossing::Releases, node, function));
            }
            "swap" | "exchange" => {
                self.graph.assign(at(1)?, at(0)?);
                self.graph.pass(at(0)?, if function == "swap" { at(1)? } else { result });
            }
            "memcpy" | "memmove" => {
                self.graph.assign(at(0)?, result);
                self.graph.pass(at(1)?.deeper(1), at(0)?.deeper(1));
            }
            "pthread_create" => {
                let parameter = self.parameter(INDIRECT, 0);
                self.graph.assign(at(3)?, parameter);
            }
            "for_each" => {
                let parameter = self.parameter(INDIRECT, 0);
                self.graph.assign(at(0)?.deeper(1), parameter);
            }
            "thread" | "async" | "bind" | "invoke" => {
                return Some(self.invoke(INDIRECT, arguments.get(1..)?));
            }
            "make_pair" | "make_tuple" | "pair" => return Some(self.either(all)),
            _ if library::returns_first_argument(function) => return at(0).map(Value::cast),
            _ if library::only_borrows(function) || name.is_in_std() => return None,
            _ => return Some(self.unknown_call(node, function, &all)),
        }
        Some(result)
    }

    fn unknown_call(&mut self, node: Node, function: &str, arguments: &[Value]) -> Value {
        for &argument in arguments {
            self.boundary(argument, Crossing::Receives, node, function);
            // Given a pointer's address, it may store another there.
            if argument.is_address() {
                self.boundary(argument.deeper(1), Crossing::Returns, node, function);
            }
        }
        let result = self.graph.fresh();
        self.boundary(result, Crossing::Returns, node, function);
        result
    }

    /// Passes the arguments to a type's constructors, or to its fields if it has none.
    pub(super) fn construct(&mut self, of: &'a str, arguments: &[Node<'a>], node: Node) {
        let index = self.index;
        for name in index.lineage(of) {
            if library::is_owner(name) {
                if let Some(pointer) = arguments.first().and_then(|&first| self.value(first)) {
                    self.give_to_owner(pointer, node, name);
                }
                if arguments.len() > 1 {
                    self.note_custom_deleter();
                }
            } else if name == "thread" {
                self.invoke(INDIRECT, arguments.get(1..).unwrap_or_default());
            }
            let Some(class) = index.classes.get(name) else { continue };
            if !class.constructors.is_empty() {
                self.invoke(name, arguments);
                return;
            }
            for (&argument, member) in arguments.iter().zip(&class.fields) {
                if let Some(value) =
                    self.value(argument).filter(|_| argument.kind() != "initializer_pair")
                {
                    let member = self.variable(&member.name);
                    self.graph.assign(value, member);
                }
            }
        }
    }

    pub(super) fn give_to_owner(&mut self, pointer: Value, node: Node, owner: &str) {
        self.boundary(pointer, Crossing::Releases, node, owner);
        let owned = self.graph.shared(Key::Owned);
        self.graph.pass(pointer, owned);
    }

    /// A deleter is called indirectly, with what smart pointers hold.
    pub(super) fn note_custom_deleter(&mut self) {
        let (owned, parameter) = (self.graph.shared(Key::Owned), self.parameter(INDIRECT, 0));
        self.graph.pass(owned, parameter);
    }
}
