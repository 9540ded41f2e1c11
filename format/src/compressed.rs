//! A snapshot in one LZ4 frame.

use crate::{
    Cause, Refusal,
    header::{self, COMPRESSED_MAGIC, Header},
};
use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use std::{
    fmt::Display,
    io::{self, Read, Write},
};

/// No byte of a frame stands for more bytes than this.
const MAX_RATIO: u64 = 255;

/// The snapshot has a checksum, so the frame needs none.
pub fn write(header: &Header, body: &[u8], out: impl Write) -> io::Result<()> {
    let info = FrameInfo::new()
        .block_size(BlockSize::Max64KB)
        .block_mode(BlockMode::Linked)
        .content_size(Some(header.size));
    let mut encoder = FrameEncoder::with_frame_info(info, out);
    encoder.write_all(header.as_bytes())?;
    encoder.write_all(body)?;
    Ok(encoder.try_finish()?)
}

/// Reads a snapshot's header into `bytes`, or only the magic number if a frame starts here, which may
/// be shorter than a header. Gives less at the end of the input.
pub fn read_start<'a>(
    source: &mut impl Read,
    bytes: &'a mut [u8; header::SIZE],
) -> io::Result<&'a [u8]> {
    let mut len = 0;
    for end in [COMPRESSED_MAGIC.len(), header::SIZE] {
        while len < end && bytes[..len] != COMPRESSED_MAGIC {
            match source.read(&mut bytes[len..end]) {
                Ok(0) => return Ok(&bytes[..len]),
                Ok(more) => len += more,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(&bytes[..len])
}

/// Whether `read_start` has found a frame, or what is left of one.
pub fn is_start(start: &[u8]) -> bool {
    !start.is_empty() && COMPRESSED_MAGIC.starts_with(start)
}

#[derive(Debug)]
pub enum Fault {
    /// The system's, in reading the source.
    Io(io::Error),
    Refused(Refusal),
}

fn damaged(what: impl Display) -> Fault {
    Fault::Refused(Refusal::new(
        Cause::Damaged,
        format!(
            "the compressed snapshot is damaged: {what}; get a fresh copy of it, and read no more \
             from its stream"
        ),
    ))
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.raw_os_error().is_some() {
            Self::Io(error)
        } else if error.kind() == io::ErrorKind::UnexpectedEof {
            Self::Refused(Refusal::new(
                Cause::Truncated,
                "the compressed snapshot is truncated: its LZ4 frame has no end; get a whole copy of it",
            ))
        } else {
            damaged(format_args!("its LZ4 frame cannot be unpacked ({error})"))
        }
    }
}

/// Unpacks one block at a time, as it is asked to, and takes no byte past the frame from its source.
pub struct Reader<R: Read>(FrameDecoder<io::Chain<io::Cursor<Vec<u8>>, R>>);

impl<R: Read> Reader<R> {
    /// `source` has what follows `start`. If it is known to have at most `limit` bytes, a header that
    /// claims more than those can hold is refused.
    pub fn open(start: &[u8], source: R, limit: Option<u64>) -> Result<(Self, Header), Fault> {
        let mut own = Self(FrameDecoder::new(io::Cursor::new(start.to_vec()).chain(source)));
        let mut bytes = [0; header::SIZE];
        let len = own.read_up_to(&mut bytes)?;
        let header = Header::read(&bytes[..len]).map_err(Fault::Refused)?;
        match limit {
            Some(limit) if header.size > limit.saturating_mul(MAX_RATIO) => {
                Err(Fault::Refused(Refusal::new(
                    Cause::Truncated,
                    format!(
                        "the compressed snapshot is truncated: its {limit} bytes cannot hold the {} \
                         that its header claims; get a whole copy of it",
                        header.size
                    ),
                )))
            }
            _ => Ok((own, header)),
        }
    }

    /// Gives less than `bytes` holds only at the end of the frame.
    fn read_up_to(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let mut done = 0;
        while let rest @ [_, ..] = &mut bytes[done..] {
            match self.0.read(rest)? {
                0 => break,
                len => done += len,
            }
        }
        Ok(done)
    }

    /// Fills `part` with the next bytes of the snapshot's body.
    pub fn read(&mut self, part: &mut [u8]) -> Result<(), Fault> {
        let is_full = self.read_up_to(part)? == part.len();
        is_full.then_some(()).ok_or_else(|| damaged("its frame holds less than its header says"))
    }

    /// Takes the end of the frame, which must follow the body.
    pub fn finish(mut self) -> Result<(), Fault> {
        let is_over = self.read_up_to(&mut [0])? == 0;
        is_over.then_some(()).ok_or_else(|| damaged("its frame holds more than its header says"))
    }
}

/// All of one frame's snapshot. Memory is taken only as its bytes arrive.
pub fn unpack(start: &[u8], source: impl Read) -> Result<Vec<u8>, Fault> {
    const STEP: usize = 1 << 20;
    let (mut reader, header) = Reader::open(start, source, None)?;
    let mut bytes = header.as_bytes().to_vec();
    while let left @ 1.. = header.size as usize - bytes.len() {
        let (done, step) = (bytes.len(), left.min(STEP));
        bytes.try_reserve(step).map_err(|error| Fault::Io(error.into()))?;
        bytes.resize(done + step, 0);
        reader.read(&mut bytes[done..])?;
    }
    reader.finish().map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden;

    fn packed(header: &Header, body: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        write(header, body, &mut frame).unwrap();
        frame
    }

    /// A frame of any bytes, as another program would write it.
    fn framed(bytes: &[u8], info: FrameInfo) -> Vec<u8> {
        let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn unpacked(source: &mut &[u8]) -> Result<Vec<u8>, (Cause, String)> {
        let mut unpack = || {
            let (limit, mut room) = (source.len() as u64, [0; header::SIZE]);
            let start = read_start(source, &mut room)?;
            assert!(is_start(start));
            let (mut reader, header) = Reader::open(start, &mut *source, Some(limit))?;
            let mut bytes = header.as_bytes().to_vec();
            bytes.resize(header.size as usize, 0);
            reader.read(&mut bytes[header::SIZE..])?;
            reader.finish().map(|()| bytes)
        };
        unpack().map_err(|fault| match fault {
            Fault::Refused(refusal) => (refusal.cause(), refusal.to_string()),
            Fault::Io(error) => panic!("{error}"),
        })
    }

    #[test]
    fn each_frame_gives_its_snapshot_and_leaves_the_next() {
        let all = golden::ALL.map(golden::bytes);
        let others = FrameInfo::new().block_size(BlockSize::Max4MB).content_checksum(true);
        let frames = all.each_ref().map(|bytes| {
            let own = packed(&Header::read(bytes).unwrap(), &bytes[header::SIZE..]);
            assert!(own.len() < bytes.len());
            [own, framed(bytes, others.clone())].concat()
        });
        let mut source = &frames.concat()[..];
        for bytes in all.iter().flat_map(|bytes| [bytes, bytes]) {
            assert!(unpacked(&mut source).unwrap() == *bytes);
        }
        assert!(source.is_empty());
    }

    #[test]
    fn a_frame_must_hold_one_whole_snapshot() {
        let bytes = golden::bytes("ring");
        let fault = |bytes: &[u8]| unpacked(&mut &framed(bytes, FrameInfo::new())[..]).unwrap_err();
        assert!(fault(&bytes[..bytes.len() - 1]).1.contains("holds less"));
        assert!(fault(&bytes.repeat(2)).1.contains("holds more"));
        assert_eq!(fault(&bytes[..20]).0, Cause::Truncated);
        assert_eq!(fault(b"some text").0, Cause::NotASnapshot);

        let header = Header::read(&bytes).unwrap();
        let claim =
            Header { marks: header.marks + (1 << 40), size: header.size + (1 << 43), ..header };
        assert!(fault(claim.as_bytes()).1.contains("cannot hold the 8796"));
    }

    #[test]
    fn the_most_compressible_snapshot_is_within_the_ratio() {
        let header = Header::read(&golden::bytes("ring")).unwrap();
        let header =
            Header { marks: header.marks + (1 << 19), size: header.size + (1 << 22), ..header };
        let mut bytes = header.as_bytes().to_vec();
        bytes.resize(header.size as usize, 0);
        let frame = framed(&bytes, FrameInfo::new().block_size(BlockSize::Max4MB));
        assert!(frame.len() < bytes.len() / 250 && unpacked(&mut &frame[..]).unwrap() == bytes);
    }
}
