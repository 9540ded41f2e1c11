//! Where a container's elements lie in a snapshot that may not have been validated.

use super::memory::{Position, Read};
use crate::{WORD, header, image::Image};

#[derive(Clone, Copy, Debug)]
pub enum Contents {
    /// Characters of `unit` bytes each, without the terminator.
    Text {
        first: usize,
        length: usize,
        unit: usize,
    },
    /// From the lowest bit of the first byte.
    Bits {
        first: usize,
        count: usize,
    },
    /// What a smart pointer owns, if it is not null.
    Object(Option<usize>),
    Elements(Elements),
}

/// Elements that lie side by side. There is at least one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first: usize,
    pub count: usize,
}

/// The elements that have not been visited yet, in the order of iteration.
#[derive(Clone, Copy, Debug)]
pub struct Elements {
    left: usize,
    size: usize,
    next: Next,
}

#[derive(Clone, Copy, Debug)]
enum Next {
    Array(usize),
    /// `entry` points to a chunk of `room` elements, of which the first `skipped` are not live.
    Chunk {
        entry: usize,
        skipped: usize,
        room: usize,
    },
    Node {
        node: usize,
        element_offset: usize,
        after: fn(&Image, usize) -> usize,
    },
}

/// Whether so many items lie among the snapshot's objects.
fn fits(image: &Image, first: usize, count: usize, size: usize) -> bool {
    let room = image.objects_end().checked_sub(first).filter(|_| first >= header::SIZE);
    count == 0 || room.zip(count.checked_mul(size)).is_some_and(|(room, len)| len <= room)
}

impl Contents {
    pub(super) fn text(image: &Image, first: usize, length: usize, unit: usize) -> Option<Self> {
        fits(image, first, length, unit).then_some(Self::Text { first, length, unit })
    }

    pub(super) fn bits(image: &Image, first: usize, count: usize) -> Option<Self> {
        fits(image, first, count.div_ceil(8), 1).then_some(Self::Bits { first, count })
    }

    pub(super) fn object(image: &Image, at: usize, size: usize) -> Option<Self> {
        (at == 0 || fits(image, at, 1, size)).then_some(Self::Object(at.non_null()))
    }

    /// An array of `len` bytes.
    pub(super) fn array(image: &Image, first: usize, len: usize, size: usize) -> Option<Self> {
        (len.is_multiple_of(size) && fits(image, first, len, 1)).then_some(())?;
        Self::elements(image, len / size, size, Next::Array(first))
    }

    pub(super) fn chunks(
        image: &Image,
        (entry, skipped, room): (usize, usize, usize),
        count: usize,
        size: usize,
    ) -> Option<Self> {
        (skipped < room && entry <= image.objects_end()).then_some(())?;
        Self::elements(image, count, size, Next::Chunk { entry, skipped, room })
    }

    /// `after` gives the node that follows one.
    pub(super) fn nodes(
        image: &Image,
        (node, element_offset): (usize, usize),
        after: fn(&Image, usize) -> usize,
        count: usize,
        size: usize,
    ) -> Option<Self> {
        Self::elements(image, count, size, Next::Node { node, element_offset, after })
    }

    fn elements(image: &Image, left: usize, size: usize, next: Next) -> Option<Self> {
        fits(image, header::SIZE, left, size).then_some(Self::Elements(Elements {
            left,
            size,
            next,
        }))
    }
}

impl Elements {
    pub fn len(&self) -> usize {
        self.left
    }

    pub fn is_empty(&self) -> bool {
        self.left == 0
    }

    /// `None` at the end, and where a link leads out of the snapshot. Then some are left.
    pub fn next_run(&mut self, image: &Image) -> Option<Run> {
        let run = match self.next {
            _ if self.left == 0 => return None,
            Next::Array(first) => Run { first, count: self.left },
            Next::Chunk { entry, skipped, room } => Run {
                first: Read::target(image, entry)
                    .non_null()?
                    .checked_add(skipped.checked_mul(self.size)?)?,
                count: self.left.min(room - skipped),
            },
            Next::Node { node, element_offset, .. } => {
                Run { first: node.non_null()? + element_offset, count: 1 }
            }
        };
        fits(image, run.first, run.count, self.size).then_some(())?;
        self.left -= run.count;
        match &mut self.next {
            Next::Chunk { entry, skipped, .. } => (*entry, *skipped) = (*entry + WORD, 0),
            Next::Node { node, after, .. } if self.left > 0 => *node = after(image, *node),
            _ => {}
        }
        Some(run)
    }
}
