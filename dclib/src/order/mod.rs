//! Puts sets, maps and hash tables in the order that this process's own functions give their keys.
//!
//! A hash may have a seed for each process, a comparison may read a global, and a key may be an address.
//!
//! | module | does |
//! | --- | --- |
//! | `functions` | keeps the hashes and comparisons that generated code has registered |
//! | `plan` | matches them with a snapshot's types |
//! | `judge` | works out the order that one container must have |
//! | `arrays` | moves the elements of flat sets and maps |
//! | `settle` | finds a graph's containers, and does the above until all agree |
//!
//! The functions here take that to a snapshot, or to a graph that has been restored from one.
#![allow(unsafe_code)]

#[forbid(unsafe_code)]
mod arrays;
pub mod functions;
#[forbid(unsafe_code)]
mod judge;
#[forbid(unsafe_code)]
mod plan;
#[forbid(unsafe_code)]
mod settle;

pub use arrays::Moves;
pub use judge::{Sender, Stage};
pub use plan::Reader;

use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        error::{Code, Error, Result},
        program::{ProgramMemory, ProgramMemoryMut},
        snapshot::SnapshotMut,
    },
    types::{
        stored::StoredSchema,
        tables::{Member, Root, Type},
        vtables,
    },
};
use hpvm_format::{
    header::Header,
    image::Image,
    migrate::Reordering,
    schema::{TypeId, is_same},
    validate::Trust,
};
use plan::{Ordered, Plan};
use settle::{Objects, Settled};
use std::rc::Rc;

impl Objects for SnapshotMut<'_> {
    fn image(&self) -> Image<'_> {
        SnapshotMut::image(self)
    }

    fn address(&self, offset: usize) -> Result<Address> {
        Ok(self.start() + offset)
    }

    fn snapshot(&self) -> Option<Address> {
        Some(self.start())
    }
}

/// A snapshot's objects, wherever `address` says that each lies.
struct Elsewhere<'a, F>(&'a Image<'a>, F);

impl<F: Fn(usize) -> Result<Address>> Objects for Elsewhere<'_, F> {
    fn image(&self) -> Image<'_> {
        self.0.clone()
    }

    fn address(&self, offset: usize) -> Result<Address> {
        self.1(offset)
    }

    fn snapshot(&self) -> Option<Address> {
        None
    }
}

fn settle_by(plan: &Plan, snapshot: &mut SnapshotMut, how: (Sender, Stage)) -> Result<Settled> {
    assert!(snapshot.base() == snapshot.start());
    // SAFETY: it is relocated for where it lies, and no other thread changes it. The search for the
    // containers checks their links.
    settle::settle(plan, snapshot, unsafe { ProgramMemoryMut::new() }, how)
}

fn settle_at_rest(plan: &Plan, snapshot: &mut SnapshotMut, sender: Sender) -> Result<Vec<Moves>> {
    vtables::relocate(snapshot, snapshot.start())?;
    let settled = settle_by(plan, snapshot, (sender, Stage::Unbuilt))?;
    snapshot.relocate_without_vtables(Address::NULL).map(|()| settled.moves)
}

/// For a snapshot that is relocated for where it lies. Gives whether anything had to be written.
#[inline(always)]
pub fn settle(snapshot: &mut SnapshotMut, reader: Reader, how: (Sender, Stage)) -> Result<bool> {
    if !reader.may_have_keys(snapshot.fixed_header()) {
        return Ok(false);
    }
    let plan = Plan::of(&snapshot.image(), reader)?;
    plan.map_or(Ok(false), |plan| Ok(settle_by(&plan, snapshot, how)?.has_changed))
}

/// For one that is at rest, and stays so.
pub fn settle_unused(snapshot: &mut SnapshotMut, reader: Reader, sender: Sender) -> Result {
    let plan = Plan::of(&snapshot.image(), reader)?;
    plan.map_or(Ok(()), |plan| settle_at_rest(&plan, snapshot, sender).map(drop))
}

/// For one that has just been migrated and validated, and is at rest. These types of containers have other
/// keys or functions than they had.
pub fn settle_migrated(
    snapshot: &mut SnapshotMut,
    (root, trust): (Root, Trust),
    unordered: &[(TypeId, Reordering)],
) -> Result {
    let stored = StoredSchema::of(&snapshot.image())?;
    let plan = Plan::new(&stored, Reader::of(root), Some(unordered))?;
    let lacks_function =
        |id: TypeId| plan.as_ref().is_none_or(|own| own.containers[id.index()].is_none());
    if let Some(&(id, _)) =
        unordered.iter().find(|&&(id, how)| how.is_required && lacks_function(id))
    {
        return Err(Error::new(
            Code::WrongType,
            format!(
                "cannot migrate: a `{}` must be put in a new order, and generated code cannot call its hash or \
                 comparison; keep its type and its keys as they were, or see what hetero-dc reports of it",
                stored.checker.schema().name(id)
            ),
        ));
    }
    plan.map_or(Ok(()), |plan| settle_at_rest(&plan, snapshot, Sender::Validated(trust)).map(drop))
}

