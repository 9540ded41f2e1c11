//! `hetero-dc topic`. Like `inspect`, it needs no source.

mod echo;
mod errors;
mod hz;
mod inbox;
mod json;
mod json_schema;
mod listener;
pub mod play;
pub mod record;
mod status;

pub use echo::Echo;
pub use hpvm_topic::Access;
pub use hz::Meter;
pub use status::{clean, info, list};
