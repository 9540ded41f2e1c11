//! Takes messages: where they lie if it can, and otherwise as its domain's one copy.
#![forbid(unsafe_code)]

use super::{
    copies::Slots,
    domain::{Domain, DomainId},
    locked::locked,
    memory::first_lines,
    shared::{Shared, with_type},
    store::{Lease, Replica, Store},
};
use crate::{
    base::{
        address::Address,
        buffer::Buffer,
        changes,
        error::{Code, Error, Result},
        os::{prefetch, races},
    },
    device::{Accepted, DeviceSnapshot, Memory},
    migrate::Plan,
    order,
    read::validate::{Options, validate},
    types::{stored, tables::Root},
};
use hpvm_format::{Refusal, image::Image, validate::Trust};
use hpvm_topic::{
    Count, Deadline, HeldMessage, LastSegment, Name, Pinned, Reader, Subscription, Token, Typing,
    pool::Allocator,
};
use std::sync::{Arc, Mutex};

pub struct Subscriber {
    pub reader: Reader,
    /// Its lock lets one thread take at a time.
    last_segment: Mutex<LastSegment>,
    root: Root,
    align: usize,
    migrates: bool,
    keys: order::Reader,
    domain: DomainId,
    host: Store<Buffer>,
    device: Option<(Store<Arc<dyn Memory>>, Accepted)>,
    pub shared: Arc<Shared>,
}

pub struct Message {
    hold: Hold,
    /// Nanoseconds since 1970.
    pub time: u64,
    pub subscriber: Arc<Subscriber>,
}

enum Hold {
    InPlace(Token, Address),
    Copied(Arc<Replica>),
    /// It is this subscriber's alone, and is listed among the `changes`.
    Migrated(Box<Replica>),
}

impl Subscriber {
    pub fn open(
        name: &Name,
        root: Root,
        domain: Domain,
        allocator: Allocator,
        (depth, holds_back): (u64, bool),
        migrates: bool,
    ) -> Result<Self> {
        let (host, device) = match &domain {
            Domain::Host => (Store::on_host(allocator)?, None),
            Domain::Device(queue, accepted) => (
                Store::on_host(Allocator::DYNAMIC)?,
                Some((Store::on_device(allocator, queue)?, *accepted)),
            ),
        };
        let (shared, wanted) =
            (Shared::open(name)?, Subscription { depth, holds_back, domain: domain.kind() });
        if let Some(theirs) = migrates.then(|| shared.topic.current_type()).flatten() {
            // What cannot be converted at all is reported now, and not with each message.
            (theirs != root.ty().root_info()?.description)
                .then(|| Plan::new(&theirs, root))
                .transpose()?;
        }
        let join = |typing: Typing| Reader::new(&shared.topic, typing, wanted);
        let register =
            || if migrates { Ok(join(Typing::Migrating)?) } else { with_type(root, None, join) };
        let reader = shared.copies.subscribe(domain.id(), register)?;
        let (align, domain) = (root.align(), domain.id());
        Ok(Self {
            reader,
            last_segment: Mutex::default(),
            root,
            align,
            migrates,
            keys: order::Reader::of(root),
            domain,
            host,
            device,
            shared,
        })
    }

    /// Its messages may outlast this.
    pub fn close(&self) {
        self.shared.copies.unsubscribe(&self.shared.topic, &self.reader);
        self.host.forget_custom_allocator();
        self.device.iter().for_each(|(store, _)| store.forget_custom_allocator());
    }

    pub fn dropped(&self) -> u64 {
        let _turn = locked(&self.last_segment);
        self.reader.dropped()
    }

    /// With its number. `None` if the deadline passes.
    #[inline]
    pub fn take(self: &Arc<Self>, deadline: &mut Deadline) -> Result<Option<(u64, Message)>> {
        loop {
            if let Some((Pinned { sequence, stamp, .. }, hold)) = self.try_take()? {
                return Ok(Some((
                    sequence,
                    Message { hold, time: stamp.time, subscriber: self.clone() },
                )));
            }
            if !self.reader.wait(deadline) {
                return Ok(None);
            }
        }
    }

    #[inline]
    fn try_take(&self) -> Result<Option<(Pinned, Hold)>> {
        let Some(next) = self.reader.peek() else { return Ok(None) };
        let mut last = locked(&self.last_segment);
        if let Some(start) = last.address_of(next) {
            first_lines(Address(start)).for_each(prefetch);
        }
        while let Some(message) = HeldMessage::next(&self.reader) {
            let (pinned, held) = (message.pinned(), self.hold(&message, &mut last));
            // One that has only found no room stays in the queue, for when the user has made some.
            let stays = |error: &Error| matches!(error.code(), Code::PoolFull | Code::OutOfMemory);
            if !held.as_ref().is_err_and(stays) {
                self.reader.advance(pinned, matches!(held, Ok(Some(_))));
            }
            if !matches!(held, Ok(Some(Hold::InPlace(..)))) {
                message.release();
            }
            self.shared.copies.trim(&self.shared.topic);
            if let Some(hold) = held? {
                return Ok(Some((pinned, hold)));
            }
        }
        Ok(None)
    }

