//! libstdc++'s `filesystem::path`: a string, and a tagged pointer to its components.

use crate::{
    base::{address::Address, error::Result},
    write::{Pass, output::Task},
};
use hpvm_format::WORD;

pub const COMPONENTS: usize = 32;
/// The tag of a path that is one name, or empty.
pub const FILENAME: Address = Address(3);
/// Zero in these bits means that the pointer leads to a count, a capacity, and the components.
const TAG_MASK: usize = 3;
/// A component is a path without components of its own, and its position in the whole.
const POSITION: usize = 40;
const COMPONENT_SIZE: usize = 48;

impl Pass {
    pub(super) fn copy_path(&mut self, path: Task) -> Result {
        let list = self.copy_text_and_tag(path)?;
        if list.0 & TAG_MASK != 0 || list.is_null() {
            return Ok(());
        }
        // SAFETY: the list starts with its count.
        let count = unsafe { list.read::<u32>() } as usize;
        let copy = self.out.reserve(1, WORD + count * COMPONENT_SIZE, WORD)?;
        self.out.store(copy, count << 32 | count);
        for offset in (0..count).map(|index| WORD + index * COMPONENT_SIZE) {
            self.copy_text_and_tag(Task { at: copy + offset, from: list + offset, ..path })?;
            self.copy_bytes(copy + offset + POSITION, list + offset + POSITION, WORD);
        }
        self.out.point(path.at + COMPONENTS, copy)
    }

    /// Gives the tagged pointer.
    fn copy_text_and_tag(&mut self, path: Task) -> Result<Address> {
        self.run(Task { ty: path.ty.required_element()?, ..path })?;
        // SAFETY: the task names a path.
        let list: Address = unsafe { (path.from + COMPONENTS).read() };
        self.out.store(path.at + COMPONENTS, list.0 & TAG_MASK);
        Ok(list)
    }
}
