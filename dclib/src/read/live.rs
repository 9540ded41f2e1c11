//! The rebuilt objects of each snapshot that this process is using.
//!
//! A header cannot say whether they are there, since it may have been copied, or be another process's.
//!
//! A change to such an object does not reach its stored form. So each has a digest, by which a change is
//! reported and not lost in silence.
#![allow(unsafe_code)]

use super::built::{Built, Object, has_forms};
use crate::{
    base::{
        address::Address,
        error::{self, Code, Error, Result, TryGrow},
        os::lock::{ForkLock, Lock},
        program::ProgramMemory,
        snapshot::SnapshotMut,
    },
    order::Sender,
    types::{forms, tables::Root},
    write::Digester,
};
use hpvm_format::image::Image;
use std::{collections::BTreeMap, ops::Range, sync::Arc};

/// Its number among the reasons to warn about a type.
const WARNING: u32 = 30;

struct Objects {
    built: Built,
    /// `None` for one whose `store` fails.
    digests: Vec<Option<u64>>,
    snapshot: Range<Address>,
}

/// By the snapshot's start, with the count of this process's uses.
static LIVE: Lock<BTreeMap<Address, (Arc<Objects>, usize)>> = Lock::new(BTreeMap::new());
pub static LOCK: &dyn ForkLock = &LIVE;

impl Objects {
    fn digests(&self) -> impl Iterator<Item = Option<u64>> {
        // SAFETY: the objects are alive, and lead only to their own memory and into the snapshot.
        let mut digester = Digester::new(unsafe { ProgramMemory::new() }, self.snapshot.clone());
        self.built.objects().iter().map(move |own| digester.digest(own.form, own.room))
    }

    fn changed(&self) -> Option<&Object> {
        let index = self.digests().zip(&self.digests).position(|(now, before)| now != *before);
        self.built.objects().get(index?)
    }
}

fn take(start: Address) -> Option<Objects> {
    Arc::into_inner(LIVE.with(|all| all.remove(&start))?.0)
}

/// For those of a snapshot whose use never ended. Inlined, it would test the bytes of a `None`, which valgrind
/// reports.
#[cold]
#[inline(never)]
fn abandon(stale: Arc<Objects>) {
    if let Some(stale) = Arc::into_inner(stale) {
        stale.built.abandon();
    }
}

/// Comes with each use, after relocation. The bytes must stay until the use ends, or `release` is called.
/// `is_in_use` is what the header has claimed.
#[inline(always)]
pub fn begin(snapshot: &mut SnapshotMut, root: Root, sender: Sender, is_in_use: bool) -> Result {
    if has_forms(snapshot) {
        return begin_with_forms(snapshot, root, sender, is_in_use);
    }
    // Bytes that are used on trust have been settled by the use that is open.
    if is_in_use && sender == Sender::Unknown {
        return Ok(());
    }
    Built::in_place(snapshot, root, sender).map(drop)
}

#[inline(never)]
fn begin_with_forms(
    snapshot: &mut SnapshotMut,
    root: Root,
    sender: Sender,
    is_in_use: bool,
) -> Result {
    let start = snapshot.start();
    if is_in_use && LIVE.with(|all| all.get_mut(&start).map(|(_, uses)| *uses += 1)).is_some() {
        return Ok(());
    }
    if let Some((stale, _)) = LIVE.with(|all| all.remove(&start)) {
        abandon(stale);
    }
    let built = Built::in_place(snapshot, root, sender)?;
    let mut own = Objects { built, digests: Vec::new(), snapshot: start..start + snapshot.size() };
    let mut digests = Vec::new();
    own.digests().try_for_each(|digest| digests.try_push(digest))?;
    own.digests = digests;
    LIVE.with(|all| all.insert(start, (Arc::new(own), 1)));
    Ok(())
}

/// Comes with the end of each use. The last destroys the objects.
#[inline(always)]
pub fn end(snapshot: &SnapshotMut) {
    #[inline(never)]
    fn end_with_forms(image: &Image, start: Address) {
        let left = LIVE.with(|all| {
            let (_, uses) = all.get_mut(&start)?;
            *uses -= 1;
            Some(*uses)
        });
        let Some(own) = left.filter(|&uses| uses == 0).and_then(|_| take(start)) else { return };
        if let Some(object) = own.changed().filter(|own| own.form.ty().first_report(WARNING)) {
            error::print(format_args!("warning: {}", lost(image, object).message()));
        }
    }
    if has_forms(snapshot) {
        end_with_forms(&snapshot.image(), snapshot.start());
    }
}

/// For a snapshot that is freed while it is in use.
pub fn release(start: Address) {
    drop(take(start));
}

/// Refuses to go by the stored forms of a snapshot in use, if they no longer say what its objects hold.
#[inline]
pub fn check_unchanged(image: &Image) -> Result {
    if image.header.uses == 0 || !image.has_forms() {
        return Ok(());
    }
    let own = LIVE.with(|all| Some(all.get(&Address::of(image.bytes.as_ptr()))?.0.clone()));
    own.as_deref().and_then(Objects::changed).map_or(Ok(()), |object| Err(lost(image, object)))
}

#[cold]
fn lost(image: &Image, object: &Object) -> Error {
    let field = forms::field_at(image, object.offset);
    Error::new(
        Code::ShapeChanged,
        format!(
            "`{}` has been changed in a view, but the snapshot keeps only the stored form that it was \
             rebuilt from; change what hpvm::restore gives, or take a new snapshot of the view",
            field.unwrap_or_else(|_| object.form.ty().name().into_owned())
        ),
    )
}