    #[inline]
    fn image<'a>(&self, bytes: &'a [u8], is_untrusted: bool) -> Result<Image<'a>> {
        let image = Image::new(bytes)?;
        // Its publisher has validated it by its own schema. A fingerprint can be forged, and only
        // this program knows its classes.
        if is_untrusted
            && (image.header.classes > 0
                || image.schema() != self.root.ty().root_info()?.description)
        {
            validate(&image, self.root, Trust::None, "set `migrate` in the subscriber's options")?;
        }
        if image.header.fingerprint != self.root.fingerprint()
            && stored::check_other_fingerprint(&image, self.root).is_err()
        {
            return Err(Refusal::damaged("its type is not its topic's").into());
        }
        Ok(image)
    }

    /// `None` if it was dropped meanwhile.
    #[inline]
    fn hold(&self, message: &HeldMessage, last: &mut LastSegment) -> Result<Option<Hold>> {
        let (pinned, bytes) = (message.pinned(), message.bytes(last)?);
        if self.migrates
            && let Some(hold) = self.migrated(bytes, pinned)?
        {
            return Ok(Some(hold));
        }
        let image = bytes.map(|bytes| self.image(bytes, pinned.stamp.is_untrusted)).transpose()?;
        if let Some(image @ Image { header, bytes, .. }) =
            image.as_ref().filter(|_| self.device.is_none())
        {
            let start = Address::of(bytes.as_ptr());
            // Vtable pointers differ between processes, a shared_ptr's count is written to, and so is
            // the room of a rebuilt object.
            if header.base == start.0 as u64
                && header.classes == 0
                && start.0 & (self.align - 1) == 0
                && order::check(image, self.keys).is_ok()
            {
                return Ok(Some(Hold::InPlace(pinned.token, start)));
            }
        }
        let Some(slots) = self.shared.copies.slots(&self.reader, pinned, self.domain) else {
            return Ok(None);
        };
        slots
            .own
            .get_or_make(|| self.copy(image.as_ref(), &slots))
            .map(|replica| Some(Hold::Copied(replica)))
    }

    /// `None` if it has this subscriber's type, or was dropped meanwhile.
    #[inline(never)]
    fn migrated(&self, bytes: Option<&[u8]>, pinned: Pinned) -> Result<Option<Hold>> {
        let mut downloaded = None;
        let image = match bytes {
            Some(bytes) => Image::new(bytes)?,
            None => {
                let slots = self.shared.copies.slots(&self.reader, pinned, self.domain);
                let origin = slots.as_ref().and_then(|own| own.origin.as_deref()?.on_device());
                let is_other =
                    |own: &&DeviceSnapshot| own.header().fingerprint != self.root.fingerprint();
                let Some(origin) = origin.filter(is_other) else { return Ok(None) };
                let Replica::Host(lease) =
                    downloaded.insert(self.host.download(origin, self.align)?)
                else {
                    return Ok(None);
                };
                lease.image()?
            }
        };
        let is_plainly_own = (image.header.fingerprint, image.header.blocks, image.header.classes)
            == (self.root.fingerprint(), 1, 0);
        let Some(plan) =
            (!is_plainly_own).then(|| Plan::if_needed(&image, self.root)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let trust = if pinned.stamp.is_untrusted { Trust::None } else { Trust::Sender };
        let buffer =
            plan.apply(&image, self.root, Options { max_size: None, trust, migrates: true })?;
        let private = self.host.copy(&buffer.image()?, self.root)?;
        self.shared.topic.count(if self.device.is_some() {
            Count::Copies
        } else {
            Count::PrivateCopies
        });
        Ok(Some(Hold::Migrated(Box::new(match &self.device {
            Some((store, accepted)) => store.upload(&private.image()?, *accepted)?,
            None => {
                changes::list(private.start(), plan.changes.clone());
                Replica::Host(private)
            }
        }))))
    }

    /// Makes this domain's copy, from shared memory if the message is there.
    #[inline(never)]
    fn copy(&self, image: Option<&Image>, slots: &Slots) -> Result<Replica> {
        let lost = || Error::internal("a message lies nowhere");
        let counted = |what, made: Result<Replica>| made.inspect(|_| self.shared.topic.count(what));
        let download = || {
            let origin = slots.origin.as_deref().and_then(Replica::on_device).ok_or_else(lost)?;
            counted(Count::Copies, self.host.download(origin, self.align))
        };
        let private = |image| self.host.copy(image, self.root);
        match (&self.device, image) {
            (None, Some(image)) => counted(Count::PrivateCopies, private(image).map(Replica::Host)),
            (None, None) => download(),
            (Some((store, accepted)), Some(image)) => {
                // A device gets the keys in this process's order.
                let mended =
                    order::check(image, self.keys).is_err().then(|| private(image)).transpose()?;
                let mended = mended.as_ref().map(Lease::image).transpose()?;
                counted(Count::Copies, store.upload(mended.as_ref().unwrap_or(image), *accepted))
            }
            (Some((store, accepted)), None) => {
                match &*slots.host.as_ref().ok_or_else(lost)?.get_or_make(download)? {
                    Replica::Host(lease) => {
                        counted(Count::Copies, store.upload(&lease.image()?, *accepted))
                    }
                    Replica::Device { .. } => Err(lost()),
                }
            }
        }
    }
}

impl Message {
    /// Null if it is on a device.
    #[inline]
    pub fn start(&self) -> Address {
        match (&self.hold, self.replica()) {
            (Hold::InPlace(_, start), _) => *start,
            (_, Some(Replica::Host(lease))) => lease.start(),
            _ => Address::NULL,
        }
    }

    #[inline]
    fn replica(&self) -> Option<&Replica> {
        match &self.hold {
            Hold::InPlace(..) => None,
            Hold::Copied(replica) => Some(replica),
            Hold::Migrated(replica) => Some(replica),
        }
    }

    #[inline]
    pub fn on_device(&self) -> Option<&DeviceSnapshot> {
        self.replica()?.on_device()
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        races::synchronize();
        if let Hold::InPlace(token, _) = self.hold {
            self.subscriber.reader.release(token);
            // The other owner is the user's handle.
            if Arc::strong_count(&self.subscriber) <= 2 {
                self.subscriber.reader.free_if_orphaned(token);
            }
        } else if let Hold::Migrated(_) = self.hold {
            changes::forget(self.start());
        }
    }
}
