//! From a topic to the network. It subscribes only while another bridge wants the messages, so that a publisher's
//! `wait_for_subscribers` waits for that.

use crate::{
    arguments::Rules,
    batch::{Envelope, Outgoing, attachment},
    log::{Event, Log},
    wire::{acknowledge, ask, messages_key, receiver_key, sender_key},
};
use hpvm_messages::{Taken, Tap, at_rest};
use hpvm_topic::{Deadline, Stamp, Topic};
use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};
use zenoh::{
    Session, Wait, bytes::ZBytes, pubsub::Publisher, qos::CongestionControl, query::Query,
    sample::Locality,
};

/// How long it goes without looking at anything but its topic.
const PAUSE: Duration = Duration::from_millis(50);

struct Sender<'a> {
    topic: &'a Arc<Topic>,
    rules: &'a Rules,
    log: &'a Log,
    publisher: Publisher<'static>,
}

/// A message as it leaves this machine.
enum Snapshot {
    InPlace(Taken),
    AtRest(Vec<u64>),
}

impl AsRef<[u8]> for Snapshot {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::InPlace(taken) => taken.as_ref(),
            Self::AtRest(words) => bytemuck::cast_slice(words),
        }
    }
}

impl From<Snapshot> for ZBytes {
    fn from(own: Snapshot) -> Self {
        bytes::Bytes::from_owner(own).into()
    }
}

/// `None` for a message that stays here.
fn pack(taken: Taken, topic: &Topic, rules: &Rules, log: &Log) -> Option<(Snapshot, Envelope)> {
    let (pinned, len) = (taken.held.pinned(), taken.as_ref().len() as u64);
    // A bridge has brought it, so every other has been offered it. That is why nothing loops.
    if pinned.stamp.is_remote {
        return None;
    }
    if len > rules.max_size {
        log.warn(
            Event::Refused,
            1,
            format_args!("a message of {len} bytes was not sent; raise --max-size on each bridge"),
        );
        return None;
    }
    let Stamp { time, keep_last, .. } = pinned.stamp;
    let envelope = Envelope {
        size: len,
        origin: topic.identity(),
        number: pinned.sequence + 1,
        previous: 0,
        time,
        keep_last: keep_last.into(),
    };
    // A borrowed message may have its publisher's own vtable pointers.
    let copy = taken.image().and_then(|image| match image.header.symbols {
        0 => Ok(None),
        _ => Ok(Some(at_rest(&image)?)),
    });
    let copy = copy
        .inspect_err(|error| {
            log.warn(Event::Refused, 1, format_args!("a message was not sent: {error}"))
        })
        .ok()?;
    Some((copy.map_or(Snapshot::InPlace(taken), Snapshot::AtRest), envelope))
}

/// For a bridge that has come later than another.
fn answer(query: &Query, topic: &Arc<Topic>, rules: &Rules, log: &Log) -> zenoh::Result<()> {
    let kept = Taken::all_kept(topic).map_err(|error| error.to_string())?;
    for (snapshot, envelope) in kept.into_iter().filter_map(|own| pack(own, topic, rules, log)) {
        query
            .reply(query.key_expr().clone(), snapshot)
            .attachment(attachment(&[envelope]))
            .wait()?;
    }
    acknowledge(query)
}

