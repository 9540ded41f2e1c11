//! Holds `validate`, which settles most pointers by a bit, against `survey`, which looks each one up.

use super::{Checker, Trust};
use crate::{
    WORD, golden,
    header::{self, Header},
    image::{Block, Image, Origin, UsedType},
    schema::*,
};
use fastrand::Rng;

// The offsets in a node, which starts with a base and then has a field of the base's type.
const FIELD: usize = 8;
const TO_BASE: usize = 16;
const TO_NODE: usize = 24;
const OWNER: usize = 32;
const CHILD: usize = 40;
const EDGES: usize = 48;
const NODE_SIZE: usize = 72;
/// Each node is followed by its two edges.
const STRIDE: usize = NODE_SIZE + 2 * WORD;

fn checker() -> Checker {
    let [node, base, number, to_base, to_node, owner, child, edges] =
        std::array::from_fn(|index| TypeId(index as u32));
    let member = |(offset, ty, relation)| Member {
        name: format!("at{offset}"),
        offset,
        ty,
        relation,
        count: None,
        when: None,
    };
    let field = |(offset, ty)| member((offset, ty, Relation::Field));
    let record = |members| Kind::Record(Record { members, ..Record::default() });
    let pointer = |target, role| Kind::Pointer { target: Some(target), role };
    let container = |shape, element| {
        let (library, allocator) = (Library::Gnu, Allocator::New);
        Kind::Container(Container { shape, library, element, allocator })
    };
    let offsets = [FIELD, TO_BASE, TO_NODE, OWNER, CHILD, EDGES];
    let fields = offsets.into_iter().zip([base, to_base, to_node, owner, child, edges]).map(field);
    let kinds = [
        (
            NODE_SIZE,
            record([member((0, base, Relation::Base))].into_iter().chain(fields).collect()),
        ),
        (WORD, record(vec![field((0, number))])),
        (WORD, Kind::Integer { is_signed: true }),
        (WORD, pointer(base, Role::Plain)),
        (WORD, pointer(node, Role::Plain)),
        (WORD, pointer(base, Role::Owner)),
        (WORD, container(Shape::Unique, node)),
        (3 * WORD, container(Shape::Vector, to_node)),
    ];
    let types = kinds
        .map(|(size, kind)| Type {
            name: String::new(),
            size,
            align: WORD,
            kind,
            notes: Vec::new(),
        })
        .into();
    Checker::new(Description { schema: Schema { types }, used: vec![node] }).unwrap()
}

fn place(node: usize) -> usize {
    header::SIZE + node * STRIDE
}

fn store(bytes: &mut [u8], at: usize, word: usize) {
    bytes[at..at + WORD].copy_from_slice(&word.to_le_bytes());
}

/// A sound graph. Each node is a block, perhaps with an owner, or else the child of any other.
fn graph(count: usize, children_per_block: usize, random: &mut Rng) -> Vec<u8> {
    let end = place(count);
    let (mut bytes, mut bitmap) = (vec![0; end], vec![0_u64; header::bitmap_words(end)]);
    let mut order: Vec<_> = (0..count).collect();
    random.shuffle(&mut order[1..]);
    // The nodes that have no child yet, and the blocks that own no other.
    let (mut childless, mut is_block) = (vec![0], vec![true; count]);
    for &node in &order[1..] {
        if random.usize(..=children_per_block) > 0 {
            let parent = childless.swap_remove(random.usize(..childless.len()));
            store(&mut bytes, place(parent) + CHILD, place(node));
            is_block[node] = false;
        }
        childless.push(node);
    }
    let blocks: Vec<_> = (0..count).filter(|&node| is_block[node]).map(place).collect();
    for pair in blocks.windows(2).filter(|_| random.bool()) {
        store(&mut bytes, pair[0] + OWNER, pair[1]);
    }
    for at in (0..count).map(place) {
        let mut any = || place(random.usize(..count));
        store(&mut bytes, at + TO_BASE, any() + at / STRIDE % 2 * FIELD);
        for slot in [TO_NODE, NODE_SIZE, NODE_SIZE + WORD] {
            store(&mut bytes, at + slot, any());
        }
        for (index, target) in [NODE_SIZE, STRIDE, STRIDE].into_iter().enumerate() {
            store(&mut bytes, at + EDGES + index * WORD, at + target);
        }
        for word in (at + TO_BASE) / WORD..(at + STRIDE) / WORD {
            bitmap[word / 64] |= 1 << (word % 64);
        }
    }
    let block =
        |&at| Block { at, len: NODE_SIZE, ty: UsedType::ROOT, origin: Origin::New, extra_align: 0 };
    let tables = bitmap.into_iter().chain(blocks.iter().map(block).flat_map(Block::words));
    bytes.extend(tables.chain([0]).flat_map(u64::to_le_bytes));
    let header = Header {
        magic: header::MAGIC,
        version: header::VERSION,
        pointer_size: 8,
        byte_order: header::LITTLE_ENDIAN,
        alignment: 8,
        size: bytes.len() as u64,
        root: place(0) as u64,
        bitmap: end as u64,
        blocks: blocks.len() as u64,
        ..Header::default()
    };
    bytes[..header::SIZE].copy_from_slice(header.as_bytes());
    bytes
}

