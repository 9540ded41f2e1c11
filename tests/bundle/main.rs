//! Bundles of device code.

use hpvm_format::bundle::{self, Image, ImageKind};

#[test]
fn what_is_written_is_read_at_any_alignment() {
    let strings = vec![(b"triple".as_slice(), b"spir64".as_slice()), (b"empty", b"")];
    let first =
        Image { image_kind: ImageKind::BITCODE, strings, bytes: b"abc", ..Image::default() };
    let images = [first, Image::default()];
    for shift in 0..8 {
        let bytes = [vec![0; shift], bundle::write(&images)].concat();
        assert_eq!(bundle::read(&bytes[shift..]).unwrap(), images);
    }
}
