//! The reader, on sound bundles and on damaged ones.

use crate::support::{Folder, image, samples};
use hpvm_format::{
    Cause,
    bundle::{self, Image},
};
use hpvm_tests::assert_has;

/// Where the words of the first image's header, entry and table are.
const SIZE: usize = 8;
const ENTRY_AT: usize = 16;
const ENTRY_SIZE: usize = 24;
const TABLE_AT: usize = 40;
const KEY_COUNT: usize = 48;
const CODE_AT: usize = 56;
const CODE_SIZE: usize = 64;
const TABLE: usize = 72;

fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

fn set(bytes: &mut [u8], at: usize, word: u64) {
    bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
}

#[test]
fn what_is_written_is_read_at_any_alignment() {
    let images = [
        &samples()[..],
        &[Image { flags: 7, ..Image::default() }, image(&[("names", "a\0b")], "code")],
    ]
    .concat();
    for shift in 0..8 {
        let bytes = [vec![0; shift], bundle::write(&images)].concat();
        assert_eq!(bundle::read(&bytes[shift..]).unwrap(), images);
    }
}

#[test]
fn a_cut_anywhere_inside_an_image_is_refused() {
    let (samples, bytes) = (samples(), bundle::write(&samples()));
    let ends: Vec<_> = (1..4).map(|count| bundle::write(&samples[..count]).len()).collect();
    for length in (4..bytes.len()).filter(|length| !ends.contains(length)) {
        assert_eq!(bundle::read(&bytes[..length]).unwrap_err().cause(), Cause::Truncated);
    }
}

#[test]
fn each_damaged_field_is_named_and_nothing_is_extracted() {
    let (folder, sound) = (Folder::new(), bundle::write(&samples()));
    let cases = [
        (0, word(&sound, 0) + (8 << 32), "has format version 9"),
        (SIZE, 0, "image 0 claims only 0 bytes"),
        (SIZE, u64::MAX, "the bundle is truncated"),
        (SIZE, sound.len() as u64, "followed by bytes that belong to nothing"),
        (ENTRY_AT, u64::MAX - 8, "the entry of image 0 lies outside it"),
        (ENTRY_AT, 8, "the entry of image 0 overlaps"),
        (ENTRY_SIZE, 0, "has the wrong size"),
        (TABLE_AT, 1 << 40, "the table of keys of image 0 lies outside it"),
        (KEY_COUNT, 1 << 60, "the table of keys of image 0 lies outside it"),
        (CODE_AT, 32, "the code of image 0 overlaps"),
        (CODE_SIZE, u64::MAX, "the code of image 0 lies outside it"),
        (CODE_SIZE, 2, "followed by bytes that belong to nothing"),
        (TABLE, word(&sound, SIZE), "the text of image 0 lies outside it"),
        (TABLE + 8, word(&sound, CODE_AT), "the text of image 0 overlaps"),
        (TABLE + 16, word(&sound, TABLE), "has one key twice"),
        (word(&sound, SIZE) as usize, 0, "no header is where image 1 should start"),
    ];
    for (at, value, message) in cases {
        let mut bytes = sound.clone();
        set(&mut bytes, at, value);
        folder.write("bad", bytes);
        assert_has(&folder.refusal(&["extract", "bad", "--output-dir=out"]), &[message, "DC014"]);
    }
    for bytes in ["", "some text"] {
        folder.write("bad", bytes);
        assert_has(&folder.refusal(&["list", "bad"]), &["not a bundle", "DC014", "help:"]);
    }
}

/// Read naively, these values are 200 GB of text.
#[test]
fn strings_that_overlap_without_end_are_refused() {
    let (keys, long): (Vec<_>, _) =
        ((0..50_000).map(|n| n.to_string()).collect(), "x".repeat(4 << 20));
    let mut strings: Vec<_> = keys.iter().map(|key| (&**key, "")).collect();
    strings[0].1 = &long;
    let mut bytes = bundle::write(&[image(&strings, "code")]);
    assert_eq!(bundle::read(&bytes).unwrap()[0].strings.len(), keys.len());
    let start = word(&bytes, TABLE + 8);
    for n in 1..keys.len() {
        set(&mut bytes, TABLE + 16 * n + 8, start + n as u64);
    }
    assert_has(bundle::read(&bytes).unwrap_err().message(), &["over 32 times as long"]);
}

#[test]
fn a_mutated_bundle_is_refused_or_can_be_written_again() {
    let sound = [&include_bytes!("llvm-23.bundle")[..], &bundle::write(&samples())].concat();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut accepted, mut refused) = (0, 0);
    for _ in 0..20_000 {
        let mut bytes = sound.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len() - 8);
            match random.u8(..5) {
                0 => bytes[at] ^= 1 << random.u8(..8),
                1 => set(&mut bytes, at & !7, random.u64(..256)),
                2 => set(&mut bytes, at & !7, u64::MAX - random.u64(..256)),
                3 => bytes.insert(at, random.u8(..)),
                _ => bytes.truncate(at.max(16)),
            }
        }
        if let Ok(images) = bundle::read(&bytes) {
            assert_eq!(bundle::read(&bundle::write(&images)).unwrap(), images);
            accepted += 1;
        } else {
            refused += 1;
        }
    }
    assert!(accepted > 1000 && refused > 1000, "{accepted} accepted, {refused} refused");
}
