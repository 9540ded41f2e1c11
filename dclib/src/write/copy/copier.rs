//! The copy step's state, and its worklist of owned storage.

use super::{
    address_map::Cell,
    blocks::Blocks,
    classes::Classes,
    controls::{Controls, Sharing},
    copies::Copies,
    kept_forms::Forms,
    leftovers::{Doubt, Leftovers},
    locals::{Fates, Locals},
    noted::Noted,
    owners::Owners,
    pointer::Pointer,
    regions::{Origin, Region},
    relatives::Relatives,
    trace::{Part, Trace},
};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Error, Result, TryGrow},
        os::prefetch,
    },
    heap::Slot,
    types::tables::Type,
    write::{
        field_path::bad_field,
        raw::{ALL_STORAGE, Context, Output, Tables, Task},
        ring::Ring,
    },
};
use hpvm_format::{image, schema::ControlLibrary};
use rustc_hash::FxHashMap;
use std::{fmt::Display, ops::Range};

/// The output, the graph, and the `State`.
pub type Copier = Context<State>;

#[derive(Default)]
pub struct State {
    copies: Copies,
    blocks: Blocks,
    pub(super) classes: Classes,
    pub(super) controls: Controls,
    pub forms: Forms,
    pub(super) relatives: Relatives,
    leftovers: Leftovers,
    /// The arrays that were too large to be run from the worklist.
    large: Vec<Task>,
    /// The blocks off the tracked heap that are taken to be from an aligned allocation.
    aligned: FxHashMap<Address, usize>,
    pub(super) temporaries: Temporaries,
    pub noted: Noted,
    /// See `Copier::is_audit`.
    pub is_audit: bool,
    /// Pointers to functions are left to `report`, whatever they lead to.
    pub omits_names: bool,
    /// If it is wanted, it has the storage that `copies` has no need of.
    pub trace: Option<Trace>,
}

/// The state of copies from objects that may not outlive their hook.
#[derive(Default)]
pub(super) struct Temporaries {
    pub depth: usize,
    /// By address, count and fingerprint.
    pub arrays: FxHashMap<(Address, usize, u64), Offset>,
    /// Those of the hook whose local is being copied.
    pub locals: Option<Locals>,
    pub fates: Fates,
    /// The part of a hook's `dst_obj` that is being copied as the hook has left it.
    pub scratch: Range<Address>,
    /// The whole of that `dst_obj`, and its original. A skipped member has none.
    pub hooked: Option<(Range<Address>, Address)>,
    /// Records for further locals.
    pub spare: Vec<Copies>,
    pub resolve: Option<ResolveLocal>,
}

/// Resolves the pointers of a local, whose links lie above so many others.
pub type ResolveLocal = fn(&mut Copier, usize) -> Result;

impl Copier {
    /// Begins a traversal that records the storage of the types in the mask `aliased`.
    #[inline]
    pub fn restart(&mut self, aliased: u64) -> Result {
        self.state.leftovers.doubts.clear();
        self.state.leftovers.suspects.clear();
        if !self.state.aligned.is_empty() {
            self.state.aligned.clear();
        }
        if self.state.trace.is_some() {
            self.out.only_traced = !aliased;
            return self.start_over(ALL_STORAGE, false);
        }
        self.start_over(aliased, false)
    }

    /// Begins the traversal that copies the same graph by a plan.
    pub fn restart_for_plan(&mut self) -> Result {
        self.start_over(self.out.aliased(), true)
    }

    #[inline]
    fn start_over(&mut self, aliased: u64, is_planned: bool) -> Result {
        let (root, state) = (self.root(), &mut self.state);
        state.copies.restart(aliased != 0, is_planned);
        state.leftovers.restart();
        state.noted.restart(is_planned);
        state.classes.restart();
        state.controls.restart();
        state.forms.restart();
        state.relatives.restart();
        state.temporaries.fates.restart();
        if let Some(trace) = &mut state.trace {
            *trace = Trace::default();
        }
        state.blocks.restart(root.ty())?;
        self.out.restart(aliased, root.align())
    }

    /// Makes the buffer a snapshot whose root lies at `root_at`.
    #[inline]
    pub fn finish(&mut self, root_at: Offset, untracked: u64) -> Result {
        let root = self.root();
        self.state.controls.finish(&mut self.out);
        self.state.forms.link(&mut self.out)?;
        self.state.relatives.finish(&mut self.out)?;
        let (blocks, marks, description) = self.state.blocks.finish(&mut self.state.classes)?;
        let (symbols, classes) = self.state.classes.finish();
        let tables = Tables { symbols, classes, blocks, marks, description };
        self.out.finish(root, root_at, untracked, tables)
    }

    /// Whether each inference is to be checked, at any cost in time.
    #[inline(always)]
    pub fn is_audit(&self) -> bool {
        self.state.is_audit
    }

    #[inline(always)]
    pub fn copies(&mut self) -> &mut Copies {
        &mut self.state.copies
    }

