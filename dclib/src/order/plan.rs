//! Which of a snapshot's types are containers that this process has a function for.

use super::functions::{self, Keys};
use crate::{
    base::{abi, address::Address, error::Result, program::ProgramMemory},
    types::{stored::StoredSchema, tables::Root},
};
use hpvm_format::{
    WORD,
    containers::{hash::HashNodes, tree::Tree, vector},
    header::Header,
    image::Image,
    migrate::Reordering,
    schema::{
        Container, Kind, Library, Role, Schema, Shape, Term, TypeId, is_same, with_own_models,
    },
    validate::{Checker, Search},
};
use std::{cell::RefCell, rc::Rc};

/// How many plans a thread keeps ready.
const KEPT: usize = 8;

/// Whose functions come first, if several files have a type of one name.
#[derive(Clone, Copy)]
pub struct Reader {
    file: Address,
    /// The root's own types lead to a container that has a function.
    is_keyed: bool,
}

/// A vector or a `Storage` in a flat set or map. It starts with the pointer to its elements.
#[derive(Clone, Copy)]
pub struct Array {
    pub header: usize,
    pub element_size: usize,
    /// The offset and the size of a `Storage`'s count.
    count: Option<(usize, usize)>,
}

impl Array {
    /// Also gives its element. It recurses on how types nest.
    fn at(schema: &Schema, (start, id): (usize, TypeId), header: usize) -> Option<(Self, TypeId)> {
        let array = |element: TypeId, count| {
            Some((Self { header, element_size: schema[element].size, count }, element))
        };
        if let Kind::Container(Container { shape: Shape::Vector, element, .. }) = schema[id].kind {
            return array(element, None).filter(|_| start == header);
        }
        let members = schema[id].members().filter(|own| own.when.is_none());
        members.filter(|own| start + own.offset <= header).find_map(|own| {
            match (&schema[own.ty].kind, own.count.as_ref().map(|count| &count.0[..])) {
                (&Kind::Storage { element, .. }, Some(&[Term::Field { offset, size, .. }])) => {
                    array(element, Some((start + offset, size)))
                        .filter(|_| start + own.offset == header)
                }
                _ => Self::at(schema, (start + own.offset, own.ty), header),
            }
        })
    }

    /// Where the elements of the one in `container` start, and how many bytes they take.
    pub fn elements(&self, memory: &ProgramMemory, container: Address) -> (Address, usize) {
        let Some((offset, size)) = self.count else {
            return vector::elements(memory, container + self.header);
        };
        let mut count = [0; WORD];
        count[..size].copy_from_slice(memory.bytes(container + offset, size));
        (memory.read(container + self.header), usize::from_le_bytes(count) * self.element_size)
    }
}

/// Its offsets count from the container's start.
pub enum Layout {
    Table {
        header: usize,
        library: Library,
        nodes: HashNodes,
    },
    Tree {
        header: usize,
        tree: &'static Tree,
        key_offset: usize,
    },
    /// The keys, and perhaps then the values.
    Flat(Vec<Array>),
}

pub struct Ordered {
    pub keys: Keys,
    pub layout: Layout,
    /// The offsets of the pointers that the function may follow: in a key, and in the container.
    pub key_pointers: Vec<usize>,
    pub state_pointers: Vec<usize>,
    /// The size of a key, if a migration may have made two of them equal.
    pub merged_key_size: Option<usize>,
}

pub struct Plan {
    pub stored: Rc<StoredSchema>,
    /// By stored type.
    pub containers: Vec<Option<Ordered>>,
    pub search: Search,
    pub concerns_writer: bool,
    /// Some pointer counts bytes from itself, and so would not follow an element that moves.
    pub has_distances: bool,
}

struct Kept {
    stored: Rc<StoredSchema>,
    /// The reader's file, and the count of the registry's changes.
    key: (Address, u64),
    plan: Option<Rc<Plan>>,
}

thread_local! {
    static RECENT: RefCell<Vec<Kept>> = const { RefCell::new(Vec::new()) };
}

impl Reader {
    /// For a call that has no root.
    pub const ANY: Self = Self { file: Address::NULL, is_keyed: true };

    #[inline(always)]
    pub fn of(root: Root) -> Self {
        Self { file: root.ty().schema_entry().0, is_keyed: root.ty().is(abi::HPVM_DC_KEYED) }
    }

    /// Other blocks and classes may have types that the root's do not lead to.
    #[inline(always)]
    pub(super) fn may_have_keys(self, header: &Header) -> bool {
        (self.is_keyed || header.blocks > 1 || header.classes > 0) && functions::changes() > 0
    }
}

impl Plan {
    /// `None` if the snapshot's types have no such container.
    pub fn of(image: &Image, reader: Reader) -> Result<Option<Rc<Self>>> {
        if !reader.may_have_keys(&image.header) {
            return Ok(None);
        }
        let (stored, key) = (StoredSchema::of(image)?, (reader.file, functions::changes()));
        let is_it = |kept: &&Kept| Rc::ptr_eq(&kept.stored, &stored) && kept.key == key;
        let kept =
            RECENT.try_with(|all| all.borrow().iter().find(is_it).map(|own| own.plan.clone()));
        if let Ok(Some(plan)) = kept {
            return Ok(plan);
        }
        let plan = Self::new(&stored, reader, None)?.map(Rc::new);
        let _ = RECENT.try_with(|all| {
            all.borrow_mut().insert(0, Kept { stored, key, plan: plan.clone() });
            all.borrow_mut().truncate(KEPT);
        });
        Ok(plan)
    }

