//! Each original is built by the format's own functions. Its copy must pass the validator, and
//! read back as the same elements.

use super::copy_container;
use crate::{
    base::{
        address::{Address, Offset},
        error::Code,
    },
    write::{
        raw::Task,
        test_kit::{Name, Program, finished},
    },
};
use hpvm_format::{
    WORD,
    containers::{
        self, Contents, NodeLayout, bit_vector,
        deque::Chunks,
        forward_list, hash, list, range,
        shared::{self, Counts},
        tree::Tree,
    },
    image::Image,
    schema::{Hashes, Kind, Library},
};

const NUMBER: (usize, usize) = (WORD, WORD);

fn room(program: &mut Program, len: usize) -> Address {
    program.untracked(&vec![0; len / WORD])
}

/// Nodes whose elements count up from zero.
fn nodes(program: &mut Program, layout: NodeLayout, count: usize) -> Vec<Address> {
    let node = |value| {
        let node = room(program, layout.size);
        program.memory.write(node + layout.element_offset, value);
        node
    };
    (0..count).map(node).collect()
}

fn assert_copy_counts_to(program: &Program, name: Name, header: Address, count: usize) {
    let (mut copier, at) = program.copied(name, header);
    let bytes = finished(&mut copier, at);
    let (image, (schema, id)) = (Image::new(&bytes).unwrap(), name.ty().in_schema().unwrap());
    let Kind::Container(container) = schema[id].kind else { panic!("no container") };
    let Some(Contents::Elements(mut elements)) =
        containers::contents(&image, schema, at.0, container)
    else {
        panic!("no elements")
    };
    let runs = std::iter::from_fn(|| elements.next_run(&image));
    let places = runs.flat_map(|run| (0..run.count).map(move |index| run.first + index * WORD));
    assert!(places.map(|at| image.word(at)).eq(0..count), "{name:?} of {count}");
}

fn make_list(program: &mut Program, name: Name, count: usize, claimed: usize) -> Address {
    let (library, header) = (name.ty().library(), room(program, name.size()));
    let ring =
        [&[header], &nodes(program, list::node_layout(NUMBER), count)[..], &[header]].concat();
    for three in ring.windows(3) {
        list::link_node(&mut program.memory, library, three[1], (three[0], three[2])).unwrap();
    }
    list::link(&mut program.memory, library, header, (ring[1], ring[count]), claimed).unwrap();
    header
}

#[test]
fn lists() {
    let mut program = Program::new();
    for count in [0, 1, 5] {
        for name in [Name::GnuList, Name::LlvmList] {
            let header = make_list(&mut program, name, count, count);
            assert_copy_counts_to(&program, name, header, count);
        }
        let header = room(&mut program, WORD);
        let all = nodes(&mut program, forward_list::node_layout(NUMBER), count);
        for (&node, &next) in [header].iter().chain(&all).zip(&all) {
            forward_list::link(&mut program.memory, node, next).unwrap();
        }
        assert_copy_counts_to(&program, Name::ForwardList, header, count);
    }
}

#[test]
fn a_list_that_is_shorter_than_it_says_is_refused() {
    let mut program = Program::new();
    let header = make_list(&mut program, Name::GnuList, 2, 3);
    let mut copier = program.copier(Name::GnuList, header);
    let at = copier.out.reserve(1, Name::GnuList.size(), WORD).unwrap();
    let error = copy_container(&mut copier, Task::one(Name::GnuList.ty(), at, header)).unwrap_err();
    assert_eq!(error.code(), Code::BadObject);
    assert!(error.message().starts_with("`GnuList` is not a valid container"));
}

#[test]
fn sets() {
    let mut program = Program::new();
    for (name, count) in
        [Name::GnuSet, Name::LlvmSet].into_iter().flat_map(|set| (0..10).map(move |n| (set, n)))
    {
        let (tree, header) = (Tree::of(name.ty().library()), room(&mut program, name.size()));
        let all = nodes(&mut program, tree.node_layout(NUMBER), count);
        tree.link(&mut program.memory, header, count, |rank| all[rank]).unwrap();
        assert_copy_counts_to(&program, name, header, count);
    }
}

