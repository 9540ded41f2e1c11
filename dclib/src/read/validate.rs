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
}

impl Options {
    pub fn from_abi(options: Option<&abi::hpvm_read_options>) -> Self {
        let is_trusted = options.is_some_and(|options| options.trusted != 0);
        Self {
            max_size: options.map(|options| options.max_size).filter(|&size| size != 0),
            trust: if is_trusted { Trust::Sender } else { Trust::None },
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

/// All that a snapshot must pass before it is used where it lies.
#[inline]
pub fn validate(image: &Image, root: Root, trust: Trust) -> Result {
    image.verify_checksum()?;
    let known = StoredSchema::of(image)?;
    let align = known.check_types(image, root)?.max(image.header.alignment as usize);
    header::check_alignment(image.bytes.as_ptr() as usize, align)?;
    known.check_vtables(image, &known.checker.validate(image, trust)?)
}
