//! The three ways to publish: an object, a borrowed message, and a snapshot on a device.
#![forbid(unsafe_code)]

use super::{
    block::Block,
    domain::{Domain, DomainId},
    locked::locked,
    outbox::Outbox,
    prototype::Prototype,
    shared::{Shared, with_type},
    store::{Replica, Store},
    writing,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Error, Result},
    },
    device::{Accepted, DeviceSnapshot, Memory},
    types::{graph::Graph, tables::Root},
    write::Untracked,
};
use hpvm_format::validate::check_tracked;
use hpvm_topic::{Count, Deadline, Name, Sent, Stamp, Writer, pool::Allocator};
use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

pub struct Publisher {
    outbox: Mutex<Outbox>,
    device: Option<DeviceLoans>,
    fingerprint: u64,
    untracked: Untracked,
    pub shared: Arc<Shared>,
}

struct DeviceLoans {
    store: Store<Arc<dyn Memory>>,
    accepted: Accepted,
    /// Oldest first, each with its prototype. One that nothing else refers to can be lent again.
    published: Mutex<VecDeque<(Arc<Replica>, Arc<Prototype>)>>,
}

pub struct Loan {
    pub publisher: Arc<Publisher>,
    /// `None` once it is published.
    lent: Option<Lent>,
}

enum Lent {
    Host(Block),
    Device(Arc<Replica>, Arc<Prototype>),
}

fn invalid(why: &'static str) -> Error {
    Error::new(Code::InvalidArgument, why)
}

impl Publisher {
    pub fn open(
        name: &Name,
        root: Root,
        domain: Domain,
        mut allocator: Allocator,
        (untracked, migrates): (Untracked, bool),
        keep_last: usize,
    ) -> Result<Self> {
        if allocator.is_fixed && keep_last >= allocator.messages {
            let why = format!(
                "keep_last is {keep_last}, which leaves none of the allocator's {} messages to publish; \
                 raise its max_messages",
                allocator.messages
            );
            return Err(Error::new(Code::InvalidArgument, why));
        }
        let shared = Shared::open(name)?;
        let writer = with_type(root, Some(migrates), |typing| {
            Writer::new(&shared.topic, typing, domain.kind(), keep_last)
        })?;
        let mut device = None;
        if let Domain::Device(queue, accepted) = domain {
            let for_host = allocator.without_custom();
            let store = Store::on_device(std::mem::replace(&mut allocator, for_host), &queue)?;
            device = Some(DeviceLoans { store, accepted, published: Mutex::default() });
        }
        let outbox = Outbox::new(&shared.topic, writer, allocator)?.into();
        Ok(Self { outbox, device, fingerprint: root.fingerprint(), untracked, shared })
    }

    /// Its loans may outlast this.
    pub fn close(&self) {
        locked(&self.outbox).forget_custom_allocator();
        self.device.iter().for_each(|device| device.store.forget_custom_allocator());
    }

    #[inline]
    fn check_type(&self, fingerprint: u64) -> Result {
        if fingerprint == self.fingerprint {
            return Ok(());
        }
        Err(Error::new(
            Code::WrongType,
            "wrong type: it is not the one that the publisher was opened with; pass that",
        ))
    }

    pub fn in_use(&self) -> usize {
        self.shared.topic.sweep();
        locked(&self.outbox).in_use()
    }

    pub fn publish(&self, graph: Graph, deadline: &mut Deadline) -> Result {
        self.check_type(graph.root().fingerprint())?;
        let write = || writing::write(&mut locked(&self.outbox), graph, self.untracked);
        let block = self.shared.patiently(deadline, write)?;
        self.send_or_free(Some(block), None, deadline)
    }

    /// After a failure it is in `snapshot` again.
    pub fn publish_from_device(
        &self,
        snapshot: &mut Option<DeviceSnapshot>,
        deadline: &mut Deadline,
    ) -> Result {
        let header = snapshot.as_ref().map(DeviceSnapshot::header);
        let header =
            header.ok_or_else(|| invalid("the device's snapshot is empty; upload one first"))?;
        self.check_type(header.fingerprint)?;
        check_tracked(header.untracked)?;
        let Some(own) = snapshot.take() else { return Ok(()) };
        let replica = Arc::new(Replica::Device { snapshot: own, _lease: None });
        self.send_or_free(None, Some(&replica), deadline).inspect_err(|_| {
            if let Some(Replica::Device { snapshot: own, .. }) = Arc::into_inner(replica) {
                *snapshot = Some(own);
            }
        })
    }

    fn send_or_free(
        &self,
        mut block: Option<Block>,
        replica: Option<&Arc<Replica>>,
        deadline: &mut Deadline,
    ) -> Result {
        let result = self.send(&mut block, replica, deadline);
        block.into_iter().for_each(|block| locked(&self.outbox).free(block));
        result
    }

