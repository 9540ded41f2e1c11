//! Copies an object graph into a buffer, in these steps:
//!
//! | step | does |
//! | --- | --- |
//! | `copy`, `containers` | copy objects and the storage that they own, and record what went where |
//! | `parallel` | cuts a graph without raw pointers into pieces, which threads can share |
//! | `resolve` | points each raw pointer to its target's copy, and copies targets that nothing owns |
//! | `replan` | copies the graph again if some bytes were copied twice |
//! | `report` | tells the user of the pointers that were not followed, and of suspect fields |
//! | `audit` | looks for addresses in all the plain data, if the user asks |
//! | `digest` | uses the first step alone, to tell whether an object has changed |
//!
//! Only `raw`, and the threads of `parallel`, have `unsafe` code.

mod audit;
mod containers;
mod copy;
mod digest;
mod field_path;
mod originals;
mod parallel;
mod raw;
mod replan;
mod report;
mod resolve;
mod ring;
#[cfg(test)]
mod test_kit;
#[cfg(test)]
mod tests;

pub use copy::{Part, Trace};
pub use digest::Digester;
pub use report::{LOCK, Untracked};

/// What generated code and hooks call back into.
pub mod callbacks {
    pub use super::{
        containers::{align_storage, clear_sparse_gaps, copy_container, copy_storage},
        copy::{
            Copier, State, copy_unique,
            extent::{add_counted, copy_live_elements, copy_relative},
            forms::copy_rebuilt,
            hidden, hooks,
            inference::room_from,
            named::copy_code_pointer,
            polymorphic::copy_vtable_pointer,
        },
        raw::{Callbacks, HookFrame, Link, Task},
    };
}

use crate::{
    base::{
        address::Offset,
        buffer::Buffer,
        error::{Error, Result},
    },
    order,
    types::{graph::Graph, readable, stored::StoredSchema},
};
use copy::{Copier, Origin, Region, RootObject};
use hpvm_format::{header::Header, image::Image};
use raw::ALL_STORAGE;
use replan::Plan;
use report::Report;
use resolve::Resolver;
use std::{cell::Cell, env, sync::LazyLock};

/// A thread's working memory for snapshots.
struct Writer {
    copier: Copier,
    resolver: Resolver,
    /// The largest snapshot that this memory has grown for.
    peak: usize,
}

impl Writer {
    #[cold]
    #[inline(never)]
    fn new(graph: Graph) -> Box<Self> {
        Box::new(Self { copier: Copier::new(graph), resolver: Resolver::default(), peak: 0 })
    }
}

thread_local! {
    /// Empty while in use, so that a hook may take a snapshot of its own.
    static SPARE: Cell<Option<Box<Writer>>> = const { Cell::new(None) };
}

#[derive(Clone, Copy)]
pub struct Options {
    pub untracked: Untracked,
    /// `HPVM_AUDIT=1` has the same effect.
    pub is_audit: bool,
}

impl From<Untracked> for Options {
    fn from(untracked: Untracked) -> Self {
        Self { untracked, is_audit: false }
    }
}

static AUDITS_ALL: LazyLock<bool> = LazyLock::new(|| {
    env::var_os("HPVM_AUDIT").is_some_and(|value| !value.is_empty() && value != "0")
});

/// Whether the environment asks for an audit of everything.
pub fn audits_all() -> bool {
    *AUDITS_ALL
}

/// Snapshots `graph` into `buffer`, which it may replace. After a failure the buffer, if there is
/// one, holds no snapshot.
#[inline]
pub fn write(buffer: &mut Option<Buffer>, graph: Graph, options: impl Into<Options>) -> Result {
    write_with(buffer, graph, options.into())
}

fn write_with(buffer: &mut Option<Buffer>, graph: Graph, options: Options) -> Result {
    let (untracked, is_audit) = (options.untracked, options.is_audit || *AUDITS_ALL);
    let mut room = buffer.take().map_or_else(|| Buffer::new(1024), Ok)?;
    room.forget_changes();
    let mut writer =
        SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| Writer::new(graph));
    let Writer { copier, resolver, peak } = &mut *writer;
    (copier.graph, copier.state.is_audit) = (graph, is_audit);
    // Those who ask for null have always had it for functions, and may send such a snapshot to a device.
    copier.state.omits_names = untracked == Untracked::Null;
    copier.out.attach(room);
    let result = graph.root().ty().root_info().and_then(|info| match info.piece_align {
        // A root that owns all it reaches needs no record, and its steps are few.
        Some(align) if graph.root().aliased() == 0 => {
            let object = copy::copy_owning_root(copier, parallel::SLICE)?;
            if copier.out.task_count() > 0 {
                parallel::copy_in_pieces(copier, align)?;
            }
            copy::finish_owning_root(copier, object, info)?;
            if is_audit {
                finish_audit(copier, Report::new(graph.root(), untracked, true))
            } else {
                Ok(())
            }
        }
        _ => write_any(copier, resolver, untracked),
    });
    copier.state.forms.release();
    if result.is_err() {
        copier.out.discard();
    }
    let size = copier.out.used();
    *buffer = copier.out.detach();
    let result = result.and_then(|()| {
        buffer.as_mut().map_or(Ok(()), |own| {
            let is_strict = untracked == Untracked::Error;
            order::settle_written(own, graph.root())
                .and_then(|_| if is_audit { check_readable(own, is_strict) } else { Ok(()) })
                .map(|()| own.set_strict(is_strict))
                .inspect_err(|_| own.set_header(&Header::default()))
        })
    });
    *peak = size.max(*peak);
    // Working memory is kept for the next snapshot, unless it is far more than that is likely to need.
    if result.is_ok() && *peak <= size.saturating_mul(16).clamp(1 << 20, 1 << 30) {
        let _ = SPARE.try_with(|spare| spare.set(Some(writer)));
    }
    result
}

