//! Tells the user about each pointer that was not followed, by its field's path.

use super::{Pass, output::Link, resolve::Pointer};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{self, Code, Error, Result, TryGrow},
        os::modules,
    },
    heap::{Block, Slot, TagId},
    types::{layout::Holds, tables::Type},
};
use hpvm_format::WORD;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// What becomes of a pointer that cannot be followed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Untracked {
    #[default]
    Keep,
    KeepQuietly,
    Null,
    Error,
}

/// Why a block that was copied as bytes may hide pointers.
#[derive(Clone, Copy)]
pub enum Doubt {
    UnknownType(TagId),
    /// Which have been found to hold objects.
    Bytes {
        from: Address,
        len: usize,
    },
    /// A hook has put an address into a member that is not understood.
    HookedAddress,
}

#[derive(Clone, Copy)]
enum Reason {
    Outside,
    Dangling,
    Spare,
    Code,
    Iterator,
    InSnapshot,
    Hidden(Doubt),
}

impl Reason {
    fn number(self) -> u32 {
        match self {
            Self::Outside | Self::Code | Self::Iterator => 0,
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
                              dclib-new, or state its extent with HPVM_COUNT"
                .into(),
            Self::InSnapshot => "points into a snapshot or a message, where the extent of its target is not known; \
                                 copy that one's root, or take the part from what hpvm::restore gives"
                .into(),
            Self::Dangling => "points to freed memory; set it to null when its target goes".into(),
            Self::Spare => "points past the elements of a container, into its spare capacity; \
                            point it at an element, at the end, or at null"
                .into(),
            Self::Code => "points to a function, whose address holds in this process only; store \
                           an index instead, or mark it HPVM_SKIP or HPVM_OPAQUE"
                .into(),
Self::Iterator => "is an iterator of a container that is not in the snapshot; make the container reachable from the root, or mark the field HPVM_SKIP".into(),
Self::Hidden(Doubt::HookedAddress) => "has been assigned an address by a hook, and nothing says what it points to; fill its pointers with buf.copy or buf.copy_array".into(),
            Self::Hidden(Doubt::UnknownType(id)) => format!(
                "points into a `{}`, which was copied as bytes because hetero-dc has no \
                 description of it in the file that takes the snapshot; point to that type \
                 itself, or name hpvm_new of it in that file",
                id.tag().map_or("?", |tag| tag.name)
            ),
Self::Hidden(Doubt::Bytes { .. }) => "points into untyped bytes that hold further pointers, which no type accounts for; state the extent with HPVM_COUNT or HPVM_AS, or allocate the objects with hpvm_new".into(),
        }
    }
}

impl Pass {
    pub(super) fn doubt(&mut self, site: Type, doubt: Doubt) -> Result {
        self.doubts.try_push((site, doubt))
    }

    pub fn keep_code_pointer(&mut self, link: Link, target: Address) -> Result {
        self.out.store(link.slot, target.0);
        if target.is_null() { Ok(()) } else { self.code_pointers.try_push(link) }
    }

    /// Applies the user's choice to every pointer that was not followed, and counts those kept.
    pub(super) fn report_untracked(&mut self) -> Result<u64> {
        let mut kept = 0;
        while let Some((site, doubt)) = self.doubts.pop() {
            if self.is_founded(site, doubt)? {
                kept += self.report(site, Reason::Hidden(doubt))?;
            }
        }
        while let Some(link) = self.identity.waiting.homeless.pop() {
            if self.untracked == Untracked::Null {
                self.out.store(link.slot, 0);
                continue;
            }
            let target = self.pointer(link).target;
            let reason = match (Slot::containing(target), Block::containing(target)) {
                _ if link.site.is(abi::HPVM_DC_POSITION) => Reason::Iterator,
                _ if self.source.has(target) => Reason::InSnapshot,
                (None, _) => Reason::Outside,
                (_, None) => Reason::Dangling,
                _ => Reason::Spare,
            };
            self.out.unmark(link.slot)?;
            kept += self.report(link.site, reason)?;
        }
        while let Some(Link { site, slot }) = self.code_pointers.pop() {
            if self.untracked == Untracked::Null {
                self.out.store(slot, 0);
            } else {
                kept += self.report(site, Reason::Code)?;
            }
        }
        Ok(kept)
    }

