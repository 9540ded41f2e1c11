//! The hash table behind the four unordered containers.
//!
//! Its nodes form one list, in which each bucket's lie together. A *link* is the word that points
//! to the next node: the first word of a node, or the head in the header. A bucket points to the
//! link before its first node.

use super::{
    builder::{Builder, Built},
    contents::Contents,
    description::{Description, Initial, field, pointer},
    memory::{Position, Read, Write},
    node::{NodeLayout, Nodes},
    string,
    validator::{Owner, Part, Validator},
};
use crate::{
    Result, WORD,
    image::Image,
    refusal::push,
    schema::{Container, Hashes, Kind, Library, Schema, Shape, Type, TypeId},
};
use std::collections::HashSet;

pub(super) const ABI_KIND: &str = "HPVM_DC_HASH";

const BUCKETS: usize = 0;
const BUCKET_COUNT: usize = 8;
/// The link before the first node.
pub const HEAD: usize = 16;
const COUNT: usize = 24;
const GNU_LOAD_FACTOR: usize = 32;
const GNU_NEXT_RESIZE: usize = 40;
/// A table with one bucket keeps it in its header.
const GNU_SINGLE_BUCKET: usize = 48;

/// libc++ has its greatest load factor outside the header, in a field with one of these names.
pub const LLVM_LOAD_FACTOR: [&str; 2] = ["__max_load_factor_", "__p3_.__value_"];

const BAD_BUCKETS: &str = "has buckets that do not agree with its nodes";

const GNU: Description = Description {
    templates: &[
        "std::unordered_set",
        "std::unordered_multiset",
        "std::unordered_map",
        "std::unordered_multimap",
    ],
    size: 56,
    fields: &[
        pointer("_M_buckets", BUCKETS),
        field("_M_bucket_count", BUCKET_COUNT),
        field("_M_before_begin", HEAD),
        field("_M_element_count", COUNT),
        field("_M_max_load_factor", GNU_LOAD_FACTOR),
        field("_M_next_resize", GNU_NEXT_RESIZE),
        field("_M_single_bucket", GNU_SINGLE_BUCKET),
    ],
    empty: &[
        (BUCKETS, Initial::Inside(GNU_SINGLE_BUCKET)),
        (BUCKET_COUNT, Initial::Word(1)),
        (GNU_LOAD_FACTOR, Initial::Word(1f32.to_bits() as usize)),
    ],
    ..Description::PLAIN
};
const LLVM: Description = Description {
    templates: GNU.templates,
    size: 32,
    fields: &[
        field("__bucket_list_", BUCKETS),
        pointer("__first_node_.__next_", HEAD).or("__p1_.__next_"),
        field("__size_", COUNT).or("__p2_.__value_"),
    ],
    ..Description::PLAIN
};

pub(super) fn description(library: Library) -> Description {
    library.choose(GNU, LLVM)
}

/// One kind of table's nodes, and how their hashes can be had without the hash function.
#[derive(Clone, Copy, Debug)]
pub struct HashNodes {
    pub layout: NodeLayout,
    pub hashes: Hashes,
    hash_offset: usize,
    key_size: usize,
}

impl HashNodes {
    /// For an element of this size and alignment. `key_size` counts only for `Hashes::Key`.
    #[inline]
    pub fn new(library: Library, hashes: Hashes, key_size: usize, element: (usize, usize)) -> Self {
        // libstdc++ caches a hash after the element, and libc++ before it.
        let cached = if hashes == Hashes::Cached { WORD } else { 0 };
        let (links, trailer) = library.choose((WORD, cached), (WORD + cached, 0));
        let layout = NodeLayout::new(links, element, trailer);
        Self { layout, hashes, hash_offset: library.choose(layout.trailer_offset, WORD), key_size }
    }

    /// `None` for another shape.
    pub fn of(container: Container, element: &Type) -> Option<Self> {
        let Shape::Hash { key_size, hashes, .. } = container.shape else { return None };
        Some(Self::new(container.library, hashes, key_size, (element.size, element.align)))
    }

