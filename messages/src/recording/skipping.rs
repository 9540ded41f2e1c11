//! A file without some stretches of it.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
};

pub struct Skipping {
    file: File,
    at: u64,
    /// The next is last.
    skipped: Vec<Range<u64>>,
}

impl Skipping {
    /// `file` is at its start.
    pub fn new(file: File, mut skipped: Vec<Range<u64>>) -> Self {
        skipped.sort_by_key(|own| std::cmp::Reverse(own.start));
        Self { file, at: 0, skipped }
    }
}

impl Read for Skipping {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        while let Some(next) = self.skipped.pop_if(|next| next.start <= self.at) {
            self.at = self.file.seek(SeekFrom::Start(next.end.max(self.at)))?;
        }
        let left = self.skipped.last().map_or(u64::MAX, |next| next.start - self.at);
        let len = (&self.file).take(left).read(room)?;
        self.at += len as u64;
        Ok(len)
    }
}
