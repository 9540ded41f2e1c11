//! The red-black tree behind `set`, `map` and their multi forms. Black is 1 and red is 0.
//!
//! A copy is linked in perfect balance, so equal maps give equal bytes whatever the order of their
//! insertions.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Initial, field, pointer},
    memory::{Position, Read, Write},
    node::{BAD_LINKS, NodeLayout, Nodes},
    validator::{Owner, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    refusal::push,
    schema::{Container, Library, Type},
};
use std::ops::Range;

pub(super) const ABI_KIND: &str = "HPVM_DC_TREE";

/// Twice the height of a balanced tree that fills the address space.
const MAX_HEIGHT: usize = 128;
const UNBALANCED: &str = "is not a balanced tree";

/// Where one library keeps each part of a node and of the header.
pub struct Tree {
    colour: Range<usize>,
    parent: usize,
    left: usize,
    right: usize,
    /// Where a node's links and colour end.
    links_end: usize,
    /// The node in the header that is the root's parent and the tree's end.
    end: usize,
    root: usize,
    first: usize,
    last: Option<usize>,
    count: usize,
}

const GNU_LAST: usize = 24;
const GNU: Tree = Tree {
    colour: 0..4,
    parent: 8,
    left: 16,
    right: 24,
    links_end: 32,
    end: 0,
    root: 8,
    first: 16,
    last: Some(GNU_LAST),
    count: 32,
};
const LLVM: Tree = Tree {
    left: 0,
    right: 8,
    parent: 16,
    colour: 24..25,
    links_end: 25,
    first: 0,
    end: 8,
    root: 8,
    last: None,
    count: 16,
};

const GNU_HEADER: Description = Description {
    templates: &["std::set", "std::multiset", "std::map", "std::multimap"],
    size: 40,
    fields: &[
        field("_M_color", GNU.end),
        pointer("_M_parent", GNU.root),
        field("_M_left", GNU.first),
        field("_M_right", GNU_LAST),
        field("_M_node_count", GNU.count),
    ],
    empty: &[(GNU.first, Initial::Inside(GNU.end)), (GNU_LAST, Initial::Inside(GNU.end))],
    ..Description::PLAIN
};
const LLVM_HEADER: Description = Description {
    templates: GNU_HEADER.templates,
    size: 24,
    fields: &[
        pointer("__begin_node_", LLVM.first),
        field("__left_", LLVM.root),
        field("__size_", LLVM.count).or("__pair3_.__value_"),
    ],
    empty: &[(LLVM.first, Initial::Inside(LLVM.end))],
    ..Description::PLAIN
};

pub(super) fn description(library: Library) -> Description {
    library.choose(GNU_HEADER, LLVM_HEADER)
}

impl Tree {
    #[inline]
    pub fn of(library: Library) -> &'static Self {
        library.choose(&GNU, &LLVM)
    }

    /// For an element of this size and alignment.
    #[inline]
    pub fn node_layout(&self, element: (usize, usize)) -> NodeLayout {
        NodeLayout::new(self.links_end, element, 0)
    }

    /// The offset in the header that `end()` points to.
    #[inline]
    pub fn end(&self) -> usize {
        self.end
    }

    #[inline]
    pub fn count<R: Read>(&self, memory: &R, at: R::At) -> usize {
        memory.word(at + self.count)
    }

    #[inline]
    pub fn first<R: Read>(&self, memory: &R, at: R::At) -> R::At {
        memory.target(at + self.first)
    }

    /// The node after `node`, which is not the last. Null if the links go round.
    #[inline]
    pub fn successor<R: Read>(&self, memory: &R, mut node: R::At) -> R::At {
        if let Some(right) = memory.target(node + self.right).non_null() {
            node = right;
            for _ in 0..MAX_HEIGHT {
                let Some(left) = memory.target(node + self.left).non_null() else { return node };
                memory.prefetch(memory.target(node + self.right));
                node = left;
            }
            return R::At::NULL;
        }
        for _ in 0..MAX_HEIGHT {
            let parent = memory.target(node + self.parent);
            if node == memory.target(parent + self.left) {
                return parent;
            }
            node = parent;
        }
        R::At::NULL
    }

    /// Writes the header at `at`, and the links of `count` nodes, which `node` gives by rank.
    #[inline]
    pub fn link<W: Write>(
        &self,
        out: &mut W,
        at: W::At,
        count: usize,
        node: impl Fn(usize) -> W::At,
    ) -> Result<(), W::Error> {
        let end = at + self.end;
        let (first, last) = count.checked_sub(1).map_or((end, end), |last| (node(0), node(last)));
        // Every level is full but perhaps the last, which is then red.
        let mut linker = Linker { tree: self, out, node, red_depth: (count + 1).ilog2() };
        let root = if count == 0 { W::At::NULL } else { linker.subtree(0..count, end, 0)? };
        out.store(at + self.count, count);
        out.point(at + self.root, root)?;
        out.point(at + self.first, first)?;
        let Some(offset) = self.last else { return Ok(()) };
        // libstdc++ knows the end by its being red.
        out.store(end + self.colour.start, 0);
        out.point(at + offset, last)
    }
}

struct Linker<'a, W, F> {
    tree: &'a Tree,
    out: &'a mut W,
    node: F,
    red_depth: u32,
}

