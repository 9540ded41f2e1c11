//! Finds the images in a bundle, in an ELF file's sections, and in an archive of either.

use crate::{
    base::{
        diagnostic::{Code, Diagnostic},
        text::{shown, shown_path},
    },
    toolchain::objects::{
        archive::{self, Bytes, Member},
        images_in, is_bitcode, is_elf,
    },
};
use hpvm_format::bundle::{self, Image};
use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

pub struct Container {
    pub(super) path: PathBuf,
    bytes: Bytes,
    /// Only an archive has them.
    members: Option<Vec<Member>>,
}

pub struct Found<'a> {
    /// Counts from 0, through the whole file.
    pub index: usize,
    pub(crate) member: Option<&'a Member>,
    pub image: Image<'a>,
}

impl Container {
    /// `-` is stdin.
    pub fn read(path: &Path) -> Result<Self, Diagnostic> {
        let (name, bytes) = if path.as_os_str() == "-" {
            (Path::new("stdin"), read_if_known(io::stdin().lock()))
        } else {
            (path, File::open(path).and_then(read_if_known))
        };
        let bytes = bytes.map_err(|error| {
            Diagnostic::error(Code::Input, format!("cannot read {}: {error}", shown_path(name)))
                .remedy("name a bundle, an object or an archive, or - for stdin")
        })?;
        Self::new(name, bytes)
    }

    pub fn new(path: &Path, bytes: Vec<u8>) -> Result<Self, Diagnostic> {
        let refusal = |message: String| {
            Diagnostic::error(Code::Bundle, format!("{}: {message}", shown_path(path)))
        };
        if !is_known(&bytes) {
            return Err(refusal("it is not a bundle, an ELF file or an archive".into())
                .remedy("`hetero-dc kernel` and `hetero-dc bundle pack` make bundles"));
        }
        let bytes = Bytes::from(bytes);
        let members = archive::is_archive(&bytes).then(|| archive::members(path, &bytes));
        let members = members.transpose().map_err(|cause| {
            refusal(format!("cannot read the archive: {cause}")).remedy("build it again")
        })?;
        Ok(Self { path: path.into(), bytes, members })
    }

    /// Gives at least one.
    pub fn images(&self) -> Result<Vec<Found<'_>>, Diagnostic> {
        let parts: Vec<_> = match &self.members {
            Some(members) => members.iter().map(|member| (Some(member), &member.bytes)).collect(),
            None => vec![(None, &self.bytes)],
        };
        let mut found = Vec::new();
        for (member, bytes) in parts {
            let images = images_in(bytes).map_err(|cause| {
                let member = member.map(|member| format!("({})", shown(&member.name)));
                let name = shown_path(&self.path) + &member.unwrap_or_default();
                Diagnostic::error(Code::Bundle, format!("{name}: {cause}"))
            })?;
            for image in images {
                found.push(Found { index: found.len(), member, image });
            }
        }
        if found.is_empty() {
            let message = format!("{} holds no bundle", shown_path(&self.path));
            return Err(Diagnostic::error(Code::Bundle, message).remedy(
                "clang embeds one in an object with -fgpu-rdc --offload-new-driver; \
                 for nvcc's output and for CUDA programs, use cuobjdump",
            ));
        }
        Ok(found)
    }

    /// The file itself, and the members of a thin archive.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.members.iter().flatten().filter_map(|member| member.file.clone());
        paths.chain([self.path.clone()])
    }
}

fn is_known(bytes: &[u8]) -> bool {
    bundle::is_bundle(bytes) || archive::is_archive(bytes) || is_elf(bytes) || is_bitcode(bytes)
}

/// Stops after a start that is nothing known, since a device or a pipe may never end.
fn read_if_known(mut source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.by_ref().take(8).read_to_end(&mut bytes)?;
    if is_known(&bytes) {
        source.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
