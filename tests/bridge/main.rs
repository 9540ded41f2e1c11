//! `hpvm-bridge`, between hosts that each test makes for itself.

use hpvm_format::header::{self, Header};
use hpvm_tests::{
    Build, assert_has, fail, needs,
    network::{Network, bridge_folder},
    succeed,
    topics::{Memory, Service, finish, spawn, station, taken},
};
use std::{collections::HashSet, fs, path::Path, process::Command};

fn on(host: &Memory, program: &Path, arguments: &str) -> Command {
    let mut command = host.command(program);
    command.args(arguments.split(' '));
    command
}

/// Publishes on one host once its bridge has subscribed, and gives what arrives on another.
fn pass(
    station: &Path,
    [from, to]: [&Memory; 2],
    first: u64,
    count: u64,
    samples: u64,
) -> Vec<u64> {
    let subscriber = spawn(&mut on(to, station, &format!("take a {count}")));
    // Its bridge may be one.
    let info = |host: &Memory| hpvm_tests::stdout(&host.topic(&["info", "a"]).output().unwrap());
    hpvm_tests::topics::wait_until("the subscriber", || {
        info(to).contains(&format!("process {}, ", subscriber.id()))
    });
    succeed(&mut on(from, station, &format!("publish a {first} {count} {samples}")));
    taken(&finish(subscriber)).0
}

#[test]
fn messages_go_both_ways_once_and_keep_their_times() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let ([left, right], bridges) = (
        [0, 1].map(|host| &network.hosts[host]),
        [0, 1].map(|host| network.bridge(host, &["a", "--hold-back"])),
    );
    assert_eq!(pass(&station, [left, right], 0, 2000, 3), Vec::from_iter(0..2000));
    assert_eq!(pass(&station, [right, left], 0, 10, 1 << 20), Vec::from_iter(0..10));

    let [near, far] = [left, right].map(|host| spawn(&mut on(host, &station, "take a 2")));
    right.wait_for_subscribers("a", 2);
    succeed(&mut on(left, &station, "publish a 0 2 3 0 0 2"));
    assert_eq!(taken(&finish(near)), taken(&finish(far)));
    let [left, right] = bridges.map(Service::stop);
    assert_has(&left, &["a: 2002 sent, 10 received, 0 dropped, 0 refused, 0 gaps"]);
    assert_has(&right, &["a: 10 sent, 2002 received, 0 dropped, 0 refused, 0 gaps"]);
}

#[test]
fn a_publisher_that_waits_for_its_bridge_loses_not_even_its_first_message() {
    let (_build, station) = station(false);
    for count in [2, 3, 2, 3, 2, 3] {
        let network = Network::of(count);
        let subscriber = spawn(&mut on(&network.hosts[count - 1], &station, "take a 3"));
        network.hosts[count - 1].wait_for_subscribers("a", 1);
        let publisher = spawn(&mut on(&network.hosts[0], &station, "publish a 0 3 3 0 1"));
        let names = |host| {
            if host == 0 {
                "--send=a"
            } else if host + 1 < count {
                "other"
            } else {
                "--receive=a"
            }
        };
        let bridges: Vec<_> = (0..count).map(|host| network.bridge(host, &[names(host)])).collect();
        assert_eq!(taken(&finish(subscriber)).0, [0, 1, 2]);
        finish(publisher);
        bridges.into_iter().for_each(|bridge| _ = bridge.stop());
    }
}

#[test]
fn a_bridge_in_the_middle_passes_on_topics_that_it_does_not_have() {
    let ((_build, station), network) = (station(false), Network::of(3));
    let bridges = [(0, "--send=a"), (1, "other"), (2, "--receive=a")]
        .map(|(host, name)| network.bridge(host, &[name]));
    assert_eq!(
        pass(&station, [&network.hosts[0], &network.hosts[2]], 0, 10, 3),
        Vec::from_iter(0..10)
    );
    assert_eq!(network.hosts[1].files().len(), 1);
    bridges.into_iter().for_each(|bridge| _ = bridge.stop());
}