impl Sender<'_> {
    fn is_wanted(&self) -> zenoh::Result<bool> {
        Ok(self.publisher.matching_status().wait()?.matching())
    }

    fn send(&self, payload: ZBytes, envelopes: &[Envelope]) {
        let count = envelopes.len() as u64;
        match self.publisher.put(payload).attachment(attachment(envelopes)).wait() {
            Ok(()) => _ = self.log.count(Event::Sent, count),
            Err(error) => self.log.warn(Event::Dropped, count, error),
        }
    }

    fn flush(&self, batch: &mut Outgoing) {
        if let Some((payload, envelopes)) = batch.take() {
            self.send(payload, &envelopes);
        }
    }

    /// One that is too large to share a sample is sent from where it lies.
    fn add(&self, batch: &mut Outgoing, snapshot: Snapshot, envelope: Envelope) {
        if !batch.has_room_for(snapshot.as_ref()) {
            self.flush(batch);
        }
        if batch.has_room_for(snapshot.as_ref()) {
            batch.add(snapshot.as_ref(), envelope);
        } else {
            self.send(snapshot.into(), &[envelope]);
        }
    }

    fn send_while_wanted(&self, is_stopped: &AtomicBool) -> zenoh::Result<()> {
        let Self { topic, rules, log, .. } = self;
        let tap = Tap::open(topic, rules.depth, rules.hold_back)
            .map_err(|error| format!("topic \"{}\": {error}", topic.name))?;
        log.say("sending, since another bridge wants it");
        // Of the last message that it has taken, and of the last that it has sent or missed.
        let (mut seen, mut last) = (0, 0);
        let (mut looked, mut dropped, mut batch) = (Instant::now(), 0, Outgoing::default());
        // How many more were waiting when the batch began. It waits for no others.
        let mut due: Option<u64> = None;
        while !is_stopped.load(Relaxed) {
            let taken = tap.take(&mut Deadline::after(PAUSE));
            let taken =
                taken.inspect_err(|error| log.warn(Event::Refused, 1, error)).unwrap_or_default();
            if looked.elapsed() >= PAUSE {
                looked = Instant::now();
                if !self.is_wanted()? {
                    log.say("not sending, since no bridge wants it");
                    break;
                }
            }
            if let more @ 1.. = tap.reader().skipped() - dropped {
                log.warn(Event::Dropped, more, "messages came faster than they could be sent; raise --depth, or add --hold-back");
                dropped += more;
            }
            if let Some(sequence) = taken.as_ref().map(|own| own.held.pinned().sequence) {
                last = if std::mem::replace(&mut seen, sequence + 1) < sequence {
                    sequence
                } else {
                    last
                };
            }
            if let Some((snapshot, envelope)) = taken.and_then(|own| pack(own, topic, rules, log)) {
                let previous = std::mem::replace(&mut last, envelope.number);
                self.add(&mut batch, snapshot, Envelope { previous, ..envelope });
            }
            due = due.unwrap_or(u64::MAX).min(tap.reader().waiting()).checked_sub(1);
            if due.is_none() {
                self.flush(&mut batch);
            }
        }
        self.flush(&mut batch);
        tap.close();
        Ok(())
    }
}

pub fn run(
    session: &Session,
    topic: &Arc<Topic>,
    rules: &Rules,
    log: &Arc<Log>,
    is_stopped: &AtomicBool,
) -> zenoh::Result<()> {
    let publisher = session.declare_publisher(messages_key(&topic.name));
    let publisher = publisher
        .congestion_control(CongestionControl::Block)
        .allowed_destination(Locality::Remote)
        .wait()?;
    let key = sender_key(session.zid(), &topic.name);
    let queries = session.declare_queryable(&key).allowed_origin(Locality::Remote).wait()?;
    let _token = session.liveliness().declare_token(&key).wait()?;
    let sender = Sender { topic, rules, log, publisher };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_stopped.load(Relaxed) {
                if let Ok(Some(query)) = queries.recv_timeout(4 * PAUSE)
                    && let Err(error) = answer(&query, topic, rules, log)
                {
                    log.warn(
                        Event::Dropped,
                        1,
                        format_args!("the kept messages were not sent: {error}"),
                    );
                }
            }
        });
        let send = || {
            while !is_stopped.load(Relaxed) {
                if sender.is_wanted()? {
                    // Without an answer, what wants it is some other Zenoh program.
                    ask(session, &receiver_key(&topic.name), is_stopped, drop)?;
                    sender.send_while_wanted(is_stopped)?
                } else {
                    thread::sleep(PAUSE)
                }
            }
            Ok(())
        };
        let ended = send();
        is_stopped.store(true, Relaxed);
        ended
    })
}
