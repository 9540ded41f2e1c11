//! Chooses for each region the allocator that its owner will free it with.
#![forbid(unsafe_code)]

use super::{
    allocation::{Allocator, Choice},
    copies::Copies,
    owners::{Claim, EmptyArray, Owners},
    plan::Plan,
    regions::{Region, RegionKind},
    source::Source,
    steps::Storage,
};
use crate::{
    base::error::{Code, Error, Result},
    heap::{Contents, DEFAULT_ALIGN},
    types::ownership::Release,
};
use hpvm_format::{
    WORD,
    containers::Part,
    image::Origin,
    schema::{self, Container, Kind, Shape, TypeId},
};

#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub plan: &'a Plan,
    /// The caller frees this block, so how it is allocated is not the sender's to say.
    pub root: Option<usize>,
}

/// What the choice for a block goes by.
#[derive(Clone, Copy)]
struct Objects {
    element: Option<TypeId>,
    is_single: bool,
    align: usize,
}

/// By `Part`.
pub fn of_storage(
    plan: &Plan,
    &Storage { container, element, .. }: &Storage,
) -> Result<[Choice; 3]> {
    let choice = |part, align: usize| {
        Ok::<_, Error>(Choice::new(storage_allocator(plan, container, part, align)?, align, false))
    };
    let align = plan.schema()[element].align;
    Ok([
        choice(Part::Elements, align)?,
        choice(Part::Node, align.max(WORD))?,
        choice(Part::Index, WORD)?,
    ])
}

fn storage_allocator(
    plan: &Plan,
    container: TypeId,
    part: Part,
    align: usize,
) -> Result<Allocator> {
    let (element, kind) = match plan.schema()[container].kind {
        Kind::Container(Container { shape: Shape::Unique, element, .. }) => {
            return object_allocator(plan, Some(element));
        }
        Kind::Container(Container { element, allocator, .. })
        | Kind::Storage { element, allocator } => (element, allocator),
        _ => return Err(Error::internal("storage has no container")),
    };
    match kind {
        schema::Allocator::New => object_allocator(plan, None),
        schema::Allocator::Tracked => {
            let own = if part == Part::Elements { plan.own_types.of(element)?.ty } else { None };
            // Nodes cannot be named, and pass for what `operator new` gives.
            let untagged = Contents::New { align: align.max(DEFAULT_ALIGN), is_array: false };
            Ok(Allocator::Heap(own.and_then(|ty| ty.tag()).map_or(untagged, Contents::Storage)))
        }
        schema::Allocator::Other => {
            let memory = plan.own_types.of(container)?.revival.memory();
            memory.map(Allocator::Function).ok_or_else(|| {
                Error::new(
                    Code::Unsupported,
                    format!(
                        "cannot restore a container of `{}`: its allocator has state, or the file that \
                         calls restore does not see the class that holds it; use an allocator without \
                         state, or include the class's definition there",
                        plan.schema().name(element)
                    ),
                )
            })
        }
    }
}

/// As `new` would allocate it.
fn object_allocator(plan: &Plan, ty: Option<TypeId>) -> Result<Allocator> {
    let own = ty.map(|ty| plan.own_types.of(ty)).transpose()?.and_then(|own| own.revival.memory());
    let global = plan.operators.single.map_or(Allocator::Malloc, Allocator::New);
    Ok(own.map_or(global, Allocator::Function))
}

impl<'a> Chooser<'a> {
    pub fn new(plan: &'a Plan, root: Option<usize>) -> Self {
        Self { plan, root }
    }

