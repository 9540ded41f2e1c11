//! The hash table behind the four unordered containers.

use super::{chain::Chain, nodes::Nodes};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        os::prefetch,
    },
    types::tables::Type,
    write::{
        copy::Copier,
        raw::{Output, PointerKeyed, Task},
        ring::Ring,
    },
};
use hpvm_format::{
    WORD,
    containers::hash::{self, HashNodes, Table},
    schema::Hashes,
};
use rustc_hash::FxHashMap;

/// A table with this many nodes is unlikely to be in the cache.
const LARGE: usize = 4096;
/// One bucket in this many starts a segment of the `Chain`.
const SEGMENT: usize = 64;
/// How many nodes ahead their strings are prefetched. The nodes themselves are twice as far.
const AHEAD: usize = 16;

pub fn copy(copier: &mut Copier, header: Task) -> Result {
    let memory = copier.memory();
    let table = Table::read(&memory, header.ty.library(), header.from);
    let (table, kind) = (table.ok_or_else(|| copier.broken(header.ty))?, nodes_of(header.ty)?);
    if table.count < LARGE {
        let next = |&link: &Address| hash::next(&memory, link);
        return copy_nodes(
            copier,
            header,
            &table,
            kind,
            std::iter::successors(next(&table.head), next),
        );
    }
    let some =
        (0..table.bucket_count).step_by(SEGMENT).filter_map(|index| table.bucket(&memory, index));
    let chain = Chain::follow(memory, [table.head].into_iter().chain(some), table.count)?;
    let chain = chain.ok_or_else(|| copier.broken(header.ty))?;
    let owner = header.ty.required_element()?.first_owner();
    let owner = owner.map(|offset| kind.layout.element_offset + offset);
    let (mut far, mut near) = (chain.nodes().skip(2 * AHEAD), chain.nodes().skip(AHEAD));
    let look_ahead = |_: &Address| {
        if let Some(node) = far.next() {
            prefetch(node);
            prefetch(node + (kind.layout.size.min(64) - 1));
        }
        if let Some((node, offset)) = near.next().zip(owner) {
            let owned: Address = memory.read(node + offset);
            prefetch(owned);
            // Even a short string often crosses into the next line.
            prefetch(owned + 31);
        }
    };
    copy_nodes(copier, header, &table, kind, chain.nodes().inspect(look_ahead))
}

fn nodes_of(table: Type) -> Result<HashNodes> {
    let element = table.required_element()?;
    let (mut hashes, mut key) = (Hashes::Unknown, element);
    if table.is(abi::HPVM_DC_CACHED_HASH) {
        hashes = Hashes::Cached;
    } else if table.is(abi::HPVM_DC_INTEGER_HASH) {
        hashes = Hashes::Key { is_signed: table.is(abi::HPVM_DC_SIGNED_KEY) };
        while let Some(first) = key.members().next() {
            key = first.ty;
        }
    }
    Ok(HashNodes::new(table.library(), hashes, key.size(), (element.size(), element.align())))
}

fn copy_nodes(
    copier: &mut Copier,
    header @ Task { ty, at, from: original, .. }: Task,
    table: &Table<Address>,
    kind: HashNodes,
    mut originals: impl Iterator<Item = Address>,
) -> Result {
    let (memory, count) = (copier.memory(), table.count);
    // A table's nodes are linked as a forward list's are.
    let after = |&link: &_| hpvm_format::containers::forward_list::next(&memory, link);
    let linked = || std::iter::successors(after(&table.head), after).take(count);
    let nodes = Nodes::of(copier, header, |_| kind.layout, linked)?;
    let mut buckets = Buckets::new(&mut copier.out, table, at)?;
    let first_node = nodes.reserve(copier, count)?;
    // Without a node's hash, its bucket is known from the link before the bucket's first node.
    let mut by_link = FxHashMap::default();
    if kind.hashes == Hashes::Unknown {
        by_link.try_reserve(count.min(table.bucket_count))?;
        let first_link = |index| Some((table.bucket(&memory, index)?, index));
        by_link.extend((0..table.bucket_count).filter_map(first_link));
    }
    let (mut link, mut link_copy) = (table.head, at + hash::HEAD);
    let (mut bucket, mut hash_sum) = (usize::MAX, 0u64);
    for node in (0..count).map(|index| nodes.nth(first_node, index)) {
        let from = originals.next().ok_or_else(|| copier.broken(ty))?;
        nodes.copy(copier, node, from)?;
        hash::link_node(&mut copier.out, link_copy, node)?;
        let own_bucket = match kind.hash(&memory, from) {
            Some(hash) => {
                kind.store_hash(&mut copier.out, node, hash);
                hash % table.bucket_count
            }
            None => by_link.get(&link).copied().unwrap_or(bucket),
        };
        if own_bucket != bucket {
            bucket = own_bucket;
            buckets.set(&mut copier.out, bucket, link_copy);
        }
        let users_hash = ty.hash(memory, original, from + kind.layout.element_offset);
        hash_sum = hash_sum.wrapping_add(users_hash.unwrap_or(0));
        (link, link_copy) = (from, node);
    }
    buckets.flush(&mut copier.out);
    hash::link_node(&mut copier.out, link_copy, Offset::NULL)?;
    if count > 0 && ty.has_hash() {
        let keyed =
            PointerKeyed { ty, header: at, first_node, layout: nodes.layout, count, hash_sum };
        copier.leftovers().pointer_keyed.try_push(keyed)?;
    }
    Ok(())
}

/// The buckets of a copy.
struct Buckets {
    first: Offset,
    /// A store that misses the cache holds up all those after it, so a large table's wait for a prefetch.
    delayed: Option<Ring<(Offset, Offset)>>,
}

impl Buckets {
    /// All empty. This also writes the header at `at`, but for its head.
    #[inline(always)]
    fn new(out: &mut Output, table: &Table<Address>, at: Offset) -> Result<Self> {
        let first = match table.buckets_without_storage(at) {
            Some(first) => first,
            None => out.reserve(table.bucket_count, WORD, WORD)?,
        };
        table.link(out, at, first)?;
        out.point_nowhere(first, table.bucket_count)?;
        let delayed = (table.count >= LARGE).then(|| Ring::starting_with((first, Offset::NULL)));
        Ok(Self { first, delayed })
    }

    #[inline(always)]
    fn set(&mut self, out: &mut Output, index: usize, link: Offset) {
        let slot = hash::bucket_slot(self.first, index);
        let Some(delayed) = &mut self.delayed else { return out.store(slot, link.0) };
        if !delayed.has_room()
            && let Some((slot, link)) = delayed.pop()
        {
            out.store(slot, link.0);
        }
        prefetch(out.address(slot));
        delayed.push((slot, link));
    }

    fn flush(&mut self, out: &mut Output) {
        while let Some((slot, link)) = self.delayed.as_mut().and_then(Ring::pop) {
            out.store(slot, link.0);
        }
    }
}
