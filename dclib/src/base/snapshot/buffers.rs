//! A `Buffer` as the snapshot that it holds.
#![forbid(unsafe_code)]

use super::in_place::SnapshotMut;
use crate::base::{buffer::Buffer, error::Result};
use hpvm_format::{
    header::{self, Header},
    image::Image,
};

impl Buffer {
    /// Starts with `header`, which has passed its check, and has room for the rest of that snapshot.
    pub fn with_header(header: &Header) -> Result<Self> {
        let mut buffer = Self::aligned(header.size as usize, header.alignment as usize)?;
        buffer.set_header(header);
        Ok(buffer)
    }

    pub fn copy_of(image: &Image) -> Result<Self> {
        let mut copy = Self::with_header(&image.header)?;
        copy.as_bytes_mut()[header::SIZE..image.bytes.len()].copy_from_slice(image.body());
        Ok(copy)
    }

    pub fn set_header(&mut self, header: &Header) {
        self.as_bytes_mut()[..header::SIZE].copy_from_slice(header.as_bytes());
    }

    pub fn image(&self) -> Result<Image<'_>> {
        Ok(Image::new(self.as_bytes())?)
    }

    #[inline]
    pub fn snapshot(&mut self) -> Result<SnapshotMut<'_>> {
        SnapshotMut::new(self.as_bytes_mut())
    }
}
