//! The schema that a snapshot carries, and how it compares with the program's own types.
#![forbid(unsafe_code)]

use super::{
    named,
    tables::Root,
    twins,
    vtable_group::{self, Group},
};
use crate::base::{
    abi,
    address::Address,
    error::{Error, Result},
    snapshot::damaged_vtable,
};
use hpvm_format::{
    Refusal,
    image::{Class, Image},
    schema::{
        Closeness, Description, Relation, Type, TypeId, check_same, likeness, with_own_models,
    },
    validate::{Checker, VtableUse},
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

/// How many schemas a thread keeps ready.
const KEPT: usize = 8;

/// So many more stored types of one name than the program has are compared, which bounds the time.
const MAX_NAMESAKES: usize = 16;

#[derive(Clone)]
enum Match {
    Exact,
    /// One of the two is by a release that wrote fewer details.
    WithoutDetails,
    /// The stored type lacks some models, and this has the program's.
    WithModels(Rc<Checker>),
}

/// A snapshot's schema, ready to check it by, and what of the program's has been found to agree with it.
pub struct StoredSchema {
    bytes: Vec<u8>,
    pub checker: Checker,
    /// A type of this program's by its description's address, and the stored type that it equals.
    same: RefCell<FxHashMap<(Address, TypeId), Match>>,
    /// The latest root, by its description's address, that passes for any snapshot without classes.
    usual_root: Cell<Address>,
    /// The roots that `check_heirs` has passed, by their descriptions' addresses.
    with_same_heirs: RefCell<FxHashSet<Address>>,
    /// A vtable group, and the offset and distance of a pointer into it.
    vtables: RefCell<FxHashSet<(Address, usize, u32)>>,
    /// What `forms::of_stored` has found, by the type, the reader's file and the registry's changes.
    pub(super) forms: RefCell<FxHashMap<(TypeId, Address, u64), &'static abi::hpvm_dc_form>>,
}

thread_local! {
    static RECENT: RefCell<Vec<Rc<StoredSchema>>> = const { RefCell::new(Vec::new()) };
}

impl StoredSchema {
    #[inline]
    pub fn of(image: &Image) -> Result<Rc<Self>> {
        let bytes = image.schema();
        let kept =
            RECENT.try_with(|all| all.borrow().iter().find(|known| known.bytes == bytes).cloned());
        kept.ok().flatten().map_or_else(|| Self::decode(bytes), Ok)
    }

    #[cold]
    fn decode(bytes: &[u8]) -> Result<Rc<Self>> {
        let checker = Checker::new(Description::decode(bytes)?)?;
        let known = Rc::new(Self {
            bytes: bytes.into(),
            checker,
            same: RefCell::default(),
            usual_root: Cell::default(),
            with_same_heirs: RefCell::default(),
            vtables: RefCell::default(),
            forms: RefCell::default(),
        });
        let _ = RECENT.try_with(|all| {
            all.borrow_mut().insert(0, known.clone());
            all.borrow_mut().truncate(KEPT);
        });
        Ok(known)
    }

    /// `None` if they differ.
    fn compare(&self, stored: TypeId, own: Root) -> Result<Option<Match>> {
        let key = (Address::of(own.ty().root_info()?), stored);
        if let Some(known) = self.same.borrow().get(&key) {
            return Ok(Some(known.clone()));
        }
        let own = own.ty().in_schema()?;
        let Some(likeness) = likeness((self.checker.schema(), stored), own) else {
            return Ok(None);
        };
        let found = match with_own_models((self.checker.description(), stored), own) {
            Some(description) => Match::WithModels(Rc::new(Checker::new(description)?)),
            None if likeness.lacks_details => Match::WithoutDetails,
            None => Match::Exact,
        };
        self.same.borrow_mut().insert(key, found.clone());
        Ok(Some(found))
    }

    /// Whether the snapshot's objects of type `stored` can serve as `own`.
    fn serves(&self, image: &Image, stored: TypeId, own: Root) -> Result<bool> {
        match self.compare(stored, own)? {
            Some(Match::WithModels(checker)) => checker.check_unmodelled(image)?,
            Some(Match::Exact | Match::WithoutDetails) => {}
            None => return Ok(false),
        }
        Ok(true)
    }

    /// Compares the root and each class with the program's. Gives the alignment that this build needs.
    #[inline]
    pub fn check_types(&self, image: &Image, root: Root) -> Result<usize> {
        let (header, key) = (&image.header, Address::of(root.ty().root_info()?));
        if (header.fingerprint, header.classes, key)
            == (root.fingerprint(), 0, self.usual_root.get())
        {
            return Ok(root.align());
        }
        let align = self.compare_types(image, root)?;
        if matches!(self.compare(TypeId::ROOT, root)?, Some(Match::Exact)) {
            self.usual_root.set(key);
        }
        Ok(align)
    }

    #[inline(never)]
    fn compare_types(&self, image: &Image, root: Root) -> Result<usize> {
        if image.header.fingerprint != root.fingerprint() {
            check_other_fingerprint(image, root)?;
        }
        if !self.serves(image, TypeId::ROOT, root)? {
            return Err(Refusal::damaged("its schema does not match its fingerprint").into());
        }
        let (mut align, mut seen) = (root.align(), BTreeSet::new());
        for class in image.classes().filter(|class| !class.is_named()) {
            if !seen.insert(class.id) {
                return Err(damaged_vtable());
            }
            if class.is_control() || class == Class::FORMS {
                continue;
            }
            let stored = self.checker.description().used.get((class.ty.0 as usize).wrapping_sub(1));
            let stored = *stored.ok_or_else(damaged_vtable)?;
            let own = twins::stored_as(image, class)?;
            if !self.serves(image, stored, own.root())? {
                return Err(damaged_vtable());
            }
            align = align.max(own.root().align());
        }
        if self.checker.description().used.len() > 1 {
            self.check_heirs(root)?;
        }
        for class in image.classes() {
            match class.is_named() {
                true => named::address_of(&self.checker, class)?,
                false => vtable_group::start(image, class)?,
            };
        }
        Ok(align)
    }

    /// A pointer to a base without a vtable may lead to a derived class, which no fingerprint covers.
    /// It is compared if the program has described a class of that name.
    fn check_heirs(&self, root: Root) -> Result {
        let key = Address::of(root.ty().root_info()?);
        if self.with_same_heirs.borrow().contains(&key) {
            return Ok(());
        }
        let (stored, (own, _)) = (self.checker.description(), root.ty().in_schema()?);
        let is_heir = |ty: &Type| {
            ty.members().all(|member| member.relation == Relation::Field)
                && ty.members().any(|member| member.name.is_empty())
                && !ty.name.is_empty()
        };
        let mut namesakes: FxHashMap<&str, (Vec<TypeId>, usize)> = FxHashMap::default();
        for id in own.ids().filter(|&id| is_heir(&own[id])) {
            namesakes.entry(&own[id].name).or_default().0.push(id);
        }
        for &id in stored.used[1..].iter().filter(|&&id| is_heir(&stored.schema[id])) {
            let theirs = &stored.schema[id];
            let Some((all, compared)) = namesakes.get_mut(theirs.name.as_str()) else { continue };
            *compared += 1;
            if *compared > all.len() + MAX_NAMESAKES {
                continue;
            }
            // Other files' classes, and other instances of a template, only share the name.
            let name = |ty: &'_ Type| {
                ty.details().find(|&(key, _)| key == "name").map(|(_, name)| name.to_owned())
            };
            let is_it = |&&other: &&TypeId| {
                theirs.closeness(&own[other]) != Closeness::Apart
                    && name(theirs).zip(name(&own[other])).is_none_or(|(a, b)| a == b)
            };
            let checks = all
                .iter()
                .filter(is_it)
                .map(|&other| check_same((&stored.schema, id), (own, other)));
            checks.reduce(|first, next| first.or(next)).transpose()?;
        }
        self.with_same_heirs.borrow_mut().insert(key);
        Ok(())
    }

    /// `uses` are in order.
    #[inline]
    pub fn check_vtables(&self, image: &Image, uses: &[VtableUse]) -> Result {
        if uses.is_empty() { Ok(()) } else { self.check_each_vtable(image, uses) }
    }

    fn check_each_vtable(&self, image: &Image, uses: &[VtableUse]) -> Result {
        for uses in uses.chunk_by(|a, b| a.class == b.class) {
            let class = image.classes().nth(uses[0].class as usize);
            let class = class.and_then(|class| twins::stored_as(image, class).ok());
            let class = class.ok_or_else(damaged_vtable)?;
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

/// Passes a snapshot whose fingerprint is not `root`'s only because of models or details that one of them lacks.
#[cold]
pub fn check_other_fingerprint(image: &Image, root: Root) -> Result {
    match StoredSchema::of(image).and_then(|stored| stored.compare(TypeId::ROOT, root)) {
        Ok(Some(Match::WithModels(_) | Match::WithoutDetails)) => Ok(()),
        _ => Err(wrong_type(image, root)),
    }
}

/// For a snapshot whose fingerprint is not `root`'s.
#[cold]
fn wrong_type(image: &Image, root: Root) -> Error {
    let compare = || -> Result {
        let stored = Description::decode(image.schema())?;
        check_same((&stored.schema, TypeId::ROOT), root.ty().in_schema()?)?;
        Ok(())
    };
    compare()
        .err()
        .unwrap_or_else(|| Refusal::damaged("its fingerprint does not match its schema").into())
}
