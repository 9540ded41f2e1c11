//! Lets libclang preprocess libstdc++ for itself, in a program that g++ has preprocessed.
//!
//! Since version 13, libstdc++ asks the preprocessor which built-in traits and types the compiler
//! has, and each release adds some that libclang lacks. For every one, its headers also hold what
//! clang needs. So g++'s text of these headers is left out, and the same files are included again.
//! The C headers that they include go the same way, since libstdc++ needs their macros. All other
//! text stays as g++ has made it.

use crate::{
    base::{markers, text::contains},
    sys::libclang::Unit,
};
use std::{
    collections::{BTreeSet, HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// What g++ makes of an older one, libclang can read.
const FIRST_THAT_ASKS: u32 = 13;

/// The lines that include the library, as a file that exists only in memory.
const INCLUDES: &str = "/hetero-dc/standard-library.h";

/// What `detail/marks.h` leaves in the text, and the macro that it stands for.
const RECORDED_MACROS: &[(&str, &str)] = &[
    ("hetero_dc_saw_old_strings", "-D_GLIBCXX_USE_CXX11_ABI=0"),
    ("hetero_dc_saw_new_strings", "-D_GLIBCXX_USE_CXX11_ABI=1"),
    ("hetero_dc_saw_debug_containers", "-D_GLIBCXX_DEBUG"),
];

/// The library's headers as the line markers show them.
pub struct StandardLibrary {
    /// Those of libstdc++ itself.
    own_folders: Vec<PathBuf>,
    /// The others that system headers were found in.
    other_folders: Vec<PathBuf>,
    /// What to include again, each from its folder.
    headers: Vec<PathBuf>,
}

/// An `#include` that the preprocessor has followed.
struct Inclusion {
    file: PathBuf,
    by: PathBuf,
    /// Of the directive, if that is in a system header.
    system_line: Option<usize>,
}

/// In the order in which the files were opened.
fn inclusions(text: &[u8]) -> Vec<Inclusion> {
    let (mut all, mut open, mut current) = (Vec::<Inclusion>::new(), Vec::new(), PathBuf::new());
    for stretch in markers::stretches(text) {
        let by = std::mem::replace(&mut current, stretch.file());
        if stretch.enters() {
            open.push(all.len());
            all.push(Inclusion { file: current.clone(), by, system_line: None });
        } else if stretch.returns()
            && let Some(index) = open.pop()
            && stretch.is_system()
        {
            all[index].system_line = stretch.line().and_then(|next| next.checked_sub(1));
        }
    }
    all
}

/// The name and the rest of the line, for each `#directive name` in a header.
fn directives<'t>(
    text: &'t [u8],
    directive: &'t str,
) -> impl Iterator<Item = (&'t [u8], &'t [u8])> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let line = line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start();
        let rest = line.strip_prefix(directive.as_bytes())?.trim_ascii_start();
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        Some(rest.split_at(rest.iter().take_while(is_in_name).count()))
    })
}

fn release(config: &Path) -> Option<u32> {
    let text = fs::read(config).ok()?;
    let (_, value) = directives(&text, "define").find(|(name, _)| name == b"_GLIBCXX_RELEASE")?;
    str::from_utf8(value.trim_ascii()).ok()?.parse().ok()
}

/// A file's path less the name by which a system header has asked for it is a folder of the
/// compiler's search path.
fn searched_folders(inclusions: &[Inclusion]) -> Vec<PathBuf> {
    let (mut texts, mut folders) = (HashMap::new(), Vec::new());
    let mut folder_of = |inclusion: &Inclusion| {
        let index = inclusion.system_line?.checked_sub(1)?;
        let text = texts.entry(inclusion.by.clone()).or_insert_with_key(|by| fs::read(by).ok());
        let line = text.as_ref()?.split(|&byte| byte == b'\n').nth(index)?;
        let name = line.split(|byte| b"<>".contains(byte)).nth(1)?;
        let folder =
            inclusion.file.as_os_str().as_bytes().strip_suffix(name)?.strip_suffix(b"/")?;
        Some(PathBuf::from(OsStr::from_bytes(folder)))
    };
    for folder in inclusions.iter().filter_map(&mut folder_of) {
        if !folders.contains(&folder) {
            folders.push(folder);
        }
    }
    // The compiler's own headers go before the C library's, some of which they wrap.
    folders.sort_by_key(|folder| !folder.join("stddef.h").is_file());
    folders
}

