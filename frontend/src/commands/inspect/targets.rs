//! Decides what to show at a pointer.
//!
//! A container shows its own storage, and the first pointer into a block shows all of the block.
//! Every other pointer refers to its target by offset, so each object is shown once.

use super::{
    leaf::{Leaf, Text},
    names::Name,
    reader::{Reader, is_char},
    snapshot::{Aim, Pointee, RegionId, Snapshot},
    value::{Group, Object, Pointer, Value},
};
use hpvm_format::{
    WORD,
    schema::{Kind, Role, TypeId},
    validate::Source,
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
    pub value: Value<'a>,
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
    snapshot: &'a Snapshot<'a>,
    shown: Vec<Option<Option<TypeId>>>,
    repeats_left: usize,
}

impl<'a> Targets<'a> {
    pub fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let repeats_left = SPARE_REPEATS + REPEATS_PER_BYTE * snapshot.image.bytes.len();
        Self { snapshot, shown: vec![None; snapshot.region_count()], repeats_left }
    }

    pub fn note_shown(&mut self, Shown(block, ty): Shown) {
        self.shown[block.0] = Some(ty);
    }

    /// The root is shown alone, even if it is a part of something larger.
    pub fn root(&mut self) -> Object {
        let (snapshot, aim) = (self.snapshot, self.snapshot.root());
        let region = aim.region.map(|id| (id, snapshot.region(id)));
        if let Some((id, region)) = region
            && (region.first, region.element, region.count) == (aim.at, aim.ty, 1)
        {
            self.note_shown(Shown(id, aim.ty));
        }
        let room_end = region.map_or(aim.at, |(_, region)| region.end());
        Object { ty: aim.ty.unwrap_or(TypeId::ROOT), at: aim.at, count: None, room_end }
    }

    pub fn follow(&mut self, reader: &mut Reader<'a>, pointer: Pointer) -> Followed<'a> {
        let aim = match self.snapshot.pointee(pointer.slot, pointer.target, pointer.role) {
            Pointee::Null => return Followed::Leaf(Leaf::Null),
            Pointee::Untracked(bits) => return Followed::Leaf(Leaf::Untracked(bits)),
            Pointee::Tracked(aim) => aim,
        };
        if let Some(text) = self.text(reader, pointer, aim) {
            return Followed::Leaf(Leaf::Text(text));
        }
        let link = Link {
            to: aim.at,
            count: pointer.count,
            is_weak: pointer.is_weak,
            is_reference: false,
        };
        let has_object = pointer.count != Some(0) && pointer.role != Role::End;
        let target = has_object.then(|| self.block(reader, aim, link)).flatten();
        Followed::Target(target.unwrap_or_else(|| self.reference(reader, aim, link, has_object)))
    }

    /// The blocks of objects that have not been shown. Overlays come first: an untyped block may
    /// hold objects that no pointer leads to, and they may point to other blocks.
    pub fn unshown(&self) -> Vec<RegionId> {
        let snapshot = self.snapshot;
        let is_unshown = |&id: &RegionId| {
            let region = snapshot.region(id);
            let is_object = |ty| !matches!(snapshot.schema()[ty].kind, Kind::Byte { .. });
            matches!(region.source, Source::Block { .. })
                && region.element.is_some_and(is_object)
                && region.count > 0
                && self.shown[id.0].is_none()
        };
        let ids = (snapshot.regions().len()..self.shown.len()).chain(0..snapshot.regions().len());
        ids.map(RegionId).filter(is_unshown).collect()
    }

    /// All of a block, unless it has been shown.
    pub fn whole(&mut self, reader: &mut Reader<'a>, id: RegionId) -> Option<Target<'a>> {
        let at = self.snapshot.region(id).first;
        self.block(reader, Aim { at, ty: None, region: Some(id) }, Link::default())
    }

    /// One object that is shown where its pointer is.
    pub fn single(&self, reader: &mut Reader<'a>, object: Object) -> Target<'a> {
        let value = match reader.of(object) {
            Value::Pointer(_) | Value::Owned(_) => Value::Group(Group::around(object)),
            value => value,
        };
        let (ty, link) =
            (self.snapshot.names.of(object.ty), Link { to: object.at, ..Link::default() });
        Target { ty, at: object.at, link, value, block: None }
    }

    fn may_repeat(&mut self, len: usize) -> bool {
        let may = len <= self.repeats_left;
        self.repeats_left -= if may { len } else { 0 };
        may
    }

    fn text(&mut self, reader: &mut Reader, pointer: Pointer, aim: Aim) -> Option<Text<'a>> {
        let snapshot = self.snapshot;
        let ty = pointer.target.filter(|&ty| pointer.is_string || is_char(snapshot, ty))?;
        let unit = Some(snapshot.schema()[ty].size).filter(|size| matches!(size, 1 | 2 | 4))?;
        let id = aim.region.filter(|_| pointer.role != Role::End)?;
        let region = snapshot.region(id);
        let room = region.end().checked_sub(aim.at)?;
        let len = pointer.count.map_or(room, |count| count.saturating_mul(unit).min(room));
        if len == 0 && !pointer.is_string {
            return None;
        }
        let is_whole_block = matches!(region.source, Source::Block { .. })
            && region.element.is_none_or(|element| element == ty)
            && len == region.len;
        let is_first = is_whole_block && self.shown[id.0].is_none();
        reader.spend(if is_first { len / WORD } else { 0 });
        let is_measured = is_first || pointer.count.is_some();
        // The search for a terminator must end with the allowance too.
        let len = if is_measured { len } else { len.min(self.repeats_left.saturating_add(unit)) };
        let bytes = snapshot.bytes(aim.at, len);
        let text = match pointer.count {
            Some(_) => Text::new(bytes, unit),
            None => Text::terminated(bytes, unit),
        };
        if !is_first && !self.may_repeat(text.bytes.len()) {
            self.repeats_left = 0;
            return None;
        }
        let text = match pointer.count {
            _ if pointer.is_string => text,
            Some(_) => Text::in_array(bytes)?,
            None if is_first => Text::in_array(bytes)?,
            None => Some(text).filter(|text| text.is_readable() && !self.is_binary(id, text))?,
        };
        if is_first {
            self.note_shown(Shown(id, Some(ty)));
        }
        Some(text)
    }

    /// A `char*` at a zero byte in something else than characters is no empty string.
    fn is_binary(&self, region: RegionId, text: &Text) -> bool {
        let element = self.snapshot.region(region).element;
        text.bytes.is_empty() && element.is_some_and(|ty| !is_char(self.snapshot, ty))
    }

    /// The target's block, unless it has been shown.
    fn block(&mut self, reader: &mut Reader<'a>, aim: Aim, link: Link) -> Option<Target<'a>> {
        let (snapshot, id) = (self.snapshot, aim.region?);
        let (region, shown) = (snapshot.region(id), self.shown[id.0]);
        if !matches!(region.source, Source::Block { .. }) {
            return None;
        }
        let size = |ty: TypeId| snapshot.schema()[ty].size;
        let is_byte = |ty| matches!(snapshot.schema()[ty].kind, Kind::Byte { .. });
        // Validation knows of no pointer in untyped bytes.
        let viewed = aim.ty.filter(|&ty| {
            region.element.is_none_or(|element| is_byte(element) && !is_byte(ty))
                && size(ty) > 0
                && !snapshot.checker.has_pointers(ty)
        });
        let (element, at, count, is_whole) = match viewed {
            None if shown.is_some() => return None,
            None => (region.element, region.first, region.count, true),
            Some(ty) => {
                let offset = aim.at.checked_sub(region.start)?;
                let tiles = offset.is_multiple_of(size(ty)) && region.len.is_multiple_of(size(ty));
                let count = link.count.unwrap_or(1);
                let len = count.saturating_mul(size(ty));
                match shown {
                    None if tiles => (viewed, region.start, region.len / size(ty), true),
                    Some(other) if tiles && other == viewed => return None,
                    _ if len <= region.len.saturating_sub(offset) && self.may_repeat(len) => {
                        (viewed, aim.at, count, false)
                    }
                    _ => return None,
                }
            }
        };
        let block = is_whole.then_some(Shown(id, element));
        let is_array = count != 1
            || (link.count.is_some()
                && element.is_none_or(|ty| !snapshot.checker.is_open_ended(ty)));
        let link = Link { count: link.count.filter(|&stated| stated != count), ..link };
        let Some(ty) = element else {
            let value = Value::Group(Group::of_bytes(snapshot.bytes(at, region.len)));
            return Some(Target { ty: format!("bytes[{count}]").into(), at, link, value, block });
        };
        let first = Object { ty, at, count: None, room_end: region.end() };
        if !is_array {
            return Some(Target { link, block, ..self.single(reader, first) });
        }
        let name = format!("{}[{count}]", snapshot.names.of(ty)).into();
        Some(Target { ty: name, at, link, value: reader.array(first, count), block })
    }

    /// A number or a string has no offset where it is shown, so it is repeated.
    fn reference(
        &mut self,
        reader: &mut Reader<'a>,
        aim: Aim,
        link: Link,
        has_object: bool,
    ) -> Target<'a> {
        let snapshot = self.snapshot;
        let room_end = aim.region.map_or(0, |id| snapshot.region(id).end());
        let is_there = |&ty: &TypeId| {
            has_object
                && link.count.unwrap_or(1) == 1
                && aim.at + snapshot.schema()[ty].size <= room_end
                && reader.is_leaf(ty)
        };
        let object =
            aim.ty.filter(is_there).map(|ty| Object { ty, at: aim.at, count: None, room_end });
        let leaf = match object.map(|object| reader.of(object)) {
            Some(Value::Leaf(leaf)) if self.may_repeat(leaf.weight()) => leaf,
            _ => Leaf::Elsewhere,
        };
        Target {
            ty: snapshot.names.of_target(aim.ty),
            at: aim.at,
            link: Link { is_reference: true, ..link },
            value: Value::Leaf(leaf),
            block: None,
        }
    }
}
