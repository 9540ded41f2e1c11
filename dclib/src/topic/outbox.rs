//! A publisher's messages in shared memory: writing them there, and finding those that are free again.
#![allow(unsafe_code)]

use super::{
    first_lines,
    pool::{Allocator, Chunk, MAX_ALIGN, Pool, UNIT},
    prototype::Prototype,
};
use crate::{
    base::{
        address::Address,
        buffer::{Buffer, Lender},
        error::{Code, Error, Result},
        os::{prefetch_to_write, races},
    },
    device::transfer::DeviceSnapshot,
    read::relocate::Landed,
    types::tables::Root,
    write::{self, Untracked},
};
use hpvm_format::header::Header;
use hpvm_topic::{GRANULE, Segment, Token, Topic, Writer};
use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Room for a snapshot's header and a little more.
const LEAST: usize = 256;
/// How many of the messages that were found held are looked at again for each new one.
const RECHECKED: usize = 4;

pub struct Memory {
    segment: Segment,
    has_lent: AtomicBool,
}

/// A message's room and its record. Dropping it does not free them.
pub struct Block {
    chunk: Chunk<Memory>,
    /// The snapshot starts this far in.
    skip: usize,
    record: u32,
    /// What it is a copy of, if it is lent.
    pub prototype: Option<Arc<Prototype>>,
}

pub struct Outbox {
    pub writer: Writer,
    topic: Arc<Topic>,
    pool: Pool<Memory>,
    is_fixed: bool,
    free_records: Vec<u32>,
    /// Those that may still wait for a subscriber, with their numbers.
    sent: VecDeque<(u64, Block)>,
    held: VecDeque<Block>,
    /// Free copies of the prototype.
    ready: Vec<Block>,
    prototype: Option<Arc<Prototype>>,
    last_size: usize,
    /// The largest of the recent sizes.
    usual_size: usize,
    /// The largest that a message has needed.
    align: usize,
}

/// A snapshot that is being written, and can ask for more room.
struct Draft<'a> {
    outbox: &'a mut Outbox,
    block: &'a mut Block,
    failure: Option<Error>,
    /// The capacity that it has failed to grow to.
    lacked: &'a mut usize,
}

impl Memory {
    fn lend(&self) -> Result {
        if !self.has_lent.load(Relaxed) {
            self.segment.open_for_loans()?;

            self.has_lent.store(true, Relaxed);
        }
        Ok(())
    }
}

/// `least` and `extra`, then less and less of the extra. Taking the first that fits leaves few further steps.
fn lengths(least: usize, extra: usize) -> impl Iterator<Item = usize> {
    let extras =
        std::iter::successors(Some(extra), |&extra| (extra > 0).then_some(extra / 2 / UNIT * UNIT));
    extras.map(move |extra| least + extra)
}

/// The first success, or else the last failure.
fn first_fit<T>(
    mut lens: impl Iterator<Item = usize>,
    mut take: impl FnMut(usize) -> Result<T>,
) -> Result<T> {
    let first = take(lens.next().unwrap_or(LEAST));
    lens.fold(first, |taken, len| taken.or_else(|_| take(len)))
}

impl Block {
    #[inline]
    pub fn token(&self) -> Token {
        let offset = (self.chunk.offset + self.skip) as u64;
        Token { segment: self.chunk.memory.segment.id(), offset, record: self.record }
    }

    #[inline]
    pub fn pinned(&self) -> Address {
        Address(self.chunk.memory.segment.pinned().start + self.chunk.offset + self.skip)
    }

    fn writable(&self) -> Address {
        Address(self.chunk.memory.segment.writable() + self.chunk.offset + self.skip)
    }

    fn capacity(&self) -> usize {
        self.chunk.len - self.skip
    }
}

impl Outbox {
    pub fn new(topic: &Arc<Topic>, writer: Writer, allocator: Allocator) -> Result<Self> {
        let (is_fixed, messages, source) = (allocator.is_fixed, allocator.messages, topic.clone());
        let pool = Pool::new(allocator, move |len| {
            let segment = Segment::new(&source, len.next_multiple_of(GRANULE))?;
            if is_fixed {
                segment.populate();
            }
            Ok(Memory { segment, has_lent: false.into() })
        })?;
        let mut own = Self {
            writer,
            topic: topic.clone(),
            pool,
            is_fixed,
            free_records: Vec::new(),
            sent: VecDeque::with_capacity(messages),
            held: VecDeque::with_capacity(messages),
            ready: Vec::with_capacity(messages),
            prototype: None,
            last_size: LEAST,
            usual_size: LEAST,
            align: UNIT,
        };
        while own.writer.record_count() < messages {
            own.add_records(messages - own.writer.record_count())?;
        }
        Ok(own)
    }

