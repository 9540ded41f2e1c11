use super::Output;
use crate::base::{address::Offset, buffer::Buffer, error::Code};
use hpvm_format::{WORD, header};

fn output() -> Output {
    let mut out = Output::default();
    out.attach(Buffer::new(1024).unwrap());
    out.restart(0, 1).unwrap();
    out
}

#[test]
fn null_slots_are_marked_across_the_bitmaps_words() {
    for (skipped, count) in [(0, 0), (3, 1), (47, 2), (48, 64), (5, 200)] {
        let mut out = output();
        let room = out.reserve(300, WORD, WORD).unwrap();
        out.point_nowhere(room + skipped * WORD, count).unwrap();
        let marked = (0..300).filter(|index| out.is_marked(room + index * WORD));
        assert!(marked.eq(skipped..skipped + count));
    }
}

#[test]
fn gaps_are_zero_and_growing_keeps_bytes_and_marks() {
    let mut out = output();
    let soiled = out.reserve(512, 1, WORD).unwrap();
    out.bytes(soiled, 512).fill(0xff);
    out.restart(0, 1).unwrap();
    let slot = out.reserve(1, WORD, WORD).unwrap();
    out.point(slot, slot).unwrap();
    let odd = out.reserve(3, 1, 64).unwrap();
    out.reserve(1 << 20, 1, WORD).unwrap();

    assert_eq!((slot, odd, out.align()), (Offset(header::SIZE), slot + 64, 64));
    assert!(out.is_marked(slot) && out.load(slot) == slot.0);
    assert!(out.bytes(slot + WORD, 64).iter().all(|&byte| byte == 0));
}

#[test]
fn an_absurd_count_is_an_error() {
    assert_eq!(output().reserve(usize::MAX / 2, WORD, WORD).unwrap_err().code(), Code::BadObject);
}

#[test]
#[should_panic(expected = "out of range")]
fn nothing_is_stored_past_what_is_reserved() {
    output().store(Offset(header::SIZE), 1);
}
