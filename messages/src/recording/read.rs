//! Reads a recording from its start to its end. It needs no index, and uses one only to pass over chunks.

use super::{
    skipping::Skipping,
    terms::{Encoding, KEEP_LAST},
    write::Times,
};
use crate::{Error, Result};
use hpvm_format::schema::printable;
use mcap::{
    McapError, Summary,
    records::{ChunkIndex, Record, op},
    sans_io::{
        LinearReadEvent, LinearReader, LinearReaderOptions, SummaryReadEvent, SummaryReader,
        SummaryReaderOptions,
    },
};
use std::{
    collections::{BTreeMap, HashMap, VecDeque},
    fs::File,
    io::{Read, Seek},
    path::Path,
    sync::Arc,
};

/// How much is read at a time.
const STEP: usize = 1 << 20;
/// A chunk may be as large as its file, and unpack to this much.
const MAX_UNPACKED: usize = 1 << 30;

#[derive(Clone, Default)]
pub struct Selection {
    /// All, if it is empty.
    pub topics: Vec<String>,
    /// In nanoseconds after the first message of the file. Of what is earlier, only the kept messages are given.
    pub start: u64,
}

pub struct Channel {
    pub topic: String,
    pub encoding: String,
    pub keep_last: usize,
}

pub struct Entry {
    pub channel: Arc<Channel>,
    /// The lower half of its number in its topic.
    pub sequence: u32,
    pub times: Times,
    pub bytes: Vec<u8>,
}

pub struct Recording {
    source: Skipping,
    reader: LinearReader,
    selection: Selection,
    channels: HashMap<u16, Arc<Channel>>,
    /// When the file's first message was recorded.
    first_time: Option<u64>,
    /// What is given before any more is read. It is `None` until the start has been reached.
    ready: Option<VecDeque<Entry>>,
    has_index: bool,
    is_over: bool,
    /// The file has no proper end. It is known once the last message has been given.
    pub is_cut_short: bool,
}

impl Channel {
    fn new(topic: &str, encoding: &str, metadata: &BTreeMap<String, String>) -> Arc<Self> {
        let keep_last = metadata.get(KEEP_LAST).and_then(|own| own.parse().ok()).unwrap_or(0);
        Arc::new(Self { topic: topic.into(), encoding: encoding.into(), keep_last })
    }

    pub fn has(&self, encoding: Encoding) -> bool {
        self.encoding == encoding.of_messages()
    }
}

impl Selection {
    fn has(&self, topic: &str) -> bool {
        self.topics.is_empty()
            || self
                .topics
                .iter()
                .any(|own| own.trim_start_matches('/') == topic.trim_start_matches('/'))
    }
}

/// `None` if it has none that can be read.
fn summary_of(mut file: &File, len: u64) -> Option<Summary> {
    let options =
        SummaryReaderOptions::default().with_file_size(len).with_record_length_limit(len as usize);
    let mut reader = SummaryReader::new_with_options(options);
    while let Some(event) = reader.next_event() {
        match event.ok()? {
            SummaryReadEvent::ReadRequest(wanted) => {
                let len = file.read(reader.insert(wanted.min(STEP))).ok()?;
                reader.notify_read(len);
            }
            SummaryReadEvent::SeekRequest(to) => reader.notify_seeked(file.seek(to).ok()?),
        }
    }
    reader.finish()
}

impl Recording {
    pub fn open(path: &Path, selection: Selection) -> Result<Self> {
        let mut file = File::open(path)?;
        let about = file.metadata()?;
        let mut magic = [0; mcap::MAGIC.len()];
        if about.is_file() && (file.read_exact(&mut magic).is_err() || magic != mcap::MAGIC) {
            return Err(McapError::BadMagic.into());
        }
        let summary =
            about.is_file().then(|| summary_of(&file, about.len())).flatten().unwrap_or_default();
        about.is_file().then(|| file.rewind()).transpose()?;
        let channels: HashMap<_, _> = (summary.channels.iter())
            .map(|(&id, own)| (id, Channel::new(&own.topic, &own.message_encoding, &own.metadata)))
            .collect();
        let first_time =
            summary.stats.filter(|own| own.message_count > 0).map(|own| own.message_start_time);
        let is_needless = |chunk: &&ChunkIndex| {
            let is_early = first_time.is_some_and(|first| {
                chunk.message_end_time < first.saturating_add(selection.start)
            });
            let is_unwanted =
                |own: &Arc<Channel>| !selection.has(&own.topic) || (is_early && own.keep_last == 0);
            let mut ids = chunk.message_index_offsets.keys();
            first_time.is_some()
                && ids.len() > 0
                && ids.all(|id| channels.get(id).is_some_and(is_unwanted))
        };
        let skipped = summary.chunk_indexes.iter().filter(is_needless);
        let skipped = skipped.map(|own| {
            own.chunk_start_offset..own.chunk_start_offset.saturating_add(own.chunk_length)
        });
        let options = LinearReaderOptions::default()
            .with_prevalidate_chunk_crcs(true)
            .with_record_length_limit(MAX_UNPACKED.max(about.len() as usize));
        let own = Self {
            source: Skipping::new(file, skipped.collect()),
            reader: LinearReader::new_with_options(options),
            selection,
            channels,
            first_time,
            ready: None,
            has_index: first_time.is_some(),
            is_over: false,
            is_cut_short: false,
        };
        own.has_index.then(|| own.check_topics()).transpose().map(|_| own)
    }

