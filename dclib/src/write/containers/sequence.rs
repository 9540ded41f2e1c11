//! `vector<bool>`, `list`, `forward_list`, and libc++'s `valarray`.

use super::nodes::Nodes;
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    write::{
        Pass,
        output::Task,
        regions::{Origin, Region},
    },
};
use hpvm_format::{WORD, schema::Shape};

impl Pass {
    pub(super) fn point_each<const N: usize>(
        &mut self,
        first_slot: Offset,
        targets: [Offset; N],
    ) -> Result {
        let mut slots = targets.into_iter().enumerate();
        slots.try_for_each(|(index, target)| self.out.point(first_slot + index * WORD, target))
    }

    /// libstdc++ has two positions, each a word and a bit, and the end of the storage. libc++ has a
    /// pointer, a size in bits, and a capacity in words.
    pub(super) fn copy_bit_vector(&mut self, Task { ty, at, from, .. }: Task) -> Result {
        let is_libcxx = ty.is(abi::HPVM_DC_LIBCXX);
        // SAFETY: the task names such a vector.
        let (first, size) = unsafe {
            let first: Address = from.read();
            let in_gnu = || {
                ((from + 16).read::<Address>() - first)
                    .wrapping_mul(8)
                    .wrapping_add((from + 24).read::<u32>() as usize)
            };
            (first, if is_libcxx { (from + 8).read() } else { in_gnu() })
        };
        let (full_bytes, bits, len) = (size / 64 * WORD, size % 64, size.div_ceil(64) * WORD);
        let words = if len > 0 { self.out.reserve(1, len, WORD)? } else { Offset::NULL };
        self.copy_bytes(words, first, len);
        if bits > 0 {
            let last = self.out.load(words + full_bytes);
            self.out.store(words + full_bytes, last & ((1 << bits) - 1));
        }
        self.claim_bytes(words, first, len)?;
        self.out.point(at, words)?;
        if is_libcxx {
            self.out.store(at + 8, size);
            self.out.store(at + 16, len / WORD);
            return Ok(());
        }
        self.out.store(at + 8, 0);
        self.out.store(at + 24, bits);
        self.out.point(at + 16, words + full_bytes)?;
        self.out.point(at + 32, words + len)
    }

    /// Records storage that only iterators point into.
    pub(super) fn claim_bytes(&mut self, at: Offset, from: Address, len: usize) -> Result {
        if self.out.aliased() != u64::MAX || from.is_null() {
            return Ok(());
        }
        self.identity.record_part(Region {
            from,
            len,
            at,
            ty: None,
            lead: 0,
            origin: Origin::Owned,
            is_array: true,
        })
    }

    pub(super) fn copy_range(&mut self, range: Task) -> Result {
        let ty = range.ty.required_element()?;
        // SAFETY: the core is the start and the end.
        let [from, end]: [Address; 2] = unsafe { range.from.read() };
        let count = (end - from) / ty.size();
        let at =
            if count > 0 { self.out.reserve(count, ty.size(), ty.align())? } else { Offset::NULL };
        self.point_each(range.at, [at, at + count * ty.size()])?;
        self.copy_elements(Task { ty, at, from, count })
    }

    /// The core is a node without an element, followed by the size.
    pub(super) fn copy_list(&mut self, list: Task) -> Result {
        let nodes = Nodes::of(list.ty, Shape::List)?;
        let next = if list.ty.is(abi::HPVM_DC_LIBCXX) { WORD } else { 0 };
        let links = |after: Offset, before: Offset| {
            if next == 0 { [after, before] } else { [before, after] }
        };
        // SAFETY: the task names a list.
        let (mut from, count): (Address, usize) =
            unsafe { ((list.from + next).read(), (list.from + 16).read()) };
        let first = self.reserve_nodes(&nodes, count)?;
        let node =
            |index: usize| if index < count { first + index * nodes.layout.size } else { list.at };
        for index in 0..count {
            if from == list.from || from.is_null() {
                return Err(self.broken(list.ty));
            }
            self.copy_node(&nodes, node(index), from)?;
            self.point_each(node(index), links(node(index + 1), node(index.wrapping_sub(1))))?;
            // SAFETY: `from` is a node.
            from = unsafe { (from + next).read() };
        }
        self.out.store(list.at + 16, count);
        self.point_each(list.at, links(node(0), node(count.wrapping_sub(1))))
    }

    pub(super) fn copy_forward_list(&mut self, list: Task) -> Result {
        let nodes = Nodes::of(list.ty, Shape::ForwardList)?;
        let (mut previous, mut from) = (list.at, list.from);
        loop {
            // SAFETY: the core and each node start with the link to the next node.
            from = unsafe { from.read() };
            if from.is_null() {
                return self.out.point(previous, Offset::NULL);
            }
            let node = self.reserve_nodes(&nodes, 1)?;
            self.copy_node(&nodes, node, from)?;
            self.out.point(previous, node)?;
            previous = node;
        }
    }
}
