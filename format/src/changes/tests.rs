//! Compares stored snapshots with copies of them that are laid out in other orders.

use super::{Change, between};
use crate::{
    Cause, WORD,
    containers::shared::CONTROL_SIZE,
    golden,
    header::{self, Header},
    image::{Block, Class, Image, Mark, Origin, Symbol, UsedType},
    refusal::push,
    schema::{Description, Kind},
    validate::{Checker, Part, Provenance, Survey, Trust},
};
use fastrand::Rng;
use std::ops::Range;

struct Sample {
    bytes: Vec<u8>,
    checker: Checker,
    survey: Survey,
}

/// Each piece of a snapshot that can move alone, and its new start.
struct Layout(Vec<(Range<usize>, usize)>);

impl Layout {
    fn moved(&self, at: usize) -> usize {
        let (piece, start) = &self.0[self.0.partition_point(|(piece, _)| piece.start <= at) - 1];
        start + (at - piece.start)
    }
}

fn store(bytes: &mut [u8], at: usize, word: usize) {
    bytes[at..at + WORD].copy_from_slice(&word.to_le_bytes());
}

impl Sample {
    fn new(bytes: Vec<u8>) -> Self {
        let image = Image::new(&bytes).unwrap();
        let checker = Checker::new(Description::decode(image.schema()).unwrap()).unwrap();
        let survey = checker.survey(&image, Trust::None).unwrap();
        Self { bytes, checker, survey }
    }

    fn image(&self) -> Image<'_> {
        Image::new(&self.bytes).unwrap()
    }

    fn changes(&self, changed: &[u8]) -> Result<Vec<Change>, String> {
        let changed = Image::new(changed).unwrap();
        let listed = between(&self.checker, &self.image(), &changed).and_then(|changes| {
            let mut all = Vec::new();
            changes.within(0..self.bytes.len(), |change| push(&mut all, change)).map(|()| all)
        });
        listed.map_err(|refusal| {
            assert_eq!(refusal.cause(), Cause::ShapeChanged);
            refusal.to_string()
        })
    }

    /// Its own bytes, with what the comparison finds written to them.
    fn written_back(&self, changed: &[u8]) -> Result<Vec<u8>, String> {
        let mut bytes = self.bytes.clone();
        for Change { at, new_at, len, mask, .. } in self.changes(changed)? {
            for (old, new) in bytes[at..at + len].iter_mut().zip(&changed[new_at..]) {
                *old = *old & !mask | new & mask;
            }
        }
        Ok(bytes)
    }

    /// The regions and the control blocks, in order. A deque's chunks stay side by side.
    fn pieces(&self) -> Vec<Range<usize>> {
        let owner = |provenance| match provenance {
            Provenance::Owned { by, part: Part::Elements, .. } => Some(by),
            _ => None,
        };
        let runs = (self.survey.regions).chunk_by(|a, b| {
            owner(a.provenance).is_some() && owner(a.provenance) == owner(b.provenance)
        });
        let mut pieces: Vec<_> = runs.map(|run| run[0].start..run[run.len() - 1].end()).collect();
        let slots = self.image().symbols().map(|symbol| symbol.slot);
        let controls = slots.filter(|&slot| self.survey.holding(slot).is_none());
        pieces.extend(controls.map(|slot| slot..slot + CONTROL_SIZE));
        pieces.sort_by_key(|piece| piece.start);
        pieces
    }

    /// In any order, with the gaps that keep each piece aligned.
    fn shuffled(&self, random: &mut Rng) -> Layout {
        let (mut pieces, mut end) = (self.pieces(), header::SIZE);
        random.shuffle(&mut pieces);
        let mut layout = Vec::from_iter(pieces.into_iter().map(|piece| {
            let start = end.next_multiple_of(64) + piece.start % 64;
            end = start + piece.len().max(1);
            (piece, start)
        }));
        layout.sort_by_key(|(piece, _)| piece.start);
        Layout(layout)
    }

    /// A copy of `bytes`, which are its own but for some values, that is laid out anew. Types and
    /// classes get other numbers too, as they do when a writer meets them in another order.
    fn laid_out(&self, bytes: &[u8], layout: &Layout) -> Vec<u8> {
        let old = self.image();
        let ends = layout.0.iter().map(|(piece, start)| start + piece.len().max(1));
        let end = ends.max().unwrap().next_multiple_of(WORD);
        let mut objects = vec![0; end];
        for (piece, start) in &layout.0 {
            objects[*start..][..piece.len()].copy_from_slice(&bytes[piece.clone()]);
        }
        let (mut bitmap, mut unaligned) = (vec![0; header::bitmap_words(end)], Vec::new());
        for slot in old.slots() {
            let (at, target) = (layout.moved(slot), old.target(slot));
            match at % WORD {
                0 => bitmap[at / WORD / 64] |= 1 << (at / WORD % 64),
                _ => unaligned.push(at as u64),
            }
            if target != 0 {
                let region = self.survey.region_of_pointer(slot, target);
                let start = region.map_or(target, |index| self.survey.regions[index].start);
                store(&mut objects, at, layout.moved(start) + (target - start));
            }
        }

        let mut description = self.checker.description().clone();
        description.used[1..].reverse();
        let used = description.used.len() as u32;
        let renumbered = |ty: UsedType| if ty.0 < 2 { ty } else { UsedType(used + 2 - ty.0) };
        let mut symbols = Vec::from_iter(old.symbols().map(|Symbol { slot, class, distance }| {
            let class = old.header.classes as u32 - 1 - class;
            Symbol { slot: layout.moved(slot), class, distance }.words()
        }));
        symbols.sort_unstable();
        let mut classes = Vec::from_iter(
            old.classes().map(|class| Class { ty: renumbered(class.ty), ..class }.words()),
        );
        classes.reverse();
        let mut blocks = Vec::from_iter(old.blocks().flatten().map(|block| Block {
            at: layout.moved(block.at),
            ty: renumbered(block.ty),
            ..block
        }));
        blocks.sort_by_key(|block| (block.origin == Origin::Placement, block.at));
        let blocks = Vec::from_iter(blocks.into_iter().map(Block::words));
        let mut marks = Vec::from_iter(
            old.marks().map(|mark| Mark { slot: layout.moved(mark.slot), ..mark }.word()),
        );
        marks.sort_unstable();
        unaligned.sort_unstable();
        let tables = [
            &bitmap,
            &unaligned,
            symbols.as_flattened(),
            classes.as_flattened(),
            blocks.as_flattened(),
            &marks,
        ];
        let mut description = description.encode();
        let schema_size = description.len() as u64;
        description.resize(header::padded_schema_size(description.len()), 0);

        let mut all = [&objects, bytemuck::cast_slice(&tables.concat()), &description].concat();
        let header = Header {
            size: all.len() as u64,
            root: layout.moved(old.header.root as usize) as u64,
            bitmap: end as u64,
            schema_size,
            ..old.header
        };
        all[..header::SIZE].copy_from_slice(header.as_bytes());
        all
    }
}

