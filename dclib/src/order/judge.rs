//! Works out the order that one container must have. It changes nothing.
//!
//! The program's function may give any answers, also ones that contradict each other. Every result here
//! still has each of the container's elements once.

use super::{
    functions::Function,
    plan::{Layout, Ordered},
};
use crate::base::{
    abi,
    address::Address,
    error::{Error, TryGrow},
    program::ProgramMemory,
};
use hpvm_format::{
    WORD,
    containers::hash::{self, HashNodes, Table},
    schema::Hashes,
    validate::Trust,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::TryReserveError;

/// Where the snapshot has come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sender {
    /// It has just been validated.
    Validated(Trust),
    /// It is used on trust, and may have been validated before.
    Unknown,
    /// The program has made a graph of it.
    Own,
    /// It has just been written.
    Writer,
}

/// A container whose function may reach a rebuilt object waits until those have been built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Unbuilt,
    Built,
}

pub enum Verdict {
    Agrees,
    /// It stays as it is, and the user is told why it may be wrong.
    Doubtful(Fault),
    /// Each node with its hash, in their new order.
    Relink(Vec<(Address, usize)>),
    /// The keys' addresses in their new order.
    Sort(Vec<Address>),
}

pub enum Fault {
    Thrown,
    NullKeys,
    EqualKeys,
    MergedKeys,
    Unsettled,
    Immovable,
    OnDevice,
    HashesAddresses,
    Other(Error),
}

type Result<T> = std::result::Result<T, Fault>;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<TryReserveError> for Fault {
    fn from(error: TryReserveError) -> Self {
        Self::Other(error.into())
    }
}

pub struct Judge {
    pub memory: ProgramMemory,
    pub sender: Sender,
    pub stage: Stage,
    /// The snapshot has rebuilt objects.
    pub has_forms: bool,
    /// Some pointers have kept their bits, which may be another process's.
    pub has_untracked: bool,
    /// The snapshot's addresses, if the objects lie in it.
    pub addresses: [usize; 2],
}

/// One container while it is judged.
struct Case<'a> {
    memory: ProgramMemory,
    sender: Sender,
    ordered: &'a Ordered,
    function: Function,
}

impl Judge {
    /// `keys` is working memory.
    pub fn verdict(
        &self,
        ordered: &Ordered,
        at: Address,
        keys: &mut Vec<Address>,
    ) -> Result<Verdict> {
        let Self { memory, sender, stage, has_forms, has_untracked, .. } = *self;
        let has_pointers = ordered.key_pointers.len() + ordered.state_pointers.len() > 0;
        if (has_untracked && has_pointers && sender == Sender::Unknown)
            || (sender == Sender::Writer && !ordered.keys.concerns_writer())
            || (has_forms && ordered.keys.is(abi::HPVM_DC_KEYS_REBUILT)) != (stage == Stage::Built)
        {
            return Ok(Verdict::Agrees);
        }
        keys.clear();
        let table = list_keys(memory, &ordered.layout, at, keys)?;
        if keys.len() < if table.is_some() { 1 } else { 2 } {
            return Ok(Verdict::Agrees);
        }
        // A hook or an annotation has left the function without something that it needs.
        if has_null(memory, at, &ordered.state_pointers) {
            return Ok(Verdict::Agrees);
        }
        let function = ordered.keys.function(memory, at).ok_or(Fault::Thrown)?;
        let case = Case { memory, sender, ordered, function };
        if let (Some(key_size), Some(_)) = (ordered.merged_key_size, table) {
            case.check_distinct(keys, key_size, self.addresses)?;
        }
        match (&ordered.layout, table) {
            (Layout::Table { nodes, .. }, Some(table)) => case.of_table(&table, nodes, keys),
            _ if ordered.keys.is(abi::HPVM_DC_KEYS_HEAP) => case.of_heap(keys),
            _ => case.of_sorted(keys),
        }
    }

