//! A subscriber to a topic of any type.

use crate::Result;
use hpvm_format::image::Image;
use hpvm_topic::{
    Deadline, Domain, LastSegment, OwnedMessage, Reader, Subscription, Topic, Typing,
};
use std::sync::{Arc, Mutex, PoisonError};

/// The most of a publisher's memory that the queue of a `Tap::deep` takes.
const DEEP_BYTES: u64 = 256 << 20;
const DEEP_MESSAGES: u64 = (1 << 14) - 1;
const LEAST_DEPTH: u64 = 16;

pub struct Tap {
    reader: Arc<Reader>,
    /// Its lock lets one thread take at a time. It is `None` once the tap is closed.
    last_segment: Mutex<Option<LastSegment>>,
    /// Its depth falls as it meets larger messages.
    is_deep: bool,
}

/// A message where it lies, in its publisher's memory.
pub struct Taken {
    pub held: OwnedMessage,
    len: usize,
}

impl Tap {
    /// Without a `depth`, as many messages wait as fit in a bounded amount of memory.
    pub fn open(topic: &Arc<Topic>, depth: Option<u64>, holds_back: bool) -> Result<Self> {
        let wanted = Subscription {
            depth: depth.unwrap_or(DEEP_MESSAGES),
            holds_back,
            domain: Domain::Host,
        };
        let reader = Arc::new(Reader::new(topic, Typing::Any, wanted)?);
        Ok(Self {
            reader,
            last_segment: Some(LastSegment::default()).into(),
            is_deep: depth.is_none(),
        })
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    /// No more messages wait for it. Those that it has given stay.
    pub fn close(&self) {
        if self.last_segment.lock().unwrap_or_else(PoisonError::into_inner).take().is_some() {
            self.reader.unsubscribe();
        }
    }

    /// `None` if the deadline passes.
    pub fn take(&self, deadline: &mut Deadline) -> Result<Option<Taken>> {
        loop {
            let mut turn = self.last_segment.lock().unwrap_or_else(PoisonError::into_inner);
            let Some(last) = turn.as_mut() else { return Ok(None) };
            if let Some(held) = OwnedMessage::next(&self.reader, last)? {
                let taken = Taken::new(held)?;
                if self.is_deep {
                    self.reader.limit_depth((DEEP_BYTES / taken.len as u64).max(LEAST_DEPTH));
                }
                return Ok(Some(taken));
            }
            drop(turn);
            if !self.reader.wait(deadline) {
                return Ok(None);
            }
        }
    }
}

impl Taken {
    fn new(held: OwnedMessage) -> Result<Self> {
        Ok(Self { len: Image::new(&held)?.bytes.len(), held })
    }

    /// Those that the topic's publishers keep, oldest first.
    pub fn all_kept(topic: &Arc<Topic>) -> Result<Vec<Self>> {
        OwnedMessage::all_kept(topic)?.into_iter().map(Self::new).collect()
    }

    pub fn image(&self) -> Result<Image<'_>> {
        Ok(Image::new(self.as_ref())?)
    }
}

impl AsRef<[u8]> for Taken {
    fn as_ref(&self) -> &[u8] {
        self.held.get(..self.len).unwrap_or_default()
    }
}
