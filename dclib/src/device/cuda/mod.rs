//! CUDA, through its driver's interface.

mod api;
mod images;
mod module;
mod stream;

pub use images::rank;
pub use stream::{Stream, devices};
