//! Lists the nodes of a large hash table.
//!
//! Following their one list would wait for memory at every node. Buckets point into that list, so
//! many segments of it can be followed at once, and then put in order.

use crate::base::{
    address::Address,
    error::{Result, TryGrow},
    os::prefetch,
    program::ProgramMemory,
};
use hpvm_format::containers::hash;
use rustc_hash::FxHashMap;
use std::ops::Range;

const LANES: usize = 16;

/// The nodes that follow one, up to the next that starts a segment.
#[derive(Clone, Default)]
struct Segment {
    lane: usize,
    nodes: Range<usize>,
    next: Option<usize>,
}

pub struct Chain {
    lanes: [Vec<Address>; LANES],
    segments: Vec<Segment>,
}

impl Chain {
    /// `starts` are the list's head and then any of its nodes. `None` if it has more than `count`.
    pub fn follow(
        memory: ProgramMemory,
        starts: impl Iterator<Item = Address>,
        count: usize,
    ) -> Result<Option<Self>> {
        let (mut numbers, mut firsts) = (FxHashMap::default(), Vec::new());
        for start in starts {
            numbers.try_reserve(1)?;
            if *numbers.entry(start).or_insert(firsts.len()) == firsts.len() {
                firsts.try_push(start)?;
            }
        }
        let mut chain = Self { lanes: Default::default(), segments: Vec::new() };
        chain.segments.try_grow_to(firsts.len(), Segment::default())?;
        chain.lanes.iter_mut().try_for_each(|lane| lane.try_reserve(count / LANES * 9 / 8))?;
        let mut waiting = firsts.into_iter().enumerate();
        // For each lane, its segment and the node whose link is on its way.
        let mut cursors = [None::<(usize, Address)>; LANES];
        let (mut found, mut is_busy) = (0, true);
        while std::mem::take(&mut is_busy) {
            for (lane, (cursor, nodes)) in cursors.iter_mut().zip(&mut chain.lanes).enumerate() {
                if let Some((number, node)) = cursor.take() {
                    let next = hash::next(&memory, node);
                    let segment = &mut chain.segments[number];
                    if let Some(next) = next {
                        nodes.try_push(next)?;
                        found += 1;
                        (segment.nodes.end, segment.next) =
                            (nodes.len(), numbers.get(&next).copied());
                        *cursor = segment.next.is_none().then_some((number, next));
                    }
                }
                if cursor.is_none()
                    && let Some((number, first)) = waiting.next()
                {
                    chain.segments[number] =
                        Segment { lane, nodes: nodes.len()..nodes.len(), next: None };
                    *cursor = Some((number, first));
                }
                cursor.iter().for_each(|&(_, node)| prefetch(node));
                is_busy |= cursor.is_some();
            }
            if found > count {
                return Ok(None);
            }
        }
        Ok(Some(chain))
    }

    pub fn nodes(&self) -> impl Iterator<Item = Address> + Clone {
        let segments =
            std::iter::successors(self.segments.first(), |own| self.segments.get(own.next?));
        segments.flat_map(|own| &self.lanes[own.lane][own.nodes.clone()]).copied()
    }
}
