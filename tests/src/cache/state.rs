//! What a step finds at a path.

use super::{
    digest::{self, Digest, change_time, digest},
    trace::{Lookup, Trace},
};
use crate::tools::{checkout, target};
use std::{
    collections::BTreeMap,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};
use walkdir::WalkDir;

const ABSENT: Digest = 0;
const NO_REGULAR_FILE: Digest = 1;

/// Our own files count by content, since they are rebuilt and checked out again. The system's are
/// large and stay where they are, so they count by identity.
pub fn now(lookup: &Lookup, folder: &Path) -> Digest {
    let path = folder.join(&lookup.path);
    let Ok(metadata) = fs::metadata(&path) else { return ABSENT };
    if metadata.is_dir() && lookup.is_listed {
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        names.sort();
        digest(&names.iter().map(|name| name.as_bytes()).collect::<Vec<_>>())
    } else if !metadata.is_file() {
        NO_REGULAR_FILE
    } else if [folder, checkout(), target()].iter().any(|own| path.starts_with(own)) {
        digest::of_content(&path, &metadata)
    } else {
        digest::of_identity(&metadata)
    }
}

/// A step's folder, as it was before the step.
pub struct Folder<'a> {
    path: &'a Path,
    states: BTreeMap<Lookup, Digest>,
}

impl<'a> Folder<'a> {
    pub fn read(path: &'a Path) -> Self {
        let entries = WalkDir::new(path).follow_links(true).into_iter().flatten();
        let lookups = entries.flat_map(|entry| {
            let path = entry.path().strip_prefix(path).expect("a path in the folder").to_owned();
            let listing =
                entry.file_type().is_dir().then(|| Lookup { path: path.clone(), is_listed: true });
            listing.into_iter().chain([Lookup { path, is_listed: false }])
        });
        let states = lookups.map(|lookup| (lookup.clone(), now(&lookup, path))).collect();
        Self { path, states }
    }

    /// What the step found. `None` if that is unknown, since something changed it during the step.
    pub fn state_seen(&self, lookup: &Lookup, trace: &Trace) -> Option<Digest> {
        if lookup.path.is_relative() {
            return Some(self.states.get(lookup).copied().unwrap_or(ABSENT));
        }
        let state = now(lookup, self.path);
        let was_found = trace.found.contains(&lookup.path);
        let is_unchanged = match fs::metadata(&lookup.path) {
            Err(_) => !was_found && state == ABSENT,
            Ok(_) if state == NO_REGULAR_FILE => was_found,
            Ok(metadata) => state != ABSENT && change_time(&metadata) < trace.start,
        };
        is_unchanged.then_some(state)
    }

    /// What is new or different now. `None` if something has gone, which a result cannot express.
    pub fn written_since(&self) -> Option<Vec<PathBuf>> {
        let after = Self::read(self.path).states;
        let is_complete = self.states.keys().all(|lookup| after.contains_key(lookup));
        let written = after
            .into_iter()
            .filter(|(lookup, state)| !lookup.is_listed && self.states.get(lookup) != Some(state));
        is_complete.then(|| written.map(|(lookup, _)| lookup.path).collect())
    }
}
