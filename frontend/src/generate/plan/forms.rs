//! Lowers the types that have a `stored_as`, and knows those that an adapter gives one.

use super::{
    Form, Kind, Member, Problem, Record, TypeId,
    lowerer::{Key, Lowerer},
};
use crate::{
    base::diagnostic::Code,
    generate::layout::{LayoutId, POINTER_SIZE, Program, Shape},
};
use std::borrow::Cow;

const UNNAMEABLE: Problem = Problem {
    code: Code::StoredAs,
    cause: Cow::Borrowed("has a stored_as, but generated code cannot name the type to call it"),
    remedy: "declare the type, and its template arguments, outside any function; for nvcc, make them public",
};
const REFUSED: Problem = Problem {
    code: Code::StoredAs,
    cause: Cow::Borrowed(
        "is refused by its stored_as; an adapter refuses an abstract class, and a container that \
        has elements which cannot be copied or a function or an allocator with state",
    ),
    remedy: "use a concrete class, a standard container, or std::shared_ptr in place of std::unique_ptr",
};
const NO_OBJECT: Problem = Problem {
    code: Code::StoredAs,
    cause: Cow::Borrowed("has a stored_as whose `type` is an array or is incomplete"),
    remedy: "store a complete class or a number",
};
const SHARED_ROOM: Problem = Problem {
    code: Code::StoredAs,
    cause: Cow::Borrowed(
        "shares its bytes or its vtable with a base or a member that has a stored_as, and rebuilding that \
            would overwrite them",
    ),
    remedy: "make that an ordinary member, or give this class a stored_as of its own",
};

/// Each header of `hpvm_dclib/adapters`, with the classes that it is for.
const ADAPTERS: [(&str, &[&str]); 4] = [
    (
        "include <hpvm_dclib/adapters/abseil.hpp> in each file that takes or uses the snapshot",
        &[
            "absl::flat_hash_map",
            "absl::flat_hash_set",
            "absl::node_hash_map",
            "absl::node_hash_set",
            "absl::btree_map",
            "absl::btree_set",
            "absl::btree_multimap",
            "absl::btree_multiset",
        ],
    ),
    (
        "include <hpvm_dclib/adapters/boost.hpp> in each file that takes or uses the snapshot",
        &[
            "boost::unordered::unordered_flat_map",
            "boost::unordered::unordered_flat_set",
            "boost::multi_index::multi_index_container",
        ],
    ),
    (
        "include <hpvm_dclib/adapters/protobuf.hpp> in each file that takes or uses the snapshot",
        &["google::protobuf::MessageLite"],
    ),
    (
        "include <hpvm_dclib/adapters/qt.hpp> in each file that takes or uses the snapshot",
        &["QString", "QByteArray", "QList", "QMap", "QHash", "QSet"],
    ),
];

/// The error of a class that an adapter is for, unless the user has stated its fields.
pub fn missing_adapter(program: &Program, id: LayoutId) -> Option<Problem> {
    /// These recurse on how types nest by value.
    fn is_one(program: &Program, id: LayoutId, classes: &[&str]) -> bool {
        let is_message = |base| {
            classes.contains(&"google::protobuf::MessageLite") && is_one(program, base, classes)
        };
        program[id].record().is_some_and(|own| classes.contains(&own.name.as_str()))
            || program.bases(id).any(|base| is_message(base.layout))
    }
    fn is_stated(program: &Program, id: LayoutId) -> bool {
        let fields = program[id].record().into_iter().flat_map(|own| &own.fields);
        program[id].has_hook
            || program.bases(id).any(|base| is_stated(program, base.layout))
            || fields
                .into_iter()
                .any(|own| own.is_reinterpreted() || is_stated(program, own.layout))
    }
    let (remedy, _) = ADAPTERS.into_iter().find(|(_, classes)| is_one(program, id, classes))?;
    let cause = Cow::Borrowed("cannot be copied as it lies, and has to be rebuilt by its adapter");
    (!is_stated(program, id)).then_some(Problem { code: Code::StoredAs, cause, remedy })
}

impl Lowerer<'_> {
    /// The form is laid out as the header's `StoredForm`.
    pub fn rebuilt(
        &mut self,
        id: TypeId,
        key: Key,
        value: Option<LayoutId>,
        is_optional: bool,
    ) -> Kind {
        let Some(value) = value else { return Kind::Unknown(UNNAMEABLE) };
        let stored = &self.program[value];
        match stored.shape {
            Shape::Void => return Kind::Unknown(REFUSED),
            Shape::Array { .. } | Shape::Incomplete { .. } => return Kind::Unknown(NO_OBJECT),
            _ => {}
        }
        let align = stored.align.max(POINTER_SIZE);
        let members =
            vec![Member::hidden("the stored value", align, self.type_of(value, key.site))];
        let record = Record { members, form: Form::Stored(id), ..Record::default() };
        let name = format!("stored form of {}", self.types[id.0].name);
        let size = (align + stored.size).next_multiple_of(align);
        Kind::Rebuilt {
            form: self.add_aligned_part(name, size, align, Kind::Record(record)),
            is_optional,
        }
    }

    /// A derived class may keep its fields in a base's padding, and has its own vtable pointer there.
    pub fn refuse_shared_rooms(&mut self) {
        if !self.types.iter().any(|ty| matches!(ty.kind, Kind::Rebuilt { .. })) {
            return;
        }
        let program = self.program;
        let is_polymorphic =
            |id: LayoutId| matches!(program[id].shape, Shape::Rebuilt { is_polymorphic: true, .. });
        for index in 0..self.types.len() {
            let Kind::Record(record) = &self.types[index].kind else { continue };
            let always = || record.members.iter().filter(|member| member.when.is_none());
            let has_data = |member: &&Member| {
                self.types[member.ty.0].layout.is_none_or(|own| !program.is_empty(own))
            };
            let is_shared = |member: &Member| {
                let room = member.offset..member.offset + self.room_end(member.ty);
                let others =
                    always().filter(has_data).filter(|&other| !std::ptr::eq(other, member));
                let bits = record.bit_fields.iter().map(|field| field.bits.start / 8);
                !room.is_empty()
                    && others.map(|other| other.offset).chain(bits).any(|at| room.contains(&at))
            };
            let mut bases = self.types[index].layout.into_iter().flat_map(|own| program.bases(own));
            if always().any(is_shared) || bases.any(|base| is_polymorphic(base.layout)) {
                self.types[index].kind = Kind::Unknown(SHARED_ROOM);
            }
        }
    }

    /// Past the last room that lies in it, or zero. It recurses on how types nest by value.
    fn room_end(&self, id: TypeId) -> u64 {
        let ty = &self.types[id.0];
        let end = |(offset, part)| {
            Some(self.room_end(part)).filter(|&end| end > 0).map(|end| offset + end)
        };
        match ty.kind {
            Kind::Rebuilt { .. } => ty.size,
            _ => ty.parts().into_iter().filter_map(end).max().unwrap_or(0),
        }
    }
}