    /// Gives the choice for the root's block.
    #[inline]
    pub fn copy_blocks(
        self,
        copies: &mut Copies,
        owners: Option<&mut Owners>,
    ) -> Result<Option<Choice>> {
        let mut of_root = None;
        for index in 0..copies.source.blocks.list().len() {
            let (source, owners) = (&copies.source, owners.as_deref());
            let (block, (choice, count)) =
                (&source.blocks.list()[index], self.of_block(source, index, owners)?);
            let mut spare = owners.map_or(0, |owners| owners.spare(index));
            if spare > 0 && self.may_have_spare(&choice, block.element())? {
                copies.spare.try_reserve(1)?;
                copies.spare.insert(index, spare);
            } else {
                spare = 0;
            }
            let bytes = &source.image.bytes[block.start..block.end()];
            copies.source.blocks.get_mut(index).copy =
                copies.allocations.add(&choice, (bytes, spare), count)?;
            if Some(index) == self.root {
                of_root = Some(choice);
            }
        }
        for array in owners.into_iter().flat_map(Owners::empty_arrays) {
            self.allocate_empty(array, copies)?;
        }
        Ok(of_root)
    }

    /// Also gives how many elements the block has.
    #[inline(always)]
    pub fn of_block(
        self,
        source: &Source,
        index: usize,
        owners: Option<&Owners>,
    ) -> Result<(Choice, usize)> {
        let claim = owners.and_then(|owners| owners.claim(index));
        self.choose(source, &source.blocks.list()[index], Some(index) == self.root, claim)
    }

    #[inline(always)]
    pub fn choose(
        self,
        source: &Source,
        block: &Region,
        is_root: bool,
        mut claim: Option<Claim>,
    ) -> Result<(Choice, usize)> {
        let RegionKind::Block { mut origin, mut extra_align, .. } = block.kind else {
            return Err(source.unsound());
        };
        let (element, count) = (block.element(), source.count(block));
        if is_root {
            let is_kept = self.plan.root_info.keeps_origin
                && matches!(origin, Origin::Heap | Origin::Objects);
            (origin, extra_align, claim) = (if is_kept { origin } else { Origin::New }, 0, None);
        }
        // Nearly every block is one object, and is like the last of its type.
        let is_usual =
            count == 1 && extra_align == 0 && origin != Origin::Literal && claim.is_none();
        let last = element.filter(|_| is_usual).map(|ty| &self.plan.choices[ty.index()]);
        if let Some((_, choice)) = last.and_then(|last| last.get()).filter(|own| own.0 == origin) {
            return Ok((choice, count));
        }
        let chosen = self.choose_anew(source, block, (origin, extra_align), claim)?;
        last.inspect(|last| last.set(Some((origin, chosen.0))));
        Ok(chosen)
    }

    #[inline(never)]
    fn choose_anew(
        self,
        source: &Source,
        block: &Region,
        (origin, extra_align): (Origin, u8),
        claim: Option<Claim>,
    ) -> Result<(Choice, usize)> {
        let (mut element, mut count) = (block.element(), source.count(block));
        if let (None, Some(Claim { release: Release::DeleteArray, element: Some(ty), .. })) =
            (element, claim)
        {
            (element, count) = (Some(ty), block.len / self.plan.schema()[ty].size.max(1));
        }
        let mut objects = self.objects(element, count == 1);
        // `delete` passes on the type's alignment, whatever the original's was.
        if !claim.is_some_and(|own| matches!(own.release, Release::Delete | Release::DeleteArray)) {
            objects.align = objects.align.max(1 << extra_align);
        }
        let choice = match claim {
            Some(claim) => self.for_release(claim.release, objects)?,
            None if origin == Origin::Literal
                && may_be_shared_text(source, block, objects.align) =>
            {
                Choice::new(Allocator::Literal, objects.align, false)
            }
            None => self.for_origin(origin, objects)?,
        };
        Ok((choice, count))
    }

    fn objects(self, element: Option<TypeId>, is_single: bool) -> Objects {
        Objects { element, is_single, align: element.map_or(1, |ty| self.plan.schema()[ty].align) }
    }

    /// It stays null if its elements could not be left as zeros.
    fn allocate_empty(self, array: &mut EmptyArray, copies: &mut Copies) -> Result {
        let Claim { release, element, .. } = array.claim;
        let choice = self.for_release(release, self.objects(element, false))?;
        if self.may_have_spare(&choice, element)? {
            array.copy = copies.allocations.add(&choice, (&[], array.len), 0)?;
        } else {
            array.len = 0;
        }
        Ok(())
    }

