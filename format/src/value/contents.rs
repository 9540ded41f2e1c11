//! Where a container's elements lie.

use super::{
    object::{Array, Object},
    snapshot::Snapshot,
};
use crate::{
    WORD,
    schema::{Container, Library, Shape},
};

/// The elements that lie in the container's own header, as a short string's characters do.
pub fn inline_elements(snapshot: &Snapshot, header: Object, container: Container) -> Option<Array> {
    let (image, at) = (snapshot.image(), header.at);
    let (offset, len) = match (container.shape, container.library) {
        (Shape::String, Library::Gnu) if image.target(at) == at + 16 => (16, image.word(at + WORD)),
        (Shape::String, Library::Llvm) if image.word(at) & 1 == 0 => {
            (snapshot.schema()[container.element].size, (image.word(at) & 0xff) / 2)
        }
        _ => return None,
    };
    Some(Array { first: header.part(container.element, offset), len })
}
