//! Checks that each raw pointer leads to what its type promises.

use super::{
    locate::{Goal, Hit},
    survey::{Provenance, Region},
    terminators::Terminators,
    trust::Trust,
    walk::{Pending, Walk},
};
use crate::{
    Refusal, Result, WORD,
    bits::Words,
    containers::{Objects, Part, Validator, tree::Tree},
    refusal::filled,
    schema::{Container, Kind, Member, Nodes, Role, TypeId},
};

/// A pointer with all that is known of it.
#[derive(Clone, Copy)]
struct Claim {
    slot: usize,
    at: usize,
    target: Option<TypeId>,
    role: Role,
    count: usize,
    /// The library itself follows it, so it may not be an end.
    is_shared: bool,
}

/// What is needed to check the pointers of one snapshot.
struct Targets {
    casts: Words,
    end_marks: Words,
    placed_parents: Vec<Option<usize>>,
    /// For each entry in the table of blocks, the entry that owns it or that it lies in.
    owners: Vec<Option<usize>>,
    terminators: Terminators,
    node_containers: Vec<(TypeId, Container)>,
}

impl Targets {
    fn is_marked(&self, slot: usize) -> bool {
        self.casts.contains(slot) || self.end_marks.contains(slot)
    }
}

impl Walk<'_> {
    pub fn check_targets(&mut self) -> Result {
        self.tables.find_other_moving(&self.image)?;
        let end = self.image.objects_end();
        let room =
            || if self.image.header.marks > 0 { Words::new(end) } else { Ok(Words::default()) };
        let (mut casts, mut end_marks) = (room()?, room()?);
        for mark in self.image.marks() {
            if mark.is_end { &mut end_marks } else { &mut casts }.insert(mark.slot);
        }
        let placed_parents = self.nest_placed()?;
        let mut owners = filled(self.image.blocks().len(), None)?;
        for (placed, parent) in self.survey.placed.iter().zip(&placed_parents) {
            let outer = parent.map(|parent| &self.survey.placed[parent]);
            let outer =
                outer.or_else(|| Some(&self.survey.regions[self.survey.holding(placed.start)?]));
            owners[placed.block] = outer.map(|outer| outer.block);
        }
        let node_containers = self.schema.ids().filter_map(|id| match self.schema[id].kind {
            Kind::Container(own) if own.shape.nodes().is_some() => Some((id, own)),
            _ => None,
        });
        let node_containers = node_containers.collect();
        let mut targets = Targets {
            casts,
            end_marks,
            placed_parents,
            owners,
            terminators: Terminators::default(),
            node_containers,
        };

        self.check_root(&targets)?;
        let pending = std::mem::take(&mut self.pending);
        for &Pending { slot, ty, count, .. } in &pending {
            let (target, role) = self.meaning(ty);
            let is_shared = matches!(self.schema[ty].kind, Kind::Shared { .. });
            let at = role.target(&self.image, slot);
            let role = if let Role::Relative { .. } = role { Role::Plain } else { role };
            self.check_target(&mut targets, Claim { slot, at, target, role, count, is_shared })?;
        }
        pending
            .iter()
            .filter(|pointer| pointer.partner != 0)
            .try_for_each(|pointer| self.check_partner(&targets, pointer))?;
        if self.image.has_forms() {
            self.check_forms(&pending)?;
        }
        check_no_cycle(targets.owners)
    }

    fn check_root(&mut self, targets: &Targets) -> Result {
        let at = self.image.header.root as usize;
        let goal = Goal { at, ty: TypeId::ROOT, takes_dead: false };
        if let Some(index) = self.survey.holding(at).or_else(|| self.survey.ending_at(at)) {
            let region = self.survey.regions[index];
            let claim = Claim {
                slot: at,
                at,
                target: Some(TypeId::ROOT),
                role: Role::Reference,
                count: 1,
                is_shared: false,
            };
            let hit = self.locate(&targets.placed_parents, &region, goal)?;
            let is_empty = self.schema[TypeId::ROOT].size == 0;
            self.survey.root_is_whole = fills(hit, &region) || (is_empty && region.len == 0);
            if is_empty
                || matches!(hit, Some(Hit::Object { .. }))
                || self.is_plain_data(targets, &region, claim, hit)?
            {
                return Ok(());
            }
        }
        Err(Refusal::damaged("its root is not where its header says"))
    }

    /// Makes messages name the field at `slot`.
    #[cold]
    fn blame(&mut self, targets: &Targets, slot: usize) -> &Self {
        if let Some(Region { element: Some(ty), first, count, .. }) = self.holder(targets, slot) {
            self.current = Objects { ty, at: first, count };
        }
        self
    }

    /// The innermost placed object or region that `at` lies in.
    fn holder(&self, targets: &Targets, at: usize) -> Option<Region> {
        let placed =
            self.placed_holding(&targets.placed_parents, at).map(|index| self.survey.placed[index]);
        placed.or_else(|| Some(self.survey.regions[self.survey.holding(at)?]))
    }

    #[inline]
    fn check_target(&mut self, targets: &mut Targets, claim: Claim) -> Result {
        let Claim { slot, at, role, count, .. } = claim;
        let may_be_end = count == 0
            || matches!(
                role,
                Role::Plain | Role::End | Role::Node(_) | Role::Position | Role::ArrayOwner
            );
        let marked_end = || {
            (may_be_end && targets.end_marks.contains(slot))
                .then(|| self.survey.ending_at(at))
                .flatten()
        };
        let index = marked_end()
            .or_else(|| self.survey.holding(at))
            .or_else(|| self.survey.ending_at(at).filter(|_| may_be_end));
        let Some(mut index) = index else {
            return Err(self
                .blame(targets, slot)
                .fault(slot, "points out of bounds, or between objects"));
        };
        if self.trust == Trust::Own && may_be_end && !targets.is_marked(slot) {
            index = self.moved_end(targets, claim, index)?.unwrap_or(index);
        }
        let region = self.survey.regions[index];
        if at == region.end() {
            self.survey.ends.insert(slot);
        }
        match (role, claim.target) {
            (Role::Owner | Role::ArrayOwner, Some(ty)) => {
                self.check_owner(targets, claim, index, ty)
            }
            (Role::Node(nodes), element) => {
                self.check_node(targets, claim, &region, nodes, element)
            }
            (Role::Position, _) | (_, None) => Ok(()),
            _ if count == 0 => Ok(()),
            (_, Some(ty)) => self.check_objects(targets, claim, &region, ty),
        }
    }

    /// A pointer that has been moved in a view has no mark. If it leads to where the region `next` starts
    /// with something else, this gives the array of its type that ends there.
    #[inline]
    fn moved_end(&mut self, targets: &Targets, claim: Claim, next: usize) -> Result<Option<usize>> {
        let (region, at) = (self.survey.regions[next], claim.at);
        let Some(ty) = claim.target.filter(|&ty| at == region.start && region.element != Some(ty))
        else {
            return Ok(None);
        };
        let is_array = |&index: &usize| self.survey.regions[index].element == Some(ty);
        let is_byte = matches!(self.schema[ty].kind, Kind::Byte { .. });
        let is_raw = matches!(claim.role, Role::Plain | Role::End) && !claim.is_shared;
        let before = self.survey.ending_at(at).filter(is_array).filter(|_| is_raw && !is_byte);
        let goal = Goal { at, ty, takes_dead: true };
        Ok(match before {
            Some(_) if self.locate(&targets.placed_parents, &region, goal)?.is_none() => before,
            _ => None,
        })
    }

    #[inline]
    fn check_objects(
        &mut self,
        targets: &mut Targets,
        claim: Claim,
        region: &Region,
        ty: TypeId,
    ) -> Result {
        let Claim { slot, at, role, count, .. } = claim;
        let (size, is_plain) = (self.schema[ty].size, !self.checker.has_pointers(ty));
        let may_be_end = matches!(role, Role::Plain | Role::End) && !claim.is_shared;
        let is_byte = matches!(self.schema[ty].kind, Kind::Byte { .. });
        let len = count.saturating_mul(size);
        if role == Role::String && !self.is_terminated(targets, region, at, size)? {
            return Err(self
                .blame(targets, slot)
                .fault(slot, "points to a string that has no terminator"));
        }
        if is_byte && (may_be_end || len <= region.end() - at) {
            return Ok(());
        }
        let goal = Goal { at, ty, takes_dead: false };
        let hit = if at < region.end() {
            self.locate(&targets.placed_parents, region, goal)?
        } else {
            None
        };
        let align = self.schema[ty].align;
        let is_aligned = at.is_multiple_of(align) && align <= self.image.header.alignment as usize;
        let is_there = match hit {
            // A base without its virtual bases has no run, and may be less aligned than its class.
            Some(Hit::Object { run_end, .. }) if count == 1 => is_aligned || run_end == at,
            Some(Hit::Object { run_end, .. }) => is_aligned && len <= run_end.saturating_sub(at),
            _ => false,
        };
        let (is_end, is_marked) = (role == Role::End, targets.is_marked(slot));
        let may_be_past =
            may_be_end && if is_plain { is_end || is_marked } else { is_end && is_marked };
        if is_there
            || (may_be_past && self.is_past_one(targets, region, at, ty)?)
            || self.is_plain_data(targets, region, claim, hit)?
        {
            return Ok(());
        }
        if may_be_end
            && targets.end_marks.contains(slot)
            && at == region.end()
            && self.is_capacity(targets, slot)?
        {
            return Ok(());
        }
        let name = self.schema.name(ty);
        if matches!(role, Role::Counted | Role::View) && len > region.end() - at {
            return Err(self
                .blame(targets, slot)
                .fault(slot, &format!("does not point to {count} of `{name}`")));
        }
        let remedy = "if it points past an array's end, mark it HPVM_COUNT(0)";
        self.blame(targets, slot).doubt(slot, &format!("does not point to a `{name}`"), remedy)
    }

    /// Whether the field at `slot` is named for the end of an array's room, and so is never dereferenced.
    #[cold]
    fn is_capacity(&mut self, targets: &Targets, slot: usize) -> Result<bool> {
        let Some(Region { element: Some(mut ty), first, .. }) = self.holder(targets, slot) else {
            return Ok(false);
        };
        let (schema, mut name) = (self.schema, "");
        let mut offset = slot.wrapping_sub(first) % schema[ty].size.max(1);
        loop {
            self.spend(schema[ty].members().count() + 1)?;
            let covers = |own: &&Member| offset.wrapping_sub(own.offset) < schema[own.ty].size;
            // Of alternatives that share their room, the name says nothing.
            let mut covering = schema[ty].members().filter(covers);
            match (&schema[ty].kind, covering.next(), covering.next()) {
                (&Kind::Array { element, .. }, ..) => {
                    (ty, offset) = (element, offset % schema[element].size.max(1))
                }
                (Kind::Record(_), Some(member), None) => {
                    (ty, offset, name) = (member.ty, offset - member.offset, &member.name)
                }
                (Kind::Pointer { .. }, ..) => {
                    self.spend(name.len())?;
                    return Ok(name.to_ascii_lowercase().contains("capacity"));
                }
                _ => return Ok(false),
            }
        }
    }

    /// Whether `at` is the end of an array of `ty`, which may be empty.
    fn is_past_one(
        &mut self,
        targets: &Targets,
        region: &Region,
        at: usize,
        ty: TypeId,
    ) -> Result<bool> {
        let is_plain = !self.checker.has_pointers(ty);
        let Some(last) = at.checked_sub(self.schema[ty].size).filter(|&last| last >= region.first)
        else {
            return Ok(at == region.end() || (at, Some(ty)) == (region.first, region.element));
        };
        let goal = Goal { at: last, ty, takes_dead: is_plain };
        Ok((is_plain && at == region.end())
            || matches!(
                self.locate(&targets.placed_parents, region, goal)?,
                Some(Hit::Object { .. })
            ))
    }

    /// Whether the target has no pointers, and sound values in bytes that may serve as its type.
    fn is_plain_data(
        &mut self,
        targets: &Targets,
        region: &Region,
        claim: Claim,
        hit: Option<Hit>,
    ) -> Result<bool> {
        let (Some(ty), at) = (claim.target.filter(|&ty| !self.checker.has_pointers(ty)), claim.at)
        else {
            return Ok(false);
        };
        let len = claim.count.saturating_mul(self.schema[ty].size);
        if len > region.end() - at {
            return Ok(false);
        }
        let is_aligned = at.is_multiple_of(self.schema[ty].align);
        let serves = |hit| match hit {
            Some(Hit::Object { .. }) => true,
            Some(Hit::Bytes { end }) => is_aligned && at + len <= end,
            None => false,
        };
        let is_cast = is_aligned && targets.is_marked(claim.slot);
        if !(is_cast
            || serves(hit)
            || serves(self.locate(
                &targets.placed_parents,
                region,
                Goal { at, ty, takes_dead: true },
            )?))
        {
            return Ok(false);
        }
        if self.checker.program(ty).steps.is_empty() || self.trust > Trust::None {
            return Ok(true);
        }
        self.spend(len / WORD)?;
        if (at / WORD..(at + len).div_ceil(WORD)).any(|word| self.tables.moves(word * WORD)) {
            return Ok(false);
        }
        self.visit_array(Objects { ty, at, count: claim.count }).map(|()| true)
    }

    fn is_terminated(
        &mut self,
        targets: &mut Targets,
        region: &Region,
        at: usize,
        size: usize,
    ) -> Result<bool> {
        if !matches!(size, 1 | 2 | 4 | 8) || !at.is_multiple_of(size) {
            return Ok(false);
        }
        let found = targets.terminators.find(self.image.bytes, at, size)?;
        Ok(found + size <= region.end() && (self.trust > Trust::None || !self.tables.moves(found)))
    }

    fn check_node(
        &mut self,
        targets: &Targets,
        claim: Claim,
        region: &Region,
        nodes: Nodes,
        element: Option<TypeId>,
    ) -> Result {
        let is_node = match region.provenance {
            Provenance::Owned { container, part: Part::Node, .. } if region.start == claim.at => {
                matches!(self.schema[container].kind, Kind::Container(own) if own.shape.nodes() == Some(nodes))
                    && element.is_none_or(|ty| region.element == Some(ty))
            }
            _ => false,
        };
        if is_node || self.is_container_end(targets, region, claim.at, nodes, element)? {
            return Ok(());
        }
        self.blame(targets, claim.slot).doubt(
            claim.slot,
            "is an iterator that is neither at a node nor at the end of a container of its type",
            "point it at an element",
        )
    }

    fn is_container_end(
        &mut self,
        targets: &Targets,
        region: &Region,
        at: usize,
        nodes: Nodes,
        element: Option<TypeId>,
    ) -> Result<bool> {
        self.spend(targets.node_containers.len())?;
        for &(ty, own) in &targets.node_containers {
            // A hash table's end is null.
            let is_apt = own.shape.nodes() == Some(nodes)
                && nodes != Nodes::Hash
                && element.is_none_or(|ty| ty == own.element);
            let at = at - if nodes == Nodes::Tree { Tree::of(own.library).end() } else { 0 };
            if is_apt
                && let Some(Hit::Object { .. }) = self.locate(
                    &targets.placed_parents,
                    region,
                    Goal { at, ty, takes_dead: false },
                )?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A `unique_ptr` will delete its target, so that must be a whole block that nothing else owns.
    fn check_owner(
        &mut self,
        targets: &mut Targets,
        claim: Claim,
        index: usize,
        ty: TypeId,
    ) -> Result {
        let region = self.survey.regions[index];
        let is_whole = if claim.role == Role::Owner {
            let hit = self.locate(
                &targets.placed_parents,
                &region,
                Goal { at: claim.at, ty, takes_dead: false },
            )?;
            fills(hit, &region)
        } else {
            claim.at == region.start
                && region.element.map_or(!self.checker.has_pointers(ty), |element| element == ty)
        };
        let holder = self.holder(targets, claim.slot).map(|holder| holder.block);
        match &mut self.survey.regions[index].provenance {
            Provenance::Block { owner: owner @ None, .. } if is_whole => {
                (*owner, targets.owners[region.block]) = (Some((claim.role, ty)), holder);
                Ok(())
            }
            _ => Err(self
                .blame(targets, claim.slot)
                .fault(claim.slot, "does not have a whole object of its type to itself")),
        }
    }

    /// Keeps the distance between two pointers the same wherever their array goes.
    fn check_partner(
        &mut self,
        targets: &Targets,
        &Pending { slot, partner, .. }: &Pending,
    ) -> Result {
        let (start, end) = (self.image.target(slot), self.image.target(partner));
        let index = if start == end {
            self.survey.region_of_pointer(partner, end)
        } else {
            self.survey.holding(start)
        };
        let region = index
            .map(|index| self.survey.regions[index])
            .filter(|region| (region.start..=region.end()).contains(&end));
        let region = region
            .ok_or_else(|| self.blame(targets, slot).fault(slot, "has its end in another array"))?;
        for (slot, at) in [(slot, start), (partner, end)] {
            if at == region.end() {
                self.survey.ends.insert(slot)
            } else {
                self.survey.ends.remove(slot)
            }
        }
        Ok(())
    }
}

/// Whether the whole object that was found is all of the region.
fn fills(hit: Option<Hit>, region: &Region) -> bool {
    matches!(hit, Some(Hit::Object { whole, .. }) if (whole.at, Some(whole.ty), 1) == (region.start, region.element, region.count))
}

/// Walks up from each block, and cuts the links behind it, so that each is followed twice at most.
fn check_no_cycle(mut owners: Vec<Option<usize>>) -> Result {
    for first in 0..owners.len() {
        if std::iter::successors(owners[first], |&block| owners[block]).nth(owners.len()).is_some()
        {
            return Err(Refusal::damaged("some of its objects own each other in a ring"));
        }
        let mut next = Some(first);
        while let Some(block) = next {
            next = owners[block].take();
        }
    }
    Ok(())
}
