//! `deque`: a map of pointers to equal chunks. The copy's chunks lie side by side.

use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::Result,
    },
    types::tables::Type,
    write::{Pass, output::Task},
};
use hpvm_format::WORD;

#[derive(Clone, Copy)]
#[repr(C)]
struct GnuPosition {
    current: Address,
    chunk: Address,
    chunk_end: Address,
    map_entry: Address,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct GnuCore {
    map: Address,
    map_size: usize,
    start: GnuPosition,
    finish: GnuPosition,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct LlvmCore {
    map: Address,
    map_begin: Address,
    map_end: Address,
    map_capacity: Address,
    start: usize,
    size: usize,
}

/// Where a deque's elements are, in bytes.
#[derive(Clone, Copy)]
struct Elements {
    /// The map's entry for the first chunk. Null in a deque without a map.
    map_entry: Address,
    chunk_len: usize,
    /// Of the first element in its chunk.
    phase: usize,
    len: usize,
}

impl Elements {
    fn of_gnu(GnuCore { start, finish, .. }: GnuCore, ty: Type) -> Option<Self> {
        let chunk_len = match start.chunk_end - start.chunk {
            // A hook's empty deque is all zeros.
            0 => (512 / ty.size()).max(1) * ty.size(),
            len => len,
        };
        let (phase, last_chunk) =
            (start.current - start.chunk, (finish.map_entry - start.map_entry) / WORD);
        let len = last_chunk
            .checked_mul(chunk_len)?
            .checked_add(finish.current - finish.chunk)?
            .checked_sub(phase)?;
        Some(Self { map_entry: start.map_entry, chunk_len, phase, len })
    }

    fn of_llvm(core: LlvmCore, ty: Type) -> Option<Self> {
        let per_chunk = if ty.size() < 256 { 4096 / ty.size() } else { 16 };
        let has_map = core.map_begin != core.map_end;
        Some(Self {
            map_entry: if has_map {
                core.map_begin + core.start / per_chunk * WORD
            } else {
                Address::NULL
            },
            chunk_len: per_chunk * ty.size(),
            phase: core.start % per_chunk * ty.size(),
            len: core.size.checked_mul(ty.size())?,
        })
    }

    /// The end lies in a chunk, even if that has no element.
    fn chunks(&self) -> usize {
        (self.phase + self.len) / self.chunk_len + 1
    }
}

impl Pass {
    pub(super) fn copy_deque(&mut self, deque: Task) -> Result {
        let ty = deque.ty.required_element()?;
        let (is_libcxx, is_iterated) =
            (deque.ty.is(abi::HPVM_DC_LIBCXX), deque.ty.is(abi::HPVM_DC_ITERATED));
        // SAFETY: the task names a deque.
        let original = unsafe {
            if is_libcxx {
                Elements::of_llvm(deque.from.read(), ty)
            } else {
                Elements::of_gnu(deque.from.read(), ty)
            }
        };
        let original = original.ok_or_else(|| self.broken(deque.ty))?;
        if is_libcxx && original.len == 0 && (original.map_entry.is_null() || !is_iterated) {
            self.out.bytes(deque.at, size_of::<LlvmCore>()).fill(0);
            return self.point_each(deque.at, [Offset::NULL; 4]);
        }
        // An iterator knows its chunk's bounds. Without any, equal deques can have equal bytes.
        let copy @ Elements { chunk_len, phase, len, .. } =
            Elements { phase: if is_iterated { original.phase } else { 0 }, ..original };
        let chunks = copy.chunks();
        let map = self.out.reserve(chunks, WORD, WORD)?;
        let first = self.out.reserve(chunks, chunk_len, ty.align())?;
        self.out.bytes(first, phase).fill(0);
        self.out.bytes(first + phase + len, chunks * chunk_len - phase - len).fill(0);
        for chunk in 0..chunks {
            self.out.point(map + chunk * WORD, first + chunk * chunk_len)?;
        }
        let (map_end, last) = (map + chunks * WORD, first + (chunks - 1) * chunk_len);
        if is_libcxx {
            self.point_each(deque.at, [map, map, map_end, map_end])?;
            self.out.store(deque.at + 32, phase / ty.size());
            self.out.store(deque.at + 40, len / ty.size());
        } else {
            self.out.point(deque.at, map)?;
            self.out.store(deque.at + 8, chunks);
            self.point_each(deque.at + 16, [first + phase, first, first + chunk_len, map])?;
            self.point_each(
                deque.at + 48,
                [first + phase + len, last, last + chunk_len, map + (chunks - 1) * WORD],
            )?;
        }
        if is_iterated {
            self.claim_bytes(map, original.map_entry, chunks * WORD)?;
        }
        self.copy_chunks(original, ty, first + phase, is_iterated)
    }

    fn copy_chunks(
        &mut self,
        original: Elements,
        ty: Type,
        mut at: Offset,
        is_iterated: bool,
    ) -> Result {
        let Elements { map_entry, chunk_len, mut phase, mut len } = original;
        for index in (0..original.chunks()).filter(|_| !map_entry.is_null()) {
            // SAFETY: the map has an entry for each chunk.
            let chunk: Address = unsafe { (map_entry + index * WORD).read() };
            let part = len.min(chunk_len - phase);
            let elements = Task { ty, at, from: chunk + phase, count: part / ty.size() };
            if is_iterated && self.out.is_aliased(ty) {
                self.claim(Task {
                    ty,
                    at: Offset(at.0 - phase),
                    from: chunk,
                    count: chunk_len / ty.size(),
                })?;
                self.fill(elements)?;
            } else {
                self.copy_elements(elements)?;
            }
            (at, phase, len) = (at + part, 0, len - part);
        }
        Ok(())
    }
}