#[test]
fn two_bridges_on_one_host_neither_loop_nor_repeat() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let (first, far) = (network.bridge(0, &["a"]), network.bridge(1, &["a"]));
    let second = Service::start(
        network.command(0).args(["--send=a", &format!("--connect=tcp/{}", network.address(0))]),
    );
    network.hosts[0].wait_for_subscribers("a", 2);
    let [left, right] = [0, 1].map(|host| &network.hosts[host]);
    assert_eq!(pass(&station, [left, right], 0, 10, 3), Vec::from_iter(0..10));
    assert_eq!(pass(&station, [right, left], 10, 10, 3), Vec::from_iter(10..20));
    assert_eq!(pass(&station, [left, right], 20, 1, 3), [20]);
    let [first, second, far] = [first, second, far].map(Service::stop);
    assert_has(&first, &["11 sent, 10 received"]);
    assert_has(&second, &["11 sent, 0 received"]);
    assert_has(&far, &["10 sent, 11 received"]);
}

#[test]
fn it_reconnects_after_either_end_is_killed() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let (hosts, mut bridges) = (
        [0, 1].map(|host| &network.hosts[host]),
        [0, 1].map(|host| Some(network.bridge(host, &["a"]))),
    );
    assert_eq!(pass(&station, hosts, 0, 2, 3), [0, 1]);
    for killed in [0, 1] {
        let survivor = bridges[1 - killed].take().unwrap();
        survivor.wait_for("a: sending");
        bridges[killed] = None;
        survivor.wait_for("a: not sending");
        survivor.wait_for("connections: 0");
        bridges[1 - killed] = Some(survivor);
        bridges[killed] = Some(network.bridge(killed, &["a"]));
        assert_eq!(pass(&station, hosts, 2, 2, 3), [2, 3]);
        assert_eq!(pass(&station, [hosts[1], hosts[0]], 4, 2, 3), [4, 5]);
    }
    bridges.into_iter().flatten().for_each(|bridge| _ = bridge.stop());
}

#[test]
fn what_an_outage_has_lost_is_reported() {
    let ((_build, station), network) = (station(false), Network::of(3));
    let hosts = [0, 2].map(|host| &network.hosts[host]);
    let [source, middle, sink] = [(0, "--send=a"), (1, "other"), (2, "--receive=a")]
        .map(|(host, name)| network.bridge(host, &[name]));
    assert_eq!(pass(&station, hosts, 0, 2, 3), [0, 1]);
    middle.stop();
    source.wait_for("a: not sending");
    succeed(&mut on(hosts[0], &station, "publish a 2 5 3 0 0 0"));
    let middle = network.bridge(1, &["other"]);
    assert_eq!(pass(&station, hosts, 7, 2, 3), [7, 8]);
    assert_has(
        &sink.stop(),
        &[
            "a (in)",
            "connections: 1",
            "seem to be missing",
            "4 received, 0 dropped, 0 refused, 1 gaps",
        ],
    );
    [source, middle].into_iter().for_each(|bridge| _ = bridge.stop());
}

#[test]
fn kept_messages_reach_late_bridges_and_their_late_subscribers_once() {
    let ((_build, station), network) = (station(false), Network::of(3));
    let map = Service::start(&mut on(&network.hosts[0], &station, "publish a 0 5 3 0 2 0"));
    map.wait_for("published");
    let source = network.bridge(0, &["a"]);
    let late = [1, 2].map(|host| {
        let bridge = network.bridge(host, &["a"]);
        for _ in 0..2 {
            assert_eq!(
                taken(&finish(spawn(&mut on(&network.hosts[host], &station, "take a 2")))).0,
                [3, 4]
            );
        }
        bridge
    });
    late.map(Service::stop).iter().for_each(|said| assert_has(said, &["0 sent, 2 received"]));
    source.stop();
    map.finish();
}

