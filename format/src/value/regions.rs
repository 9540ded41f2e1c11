//! What lies where in a snapshot: each allocation that its graph would have, and which owns which.

use super::snapshot::Snapshot;
use crate::{
    Result,
    schema::{Role, TypeId},
    validate::{Part, Provenance, Region, Survey, Trust},
};
use std::{iter::successors, ops::Range};

/// Numbers the allocations by their offsets, and then the objects that are placed in their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegionId(pub usize);

/// What a pointer leads to, and the region that has it.
#[derive(Clone, Copy, Debug)]
pub struct Location {
    /// Of the whole object if it is polymorphic, and of the element for an iterator.
    pub at: usize,
    /// The dynamic type, if it has one.
    pub ty: Option<TypeId>,
    /// The pointer may lead just past it.
    pub region: Option<RegionId>,
}

/// Its methods take the snapshot that it was made of.
pub struct Regions {
    survey: Survey,
    /// The regions that containers own, by the container's offset and then in order of iteration.
    owned: Vec<(usize, RegionId)>,
    /// For each placed object, the one that it lies in.
    parents: Vec<Option<usize>>,
}

impl Regions {
    /// Validates the snapshot, and lets pass what a program's own snapshot may have in it.
    pub fn new(snapshot: &Snapshot) -> Result<Self> {
        let survey = snapshot.checker().survey(snapshot.image(), Trust::Own)?;
        Ok(Self { owned: by_owner(&survey.regions), parents: parents(&survey.placed), survey })
    }

    /// Without the placed objects.
    pub fn allocations(&self) -> &[Region] {
        &self.survey.regions
    }

    /// With the placed objects.
    pub fn count(&self) -> usize {
        self.survey.regions.len() + self.survey.placed.len()
    }

    pub fn get(&self, RegionId(index): RegionId) -> &Region {
        let Survey { regions, placed, .. } = &self.survey;
        regions.get(index).unwrap_or_else(|| &placed[index - regions.len()])
    }

    /// The allocation that `at` lies in.
    pub fn holding(&self, at: usize) -> Option<RegionId> {
        self.survey.holding(at).map(RegionId)
    }

    /// The storage of the containers that start at these offsets.
    pub fn owned_by(&self, owners: Range<usize>) -> impl Iterator<Item = RegionId> {
        let first = self.owned.partition_point(|&(by, _)| by < owners.start);
        self.owned[first..].iter().take_while(move |&&(by, _)| by < owners.end).map(|&(_, id)| id)
    }

    pub fn placed_in(&self, region: &Region) -> &[Region] {
        let placed = &self.survey.placed;
        let before = |limit| placed.partition_point(|own| own.start < limit);
        &placed[before(region.start)..before(region.end())]
    }

    pub fn root(&self, snapshot: &Snapshot) -> Location {
        let at = snapshot.image().header.root as usize;
        self.object(snapshot, at, Some(TypeId::ROOT), self.survey.holding(at))
    }

    /// For a pointer in `slot` to a `ty`, which leads among the objects.
    pub fn target(
        &self,
        snapshot: &Snapshot,
        slot: usize,
        ty: Option<TypeId>,
        role: Role,
    ) -> Location {
        let at = role.target(snapshot.image(), slot);
        let index = self.survey.region_of_pointer(slot, at);
        let region = index.map(RegionId);
        match (role, region.map(|id| self.get(id))) {
            (
                Role::Node(_),
                Some(node @ Region { provenance: Provenance::Owned { part: Part::Node, .. }, .. }),
            ) if node.start == at => Location { at: node.first, ty: node.element, region },
            // These may lead to a container's own bookkeeping, which has no type.
            (Role::Node(_) | Role::Position, _) => Location { at, ty: None, region },
            _ => self.object(snapshot, at, ty, index),
        }
    }

    fn object(
        &self,
        snapshot: &Snapshot,
        at: usize,
        ty: Option<TypeId>,
        region: Option<usize>,
    ) -> Location {
        let Some(index) = region.filter(|&index| at < self.survey.regions[index].end()) else {
            return Location { at, ty, region: region.map(RegionId) };
        };
        let whole = ty.and_then(|ty| snapshot.whole_object(ty, at));
        let (ty, at) = whole.map_or((ty, at), |(class, start)| (Some(class), start));
        let size = ty.map_or(0, |ty| snapshot.schema()[ty].size);
        let placed = self.placed_around(at..at + size, ty, index);
        Location { at, ty, region: placed.or(Some(RegionId(index))) }
    }

    /// The placed objects of type `ty` that `bytes` start in, or else the innermost that have all
    /// of those bytes, unless the allocation `outer` is of that type itself.
    fn placed_around(
        &self,
        bytes: Range<usize>,
        ty: Option<TypeId>,
        outer: usize,
    ) -> Option<RegionId> {
        let Survey { regions, placed, .. } = &self.survey;
        let last = placed.partition_point(|own| own.start <= bytes.start).checked_sub(1);
        let mut around = successors(last, |&index| self.parents[index])
            .filter(|&index| bytes.start < placed[index].end());
        let is_outer = ty.is_some() && regions[outer].element == ty;
        let exact = around.clone().find(|&index| placed[index].element == ty);
        let index =
            exact.or_else(|| around.find(|&index| !is_outer && bytes.end <= placed[index].end()));
        index.map(|index| RegionId(regions.len() + index))
    }
}

fn by_owner(regions: &[Region]) -> Vec<(usize, RegionId)> {
    let owner = |(index, region): (usize, &Region)| match region.provenance {
        Provenance::Owned { by, .. } => Some((by, RegionId(index))),
        Provenance::Block { .. } => None,
    };
    let mut owned: Vec<_> = regions.iter().enumerate().filter_map(owner).collect();
    owned.sort_unstable_by_key(|&(by, id)| (by, regions[id.0].found));
    owned
}

/// Validation bounds how deeply placed objects nest.
fn parents(placed: &[Region]) -> Vec<Option<usize>> {
    let mut parents: Vec<Option<usize>> = Vec::new();
    for (index, own) in placed.iter().enumerate() {
        let parent = successors(index.checked_sub(1), |&outer| parents[outer])
            .find(|&outer| own.start < placed[outer].end());
        parents.push(parent);
    }
    parents
}
