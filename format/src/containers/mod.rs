//! The layout of each library container. Nothing outside this folder knows an offset inside one.
//!
//! A container's *header* is the pointers and sizes that lie in the object itself. Each `Shape` has
//! one file, with these items:
//!
//! - `description`: the header's fields under each library, which hetero-dc holds the user's
//!   library against
//! - `check`: whether a header, and the storage that it owns, are sound
//! - `contents`: where its elements are in a snapshot
//! - `rebuild`: gives a copy of its header new storage, for `restore`
//! - functions that read a live container and link its copy, which libdclib and `migrate` call
//!
//! `shared`, `sparse` and `storage` do the same for layouts that have no `Shape`. The files work
//! through the traits of `memory`, `validator` and `builder`, so the same code serves a snapshot's
//! bytes and a process's memory. `c_header` writes `detail/layouts.h`, for the inline writer.

pub mod bit_vector;
mod builder;
#[cfg(test)]
mod c_header;
mod contents;
pub mod deque;
mod description;
pub mod forward_list;
pub mod hash;
pub mod list;
mod memory;
mod node;
pub mod path;
pub mod range;
pub mod ring;
pub mod shared;
pub mod sparse;
pub mod storage;
pub mod string;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod unique;
mod validator;
pub mod vector;

pub use builder::{Builder, Built};
pub use contents::{Contents, Elements, Run};
pub use description::{Description, Field, Holds};
pub use memory::{Fill, Position, Read, Write};
pub use node::NodeLayout;
pub use validator::{Objects, Owner, Part, Validator};

use crate::{
    Result,
    image::Image,
    schema::{Container, Hashes, Library, Schema, Shape, Type},
};

/// Takes each shape, with any values for its fields, and the module that owns it.
macro_rules! owners {
    ($($shape:ident $({ $($fields:tt)* })? => $owner:ident,)*) => {
        /// One of each, in the order in which hetero-dc tries them.
        pub const SHAPES: &[Shape] = &[$(Shape::$shape $({ $($fields)* })?),*];

        #[inline]
        pub fn description(shape: Shape, library: Library) -> Description {
            match shape {
                $(Shape::$shape { .. } => $owner::description(library),)*
            }
        }

        /// The name of its `hpvm_dc_kind`.
        pub fn abi_kind(shape: Shape) -> &'static str {
            match shape {
                $(Shape::$shape { .. } => $owner::ABI_KIND,)*
            }
        }

        /// Checks the header at `own`, and claims the storage that it owns.
        pub fn check<'a>(
            validator: &mut impl Validator<'a>,
            own: Owner,
            container: Container,
        ) -> Result {
            match container.shape {
                $(Shape::$shape { .. } => $owner::check(validator, own, container),)*
            }
        }

        /// Gives the copy of a header its own storage, with all of the elements in it.
        pub fn rebuild<'a, B: Builder<'a>>(
            builder: &mut B,
            header: Built<B>,
            container: Container,
            element: &Type,
        ) -> std::result::Result<(), B::Error> {
            match container.shape {
                $(Shape::$shape { .. } => $owner::rebuild(builder, header, container, element),)*
            }
        }

        /// What the header at `at` holds, which lies among the snapshot's objects. Any bytes will
        /// do: the result is `None` for sizes that the snapshot has no room for.
        pub fn contents(
            image: &Image,
            schema: &Schema,
            at: usize,
            container: Container,
        ) -> Option<Contents> {
            let element = &schema[container.element];
            let is_possible = at <= image.objects_end()
                && (1..=crate::header::MAX_SIZE).contains(&element.size)
                && (element.align.is_power_of_two() && element.align <= 1 << 31);
            is_possible.then_some(())?;
            match container.shape {
                $(Shape::$shape { .. } => $owner::contents(image, at, container, element),)*
            }
        }
    };
}

owners! {
    Unique => unique,
    Vector => vector,
    Range => range,
    BitVector => bit_vector,
    String => string,
    Deque => deque,
    List => list,
    ForwardList => forward_list,
    Tree { key_size: 0 } => tree,
    Hash { key_size: 0, hashes: Hashes::Unknown, has_runs: false } => hash,
    Path => path,
    Ring => ring,
}
