//! What library types' pointers mean, which their declared types do not tell.
//!
//! A model checks the fields that it relies on, so a library version with another layout is an
//! error and never a wrong copy.

mod eigen;
mod gnu_containers;
mod llvm_containers;
mod pointers;
mod stateless;
mod sums;

use super::{
    Core, CoreKind, Expr, KeyRule, Keys, Kind, Member, Memory, Problem, Record, TypeId,
    lower::{Lowerer, Site},
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{self, LayoutId, Program, Shape},
};
use std::{borrow::Cow, collections::VecDeque, ops::Range};

pub const NO_MODEL: Problem = Problem {
    code: Code::Library,
    cause: Cow::Borrowed("is a library type that hetero-dc cannot copy"),
    remedy: "use one of the supported types, or mark the field HPVM_SKIP to leave it out",
};
const ORDERED_BY_ADDRESS: Problem = Problem {
    code: Code::PointerKey,
    cause: Cow::Borrowed("is a heap ordered by address, so its copy would be out of order"),
    remedy: "order it by what the pointers point to, or use std::set",
};
const UNEXPECTED_LAYOUT: Problem = Problem {
    code: Code::Library,
    cause: Cow::Borrowed("is laid out in a way that hetero-dc does not know"),
    remedy: "build with libstdc++ or libc++ in its default mode (no _GLIBCXX_DEBUG, no other \
             string ABI), Eigen 3.4, and allocators whose pointers are plain",
};

/// Their fields show no pointer, but they hold one, or a handle that means nothing elsewhere.
const REFUSED: [&str; 4] =
    ["std::thread", "std::jthread", "__gnu_cxx::__aligned_membuf", "__gnu_cxx::__aligned_buffer"];

/// `None` if the type's fields are not as expected.
type Model = fn(&mut Subject) -> Option<Kind>;

fn model_of(program: &Program, id: LayoutId) -> Option<Model> {
    let record = program[id].record()?;
    let name = record.name.as_str();
    let containers =
        if is_libcxx(program, id) { llvm_containers::model } else { gnu_containers::model };
    let standard = [containers, pointers::model, sums::model]
        .into_iter()
        .filter(|_| record.is_library)
        .find_map(|model| model(name));
    standard.or_else(|| eigen::model(record)).or_else(|| stateless::model(name))
}

/// libc++ starts its fields' names with two underscores, and libstdc++ with `_M_`.
fn is_libcxx(program: &Program, id: LayoutId) -> bool {
    fn first_name(program: &Program, id: LayoutId) -> Option<&str> {
        let record = program[id].record()?;
        let own = record.fields.iter().find_map(|field| {
            if field.name.is_empty() {
                first_name(program, field.layout)
            } else {
                Some(&field.name)
            }
        });
        own.or_else(|| record.bases.iter().find_map(|base| first_name(program, base.layout)))
    }
    first_name(program, id).is_some_and(|name| name.starts_with("__"))
}

/// Whether a library type has a pointer that a report may have to name the field of.
pub fn is_pointer_like(record: &layout::Record) -> bool {
    pointers::model(&record.name).is_some() || record.name.contains("iterator")
}

