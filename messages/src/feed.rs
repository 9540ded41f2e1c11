//! Publishes snapshots that have come from a file or a network. To the topic it is a publisher of each one's type.

use crate::{Error, Result, Types, moving};
use hpvm_format::{
    Refusal,
    header::{self, Header},
    image::Image,
    migrate::are_versions,
    schema::{Description, Schema, TypeId, check_same, fingerprint, likeness},
    validate::{Checker, Trust},
};
use hpvm_topic::{
    Cause, Deadline, Domain, InFlight, Segment, Sent, Stamp, Token, Topic, Type, Typing, Writer,
    pool::{Allocator, Chunk, MAX_ALIGN, Pool},
};
use std::sync::Arc;

/// How many publishers it is at once.
const MAX_OUTLETS: usize = 8;

pub struct Feed {
    topic: Arc<Topic>,
    trust: Trust,
    types: Types,
    /// The newest is last.
    outlets: Vec<Outlet>,
}

/// The publisher for one type and one `keep_last`.
struct Outlet {
    fingerprint: u64,
    /// That all of that type's parts have. A header may claim less.
    align: usize,
    writer: Writer,
    flight: InFlight<Block>,
    free_records: Vec<u32>,
    pool: Pool<Segment>,
}

struct Block {
    chunk: Chunk<Segment>,
    record: u32,
}

/// Fills `room` from the start of `parts`, and gives how much of it they have filled.
fn gather(parts: &[&[u8]], room: &mut [u8]) -> usize {
    parts.iter().fold(0, |done, part| {
        let len = part.len().min(room.len() - done);
        room[done..done + len].copy_from_slice(&part[..len]);
        done + len
    })
}

fn header_of(parts: &[&[u8]]) -> Result<Header> {
    let mut start = [0; header::SIZE];
    let filled = gather(parts, &mut start);
    let (header, len) =
        (Header::read(&start[..filled])?, parts.iter().map(|own| own.len() as u64).sum());
    match header.size {
        size if size == len => Ok(header),
        size if size > len => Err(Refusal::truncated(len, size).into()),
        size => Err(Refusal::damaged(format_args!(
            "it is longer than the {size} bytes that its header says"
        ))
        .into()),
    }
}

fn validate(types: &mut Types, image: &Image, trust: Trust) -> Result<Arc<Checker>> {
    image.verify_checksum()?;
    let checker = types.of(image)?;
    checker.validate(image, trust).map_err(|refusal| {
        match checker.validate(image, Trust::Sender) {
            Ok(_) => Refusal::new(refusal.cause(), format!("{refusal}; with --trusted it passes")),
            Err(_) => refusal,
        }
    })?;
    Ok(checker)
}

fn wrong_type(theirs: &Schema, own: &Schema) -> Error {
    let (theirs, own) = ((theirs, TypeId::ROOT), (own, TypeId::ROOT));
    let why = match check_same(own, theirs) {
        Err(difference) if are_versions(own, theirs) => {
            let difference =
                difference.message().rsplit_once("; ").map_or(difference.message(), |own| own.0);
            format!("{difference}; set `migrate` in the options of the topic's subscribers")
        }
        _ => format!(
            "wrong type: the message is a `{}`, and the topic's endpoints have `{}`; close them, or use another topic",
            own.0.name(own.1),
            theirs.0.name(theirs.1)
        ),
    };
    hpvm_topic::Error::new(Cause::WrongType(Vec::new()), why).into()
}

impl Feed {
    /// It becomes a publisher with its first message. Unless `is_trusted`, those must pass what `hpvm::load` asks.
    pub fn new(topic: &Arc<Topic>, is_trusted: bool) -> Self {
        let trust = if is_trusted { Trust::Sender } else { Trust::None };
        Self { topic: topic.clone(), trust, types: Types::default(), outlets: Vec::new() }
    }

    pub fn topic(&self) -> &Topic {
        &self.topic
    }

    /// Stops being a publisher, and so frees the topic for another type, unless it keeps messages.
    pub fn rest(&mut self) {
        self.outlets.retain(|own| own.writer.keep_last() > 0);
    }

