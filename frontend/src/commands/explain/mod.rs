//! Says what will happen to each pointer of each root, and why.

mod basis;

use crate::{
    base::{diagnostic::Diagnostics, input::Input, report::Format},
    generate::{
        layout::{Hidden, Role, Scalar, Shape},
        plan::{Container, ContainerShape, Extent, KeyRule, Kind, Member, Plan, Root, TypeId},
        with_plan,
    },
    toolchain::Compiler,
};
use serde_json::json;
use std::{collections::HashSet, ffi::OsString, fmt::Write};

/// A root, or a field or element with a pointer somewhere in it.
struct Node {
    parent: Option<usize>,
    depth: usize,
    name: String,
    path: String,
    ty: String,
    action: &'static str,
    reason: String,
    basis: &'static str,
}

struct Tree<'a> {
    plan: &'a Plan<'a>,
    nodes: Vec<Node>,
    /// A class's fields are shown once.
    shown: HashSet<TypeId>,
}

/// It also describes the pointers that `generate` would refuse.
pub fn explain(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    format: Format,
) -> Result<String, Diagnostics> {
    with_plan(input, flags, compiler, |plan| Ok(describe(plan, format)))
}

fn describe(plan: &Plan, format: Format) -> String {
    let mut seen = HashSet::new();
    let has_calls = plan.roots.iter().any(|root| root.role != Role::Class);
    let is_shown = |root: &&Root| {
        (root.role != Role::Class || !has_calls || plan.may_be_pointed_to(root.layout))
            && seen.insert(root.ty)
    };
    let trees = plan.roots.iter().filter(is_shown).map(|root| {
        let mut tree = Tree { plan, nodes: Vec::new(), shown: HashSet::new() };
        tree.add(None, plan[root.ty].name.clone(), root.ty, None);
        (root.role, tree.nodes)
    });
    let trees: Vec<_> = trees.collect();
    match format {
        Format::Text => text(&trees),
        Format::Json => to_json(&trees),
        Format::Dot => dot(&trees),
    }
}

