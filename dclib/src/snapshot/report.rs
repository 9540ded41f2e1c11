//! Tells the user about each pointer that was not followed, by its field's path.

use super::{Pass, output::Link, resolve::Pointer};
use crate::{
    abi,
    error::{self, Code, Error, Result, TryGrow},
    format::WORD,
    heap::{Block, Slot, TagId},
    schema::Type,
    units::Address,
};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// What becomes of a pointer that cannot be followed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Untracked {
    #[default]
    Keep,
    Null,
    Error,
}

/// Why a block that was copied as bytes may hide pointers.
#[derive(Clone, Copy)]
pub enum Doubt {
    UnknownType(TagId),
    UntypedBytes(Block),
}

#[derive(Clone, Copy)]
enum Reason {
    Outside,
    Dangling,
    Spare,
    Code,
    Vtable,
    Hidden(Doubt),
}

impl Reason {
    fn number(self) -> u32 {
        match self {
            Self::Outside | Self::Code | Self::Vtable => 0,
            Self::Dangling => 1,
            Self::Spare => 2,
            Self::Hidden(Doubt::UnknownType(_)) => 3,
            Self::Hidden(Doubt::UntypedBytes(_)) => 4,
        }
    }

    fn explain(self) -> String {
        match self {
            Self::Outside => "points to memory that is neither on the tracked heap nor in the \
                              snapshot; allocate its target with hpvm_new or hpvm_malloc, or copy \
                              it in a hook (hpvm_snapshot_custom)"
                .into(),
            Self::Dangling => "points to freed memory; set it to null when its target goes".into(),
            Self::Spare => "points past the elements of a container, into its spare capacity; \
                            point it at an element, at the end, or at null"
                .into(),
            Self::Code => "points to a function, whose address holds in this process only; store \
                           an index instead, or leave it null in a hook (hpvm_snapshot_custom)"
                .into(),
            Self::Vtable => "is a vtable pointer, so virtual calls work in this process only; \
                             elsewhere, use only data members and non-virtual functions"
                .into(),
            Self::Hidden(Doubt::UnknownType(id)) => format!(
                "points into a `{}`, which was copied as bytes because hetero-dc has no \
                 description of it in the file that takes the snapshot; point to that type \
                 itself, or name hpvm_new of it in that file",
                id.tag().map_or("?", |tag| tag.name)
            ),
            Self::Hidden(Doubt::UntypedBytes(block)) => format!(
                "points into an untyped block of {} bytes that holds pointers which no type \
                 accounts for; allocate it with hpvm_new, or copy it in a hook \
                 (hpvm_snapshot_custom)",
                block.size
            ),
        }
    }
}

impl Pass {
    pub(super) fn doubt(&mut self, site: Type, doubt: Doubt) -> Result {
        self.doubts.try_push((site, doubt))
    }

    /// A function or vtable pointer.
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
                (None, _) => Reason::Outside,
                (_, None) => Reason::Dangling,
                _ => Reason::Spare,
            };
            self.out.unmark(link.slot)?;
            kept += self.report(link.site, reason)?;
        }
        while let Some(Link { site, slot }) = self.code_pointers.pop() {
            if site.kind() == abi::HPVM_DC_VTABLE_POINTER {
                kept += self.report(site, Reason::Vtable)?;
            } else if self.untracked == Untracked::Null {
                self.out.store(slot, 0);
            } else {
                kept += self.report(site, Reason::Code)?;
            }
        }
        Ok(kept)
    }

    /// Untyped bytes are in doubt only if they hold a heap address that is not a known pointer.
    fn is_founded(&mut self, site: Type, doubt: Doubt) -> Result<bool> {
        let Doubt::UntypedBytes(block) = doubt else { return Ok(true) };
        let start = Pointer {
            link: Link { site, slot: Default::default() },
            target: block.start,
            count: None,
        };
        let place = self.place_of(&start, true)?;
        let Some(place) =
            place.filter(|place| (place.from, place.len) == (block.start, block.size))
        else {
            return Ok(false);
        };
        let mut words = (0..block.size / WORD).map(|index| place.at + index * WORD);
        Ok(words.any(|at| {
            !self.out.is_marked(at) && Block::containing(Address(self.out.load(at))).is_some()
        }))
    }

    fn report(&self, site: Type, reason: Reason) -> Result<u64> {
        let describe = || format!("untracked pointer: {} {}", self.path_to(site), reason.explain());
        if self.untracked == Untracked::Error {
            return Err(Error::new(Code::UntrackedPointer, describe()));
        }
        if site.first_report(reason.number()) {
            error::print(format_args!("warning: {}", describe()));
        }
        Ok(1)
    }

    /// The shortest way from the root to the field whose type is this entry.
    pub(super) fn path_to(&self, site: Type) -> String {
        let starts =
            self.root.into_iter().flat_map(|root| [root.ty()].into_iter().chain(root.types()));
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
