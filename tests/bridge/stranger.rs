//! `stranger ENDPOINT NAME FILE...`: a Zenoh program that is no bridge, and sends each file as a sample.
//! `FILE.attachment`, if there is one, goes with it.

use std::{env, fs, thread, time::Duration};
use zenoh::{Config, Wait, qos::CongestionControl};

fn main() -> zenoh::Result<()> {
    let arguments: Vec<_> = env::args().collect();
    let config = format!(
        "{{mode: 'client', scouting: {{multicast: {{enabled: false}}}}, connect: {{endpoints: ['{}'], timeout_ms: 30000}}}}",
        arguments[1]
    );
    let session = zenoh::open(Config::from_json5(&config)?).wait()?;
    let publisher = session.declare_publisher(format!("hpvm/topic/{}", arguments[2]));
    let publisher = publisher.congestion_control(CongestionControl::Block).wait()?;
    while !publisher.matching_status().wait()?.matching() {
        thread::sleep(Duration::from_millis(10));
    }
    for file in &arguments[3..] {
        let attachment = fs::read(format!("{file}.attachment")).ok();
        publisher.put(fs::read(file)?).attachment(attachment).wait()?;
    }
    // It stays until its input ends, so that nothing is lost with its connection.
    std::io::read_to_string(std::io::stdin())?;
    session.close().wait()
}
