//! Reads static archives, thin ones too.

use crate::base::{
    files,
    text::{shown, shown_path},
};
use object::{
    archive,
    pod::from_bytes,
    read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset},
};
use std::{
    borrow::Cow,
    collections::{HashMap, hash_map::Entry},
    error::Error,
    ffi::OsStr,
    fs,
    ops::{Deref, Range},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr,
    rc::Rc,
};

/// Members can share one name, so a longer one could make the work quadratic.
const MAX_NAME: usize = 4096;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A part of a file in memory.
#[derive(Clone)]
pub struct Bytes(Rc<Vec<u8>>, Range<usize>);

impl From<Vec<u8>> for Bytes {
    fn from(bytes: Vec<u8>) -> Self {
        let whole = 0..bytes.len();
        Self(Rc::new(bytes), whole)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0[self.1.clone()]
    }
}

/// `part` is borrowed from `whole`.
pub fn offset_in<T: ?Sized>(whole: &[u8], part: &T) -> usize {
    ptr::from_ref(part).addr() - whole.as_ptr().addr()
}

#[derive(Clone)]
pub struct Member {
    pub name: Vec<u8>,
    pub bytes: Bytes,
    /// Where a member of a thin archive was read from.
    pub file: Option<PathBuf>,
}

impl Member {
    /// Without the folders that a thin archive records.
    pub fn file_name(&self) -> &[u8] {
        self.name.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
    }
}

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&archive::MAGIC) || bytes.starts_with(&archive::THIN_MAGIC)
}

/// A thin archive's members are looked for beside `path`.
pub fn members(path: &Path, bytes: &Bytes) -> Result<Vec<Member>> {
    let (plain, nested) = without_nesting(bytes);
    let (mut members, mut outside) = (Vec::new(), HashMap::new());
    for member in ArchiveFile::parse(&*plain)?.members() {
        let member = member?;
        if !member.is_thin() {
            members.push(stored(&member, bytes)?);
            continue;
        }
        let name = name_of(&member)?;
        let file = path.with_file_name(OsStr::from_bytes(&name));
        let offset = member.header().and_then(|header| nested.get(&offset_in(&plain, header)));
        let member = read_once(&file, &mut outside).and_then(|bytes| match offset {
            Some(&offset) => stored(&ArchiveFile::parse(&*bytes)?.member(offset)?, &bytes),
            None => Ok(Member { name, bytes, file: None }),
        });
        let member =
            member.map_err(|error| format!("its member {}: {error}", shown_path(&file)))?;
        members.push(Member { file: Some(file), ..member });
    }
    Ok(members)
}

fn name_of(member: &ArchiveMember) -> Result<Vec<u8>> {
    if member.name().len() > MAX_NAME {
        return Err(format!("a member's name is longer than {MAX_NAME} bytes").into());
    }
    Ok(member.name().into())
}

/// A member whose bytes are in `archive`.
fn stored(member: &ArchiveMember, archive: &Bytes) -> Result<Member> {
    let (name, (start, size)) = (name_of(member)?, member.file_range());
    if member.is_thin() {
        return Err("it is a thin archive inside another".into());
    }
    let end = start.checked_add(size).filter(|&end| end <= archive.len() as u64);
    let end = end.ok_or_else(|| format!("it ends inside its member {}", shown(&name)))?;
    let range = archive.1.start + start as usize..archive.1.start + end as usize;
    Ok(Member { name, bytes: Bytes(archive.0.clone(), range), file: None })
}

/// GNU ar puts an ordinary archive into a thin one by naming each member `/NAME:OFFSET`, which the
/// `object` crate cannot read. This blanks those offsets, and gives them by their header's place.
fn without_nesting(bytes: &[u8]) -> (Cow<'_, [u8]>, HashMap<usize, ArchiveOffset>) {
    let number = |digits: &[u8]| str::from_utf8(digits).ok()?.trim_end().parse::<usize>().ok();
    let (mut plain, mut nested) = (Cow::from(bytes), HashMap::new());
    let mut at = if bytes.starts_with(&archive::THIN_MAGIC) { 8 } else { bytes.len() };
    while let Ok((header, _)) = from_bytes::<archive::Header>(bytes.get(at..).unwrap_or_default()) {
        let name = header.name.trim_ascii_end();
        if let [b'/', ..] = name
            && let Some(colon) = name.iter().position(|&byte| byte == b':')
            && let Some(offset) = number(&name[colon + 1..])
        {
            plain.to_mut()[at + colon..at + name.len()].fill(b' ');
            nested.insert(at, ArchiveOffset(offset as u64));
        }
        // Only the index and the table of names have their bytes here.
        let is_table = matches!(name, b"/" | b"//" | b"/SYM64/");
        let size = number(&header.size).filter(|_| is_table).unwrap_or(0);
        at += size_of::<archive::Header>() + size.next_multiple_of(2);
    }
    (plain, nested)
}

fn read_once(path: &Path, known: &mut HashMap<(u64, u64), Bytes>) -> Result<Bytes> {
    let metadata = fs::metadata(path)?;
    // A pipe or a device may never end.
    if !metadata.is_file() {
        return Err("not a regular file".into());
    }
    Ok(match known.entry(files::identity(&metadata)) {
        Entry::Occupied(entry) => entry.get().clone(),
        Entry::Vacant(entry) => entry.insert(fs::read(path)?.into()).clone(),
    })
}

/// For each of `members`, the symbols that the archive's index finds in it.
pub fn index(bytes: &[u8]) -> Result<Vec<Vec<Vec<u8>>>> {
    let bytes = &*without_nesting(bytes).0;
    let archive = ArchiveFile::parse(bytes)?;
    let (mut symbols, mut numbers) = (Vec::new(), HashMap::new());
    for member in archive.members() {
        let header = member?.header().ok_or("an unknown kind of archive")?;
        numbers.insert(offset_in(bytes, header) as u64, symbols.len());
        symbols.push(Vec::new());
    }
    for symbol in archive.symbols()?.into_iter().flatten() {
        let symbol = symbol?;
        let &number = numbers.get(&symbol.offset().0).ok_or("its index is stale")?;
        symbols[number].push(symbol.name().to_vec());
    }
    Ok(symbols)
}
