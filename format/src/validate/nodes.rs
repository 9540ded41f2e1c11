//! The offsets that libdclib does not take from `containers` yet.

use crate::{
    WORD,
    schema::{Hashes, Library, Shape},
};
use std::ops::Range;

/// A node is links, then an element, and perhaps then a hash.
#[derive(Clone, Copy)]
pub struct NodeLayout {
    pub element_offset: usize,
    /// Of a cached hash.
    pub hash_offset: usize,
    pub size: usize,
    pub align: usize,
    pub has_padding: bool,
}

/// Where one library keeps each part of a tree's node and of its core. Black is 1 and red is 0.
pub struct TreeLinks {
    pub colour: Range<usize>,
    pub parent: usize,
    pub left: usize,
    pub right: usize,
    /// The node that is the root's parent and the tree's end.
    pub end: usize,
    pub root: usize,
    pub first: usize,
    pub last: Option<usize>,
    pub count: usize,
}

impl TreeLinks {
    pub fn of(library: Library) -> &'static Self {
        match library {
            Library::Gnu => &Self {
                colour: 0..4,
                parent: 8,
                left: 16,
                right: 24,
                end: 0,
                root: 8,
                first: 16,
                last: Some(24),
                count: 32,
            },
            Library::Llvm => &Self {
                colour: 24..25,
                parent: 16,
                left: 0,
                right: 8,
                end: 8,
                root: 8,
                first: 0,
                last: None,
                count: 16,
            },
        }
    }
}

impl NodeLayout {
    /// For elements of this size and alignment.
    #[inline]
    pub fn new(shape: Shape, library: Library, size: usize, align: usize) -> Self {
        let (head, tail) = match (shape, library) {
            (Shape::List, _) => (2 * WORD, 0),
            (Shape::Tree { .. }, Library::Gnu) => (4 * WORD, 0),
            (Shape::Tree { .. }, Library::Llvm) => (3 * WORD + 1, 0),
            (Shape::Hash { hashes: Hashes::Cached, .. }, Library::Gnu) => (WORD, WORD),
            (Shape::Hash { hashes: Hashes::Cached, .. }, Library::Llvm) => (2 * WORD, 0),
            _ => (WORD, 0),
        };
        let element_offset = head.next_multiple_of(align);
        let tail_offset = (element_offset + size).next_multiple_of(WORD);
        let align = align.max(WORD);
        let total = (tail_offset + tail).next_multiple_of(align);
        let hash_offset = if library == Library::Gnu { tail_offset } else { WORD };
        Self {
            element_offset,
            hash_offset,
            size: total,
            align,
            has_padding: total > head + size + tail,
        }
    }
}
