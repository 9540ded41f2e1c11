//! Says where a snapshot's bytes go: by part, by type, and by the field that brings them.

use super::{
    names::{is_library, tidy},
    snapshot::{Pointee, RegionId, Snapshot},
};
use hpvm_format::{
    WORD, header,
    schema::{Expr, Kind, Member, Role, TypeId},
    validate::{Region, Source},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    iter::successors,
};

/// Of a `shared_ptr`'s control block, which the survey has no region for.
const CONTROL_SIZE: usize = 4 * WORD;

pub struct Row {
    pub name: String,
    pub bytes: usize,
    pub objects: usize,
}

pub struct Usage {
    /// These add up to the file's size.
    pub parts: [(&'static str, usize); 5],
    /// Each of these adds up to the part `objects`. The largest row is the first.
    pub types: Vec<Row>,
    pub fields: Vec<Row>,
    /// The offset and type of each pointer's target, in order.
    pub pointed_to: Vec<(usize, TypeId)>,
}

/// What a row is about.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Type(TypeId),
    /// By its index among the type's members.
    Field(TypeId, usize),
    Other(&'static str),
}

const ROOT: Subject = Subject::Other("(root)");
const OTHER: Subject = Subject::Other("(no field)");
const OVERHEAD: Subject = Subject::Other("(container overhead)");

#[derive(Default)]
struct Totals(HashMap<Subject, (usize, usize)>);

impl Totals {
    fn add(&mut self, subject: Subject, bytes: usize, objects: usize) {
        let total = self.0.entry(subject).or_default();
        *total = (total.0 + bytes, total.1 + objects);
    }

    fn rows(self, snapshot: &Snapshot) -> Vec<Row> {
        let mut by_name = BTreeMap::<_, (usize, usize)>::new();
        let mut members = HashMap::new();
        for (subject, (bytes, objects)) in self.0 {
            let name = match subject {
                Subject::Type(ty) => snapshot.names.of(ty).to_string(),
                Subject::Field(ty, index) => {
                    let all = || snapshot.schema()[ty].members().collect::<Vec<_>>();
                    let member = members.entry(ty).or_insert_with(all)[index];
                    format!("{}.{}", snapshot.names.of(ty), tidy(&member.name))
                }
                Subject::Other(name) => name.into(),
            };
            let total = by_name.entry(name).or_default();
            *total = (total.0 + bytes, total.1 + objects);
        }
        let rows = by_name.into_iter().map(|(name, (bytes, objects))| Row { name, bytes, objects });
        let mut rows: Vec<_> = rows.filter(|row| row.bytes > 0).collect();
        rows.sort_by_key(|row| std::cmp::Reverse(row.bytes));
        rows
    }
}

impl Usage {
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut scan = Scan::new(snapshot);
        scan.run();
        let Scan { fields, controls, mut pointed_to, .. } = scan;
        let mut types = Totals::default();
        let controls_len = controls.len() * CONTROL_SIZE;
        types.add(Subject::Other("(control blocks)"), controls_len, controls.len());
        for region in snapshot.regions() {
            let (subject, len) = match (region.element, region.source) {
                (Some(ty), Source::Block { .. }) => (Subject::Type(ty), region.len),
                (Some(ty), _) => (Subject::Type(ty), region.count * snapshot.schema()[ty].size),
                (None, Source::Block { .. }) => (Subject::Other("(untyped bytes)"), region.len),
                (None, _) => (OVERHEAD, 0),
            };
            types.add(subject, len, objects_in(region));
            types.add(OVERHEAD, region.len - len, 0);
        }
        pointed_to.sort_unstable();
        pointed_to.dedup();

        let (image, schema) = (&snapshot.image, &snapshot.image.parts.schema);
        let objects = controls_len + snapshot.regions().iter().map(|own| own.len).sum::<usize>();
        let gaps = (image.objects_end() - header::SIZE).saturating_sub(objects);
        let parts = [
            ("header", header::SIZE),
            ("objects", objects),
            ("tables", schema.start - image.objects_end()),
            ("schema", schema.len()),
            ("padding", gaps + image.bytes.len() - schema.end),
        ];
        Self { parts, types: types.rows(snapshot), fields: fields.rows(snapshot), pointed_to }
    }
}

fn objects_in(region: &Region) -> usize {
    region.element.map_or(0, |_| region.count)
}

/// Meets each region once, nearest to the root first. It visits only what holds pointers, all of
/// which validation has visited too, within its limit on steps.
struct Scan<'a> {
    snapshot: &'a Snapshot<'a>,
    /// For each type, its members with pointers, and their indexes.
    members: Vec<Vec<(usize, &'a Member)>>,
    queue: VecDeque<(RegionId, Subject)>,
    is_met: Vec<bool>,
    fields: Totals,
    controls: HashSet<usize>,
    pointed_to: Vec<(usize, TypeId)>,
    room_end: usize,
    stack: Vec<i64>,
}

impl<'a> Scan<'a> {
    fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let members = snapshot.schema().types.iter().map(|ty| {
            let members = ty.members().enumerate();
            members.filter(|(_, member)| snapshot.checker.has_pointers(member.ty)).collect()
        });
        Self {
            snapshot,
            members: members.collect(),
            queue: VecDeque::new(),
            is_met: vec![false; snapshot.regions().len()],
            fields: Totals::default(),
            controls: HashSet::new(),
            pointed_to: Vec::new(),
            room_end: 0,
            stack: Vec::new(),
        }
    }