impl<W: Write, F: Fn(usize) -> W::At> Linker<'_, W, F> {
    /// Gives the root of these nodes, of which there is at least one. Recurses at most 64 deep.
    fn subtree(
        &mut self,
        ranks: Range<usize>,
        parent: W::At,
        depth: u32,
    ) -> Result<W::At, W::Error> {
        let (tree, middle) = (self.tree, ranks.start + ranks.len() / 2);
        let (node, is_black) = ((self.node)(middle), depth != self.red_depth);
        // A colour that comes last may share its word with the element.
        match tree.colour.start {
            offset if offset + WORD <= tree.links_end => {
                self.out.store(node + offset, is_black.into())
            }
            offset => self.out.store_byte(node + offset, is_black.into()),
        }
        self.out.point(node + tree.parent, parent)?;
        self.child(node, tree.left, ranks.start..middle, depth + 1)?;
        self.child(node, tree.right, middle + 1..ranks.end, depth + 1)?;
        Ok(node)
    }

    #[inline(always)]
    fn child(
        &mut self,
        node: W::At,
        side: usize,
        ranks: Range<usize>,
        depth: u32,
    ) -> Result<(), W::Error> {
        let child = if ranks.is_empty() { W::At::NULL } else { self.subtree(ranks, node, depth)? };
        self.out.point(node + side, child)
    }
}

pub(super) fn contents(image: &Image, at: usize, own: Container, ty: &Type) -> Option<Contents> {
    let tree = Tree::of(own.library);
    let after = own.library.choose::<fn(&Image, usize) -> usize>(
        |image, node| GNU.successor(image, node),
        |image, node| LLVM.successor(image, node),
    );
    let first = (tree.first(image, at), tree.node_layout((ty.size, ty.align)).element_offset);
    Contents::nodes(image, first, after, tree.count(image, at), ty.size)
}

/// The colours are checked too: they bound the library's recursion, and it rebalances by them.
pub(super) fn check<'a, V: Validator<'a>>(
    validator: &mut V,
    owner: Owner,
    Container { library, element, .. }: Container,
) -> Result {
    validator.note(owner)?;
    let (tree, ty) = (Tree::of(library), &validator.schema()[element]);
    let nodes = Nodes { owner, element, layout: tree.node_layout((ty.size, ty.align)) };
    let end = owner.at + tree.end;
    let colour = |validator: &V, node: usize| {
        validator.image().integer(node + tree.colour.start, tree.colour.len(), false)
    };
    // The nodes whose left sides are being visited, with their colours and black depths.
    let mut above = Vec::new();
    let (mut node, mut parent, mut parent_is_red, mut blacks) =
        (validator.pointer(owner.at + tree.root)?, end, true, 0);
    let (mut height, mut count, mut first, mut last) = (None, 0, end, end);
    loop {
        while node != 0 {
            nodes.claim(validator, node)?;
            let colour = colour(validator, node);
            if validator.pointer(node + tree.parent)? != parent {
                return Err(validator.fault(owner.at, BAD_LINKS));
            }
            if colour > 1 || (colour == 0 && parent_is_red) || above.len() == MAX_HEIGHT {
                return Err(validator.fault(owner.at, UNBALANCED));
            }
            (parent, parent_is_red, blacks) = (node, colour == 0, blacks + colour);
            push(&mut above, (node, parent_is_red, blacks))?;
            node = validator.pointer(node + tree.left)?;
        }
        if *height.get_or_insert(blacks) != blacks {
            return Err(validator.fault(owner.at, UNBALANCED));
        }
        let Some(next) = above.pop() else { break };
        (parent, parent_is_red, blacks) = next;
        nodes.own(validator, parent)?;
        (first, last, count) = (if count == 0 { parent } else { first }, parent, count + 1);
        node = validator.pointer(parent + tree.right)?;
    }
    let mut is_sound = validator.pointer(owner.at + tree.first)? == first;
    if let Some(offset) = tree.last {
        is_sound &= validator.pointer(owner.at + offset)? == last && colour(validator, end) == 0;
    }
    if !is_sound {
        return Err(validator.fault(owner.at, BAD_LINKS));
    }
    nodes.check_count(validator, tree.count, count)
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let tree = Tree::of(own.library);
    let (layout, end) = (tree.node_layout((element.size, element.align)), to + tree.end);
    let root = Read::target(builder.image(), from + tree.root);
    let mut copier = Copier { tree, builder, layout, size: element.size, ends: None };
    if root != 0 {
        let copy = copier.subtree(root, 1)?;
        copier.builder.point(copy + tree.parent, end)?;
        copier.builder.point(to + tree.root, copy)?;
    }
    let (first, last) = copier.ends.unwrap_or((end, end));
    builder.point(to + tree.first, first)?;
    tree.last.map_or(Ok(()), |offset| builder.point(to + offset, last))
}

/// Copies nodes in the order of iteration, and keeps the tree's shape.
struct Copier<'b, B: Write> {
    tree: &'static Tree,
    builder: &'b mut B,
    layout: NodeLayout,
    size: usize,
    /// The first and the last copy so far.
    ends: Option<(B::At, B::At)>,
}

impl<'a, B: Builder<'a>> Copier<'_, B> {
    /// Gives the copy of `node`, which lacks its parent. Recurses at most `MAX_HEIGHT` deep.
    fn subtree(&mut self, node: usize, height: usize) -> std::result::Result<B::At, B::Error> {
        if height > MAX_HEIGHT {
            return Err(self.builder.unsound());
        }
        let tree = self.tree;
        let [left, right] = [tree.left, tree.right]
            .map(|side| Read::target(self.builder.image(), node + side).non_null());
        let left = left.map(|left| self.subtree(left, height + 1)).transpose()?;
        let copy = self.layout.rebuild(self.builder, node, self.size)?;
        self.ends = Some((self.ends.map_or(copy, |(first, _)| first), copy));
        let right = right.map(|right| self.subtree(right, height + 1)).transpose()?;
        for (side, child) in [(tree.left, left), (tree.right, right)] {
            if let Some(child) = child {
                self.builder.point(copy + side, child)?;
                self.builder.point(child + tree.parent, copy)?;
            }
        }
        Ok(copy)
    }
}
