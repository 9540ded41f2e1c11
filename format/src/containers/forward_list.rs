//! `forward_list`: the header and each node start with the link to the next node, or with null.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Field, pointer},
    memory::{Position, Read, Write},
    node::{NodeLayout, Nodes},
    validator::{Owner, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    schema::{Container, Library, Type},
};

pub(super) const ABI_KIND: &str = "HPVM_DC_FORWARD_LIST";

const GNU: &[Field] = &[pointer("_M_next", 0)];
const LLVM: &[Field] = &[pointer("__next_", 0)];

pub(super) fn description(library: Library) -> Description {
    let fields = library.choose(GNU, LLVM);
    Description { templates: &["std::forward_list"], size: WORD, fields, ..Description::PLAIN }
}

/// For an element of this size and alignment.
#[inline]
pub fn node_layout(element: (usize, usize)) -> NodeLayout {
    NodeLayout::new(WORD, element, 0)
}

/// The node after `node`, which may be the header.
#[inline(always)]
pub fn next<R: Read>(memory: &R, node: R::At) -> Option<R::At> {
    memory.target(node).non_null()
}

/// Puts `next` after `node`, which may be the header. Null ends the list.
#[inline(always)]
pub fn link<W: Write>(out: &mut W, node: W::At, next: W::At) -> Result<(), W::Error> {
    out.point(node, next)
}

/// This counts the nodes, since the header does not.
pub(super) fn contents(image: &Image, at: usize, _: Container, ty: &Type) -> Option<Contents> {
    let layout = node_layout((ty.size, ty.align));
    let too_many = image.objects_end() / layout.size + 1;
    let nodes = std::iter::successors(next(image, at), |&node| next(image, node));
    let count = Some(nodes.take(too_many).count()).filter(|&count| count < too_many)?;
    let after = |image: &Image, node| Read::target(image, node);
    Contents::nodes(image, (after(image, at), layout.element_offset), after, count, ty.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    owner: Owner,
    Container { element, .. }: Container,
) -> Result {
    let ty = &validator.schema()[element];
    let nodes = Nodes { owner, element, layout: node_layout((ty.size, ty.align)) };
    let mut node = validator.pointer(owner.at)?;
    while node != 0 {
        nodes.claim(validator, node)?;
        nodes.own(validator, node)?;
        node = validator.pointer(node)?;
    }
    Ok(())
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    _: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let layout = node_layout((element.size, element.align));
    let (mut previous, mut last) = (from, to);
    while let Some(node) = next(builder.image(), previous) {
        let copy = layout.rebuild(builder, node, element.size)?;
        link(builder, last, copy)?;
        (previous, last) = (node, copy);
    }
    Ok(())
}
