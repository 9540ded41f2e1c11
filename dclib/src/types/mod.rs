//! The program's types, as its generated code describes and registers them.
//!
//! `tables` turns the generated tables into safe values, and `graph` pairs one with an object. The
//! other modules answer questions about those, and compare them with what a snapshot carries.

pub mod classes;
pub mod controls;
pub mod fields;
pub mod forms;
pub mod graph;
pub mod initials;
pub mod layout;
pub mod named;
pub mod names;
pub mod new_pointers;
pub mod numbers;
pub mod ownership;
pub mod readable;
pub mod revival;
pub mod schemas;
pub mod stored;
pub mod tables;
mod tags;
pub mod trees;
pub mod twins;
mod type_names;
pub mod vtable_group;
pub mod vtables;
