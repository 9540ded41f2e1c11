//! By itself Zenoh listens on every interface and looks for peers. This leaves it only what the user has asked for.

use crate::{arguments::Arguments, log::say};
use serde_json::{Value, json};
use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};
use zenoh::{Config, Session, Wait, config::EndPoint};

/// Room for what Zenoh sends with a message.
const OVERHEAD: u64 = 1 << 16;

fn get(config: &Config, key: &str) -> Value {
    config.get_json(key).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// Zenoh's errors say where in its source they were made.
pub fn plainly(error: &zenoh::Error) -> String {
    let text = error.to_string();
    let parts =
        text.split(" at /").enumerate().map(|(index, part)| match part.split_once(".rs:") {
            Some((_, rest)) if index > 0 => {
                rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.').into()
            }
            _ if index > 0 => format!(" at /{part}"),
            _ => part.to_owned(),
        });
    parts.collect()
}

/// Says how many others it is connected to whenever that changes, and after a while if there is none.
pub fn watch(session: &Session, is_stopped: &AtomicBool) {
    let (began, mut told) = (Instant::now(), None);
    while !is_stopped.load(Relaxed) {
        let count = session
            .info()
            .routers_zid()
            .wait()
            .chain(session.info().peers_zid().wait())
            .filter(|&own| own != session.zid())
            .count();
        if told != Some(count)
            && (count > 0 || told.is_some() || began.elapsed() > Duration::from_secs(2))
        {
            say(format_args!("connections: {count}"));
            told = Some(count);
        }
        thread::sleep(Duration::from_millis(200));
    }
}

pub fn config(arguments: &Arguments) -> zenoh::Result<Config> {
    let from_file = arguments.config.as_ref().map(|path| {
        Config::from_file(path).map_err(|error| {
            format!(
                "cannot use {}: {}; give a Zenoh configuration",
                path.display(),
                plainly(&error)
            )
        })
    });
    let (mut config, zenohs) = (from_file.transpose()?.unwrap_or_default(), Config::default());
    let defaults = [
        // Routers pass messages on, so the bridges need not all be connected to each other.
        ("mode", json!("router")),
        ("scouting/multicast/enabled", json!(false)),
        ("scouting/gossip/enabled", json!(false)),
        ("timestamping/enabled", json!(false)),
        ("listen/endpoints", json!([])),
        (
            "connect/retry",
            json!({"period_init_ms": 100, "period_max_ms": 1000, "period_increase_factor": 2}),
        ),
        ("transport/link/rx/max_message_size", json!(arguments.rules.max_size + OVERHEAD)),
    ];
    for (key, value) in defaults {
        if get(&config, key) == get(&zenohs, key) {
            config.insert_json5(key, &value.to_string())?;
        }
    }
    for (key, endpoints) in
        [("listen/endpoints", &arguments.listen), ("connect/endpoints", &arguments.connect)]
    {
        let is_sound = |text: &&String| {
            text.parse::<EndPoint>().is_ok_and(|own| {
                let has_port = own
                    .address()
                    .as_str()
                    .rsplit_once(':')
                    .is_some_and(|own| own.1.parse::<u16>().is_ok());
                has_port && ["tcp", "tls"].contains(&own.protocol().as_str())
            })
        };
        if let Some(text) = endpoints.iter().find(|text| !is_sound(text)) {
            return Err(
                format!("{text:?} is no endpoint; write tcp/HOST:PORT or tls/HOST:PORT").into()
            );
        }
        if !endpoints.is_empty() {
            config.insert_json5(key, &json!(endpoints).to_string())?;
        }
    }
    let is_alone =
        ["listen/endpoints", "connect/endpoints"].iter().all(|key| get(&config, key) == json!([]));
    if is_alone && get(&config, "scouting/multicast/enabled") == json!(false) {
        return Err(
            "it could meet no other bridge; give --listen or --connect, as in tcp/192.168.1.5:7447"
                .into(),
        );
    }
    Ok(config)
}
