//! Registers the hashes and comparisons by which a reader checks the order of its containers.

use super::{
    emitter::{Emitter, heading},
    text::{Text, comment},
};
use crate::generate::{
    layout::{POINTER_SIZE, Shape},
    plan::{Access, Ordered, Step},
};
use std::collections::BTreeMap;

/// The entry point calls this, with its root's index and type.
const LOCAL: &str = "hpvm_dc_local_keys";

fn spelled(path: &[Step]) -> String {
    path.iter().fold("Hpvm".into(), |ty, step| match step {
        Step::Field(name) => format!("::std::remove_cv_t<decltype({ty}::{name})>"),
        Step::Argument(index) => format!("::hpvm::detail::Argument<{index}, {ty}>"),
        Step::Inner => format!("::hpvm::detail::Inner<{ty}>"),
    })
}

impl Emitter<'_> {
    /// Its `hpvm_dc_keys`. `container` names its type.
    fn keys_row(&self, own: &Ordered, container: &str) -> String {
        let function = &self.plan.program[own.function];
        let container = if own.is_heap {
            format!("::hpvm::detail::HeapKeys<{container}>")
        } else {
            container.into()
        };
        let uses_less = function.record().is_some_and(|own| own.is_less());
        let headers: Vec<_> = own.headers.iter().chain(&own.key_size).map(u64::to_string).collect();
        let flags = [
            (own.is_unique, "HPVM_DC_KEYS_UNIQUE"),
            (own.is_by_address, "HPVM_DC_KEYS_BY_ADDRESS"),
            (own.is_flat_with_addresses, "HPVM_DC_KEYS_FLAT_ADDRESSES"),
            (own.hashes_addresses, "HPVM_DC_KEYS_HASHED_ADDRESSES"),
            (own.is_heap, "HPVM_DC_KEYS_HEAP"),
            (own.needs_rebuilt, "HPVM_DC_KEYS_REBUILT"),
            (own.is_for_migration, "HPVM_DC_KEYS_FOR_MIGRATION"),
        ];
        let flags =
            flags.iter().filter(|(is_set, _)| *is_set).map(|(_, name)| format!(" | {name}"));
        format!(
            "{{{}, ::hpvm::detail::key_functions<{container}, {uses_less}>(), {{{}}}, {}, {}, {}, 0{}}}, {}",
            self.entry(own.ty),
            headers.join(", "),
            own.state_offset.unwrap_or(0),
            own.state_offset.map_or(0, |_| function.size),
            own.headers.len(),
            String::from_iter(flags),
            comment(&self.plan[own.ty].name)
        )
    }

    /// Stands for a container that has the library's own function, and may have no name.
    fn by_keys_alone(&self, own: &Ordered) -> Option<String> {
        let program = self.plan.program;
        let (function, key) = program[own.layout].record()?.key_function()?;
        let name = program[function].record()?.name.replace("ranges::", "");
        let is_smart = |name: &str| {
            name == "std::shared_ptr"
                || (name == "std::unique_ptr" && program[key].size == POINTER_SIZE)
        };
        let is_address = matches!(program[key].shape, Shape::Pointer(_))
            || program[key].record().is_some_and(|own| is_smart(&own.name));
        let key_name = if is_address { "const void*".into() } else { self.alias(key)? };
        if name != "std::hash" {
            // A bitset has no `<`, which a pair around one does not admit.
            let has_order = !program[key].names.stable.contains("std::bitset<");
            return has_order
                .then(|| format!("::hpvm::detail::SortedKeys<{key_name}, ::{name}<{key_name}>>"));
        }
        let hash = program[function].names.nameable().filter(|own| !own.is_private);
        let hash = hash.map_or_else(|| format!("::std::hash<{key_name}>"), |own| own.text.clone());
        Some(format!("::hpvm::detail::HashedKeys<{key_name}, {hash}>"))
    }

    /// The rows for containers without a name, by the root that leads to them.
    fn local_rows(&self) -> BTreeMap<usize, Vec<String>> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for own in &self.plan.ordered {
            let Access::Through(ways) = &own.access else { continue };
            for (root, path) in ways {
                rows.entry(*root).or_default().push(self.keys_row(own, &spelled(path)));
            }
        }
        rows
    }

    /// What the entry point does first, if anything.
    pub(super) fn local_keys_call(&self) -> Option<String> {
        let is_local = |own: &Ordered| matches!(own.access, Access::Through(_));
        self.plan
            .ordered
            .iter()
            .any(is_local)
            .then(|| format!("::{LOCAL}<hpvm_index, Hpvm>::hpvm_add();"))
    }

    pub(super) fn keys(&self, out: &mut Text) {
        let named = self.plan.ordered.iter().filter(|own| matches!(own.access, Access::Named));
        let named = named.filter_map(|own| Some(self.keys_row(own, &self.alias(own.layout)?)));
        let migrated = self.plan.migrated_types(false);
        let others =
            self.plan.ordered_for_migration.iter().filter(|own| migrated.contains(&own.ty));
        let others = others.filter_map(|own| Some(self.keys_row(own, &self.by_keys_alone(own)?)));
        let (named, local) = (Vec::from_iter(named.chain(others)), self.local_rows());
        if named.is_empty() && local.is_empty() {
            return;
        }
        heading(out, "Hashes and comparisons");
        let table = |out: &mut Text, rows: &[String]| {
            out.nested("static constexpr hpvm_dc_keys hpvm_keys[] = {", "};", |out| {
                rows.iter().for_each(|row| out.line(row));
            });
            format!("hpvm_dc_register_keys(hpvm_keys, {})", rows.len())
        };
        if !named.is_empty() {
            out.block("__attribute__((constructor(101))) void hpvm_dc_load_keys()", |out| {
                let call = table(out, &named);
                out.line(format_args!("{call};"));
            });
        }
        out.block("__attribute__((destructor(101))) void hpvm_dc_unload_keys()", |out| {
            out.line("hpvm_dc_unregister_keys(&hpvm_dc_own_file);");
        });
        if !local.is_empty() {
            out.line("template <int HpvmIndex, class Hpvm>");
            out.line(format_args!("struct {LOCAL} {{ static void hpvm_add() {{}} }};"));
        }
        for (root, rows) in local {
            out.line("template <class Hpvm>");
            out.nested(format_args!("struct {LOCAL}<{root}, Hpvm> {{"), "};", |out| {
                out.nested("static void hpvm_add() {", "}", |out| {
                    let call = table(out, &rows);
                    out.line(format_args!(
                        "[[maybe_unused]] static const bool hpvm_once = ({call}, true);"
                    ));
                });
            });
        }
    }
}
