//! The interface of the step that resolves raw pointers.

use super::{
    enclosing::EnclosingSnapshot,
    follow::Follower,
    locals::{resolve_aside, resolve_local},
    lookup::Ends,
    owners::OwnerFollower,
    rooms::array_before,
    search::Search,
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
        os::modules,
    },
    heap::{Block, Slot},
    types::{fields::Field, graph::Graph, layout::Holds, tables::Type},
    write::{
        copy::{Copier, Doubt, Pointer},
        raw::{Link, SnapshotInUse},
        report::{Reason, Report},
    },
};
use hpvm_format::WORD;

#[derive(Default)]
pub struct Resolver {
    follower: Follower,
    owners: OwnerFollower,
    search: Search,
}

impl Resolver {
    /// Comes before all the traversals of one snapshot.
    pub fn begin(&mut self, copier: &mut Copier) {
        self.search.enclosing = EnclosingSnapshot::of(copier.graph);
        copier.resolve_locals_with(Self::resolve_local);
    }

    /// The bytes in doubt can only be looked at while the local lives.
    fn resolve_local(copier: &mut Copier, floor: usize) -> Result {
        let earlier = std::mem::take(&mut copier.leftovers().doubts);
        let own = Self { search: resolve_local(copier, floor)?, ..Self::default() };
        for (site, doubt) in std::mem::replace(&mut copier.leftovers().doubts, earlier) {
            match doubt {
                Doubt::Bytes { .. } if !own.is_founded(copier, site, doubt)? => {}
                Doubt::Bytes { .. } => copier.doubt(site, Doubt::HookedAddress)?,
                _ => copier.doubt(site, doubt)?,
            }
        }
        Ok(())
    }

    /// Comes after the last traversal.
    pub fn settle_borders(&mut self, copier: &mut Copier) -> Result {
        self.check_aliases(copier)?;
        self.search.settle_borders(copier)
    }

    #[inline]
    fn check_aliases(&self, copier: &mut Copier) -> Result {
        while let Some(next) = copier.leftovers().after_aliases.pop() {
            if self.search.lookup.place_of(copier.copies(), &next, Ends::IfCertain)?.is_none() {
                copier.suspect(next.link.site, || {
                    "points to the elements of a container that it owns, of which only the first is \
                     copied; state how many there are with HPVM_COUNT"
                        .into()
                })?;
            }
        }
        Ok(())
    }

    /// Resolves the pointers that a traversal has met so far, and all that those lead to.
    pub fn resolve_all(&mut self, copier: &mut Copier) -> Result {
        let Self { follower, owners, search } = self;
        follower.restart();
        search.restart();
        loop {
            follower.drain(copier, search)?;
            if search.lets_owners_go(copier) {
                owners.follow_batch(copier, search)?;
            } else if !search.step(copier)? && !resolve_aside(copier, search)? {
                return search.resolve_empty(copier);
            }
        }
    }

    /// Whether some pointer's target was not found. If the traversal did not record all storage,
    /// it may have stopped there.
    pub fn has_unresolved(&self) -> bool {
        !self.search.unresolved.is_empty()
    }

    /// The snapshot whose root is the graph's, if a copy of its bytes would lose nothing.
    pub fn enclosing_snapshot(&self, graph: Graph) -> Option<SnapshotInUse> {
        self.search.enclosing.verbatim(graph)
    }

    /// Hands `report` the bytes that hide pointers, and the pointers that are still unresolved.
    pub fn report(&mut self, copier: &mut Copier, report: &mut Report) -> Result {
        while let Some((site, doubt)) = copier.leftovers().doubts.pop() {
            if self.is_founded(copier, site, doubt)? {
                report.doubt(site, doubt)?;
            }
        }
        while let Some(link) = self.search.unresolved.pop() {
            let (memory, target) = (copier.memory(), copier.out.target(link));
            let is_past_array = array_before(copier, link, &*Field::of(link.site)?)?.is_some();
            let reason = || match (Slot::containing(target), Block::containing(target)) {
                _ if link.site.is(abi::HPVM_DC_POSITION) => Reason::Iterator,
                _ if self.search.enclosing.has(memory, target) => Reason::InSnapshot,
                (None, _) if is_past_array => Reason::PastArray,
                (None, _) => Reason::Outside,
                (_, None) => Reason::Dangling,
                _ => Reason::Spare,
            };
            report.unresolved(&mut copier.out, link, reason)?;
        }
        Ok(())
    }

    /// Untyped bytes are in doubt only if they hold a heap address that is not a known pointer, or
    /// start with a vtable pointer.
    fn is_founded(&self, copier: &mut Copier, site: Type, doubt: Doubt) -> Result<bool> {
        let Doubt::Bytes { from, len } = doubt else { return Ok(true) };
        let link = Link { site, slot: Offset::NULL };
        let bytes = Pointer { pointee: None, exact: Some(len), ..Pointer::raw(link, from) };
        let place = self.search.lookup.place_of(copier.copies(), &bytes, Ends::Always)?;
        let Some(place) = place.filter(|own| own.holds(from, site) == Holds::Bytes) else {
            return Ok(false);
        };
        let start = place.copy_of(from);
        let words = start.0.next_multiple_of(WORD)..(start.0 + len + 1).saturating_sub(WORD);
        Ok(words.step_by(WORD).map(Offset).any(|at| {
            let word = Address(copier.out.load(at));
            let is_vtable =
                || at == start && from == place.from && modules::bytes_from(word).is_some();
            !copier.out.is_marked(at) && (Block::containing(word).is_some() || is_vtable())
        }))
    }
}
