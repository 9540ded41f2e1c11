//! By itself Zenoh listens on every interface and looks for peers. This leaves it only what the user has asked for.

use crate::arguments::Arguments;
use serde_json::{Value, json};
use zenoh::{Config, config::EndPoint};

/// Room for what Zenoh sends with a message.
const OVERHEAD: u64 = 1 << 16;

fn get(config: &Config, key: &str) -> Value {
    config.get_json(key).ok().and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

pub fn config(arguments: &Arguments) -> zenoh::Result<Config> {
    let from_file = arguments.config.as_ref().map(|path| {
        Config::from_file(path).map_err(|error| {
            format!("cannot use {}: {error}; give a Zenoh configuration", path.display())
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
            text.parse::<EndPoint>()
                .is_ok_and(|own| ["tcp", "tls"].contains(&own.protocol().as_str()))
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