#[test]
fn small_and_large_hash_tables() {
    let mut program = Program::new();
    let kind = hash::HashNodes::new(Library::Gnu, Hashes::Key { is_signed: false }, WORD, NUMBER);
    for count in [2, 5000] {
        let all = nodes(&mut program, kind.layout, count);
        let buckets = room(&mut program, count * WORD);
        let header =
            program.untracked(&[buckets.0, count, 0, count, 1f32.to_bits() as usize, 0, 0]);
        for (bucket, (&link, &node)) in
            [header + hash::HEAD].iter().chain(&all).zip(&all).enumerate()
        {
            hash::link_node(&mut program.memory, link, node).unwrap();
            program.memory.write(hash::bucket_slot(buckets, bucket), link);
        }
        assert_copy_counts_to(&program, Name::GnuTable, header, count);
    }
}

#[test]
fn deques_that_start_inside_a_chunk() {
    let mut program = Program::new();
    for (name, chunk_len) in [(Name::GnuDeque, 512), (Name::LlvmDeque, 4096)] {
        for count in [0, 3, 2 * chunk_len / WORD - 5, 1200] {
            let map_entry = room(&mut program, 32 * WORD);
            let chunks = Chunks { map_entry, chunk_len, phase: 5 * WORD, len: count * WORD };
            let words = (0..chunks.count() * chunk_len / WORD).map(|index| index.wrapping_sub(5));
            let first = program.untracked(&words.collect::<Vec<_>>());
            let header = room(&mut program, name.size());
            chunks.link(&mut program.memory, name.ty().library(), (header, first), WORD).unwrap();
            assert_copy_counts_to(&program, name, header, count);
        }
    }
}

#[test]
fn a_valarray() {
    let mut program = Program::new();
    let (first, header) =
        (program.untracked(&[0, 1, 2]), room(&mut program, Name::Valarray.size()));
    range::link(&mut program.memory, header, first, 3 * WORD).unwrap();
    assert_copy_counts_to(&program, Name::Valarray, header, 3);
}

#[test]
fn the_bits_past_a_bit_vectors_end_become_zero() {
    let mut program = Program::new();
    for name in [Name::GnuBits, Name::LlvmBits] {
        let (first, header) =
            (program.untracked(&[usize::MAX; 2]), room(&mut program, name.size()));
        bit_vector::link(&mut program.memory, name.ty().library(), header, (first, 67)).unwrap();
        let (copier, at) = program.copied(name, header);
        let (words, count) = bit_vector::bits(&copier.out, name.ty().library(), at);
        assert_eq!(
            (copier.out.load(words), copier.out.load(words + WORD), count),
            (usize::MAX, 7, 67)
        );
    }
}

#[test]
fn what_iterators_lead_into_is_recorded_under_any_mask() {
    let mut program = Program::new();
    let (first, header) = (program.untracked(&[0; 2]), room(&mut program, Name::GnuBits.size()));
    bit_vector::link(&mut program.memory, Library::Gnu, header, (first, 67)).unwrap();
    let mut copier = program.copier(Name::GnuBits, header);
    copier.restart(1 << 63).unwrap();
    let at = copier.out.reserve(1, Name::GnuBits.size(), WORD).unwrap();
    copy_container(&mut copier, Task::one(Name::GnuBits.ty(), at, header)).unwrap();
    assert_eq!(copier.copies().region_around(first + WORD).unwrap().unwrap().from, first);
}

#[test]
fn a_control_block_counts_only_the_snapshots_pointers() {
    let mut program = Program::new();
    // A hook may copy one pointer several times, so the original's counts bound nothing.
    for counts in [Counts::of(9, 9, true), Counts::of(1, 0, true)] {
        let control = room(&mut program, shared::CONTROL_SIZE);
        shared::write_control(&mut program.memory, Library::Gnu.into(), control, counts);
        let pointers = program.untracked(&[control.0; 3]);
        let (mut copier, at) = program.copied(Name::Counts, pointers);
        copier.finish(at, 0).unwrap();
        let [a, b, c] = [0, 1, 2].map(|index| Offset(copier.out.load(at + index * WORD)));
        assert_eq!((b, c), (a, a));
        assert_eq!(Counts::read(&copier.out, Library::Gnu.into(), a), Counts::of(2, 1, true));
    }
}