/// Whether both accept it.
fn verdict(checker: &Checker, bytes: &[u8], trust: Trust) -> bool {
    let image = Image::new(bytes).unwrap();
    let validated = checker.validate(&image, trust).map_err(|refusal| refusal.to_string());
    let surveyed = checker.survey(&image, trust).map_err(|refusal| refusal.to_string());
    assert_eq!(validated, surveyed.map(|survey| survey.vtables));
    validated.is_ok()
}

fn needs_no_regions(checker: &Checker, bytes: &[u8]) -> bool {
    checker.validate_without_regions(&Image::new(bytes).unwrap(), Trust::None).unwrap().is_some()
}

#[test]
fn they_agree_wherever_a_pointer_is_turned() {
    let (checker, mut random, mut counts) = (checker(), Rng::with_seed(17), [0; 2]);
    for _ in 0..8 {
        let sound = graph(5, 1, &mut random);
        assert!(needs_no_regions(&checker, &sound));
        for slot in Image::new(&sound).unwrap().slots() {
            let near = place(random.usize(..5));
            let starts = (0..=5).map(place).chain([0, 1, usize::MAX - 7]);
            for target in starts.chain([1, 4, FIELD, TO_BASE, NODE_SIZE].map(|own| near + own)) {
                let mut bytes = sound.clone();
                store(&mut bytes, slot, target);
                counts[usize::from(verdict(&checker, &bytes, Trust::None))] += 1;
            }
        }
    }
    assert!(counts.iter().all(|&count| count > 500), "{counts:?}");
}

#[test]
fn they_agree_on_damaged_objects_and_tables() {
    let (mut random, mut counts) = (Rng::with_seed(18), [0; 2]);
    let stored = golden::ALL.map(golden::bytes).map(|bytes| {
        let description = Description::decode(Image::new(&bytes).unwrap().schema()).unwrap();
        (Checker::new(description).unwrap(), bytes)
    });
    let made = [0, 1, 4].map(|children| (checker(), graph(12, children, &mut random)));
    for (checker, sound) in stored.iter().chain(&made) {
        let image = Image::new(sound).unwrap();
        let areas =
            [header::SIZE..image.objects_end(), image.objects_end()..image.parts.schema.start];
        for round in 0..120 {
            let mut bytes = sound.clone();
            golden::damage(&mut bytes, areas[round % 2].clone(), &mut random);
            let trust = [Trust::None, Trust::Sender, Trust::Own][round % 3];
            counts[usize::from(verdict(checker, &bytes, trust))] += 1;
        }
    }
    assert!(counts.iter().all(|&count| count > 50), "{counts:?}");
}

#[test]
fn a_sweep_misses_no_node_that_lies_before_or_after_its_owner() {
    let (checker, mut random) = (checker(), Rng::with_seed(19));
    // Passing means that the slots of every node have been met.
    let sound = graph(1500, 100, &mut random);
    assert!(needs_no_regions(&checker, &sound));
    for _ in 0..8 {
        let mut bytes = sound.clone();
        store(&mut bytes, place(random.usize(..1500)) + TO_NODE, place(3) + FIELD);
        assert!(!verdict(&checker, &bytes, Trust::None));
    }
}
