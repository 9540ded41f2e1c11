//! Walks the values from the root with a stack of its own, and tells a format what it meets.

use super::{
    group::{Child, Group, Item, Label},
    items::Items,
    leaf::Leaf,
    loaded::Loaded,
    names::Name,
    targets::{Followed, Link, Target, Targets},
};
use hpvm_format::{
    schema::{Kind, TypeId},
    value::{Object, RegionId},
};
use std::io;

/// Text may have this many characters for each element that a list may have.
const CHARACTERS_PER_ELEMENT: usize = 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub elements: usize,
    pub depth: usize,
}

/// What comes before a value.
pub struct Head {
    pub label: Label,
    /// `None` where it says nothing: for a leaf in its own place, a map's entry, and storage.
    pub ty: Option<Name>,
    /// Its offset, if a pointer leads there.
    pub at: Option<usize>,
    /// If a pointer stands in this place.
    pub link: Option<Link>,
}

pub trait Sink {
    fn leaf(&mut self, head: &Head, leaf: &Leaf) -> io::Result<()>;
    /// Its parts follow, and then `close`.
    fn open(&mut self, head: &Head, group: &Group) -> io::Result<()>;
    fn close(&mut self, left_out: usize) -> io::Result<()>;
}

struct Frame<'a> {
    group: Group<'a>,
    /// How many of its parts are shown.
    limit: usize,
    /// The offset that the innermost record around its parts has been given.
    anchor: Option<usize>,
}

pub struct Tree<'a> {
    loaded: &'a Loaded<'a>,
    items: Items<'a>,
    targets: Targets<'a>,
    /// In order.
    pointed_to: &'a [(usize, TypeId)],
    limits: Limits,
    root: Object,
    stack: Vec<Frame<'a>>,
    /// Whether the limits have hidden a block, or something that may hold pointers.
    has_gaps: bool,
}

impl<'a> Tree<'a> {
    pub fn new(loaded: &'a Loaded<'a>, pointed_to: &'a [(usize, TypeId)], limits: Limits) -> Self {
        let (items, mut targets) = (Items::new(loaded), Targets::new(loaded));
        let root = targets.root();
        Self {
            loaded,
            items,
            targets,
            pointed_to,
            limits,
            root,
            stack: Vec::new(),
            has_gaps: false,
        }
    }

    /// Whether values are left out that no limit of the user's excludes.
    pub fn is_exhausted(&self) -> bool {
        self.items.is_exhausted()
    }

    pub fn walk(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        let item = self.items.of(self.root);
        self.visit(sink, Child { label: Label::Root, object: Some(self.root), item })?;
        self.drain(sink)
    }

    /// After `walk`, the blocks that it has not come to, if the limits are not the reason.
    pub fn others(&self) -> Option<Vec<RegionId>> {
        (!self.has_gaps).then(|| self.targets.unshown()).filter(|blocks| !blocks.is_empty())
    }

    /// Gives them as one list.
    pub fn walk_others(&mut self, sink: &mut dyn Sink, blocks: &[RegionId]) -> io::Result<()> {
        let ty = Some("objects that no pointer from the root leads to".into());
        sink.open(
            &Head { label: Label::Root, ty, at: None, link: None },
            &Group::list(blocks.len()),
        )?;
        let (mut blocks, mut index) = (blocks.iter(), 0);
        while index < self.limits.elements
            && !self.is_exhausted()
            && let Some(&id) = blocks.next()
        {
            if let Some(target) = self.targets.whole(&mut self.items, id) {
                self.target(sink, Label::Index(index), None, target)?;
                self.drain(sink)?;
                index += 1;
            }
        }
        sink.close(blocks.len())
    }

    fn drain(&mut self, sink: &mut dyn Sink) -> io::Result<()> {
        while let Some(Frame { group, limit, .. }) = self.stack.last_mut() {
            if group.next < *limit && !self.items.is_exhausted() {
                let mut child = self.items.next_in(group);
                // Only a forged schema puts anything else there, and the formats rely on that.
                if group.is_flat && !matches!(child.item, Item::Leaf(_)) {
                    child.item = Item::Leaf(Leaf::Null);
                }
                self.visit(sink, child)?;
            } else {
                self.has_gaps |= group.next < group.len && !group.is_flat;
                sink.close(group.len - group.next)?;
                self.stack.pop();
            }
        }
        Ok(())
    }

