//! A snapshot that has passed validation, and what lies where in it.

use super::{file, names::Names};
use hpvm_format::{
    image::{Image, Symbol},
    schema::{Kind, Relation, Role, Schema, TypeId},
    validate::{Checker, Part, Region, Source, Survey, Trust},
};
use std::{cell::OnceCell, collections::HashMap, iter::successors, ops::Range};

/// Numbers the survey's regions, and then its overlays.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RegionId(pub usize);

pub enum Pointee {
    Null,
    /// With its bits.
    Untracked(usize),
    Tracked(Aim),
}

/// Where a pointer leads.
#[derive(Clone, Copy)]
pub struct Aim {
    /// Of the whole object if it is polymorphic, and of the element for an iterator.
    pub at: usize,
    /// The dynamic type, if it has one.
    pub ty: Option<TypeId>,
    pub region: Option<RegionId>,
}

pub struct Snapshot<'a> {
    pub image: Image<'a>,
    pub checker: Checker,
    pub names: Names,
    survey: Survey,
    /// The regions that containers own, by the container's offset and then in order of iteration.
    owned: Vec<(usize, RegionId)>,
    overlay_parents: Vec<Option<usize>>,
    /// The class of each vtable pointer's object, and where that starts, by the pointer's slot.
    wholes: HashMap<usize, (TypeId, usize)>,
    polymorphic: Vec<OnceCell<bool>>,
}

impl<'a> Snapshot<'a> {
    pub fn new(bytes: &'a [u8]) -> hpvm_format::Result<Self> {
        let (image, checker) = file::open(bytes)?;
        let survey = checker.survey(&image, Trust::Own)?;
        Ok(Self {
            names: Names::new(checker.schema()),
            owned: by_owner(&survey.regions),
            overlay_parents: parents(&survey.overlays),
            wholes: wholes(&image, &checker, &survey),
            polymorphic: vec![OnceCell::new(); checker.schema().types.len()],
            image,
            checker,
            survey,
        })
    }

    pub fn schema(&self) -> &Schema {
        self.checker.schema()
    }

