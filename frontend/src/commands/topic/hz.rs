//! `hetero-dc topic hz`. It goes by the messages' own numbers and times, so its own delays do not show.

use super::listener::Listener;
use crate::base::diagnostic::Diagnostic;
use hpvm_topic::{Access, now};

pub struct Meter {
    listener: Listener,
    window: Window,
}

/// The messages since the last report, and the one before them.
#[derive(Default)]
struct Window {
    /// A number and a time.
    first: Option<(u64, u64)>,
    last: (u64, u64),
    /// Of the messages that have been seen, and their bytes.
    seen: (u64, u64),
    /// In seconds, between neighbours that were both seen.
    gaps: Vec<f64>,
}

/// With three digits or more, in a unit of its size.
pub(super) fn in_units(bytes: f64) -> String {
    let step = (bytes.max(1.0).log10() as usize / 3).min(4);
    let scaled = bytes / 1000f64.powi(step as i32);
    let decimals = if step == 0 { 0 } else { 2 - (scaled.log10() as usize).min(2) };
    format!("{scaled:.decimals$} {}", ["B", "kB", "MB", "GB", "TB"][step])
}

impl Window {
    fn add(&mut self, message: (u64, u64), len: usize) {
        if self.first.is_some() && message.0 == self.last.0 + 1 {
            self.gaps.push((message.1 as f64 - self.last.1 as f64) / 1e9);
        }
        self.first = self.first.or(Some(message));
        (self.last, self.seen) = (message, (self.seen.0 + 1, self.seen.1 + len as u64));
    }

    /// `None` without two messages.
    fn report(&mut self) -> Option<String> {
        let (first, last) = (self.first?, self.last);
        let (count, span) =
            (last.0 - first.0, last.1.checked_sub(first.1).filter(|&span| span > 0)?);
        let (rate, size) =
            (count as f64 * 1e9 / span as f64, self.seen.1 as f64 / self.seen.0 as f64);
        let mut line =
            format!("{rate:.2} Hz, {} each, {}/s", in_units(size), in_units(size * rate));
        if let Some(least) = self.gaps.iter().copied().reduce(f64::min) {
            let (most, len) =
                (self.gaps.iter().copied().fold(least, f64::max), self.gaps.len() as f64);
            let mean = self.gaps.iter().sum::<f64>() / len;
            let deviation =
                (self.gaps.iter().map(|gap| (gap - mean).powi(2)).sum::<f64>() / len).sqrt();
            let [least, most, deviation] = [least, most, deviation].map(|seconds| seconds * 1e3);
            line += &format!("; gaps from {least:.3} to {most:.3} ms, deviation {deviation:.3} ms");
        }
        *self = Self { first: Some(last), last, ..Self::default() };
        Some(format!("{line}; {count} new\n"))
    }
}

impl Meter {
    pub fn open(name: &[u8], access: Access) -> Result<Self, Diagnostic> {
        Ok(Self { listener: Listener::open(name, access, None, false)?, window: Window::default() })
    }

    pub fn has_publisher(&self) -> bool {
        self.listener.has_publisher()
    }

    /// Gives whether a message has come in a short while. Those that were kept from earlier do not count.
    pub fn count_next(&mut self) -> Result<bool, Diagnostic> {
        let Some(taken) = self.listener.next()?.filter(|own| !own.held.pinned().is_kept) else {
            return Ok(false);
        };
        let pinned = taken.held.pinned();
        let time = Some(pinned.stamp.time).filter(|&time| time != 0).unwrap_or_else(now);
        self.window.add((pinned.sequence, time), taken.as_ref().len());
        Ok(true)
    }

    /// A line for the messages since the last one, if there are enough to tell.
    pub fn report(&mut self) -> Option<String> {
        self.window.report()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_that_were_not_seen_count_towards_the_rate() {
        let mut window = Window::default();
        window.add((7, 0), 2000);
        assert_eq!(window.report(), None);
        [(8, 90), (9, 200), (17, 1000)]
            .iter()
            .for_each(|&(number, ms)| window.add((number, ms * 1_000_000), 2000));
        let line = "10.00 Hz, 2.00 kB each, 20.0 kB/s; gaps from 90.000 to 110.000 ms, deviation 10.000 ms; 10 new\n";
        assert_eq!(window.report().as_deref(), Some(line));
        assert_eq!(window.report(), None);
    }
}
