use super::{Plan, copy_by_plan};
use crate::{
    base::address::{Address, Offset},
    write::{
        copy::{Origin, Region},
        test_kit::{Name, Program},
    },
};
use hpvm_format::WORD;

fn region(origin: Origin, ty: Option<Name>, (from, len): (usize, usize), at: usize) -> Region {
    let (from, at, ty) = (Address(from), Offset(at), ty.map(Name::ty));
    Region { from, len, at, ty, lead: 0, origin, is_array: true }
}

fn numbers(range: (usize, usize), at: usize) -> Region {
    region(Origin::Stated, Some(Name::Number), range, at)
}

type Ranges = Vec<(usize, usize)>;

/// The clusters, the parts that are written whole, and the nested ones.
fn planned(regions: &[Region]) -> [Ranges; 3] {
    let plan = Plan::new(regions.to_vec()).unwrap();
    let range = |region: Region| (region.from.0, region.len);
    let parts = |nested| {
        plan.parts
            .iter()
            .filter(|part| part.nested == nested)
            .map(|part| range(part.region))
            .collect()
    };
    [plan.clusters.iter().map(|cluster| range(cluster.extent)).collect(), parts(false), parts(true)]
}

#[test]
fn a_part_is_absorbed_by_its_whole_in_any_order() {
    let whole = region(Origin::Block, Some(Name::Node), (800, 72), 300);
    let part = region(Origin::Stated, Some(Name::Node), (824, 24), 128);
    for regions in [[whole, part], [part, whole]] {
        assert_eq!(planned(&regions), [vec![(800, 72)], vec![(800, 72)], vec![]]);
    }
}

#[test]
fn ranges_of_one_array_share_no_element() {
    let [clusters, parts, _] = planned(&[numbers((800, 32), 128), numbers((816, 32), 200)]);
    assert_eq!((clusters, parts), (vec![(800, 48)], vec![(800, 32), (832, 16)]));
}

#[test]
fn what_a_container_owns_is_left_to_it() {
    let storage = region(Origin::Owned, Some(Name::Number), (800, 64), 300);
    assert_eq!(planned(&[numbers((808, 16), 128), storage]), [vec![], vec![], vec![]]);
}

#[test]
fn an_object_in_plain_bytes_keeps_only_its_pointers() {
    let bytes = region(Origin::Guess, None, (800, 64), 128);
    let node = region(Origin::Placed, Some(Name::Node), (808, 24), 136);
    let plan = planned(&[bytes, node, numbers((840, 8), 300)]);
    assert_eq!(plan, [vec![(800, 64)], vec![(800, 64)], vec![(808, 24)]]);
}

#[test]
fn clusters_keep_the_first_traversals_order_whatever_their_addresses() {
    let regions = [numbers((800, 8), 400), numbers((1600, 16), 500), numbers((1608, 8), 128)];
    assert_eq!(planned(&regions)[0], [(1600, 16), (800, 8)]);
}

#[test]
fn a_plan_copies_each_byte_once() {
    let mut program = Program::new();
    let Address(first) = program.untracked(&[1, 2, 3, 4, 5]);
    let regions = [numbers((first, 3 * WORD), 128), numbers((first + WORD, 4 * WORD), 200)];
    let mut copier = program.copier(Name::NumberPointer, Address(first));
    copy_by_plan(&mut copier, &Plan::new(regions.to_vec()).unwrap()).unwrap();

    let [low, high] = regions.map(|own| copier.copies().copy_of(own, false).unwrap().unwrap());
    assert_eq!((high, copier.out.used()), (low + WORD, low.0 + 5 * WORD));
    assert_eq!([0, 1, 2, 3, 4].map(|index| copier.out.load(low + index * WORD)), [1, 2, 3, 4, 5]);
    assert!(copier.copies().is_planned());
}
