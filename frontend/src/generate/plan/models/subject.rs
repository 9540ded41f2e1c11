//! What a model works with: the library type's fields, and ways to say what they mean.

use crate::generate::{
    layout::{self, LayoutId, Program, Shape},
    plan::{
        Container, ContainerShape, Expr, Extent, Keys, Kind, Meaning, Member, Memory, Record,
        TypeId,
        lowerer::{Lowerer, Site},
    },
};
use hpvm_format::{
    containers::{self, Description, Field, Holds},
    schema::{Library, Role},
};
use std::{collections::VecDeque, ops::Range};

/// `None` if the type's fields are not as expected.
pub type Model = fn(&mut Subject) -> Option<Kind>;

/// libc++ starts its fields' names with two underscores, and libstdc++ with `_M_`.
pub fn library_of(program: &Program, id: LayoutId) -> Library {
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
    match first_name(program, id) {
        Some(name) if name.starts_with("__") => Library::Llvm,
        _ => Library::Gnu,
    }
}

/// A field at some depth inside the subject.
#[derive(Clone, Copy)]
pub struct Found {
    pub offset: u64,
    pub layout: LayoutId,
}

/// The type being modelled.
pub struct Subject<'a, 'p> {
    pub lowerer: &'a mut Lowerer<'p>,
    pub program: &'p Program,
    /// A model may move this to the base that declares the fields.
    pub id: LayoutId,
    pub name: &'p str,
    pub record: &'p layout::Record,
    pub site: Site,
}

