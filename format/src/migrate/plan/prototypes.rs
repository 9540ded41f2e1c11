//! Looks into the snapshot of an object that the program has made, to copy some of its fields.

use crate::{
    image::Image,
    migrate::conversion::{Action, FromPrototype, Prototype, Step},
    validate::{Survey, Trust},
};
use std::{collections::HashSet, ops::Range, rc::Rc};

/// The regions that the pointers in `bytes` lead to at any depth. The root's own does not count, nor text.
fn reached(image: &Image, survey: &Survey, mut pending: Vec<Range<usize>>) -> HashSet<usize> {
    let (root, mut found) = (survey.holding(image.header.root as usize), HashSet::new());
    while let Some(bytes) = pending.pop() {
        let region_of = |slot| survey.region_of_pointer(slot, image.target(slot));
        for index in image.slots_in(bytes).filter_map(region_of) {
            let region = &survey.regions[index];
            if Some(index) != root && region.count != region.len && found.insert(index) {
                pending.push(region.start..region.end());
            }
        }
    }
    found
}

impl FromPrototype {
    pub fn whole(prototype: Rc<Prototype>) -> Self {
        let steps = prototype.plan[prototype.plan.entries[0]].program.clone();
        Self { prototype, steps, offset: 0 }
    }

    /// Its bytes, if they are all there is to it.
    pub fn constant(&self) -> Option<&[u8]> {
        let ([only], Prototype { bytes, plan }) = (&self.steps[..], &*self.prototype) else {
            return None;
        };
        let len = match only.action {
            Action::Part(id) if plan[id].is_verbatim => {
                plan[id].program.first().map_or(0, |copy| copy.len)
            }
            Action::Copy => only.len,
            _ => return None,
        };
        let root = Image::new(bytes).ok()?.header.root as usize;
        bytes.get(root + only.from..)?.get(..len).filter(|_| only.to == self.offset)
    }

    pub fn into_step(self, to: usize) -> Step {
        let constant = self.constant().map(|bytes| Action::Constant(bytes.into()));
        Step::at(to, constant.unwrap_or_else(|| Action::Initial(Rc::new(self))))
    }

    /// The offset of one of its fields that leads to an object which a field that is not copied leads to.
    pub fn shared_with_other_fields(&self) -> Option<usize> {
        let Prototype { bytes, plan } = &*self.prototype;
        let image = Image::new(bytes).ok()?;
        let survey = plan.checker.survey(&image, Trust::Own).ok()?;
        let extent = |step: &Step| {
            let start = image.header.root as usize + step.from;
            start..start.saturating_add(step.len)
        };
        let is_copied = |step: &&Step| {
            self.steps.iter().any(|own| {
                own.from < step.from.saturating_add(step.len)
                    && step.from < own.from.saturating_add(own.len)
            })
        };
        let others = plan[plan.entries[0]].steps.iter().filter(|step| !is_copied(step));
        let theirs = reached(&image, &survey, others.map(extent).collect());
        let shares =
            |step: &&Step| !reached(&image, &survey, vec![extent(step)]).is_disjoint(&theirs);
        self.steps.iter().find(shares).map(|step| step.to)
    }
}
