//! The regions' copies, and where each byte of the snapshot has gone.
#![forbid(unsafe_code)]

use super::{allocation::Allocations, surveyed::lost};
use crate::base::{address::Address, error::Result};
use hpvm_format::validate::Survey;

pub struct Copies<'a> {
    survey: &'a Survey,
    /// By region.
    allocations: Allocations,
}

impl<'a> Copies<'a> {
    pub fn new(survey: &'a Survey, allocations: Allocations) -> Self {
        Self { survey, allocations }
    }

    pub fn allocations(&self) -> &Allocations {
        &self.allocations
    }

    /// Where the byte at `at`, in or just past this region, has gone.
    #[inline]
    pub fn address_in(&self, region: usize, at: usize) -> Address {
        self.allocations.get(region).start + (at - self.survey.regions[region].start)
    }

    #[inline]
    pub fn address(&self, at: usize) -> Result<Address> {
        Ok(self.address_in(self.survey.holding(at).ok_or_else(lost)?, at))
    }

    /// The copy of the `N` bytes at `at`, if they lie in a region.
    #[inline]
    pub fn bytes_at<const N: usize>(&mut self, at: usize) -> Option<&mut [u8; N]> {
        let region = self.survey.holding(at)?;
        self.allocations
            .bytes_mut(region)
            .get_mut(at - self.survey.regions[region].start..)?
            .first_chunk_mut()
    }

    /// Stores the `size` lowest bytes of `value` in the copy of the bytes at `at`.
    pub fn set_integer(&mut self, at: usize, size: usize, value: usize) -> Result {
        for (offset, byte) in value.to_le_bytes().into_iter().enumerate().take(size) {
            *self.bytes_at(at + offset).ok_or_else(lost)? = [byte];
        }
        Ok(())
    }

    pub fn hand_over(self) {
        self.allocations.hand_over();
    }
}
