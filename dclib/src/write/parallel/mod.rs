//! Copies a graph that owns all it reaches in pieces, whose order depends on the graph alone.
//!
//! A `piece` runs tasks until it has filled its budget, and those left over join a `queue` as further
//! pieces. One thread works through that queue in the buffer itself. A `team` of several puts each
//! piece in the same place, by way of a `local` buffer, so the bytes are the same.

mod flat;
mod local;
mod piece;
mod queue;
mod team;
#[cfg(test)]
mod tests;

pub use piece::SLICE;
pub use queue::copy_in_pieces;
