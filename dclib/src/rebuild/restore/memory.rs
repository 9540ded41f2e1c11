//! Allocates each region the way that its owner will free it.

use super::Restorer;
use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
        literals,
    },
    heap::{self, Contents, DEFAULT_ALIGN},
};
use hpvm_format::{
    WORD,
    image::Origin,
    schema::{Allocator, Container, Kind, Role, Shape, TypeId},
    validate::{Part, Region, Source},
};
use std::ffi::c_void;

pub type Memory = unsafe extern "C" fn(*mut c_void, usize, usize) -> *mut c_void;

/// The caller's `new` and `new[]`. In C it has none.
#[derive(Clone, Copy)]
pub struct Operators {
    pub single: Option<Memory>,
    pub array: Option<Memory>,
}

impl Operators {
    /// Whether the program is linked with `dclib-new`.
    fn are_tracked(self) -> bool {
        // SAFETY: it frees what it has just allocated.
        self.array.is_some_and(|memory| unsafe {
            let probe = memory(std::ptr::null_mut(), 1, 1);
            let is_tracked = heap::Slot::containing(Address::of(probe)).is_some();
            if !probe.is_null() {
                memory(probe, 1, 1);
            }
            is_tracked
        })
    }
}

#[derive(Clone, Copy)]
enum Way {
    Function(Memory),
    Malloc,
    Heap(Contents),
    /// Constant text, which is shared and never freed.
    Literal,
}

/// The copy of one region.
#[derive(Clone, Copy)]
pub struct Piece {
    pub start: Address,
    pub len: usize,
    align: u32,
    /// The bytes of `new[]`'s own before the start.
    cookie: u32,
    way: Way,
}

// SAFETY: it is the description of an allocation, which any thread may free.
unsafe impl Send for Piece {}

impl Piece {
    /// # Safety
    /// Nothing uses it afterwards.
    pub unsafe fn release(&self) {
        let (block, size) =
            (Address(self.start.0 - self.cookie as usize), self.len + self.cookie as usize);
        // SAFETY: it was allocated this way.
        unsafe {
            match self.way {
                Way::Function(memory) => drop(memory(block.pointer(), size, self.align as usize)),
                Way::Malloc => libc::free(block.pointer()),
                Way::Heap(_) => drop(heap::free(block)),
                Way::Literal => {}
            }
        }
    }

    fn allocate(way: Way, bytes: &[u8], align: usize, count: Option<usize>) -> Result<Self> {
        let cookie = if count.is_some() { align.max(WORD) } else { 0 };
        let size = cookie + bytes.len();
        // SAFETY: they allocate. The cookie ends with the count, and the bytes follow it.
        unsafe {
            let block = match way {
                Way::Function(memory) => Address::of(memory(std::ptr::null_mut(), size, align)),
                Way::Malloc if align <= DEFAULT_ALIGN => Address::of(libc::malloc(size.max(1))),
                Way::Malloc => Address::of(libc::memalign(align, size.max(1))),
                Way::Heap(contents) => {
                    heap::allocate(size, align, contents, false).unwrap_or_default()
                }
                Way::Literal => {
                    return Ok(Self {
                        start: literals::keep(bytes)?,
                        len: size,
                        align: 1,
                        cookie: 0,
                        way,
                    });
                }
            };
            if block.is_null() {
                return Err(Error::OUT_OF_MEMORY);
            }
            let start = block + cookie;
            count.into_iter().for_each(|count| Address(start.0 - WORD).write(count));
            start.pointer::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(Self { start, len: bytes.len(), align: align as u32, cookie: cookie as u32, way })
        }
    }
}

