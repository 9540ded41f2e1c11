//! Decides whether bytes from elsewhere are a snapshot that this program can use.
//!
//! A snapshot is checked by its own schema, once that is known to agree with the program's for the
//! root and for each class.

use crate::{
    base::{
        abi,
        address::Address,
        error::{Code, Error, Result},
    },
    types::{
        classes::{self, ClassId},
        tables::Root,
        vtables::{self, Group},
    },
};
use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::{Class, Image, UsedType},
    schema::{Description, TypeId, check_same, is_same},
    validate::{Checker, Survey, Trust, VtableUse},
};
use rustc_hash::FxHashSet;
use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

/// How many descriptions a thread keeps ready.
const KEPT: usize = 8;

#[derive(Clone, Copy)]
pub struct Options {
    pub max_size: Option<u64>,
    pub trust: Trust,
}

/// A description, and what has been found to agree with it.
pub struct Known {
    bytes: Vec<u8>,
    pub checker: Checker,
    /// A type of this program's by its description's address, and the stored type that it equals.
    same: RefCell<FxHashSet<(Address, TypeId)>>,
    /// A vtable group, and the offset and distance of a pointer into it.
    vtables: RefCell<FxHashSet<(Address, usize, u32)>>,
}

thread_local! {
    static KNOWN: RefCell<Vec<Rc<Known>>> = const { RefCell::new(Vec::new()) };
}

impl Options {
    pub fn from_abi(options: Option<&abi::hpvm_read_options>) -> Self {
        let is_trusted = options.is_some_and(|options| options.trusted != 0);
        Self {
            max_size: options.map(|options| options.max_size).filter(|&size| size != 0),
            trust: if is_trusted { Trust::Sender } else { Trust::None },
        }
    }

    /// Asked before anything is allocated for the snapshot.
    pub fn check_size(self, header: &Header) -> Result {
        let (size, limit) =
            (header.size.max(header.alignment.into()), self.max_size.unwrap_or(u64::MAX));
        if size <= limit {
            return Ok(());
        }
        Err(Error::new(
            Code::TooLarge,
            format!(
                "the snapshot claims to need {size} bytes, and the limit is {limit}; if that is \
                 expected, raise max_size in the options"
            ),
        ))
    }
}

impl Known {
    pub fn of(image: &Image) -> Result<Rc<Self>> {
        let bytes = image.schema();
        let kept =
            KNOWN.try_with(|all| all.borrow().iter().find(|known| known.bytes == bytes).cloned());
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
        let _ = KNOWN.try_with(|all| {
            all.borrow_mut().insert(0, known.clone());
            all.borrow_mut().truncate(KEPT);
        });
        Ok(known)
    }

    fn is(&self, stored: TypeId, own: Root) -> Result<bool> {
        let key = (Address::of(own.ty().described()?), stored);
        if !self.same.borrow().contains(&key) {
            if !is_same((self.checker.schema(), stored), own.ty().in_schema()?) {
                return Ok(false);
            }
            self.same.borrow_mut().insert(key);
        }
        Ok(true)
    }

    /// Gives the alignment that this build needs for them.
    fn check_types(&self, image: &Image, root: Root) -> Result<usize> {
        if image.header.fingerprint != root.fingerprint() {
            return Err(wrong_type(image, root));
        }
        if !self.is(TypeId::ROOT, root)? {
            return Err(Refusal::damaged("its schema does not match its fingerprint").into());
        }
        let (mut align, mut seen) = (root.align(), BTreeSet::new());
        for class in image.classes() {
            if !seen.insert(class.id) {
                return Err(vtables::damaged());
            }
            if class.ty == UsedType::BYTES
                && [Class::GNU_CONTROL, Class::LLVM_CONTROL].contains(&class.id)
            {
                continue;
            }
            let stored = self.checker.description().used.get((class.ty.0 as usize).wrapping_sub(1));
            let stored = *stored.ok_or_else(vtables::damaged)?;
            let own = classes::with_id(ClassId(class.id))
                .ok_or_else(|| vtables::unknown_class(image, class))?;
            if !self.is(stored, own.root())? {
                return Err(vtables::damaged());
            }
            align = align.max(own.root().align());
        }
        vtables::groups(image).map(|_| align)
    }

    /// `uses` are in order.
    fn check_vtables(&self, image: &Image, uses: &[VtableUse]) -> Result {
        for uses in uses.chunk_by(|a, b| a.class == b.class) {
            let id = image.classes().nth(uses[0].class as usize).map(|class| ClassId(class.id));
            let class = id.and_then(classes::with_id).ok_or_else(vtables::damaged)?;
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
                return Err(vtables::damaged());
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

/// All that a snapshot must pass before it is used where it lies.
pub fn validate(image: &Image, root: Root, trust: Trust) -> Result {
    image.verify_checksum()?;
    let known = Known::of(image)?;
    let align = known.check_types(image, root)?.max(image.header.alignment as usize);
    header::check_alignment(image.bytes.as_ptr() as usize, align)?;
    known.check_vtables(image, &known.checker.validate(image, trust)?)
}

/// For a snapshot that is read but not used in place. It may have come from this process.
pub fn survey(image: &Image, root: Root) -> Result<(Rc<Known>, Survey)> {
    let known = Known::of(image)?;
    known.check_types(image, root)?;
    let survey = known.checker.survey(image, Trust::Own)?;
    known.check_vtables(image, &survey.vtables)?;
    Ok((known, survey))
}
