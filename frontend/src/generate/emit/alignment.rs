//! What libdclib is told of storage that may be better aligned than its elements need.

use super::emitter::Emitter;
use crate::generate::{
    layout::{LayoutId, Role, Spelling},
    plan::{Container, ContainerShape, Kind, Memory, TypeId},
};

impl Emitter<'_> {
    /// For a pointer, a bit for each alignment that the program allocates its target's type with.
    pub(super) fn target_alignments(&self, id: TypeId) -> u64 {
        let program = self.plan.program;
        let target = self.plan[id].pointee().and_then(|own| self.plan[own].layout);
        let alignments =
            |own: LayoutId| program.aligned_allocations.get(&program[own].names.stable);
        target.and_then(alignments).copied().unwrap_or(0)
    }

    /// The function that tells of its allocator's alignment, if there can be one.
    pub(super) fn promise(&self, id: TypeId) -> Option<String> {
        let (plan, program) = (self.plan, self.plan.program);
        // A program that only reads need not have the allocator's code.
        let mut writers =
            plan.roots.iter().filter(|root| !matches!(root.role, Role::Read | Role::Restore));
        (plan.has_own_allocator(id) && writers.any(|root| root.reached.contains(&id)))
            .then_some(())?;
        let (container, offset) = plan.ids().find_map(|outer| {
            let (offset, _) = plan[outer].parts().into_iter().find(|&(_, part)| part == id)?;
            Some((plan[outer].layout?, offset))
        })?;
        let allocator = program[container].record()?.type_arguments().last()?;
        let code = program.allocator_code.get(&allocator)?;
        let asked = code.is_harmless.then(|| self.probe(id, (container, offset), allocator));
        asked.flatten().or_else(|| {
            let named = code.named_alignments;
            (named != 0).then(|| format!("::hpvm::detail::named_alignments<{named}>"))
        })
    }

    /// The function that takes blocks from the allocator. The header lies at `offset` in `container`.
    fn probe(
        &self,
        id: TypeId,
        (container, offset): (LayoutId, u64),
        allocator: LayoutId,
    ) -> Option<String> {
        let (plan, program) = (self.plan, self.plan.program);
        let Kind::Container(Container { shape, element, .. }) = plan[id].kind else { return None };
        let is_for_arrays = matches!(
            shape,
            ContainerShape::Vector
                | ContainerShape::String
                | ContainerShape::Deque
                | ContainerShape::BitVector
        );
        if plan[id].memory == Memory::Stateful {
            let container = self.alias(container)?;
            return Some(format!(
                "::hpvm::detail::promise_of_object<{container}, {offset}, {is_for_arrays}>"
            ));
        }
        let name = self.alias(container).map(|alias| format!("{alias}::allocator_type")).or_else(
            || {
                // A local type's place is taken by one of the same alignment.
                let spelling =
                    program[allocator].names.spelling.as_ref().filter(|own| !own.is_private)?;
                let piece = format!("::hpvm::detail::Piece<{}>", plan[element].align);
                let replace =
                    |text: String, &local| text.replace(&Spelling::placeholder(local), &piece);
                let is_template = !spelling.locals.contains(&allocator);
                is_template.then(|| spelling.locals.iter().fold(spelling.text.clone(), replace))
            },
        )?;
        Some(format!("::hpvm::detail::promise_of_type<{name}, {is_for_arrays}>"))
    }
}