    /// Empty if they are not all there. Validation says nothing of a union's members.
    pub fn bytes(&self, at: usize, len: usize) -> &'a [u8] {
        self.image.bytes.get(at..at.saturating_add(len)).unwrap_or_default()
    }

    /// Without the overlays.
    pub fn regions(&self) -> &[Region] {
        &self.survey.regions
    }

    pub fn region_count(&self) -> usize {
        self.survey.regions.len() + self.survey.overlays.len()
    }

    pub fn region(&self, RegionId(index): RegionId) -> &Region {
        let Survey { regions, overlays, .. } = &self.survey;
        regions.get(index).unwrap_or_else(|| &overlays[index - regions.len()])
    }

    pub fn holding(&self, at: usize) -> Option<RegionId> {
        self.survey.holding(at).map(RegionId)
    }

    /// The storage of the containers that start at these offsets, with each one's offset.
    pub fn owned_by(&self, owners: Range<usize>) -> &[(usize, RegionId)] {
        let before = |limit| self.owned.partition_point(|&(by, _)| by < limit);
        &self.owned[before(owners.start)..before(owners.end)]
    }

    pub fn overlays_in(&self, region: &Region) -> &[Region] {
        let overlays = &self.survey.overlays;
        let before = |limit| overlays.partition_point(|overlay| overlay.start < limit);
        &overlays[before(region.start)..before(region.end())]
    }

    pub fn root(&self) -> Aim {
        let at = self.image.header.root as usize;
        self.aim(at, Some(TypeId::ROOT), self.survey.holding(at))
    }

    pub fn pointee(&self, slot: usize, ty: Option<TypeId>, role: Role) -> Pointee {
        let at = self.image.target(slot);
        if at == 0 {
            return Pointee::Null;
        } else if !self.image.is_relocated(slot) || at > self.image.objects_end() {
            return Pointee::Untracked(self.image.word(slot));
        }
        let index = self.survey.region_of_pointer(slot, at);
        let region = index.map(RegionId);
        Pointee::Tracked(match (role, region.map(|id| self.region(id))) {
            (
                Role::Node(_),
                Some(node @ Region { source: Source::Owned { part: Part::Node, .. }, .. }),
            ) if node.start == at => Aim { at: node.first, ty: node.element, region },
            // These may lead to a container's own bookkeeping, which has no type.
            (Role::Node(_) | Role::Position, _) => Aim { at, ty: None, region },
            _ => self.aim(at, ty, index),
        })
    }

    fn aim(&self, at: usize, ty: Option<TypeId>, region: Option<usize>) -> Aim {
        let is_inside = region.is_some_and(|index| at < self.survey.regions[index].end());
        if !is_inside {
            return Aim { at, ty, region: region.map(RegionId) };
        }
        let (ty, at) = match self.wholes.get(&at) {
            Some(&(class, start)) if ty.is_some_and(|ty| self.is_polymorphic(ty)) => {
                (Some(class), start)
            }
            _ => (ty, at),
        };
        Aim { at, ty, region: self.overlay_for(at, ty, region).or(region.map(RegionId)) }
    }

    /// Tells a polymorphic class from a struct whose first field is one. Recurses on bases.
    fn is_polymorphic(&self, ty: TypeId) -> bool {
        *self.polymorphic[ty.index()].get_or_init(|| {
            self.schema()[ty].members().any(|member| match member.relation {
                Relation::Field => self.schema()[member.ty].kind == Kind::VtablePointer,
                Relation::Base | Relation::OwnPart => self.is_polymorphic(member.ty),
            })
        })
    }

    /// The objects of type `ty` around `at`, or else the innermost that have room for one.
    fn overlay_for(&self, at: usize, ty: Option<TypeId>, outer: Option<usize>) -> Option<RegionId> {
        let Survey { regions, overlays, .. } = &self.survey;
        let last = overlays.partition_point(|overlay| overlay.start <= at).checked_sub(1);
        let mut around = successors(last, |&index| self.overlay_parents[index])
            .filter(|&index| at < overlays[index].end());
        let size = ty.map_or(0, |ty| self.schema()[ty].size);
        let is_outer = ty.is_some() && outer.is_some_and(|index| regions[index].element == ty);
        let exact = around.clone().find(|&index| overlays[index].element == ty);
        let index =
            exact.or_else(|| around.find(|&index| !is_outer && at + size <= overlays[index].end()));
        index.map(|index| RegionId(regions.len() + index))
    }
}

fn by_owner(regions: &[Region]) -> Vec<(usize, RegionId)> {
    let owner = |(index, region): (usize, &Region)| match region.source {
        Source::Owned { by, .. } => Some((by, RegionId(index))),
        Source::Block { .. } => None,
    };
    let mut owned: Vec<_> = regions.iter().enumerate().filter_map(owner).collect();
    owned.sort_unstable_by_key(|&(by, id)| (by, regions[id.0].found));
    owned
}

/// For each overlay, the overlay that it lies in. Validation bounds how deeply they nest.
fn parents(overlays: &[Region]) -> Vec<Option<usize>> {
    let mut parents: Vec<Option<usize>> = Vec::new();
    for (index, overlay) in overlays.iter().enumerate() {
        let parent = successors(index.checked_sub(1), |&outer| parents[outer])
            .find(|&outer| overlay.start < overlays[outer].end());
        parents.push(parent);
    }
    parents
}

fn wholes(image: &Image, checker: &Checker, survey: &Survey) -> HashMap<usize, (TypeId, usize)> {
    let used = &checker.description().used;
    let classes: Vec<_> =
        image.classes().map(|class| used.get((class.ty.0 as usize).wrapping_sub(1))).collect();
    let offsets: HashMap<_, _> =
        survey.vtables.iter().map(|own| ((own.class, own.distance), own.offset)).collect();
    let whole = |Symbol { slot, class, distance }| {
        let start = slot.checked_sub(*offsets.get(&(class, distance))?)?;
        Some((slot, (*(*classes.get(class as usize)?)?, start)))
    };
    image.symbols().filter_map(whole).collect()
}
