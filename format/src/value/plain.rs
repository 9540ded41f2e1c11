//! Visits all the plain data of a snapshot, and names the field that each piece belongs to.

use super::{
    fields::is_library,
    object::{Array, Object},
    reader::{Reader, Value},
    snapshot::{Pointee, Snapshot},
};
use crate::{
    Result,
    containers::shared,
    image::Block,
    schema::{Kind, Member, Role, Type, TypeId},
};
use std::{
    collections::{HashMap, HashSet, VecDeque},
    ops::Range,
};

/// Stands for one field of one type, wherever such objects lie. They are numbered from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FieldId(pub usize);

/// Numbers or bytes that lie side by side.
pub struct Piece<'a> {
    pub field: FieldId,
    pub bytes: Range<usize>,
    /// Of each. There is none for bit-fields, text and untyped blocks.
    pub ty: Option<&'a Type>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step<'a> {
    /// With its record.
    Field(TypeId, &'a str),
    Elements(FieldId),
    Target(FieldId),
}

pub struct PlainData<'a, F> {
    snapshot: &'a Snapshot<'a>,
    /// Says which members of which records to pass over, with all that they lead to.
    is_skipped: F,
    /// By field: the first way that has led there. The root has none.
    ways: Vec<Option<(FieldId, Step<'a>)>>,
    fields: HashMap<Step<'a>, FieldId>,
    /// Arrays with elements that are still to be visited.
    pending: Vec<(FieldId, Array)>,
    /// The blocks that pointers lead to. They come last, so that each path is the plainest.
    targets: VecDeque<(FieldId, Block)>,
    seen_blocks: HashSet<usize>,
}

impl<'a, F: Fn(&Type, &Member) -> bool> PlainData<'a, F> {
    pub fn new(snapshot: &'a Snapshot<'a>, is_skipped: F) -> Self {
        let (fields, pending, targets, seen_blocks) = Default::default();
        Self { snapshot, is_skipped, ways: vec![None], fields, pending, targets, seen_blocks }
    }

    /// For a snapshot that this process has written.
    pub fn visit(&mut self, mut take: impl FnMut(Piece<'a>)) -> Result {
        let (snapshot, mut reader) = (self.snapshot, Reader::new(self.snapshot));
        self.add_target(FieldId(0), snapshot.image().header.root as usize);
        if self.targets.is_empty() {
            // The root is an element of a container.
            self.add(FieldId(0), Array { first: snapshot.root(), len: 1 }, &mut take);
            self.visit_pending(&mut reader, &mut take)?;
        }
        while let Some((field, block)) = self.targets.pop_front() {
            let used = (block.ty.0 as usize).checked_sub(1);
            match used.and_then(|index| snapshot.checker().description().used.get(index)) {
                Some(&ty) => {
                    let (size, end) = (snapshot.schema()[ty].size.max(1), block.at + block.len);
                    let is_open = snapshot.checker().is_open_ended(ty);
                    let len = if is_open { 1 } else { block.len / size };
                    self.add(
                        field,
                        Array { first: Object::new(ty, block.at, end), len },
                        &mut take,
                    );
                }
                None => take(Piece { field, bytes: block.at..block.at + block.len, ty: None }),
            }
            // An object in those bytes may point to further blocks.
            for slot in
                snapshot.image().slots_in(block.at..block.at + block.len).filter(|_| used.is_none())
            {
                self.follow(field, slot, Role::Plain);
            }
            self.visit_pending(&mut reader, &mut take)?;
        }
        Ok(())
    }

    /// As in `Map.frames[].parent->id`.
    pub fn path(&self, mut field: FieldId) -> String {
        let mut path = String::new();
        while let Some((outer, step)) = self.ways[field.0] {
            path = match (step, path.strip_prefix('.')) {
                (Step::Field(_, name), _) => format!(".{name}{path}"),
                (Step::Target(_), Some(rest)) => format!("->{rest}"),
                (Step::Target(_), None) if path.is_empty() => path,
                _ => format!("[]{path}"),
            };
            field = outer;
        }
        format!("{}{path}", self.snapshot.schema().name(TypeId::ROOT))
    }

    fn field(&mut self, outer: FieldId, step: Step<'a>) -> FieldId {
        *self.fields.entry(step).or_insert_with(|| {
            self.ways.push(Some((outer, step)));
            FieldId(self.ways.len() - 1)
        })
    }

    fn add(&mut self, field: FieldId, array: Array, take: &mut impl FnMut(Piece<'a>)) {
        let (at, ty) = (array.first.at, &self.snapshot.schema()[array.first.ty]);
        if matches!(
            ty.kind,
            Kind::Bool
                | Kind::Integer { .. }
                | Kind::Byte { .. }
                | Kind::Float
                | Kind::Union { .. }
        ) {
            take(Piece { field, bytes: at..at + array.len * ty.size, ty: Some(ty) });
        } else if array.len > 0 {
            self.pending.push((field, array));
        }
    }

    fn add_target(&mut self, field: FieldId, at: usize) {
        let block = self.snapshot.image().block_around(at);
        self.targets
            .extend(block.filter(|own| self.seen_blocks.insert(own.at)).map(|own| (field, own)));
    }

    fn follow(&mut self, field: FieldId, slot: usize, role: Role) {
        if let Pointee::At(at) = self.snapshot.pointee(slot, role) {
            let target = self.field(field, Step::Target(field));
            self.add_target(target, at);
        }
    }

    fn add_member(
        &mut self,
        outer: FieldId,
        record: Object,
        member: &'a Member,
        take: &mut impl FnMut(Piece<'a>),
    ) {
        let (snapshot, ty) = (self.snapshot, &self.snapshot.schema()[record.ty]);
        if !(self.is_skipped)(ty, member) {
            let is_named =
                !member.name.is_empty() && (!is_library(ty) || ty.name.starts_with("std::pair<"));
            let field = if is_named {
                self.field(outer, Step::Field(record.ty, &member.name))
            } else {
                outer
            };
            self.add(field, Array { first: snapshot.member(record, member), len: 1 }, take);
        }
    }

    fn visit_pending(
        &mut self,
        reader: &mut Reader<'a>,
        take: &mut impl FnMut(Piece<'a>),
    ) -> Result {
        while let Some((field, array)) = self.pending.pop() {
            if array.len > 1 {
                self.pending.push((
                    field,
                    Array { first: self.snapshot.element(array, 1), len: array.len - 1 },
                ));
            }
            self.visit_object(reader, field, array.first, take)?;
        }
        Ok(())
    }

    fn visit_object(
        &mut self,
        reader: &mut Reader<'a>,
        field: FieldId,
        object: Object,
        take: &mut impl FnMut(Piece<'a>),
    ) -> Result {
        let (snapshot, at) = (self.snapshot, object.at);
        match &snapshot.schema()[object.ty].kind {
            Kind::Record(record) => {
                for member in record.members.iter().filter(|own| snapshot.has_member(object, own)) {
                    self.add_member(field, object, member, take);
                }
                for bits in &record.bit_fields {
                    let bytes =
                        at + bits.first_bit / 8..at + (bits.first_bit + bits.width).div_ceil(8);
                    take(Piece {
                        field: self.field(field, Step::Field(object.ty, &bits.name)),
                        bytes,
                        ty: None,
                    });
                }
            }
            Kind::Sum(sum) => {
                snapshot
                    .alternative(object, sum)
                    .into_iter()
                    .for_each(|own| self.add_member(field, object, own, take));
            }
            Kind::Pointer { role, .. } => self.follow(field, at, *role),
            Kind::Shared { .. } => self.follow(field, at + shared::OBJECT, Role::Plain),
            _ => match reader.read(object)? {
                Value::Text(text) if !text.bytes().is_empty() => {
                    let start =
                        text.bytes().as_ptr() as usize - snapshot.image().bytes.as_ptr() as usize;
                    take(Piece { field, bytes: start..start + text.bytes().len(), ty: None });
                }
                Value::Owned(first) => {
                    let target = self.field(field, Step::Target(field));
                    self.add(target, Array { first, len: 1 }, take);
                }
                Value::Array(array) => {
                    let is_bytes =
                        matches!(snapshot.schema()[array.first.ty].kind, Kind::Byte { .. });
                    let elements =
                        if is_bytes { field } else { self.field(field, Step::Elements(field)) };
                    self.add(elements, array, take);
                }
                Value::Elements(mut all) => {
                    let elements = self.field(field, Step::Elements(field));
                    while let Some(array) = all.next_array(snapshot)? {
                        self.add(elements, array, take);
                    }
                }
                _ => {}
            },
        }
        Ok(())
    }
}
