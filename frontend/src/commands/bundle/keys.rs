//! The text of an `--image` option, such as `file=k.o,triple=nvptx64-nvidia-cuda,kind=cuda`.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::shown,
};
use hpvm_format::bundle::{Image, OffloadKind};
use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::PathBuf,
};

pub struct Keys {
    /// The option, for messages.
    pub(super) shown: String,
    pub(super) file: Option<PathBuf>,
    pub(super) kind: Option<OffloadKind>,
    /// All other keys, in order. The values of a repeated key are joined by commas, as in LLVM.
    pub(super) strings: Vec<(Vec<u8>, Vec<u8>)>,
}

impl Keys {
    pub fn parse(text: &OsStr) -> Result<Self, Diagnostic> {
        let option = format!("--image={}", shown(text.as_bytes()));
        let mut keys = Self { shown: option, file: None, kind: None, strings: Vec::new() };
        let mut places: HashMap<&[u8], usize> = HashMap::new();
        let (mut file, mut last_key) = (None::<Vec<u8>>, b"".as_slice());
        for piece in text.as_bytes().split(|&byte| byte == b',').filter(|piece| !piece.is_empty()) {
            let Some(equals) = piece.iter().position(|&byte| byte == b'=').filter(|&at| at > 0)
            else {
                // A file's name may have commas.
                let Some(file) = file.as_mut().filter(|_| last_key == b"file") else {
                    return Err(keys
                        .error(&format!("`{}` is not KEY=VALUE", shown(piece)))
                        .remedy("give each value its key, as in feature=+a,feature=+b"));
                };
                file.extend([b",", piece].concat());
                continue;
            };
            let (key, value) = (&piece[..equals], &piece[equals + 1..]);
            last_key = key;
            match key {
                b"file" if file.is_none() => file = Some(value.into()),
                b"kind" if keys.kind.is_none() => keys.kind = Some(keys.parse_kind(value)?),
                b"file" | b"kind" => return Err(keys.repeated(key)),
                _ => match places.get(key) {
                    Some(_) if matches!(key, b"triple" | b"arch") => return Err(keys.repeated(key)),
                    Some(&place) => keys.strings[place].1.extend([b",", value].concat()),
                    None => {
                        places.insert(key, keys.strings.len());
                        keys.strings.push((key.into(), value.into()));
                    }
                },
            }
        }
        if file.as_ref().is_some_and(Vec::is_empty) {
            return Err(keys.error("`file` is empty").remedy("put a file's name after file="));
        }
        Ok(Self { file: file.map(|file| OsString::from_vec(file).into()), ..keys })
    }

    fn parse_kind(&self, name: &[u8]) -> Result<OffloadKind, Diagnostic> {
        str::from_utf8(name).ok().and_then(OffloadKind::from_name).ok_or_else(|| {
            self.error(&format!("`{}` is not a kind", shown(name)))
                .remedy("use none, openmp, cuda, hip, sycl or a number")
        })
    }

    fn repeated(&self, key: &[u8]) -> Diagnostic {
        self.error(&format!("`{}` is there twice", shown(key)))
            .remedy("give each image an --image of its own")
    }

    pub(super) fn error(&self, cause: &str) -> Diagnostic {
        Diagnostic::error(Code::Bundle, format!("{}: {cause}", self.shown))
    }

    /// A key that the image lacks counts as empty.
    pub(super) fn matches(&self, image: &Image) -> bool {
        self.kind.is_none_or(|kind| kind.canonical() == image.offload_kind.canonical())
            && self.strings.iter().all(|(key, value)| image.get(key).unwrap_or_default() == value)
    }
}