/// Validates the finished snapshot as a reader would.
#[cold]
fn check_readable(snapshot: &Buffer, is_strict: bool) -> Result {
    let image = snapshot.image()?;
    if image.header.untracked > 0 { Ok(()) } else { readable::check(&image, is_strict) }
}

#[inline(never)]
fn write_any(copier: &mut Copier, resolver: &mut Resolver, untracked: Untracked) -> Result {
    let (graph, mut report) =
        (copier.graph, Report::new(copier.root(), untracked, copier.is_audit()));
    let (root, aliased) = (RootObject::find(copier)?, graph.root().aliased());
    if aliased == 0 {
        copier.restart(0)?;
        let root_at = root.copy(copier)?;
        copier.run_tasks(0)?;
        return finish(copier, root_at, report);
    }
    let root_at = copy_and_resolve(copier, resolver, &root, aliased, None)?;
    if resolver.has_unresolved()
        && let Some(snapshot) = resolver.enclosing_snapshot(graph)
    {
        return copier.out.replace_with(&snapshot);
    }
    resolver.report(copier, &mut report)?;
    finish(copier, root_at, report)
}

/// Copies each byte of a graph with raw pointers once, and gives the root's offset. `aliased` says
/// which storage to record. One traversal is mostly enough.
#[inline(never)]
fn copy_and_resolve(
    copier: &mut Copier,
    resolver: &mut Resolver,
    root: &RootObject,
    aliased: u64,
    piece_align: Option<usize>,
) -> Result<Offset> {
    resolver.begin(copier);
    let traverse = |copier: &mut Copier, resolver: &mut Resolver, aliased| {
        copier.restart(aliased)?;
        if piece_align.is_some() {
            copier.out.set_large(parallel::SLICE);
        }
        let root_at = root.copy(copier)?;
        piece_align.map_or(Ok(()), |align| parallel::copy_in_pieces(copier, align))?;
        resolver.resolve_all(copier).map(|()| root_at)
    };
    let mut root_at = traverse(copier, resolver, aliased)?;
    // A cast may point into any storage, so all of it is recorded before a pointer is given up.
    if resolver.has_unresolved() && aliased != ALL_STORAGE {
        root_at = traverse(copier, resolver, ALL_STORAGE)?;
    }
    while copier.fates().try_again() {
        root_at = traverse(copier, resolver, ALL_STORAGE)?;
    }
    if copier.copies().has_overlap()? {
        let plan = Plan::new(copier.copies().all_regions()?)?;
        replan::copy_by_plan(copier, &plan)?;
        resolver.resolve_all(copier)?;
        root_at = root.locate(copier)?;
    }
    resolver.settle_borders(copier).map(|()| root_at)
}

#[inline]
fn finish(copier: &mut Copier, root_at: Offset, mut report: Report) -> Result {
    while let Some((link, why)) = copier.leftovers().code_pointers.pop() {
        report.code_pointer(&mut copier.out, link, why)?;
    }
    if !copier.state.noted.is_empty() {
        copy::hidden::check(copier)?;
    }
    originals::check(copier)?;
    for (site, explanation) in copier.leftovers().suspects.drain(..) {
        report.suspect(site, &explanation)?;
    }
    copier.finish(root_at, report.kept())?;
    containers::check_keys(copier)?;
    if copier.is_audit() { finish_audit(copier, report) } else { Ok(()) }
}

#[cold]
fn finish_audit(copier: &mut Copier, mut report: Report) -> Result {
    let root = copier.root();
    audit::audit(copier.out.finished()?, root, &mut report)?;
    report.conclude()
}

/// Takes the same snapshot as `write`, without a warning, and says where its parts came from. It is
/// to be compared with `other`.
pub fn trace(graph: Graph, other: &Image) -> Result<(Buffer, Trace)> {
    let Writer { mut copier, mut resolver, .. } = *Writer::new(graph);
    let copier = &mut copier;
    copier.out.attach(Buffer::new(other.bytes.len().max(1024))?);
    let checker = &StoredSchema::of(other)?.checker;
    let is_function =
        |class| checker.named(class).is_some_and(|(_, own)| own.pointer.ends_with(")*"));
    copier.state.omits_names = !other.classes().any(is_function);
    copier.state.trace = Some(Trace::default());
    let mut report = Report::new(graph.root(), Untracked::KeepQuietly, false);
    let piece_align = graph.root().ty().root_info()?.piece_align;
    let piece_align = piece_align.filter(|_| graph.root().aliased() == 0);
    let root = RootObject::find(copier)?;
    let aliased = graph.root().aliased();
    let root_at = copy_and_resolve(copier, &mut resolver, &root, aliased, piece_align)?;
    resolver.report(copier, &mut report)?;
    drop(resolver);
    finish(copier, root_at, report)?;

    let mut trace = copier.state.trace.take().unwrap_or_default();
    for Region { from, at, len, origin, .. } in copier.copies().regions()? {
        if origin != Origin::Placed {
            trace.add(Part { from, at, len, may_be_constant: origin == Origin::Stated })?;
        }
    }
    let mut buffer = copier.out.detach().ok_or(Error::OUT_OF_MEMORY)?;
    for moves in order::settle_written(&mut buffer, graph.root())? {
        for whole in std::mem::take(&mut trace).parts() {
            for (old, at) in moves.parts(whole.at.0..whole.at.0 + whole.len) {
                let from = whole.from + (old.start - whole.at.0);
                trace.add(Part { from, at: Offset(at), len: old.len(), ..whole })?;
            }
        }
    }
    Ok((buffer, trace))
}
