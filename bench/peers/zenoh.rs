//! The exchanges of `bench/bridge.cc`, between two processes that use Zenoh themselves.
//!
//! `zenoh-peer answer ENDPOINT` listens, and answers each message whose first byte is not zero.
//! `zenoh-peer ask ENDPOINT` reads lines of `SIZE ANSWER_SIZE BATCH ROUNDS`. For each it sends that many batches, waits
//! for the answer to the last message of each, and prints the median seconds of a round.

use std::{
    env, io,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};
use zenoh::{Config, Session, Wait, bytes::ZBytes, pubsub::Publisher, qos::CongestionControl};

fn publisher(session: &Session, key: &'static str) -> zenoh::Result<Publisher<'static>> {
    session.declare_publisher(key).congestion_control(CongestionControl::Block).wait()
}

/// The second word of a message has the size of its answer.
fn answer(session: &Session) -> zenoh::Result<()> {
    let answers = publisher(session, "answer")?;
    let (questions, mut reply) = (session.declare_subscriber("question").wait()?, ZBytes::new());
    while let Ok(question) = questions.recv() {
        // A program that is to use a message needs it in one piece.
        let bytes = question.payload().to_bytes();
        if bytes[0] != 0 {
            let size = usize::from_ne_bytes(bytes[8..16].try_into()?);
            reply = if reply.len() == size { reply } else { vec![0; size].into() };
            answers.put(reply.clone()).wait()?;
        }
    }
    Ok(())
}

fn ask(session: &Session) -> zenoh::Result<()> {
    let (questions, (arrive, arrivals)) = (publisher(session, "question")?, mpsc::channel());
    let _answers = session
        .declare_subscriber("answer")
        .callback(move |own| _ = arrive.send(own.payload().to_bytes().len()))
        .wait()?;
    while !questions.matching_status().wait()?.matching() {
        thread::sleep(Duration::from_millis(10));
    }
    thread::sleep(Duration::from_millis(300));
    for line in io::stdin().lines() {
        let numbers: Vec<usize> = line?.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        let [size, answer_size, batch, rounds] = numbers[..] else {
            return Err("four numbers".into());
        };
        let [silent, last] = [0, 1].map(|is_last| {
            let mut bytes = vec![is_last; size];
            bytes[8..16].copy_from_slice(&answer_size.to_ne_bytes());
            ZBytes::from(bytes)
        });
        let mut times = Vec::new();
        for _ in 0..rounds {
            let start = Instant::now();
            (1..batch).try_for_each(|_| questions.put(silent.clone()).wait())?;
            questions.put(last.clone()).wait()?;
            arrivals.recv()?;
            times.push(start.elapsed());
        }
        times.sort();
        println!("{}", times[rounds / 2].as_secs_f64());
    }
    Ok(())
}

fn main() -> zenoh::Result<()> {
    let arguments: Vec<_> = env::args().collect();
    let (answers, endpoints) = (arguments[1] == "answer", format!("['{}']", arguments[2]));
    let mut config = Config::from_json5(
        "{scouting: {multicast: {enabled: false}, gossip: {enabled: false}}, listen: {endpoints: []}}",
    )?;
    config
        .insert_json5(if answers { "listen/endpoints" } else { "connect/endpoints" }, &endpoints)?;
    let session = zenoh::open(config).wait()?;
    if answers { answer(&session) } else { ask(&session) }
}
