//! Reads the values of any snapshot by the schema that it carries.
//!
//! ```
//! use hpvm_format::{Result, image::Image, value::{self, Reader, Snapshot, Value}};
//!
//! fn print_numbers_of_root(bytes: &[u8]) -> Result {
//!     let image = Image::new(bytes)?;
//!     let types = value::types_of(&image)?;
//!     let snapshot = Snapshot::new(&image, &types);
//!     let mut reader = Reader::new(&snapshot);
//!     if let Value::Record(record) = reader.read(snapshot.root())? {
//!         for field in record.fields() {
//!             if let Value::Number { number, .. } = reader.field(&record, field)?.value {
//!                 println!("{:?}: {number:?}", field.name);
//!             }
//!         }
//!     }
//!     Ok(())
//! }
//! ```
//!
//! | type | gives | costs to make |
//! | --- | --- | --- |
//! | [`Snapshot`] | members, alternatives, arrays and pointers' targets, as the schema declares them | nothing |
//! | [`Reader`] | an object's [`Value`] as its user thinks of it: a `std::map` is its entries | a word or two for each type |
//! | [`view::View`] | the same as a scripting language wants it: with pointers followed, and matrices as grids | the same |
//! | [`PlainData`] | every number and byte, with its field's path | a walk |
//! | [`Regions`] | the allocation that each offset lies in, and its owner | a validation |
//!
//! Reading is lazy. An [`Object`] is only a place, and a value gives the places of its parts, so no
//! call goes deeper than the object that it is given. The caller walks the graph with a stack of its
//! own, and knows an object that it has met before by its place.
//!
//! The bytes need not have been validated. Each call ends, and a place out of bounds is an error.
//! Damage can still give wrong values, and a forged schema can describe more values than any walk
//! could visit, so a caller that visits all of them sets a limit on [`Reader::steps`].

mod elements;
mod fields;
mod number;
mod object;
mod plain;
mod reader;
mod regions;
mod snapshot;
#[cfg(test)]
mod tests;
mod text;
pub mod view;

pub use elements::{Bits, Elements};
pub use fields::{Field, FieldName, is_library, is_wrapper};
pub use number::Number;
pub use object::{Array, Object};
pub use plain::{FieldId, Piece, PlainData};
pub use reader::{Part, Pointer, Reader, Record, Value};
pub use regions::{Location, RegionId, Regions};
pub use snapshot::{Pointee, Snapshot, types_of};
pub use text::Text;
