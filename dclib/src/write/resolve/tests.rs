use super::{
    Resolver,
    lookup::{Ends, Lookup},
    order::LinkOrder,
    waiting::{Lead, Waiting, join_overlapping},
};
use crate::{
    base::address::{Address, Offset},
    heap::Block,
    write::{
        copy::{Copier, Copies, Origin, Pointer, Region},
        raw::{Link, Output, Task},
        test_kit::{Name, Program, finished},
    },
};
use hpvm_format::WORD;
use proptest::{prelude::*, test_runner::RngSeed};
use std::collections::HashMap;

fn link(site: Name, slot: usize) -> Link {
    Link { site: site.ty(), slot: Offset(slot) }
}

fn resolved(program: &Program, root: Name, object: Address) -> (Box<Copier>, Resolver, Offset) {
    let ((mut copier, at), mut resolver) = (program.copied(root, object), Resolver::default());
    resolver.resolve_all(&mut copier).unwrap();
    (copier, resolver, at)
}

/// The slots in the order in which they are taken, after each group has been admitted in turn.
fn order_of(groups: &[&[usize]]) -> Vec<usize> {
    let (mut out, mut order) = (Output::default(), LinkOrder::default());
    for group in groups {
        let floor = out.links().len();
        group.iter().for_each(|&slot| out.push_link(link(Name::Next, slot)).unwrap());
        order.admit(&mut out, floor).unwrap();
    }
    std::iter::from_fn(|| order.take(&mut out)).map(|link| link.slot.0).collect()
}

#[test]
fn the_newest_pointer_goes_first_but_a_row_goes_from_its_start() {
    assert_eq!(order_of(&[&[8, 16], &[24]]), [24, 16, 8]);
    for count in [64, 5000] {
        let row: Vec<_> = (0..count).map(|index| 800 + index * WORD).collect();
        assert_eq!(order_of(&[&[8], &row, &[16, 24]]), [&row[..], &[24, 16, 8]].concat());
    }
}

#[test]
fn the_surest_pointer_goes_first() {
    let mut program = Program::new();
    let (block, outside) = (program.tracked(&[0; 6]), program.untracked(&[0; 3]));
    let mut waiting = Waiting::default();
    for (slot, target) in [(8, block + 24), (16, outside), (24, block)] {
        let pointer = Pointer::raw(link(Name::Next, slot), target);
        waiting.push(Lead::of(&pointer, Block::containing(target)), pointer.link).unwrap();
    }
    let next = || waiting.surest().map(|lead| (lead, waiting.pop(lead).unwrap().slot.0));
    let expected = [(Lead::UntypedStart, 24), (Lead::UntypedInterior, 8), (Lead::Elsewhere, 16)];
    assert!(std::iter::from_fn(next).eq(expected));
}

#[test]
fn counted_ranges_that_overlap_or_touch_become_one() {
    let counted = |(start, len)| Pointer {
        exact: Some(len),
        ..Pointer::raw(link(Name::Data, 8), Address(start))
    };
    let mut new = [(816, 32), (800, 24), (848, 8), (864, 8), (868, 8)].map(counted).to_vec();
    let mut waiting = Waiting::default();
    join_overlapping(waiting.next_batch(&mut new).unwrap(), &mut Copies::default()).unwrap();
    let all = std::iter::from_fn(|| waiting.pop_counted());
    let ranges: Vec<_> = all.map(|own| (own.target.0, own.len(), own.adjustment)).collect();
    // The first is out of step with the second's elements.
    assert_eq!(ranges, [(868, 8, 0), (864, 8, 0), (800, 56, 48), (800, 56, 0), (800, 56, 16)]);
}

#[test]
fn the_end_of_an_array_is_a_last_resort_and_loses_to_an_element() {
    let array = |from, at| {
        let elements =
            Task { ty: Name::Number.ty(), at: Offset(at), from: Address(from), count: 2 };
        Region::of(elements, Origin::Owned, true)
    };
    let (mut copies, pointer) =
        (Copies::default(), Pointer::raw(link(Name::NumberPointer, 8), Address(816)));
    let found = |copies: &mut Copies, ends| {
        let place = Lookup::default().place_of(copies, &pointer, ends).unwrap();
        place.map(|place| place.copy_of(pointer.target).0)
    };
    copies.record_part(array(800, 200)).unwrap();
    assert_eq!(
        (found(&mut copies, Ends::IfCertain), found(&mut copies, Ends::Always)),
        (None, Some(216))
    );
    copies.record_part(array(816, 400)).unwrap();
    assert_eq!(found(&mut copies, Ends::Always), Some(400));
}