    /// Of a hash table's keys, but for those that its function might follow a null pointer in.
    pub fn hash_sum(
        &self,
        ordered: &Ordered,
        at: Address,
        keys: &mut Vec<Address>,
    ) -> Result<usize> {
        keys.clear();
        list_keys(self.memory, &ordered.layout, at, keys)?;
        if keys.is_empty() || has_null(self.memory, at, &ordered.state_pointers) {
            return Ok(0);
        }
        let function = ordered.keys.function(self.memory, at).ok_or(Fault::Thrown)?;
        let case = Case { memory: self.memory, sender: self.sender, ordered, function };
        let mut safe = keys.iter().filter(|&&key| !case.is_risky(key));
        safe.try_fold(0_usize, |sum, &key| Ok(sum.wrapping_add(case.call(key, key)?)))
    }
}

fn has_null(memory: ProgramMemory, object: Address, pointers: &[usize]) -> bool {
    pointers.iter().any(|&offset| memory.read::<Address>(object + offset).is_null())
}

/// In the order of iteration. Also gives the header of a hash table.
fn list_keys(
    memory: ProgramMemory,
    layout: &Layout,
    at: Address,
    keys: &mut Vec<Address>,
) -> Result<Option<Table<Address>>> {
    match *layout {
        Layout::Table { header, library, nodes } => {
            let table = Table::read(&memory, library, at + header);
            let first = table.and_then(|table| hash::next(&memory, table.head));
            for node in std::iter::successors(first, |&node| hash::next(&memory, node)) {
                keys.try_push(node + nodes.layout.element_offset)?;
            }
            return Ok(table);
        }
        Layout::Tree { header, tree, key_offset } => {
            let mut node = tree.first(&memory, at + header);
            for index in 0..tree.count(&memory, at + header) {
                node = if index == 0 { node } else { tree.successor(&memory, node) };
                keys.try_push(node + key_offset)?;
            }
        }
        Layout::Flat(ref arrays) => {
            let (first, len) = arrays[0].elements(&memory, at);
            let mut offsets = (0..len).step_by(arrays[0].element_size.max(1));
            offsets.try_for_each(|offset| keys.try_push(first + offset))?;
        }
    }
    Ok(None)
}

