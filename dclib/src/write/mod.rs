//! Copies an object graph into a buffer.
//!
//! Generated code copies objects, and queues the storage they own as tasks and their raw pointers
//! as links (`output`, `calls`). Tasks need no bookkeeping. Links are matched with what has been
//! copied (`identity`): at once where the target is certain (`follow`), otherwise surest first
//! (`resolve`, `extent`, `targets`). If some bytes were copied twice, the graph is copied again by a `plan`.
//! Last, the pointers that led nowhere are told to the user (`report`). All along, `blocks` lists
//! what a reader needs in order to check the raw pointers. A graph without any goes in `pieces`,
//! and one that lies in a snapshot may be copied as its `source`.

mod blocks;
mod calls;
mod containers;
mod dynamic;
mod extent;
mod follow;
mod forwarding;
mod hooks;
mod identity;
mod output;
mod pieces;
mod plan;
mod regions;
mod report;
mod resolve;
mod ring;
mod source;
mod targets;

pub use extent::room_from;
pub use hooks::Frame;
pub use output::{Link, Task};
pub use report::Untracked;

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        buffer::Buffer,
        error::{Error, Result, TryGrow},
    },
    types::{
        graph::Graph,
        tables::{Root, RootInfo, Type},
    },
};
use forwarding::State;
use hpvm_format::{
    header::{self, Header},
    image::{Block, UsedType},
};
use output::Tables;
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
    order: Order,
    identity: identity::Identity,
    blocks: blocks::Blocks,
    following: follow::Following,
    dynamic: dynamic::Dynamic,
    temporaries: hooks::Temporaries,
    keyed: Vec<containers::Keyed>,
    /// The arrays that a piece has set aside.
    large: Vec<Task>,
    code_pointers: Vec<Link>,
    source: source::Source,
    doubts: Vec<(Type, report::Doubt)>,
    /// The largest snapshot that this memory has grown for.
    peak: usize,
}

/// How the parts of a large graph follow each other.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Order {
    /// In `pieces`, or with the rows of `follow`.
    #[default]
    ForReading,
    /// The format allows any order, and stored snapshots may have this one.
    #[expect(dead_code)]
    NewestFirst,
}

/// A stretch of a graph, and where its copy lies.
#[derive(Clone, Copy)]
pub struct Copied {
    pub from: Address,
    pub at: Offset,
    pub len: usize,
    /// It is neither a container's nor on the tracked heap.
    pub may_be_constant: bool,
}

thread_local! {
    /// Empty while in use, so that a hook may take a snapshot of its own.
    static SPARE_PASS: Cell<Option<Box<Pass>>> = const { Cell::new(None) };
}

/// Snapshots `graph` into `buffer`, which it may replace. After a failure the
/// buffer, if there is one, holds no snapshot.
pub fn write(buffer: &mut Option<Buffer>, graph: Graph, untracked: Untracked) -> Result {
    let (object, root) = (graph.object(), graph.root());
    let room = buffer.take().map_or_else(|| Buffer::new(1024), Ok)?;
    let mut pass = SPARE_PASS.try_with(Cell::take).ok().flatten().unwrap_or_else(new_pass);
    (pass.root, pass.untracked) = (Some(root), untracked);
    pass.out.attach(room);
    let result = root.ty().root_info().and_then(|described| match described.piece_align {
        Some(align) if root.aliased() == 0 => pass.write_owned(object, root, described, align),
        _ => pass.write(object, root, root.aliased(), true),
    });
    let size = pass.out.used();
    if result.is_err() && size > 0 {
        *pass.out.header() = Header::default();
    }
    *buffer = pass.out.detach();
    pass.peak = pass.peak.max(size);
    // Working memory is kept for the next snapshot, unless it is far more than that is likely to need.
    if result.is_ok() && pass.peak <= size.saturating_mul(16).clamp(1 << 20, 1 << 30) {
        let _ = SPARE_PASS.try_with(|spare| spare.set(Some(pass)));
    }
    result
}

#[cold]
#[inline(never)]
fn new_pass() -> Box<Pass> {
    Box::default()
}

/// Takes the same snapshot as `write`, without a warning, and says where its parts came from.
pub fn trace(graph: Graph, order: Order) -> Result<(Buffer, Vec<Copied>)> {
    let (object, root) = (graph.object(), graph.root());
    let mut pass = Box::new(Pass {
        root: Some(root),
        untracked: Untracked::KeepQuietly,
        order,
        ..Pass::default()
    });
    pass.out.attach(Buffer::new(1024)?);
    pass.write(object, root, u64::MAX, false)?;
    let mut parts = Vec::new();
    for Region { from, at, len, origin, .. } in plan::all_regions(&mut pass.identity)? {
        if !at.is_null() && len > 0 && origin != Origin::Overlay {
            parts.try_push(Copied { from, at, len, may_be_constant: origin == Origin::Loose })?;
        }
    }
    Ok((pass.out.detach().ok_or(Error::OUT_OF_MEMORY)?, parts))
}

#[inline(always)]
fn signed(root: Root, at: Offset, untracked: u64) -> Header {
    Header {
        magic: header::MAGIC,
        version: header::VERSION,
        pointer_size: size_of::<Address>() as u8,
        byte_order: header::LITTLE_ENDIAN,
        fingerprint: root.fingerprint(),
        root: at.0 as u64,
        untracked,
        ..Header::default()
    }
}

