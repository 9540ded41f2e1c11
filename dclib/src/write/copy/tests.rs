use super::{Origin, RootObject, Status, copy_unique};
use crate::{
    base::{
        address::{Address, Offset},
        error::Code,
    },
    heap::Slot,
    write::test_kit::{Name, Program, finished},
};
use hpvm_format::WORD;

fn failure(program: &Program, root: Name, object: Address) -> (Code, String) {
    let mut copier = program.copier(root, object);
    let error = RootObject::find(&mut copier).unwrap().copy(&mut copier).unwrap_err();
    (error.code(), error.message().into())
}

#[test]
fn a_long_chain_of_owners_is_copied_without_recursion() {
    let mut program = Program::new();
    let head =
        (1..=20_000).fold(Address::NULL, |next, value| program.untracked(&[value, next.0, 0]));
    let (mut copier, root) = program.copied(Name::Tree, head);
    let next =
        |&node: &Offset| Some(Offset(copier.out.load(node + WORD))).filter(|at| !at.is_null());
    let values = std::iter::successors(Some(root), next).map(|node| copier.out.load(node));
    assert!(values.eq((1..=20_000).rev()));
    finished(&mut copier, root);
}

#[test]
fn a_raw_pointer_is_left_as_a_link_and_the_storage_is_recorded() {
    let mut program = Program::new();
    let [first, end, _] = program.vector(&[7, 8, 9]);
    let cursor = program.untracked(&[first + WORD, first, end, end]);
    let (mut copier, root) = program.copied(Name::Cursor, cursor);

    let [link] = *copier.out.links() else { panic!("one link") };
    assert_eq!((link.slot, copier.out.target(link)), (root, Address(first + WORD)));
    let storage = *copier.copies().index().unwrap().near(Address(first + WORD)).next().unwrap();
    assert_eq!(
        (storage.origin, storage.from, storage.len),
        (Origin::Owned, Address(first), 3 * WORD)
    );
    assert_eq!(copier.out.load(storage.copy_of(Address(first + WORD))), 8);
    assert!(!copier.copies().has_overlap().unwrap());
}

#[test]
fn a_graph_without_raw_pointers_records_nothing() {
    let mut program = Program::new();
    let tree = program.tree(7);
    assert!(program.copied(Name::Tree, tree).0.copies().all_regions().unwrap().is_empty());
}

#[test]
fn a_restart_forgets_the_last_traversal() {
    let mut program = Program::new();
    let numbers = program.untracked(&[1, 2]);
    let spans = program.untracked(&[numbers.0, 2, numbers.0, 0]);
    let (mut copier, _) = program.copied(Name::Spans, spans);
    let left = copier.leftovers();
    assert_eq!(
        (left.counted.len(), left.counted[0].exact, left.empty.len()),
        (1, Some(2 * WORD), 1)
    );

    copier.restart(u64::MAX).unwrap();
    assert!(copier.leftovers().counted.is_empty() && copier.leftovers().empty.is_empty());
    assert!(copier.copies().all_regions().unwrap().is_empty());
}

#[test]
fn an_owner_adopts_the_copy_that_a_raw_pointer_has_made() {
    let mut program = Program::new();
    let node = program.tracked(&[1, 0, 0]);
    let (mut copier, root) = program.copied(Name::Node, node);
    let (slot, used) = (root + WORD, copier.out.used());
    copy_unique(&mut copier, slot, node, Name::Node.ty()).unwrap();

    assert_eq!((copier.out.load(slot), copier.out.used()), (root.0, used));
    let key = copier.copies().key(&Slot::containing(node).unwrap()).unwrap();
    assert_eq!(copier.copies().entry(key).status(), Status::Owned);
}

#[test]
fn a_count_is_checked_against_its_block() {
    let mut program = Program::new();
    let numbers = program.tracked(&[1, 2]);
    for (count, problem) in [(3, "is given a count of 3"), (usize::MAX, "has a negative count")] {
        let span = program.untracked(&[numbers.0, count]);
        let (code, message) = failure(&program, Name::Span, span);
        assert_eq!(code, Code::BadObject);
        assert!(message.starts_with(&format!("`Span.data` {problem}")), "{message}");
    }
}

#[test]
fn a_hooks_temporary_array_is_copied_before_it_goes() {
    let mut program = Program::new();
    let numbers = program.untracked(&[1, 2, 3]);
    let span = program.untracked(&[numbers.0, 3]);
    let (mut copier, root) = program.copied(Name::Doubled, span);
    let array = Offset(copier.out.load(root));
    assert_eq!([0, 1, 2].map(|index| copier.out.load(array + index * WORD)), [2, 4, 6]);
    assert_eq!(copier.out.load(root + WORD), 3);
    finished(&mut copier, root);
}

#[test]
fn a_hook_that_throws_is_an_error() {
    let mut program = Program::new();
    let span = program.untracked(&[0, 0]);
    let (code, message) = failure(&program, Name::Doubled, span);
    assert_eq!(code, Code::Hook);
    assert!(message.starts_with("the hook of `Doubled` threw"), "{message}");
}
