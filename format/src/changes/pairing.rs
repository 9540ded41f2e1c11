//! Finds where each region of the fresh snapshot lies in the changed one.
//!
//! It needs no types. If two regions are counterparts, so are the slots at the same distance into
//! them, and so are the regions that those lead into. That holds for a container's links as it does
//! for a user's pointers.

use crate::{
    Result, WORD,
    bits::Words,
    header,
    image::{Origin, UsedType},
    refusal::{filled, push},
    validate::{Provenance, Survey},
    value::Snapshot,
};

/// The two snapshots, both read by the fresh one's types.
pub struct Sides<'a> {
    pub fresh: Snapshot<'a>,
    pub changed: Snapshot<'a>,
}

/// No region starts in the header.
const UNPAIRED: usize = 0;
/// Stands for the slot that leads to a region if none does.
const NO_SLOT: usize = 0;

pub struct Pairing<'a> {
    /// Of the fresh snapshot. Without one, everything is paired with its own offset.
    survey: Option<&'a Survey>,
    /// For each region, the start of its counterpart, all of which lies among the objects.
    counterparts: Vec<usize>,
    /// The fresh slots whose counterparts lead elsewhere, in order.
    wrong_slots: Vec<usize>,
    unpaired: usize,
    has_moved: bool,
}

impl<'a> Pairing<'a> {
    /// Visits each region once, whatever the changed snapshot holds.
    pub fn from_roots(sides: &Sides, survey: &'a Survey) -> Result<Self> {
        let regions = survey.regions.len();
        let mut walk = Walk {
            sides,
            survey,
            pairing: Self {
                survey: Some(survey),
                counterparts: filled(regions, UNPAIRED)?,
                wrong_slots: Vec::new(),
                unpaired: regions,
                has_moved: false,
            },
            met: Vec::new(),
            visited: 0,
            controls: Vec::new(),
        };
        walk.met.try_reserve_exact(regions)?;
        let [root, other] =
            [&sides.fresh, &sides.changed].map(|side| side.image().header.root as usize);
        if let Some(region) = survey.holding(root).or_else(|| survey.ending_at(root)) {
            walk.meet(region, root, other, NO_SLOT)?;
        }
        walk.visit_all()?;
        if walk.pairing.unpaired > 0 && walk.pairing.wrong_slots.is_empty() {
            walk.pair_unreached_blocks()?;
        }
        if walk.pairing.has_moved {
            walk.check_regions_are_apart()?;
        }
        walk.check_control_blocks()?;
        walk.pairing.wrong_slots.sort_unstable();
        Ok(walk.pairing)
    }

    /// Pairs each region with the same bytes of the other snapshot, if the two have their roots and
    /// their objects' ends at the same offsets.
    pub fn by_offset(sides: &Sides) -> Result<Option<Self>> {
        let (fresh, changed) = (sides.fresh.image(), sides.changed.image());
        if (fresh.header.root, fresh.objects_end()) != (changed.header.root, changed.objects_end())
        {
            return Ok(None);
        }
        let mut wrong_slots = Vec::new();
        let mut wrong = fresh.slots().filter(|&slot| fresh.target(slot) != changed.target(slot));
        wrong.try_for_each(|slot| push(&mut wrong_slots, slot))?;
        wrong_slots.sort_unstable();
        Ok(Some(Self {
            survey: None,
            counterparts: Vec::new(),
            wrong_slots,
            unpaired: 0,
            has_moved: false,
        }))
    }

    /// Where the counterpart of the region with this index starts, after `from_roots`.
    #[inline]
    pub fn counterpart(&self, region: usize) -> Option<usize> {
        Some(self.counterparts[region]).filter(|&start| start != UNPAIRED)
    }

    /// The changed snapshot's offset for one of the fresh snapshot's that lies in a region.
    #[inline]
    pub fn translate(&self, at: usize) -> Option<usize> {
        let Some(survey) = self.survey else { return Some(at) };
        let region = survey.holding(at).or_else(|| survey.ending_at(at))?;
        Some(self.counterpart(region)? + (at - survey.regions[region].start))
    }

    #[inline]
    pub fn leads_elsewhere(&self, slot: usize) -> bool {
        self.wrong_slots.binary_search(&slot).is_ok()
    }

    /// How many pointers and regions do not fit. With none, the two graphs are linked alike.
    pub fn faults(&self) -> usize {
        self.wrong_slots.len() + self.unpaired
    }

    /// Whether any counterpart has another offset than its region.
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }
}

/// A slot that leads to a `shared_ptr`'s control block, which is no region.
#[derive(Clone, Copy)]
struct Control {
    /// In the fresh snapshot, and in the changed one.
    targets: [usize; 2],
    slot: usize,
}

