//! A subscriber that looks up now and then, so that its command can be interrupted.

use super::errors::{about, failure};
use crate::base::diagnostic::Diagnostic;
use hpvm_messages::{Taken, Tap};
use hpvm_topic::{Access, Deadline, Name, Topic};
use std::{sync::Arc, time::Duration};

pub const PAUSE: Duration = Duration::from_millis(50);

pub struct Listener {
    pub tap: Tap,
    pub topic: Arc<Topic>,
}

/// The topic need not exist yet.
pub fn join(name: &[u8], access: Access) -> Result<Arc<Topic>, Diagnostic> {
    let name = Name::new(name, access).map_err(failure)?;
    Ok(Arc::new(Topic::join(&name, |_, _| ()).map_err(about(&name))?))
}

impl Listener {
    pub fn open(
        name: &[u8],
        access: Access,
        depth: Option<u64>,
        holds_back: bool,
    ) -> Result<Self, Diagnostic> {
        let topic = join(name, access)?;
        let tap = Tap::open(&topic, depth, holds_back).map_err(about(&topic.name))?;
        Ok(Self { tap, topic })
    }

    pub fn has_publisher(&self) -> bool {
        !self.topic.status().publishers.is_empty()
    }

    /// `None` if none comes in a short while.
    pub fn next(&self) -> Result<Option<Taken>, Diagnostic> {
        self.tap.take(&mut Deadline::after(PAUSE)).map_err(about(&self.topic.name))
    }
}
