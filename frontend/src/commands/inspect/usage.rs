//! Says where a snapshot's bytes go: by part, by type, and by the field that brings them.

use super::{loaded::Loaded, names::tidy};
use hpvm_format::{
    containers::shared::{self, CONTROL_SIZE},
    header,
    schema::{Kind, Member, Role, TypeId},
    validate::{Provenance, Region},
    value::{Array, Object, Pointee, RegionId, is_library},
};
use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    iter::successors,
};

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

    fn rows(self, loaded: &Loaded) -> Vec<Row> {
        let mut by_name = BTreeMap::<_, (usize, usize)>::new();
        let mut members = HashMap::new();
        for (subject, (bytes, objects)) in self.0 {
            let name = match subject {
                Subject::Type(ty) => loaded.names.of(ty).to_string(),
                Subject::Field(ty, index) => {
                    let all = || loaded.schema()[ty].members().collect::<Vec<_>>();
                    let member = members.entry(ty).or_insert_with(all)[index];
                    format!("{}.{}", loaded.names.of(ty), tidy(&member.name))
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
    pub fn new(loaded: &Loaded) -> Self {
        let mut scan = Scan::new(loaded);
        scan.run();
        let Scan { fields, controls, mut pointed_to, .. } = scan;
        let mut types = Totals::default();
        let controls_len = controls.len() * CONTROL_SIZE;
        types.add(Subject::Other("(control blocks)"), controls_len, controls.len());
        for region in loaded.regions.allocations() {
            let (subject, len) = match (region.element, region.provenance) {
                (Some(ty), Provenance::Block { .. }) => (Subject::Type(ty), region.len),
                (Some(ty), _) => (Subject::Type(ty), region.count * loaded.schema()[ty].size),
                (None, Provenance::Block { .. }) => (Subject::Other("(untyped bytes)"), region.len),
                (None, _) => (OVERHEAD, 0),
            };
            types.add(subject, len, objects_in(region));
            types.add(OVERHEAD, region.len - len, 0);
        }
        pointed_to.sort_unstable();
        pointed_to.dedup();

        let (image, schema) = (loaded.image(), &loaded.image().parts.schema);
        let objects =
            controls_len + loaded.regions.allocations().iter().map(|own| own.len).sum::<usize>();
        let gaps = (image.objects_end() - header::SIZE).saturating_sub(objects);
        let parts = [
            ("header", header::SIZE),
            ("objects", objects),
            ("tables", schema.start - image.objects_end()),
            ("schema", schema.len()),
            ("padding", gaps + image.bytes.len() - schema.end),
        ];
        Self { parts, types: types.rows(loaded), fields: fields.rows(loaded), pointed_to }
    }
}

fn objects_in(region: &Region) -> usize {
    region.element.map_or(0, |_| region.count)
}

/// Meets each region once, nearest to the root first. It visits only what holds pointers, all of
/// which validation has visited too, within its limit on steps.
struct Scan<'a> {
    loaded: &'a Loaded<'a>,
    /// For each type, its members with pointers, and their indexes.
    members: Vec<Vec<(usize, &'a Member)>>,
    queue: VecDeque<(RegionId, Subject)>,
    is_met: Vec<bool>,
    fields: Totals,
    controls: HashSet<usize>,
    pointed_to: Vec<(usize, TypeId)>,
}

impl<'a> Scan<'a> {
    fn new(loaded: &'a Loaded<'a>) -> Self {
        let members = loaded.schema().types.iter().map(|ty| {
            let members = ty.members().enumerate();
            members
                .filter(|(_, member)| loaded.snapshot.checker().has_pointers(member.ty))
                .collect()
        });
        Self {
            loaded,
            members: members.collect(),
            queue: VecDeque::new(),
            is_met: vec![false; loaded.regions.allocations().len()],
            fields: Totals::default(),
            controls: HashSet::new(),
            pointed_to: Vec::new(),
        }
    }

    fn run(&mut self) {
        if let Some(block) = self.root_block() {
            self.meet(block, ROOT);
            self.drain();
        }
        // Validation does not ask that a pointer leads to each block.
        for (index, region) in self.loaded.regions.allocations().iter().enumerate() {
            if matches!(region.provenance, Provenance::Block { .. }) {
                self.meet(RegionId(index), OTHER);
            }
        }
        self.drain();
    }

    fn drain(&mut self) {
        let loaded = self.loaded;
        while let Some((id, field)) = self.queue.pop_front() {
            let region = loaded.regions.get(id);
            // What a root without fields brings goes by the root's type.
            let field = if field == ROOT { Subject::Type(TypeId::ROOT) } else { field };
            for own in [region].into_iter().chain(loaded.regions.placed_in(region)) {
                if let Some(ty) = own.element {
                    let first = Object::new(ty, own.first, own.end());
                    self.elements(Array { first, len: own.count }, field);
                }
            }
            // A path's components own strings, and have no type that leads to them.
            self.own(region.start..region.end(), field);
        }
    }

    fn meet(&mut self, id: RegionId, field: Subject) {
        if !std::mem::replace(&mut self.is_met[id.0], true) {
            let region = self.loaded.regions.get(id);
            self.fields.add(field, region.len, objects_in(region));
            self.queue.push_back((id, field));
        }
    }

    fn own(&mut self, owners: std::ops::Range<usize>, field: Subject) {
        for id in self.loaded.regions.owned_by(owners) {
            self.meet(id, field);
        }
    }

    /// The root may lie in storage, which counts for its container's field.
    fn root_block(&self) -> Option<RegionId> {
        let loaded = self.loaded;
        let owner = |&id: &RegionId| match loaded.regions.get(id).provenance {
            Provenance::Owned { by, .. } => loaded.regions.holding(by),
            Provenance::Block { .. } => None,
        };
        let first = loaded.regions.holding(loaded.image().header.root as usize);
        successors(first, owner).take(self.is_met.len()).last()
    }

    fn elements(&mut self, array: Array, field: Subject) {
        let snapshot = &self.loaded.snapshot;
        if snapshot.checker().has_pointers(array.first.ty) {
            (0..array.len).for_each(|index| self.object(snapshot.element(array, index), field));
        }
    }

    /// Recurses on how types nest.
    fn object(&mut self, object: Object, field: Subject) {
        let (snapshot, at) = (&self.loaded.snapshot, object.at);
        match snapshot.schema()[object.ty].kind {
            Kind::Pointer { target, role } => self.pointer(at, target, role, field),
            Kind::Shared { target, .. } => {
                let control = snapshot.image().target(at + shared::CONTROL);
                if control != 0 && self.controls.insert(control) {
                    self.fields.add(field, CONTROL_SIZE, 0);
                }
                self.pointer(at + shared::OBJECT, target, Role::Plain, field);
            }
            Kind::Container(_) | Kind::Storage { .. } => self.own(at..at + 1, field),
            Kind::Record(_) => self.record(object, field),
            Kind::Sum(ref sum) => {
                if let Some(active) = snapshot.alternative(object, sum) {
                    self.elements(Array { first: snapshot.member(object, active), len: 1 }, field);
                }
            }
            _ => snapshot.array(object).into_iter().for_each(|array| self.elements(array, field)),
        }
    }

    fn record(&mut self, record: Object, outer: Subject) {
        let (snapshot, ty) = (&self.loaded.snapshot, record.ty);
        let is_users = !is_library(&snapshot.schema()[ty]);
        for position in 0..self.members[ty.index()].len() {
            let (index, member) = self.members[ty.index()][position];
            if snapshot.has_member(record, member) {
                let is_named = is_users && !member.name.is_empty();
                let field = if is_named { Subject::Field(ty, index) } else { outer };
                self.object(snapshot.member(record, member), field);
            }
        }
    }

    fn pointer(&mut self, slot: usize, target: Option<TypeId>, role: Role, field: Subject) {
        let loaded = self.loaded;
        let Pointee::At(_) = loaded.snapshot.pointee(slot, role) else { return };
        let to = loaded.target(slot, target, role);
        self.pointed_to.extend(to.ty.map(|ty| (to.at, ty)));
        // A placed object's bytes are those of the region that it lies in.
        let holder = to.region.and_then(|id| loaded.regions.holding(loaded.regions.get(id).start));
        let is_block =
            |&id: &RegionId| matches!(loaded.regions.get(id).provenance, Provenance::Block { .. });
        if let Some(block) = holder.filter(is_block) {
            self.meet(block, field);
        }
    }
}
