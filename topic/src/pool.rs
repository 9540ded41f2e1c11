//! An endpoint's allocator, over any kind of memory. It deals in offsets, and never touches the bytes.

use crate::{Cause, Error, GRANULE, free_list::FreeList};
use std::{ops::Range, sync::Arc};

/// Of offsets and lengths.
pub const UNIT: usize = 64;
/// That the start of every kind of segment has.
pub const MAX_ALIGN: usize = 4096;
/// The size of an allocator that has no limit.
const MAX_SIZE: usize = 1 << 44;
const FIRST_SEGMENT: usize = 256 << 10;
/// A pool moves to a smaller segment after so many blocks that all left most of its own empty.
const IDLE_BLOCKS: usize = 512;
const IDLE_SHARE: usize = 8;

/// The user's own allocator.
pub trait CustomAllocator: Send {
    fn allocate(&mut self, len: usize, align: usize) -> Option<usize>;
    fn deallocate(&mut self, offset: usize, len: usize);
    fn resize(&mut self, offset: usize, len: usize, new_len: usize) -> bool;
}

pub struct Allocator {
    /// It has one segment, from the start. Otherwise it adds them as it needs them.
    pub is_fixed: bool,
    /// The most that it may have.
    pub size: usize,
    /// How many blocks it keeps the books for from the start.
    pub messages: usize,
    pub custom: Option<Box<dyn CustomAllocator>>,
}

struct Part<S> {
    memory: Arc<S>,
    len: usize,
    taken: usize,
    /// It also checks the user's allocator.
    free: FreeList,
}

/// Bytes of a segment that no other chunk has. Dropping it does not free them.
pub struct Chunk<S> {
    memory: Arc<S>,
    offset: usize,
    len: usize,
}

impl<S> Chunk<S> {
    #[inline]
    pub fn segment(&self) -> &S {
        &self.memory
    }

    #[inline]
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "only a freed one is")]
    pub fn len(&self) -> usize {
        self.len
    }
}

type Make<S, E> = Box<dyn Fn(usize) -> Result<S, E> + Send>;

/// `E` is what making a segment may fail with.
pub struct Pool<S, E = Error> {
    allocator: Allocator,
    make: Make<S, E>,
    /// The newest is last. Each other goes when it has drained.
    parts: Vec<Part<S>>,
    /// Of all its blocks.
    bytes: usize,
    /// For how many blocks it has been mostly empty, and the most bytes that it has had meanwhile.
    idle: (usize, usize),
}

impl Allocator {
    pub const DYNAMIC: Self = Self { is_fixed: false, size: MAX_SIZE, messages: 0, custom: None };

    /// The same limits, for a second kind of memory.
    pub fn without_custom(&self) -> Self {
        Self { custom: None, ..*self }
    }
}

fn misplaced(bytes: Range<usize>, align: usize) -> Error {
    Error::new(
        Cause::Invalid,
        format!(
            "the custom allocator has given the bytes {bytes:?}, which are in use, past its size, or \
             not aligned to {align}; mend it"
        ),
    )
}

impl<S, E: From<Error>> Pool<S, E> {
    pub fn new(
        allocator: Allocator,
        make: impl Fn(usize) -> Result<S, E> + Send + 'static,
    ) -> Result<Self, E> {
        let mut own =
            Self { allocator, make: Box::new(make), parts: Vec::new(), bytes: 0, idle: (0, 0) };
        if own.allocator.is_fixed {
            own.add(own.allocator.size)?;
        }
        Ok(own)
    }

    fn add(&mut self, len: usize) -> Result<(), E> {
        let memory = Arc::new((self.make)(len)?);
        self.parts.push(Part {
            memory,
            len,
            taken: 0,
            free: FreeList::new(len, self.allocator.messages),
        });
        Ok(())
    }

    /// The user's allocator is not called again.
    pub fn forget_custom_allocator(&mut self) {
        self.allocator.custom = None;
    }

    /// For each block of `len` more bytes, or that is used again. A pool with a limit stays as it is.
    pub fn shrink_if_idle(&mut self, len: usize) {
        let (newest, peak) =
            (self.parts.last().map_or(0, |part| part.len), self.idle.1.max(self.bytes + len));
        let smaller = (peak * IDLE_SHARE / 2).max(FIRST_SEGMENT).next_multiple_of(GRANULE);
        let is_idle =
            !self.allocator.is_fixed && self.allocator.size == MAX_SIZE && 2 * smaller <= newest;
        self.idle = if is_idle { (self.idle.0 + 1, peak) } else { (0, 0) };
        if self.idle.0 == IDLE_BLOCKS {
            self.idle = (0, 0);
            self.parts.retain(|part| part.taken > 0);
            // Without it, the next block that finds no room makes one.
            let _ = self.add(smaller);
        }
    }

