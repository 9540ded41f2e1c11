//! A topic's name, and its file's.

use crate::{Cause, Error, Result, os};
use std::{
    env, fmt, fs,
    path::{Path, PathBuf},
};

const MAX_LEN: usize = 200;

/// Who may use a topic. Each user and each group has names of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    User,
    Group,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Name {
    text: String,
    path: PathBuf,
    pub(crate) access: Access,
}

impl Access {
    pub(crate) fn mode(self) -> u32 {
        if self == Self::User { 0o600 } else { 0o660 }
    }

    pub(crate) fn id(self) -> u32 {
        if self == Self::User { os::user() } else { os::group() }
    }

    fn prefix(self) -> String {
        format!("hpvm.{}{}.", if self == Self::User { 'u' } else { 'g' }, self.id())
    }
}

/// Where `shm_open` keeps its objects, unless the user has chosen another place.
fn folder() -> PathBuf {
    let chosen = env::var_os("HPVM_TOPIC_DIR").and_then(|path| std::path::absolute(path).ok());
    chosen.unwrap_or_else(|| "/dev/shm".into())
}

impl Name {
    /// A leading slash makes no difference.
    pub fn new(given: &[u8], access: Access) -> Result<Self> {
        let is_part = |part: &str| {
            !["", ".", ".."].contains(&part)
                && part.chars().all(|own| own.is_alphanumeric() || "_-.".contains(own))
        };
        let text = str::from_utf8(given.strip_prefix(b"/").unwrap_or(given)).ok();
        let Some(text) = text.filter(|text| text.len() <= MAX_LEN && text.split('/').all(is_part))
        else {
            let shown = String::from_utf8_lossy(&given[..given.len().min(MAX_LEN + 1)]);
            return Err(Error::new(
                Cause::Invalid,
                format!(
                    "{shown:?} cannot be a topic's name; use up to {MAX_LEN} bytes of letters, digits, \
                     `_`, `-` and `.`, in parts that `/` divides, as in camera/left"
                ),
            ));
        };
        let path = folder().join(access.prefix() + &text.replace('/', "+"));
        Ok(Self { text: text.into(), path, access })
    }

    /// Those that have a file, in order.
    pub fn all(access: Access) -> Result<Vec<Self>> {
        let (folder, prefix) = (folder(), access.prefix());
        let entries = fs::read_dir(&folder)
            .map_err(|error| Error::io(format_args!("list {}", folder.display()), &error))?;
        let name_of = |entry: fs::DirEntry| {
            let text = entry.file_name().to_str()?.strip_prefix(&prefix)?.replace('+', "/");
            Self::new(text.as_bytes(), access).ok()
        };
        let mut all: Vec<_> = entries.flatten().filter_map(name_of).collect();
        all.sort_by(|a, b| a.text.cmp(&b.text));
        Ok(all)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_never_leaves_the_folder_or_meets_anothers_file() {
        let file = |text: &str| {
            let name = Name::new(text.as_bytes(), Access::User).ok()?;
            Some(name.path.strip_prefix(folder()).unwrap().to_str().unwrap().to_owned())
        };
        assert_eq!(file("/caméra/left_1"), Some(Access::User.prefix() + "caméra+left_1"));
        assert!(file(&"a".repeat(200)).is_some());
        for text in ["", "/", "a//b", "a/", "../a", "a+b", "a@1", "a b", "a\n", &"a".repeat(201)] {
            assert_eq!(file(text), None, "{text:?}");
        }
    }
}
