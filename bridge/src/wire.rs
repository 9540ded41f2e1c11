//! The keys that bridges use, and how they ask each other.

use hpvm_topic::Name;
use std::{
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use zenoh::{
    Session, Wait,
    query::{ConsolidationMode, Query, QueryTarget},
    sample::{Locality, Sample, SampleKind},
};

/// How long a query is repeated that nothing answers.
const PATIENCE: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(20);

pub fn messages_key(name: &Name) -> String {
    format!("hpvm/topic/{name}")
}

/// A bridge that sends the topic has a liveliness token here, and answers a query with the kept messages.
pub fn sender_key(bridge: impl Display, name: &Name) -> String {
    format!("hpvm/sender/{bridge}/{name}")
}

/// A bridge that receives the topic answers a query here.
pub fn receiver_key(name: &Name) -> String {
    format!("hpvm/receiver/{name}")
}

/// Ends an answer, so that none is empty.
pub fn acknowledge(query: &Query) -> zenoh::Result<()> {
    query.reply_del(query.key_expr().clone()).wait()
}

/// Gives whether there was an answer. A router learns what a new neighbour wants a moment before it has a route there,
/// and drops what it is given in between. An answer shows that the route is ready.
pub fn ask(
    session: &Session,
    key: &str,
    is_stopped: &AtomicBool,
    mut take: impl FnMut(Sample),
) -> zenoh::Result<bool> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE && !is_stopped.load(Relaxed) {
        let query =
            session.get(key).target(QueryTarget::All).consolidation(ConsolidationMode::None);
        let (replies, mut is_answered) =
            (query.allowed_destination(Locality::Remote).wait()?, false);
        while !is_stopped.load(Relaxed)
            && let Ok(reply) = replies.recv_timeout(PAUSE)
        {
            match reply.and_then(|own| own.into_result().ok()) {
                Some(sample) if sample.kind() == SampleKind::Put => take(sample),
                other => is_answered |= other.is_some(),
            }
        }
        if is_answered {
            return Ok(true);
        }
        thread::sleep(PAUSE);
    }
    Ok(false)
}
