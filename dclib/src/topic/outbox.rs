//! A publisher's blocks of shared memory: handing them out, and finding those that are free again.
#![forbid(unsafe_code)]

use super::{block::Block, memory::first_lines, prototype::Prototype};
use crate::{
    base::{
        error::{Code, Error, Result},
        os::{prefetch_to_write, races},
    },
    device::DeviceSnapshot,
};
use hpvm_topic::{
    Deadline, InFlight, Segment, Topic, Writer,
    pool::{Allocator, Chunk, Pool, UNIT},
};
use std::sync::Arc;

/// Room for a snapshot's header and a little more.
pub const LEAST: usize = 256;

pub struct Outbox {
    pub writer: Writer,
    topic: Arc<Topic>,
    pub pool: Pool<Segment>,
    is_fixed: bool,
    free_records: Vec<u32>,
    flight: InFlight<Block>,
    /// Free copies of the prototype.
    ready: Vec<Block>,
    prototype: Option<Arc<Prototype>>,
    pub recent: Recent,
}

/// What the recent messages have needed, which the next one is likely to need too.
#[derive(Clone, Copy)]
pub struct Recent {
    pub last_size: usize,
    /// The largest of the recent sizes.
    pub usual_size: usize,
    /// The largest that a message has needed.
    pub align: usize,
}

impl Outbox {
    pub fn new(topic: &Arc<Topic>, writer: Writer, allocator: Allocator) -> Result<Self> {
        let (is_fixed, messages, source) = (allocator.is_fixed, allocator.messages, topic.clone());
        let pool = Pool::new(allocator, move |len| {
            if !is_fixed {
                return Segment::new(&source, len);
            }
            // The publisher is being opened, so there is no timeout to keep.
            let segment =
                source.patiently(&mut Deadline::never(), || Segment::new(&source, len))?;
            segment.populate();
            Ok(segment)
        })?;
        let mut own = Self {
            writer,
            topic: topic.clone(),
            pool,
            is_fixed,
            free_records: Vec::new(),
            flight: InFlight::new(messages),
            ready: Vec::with_capacity(messages),
            prototype: None,
            recent: Recent { last_size: LEAST, usual_size: LEAST, align: UNIT },
        };
        while own.writer.record_count() < messages {
            let count = messages - own.writer.record_count();
            topic.patiently(&mut Deadline::never(), || own.add_records(count))?;
        }
        Ok(own)
    }

    pub fn forget_custom_allocator(&mut self) {
        self.pool.forget_custom_allocator();
    }

    fn add_records(&mut self, count: usize) -> hpvm_topic::Result {
        self.free_records.extend(self.writer.add_records(count)?.iter().rev());
        Ok(())
    }

    #[inline]
    pub fn note_sent(&mut self, sequence: u64, block: Block) {
        self.flight.add(sequence, block);
    }

    pub fn free(&mut self, mut block: Block) {
        self.pool.free(&mut block.chunk);
        self.free_records.push(block.record);
    }

    #[inline]
    fn reclaim(&mut self, rechecked: usize) {
        if self.ready.first().is_some_and(|block| self.pool.is_draining(&block.chunk)) {
            self.free_ready();
        }
        let Self { writer, pool, free_records, flight, ready, prototype, .. } = self;
        let is_current = |own: &_| prototype.as_ref().is_some_and(|now| Arc::ptr_eq(own, now));
        flight.reclaim(
            writer,
            rechecked,
            |block| block.record,
            |mut block| {
                if block.prototype.as_ref().is_some_and(is_current)
                    && !pool.is_draining(&block.chunk)
                {
                    ready.push(block);
                } else {
                    pool.free(&mut block.chunk);
                    free_records.push(block.record);
                }
            },
        );
        races::synchronize();
    }

    /// Comes before each new message.
    #[inline]
    pub fn reclaim_some(&mut self) {
        self.reclaim(InFlight::<Block>::RECHECKED);
    }

    /// How many messages wait, are kept, are held or are lent.
    pub fn in_use(&mut self) -> usize {
        self.reclaim(usize::MAX);
        self.writer.record_count() - self.free_records.len() - self.ready.len()
    }

    /// Fails if it could not get the lock, and so has freed nothing that the dead hold.
    #[cold]
    pub fn free_all_that_can_be(&mut self) -> Result {
        let swept = self.topic.sweep_soon();
        self.reclaim(usize::MAX);
        self.free_ready();
        Ok(swept?)
    }

    fn free_ready(&mut self) {
        while let Some(block) = self.ready.pop() {
            self.free(block);
        }
    }

    pub fn chunk(&mut self, len: usize, align: usize) -> Result<Chunk<Segment>> {
        if let Some(chunk) = self.pool.try_allocate(len, align)? {
            return Ok(chunk);
        }
        self.free_all_that_can_be()?;
        Ok(self.pool.allocate(len, align)?)
    }

    pub fn block(&mut self, skip: usize, len: usize, align: usize) -> Result<Block> {
        if self.free_records.is_empty() {
            self.free_all_that_can_be()?;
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
    pub fn filled(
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

    pub fn download(&mut self, snapshot: &DeviceSnapshot) -> Result<Block> {
        self.reclaim_some();
        let block =
            self.block(0, snapshot.header().size as usize, snapshot.header().alignment as usize)?;
        self.filled(block, |_, block| block.download(snapshot))
    }

    pub fn set_prototype(&mut self, prototype: Prototype) {
        self.prototype = Some(Arc::new(prototype));
        self.reclaim(usize::MAX);
        self.free_ready();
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
        self.reclaim_some();
        let block = self.ready.pop().map_or_else(|| self.copy_prototype(), Ok)?;
        // Its last readers still have these in their caches, which publishing would wait for.
        first_lines(block.pinned()).for_each(prefetch_to_write);
        Ok(block)
    }

    fn copy_prototype(&mut self) -> Result<Block> {
        let prototype = self.prototype()?;
        let image = prototype.image()?;
        let block = self.block(0, image.bytes.len(), image.header.alignment as usize)?;
        self.filled(block, |_, block| block.copy_prototype(&prototype))
    }
}
