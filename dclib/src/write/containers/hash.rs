//! The hash table behind the four unordered containers.
//!
//! Its nodes form one list. A bucket points to the node before its first, or to the list's head.

use super::{Keyed, chain::Chain, keys::hash_of, nodes::Nodes};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Result, TryGrow},
        os::prefetch,
    },
    types::tables::Type,
    write::{Pass, output::Task, ring::Ring},
};
use hpvm_format::{
    WORD,
    schema::{Hashes, Shape},
};
use rustc_hash::FxHashMap;
use std::mem::offset_of;

/// A table with this many nodes is unlikely to be in the cache.
const LARGE: usize = 4096;
/// One bucket in this many starts a stretch of the `Chain`.
const STRETCH: usize = 64;
/// How many nodes ahead their strings are prefetched. The nodes themselves are twice as far.
const AHEAD: usize = 16;

/// All of libc++'s core, and the start of libstdc++'s.
#[derive(Clone, Copy)]
#[repr(C)]
struct Core {
    buckets: Address,
    bucket_count: usize,
    head: Address,
    count: usize,
}

// The rest of libstdc++'s. A table with one bucket keeps it in itself.
const MAX_LOAD_FACTOR: usize = 32;
const NEXT_RESIZE: usize = 40;
const SINGLE_BUCKET: usize = 48;

/// # Safety
/// `at` is zeroed room for libstdc++'s core.
pub unsafe fn make_gnu_empty(at: Address) {
    let core = Core { buckets: at + SINGLE_BUCKET, bucket_count: 1, head: Address::NULL, count: 0 };
    // SAFETY: the caller's promise.
    unsafe {
        at.pointer::<Core>().write_unaligned(core);
        (at + MAX_LOAD_FACTOR).pointer::<f32>().write_unaligned(1.0);
    }
}

impl Core {
    /// # Safety
    /// The table is alive, and has this bucket.
    unsafe fn bucket(&self, index: usize) -> Address {
        // SAFETY: the caller's promise.
        unsafe { (self.buckets + index * WORD).read() }
    }
}

/// How to tell a node's bucket without the hash function.
enum Buckets {
    CachedHash,
    IntegerKey {
        spare_bits: u32,
        signed: bool,
    },
    /// From the node before each bucket's first.
    Listed(FxHashMap<Address, usize>),
}

impl Buckets {
    fn new(ty: Type, core: &Core) -> Result<Self> {
        if ty.is(abi::HPVM_DC_CACHED_HASH) {
            return Ok(Self::CachedHash);
        }
        if ty.is(abi::HPVM_DC_INTEGER_HASH) {
            let mut key = ty.required_element()?;
            while let Some(first) = key.members().next() {
                key = first.ty;
            }
            let spare_bits = 64 - 8 * key.size() as u32;
            return Ok(Self::IntegerKey { spare_bits, signed: ty.is(abi::HPVM_DC_SIGNED_KEY) });
        }
        let mut listed = FxHashMap::default();
        listed.try_reserve(core.count.min(core.bucket_count))?;
        // SAFETY: the indexes are below the count.
        let all = (0..core.bucket_count).map(|index| (unsafe { core.bucket(index) }, index));
        listed.extend(all.filter(|(before, _)| !before.is_null()));
        Ok(Self::Listed(listed))
    }
}

fn nodes_of(table: Type) -> Result<Nodes> {
    let hashes = if table.is(abi::HPVM_DC_CACHED_HASH) { Hashes::Cached } else { Hashes::Unknown };
    Nodes::of(table, Shape::Hash { key_size: 0, hashes, has_runs: false })
}

impl Pass {
    pub(super) fn copy_hash_table(&mut self, table: Task) -> Result {
        // SAFETY: the task names a hash table.
        let core: Core = unsafe { table.from.read() };
        let is_libcxx = table.ty.is(abi::HPVM_DC_LIBCXX);
        if core.bucket_count == 0 && (core.count > 0 || !is_libcxx) {
            return Err(self.broken(table.ty));
        }
        if core.count < LARGE {
            let next = |node: &Address| {
                // SAFETY: each node starts with the link to the next.
                Some(unsafe { node.read::<Address>() }).filter(|next| !next.is_null())
            };
            let first = Some(core.head).filter(|first| !first.is_null());
            return self.copy_hash_nodes(table, &core, std::iter::successors(first, next));
        }
        // SAFETY: the indexes are below the count, and a bucket points to the head or to a node.
        let chain = unsafe {
            let some = (0..core.bucket_count)
                .step_by(STRETCH)
                .map(|index| core.bucket(index))
                .filter(|node| !node.is_null());
            Chain::follow(
                [table.from + offset_of!(Core, head)].into_iter().chain(some),
                core.count,
            )?
        };
        let chain = chain.ok_or_else(|| self.broken(table.ty))?;
        let layout = nodes_of(table.ty)?;
        let owned =
            layout.element.first_owner().map(|offset| layout.layout.element_offset + offset);
        let (mut far, mut near) = (chain.nodes().skip(2 * AHEAD), chain.nodes().skip(AHEAD));
        let look_ahead = |_: &Address| {
            if let Some(node) = far.next() {
                prefetch(node);
                prefetch(node + (layout.layout.size.min(64) - 1));
            }
            if let Some((node, offset)) = near.next().zip(owned) {
                // SAFETY: the node has a word there.
                let owned: Address = unsafe { (node + offset).read() };
                prefetch(owned);
                // Even a short string often crosses into the next line.
                prefetch(owned + 31);
            }
        };
        self.copy_hash_nodes(table, &core, chain.nodes().inspect(look_ahead))
    }

