//! What a container's `rebuild` may ask of the code that makes an ordinary graph of a snapshot.

use super::{memory::Write, validator::Part};
use crate::image::Image;
use std::{collections::TryReserveError, ops::Range};

/// A header in the snapshot, and its copy, whose pointers have yet to be written.
pub type Built<B> = (usize, <B as Write>::At);

/// It works for one container. The snapshot need not be sound: `copy` checks what it is given.
pub trait Builder<'a>: Write<Error: From<TryReserveError>> {
    fn image(&self) -> &Image<'a>;

    /// Copies `len` bytes to storage from the container's allocator, and rebuilds the elements that
    /// lie in `live` of them. It fails once it has copied more than the snapshot holds, which ends
    /// any cycle.
    fn copy(
        &mut self,
        part: Part,
        bytes: (usize, usize),
        live: Range<usize>,
    ) -> Result<Self::At, Self::Error>;

    /// The error for a header that is impossible.
    fn unsound(&self) -> Self::Error;
}
