//! Decides whether bytes from elsewhere are a snapshot that this program can use.
//!
//! A snapshot is checked by its own schema, once that is known to agree with the program's for the
//! root and for each class.

use crate::{
    base::{
        abi,
        error::{Code, Error, Result},
    },
    types::{stored::StoredSchema, tables::Root},
};
use hpvm_format::{
    header::{self, Header},
    image::Image,
    validate::Trust,
};

#[derive(Clone, Copy)]
pub struct Options {
    pub max_size: Option<u64>,
    pub trust: Trust,
    pub migrates: bool,
}

impl Options {
    pub fn from_abi(options: Option<&abi::hpvm_read_options>) -> Self {
        let is_trusted = options.is_some_and(|options| options.trusted != 0);
        Self {
            max_size: options.map(|options| options.max_size).filter(|&size| size != 0),
            trust: if is_trusted { Trust::Sender } else { Trust::None },
            migrates: options.is_some_and(abi::hpvm_read_options::migrates),
        }
    }

    /// Asked before anything is allocated for the snapshot.
    #[inline]
    pub fn check_size(self, header: &Header) -> Result {
        let (size, limit) =
            (header.size.max(header.alignment.into()), self.max_size.unwrap_or(u64::MAX));
        if size <= limit {
            return Ok(());
        }
        Err(Error::new(
            Code::TooLarge,
            format!(
                "the snapshot claims to need {size} bytes, and the limit is {limit}; if that is \
                 expected, raise max_size in the options"
            ),
        ))
    }
}

/// Whether `check_types` has refused a snapshot because its types are not the program's.
pub fn is_difference(error: &Error) -> bool {
    matches!(error.code(), Code::WrongType | Code::Incompatible | Code::UnknownClass)
}

/// Adds the other remedy to such a refusal. `how` goes on from "to convert it,".
#[cold]
pub fn suggest_migration(error: Error, how: &str) -> Error {
    if !is_difference(&error) {
        return error;
    }
    Error::new(error.code(), format!("{}; or, to convert it, {how}", error.message()))
}

/// All that a snapshot must pass before it is used where it lies.
#[inline]
pub fn validate(image: &Image, root: Root, trust: Trust, how_to_migrate: &str) -> Result {
    image.verify_checksum()?;
    let known = StoredSchema::of(image)?;
    let align =
        known.check_types(image, root).map_err(|error| suggest_migration(error, how_to_migrate))?;
    validate_objects(image, &known, align, trust)
}

/// For one whose types are the program's, and need an address that is a multiple of `align`.
#[inline(always)]
pub fn validate_objects(image: &Image, known: &StoredSchema, align: usize, trust: Trust) -> Result {
    let align = align.max(image.header.alignment as usize);
    header::check_alignment(image.bytes.as_ptr() as usize, align)?;
    known.check_vtables(image, &known.checker.validate(image, trust)?)
}
