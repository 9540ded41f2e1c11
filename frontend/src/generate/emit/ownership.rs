//! The rows that tell `restore` who owns what. They follow a record's members.

use super::{emitter::Emitter, text::Text};
use crate::generate::{
    layout::{Release, Role},
    plan::{
        TypeId,
        ownership::{Basis, Freeing, Ownership, Part},
    },
};

fn basis(basis: Basis) -> &'static str {
    match basis {
        Basis::Presumed => "HPVM_DC_PRESUMED",
        Basis::Likely => "HPVM_DC_LIKELY",
        Basis::Seen => "HPVM_DC_SEEN",
        Basis::Stated => "HPVM_DC_STATED",
    }
}

fn freeing(freeing: &Freeing) -> &'static str {
    match freeing {
        Freeing::Unknown => "HPVM_DC_BY_ANY",
        Freeing::Known(Release::Delete) => "HPVM_DC_BY_DELETE",
        Freeing::Known(Release::DeleteArray) => "HPVM_DC_BY_DELETE_ARRAY",
        Freeing::Known(Release::OperatorDelete) => "HPVM_DC_BY_OPERATOR_DELETE",
        Freeing::Known(Release::Free) => "HPVM_DC_BY_FREE",
        Freeing::Known(Release::HpvmFree) => "HPVM_DC_BY_HPVM_FREE",
        Freeing::Known(Release::HpvmDelete) => "HPVM_DC_BY_HPVM_DELETE",
        Freeing::Functions { .. } => "HPVM_DC_BY_FUNCTION",
        Freeing::Deleter => "HPVM_DC_BY_DELETER",
    }
}

impl Emitter<'_> {
    /// Whether it is the type of a member that is stated, or seen, to be freed.
    pub(super) fn is_owning(&self, pointer: TypeId) -> bool {
        let owns = |own: &Ownership| {
            let part = own.part.as_ref().filter(|(_, basis)| *basis >= Basis::Seen);
            matches!(part, Some((Part::Owns(_) | Part::Shares(_) | Part::SharesArray(_), _)))
        };
        self.ownership.iter().any(|(&record, all)| {
            let mut members = self.plan[record].parts().into_iter().zip(all);
            members.any(|((_, ty), own)| ty == pointer && owns(own))
        })
    }

    /// Whether it is the type of a member that is stated to be a capacity.
    pub(super) fn is_capacity(&self, pointer: TypeId) -> bool {
        self.ownership.iter().any(|(&record, all)| {
            let is_it = |index: usize| {
                self.plan[record].parts().get(index).is_some_and(|&(_, ty)| ty == pointer)
            };
            all.iter()
                .any(|own| matches!(own.capacity, Some((index, Basis::Stated)) if is_it(index)))
        })
    }

    /// Whether it is the pointer of a `unique_ptr` whose deleter always calls `free`.
    pub(super) fn is_always_freed(&self, pointer: TypeId) -> bool {
        self.ownership.keys().map(|&id| &self.plan[id]).any(|owner| {
            let record = owner.layout.and_then(|layout| self.plan.program[layout].record());
            record.is_some_and(|own| own.always_frees)
                && owner.parts().iter().any(|&(_, ty)| ty == pointer)
        })
    }

    /// Defines `name`, whose `dc_members` are those that `members` writes.
    pub(super) fn members_with_ownership(
        &self,
        out: &mut Text,
        id: TypeId,
        name: &str,
        members: impl FnOnce(&mut Text),
    ) {
        let all = &self.ownership[&id];
        let rows: Vec<_> = all
            .iter()
            .enumerate()
            .map(|(index, own)| self.ownership_row(out, own, &format!("{name}_memory_{index}")))
            .collect();
        let count = rows.len();
        let fields =
            format!("hpvm_dc_member dc_members[{count}]; hpvm_dc_ownership dc_ownership[{count}];");
        out.nested(format_args!("static const struct {{ {fields} }} {name} = {{"), "};", |out| {
            out.nested("{", "},", members);
            out.nested("{", "}", |out| rows.iter().for_each(|row| out.line(row)));
        });
    }

    /// Defines the function `memory` first, if the row needs one.
    fn ownership_row(&self, out: &mut Text, own: &Ownership, memory: &str) -> String {
        let (part, how) = match own.part.as_ref().map(|(part, _)| part) {
            None => ("HPVM_DC_NO_PART", &Freeing::Unknown),
            Some(Part::Owns(how)) => ("HPVM_DC_OWNS", how),
            Some(Part::Borrows) => ("HPVM_DC_BORROWS", &Freeing::Unknown),
            Some(Part::Shares(how)) => ("HPVM_DC_SHARES", how),
            Some(Part::SharesArray(how)) => ("HPVM_DC_SHARES_ARRAY", how),
            Some(Part::UseCount) => ("HPVM_DC_USE_COUNT", &Freeing::Unknown),
        };
        let restores = || self.plan.roots.iter().any(|root| root.role == Role::Restore);
        let memory = match how {
            Freeing::Functions { release, allocate } if self.plan.program.is_c => {
                let parameters = "void* dc_block, size_t dc_size, size_t dc_align";
                out.block(format_args!("static void* {memory}({parameters})"), |out| {
                    out.line("(void)dc_align;");
                    out.block("if (dc_block == 0)", |out| {
                        out.line(format_args!("return {allocate}(dc_size);"))
                    });
                    out.line(format_args!("{release}(dc_block);"));
                    out.line("return 0;");
                });
                memory.into()
            }
            Freeing::Functions { release, allocate } if restores() => {
                format!("::hpvm::detail::function_memory<{allocate}, {release}>")
            }
            _ => self.null().into(),
        };
        let (capacity, capacity_basis) =
            own.capacity.map_or((0, Basis::Presumed), |(index, basis)| (index + 1, basis));
        let known_by = basis(own.part.as_ref().map_or(Basis::Presumed, |(_, basis)| *basis));
        let (how, capacity_basis) = (freeing(how), basis(capacity_basis));
        format!("{{{part}, {known_by}, {how}, {capacity_basis}, {capacity}, {memory}}},")
    }
}