    #[inline(always)]
    pub fn blocks(&mut self) -> &mut Blocks {
        &mut self.state.blocks
    }

    #[inline(always)]
    pub fn classes(&mut self) -> &mut Classes {
        &mut self.state.classes
    }

    #[inline(always)]
    pub fn leftovers(&mut self) -> &mut Leftovers {
        &mut self.state.leftovers
    }

    #[inline(always)]
    pub fn controls(&mut self) -> &mut Controls {
        &mut self.state.controls
    }

    /// See `Controls::point`.
    #[inline(always)]
    pub fn point_to_control(
        &mut self,
        slot: Offset,
        control: (Address, Cell),
        sharing: Sharing,
    ) -> Result<Option<usize>> {
        let (memory, state) = (self.memory(), &mut self.state);
        state.controls.point((&mut self.out, &mut state.classes), &memory, slot, control, sharing)
    }

    #[inline(always)]
    pub fn out_and_owners(&mut self) -> (&Output, &mut Owners) {
        (&self.out, &mut self.state.leftovers.owners)
    }

    /// Not while the pointers may die with a hook, nor when a plan has already placed their objects.
    #[inline(always)]
    pub fn can_queue_owners(&self) -> bool {
        self.state.temporaries.depth == 0 && !self.state.copies.is_planned()
    }

    /// Comes before all the traversals of a graph with raw pointers.
    #[inline]
    pub fn resolve_locals_with(&mut self, resolve: ResolveLocal) {
        self.state.temporaries.resolve = Some(resolve);
        self.state.temporaries.fates.begin();
    }

    #[inline(always)]
    pub fn fates(&mut self) -> &mut Fates {
        &mut self.state.temporaries.fates
    }

    /// While a hook's local is being copied.
    pub fn locals(&mut self) -> Result<&mut Locals> {
        self.state
            .temporaries
            .locals
            .as_mut()
            .ok_or_else(|| Error::internal("no local is being copied"))
    }

    /// The copy at `slot` is of a pointer to `control`, which may die with a hook's local.
    #[inline]
    pub fn note_control(
        &mut self,
        slot: Offset,
        library: ControlLibrary,
        control: Address,
    ) -> Result {
        let memory = self.memory();
        let locals = self.state.temporaries.locals.as_mut();
        locals.map_or(Ok(()), |locals| locals.hold(memory, slot, library, control))
    }

    /// Puts a pointer back where `resolve` looks for it.
    pub fn leave_to_resolve(&mut self, pointer: Pointer) -> Result {
        match pointer.exact {
            Some(_) => self.state.leftovers.counted.try_push(pointer),
            None => self.out.push_link(pointer.link),
        }
    }

    /// The characters of the string at `start`, with its terminator, if that lies within `room` bytes.
    pub fn terminated_len(
        &mut self,
        start: Address,
        character: Type,
        room: usize,
    ) -> Option<usize> {
        let memory = self.memory();
        self.state.copies.terminators.count(memory, start, character.size(), room)
    }

    /// Those that `run_tasks` has set aside, after `Output::set_large`.
    pub fn large_arrays(&mut self) -> &mut Vec<Task> {
        &mut self.state.large
    }

    /// The error of a field whose value cannot be right. `problem` goes on from the field's name.
    #[cold]
    pub fn bad_field(&self, site: Type, problem: impl Display) -> Error {
        bad_field(self.root(), site, problem)
    }

    /// The error of a container whose header or links cannot be right.
    #[cold]
    pub fn broken(&self, container: Type) -> Error {
        let problem = "is not a valid container: it is uninitialized, destroyed, or being changed \
                       by another thread; snapshot only live objects that hold still";
        self.bad_field(container, problem)
    }

    pub fn doubt(&mut self, site: Type, doubt: Doubt) -> Result {
        if site.is(abi::HPVM_DC_PLAIN) && matches!(doubt, Doubt::Bytes { .. }) {
            return Ok(());
        }
        self.state.leftovers.doubts.try_push((site, doubt))
    }

    /// Reports a field whose copy may be wrong. `explain` goes on from the field's name, gives the cause
    /// and the remedy, and is asked once for each field.
    #[cold]
    pub fn suspect(&mut self, site: Type, explain: impl FnOnce() -> String) -> Result {
        if self.is_suspect(site) {
            return Ok(());
        }
        self.state.leftovers.suspects.try_push((site, explain()))
    }

    pub fn is_suspect(&self, site: Type) -> bool {
        self.state.leftovers.suspects.iter().any(|(known, _)| known.entry() == site.entry())
    }