struct Walk<'a, 's> {
    sides: &'a Sides<'a>,
    survey: &'s Survey,
    pairing: Pairing<'s>,
    /// Each paired region, with the slot that first led to it. It has room for all regions.
    met: Vec<(usize, usize)>,
    /// How many of those have had their slots followed.
    visited: usize,
    controls: Vec<Control>,
}

impl Walk<'_, '_> {
    fn visit_all(&mut self) -> Result {
        let (Sides { fresh, changed }, survey) = (self.sides, self.survey);
        while let Some(&(index, _)) = self.met.get(self.visited) {
            self.visited += 1;
            let (region, start) = (&survey.regions[index], self.pairing.counterparts[index]);
            fresh.image().slots_in(region.start..region.end()).try_for_each(|slot| {
                let other = changed.image().target(start + (slot - region.start));
                match (fresh.image().target(slot), other) {
                    (0, 0) => Ok(()),
                    (0, _) | (_, 0) => push(&mut self.pairing.wrong_slots, slot),
                    (target, _) => match survey.region_of_pointer(slot, target) {
                        Some(region) => self.meet(region, target, other, slot),
                        None => {
                            push(&mut self.controls, Control { targets: [target, other], slot })
                        }
                    },
                }
            })?;
        }
        Ok(())
    }

    /// `slot` leads to `target` in the region with this index, and its counterpart to `other`.
    #[inline]
    fn meet(&mut self, index: usize, target: usize, other: usize, slot: usize) -> Result {
        let region = &self.survey.regions[index];
        let start = other.wrapping_sub(target - region.start);
        let known = self.pairing.counterparts[index];
        if known != UNPAIRED && known == start {
            return Ok(());
        }
        let fits = start >= header::SIZE && self.sides.changed.bytes(start, region.len).is_some();
        if known != UNPAIRED || !fits {
            return push(&mut self.pairing.wrong_slots, slot);
        }
        self.pairing.counterparts[index] = start;
        self.pairing.unpaired -= 1;
        self.pairing.has_moved |= start != region.start;
        self.met.push((index, slot));
        Ok(())
    }

    /// The format does not ask that a pointer leads to each block. Nothing but their order tells
    /// such blocks apart.
    fn pair_unreached_blocks(&mut self) -> Result {
        let (regions, changed) = (&self.survey.regions, self.sides.changed.image());
        let mut others =
            changed.blocks().flatten().filter(|block| block.origin != Origin::Placement);
        let (mut taken, mut noted) = (Words::new(changed.objects_end())?, 0);
        for (index, region) in regions.iter().enumerate() {
            if self.pairing.counterparts[index] != UNPAIRED
                || !matches!(region.provenance, Provenance::Block { .. })
            {
                continue;
            }
            for &(met, _) in &self.met[noted..] {
                taken.insert(self.pairing.counterparts[met]);
            }
            noted = self.met.len();
            let Some(other) = others.find(|block| !taken.contains(block.at)) else { break };
            self.meet(index, region.start, other.at, NO_SLOT)?;
            self.visit_all()?;
        }
        Ok(())
    }

    /// Two pointers that lead to two objects must not have come to lead to one.
    fn check_regions_are_apart(&mut self) -> Result {
        let mut taken = Words::new(self.sides.changed.image().objects_end())?;
        for &(index, slot) in &self.met {
            let (region, start) = (&self.survey.regions[index], self.pairing.counterparts[index]);
            // Only a deque's chunks share a word, which counts for the chunk that it starts in.
            let shared = match region.provenance {
                Provenance::Owned { .. } => (start.wrapping_neg() % WORD).min(region.len),
                Provenance::Block { .. } => 0,
            };
            if !taken.insert_all_new(start + shared, (region.len - shared).max(1)) {
                push(&mut self.pairing.wrong_slots, slot)?;
            }
        }
        Ok(())
    }

    /// A control block's counterpart is one too, and the same pointers share it.
    fn check_control_blocks(&mut self) -> Result {
        if self.controls.iter().all(|control| control.targets[0] == control.targets[1]) {
            return Ok(());
        }
        self.pairing.has_moved = true;
        let changed = self.sides.changed.image();
        for &Control { targets: [_, other], slot } in &self.controls {
            let class =
                changed.symbol_at(other).and_then(|(_, symbol)| changed.class(symbol.class));
            if class.is_none_or(|class| class.ty != UsedType::BYTES) {
                push(&mut self.pairing.wrong_slots, slot)?;
            }
        }
        for (side, other) in [(0, 1), (1, 0)] {
            self.controls.sort_unstable_by_key(|control| (control.targets[side], control.slot));
            for sharing in self.controls.chunk_by(|a, b| a.targets[side] == b.targets[side]) {
                let is_odd =
                    |control: &&Control| control.targets[other] != sharing[0].targets[other];
                for control in sharing.iter().filter(is_odd) {
                    push(&mut self.pairing.wrong_slots, control.slot)?;
                }
            }
        }
        Ok(())
    }
}
