//! The program's types, as its generated code describes and registers them.

pub mod classes;
pub mod schemas;
pub mod tables;
pub mod trees;
pub mod vtables;