impl Tree<'_> {
    fn add(&mut self, parent: Option<usize>, name: String, id: TypeId, member: Option<&Member>) {
        let plan = self.plan;
        let main_part = self.main_part(id);
        let (mut action, mut reason) = self.describe(main_part);
        if member.is_some_and(|member| member.value.is_some() && !member.notes.is_empty()) {
            reason = "the model gives its value".into();
        }
        if let Some(notes) = member.map(|member| &member.notes).filter(|notes| !notes.is_empty()) {
            reason = format!("{reason} ({notes})");
        } else if member.is_some_and(|member| member.when.is_some()) {
            reason += ", if it is the active alternative";
        }
        let is_class = matches!(plan[main_part].kind, Kind::Record(_))
            && self.is_shown(main_part)
            && plan.hidden(main_part).is_none();
        let is_repeated = is_class && !self.shown.insert(main_part);
        if is_repeated {
            (action, reason) = ("copy", "as above".into());
        }
        let outer = parent.map(|index| &self.nodes[index]);
        let (depth, separator) = (
            outer.map_or(0, |outer| outer.depth + 1),
            if name.starts_with('[') { "" } else { "." },
        );
        let path = outer.map_or(name.clone(), |outer| {
            format!("{}{separator}{name}", outer.path).replace("[*].", "->")
        });
        self.nodes.push(Node {
            parent,
            depth,
            name,
            path,
            ty: plan[id].name.clone(),
            action,
            reason,
            basis: basis::of(plan, main_part, member),
        });
        if !is_repeated {
            self.add_children(self.nodes.len() - 1, main_part);
        }
    }

    fn add_children(&mut self, node: usize, id: TypeId) {
        let plan = self.plan;
        match &plan[id].kind {
            _ if plan.hidden(id).is_some() => {}
            Kind::Record(record) => {
                for member in record
                    .members
                    .iter()
                    .filter(|member| self.is_shown(member.ty) || !member.notes.is_empty())
                    .collect::<Vec<_>>()
                {
                    match &plan[member.ty].kind {
                        Kind::Record(_) if member.name.is_empty() => {
                            self.add_children(node, member.ty)
                        }
                        _ if member.name.is_empty() => self.add(
                            Some(node),
                            format!("({})", member.label),
                            member.ty,
                            Some(member),
                        ),
                        _ => self.add(Some(node), member.name.clone(), member.ty, Some(member)),
                    }
                }
            }
            Kind::Hooked(_) | Kind::Skipped(_) => {}
            &Kind::Rebuilt { form, .. } => self.add_children(node, form),
            kind => {
                let is_pointer = matches!(
                    kind,
                    Kind::Pointer(_, Extent::Unknown | Extent::Single)
                        | Kind::Container(Container { shape: ContainerShape::Unique, .. })
                );
                for next in
                    plan[id].successors().filter(|&next| self.is_shown(next)).collect::<Vec<_>>()
                {
                    self.add(Some(node), if is_pointer { "[*]" } else { "[]" }.into(), next, None);
                }
            }
        }
    }

    /// Whether it has pointers, or may hide some.
    fn is_shown(&self, id: TypeId) -> bool {
        self.plan.facts(id).needs_fixup || self.plan.facts(id).has_checks
    }

    /// The one part that says what a library type is, or the type itself.
    fn main_part(&self, id: TypeId) -> TypeId {
        let Kind::Record(record) = &self.plan[id].kind else { return id };
        let mut parts =
            record.members.iter().filter(|member| self.plan.facts(member.ty).needs_fixup);
        match (parts.next(), parts.next()) {
            (Some(only), None)
                if only.name.is_empty()
                    && !matches!(
                        self.plan[self.main_part(only.ty)].kind,
                        Kind::Record(_) | Kind::VtablePointer
                    ) =>
            {
                self.main_part(only.ty)
            }
            _ => id,
        }
    }

    fn describe(&self, id: TypeId) -> (&'static str, String) {
        let (action, reason) = match &self.plan[id].kind {
            _ if self.plan.hidden(id) == Some(&Hidden::Distance) => (
                "check",
                "it seems to be a distance, and is reported if its target is not copied with it",
            ),
            _ if self.plan.hidden(id).is_some() => {
                ("check", "its bits are kept, and it is reported if an address is among them")
            }
            Kind::Plain { .. } => ("copy", "its bits are kept"),
            Kind::Record(_) | Kind::Array { .. } if !self.is_shown(id) => {
                ("copy", "it holds no pointers")
            }
            Kind::Record(_) => ("copy", "field by field"),
            Kind::Array { .. } => ("copy", "element by element"),
            Kind::Elements { .. } => ("copy", "as many elements as its count or its block has"),
            Kind::Pointer(pointee, extent) => ("follow", self.pointer_reason(*pointee, *extent)),
            Kind::CodePointer => {
                ("rebind", "it leads to the reader's own function, global or type of the same name")
            }
            Kind::Rebuilt { .. } => {
                ("rebuild", "its stored form is copied, and the reader builds it from that")
            }
            Kind::Inside(_) => ("rebind", "it leads to the same place in its own object's copy"),
            Kind::VtablePointer => ("rebind", "the reader's own vtable for the class is put in"),
            Kind::Control { .. } => {
                ("share", "one control block for each original counts the snapshot's own pointers")
            }
            Kind::Hooked(_) => ("hook", "hpvm_snapshot_custom decides"),
            Kind::Skipped(_) => ("skip", "it arrives null or empty"),
            Kind::Storage(_) => ("own", "the library's model gives the number of elements"),
            Kind::Container(Container { keys: Some(keys), .. })
                if keys.rule == KeyRule::HashedByAddress =>
            {
                ("own", "its elements are copied, and the reader links them by their new addresses")
            }
            Kind::Container(Container { keys: Some(keys), .. })
                if matches!(keys.rule, KeyRule::Recheck | KeyRule::ByAddress { .. }) =>
            {
                (
                    "own",
                    "its elements are copied, and its keys, which hold pointers, are checked or sorted again",
                )
            }
            Kind::Container(_) => ("own", "the library's model gives its live elements"),
            Kind::Unknown(problem) => {
                return ("refuse", format!("it {}; {}", problem.cause, problem.remedy));
            }
        };
        (action, reason.into())
    }

    fn pointer_reason(&self, pointee: Option<TypeId>, extent: Extent) -> &'static str {
        let is_text = pointee.is_some_and(|id| {
            matches!(self.plan.shape(id), Some(Shape::Scalar(Scalar::Character { .. })))
        });
        match extent {
            Extent::Relative { .. } => {
                "it counts bytes from itself, and leads to its target's copy"
            }
            Extent::Counted => "to a stated number of elements, in any memory",
            Extent::Terminated => "to a terminated string, in any memory",
            Extent::NewArray => "to an array from new[]",
            Extent::Position => {
                "to its place in a container that is in the snapshot; otherwise it is reported"
            }
            _ if pointee.is_some_and(|id| self.plan.is_dynamic(id)) => {
                "to a polymorphic object, which is copied as its dynamic type"
            }
            Extent::Single => "to one object, in any memory",
            Extent::Unknown if is_text => {
                "to a string literal, the tracked heap or the snapshot; otherwise it is reported"
            }
            Extent::Unknown => "to the tracked heap or the snapshot; otherwise it is reported",
        }
    }
}

