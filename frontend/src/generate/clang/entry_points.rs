//! Finds where a program uses the library: its roots, typed allocations and hooks.

use super::{
    declarations::Declarations,
    forms::{self, Forms},
    names, probes,
};
use crate::{
    base::diagnostic::Location,
    generate::layout::Role,
    sys::libclang::{Cursor, Ty},
};
use clang_sys::*;
use std::collections::{HashMap, HashSet};

pub const HOOK: &str = "hpvm_snapshot_custom";
const PUBLIC_CALLS: [&str; 13] = [
    "hpvm_do_snapshot",
    "try_snapshot",
    "snapshot_into",
    "use_on_device",
    "copy",
    "open",
    "load",
    "map",
    "receive",
    "restore",
    "write_back",
    "send",
    "broadcast",
];

#[derive(Default)]
pub struct EntryPoints<'u> {
    /// Whether the file includes the library's header.
    pub has_header: bool,
    /// In C, each comes with the variable that its call declares.
    pub roots: Vec<(Ty<'u>, Role, Option<Cursor<'u>>)>,
    pub allocated: Vec<Ty<'u>>,
    /// By identity.
    pub hooked_types: HashSet<usize>,
    /// By qualified name.
    pub hooked_templates: HashSet<String>,
    /// The instances that those templates have turned out not to fit, by identity.
    pub unhooked_types: HashSet<usize>,
    pub forms: Forms<'u>,
    /// What the file puts into a `std::any`, or casts one to.
    pub in_any: Vec<Ty<'u>>,
    /// Answers to probes. Each of those types that can be stored, with the class that then holds it.
    pub held: Vec<(Ty<'u>, Ty<'u>)>,
    pub mangled: HashMap<usize, String>,
    pub base_offsets: Vec<(Ty<'u>, Ty<'u>, u64)>,
    pub unclear_hooks: Vec<Option<Location>>,
    /// The classes whose fields a hook copies one by one, by qualified name.
    pub filled_by_hooks: HashSet<String>,
    /// The first call on each root's type, by its identity.
    pub call_sites: HashMap<usize, Location>,
}

impl<'u> EntryPoints<'u> {
    pub fn find(unit: Cursor<'u>) -> (Self, Declarations<'u>) {
        let mut found = Self::default();
        let top_level = unit.children();
        found.visit(&top_level);
        let mut declarations = Declarations::default();
        if found.has_header {
            declarations = Declarations::of(&top_level);
            let functions = top_level
                .iter()
                .filter(|own| [CXCursor_FunctionDecl, CXCursor_CXXMethod].contains(&own.kind()));
            found.in_any.extend(functions.filter_map(|&own| forms::type_in_any(own)));
            let classes = found.held.iter().filter_map(|(_, class)| class.declaration());
            classes.for_each(|class| declarations.visit_record(class));
        }
        declarations.calls.iter().for_each(|&call| found.note_call(call));
        for &variable in &declarations.c_sites {
            let role = if variable.name().contains("_write_") { Role::Write } else { Role::Read };
            found.roots.extend(variable.ty().pointee().map(|ty| (ty, role, Some(variable))));
        }
        (found, declarations)
    }

