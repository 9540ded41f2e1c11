//! Lets the subscribers of one domain share one copy of each message.
//!
//! No device's memory is shared between processes, so all of this is one process's own, and goes with
//! it. A copy is absent, being made (its slot is locked), or ready.
#![forbid(unsafe_code)]

use super::{domain::DomainId, locked::locked, store::Replica};
use crate::base::{address::Address, error::Result};
use hpvm_topic::{Pinned, Reader, Sent, Stamp, Token, Topic, Writer};
use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

/// Stands for the device that a message was published from, while it has no copy in shared memory.
const ORIGIN: DomainId = DomainId(Address(1));

#[derive(Default)]
pub struct Slot(Mutex<Option<Arc<Replica>>>);

/// All that a subscriber may need of one message.
pub struct Slots {
    pub own: Arc<Slot>,
    /// These are for a message that is not in shared memory.
    pub host: Option<Arc<Slot>>,
    pub origin: Option<Arc<Replica>>,
}

#[derive(Default)]
struct State {
    /// How many subscribers are being opened. Any copy may be one that they need.
    opening: usize,
    subscribers: Vec<(usize, DomainId)>,
    /// Each domain's copies, by their messages' numbers.
    shelves: Vec<(DomainId, BTreeMap<u64, Arc<Slot>>)>,
}

#[derive(Default)]
pub struct Copies {
    state: Mutex<State>,
    has_any: AtomicBool,
}

impl Slot {
    /// Whoever comes meanwhile waits, and makes it after all if this fails.
    pub fn get_or_make(&self, make: impl FnOnce() -> Result<Replica>) -> Result<Arc<Replica>> {
        let mut ready = locked(&self.0);
        match &*ready {
            Some(replica) => Ok(replica.clone()),
            None => Ok(ready.insert(Arc::new(make()?)).clone()),
        }
    }
}

impl State {
    fn slot(&mut self, domain: DomainId, sequence: u64) -> Arc<Slot> {
        let index =
            self.shelves.iter().position(|(other, _)| *other == domain).unwrap_or_else(|| {
                self.shelves.push((domain, BTreeMap::new()));
                self.shelves.len() - 1
            });
        self.shelves[index].1.entry(sequence).or_default().clone()
    }
}

impl Copies {
    pub fn subscribe(
        &self,
        domain: DomainId,
        make: impl FnOnce() -> Result<Reader>,
    ) -> Result<Reader> {
        locked(&self.state).opening += 1;
        let made = make();
        let mut state = locked(&self.state);
        state.opening -= 1;
        made.inspect(|reader| state.subscribers.push((reader.index(), domain)))
    }

    pub fn unsubscribe(&self, topic: &Topic, reader: &Reader) {
        reader.unsubscribe();
        locked(&self.state).subscribers.retain(|&(index, _)| index != reader.index());
        self.trim(topic);
    }

    /// Publishes a message that lies on a device.
    pub fn send(
        &self,
        writer: &Writer,
        (token, stamp): (Token, Stamp),
        domain: DomainId,
        replica: &Arc<Replica>,
    ) -> Result<Sent> {
        let mut state = locked(&self.state);
        let sent = writer.try_send(token, stamp)?;
        if let Sent::Done(sequence) = sent {
            for domain in [domain].into_iter().chain((!token.is_shared()).then_some(ORIGIN)) {
                *locked(&state.slot(domain, sequence).0) = Some(replica.clone());
            }
            self.has_any.store(true, Relaxed);
        }
        Ok(sent)
    }

    /// `None` if the message has been dropped since it was pinned, and so its copies may have gone.
    pub fn slots(&self, reader: &Reader, pinned: Pinned, domain: DomainId) -> Option<Slots> {
        let mut state = locked(&self.state);
        reader.still_waits(pinned).then_some(())?;
        self.has_any.store(true, Relaxed);
        let mut slot = |domain| state.slot(domain, pinned.sequence);
        let (own, is_private) = (slot(domain), !pinned.token.is_shared());
        let origin = is_private.then(|| locked(&slot(ORIGIN).0).clone()).flatten();
        Some(Slots { own, host: is_private.then(|| slot(DomainId::HOST)), origin })
    }

    /// Lets go of the copies that no subscriber here has yet to take. Their holders keep them alive.
    #[inline]
    pub fn trim(&self, topic: &Topic) {
        if self.has_any.load(Relaxed) {
            self.trim_shelves(topic);
        }
    }

    fn trim_shelves(&self, topic: &Topic) {
        let State { opening: 0, subscribers, shelves } = &mut *locked(&self.state) else { return };
        shelves.retain_mut(|(domain, slots)| {
            // Any other domain's copy may be made from these two.
            let is_source = [DomainId::HOST, ORIGIN].contains(domain);
            let users = subscribers.iter().filter(|(_, own)| is_source || own == domain);
            let floor = topic.floor(users.map(|&(index, _)| index));
            while let Some(oldest) = slots.first_entry().filter(|oldest| *oldest.key() < floor) {
                oldest.remove();
            }
            !slots.is_empty()
        });
        self.has_any.store(!shelves.is_empty(), Relaxed);
    }
}
