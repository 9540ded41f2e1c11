//! The owned objects that await their visit, and an order for them that suits the cache.

use crate::{
    Result, WORD,
    containers::Objects,
    header::BYTES_PER_BITMAP_WORD,
    refusal::{filled, push},
    schema::TypeId,
};
use std::num::NonZeroU8;

/// A small snapshot stays in the cache in any order.
const MIN_STACKED: usize = 256;

/// Objects of one type at even distances.
#[derive(Clone, Copy)]
pub(super) struct Series {
    pub ty: TypeId,
    pub at: usize,
    pub count: usize,
    /// From each to the next, if they lie in nodes. Zero for an array.
    pub stride: usize,
}

/// Stands for a type that a `unique_ptr` owns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(NonZeroU8);

/// Gives the first types their tags.
#[derive(Default)]
pub(super) struct Tags(Vec<TypeId>);

impl Tags {
    pub fn tag(&mut self, ty: TypeId) -> Option<Tag> {
        let index = self.0.iter().position(|&own| own == ty).unwrap_or(self.0.len());
        let tag = NonZeroU8::new(u8::try_from(index + 1).ok()?)?;
        if index == self.0.len() {
            self.0.push(ty);
        }
        Some(Tag(tag))
    }

    #[inline(always)]
    pub fn type_of(&self, tag: Tag) -> TypeId {
        self.0[usize::from(tag.0.get()) - 1]
    }
}

/// Most wait on a stack. But following a large tree's links would miss the cache at each node, so
/// those are marked where they lie, and met by one sweep over the snapshot.
#[derive(Default)]
pub(super) struct Unvisited {
    stack: Vec<Series>,
    /// For each word, the tag of an object that starts there, or zero.
    tags: Vec<u8>,
    tagged: usize,
    /// The words before this one have been swept.
    swept: usize,
    /// How many objects with a tag have taken the stack.
    stacked: usize,
}

impl Unvisited {
    #[inline(always)]
    pub fn add_array(&mut self, Objects { ty, at, count }: Objects) -> Result {
        push(&mut self.stack, Series { ty, at, count, stride: 0 })
    }

    /// A container's nodes mostly lie side by side, and then take one entry.
    #[inline(always)]
    pub fn add_node(&mut self, ty: TypeId, at: usize, stride: usize) -> Result {
        match self.stack.last_mut() {
            Some(last)
                if (last.ty, last.stride) == (ty, stride)
                    && last.at + last.count * stride == at =>
            {
                last.count += 1;
                Ok(())
            }
            _ => push(&mut self.stack, Series { ty, at, count: 1, stride }),
        }
    }

    /// For a claimed object, which starts a word.
    #[inline(always)]
    pub fn add_tagged(&mut self, ty: TypeId, tag: Tag, at: usize, objects_end: usize) -> Result {
        match self.tags.get_mut(at / WORD) {
            Some(own) if at / WORD >= self.swept => {
                (*own, self.tagged) = (tag.0.get(), self.tagged + 1);
                Ok(())
            }
            _ => self.stack_tagged(ty, at, objects_end),
        }
    }

    #[inline(never)]
    fn stack_tagged(&mut self, ty: TypeId, at: usize, objects_end: usize) -> Result {
        // A sweep takes time for each word, so it begins only when many objects have turned up.
        self.stacked += 1;
        if self.stacked == MIN_STACKED + objects_end / BYTES_PER_BITMAP_WORD / 4 {
            self.tags = filled(objects_end / WORD, 0)?;
        }
        self.add_array(Objects { ty, at, count: 1 })
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Series> {
        self.stack.pop()
    }

    #[inline(always)]
    pub fn has_tagged(&self) -> bool {
        self.tagged > 0
    }

    /// The offset and tag of the first that is marked.
    #[inline(always)]
    pub fn sweep(&mut self) -> Option<(usize, Tag)> {
        self.tagged = self.tagged.checked_sub(1)?;
        let mut rest = (self.swept..).zip(&self.tags[self.swept..]);
        let (word, tag) = rest.find_map(|(word, &tag)| Some((word, NonZeroU8::new(tag)?)))?;
        self.swept = word + 1;
        Some((word * WORD, Tag(tag)))
    }
}