    fn run(&mut self) {
        if let Some(block) = self.root_block() {
            self.meet(block, ROOT);
            self.drain();
        }
        // Validation does not ask that a pointer leads to each block.
        for (index, region) in self.snapshot.regions().iter().enumerate() {
            if matches!(region.source, Source::Block { .. }) {
                self.meet(RegionId(index), OTHER);
            }
        }
        self.drain();
    }

    fn drain(&mut self) {
        let snapshot = self.snapshot;
        while let Some((id, field)) = self.queue.pop_front() {
            let region = snapshot.region(id);
            // What a root without fields brings goes by the root's type.
            let field = if field == ROOT { Subject::Type(TypeId::ROOT) } else { field };
            for own in [region].into_iter().chain(snapshot.overlays_in(region)) {
                self.room_end =
                    if matches!(own.source, Source::Block { .. }) { own.end() } else { 0 };
                if let Some(ty) = own.element {
                    self.elements(ty, own.first, own.count, field);
                }
            }
            // A path's components own strings, and have no type that leads to them.
            self.own(region.start..region.end(), field);
        }
    }

    fn meet(&mut self, id: RegionId, field: Subject) {
        if !std::mem::replace(&mut self.is_met[id.0], true) {
            let region = self.snapshot.region(id);
            self.fields.add(field, region.len, objects_in(region));
            self.queue.push_back((id, field));
        }
    }

    fn own(&mut self, owners: std::ops::Range<usize>, field: Subject) {
        for &(_, id) in self.snapshot.owned_by(owners) {
            self.meet(id, field);
        }
    }

    /// The root may lie in storage, which counts for its container's field.
    fn root_block(&self) -> Option<RegionId> {
        let snapshot = self.snapshot;
        let owner = |&id: &RegionId| match snapshot.region(id).source {
            Source::Owned { by, .. } => snapshot.holding(by),
            Source::Block { .. } => None,
        };
        let first = snapshot.holding(snapshot.image.header.root as usize);
        successors(first, owner).take(self.is_met.len()).last()
    }

    fn elements(&mut self, ty: TypeId, at: usize, count: usize, field: Subject) {
        if self.snapshot.checker.has_pointers(ty) {
            let size = self.snapshot.schema()[ty].size;
            (0..count).for_each(|index| self.object(ty, at + index * size, 0, field));
        }
    }

    /// Recurses on how types nest.
    fn object(&mut self, ty: TypeId, at: usize, count: usize, field: Subject) {
        let snapshot = self.snapshot;
        match snapshot.schema()[ty].kind {
            Kind::Pointer { target, role } => self.pointer(at, target, role, field),
            Kind::Shared { target, .. } => {
                let control = snapshot.image.target(at + WORD);
                if control != 0 && self.controls.insert(control) {
                    self.fields.add(field, CONTROL_SIZE, 0);
                }
                self.pointer(at, target, Role::Plain, field);
            }
            Kind::Container(_) | Kind::Storage { .. } => self.own(at..at + 1, field),
            Kind::Array { element, count } => self.elements(element, at, count, field),
            Kind::Elements { element, .. } => self.elements(element, at, count, field),
            Kind::Record(_) => self.record(ty, at, field),
            Kind::Sum(ref sum) => {
                let tag = snapshot.image.integer(at + sum.tag_offset, sum.tag_size, false);
                if let Some(Some(active)) = sum.alternatives.get(tag as usize) {
                    self.elements(active.ty, at + active.offset, 1, field);
                }
            }
            _ => {}
        }
    }

    fn record(&mut self, ty: TypeId, at: usize, outer: Subject) {
        let is_users = !is_library(&self.snapshot.schema()[ty].name);
        for position in 0..self.members[ty.index()].len() {
            let (index, member) = self.members[ty.index()][position];
            if member.when.as_ref().is_some_and(|when| self.evaluate(when, at) == 0) {
                continue;
            }
            let count = match (&self.snapshot.schema()[member.ty].kind, &member.count) {
                (Kind::Elements { .. }, Some(count)) => self.evaluate(count, at) as usize,
                _ => 0,
            };
            let is_named = is_users && !member.name.is_empty();
            let field = if is_named { Subject::Field(ty, index) } else { outer };
            self.object(member.ty, at + member.offset, count, field);
        }
    }

    fn evaluate(&mut self, expr: &Expr, at: usize) -> i64 {
        expr.evaluate(&self.snapshot.image, at, self.room_end, &mut self.stack)
    }

    fn pointer(&mut self, slot: usize, target: Option<TypeId>, role: Role, field: Subject) {
        let snapshot = self.snapshot;
        let Pointee::Tracked(aim) = snapshot.pointee(slot, target, role) else { return };
        self.pointed_to.extend(aim.ty.map(|ty| (aim.at, ty)));
        // An overlay's bytes are those of the region that it lies in.
        let holder = aim.region.and_then(|id| snapshot.holding(snapshot.region(id).start));
        let is_block = |&id: &RegionId| matches!(snapshot.region(id).source, Source::Block { .. });
        if let Some(block) = holder.filter(is_block) {
            self.meet(block, field);
        }
    }
}