    fn visit(&mut self, declarations: &[Cursor<'u>]) {
        for &cursor in declarations {
            match cursor.kind() {
                self::CXCursor_Namespace | self::CXCursor_LinkageSpec if cursor.name() != "std" => {
                    self.visit(&cursor.children());
                }
                self::CXCursor_FunctionDecl => self.visit_function(cursor),
                self::CXCursor_FunctionTemplate if cursor.name() == "hetero_dc_root" => {
                    self.has_header = true
                }
                self::CXCursor_FunctionTemplate if cursor.name() == HOOK => {
                    self.visit_hook_template(cursor)
                }
                self::CXCursor_StructDecl
                | self::CXCursor_ClassDecl
                | self::CXCursor_ClassTemplatePartialSpecialization
                    if cursor.name() == "stored_as" =>
                {
                    self.forms.add_specialization(cursor)
                }
                _ if cursor.is_record()
                    && cursor.name() == "has_custom_behavior"
                    && is_true(cursor) =>
                {
                    self.hooked_types.extend(cursor.type_argument(0).map(Ty::identity));
                }
                _ => {}
            }
        }
    }

    fn visit_function(&mut self, function: Cursor<'u>) {
        match function.name().as_str() {
            "hetero_dc_root" => {
                let role = match function.integer_argument(1) {
                    Some(0) => Role::Write,
                    Some(1) => Role::Read,
                    Some(2) => Role::Hook,
                    _ => Role::Restore,
                };
                self.roots.extend(function.type_argument(0).map(|ty| (ty, role, None)));
            }
            "run_hetero_dc_on_this_file" => self.has_header = true,
            "hetero_dc_no_hook" => {
                self.unhooked_types.extend(function.type_argument(0).map(Ty::identity))
            }
            "hetero_dc_has_form" | "hetero_dc_no_form" => self.forms.add_answer(function),
            "hetero_dc_held" => {
                self.held.extend(function.type_argument(0).zip(function.type_argument(1)))
            }
            "hetero_dc_mangle" => self.mangled.extend(probes::mangled(function)),
            "hetero_dc_base_offset" => self.base_offsets.extend(probes::base_offset(function)),
            "hetero_dc_allocates" => self.allocated.extend(function.type_argument(0)),
            HOOK => self.hooked_types.extend(hooked_by(function).map(Ty::identity)),
            _ => {}
        }
    }

    fn visit_hook_template(&mut self, template: Cursor<'u>) {
        let class = hooked_by(template).and_then(Ty::declaration);
        match class.filter(|class| class.kind() == CXCursor_ClassTemplate) {
            Some(class) => drop(self.hooked_templates.insert(names::qualified(class))),
            // The header's own two declarations.
            None if template.print(template.ty()).contains("has_custom_behavior<") => {}
            None => self.unclear_hooks.push(template.location()),
        }
    }

    fn note_hook_copy(&mut self, call: Cursor<'u>) {
        let is_copy = |callee: Cursor| {
            ["copy", "copy_array"].contains(&callee.name().as_str()) && names::is_ours(callee)
        };
        if call.referenced().is_some_and(is_copy)
            && let Some(&member) = call.arguments().first()
        {
            let named = member.descendants().into_iter().chain([member]);
            let fields = named.filter_map(Cursor::referenced);
            let fields = fields.filter(|own| own.kind() == CXCursor_FieldDecl);
            self.filled_by_hooks.extend(fields.filter_map(Cursor::parent).map(names::qualified));
        }
    }

    fn note_call(&mut self, call: Cursor<'u>) {
        self.note_hook_copy(call);
        let callee =
            call.referenced().filter(|callee| PUBLIC_CALLS.contains(&callee.name().as_str()));
        // Other libraries have functions of these names too.
        let callee = callee.filter(|&own| names::is_ours(own));
        // A topic's endpoint has the type, and not its `open`.
        let root_of = |callee: Cursor<'u>| {
            callee.type_argument(0).or_else(|| callee.parent()?.type_argument(0))
        };
        if let Some((ty, location)) = callee.and_then(root_of).zip(call.location()) {
            self.call_sites.entry(ty.unqualified().identity()).or_insert(location);
        }
    }
}

/// The type that a hook's `dst_obj` points to.
fn hooked_by(hook: Cursor) -> Option<Ty> {
    Some(hook.ty().signature().get(2)?.pointee()?.unqualified())
}

/// Whether a trait's specialization has `value` true, by itself or from `std::true_type`.
fn is_true(specialization: Cursor) -> bool {
    let own = specialization.children().into_iter().find(|member| member.name() == "value");
    let inherited = || specialization.ty().bases().first()?.ty().declaration()?.integer_argument(1);
    own.map_or_else(inherited, Cursor::integer_value).is_some_and(|value| value != 0)
}