    /// The greatest alignment that the program allocates `site`'s targets with, and that `start` has. The
    /// tracked heap knows its own blocks'.
    #[inline]
    pub fn asked_align(&mut self, site: Type, start: Address) -> Result<usize> {
        let is_asked = site.is(abi::HPVM_DC_ALIGNED) && Slot::containing(start).is_none();
        let possible =
            if is_asked { site.count() & (start.0 ^ start.0.wrapping_sub(1)) } else { 0 };
        let Some(power) = possible.checked_ilog2() else { return Ok(1) };
        self.state.aligned.try_reserve(1)?;
        self.state.aligned.insert(start, 1 << power);
        Ok(1 << power)
    }

    /// What `asked_align` has given in the traversal before a plan.
    pub fn known_align(&self, start: Address) -> usize {
        self.state.aligned.get(&start).copied().unwrap_or(1)
    }

    /// Room for a block, and its entry in the table.
    pub fn reserve_listed(
        &mut self,
        len: usize,
        ty: Option<Type>,
        origin: image::Origin,
        align: usize,
    ) -> Result<Offset> {
        if origin == image::Origin::Outside {
            self.out.add_guard_word()?;
        }
        let at = self.out.reserve_block(len, align)?;
        self.state.blocks.add(at, len, ty, origin, align).map(|()| at)
    }

    /// Tells a reader if a listed array is known to be from `new[]`. No other byte depends on that.
    pub fn note_if_new_array(&mut self, array: &Region) {
        if super::inference::starts_new_array(array) {
            self.state.blocks.set_origin(array.at, array.len, image::Origin::NewArray);
        }
    }

    /// Notes storage that no raw pointer can lead into.
    #[cold]
    pub fn add_to_trace(&mut self, Region { from, at, len, .. }: Region) -> Result {
        let part = Part { from, at, len, may_be_constant: false };
        self.state.trace.as_mut().map_or(Ok(()), |trace| trace.add(part))
    }

    /// Records storage for objects of a type that `Output::is_noted`.
    #[inline]
    pub fn record_owned(&mut self, storage: Region, ty: Type) -> Result {
        if self.out.is_aliased(ty) {
            self.state.copies.record_part(storage)
        } else {
            self.add_to_trace(storage)
        }
    }

    /// Records where a container's elements went.
    pub fn record_storage(&mut self, storage: Task) -> Result {
        if storage.from.is_null() {
            return Ok(());
        }
        let count = if storage.at.is_null() { 0 } else { storage.count };
        self.record_owned(Region::of(Task { count, ..storage }, Origin::Owned, true), storage.ty)
    }

    /// Records storage that only iterators point into, which no type in the mask stands for.
    pub fn record_bytes(&mut self, at: Offset, from: Address, len: usize) -> Result {
        if self.out.aliased() == 0 || from.is_null() {
            return Ok(());
        }
        let bytes = Region::owned_bytes(at, from, len);
        if self.out.only_traced == ALL_STORAGE {
            self.add_to_trace(bytes)
        } else {
            self.state.copies.record_part(bytes)
        }
    }

    /// Copies a container's elements, and records them if a raw pointer may lead there.
    pub fn copy_elements(&mut self, elements: Task) -> Result {
        if self.out.is_noted(elements.ty) {
            self.record_storage(elements)?;
        }
        if elements.count > 0 { self.fill(elements) } else { Ok(()) }
    }

    /// Runs a task now or, if that could recurse or it is to be cut up, from the worklist.
    #[inline(always)]
    pub fn fill(&mut self, task: Task) -> Result {
        if task.ty.is(abi::HPVM_DC_DEFERRED) || self.out.is_large(task) {
            self.out.push_task(task)
        } else {
            self.run(task)
        }
    }

    /// Runs tasks until only `floor` are left.
    #[inline]
    pub fn run_tasks(&mut self, floor: usize) -> Result {
        self.work_off(floor, usize::MAX)
    }

    /// Runs tasks until none is left, or the buffer has passed `limit` bytes.
    pub fn run_tasks_within(&mut self, limit: usize) -> Result {
        self.work_off(0, limit)
    }

    #[inline]
    fn work_off(&mut self, floor: usize, limit: usize) -> Result {
        // A lone task has nothing to overlap with, so chains and small messages skip the ring.
        while self.out.used() <= limit
            && let Some(task) = self.out.pop_task(floor)
        {
            if self.out.task_count() > floor {
                return self.work_off_prefetching(task, floor, limit);
            }
            self.run_unless_large(task)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_unless_large(&mut self, task: Task) -> Result {
        if self.out.is_large(task) { self.state.large.try_push(task) } else { self.run(task) }
    }

    fn work_off_prefetching(&mut self, first: Task, floor: usize, limit: usize) -> Result {
        let mut ring = Ring::starting_with(first);
        while let Some(task) = ring.pop() {
            self.run_unless_large(task)?;
            // Past the limit, only those that are on their way into the cache still run.
            while ring.has_room()
                && self.out.used() <= limit
                && let Some(task) = self.out.pop_task(floor)
            {
                prefetch(task.from);
                prefetch(task.from + (task.ty.size().min(64).saturating_sub(1)));
                ring.push(task);
            }
        }
        Ok(())
    }
}
