//! The order in which the output's raw pointers are followed.
//!
//! The newest goes first, which keeps a list or a subtree together. But a *row* of pointers, as an
//! array has, is followed from its start before anything that its targets lead to. They then lie
//! in the order in which the array is read.

use crate::{
    base::{
        address::{Address, Offset},
        error::Result,
        os::prefetch,
    },
    write::raw::{Link, Output},
};
use hpvm_format::{WORD, header::MAX_SIZE};
use std::{collections::VecDeque, ops::Range};

/// So many pointers from one object and its storage are a row.
const ROW: usize = 64;
/// With so many links waiting, those of an array's neighbouring slots are joined into one *run*.
const CROWDED: usize = 1024;
/// A run's slot is its first, plus this for each further one.
const ONE_MORE: usize = MAX_SIZE;

/// How many bytes ahead a list of links is prefetched.
const AHEAD: usize = 1024;

#[derive(Default)]
pub struct LinkOrder {
    /// What is left of each, among the output's links. One that has been taken has a null slot.
    rows: VecDeque<Range<usize>>,
}

impl LinkOrder {
    pub fn restart(&mut self) {
        self.rows.clear();
    }

    /// The links above the first `floor` have just come from one object and its storage.
    #[inline(always)]
    pub fn admit(&mut self, out: &mut Output, floor: usize) -> Result {
        let count = out.links().len() - floor;
        if count > 1 && floor + count >= CROWDED {
            let kept = join_runs(&mut out.links()[floor..]);
            out.truncate_links(floor + kept);
        }
        if count >= ROW {
            self.rows.try_reserve(1)?;
            self.rows.push_back(floor..out.links().len());
        }
        Ok(())
    }

    #[inline(always)]
    pub fn take(&mut self, out: &mut Output) -> Option<Link> {
        if let Some(row) = self.rows.front_mut() {
            let run = &mut out.links()[row.start];
            let first = Link { slot: Offset(run.slot.0 % ONE_MORE), ..*run };
            run.slot =
                run.slot.0.checked_sub(ONE_MORE).map_or(Offset::NULL, |rest| Offset(rest + WORD));
            row.start += usize::from(run.slot.is_null());
            if row.start == row.end {
                self.rows.pop_front();
            }
            return Some(first);
        }
        loop {
            let links = out.links();
            let (count, run) = (links.len(), links.last_mut()?);
            let (first, more) = (run.slot.0 % ONE_MORE, run.slot.0 / ONE_MORE);
            let last = Link { slot: Offset(first + more * WORD), ..*run };
            if more == 0 {
                out.truncate_links(count - 1)
            } else {
                run.slot.0 -= ONE_MORE
            }
            if first != 0 {
                return Some(last);
            }
        }
    }

    /// Fills the start of `next` with what `take` would give, and says how many those are.
    #[inline(always)]
    pub fn peek(&self, out: &mut Output, next: &mut [Link]) -> usize {
        let (links, row, mut count) = (out.links(), self.rows.front().cloned(), 0);
        let mut add = |run: &Link, is_row: bool| {
            let (first, len) = (run.slot.0 % ONE_MORE, run_len(run));
            let end = next.len().min(count + len);
            for (index, link) in next[count..end].iter_mut().enumerate() {
                let index = if is_row { index } else { len - 1 - index };
                *link = Link { slot: Offset(first + index * WORD), ..*run };
            }
            count = end;
            // The processor does not see a walk backwards coming.
            prefetch(Address(Address::of(run).0.wrapping_sub(AHEAD)));
            count < next.len()
        };
        match row {
            Some(row) => links[row].iter().all(|run| add(run, true)),
            None => links.iter().rev().all(|run| add(run, false)),
        };
        count
    }

    /// Takes the first `count` of those that `peek` has given.
    #[inline(always)]
    pub fn skip(&mut self, out: &mut Output, mut count: usize) {
        let links = out.links();
        let Some(row) = self.rows.front_mut() else {
            let mut kept = links.len();
            while count > 0 && run_len(&links[kept - 1]) <= count {
                kept -= 1;
                count -= run_len(&links[kept]);
            }
            if count > 0 {
                links[kept - 1].slot.0 -= count * ONE_MORE;
            }
            return out.truncate_links(kept);
        };
        while count > 0 && run_len(&links[row.start]) <= count {
            count -= run_len(&links[row.start]);
            links[row.start].slot = Offset::NULL;
            row.start += 1;
        }
        if count > 0 {
            links[row.start].slot.0 -= count * (ONE_MORE - WORD);
        } else if row.start == row.end {
            self.rows.pop_front();
        }
    }
}

/// How many of its links are left.
#[inline(always)]
fn run_len(run: &Link) -> usize {
    run.slot.0 / ONE_MORE + usize::from(!run.slot.is_null())
}

/// Gives how many runs these single links have become.
fn join_runs(links: &mut [Link]) -> usize {
    let (mut last, mut run, mut next) = (0, links[0], links[0].slot + WORD);
    for index in 1..links.len() {
        let link = links[index];
        let continues = link.site.entry() == run.site.entry() && link.slot == next;
        match run.slot.0.checked_add(ONE_MORE).filter(|_| continues) {
            Some(longer) => run.slot = Offset(longer),
            None => {
                links[last] = run;
                (last, run) = (last + 1, link);
            }
        }
        next = link.slot + WORD;
    }
    links[last] = run;
    last + 1
}