fn samples() -> impl Iterator<Item = Sample> {
    golden::ALL.into_iter().map(|name| Sample::new(golden::bytes(name)))
}

#[test]
fn a_graph_in_another_order_has_no_changes() {
    let mut random = Rng::with_seed(1);
    for sample in samples() {
        for _ in 0..4 {
            let other = Sample::new(sample.laid_out(&sample.bytes, &sample.shuffled(&mut random)));
            assert_eq!(sample.changes(&other.bytes).unwrap().len(), 0);
            assert_eq!(other.changes(&sample.bytes).unwrap().len(), 0);
        }
    }
}

#[test]
fn the_order_has_no_bearing_on_what_is_written_or_refused() {
    let (mut random, mut written, mut refused) = (Rng::with_seed(2), 0, 0);
    for sample in samples().filter(|sample| sample.bytes.len() < 20_000) {
        let (image, layout) = (sample.image(), sample.shuffled(&mut random));
        for _ in 0..120 {
            let region = random.choice(&sample.survey.regions).unwrap();
            let at = region.start + random.usize(..region.len.max(1));
            if image.slots_in(at + 1 - WORD..at + 1).next().is_some() {
                continue;
            }
            let mut changed = sample.bytes.clone();
            changed[at] ^= 1 << random.u8(..8);
            let expected = sample.written_back(&changed).ok();
            assert!(
                sample.written_back(&sample.laid_out(&changed, &layout)).ok() == expected,
                "{at}"
            );
            // Padding, and the bookkeeping in a node, are not values.
            assert!(expected.iter().all(|bytes| *bytes == changed || *bytes == sample.bytes));
            written += usize::from(expected.as_ref() == Some(&changed));
            refused += usize::from(expected.is_none());
        }
    }
    assert!(written > 100 && refused > 10, "{written} {refused}");
}

#[test]
fn a_changed_number_in_any_storage_is_written_or_refused() {
    for sample in samples().filter(|sample| sample.bytes.len() < 20_000) {
        let is_number =
            |ty| matches!(sample.checker.schema()[ty].kind, Kind::Integer { .. } | Kind::Float);
        for region in &sample.survey.regions {
            if region.count > 0 && region.element.is_some_and(is_number) {
                let mut changed = sample.bytes.clone();
                changed[region.first] ^= 1;
                assert!(sample.written_back(&changed).ok().is_none_or(|bytes| bytes == changed));
            }
        }
    }
}

