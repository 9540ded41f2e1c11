//! `hetero-dc bundle`, and the format below it.

mod commands;
mod containers;
mod damage;
mod llvm;
mod support;