impl Pass {
    /// Gives the same bytes as `write`, for a graph that needs none of its bookkeeping.
    #[inline(always)]
    fn write_owned(
        &mut self,
        from: Address,
        root: Root,
        described: &RootInfo,
        align: usize,
    ) -> Result {
        let ty = root.ty();
        self.out.restart(0, root.align())?;
        self.out.set_large(pieces::SLICE);
        let whole = Task { ty, at: self.out.reserve_block(ty.size(), ty.align())?, from, count: 1 };
        self.run(whole)?;
        if self.out.task_count() > 0 {
            self.run_in_pieces(align)?;
        }
        let origin = blocks::root_origin(&Region::of(whole, Origin::Loose, false), root)?;
        let block =
            Block { at: whole.at.0, len: ty.size(), ty: UsedType::ROOT, origin, extra_align: 0 };
        let (blocks, description) = (&[block.words()], &described.description);
        let tables = Tables { symbols: &[], classes: &[], blocks, marks: &[], description };
        self.out.finish(signed(root, whole.at, 0), tables)
    }

    /// `aliased` says which storage to record, as the root's own mask does.
    #[inline(never)]
    fn write(
        &mut self,
        object: Address,
        root: Root,
        aliased: u64,
        may_copy_source: bool,
    ) -> Result {
        self.source = source::Source::of(object, root);
        // The root is copied like the target of a pointer, and may be a base of something larger.
        let link = Link { site: root.ty(), slot: Offset::NULL };
        let mut whole =
            Pointer { link, target: object, pointee: Some(root.ty()), exact: None, skew: 0 };
        if root.ty().is(abi::HPVM_DC_DYNAMIC | abi::HPVM_DC_OPEN_ENDED) {
            self.dynamic.clear();
            whole = self.as_one_object(whole)?.unwrap_or(whole);
        }
        let region = Region { is_array: false, ..whole.region(Offset::NULL, Origin::Loose) };
        let mut at = self.discover(region, root, aliased)?;
        if aliased != 0 {
            at = self.reconcile(region, root, at)?;
            if may_copy_source && let Some(image) = self.truer_source(object, root) {
                return self.out.fill_with(|buffer| source::copy(&image, buffer));
            }
        }
        let has_untracked = aliased != 0 || !self.code_pointers.is_empty();
        let untracked = if has_untracked { self.report_untracked()? } else { 0 };
        self.dynamic.finish();
        let (blocks, marks, description) = self.blocks.finish()?;
        let (symbols, classes) = (&self.dynamic.symbols, &self.dynamic.classes);
        let tables = Tables { symbols, classes, blocks, marks, description };
        self.out.finish(signed(root, at + whole.skew, untracked), tables)?;
        if self.keyed.is_empty() { Ok(()) } else { self.check_keys() }
    }

    #[inline]
    fn restart(&mut self, root: Root, aliased: u64) -> Result {
        self.identity.reset(aliased != 0);
        self.following.restart();
        self.keyed.clear();
        self.dynamic.clear();
        self.code_pointers.clear();
        self.blocks.restart(root.ty())?;
        self.out.restart(aliased, root.align())
    }

    /// Copies all that the root reaches, and gives the root's offset.
    #[inline]
    fn discover(&mut self, mut whole: Region, root: Root, aliased: u64) -> Result<Offset> {
        self.restart(root, aliased)?;
        self.doubts.clear();
        let ty = whole.ty.unwrap_or(root.ty());
        whole.at = self.out.reserve_block(whole.len, ty.align())?;
        self.blocks.add(whole.at, whole.len, Some(ty), blocks::root_origin(&whole, root)?, 1)?;
        if aliased == 0 {
            self.copy_region(whole)?;
            self.run_tasks(0)?;
            return Ok(whole.at);
        }
        match self.exact_block(whole.from, ty)? {
            Some(key) => self.identity.record_whole(key, State::Copied, whole.ty, whole.at)?,
            None => self.identity.record_part(whole)?,
        }
        // `trace` comes this way with any root, and must lay the graph out as `write_owned` has.
        let piece_align = root
            .ty()
            .root_info()?
            .piece_align
            .filter(|_| root.aliased() == 0 && self.order == Order::ForReading);
        if let Some(align) = piece_align {
            self.out.set_large(pieces::SLICE);
            self.copy_region(whole)?;
            self.run_in_pieces(align)?;
        } else {
            self.copy_region(whole)?;
        }
        self.drain()?;
        self.settle_waiting()?;
        Ok(whole.at)
    }

    /// Copies the graph again if the first pass has missed or duplicated anything.
    #[inline(never)]
    fn reconcile(&mut self, whole: Region, root: Root, mut at: Offset) -> Result<Offset> {
        // A cast may point into any storage, so all of it is recorded before a pointer is given up.
        let is_unsure = self.identity.blind || !self.identity.waiting.homeless.is_empty();
        if is_unsure && self.out.aliased() != u64::MAX {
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
        let copy = self
            .copy_of(whole, true)?
            .ok_or_else(|| Error::internal("the root's owner was not copied"))?;
        self.blocks.set_origin(copy, whole.len, blocks::root_origin(&whole, root)?);
        Ok(copy)
    }
}
