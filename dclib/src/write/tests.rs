//! The steps together.

use super::{
    Untracked,
    test_kit::{Name, Program, validate},
    trace, write,
};
use crate::{
    base::{
        address::Address,
        error::{Code, Result},
        snapshot::SnapshotMut,
    },
    types::vtables,
};
use hpvm_format::{WORD, image::Image};

fn snapshot(program: &Program, root: Name, object: Address, choice: Untracked) -> Result<Vec<u8>> {
    let mut buffer = None;
    let result = write(&mut buffer, program.graph(root, object), choice);
    let buffer = buffer.unwrap();
    assert_eq!(Image::new(buffer.as_bytes()).is_ok(), result.is_ok());
    result.map(|()| validate(&buffer))
}

#[test]
fn a_root_inside_an_array_is_copied_once() {
    let mut program = Program::new();
    let array = program.tracked(&[1, 0, 0, 2, 0, 0]);
    let second = array + Name::Node.size();
    program.memory.write(second + WORD, array);
    program.memory.write(array + WORD, second);
    let bytes = snapshot(&program, Name::Node, second, Untracked::Error).unwrap();

    let image = Image::new(&bytes).unwrap();
    let (root, first) =
        (image.header.root as usize, image.target(image.header.root as usize + WORD));
    assert_eq!((image.word(first), image.word(root)), (1, 2));
    assert_eq!((first + Name::Node.size(), image.target(first + WORD)), (root, root));
}

#[test]
fn a_pointer_that_cannot_be_followed_is_kept_made_null_or_refused() {
    let mut program = Program::new();
    let outside = program.untracked(&[0; 3]);
    let (node, handler) = (program.untracked(&[1, 0, outside.0]), program.untracked(&[outside.0]));
    for (root, object, offset, problem) in [
        (Name::Node, node, 2 * WORD, "`Node.other` points to memory that is neither"),
        (Name::Handler, handler, 0, "`Handler.call` points to a function"),
    ] {
        for (choice, expected) in
            [(Untracked::KeepQuietly, (outside.0, 1)), (Untracked::Null, (0, 0))]
        {
            let bytes = snapshot(&program, root, object, choice).unwrap();
            let image = Image::new(&bytes).unwrap();
            assert_eq!(
                (image.word(image.header.root as usize + offset), image.header.untracked),
                expected
            );
        }
        let error = snapshot(&program, root, object, Untracked::Error).unwrap_err();
        assert_eq!(error.code(), Code::UntrackedPointer);
        assert!(error.message().contains(problem), "{}", error.message());
    }
}

#[test]
fn one_snapshot_leaves_nothing_behind_for_the_next() {
    let mut program = Program::new();
    let numbers = program.untracked(&[1, 2, 3]);
    let spans = program.untracked(&[numbers.0, 2, numbers.0 + WORD, 2]);
    let (outside, tree) = (program.untracked(&[1, numbers.0, 0]), program.tree(9));
    let all = [(Name::Spans, spans), (Name::Node, outside), (Name::Tree, tree)];
    let take = |(root, object)| snapshot(&program, root, object, Untracked::KeepQuietly).unwrap();
    let first = all.map(take);
    for index in [2, 1, 0, 0, 2] {
        assert!(take(all[index]) == first[index]);
    }
}

#[test]
fn a_snapshot_of_a_view_is_the_same_snapshot() {
    let mut program = Program::new();
    let last = program.tracked(&[2, 0, 0]);
    let node = program.untracked(&[1, last.0, last.0]);
    let [first, end, _] = program.vector(&[7, 8]);
    let cursor = program.untracked(&[end, first, end, end]);
    for (root, object) in [(Name::Node, node), (Name::Cursor, cursor)] {
        let mut buffer = None;
        write(&mut buffer, program.graph(root, object), Untracked::Error).unwrap();
        let mut buffer = buffer.unwrap();
        let (at_rest, base) = (validate(&buffer), buffer.bytes());
        vtables::relocate(&mut SnapshotMut::new(buffer.as_bytes_mut()).unwrap(), base).unwrap();
        let view = base + Image::new(&at_rest).unwrap().header.root as usize;
        assert!(snapshot(&program, root, view, Untracked::Error).unwrap() == at_rest);
    }
}

#[test]
fn a_trace_is_the_same_snapshot_and_knows_where_each_part_came_from() {
    let mut program = Program::new();
    // Large enough for several pieces.
    let tree = program.tree(15_000);
    let mut other = None;
    write(&mut other, program.graph(Name::Tree, tree), Untracked::Keep).unwrap();
    let other = other.unwrap();
    let (buffer, trace) = trace(program.graph(Name::Tree, tree), &other.image().unwrap()).unwrap();
    let parts = Vec::from_iter(trace.parts());
    assert!(trace.memory() < 8 * parts.len());
    let bytes = validate(&buffer);
    assert!(bytes == snapshot(&program, Name::Tree, tree, Untracked::Error).unwrap());
    let image = Image::new(&bytes).unwrap();
    assert_eq!(parts.len(), 15_000);
    assert!(parts.iter().all(|part| image.word(part.at.0) == program.memory.read(part.from)));
}
