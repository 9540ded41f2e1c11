//! `hetero-dc topic record`, `play` and `hz`. The suite `python` reads the files with MCAP's own reader.

use hpvm_tests::{
    Build, assert_has, fail, stderr, succeed,
    topics::{Memory, Service, finish, spawn, station, taken, wait_until},
};
use std::{fs, path::PathBuf, process::Command};

struct Studio {
    memory: Memory,
    build: Build,
    station: PathBuf,
    file: String,
}

impl Studio {
    fn new() -> Self {
        let (build, station) = station(false);
        let file = build.path("a caf\u{e9}'s run.mcap").to_str().unwrap().into();
        Self { memory: Memory::new(), build, station, file }
    }

    fn station(&self, arguments: &str) -> Command {
        let mut command = self.memory.command(&self.station);
        command.args(arguments.split(' '));
        command
    }

    fn recorder(&self, arguments: &str) -> Service {
        let recorder = Service::start(
            self.memory.topic(&["record", "-o", &self.file]).args(arguments.split(' ')),
        );
        recorder.wait_for("recording: 0 messages");
        recorder
    }

    fn play(&self, arguments: &str) -> Command {
        let mut command = self.memory.topic(&["play", &self.file]);
        command.args(arguments.split_whitespace());
        command
    }

    /// What a subscriber to `a` prints, and what the player does.
    fn replay(&self, count: usize, arguments: &str) -> (String, String) {
        let subscriber = spawn(&mut self.station(&format!("take a {count}")));
        let player = Service::start(self.play(arguments).arg("--wait-for-subscribers=1"));
        (finish(subscriber), player.finish())
    }

    fn len(&self) -> u64 {
        fs::metadata(&self.file).unwrap().len()
    }
}

#[test]
fn a_typed_subscriber_gets_from_a_replay_what_it_got_from_the_original() {
    let studio = Studio::new();
    for compression in ["none", "lz4", "zstd"] {
        let recorder = studio.recorder(&format!("a /a b -n 30 --compression {compression}"));
        let subscriber = spawn(&mut studio.station("take a 20"));
        succeed(&mut studio.station("publish a 0 20 100000 0 0 2"));
        succeed(&mut studio.station("publish b 100 10"));
        assert_has(&recorder.finish(), &["recorded 30 messages", "0 dropped"]);
        assert_eq!(studio.len() < 1_000_000, compression != "none");

        let (original, (replayed, said)) =
            (finish(subscriber), studio.replay(20, "a --original-times"));
        assert_eq!((taken(&original).0, &replayed), (Vec::from_iter(0..20), &original));
        assert_has(&replayed, &["private copies 10"]);
        assert!(said.ends_with("hetero-dc: played 20 messages\n"), "{said}");
        fs::remove_file(&studio.file).unwrap();
    }
}

#[test]
fn a_subscriber_that_migrates_reads_last_years_recording() {
    let (studio, (_build, next_year)) = (Studio::new(), station(true));
    let recorder = studio.recorder("a -n 4");
    succeed(&mut studio.station("publish a 0 4"));
    recorder.finish();

    let subscriber = spawn(studio.memory.command(&next_year).args(["take", "a", "4"]));
    succeed(&mut studio.play("--wait-for-subscribers 1"));
    assert_eq!(taken(&finish(subscriber)).0, [0, 1, 2, 3]);

    let strict =
        spawn(studio.memory.command(&next_year).args(["take", "a", "1"]).env("STRICT", "1"));
    assert_has(
        &fail(&mut studio.play("--wait-for-subscribers 1")),
        &["`Reading` has changed", "set `migrate`"],
    );
    succeed(studio.memory.command(&next_year).args(["publish", "a", "7", "1"]));
    assert_eq!(taken(&finish(strict)).0, [7]);
}