    #[inline(always)]
    pub fn hash<R: Read>(&self, memory: &R, node: R::At) -> Option<usize> {
        match self.hashes {
            Hashes::Cached => Some(memory.word(node + self.hash_offset)),
            Hashes::Key { is_signed } => {
                let key = node + self.layout.element_offset;
                Some(memory.integer(key, self.key_size, is_signed) as usize)
            }
            Hashes::Unknown => None,
        }
    }

    /// Gives a node its hash, if nodes hold one.
    #[inline(always)]
    pub fn store_hash<W: Write>(&self, out: &mut W, node: W::At, hash: usize) {
        if self.hashes == Hashes::Cached {
            out.store(node + self.hash_offset, hash);
        }
    }
}

/// The node after `link`.
#[inline(always)]
pub fn next<R: Read>(memory: &R, link: R::At) -> Option<R::At> {
    memory.target(link).non_null()
}

/// Puts `next` after `link`. Null ends the list.
#[inline(always)]
pub fn link_node<W: Write>(out: &mut W, link: W::At, next: W::At) -> Result<(), W::Error> {
    out.point(link, next)
}

/// The slot of one of the buckets that start at `buckets`.
#[inline(always)]
pub fn bucket_slot<At: Position>(buckets: At, index: usize) -> At {
    buckets + index * WORD
}

/// A header's values.
#[derive(Clone, Copy, Debug)]
pub struct Table<At> {
    library: Library,
    buckets: At,
    /// The link before the first node.
    pub head: At,
    pub bucket_count: usize,
    pub count: usize,
    /// libstdc++'s greatest load factor, and the size at which it next grows.
    policy: [usize; 2],
}

impl<At: Position> Table<At> {
    /// `None` if it lacks buckets that it needs.
    #[inline]
    pub fn read(memory: &impl Read<At = At>, library: Library, at: At) -> Option<Self> {
        let (bucket_count, count) = (memory.word(at + BUCKET_COUNT), memory.word(at + COUNT));
        let policy = match library {
            Library::Gnu => [
                memory.integer(at + GNU_LOAD_FACTOR, size_of::<f32>(), false) as usize,
                memory.word(at + GNU_NEXT_RESIZE),
            ],
            Library::Llvm => [0; 2],
        };
        let buckets = memory.target(at + BUCKETS);
        (bucket_count > 0 || (count == 0 && library == Library::Llvm)).then_some(Self {
            library,
            buckets,
            head: at + HEAD,
            bucket_count,
            count,
            policy,
        })
    }

    /// One of `count` elements that has yet to be written. It has the buckets of `like`, or else enough.
    pub fn new(library: Library, count: usize, like: Option<Self>, load_factor: f32) -> Self {
        let is_prime = |&n: &usize| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
        let enough = || (count > 0).then(|| (count.max(2)..).find(is_prime)).flatten().unwrap_or(0);
        let bucket_count = like.map_or_else(enough, |like| like.bucket_count);
        Self {
            library,
            buckets: At::NULL,
            head: At::NULL,
            bucket_count: bucket_count.max(library.choose(1, 0)),
            count,
            // With zero, libstdc++ works out at the next insertion when it must grow.
            policy: [load_factor.to_bits() as usize, like.map_or(0, |like| like.policy[1])],
        }
    }

    /// libstdc++'s. libc++ has it outside the header.
    pub fn load_factor(&self) -> f32 {
        f32::from_bits(self.policy[0] as u32)
    }

    /// The link before the first node of the bucket `index`, which is below the count.
    #[inline(always)]
    pub fn bucket(&self, memory: &impl Read<At = At>, index: usize) -> Option<At> {
        memory.target(bucket_slot(self.buckets, index)).non_null()
    }

    /// Where a copy at `at` has its buckets, if they need no storage of their own.
    pub fn buckets_without_storage<To: Position>(&self, at: To) -> Option<To> {
        match (self.bucket_count, self.library) {
            (0, _) => Some(To::NULL),
            (1, Library::Gnu) => Some(at + GNU_SINGLE_BUCKET),
            _ => None,
        }
    }

