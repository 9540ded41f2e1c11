//! Matches a type with the tag that the tracked heap has for a block.
#![forbid(unsafe_code)]

use super::tables::Type;
use crate::heap::TagId;

impl Type {
    /// Whether blocks with this tag hold this type.
    #[inline]
    pub fn has_tag(self, id: TagId) -> bool {
        self.binding().is_some() && self.tag().map_or_else(|| self.resembles(id), |own| own == id)
    }

    /// A type that generated code cannot name is matched by its size and its unqualified name.
    #[cold]
    fn resembles(self, id: TagId) -> bool {
        let Some((tag, local_name)) = id.tag().zip(self.local_name()) else { return false };
        let name = tag.name.replace(" *", "*");
        let untemplated = name.strip_suffix('>').and_then(|name| name.split('<').next());
        let last = untemplated.unwrap_or(&name).rsplit([':', ' ']).next();
        (tag.size, tag.align) == (self.size(), self.align()) && last == local_name.to_str().ok()
    }
}
