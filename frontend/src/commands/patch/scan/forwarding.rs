//! Whether a constructor's arguments mean the same after they have passed through `hpvm_new`.

use super::scanner::Scanner;
use crate::commands::patch::{
    index::{Class, Member},
    library::is_in,
    site::Obstacle,
    syntax::{Name, children, field},
};
use tree_sitter::Node;

const SPELL_TYPE: &str = "give the argument its parameter's type, and run again";
const USE_PARENTHESES: &str = "write the call with parentheses, and run again";

pub enum Passing {
    /// `hpvm_new<T>(a, b)`
    Forwarded,
    /// `hpvm_new<T>(T{a, b})`
    AsTemporary,
}

impl<'a> Scanner<'a, '_> {
    pub(super) fn passing(
        &self,
        name: &Name<'a>,
        list: Node<'a>,
        is_pointer: bool,
        is_number: bool,
    ) -> Result<Passing, Obstacle> {
        let is_class = !is_pointer && !is_number && !self.is_dependent(name);
        let class = self.index.family(name.last).next().filter(|_| is_class);
        let is_braced = list.kind() == "initializer_list";
        let arguments = children(list);
        let check = |(position, &argument): (usize, &Node<'a>)| {
            let takes_numbers = is_number || name.is_in_std() && !is_pointer;
            self.argument_obstacle(
                argument,
                &targets(class, position),
                takes_numbers,
                is_braced && class.is_some_and(is_aggregate),
            )
        };
        let braces = || {
            self.braces_obstacle(name, class, &arguments)
                .filter(|_| is_braced && !is_pointer && !is_number)
        };
        match braces().or_else(|| arguments.iter().enumerate().find_map(check)) {
            None => Ok(Passing::Forwarded),
            Some(_) if is_braced && class.is_some_and(is_plain) => Ok(Passing::AsTemporary),
            Some(obstacle) => Err(obstacle),
        }
    }

    fn braces_obstacle(
        &self,
        name: &Name<'a>,
        class: Option<&Class>,
        arguments: &[Node],
    ) -> Option<Obstacle> {
        let may_take_list = match class {
            Some(class) => {
                class.has_list_constructor
                    || class.constructors.is_empty()
                        && !class.bases.is_empty()
                        && !arguments.is_empty()
            }
            None => !arguments.is_empty(),
        };
        let has_effect = |&argument: &Node| {
            let tokens: Vec<_> = self.text.tokens(argument).collect();
            tokens
                .windows(2)
                .any(|pair| matches!(pair, [_, "(" | "="] | ["+", "+"] | ["-", "-"] | ["new", _]))
        };
        let variable = arguments
            .iter()
            .filter(|argument| !argument.kind().ends_with("_literal") && argument.kind() != "null");
        if may_take_list {
            let reason =
                format!("the braces may pick an initializer_list constructor of `{}`", name.last);
            Some(Obstacle::new(
                reason,
                "if the type can be moved, write hpvm_new<T>(T{...}) and its hpvm_delete",
            ))
        } else {
            let is_ordered = variable.count() > 1 && arguments.iter().any(has_effect);
            is_ordered.then(|| {
                Obstacle::new(
                    "braces evaluate their arguments in order, and a call does not",
                    USE_PARENTHESES,
                )
            })
        }
    }

    fn argument_obstacle(
        &self,
        argument: Node<'a>,
        targets: &[&Member],
        takes_numbers: bool,
        fills_field: bool,
    ) -> Option<Obstacle> {
        let index = self.index;
        let is_leaf = matches!(
            argument.kind(),
            "identifier" | "qualified_identifier" | "number_literal" | "null"
        );
        let named = field(argument, "field").or(is_leaf.then_some(argument));
        let word = named.map_or("", |named| Name::of(self.text, named).last);
        let is_global = argument.kind() != "field_expression" && self.local(word).is_none();
        let is_zero = is_in("0 0L 0l 0U 0u 0UL 0x0", word) || index.null_macros.contains(word);
        let takes_numbers =
            takes_numbers || !targets.is_empty() && targets.iter().all(|t| t.is_arithmetic);
        let is_overloaded = index.functions.get(word).is_some_and(|&count| count > 1)
            || index.function_templates.contains(word);
        let is_mutable_text =
            |target: &&Member| target.is_pointer && !target.is_const && target.type_name == "char";

        let problem = if matches!(argument.kind(), "initializer_list" | "initializer_pair") {
            "a braced or designated argument cannot be forwarded"
        } else if word == "NULL" || is_zero && !takes_numbers {
            let reason = format!("`{word}` is no longer a null pointer once it is forwarded");
            return Some(Obstacle::new(
                reason,
                "write nullptr, or cast it to its parameter's type, and run again",
            ));
        } else if index.unbindable.contains(word)
            && (is_global || argument.kind() == "field_expression")
        {
            "a bit-field or an undefined static constant cannot be passed by reference"
        } else if is_overloaded && is_global && !index.variables.contains_key(word) {
            "an overloaded function cannot be forwarded"
        } else if argument.kind() == "string_literal" && targets.iter().any(is_mutable_text) {
            "a forwarded string literal does not convert to `char*`"
        } else if fills_field
            && targets.iter().any(|target| target.is_array || self.may_narrow(argument, target))
        {
            "a forwarded argument would narrow, or would not fill an array"
        } else {
            return None;
        };
        Some(Obstacle::new(problem, SPELL_TYPE))
    }

    /// Braces accept a constant that fits, but a forwarded argument is no longer a constant.
    fn may_narrow(&self, argument: Node, target: &Member) -> bool {
        let spelling = self.text.of(argument);
        let of = target.type_name.as_str();
        let holds_int = matches!(of, "int" | "long" | "long long" | "int32_t" | "int64_t");
        match argument.kind() {
            _ if target.is_pointer => false,
            "number_literal" if spelling.contains('.') => {
                of != "double" && !(of == "float" && spelling.ends_with(['f', 'F']))
            }
            "number_literal" => !holds_int || spelling.ends_with(|c: char| c.is_alphabetic()),
            "true"
            | "false"
            | "field_expression"
            | "call_expression"
            | "subscript_expression"
            | "cast_expression" => false,
            "char_literal" | "string_literal" => target.is_arithmetic && of != "char" && !holds_int,
            _ => target.is_arithmetic && !holds_int && self.local(spelling).is_none(),
        }
    }
}

fn is_aggregate(class: &Class) -> bool {
    class.constructors.is_empty()
}

/// Copying it has no effect that a program can see.
fn is_plain(class: &Class) -> bool {
    let is_plain = |field: &Member| field.is_arithmetic || field.is_pointer;
    is_aggregate(class)
        && class.bases.is_empty()
        && !class.has_destructor
        && !class.has_default_values
        && class.fields.iter().all(is_plain)
}

/// The parameters or the field that an argument may initialize.
fn targets(class: Option<&Class>, position: usize) -> Vec<&Member> {
    match class {
        Some(class) if is_aggregate(class) => {
            Vec::from_iter(class.fields.get(position).filter(|_| class.bases.is_empty()))
        }
        Some(class) => {
            let parameters = class.constructors.iter().filter_map(|list| list.get(position));
            // The copy and move constructors do not compete for a literal.
            parameters
                .filter(|parameter| parameter.is_pointer || parameter.type_name != class.name)
                .collect()
        }
        None => Vec::new(),
    }
}
