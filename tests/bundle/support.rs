//! A folder to work in, and the bundles that the tests share.

use hpvm_format::bundle::{self, Image, ImageKind, OffloadKind};
use hpvm_tests::{fail, hetero_dc, stderr, succeed};
use serde_json::Value;
use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;
use walkdir::WalkDir;

pub const NVPTX: &str = "nvptx64-nvidia-cuda";

pub fn image<'a>(strings: &[(&'a str, &'a str)], bytes: &'a str) -> Image<'a> {
    let strings = strings.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes())).collect();
    Image { strings, bytes: bytes.as_bytes(), ..Image::default() }
}

/// The first two differ only in their code and in one key.
pub fn samples() -> [Image<'static>; 4] {
    let cuda = |strings, bytes| Image {
        image_kind: ImageKind::PTX,
        offload_kind: OffloadKind::CUDA,
        ..image(strings, bytes)
    };
    [
        cuda(&[("triple", NVPTX), ("arch", "sm_90")], "zero"),
        cuda(&[("triple", NVPTX), ("arch", "sm_90"), ("feature", "+a,+b")], "one"),
        cuda(&[("triple", NVPTX), ("arch", "sm_80")], "two"),
        Image { image_kind: ImageKind::SPIRV, ..image(&[("triple", "spirv64")], "three") },
    ]
}

pub struct Folder(TempDir);

impl Folder {
    /// It starts with `k.bundle`, which holds the samples.
    pub fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        folder.write("k.bundle", bundle::write(&samples()));
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Every path below the folder, with a file's bytes.
    pub fn contents(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let entries = WalkDir::new(&self.0).sort_by_file_name().into_iter().map(Result::unwrap);
        entries.map(|entry| (entry.path().into(), fs::read(entry.path()).ok())).collect()
    }

    pub fn tool(&self, words: &[&str]) {
        succeed(Command::new(words[0]).args(&words[1..]).current_dir(&self.0));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = hetero_dc();
        // With this, any attempt to load libclang fails.
        command.env("LIBCLANG_PATH", "/nonexistent").current_dir(&self.0);
        command.arg("bundle").args(arguments);
        command
    }

    #[track_caller]
    pub fn bundle(&self, arguments: &[&str]) -> String {
        let output = succeed(&mut self.command(arguments));
        assert_eq!(stderr(&output), "");
        String::from_utf8(output.stdout).unwrap()
    }

    /// Gives the message, after checking that no file has changed.
    #[track_caller]
    pub fn refusal(&self, arguments: &[&str]) -> String {
        let before = self.contents();
        let message = fail(&mut self.command(arguments));
        assert_eq!(self.contents(), before);
        message
    }

    /// One field of each image that is listed.
    #[track_caller]
    pub fn listed(&self, arguments: &[&str], field: &str) -> Value {
        let json = self.bundle(&[&["list", "--format=json"], arguments].concat());
        let images: Vec<Value> = serde_json::from_str(&json).unwrap();
        images.iter().map(|image| image[field].clone()).collect()
    }

    /// The bytes of each file whose name `extract` prints.
    #[track_caller]
    pub fn extracted(&self, arguments: &[&str]) -> Vec<Vec<u8>> {
        let names = self.bundle(&[&["extract"], arguments].concat());
        names.lines().map(|name| self.read(name)).collect()
    }
}
