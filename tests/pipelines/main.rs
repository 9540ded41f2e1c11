//! Outside projects that adopt hpvm-deepcopy, and the ways in which they get it.

mod abi;
mod cmake;
mod editors;
mod flags;
mod launcher;
mod packages;
mod project;
mod recipes;
mod systems;
mod targets;