    /// For a snapshot that has just been `migrated`, it has only those types of containers.
    #[cold]
    pub fn new(
        stored: &Rc<StoredSchema>,
        reader: Reader,
        migrated: Option<&[(TypeId, Reordering)]>,
    ) -> Result<Option<Self>> {
        let (checker, mut all) = (&stored.checker, functions::all());
        all.retain(|keys| migrated.is_some() || !keys.is_for_migration());
        all.sort_by_key(|keys| keys.file() != reader.file);
        let own = all.iter().map(|keys| keys.ty().in_schema()).collect::<Result<Vec<_>>>()?;
        let ordered = |id: TypeId| {
            // The whole container must be the program's, or a function would get unchecked bytes.
            let is_it = |&own: &_| {
                is_same((checker.schema(), id), own)
                    && with_own_models((checker.description(), id), own).is_none()
            };
            let may_merge = match migrated {
                Some(all) => all.iter().find(|own| own.0 == id)?.1.may_have_equal_keys,
                None => false,
            };
            Ordered::new(checker, id, all[own.iter().position(is_it)?], may_merge)
        };
        let containers: Vec<_> = checker.schema().ids().map(ordered).collect();
        let sought: Vec<_> = containers.iter().map(Option::is_some).collect();
        if !sought.contains(&true) {
            return Ok(None);
        }
        Ok(Some(Self {
            stored: stored.clone(),
            search: Search::new(checker.description().clone(), &sought)?,
            concerns_writer: containers.iter().flatten().any(|own| own.keys.concerns_writer()),
            has_distances: checker.schema().types.iter().any(|ty| ty.is_relative()),
            containers,
        }))
    }
}

impl Ordered {
    /// Whether its hashes may depend on where the snapshot lies.
    pub fn hashes_addresses(&self) -> bool {
        self.keys.is(abi::HPVM_DC_KEYS_HASHED_ADDRESSES)
    }

    /// `None` if the function may follow a pointer that has kept another process's bits.
    fn new(checker: &Checker, id: TypeId, keys: Keys, may_merge: bool) -> Option<Self> {
        let schema = checker.schema();
        let header = keys.headers().next()?;
        let (layout, element, key_size) = match header_at(checker, id, header) {
            Some(own @ Container { shape: Shape::Hash { key_size, .. }, library, element, .. }) => {
                let nodes = HashNodes::of(own, &schema[element])?;
                (Layout::Table { header, library, nodes }, element, key_size)
            }
            Some(Container { shape: Shape::Tree { key_size }, library, element, .. }) => {
                let (tree, ty) = (Tree::of(library), &schema[element]);
                let key_offset = tree.node_layout((ty.size, ty.align)).element_offset;
                (Layout::Tree { header, tree, key_offset }, element, key_size)
            }
            _ => {
                let arrays = keys.headers().map(|header| Array::at(schema, (0, id), header));
                let (arrays, elements): (_, Vec<_>) = arrays.collect::<Option<_>>()?;
                let key_size = keys.key_size().unwrap_or(schema[elements[0]].size);
                (Layout::Flat(arrays), elements[0], key_size)
            }
        };
        let (mut key_pointers, mut state_pointers) = (Vec::new(), Vec::new());
        if !keys.is(abi::HPVM_DC_KEYS_BY_ADDRESS) {
            add_pointers(checker, (0, element), &(0..key_size), &mut key_pointers)?;
            add_pointers(checker, (0, id), &keys.state(), &mut state_pointers)?;
        }
        let merged_key_size = (may_merge && keys.is(abi::HPVM_DC_KEYS_UNIQUE)).then_some(key_size);
        Some(Self { keys, layout, key_pointers, state_pointers, merged_key_size })
    }
}

fn header_at(checker: &Checker, id: TypeId, offset: usize) -> Option<Container> {
    match checker.schema()[id].kind {
        Kind::Container(container) => (offset == 0).then_some(container),
        _ => checker.schema()[id]
            .members()
            .find_map(|member| header_at(checker, member.ty, offset.checked_sub(member.offset)?)),
    }
}

/// Adds those `within` these bytes that always exist and may be null. `None` if one is opaque.
fn add_pointers(
    checker: &Checker,
    (at, id): (usize, TypeId),
    within: &std::ops::Range<usize>,
    found: &mut Vec<usize>,
) -> Option<()> {
    let ty = &checker.schema()[id];
    match ty.kind {
        _ if at >= within.end || at + ty.size <= within.start => {}
        Kind::Opaque if ty.size == WORD && ty.name.ends_with('*') => return None,
        Kind::Pointer { role: Role::Counted | Role::View | Role::Relative { .. }, .. } => {}
        Kind::Pointer { .. }
        | Kind::CodePointer
        | Kind::Shared { .. }
        | Kind::Container(Container { shape: Shape::Unique, .. }) => found.push(at),
        Kind::Array { element, count } if checker.has_pointers(element) => {
            let size = checker.schema()[element].size;
            (0..count).try_for_each(|index| {
                add_pointers(checker, (at + index * size, element), within, found)
            })?;
        }
        Kind::Record(ref record) => {
            for member in record.members.iter().filter(|member| member.when.is_none()) {
                add_pointers(checker, (at + member.offset, member.ty), within, found)?;
            }
        }
        _ => {}
    }
    Some(())
}
