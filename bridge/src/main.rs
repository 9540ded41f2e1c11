//! `hpvm-bridge` passes the messages of the named topics to the bridges on other machines, and publishes theirs.
//!
//! The modules follow, lowest first, and each uses only those before it.

mod arguments;

/// Messages as Zenoh carries them.
mod batch;

/// What bridges say to each other besides the messages.
mod wire;

/// Counts and warnings.
mod log;

/// Zenoh's configuration and its connections.
mod network;

mod sending;

mod receiving;

use arguments::Arguments;
use clap::Parser;
use hpvm_topic::{Access, Name, Topic};
use log::{Log, say};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::{
    process::ExitCode,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};
use zenoh::Wait;

struct Route {
    topic: Arc<Topic>,
    log: Arc<Log>,
    sends: bool,
    receives: bool,
}

fn routes(arguments: &Arguments) -> zenoh::Result<Vec<Route>> {
    let access = if arguments.group { Access::Group } else { Access::User };
    let mut routes: Vec<Route> = Vec::new();
    for (names, sends, receives) in [
        (&arguments.names, true, true),
        (&arguments.send, true, false),
        (&arguments.receive, false, true),
    ] {
        for text in names {
            let name = Name::new(text.as_bytes(), access).map_err(|error| error.message)?;
            if let Some(known) = routes.iter_mut().find(|own| own.topic.name == name) {
                (known.sends, known.receives) = (known.sends || sends, known.receives || receives);
                continue;
            }
            let topic = Topic::join(&name, |_, _| ())
                .map_err(|error| format!("topic \"{name}\": {}", error.message))?;
            routes.push(Route {
                topic: topic.into(),
                log: Log::new(&name).into(),
                sends,
                receives,
            });
        }
    }
    Ok(routes)
}

fn run(arguments: &Arguments) -> zenoh::Result<()> {
    // The first signal lets it leave its topics cleanly. A second is for when it is stuck.
    let is_stopped = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_default(signal, is_stopped.clone())?;
        signal_hook::flag::register(signal, is_stopped.clone())?;
    }
    let (config, routes) = (network::config(arguments)?, routes(arguments)?);
    let session = zenoh::open(config).wait().map_err(|error| {
        let remedy = "check the endpoints and any --config, and that nothing else listens there";
        format!("cannot start: {}; {remedy}", network::plainly(&error))
    })?;
    let way = |own: &Route| match (own.sends, own.receives) {
        (true, true) => "both ways",
        (true, false) => "out",
        _ => "in",
    };
    let ways: Vec<_> =
        routes.iter().map(|own| format!("{} ({})", own.topic.name, way(own))).collect();
    say(format_args!("running, for {}", ways.join(", ")));
    let ended = thread::scope(|scope| {
        let (session, is_stopped, mut threads) = (&session, &*is_stopped, Vec::new());
        for Route { topic, log, sends, receives } in &routes {
            let directions = [
                sends.then_some(sending::run as fn(_, _, _, _, _) -> _),
                receives.then_some(receiving::run as _),
            ];
            for direction in directions.into_iter().flatten() {
                threads.push(scope.spawn(move || {
                    let ended: zenoh::Result<()> =
                        direction(session, topic, &arguments.rules, log, is_stopped);
                    is_stopped.store(true, Relaxed);
                    ended
                }));
            }
        }
        network::watch(session, is_stopped);
        threads.into_iter().try_for_each(|thread| {
            thread.join().unwrap_or_else(|_| Err("a thread has failed".into()))
        })
    });
    let _ = session.close().wait();
    for Route { topic, log, .. } in &routes {
        log.sum_up();
        // Zenoh's threads may still refer to it.
        topic.leave_at_exit();
    }
    ended
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    zenoh::init_log_from_env_or("error");
    match run(&arguments) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}
