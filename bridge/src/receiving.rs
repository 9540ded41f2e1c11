//! From the network to a topic. A message is published on Zenoh's own thread if the topic has room for it at once.
//! Otherwise it waits for this topic's thread, so that one slow subscriber does not stop the other topics.

use crate::{
    arguments::Rules,
    batch::{Envelope, Incoming},
    log::{Event, Log},
    wire::{acknowledge, ask, messages_key, receiver_key, sender_key},
};
use hpvm_messages::Feed;
use hpvm_topic::{Deadline, MAX_KEPT, Stamp, Topic, now};
use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{
            AtomicBool, AtomicUsize,
            Ordering::{Acquire, Relaxed, Release},
        },
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};
use zenoh::{
    Session, Wait,
    sample::{Locality, Sample, SampleKind},
};

const PAUSE: Duration = Duration::from_millis(50);
/// After so long without a message it stops being a publisher, which lets the topic take another type.
const IDLE: Duration = Duration::from_secs(5);
/// Of the samples that wait for room in the topic.
const MAX_BACKLOG: usize = 256 << 20;
const MAX_ORIGINS: usize = 1024;

struct Receiver {
    topic: Arc<Topic>,
    rules: Rules,
    log: Arc<Log>,
    /// The latest number from each machine.
    numbers: Mutex<HashMap<u64, u64>>,
    /// With the time of its last message.
    feed: Mutex<(Feed, Instant)>,
    backlog: mpsc::Sender<Incoming>,
    backlog_bytes: AtomicUsize,
    is_over: AtomicBool,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Receiver {
    /// False for one that has been here: through a second bridge, or as a kept message after a reconnection.
    fn is_new(&self, numbers: &mut HashMap<u64, u64>, envelope: &Envelope) -> bool {
        let (Envelope { origin, number, previous, .. }, last) =
            (*envelope, numbers.get(&envelope.origin).copied());
        if origin == 0 {
            return true;
        }
        if origin == self.topic.identity() || last >= Some(number) {
            return false;
        }
        if last.is_some_and(|last| last < previous) {
            let why = "messages seem to be missing; there was no connection, or they were dropped or too large";
            self.log.warn(Event::Gap, 1, why);
        }
        if last.is_none() && numbers.len() >= MAX_ORIGINS {
            numbers.clear();
        }
        numbers.insert(origin, number);
        true
    }

    fn is_small_enough(&self, Envelope { size, .. }: &Envelope) -> bool {
        let fits = *size <= self.rules.max_size;
        if !fits {
            let why = format_args!("a message of {size} bytes was refused; raise --max-size");
            self.log.warn(Event::Refused, 1, why);
        }
        fits
    }

    /// False if some of them have to wait.
    fn publish(&self, batch: &mut Incoming, limit: Duration) -> bool {
        let ((feed, last_used), deadline) = (&mut *locked(&self.feed), &mut Deadline::after(limit));
        *last_used = Instant::now();
        batch.publish_while(|pieces, envelope| {
            let time = if envelope.time == 0 { now() } else { envelope.time };
            let keep_last = envelope.keep_last.min(MAX_KEPT as u64) as u16;
            let stamp = Stamp { time, is_remote: true, keep_last, ..Stamp::default() };
            match feed.publish(pieces, stamp, deadline) {
                Ok(false) => return false,
                Ok(true) => _ = self.log.count(Event::Received, 1),
                Err(error) => {
                    self.log.warn(Event::Refused, 1, format_args!("a message was refused: {error}"))
                }
            }
            true
        })
    }

    fn accept(&self, sample: &Sample) {
        let Some(mut batch) = Incoming::read(sample) else {
            let why = "a message was refused: its attachment is not a bridge's";
            return self.log.warn(Event::Refused, 1, why);
        };
        // It is held to the end, so that the messages keep their order.
        let mut numbers = locked(&self.numbers);
        batch
            .messages
            .retain(|(_, own)| self.is_new(&mut numbers, own) && self.is_small_enough(own));
        if batch.messages.is_empty()
            || (self.backlog_bytes.load(Acquire) == 0 && self.publish(&mut batch, Duration::ZERO))
        {
            return;
        }
        let is_full = || self.backlog_bytes.load(Relaxed) >= MAX_BACKLOG;
        if self.rules.hold_back && is_full() {
            let why = "a subscriber that holds back is too slow, so the bridge has stopped reading; \
                       if that lasts 5 seconds, the connection ends and the messages under way are lost; \
                       see `hetero-dc topic info`";
            self.log.warn(Event::Stall, 1, why);
        }
        while is_full() {
            if !self.rules.hold_back || self.is_over.load(Relaxed) {
                let why = "a subscriber that holds back is too slow, so messages were dropped; see `hetero-dc topic info`";
                return self.log.warn(Event::Dropped, batch.messages.len() as u64, why);
            }
            thread::sleep(Duration::from_millis(1));
        }
        self.backlog_bytes.fetch_add(batch.pinned_bytes(), Relaxed);
        let _ = self.backlog.send(batch);
    }

    fn work_off(&self, backlog: &mpsc::Receiver<Incoming>, is_stopped: &AtomicBool) {
        while !is_stopped.load(Relaxed) {
            if let Ok(mut batch) = backlog.recv_timeout(4 * PAUSE) {
                while !self.publish(&mut batch, PAUSE) {
                    if is_stopped.load(Relaxed) {
                        self.log.count(Event::Dropped, batch.messages.len() as u64);
                        return;
                    }
                }
                self.backlog_bytes.fetch_sub(batch.pinned_bytes(), Release);
            } else if let (feed, last_used) = &mut *locked(&self.feed)
                && last_used.elapsed() >= IDLE
            {
                feed.rest();
            }
        }
    }
}

pub fn run(
    session: &Session,
    topic: &Arc<Topic>,
    rules: &Rules,
    log: &Arc<Log>,
    is_stopped: &AtomicBool,
) -> zenoh::Result<()> {
    let (backlog, waiting) = mpsc::channel();
    let receiver = Arc::new(Receiver {
        topic: topic.clone(),
        rules: *rules,
        log: log.clone(),
        numbers: Mutex::default(),
        feed: (Feed::new(topic, rules.trusted), Instant::now()).into(),
        backlog,
        backlog_bytes: 0.into(),
        is_over: false.into(),
    });
    let own = receiver.clone();
    let messages =
        session.declare_subscriber(messages_key(&topic.name)).allowed_origin(Locality::Remote);
    let _messages = messages.callback(move |sample| own.accept(&sample)).wait()?;
    let presence =
        session.declare_queryable(receiver_key(&topic.name)).allowed_origin(Locality::Remote);
    let _presence = presence.callback(|query| _ = acknowledge(&query)).wait()?;
    let senders = session
        .liveliness()
        .declare_subscriber(sender_key("*", &topic.name))
        .history(true)
        .wait()?;
    let own_key = sender_key(session.zid(), &topic.name);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_stopped.load(Relaxed) {
                let Ok(Some(sender)) = senders.recv_timeout(4 * PAUSE) else { continue };
                let key = sender.key_expr().as_str();
                match sender.kind() {
                    _ if key == own_key => {}
                    SampleKind::Delete => log.say("a bridge that sent it has gone"),
                    SampleKind::Put => {
                        match ask(session, key, is_stopped, |kept| receiver.accept(&kept)) {
                            Ok(true) => log.say("receiving, from a bridge that sends it"),
                            _ => log.say("a bridge that sends it does not answer"),
                        }
                    }
                }
            }
        });
        receiver.work_off(&waiting, is_stopped);
    });
    receiver.is_over.store(true, Relaxed);
    log.count(Event::Dropped, waiting.try_iter().map(|own| own.messages.len() as u64).sum());
    Ok(())
}