impl Restorer<'_> {
    /// The caller frees a root that is a block of its own, so how it is allocated is not the
    /// sender's to say.
    pub(super) fn copy_region(&mut self, region: &Region, is_lone_root: bool) -> Result<Piece> {
        let (schema, mut region) = (self.checker.schema(), *region);
        let mut align = region.element.map_or(1, |ty| schema[ty].align);
        let (way, has_cookie) = match region.source {
            Source::Owned { container, part, .. } => {
                align = if part == Part::Elements { align } else { align.max(WORD) };
                (self.way_of_storage(container, part, align)?, false)
            }
            // Its block may be listed as bytes.
            Source::Block { owner: Some((Role::ArrayOwner, ty)), .. } => {
                (region.element, region.count, align) =
                    (Some(ty), region.len / schema[ty].size.max(1), schema[ty].align);
                self.way_of_block(&region, Origin::NewArray, align)?
            }
            Source::Block { origin, extra_align, owner: None } if !is_lone_root => {
                align = align.max(1 << extra_align);
                self.way_of_block(&region, origin, align)?
            }
            Source::Block {
                origin: origin @ (Origin::Heap | Origin::Objects),
                owner: None,
                ..
            } if self.described.keeps_origin => self.way_of_block(&region, origin, align)?,
            Source::Block { .. } => self.way_of_block(&region, Origin::New, align)?,
        };
        let bytes = &self.image.bytes[region.start..region.end()];
        Piece::allocate(way, bytes, align, has_cookie.then_some(region.count))
    }

    /// As `new` would allocate it.
    fn way_of_object(&mut self, ty: Option<TypeId>) -> Result<Way> {
        let own =
            ty.map(|ty| self.own_types.of(ty)).transpose()?.and_then(|own| own.revival.memory);
        Ok(own.or(self.operators.single).map_or(Way::Malloc, Way::Function))
    }

    fn way_of_storage(&mut self, container: TypeId, part: Part, align: usize) -> Result<Way> {
        let (element, allocator) = match self.checker.schema()[container].kind {
            Kind::Container(Container { shape: Shape::Unique, element, .. }) => {
                return self.way_of_object(Some(element));
            }
            Kind::Container(Container { element, allocator, .. })
            | Kind::Storage { element, allocator } => (element, allocator),
            _ => return Err(super::lost()),
        };
        match allocator {
            Allocator::New => self.way_of_object(None),
            Allocator::Tracked => {
                let own = if part == Part::Elements { self.own_types.of(element)?.ty } else { None };
                // Nodes cannot be named, and pass for what `operator new` gives.
                let untagged = Contents::New { align: align.max(DEFAULT_ALIGN), is_array: false };
                Ok(Way::Heap(own.and_then(|ty| ty.tag()).map_or(untagged, Contents::Storage)))
            }
            Allocator::Other => self.own_types.of(container)?.revival.memory.map(Way::Function).ok_or_else(|| {
                Error::new(
                    Code::Unsupported,
                    format!(
                        "cannot restore a container of `{}`: its allocator has state, or the file that \
                         calls restore does not see the class that holds it; use an allocator without \
                         state, or include the class's definition there",
                        self.checker.schema().name(element)
                    ),
                )
            }),
        }
    }

    pub(super) fn has_destructor(&mut self, ty: TypeId) -> Result<bool> {
        Ok(match self.own_types.of(ty)?.revival.destruction {
            abi::HPVM_DC_UNNAMED => self.checker.has_containers(ty),
            known => known == abi::HPVM_DC_NONTRIVIAL,
        })
    }

    /// Also gives whether `new[]` would keep the count.
    fn way_of_block(
        &mut self,
        region: &Region,
        origin: Origin,
        align: usize,
    ) -> Result<(Way, bool)> {
        let untyped = Contents::Untyped { align: align.max(DEFAULT_ALIGN) };
        let schema = self.checker.schema();
        let is_text = region
            .element
            .is_none_or(|ty| matches!(schema[ty].kind, Kind::Byte { .. } | Kind::Integer { .. }));
        let is_flexible = region.element.is_some_and(|ty| self.checker.is_open_ended(ty));
        let way = match origin {
            Origin::Heap | Origin::Overlay => Way::Heap(untyped),
            Origin::Objects => {
                let own = region
                    .element
                    .map(|ty| self.own_types.of(ty))
                    .transpose()?
                    .and_then(|own| own.ty);
                Way::Heap(own.and_then(|ty| ty.tag()).map_or(untyped, Contents::Objects))
            }
            Origin::Literal
                if is_text
                    && align <= WORD
                    && !self.has_overlay(region)
                    && !(region.start..region.end())
                        .contains(&(self.image.header.root as usize)) =>
            {
                Way::Literal
            }
            _ if is_flexible => Way::Malloc,
            Origin::New => self.way_of_object(region.element.filter(|_| region.count == 1))?,
            Origin::Literal | Origin::Outside | Origin::NewArray => {
                let has_cookie = region.element.map_or(Ok(false), |ty| self.has_destructor(ty))?;
                let is_array =
                    origin == Origin::NewArray || has_cookie || self.is_likely_new(region)?;
                let own = region
                    .element
                    .map(|ty| self.own_types.of(ty))
                    .transpose()?
                    .and_then(|own| own.revival.array_memory);
                match own.or(self.operators.array.filter(|_| is_array)) {
                    Some(array) => return Ok((Way::Function(array), has_cookie)),
                    None => Way::Malloc,
                }
            }
        };
        Ok((way, false))
    }

    /// For plain data off the tracked heap, where `new[]` and `malloc` look the same. Only a memory
    /// checker minds which frees it, unless `new` is on the tracked heap, and then it was `malloc`.
    fn is_likely_new(&mut self, region: &Region) -> Result<bool> {
        let is_text = region.element.is_none_or(|ty| self.checker.schema()[ty].size == 1);
        Ok(!is_text
            && !*self.is_new_tracked.get_or_insert_with(|| self.operators.are_tracked())
            && self.has_destructor(TypeId::ROOT)?)
    }

    fn has_overlay(&self, region: &Region) -> bool {
        let overlays = &self.survey.overlays;
        overlays[overlays.partition_point(|overlay| overlay.start < region.start)..]
            .first()
            .is_some_and(|overlay| overlay.start < region.end())
    }
}