fn role_name(role: Role) -> &'static str {
    match role {
        Role::Write => "written",
        Role::Read => "read",
        Role::Hook => "copied by a hook",
        Role::Restore => "restored",
        Role::Class => "dynamic type",
    }
}

fn text(trees: &[(Role, Vec<Node>)]) -> String {
    let mut out = String::new();
    for (role, node) in
        trees.iter().flat_map(|(role, nodes)| nodes.iter().map(move |node| (role, node)))
    {
        let Node { depth, name, ty, action, reason, basis, .. } = node;
        let _ = match depth {
            0 => writeln!(out, "\n{name} ({}) - {action}: {reason}", role_name(*role)),
            _ => writeln!(out, "{:1$}{name}: {ty} - {action}: {reason} [{basis}]", "", 2 * depth),
        };
    }
    out.strip_prefix('\n').unwrap_or("This file takes and uses no snapshot.\n").into()
}

fn to_json(trees: &[(Role, Vec<Node>)]) -> String {
    let node = |n: &Node| json!({"parent": n.parent, "name": n.name, "path": n.path, "type": n.ty, "action": n.action, "reason": n.reason, "basis": n.basis});
    let roots = trees.iter().map(|(role, nodes)| json!({"type": nodes[0].ty, "role": role_name(*role), "nodes": nodes.iter().map(node).collect::<Vec<_>>()}));
    format!("{:#}\n", json!({"roots": roots.collect::<Vec<_>>()}))
}

fn dot(trees: &[(Role, Vec<Node>)]) -> String {
    let quoted = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let mut out = String::from("digraph roots {\n  rankdir=LR;\n  node [shape=box];\n");
    for (tree, (_, nodes)) in trees.iter().enumerate() {
        for (index, node) in nodes.iter().enumerate() {
            let _ = writeln!(
                out,
                "  n{tree}_{index} [label=\"{}\\n{}: {} [{}]\"];",
                quoted(&node.ty),
                node.action,
                quoted(&node.reason),
                node.basis
            );
            if let Some(parent) = node.parent {
                let _ = writeln!(
                    out,
                    "  n{tree}_{parent} -> n{tree}_{index} [label=\"{}\"];",
                    quoted(&node.name)
                );
            }
        }
    }
    out + "}\n"
}
