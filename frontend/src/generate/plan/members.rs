//! Lists a class's members: its vtable pointer, its bases and its fields.

use super::{
    BitField, Contents, Kind, Meaning, Member, Record,
    annotations::{self, meaning_of},
    hidden::contents_of,
    lowerer::{Lowerer, Site},
};
use crate::generate::layout::{self, Hidden, LayoutId, POINTER_SIZE, Scalar, Shape};

impl Lowerer<'_> {
    /// A class's vtable pointer, bases and fields.
    pub fn members(&mut self, id: LayoutId, site: Site) -> Record {
        let mut lowered = Record::default();
        if self.introduces_vtable(id) {
            let name = format!("vtable pointer of {}", self.program[id].names.display);
            let pointer = self.add_part(name, POINTER_SIZE, Kind::VtablePointer);
            lowered.members.push(Member::hidden("the vtable pointer", 0, pointer));
        }
        self.add_members(&mut lowered, id, 0, site);
        lowered
    }

    fn introduces_vtable(&self, id: LayoutId) -> bool {
        let program = self.program;
        let mut data_bases =
            program.bases(id).filter(|base| !base.is_virtual && !program.is_empty(base.layout));
        program.is_dynamic(id) && data_bases.all(|base| base.offset >= POINTER_SIZE)
    }

    fn add_members(&mut self, into: &mut Record, id: LayoutId, start: u64, site: Site) {
        let program = self.program;
        let Some(record) = program[id].record() else { return };
        for base in record.bases.iter().filter(|base| !base.is_virtual) {
            let label = format!("the base {}", program[base.layout].names.display);
            if program.is_dynamic(base.layout) {
                into.members.push(
                    Member::hidden(&label, start + base.offset, self.base_type(base.layout, site))
                        .meaning(Meaning::Base),
                );
            } else {
                self.add_hidden(into, &label, start + base.offset, base.layout, site);
            }
        }
        for (index, field) in record.fields.iter().enumerate() {
            let offset = start + field.offset();
            if let Some(width) = field.bit_width {
                let first = start * 8 + field.bit_offset;
                if !field.name.is_empty() {
                    let is_signed = program[field.layout].signedness() == Some(true)
                        || matches!(
                            program[field.layout].shape,
                            Shape::Scalar(Scalar::Enum { is_signed: true })
                        );
                    into.bit_fields.push(BitField {
                        name: field.name.clone(),
                        bits: first..first + width,
                        may_be_address: width >= 32
                            && contents_of(field) == Contents::Hides(Hidden::Address),
                        is_signed,
                    });
                }
            } else if record.is_library && field.name.starts_with("__padding") {
                // libc++ spells some of its padding out.
            } else if record.is_library && (field.name.starts_with('_') || field.name.is_empty()) {
                self.add_hidden(into, &field.name, offset, field.layout, site);
                if let (Shape::Pointer(_), Some(added)) =
                    (&program[field.layout].shape, into.members.last_mut())
                {
                    added.meaning = meaning_of(record, field);
                }
            } else if annotations::needs_splicing(program, field) && field.annotations.is_empty() {
                let prefix =
                    if field.name.is_empty() { String::new() } else { format!("{}.", field.name) };
                self.splice(into, &mut vec![(id, start), (field.layout, offset)], &prefix, None);
            } else {
                let site = if record.is_library { site } else { Some((id, index)) };
                let member = self.field_member(field, offset, site, &vec![(id, start)]);
                into.members.push(Member {
                    location: member.location.clone().filter(|_| !record.is_library),
                    ..member
                });
            }
        }
    }

    /// Adds a base or a library's field. A library's inner layers are spliced in, not kept as types.
    pub fn add_hidden(
        &mut self,
        into: &mut Record,
        label: &str,
        offset: u64,
        id: LayoutId,
        site: Site,
    ) {
        let layout = &self.program[id];
        let library = layout.record().filter(|record| record.is_library && !layout.has_hook);
        let is_layer = |record: &layout::Record| {
            !layout.names.simple.starts_with(char::is_alphabetic)
                && !record.is_union
                && !self.program.is_dynamic(id)
                && !(self.models.covers)(self.program, id)
        };
        if library.is_some_and(is_layer) {
            self.add_members(into, id, offset, site);
        } else if library.is_none() || !self.program.is_empty(id) {
            into.members.push(Member::hidden(label, offset, self.type_of(id, site)));
        }
    }
}
