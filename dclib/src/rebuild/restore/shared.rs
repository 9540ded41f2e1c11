//! Finds which restored `shared_ptr`s share a control block, and what each of those owns.
#![forbid(unsafe_code)]

use super::{
    allocators::Chooser,
    controls::{Controls, Objects},
    copies::Copies,
    deleters,
    owners::Owners,
    source::Source,
};
use crate::base::{
    address::Address,
    error::{Code, Error, Result, TryGrow},
    os::prefetch,
};
use hpvm_format::{
    WORD,
    bits::{Ranks, Words},
    containers::shared::{self, Counts},
    image::{Class, Origin},
    schema::{Kind, TypeId},
};

/// The pointers that share one of the snapshot's control blocks.
#[derive(Clone, Copy)]
struct Group {
    /// One of their types.
    ty: TypeId,
    shared: u32,
    weak: u32,
    /// The first block that an owner among them leads to, or `NO_BLOCK`.
    block: u32,
}

const NO_BLOCK: u32 = u32::MAX;

/// A pointer to a control block in the new graph, and the number of its group.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Slot(Address, u32);

/// A pointer that has yet to be counted in its group.
#[derive(Clone, Copy)]
pub struct Sharer {
    number: u32,
    ty: TypeId,
    is_weak: bool,
}

#[derive(Default)]
pub struct Groups {
    /// Numbers the snapshot's control blocks. It is made when the first pointer is met.
    controls: Option<Ranks>,
    groups: Vec<Group>,
    slots: Vec<Slot>,
    /// A group, and another block that an aliasing pointer of it leads to.
    aliased: Vec<(u32, u32)>,
}

fn control_blocks<'a>(source: &Source<'a>) -> impl Iterator<Item = usize> + use<'a> {
    let is_control: Vec<_> = source.image.classes().map(Class::is_control).collect();
    let symbols = source.image.symbols();
    symbols.filter(move |own| is_control.get(own.class as usize) == Some(&true)).map(|own| own.slot)
}

impl Groups {
    /// For the `Shared` of type `ty` at `from`, whose copy is at `to`. It starts to load the group.
    #[inline(always)]
    pub fn meet(
        &mut self,
        source: &Source,
        (from, to): (usize, Address),
        ty: TypeId,
    ) -> Result<Option<Sharer>> {
        let control @ 1.. = source.image.target(from + shared::CONTROL) else { return Ok(None) };
        if self.controls.is_none() {
            self.number(source)?;
        }
        let number = self.controls.as_ref().and_then(|all| all.at_or_before(control));
        let number = number.ok_or_else(|| source.unsound())?;
        self.slots.try_push(Slot(to + shared::CONTROL, number as u32))?;
        prefetch(Address::of(self.groups.as_ptr().wrapping_add(number)));
        let is_weak = matches!(source.schema()[ty].kind, Kind::Shared { is_weak: true, .. });
        Ok(Some(Sharer { number: number as u32, ty, is_weak }))
    }

    /// Its object lies in `block`.
    #[inline(always)]
    pub fn count(
        &mut self,
        Sharer { number, ty, is_weak }: Sharer,
        block: Option<usize>,
    ) -> Result {
        let group = &mut self.groups[number as usize];
        group.ty = ty;
        if is_weak {
            group.weak += 1;
            return Ok(());
        }
        group.shared += 1;
        match block.map(|index| index as u32) {
            Some(block) if group.block == NO_BLOCK => group.block = block,
            Some(block) if group.block != block => self.aliased.try_push((number, block))?,
            _ => {}
        }
        Ok(())
    }

    #[cold]
    fn number(&mut self, source: &Source) -> Result {
        let (mut set, mut count, mut next) = (Words::new(source.image.objects_end())?, 0, 0);
        for at in control_blocks(source) {
            if at < next || !source.has(at, shared::CONTROL_SIZE) {
                return Err(source.unsound());
            }
            set.insert(at);
            (count, next) = (count + 1, at + WORD);
        }
        if count.max(source.blocks.list().len()) >= NO_BLOCK as usize {
            return Err(Error::new(
                Code::TooLarge,
                "cannot restore a graph of `shared_ptr`s with more than four billion objects; snapshot it in parts",
            ));
        }
        self.controls = Some(Ranks::new(set)?);
        self.groups
            .try_grow_to(count, Group { ty: TypeId::ROOT, shared: 0, weak: 0, block: NO_BLOCK })
    }

