//! A new field that fits in padding. GCC cannot list a class's fields, but it can clear its padding.

use super::checks::{Checks, GCC, Subject};
use crate::generate::layout::{LayoutId, POINTER_SIZE, Program, Scalar, Shape};
use std::{collections::BTreeMap, ops::Range};

/// A new field starts within this many bytes of the one before it, or has an alignment of its own.
const MAX_GAP: u64 = 64;
/// GCC clears a larger array's padding in a loop.
const MAX_UNROLLED: u64 = 64;

/// What is known to lie in an object, in bits.
#[derive(Default)]
struct Contents {
    /// What these hold is checked with their own types.
    fields: Vec<Range<u64>>,
    bit_fields: Vec<Range<u64>>,
}

impl Contents {
    /// `None` if the compiler may take other bits for padding.
    fn add(&mut self, program: &Program, id: LayoutId, start: u64) -> Option<()> {
        let record = program[id].record()?;
        if record.is_library {
            self.fields
                .extend((!program.is_empty(id)).then(|| start..start + 8 * program[id].size));
            return Some(());
        }
        self.fields.extend(program.is_dynamic(id).then(|| start..start + 8 * POINTER_SIZE));
        for base in record.bases.iter().filter(|base| !base.is_virtual) {
            self.add(program, base.layout, start + 8 * base.offset)?;
        }
        for field in &record.fields {
            let (at, size) = (start + field.bit_offset, 8 * program[field.layout].size);
            match field.bit_width {
                Some(width) if width > size => return None,
                Some(_) if field.name.is_empty() => {}
                Some(width) => self.bit_fields.push(at..at + width),
                None if field.name.is_empty() => self.add(program, field.layout, at)?,
                None => self.fields.push(at..at + size),
            }
        }
        Some(())
    }

    /// The bytes that no whole field covers, each with the bits that bit-fields have in it.
    fn gaps(mut self, size: u64) -> BTreeMap<u64, u8> {
        let mut bytes = BTreeMap::new();
        for bit in self.bit_fields.into_iter().flatten() {
            *bytes.entry(bit / 8).or_default() |= 1 << (bit % 8);
        }
        self.fields.sort_by_key(|field| field.start);
        let (mut gaps, mut end) = (BTreeMap::new(), 0);
        for field in self.fields.into_iter().chain(std::iter::once(8 * size..8 * size)) {
            let gap = end..end.max(field.start / 8);
            let bits = bytes.range(gap.clone());
            let last = bits.clone().next_back().map_or(end, |(&at, _)| at);
            gaps.extend((end..gap.end.min(last + MAX_GAP)).map(|at| (at, 0)));
            gaps.extend(bits);
            end = end.max(field.end / 8);
        }
        gaps
    }
}

fn gaps(program: &Program, id: LayoutId) -> Option<BTreeMap<u64, u8>> {
    let mut contents = Contents::default();
    contents.add(program, id, 0)?;
    for base in program.virtual_bases(id) {
        contents.add(program, base, 8 * program.base_offsets.get(&(id, base))?)?;
    }
    Some(contents.gaps(program[id].size)).filter(|gaps| !gaps.is_empty())
}

/// Where the first array starts that GCC clears in a loop. See `HPVM_DC_AFTER_LOOP`.
fn first_loop(program: &Program, id: LayoutId) -> Option<u64> {
    let layout = Some(&program[id]).filter(|layout| layout.size > MAX_UNROLLED)?;
    if let Some(record) = layout.record() {
        let bases = record.bases.iter().map(|base| (base.offset, base.layout));
        let parts = bases.chain(record.fields.iter().map(|field| (field.offset(), field.layout)));
        return parts.filter_map(|(offset, part)| Some(offset + first_loop(program, part)?)).min();
    }
    let has_no_padding = matches!(
        program[program.without_extents(id)].shape,
        Shape::Pointer(_)
            | Shape::Scalar(
                Scalar::Bool
                    | Scalar::Integer { .. }
                    | Scalar::Character { .. }
                    | Scalar::Byte { .. }
                    | Scalar::Enum { .. }
            )
    );
    (!has_no_padding).then_some(0)
}

pub fn check(checks: &mut Checks, subject: &Subject) {
    let (program, Subject { id, alias, .. }) = (checks.program, subject);
    let Some(record) = program[*id].record() else { return };
    if !program.is_c
        && !record.is_union
        && record.fields.is_empty()
        && record.bases.is_empty()
        && !program.is_dynamic(*id)
    {
        return checks.expect(
            subject,
            "it has a new field",
            &format!("::std::is_empty_v<{alias}>"),
        );
    }
    // An abstract class is checked as a part of those that derive from it.
    let is_abstract = program.is_dynamic(*id) && record.vtable.is_none();
    let Some(gaps) = gaps(program, *id).filter(|_| !is_abstract && !checks.is_flexible(*id)) else {
        return;
    };
    // An indirect virtual base is among no record's parts, so its arrays could be anywhere.
    let in_virtual_base =
        program.virtual_bases(*id).into_iter().find_map(|base| first_loop(program, base));
    let first_loop =
        in_virtual_base.map(|_| 0).or_else(|| first_loop(program, *id)).unwrap_or(u64::MAX);
    let same = gaps.iter().map(|(&at, bits)| {
        let same = format!("hpvm_dc_byte(&hpvm_object, {at}) == {bits}");
        if at < first_loop { same } else { format!("HPVM_DC_AFTER_LOOP({same})") }
    });
    let same: Vec<_> = same.collect();
    let same: Vec<_> = same.chunks(8).map(|row| format!("({})", row.join(") & ("))).collect();
    checks.only_if(GCC, |checks| {
        let cause = "it or a base has a new field in its padding, or a bit-field has changed";
        checks.prove(subject, cause, &format!("HPVM_DC_DATA_BITS({alias});"), &same);
    });
}
