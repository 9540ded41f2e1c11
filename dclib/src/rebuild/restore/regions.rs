//! Copies each region to memory from the allocator that its owner will free it with.
#![forbid(unsafe_code)]

use super::{
    allocation::{Allocations, Allocator, Operators},
    copies::Copies,
    own_types::OwnTypes,
    owners::{Claim, EmptyArray, Owners},
    surveyed::{Surveyed, lost},
};
use crate::{
    base::error::{Code, Error, Result},
    heap::{Contents, DEFAULT_ALIGN},
    types::ownership::Release,
};
use hpvm_format::{
    WORD,
    image::Origin,
    schema::{self, Container, Kind, Role, Shape, TypeId},
    validate::{Part, Provenance, Region},
};

struct Chooser<'a, 'b> {
    snapshot: Surveyed<'a>,
    own_types: &'b mut OwnTypes<'a>,
    operators: Operators,
    is_new_tracked: Option<bool>,
}

pub fn copy<'a>(
    snapshot: Surveyed<'a>,
    own_types: &mut OwnTypes<'a>,
    owners: &Owners,
    operators: Operators,
) -> Result<Copies<'a>> {
    let mut chooser = Chooser { snapshot, own_types, operators, is_new_tracked: None };
    let mut allocations =
        Allocations::with_capacity(snapshot.survey.regions.len() + owners.empty_arrays().len())?;
    let root = snapshot.lone_root()?;
    for (index, region) in snapshot.survey.regions.iter().enumerate() {
        let wish = (owners.claim(index), owners.spare(index));
        chooser.copy_region(region, Some(index) == root, wish, &mut allocations)?;
    }
    for &array in owners.empty_arrays() {
        chooser.allocate_empty(array, &mut allocations)?;
    }
    Ok(Copies::new(snapshot.survey, allocations))
}

impl Chooser<'_, '_> {
    /// The caller frees a root that is a block of its own, so how it is allocated is not the
    /// sender's to say.
    fn copy_region(
        &mut self,
        region: &Region,
        is_lone_root: bool,
        (claim, mut spare): (Option<Claim>, usize),
        to: &mut Allocations,
    ) -> Result {
        let (schema, mut region) = (self.snapshot.checker.schema(), *region);
        let mut align = region.element.map_or(1, |ty| schema[ty].align);
        let (allocator, has_cookie) = match region.provenance {
            Provenance::Owned { container, part, .. } => {
                align = if part == Part::Elements { align } else { align.max(WORD) };
                (self.allocator_of_storage(container, part, align)?, false)
            }
            // Its block may be listed as bytes.
            Provenance::Block { owner: Some((Role::ArrayOwner, ty)), .. } => {
                (region.element, region.count, align) =
                    (Some(ty), region.len / schema[ty].size.max(1), schema[ty].align);
                self.allocator_of_block(&region, Origin::NewArray, align)?
            }
            Provenance::Block { origin, extra_align, owner: None } if !is_lone_root => {
                let listed_as_bytes = region.element.is_none();
                let is_array = |claim: &Claim| matches!(claim.release, Release::DeleteArray);
                if let Some(ty) =
                    claim.filter(|own| listed_as_bytes && is_array(own)).and_then(|own| own.element)
                {
                    (region.element, region.count, align) =
                        (Some(ty), region.len / schema[ty].size.max(1), schema[ty].align);
                }
                match claim {
                    // `delete` passes on the type's alignment, whatever the original's was.
                    Some(Claim { release, .. }) => {
                        if !matches!(release, Release::Delete | Release::DeleteArray) {
                            align = align.max(1 << extra_align);
                        }
                        self.allocator_for(release, &region, align)?
                    }
                    None => {
                        align = align.max(1 << extra_align);
                        self.allocator_of_block(&region, origin, align)?
                    }
                }
            }
            Provenance::Block {
                origin: origin @ (Origin::Heap | Origin::Objects),
                owner: None,
                ..
            } if self.snapshot.root_info.keeps_origin => {
                self.allocator_of_block(&region, origin, align)?
            }
            Provenance::Block { .. } => self.allocator_of_block(&region, Origin::New, align)?,
        };
        let bytes = &self.snapshot.image.bytes[region.start..region.end()];
        if spare > 0 && !self.may_have_spare(allocator, has_cookie, region.element)? {
            spare = 0;
        }
        to.add(allocator, (bytes, spare), align, has_cookie.then_some(region.count))
    }

    /// It stays null if its elements could not be left as zeros.
    fn allocate_empty(
        &mut self,
        EmptyArray { claim, len }: EmptyArray,
        to: &mut Allocations,
    ) -> Result {
        let align = claim.element.map_or(1, |ty| self.snapshot.checker.schema()[ty].align);
        let provenance = Provenance::Block { origin: Origin::Outside, extra_align: 0, owner: None };
        let element = claim.element;
        let region = Region {
            start: 0,
            len: 0,
            element,
            first: 0,
            count: 0,
            provenance,
            block: 0,
            found: 0,
        };
        let (allocator, has_cookie) = self.allocator_for(claim.release, &region, align)?;
        if self.may_have_spare(allocator, has_cookie, element)? {
            return to.add(allocator, (&[], len), align, None);
        }
        to.add_nothing();
        Ok(())
    }

    /// Not if the program takes every element of the block for a constructed one.
    fn may_have_spare(
        &mut self,
        allocator: Allocator,
        has_cookie: bool,
        element: Option<TypeId>,
    ) -> Result<bool> {
        let Some(ty) = element else { return Ok(true) };
        let is_typed = matches!(allocator, Allocator::Heap(Contents::Objects(_)));
        Ok(!(has_cookie
            || self.snapshot.checker.is_polymorphic(ty)
            || (is_typed && self.own_types.has_destructor(ty)?)))
    }

