//! Decides what to show at a pointer.
//!
//! A container shows its own storage, and the first pointer into a block shows all of the block.
//! Every other pointer refers to its target by offset, so each object is shown once.

use super::{
    group::{Group, Item},
    items::{Items, is_char},
    leaf::{Excerpt, Leaf, is_readable},
    loaded::Loaded,
    names::Name,
};
use hpvm_format::{
    WORD,
    schema::{Kind, Role, TypeId},
    validate::Provenance,
    value::{Array, Location, Object, Pointee, Pointer, RegionId, Text},
};

/// How much may be shown again, as text is for each pointer to it.
const REPEATS_PER_BYTE: usize = 4;
const SPARE_REPEATS: usize = 1 << 20;

/// What is known of a value because a pointer leads to it.
#[derive(Clone, Copy, Default)]
pub struct Link {
    pub to: usize,
    /// The number of elements that the pointer states, if another number is shown.
    pub count: Option<usize>,
    pub is_weak: bool,
    /// The target is shown in another place.
    pub is_reference: bool,
}

pub struct Target<'a> {
    pub ty: Name,
    /// Where the value starts, which may be before the pointer's target.
    pub at: usize,
    pub link: Link,
    /// Neither a pointer nor an owner.
    pub item: Item<'a>,
    /// What counts as shown once this is.
    pub block: Option<Shown>,
}

/// A block, and the type that it is shown as.
#[derive(Clone, Copy)]
pub struct Shown(RegionId, Option<TypeId>);

pub enum Followed<'a> {
    /// Null, untracked, or text.
    Leaf(Leaf<'a>),
    Target(Target<'a>),
}

pub struct Targets<'a> {
    loaded: &'a Loaded<'a>,
    shown: Vec<Option<Option<TypeId>>>,
    repeats_left: usize,
}

impl<'a> Targets<'a> {
    pub fn new(loaded: &'a Loaded<'a>) -> Self {
        let repeats_left = SPARE_REPEATS + REPEATS_PER_BYTE * loaded.image().bytes.len();
        Self { loaded, shown: vec![None; loaded.regions.count()], repeats_left }
    }

    pub fn note_shown(&mut self, Shown(block, ty): Shown) {
        self.shown[block.0] = Some(ty);
    }

    /// The root is shown alone, even if it is a part of something larger.
    pub fn root(&mut self) -> Object {
        let Loaded { snapshot, regions, .. } = self.loaded;
        let Location { at, ty, region } = regions.root(snapshot);
        if let Some((id, region)) = region.map(|id| (id, regions.get(id)))
            && (region.first, region.element, region.count) == (at, ty, 1)
        {
            self.note_shown(Shown(id, ty));
        }
        snapshot.root()
    }

