//! The steps that turn the host's IR into what any device can run. `compile` has their order.
//!
//! Before the optimizer: `stops`, `printing`, `constants`, `dispatch` (with `vtables`), `splitting`,
//! `inlining`.
//! After it: `plain`, `bodies`, `stack` (with `offsets`), `failures`, `barriers` (with
//! `divergence`), `entries`, `expand`, `loops`, and `gpu`.
//! `markers` has the functions through which they and the device's library talk to each other.

pub mod barriers;
pub mod bodies;
pub mod constants;
pub mod dispatch;
mod divergence;
pub mod entries;
pub mod expand;
pub mod failures;
pub mod gpu;
pub mod inlining;
pub mod loops;
pub mod markers;
mod offsets;
pub mod plain;
pub mod printing;
pub mod splitting;
pub mod stack;
pub mod stops;
mod vtables;