    /// Not if the program takes every element of the block for a constructed one.
    fn may_have_spare(self, choice: &Choice, element: Option<TypeId>) -> Result<bool> {
        let is_literal = matches!(choice.allocator, Allocator::Literal);
        let Some(ty) = element else { return Ok(!is_literal) };
        let is_typed = matches!(choice.allocator, Allocator::Heap(Contents::Objects(_)));
        Ok(!(is_literal
            || choice.has_cookie
            || self.plan.stored.checker.is_polymorphic(ty)
            || (is_typed && self.plan.own_types.has_destructor(ty)?)))
    }

    /// For objects that will be freed this way.
    fn for_release(self, release: Release, objects: Objects) -> Result<Choice> {
        let allocator = match release {
            Release::Delete => {
                object_allocator(self.plan, objects.element.filter(|_| objects.is_single))?
            }
            Release::OperatorDelete => object_allocator(self.plan, None)?,
            Release::Free => Allocator::Malloc,
            Release::Function(memory) => Allocator::Function(
                memory.ok_or_else(|| Error::internal("a pool has no functions"))?,
            ),
            Release::DeleteArray => return self.for_origin(Origin::NewArray, objects),
            Release::HpvmFree => return self.for_origin(Origin::Heap, objects),
            Release::HpvmDelete => return self.for_origin(Origin::Objects, objects),
        };
        Ok(Choice::new(allocator, objects.align, false))
    }

    fn for_origin(self, origin: Origin, objects: Objects) -> Result<Choice> {
        let (Objects { element, align, .. }, own_types) = (objects, &self.plan.own_types);
        let untyped = Contents::Untyped { align: align.max(DEFAULT_ALIGN) };
        let own = || element.map(|ty| own_types.of(ty)).transpose();
        let allocator = match origin {
            Origin::Heap | Origin::Placement => Allocator::Heap(untyped),
            Origin::Objects => {
                let tag = own()?.and_then(|own| own.ty?.tag());
                Allocator::Heap(tag.map_or(untyped, Contents::Objects))
            }
            _ if element.is_some_and(|ty| self.plan.stored.checker.is_open_ended(ty)) => {
                Allocator::Malloc
            }
            Origin::New => object_allocator(self.plan, element.filter(|_| objects.is_single))?,
            Origin::Literal | Origin::Outside | Origin::NewArray => {
                let has_cookie = element.map_or(Ok(false), |ty| own_types.has_destructor(ty))?;
                let is_array =
                    origin == Origin::NewArray || has_cookie || self.is_likely_new(element)?;
                let own = own()?.and_then(|own| own.revival.array_memory());
                match own.or(self.plan.operators.array.filter(|_| is_array)) {
                    Some(array) => {
                        return Ok(Choice::new(Allocator::Function(array), align, has_cookie));
                    }
                    None => Allocator::Malloc,
                }
            }
        };
        Ok(Choice::new(allocator, align, false))
    }

    /// For plain data off the tracked heap, where `new[]` and `malloc` look the same. Only a memory
    /// checker minds which frees it, unless `new` is on the tracked heap, and then it was `malloc`.
    fn is_likely_new(self, element: Option<TypeId>) -> Result<bool> {
        let is_text = element.is_none_or(|ty| self.plan.schema()[ty].size == 1);
        Ok(!is_text
            && !self.plan.is_new_tracked()
            && self.plan.own_types.has_destructor(TypeId::ROOT)?)
    }
}

/// Whether a literal can go into the pool, where nothing may change it.
fn may_be_shared_text(source: &Source, block: &Region, align: usize) -> bool {
    let is_text = |ty| matches!(source.schema()[ty].kind, Kind::Byte { .. } | Kind::Integer { .. });
    let later = &source.placed[source.placed.partition_point(|own| own.start < block.start)..];
    block.element().is_none_or(is_text)
        && align <= WORD
        && later.first().is_none_or(|own| own.start >= block.end())
        && !(block.start..block.end()).contains(&(source.image.header.root as usize))
}