    /// Writes all of a copy's header but its head. The buckets are filled in afterwards.
    pub fn link<W: Write>(&self, out: &mut W, at: W::At, buckets: W::At) -> Result<(), W::Error> {
        if self.library == Library::Gnu {
            out.store(at + GNU_LOAD_FACTOR, self.policy[0]);
            out.store(at + GNU_NEXT_RESIZE, self.policy[1]);
            out.point(at + GNU_SINGLE_BUCKET, W::At::NULL)?;
        }
        out.store(at + BUCKET_COUNT, self.bucket_count);
        out.store(at + COUNT, self.count);
        out.point(at + BUCKETS, buckets)
    }

    /// Links a valid table anew. `order` has all its nodes with their hashes, and each bucket's together.
    pub fn relink<W: Write<At = At>>(
        &self,
        out: &mut W,
        nodes: &HashNodes,
        order: &[(At, usize)],
    ) -> Result<(), W::Error> {
        for index in 0..self.bucket_count {
            out.point(bucket_slot(self.buckets, index), At::NULL)?;
        }
        let (mut link, mut current) = (self.head, None);
        for &(node, hash) in order {
            let index = hash % self.bucket_count;
            if current.replace(index) != Some(index) {
                out.point(bucket_slot(self.buckets, index), link)?;
            }
            nodes.store_hash(out, node, hash);
            link_node(out, link, node)?;
            link = node;
        }
        link_node(out, link, At::NULL)
    }

    /// Whether each node of a valid table lies in the bucket that `hash` gives for it.
    pub fn agrees_with(
        &self,
        memory: &impl Read<At = At>,
        mut hash: impl FnMut(At) -> usize,
    ) -> bool {
        let mut unmatched =
            (0..self.bucket_count).filter_map(|index| self.bucket(memory, index)).count();
        let (mut link, mut current) = (self.head, None);
        while let Some(node) = next(memory, link) {
            let index = hash(node) % self.bucket_count;
            if current.replace(index) != Some(index) {
                if self.bucket(memory, index) != Some(link) {
                    return false;
                }
                unmatched -= 1;
            }
            link = node;
        }
        unmatched == 0
    }
}

pub(super) fn contents(image: &Image, at: usize, own: Container, ty: &Type) -> Option<Contents> {
    let after = |image: &Image, link| Read::target(image, link);
    let first = (after(image, at + HEAD), HashNodes::of(own, ty)?.layout.element_offset);
    Contents::nodes(image, first, after, image.word(at + COUNT), ty.size)
}

pub(super) fn check<'a>(
    validator: &mut impl Validator<'a>,
    owner: Owner,
    container @ Container { shape, library, element, .. }: Container,
) -> Result {
    let Some(hashed) = HashNodes::of(container, &validator.schema()[element]) else {
        return Err(validator.fault(owner.at, "is no hash table"));
    };
    validator.note(owner)?;
    let nodes = Nodes { owner, element, layout: hashed.layout };
    let (buckets, bucket_count) = claim_buckets(validator, owner, library)?;
    let (mut filled, mut filled_count) = (Vec::new(), 0);
    validator.slots(buckets, bucket_count)?;
    let image = validator.image();
    for slot in (0..bucket_count).map(|index| bucket_slot(buckets, index)) {
        filled_count += usize::from(image.word(slot) != 0);
        if hashed.hashes == Hashes::Unknown && image.word(slot) != 0 {
            push(&mut filled, image.target(slot))?;
        }
    }
    filled.sort_unstable();
    let (mut link, mut current, mut count) = (owner.at + HEAD, None, 0);
    let mut starts = BucketStarts::default();
    while let node @ 1.. = validator.pointer(link)? {
        nodes
            .claim(validator, node)
            .or_else(|fault| starts.check(validator, owner).and(Err(fault)))?;
        nodes.own(validator, node)?;
        match hashed.hash(validator.image(), node).and_then(|hash| hash.checked_rem(bucket_count)) {
            Some(index) => {
                starts.add(
                    bucket_slot(buckets, index),
                    link,
                    current.replace(index) != Some(index),
                );
                if starts.is_full() {
                    starts.check(validator, owner)?;
                }
            }
            None if filled.binary_search(&link).is_ok() => starts.checked += 1,
            None if count == 0 => return Err(validator.fault(owner.at, BAD_BUCKETS)),
            None => {}
        }
        (link, count) = (node, count + 1);
    }
    starts.check(validator, owner)?;
    if starts.checked != filled_count {
        return Err(validator.fault(owner.at, BAD_BUCKETS));
    }
    nodes.check_count(validator, COUNT, count)?;
    match (shape, library) {
        (Shape::Hash { has_runs: true, key_size, .. }, Library::Llvm) => {
            check_runs(validator, nodes, key_size)
        }
        _ => Ok(()),
    }
}