#[test]
fn a_subscriber_that_holds_one_topic_back_does_not_stop_another() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let (hosts, bridges) = (
        [0, 1].map(|host| &network.hosts[host]),
        [0, 1].map(|host| network.bridge(host, &["a", "slow"])),
    );
    let slow = Service::start(&mut on(hosts[1], &station, "take slow 100"));
    hosts[1].wait_for_subscribers("slow", 2);
    slow.signal("STOP");
    succeed(&mut on(hosts[0], &station, "publish slow 0 100"));
    assert_eq!(pass(&station, hosts, 0, 2, 3), [0, 1]);
    slow.signal("CONT");
    slow.finish();
    assert_has(&bridges.map(Service::stop)[1], &["slow: 0 sent, 100 received, 0 dropped"]);
}

#[test]
fn a_bridge_with_no_room_left_says_so_and_drops_or_waits() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let [near, far] = [0, 1].map(|host| &network.hosts[host]);
    // The subscriber's queue has room for 16 of these messages, and the bridge for 67.
    for (flags, warning, count, counts) in [
        (&["--receive=a"][..], "so messages were dropped", 83, "83 received, 1 dropped"),
        (&["--receive=a", "--hold-back"], "has stopped reading", 84, "84 received, 0 dropped"),
    ] {
        let slow = Service::start(&mut on(far, &station, &format!("take a {count}")));
        far.wait_for_subscribers("a", 1);
        slow.signal("STOP");
        let (source, sink) =
            (network.bridge(0, &["--send=a", "--hold-back"]), network.bridge(1, flags));
        succeed(&mut on(near, &station, "publish a 0 84 1000000"));
        sink.wait_for(warning);
        slow.signal("CONT");
        slow.finish();
        assert_has(&sink.stop(), &[counts]);
        assert_has(&source.stop(), &["84 sent"]);
    }
}

#[test]
fn small_and_large_messages_that_have_waited_keep_their_order() {
    let ((_build, station), network) = (station(false), Network::of(2));
    let [near, far] = [0, 1].map(|host| &network.hosts[host]);
    let subscriber = spawn(&mut on(far, &station, "take a 1204"));
    far.wait_for_subscribers("a", 1);
    let [source, sink] =
        [(0, "--send=a"), (1, "--receive=a")].map(|(host, name)| network.bridge(host, &[name]));
    source.wait_for("a: sending");
    source.signal("STOP");
    for arguments in ["0 600 3", "600 2 20000", "602 1 3", "603 3 5000", "606 598 3"] {
        succeed(&mut on(near, &station, &format!("publish a {arguments}")));
    }
    source.signal("CONT");
    assert_eq!(taken(&finish(subscriber)).0, Vec::from_iter(0..1204));
    assert_has(&source.stop(), &["1204 sent"]);
    assert_has(&sink.stop(), &["1204 received, 0 dropped, 0 refused, 0 gaps"]);
}

fn saved(build: &Build, station: &Path, arguments: &[&str]) -> Vec<u8> {
    succeed(Command::new(station).arg("save").arg(build.path("saved")).args(arguments));
    fs::read(build.path("saved")).unwrap()
}

/// Sends each to the first host's bridge, as one sample.
fn stranger(build: &Build, network: &Network, payloads: &[Vec<u8>]) -> Service {
    let files =
        payloads.iter().enumerate().map(|(index, bytes)| build.write(index.to_string(), bytes));
    let mut stranger = network.hosts[1].command(&bridge_folder().join("examples/stranger"));
    Service::start(stranger.arg(format!("tcp/{}", network.address(0))).arg("a").args(files))
}

