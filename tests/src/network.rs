//! Hosts for the bridge: network namespaces in a row, or the loopback interface where those cannot be made.

use crate::{
    process::succeed,
    tools::{checkout, target},
    topics::{Memory, Service},
};
use std::{
    net::TcpListener,
    path::{Path, PathBuf},
    process::{self, Command},
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

/// Each host has its own topics, and a link to the next.
pub struct Network {
    pub hosts: Vec<Memory>,
    /// By link: the address and the port of its first host.
    addresses: Vec<String>,
}

/// The folder that has `hpvm-bridge` and `examples/`.
pub fn bridge_folder() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
        let mut cargo = Command::new("cargo");
        // Those that cargo has set for the running test would have `ring` built again.
        let is_cargos =
            |name: &String| name.starts_with("CARGO_PKG") || name.starts_with("CARGO_MANIFEST");
        std::env::vars()
            .map(|own| own.0)
            .filter(is_cargos)
            .for_each(|name| _ = cargo.env_remove(name));
        cargo.args(["build", "--release", "--locked", "--bins", "--examples", "--manifest-path"]);
        succeed(
            cargo
                .arg(checkout().join("bridge/Cargo.toml"))
                .arg("--target-dir")
                .arg(target().join("bridge")),
        );
        target().join("bridge/release")
    });
    &FOLDER
}

fn ip(arguments: &str) -> bool {
    Command::new("ip")
        .args(arguments.split(' '))
        .output()
        .is_ok_and(|output| output.status.success())
}

impl Network {
    pub fn of(count: usize) -> Self {
        // It may take minutes to build, which no process of the test should wait for.
        bridge_folder();
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let mut own =
            Self { hosts: (0..count).map(|_| Memory::new()).collect(), addresses: Vec::new() };
        if own
            .make_namespaces(&format!("hpvm-test-{}-{}", process::id(), MADE.fetch_add(1, Relaxed)))
            .is_none()
        {
            println!(
                "network namespaces cannot be made here, so the hosts share the loopback interface"
            );
            own.remove_namespaces();
            let listeners: Vec<_> =
                (1..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
            own.addresses =
                listeners.iter().map(|own| own.local_addr().unwrap().to_string()).collect();
        }
        own
    }

    fn make_namespaces(&mut self, stem: &str) -> Option<()> {
        for (index, host) in self.hosts.iter_mut().enumerate() {
            let name = format!("{stem}-{index}");
            ip(&format!("netns add {name}")).then_some(())?;
            host.namespace = Some(name.clone());
            ip(&format!("netns exec {name} ip link set lo up")).then_some(())?;
            let Some(link) = index.checked_sub(1) else { continue };
            ip(&format!(
                "-n {stem}-{link} link add next type veth peer name previous netns {name}"
            ))
            .then_some(())?;
            for (end, device, number) in [(link, "next", 1), (index, "previous", 2)] {
                ip(&format!("-n {stem}-{end} address add 10.77.{link}.{number}/24 dev {device}"))
                    .then_some(())?;
                ip(&format!("-n {stem}-{end} link set {device} up")).then_some(())?;
            }
            self.addresses.push(format!("10.77.{link}.1:7447"));
        }
        Some(())
    }

    fn remove_namespaces(&mut self) {
        self.hosts
            .iter_mut()
            .filter_map(|host| host.namespace.take())
            .for_each(|name| _ = ip(&format!("netns delete {name}")));
    }

    /// Where the next host can reach this one.
    pub fn address(&self, host: usize) -> &str {
        &self.addresses[host]
    }

    /// A bridge that has been told of no endpoint.
    pub fn command(&self, host: usize) -> Command {
        self.hosts[host].command(&bridge_folder().join("hpvm-bridge"))
    }

    /// One that listens for the next host's, and connects to the previous one's.
    pub fn bridge(&self, host: usize, arguments: &[&str]) -> Service {
        let mut command = self.command(host);
        if let Some(address) = self.addresses.get(host) {
            command.arg(format!("--listen=tcp/{address}"));
        }
        if let Some(previous) = host.checked_sub(1) {
            command.arg(format!("--connect=tcp/{}", self.address(previous)));
        }
        let bridge = Service::start(command.args(arguments));
        bridge.wait_for("running");
        bridge
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.remove_namespaces();
    }
}