impl Case<'_> {
    fn call(&self, left: Address, right: Address) -> Result<usize> {
        self.function.call(self.memory, left, right).ok_or(Fault::Thrown)
    }

    /// Validation lets any pointer be null, and the function may follow it.
    fn is_risky(&self, key: Address) -> bool {
        matches!(self.sender, Sender::Validated(Trust::None) | Sender::Unknown)
            && has_null(self.memory, key, &self.ordered.key_pointers)
    }

    /// For a container whose other keys show nothing wrong. `is_proof` says whether they were enough to.
    fn passed(&self, is_proof: bool) -> Verdict {
        if is_proof || self.sender == Sender::Unknown {
            Verdict::Agrees
        } else {
            Verdict::Doubtful(Fault::NullKeys)
        }
    }

    /// A new order needs every key.
    fn allow_all(&self, has_risky: bool) -> Result<()> {
        if has_risky && self.sender != Sender::Unknown { Err(Fault::NullKeys) } else { Ok(()) }
    }

    fn of_table(
        &self,
        table: &Table<Address>,
        nodes: &HashNodes,
        keys: &[Address],
    ) -> Result<Verdict> {
        let node = |key: Address| Address(key.0 - nodes.layout.element_offset);
        let (mut hashed, mut risky) = (Vec::new(), 0);
        hashed.try_reserve_exact(keys.len())?;
        for &key in keys {
            let hash = if self.is_risky(key) { None } else { Some(self.call(key, key)?) };
            risky += usize::from(hash.is_none());
            hashed.push((node(key), hash));
        }
        if self.is_linked_by(table, nodes, &hashed)? {
            return Ok(self.passed(risky < keys.len()));
        }
        self.allow_all(risky > 0)?;
        let mut all = Vec::new();
        for (&key, (node, hash)) in keys.iter().zip(hashed) {
            all.try_push((node, hash.map_or_else(|| self.call(key, key), Ok)?))?;
        }
        Ok(Verdict::Relink(by_bucket(&all, table.bucket_count)?))
    }

    /// Keys count as equal if their hashes are, and their own bytes but for addresses.
    fn check_distinct(
        &self,
        keys: &[Address],
        size: usize,
        [start, end]: [usize; 2],
    ) -> Result<()> {
        let mut seen = FxHashSet::default();
        seen.try_reserve(keys.len())?;
        for &key in keys.iter().filter(|&&key| !self.is_risky(key)) {
            let is_address = |word: &&[u8]| {
                word.first_chunk()
                    .is_some_and(|&word| (start..=end).contains(&usize::from_le_bytes(word)))
            };
            let plain = self.memory.bytes(key, size).chunks(WORD).filter(|word| !is_address(word));
            if !seen.insert((self.call(key, key)?, Vec::from_iter(plain.flatten().copied()))) {
                return Err(Fault::MergedKeys);
            }
        }
        Ok(())
    }

    /// Goes by the nodes that have a hash in `hashed`.
    fn is_linked_by(
        &self,
        table: &Table<Address>,
        nodes: &HashNodes,
        hashed: &[(Address, Option<usize>)],
    ) -> Result<bool> {
        let memory = &self.memory;
        if nodes.hashes == Hashes::Cached {
            let is_right = |&(node, hash): &(Address, Option<usize>)| {
                hash.is_none() || hash == nodes.hash(memory, node)
            };
            return Ok(hashed.iter().all(is_right));
        }
        if hashed.iter().all(|(_, hash)| hash.is_some()) {
            let mut hashes = hashed.iter().filter_map(|&(_, hash)| hash);
            return Ok(table.agrees_with(memory, |_| hashes.next().unwrap_or(0)));
        }
        let mut by_link = FxHashMap::default();
        by_link.try_reserve(hashed.len())?;
        by_link
            .extend((0..table.bucket_count).filter_map(|at| Some((table.bucket(memory, at)?, at))));
        let (mut link, mut bucket) = (table.head, 0);
        Ok(hashed.iter().all(|&(node, hash)| {
            bucket = by_link.get(&std::mem::replace(&mut link, node)).copied().unwrap_or(bucket);
            hash.is_none_or(|hash| hash % table.bucket_count == bucket)
        }))
    }

    fn less(&self, left: Address, right: Address) -> Result<bool> {
        Ok(self.call(left, right)? != 0)
    }

    /// Asks both ways, since some programs compare with `<=`.
    fn precedes(&self, left: Address, right: Address) -> Result<bool> {
        Ok(self.less(left, right)? && !self.less(right, left)?)
    }

    /// `None` if they are out of order, and otherwise whether some are equal that must not be.
    fn scan(&self, keys: impl Iterator<Item = Address>) -> Result<Option<bool>> {
        let (mut previous, mut has_ties) = (None, false);
        let is_strict = self.ordered.keys.is(abi::HPVM_DC_KEYS_UNIQUE)
            && !self.ordered.keys.is(abi::HPVM_DC_KEYS_BY_ADDRESS)
            && matches!(self.sender, Sender::Validated(_) | Sender::Unknown);
        for key in keys {
            if let Some(previous) = previous.replace(key)
                && !self.less(previous, key)?
            {
                if self.less(key, previous)? {
                    return Ok(None);
                }
                has_ties = is_strict;
            }
        }
        Ok(Some(has_ties))
    }

    /// Keys in descending order are a heap.
    fn of_heap(&self, keys: &[Address]) -> Result<Verdict> {
        for child in 1..keys.len() {
            if self.less(keys[(child - 1) / 2], keys[child])? {
                return merge_sort(keys, |left, right| self.less(right, left)).map(Verdict::Sort);
            }
        }
        Ok(Verdict::Agrees)
    }

    fn of_sorted(&self, keys: &[Address]) -> Result<Verdict> {
        let safe = || keys.iter().copied().filter(|&key| !self.is_risky(key));
        let may_merge = self.ordered.merged_key_size.is_some();
        match self.scan(safe())? {
            Some(true) if may_merge => Err(Fault::MergedKeys),
            Some(true) => Ok(Verdict::Doubtful(Fault::EqualKeys)),
            Some(false) => Ok(self.passed(safe().nth(1).is_some())),
            None => {
                self.allow_all(safe().count() < keys.len())?;
                let sorted = merge_sort(keys, |left, right| self.precedes(left, right))?;
                match self.scan(sorted.iter().copied())? {
                    Some(true) if may_merge => Err(Fault::MergedKeys),
                    // A use cannot return an error, so it gets the warning in the next pass.
                    Some(true) if self.sender != Sender::Unknown => Err(Fault::EqualKeys),
                    Some(_) => Ok(Verdict::Sort(sorted)),
                    None => Err(Fault::Unsettled),
                }
            }
        }
    }
}

