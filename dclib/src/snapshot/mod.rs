//! Copies an object graph into a buffer.
//!
//! Generated code copies objects, and queues the storage they own as tasks and their raw pointers
//! as links (`output`, `calls`). Tasks need no bookkeeping. Links are matched with what has been
//! copied (`identity`): at once where the target is certain (`follow`), otherwise surest first
//! (`resolve`, `extent`, `targets`). If some bytes were copied twice, the graph is copied again by a `plan`.
//! Last, the pointers that led nowhere are told to the user (`report`).

mod calls;
mod containers;
mod dynamic;
mod extent;
mod follow;
mod forwarding;
mod hooks;
mod identity;
mod output;
mod plan;
mod regions;
mod report;
mod resolve;
mod ring;
mod targets;

pub use extent::room_from;
pub use hooks::Frame;
pub use output::{Link, Task};
pub use report::Untracked;

use crate::{
    abi,
    buffer::Buffer,
    error::{Error, Result},
    format,
    schema::{Root, Type},
    units::{Address, Offset},
};
use forwarding::State;
use plan::Plan;
use regions::{Origin, Region};
use resolve::Pointer;
use std::cell::Cell;

/// A thread's working memory for snapshots.
#[derive(Default)]
#[repr(C)]
pub struct Pass {
    /// First, so that generated code and Rust share one pointer.
    pub out: output::Output,
    /// Left by a callback from generated code.
    pub failure: Option<Error>,
    root: Option<Root>,
    untracked: Untracked,
    identity: identity::Identity,
    dynamic: dynamic::Dynamic,
    temporaries: hooks::Temporaries,
    keyed: Vec<containers::Keyed>,
    code_pointers: Vec<Link>,
    doubts: Vec<(Type, report::Doubt)>,
    /// The largest snapshot that this memory has grown for.
    peak: usize,
}

thread_local! {
    /// Empty while in use, so that a hook may take a snapshot of its own.
    static SPARE_PASS: Cell<Option<Box<Pass>>> = const { Cell::new(None) };
}

/// Snapshots the object at `object` into `buffer`, which it may replace. After a failure the
/// buffer, if there is one, holds no snapshot.
pub fn write(
    buffer: &mut Option<Buffer>,
    object: Address,
    root: Root,
    untracked: Untracked,
) -> Result {
    let room = buffer.take().map_or_else(|| Buffer::new(1024), Ok)?;
    let mut pass = SPARE_PASS.try_with(Cell::take).ok().flatten().unwrap_or_default();
    (pass.root, pass.untracked) = (Some(root), untracked);
    pass.out.attach(room);
    let result = pass.write(object, root);
    let size = pass.out.used();
    if result.is_err() && size > 0 {
        *pass.out.header() = format::Header::default();
    }
    *buffer = pass.out.detach();
    pass.peak = pass.peak.max(size);
    // Working memory is kept for the next snapshot, unless it is far more than that is likely to need.
    if result.is_ok() && pass.peak <= size.saturating_mul(16).clamp(1 << 20, 1 << 30) {
        let _ = SPARE_PASS.try_with(|spare| spare.set(Some(pass)));
    }
    result
}

impl Pass {
    #[inline]
    fn write(&mut self, object: Address, root: Root) -> Result {
        // The root is copied like the target of a pointer, and may be a base of something larger.
        let link = Link { site: root.ty(), slot: Offset::NULL };
        let mut whole =
            Pointer { link, target: object, pointee: Some(root.ty()), exact: None, skew: 0 };
        if root.ty().is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED) {
            self.dynamic.clear();
            whole = self.as_one_object(whole)?.unwrap_or(whole);
        }
        let region = Region { is_array: false, ..whole.region(Offset::NULL, Origin::Loose) };
        let mut at = self.discover(region, root, root.aliased())?;
        if root.aliased() != 0 {
            at = self.reconcile(region, root, at)?;
        }
        at = at + whole.skew;
        let has_untracked = root.aliased() != 0 || !self.code_pointers.is_empty();
        let untracked = if has_untracked { self.report_untracked()? } else { 0 };
        self.out.finish(&self.dynamic.entries, &self.dynamic.classes)?;

        let header = self.out.header();
        (header.magic, header.version, header.abi) = (format::MAGIC, format::VERSION, format::ABI);
        (header.fingerprint, header.root, header.untracked) =
            (root.fingerprint(), at.0 as u64, untracked);
        for (to, &byte) in header.root_name.iter_mut().zip(root.name_bytes()) {
            *to = byte as _;
        }
        if self.keyed.is_empty() { Ok(()) } else { self.check_keys() }
    }

    #[inline]
    fn restart(&mut self, root: Root, aliased: u64) -> Result {
        self.identity.reset(aliased != 0);
        self.keyed.clear();
        self.dynamic.clear();
        self.code_pointers.clear();
        self.out.restart(aliased, root.align())
    }

    /// Copies all that the root reaches, and gives the root's offset.
    #[inline]
    fn discover(&mut self, mut whole: Region, root: Root, aliased: u64) -> Result<Offset> {
        self.restart(root, aliased)?;
        self.doubts.clear();
        let ty = whole.ty.unwrap_or(root.ty());
        whole.at = self.out.reserve(1, whole.len, ty.align())?;
        if aliased == 0 {
            self.copy_region(whole)?;
            self.run_tasks(0)?;
            return Ok(whole.at);
        }
        match self.exact_block(whole.from, ty)? {
            Some(key) => self.identity.record_whole(key, State::Copied, whole.ty, whole.at)?,
            None => self.identity.record_part(whole)?,
        }
        self.copy_region(whole)?;
        self.drain()?;
        self.settle_waiting()?;
        Ok(whole.at)
    }

    /// Copies the graph again if the first pass has missed or duplicated anything.
    #[inline(never)]
    fn reconcile(&mut self, whole: Region, root: Root, mut at: Offset) -> Result<Offset> {
        // A cast may point into any storage, so all of it is recorded before a pointer is given up.
        let is_unsure = self.identity.blind || !self.identity.waiting.homeless.is_empty();
        if is_unsure && root.aliased() != u64::MAX {
            at = self.discover(whole, root, u64::MAX)?;
        }
        if !self.identity.has_overlap()? {
            return Ok(at);
        }
        let plan = Plan::new(&mut self.identity)?;
        self.restart(root, self.out.aliased())?;
        self.identity.planned = true;
        self.copy_by_plan(&plan)?;
        self.drain()?;
        self.settle_waiting()?;
        let copy = self.copy_of(whole, true)?;
        copy.ok_or_else(|| Error::internal("the root's owner was not copied"))
    }
}