#[test]
fn each_message_of_a_sample_is_checked_and_its_attachment_must_add_up() {
    let ((build, station), network) = (station(false), Network::of(2));
    let [first, second, last] = ["0", "2", "4"].map(|own| saved(&build, &station, &[own]));
    let (large, size) = (saved(&build, &station, &["6", "30000"]), first.len() as u64);
    let envelopes = |sizes: &[u64]| -> Vec<u8> {
        sizes.iter().flat_map(|&size| [size, 0, 0, 0, 7, 0]).flat_map(u64::to_le_bytes).collect()
    };
    let samples = [
        (first.clone(), envelopes(&[size - 8])),
        (first.clone(), envelopes(&[size, 8])),
        (first.clone(), envelopes(&[u64::MAX, size + 1])),
        (first.clone(), [envelopes(&[size]), vec![0; 8]].concat()),
        (vec![0; 513], envelopes(&[1; 513])),
        (
            [&first[..], b"odd", &large, &second].concat(),
            envelopes(&[size, 3, 0, large.len() as u64, size]),
        ),
        (last, envelopes(&[size])),
    ];
    for (index, (_, attachment)) in samples.iter().enumerate() {
        build.write(format!("{index}.attachment"), attachment);
    }
    let bridge = network.bridge(0, &["--receive=a", "--max-size=100000"]);
    let subscriber = spawn(&mut on(&network.hosts[0], &station, "take a 3"));
    network.hosts[0].wait_for_subscribers("a", 1);
    let stranger = stranger(&build, &network, &samples.map(|own| own.0));
    assert_eq!(taken(&finish(subscriber)), (vec![0, 2, 4], vec![7; 3]));
    stranger.finish();
    assert_has(&bridge.stop(), &["its attachment", "3 received, 0 dropped, 8 refused"]);
}

/// Without its checksum, so that the validator has to find what is wrong.
fn altered(bytes: &[u8], change: impl FnOnce(&mut [u8], Header)) -> Vec<u8> {
    let (mut bytes, header) =
        (bytes.to_vec(), Header { flags: 0, checksum: 0, ..Header::read(bytes).unwrap() });
    bytes[..header::SIZE].copy_from_slice(header.as_bytes());
    change(&mut bytes, header);
    bytes
}

#[test]
fn nothing_that_is_damaged_too_large_or_of_another_type_reaches_a_subscriber() {
    let ((build, station), (_next, next_year), network) =
        (station(false), station(true), Network::of(2));
    let saved = |program: &Path, arguments: &[&str]| saved(&build, program, arguments);
    let good = saved(&station, &["1"]);
    let messages = [
        b"no snapshot".to_vec(),
        good[..good.len() - 8].to_vec(),
        [&good[..], &[0; 8]].concat(),
        // The length of the string.
        altered(&good, |bytes, header| bytes[header.root as usize + 18] = 1),
        saved(&next_year, &["0"]),
        saved(&station, &["0", "30000"]),
        saved(&station, &["2"]),
        altered(&good, |bytes, header| bytes[header.root as usize + 9] ^= 0x40),
        good.clone(),
    ];
    let bridge = network.bridge(0, &["a", "--max-size=100000"]);
    let send = |messages: &[Vec<u8>]| stranger(&build, &network, messages);
    let subscriber = spawn(&mut on(&network.hosts[0], &station, "take a 2"));
    network.hosts[0].wait_for_subscribers("a", 1);
    let stranger = send(&messages);
    assert_eq!(taken(&finish(subscriber)).0, [2, 1]);
    stranger.finish();

    // Only a program that has the class can tell that this vtable pointer leads to the wrong place.
    let forged = altered(&good, |bytes, header| {
        let symbols = header.parts().symbols.step_by(16);
        symbols.filter(|at| good[at + 8] != 0).for_each(|at| bytes[at + 8] += 8);
    });
    let subscriber = spawn(&mut on(&network.hosts[0], &station, "take a 1"));
    network.hosts[0].wait_for_subscribers("a", 1);
    let stranger = send(&[forged]);
    assert_has(
        &hpvm_tests::stderr(&subscriber.wait_with_output().unwrap()),
        &["the snapshot is damaged", "vtable"],
    );
    stranger.finish();
    assert_has(&bridge.stop(), &["not a snapshot", "3 received, 0 dropped, 7 refused"]);
}

