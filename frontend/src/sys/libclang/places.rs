//! Bytes of the files that a parse has read.

use super::{Cursor, Unit, bytes};
use clang_sys::*;
use std::{ffi::OsString, ops::Range, os::unix::ffi::OsStringExt, path::PathBuf, ptr, slice};

/// A byte of what was parsed. Those of one file are in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    file: CXFile,
    pub offset: u32,
}

impl Place {
    pub(super) fn of(raw: CXSourceLocation) -> Self {
        let (mut file, mut offset, unused) = (ptr::null_mut(), 0, ptr::null_mut());
        query!(clang_getExpansionLocation(raw, &mut file, unused, unused, &mut offset));
        Self { file, offset }
    }
}

impl Cursor<'_> {
    /// From its first byte to just after its last.
    pub fn extent(self) -> Range<Place> {
        let range = query!(clang_getCursorExtent(self.0));
        let start = Place::of(query!(clang_getRangeStart(range)));
        let end = Place::of(query!(clang_getRangeEnd(range)));
        start..if end.file == start.file { end.max(start) } else { start }
    }

    /// Where its first token is spelled, which may be in a macro's definition.
    pub fn spelled_at(self) -> Place {
        let raw = query!(clang_getRangeStart(clang_getCursorExtent(self.0)));
        let (mut file, mut offset, unused) = (ptr::null_mut(), 0, ptr::null_mut());
        query!(clang_getSpellingLocation(raw, &mut file, unused, unused, &mut offset));
        Place { file, offset }
    }
}

impl Unit {
    /// The name and the parsed text of the file that one of this unit's places is in.
    pub fn file_at(&self, place: Place) -> Option<(PathBuf, &[u8])> {
        let file = Some(place.file).filter(|file| !file.is_null())?;
        let mut size = 0;
        let start = query!(clang_getFileContents(self.raw, file, &mut size));
        // SAFETY: the text has that size, and lives as long as the unit.
        let text =
            (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), size) })?;
        Some((OsString::from_vec(bytes(query!(clang_getFileName(file)))).into(), text))
    }
}
