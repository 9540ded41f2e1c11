//! Decodes each schema once, since most of a topic's messages have the same.

use hpvm_format::{Result, image::Image, validate::Checker, value};
use std::sync::Arc;

const KEPT: usize = 16;

/// The latest is last.
#[derive(Default)]
pub struct Types(Vec<(u64, Vec<u8>, Arc<Checker>)>);

impl Types {
    pub fn of(&mut self, image: &Image) -> Result<Arc<Checker>> {
        let (fingerprint, schema) = (image.header.fingerprint, image.schema());
        if let Some((.., known)) =
            self.0.iter().rev().find(|own| own.0 == fingerprint && own.1 == schema)
        {
            return Ok(known.clone());
        }
        let checker = Arc::new(value::types_of(image)?);
        self.0.drain(..self.0.len().saturating_sub(KEPT - 1));
        self.0.push((fingerprint, schema.into(), checker.clone()));
        Ok(checker)
    }
}