/// The protocol, the state and the local address of each socket that a process has.
fn sockets(process: u32) -> Vec<String> {
    let links = fs::read_dir(format!("/proc/{process}/fd"))
        .unwrap()
        .flatten()
        .filter_map(|own| fs::read_link(own.path()).ok());
    let own: HashSet<_> = links.map(|link| link.display().to_string()).collect();
    let mut all = Vec::new();
    for protocol in ["tcp", "tcp6", "udp", "udp6", "raw", "raw6"] {
        for line in fs::read_to_string(format!("/proc/{process}/net/{protocol}"))
            .unwrap_or_default()
            .lines()
        {
            let words: Vec<_> = line.split_whitespace().collect();
            if own.contains(&format!("socket:[{}]", words[9])) {
                let state = if words[3] == "0A" { "listens" } else { "is connected" };
                all.push(format!(
                    "{protocol} {state}{}",
                    if words[1].starts_with("00000000") { " everywhere" } else { "" }
                ));
            }
        }
    }
    all.sort();
    all
}

#[test]
fn it_listens_and_connects_only_where_it_is_told_to() {
    let (network, folder) = (Network::of(2), tempfile::tempdir().unwrap());
    let config = folder.path().join("says little.json5");
    fs::write(&config, "// The lease is shorter.\n{transport: {link: {tx: {lease: 8000}}}}")
        .unwrap();
    let bridges = [
        network.bridge(0, &["a"]),
        network.bridge(1, &["a", "--config", config.to_str().unwrap()]),
    ];
    bridges.iter().for_each(|bridge| bridge.wait_for("a: sending"));
    assert_eq!(sockets(bridges[0].id()), ["tcp is connected", "tcp listens"]);
    assert_eq!(sockets(bridges[1].id()), ["tcp is connected"]);

    let refusal = |arguments: &[&str]| fail(network.command(0).args(arguments));
    assert_has(&refusal(&["a"]), &["--listen or --connect"]);
    for endpoint in ["7447", "tcp/127.0.0.1", "tcp/127.0.0.1:99999"] {
        assert_has(&refusal(&["a", "--connect", endpoint]), &["is no endpoint", "tcp/HOST:PORT"]);
    }
    assert_has(&refusal(&["a", "--config", "absent.json5"]), &["cannot use absent.json5"]);
    let taken = format!("--listen=tcp/{}", network.address(0));
    assert_has(&refusal(&["a*", &taken]), &["cannot be a topic's name"]);
    let in_use = refusal(&["a", &taken]);
    assert!(in_use.contains("nothing else listens") && !in_use.contains(".rs:"), "{in_use}");
    bridges.into_iter().for_each(|bridge| _ = bridge.stop());
}

#[test]
fn zenohs_configuration_gives_tls_and_keeps_strangers_out() {
    needs!("openssl");
    let ((build, station), network) = (station(false), Network::of(2));
    let host = network.address(0).split(':').next().unwrap();
    let script = format!(
        "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'; for name in ours theirs; do \
         openssl req -x509 $key -subj /CN=$name -keyout $name-ca.key -out $name-ca.pem && \
         openssl req -x509 $key -subj /CN=bridge -keyout $name.key -out $name.pem -CA $name-ca.pem -CAkey $name-ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:{host} || exit; done"
    );
    succeed(Command::new("sh").args(["-c", &script]).current_dir(&build.folder));
    let start = |host: usize, flag: &str, name: &str| {
        let config = format!(
            "{{transport: {{link: {{tls: {{root_ca_certificate: 'ours-ca.pem', enable_mtls: true, \
             {flag}_private_key: '{name}.key', {flag}_certificate: '{name}.pem'}}}}}}}}"
        );
        let (config, endpoint) = (
            build.write(format!("{flag}-{name}.json5"), config),
            format!("--{flag}=tls/{}", network.address(0)),
        );
        let mut command = network.command(host);
        let bridge = Service::start(
            command.args(["a", &endpoint, "--config"]).arg(config).current_dir(&build.folder),
        );
        bridge.wait_for("running");
        bridge
    };
    let (server, stranger) = (start(0, "listen", "ours"), start(1, "connect", "theirs"));
    let client = start(1, "connect", "ours");
    assert_eq!(
        pass(&station, [&network.hosts[0], &network.hosts[1]], 0, 5, 100_000),
        Vec::from_iter(0..5)
    );
    assert_has(&client.stop(), &["5 received"]);
    let said = stranger.stop();
    assert!(said.contains(" 0 received") && !said.contains("sending"), "{said}");
    server.stop();
}