    /// The time at which its selection starts. It is known once a message has been given.
    pub fn start_time(&self) -> Option<u64> {
        self.first_time.map(|first| first.saturating_add(self.selection.start))
    }

    pub fn has_index(&self) -> bool {
        self.has_index
    }

    /// In order. Without an index, they are those that have been read so far.
    pub fn topics(&self) -> Vec<&str> {
        let mut all: Vec<_> = self.channels.values().map(|own| own.topic.as_str()).collect();
        all.sort_unstable();
        all.dedup();
        all
    }

    fn check_topics(&self) -> Result {
        let all = self.topics();
        let is_absent = |name: &&String| {
            !all.iter().any(|own| own.trim_start_matches('/') == name.trim_start_matches('/'))
        };
        match self.selection.topics.iter().find(is_absent) {
            Some(name) => Err(Error::Recording(printable(&format!(
                "the recording has no topic \"{name}\"; choose among those that it has: {}",
                all.join(", ")
            )))),
            None => Ok(()),
        }
    }

    /// The next message, in the order of the file.
    pub fn next_entry(&mut self) -> Result<Option<Entry>> {
        if self.ready.is_none() {
            self.ready = Some(self.read_to_start()?);
        }
        match self.ready.as_mut().and_then(VecDeque::pop_front) {
            Some(entry) => Ok(Some(entry)),
            None => self.read_entry(),
        }
    }

    /// Gives the messages that a subscriber would have got if it had opened then, and the first that follows.
    fn read_to_start(&mut self) -> Result<VecDeque<Entry>> {
        let mut kept: HashMap<String, VecDeque<Entry>> = HashMap::new();
        while let Some(entry) = self.read_entry()? {
            if self.start_time().is_none_or(|start| entry.times.recorded >= start) {
                let mut all: Vec<_> = kept.into_values().flatten().collect();
                all.sort_by_key(|own| own.times.recorded);
                return Ok(all.into_iter().chain([entry]).collect());
            }
            let (count, own) =
                (entry.channel.keep_last, kept.entry(entry.channel.topic.clone()).or_default());
            own.push_back(entry);
            own.drain(..own.len().saturating_sub(count));
        }
        Ok(kept.into_values().flatten().collect())
    }

    fn read_entry(&mut self) -> Result<Option<Entry>> {
        while !self.is_over {
            let record = match self.reader.next_event() {
                Some(Ok(LinearReadEvent::ReadRequest(wanted))) => {
                    let len =
                        self.source.read(self.reader.insert(wanted.clamp(STEP / 16, STEP)))?;
                    self.reader.notify_read(len);
                    continue;
                }
                Some(Ok(LinearReadEvent::Record {
                    opcode: opcode @ (op::CHANNEL | op::MESSAGE),
                    data,
                })) => mcap::parse_record(opcode, data)?,
                Some(Ok(LinearReadEvent::Record { .. })) => continue,
                Some(Err(error)) if !matches!(error, McapError::UnexpectedEof) => {
                    self.is_over = true;
                    return Err(error.into());
                }
                end => {
                    (self.is_over, self.is_cut_short) = (true, end.is_some());
                    return self.check_topics().map(|()| None);
                }
            };
            match record {
                Record::Channel(own) => {
                    self.channels.insert(
                        own.id,
                        Channel::new(&own.topic, &own.message_encoding, &own.metadata),
                    );
                }
                Record::Message { header, data } => {
                    self.first_time.get_or_insert(header.log_time);
                    let channel = self.channels.get(&header.channel_id);
                    let channel = channel
                        .ok_or(McapError::UnknownChannel(header.sequence, header.channel_id))?;
                    if self.selection.has(&channel.topic) {
                        let times =
                            Times { published: header.publish_time, recorded: header.log_time };
                        let (channel, bytes) = (channel.clone(), data.into_owned());
                        return Ok(Some(Entry {
                            channel,
                            sequence: header.sequence,
                            times,
                            bytes,
                        }));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
