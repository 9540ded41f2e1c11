//! The Python package. This builds the C++ programs whose snapshots it reads, and has pytest run the files beside it.

use hpvm_tests::{
    Build, CLANG, Flow, GCC, assert_has, checkout, hetero_dc, needs,
    network::Network,
    stdout, succeed, target, toolchain,
    topics::{Memory, Service, finish, spawn, station},
};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

/// The folder that `pip install ./python` has filled.
static SITE: LazyLock<PathBuf> = LazyLock::new(|| {
    let (site, maturin) = (target().join("python/site"), toolchain("HPVM_TEST_MATURIN"));
    let _ = fs::remove_dir_all(&site);
    let mut pip = Command::new(format!("{maturin}/pip"));
    pip.args(["install", "--no-build-isolation", "--no-deps", "--no-index", "--target"]).arg(&site);
    pip.env("PATH", format!("{maturin}:{}", env::var("PATH").unwrap()));
    succeed(pip.arg(checkout().join("python")).env("CARGO_TARGET_DIR", target().join("python")));
    site
});

fn python(memory: &Memory) -> Command {
    let mut command = memory.command(format!("{}/python", toolchain("HPVM_TEST_PYTHON")).as_ref());
    command.env("PYTHONPATH", &*SITE).env("PYTHONDONTWRITEBYTECODE", "1");
    command.env("HETERO_DC", hetero_dc().get_program()).env("CHECKOUT", checkout());
    command
}

/// It runs in `folder`, which has the snapshots and the programs.
fn pytest(folder: &Path, files: &[&str]) {
    let memory = Memory::new();
    let mut command = python(&memory);
    command
        .args(["-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "-W", "error"])
        .current_dir(folder);
    let output = command
        .args(files.iter().map(|name| checkout().join("tests/python").join(name)))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}{}", stdout(&output), hpvm_tests::stderr(&output));
}

fn run_in_folder(build: &Build, source: &str) {
    let program = build.program(&[checkout().join("tests").join(source)]);
    fs::copy(&program, build.path("writer")).unwrap();
    succeed(Command::new(program).current_dir(&build.folder));
}

#[test]
fn the_standard_librarys_values_are_pythons() {
    needs!("eigen", "libc++");
    for (compiler, flags) in [(GCC, None), (CLANG, Some("-stdlib=libc++"))] {
        let build =
            Build::new(compiler, Flow::Source, "dclib eigen3").with(flags).with(["-Wno-pedantic"]);
        run_in_folder(&build, "inspect/kinds.cc");
        pytest(build.folder.path(), &["test_values.py"]);
    }
}

fn with_libraries(flags: &[String], libraries: &[String]) -> Build {
    let modules = "dclib absl_flat_hash_map eigen3";
    let mut build = Build::new(GCC, Flow::Source, modules).with([
        "-DARMA_DONT_USE_WRAPPER",
        "-DARMA_DONT_USE_BLAS",
        "-DARMA_DONT_USE_LAPACK",
    ]);
    build.flags.splice(0..0, flags.iter().cloned());
    build.libraries.extend(libraries.iter().cloned().chain(["-lopencv_core".into()]));
    run_in_folder(&build, "python/arrays.cc");
    build
}

#[test]
fn arrays_and_matrices_are_numpys_and_damage_is_an_exception() {
    needs!("abseil", "armadillo", "boost", "eigen", "json", "opencv");
    let build = with_libraries(&["-isystem/usr/include/opencv4".into()], &[]);
    pytest(build.folder.path(), &["test_arrays.py", "test_damage.py", "test_json.py"]);
}

#[test]
fn so_are_those_of_eigen_5_and_opencv_5() {
    needs!("abseil", "armadillo", "boost", "eigen5", "json", "newest-opencv");
    let [eigen, opencv] = ["HPVM_TEST_EIGEN5", "HPVM_TEST_NEWEST_OPENCV"].map(toolchain);
    let flags =
        [format!("-isystem{eigen}/include/eigen3"), format!("-isystem{opencv}/include/opencv5")];
    let build =
        with_libraries(&flags, &[format!("-L{opencv}/lib"), format!("-Wl,-rpath,{opencv}/lib")]);
    pytest(build.folder.path(), &["test_arrays.py"]);
}

#[test]
fn it_takes_live_messages_and_reads_recordings() {
    let (build, program) = station(false);
    fs::copy(program, build.path("station")).unwrap();
    pytest(build.folder.path(), &["test_topics.py", "test_recordings.py", "test_package.py"]);
}

#[test]
fn the_camera_is_recorded_replayed_on_another_host_and_plotted() {
    needs!("clang-15", "pocl-icd");
    let (build, network, example) = (
        Build::new(GCC, Flow::Source, "dclib"),
        Network::of(2),
        checkout().join("examples/camera"),
    );
    let ([robot, desk], bundle, file) =
        ([0, 1].map(|host| &network.hosts[host]), build.path("k.bundle"), build.path("run.mcap"));
    let mut kernel = hetero_dc();
    build.step(
        kernel
            .arg("kernel")
            .arg(example.join("filter.cc"))
            .args(["--target", "spir64", "-o"])
            .arg(&bundle)
            .arg("--")
            .args(&build.flags),
    );
    let [camera, filter, viewer] =
        ["camera.cc", "filter.cc", "viewer.cc"].map(|name| build.program(&[example.join(name)]));

    let recorder =
        Service::start(robot.topic(&["record", "camera/filtered", "-n", "30", "-o"]).arg(&file));
    let running = [
        spawn(&mut robot.command(&camera)),
        spawn(robot.command(&filter).args([&*bundle, "opencl".as_ref()])),
    ];
    assert_has(&recorder.finish(), &["recorded 30 messages", "0 dropped"]);
    running.into_iter().for_each(|child| _ = finish(child));

    let plot = |name: &str| {
        let mut command = python(desk);
        command
            .arg(example.join("plot.py"))
            .arg(build.path(name))
            .env("MPLCONFIGDIR", target().join("python/matplotlib"));
        command
    };
    let (live, viewer) = (spawn(&mut plot("live.png")), spawn(&mut desk.command(&viewer)));
    desk.wait_for_subscribers("camera/filtered", 2);
    let bridges = [(0, "--send"), (1, "--receive")]
        .map(|(host, way)| network.bridge(host, &[way, "camera/filtered"]));
    succeed(robot.topic(&["play", "--wait-for-subscribers", "1"]).arg(&file));
    assert_eq!(finish(viewer), "viewer: 30 frames are right, and 0 were dropped\n");
    let (live, recorded) = (finish(live), stdout(&succeed(plot("recorded.png").arg(&file))));
    assert!(live.starts_with("plot: 30 frames") && live == recorded, "{live}{recorded}");
    assert!(
        fs::read(build.path("live.png")).unwrap() == fs::read(build.path("recorded.png")).unwrap()
    );
    bridges.into_iter().for_each(|bridge| _ = bridge.stop());
}
