use super::{
    SLICE, copy_in_pieces,
    flat::Flat,
    piece::{BUDGET, Piece},
    team,
};
use crate::{
    base::address::{Address, Offset},
    write::{
        copy::{Copier, RootObject},
        raw::Task,
        test_kit::{Name, Program, finished},
    },
};
use hpvm_format::WORD;

/// With the root copied, and its tasks still to run.
fn started(program: &Program, root: Name, object: Address) -> (Box<Copier>, Offset) {
    let mut copier = program.copier(root, object);
    copier.out.set_large(SLICE);
    let at = RootObject::find(&mut copier).unwrap().copy(&mut copier).unwrap();
    (copier, at)
}

fn first_piece(copier: &mut Copier) -> Vec<Piece> {
    let mut left = Vec::new();
    Piece::Tasks(Vec::new()).run(copier, &mut left).unwrap();
    left
}

/// A vector of vectors of these lengths.
fn rows(program: &mut Program, lengths: impl Iterator<Item = usize>) -> Address {
    let headers: Vec<_> = lengths.flat_map(|len| program.vector(&vec![len; len])).collect();
    let header = program.vector(&headers);
    program.untracked(&header)
}

fn assert_same_for_any_team(program: &Program, root: Name, object: Address) {
    let (mut copier, at) = started(program, root, object);
    copy_in_pieces(&mut copier, WORD).unwrap();
    let alone = finished(&mut copier, at);
    for threads in [1, 3] {
        let (mut copier, at) = started(program, root, object);
        let queue = first_piece(&mut copier);
        assert!(!queue.is_empty());
        team::copy_pieces(&mut copier, queue.into(), WORD, threads).unwrap();
        assert!(finished(&mut copier, at) == alone, "{threads} threads give other bytes");
    }
}

#[test]
fn a_piece_stops_at_its_budget_and_leaves_the_rest() {
    let mut program = Program::new();
    let tree = program.tree(20_000);
    let (mut copier, _) = started(&program, Name::Tree, tree);
    let left = first_piece(&mut copier);
    assert!((BUDGET..BUDGET + 4096).contains(&copier.out.used()));
    assert!(copier.out.task_count() == 0 && (1..=4).contains(&left.len()));
}

#[test]
fn threads_lay_a_tree_out_as_one_does() {
    let mut program = Program::new();
    let tree = program.tree(30_000);
    assert_same_for_any_team(&program, Name::Tree, tree);
}

#[test]
fn threads_lay_slices_out_as_one_does() {
    let mut program = Program::new();
    // The slice with the long row cannot be measured, and leaves that row as a piece.
    let lengths = (0..9000).map(|index| if index == 4000 { SLICE / WORD + 1 } else { index % 7 });
    let rows = rows(&mut program, lengths);
    assert_same_for_any_team(&program, Name::Rows, rows);
}

#[test]
fn a_flat_slice_is_measured_unless_a_part_is_large() {
    let mut program = Program::new();
    let header = rows(&mut program, [3, 0, 2, SLICE].into_iter());
    let (ty, from) = (Name::Numbers.ty(), program.memory.read(header));
    let added = |count| {
        Flat::of(ty).unwrap().added_by(*program.memory, Task { ty, at: Offset::NULL, from, count })
    };
    assert_eq!((added(3), added(4)), (Some(5 * WORD), None));
    assert!(Flat::of(Name::Rows.ty()).is_none() && Flat::of(Name::Tree.ty()).is_none());
}