/// The links at which a bucket starts. They are checked many at a time, so that the cache misses
/// among the buckets overlap.
#[derive(Default)]
struct BucketStarts {
    /// A bucket's slot, and the link that it must point to.
    waiting: [(usize, usize); 32],
    len: usize,
    checked: usize,
}

impl BucketStarts {
    /// This has no branch, since `is_start` is hard to predict.
    #[inline(always)]
    fn add(&mut self, slot: usize, link: usize, is_start: bool) {
        self.waiting[self.len] = (slot, link);
        self.len += usize::from(is_start);
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.len == self.waiting.len()
    }

    #[inline]
    fn check<'a>(&mut self, validator: &impl Validator<'a>, table: Owner) -> Result {
        let (image, len) = (validator.image(), std::mem::take(&mut self.len));
        self.checked += len;
        if self.waiting[..len].iter().all(|&(slot, link)| image.target(slot) == link) {
            return Ok(());
        }
        Err(validator.fault(table.at, BAD_BUCKETS))
    }
}

/// Gives where they are, and how many.
fn claim_buckets<'a>(
    validator: &mut impl Validator<'a>,
    own: Owner,
    library: Library,
) -> Result<(usize, usize)> {
    let buckets = validator.pointer(own.at + BUCKETS)?;
    let count = validator.image().word(own.at + BUCKET_COUNT);
    if library == Library::Gnu {
        check_load_factor(validator, own.at, own.at + GNU_LOAD_FACTOR)?;
        let single = own.at + GNU_SINGLE_BUCKET;
        if (buckets, count) == (single, 1) {
            return Ok((single, 1));
        }
        if count == 1 || validator.pointer(single)? != 0 {
            return Err(validator.fault(own.at, BAD_BUCKETS));
        }
    } else if (buckets, count) == (0, 0) {
        return Ok((0, 0));
    }
    validator.claim(own.at, buckets, count.saturating_mul(WORD), WORD)?;
    validator.own(own, Part::Index, (buckets, count * WORD), None)?;
    Ok((buckets, count))
}

/// A table that grows takes as many buckets as the `float` at `at` asks for.
fn check_load_factor<'a>(validator: &impl Validator<'a>, table: usize, at: usize) -> Result {
    if f32::from_bits(validator.image().integer(at, 4, false) as u32) >= 1.0 / 1024.0 {
        return Ok(());
    }
    validator.doubt(table, "has a max_load_factor below 1/1024", "raise it")
}

/// One of libc++'s tables is all zeros if it was left out, and `restore` gives it a factor.
pub(crate) fn check_llvm_load_factor<'a>(
    validator: &impl Validator<'a>,
    table: usize,
    at: usize,
) -> Result {
    let image = validator.image();
    // Only a damaged schema puts the factor before the count's end.
    let is_empty = || at < table + COUNT + WORD || image.integer(table + COUNT, WORD, false) == 0;
    if image.integer(at, 4, false) == 0 && is_empty() {
        return Ok(());
    }
    check_load_factor(validator, table, at)
}

/// The keys that can be compared without the program's own code.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Integer,
    Float,
    /// Of libc++, with the size of a character.
    String(usize),
}

