//! Finds the program's own description of a stored type.

use crate::{
    base::{abi, error::Result},
    types::{
        classes::{self, ClassId},
        tables::{Root, Type},
    },
};
use hpvm_format::{
    image::Image,
    schema::{Schema, TypeId, is_same},
};

/// What the program has for one stored type. It has nothing for a type that it has never seen.
#[derive(Clone, Copy, Default)]
pub struct Own {
    /// The entry that has its tag or its key function, if any has.
    pub ty: Option<Type>,
    pub revival: abi::hpvm_dc_revival,
}

pub struct OwnTypes<'a> {
    stored: &'a Schema,
    /// One root of each file that may describe a type of the snapshot, the caller's first.
    files: Vec<Root>,
    /// By stored type.
    found: Vec<Option<Own>>,
}

impl<'a> OwnTypes<'a> {
    pub fn new(image: &Image, stored: &'a Schema, root: Root) -> Self {
        let mut files = vec![root];
        for class in image.classes().filter_map(|class| classes::with_id(ClassId(class.id))) {
            if !files.iter().any(|file| file.shares_file_with(class.root())) {
                files.push(class.root());
            }
        }
        Self { stored, files, found: vec![None; stored.types.len()] }
    }

    #[inline]
    pub fn of(&mut self, id: TypeId) -> Result<Own> {
        self.found[id.index()].map_or_else(|| self.find(id), Ok)
    }

    #[cold]
    fn find(&mut self, id: TypeId) -> Result<Own> {
        let mut own = Own::default();
        // One type may have several entries, and only those that a restored root reaches are complete.
        for ty in self.files.iter().flat_map(|file| file.types()) {
            if ty.size() != self.stored[id].size || !is_same((self.stored, id), ty.in_schema()?) {
                continue;
            }
            if own.ty.is_none_or(|known| known.binding().is_none()) {
                own.ty = Some(ty);
            }
            let (known, more) = (own.revival, ty.revival());
            own.revival = abi::hpvm_dc_revival {
                memory: known.memory.or(more.memory),
                array_memory: known.array_memory.or(more.array_memory),
                destroy: known.destroy.or(more.destroy),
                hash: known.hash.or(more.hash),
                make_control: known.make_control.or(more.make_control),
                construct: known.construct.or(more.construct),
                destruction: known.destruction.max(more.destruction),
            };
        }
        self.found[id.index()] = Some(own);
        Ok(own)
    }
}
