//! All that `restore` can work out from the types alone. A thread keeps its recent plans.
#![forbid(unsafe_code)]

use super::{
    allocation::{Allocations, Choice, Operators},
    own_types::OwnTypes,
    owners::Sought,
    steps::{self, Step, Steps},
};
use crate::{
    base::{address::Address, error::Result},
    types::{
        stored::StoredSchema,
        tables::{Root, RootInfo},
        twins,
    },
};
use hpvm_format::{
    image::{Image, Origin, UsedType},
    schema::{Kind, Schema, TypeId},
};
use std::{
    cell::{Cell, OnceCell, RefCell},
    rc::Rc,
};

/// How many plans a thread keeps ready.
const KEPT: usize = 8;

pub struct Plan {
    pub stored: Rc<StoredSchema>,
    pub root_info: &'static RootInfo,
    pub operators: Operators,
    pub own_types: OwnTypes,
    pub sought: Sought,
    /// Some type has a pointer that owns no storage.
    pub has_pointers: bool,
    /// By type: the last choice for a single object, with the origin that it was for.
    pub choices: Vec<Cell<Option<(Origin, Choice)>>>,
    /// What an earlier small graph has left empty, which saves allocating its lists.
    pub allocations: Cell<Option<Box<Allocations>>>,
    /// By type, with its size.
    steps: Vec<(Steps, usize)>,
    /// What tells the files of the snapshot's classes from others, also from a library that is loaded anew.
    classes: Vec<Address>,
    is_new_tracked: OnceCell<bool>,
}

thread_local! {
    static RECENT: RefCell<Vec<Rc<Plan>>> = const { RefCell::new(Vec::new()) };
}

impl Plan {
    /// `stored` is the image's, and agrees with the program's types.
    #[inline]
    pub fn of(
        image: &Image,
        stored: Rc<StoredSchema>,
        root: Root,
        operators: Operators,
    ) -> Result<Rc<Self>> {
        let (mut files, classes) =
            if image.header.classes > 0 { other_files(image, root)? } else { Default::default() };
        let root_info = root.ty().root_info()?;
        let is_it = |own: &&Rc<Self>| {
            Rc::ptr_eq(&own.stored, &stored)
                && std::ptr::eq(own.root_info, root_info)
                && own.operators == operators
                && own.classes.iter().eq(&classes)
        };
        if let Ok(Some(plan)) = RECENT.try_with(|all| all.borrow().iter().find(is_it).cloned()) {
            return Ok(plan);
        }
        files.insert(0, root);
        Self::add(OwnTypes::new(stored.clone(), &files), stored, (root_info, classes), operators)
    }

    #[cold]
    fn add(
        own_types: OwnTypes,
        stored: Rc<StoredSchema>,
        (root_info, classes): (&'static RootInfo, Vec<Address>),
        operators: Operators,
    ) -> Result<Rc<Self>> {
        let schema = stored.checker.schema();
        let sizes = schema.types.iter().map(|ty| ty.size.max(1));
        let plan = Rc::new(Self {
            root_info,
            operators,
            sought: Sought::new(&stored.checker, &own_types, operators)?,
            own_types,
            has_pointers: (schema.types.iter())
                .any(|ty| matches!(ty.kind, Kind::Pointer { .. } | Kind::Shared { .. })),
            choices: vec![Cell::new(None); schema.types.len()],
            allocations: Cell::default(),
            steps: steps::compile(schema).into_iter().zip(sizes).collect(),
            classes,
            is_new_tracked: OnceCell::new(),
            stored,
        });
        let _ = RECENT.try_with(|all| {
            all.borrow_mut().insert(0, plan.clone());
            all.borrow_mut().truncate(KEPT);
        });
        Ok(plan)
    }

    #[inline(always)]
    pub fn schema(&self) -> &Schema {
        self.stored.checker.schema()
    }

    /// With the distance from one object to the next, which is at least one.
    #[inline(always)]
    pub fn steps_of(&self, ty: TypeId) -> (&[Step], usize) {
        let (steps, size) = &self.steps[ty.index()];
        (steps, *size)
    }

    /// Whether the program is linked with `dclib-new`.
    pub fn is_new_tracked(&self) -> bool {
        // The question runs the program's `new`, which may restore something too.
        self.is_new_tracked.get().copied().unwrap_or_else(|| {
            let answer = self.operators.are_tracked();
            *self.is_new_tracked.get_or_init(|| answer)
        })
    }
}

/// One root of each file besides `root`'s that describes a class of the snapshot, and what identifies those.
fn other_files(image: &Image, root: Root) -> Result<(Vec<Root>, Vec<Address>)> {
    let (mut files, mut classes) = (Vec::<Root>::new(), Vec::new());
    for class in image.classes().filter(|class| class.ty != UsedType::BYTES) {
        let own = twins::stored_as(image, class)?.root();
        if !files.iter().chain([&root]).any(|file| file.shares_file_with(own)) {
            files.push(own);
            classes.push(Address::of(own.ty().root_info()?));
        }
    }
    Ok((files, classes))
}
