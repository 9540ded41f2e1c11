//! Writes a recording chunk by chunk, so that a recorder that dies leaves all but its last.

use super::terms::{DROPPED, Encoding, KEEP_LAST};
use crate::Result;
use mcap::{
    Compression, WriteOptions,
    records::{MessageHeader, Metadata},
    write::NoSeek,
};
use std::{
    cell::RefCell,
    fs::File,
    io::{self, Write},
    rc::Rc,
    time::{Duration, Instant},
};

/// A chunk ends when it has this many bytes, or is this old.
const CHUNK_BYTES: usize = 1 << 20;
const CHUNK_TIME: Duration = Duration::from_millis(500);

/// What the library has put out since the last chunk. It never sees the file, or that file's errors.
#[derive(Clone, Default)]
struct Pending(Rc<RefCell<Vec<u8>>>);

pub struct Recorder {
    writer: mcap::Writer<NoSeek<Pending>>,
    pending: Pending,
    file: File,
    /// The bytes of the messages in the open chunk, and since when it has had any.
    open: (usize, Option<Instant>),
    /// Of whole chunks in the file.
    pub bytes: u64,
}

/// What the messages of one channel have in common.
pub struct Layout<'a> {
    pub topic: &'a str,
    pub keep_last: usize,
    pub encoding: Encoding,
    pub type_name: &'a str,
    pub schema: &'a [u8],
}

/// In nanoseconds since 1970.
#[derive(Clone, Copy)]
pub struct Times {
    pub published: u64,
    pub recorded: u64,
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Recorder {
    pub fn new(file: File, compression: Option<Compression>) -> Result<Self> {
        let pending = Pending::default();
        let options = WriteOptions::new()
            .library(concat!("hpvm-deepcopy ", env!("CARGO_PKG_VERSION")))
            .compression(compression)
            .compression_level(1)
            .compression_threads(0)
            .chunk_size(None)
            .disable_seeking(true)
            // Each chunk has one.
            .calculate_data_section_crc(false);
        let writer = options.create(NoSeek::new(pending.clone()))?;
        let mut own = Self { writer, pending, file, open: (0, None), bytes: 0 };
        own.write_pending().map(|()| own)
    }

    /// Gives its id.
    pub fn add_channel(&mut self, layout: &Layout) -> Result<u16> {
        let Layout { topic, keep_last, encoding, type_name, schema } = *layout;
        let schema = self.writer.add_schema(type_name, encoding.of_schemas(), schema)?;
        let metadata = (keep_last > 0)
            .then(|| (KEEP_LAST.into(), keep_last.to_string()))
            .into_iter()
            .collect();
        Ok(self.writer.add_channel(schema, topic, encoding.of_messages(), &metadata)?)
    }

    pub fn write(&mut self, channel_id: u16, sequence: u64, times: Times, bytes: &[u8]) -> Result {
        let Times { published: publish_time, recorded: log_time } = times;
        let header =
            MessageHeader { channel_id, sequence: sequence as u32, log_time, publish_time };
        self.writer.write_to_known_channel(&header, bytes)?;
        self.open = (self.open.0 + bytes.len(), self.open.1.or_else(|| Some(Instant::now())));
        if self.open.0 >= CHUNK_BYTES { self.end_chunk() } else { Ok(()) }
    }

    pub fn end_old_chunk(&mut self) -> Result {
        if self.open.1.is_some_and(|since| since.elapsed() >= CHUNK_TIME) {
            self.end_chunk()
        } else {
            Ok(())
        }
    }

    fn end_chunk(&mut self) -> Result {
        self.writer.flush()?;
        self.open = (0, None);
        self.write_pending()
    }

    fn write_pending(&mut self) -> Result {
        let mut pending = self.pending.0.borrow_mut();
        self.file.write_all(&pending)?;
        self.bytes += pending.len() as u64;
        pending.clear();
        Ok(())
    }

    /// Adds how many of each topic's messages are missing, and the index.
    pub fn finish(&mut self, dropped: impl Iterator<Item = (String, u64)>) -> Result {
        let metadata = dropped.map(|(topic, count)| (topic, count.to_string())).collect();
        self.writer.write_metadata(&Metadata { name: DROPPED.into(), metadata })?;
        self.writer.finish()?;
        self.write_pending()?;
        match self.file.sync_all() {
            // A pipe has nothing to sync.
            Err(error) if error.kind() != io::ErrorKind::InvalidInput => Err(error.into()),
            _ => Ok(()),
        }
    }
}
