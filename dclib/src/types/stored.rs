//! The schema that a snapshot carries, and how it compares with the program's own types.
#![forbid(unsafe_code)]

use super::{
    classes::{self, ClassId},
    tables::Root,
    vtables::{self, Group},
};
use crate::base::{
    address::Address,
    error::{Error, Result},
    snapshot::damaged_vtable,
};
use hpvm_format::{
    Refusal,
    image::{Class, Image, UsedType},
    schema::{Description, TypeId, check_same, is_same},
    validate::{Checker, VtableUse},
};
use rustc_hash::FxHashSet;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// How many schemas a thread keeps ready.
const KEPT: usize = 8;

/// A snapshot's schema, ready to check it by, and what of the program's has been found to agree with it.
pub struct StoredSchema {
    bytes: Vec<u8>,
    pub checker: Checker,
    /// A type of this program's by its description's address, and the stored type that it equals.
    same: RefCell<FxHashSet<(Address, TypeId)>>,
    /// A vtable group, and the offset and distance of a pointer into it.
    vtables: RefCell<FxHashSet<(Address, usize, u32)>>,
}

thread_local! {
    static RECENT: RefCell<Vec<Rc<StoredSchema>>> = const { RefCell::new(Vec::new()) };
}

impl StoredSchema {
    pub fn of(image: &Image) -> Result<Rc<Self>> {
        let bytes = image.schema();
        let kept =
            RECENT.try_with(|all| all.borrow().iter().find(|known| known.bytes == bytes).cloned());
        if let Ok(Some(known)) = kept {
            return Ok(known);
        }
        let checker = Checker::new(Description::decode(bytes)?)?;
        let known = Rc::new(Self {
            bytes: bytes.into(),
            checker,
            same: RefCell::default(),
            vtables: RefCell::default(),
        });
        let _ = RECENT.try_with(|all| {
            all.borrow_mut().insert(0, known.clone());
            all.borrow_mut().truncate(KEPT);
        });
        Ok(known)
    }

    fn is(&self, stored: TypeId, own: Root) -> Result<bool> {
        let key = (Address::of(own.ty().root_info()?), stored);
        if !self.same.borrow().contains(&key) {
            if !is_same((self.checker.schema(), stored), own.ty().in_schema()?) {
                return Ok(false);
            }
            self.same.borrow_mut().insert(key);
        }
        Ok(true)
    }

    /// Compares the root and each class with the program's. Gives the alignment that this build needs.
    pub fn check_types(&self, image: &Image, root: Root) -> Result<usize> {
        if image.header.fingerprint != root.fingerprint() {
            return Err(wrong_type(image, root));
        }
        if !self.is(TypeId::ROOT, root)? {
            return Err(Refusal::damaged("its schema does not match its fingerprint").into());
        }
        let (mut align, mut seen) = (root.align(), BTreeSet::new());
        for class in image.classes() {
            if !seen.insert(class.id) {
                return Err(damaged_vtable());
            }
            if class.ty == UsedType::BYTES
                && [Class::GNU_CONTROL, Class::LLVM_CONTROL].contains(&class.id)
            {
                continue;
            }
            let stored = self.checker.description().used.get((class.ty.0 as usize).wrapping_sub(1));
            let stored = *stored.ok_or_else(damaged_vtable)?;
            let own = classes::with_id(ClassId(class.id))
                .ok_or_else(|| vtables::unknown_class(image, class))?;
            if !self.is(stored, own.root())? {
                return Err(damaged_vtable());
            }
            align = align.max(own.root().align());
        }
        vtables::groups(image).map(|_| align)
    }

    /// `uses` are in order.
    pub fn check_vtables(&self, image: &Image, uses: &[VtableUse]) -> Result {
        for uses in uses.chunk_by(|a, b| a.class == b.class) {
            let id = image.classes().nth(uses[0].class as usize).map(|class| ClassId(class.id));
            let class = id.and_then(classes::with_id).ok_or_else(damaged_vtable)?;
            let key = |own: &VtableUse| (class.vtables(), own.offset, own.distance);
            if uses.iter().all(|own| self.vtables.borrow().contains(&key(own))) {
                continue;
            }
            let (group, first) = (Group::of(class)?, uses[0].distance as usize);
            let is_sound = uses[0].offset == 0
                && group.has_first(first)
                && uses[1..]
                    .iter()
                    .all(|own| group.has_other(first, own.offset, own.distance as usize));
            if !is_sound {
                return Err(damaged_vtable());
            }
            self.vtables.borrow_mut().extend(uses.iter().map(key));
        }
        Ok(())
    }
}

/// For a snapshot whose fingerprint is not `root`'s.
#[cold]
pub fn wrong_type(image: &Image, root: Root) -> Error {
    let compare = || -> Result {
        let stored = Description::decode(image.schema())?;
        check_same((&stored.schema, TypeId::ROOT), root.ty().in_schema()?)?;
        Ok(())
    };
    compare()
        .err()
        .unwrap_or_else(|| Refusal::damaged("its fingerprint does not match its schema").into())
}
