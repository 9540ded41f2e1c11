//! Processes that use topics, on machines that a test has to itself.

use crate::{
    build::{Build, Flow},
    process::{stderr, stdout, succeed},
    tools::{GCC, checkout, hetero_dc},
};
use std::{
    fs,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};
use tempfile::TempDir;

/// Shared memory that only one test uses. It must be empty again at the end.
pub struct Memory {
    pub folder: TempDir,
    /// The network namespace that its processes run in.
    pub namespace: Option<String>,
}

/// A process that runs until it is stopped. It is killed if the test fails.
pub struct Service {
    child: Child,
    log: Arc<Mutex<String>>,
    reader: Option<thread::JoinHandle<()>>,
}

impl Default for Memory {
    fn default() -> Self {
        Self::new()
    }
}

impl Memory {
    pub fn new() -> Self {
        Self { folder: TempDir::new_in("/dev/shm").unwrap(), namespace: None }
    }

    pub fn command(&self, program: &Path) -> Command {
        let mut command =
            Command::new(if self.namespace.is_some() { "ip".as_ref() } else { program });
        if let Some(name) = &self.namespace {
            command.args(["netns", "exec", name]).arg(program);
        }
        command.env("HPVM_TOPIC_DIR", self.folder.path()).env("OCL_ICD_VENDORS", "pocl.icd");
        command.env("POCL_CACHE_DIR", program.with_file_name("cache"));
        command
    }

    pub fn topic(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(hetero_dc().get_program().as_ref());
        command.arg("topic").args(arguments);
        command
    }

    pub fn files(&self) -> Vec<PathBuf> {
        fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    /// Until `hetero-dc topic info` shows so many subscribers.
    pub fn wait_for_subscribers(&self, name: &str, count: usize) {
        let shown = || stdout(&self.topic(&["info", name]).output().unwrap());
        wait_until("a subscriber", || {
            shown().lines().filter(|line| line.starts_with("subscriber")).count() >= count
        });
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        assert!(thread::panicking() || self.files().is_empty(), "left: {:?}", self.files());
    }
}

/// Only a failure takes a minute.
#[track_caller]
pub fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain for {what}");
        thread::sleep(Duration::from_millis(20));
    }
}

pub fn spawn(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

pub fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}: {}", output.status, stderr(&output));
    stdout(&output)
}

impl Service {
    pub fn start(command: &mut Command) -> Self {
        let (mut child, log) = (spawn(command), Arc::<Mutex<String>>::default());
        let (lines, kept) = (BufReader::new(child.stderr.take().unwrap()).lines(), log.clone());
        let reader = thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *kept.lock().unwrap() += &(line + "\n"))
        });
        Self { child, log, reader: Some(reader) }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has printed on stderr.
    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    pub fn signal(&self, name: &str) {
        succeed(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.id())]));
    }

    /// Ends its input, and gives its log once it has succeeded.
    pub fn finish(mut self) -> String {
        let status = self.child.wait().unwrap();
        self.reader.take().unwrap().join().unwrap();
        assert!(status.success(), "{status}");
        self.log()
    }

    /// The same after Ctrl-C.
    pub fn stop(self) -> String {
        self.signal("INT");
        self.finish()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if thread::panicking() {
            eprintln!("a process has said:\n{}", self.log());
        }
    }
}

/// `tests/support/station.cc`, as it is this year or the next. It lasts as long as its build.
pub fn station(is_next_years: bool) -> (Build, PathBuf) {
    let build = Build::new(GCC, Flow::Source, "dclib").with(is_next_years.then_some("-DNEXT_YEAR"));
    let program = build.program(&[checkout().join("tests/support/station.cc")]);
    (build, program)
}

/// The number and the time of each message that `station take` has printed.
pub fn taken(printed: &str) -> (Vec<u64>, Vec<u64>) {
    let pairs = printed.lines().filter_map(|line| line.split_once(' '));
    pairs
        .filter_map(|(number, time)| number.parse::<u64>().ok().zip(time.parse::<u64>().ok()))
        .unzip()
}

/// A build that finds the headers of `tests/topics/ros/robot_msgs`, which it has in its folder `ros`.
pub fn with_ros_messages() -> Build {
    let build = Build::new(GCC, Flow::Source, "dclib");
    succeed(Command::new(checkout().join("tests/topics/ros/generate.sh")).arg(build.path("ros")));
    let names =
        ["rcutils", "rosidl_runtime_c", "rosidl_runtime_cpp", "rosidl_typesupport_interface"];
    let folders = names
        .map(|name| Path::new("/usr/include").join(name))
        .into_iter()
        .chain([build.path("ros")]);
    build.with(folders.map(|folder| format!("-isystem{}", folder.display())))
}