/// For one that has just been written. Only flat containers whose keys hold addresses have yet to be sorted.
#[inline(always)]
pub fn settle_written(buffer: &mut Buffer, root: Root) -> Result<Vec<Moves>> {
    #[inline(never)]
    fn sort(buffer: &mut Buffer, root: Root) -> Result<Vec<Moves>> {
        let mut snapshot = buffer.snapshot()?;
        let plan =
            Plan::of(&snapshot.image(), Reader::of(root))?.filter(|plan| plan.concerns_writer);
        plan.map_or(Ok(Vec::new()), |plan| settle_at_rest(&plan, &mut snapshot, Sender::Writer))
    }
    if functions::any_concerns_writer() { sort(buffer, root) } else { Ok(Vec::new()) }
}

/// Whether `settle_restored` may ask for an address.
#[inline(always)]
pub fn may_have_keys(header: &Header, root: Root) -> bool {
    Reader::of(root).may_have_keys(header)
}

/// For a graph that has been made of `image`. `address` gives each offset's place in `memory`.
pub fn settle_restored(
    image: &Image,
    root: Root,
    address: impl Fn(usize) -> Result<Address>,
    (memory, stage): (ProgramMemoryMut, Stage),
) -> Result<bool> {
    let Some(plan) = Plan::of(image, Reader::of(root))? else { return Ok(false) };
    Ok(settle::settle(&plan, &Elsewhere(image, address), memory, (Sender::Own, stage))?.has_changed)
}

/// Whether a reader will link the tables with this type of header again, whatever their hashes.
pub fn can_relink(image: &Image, root: Root, header: Type) -> Result<bool> {
    let header = header.in_schema()?;
    let Some(plan) = Plan::of(image, Reader::of(root))? else { return Ok(false) };
    let mut tables = plan.containers.iter().flatten();
    let is_header = |member: Member| member.ty.in_schema().is_ok_and(|own| is_same(own, header));
    let is_its = |own: &Ordered| own.keys.ty().members().any(is_header);
    Ok(image.header.untracked == 0 && tables.any(is_its))
}

/// A copy that is relocated for where it lies.
fn usable_copy(image: &Image) -> Result<Buffer> {
    let mut copy = Buffer::copy_of(image)?;
    let start = copy.bytes();
    vtables::relocate(&mut copy.snapshot()?, start).map(|()| copy)
}

fn in_place<'a>(image: &'a Image) -> impl Objects + use<'a> {
    let start = Address::of(image.bytes.as_ptr());
    Elsewhere(image, move |offset| Ok(start + offset))
}

/// Refuses a snapshot that `settle` would change, and leaves it alone.
#[inline(always)]
pub fn check(image: &Image, reader: Reader) -> Result {
    #[inline(never)]
    fn check_any(image: &Image, reader: Reader) -> Result {
        let Some(plan) = Plan::of(image, reader)? else { return Ok(()) };
        let is_usable =
            image.header.base == image.bytes.as_ptr() as u64 && vtables::are_own(image)?;
        let copy = (!is_usable).then(|| usable_copy(image)).transpose()?;
        let image = copy.as_ref().map_or(Ok(image.clone()), Buffer::image)?;
        // SAFETY: it is relocated for where it lies. The search for the containers checks their links.
        settle::check(&plan, &in_place(&image), unsafe { ProgramMemory::new() })
    }
    if reader.may_have_keys(&image.header) { check_any(image, reader) } else { Ok(()) }
}

/// Refuses a snapshot that would need `settle` again at another address.
pub fn check_movable(image: &Image) -> Result {
    let may_hash =
        |plan: &Rc<Plan>| plan.containers.iter().flatten().any(Ordered::hashes_addresses);
    let Some(plan) = Plan::of(image, Reader::ANY)?.filter(may_hash) else { return Ok(()) };
    let copies = [usable_copy(image)?, usable_copy(image)?];
    let [first, second] = [copies[0].image()?, copies[1].image()?];
    // SAFETY: as in `check`.
    let memory = unsafe { ProgramMemory::new() };
    settle::check_hashes(&plan, [&in_place(&first), &in_place(&second)], memory)
}
