//! Looks for addresses of this process in every word that a finished snapshot has as plain data.
#![forbid(unsafe_code)]

use super::report::Report;
use crate::{
    base::{
        abi,
        error::Result,
        own_addresses::{Likeness, OwnAddresses},
    },
    types::{classes, tables::Root},
};
use hpvm_format::{
    WORD,
    image::Image,
    schema::{Kind, Member, Type},
    value::{self, FieldId, Piece, PlainData, Snapshot},
};
use std::collections::HashSet;

/// What the words of one field have looked like, in all its objects.
#[derive(Clone, Copy, Default)]
struct Tally {
    has_clear: bool,
    faint: usize,
    nonzero: usize,
}

impl Tally {
    /// Among many numbers, a few look faintly like addresses by chance.
    fn is_suspect(self) -> bool {
        self.has_clear || (self.faint > 0 && 4 * self.faint >= self.nonzero)
    }

    fn count(
        &mut self,
        image: &Image,
        addresses: &mut OwnAddresses,
        Piece { bytes, ty, .. }: &Piece,
    ) {
        let is_bytes =
            ty.is_none_or(|ty| matches!(ty.kind, Kind::Byte { .. } | Kind::Union { .. }));
        let is_word =
            ty.is_some_and(|ty| matches!(ty.kind, Kind::Integer { .. }) && ty.size >= WORD);
        let is_float = ty.is_some_and(|ty| matches!(ty.kind, Kind::Float));
        // A word may run on into the next field, as two halves of an address do.
        let is_bit_field = ty.is_none() && bytes.len() <= WORD;
        if is_bit_field && bytes.len() < WORD / 2 {
            return;
        }
        let first =
            if is_word || is_bit_field { bytes.start } else { bytes.start.next_multiple_of(WORD) };
        for at in (first..bytes.end).step_by(WORD).filter(|&at| !image.is_relocated(at)) {
            let (word, is_whole) =
                (image.word(at), (is_bytes || is_word) && at + WORD <= bytes.end);
            let likeness = addresses.likeness(word, Likeness::Faint);
            let is_number = match word >> 32 {
                0 => !word.is_multiple_of(WORD) || (!is_whole && ty.is_some()),
                1..0x1_0000 => false,
                // Only a NaN has room for an address.
                _ => is_float && !f64::from_bits(word as u64).is_nan(),
            };
            self.has_clear |= is_whole && likeness == Likeness::Clear;
            self.faint += usize::from(likeness != Likeness::None && !is_number);
            self.nonzero += usize::from(word != 0);
        }
        if is_bytes && !self.has_clear {
            let mut starts = (bytes.start..(bytes.end + 1).saturating_sub(WORD))
                .filter(|at| !at.is_multiple_of(WORD));
            self.has_clear = starts
                .any(|at| addresses.likeness(image.word(at), Likeness::Clear) == Likeness::Clear);
        }
    }
}

/// The fields that are marked `HPVM_PLAIN`, by their record's name and their own.
fn plain_fields(root: Root) -> Result<HashSet<(String, String)>> {
    let mut roots = vec![root];
    for class in classes::all().into_iter().map(|class| class.root()) {
        if !roots.iter().any(|known| known.shares_file_with(class)) {
            roots.push(class);
        }
    }
    let mut found = HashSet::new();
    for record in roots.into_iter().flat_map(Root::types) {
        for member in record.members().filter(|member| member.ty.is(abi::HPVM_DC_PLAIN)) {
            found.insert((record.stored()?.name.clone(), member.name().into_owned()));
        }
    }
    Ok(found)
}

#[cold]
pub fn audit(bytes: &[u8], root: Root, report: &mut Report) -> Result {
    let (image, plain) = (Image::new(bytes)?, plain_fields(root)?);
    let types = value::types_of(&image)?;
    let snapshot = Snapshot::new(&image, &types);
    let is_plain = |record: &Type, member: &Member| {
        !plain.is_empty() && plain.contains(&(record.name.clone(), member.name.clone()))
    };
    let mut data = PlainData::new(&snapshot, is_plain);
    let (mut tallies, mut addresses) = (Vec::new(), OwnAddresses::default());
    data.visit(|piece| {
        tallies.resize(tallies.len().max(piece.field.0 + 1), Tally::default());
        tallies[piece.field.0].count(&image, &mut addresses, &piece);
    })?;
    let problem = "has an address of this process in what was copied as plain data; make it a pointer, say what \
                   its bytes hold with HPVM_AS, clear them if they are unused, or mark the field HPVM_PLAIN";
    for index in (0..tallies.len()).filter(|&index| tallies[index].is_suspect()) {
        report.suspect_path(format!("`{}`", data.path(FieldId(index))), problem)?;
    }
    Ok(())
}
