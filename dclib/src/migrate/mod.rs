//! Converts a snapshot whose types are not the program's, with `hpvm_format::migrate`.

mod program;

use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        changes::Changes,
        error::{Code, Error, Result},
    },
    order,
    read::validate::{Options, is_difference, validate_objects},
    types::{classes, initials, stored::StoredSchema, tables::Root},
};
use hpvm_format::{
    image::Image,
    migrate::{Migrated, Migration, Room},
    schema::Description,
};
use program::Registered;
use std::{cell::RefCell, rc::Rc, sync::Arc};

/// How many plans a thread keeps ready.
const KEPT: usize = 8;
/// Without a `max_size`, the result may have this many bytes, or so many times the stored size.
const DEFAULT_MAX_SIZE: usize = 1 << 30;
const DEFAULT_MAX_GROWTH: usize = 64;

/// For one stored description and one root.
pub struct Plan {
    description: Vec<u8>,
    /// The root's, and the counts of the registries' changes.
    key: (Address, u64, u64),
    migration: Migration,
    pub changes: Arc<Changes>,
}

thread_local! {
    static RECENT: RefCell<Vec<Rc<Plan>>> = const { RefCell::new(Vec::new()) };
}

struct Zeroed(Buffer);

impl Room for Zeroed {
    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    #[inline(always)]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_bytes_mut()
    }

    fn grow(&mut self, used: usize, needed: usize) -> bool {
        self.0.grow(used, needed).map(|()| self.0.clear_spare(used)).is_ok()
    }
}

fn key(root: Root) -> Result<(Address, u64, u64)> {
    Ok((Address::of(root.ty().root_info()?), classes::changes(), initials::changes()))
}

impl Plan {
    /// `None` if the snapshot's types are the program's.
    #[inline]
    pub fn if_needed(image: &Image, root: Root) -> Result<Option<Rc<Self>>> {
        let is_it = |own: &&Rc<Self>| {
            own.description == image.schema() && key(root).is_ok_and(|key| key == own.key)
        };
        if let Ok(Some(known)) = RECENT.try_with(|all| all.borrow().iter().find(is_it).cloned()) {
            return Ok(Some(known));
        }
        match StoredSchema::of(image)?.check_types(image, root) {
            Err(error) if is_difference(&error) => {
                let plan = Rc::new(Self::new(image.schema(), root)?);
                // A constructor that has thrown may succeed the next time.
                let _ = RECENT.try_with(|all| {
                    if plan.migration.refusals().is_empty() {
                        all.borrow_mut().insert(0, plan.clone());
                        all.borrow_mut().truncate(KEPT);
                    }
                });
                Ok(Some(plan))
            }
            other => other.map(|_| None),
        }
    }

    #[cold]
    pub fn new(description: &[u8], root: Root) -> Result<Self> {
        let (key, (program, target)) = (key(root)?, Registered::for_root(root)?);
        let migration = Migration::new(Description::decode(description)?, target, &program)?;
        migration.check()?;
        let changes = Arc::new(Changes::of(migration.changes()));
        Ok(Self { description: description.into(), key, migration, changes })
    }

    /// Validates the snapshot by its own schema, and gives one of `root`'s type that is valid and at rest.
    pub fn apply(&self, image: &Image, root: Root, options: Options) -> Result<Buffer> {
        self.migration.checker().validate(image, options.trust)?;
        let len = image.bytes.len();
        let limit = options
            .max_size
            .map_or(DEFAULT_MAX_SIZE.max(len * DEFAULT_MAX_GROWTH), |own| own as usize);
        let mut room = Buffer::new((len + len / 2).min(limit))?;
        room.clear_spare(0);
        let Migrated { room: Zeroed(mut buffer), size, unordered } =
            self.migration.apply(image, Zeroed(room), limit)?;
        let align = buffer.image()?.header.alignment as usize;
        buffer.align(size, align)?;
        let check = |image: Image| {
            let known = StoredSchema::of(&image)?;
            validate_objects(&image, &known, known.check_types(&image, root)?, options.trust)
        };
        check(buffer.image()?).map_err(unfit)?;
        if !unordered.is_empty() {
            order::settle_migrated(&mut buffer.snapshot()?, (root, options.trust), &unordered)?;
        }
        Ok(buffer)
    }
}

/// The stored snapshot was valid, so the fault is the difference's.
#[cold]
fn unfit(error: Error) -> Error {
    let Some(fault) = error.message().strip_prefix("the snapshot is damaged: ") else {
        return error;
    };
    let fault = fault.split("; get a fresh copy").next().unwrap_or(fault);
    let remedy = "keep the old field beside a new one, and convert it in your own code";
    Error::new(
        Code::WrongType,
        format!("cannot migrate: with this program's types, {fault}; {remedy}"),
    )
}
