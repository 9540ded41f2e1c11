//! A snapshot that has passed validation, with the regions that were found in it.
#![forbid(unsafe_code)]

use crate::{
    base::error::{Code, Error, Result},
    types::tables::RootInfo,
};
use hpvm_format::{
    image::Image,
    validate::{Checker, Provenance, Survey},
};

#[derive(Clone, Copy)]
pub struct Surveyed<'a> {
    pub image: &'a Image<'a>,
    pub checker: &'a Checker,
    pub survey: &'a Survey,
    pub root_info: &'static RootInfo,
}

impl Surveyed<'_> {
    /// The index of the region that the root lies in.
    pub fn root_region(&self) -> Result<usize> {
        let at = self.image.header.root as usize;
        (self.survey.holding(at).or_else(|| self.survey.ending_at(at))).ok_or_else(lost)
    }

    /// The root's region, unless the root is a part of something else, or something owns it.
    pub fn lone_root(&self) -> Result<Option<usize>> {
        let index = self.root_region()?;
        if self.survey.root_is_whole
            && matches!(
                self.survey.regions[index].provenance,
                Provenance::Block { owner: None, .. }
            )
        {
            return Ok(Some(index));
        }
        // Where no type leads back to the root, the caller has no other way to free the graph.
        if self.root_info.may_be_a_part {
            return Ok(None);
        }
        Err(Error::new(
            Code::Unsupported,
            "cannot restore a root that is only a part of another object in the snapshot; take the snapshot of that whole object",
        ))
    }
}

pub fn lost() -> Error {
    Error::internal("a validated pointer leads to no region")
}