    fn copy_hash_nodes(
        &mut self,
        table: Task,
        core: &Core,
        mut originals: impl Iterator<Item = Address>,
    ) -> Result {
        let buckets = self.copy_hash_core(table, core)?;
        let nodes = nodes_of(table.ty)?;
        let (layout, hash_offset) = (nodes.layout, nodes.layout.hash_offset);
        let first = self.reserve_nodes(&nodes, core.count)?;
        let method = Buckets::new(table.ty, core)?;
        let head = offset_of!(Core, head);
        let (mut before, mut before_copy) = (table.from + head, table.at + head);
        let (mut bucket, mut hash_sum) = (usize::MAX, 0u64);
        // A store that misses the cache holds up all those after it, so these wait for a prefetch.
        let mut waiting =
            (core.count >= LARGE).then(|| Ring::starting_with((buckets, Offset::NULL)));
        for node in (0..core.count).map(|index| first + index * layout.size) {
            let from = originals.next().ok_or_else(|| self.broken(table.ty))?;
            self.copy_node(&nodes, node, from)?;
            self.out.point(before_copy, node)?;
            let own_bucket = match method {
                Buckets::CachedHash => {
                    // SAFETY: such a node holds its hash.
                    let hash: usize = unsafe { (from + hash_offset).read() };
                    self.out.store(node + hash_offset, hash);
                    hash % core.bucket_count
                }
                Buckets::IntegerKey { spare_bits, signed } => {
                    // SAFETY: the element starts with the key, and the node is whole words.
                    let key =
                        unsafe { (from + layout.element_offset).read::<usize>() } << spare_bits;
                    let hash = if signed {
                        (key as isize >> spare_bits) as usize
                    } else {
                        key >> spare_bits
                    };
                    hash % core.bucket_count
                }
                Buckets::Listed(ref listed) => listed.get(&before).copied().unwrap_or(bucket),
            };
            if own_bucket != bucket {
                bucket = own_bucket;
                self.fill_bucket(&mut waiting, buckets + bucket * WORD, before_copy);
            }
            // SAFETY: both are parts of the live table.
            hash_sum = hash_sum.wrapping_add(unsafe {
                hash_of(table.ty, table.from, from + layout.element_offset)
            });
            (before, before_copy) = (from, node);
        }
        while let Some((slot, target)) = waiting.as_mut().and_then(Ring::pop) {
            self.out.store(slot, target.0);
        }
        self.out.point(before_copy, Offset::NULL)?;
        if core.count > 0 && table.ty.binding().is_some_and(|binding| binding.hash.is_some()) {
            self.keyed.try_push(Keyed {
                ty: table.ty,
                core: table.at,
                first,
                layout,
                count: core.count,
                hash_sum,
            })?;
        }
        Ok(())
    }

    #[inline(always)]
    fn fill_bucket(
        &mut self,
        waiting: &mut Option<Ring<(Offset, Offset)>>,
        slot: Offset,
        target: Offset,
    ) {
        let Some(waiting) = waiting else { return self.out.store(slot, target.0) };
        if !waiting.has_room()
            && let Some((slot, target)) = waiting.pop()
        {
            self.out.store(slot, target.0);
        }
        prefetch(self.out.address(slot));
        waiting.push((slot, target));
    }

    /// Writes all of the core but the list's head, and gives the empty buckets.
    fn copy_hash_core(&mut self, Task { ty, at, from, .. }: Task, core: &Core) -> Result<Offset> {
        let is_gnu = !ty.is(abi::HPVM_DC_LIBCXX);
        if is_gnu {
            self.out.store(at + MAX_LOAD_FACTOR, 0);
            self.copy_bytes(at + MAX_LOAD_FACTOR, from + MAX_LOAD_FACTOR, size_of::<f32>());
            self.copy_bytes(at + NEXT_RESIZE, from + NEXT_RESIZE, WORD);
            self.out.point(at + SINGLE_BUCKET, Offset::NULL)?;
        }
        let buckets = match core.bucket_count {
            0 => Offset::NULL,
            1 if is_gnu => at + SINGLE_BUCKET,
            count => self.out.reserve(count, WORD, WORD)?,
        };
        self.out.point_nowhere(buckets, core.bucket_count)?;
        self.out.point(at + offset_of!(Core, buckets), buckets)?;
        self.out.store(at + offset_of!(Core, bucket_count), core.bucket_count);
        self.out.store(at + offset_of!(Core, count), core.count);
        Ok(buckets)
    }
}
