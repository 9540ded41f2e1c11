//! Makes sites of `new` and `delete`.

use super::{forwarding::Passing, scanner::Scanner};
use crate::commands::patch::{
    flow::{Crossing, Value},
    index, library,
    site::{Edit, Family, Obstacle, Site},
    syntax::{self, Name, children, field},
};
use std::ops::Range;
use tree_sitter::Node;

const LEAVE: &str = "leave it, or construct the object in memory from hpvm_malloc";
const BY_HAND: &str = "convert it by hand, with the calls that share its memory";

impl<'a> Scanner<'a, '_> {
    pub(super) fn new_expression(&mut self, node: Node<'a>) -> Option<Value> {
        let of = field(node, "type")?;
        let name = Name::of(self.text, of);
        let list = field(node, "arguments");
        let arguments = list.map(children).unwrap_or_default();
        self.construct(name.last, &arguments, node);
        let object = self.graph.fresh();
        let Some(keyword) = self.keyword(node, "new") else { return Some(object) };

        let placement = field(node, "placement");
        let allocates = |token| matches!(token, "nothrow" | "align_val_t");
        if let Some(placement) = placement.filter(|&p| !self.text.tokens(p).any(allocates)) {
            // The storage is the first argument's, unless an operator of the tree's own supplies it.
            let is_own = self.index.family(name.last).any(|class| class.has_allocator);
            if is_own || placement.named_child_count() > 1 {
                self.boundary(object, Crossing::Returns, node, "operator new");
                return Some(object);
            }
            return self.value(placement.named_child(0)?);
        }
        if arguments.iter().any(|&a| matches!(self.text.of(a), "this" | "parent"))
            && self.is_foreign(&name)
        {
            self.boundary(object, Crossing::Receives, node, name.last);
        }

        let spelling =
            self.text.source.lexed.tokens[keyword + 1].start..self.end_with_qualifiers(of);
        let obstacle = match placement {
            Some(_) => Some(Obstacle::new("hpvm_new has no nothrow or aligned form", LEAVE)),
            None => self
                .context_obstacle(node, "new")
                .or_else(|| self.type_obstacle(node, &name, &spelling)),
        };
        let edits = obstacle.map_or_else(|| self.rewrite_new(node, &name, spelling), Err);
        self.add_object_site(node, "new", edits, Some(object), None);
        Some(object)
    }

    pub(super) fn delete_expression(&mut self, node: Node<'a>) -> Option<Value> {
        let operand = *children(node).last()?;
        if matches!(
            operand.kind(),
            "assignment_expression" | "binary_expression" | "conditional_expression"
        ) {
            return None;
        }
        let keyword = self.keyword(node, "delete")?;
        let is_array = self.text.source.token(keyword + 1) == "[";
        let (start, end) = (self.text.range(operand).start, self.end_with_qualifiers(operand));
        let has_parentheses = operand.kind() == "parenthesized_expression"
            && operand.named_child(0).is_some_and(|inner| inner.kind() != "comma_expression");
        let function = if is_array { "hpvm_delete_arr" } else { "hpvm_delete" };
        let mut edits = self.remove_tokens(self.text.range(node).start, start);
        if has_parentheses {
            edits.push(Edit::insert(start, function));
        } else {
            edits.extend([Edit::insert(start, format!("{function}(")), Edit::insert(end, ")")]);
        }

        let is_untyped = operand.kind() == "null"
            || self.text.of(operand) == "0"
            || self.local(self.text.of(operand)).is_some_and(|local| local.is_void_pointer);
        let is_hidden = self.owners().flat_map(|owner| self.index.family(owner)).any(|class| {
            class.has_hidden_destructor || class.has_allocator && operand.kind() == "this"
        });
        let obstacle = self.context_obstacle(node, "delete").or_else(|| {
            if is_untyped {
                Some(Obstacle::new("hpvm_delete needs a pointer to an object type", BY_HAND))
            } else {
                let reason =
                    "this class has its own operator delete, or a destructor that is not public";
                is_hidden.then(|| Obstacle::new(reason, BY_HAND))
            }
        });
        let name = if is_array { "delete[]" } else { "delete" };
        self.add_object_site(
            node,
            name,
            obstacle.map_or(Ok(edits), Err),
            None,
            self.value(operand),
        );
        None
    }

    /// The index of the keyword's token, if the expression is well enough parsed to be a site.
    fn keyword(&mut self, node: Node, keyword: &str) -> Option<usize> {
        let source = self.text.source;
        let first = source.token_from(self.text.range(node).start);
        let index = (first..first + 2).find(|&index| source.token(index) == keyword)?;
        // `= delete("reason")` reads as an expression.
        let is_definition = keyword == "delete" && source.token(index.wrapping_sub(1)) == "=";
        (!node.has_error() && self.is_parsed() && !is_definition).then(|| {
            self.understood.insert(source.lexed.tokens[index].start);
            index
        })
    }

    fn add_object_site(
        &mut self,
        node: Node,
        name: &str,
        edits: Result<Vec<Edit>, Obstacle>,
        allocates: Option<Value>,
        releases: Option<Value>,
    ) {
        let (edits, obstacle) = match edits {
            Ok(edits) => (edits, None),
            Err(obstacle) => (Vec::new(), Some(obstacle)),
        };
        let (allocates, releases) =
            (allocates.and_then(Value::cell), releases.and_then(Value::cell));
        let (place, name) = (self.place(node), name.into());
        self.sites.push(Site {
            place,
            name,
            family: Family::Cxx,
            allocates,
            releases,
            edits,
            obstacle,
        });
    }

    /// The parser does not see the `*` or `const` that ends the type of a `new`.
    fn end_with_qualifiers(&self, node: Node) -> usize {
        let source = self.text.source;
        let mut after = source.token_from(self.text.range(node).end);
        while after < self.text.unit.tokens.end && library::is_qualifier(source.token(after)) {
            after += 1;
        }
        source.lexed.tokens[after - 1].end
    }

    /// Whether the type or a base of it comes from a library, which may adopt its objects.
    fn is_foreign(&self, name: &Name<'a>) -> bool {
        let is_known = |name: &&str| {
            self.index.classes.contains_key(*name) || self.index.aliases.contains_key(*name)
        };
        !name.is_in_std() && !self.index.lineage(name.last).iter().all(is_known)
    }

    pub(super) fn is_dependent(&self, name: &Name) -> bool {
        let is_parameter =
            |word| self.scopes.iter().any(|scope| scope.template_parameters.contains(word));
        name.scopes.iter().chain([&name.last]).any(is_parameter)
    }

    fn context_obstacle(&self, node: Node, keyword: &str) -> Option<Obstacle> {
        let Range { start, end } = self.text.range(node);
        let directives = &self.text.source.lexed.directives;
        let next = directives.get(directives.partition_point(|d| d.lines.start <= start));
        if self.index.redefined.contains(keyword) {
            Some(Obstacle::new(
                format!("the tree gives `{keyword}` a global meaning of its own"),
                BY_HAND,
            ))
        } else if self.scopes.iter().any(|scope| scope.is_constexpr) {
            Some(Obstacle::new(
                "it is in a constexpr function",
                "leave it, or drop constexpr and run again",
            ))
        } else {
            let is_split = next.is_some_and(|directive| directive.lines.start < end);
            is_split.then(|| Obstacle::new("a preprocessor directive lies inside it", BY_HAND))
        }
    }

    fn type_obstacle(
        &self,
        node: Node,
        name: &Name<'a>,
        spelling: &Range<usize>,
    ) -> Option<Obstacle> {
        let (index, of) = (self.index, name.last);
        let parameters =
            self.text.unit.definition.iter().flat_map(|d| d.parameters.iter().flatten());
        let parts = [field(node, "type"), field(node, "arguments")].into_iter().flatten();
        let parameters: Vec<_> = parameters.map(String::as_str).collect();
        let is_open = |token| parameters.contains(&token);
        if !parameters.is_empty() && parts.flat_map(|part| self.text.tokens(part)).any(is_open) {
            return Some(Obstacle::new(
                "its type or arguments are known only where the macro is used",
                BY_HAND,
            ));
        }
        if self.is_pointer_type(spelling) {
            return None;
        }
        let is_inside = self.owners().any(|owner| index.lineage(owner).contains(&of));
        let class = index.family(of).next();
        let is_template = index
            .classes
            .get(of)
            .map_or(library::is_std_template(of), |c| c.is_template && !is_inside);
        let is_special = |class: &index::Class| {
            class.has_allocator
                || class.has_friends
                    && (class.has_hidden_constructor || class.has_hidden_destructor)
        };
        if self.is_dependent(name) {
            let reason =
                format!("`{of}` may be a class with its own operator new or a private constructor");
            index.classes.values().any(is_special).then(|| Obstacle::new(reason, BY_HAND))
        } else if of.ends_with("auto")
            || of == "decltype(auto)"
            || is_template && name.template_arguments.is_none()
        {
            Some(Obstacle::new("its type is deduced", "spell out the type, and run again"))
        } else if index.family(of).any(|class| class.has_allocator) {
            Some(Obstacle::new(
                format!("`{of}` has its own operator new or delete"),
                "have those operators call hpvm_malloc and hpvm_free",
            ))
        } else {
            let is_within =
                is_inside || self.owners().any(|owner| index.lineage(of).contains(&owner));
            let is_hidden = class.is_some_and(|class| {
                class.has_hidden_destructor
                    || class.has_hidden_constructor && (is_within || class.has_friends)
            });
            let reason = format!("`{of}` has a constructor or destructor that is not public");
            is_hidden.then(|| Obstacle::new(reason, "make it public, and run again"))
        }
    }

    fn is_pointer_type(&self, spelling: &Range<usize>) -> bool {
        let source = self.text.source;
        let tokens = (source.token_from(spelling.start)..source.token_from(spelling.end)).rev();
        tokens
            .map(|index| source.token(index))
            .take_while(|t| library::is_qualifier(t))
            .any(|t| t == "*")
    }

    fn rewrite_new(
        &self,
        node: Node<'a>,
        name: &Name<'a>,
        spelling: Range<usize>,
    ) -> Result<Vec<Edit>, Obstacle> {
        let text = &self.text.source.file.text;
        let swap = |at: usize, with: &str| Edit::replace(at..at + 1, with);
        let mut edits = self.remove_tokens(self.text.range(node).start, spelling.start);
        let list = field(node, "arguments");

        if let Some(bounds) = field(node, "declarator") {
            let length = field(bounds, "length")
                .filter(|_| list.is_none_or(|list| list.named_child_count() == 0));
            let Some(length) = length else {
                return Err(Obstacle::new(
                    "hpvm_new_arr takes no elements",
                    "allocate the array, then assign its elements",
                ));
            };
            let source = self.text.source;
            let close = source.lexed.tokens[source.token_from(self.text.range(length).end)].start;
            let inner = &text[close + 1..self.text.range(bounds).end];
            edits.extend([
                Edit::insert(spelling.start, "hpvm_new_arr<"),
                Edit::insert(spelling.end, [inner.trim_ascii(), b">"].concat()),
                swap(self.text.range(bounds).start, "("),
                swap(close, ")"),
            ]);
            edits.extend(self.remove_tokens(close + 1, self.text.range(node).end));
            return Ok(edits);
        }

        edits.push(Edit::insert(spelling.start, "hpvm_new<"));
        let Some(list) = list else {
            edits.push(Edit::insert(spelling.end, ">()"));
            return Ok(edits);
        };
        edits.push(Edit::insert(spelling.end, ">"));
        let Range { start, end } = self.text.range(list);
        let is_pointer = self.is_pointer_type(&spelling);
        let is_number = !is_pointer && field(node, "type").is_some_and(syntax::is_primitive);
        match self.passing(name, list, is_pointer, is_number)? {
            Passing::Forwarded if list.kind() == "argument_list" => {}
            Passing::Forwarded => {
                let source = self.text.source;
                let last = source.token_from(end) - 2;
                edits.extend([swap(start, "("), swap(end - 1, ")")]);
                edits.extend(
                    (source.token(last) == ",").then(|| swap(source.lexed.tokens[last].start, "")),
                );
            }
            Passing::AsTemporary => {
                let of = &text[field(node, "type").map_or(spelling, |of| self.text.range(of))];
                let of = of.strip_prefix(b"struct ").unwrap_or(of);
                edits.extend([Edit::insert(start, [b"(", of].concat()), Edit::insert(end, ")")]);
            }
        }
        Ok(edits)
    }
}