/// Puts the nodes of each bucket together. Neighbours with one hash stay neighbours, as equal keys must.
///
/// All else goes by the nodes' addresses, which are in their writer's order of iteration. So a table that
/// returns to its writer gets that order back, and can be written back.
fn by_bucket(nodes: &[(Address, usize)], bucket_count: usize) -> Result<Vec<(Address, usize)>> {
    let mut runs = Vec::new();
    nodes.chunk_by(|a, b| a.1 == b.1).try_for_each(|run| runs.try_push((Address::NULL, run)))?;
    runs.sort_unstable_by_key(|(_, run)| (run[0].1 % bucket_count, run[0].0));
    for bucket in runs.chunk_by_mut(|a, b| a.1[0].1 % bucket_count == b.1[0].1 % bucket_count) {
        let first = bucket[0].1[0].0;
        bucket.iter_mut().for_each(|(start, _)| *start = first);
    }
    runs.sort_unstable_by_key(|&(first, run)| (first, run[0].0));
    let mut all = Vec::new();
    all.try_reserve_exact(nodes.len())?;
    runs.iter().for_each(|(_, run)| all.extend_from_slice(run));
    Ok(all)
}

/// Stable. The standard library's sorts may panic if the answers contradict each other.
fn merge_sort(
    items: &[Address],
    precedes: impl Fn(Address, Address) -> Result<bool>,
) -> Result<Vec<Address>> {
    let (mut from, mut to, mut width) = (Vec::new(), Vec::new(), 1);
    from.try_reserve_exact(items.len())?;
    to.try_reserve_exact(items.len())?;
    from.extend_from_slice(items);
    while width < items.len() {
        to.clear();
        for pair in from.chunks(2 * width) {
            let (mut left, mut right) = pair.split_at(width.min(pair.len()));
            while let (Some(&a), Some(&b)) = (left.first(), right.first()) {
                let side = if precedes(b, a)? { &mut right } else { &mut left };
                to.extend(side.split_off_first());
            }
            to.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut from, &mut to);
        width *= 2;
    }
    Ok(from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::cell::Cell;

    #[test]
    fn sorting_is_stable_and_loses_nothing_whatever_the_answers() {
        let items: Vec<_> = (0..37).map(|index| Address(index * 11 % 37)).collect();
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0 / 5);
        assert!(merge_sort(&items, |a, b| Ok(a.0 / 5 < b.0 / 5)).is_ok_and(|own| own == expected));

        let calls = Cell::new(0_usize);
        let fickle = |_, _| Ok(calls.replace(calls.get() + 1).count_ones().is_multiple_of(2));
        let mut shuffled = merge_sort(&items, fickle).unwrap_or_default();
        shuffled.sort();
        assert!(shuffled.into_iter().eq((0..37).map(Address)));
    }

    #[test]
    fn a_table_that_is_linked_again_by_its_first_hash_gets_its_first_order() {
        let first =
            [(1, 7), (2, 7), (3, 2), (4, 5), (5, 10), (6, 1)].map(|(at, hash)| (Address(at), hash));
        let other = first.map(|(node, hash)| (node, hash * 3 % 4 + 5 * hash));
        let away = by_bucket(&other, 5).unwrap_or_default();
        assert_ne!(away, other);
        let back: Vec<_> = away.iter().map(|&(node, _)| first[node.0 - 1]).collect();
        assert!(by_bucket(&back, 5).is_ok_and(|own| own == first));
    }
}
