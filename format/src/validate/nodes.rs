//! The containers of linked nodes. Claiming each node ends any cycle.

use super::{
    survey::Part,
    walk::{Owner, Task, Walk},
};
use crate::{
    Result, WORD,
    refusal::push,
    schema::{Container, Hashes, Kind, Library, Shape, TypeId},
};
use std::{collections::HashSet, ops::Range};

const BAD_LINKS: &str = "has nodes whose links do not agree";
const BAD_COUNT: &str = "has another number of nodes than its size says";
const BAD_BUCKETS: &str = "has buckets that do not agree with its nodes";
/// Twice the height of a balanced tree that fills the address space.
const MAX_TREE_HEIGHT: usize = 128;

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

/// One container's nodes.
#[derive(Clone, Copy)]
struct Nodes {
    owner: Owner,
    element: TypeId,
    layout: NodeLayout,
}

impl Walk<'_> {
    fn nodes(&self, owner: Owner, Container { shape, library, element, .. }: Container) -> Nodes {
        let ty = &self.schema[element];
        Nodes { owner, element, layout: NodeLayout::new(shape, library, ty.size, ty.align) }
    }

    #[inline(always)]
    fn claim_node(&mut self, nodes: &Nodes, at: usize) -> Result {
        self.claim(nodes.owner.at, at, nodes.layout.size, nodes.layout.align)
    }

    #[inline(always)]
    fn own_node(&mut self, nodes: &Nodes, at: usize) -> Result {
        let element = Task { ty: nodes.element, at: at + nodes.layout.element_offset, count: 1 };
        self.own(nodes.owner, Part::Node, (at, nodes.layout.size), Some(element))
    }

    fn check_count(&self, own: Owner, offset: usize, found: usize) -> Result {
        if self.image.word(own.at + offset) == found {
            Ok(())
        } else {
            Err(self.fault(own.at, BAD_COUNT))
        }
    }

    pub fn list(&mut self, own: Owner, container: Container) -> Result {
        let nodes = self.nodes(own, container);
        let (next, back) = if container.library == Library::Gnu { (0, WORD) } else { (WORD, 0) };
        let (mut previous, mut count) = (own.at, 0);
        loop {
            let node = self.pointer(previous + next)?;
            if node != own.at {
                self.claim_node(&nodes, node)?;
                self.own_node(&nodes, node)?;
            }
            if self.pointer(node + back)? != previous {
                return Err(self.fault(own.at, BAD_LINKS));
            }
            if node == own.at {
                return self.check_count(own, 2 * WORD, count);
            }
            (previous, count) = (node, count + 1);
        }
    }

    pub fn forward_list(&mut self, own: Owner, container: Container) -> Result {
        let nodes = self.nodes(own, container);
        let mut node = self.pointer(own.at)?;
        while node != 0 {
            self.claim_node(&nodes, node)?;
            self.own_node(&nodes, node)?;
            node = self.pointer(node)?;
        }
        Ok(())
    }

    /// The colours are checked too: they bound the library's recursion, and it rebalances by them.
    pub fn tree(&mut self, own: Owner, container: Container) -> Result {
        self.note(own.at, own.ty)?;
        let (nodes, links) = (self.nodes(own, container), TreeLinks::of(container.library));
        let end = own.at + links.end;
        let colour = |walk: &Self, node: usize| {
            walk.image.integer(node + links.colour.start, links.colour.len(), false)
        };
        // The nodes whose left sides are being visited, with their colours and black depths.
        let mut above = Vec::new();
        let (mut node, mut parent, mut parent_is_red, mut blacks) =
            (self.pointer(own.at + links.root)?, end, true, 0);
        let (mut height, mut count, mut first, mut last) = (None, 0, end, end);
        loop {
            while node != 0 {
                self.claim_node(&nodes, node)?;
                let colour = colour(self, node);
                if self.pointer(node + links.parent)? != parent {
                    return Err(self.fault(own.at, BAD_LINKS));
                }
                if colour > 1 || (colour == 0 && parent_is_red) || above.len() == MAX_TREE_HEIGHT {
                    return Err(self.fault(own.at, "is not a balanced tree"));
                }
                (parent, parent_is_red, blacks) = (node, colour == 0, blacks + colour);
                push(&mut above, (node, parent_is_red, blacks))?;
                node = self.pointer(node + links.left)?;
            }
            if *height.get_or_insert(blacks) != blacks {
                return Err(self.fault(own.at, "is not a balanced tree"));
            }
            let Some(next) = above.pop() else { break };
            (parent, parent_is_red, blacks) = next;
            self.own_node(&nodes, parent)?;
            (first, last, count) = (if count == 0 { parent } else { first }, parent, count + 1);
            node = self.pointer(parent + links.right)?;
        }
        let mut is_sound = self.pointer(own.at + links.first)? == first;
        if let Some(offset) = links.last {
            // libstdc++ knows the end by its being red.
            is_sound &= self.pointer(own.at + offset)? == last && colour(self, end) == 0;
        }
        if is_sound {
            self.check_count(own, links.count, count)
        } else {
            Err(self.fault(own.at, BAD_LINKS))
        }
    }

    /// The nodes form one list. A bucket points to the link before its first node.
    pub fn hash_table(
        &mut self,
        own: Owner,
        container: Container,
        key_size: usize,
        hashes: Hashes,
    ) -> Result {
        self.note(own.at, own.ty)?;
        let nodes = self.nodes(own, container);
        let (buckets, bucket_count) = self.buckets(own, container.library)?;
        let bucket = |walk: &Self, index: usize| walk.image.target(buckets + index * WORD);
        let mut filled = Vec::new();
        let mut filled_count = 0;
        for index in 0..bucket_count {
            let before = self.pointer(buckets + index * WORD)?;
            filled_count += usize::from(before != 0);
            if before != 0 && hashes == Hashes::Unknown {
                push(&mut filled, before)?;
            }
        }
        filled.sort_unstable();
        let (mut before, mut current, mut count) = (own.at + 2 * WORD, None, 0);
        while let node @ 1.. = self.pointer(before)? {
            self.claim_node(&nodes, node)?;
            self.own_node(&nodes, node)?;
            let hash = match hashes {
                Hashes::Cached => Some(self.image.word(node + nodes.layout.hash_offset)),
                Hashes::Key { is_signed } => Some(self.image.integer(
                    node + nodes.layout.element_offset,
                    key_size,
                    is_signed,
                ) as usize),
                Hashes::Unknown => None,
            };
            let (starts_bucket, is_listed) =
                match hash.and_then(|hash| hash.checked_rem(bucket_count)) {
                    Some(index) => {
                        (current.replace(index) != Some(index), bucket(self, index) == before)
                    }
                    None => {
                        let is_listed = filled.binary_search(&before).is_ok();
                        (is_listed || count == 0, is_listed)
                    }
                };
            if starts_bucket && !is_listed {
                return Err(self.fault(own.at, BAD_BUCKETS));
            }
            (before, count, filled_count) =
                (node, count + 1, filled_count - usize::from(starts_bucket));
        }
        if filled_count == 0 {
            self.check_count(own, 3 * WORD, count)
        } else {
            Err(self.fault(own.at, BAD_BUCKETS))
        }
    }

    /// libc++ compares two multi containers by stepping from one run of equal keys to the next, and
    /// goes round for ever if a key has two runs. Only numbers and strings can be compared here.
    pub fn check_runs(&mut self, own: Owner, container: Container, key_size: usize) -> Result {
        let (schema, bytes) = (self.schema, self.image.bytes);
        let first_member = |ty: TypeId| {
            schema[ty].members().next().filter(|first| first.offset == 0).map(|first| first.ty)
        };
        let key = if schema[container.element].size == key_size {
            Some(container.element)
        } else {
            first_member(container.element)
        };
        let Some(key) = key.filter(|&key| schema[key].size == key_size) else { return Ok(()) };
        let core = first_member(key)
            .filter(|&core| schema[core].size == key_size && schema[key].name.starts_with("std::"));
        let character = match (&schema[key].kind, core.map(|core| &schema[core].kind)) {
            (Kind::Bool | Kind::Byte { .. } | Kind::Integer { .. } | Kind::Float, _) => None,
            (
                _,
                Some(&Kind::Container(Container {
                    shape: Shape::String,
                    library: Library::Llvm,
                    element,
                    ..
                })),
            ) => Some(schema[element].size),
            _ => return Ok(()),
        };
        let lead = self.nodes(own, container).layout.element_offset;
        let (mut seen, mut previous) = (HashSet::new(), None);
        let mut node = own.at + 2 * WORD;
        while let next @ 1.. = self.image.target(node) {
            node = next;
            // A string is checked later, and may be anything now.
            let (at, len) = character.map_or((node + lead, key_size), |size| {
                let (text, length) = self.llvm_text(node + lead, size);
                (text, length.saturating_mul(size))
            });
            let mut own_key = bytes.get(at..).and_then(|rest| rest.get(..len)).unwrap_or_default();
            if let (Kind::Float, [rest @ .., 0 | 0x80]) = (&schema[key].kind, own_key)
                && rest.iter().all(|&byte| byte == 0)
            {
                own_key = rest;
            }
            self.spend(own_key.len())?;
            seen.try_reserve(1)?;
            if previous.replace(own_key) != Some(own_key) && !seen.insert(own_key) {
                return self.doubt(
                    own.at,
                    "has equal keys that are not side by side",
                    "leave out keys that are NaN",
                );
            }
        }
        Ok(())
    }

    /// Gives where they are, and how many.
    fn buckets(&mut self, own: Owner, library: Library) -> Result<(usize, usize)> {
        let (buckets, count) = (self.pointer(own.at)?, self.image.word(own.at + WORD));
        if library == Library::Gnu {
            self.check_load_factor(own.at, own.at + 32)?;
            // A table with one bucket keeps it in itself.
            let single = own.at + 48;
            if (buckets, count) == (single, 1) {
                return Ok((single, 1));
            }
            if count == 1 || self.pointer(single)? != 0 {
                return Err(self.fault(own.at, BAD_BUCKETS));
            }
        } else if (buckets, count) == (0, 0) {
            return Ok((0, 0));
        }
        self.claim(own.at, buckets, count.saturating_mul(WORD), WORD)?;
        self.own(own, Part::Index, (buckets, count * WORD), None)?;
        Ok((buckets, count))
    }

    /// A table that grows takes as many buckets as this asks for.
    pub fn check_load_factor(&self, table: usize, at: usize) -> Result {
        if f32::from_bits(self.image.integer(at, 4, false) as u32) >= 1.0 / 1024.0 {
            return Ok(());
        }
        self.doubt(table, "has a max_load_factor below 1/1024", "raise it")
    }
}
