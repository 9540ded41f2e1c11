//! Values as a program in another language wants them. Pointers are followed, a library's container is its
//! elements, and a matrix is a grid of numbers.
//!
//! `View::see` says what one object is. `outline` says what is true of every object of a type.

mod known;
mod matrices;
mod names;
mod outline;
mod pointers;
mod scalar;
mod sight;

pub use known::Collection;
pub use matrices::{Axis, Grid, SparseMatrix};
pub use names::{Enumerators, base_most, field_names};
pub use outline::{Form, Outline, outline};
pub use pointers::rest_of_block;
pub use scalar::{Class, Scalar};
pub use sight::{List, Seen, Sight, View};
