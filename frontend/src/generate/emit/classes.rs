//! Registers the file's polymorphic classes, and its `shared_ptr` support, when it is loaded.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment, literal},
};
use crate::generate::{
    layout::{LayoutId, POINTER_SIZE, Role, Vtable},
    plan::{Container, ContainerShape, Kind, Root, TypeId},
};
use std::collections::BTreeMap;

impl Emitter<'_> {
    pub(super) fn classes(&self, out: &mut Text) {
        let program = self.plan.program;
        let roots = self.plan.roots.iter().filter(|root| root.role == Role::Class);
        let classes = roots.filter_map(|root| {
            let vtable = program[root.layout].record()?.vtable.as_ref()?;
            Some((root, vtable, vtable.symbol.as_ref()?))
        });
        let classes: Vec<_> = classes.collect();
        let controls: BTreeMap<_, _> =
            self.used.iter().filter_map(|&id| self.shared_pointer(id)).collect();
        if classes.is_empty() && controls.is_empty() {
            return;
        }
        heading(out, "Polymorphic classes");
        for (index, (root, vtable, symbol)) in classes.iter().enumerate() {
            out.line(comment(&self.plan[root.ty].name));
            out.line(format_args!(
                "static char hpvm_dc_vtables_{index} __attribute__((weakref({})));",
                literal(symbol)
            ));
            if self.plan.may_be_read(root.layout) {
                // Clang's pass for a device would keep these too, and lack their functions.
                let guard = self.has_device.then_some(["#ifndef HPVM_DC_ON_DEVICE", "#endif"]);
                guard.iter().for_each(|[start, _]| out.line(start));
                self.require_vtables(out, index, root, vtable);
                guard.iter().for_each(|[_, end]| out.line(end));
            }
        }
        let (mut load, mut unload) = (Vec::new(), Vec::new());
        if !classes.is_empty() {
            out.nested("const hpvm_dc_class hpvm_dc_classes[] = {", "};", |out| {
                for (index, (root, ..)) in classes.iter().enumerate() {
                    let (distance, is_exact) = self.address_point(root.layout);
                    out.line(format_args!(
                        "{{{}, &hpvm_dc_vtables_{index}, {distance}, {}}},",
                        self.root_fields(root),
                        u8::from(is_exact)
                    ));
                }
            });
            load.push(format!("hpvm_dc_register_v2(hpvm_dc_classes, {});", classes.len()));
            unload.push(format!("hpvm_dc_unregister(hpvm_dc_classes, {});", classes.len()));
        }
        for (library, pointer) in controls {
            let vtable = format!("::hpvm::detail::inert_control_vtable<::{pointer}<char>>()");
            load.push(format!("hpvm_dc_register_control({library}, {vtable}, hpvm_dc_types);"));
            unload.push(format!("hpvm_dc_unregister_control({library}, hpvm_dc_types);"));
        }
        // The priority puts these around the program's own static objects.
        for (attribute, name, calls) in
            [("constructor", "load", load), ("destructor", "unload", unload)]
        {
            out.block(
                format_args!("__attribute__(({attribute}(101))) void hpvm_dc_{name}()"),
                |out| {
                    calls.iter().for_each(|call| out.line(call));
                },
            );
        }
        out.blank();
    }

    /// Of the pointer to a control block: the number of its library, and the template that makes such blocks.
    pub(super) fn shared_pointer(&self, id: TypeId) -> Option<(u8, &str)> {
        let Kind::Control { library, .. } = self.plan[id].kind else { return None };
        Some((library as u8, self.plan[id].notes.first().map_or("std::shared_ptr", String::as_str)))
    }

    /// A program that only reads objects of a class may have nothing else that needs its vtables.
    fn require_vtables(&self, out: &mut Text, index: usize, root: &Root, vtable: &Vtable) {
        if let Some(function) = &vtable.defined_with {
            // An undefined symbol that nothing uses pulls in an archive's member, or is ignored.
            return out
                .line(format_args!("__asm__({});", literal(&format!(".globl \"{function}\""))));
        }
        self.construct(out, index, root, vtable);
    }

    /// A function that never runs, and that has the compiler emit the class's vtables.
    pub(super) fn construct(&self, out: &mut Text, index: usize, root: &Root, vtable: &Vtable) {
        let Some(class) = self.alias(root.layout) else { return };
        let public = |&id: &LayoutId| {
            self.plan.program[id]
                .names
                .nameable()
                .filter(|name| !name.is_private)
                .map(|name| format!(", {}", name.text))
        };
        let parameters = vtable
            .constructor
            .as_ref()
            .and_then(|types| types.iter().map(public).collect::<Option<String>>());
        // A container of what cannot be copied claims that it can, and fails when it is tried.
        let is_unique = |&id| {
            matches!(
                self.plan[id].kind,
                Kind::Container(Container { shape: ContainerShape::Unique, .. })
                    | Kind::Pointer(..)
                    | Kind::Unknown(_)
            )
        };
        let function = match parameters {
            Some(parameters) => format!("construct_with<{class}{parameters}>"),
            None => format!(
                "construct_somehow<{class}, {}>",
                !self.plan.owned_by(root.ty).iter().any(is_unique)
            ),
        };
        out.line(format_args!("__attribute__((used)) void (*const hpvm_dc_keep_{index})(void*) = ::hpvm::detail::{function};"));
    }

    /// Before the first vtable pointer's place come the offset of each virtual base, the offset to
    /// the top, and the `type_info`. A virtual base that shares the pointer adds more.
    fn address_point(&self, class: LayoutId) -> (u64, bool) {
        let program = self.plan.program;
        let bases = program.virtual_bases(class);
        let is_primary = |&base: &LayoutId| {
            program.is_dynamic(base)
                && program.base_offsets.get(&(class, base)).is_none_or(|&at| at == 0)
        };
        ((bases.len() as u64 + 2) * POINTER_SIZE, !bases.iter().any(is_primary))
    }
}