    pub fn forget_placer(&mut self) {
        self.pool.forget_placer();
    }

    fn add_records(&mut self, count: usize) -> Result {
        self.free_records.extend(self.writer.add_records(count)?.iter().rev());
        Ok(())
    }

    #[inline]
    pub fn note_sent(&mut self, sequence: u64, block: Block) {
        self.sent.push_back((sequence, block));
    }

    pub fn free(&mut self, block: Block) {
        self.pool.free(&block.chunk);
        self.free_records.push(block.record);
    }

    /// For one that no longer waits.
    #[inline]
    fn free_unless_held(&mut self, block: Block) {
        let is_current =
            |own| self.prototype.as_ref().is_some_and(|current| Arc::ptr_eq(own, current));
        if self.writer.is_held(block.record) {
            self.held.push_back(block);
        } else if block.prototype.as_ref().is_some_and(is_current)
            && !self.pool.is_draining(&block.chunk)
        {
            self.ready.push(block);
        } else {
            self.free(block);
        }
    }

    #[inline]
    fn reclaim(&mut self, rechecked: usize) {
        if self.ready.first().is_some_and(|block| self.pool.is_draining(&block.chunk)) {
            self.free_ready();
        }
        for _ in 0..rechecked.min(self.held.len()) {
            if let Some(block) = self.held.pop_front() {
                self.free_unless_held(block);
            }
        }
        let floor = self.writer.floor();
        let over = self.sent.iter().take_while(|(sequence, _)| *sequence < floor).count();
        for _ in 0..over {
            if let Some((_, block)) = self.sent.pop_front() {
                self.free_unless_held(block);
            }
        }
        races::meet();
    }

    /// How many messages wait, are held or are lent.
    pub fn in_use(&mut self) -> usize {
        self.topic.sweep();
        self.reclaim(usize::MAX);
        self.writer.record_count() - self.free_records.len() - self.ready.len()
    }

    #[cold]
    fn free_all_that_can_be(&mut self) {
        self.topic.sweep();
        self.reclaim(usize::MAX);
        self.free_ready();
    }

    fn free_ready(&mut self) {
        while let Some(block) = self.ready.pop() {
            self.free(block);
        }
    }

    fn chunk(&mut self, len: usize, align: usize) -> Result<Chunk<Memory>> {
        if let Some(chunk) = self.pool.try_allocate(len, align)? {
            return Ok(chunk);
        }
        self.free_all_that_can_be();
        self.pool.allocate(len, align)
    }

    fn block(&mut self, skip: usize, len: usize, align: usize) -> Result<Block> {
        if self.free_records.is_empty() {
            self.free_all_that_can_be();
            let count = self.writer.record_count();
            if !self.is_fixed && self.free_records.len() <= count / 2 {
                self.add_records(count.max(16))
                    .or_else(|error| self.free_records.last().map(drop).ok_or(error))?;
            }
        }
        let Some(record) = self.free_records.pop() else {
            let count = self.writer.record_count();
            return Err(Error::new(
                Code::PoolFull,
                format!(
                    "the pool is full: all {count} of its messages are in use; raise the allocator's \
                     max_messages, release messages sooner, or lower the subscribers' depths"
                ),
            ));
        };
        let chunk =
            self.chunk(skip + len, align).inspect_err(|_| self.free_records.push(record))?;
        Ok(Block { chunk, skip, record, prototype: None })
    }

    /// Frees the block if `fill` fails.
    fn filled(
        &mut self,
        mut block: Block,
        fill: impl FnOnce(&mut Self, &mut Block) -> Result,
    ) -> Result<Block> {
        match fill(self, &mut block) {
            Ok(()) => Ok(block),
            Err(error) => {
                self.free(block);
                Err(error)
            }
        }
    }

    fn draft_block(&mut self, lens: impl Iterator<Item = usize>) -> Result<Block> {
        first_fit(lens, |len| self.block(self.align, len, self.align))
    }

    /// The size is not known until the end, so it starts with room for a little more than usual.
    pub fn write(&mut self, object: Address, root: Root, untracked: Untracked) -> Result<Block> {
        self.reclaim(RECHECKED);
        self.align = self.align.max(root.align());
        let mut block =
            self.draft_block([self.usual_size / 8 * 9, self.last_size, LEAST].into_iter())?;
        loop {
            let mut lacked = 0;
            let written = self.filled(block, |outbox, block| {
                let mut draft = Draft { outbox, block, failure: None, lacked: &mut lacked };
                draft.write(object, root, untracked)
            });
            match written {
                // Its own draft may have been all that was in the way.
                Err(error) if error.code() == Code::PoolFull && lacked > 0 => {
                    block = self.draft_block(lengths(lacked, lacked))?
                }
                written => return written,
            }
        }
    }

