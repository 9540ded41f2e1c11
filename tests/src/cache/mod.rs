//! Keeps what compilers and hetero-dc make, so that a step runs again only if it could end otherwise.
//!
//! A step runs under strace, which lists every path that it looks at: its programs and their
//! libraries, each header, and each place where it sought a header in vain. The cache then holds
//!
//! - that list, under the digest of the command, and
//! - the files that the step wrote, under the digest of the command and of what was at those paths.
//!
//! ccache works alike, but serves only compilers, and misses a new header that hides an old one.

mod digest;
mod state;
mod step;
mod store;
mod trace;

use crate::{
    process::{assert_succeeded, run},
    tools::target,
};
use digest::{Digest, digest};
use state::Folder;
use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
};
use step::Step;
use store::Store;
use trace::Lookup;

/// Enough for several versions of everything that the tests build.
const SHARED_LIMIT: u64 = 3 << 30;

pub struct Cache {
    store: Store,
}

impl Cache {
    /// What has gone unused for longest is removed once the cache holds more than `limit` bytes.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { store: Store::new(folder, limit) }
    }

    /// The one that all tests use.
    pub fn shared() -> Self {
        Self::new(target().join("test-cache"), SHARED_LIMIT)
    }

    /// Runs `command` in `folder`, or puts there what it would write. Nothing else may write to
    /// that folder meanwhile. A new outcome is kept only if it `is_expected`.
    pub fn run(
        &self,
        command: &Command,
        folder: &Path,
        is_expected: impl Fn(&Output) -> bool,
    ) -> Output {
        let step = Step::new(command, folder);
        if let Some(output) = self.replay(&step) {
            return output;
        }
        if !trace::is_possible() {
            return run(&mut step.command(&[]));
        }
        let before = Folder::read(&step.folder);
        let (output, trace) = trace::run_traced(&step);
        if let Some(trace) = trace.filter(|_| is_expected(&output)) {
            let states = trace.lookups.iter().map(|lookup| before.state_seen(lookup, &trace));
            if let (Some(states), Some(written)) = (states.collect(), before.written_since()) {
                let key = result_key(&step, &trace.lookups, states);
                self.store.put_result(key, &output, &step.folder, &written);
                self.store.put(step.key, &Lookup::encode(&trace.lookups));
            }
        }
        output
    }

    /// The same for a command that must succeed.
    pub fn succeed(&self, command: &Command, folder: &Path) -> Output {
        assert_succeeded(command, self.run(command, folder, |output| output.status.success()))
    }

    /// Whether anything can be cached on this machine. If not, every step runs.
    pub fn works() -> bool {
        trace::is_possible()
    }

    fn replay(&self, step: &Step) -> Option<Output> {
        let lookups = Lookup::decode(&self.store.get(step.key)?);
        let states = lookups.iter().map(|lookup| state::now(lookup, &step.folder)).collect();
        self.store.get_result(result_key(step, &lookups, states), &step.folder)
    }
}

fn result_key(step: &Step, lookups: &[Lookup], states: Vec<Digest>) -> Digest {
    let states: Vec<_> = states.into_iter().map(Digest::to_le_bytes).collect();
    digest(&[&step.key.to_le_bytes(), &Lookup::encode(lookups), states.as_flattened()])
}