    /// The message is in `block`, in `replica` on a device, or both. Success takes the block.
    #[inline]
    fn send(
        &self,
        block: &mut Option<Block>,
        replica: Option<&Arc<Replica>>,
        deadline: &mut Deadline,
    ) -> Result {
        let on_device = replica.and_then(|replica| Some((replica, replica.on_device()?)));
        on_device.map_or(Ok(()), |(_, snapshot)| snapshot.memory.queue().finish())?;
        while !self.shared.patiently(deadline, || self.try_send(block, on_device))? {
            if !self.shared.topic.wait_for_room(deadline) {
                return Err(Error::new(
                    Code::TimedOut,
                    "nothing was published: a subscriber that holds back has a full queue; \
                     wait longer, or see which it is with `hetero-dc topic info`",
                ));
            }
        }
        Ok(())
    }

    /// False if a subscriber holds it back.
    #[inline]
    fn try_send(
        &self,
        block: &mut Option<Block>,
        on_device: Option<(&Arc<Replica>, &DeviceSnapshot)>,
    ) -> Result<bool> {
        let (Shared { topic, copies }, mut outbox) = (&*self.shared, locked(&self.outbox));
        loop {
            let token = block.as_ref().map(Block::token).unwrap_or_default();
            let stamp = Stamp { time: hpvm_topic::now(), ..Stamp::default() };
            let sent = match on_device {
                None => outbox.writer.try_send(token, stamp)?,
                Some((replica, snapshot)) => {
                    let domain = DomainId(snapshot.memory.queue().context());
                    copies.send(&outbox.writer, (token, stamp), domain, replica)?
                }
            };
            match (sent, on_device) {
                (Sent::Done(sequence), _) => {
                    if let Some(block) = block.take() {
                        outbox.note_sent(sequence, block);
                        on_device.inspect(|_| topic.count(Count::Copies));
                    }
                    copies.trim(topic);
                    topic.sweep_if_due();
                    return Ok(true);
                }
                // No other process can reach the device, so this one makes the host's copy.
                (Sent::NeedsSharing, Some((_, snapshot))) => {
                    *block = Some(outbox.download(snapshot)?)
                }
                (Sent::NeedsSharing, None) => {
                    return Err(Error::internal("a message lies nowhere"));
                }
                (Sent::HeldBack, _) => return Ok(false),
            }
        }
    }

    pub fn set_prototype(&self, graph: Graph) -> Result {
        self.check_type(graph.root().fingerprint())?;
        let prototype = Prototype::of(graph, self.untracked)?;
        locked(&self.outbox).set_prototype(prototype);
        self.device.iter().for_each(|device| locked(&device.published).clear());
        Ok(())
    }

    #[inline]
    pub fn lend(self: &Arc<Self>) -> Result<Loan> {
        let lent = match &self.device {
            None => Lent::Host(
                self.shared.patiently(&mut Deadline::never(), || locked(&self.outbox).lend())?,
            ),
            Some(device) => {
                let prototype = locked(&self.outbox).prototype()?;
                self.shared.copies.trim(&self.shared.topic);
                Lent::Device(device.lend(&prototype)?, prototype)
            }
        };
        Ok(Loan { publisher: self.clone(), lent: Some(lent) })
    }
}

impl DeviceLoans {
    fn lend(&self, prototype: &Arc<Prototype>) -> Result<Arc<Replica>> {
        let mut published = locked(&self.published);
        // A loan from before the prototype was replaced may have been published since.
        published.retain(|(_, own)| Arc::ptr_eq(own, prototype));
        let free = published.iter_mut().position(|(replica, _)| Arc::get_mut(replica).is_some());
        match free.and_then(|index| published.remove(index)) {
            Some((replica, _)) => Ok(replica),
            None => self.store.upload(&prototype.image()?, self.accepted).map(Arc::new),
        }
    }
}

impl Loan {
    /// Null if it is on a device.
    pub fn start(&self) -> Address {
        if let Some(Lent::Host(block)) = &self.lent { block.pinned() } else { Address::NULL }
    }

    pub fn on_device(&self) -> Option<&DeviceSnapshot> {
        if let Some(Lent::Device(replica, _)) = &self.lent { replica.on_device() } else { None }
    }

    /// After a failure it is still lent.
    #[inline]
    pub fn publish(&mut self, deadline: &mut Deadline) -> Result {
        let publisher = &*self.publisher;
        match &mut self.lent {
            Some(Lent::Host(block)) => {
                block.check_loan()?;
                let mut block =
                    if let Some(Lent::Host(block)) = self.lent.take() { Some(block) } else { None };
                let result = publisher.send(&mut block, None, deadline);
                self.lent = block.map(Lent::Host);
                result
            }
            Some(Lent::Device(replica, prototype)) => {
                publisher.send_or_free(None, Some(replica), deadline)?;
                if let Some(device) = &publisher.device {
                    locked(&device.published).push_back((replica.clone(), prototype.clone()));
                }
                self.lent = None;
                Ok(())
            }
            None => Err(Error::internal("a loan was published twice")),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if let Some(Lent::Host(block)) = self.lent.take() {
            locked(&self.publisher.outbox).free(block);
        }
    }
}
