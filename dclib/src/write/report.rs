//! Applies the user's choice to each pointer that was not followed and each suspect field, and names its field.
#![forbid(unsafe_code)]

use super::{
    copy::Doubt,
    field_path::path_to,
    raw::{Link, Output},
};
use crate::{
    base::{
        address::Address,
        error::{self, Code, Error, Result, TryGrow},
        os::lock::{ForkLock, Lock},
    },
    types::{
        named::Nameless,
        tables::{Root, Type},
    },
};
use std::collections::BTreeSet;

/// What becomes of a pointer that cannot be followed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Untracked {
    #[default]
    Keep,
    KeepQuietly,
    Null,
    /// Like `Error`, for a program that has not asked for that. A suspect field is only a warning.
    Refuse,
    Error,
}

/// Why a pointer was not followed.
#[derive(Clone, Copy)]
pub enum Reason {
    Outside,
    /// It lies past the elements of a counted pointer beside it.
    PastArray,
    Dangling,
    Spare,
    Code(Nameless),
    Iterator,
    InSnapshot,
    Hidden(Doubt),
}

/// The number after those of the `Reason`s.
const SUSPECT: u32 = 6;

impl Reason {
    fn number(self) -> u32 {
        match self {
            Self::Outside | Self::PastArray | Self::Code(_) | Self::Iterator => 0,
            Self::Dangling => 1,
            Self::Spare => 2,
            Self::InSnapshot => 5,
            Self::Hidden(Doubt::UnknownType(_)) => 3,
            Self::Hidden(Doubt::Bytes { .. } | Doubt::HookedAddress) => 4,
        }
    }

    fn explain(self) -> String {
        match self {
            Self::Outside => "points to memory that is neither on the tracked heap nor in the \
                              snapshot; allocate its target with hpvm_new or hpvm_malloc, link \
                              dclib-new, or state its extent with HPVM_COUNT; for a library's \
                              class, write an HPVM_MODEL or an hpvm::stored_as"
                .into(),
            Self::PastArray => format!(
                "{}; or, if it is the end of the room of the array beside it, mark it HPVM_CAPACITY",
                Self::Outside.explain()
            ),
            Self::InSnapshot => "points into a snapshot or a message, where the extent of its target is not known; \
                                 copy that one's root, or take the part from what hpvm::restore gives"
                .into(),
            Self::Dangling => "points to freed memory; set it to null when its target goes".into(),
            Self::Spare => "points past the elements of a container, into its spare capacity; \
                            point it at an element, at the end, or at null"
                .into(),
            Self::Code(Nameless::Unknown) => "points to a function or an object that has no name which a reader could look up, \
                as a lambda has none; point it to a named function or global of its own type, and run hetero-dc on a file \
                that takes that address and sees this field, or mark it HPVM_SKIP or HPVM_OPAQUE".into(),
            Self::Code(Nameless::Ambiguous) => "points to one of several functions or globals with the same name and \
                type, from files of the same name; rename one, or mark the field HPVM_SKIP or HPVM_OPAQUE".into(),
            Self::Iterator => "is an iterator of a container that is not in the snapshot; make the \
                container reachable from the root, or mark the field HPVM_SKIP".into(),
            Self::Hidden(Doubt::HookedAddress) => "has been assigned an address by a hook, and nothing says what it \
                points to; fill its pointers with buf.copy or buf.copy_array".into(),
            Self::Hidden(Doubt::UnknownType(id)) => format!(
                "points into a `{}`, which was copied as bytes because hetero-dc has no \
                 description of it in the file that takes the snapshot; point to that type \
                 itself, or name hpvm_new of it in that file",
                id.tag().map_or("?", |tag| tag.name)
            ),
            Self::Hidden(Doubt::Bytes { .. }) => "points into untyped bytes that hold further pointers, which no type \
                accounts for; state the extent with HPVM_COUNT or HPVM_AS, or allocate \
                the objects with hpvm_new".into(),
        }
    }
}

/// The paths that an audit has warned of.
static AUDITED: Lock<BTreeSet<String>> = Lock::new(BTreeSet::new());
pub static LOCK: &dyn ForkLock = &AUDITED;

pub struct Report {
    root: Root,
    choice: Untracked,
    kept: u64,
    /// The entries of the fields that this snapshot has had something to say of.
    fields: Vec<Address>,
    /// An audit goes on after an error, so as to name every field.
    audit: Option<Findings>,
}

