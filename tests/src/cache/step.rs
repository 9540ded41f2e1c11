//! A command, in a form that is the same in every run.

use super::digest::{Digest, digest};
use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs,
    path::{Path, PathBuf},
    process::Command,
};

/// A step sees no other variable, unless its command sets it.
const INHERITED: [&str; 8] = [
    "PATH",
    // Open MPI's compiler stops without it.
    "HOME",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LIBCLANG_PATH",
    "CUDA_PATH",
];

pub struct Step {
    pub folder: PathBuf,
    pub key: Digest,
    /// The program and its arguments. Those in the folder are relative, since its name is random.
    words: Vec<OsString>,
    environment: BTreeMap<OsString, OsString>,
}

impl Step {
    pub fn new(command: &Command, folder: &Path) -> Self {
        assert!(
            command.get_current_dir().is_none_or(|own| own == folder),
            "a step runs in its folder"
        );
        let arguments = command.get_args().map(|word| match Path::new(word).strip_prefix(folder) {
            Ok(name) if name != Path::new("") => name.as_os_str(),
            _ => word,
        });
        let words: Vec<OsString> =
            [command.get_program()].into_iter().chain(arguments).map(Into::into).collect();
        let environment = environment(command);
        let folder = fs::canonicalize(folder).expect("the step's folder");

        // Tests write different sources under the same name, and each needs its own list of paths.
        let inputs = words.iter().filter(|word| Path::new(word).is_relative());
        let inputs: Vec<_> = inputs.filter_map(|name| fs::read(folder.join(name)).ok()).collect();
        // Generated code includes its source by a relative path.
        let place = folder.parent();
        let description = format!("{FORMAT} {place:?} {words:?} {environment:?}");
        let parts = [description.as_bytes()].into_iter().chain(inputs.iter().map(Vec::as_slice));
        Self { key: digest(&parts.collect::<Vec<_>>()), folder, words, environment }
    }

    /// `launcher` comes before the step's own words.
    pub fn command(&self, launcher: &[&OsStr]) -> Command {
        let mut words = launcher.iter().copied().chain(self.words.iter().map(OsString::as_os_str));
        let mut command = Command::new(words.next().expect("a program"));
        command.args(words).current_dir(&self.folder).env_clear().envs(&self.environment);
        command
    }
}

/// Raise it when entries change their meaning.
const FORMAT: u32 = 1;

fn environment(command: &Command) -> BTreeMap<OsString, OsString> {
    let mut environment = BTreeMap::from([("LC_ALL".into(), "C".into())]);
    environment.extend(INHERITED.iter().filter_map(|name| Some((name.into(), env::var_os(name)?))));
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => environment.insert(name.into(), value.into()),
            None => environment.remove(name),
        };
    }
    environment
}