fn is_heap_of_addresses(program: &Program, record: &layout::Record) -> bool {
    let argument = |index| record.type_argument(index).map(|id| &program[id]);
    record.name == "std::priority_queue"
        && argument(0).is_some_and(|element| matches!(element.shape, Shape::Pointer(_)))
        && argument(2).and_then(|order| order.record()).is_some_and(|order| order.is_library)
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
    if is_heap_of_addresses(program, program[id].record()?) {
        return Some(Kind::Unknown(ORDERED_BY_ADDRESS));
    }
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

impl<'p> Subject<'_, 'p> {
    fn type_of(&mut self, layout: LayoutId) -> TypeId {
        self.lowerer.type_of(layout, self.site)
    }

    /// The first field of this name, looking through bases and the library's inner classes.
    fn find(&self, name: &str) -> Option<Found> {
        self.find_in(Found { offset: 0, layout: self.id }, name)
    }

    /// Nearer fields come first, so a name that an inner part reuses does not hide the outer one's.
    fn find_in(&self, outer: Found, name: &str) -> Option<Found> {
        let mut queue = VecDeque::from([outer]);
        while let Some(outer) = queue.pop_front() {
            for (own, found) in self.inside(outer) {
                let layout = &self.program[found.layout];
                if own == name {
                    return Some(found);
                } else if layout.record().is_some_and(|record| record.is_library)
                    && !layout.names.simple.starts_with(char::is_alphabetic)
                {
                    queue.push_back(found);
                }
            }
        }
        None
    }

    /// The bases, which have no name, and the fields.
    fn inside(&self, outer: Found) -> Vec<(&'p str, Found)> {
        let Some(record) = self.program[outer.layout].record() else { return Vec::new() };
        let at = |offset, layout| Found { offset: outer.offset + offset, layout };
        let bases = record.bases.iter().map(|base| ("", at(base.offset, base.layout)));
        bases
            .chain(
                record
                    .fields
                    .iter()
                    .map(|field| (field.name.as_str(), at(field.offset(), field.layout))),
            )
            .collect()
    }

    fn is_libcxx(&self) -> bool {
        is_libcxx(self.program, self.id)
    }

    fn member(&mut self, name: &str) -> Option<Member> {
        let found = self.find(name)?;
        Some(Member::hidden(name, found.offset, self.type_of(found.layout)))
    }

    fn add_part(&mut self, size: u64, kind: Kind) -> TypeId {
        self.lowerer.add_part(self.program[self.id].names.display.clone(), size, kind)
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

    /// `fields` are the core's, and it is `size` bytes long.
    fn sequence(&mut self, kind: CoreKind, fields: &[(&str, u64)], size: u64) -> Option<Kind> {
        let start = self.core_at(fields)?;
        let element = self.type_of(self.record.type_argument(0)?);
        Some(self.around_core(start..start + size, kind, element, None))
    }

    /// `function` is the index of the comparison or the hash among the template's arguments.
    fn keyed(
        &mut self,
        kind: CoreKind,
        core: Range<u64>,
        element: LayoutId,
        function: usize,
    ) -> Option<Kind> {
        let keys = Keys {
            key: self.type_of(self.record.type_argument(0)?),
            function: self.record.type_argument(function)?,
            container: self.id,
            core_offset: core.start,
            rule: KeyRule::Unaffected,
            has_runs: self.record.name.starts_with("std::unordered_multi")
                && self.program[self.record.type_argument(function + 1)?]
                    .names
                    .stable
                    .starts_with("std::equal_to<"),
        };
        let element = self.type_of(element);
        Some(self.around_core(core, kind, element, Some(keys)))
    }

    fn around_core(
        &mut self,
        range: Range<u64>,
        kind: CoreKind,
        element: TypeId,
        keys: Option<Keys>,
    ) -> Kind {
        let memory = self.memory();
        let allocator = self
            .record
            .type_arguments()
            .last()
            .filter(|_| !matches!(memory, Memory::New | Memory::Tracked));
        let notes = keys.iter().map(|keys| keys.function).chain(allocator);
        let notes = notes.map(|id| self.program[id].names.stable.clone()).collect();
        let core = Core { kind, is_libcxx: self.is_libcxx(), element, keys };
        let core = self.add_part(range.end - range.start, Kind::Core(core));
        self.lowerer.distinguish(core, memory, notes);
        self.around(Member::hidden("the elements", range.start, core))
    }

    /// A container's allocator is its last argument.
    fn memory(&self) -> Memory {
        let has_allocator =
            !["std::unique_ptr", "std::valarray"].contains(&self.record.name.as_str());
        let Some(allocator) = self.record.type_arguments().last().filter(|_| has_allocator) else {
            return Memory::New;
        };
        match self.program[allocator].record().map(|record| record.name.as_str()) {
            Some("std::allocator") => Memory::New,
            Some("DeepCopyAlloc") => Memory::Tracked,
            Some("std::pmr::polymorphic_allocator") => Memory::Allocator(allocator),
            _ if self.program.is_empty(allocator) => Memory::Allocator(allocator),
            _ => Memory::Stateful,
        }
    }

    /// The subject as this member, and whatever else it holds: an allocator, a comparison, a deleter.
    fn around(&mut self, core: Member) -> Kind {
        let range = core.offset..core.offset + self.lowerer.size_of(core.ty);
        let mut record = Record { members: vec![core], ..Record::default() };
        self.add_outside(&mut record, Found { offset: 0, layout: self.id }, &range);
        Kind::Record(record)
    }

    fn add_outside(&mut self, into: &mut Record, outer: Found, core: &Range<u64>) {
        let program = self.program;
        for (name, part) in self
            .inside(outer)
            .into_iter()
            .filter(|(name, part)| !program.is_empty(part.layout) && !name.starts_with("__padding"))
        {
            let (start, end) = (part.offset, part.offset + program[part.layout].size);
            if end <= core.start || core.end <= start {
                self.lowerer.add_hidden(into, name, start, part.layout, self.site);
            } else if start < core.start || core.end < end {
                self.add_outside(into, part, core);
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
    fn own(&mut self, record: &mut Record, name: &str, count: Expr, memory: Memory) -> Option<()> {
        let element = self.type_of(self.pointee(self.find(name)?)?);
        let member = record.members.iter_mut().find(|member| member.label == name)?;
        member.ty = self.add_part(layout::POINTER_SIZE, Kind::Storage(element));
        member.count = Some(count);
        let unaligned = (memory == Memory::Eigen { is_aligned: false }).then_some("unaligned");
        self.lowerer.distinguish(
            member.ty,
            memory,
            [name].into_iter().chain(unaligned).map(String::from).collect(),
        );
        Some(())
    }
}