#[test]
fn a_replay_keeps_its_rate_starts_late_and_loops() {
    let studio = Studio::new();
    let recorder = studio.recorder("a");
    succeed(&mut studio.station("publish a 0 3 300000 1000"));
    assert_has(&recorder.stop(), &["recorded 3 messages"]);

    // A pause may be longer than it should, but not much shorter.
    let (numbers, times) = taken(&studio.replay(3, "--rate 0.5").0);
    assert!(numbers == [0, 1, 2] && times[2] - times[0] > 2_500_000_000, "{times:?}");
    assert_eq!(taken(&studio.replay(2, "--start 0.01 --rate inf").0).0, [1, 2]);
    assert_has(&fail(&mut studio.play("--start 1000")), &["no message to play", "[DC027]"]);

    let subscriber = spawn(&mut studio.station("take a 7"));
    let player = Service::start(&mut studio.play("--loop --rate 50 --wait-for-subscribers 1"));
    assert_eq!(taken(&finish(subscriber)).0, [0, 1, 2, 0, 1, 2, 0]);
    player.stop();
}

#[test]
fn kept_messages_are_recorded_and_kept_again_wherever_the_replay_starts() {
    let studio = Studio::new();
    let map = Service::start(&mut studio.station("publish a 0 5 300000 0 2 0"));
    map.wait_for("published");
    let recorder = studio.recorder("a b -n 4");
    succeed(&mut studio.station("publish b 0 2 3 1000"));
    recorder.finish();
    map.finish();

    assert_has(&stderr(&succeed(&mut studio.play("--start 1000"))), &["ends before --start"]);
    let waiting = Service::start(&mut studio.play("b --wait-for-subscribers 2"));
    waiting.wait_for("waiting until \"b\" has 2 subscribers");
    waiting.stop();

    let player = Service::start(&mut studio.play("--start 0.2 --rate 0.001"));
    wait_until("the kept messages", || {
        hpvm_tests::stdout(&studio.memory.topic(&["info", "a"]).output().unwrap())
            .contains("published       2")
    });
    assert_eq!(taken(&finish(spawn(&mut studio.station("take a 2")))).0, [3, 4]);
    player.stop();
}

#[test]
fn what_a_killed_recorder_has_written_can_be_played() {
    let studio = Studio::new();
    let recorder = studio.recorder("a");
    let empty = studio.len();
    succeed(&mut studio.station("publish a 0 1"));
    wait_until("a chunk", || studio.len() > empty);
    succeed(&mut studio.station("publish a 1 3 300000"));
    wait_until("the large chunks", || studio.len() > 3_600_000);
    drop(recorder);
    let (replayed, said) = studio.replay(3, "--rate inf");
    assert_eq!(taken(&replayed).0, [0, 1, 2]);
    assert_has(&said, &["warning", "did not finish it", "[DC027]"]);
}

#[test]
fn a_full_disk_is_an_error_and_spares_all_but_the_last_chunk() {
    let studio = Studio::new();
    // The topic's file is there first, since the limit would count it too.
    let publisher = Service::start(&mut studio.station("publish a 0 8 300000 0 8 0"));
    publisher.wait_for("published");
    let holder = Service::start(&mut studio.memory.topic(&["hz", "a"]));
    studio.memory.wait_for_subscribers("a", 1);
    let record = studio.memory.topic(&["record", "a", "-o", &studio.file]);
    let mut limited = studio.memory.command("bash".as_ref());
    limited
        .args(["-c", "ulimit -f 4000; exec \"$@\"", "-"])
        .arg(record.get_program())
        .args(record.get_args());
    assert_has(&fail(&mut limited), &["cannot write", "all but the last chunk"]);
    publisher.finish();
    holder.stop();
    let (replayed, said) = studio.replay(3, "--rate inf");
    assert_eq!(taken(&replayed).0, [0, 1, 2]);
    assert_has(&said, &["played 3 messages", "did not finish it"]);

    let mut full = studio.memory.topic(&["record", "a", "-o", "/dev/full"]);
    assert_has(&fail(&mut full), &["cannot write /dev/full", "No space left"]);
}