#[test]
fn a_pointer_into_a_vector_copies_nothing_more() {
    let mut program = Program::new();
    let [first, end, _] = program.vector(&[7, 8, 9]);
    for distance in [0, 2 * WORD, 3 * WORD] {
        let cursor = program.untracked(&[first + distance, first, end, end]);
        let (mut copier, resolver, root) = resolved(&program, Name::Cursor, cursor);
        assert!(!resolver.has_unresolved());
        assert_eq!(copier.out.load(root), copier.out.load(root + WORD) + distance);
        assert_eq!(copier.out.used(), root.0 + 7 * WORD);
        finished(&mut copier, root);
    }
}

#[test]
fn a_target_of_unknown_extent_stays_unresolved() {
    let mut program = Program::new();
    let outside = program.untracked(&[2, 0, 0]);
    let node = program.tracked(&[1, outside.0, 0]);
    let (copier, resolver, root) = resolved(&program, Name::Node, node);
    assert!(resolver.has_unresolved());
    assert_eq!(copier.out.load(root + WORD), outside.0);
}

#[test]
fn an_object_in_plain_bytes_has_its_pointers_followed() {
    let mut program = Program::new();
    let far = program.tracked(&[5, 0, 0]);
    let bytes = program.tracked(&[0, 4, far.0, 0, 0]);
    let pool = program.untracked(&[bytes.0 + WORD, bytes.0]);
    let (mut copier, _, root) = resolved(&program, Name::Pool, pool);
    let node = Offset(copier.out.load(root));
    assert_eq!(node.0, copier.out.load(root + WORD) + WORD);
    assert_eq!(copier.out.load(Offset(copier.out.load(node + WORD))), 5);
    finished(&mut copier, root);
}

#[test]
fn an_empty_range_keeps_its_place_only_in_what_is_copied() {
    let mut program = Program::new();
    let (numbers, others) = (program.untracked(&[1, 2]), program.untracked(&[3]));
    for (empty, is_kept) in [(numbers + 2 * WORD, true), (others, false)] {
        let spans = program.untracked(&[numbers.0, 2, empty.0, 0]);
        let (copier, _, root) = resolved(&program, Name::Spans, spans);
        let expected = if is_kept { copier.out.load(root) + 2 * WORD } else { 0 };
        assert_eq!(copier.out.load(root + 2 * WORD), expected);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 32,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn links_come_in_one_order_however_many_are_taken_at_once(
        lens in prop::collection::vec(prop_oneof![1..7usize, 60..1100usize], 1..6),
        step in 1..=64usize,
    ) {
        let (mut out, mut order) = (Output::default(), LinkOrder::default());
        // Each array is cut into runs of five.
        let slot = |group: usize, index: usize| (group + 1) * 80_000 + (index + index / 5) * WORD;
        let group = |(group, &len)| (0..len).map(|index| slot(group, index)).collect::<Vec<_>>();
        let groups: Vec<_> = lens.iter().enumerate().map(group).collect();
        for group in &groups {
            let floor = out.links().len();
            group.iter().for_each(|&slot| out.push_link(link(Name::Next, slot)).unwrap());
            order.admit(&mut out, floor).unwrap();
        }
        let (mut slots, mut next) = (Vec::new(), [link(Name::Next, 0); 64]);
        while let count @ 1.. = order.peek(&mut out, &mut next).min(step) {
            slots.extend(next[..count].iter().map(|link| link.slot.0));
            order.skip(&mut out, count);
            slots.extend(order.take(&mut out).map(|link| link.slot.0));
        }
        prop_assert_eq!(slots, order_of(&groups.iter().map(Vec::as_slice).collect::<Vec<_>>()));
    }

    #[test]
    fn each_node_is_copied_once_with_its_edges(
        edges in prop::collection::vec([0..200usize, 0..200usize], 1..150),
    ) {
        let mut program = Program::new();
        let nodes: Vec<_> = (0..edges.len()).map(|value| program.tracked(&[value, 0, 0])).collect();
        for (&node, ends) in nodes.iter().zip(&edges) {
            program.memory.write(node + WORD, ends.map(|end| nodes.get(end).map_or(0, |end| end.0)));
        }
        let header = program.vector(&nodes.iter().map(|node| node.0).collect::<Vec<_>>());
        let all = program.untracked(&header);
        let (mut copier, resolver, root) = resolved(&program, Name::NodePointers, all);
        prop_assert!(!resolver.has_unresolved() && !copier.copies().has_overlap().unwrap());

        let load = |at| copier.out.load(Offset(at));
        let copies: HashMap<_, _> =
            (0..edges.len()).map(|index| (index, load(load(root.0) + index * WORD))).collect();
        for (value, ends) in edges.iter().enumerate() {
            let [next, other] = ends.map(|end| copies.get(&end).copied().unwrap_or(0));
            let found = [0, 1, 2].map(|word| load(copies[&value] + word * WORD));
            prop_assert_eq!(found, [value, next, other]);
        }
        prop_assert_eq!(copier.copies().all_regions().unwrap().len(), edges.len() + 2);
        finished(&mut copier, root);
    }
}