    /// Makes the control blocks, and points to them. Every `unique_ptr` has been met by now.
    #[inline]
    pub fn finish(
        self,
        chooser: Chooser,
        copies: &mut Copies,
        owners: Option<&Owners>,
    ) -> Result<Option<Controls>> {
        if self.slots.is_empty() { Ok(None) } else { self.make(chooser, copies, owners).map(Some) }
    }

    fn make(
        mut self,
        chooser: Chooser,
        copies: &mut Copies,
        owners: Option<&Owners>,
    ) -> Result<Controls> {
        let (source, plan) = (&copies.source, chooser.plan);
        let root = source.root_block();
        // An aliasing pointer may lead to something that has another owner. Otherwise, this says
        // whether the block is likely to have been made for its pointers.
        let fitness = |block: u32| {
            let origin = source.blocks.list().get(block as usize)?.origin_if_free()?;
            (Some(block as usize) != root)
                .then_some(matches!(origin, Origin::New | Origin::NewArray))
        };
        for &(number, block) in &self.aliased {
            let known = &mut self.groups[number as usize].block;
            *known = if fitness(block) > fitness(*known) { block } else { *known };
        }
        // By block.
        let mut claims = Vec::new();
        claims.try_grow_to(source.blocks.list().len(), 0_u8)?;
        for group in &self.groups {
            if let Some(count) = claims.get_mut(group.block as usize) {
                *count = count.saturating_add(1);
            }
        }
        let mut controls = Controls::new(self.groups.len(), plan.operators.single)?;
        for (number, (group, at)) in self.groups.iter().zip(control_blocks(source)).enumerate() {
            // A view may have reset all of its pointers.
            let (Kind::Shared { library, .. }, 1..) =
                (&plan.schema()[group.ty].kind, group.shared + group.weak)
            else {
                continue;
            };
            let library = *library;
            let pointer = plan.own_types.of(group.ty)?.revival;
            if pointer.raw().make_control.is_none() {
                return Err(unseen(&plan.schema().name(group.ty)));
            }
            let block = fitness(group.block).map(|_| group.block as usize);
            let objects =
                block.map(|index| objects_in(chooser, copies, owners, index, claims[index] > 1));
            let is_alive = group.shared > 0 || shared::is_alive(source.image, library, at);
            let counts = Counts::of(group.shared, group.weak, is_alive);
            controls.make(number, (pointer, library), counts, objects.transpose()?)?;
        }
        for Slot(slot, number) in self.slots {
            copies.memory.write(slot, controls.address(number as usize));
        }
        Ok(controls)
    }
}

#[inline]
fn objects_in(
    chooser: Chooser,
    copies: &Copies,
    owners: Option<&Owners>,
    index: usize,
    is_joint: bool,
) -> Result<Objects> {
    let (block, own_types) = (&copies.source.blocks.list()[index], &chooser.plan.own_types);
    let (mut destroy, mut fingerprint) = (None, 0);
    if let Some(ty) = block.element() {
        let own = own_types.of(ty)?;
        (destroy, fingerprint) =
            (own.revival.raw().destroy, own.ty.map_or(0, |ty| ty.fingerprint()));
        if destroy.is_none() && own_types.has_destructor(ty)? {
            return Err(unseen(&chooser.plan.schema().name(ty)));
        }
    }
    let (choice, _) = chooser.of_block(&copies.source, index, owners)?;
    let (len, count) = (copies.room(index), copies.source.count(block));
    let kind = deleters::Kind { len, choice, count, destroy, fingerprint };
    Ok(Objects { start: block.copy, kind, is_joint })
}

fn unseen(name: &str) -> Error {
    Error::new(
        Code::Unsupported,
        format!(
            "cannot restore the shared ownership of a `{name}`: the file that calls restore cannot name \
             or destroy one; include its definition there, outside any function, with a public destructor"
        ),
    )
}
