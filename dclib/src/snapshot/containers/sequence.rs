//! libstdc++'s `vector<bool>`, `deque`, `list` and `forward_list`.

use super::nodes::NodeLayout;
use crate::{
    error::Result,
    format::WORD,
    snapshot::{Pass, output::Task},
    units::{Address, Offset},
};

#[derive(Clone, Copy)]
#[repr(C)]
struct BitPosition {
    word: Address,
    bit: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DequePosition {
    current: Address,
    chunk: Address,
    chunk_end: Address,
    map_entry: Address,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DequeCore {
    map: Address,
    map_size: usize,
    start: DequePosition,
    finish: DequePosition,
}

const DEQUE_CHUNK_BYTES: usize = 512;

impl Pass {
    fn point_each<const N: usize>(&mut self, first_slot: Offset, targets: [Offset; N]) -> Result {
        let mut slots = targets.into_iter().enumerate();
        slots.try_for_each(|(index, target)| self.out.point(first_slot + index * WORD, target))
    }

    pub(super) fn copy_bit_vector(&mut self, Task { at, from, .. }: Task) -> Result {
        // SAFETY: the core starts with the two positions, and ends with the end of the storage.
        let [start, finish]: [BitPosition; 2] = unsafe { from.read() };
        let (full_bytes, bits) = (finish.word - start.word, finish.bit % 64);
        let len = full_bytes.saturating_add(if bits > 0 { WORD } else { 0 });
        let words = if len > 0 { self.out.reserve(1, len, WORD)? } else { Offset::NULL };
        self.copy_bytes(words, start.word, len);
        if bits > 0 {
            let last = self.out.load(words + full_bytes);
            self.out.store(words + full_bytes, last & ((1 << bits) - 1));
        }
        self.out.store(at + 8, 0);
        self.out.store(at + 24, bits as usize);
        self.out.point(at, words)?;
        self.out.point(at + 16, words + full_bytes)?;
        self.out.point(at + 32, words + len)
    }

    /// The copy's chunks lie side by side, and its first element starts the first.
    pub(super) fn copy_deque(&mut self, deque: Task) -> Result {
        let ty = deque.ty.required_element()?;
        // SAFETY: the task names a deque.
        let DequeCore { start, finish, .. } = unsafe { deque.from.read() };
        let chunk_len = match start.chunk_end - start.chunk {
            // A hook's empty deque is all zeros.
            0 => (DEQUE_CHUNK_BYTES / ty.size()).max(1) * ty.size(),
            len => len,
        };
        let last_chunk = (finish.map_entry - start.map_entry) / WORD;
        let len = (last_chunk.checked_mul(chunk_len))
            .and_then(|len| {
                len.checked_add(finish.current - finish.chunk)?
                    .checked_sub(start.current - start.chunk)
            })
            .ok_or_else(|| self.broken(deque.ty))?;
        let chunks = len / chunk_len + 1;
        let map = self.out.reserve(chunks, WORD, WORD)?;
        let first = self.out.reserve(chunks, chunk_len, ty.align())?;
        self.out.bytes(first + len, chunks * chunk_len - len).fill(0);
        for chunk in 0..chunks {
            self.out.point(map + chunk * WORD, first + chunk * chunk_len)?;
        }
        let last = first + (chunks - 1) * chunk_len;
        self.out.point(deque.at, map)?;
        self.out.store(deque.at + 8, chunks);
        self.point_each(deque.at + 16, [first, first, first + chunk_len, map])?;
        self.point_each(
            deque.at + 48,
            [first + len, last, last + chunk_len, map + (chunks - 1) * WORD],
        )?;

        let mut at = first;
        for chunk in (0..=last_chunk).filter(|_| len > 0) {
            // SAFETY: the map's entries from the start's to the finish's are chunks.
            let chunk_start: Address = unsafe { (start.map_entry + chunk * WORD).read() };
            let from = if chunk == 0 { start.current } else { chunk_start };
            let end = if chunk == last_chunk { finish.current } else { chunk_start + chunk_len };
            self.copy_elements(Task { ty, at, from, count: (end - from) / ty.size() })?;
            at = at + (end - from);
        }
        Ok(())
    }

    /// The core is a node without an element, next and previous, followed by the size.
    pub(super) fn copy_list(&mut self, list: Task) -> Result {
        let layout = NodeLayout::new(list.ty, 2 * WORD, 0)?;
        // SAFETY: the task names a list.
        let (mut from, count): (Address, usize) =
            unsafe { (list.from.read(), (list.from + 16).read()) };
        let first = self.reserve_nodes(&layout, count)?;
        let node = |index: usize| if index < count { first + index * layout.size } else { list.at };
        for index in 0..count {
            if from == list.from || from.is_null() {
                return Err(self.broken(list.ty));
            }
            self.copy_node(&layout, node(index), from)?;
            self.point_each(node(index), [node(index + 1), node(index.wrapping_sub(1))])?;
            // SAFETY: `from` is a node.
            from = unsafe { from.read() };
        }
        self.out.store(list.at + 16, count);
        self.point_each(list.at, [node(0), node(count.wrapping_sub(1))])
    }

    pub(super) fn copy_forward_list(&mut self, list: Task) -> Result {
        let layout = NodeLayout::new(list.ty, WORD, 0)?;
        let (mut previous, mut from) = (list.at, list.from);
        loop {
            // SAFETY: the core and each node start with the link to the next node.
            from = unsafe { from.read() };
            if from.is_null() {
                return self.out.point(previous, Offset::NULL);
            }
            let node = self.reserve_nodes(&layout, 1)?;
            self.copy_node(&layout, node, from)?;
            self.out.point(previous, node)?;
            previous = node;
        }
    }
}