    pub fn follow(&mut self, items: &mut Items<'a>, pointer: Pointer) -> Followed<'a> {
        let to = match self.loaded.snapshot.pointee(pointer.slot, pointer.role) {
            Pointee::Null => return Followed::Leaf(Leaf::Null),
            Pointee::Untracked(bits) => return Followed::Leaf(Leaf::Untracked(bits)),
            Pointee::At(_) => self.loaded.target(pointer.slot, pointer.target, pointer.role),
        };
        if let Some(text) = self.text(items, pointer, to) {
            return Followed::Leaf(Leaf::Text(text));
        }
        let link =
            Link { to: to.at, count: pointer.count, is_weak: pointer.is_weak, is_reference: false };
        let has_object = pointer.count != Some(0) && pointer.role != Role::End;
        let target = has_object.then(|| self.block(items, to, link)).flatten();
        Followed::Target(target.unwrap_or_else(|| self.reference(items, to, link, has_object)))
    }

    /// The blocks of objects that have not been shown. Placed objects come first: an untyped block
    /// may hold objects that no pointer leads to, and they may point to other blocks.
    pub fn unshown(&self) -> Vec<RegionId> {
        let loaded = self.loaded;
        let is_unshown = |&id: &RegionId| {
            let region = loaded.regions.get(id);
            let is_object = |ty| !matches!(loaded.schema()[ty].kind, Kind::Byte { .. });
            matches!(region.provenance, Provenance::Block { .. })
                && region.element.is_some_and(is_object)
                && region.count > 0
                && self.shown[id.0].is_none()
        };
        let ids = (loaded.regions.allocations().len()..self.shown.len())
            .chain(0..loaded.regions.allocations().len());
        ids.map(RegionId).filter(is_unshown).collect()
    }

    /// All of a block, unless it has been shown.
    pub fn whole(&mut self, items: &mut Items<'a>, id: RegionId) -> Option<Target<'a>> {
        let at = self.loaded.regions.get(id).first;
        self.block(items, Location { at, ty: None, region: Some(id) }, Link::default())
    }

    /// One object that is shown where its pointer is.
    pub fn single(&self, items: &mut Items<'a>, object: Object) -> Target<'a> {
        let item = match items.of(object) {
            Item::Pointer(_) | Item::Owned(_) => Item::Group(Group::around(object)),
            item => item,
        };
        let (ty, link) =
            (self.loaded.names.of(object.ty), Link { to: object.at, ..Link::default() });
        Target { ty, at: object.at, link, item, block: None }
    }

    fn may_repeat(&mut self, len: usize) -> bool {
        let may = len <= self.repeats_left;
        self.repeats_left -= if may { len } else { 0 };
        may
    }

    fn text(&mut self, items: &mut Items, pointer: Pointer, to: Location) -> Option<Excerpt<'a>> {
        let loaded = self.loaded;
        let ty = pointer.target.filter(|&ty| pointer.is_string || is_char(loaded.schema(), ty))?;
        let unit = Some(loaded.schema()[ty].size).filter(|size| matches!(size, 1 | 2 | 4))?;
        let id = to.region.filter(|_| pointer.role != Role::End)?;
        let region = loaded.regions.get(id);
        let room = region.end().checked_sub(to.at)?;
        let len = pointer.count.map_or(room, |count| count.saturating_mul(unit).min(room));
        if len == 0 && !pointer.is_string {
            return None;
        }
        let is_whole_block = matches!(region.provenance, Provenance::Block { .. })
            && region.element.is_none_or(|element| element == ty)
            && len == region.len;
        let is_first = is_whole_block && self.shown[id.0].is_none();
        items.spend(if is_first { len / WORD } else { 0 });
        let is_measured = is_first || pointer.count.is_some();
        // The search for a terminator must end with the allowance too.
        let len = if is_measured { len } else { len.min(self.repeats_left.saturating_add(unit)) };
        let bytes = loaded.bytes(to.at, len);
        let text = match pointer.count {
            Some(_) => Text::new(bytes, unit),
            None => Text::terminated(bytes, unit),
        };
        if !is_first && !self.may_repeat(text.bytes().len()) {
            self.repeats_left = 0;
            return None;
        }
        let text = match pointer.count {
            _ if pointer.is_string => Excerpt::whole(text),
            Some(_) => Excerpt::of_array(bytes)?,
            None if is_first => Excerpt::of_array(bytes)?,
            None if is_readable(text) && !self.is_binary(id, text) => Excerpt::whole(text),
            None => return None,
        };
        if is_first {
            self.note_shown(Shown(id, Some(ty)));
        }
        Some(text)
    }

    /// A `char*` at a zero byte in something else than characters is no empty string.
    fn is_binary(&self, region: RegionId, text: Text) -> bool {
        let element = self.loaded.regions.get(region).element;
        text.bytes().is_empty() && element.is_some_and(|ty| !is_char(self.loaded.schema(), ty))
    }

    /// The target's block, unless it has been shown.
    fn block(&mut self, items: &mut Items<'a>, to: Location, link: Link) -> Option<Target<'a>> {
        let (loaded, id) = (self.loaded, to.region?);
        let (region, shown) = (loaded.regions.get(id), self.shown[id.0]);
        if !matches!(region.provenance, Provenance::Block { .. }) {
            return None;
        }
        let size = |ty: TypeId| loaded.schema()[ty].size;
        let is_byte = |ty| matches!(loaded.schema()[ty].kind, Kind::Byte { .. });
        // Validation knows of no pointer in untyped bytes.
        let viewed = to.ty.filter(|&ty| {
            region.element.is_none_or(|element| is_byte(element) && !is_byte(ty))
                && size(ty) > 0
                && !loaded.snapshot.checker().has_pointers(ty)
        });
        let (element, at, count, is_whole) = match viewed {
            None if shown.is_some() => return None,
            None => (region.element, region.first, region.count, true),
            Some(ty) => {
                let offset = to.at.checked_sub(region.start)?;
                let tiles = offset.is_multiple_of(size(ty)) && region.len.is_multiple_of(size(ty));
                let count = link.count.unwrap_or(1);
                let len = count.saturating_mul(size(ty));
                match shown {
                    None if tiles => (viewed, region.start, region.len / size(ty), true),
                    Some(other) if tiles && other == viewed => return None,
                    _ if len <= region.len.saturating_sub(offset) && self.may_repeat(len) => {
                        (viewed, to.at, count, false)
                    }
                    _ => return None,
                }
            }
        };
        let block = is_whole.then_some(Shown(id, element));
        let is_array = count != 1
            || (link.count.is_some()
                && element.is_none_or(|ty| !loaded.snapshot.checker().is_open_ended(ty)));
        let link = Link { count: link.count.filter(|&stated| stated != count), ..link };
        let Some(ty) = element else {
            let item = Item::Group(Group::of_bytes(loaded.bytes(at, region.len)));
            return Some(Target { ty: format!("bytes[{count}]").into(), at, link, item, block });
        };
        let first = Object::new(ty, at, region.end());
        if !is_array {
            return Some(Target { link, block, ..self.single(items, first) });
        }
        let name = format!("{}[{count}]", loaded.names.of(ty)).into();
        Some(Target { ty: name, at, link, item: items.array(Array { first, len: count }), block })
    }

    /// A number or a string has no offset where it is shown, so it is repeated.
    fn reference(
        &mut self,
        items: &mut Items<'a>,
        to: Location,
        link: Link,
        has_object: bool,
    ) -> Target<'a> {
        let loaded = self.loaded;
        let room_end = to.region.map_or(0, |id| loaded.regions.get(id).end());
        let is_there = |&ty: &TypeId| {
            has_object
                && link.count.unwrap_or(1) == 1
                && to.at + loaded.schema()[ty].size <= room_end
                && items.is_leaf(ty)
        };
        let object = to.ty.filter(is_there).map(|ty| Object::new(ty, to.at, room_end));
        let leaf = match object.map(|object| items.of(object)) {
            Some(Item::Leaf(leaf)) if self.may_repeat(leaf.weight()) => leaf,
            _ => Leaf::Elsewhere,
        };
        Target {
            ty: loaded.names.of_target(to.ty),
            at: to.at,
            link: Link { is_reference: true, ..link },
            item: Item::Leaf(leaf),
            block: None,
        }
    }
}
