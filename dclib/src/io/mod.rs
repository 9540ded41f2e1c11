//! Snapshots in files and streams. Both hold a snapshot's own bytes, at rest and with a checksum,
//! or an LZ4 frame of those.

mod failure;
mod file;
mod parcel;
mod save;
mod stream;

pub use failure::failure;
pub use file::{load, map};
pub use parcel::{Packing, Parcel, unpack, unpack_copy};
pub use save::save;
pub use stream::{receive, send};