#[test]
fn drops_are_counted_and_holding_back_has_none() {
    let studio = Studio::new();
    let recorder = studio.recorder("a --depth 4");
    recorder.signal("STOP");
    let state = format!("/proc/{}/task", recorder.id());
    let is_stopped =
        |task: fs::DirEntry| fs::read_to_string(task.path().join("stat")).unwrap().contains(") T ");
    wait_until("the stop", || fs::read_dir(&state).unwrap().flatten().all(is_stopped));
    succeed(&mut studio.station("publish a 0 50"));
    recorder.signal("CONT");
    assert_has(
        &recorder.stop(),
        &["recorded 4 messages", "46 dropped", "46 messages of \"a\" came too fast"],
    );
    assert_eq!(taken(&studio.replay(4, "").0).0, [46, 47, 48, 49]);

    fs::remove_file(&studio.file).unwrap();
    let recorder = studio.recorder("a --depth 2 --hold-back");
    succeed(&mut studio.station("publish a 0 5000"));
    assert_has(&recorder.stop(), &["recorded 5000 messages", "0 dropped"]);
    assert_eq!(taken(&studio.replay(5000, "--rate inf").0).0, Vec::from_iter(0..5000));
}

#[test]
fn bad_input_is_named_and_no_file_is_replaced() {
    let studio = Studio::new();
    assert_has(&fail(&mut studio.play("")), &["cannot read", "No such file"]);
    let recorder = studio.recorder("a typo -n 2 --encoding json");
    succeed(&mut studio.station("publish a 0 2"));
    assert_has(&recorder.finish(), &["warning: no message of \"typo\""]);
    assert_has(
        &fail(hpvm_tests::hetero_dc().args(["inspect", &studio.file])),
        &["are a recording"],
    );
    assert_has(&fail(&mut studio.play("")), &["encoding `json`", "without --encoding"]);

    let before = fs::read(&studio.file).unwrap();
    assert_has(
        &fail(&mut studio.memory.topic(&["record", "a", "-o", &studio.file])),
        &["never replaces a file"],
    );
    assert_eq!(fs::read(&studio.file).unwrap(), before);
    let other = studio.build.path("other.mcap");
    assert_has(
        &fail(studio.memory.topic(&["record", "a b", "-o"]).arg(&other)),
        &["cannot be a topic's name"],
    );
    assert!(!other.exists());
    assert_has(&fail(&mut studio.play("b")), &["no topic \"b\"", "that it has: a"]);
    for (flag, remedy) in [("--rate=0", "above zero"), ("--start=-1", "not negative")] {
        assert_has(&stderr(&hpvm_tests::run(&mut studio.play(flag))), &["invalid value", remedy]);
    }
    for text in ["", "this is some text, and no recording"] {
        fs::write(&studio.file, text).unwrap();
        assert_has(&fail(&mut studio.play("")), &["not an MCAP file"]);
    }
}

#[test]
fn no_damage_to_a_recording_crashes_the_player() {
    let studio = Studio::new();
    let recorder = studio.recorder("a -n 3");
    succeed(&mut studio.station("publish a 0 3"));
    recorder.finish();
    let (whole, mut random, mut refused) =
        (fs::read(&studio.file).unwrap(), fastrand::Rng::with_seed(1), 0);
    for round in 0..300 {
        let (mut bytes, at) = (whole.clone(), random.usize(..whole.len()));
        if round % 4 == 0 {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 1 << random.u8(..8)
        }
        fs::write(&studio.file, bytes).unwrap();
        let output = studio.play("--rate inf").output().unwrap();
        assert!(matches!(output.status.code(), Some(0 | 1)), "round {round}: {}", stderr(&output));
        refused += usize::from(!output.status.success());
    }
    assert!(refused > 150, "{refused}");
}

#[test]
fn hz_goes_by_the_messages_own_times() {
    let studio = Studio::new();
    let subscriber = spawn(&mut studio.station("take a 3"));
    let meter = spawn(&mut studio.memory.topic(&["hz", "a", "-n", "3"]));
    succeed(&mut studio.station("publish a 0 3 250000 20 0 2"));
    let (times, printed) = (taken(&finish(subscriber)).1, finish(meter));
    // A report may come between the second message and the third.
    let last = if printed.contains("; 2 new") { 2 } else { 1 };
    let rate = last as f64 * 1e9 / (times[last] - times[0]) as f64;
    assert!(printed.starts_with(&format!("{rate:.2} Hz, 1.02 MB each, ")), "{printed}");
}
