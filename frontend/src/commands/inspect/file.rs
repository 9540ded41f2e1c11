//! Reads a file or a pipe, and checks all of it but its objects.

use crate::base::{
    diagnostic::{Code, Diagnostic},
    text::escaped,
};
use hpvm_format::{
    Refusal,
    compressed::{self, Fault},
    header::{self, Header},
    image::Image,
    validate::Checker,
    value,
};
use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn name(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { escaped(&path.to_string_lossy()) }
}

/// One snapshot's bytes, or what lies where one should.
pub struct Entry {
    pub bytes: Vec<u8>,
    /// Counts from one. `None` if the file has no other.
    pub number: Option<usize>,
    /// For messages.
    pub name: String,
}

/// The snapshots of a file, which `hpvm::send` may have written one after another.
pub struct Snapshots<'a> {
    path: &'a Path,
    source: Box<dyn Read>,
    /// How many bytes are known to be there. Memory is only taken for those, and for any that arrive.
    known_len: u64,
    /// The start of the next one.
    header: Option<Vec<u8>>,
    count: usize,
}

fn unreadable(path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(Code::Input, format!("cannot read {}: {error}", name(path)))
        .remedy("name a snapshot's file, or - for stdin")
}

fn read_header(source: &mut impl Read) -> io::Result<Vec<u8>> {
    compressed::read_start(source, &mut [0; header::SIZE]).map(<[u8]>::to_vec)
}

pub fn refused(name: &str, refusal: &Refusal) -> Diagnostic {
    let message = format!("{name}: {}", escaped(refusal.message()));
    Diagnostic::error(Code::Snapshot, message)
}

impl<'a> Snapshots<'a> {
    pub fn open(path: &'a Path) -> Result<Self, Diagnostic> {
        let open = || {
            let (known_len, mut source): (_, Box<dyn Read>) = if is_stdin(path) {
                (0, Box::new(io::stdin().lock()))
            } else {
                let file = File::open(path)?;
                (file.metadata()?.len(), Box::new(file))
            };
            let header = Some(read_header(&mut source)?);
            Ok(Self { path, source, known_len, header, count: 0 })
        };
        open().map_err(|error| unreadable(path, &error))
    }

    /// Stops at a header that is not sound. What follows and starts no snapshot is left at this one's end.
    fn read_rest(&mut self, bytes: &mut Vec<u8>) -> Result<(), Fault> {
        if compressed::is_start(bytes) {
            *bytes = compressed::unpack(bytes, &mut self.source)?;
        } else {
            let Ok(header) = Header::read(bytes) else { return Ok(()) };
            let rest = header.size - header::SIZE as u64;
            let reserved = bytes.try_reserve_exact(self.known_len.min(rest) as usize);
            reserved.map_err(|error| Fault::Io(error.into()))?;
            self.source.by_ref().take(rest).read_to_end(bytes).map_err(Fault::Io)?;
        }
        let mut next = read_header(&mut self.source).map_err(Fault::Io)?;
        let is_header = !next.is_empty() && next.iter().zip(header::MAGIC).all(|(&a, b)| a == b);
        if is_header || compressed::is_start(&next) {
            self.header = Some(next);
        } else {
            bytes.append(&mut next);
        }
        Ok(())
    }
}

impl Iterator for Snapshots<'_> {
    type Item = Result<Entry, Diagnostic>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut bytes = self.header.take()?;
        let read = self.read_rest(&mut bytes);
        self.count += 1;
        let (number, file) =
            ((self.count > 1 || self.header.is_some()).then_some(self.count), name(self.path));
        let name =
            number.map_or_else(|| file.clone(), |number| format!("{file}: snapshot {number}"));
        Some(match read {
            Ok(()) => Ok(Entry { bytes, number, name }),
            Err(Fault::Io(error)) => Err(unreadable(self.path, &error)),
            Err(Fault::Refused(refusal)) => Err(refused(&name, &refusal)),
        })
    }
}

pub fn open(bytes: &[u8]) -> hpvm_format::Result<(Image<'_>, Checker)> {
    let image = Image::new(bytes)?;
    if bytes.len() > image.bytes.len() {
        let size = image.header.size;
        return Err(Refusal::damaged(format_args!(
            "it is longer than the {size} bytes that its header says"
        )));
    }
    image.verify_checksum()?;
    let checker = value::types_of(&image)?;
    Ok((image, checker))
}
