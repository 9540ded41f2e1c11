//! Topics between real processes. `topic/tests/protocol.rs` has the queue's protocol, and `tests/cuda`
//! runs `domains.cc` on the mock CUDA driver. `KILLS` and `SEED` change the soak test.

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, fail, hetero_dc, needs, say_skipped, stdout,
    succeed,
    topics::{Memory, finish, spawn, with_ros_messages},
};
use std::{
    env, fs,
    io::{BufRead, BufReader},
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

fn source(name: &str) -> PathBuf {
    checkout().join("tests/topics").join(name)
}

fn bundle(build: &Build, source: &Path) -> PathBuf {
    let mut kernel = hetero_dc();
    kernel.arg("kernel").arg(source).args(["--target", "spir64", "-o"]).arg(build.path("k.bundle"));
    build.step(kernel.arg("--").args(&build.flags));
    build.path("k.bundle")
}

static TALK: LazyLock<PathBuf> = LazyLock::new(|| {
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("talk");
    let build = Build::new(GCC, Flow::InPlace, "dclib").for_c();
    fs::copy(build.program(&[source("talk.c")]), &kept).unwrap();
    kept
});

#[test]
fn messages_are_delivered_dropped_held_and_freed() {
    needs!("sanitizers");
    let build = Build::new(CLANG, Flow::Source, "dclib")
        .with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    succeed(&mut Memory::new().command(&build.program(&[source("queues.cc")])));
}

#[test]
fn thread_sanitizer_sees_the_order_that_a_topic_keeps() {
    needs!("sanitizers");
    let build = Build::new(CLANG, Flow::Source, "dclib").with(["-fsanitize=thread"]);
    succeed(&mut Memory::new().command(&build.program(&[source("threads.cc")])));
}

#[test]
fn each_allocator_keeps_to_its_limits() {
    let build = Build::new(GCC, Flow::InPlace, "dclib").with(["-fno-exceptions", "-fno-rtti"]);
    succeed(&mut Memory::new().command(&build.program(&[source("allocators.cc")])));
}

#[test]
fn a_group_shares_a_topic_between_its_users() {
    let memory = Memory::new();
    if fs::metadata(&memory.folder).unwrap().uid() != 0 {
        return say_skipped("only root can act as two users");
    }
    let build = Build::new(GCC, Flow::Source, "dclib");
    succeed(&mut memory.command(&build.program(&[source("groups.cc")])));
}

#[test]
fn each_domain_gets_one_copy_also_when_subscribers_race() {
    needs!("clang-15", "pocl-icd");
    let (build, source) = (Build::new(GCC, Flow::Source, "dclib"), source("domains.cc"));
    let bundle = bundle(&build, &source);
    succeed(Memory::new().command(&build.program(&[source])).arg(bundle).arg("opencl"));
}

#[test]
fn endpoints_change_their_type_one_at_a_time() {
    needs!("pocl-icd");
    let build = Build::new(GCC, Flow::Source, "dclib");
    succeed(&mut Memory::new().command(&build.program(&[source("upgrade.cc")])));
}

#[test]
fn a_thousand_kills_leave_nothing_torn_leaked_or_stuck() {
    let build = Build::new(GCC, Flow::Source, "dclib").with(["-O1"]);
    let settings = [("KILLS", "1000"), ("SEED", "1")]
        .map(|(name, usual)| env::var(name).unwrap_or(usual.into()));
    let output =
        succeed(Memory::new().command(&build.program(&[source("soak.cc")])).args(settings));
    print!("{}", stdout(&output));
}

#[test]
fn a_camera_a_filter_with_a_kernel_and_a_viewer_work_together() {
    needs!("clang-15", "pocl-icd");
    let (build, memory) = (Build::new(GCC, Flow::Source, "dclib"), Memory::new());
    let sources = ["camera.cc", "filter.cc", "viewer.cc"]
        .map(|name| checkout().join("examples/camera").join(name));
    let bundle = bundle(&build, &sources[1]);
    let [camera, filter, viewer] = sources.map(|source| build.program(&[source]));
    let (camera, filter) = (
        spawn(&mut memory.command(&camera)),
        spawn(memory.command(&filter).args([&*bundle, "opencl".as_ref()])),
    );
    let seen = finish(spawn(&mut memory.command(&viewer)));
    assert_eq!(seen, "viewer: 30 frames are right, and 0 were dropped\n");
    assert_has(&finish(filter), &["30 copies to the device and 30 from it"]);
    finish(camera);
}

#[test]
fn c_has_the_same_calls_and_its_private_files_go_at_exit() {
    let paths = stdout(&succeed(Command::new(&*TALK).arg("check").env_remove("HPVM_TOPIC_DIR")));
    assert_eq!(paths.lines().filter(|path| !Path::new(path).exists()).count(), 2, "{paths}");
}

#[test]
fn echo_prints_messages_of_a_type_that_it_has_never_seen() {
    let memory = Memory::new();
    let echoed = |arguments: &[&str]| {
        let echo = spawn(memory.topic(&["echo", "/lidar/scan", "-n", "2"]).args(arguments));
        succeed(memory.command(&TALK).arg("publish"));
        finish(echo)
    };
    assert_has(&echoed(&[]), &["message 0\n", "message 1\n", "2.5, 2.5", "\"front\""]);
    let json = echoed(&["--format", "json"]);
    let lines: Vec<serde_json::Value> =
        json.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        (lines.len(), &lines[1]["sequence"], &lines[1]["value"]["count"]),
        (2, &1.into(), &2.into())
    );

    let mut echo = spawn(&mut memory.topic(&["echo", "absent"]));
    let waiting = BufReader::new(echo.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_has(&waiting, &["waiting for a publisher"]);
    succeed(Command::new("sh").args(["-c", &format!("kill -INT {}", echo.id())]));
    finish(echo);
}

#[test]
fn list_info_and_clean_tell_the_living_from_the_dead() {
    let memory = Memory::new();
    let shown = |arguments: &[&str]| {
        let text = stdout(&succeed(&mut memory.topic(arguments)));
        text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    };
    let mut holders = [(); 2].map(|()| {
        let mut child = spawn(memory.command(&TALK).arg("hold"));
        BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        child
    });
    assert_has(&shown(&["list"]), &["\nlidar/scan 2 2 6 ", " Scan\n"]);
    let subscriber = format!(
        "subscriber process {}, host, depth 2, drops the oldest, 2 waiting, 4 dropped\n",
        holders[0].id()
    );
    assert_has(&shown(&["info", "lidar/scan"]), &["type Scan\n", "segments 2\n", &subscriber]);

    let mut kill =
        |index: usize| holders[index].kill().and_then(|()| holders[index].wait()).unwrap();
    kill(0);
    assert_eq!((shown(&["clean"]), memory.files().len()), (String::new(), 2));
    assert_has(&shown(&["info", "lidar/scan"]), &["segments 1\n", "2 waiting, 1 dropped"]);
    kill(1);
    assert_has(&shown(&["list"]), &["lidar/scan 0 0 0 ", "(stale)"]);
    let file = memory.files().into_iter().find(|path| path.is_file()).unwrap();
    assert_eq!((shown(&["clean"]), memory.files().len()), ("removed lidar/scan\n".into(), 0));
    assert_has(&fail(&mut memory.topic(&["info", "lidar/scan"])), &["no topic", "[DC021]"]);
    assert_has(&fail(&mut memory.topic(&["echo", "a b"])), &["cannot be a topic's name", "help:"]);

    for (mode, cause) in [(0o644, "not a private file of yours"), (0o600, "is not a topic")] {
        fs::write(&file, "the user's own").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(mode)).unwrap();
        for command in ["echo", "clean"] {
            assert_has(&fail(&mut memory.topic(&[command, "lidar/scan"])), &[cause]);
        }
        assert_eq!(fs::read_to_string(&file).unwrap(), "the user's own");
    }
    fs::remove_file(file).unwrap();
}

