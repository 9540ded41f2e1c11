//! The heap as a whole.
#![allow(unsafe_code)]

use super::{label::Label, *};
use crate::base::{address::Address, os::memory::GRANULE};
use proptest::{prelude::*, test_runner::RngSeed};

fn untyped(size: usize, align: usize) -> Address {
    allocate(size, align, Contents::Untyped { align }, false).unwrap()
}

fn release(start: Address) -> Result<(), Misuse> {
    // SAFETY: the tests touch no block after freeing it.
    unsafe { free(start) }
}

fn bytes<'a>(start: Address, size: usize) -> &'a mut [u8] {
    // SAFETY: the tests pass live blocks.
    unsafe { std::slice::from_raw_parts_mut(start.pointer(), size) }
}

fn any_size() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 0..300usize, 3 => 0..40_000usize, 1 => (1..5usize).prop_map(|n| n * GRANULE)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn blocks_keep_their_bytes_size_and_alignment(
        steps in prop::collection::vec((any_size(), 4..19u32, 0..4u8, any::<usize>()), 1..200)
    ) {
        let mut live: Vec<(Address, usize, usize, u8)> = Vec::new();
        for (step, (size, shift, action, pick)) in steps.into_iter().enumerate() {
            let (mut align, fill) = (1 << shift, step as u8);
            let start = if action < 2 || live.is_empty() {
                untyped(size, align)
            } else {
                let (old, old_size, old_align, old_fill) = live.swap_remove(pick % live.len());
                if action == 2 {
                    prop_assert_eq!(release(old), Ok(()));
                    continue;
                }
                align = old_align;
                // SAFETY: the old address has left `live`.
                let start = unsafe { reallocate(old, size) }.unwrap().unwrap();
                prop_assert!(bytes(start, size.min(old_size)).iter().all(|&b| b == old_fill));
                start
            };
            bytes(start, size).fill(fill);
            live.push((start, size, align, fill));
        }
        for (start, size, align, fill) in live {
            prop_assert_eq!(start.0 % align, 0);
            prop_assert!(bytes(start, size).iter().all(|&b| b == fill));
            let block = Block { start, size, contents: Contents::Untyped { align } };
            for offset in [0, size / 2, size] {
                prop_assert_eq!(Block::containing(start + offset), Some(block));
            }
            prop_assert_eq!(release(start), Ok(()));
        }
    }
}

#[test]
fn every_byte_of_every_class_finds_its_slot() {
    for size in (0..classes::COUNT).map(|class| classes::slot_size(class) - Label::SIZE) {
        let blocks: Vec<_> = (0..span::SMALL_SPAN / size).map(|_| untyped(size, 16)).collect();
        for &start in &blocks {
            for offset in [0, 1, size - 1, size] {
                assert_eq!(Block::containing(start + offset).map(|b| b.start), Some(start));
            }
        }
        blocks.into_iter().for_each(|start| release(start).unwrap());
    }
}

#[test]
fn misuse_is_told_apart() {
    let start = untyped(40, 16);
    assert_eq!(release(start + 8), Err(Misuse::Interior));
    assert_eq!(release(start), Ok(()));
    assert_eq!(release(start), Err(Misuse::AlreadyFree));
    assert_eq!(release(Address::of(&start)), Err(Misuse::Foreign));
    assert_eq!(release(Address(usize::MAX)), Err(Misuse::Foreign));
}

#[test]
fn reused_memory_is_zeroed_on_request() {
    for size in [24, 5000, 100_000] {
        let dirty = untyped(size, 16);
        bytes(dirty, size).fill(0xAB);
        release(dirty).unwrap();
        let clean = allocate(size, 16, Contents::Untyped { align: 16 }, true).unwrap();
        assert!(bytes(clean, size).iter().all(|&b| b == 0));
        release(clean).unwrap();
    }
}

#[test]
fn impossible_sizes_fail() {
    for size in [usize::MAX, usize::MAX - 1, usize::MAX / 2, 1 << 50] {
        assert_eq!(allocate(size, 16, Contents::Untyped { align: 16 }, false), None);
    }
}

#[test]
fn a_slot_leads_only_to_others_that_its_span_has() {
    let [small, large] = [24, 100_000].map(|size| untyped(size, 16));
    let [small_slot, large_slot] = [small, large].map(|start| Slot::containing(start).unwrap());
    assert_eq!(small_slot.later(0).map(|slot| slot.start), Some(small));
    assert!([span::SMALL_SPAN, usize::MAX].iter().all(|&count| small_slot.later(count).is_none()));
    assert!(large_slot.later(1).is_none());
    [small, large].into_iter().for_each(|start| release(start).unwrap());
}