#[derive(Default)]
struct Findings {
    paths: Vec<String>,
    first_error: Option<String>,
}

impl Report {
    #[inline]
    pub fn new(root: Root, choice: Untracked, is_audit: bool) -> Self {
        Self { root, choice, kept: 0, fields: Vec::new(), audit: is_audit.then(Findings::default) }
    }

    /// How many pointers have kept bits that mean nothing in another process.
    pub fn kept(&self) -> u64 {
        self.kept
    }

    /// A raw pointer whose target was not copied.
    pub fn unresolved(
        &mut self,
        out: &mut Output,
        link: Link,
        reason: impl FnOnce() -> Reason,
    ) -> Result {
        if self.choice == Untracked::Null {
            out.store(link.slot, 0);
            return Ok(());
        }
        out.unmark(link.slot)?;
        self.keep(link.site, reason())
    }

    pub fn code_pointer(&mut self, out: &mut Output, link: Link, why: Nameless) -> Result {
        if self.choice == Untracked::Null {
            out.bytes(link.slot, link.site.size()).fill(0);
            return Ok(());
        }
        self.keep(link.site, Reason::Code(why))
    }

    /// Bytes that hide pointers. Those cannot be made null, since nothing says where they are.
    pub fn doubt(&mut self, site: Type, doubt: Doubt) -> Result {
        self.keep(site, Reason::Hidden(doubt))
    }

    /// A field whose copy may as well be right. It is not counted, so the snapshot can still be saved.
    pub fn suspect(&mut self, site: Type, explanation: &str) -> Result {
        if self.fields.contains(&site.entry()) {
            return Ok(());
        }
        self.tell(site, SUSPECT, |path| format!("suspect field: {path} {explanation}"))
    }

    /// The same for a field that an audit has found.
    pub fn suspect_path(&mut self, path: String, explanation: &str) -> Result {
        if self.audit.as_ref().is_some_and(|audit| audit.paths.contains(&path)) {
            return Ok(());
        }
        let is_first = AUDITED.with(|paths| paths.insert(path.clone()));
        self.say(format!("suspect field: {path} {explanation}"), path, is_first)
    }

    /// The error that an audit has put off.
    pub fn conclude(self) -> Result {
        let Some(Findings { paths, first_error: Some(first) }) = self.audit else { return Ok(()) };
        let others = paths[1..].join(", ");
        let message = if others.is_empty() {
            first
        } else {
            format!("{first}; the audit also names {others}")
        };
        Err(Error::new(Code::UntrackedPointer, message))
    }

    fn keep(&mut self, site: Type, reason: Reason) -> Result {
        let describe = |path: &str| format!("untracked pointer: {path} {}", reason.explain());
        if self.choice == Untracked::Refuse {
            return Err(Error::new(Code::UntrackedPointer, describe(&path_to(self.root, site))));
        }
        self.kept += 1;
        self.tell(site, reason.number(), describe)
    }

    /// A warning is printed once for each field and `number`.
    fn tell(&mut self, site: Type, number: u32, describe: impl FnOnce(&str) -> String) -> Result {
        let is_new = !self.fields.contains(&site.entry());
        if is_new {
            self.fields.try_push(site.entry())?;
        }
        let is_printed = self.choice != Untracked::KeepQuietly
            && (self.choice != Untracked::Error || self.audit.is_some());
        let is_first = is_printed && site.first_report(number);
        if !is_first && !(is_new && (self.choice == Untracked::Error || self.audit.is_some())) {
            return Ok(());
        }
        let path = path_to(self.root, site);
        self.say(describe(&path), path, is_first)
    }

    fn say(&mut self, message: String, path: String, is_printed: bool) -> Result {
        if is_printed {
            error::print(format_args!("warning: {message}"));
        }
        let is_error = self.choice == Untracked::Error;
        match &mut self.audit {
            Some(audit) if audit.paths.contains(&path) => Ok(()),
            Some(audit) => {
                audit.first_error = audit.first_error.take().or(is_error.then_some(message));
                audit.paths.try_push(path)
            }
            None if is_error => Err(Error::new(Code::UntrackedPointer, message)),
            None => Ok(()),
        }
    }
}
