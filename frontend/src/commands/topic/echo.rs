//! `hetero-dc topic echo`.

use super::listener::Listener;
use crate::{base::diagnostic::Diagnostic, commands::inspect};
use hpvm_topic::Access;

/// It never holds a publisher back.
pub struct Echo(Listener);

impl Echo {
    pub fn open(name: &[u8], access: Access, depth: u64) -> Result<Self, Diagnostic> {
        Listener::open(name, access, Some(depth), false).map(Self)
    }

    pub fn has_publisher(&self) -> bool {
        self.0.has_publisher()
    }

    /// How many messages came before the last one that it has given, and were not given.
    pub fn skipped(&self) -> u64 {
        self.0.tap.reader().skipped()
    }

    /// The next message as text, unless none comes in a short while.
    pub fn next(&self, options: &inspect::Options) -> Result<Option<Vec<u8>>, Diagnostic> {
        let text = |taken: hpvm_messages::Taken| {
            inspect::message(taken.as_ref(), taken.held.pinned().sequence, options)
        };
        self.0.next()?.map(text).transpose()
    }
}