impl Key {
    fn of(schema: &Schema, element: TypeId, key_size: usize) -> Option<Self> {
        let is_key = |ty: &TypeId| schema[*ty].size == key_size;
        let first_member = |ty: TypeId| {
            schema[ty].members().next().filter(|first| first.offset == 0).map(|first| first.ty)
        };
        let key = Some(element).filter(is_key).or_else(|| first_member(element).filter(is_key))?;
        match schema[key].kind {
            Kind::Bool | Kind::Byte { .. } | Kind::Integer { .. } => return Some(Self::Integer),
            Kind::Float => return Some(Self::Float),
            _ => schema[key].name.starts_with("std::").then_some(())?,
        }
        match schema[first_member(key).filter(is_key)?].kind {
            Kind::Container(Container {
                shape: Shape::String,
                library: Library::Llvm,
                element,
                ..
            }) => Some(Self::String(schema[element].size)),
            _ => None,
        }
    }
}

/// libc++ compares two multi containers by stepping from one run of equal keys to the next, and
/// goes round for ever if a key has two runs.
fn check_runs<'a>(validator: &mut impl Validator<'a>, nodes: Nodes, key_size: usize) -> Result {
    let Some(kind) = Key::of(validator.schema(), nodes.element, key_size) else { return Ok(()) };
    let bytes = validator.image().bytes;
    let (mut seen, mut previous) = (HashSet::new(), None);
    let mut link = nodes.owner.at + HEAD;
    while let Some(node) = next(validator.image(), link) {
        link = node;
        let (mut at, mut len) = (node + nodes.layout.element_offset, key_size);
        // A string is checked later, and may be anything now.
        if let Key::String(unit) = kind {
            let (text, length) = string::text(validator.image(), Library::Llvm, at, unit);
            (at, len) = (text, length.saturating_mul(unit));
        }
        let mut key = bytes.get(at..).and_then(|rest| rest.get(..len)).unwrap_or_default();
        // The two zeros are equal.
        if let (Key::Float, [rest @ .., 0 | 0x80]) = (kind, key)
            && rest.iter().all(|&byte| byte == 0)
        {
            key = rest;
        }
        validator.spend(key.len())?;
        seen.try_reserve(1)?;
        if previous.replace(key) != Some(key) && !seen.insert(key) {
            let problem = "has equal keys that are not side by side";
            return validator.doubt(nodes.owner.at, problem, "leave out keys that are NaN");
        }
    }
    Ok(())
}

pub(super) fn rebuild<'a, B: Builder<'a>>(
    builder: &mut B,
    (from, to): Built<B>,
    own: Container,
    element: &Type,
) -> std::result::Result<(), B::Error> {
    let table = Table::read(builder.image(), own.library, from);
    let (table, nodes) = table.zip(HashNodes::of(own, element)).ok_or_else(|| builder.unsound())?;
    let len = table.bucket_count.saturating_mul(WORD);
    let buckets = match table.buckets_without_storage(to) {
        Some(inside) => inside,
        None => builder.copy(Part::Index, (table.buckets, len), 0..0)?,
    };
    builder.point(to + BUCKETS, buckets)?;
    // Without hashes, only the buckets say which link each has.
    let mut filled = Vec::new();
    if nodes.hashes == Hashes::Unknown {
        filled.try_reserve_exact(table.count.min(table.bucket_count))?;
        let link_of = |index| Some((table.bucket(builder.image(), index)?, index));
        filled.extend((0..table.bucket_count).filter_map(link_of));
        filled.sort_unstable();
    }
    let (mut link, mut last, mut current) = (table.head, to + HEAD, None);
    while let Some(node) = next(builder.image(), link) {
        let index = match nodes.hash(builder.image(), node) {
            Some(hash) => hash.checked_rem(table.bucket_count),
            None => filled.binary_search_by_key(&link, |own| own.0).ok().map(|at| filled[at].1),
        };
        if let Some(index) = index.filter(|&index| current.replace(index) != Some(index)) {
            builder.point(bucket_slot(buckets, index), last)?;
        }
        let copy = nodes.layout.rebuild(builder, node, element.size)?;
        link_node(builder, last, copy)?;
        (link, last) = (node, copy);
    }
    Ok(())
}
