//! The objects and archives of a link that have relocatable device code.

use super::stop::{Result, error};
use crate::{
    base::{
        files,
        text::{shown, shown_path},
    },
    toolchain::objects::{
        self,
        archive::{self, Bytes},
    },
};
use hpvm_format::bundle::OffloadKind;
use std::{
    collections::{BTreeSet, HashMap},
    fs::{self, File},
    io::Read,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// Which compiler's device code is looked for.
#[derive(Clone, Copy)]
pub enum Flavor {
    Clang,
    Nvcc,
}

/// Of an object's device code.
#[derive(Default)]
pub struct Symbols {
    pub defined: Vec<Vec<u8>>,
    /// Weak references take nothing from an archive, and are left out.
    pub needed: Vec<Vec<u8>>,
    /// The kernels among `defined`. Only clang's cubins are asked.
    pub kernels: Vec<Vec<u8>>,
    /// Only clang's bundles are asked.
    pub architectures: BTreeSet<String>,
}

/// An object, or a member of an archive.
pub struct Unit {
    pub name: Vec<u8>,
    pub bytes: Bytes,
    /// The host symbols that its archive's index has for it.
    pub index: Vec<Vec<u8>>,
    pub has_device_code: bool,
    pub symbols: Symbols,
    pub is_taken: bool,
    /// Its place in `Inputs::files`.
    pub file: usize,
}

pub struct Input {
    pub path: PathBuf,
    pub is_archive: bool,
    pub units: Range<usize>,
}

#[derive(Default)]
pub struct Inputs {
    pub files: Vec<Input>,
    /// In the order of the link.
    pub units: Vec<Unit>,
    seen: HashMap<(u64, u64), Option<usize>>,
}

impl Inputs {
    /// Gives the file's place in `files`, if it has device code. A file that cannot be opened is left
    /// for the linker to report.
    pub fn add(&mut self, path: &Path, flavor: Flavor) -> Result<Option<usize>> {
        let Some(metadata) = fs::metadata(path).ok().filter(fs::Metadata::is_file) else {
            return Ok(None);
        };
        let identity = files::identity(&metadata);
        if let Some(&known) = self.seen.get(&identity) {
            return Ok(known);
        }
        let added = match read_linkable(path) {
            Some(bytes) => self.add_new(path, &bytes.into(), flavor)?,
            None => None,
        };
        self.seen.insert(identity, added);
        Ok(added)
    }

    fn add_new(&mut self, path: &Path, bytes: &Bytes, flavor: Flavor) -> Result<Option<usize>> {
        let (file, is_archive) = (self.files.len(), archive::is_archive(bytes));
        let unit = |name: &[u8], bytes: &Bytes| Unit {
            name: name.into(),
            bytes: bytes.clone(),
            index: Vec::new(),
            has_device_code: flavor.is_in(bytes),
            symbols: Symbols::default(),
            is_taken: !is_archive,
            file,
        };
        let unreadable = |cause| {
            error(format!("cannot read {}: {cause}", shown_path(path))).remedy("build it again")
        };
        let mut units: Vec<_> = if is_archive {
            let members = archive::members(path, bytes).map_err(unreadable)?;
            members.iter().map(|member| unit(member.file_name(), &member.bytes)).collect()
        } else {
            vec![unit(path.file_name().unwrap_or_default().as_bytes(), bytes)]
        };
        if !units.iter().any(|unit| unit.has_device_code) {
            return Ok(None);
        }
        if is_archive {
            let index = archive::index(bytes).map_err(unreadable)?;
            units.iter_mut().zip(index).for_each(|(unit, index)| unit.index = index);
        }
        let range = self.units.len()..self.units.len() + units.len();
        self.units.extend(units);
        self.files.push(Input { path: path.into(), is_archive, units: range });
        Ok(Some(file))
    }

    pub fn units_of(&self, file: usize) -> &[Unit] {
        &self.units[self.files[file].units.clone()]
    }

    pub fn has_archive(&self) -> bool {
        self.files.iter().any(|file| file.is_archive)
    }

    /// For messages.
    pub fn name_of(&self, unit: &Unit) -> String {
        let file = &self.files[unit.file];
        let member = file.is_archive.then(|| format!("({})", shown(&unit.name)));
        shown_path(&file.path) + &member.unwrap_or_default()
    }
}

/// Archives and relocatable objects. Shared libraries can be huge, and are never read.
pub fn read_linkable(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    file.by_ref().take(18).read_to_end(&mut bytes).ok()?;
    let is_relocatable = objects::is_elf(&bytes) && bytes.get(16..) == Some(&[1, 0]);
    if !is_relocatable && !archive::is_archive(&bytes) && !objects::is_bitcode(&bytes) {
        return None;
    }
    file.read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

impl Flavor {
    fn is_in(self, object: &[u8]) -> bool {
        match self {
            Self::Nvcc => objects::sections(object, b"__nv_relfatbin", None)
                .is_ok_and(|sections| !sections.is_empty()),
            Self::Clang if objects::is_bitcode_with_bundle(object) => true,
            // OpenMP and HIP have rules of their own for archives.
            Self::Clang => objects::images_in(object).is_ok_and(|images| {
                images.iter().any(|image| image.offload_kind == OffloadKind::CUDA)
            }),
        }
    }
}