    /// Like `allocator_of_block`, for one that will be freed this way.
    fn allocator_for(
        &mut self,
        release: Release,
        region: &Region,
        align: usize,
    ) -> Result<(Allocator, bool)> {
        let allocator = match release {
            Release::Delete => {
                self.allocator_of_object(region.element.filter(|_| region.count == 1))?
            }
            Release::OperatorDelete => self.allocator_of_object(None)?,
            Release::Free => Allocator::Malloc,
            Release::Function(memory) => Allocator::Function(memory.ok_or_else(lost)?),
            Release::DeleteArray => {
                return self.allocator_of_block(region, Origin::NewArray, align);
            }
            Release::HpvmFree => return self.allocator_of_block(region, Origin::Heap, align),
            Release::HpvmDelete => return self.allocator_of_block(region, Origin::Objects, align),
        };
        Ok((allocator, false))
    }

    /// As `new` would allocate it.
    fn allocator_of_object(&mut self, ty: Option<TypeId>) -> Result<Allocator> {
        let own =
            ty.map(|ty| self.own_types.of(ty)).transpose()?.and_then(|own| own.revival.memory());
        Ok(own.or(self.operators.single).map_or(Allocator::Malloc, Allocator::Function))
    }

    fn allocator_of_storage(
        &mut self,
        container: TypeId,
        part: Part,
        align: usize,
    ) -> Result<Allocator> {
        let (element, kind) = match self.snapshot.checker.schema()[container].kind {
            Kind::Container(Container { shape: Shape::Unique, element, .. }) => {
                return self.allocator_of_object(Some(element));
            }
            Kind::Container(Container { element, allocator, .. })
            | Kind::Storage { element, allocator } => (element, allocator),
            _ => return Err(lost()),
        };
        match kind {
            schema::Allocator::New => self.allocator_of_object(None),
            schema::Allocator::Tracked => {
                let own = if part == Part::Elements { self.own_types.of(element)?.ty } else { None };
                // Nodes cannot be named, and pass for what `operator new` gives.
                let untagged = Contents::New { align: align.max(DEFAULT_ALIGN), is_array: false };
                Ok(Allocator::Heap(own.and_then(|ty| ty.tag()).map_or(untagged, Contents::Storage)))
            }
            schema::Allocator::Other => self.own_types.of(container)?.revival.memory().map(Allocator::Function).ok_or_else(|| {
                Error::new(
                    Code::Unsupported,
                    format!(
                        "cannot restore a container of `{}`: its allocator has state, or the file that \
                         calls restore does not see the class that holds it; use an allocator without \
                         state, or include the class's definition there",
                        self.snapshot.checker.schema().name(element)
                    ),
                )
            }),
        }
    }

    /// Also gives whether `new[]` would keep the count.
    fn allocator_of_block(
        &mut self,
        region: &Region,
        origin: Origin,
        align: usize,
    ) -> Result<(Allocator, bool)> {
        let untyped = Contents::Untyped { align: align.max(DEFAULT_ALIGN) };
        let schema = self.snapshot.checker.schema();
        let is_text = region
            .element
            .is_none_or(|ty| matches!(schema[ty].kind, Kind::Byte { .. } | Kind::Integer { .. }));
        let is_flexible = region.element.is_some_and(|ty| self.snapshot.checker.is_open_ended(ty));
        let allocator = match origin {
            Origin::Heap | Origin::Placement => Allocator::Heap(untyped),
            Origin::Objects => {
                let own = region
                    .element
                    .map(|ty| self.own_types.of(ty))
                    .transpose()?
                    .and_then(|own| own.ty);
                Allocator::Heap(own.and_then(|ty| ty.tag()).map_or(untyped, Contents::Objects))
            }
            Origin::Literal
                if is_text
                    && align <= WORD
                    && !self.has_placed_object(region)
                    && !(region.start..region.end())
                        .contains(&(self.snapshot.image.header.root as usize)) =>
            {
                Allocator::Literal
            }
            _ if is_flexible => Allocator::Malloc,
            Origin::New => {
                self.allocator_of_object(region.element.filter(|_| region.count == 1))?
            }
            Origin::Literal | Origin::Outside | Origin::NewArray => {
                let has_cookie =
                    region.element.map_or(Ok(false), |ty| self.own_types.has_destructor(ty))?;
                let is_array =
                    origin == Origin::NewArray || has_cookie || self.is_likely_new(region)?;
                let own = region
                    .element
                    .map(|ty| self.own_types.of(ty))
                    .transpose()?
                    .and_then(|own| own.revival.array_memory());
                match own.or(self.operators.array.filter(|_| is_array)) {
                    Some(array) => return Ok((Allocator::Function(array), has_cookie)),
                    None => Allocator::Malloc,
                }
            }
        };
        Ok((allocator, false))
    }

    /// For plain data off the tracked heap, where `new[]` and `malloc` look the same. Only a memory
    /// checker minds which frees it, unless `new` is on the tracked heap, and then it was `malloc`.
    fn is_likely_new(&mut self, region: &Region) -> Result<bool> {
        let is_text = region.element.is_none_or(|ty| self.snapshot.checker.schema()[ty].size == 1);
        Ok(!is_text
            && !*self.is_new_tracked.get_or_insert_with(|| self.operators.are_tracked())
            && self.own_types.has_destructor(TypeId::ROOT)?)
    }

    fn has_placed_object(&self, region: &Region) -> bool {
        let placed = &self.snapshot.survey.placed;
        placed[placed.partition_point(|placed| placed.start < region.start)..]
            .first()
            .is_some_and(|placed| placed.start < region.end())
    }
}