impl StandardLibrary {
    /// `None` if g++'s own text will do, or if the headers are not on this machine.
    pub fn of(text: &[u8]) -> Option<Self> {
        let inclusions = inclusions(text);
        let files = || inclusions.iter().map(|inclusion| &inclusion.file);
        let config = files().find(|file| file.ends_with("bits/c++config.h"))?;
        release(config).filter(|&release| release >= FIRST_THAT_ASKS)?;
        let root = files()
            .filter_map(|file| file.parent())
            .find(|folder| folder.join("bits/stl_vector.h").is_file())?;
        // The more particular of two nested folders comes first.
        let own_folders =
            vec![config.ancestors().nth(2)?.into(), root.join("backward"), root.into()];
        let name_of = |file: &Path| {
            own_folders
                .iter()
                .find_map(|folder: &PathBuf| Some(file.strip_prefix(folder).ok()?.to_owned()))
        };
        // A header such as <tuple> may have come by a way that only g++ takes, and be used all the same.
        let is_standard = |name: &PathBuf| name.extension().is_none() && name.iter().count() == 1;
        let asked_for = inclusions.iter().filter(|inclusion| name_of(&inclusion.by).is_none());
        let mut headers: Vec<_> =
            asked_for.filter_map(|inclusion| name_of(&inclusion.file)).collect();
        headers.extend(files().filter_map(|file| name_of(file)).filter(is_standard));
        // Each inclusion of these gives only the parts that are asked for.
        let in_parts = ["stddef.h", "stdarg.h"].into_iter();
        headers.extend(
            in_parts.filter(|name| files().any(|file| file.ends_with(name))).map(Into::into),
        );
        let mut other_folders = searched_folders(&inclusions);
        other_folders.retain(|folder| name_of(folder).is_none());
        Some(Self { own_folders, other_folders, headers })
    }

    /// The search path, and the macros that have configured the library in `text`.
    pub fn arguments(&self, text: &[u8]) -> Vec<OsString> {
        // The parallel algorithms would bring in TBB, whose text can stay g++'s.
        let mut arguments = vec!["-nostdinc".into(), "-D_GLIBCXX_USE_TBB_PAR_BACKEND=0".into()];
        let recorded = RECORDED_MACROS.iter().filter(|(mark, _)| contains(text, mark));
        arguments.extend(recorded.map(|(_, flag)| flag.into()));
        for folder in self.own_folders.iter().chain(&self.other_folders) {
            arguments.extend(["-isystem".into(), folder.into()]);
        }
        arguments
    }

    /// Gives the lines that include the library and then remove its macros, and what is left of
    /// `text`. `arguments` are all of libclang's.
    pub fn take_out_of(&self, text: &[u8], arguments: &[OsString]) -> (Vec<u8>, Vec<u8>) {
        let include =
            |name: &PathBuf| [b"#include <", name.as_os_str().as_bytes(), b">\n"].concat();
        let mut prologue: Vec<_> = self.headers.iter().flat_map(include).collect();
        let read_again = files_read_by(&prologue, arguments);

        let texts: Vec<_> = read_again.iter().filter_map(|file| fs::read(file).ok()).collect();
        let defined =
            texts.iter().flat_map(|text| directives(text, "define").map(|(name, _)| name));
        let macros: BTreeSet<_> = defined.chain([&b"linux"[..], b"unix"]).collect();
        for name in macros.into_iter().filter(|name| !name.is_empty()) {
            prologue.extend([b"#undef ", name, b"\n"].concat());
        }

        let (mut rest, mut is_left_out) = (Vec::new(), HashMap::new());
        for stretch in markers::stretches(text) {
            let is_left_out = *is_left_out.entry(stretch.file()).or_insert_with_key(|file| {
                let is_read_again = self.own_folders.iter().any(|folder| file.starts_with(folder))
                    || fs::canonicalize(file).is_ok_and(|file| read_again.contains(&file));
                // This header is empty for clang.
                is_read_again && !file.ends_with("stdfloat")
            });
            rest.extend(stretch.marker);
            rest.extend(if is_left_out { b"\n" } else { stretch.text });
        }
        (prologue, rest)
    }
}

/// With `-imacros`, libclang only preprocesses, which takes a tenth of the time.
fn files_read_by(includes: &[u8], arguments: &[OsString]) -> HashSet<PathBuf> {
    let arguments = [arguments, &["-imacros".into(), INCLUDES.into()]].concat();
    let files = [("empty.cc".into(), b"".into()), (INCLUDES.into(), includes.into())];
    let read =
        Unit::parse("empty.cc".as_ref(), &arguments, &files).map(|unit| unit.included_files());
    read.into_iter().flatten().filter_map(|file| fs::canonicalize(file).ok()).collect()
}