#[test]
fn a_pointer_that_leads_elsewhere_is_refused_in_any_order() {
    let mut random = Rng::with_seed(3);
    for sample in samples().filter(|sample| sample.bytes.len() < 20_000) {
        let layout = sample.shuffled(&mut random);
        let shuffled = sample.laid_out(&sample.bytes, &layout);
        // An end may lead into a gap, where storage could as well have been laid out.
        let (image, survey) = (sample.image(), &sample.survey);
        let is_no_end = |&slot: &usize| {
            survey.region_of_pointer(slot, image.target(slot)) == survey.holding(image.target(slot))
        };
        let slots = Vec::from_iter(image.slots().filter(is_no_end));
        for _ in 0..60 {
            // One pointer takes another's target, which may be null.
            let pair = [(); 2].map(|()| *random.choice(&slots).unwrap());
            for (bytes, [slot, other]) in
                [(&sample.bytes, pair), (&shuffled, pair.map(|slot| layout.moved(slot)))]
            {
                let mut changed = bytes.clone();
                changed.copy_within(other..other + WORD, slot);
                assert_eq!(sample.changes(&changed).is_ok(), changed == *bytes, "{slot} {other}");
            }
        }
    }
}

/// The hundred cells of the row, each with its index as its number, and a layout that permutes them.
fn numbered_row() -> (Sample, Layout) {
    let mut row = Sample::new(golden::bytes("row"));
    let pieces = row.pieces();
    for (index, cell) in pieces[1..].iter().enumerate() {
        row.bytes[cell.start] = index as u8;
    }
    let mut starts = Vec::from_iter(pieces.iter().map(|piece| piece.start));
    Rng::with_seed(4).shuffle(&mut starts[1..]);
    (row, Layout(pieces.into_iter().zip(starts).collect()))
}

#[test]
fn like_objects_in_another_order_are_told_from_exchanged_ones() {
    let (row, layout) = numbered_row();
    let cells = || layout.0[1..].iter().map(|(cell, _)| cell.start);
    let mut random = Rng::with_seed(5);
    for changed_cells in [0, 1, 50, 100] {
        let mut changed = row.bytes.clone();
        cells().take(changed_cells).for_each(|cell| changed[cell] = random.u8(..100));
        assert!(row.written_back(&row.laid_out(&changed, &layout)).unwrap() == changed);
    }

    // The pointers are those of the other order, but the numbers have stayed where they were.
    let mut exchanged = row.laid_out(&row.bytes, &layout);
    cells().for_each(|cell| exchanged[cell] = row.bytes[cell]);
    assert!(row.changes(&exchanged).unwrap_err().contains("`Row.cells` points elsewhere"));
}

#[test]
fn the_wrong_pointer_is_named_in_either_order() {
    let (row, layout) = numbered_row();
    let (first, last) = (layout.0[1].0.start, layout.0[100].0.start);
    for mut changed in [row.bytes.clone(), row.laid_out(&row.bytes, &layout)] {
        let is_first = Image::new(&changed).unwrap().target(last + WORD) == first;
        store(&mut changed, last + WORD, if is_first { last } else { first });
        assert!(row.changes(&changed).unwrap_err().contains("`Cell.other` points elsewhere"));
    }
}

#[test]
fn a_block_that_no_pointer_leads_to_is_compared_too() {
    let mut ring = Sample::new(golden::bytes("ring"));
    // `numbers` and `past_them` are the last two pointers of the root.
    let root = ring.image().header.root as usize;
    let numbers = ring.image().target(root + 32);
    ring.bytes[root + 32..root + 48].fill(0);
    let ring = Sample::new(ring.bytes);
    let mut changed = ring.bytes.clone();
    changed[numbers] = 9;
    let changed_elsewhere = ring.laid_out(&changed, &ring.shuffled(&mut Rng::with_seed(6)));
    assert!(ring.written_back(&changed_elsewhere).unwrap() == changed);

    // Its length is only in the table.
    let entry = ring.image().blocks().position(|block| block.unwrap().at == numbers).unwrap();
    let len = ring.image().parts.blocks.start + (2 * entry + 1) * WORD;
    ring.bytes.clone_into(&mut changed);
    changed[len] -= 4;
    assert!(ring.changes(&changed).unwrap_err().contains("differ in type or size"));
}

#[test]
fn damage_is_refused_or_stays_in_bounds() {
    let mut random = Rng::with_seed(7);
    for sample in samples().filter(|sample| sample.bytes.len() < 20_000) {
        let shuffled = sample.laid_out(&sample.bytes, &sample.shuffled(&mut random));
        for round in 0..150 {
            let mut bytes = if round % 2 == 0 { &sample.bytes } else { &shuffled }.clone();
            let area = header::SIZE..Image::new(&bytes).unwrap().parts.schema.start;
            golden::damage(&mut bytes, area, &mut random);
            let end = Image::new(&bytes).unwrap().objects_end();
            for change in sample.changes(&bytes).unwrap_or_default() {
                assert!(change.new_at >= header::SIZE && change.new_at + change.len <= end);
                assert!(
                    sample.image().slots_in(change.at..change.at + change.len).next().is_none()
                );
            }
        }
    }
}
