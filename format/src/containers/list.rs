//! `list`: a ring of nodes with two links each. The header is a node without an element, and then
//! the size.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, Initial, field, pointer},
    memory::{Read, Write},
    node::{BAD_LINKS, NodeLayout, Nodes},
    validator::{Owner, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Library, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_LIST";

const COUNT: usize = 16;

const GNU: &[Field] = &[pointer("_M_next", 0), field("_M_prev", WORD), field("_M_size", COUNT)];
const LLVM: &[Field] = &[
    pointer("__prev_", 0),
    field("__next_", WORD),
    field("__size_", COUNT).or("__size_alloc_.__value_"),
];

pub(super) fn description(library: Library) -> Description {
    Description {
        templates: &["std::list"],
        size: 24,
        fields: library.choose(GNU, LLVM),
        empty: &[(0, Initial::Inside(0)), (WORD, Initial::Inside(0))],
        ..Description::PLAIN
    }
}

/// The offsets of the links to the next node and to the previous one.
#[inline(always)]
fn links(library: Library) -> (usize, usize) {
    library.choose((0, WORD), (WORD, 0))
}

/// For an element of this size and alignment.
#[inline]
pub fn node_layout(element: (usize, usize)) -> NodeLayout {
    NodeLayout::new(2 * WORD, element, 0)
}

pub fn count<R: Read>(memory: &R, at: R::At) -> usize {
    memory.word(at + COUNT)
}

/// The node after `node`. The header comes after the last, and before the first.
#[inline(always)]
pub fn next<R: Read>(memory: &R, library: Library, node: R::At) -> R::At {
    memory.target(node + links(library).0)
}

#[inline(always)]
pub fn link_node<W: Write>(
    out: &mut W,
    library: Library,
    node: W::At,
    (previous, next): (W::At, W::At),
) -> Result<(), W::Error> {
    out.point_each(node, library.choose([next, previous], [previous, next]))
}

/// In an empty list, the first and the last node are `at`.
pub fn link<W: Write>(
    out: &mut W,
    library: Library,
    at: W::At,
    (first, last): (W::At, W::At),
    count: usize,
) -> Result<(), W::Error> {
    out.store(at + COUNT, count);
    link_node(out, library, at, (last, first))
}

pub(super) fn contents(image: &Image, at: usize, own: Container, ty: &Type) -> Option<Contents> {
    let after = own.library.choose::<fn(&Image, usize) -> usize>(
        |image, node| next(image, Library::Gnu, node),
        |image, node| next(image, Library::Llvm, node),
    );
    let first = (after(image, at), node_layout((ty.size, ty.align)).element_offset);
    Contents::nodes(image, first, after, count(image, at), ty.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    owner: Owner,
    Container { library, element, .. }: Container,
) -> Result {
    let ty = &validator.schema()[element];
    let nodes = Nodes { owner, element, layout: node_layout((ty.size, ty.align)) };
    let (next, back) = links(library);
    let (mut previous, mut count) = (owner.at, 0);
    loop {
        let node = validator.pointer(previous + next)?;
        if node != owner.at {
            nodes.claim(validator, node)?;
            nodes.own(validator, node)?;
        }
        if validator.pointer(node + back)? != previous {
            return Err(validator.fault(owner.at, BAD_LINKS));
        }
        if node == owner.at {
            return nodes.check_count(validator, COUNT, count);
        }
        (previous, count) = (node, count + 1);
    }
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let (layout, (forth, back)) = (node_layout((element.size, element.align)), links(own.library));
    let (mut node, mut last) = (from, to);
    loop {
        node = next(builder.image(), own.library, node);
        let copy = if node == from { to } else { layout.rebuild(builder, node, element.size)? };
        builder.point(last + forth, copy)?;
        builder.point(copy + back, last)?;
        if node == from {
            return Ok(());
        }
        last = copy;
    }
}
