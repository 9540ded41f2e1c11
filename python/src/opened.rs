//! Keeps a snapshot's bytes, its types and its reader together, since each borrows from those before it.
#![allow(unsafe_code)]

use crate::storage::Storage;
use hpvm_format::{
    Result,
    image::Image,
    validate::{Checker, Trust},
    value::{Snapshot, view::View},
};
use hpvm_messages::Types;
use self_cell::self_cell;
use std::sync::{Arc, Mutex, PoisonError};

struct Source {
    storage: Arc<Storage>,
    start: usize,
    checker: Arc<Checker>,
}

self_cell!(
    struct Typed {
        owner: Source,
        #[covariant]
        dependent: Snapshot,
    }
);

self_cell!(
    struct Viewed {
        owner: Typed,
        #[not_covariant]
        dependent: View,
    }
);

struct Whole(Viewed);

// SAFETY: its `Rc`s and cells are all its own. `Opened::read` lets none of them out, since its result is `Send`.
unsafe impl Send for Whole {}

pub struct Opened {
    whole: Mutex<Whole>,
    pub storage: Arc<Storage>,
    pub address: usize,
    pub len: usize,
}

impl Opened {
    /// The snapshot lies at `start`, and more may follow it.
    pub fn new(
        storage: Arc<Storage>,
        start: usize,
        types: &mut Types,
        validates: bool,
    ) -> Result<Self> {
        let image = Image::new(&storage[start..])?;
        validates.then(|| image.verify_checksum()).transpose()?;
        let checker = types.of(&image)?;
        // No C++ code uses these objects, so what is only a danger to that may pass.
        validates.then(|| checker.validate(&image, Trust::Own)).transpose()?;
        let (address, len) = (image.bytes.as_ptr() as usize, image.bytes.len());
        let source = Source { storage: storage.clone(), start, checker };
        let typed = Typed::try_new(source, |own| {
            Image::new(&own.storage[own.start..]).map(|image| Snapshot::new(&image, &own.checker))
        })?;
        let whole = Whole(Viewed::new(typed, |typed| View::new(typed.borrow_dependent())));
        Ok(Self { whole: whole.into(), storage, address, len })
    }

    /// `work` must not call Python, which might come back here.
    pub fn read<T: Send + 'static>(&self, work: impl FnOnce(&mut View) -> T + Send) -> T {
        let mut whole = self.whole.lock().unwrap_or_else(PoisonError::into_inner);
        whole.0.with_dependent_mut(|_, view| work(view))
    }
}