    fn visit(&mut self, sink: &mut dyn Sink, child: Child<'a>) -> io::Result<()> {
        let Child { label, object, item } = child;
        let head = Head { label, ty: None, at: None, link: None };
        let target = match item {
            Item::Leaf(leaf) => return self.leaf(sink, &head, leaf),
            Item::Group(group) => return self.in_place(sink, head, object, group),
            Item::Owned(object) => self.targets.single(&mut self.items, object),
            Item::Pointer(pointer) => match self.targets.follow(&mut self.items, pointer) {
                Followed::Leaf(leaf) => return self.leaf(sink, &head, leaf),
                Followed::Target(target) => target,
            },
        };
        self.target(sink, head.label, Some(target.link), target)
    }

    fn target(
        &mut self,
        sink: &mut dyn Sink,
        label: Label,
        link: Option<Link>,
        target: Target<'a>,
    ) -> io::Result<()> {
        let Target { ty, at, item, block, .. } = target;
        let head = Head { label, ty: Some(ty), at: Some(at), link };
        // A block that is too deep here may be shown at another pointer.
        if let Some(block) = block.filter(|_| self.has_room() || !matches!(item, Item::Group(_))) {
            self.targets.note_shown(block);
        }
        match item {
            Item::Group(group) => self.open(sink, &head, group),
            Item::Leaf(leaf) => self.leaf(sink, &head, leaf),
            Item::Pointer(_) | Item::Owned(_) => self.leaf(sink, &head, Leaf::Elsewhere),
        }
    }

    fn in_place(
        &mut self,
        sink: &mut dyn Sink,
        mut head: Head,
        object: Option<Object>,
        group: Group<'a>,
    ) -> io::Result<()> {
        if let Some(object) = object {
            let is_root = (object.at, object.ty) == (self.root.at, self.root.ty);
            let is_storage = matches!(
                self.loaded.schema()[object.ty].kind,
                Kind::Container(_) | Kind::Storage { .. }
            );
            head.ty = (!group.is_entry() && !is_storage).then(|| self.loaded.names.of(object.ty));
            head.at = (is_root || self.is_pointed_to(object, &group)).then_some(object.at);
            // The root may be a part of something that it points to.
            if is_root && !matches!(head.label, Label::Root) {
                head.link = Some(Link { to: object.at, is_reference: true, ..Link::default() });
                return self.leaf(sink, &head, Leaf::Elsewhere);
            }
        }
        self.open(sink, &head, group)
    }

    /// A pointer to a base or to a first field has another type than the record that it leads to.
    fn is_pointed_to(&self, Object { at, ty, .. }: Object, group: &Group) -> bool {
        let first = self.pointed_to.partition_point(|&(target, _)| target < at);
        let is_outermost = self.stack.last().is_none_or(|frame| frame.anchor != Some(at));
        self.pointed_to.get(first).is_some_and(|&(target, _)| target == at)
            && ((group.is_record() && is_outermost)
                || self.pointed_to.binary_search(&(at, ty)).is_ok())
    }

    fn has_room(&self) -> bool {
        self.stack.len() < self.limits.depth
    }

    fn leaf(&mut self, sink: &mut dyn Sink, head: &Head, leaf: Leaf) -> io::Result<()> {
        let leaf = leaf.shortened(self.limits.elements.saturating_mul(CHARACTERS_PER_ELEMENT));
        self.items.spend(1 + leaf.weight());
        sink.leaf(head, &leaf)
    }

    fn open(&mut self, sink: &mut dyn Sink, head: &Head, group: Group<'a>) -> io::Result<()> {
        sink.open(head, &group)?;
        let limit = match (self.has_room(), group.is_record()) {
            (false, _) => 0,
            (true, true) => group.len,
            (true, false) => group.len.min(self.limits.elements),
        };
        self.has_gaps |= !self.has_room();
        let outer = self.stack.last().and_then(|frame| frame.anchor);
        let anchor = head.at.filter(|_| group.is_record()).or(outer);
        self.stack.push(Frame { group, limit, anchor });
        Ok(())
    }
}
