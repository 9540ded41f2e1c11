//! What every layer uses. It knows nothing of compilers or of types.

pub mod diagnostic;
pub mod files;
pub mod input;
pub mod markers;
pub mod report;
pub mod text;