impl<'p> Subject<'_, 'p> {
    pub fn type_of(&mut self, layout: LayoutId) -> TypeId {
        self.lowerer.type_of(layout, self.site)
    }

    /// The first field of this name, looking through bases and the library's inner classes. `a.b`
    /// is the `b` inside `a`.
    pub fn find(&self, path: &str) -> Option<Found> {
        self.find_in(Found { offset: 0, layout: self.id }, path)
    }

    pub fn find_in(&self, outer: Found, path: &str) -> Option<Found> {
        path.split('.').try_fold(outer, |outer, name| self.nearest(outer, name))
    }

    /// Nearer fields come first, so a name that an inner part reuses does not hide the outer one's.
    fn nearest(&self, outer: Found, name: &str) -> Option<Found> {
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
    pub fn inside(&self, outer: Found) -> Vec<(&'p str, Found)> {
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

    pub fn library(&self) -> Library {
        library_of(self.program, self.id)
    }

    pub fn member(&mut self, name: &str) -> Option<Member> {
        let found = self.find(name)?;
        Some(Member::hidden(name, found.offset, self.type_of(found.layout)))
    }

    pub fn add_part(&mut self, size: u64, kind: Kind) -> TypeId {
        self.lowerer.add_part(self.name.into(), size, kind)
    }

    pub fn pointee(&self, pointer: Found) -> Option<LayoutId> {
        match self.program[pointer.layout].shape {
            Shape::Pointer(pointee) => Some(pointee),
            _ => None,
        }
    }

    /// The member for a pointer that owns nothing. What lies behind `void*` has no known extent.
    pub fn pointer(&mut self, found: Found, extent: Extent) -> Option<Member> {
        let kind = match self.program[self.pointee(found)?].shape {
            Shape::Void => Kind::Pointer(None, Extent::Unknown),
            Shape::Function => Kind::CodePointer,
            _ => Kind::Pointer(Some(self.type_of(self.pointee(found)?)), extent),
        };
        Some(Member::hidden("the pointer", found.offset, self.add_part(layout::POINTER_SIZE, kind)))
    }

    /// The member for a pointer to `count` elements, which may be a part of a longer array.
    pub fn view(&mut self, found: Found, count: Expr) -> Option<Member> {
        let meaning = Meaning::Pointer(Role::View, None);
        Some(Member { count: Some(count), meaning, ..self.pointer(found, Extent::Counted)? })
    }

    /// The member for an array in the object, of which the first `count` elements are live.
    pub fn elements(&mut self, found: Found, count: Expr) -> Option<Member> {
        let array = &self.program[found.layout];
        let Shape::Array { element, count: Some(capacity @ 1..) } = array.shape else {
            return None;
        };
        let kind = Kind::Elements { element: self.type_of(element), capacity, is_library: true };
        let ty = self.lowerer.add_aligned_part(
            array.names.display.clone(),
            array.size,
            array.align,
            kind,
        );
        Some(Member { count: Some(count), ..Member::hidden("the elements", found.offset, ty) })
    }

    /// Where the header starts, if the subject has each of its fields as described.
    pub fn header_start(&self, header: &Description) -> Option<u64> {
        let start = self.find(header.fields.first()?.name)?.offset;
        let is_there = |field: &Field| {
            let found = field
                .older_name
                .and_then(|name| self.find(name))
                .or_else(|| self.find(field.name))?;
            let is_apt = match field.holds {
                Holds::Anything => true,
                Holds::Pointer => self.pointee(found).is_some(),
                Holds::Bytes(size) => self.program[found.layout].size == size as u64,
            };
            (is_apt && found.offset == start + field.offset as u64).then_some(())
        };
        header.fields.iter().try_for_each(is_there).map(|()| start)
    }

    pub fn integer(&self, name: &str) -> Option<Expr> {
        let Found { offset, layout } = self.find(name)?;
        let layout = &self.program[layout];
        Some(Expr::Field { offset, size: layout.size, is_signed: layout.signedness()? })
    }

    /// The subject as a container whose header lies at `start`.
    pub fn container(
        &mut self,
        shape: ContainerShape,
        start: u64,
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
        let library = self.library();
        let size = containers::description(shape, library).size as u64;
        let header =
            self.add_part(size, Kind::Container(Container { shape, library, element, keys }));
        self.lowerer.distinguish(header, memory, notes);
        self.around(Member::hidden("the elements", start, header))
    }

    /// A container's allocator is its last argument.
    pub fn memory(&self) -> Memory {
        let has_allocator =
            !["std::unique_ptr", "std::valarray"].contains(&self.record.name.as_str());
        let allocator = self.record.type_arguments().last().filter(|_| has_allocator);
        allocator.map_or(Memory::New, |allocator| Memory::of(self.program, allocator))
    }

    /// The subject as this member, and whatever else it holds: an allocator, a comparison, a deleter.
    pub fn around(&mut self, own: Member) -> Kind {
        let range = own.offset..own.offset + self.lowerer.size_of(own.ty);
        let mut record = Record { members: vec![own], ..Record::default() };
        self.add_outside(&mut record, Found { offset: 0, layout: self.id }, &range);
        Kind::Record(record)
    }

    pub fn add_outside(&mut self, into: &mut Record, outer: Found, inner: &Range<u64>) {
        let program = self.program;
        for (name, part) in self
            .inside(outer)
            .into_iter()
            .filter(|(name, part)| !program.is_empty(part.layout) && !name.starts_with("__padding"))
        {
            let (start, end) = (part.offset, part.offset + program[part.layout].size);
            if end <= inner.start || inner.end <= start {
                self.lowerer.add_hidden(into, name, start, part.layout, self.site);
            } else if start < inner.start || inner.end < end {
                self.add_outside(into, part, inner);
            }
        }
    }

    /// The subject's own members, for a model to amend.
    pub fn managed(&mut self) -> Record {
        let mut record = self.lowerer.members(self.id, self.site);
        for member in &mut record.members {
            (member.name, member.location) = (String::new(), None);
        }
        Record { is_managed: true, ..record }
    }

    /// Makes the pointer `name` the owner of `count` elements.
    pub fn own(
        &mut self,
        record: &mut Record,
        name: &str,
        count: Expr,
        memory: Memory,
    ) -> Option<()> {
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
