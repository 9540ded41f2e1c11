//! What is special about CUDA: nvcc's flags, and the toolkit.

mod flags;
pub mod link_command;
mod toolkit;

pub use flags::{expand_options_files, is_cuda, is_for_clang, takes_a_value, without_nvcc_flags};
pub use toolkit::{INSTALL, libdevice, runtime_header, toolkit_flag};