#[test]
fn a_late_subscriber_gets_the_kept_messages_with_their_times() {
    needs!("sanitizers");
    let build = Build::new(CLANG, Flow::Source, "dclib")
        .with(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    succeed(&mut Memory::new().command(&build.program(&[source("kept.cc")])));
}

#[test]
fn a_stopped_process_with_the_lock_makes_no_call_outlast_its_timeout() {
    let build = Build::new(GCC, Flow::Source, "dclib").with(["-pthread"]);
    succeed(&mut Memory::new().command(&build.program(&[source("stopped.cc")])));
}

#[test]
fn the_messages_of_ros_2s_generator_travel_unchanged() {
    needs!("rosidl");
    let (memory, cxx, mut c) = (Memory::new(), with_ros_messages(), with_ros_messages().for_c());
    c.libraries.extend(["-lrosidl_runtime_c".into(), "-lrcutils".into()]);
    let in_c = [source("ros/messages.c"), c.path("ros/functions.c")];
    for program in [cxx.program(&[source("ros/messages.cc")]), c.program(&in_c)] {
        let subscriber = spawn(memory.command(&program).arg("take"));
        let echo = spawn(&mut memory.topic(&["echo", "cloud", "-n", "1"]));
        let published = succeed(memory.command(&program).arg("publish").env("HPVM_AUDIT", "1"));
        assert_eq!(hpvm_tests::stderr(&published), "");
        finish(subscriber);
        assert_has(&finish(echo), &["point_step: 12", "fields: "]);
    }
}
