//! The messages of one Zenoh sample. Its payload has their snapshots, and its attachment their envelopes.
//!
//! A sample costs more than a small message does, so those that wait at the same time share one.

use bytemuck::{Pod, Zeroable};
use std::{collections::VecDeque, mem::take};
use zenoh::{bytes::ZBytes, sample::Sample};

const ZENOH_BUFFER: usize = 64 << 10;
/// Of a sample with several messages. With their envelopes it fits in one of Zenoh's buffers.
const MAX_SHARED: usize = 40 << 10;
/// It bounds what another program's sample costs.
const MAX_MESSAGES: usize = 512;

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Envelope {
    /// Of its snapshot.
    pub size: u64,
    /// The identity of the topic on the machine where it was published. Zero is none.
    pub origin: u64,
    /// One more than its number there.
    pub number: u64,
    /// That of the last message before it that its bridge has sent or has missed, or zero.
    pub previous: u64,
    /// Nanoseconds since 1970.
    pub time: u64,
    pub keep_last: u64,
}

/// Small messages that have yet to be sent.
#[derive(Default)]
pub struct Outgoing {
    snapshots: Vec<u8>,
    envelopes: Vec<Envelope>,
}

/// Messages that have arrived, and have yet to be published.
pub struct Incoming {
    payload: ZBytes,
    /// Each with where it starts in the payload.
    pub messages: VecDeque<(usize, Envelope)>,
}

pub fn attachment(envelopes: &[Envelope]) -> ZBytes {
    bytemuck::cast_slice::<_, u8>(envelopes).into()
}

impl Outgoing {
    pub fn has_room_for(&self, snapshot: &[u8]) -> bool {
        self.envelopes.len() < MAX_MESSAGES && self.snapshots.len() + snapshot.len() <= MAX_SHARED
    }

    pub fn add(&mut self, snapshot: &[u8], envelope: Envelope) {
        self.snapshots.extend_from_slice(snapshot);
        self.envelopes.push(envelope);
    }

    /// Leaves it empty. `None` if it was.
    pub fn take(&mut self) -> Option<(ZBytes, Vec<Envelope>)> {
        (!self.envelopes.is_empty())
            .then(|| (take(&mut self.snapshots).into(), take(&mut self.envelopes)))
    }
}

impl Incoming {
    /// `None` if its attachment does not describe its payload. Another Zenoh program may send one message with none.
    pub fn read(sample: &Sample) -> Option<Self> {
        let (payload, mut end) = (sample.payload().clone(), 0_usize);
        let Some(attachment) = sample.attachment().map(ZBytes::to_bytes) else {
            let only = Envelope { size: payload.len() as u64, ..Envelope::default() };
            return Some(Self { payload, messages: [(0, only)].into() });
        };
        let count = attachment.len() / size_of::<Envelope>();
        if !(1..=MAX_MESSAGES).contains(&count) {
            return None;
        }
        let mut messages = VecDeque::with_capacity(count);
        for bytes in attachment.chunks(size_of::<Envelope>()) {
            let envelope: Envelope = bytemuck::try_pod_read_unaligned(bytes).ok()?;
            messages.push_back((end, envelope));
            end = end.checked_add(envelope.size as usize)?;
        }
        (end == payload.len()).then_some(Self { payload, messages })
    }

    /// However small, it keeps one of Zenoh's buffers.
    pub fn pinned_bytes(&self) -> usize {
        self.payload.len().max(ZENOH_BUFFER)
    }

    /// Gives each message to `publish`, in pieces, and keeps those from the first for which that says no.
    pub fn publish_while(&mut self, mut publish: impl FnMut(&[&[u8]], &Envelope) -> bool) -> bool {
        let mut pieces = Vec::new();
        while let Some((start, envelope)) = self.messages.front() {
            let (mut from, mut to) = (*start, start + envelope.size as usize);
            pieces.clear();
            pieces.extend(self.payload.slices().map(|slice| {
                let piece = &slice[from.min(slice.len())..to.min(slice.len())];
                (from, to) = (from.saturating_sub(slice.len()), to.saturating_sub(slice.len()));
                piece
            }));
            if !publish(&pieces, envelope) {
                return false;
            }
            self.messages.pop_front();
        }
        true
    }
}
