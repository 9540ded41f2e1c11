//! Gives each raw pointer the offset of its target's copy, and copies the targets that nothing owns.
//!
//! The `resolver` takes pointers in the `order` in which they were met. It can `follow` one at once
//! if the heap knows its target's type. The smart pointers, which are `owners`, come next. The others are
//! `waiting` until nothing surer is left, since any object still to come may own their target. The `search`
//! for one of those has four stages:
//!
//! | module | question |
//! | --- | --- |
//! | `lookup` | has the target been copied? |
//! | `measure`, `texts`, `prefixes` | how much lies there? |
//! | `targets` | how is it to be copied? |
//! | `placed` | has it pointers that the copy took for plain bytes? |
//!
//! Last, the pointers at `borders` between arrays are put on their `sides`. Those in a hook's `locals`
//! have a search of their own, and those to the ends of `rooms` that were not copied are drawn in.
//!
//! Where the graph lies in an `enclosing` snapshot, that one's tables stand for the heap's.
#![forbid(unsafe_code)]

mod borders;
mod enclosing;
mod follow;
mod locals;
mod lookup;
mod measure;
mod order;
mod owners;
mod placed;
mod prefixes;
mod resolver;
mod rooms;
mod search;
mod sides;
mod targets;
#[cfg(test)]
mod tests;
mod texts;
mod waiting;

pub use resolver::Resolver;