    /// Whether its segment is to go when it has drained.
    #[inline]
    pub fn is_draining(&self, chunk: &Chunk<S>) -> bool {
        self.parts.last().is_some_and(|newest| !Arc::ptr_eq(&newest.memory, &chunk.memory))
    }

    /// `None` if it has no room as it is.
    pub fn try_allocate(&mut self, len: usize, align: usize) -> Result<Option<Chunk<S>>, E> {
        if align > MAX_ALIGN {
            let why = format!(
                "the message needs an alignment of {align}, and the limit is {MAX_ALIGN}; lower its types' alignas"
            );
            return Err(Error::new(Cause::Misaligned, why).into());
        }
        let (len, align) = (len.next_multiple_of(UNIT), align.max(UNIT));
        self.shrink_if_idle(len);
        for part in self.parts.iter_mut().rev().filter(|part| len <= part.len) {
            let placed = match &mut self.allocator.custom {
                Some(custom) => custom.allocate(len, align),
                None => part.free.find(len, align),
            };
            let Some(offset) = placed else { continue };
            let bytes = offset..offset.saturating_add(len);
            if !offset.is_multiple_of(align) || !part.free.take(bytes.clone()) {
                return Err(misplaced(bytes, align).into());
            }
            part.taken += 1;
            self.bytes += len;
            return Ok(Some(Chunk { memory: part.memory.clone(), offset, len }));
        }
        Ok(None)
    }

    /// Adds a segment if it must and may.
    pub fn allocate(&mut self, len: usize, align: usize) -> Result<Chunk<S>, E> {
        if let Some(chunk) = self.try_allocate(len, align)? {
            return Ok(chunk);
        }
        let (least, newest) =
            (len.next_multiple_of(UNIT), self.parts.last().map_or(0, |part| part.len));
        let in_use: usize =
            self.parts.iter().filter(|part| part.taken > 0).map(|part| part.len).sum();
        if self.allocator.is_fixed || in_use + least > self.allocator.size {
            return Err(self.refusal(least).into());
        }
        self.parts.retain(|part| part.taken > 0);
        let roomy = (2 * least.max(newest)).max(FIRST_SEGMENT).next_multiple_of(GRANULE);
        let mut size = roomy.min(self.allocator.size - in_use);
        while let Err(error) = self.add(size) {
            if size == least {
                return Err(error);
            }
            size = (size / 2 / GRANULE * GRANULE).max(least);
        }
        self.try_allocate(len, align)?.ok_or_else(|| self.refusal(least).into())
    }

    fn refusal(&self, len: usize) -> Error {
        let (size, taken) =
            (self.allocator.size, self.parts.iter().map(|part| part.taken).sum::<usize>());
        if len > size {
            let why = format!(
                "the message needs at least {len} bytes, and its allocator has {size}; enlarge that"
            );
            return Error::new(Cause::TooLarge, why);
        }
        Error::new(
            Cause::Full,
            format!(
                "the pool is full: its {size} bytes have no room for {len} more beside {taken} \
                 messages; enlarge the allocator, release messages sooner, or lower the subscribers' depths"
            ),
        )
    }

    fn index_of(&self, chunk: &Chunk<S>) -> usize {
        let index = self.parts.iter().rposition(|part| Arc::ptr_eq(&part.memory, &chunk.memory));
        index.expect("a chunk's segment stays until it has drained")
    }

    /// Changes its length where it lies, if that can be done.
    pub fn resize(&mut self, chunk: &mut Chunk<S>, len: usize) -> bool {
        let (index, len) = (self.index_of(chunk), len.next_multiple_of(UNIT));
        let (free, old_end, end) =
            (&mut self.parts[index].free, chunk.offset + chunk.len, chunk.offset + len);
        if len == chunk.len || (end > old_end && !free.take(old_end..end)) {
            return len == chunk.len;
        }
        let custom = self.allocator.custom.as_mut();
        let is_done = custom.is_none_or(|custom| custom.resize(chunk.offset, chunk.len, len));
        match (is_done, end > old_end) {
            (true, false) => free.give(end..old_end),
            (false, true) => free.give(old_end..end),
            _ => {}
        }
        if is_done {
            self.bytes = self.bytes - chunk.len + len;
            chunk.len = len;
        }
        is_done
    }

    /// Leaves it empty.
    pub fn free(&mut self, chunk: &mut Chunk<S>) {
        if let Some(custom) = &mut self.allocator.custom {
            custom.deallocate(chunk.offset, chunk.len);
        }
        let index = self.index_of(chunk);
        let part = &mut self.parts[index];
        part.free.give(chunk.offset..chunk.offset + chunk.len);
        part.taken -= 1;
        self.bytes -= std::mem::take(&mut chunk.len);
        if part.taken == 0 && index + 1 < self.parts.len() {
            self.parts.remove(index);
        }
    }
}