    pub fn download(&mut self, snapshot: &DeviceSnapshot) -> Result<Block> {
        self.reclaim(RECHECKED);
        let block =
            self.block(0, snapshot.header().size as usize, snapshot.header().alignment as usize)?;
        // SAFETY: the block has room for it, and nothing else refers to that.
        self.filled(block, |_, block| unsafe {
            snapshot.download_into(block.writable())?.pin_for(block.pinned())
        })
    }

    pub fn set_prototype(&mut self, prototype: Prototype) {
        self.prototype = Some(Arc::new(prototype));
        self.free_all_that_can_be();
    }

    pub fn prototype(&self) -> Result<Arc<Prototype>> {
        self.prototype.clone().ok_or_else(|| {
            Error::new(
                Code::NoPrototype,
                "a borrowed message needs a shape; call set_prototype first",
            )
        })
    }

    /// A copy of the prototype, or a message that was one. It is writable where it is pinned.
    #[inline]
    pub fn lend(&mut self) -> Result<Block> {
        self.pool.shrink_if_idle(0);
        self.reclaim(RECHECKED);
        let block = self.ready.pop().map_or_else(|| self.copy_prototype(), Ok)?;
        // Its last readers still have these in their caches, which publishing would wait for.
        first_lines(block.pinned()).for_each(prefetch_to_write);
        Ok(block)
    }

    fn copy_prototype(&mut self) -> Result<Block> {
        let prototype = self.prototype()?;
        let image = prototype.image()?;
        let block = self.block(0, image.bytes.len(), image.header.alignment as usize)?;
        self.filled(block, |_, block| {
            block.chunk.memory.lend()?;
            block.prototype = Some(prototype.clone());
            // SAFETY: the block has room for it, and nothing else refers to that.
            unsafe { Landed::copy(&image, block.pinned()) }?.pin()
        })
    }
}

impl Draft<'_> {
    fn write(&mut self, object: Address, root: Root, untracked: Untracked) -> Result {
        let (room, align) = ((self.block.writable(), self.block.capacity()), self.block.skip);
        // SAFETY: the block has `align` bytes before these, and the draft outlives the buffer.
        let mut buffer = Some(unsafe { Buffer::lent(room, align, self) });
        let written = write::write(&mut buffer, object, root, untracked);
        drop(buffer);
        written.map_err(|error| self.failure.take().unwrap_or(error))?;
        let Self { outbox, block, .. } = self;
        // SAFETY: the block holds a whole snapshot, which nothing else refers to.
        let size = unsafe {
            Landed::at(block.writable())?.pin_for(block.pinned())?;
            block.writable().read::<Header>().size as usize
        };
        outbox.pool.resize(&mut block.chunk, block.skip + size);
        (outbox.last_size, outbox.usual_size) = (size, size.max(outbox.usual_size / 16 * 15));
        Ok(())
    }

    fn grow_in_place(&mut self, needed: usize) -> bool {
        let Block { chunk, skip, .. } = &mut *self.block;
        let least = *skip + needed;
        lengths(least, (2 * chunk.len).saturating_sub(least))
            .any(|len| self.outbox.pool.resize(chunk, len))
    }

    fn move_to_larger(&mut self, used: usize, needed: usize, align: usize) -> Result {
        let (outbox, capacity) = (&mut *self.outbox, self.block.capacity());
        let extra = if needed > capacity { (2 * capacity).saturating_sub(needed) } else { 0 };
        let chunk = first_fit(lengths(align + needed, extra), |len| outbox.chunk(len, align))?;
        let from = self.block.writable();
        let old = std::mem::replace(&mut self.block.chunk, chunk);
        self.block.skip = align;
        // SAFETY: the chunks are distinct, and both have room for `used` bytes.
        unsafe {
            self.block.writable().pointer::<u8>().copy_from_nonoverlapping(from.pointer(), used)
        };
        outbox.pool.free(&old);
        Ok(())
    }
}

impl Lender for Draft<'_> {
    fn lend_more(&mut self, used: usize, needed: usize, align: usize) -> Option<(Address, usize)> {
        if align <= MAX_ALIGN {
            self.outbox.align = self.outbox.align.max(align);
        }
        let stays = align == self.block.skip
            && (self.grow_in_place(needed) || {
                self.outbox.free_all_that_can_be();
                self.grow_in_place(needed)
            });
        if !stays && let Err(error) = self.move_to_larger(used, needed, align) {
            *self.lacked = needed;
            self.failure = Some(error);
            return None;
        }
        Some((self.block.writable(), self.block.capacity()))
    }
}