    /// The message is all of `parts`, one after another, and its stamp says how many such are to be kept. False if the topic had no room for it by the deadline.
    pub fn publish(
        &mut self,
        parts: &[&[u8]],
        stamp: Stamp,
        deadline: &mut Deadline,
    ) -> Result<bool> {
        let header = header_of(parts)?;
        let keep_last = usize::from(stamp.keep_last);
        let known = self.outlets.iter().position(|own| {
            (own.fingerprint, own.writer.keep_last()) == (header.fingerprint, keep_last)
        });
        let index = known.map_or_else(|| self.add_outlet(&parts.concat(), keep_last), Ok)?;
        let Self { topic, trust, types, outlets, .. } = self;
        let (outlet, stamp) =
            (&mut outlets[index], Stamp { is_untrusted: *trust == Trust::None, ..stamp });
        while topic.wait_for_room(deadline) {
            let mut block = match topic.patiently(deadline, || outlet.block(topic, &header)) {
                Err(error) if error.cause == Cause::Busy => break,
                block => block?,
            };
            // It is checked where nothing but this process can change it.
            let (address, bytes) = (block.chunk.pinned(), block.chunk.bytes_mut());
            gather(parts, bytes);
            let mut fill = || {
                validate(types, &Image::new(bytes)?, *trust)?;
                Ok(moving::relocate(bytes, address as u64, header::PINNED)?)
            };
            let sent = fill().and_then(|()| outlet.send(topic, &block, stamp, deadline));
            if let Ok(Some(sequence)) = sent {
                outlet.flight.add(sequence, block);
                topic.sweep_if_due();
                return Ok(true);
            }
            outlet.pool.free(&mut block.chunk);
            outlet.free_records.push(block.record);
            if sent.map(|_| topic.wait_for_lock(deadline))?.is_err() {
                break;
            }
        }
        Ok(false)
    }

    /// Gives its index. A message that is not valid gives the topic no type.
    fn add_outlet(&mut self, bytes: &[u8], keep_last: usize) -> Result<usize> {
        let image = Image::new(bytes)?;
        let checker = validate(&mut self.types, &image, self.trust)?;
        self.outlets.drain(..self.outlets.len().saturating_sub(MAX_OUTLETS - 1));
        let writer = self.join(&image, checker.schema(), keep_last).or_else(|_| {
            // Its own may be all that is in the way.
            self.outlets.clear();
            self.join(&image, checker.schema(), keep_last)
        })?;
        let topic = self.topic.clone();
        self.outlets.push(Outlet {
            fingerprint: image.header.fingerprint,
            align: checker
                .schema()
                .types
                .iter()
                .map(|ty| ty.align)
                .fold(1, usize::max)
                .min(MAX_ALIGN),
            writer,
            flight: InFlight::new(0),
            free_records: Vec::new(),
            pool: Pool::new(Allocator::DYNAMIC, move |len| Segment::new(&topic, len))?,
        });
        Ok(self.outlets.len() - 1)
    }

    fn join(&self, image: &Image, own: &Schema, keep_last: usize) -> Result<Writer> {
        let join = |typing: Typing| Writer::new(&self.topic, typing, Domain::Host, keep_last);
        let mut ty = Type { fingerprint: image.header.fingerprint, description: image.schema() };
        let encoded = match join(Typing::Exactly(ty)) {
            Err(hpvm_topic::Error { cause: Cause::WrongType(encoded), .. }) => encoded,
            joined => return Ok(joined?),
        };
        let stored = Description::decode(&encoded)?.schema;
        let (theirs, ours) = ((&stored, TypeId::ROOT), (own, TypeId::ROOT));
        // Programs from two releases describe one type in more or less detail.
        if likeness(theirs, ours).is_some_and(|found| found.lacks_details) {
            ty = Type { fingerprint: fingerprint(&stored, TypeId::ROOT), description: &encoded };
        }
        let typing = if are_versions(theirs, ours) {
            Typing::Version { ty, insists: true }
        } else {
            Typing::Exactly(ty)
        };
        join(typing).map_err(|error| match error.cause {
            Cause::WrongType(_) => wrong_type(&stored, own),
            _ => error.into(),
        })
    }
}

impl Outlet {
    fn reclaim(&mut self, rechecked: usize) {
        let Self { writer, flight, free_records, pool, .. } = self;
        flight.reclaim(
            writer,
            rechecked,
            |block| block.record,
            |mut block| {
                pool.free(&mut block.chunk);
                free_records.push(block.record);
            },
        );
    }

    fn block(&mut self, topic: &Topic, header: &Header) -> hpvm_topic::Result<Block> {
        let (len, align) = (header.size as usize, self.align.max(header.alignment as usize));
        self.reclaim(InFlight::<Block>::RECHECKED);
        if self.free_records.is_empty() {
            self.free_records.extend(self.writer.add_records(self.writer.record_count().max(16))?);
        }
        let chunk = match self.pool.try_allocate(len, align)? {
            Some(chunk) => chunk,
            None => {
                topic.sweep_soon()?;
                self.reclaim(usize::MAX);
                self.pool.allocate(len, align)?
            }
        };
        Ok(Block { chunk, record: self.free_records.pop().expect("there is at least one") })
    }

    /// Gives its number, unless it has to wait.
    fn send(
        &self,
        topic: &Topic,
        block: &Block,
        stamp: Stamp,
        deadline: &mut Deadline,
    ) -> Result<Option<u64>> {
        let Block { chunk, record } = block;
        let token =
            Token { segment: chunk.segment().id(), offset: chunk.offset() as u64, record: *record };
        match topic.patiently(deadline, || self.writer.try_send(token, stamp)) {
            Ok(Sent::Done(sequence)) => Ok(Some(sequence)),
            Err(error) if error.cause != Cause::Busy => Err(error.into()),
            _ => Ok(None),
        }
    }
}
