//! Matches a type with the tag that the tracked heap has for a block.
#![forbid(unsafe_code)]

use super::tables::Type;
use crate::{base::abi, heap::TagId};

impl Type {
    /// Whether blocks with this tag hold this type.
    #[inline]
    pub fn has_tag(self, id: TagId) -> bool {
        // Each file that includes a header has a tag of its own for that header's anonymous types.
        let is_match = |own: TagId| {
            own == id
                || (!self.is(abi::HPVM_DC_OF_ONE_FILE) && own.first_alike() == id.first_alike())
        };
        self.binding().is_some() && self.tag().map_or_else(|| self.resembles(id), is_match)
    }

    /// A type that generated code cannot name is matched by its size and its unqualified name.
    #[cold]
    fn resembles(self, id: TagId) -> bool {
        let Some((tag, local_name)) = id.tag().zip(self.local_name()) else { return false };
        // Generated code would have named a type that lies right in an anonymous namespace.
        let scope = tag.name.strip_suffix(&*local_name.to_string_lossy()).unwrap_or_default();
        if !local_name.is_empty()
            && ["{anonymous}::", "(anonymous namespace)::"].iter().any(|end| scope.ends_with(end))
        {
            return false;
        }
        let name = tag.name.replace(" *", "*");
        let untemplated = name.strip_suffix('>').and_then(|name| name.split('<').next());
        let last = untemplated.unwrap_or(&name).rsplit([':', ' ']).next();
        (tag.size, tag.align) == (self.size(), self.align()) && last == local_name.to_str().ok()
    }
}
