//! What library types' pointers mean, which their declared types do not tell.
//!
//! A model checks the fields that it relies on, so a library version with another layout is an
//! error and never a wrong copy.

mod eigen;
mod gnu_containers;
mod unique_ptr;

use super::{
    Core, Expr, Kind, Member, Problem, Record, TypeId,
    lower::{Lowerer, Site},
};
use crate::{
    diagnostic::Code,
    layout::{self, LayoutId, Program, Shape},
};
use std::ops::Range;

pub const NO_MODEL: Problem = Problem {
    code: Code::Library,
    cause: "is a library type that hetero-dc cannot copy",
    remedy: "use one of the supported types, or give the type that holds it a hook \
             (hpvm_snapshot_custom) that leaves it out",
};
const UNEXPECTED_LAYOUT: Problem = Problem {
    code: Code::Library,
    cause: "is laid out in a way that hetero-dc does not know",
    remedy: "build with libstdc++ in its default mode (no _GLIBCXX_DEBUG, no old string ABI), \
             Eigen 3.4, and allocators whose pointers are plain",
};

/// Their fields show no pointer, but they hold one, or a handle that means nothing elsewhere.
const REFUSED: [&str; 4] =
    ["std::thread", "std::jthread", "__gnu_cxx::__aligned_membuf", "__gnu_cxx::__aligned_buffer"];

/// `None` if the type's fields are not as expected.
type Model = fn(&mut Subject) -> Option<Kind>;

fn model_of(program: &Program, id: LayoutId) -> Option<Model> {
    let record = program[id].record()?;
    let standard =
        || gnu_containers::model(&record.name).or_else(|| unique_ptr::model(program, record));
    if record.is_library { standard() } else { eigen::model(record) }
}

/// Whether a library type has pointers of its own, as against those that its user puts in it.
fn is_refused(program: &Program, id: LayoutId) -> bool {
    program[id].record().is_some_and(|record| {
        let is_users = |field: LayoutId| {
            record.type_arguments().any(|argument| program.without_extents(argument) == field)
        };
        let mut fields = record.fields.iter().map(|field| program.without_extents(field.layout));
        record.is_library
            && (REFUSED.contains(&record.name.as_str())
                || fields.any(|field| {
                    matches!(program[field].shape, Shape::Pointer(_)) && !is_users(field)
                }))
    })
}

pub fn covers(program: &Program, id: LayoutId) -> bool {
    model_of(program, id).is_some() || is_refused(program, id)
}

/// `None` if the type's fields say all there is to know.
pub fn apply(lowerer: &mut Lowerer, id: LayoutId, site: Site) -> Option<Kind> {
    let program = lowerer.program;
    let Some(model) = model_of(program, id) else {
        return is_refused(program, id).then_some(Kind::Unknown(NO_MODEL));
    };
    let mut subject = Subject { lowerer, program, id, record: program[id].record()?, site };
    Some(model(&mut subject).unwrap_or(Kind::Unknown(UNEXPECTED_LAYOUT)))
}

/// A field at some depth inside the subject.
#[derive(Clone, Copy)]
struct Found {
    offset: u64,
    layout: LayoutId,
}

/// The type being modelled.
struct Subject<'a, 'p> {
    lowerer: &'a mut Lowerer<'p>,
    program: &'p Program,
    id: LayoutId,
    record: &'p layout::Record,
    site: Site,
}

impl Subject<'_, '_> {
    fn type_of(&mut self, layout: LayoutId) -> TypeId {
        self.lowerer.type_of(layout, self.site)
    }

    /// The first field of this name, looking through bases and the library's inner classes.
    fn find(&self, name: &str) -> Option<Found> {
        self.find_in(Found { offset: 0, layout: self.id }, name)
    }

    fn find_in(&self, outer: Found, name: &str) -> Option<Found> {
        let record = self.program[outer.layout].record()?;
        let inside = |offset, layout| Found { offset: outer.offset + offset, layout };
        if let Some(field) = record.fields.iter().find(|field| field.name == name) {
            return Some(inside(field.offset(), field.layout));
        }
        let is_inner = |found: &Found| {
            let layout = &self.program[found.layout];
            layout.record().is_some_and(|record| record.is_library)
                && !layout.names.simple.starts_with(char::is_alphabetic)
        };
        let bases = record.bases.iter().map(|base| inside(base.offset, base.layout));
        let fields = record.fields.iter().map(|field| inside(field.offset(), field.layout));
        bases.chain(fields).filter(is_inner).find_map(|inner| self.find_in(inner, name))
    }

    fn pointee(&self, pointer: Found) -> Option<LayoutId> {
        match self.program[pointer.layout].shape {
            Shape::Pointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    /// Where the first of these fields is, if all have these distances from it.
    fn core_at(&self, fields: &[(&str, u64)]) -> Option<u64> {
        let start = self.find(fields.first()?.0)?.offset;
        fields
            .iter()
            .all(|&(name, at)| self.find(name).is_some_and(|found| found.offset == start + at))
            .then_some(start)
    }

    fn integer(&self, name: &str) -> Option<Expr> {
        let Found { offset, layout } = self.find(name)?;
        let layout = &self.program[layout];
        Some(Expr::Field { offset, size: layout.size, is_signed: layout.signedness()? })
    }

    /// The subject as a core at `range`, and whatever else it holds: an allocator, a comparison.
    fn around_core(&mut self, range: Range<u64>, core: Core) -> Kind {
        let name = self.program[self.id].names.display.clone();
        let core = self.lowerer.add_part(name, range.end - range.start, Kind::Core(core));
        let mut record = Record::default();
        record.members.push(Member::hidden("the elements", range.start, core));
        self.add_outside(&mut record, Found { offset: 0, layout: self.id }, &range);
        Kind::Record(record)
    }

    fn add_outside(&mut self, into: &mut Record, outer: Found, core: &Range<u64>) {
        let program = self.program;
        let Some(record) = program[outer.layout].record() else { return };
        let bases = record.bases.iter().map(|base| ("a base", base.offset, base.layout));
        let fields =
            record.fields.iter().map(|field| (field.name.as_str(), field.offset(), field.layout));
        for (label, offset, layout) in bases.chain(fields).filter(|part| !program.is_empty(part.2))
        {
            let (start, end) =
                (outer.offset + offset, outer.offset + offset + program[layout].size);
            if end <= core.start || core.end <= start {
                self.lowerer.add_hidden(into, label, start, layout, self.site);
            } else if start < core.start || core.end < end {
                self.add_outside(into, Found { offset: start, layout }, core);
            }
        }
    }

    /// The subject's own members, for a model to amend.
    fn managed(&mut self) -> Record {
        let mut record = self.lowerer.members(self.id, self.site);
        for member in &mut record.members {
            (member.name, member.location) = (String::new(), None);
        }
        Record { is_managed: true, ..record }
    }

    /// Makes the pointer `name` the owner of `count` elements.
    fn own(&mut self, record: &mut Record, name: &str, count: Expr) -> Option<()> {
        let element = self.type_of(self.pointee(self.find(name)?)?);
        let member = record.members.iter_mut().find(|member| member.label == name)?;
        let name = self.program[self.id].names.display.clone();
        member.ty = self.lowerer.add_part(name, layout::POINTER_SIZE, Kind::Storage(element));
        member.count = Some(count);
        Some(())
    }
}