    /// Untyped bytes are in doubt only if they hold a heap address that is not a known pointer, or
    /// start with a vtable pointer.
    fn is_founded(&mut self, site: Type, doubt: Doubt) -> Result<bool> {
        let Doubt::Bytes { from, len } = doubt else { return Ok(true) };
        let bytes = Pointer {
            pointee: None,
            exact: Some(len),
            ..Pointer::raw(Link { site, slot: Default::default() }, from)
        };
        let Some(place) = self
            .place_of(&bytes, true)?
            .filter(|place| place.ty.is_none() || place.holds(from, site) == Holds::Bytes)
        else {
            return Ok(false);
        };
        let start = place.at + (from - place.from);
        let mut words = (start.0.next_multiple_of(WORD)..(start.0 + len + 1).saturating_sub(WORD))
            .step_by(WORD)
            .map(Offset);
        Ok(words.any(|at| {
            let word = Address(self.out.load(at));
            let is_vtable =
                || at == start && from == place.from && modules::bytes_from(word).is_some();
            !self.out.is_marked(at) && (Block::containing(word).is_some() || is_vtable())
        }))
    }

    fn report(&self, site: Type, reason: Reason) -> Result<u64> {
        let describe = || format!("untracked pointer: {} {}", self.path_to(site), reason.explain());
        if self.untracked == Untracked::Error {
            return Err(Error::new(Code::UntrackedPointer, describe()));
        }
        if self.untracked != Untracked::KeepQuietly && site.first_report(reason.number()) {
            error::print(format_args!("warning: {}", describe()));
        }
        Ok(1)
    }

    /// The shortest way from the root to the field whose type is this entry.
    pub(super) fn path_to(&self, site: Type) -> String {
        // A derived class from another file is not among the root's types.
        let classes = crate::types::classes::all().into_iter().map(|class| class.root().ty());
        let own =
            self.root.into_iter().flat_map(|root| [root.ty()].into_iter().chain(root.types()));
        let starts = own.chain(classes);
        // From an entry to the one it was reached from, and the member's name if by a member.
        let mut steps: FxHashMap<Address, Option<(Type, Option<String>)>> = FxHashMap::default();
        for (index, start) in starts.enumerate() {
            if steps.contains_key(&site.entry()) {
                break;
            }
            if steps.contains_key(&start.entry()) || (index > 0 && start.members().next().is_none())
            {
                continue;
            }
            steps.insert(start.entry(), None);
            // Ways through owned storage come before ways through raw pointers.
            let (mut owned, mut pointers) = (VecDeque::from([start]), VecDeque::new());
            while let Some(ty) = owned.pop_front().or_else(|| pointers.pop_front()) {
                let members =
                    ty.members().map(|member| (member.ty, Some(member.name().into_owned())));
                for (next, name) in members.chain(ty.element().map(|element| (element, None))) {
                    steps.entry(next.entry()).or_insert_with(|| {
                        let is_raw = next.kind() == abi::HPVM_DC_POINTER;
                        if is_raw { &mut pointers } else { &mut owned }.push_back(next);
                        Some((ty, name))
                    });
                }
            }
        }
        let (mut path, mut first) = (String::new(), site);
        while let Some(Some((outer, name))) = steps.get(&first.entry()) {
            let is_pointer = matches!(outer.kind(), abi::HPVM_DC_POINTER | abi::HPVM_DC_UNIQUE);
            path = match name.as_deref() {
                Some("") => path,
                Some(name) => format!(".{name}{path}"),
                None if is_pointer => {
                    path.strip_prefix('.').map_or(format!("[]{path}"), |rest| format!("->{rest}"))
                }
                None => format!("[]{path}"),
            };
            first = *outer;
        }
        format!("`{}{path}`", first.name())
    }
}
