//! Lays images out in the order that LLVM does.

use super::{ALIGNMENT, ENTRY_SIZE, HEADER_SIZE, Image, MAGIC, Version};

/// Only a value with a zero byte needs version 2, which LLVM before 23 cannot read.
///
/// # Panics
///
/// If a key holds a zero byte, which would end it early.
pub fn write(images: &[Image]) -> Vec<u8> {
    let mut bundle = Vec::new();
    for image in images {
        append(&mut bundle, image);
    }
    bundle
}

fn append(bundle: &mut Vec<u8>, image: &Image) {
    let strings = || image.strings.iter().flat_map(|&(key, value)| [key, value]);
    assert!(
        image.strings.iter().all(|(key, _)| !key.contains(&0)),
        "a zero byte in a bundle's key"
    );
    let is_second = strings().any(|text| text.contains(&0));
    let (version, entries) =
        if is_second { (Version::Second, 1) } else { (Version::First, ENTRY_SIZE) };
    let table = HEADER_SIZE + ENTRY_SIZE;
    let mut text_at = table + image.strings.len() * version.pair_size();
    let text_size: usize = strings().map(|text| text.len() + 1).sum();
    let image_at = (text_at + text_size).next_multiple_of(ALIGNMENT);
    // LLVM's reader wants every offset to lie before the end, an empty image's too.
    let size = (image_at + image.bytes.len().max(1)).next_multiple_of(ALIGNMENT);
    let word = |number: usize| (number as u64).to_le_bytes();

    let start = bundle.len();
    bundle.reserve(size);
    bundle.extend(MAGIC);
    bundle.extend((version as u32).to_le_bytes());
    bundle.extend([size, HEADER_SIZE, entries].into_iter().flat_map(word));
    bundle.extend(image.image_kind.0.to_le_bytes());
    bundle.extend(image.offload_kind.0.to_le_bytes());
    bundle.extend(image.flags.to_le_bytes());
    let parts = [table, image.strings.len(), image_at, image.bytes.len()];
    bundle.extend(parts.into_iter().flat_map(word));
    for (key, value) in &image.strings {
        bundle.extend(
            [text_at, text_at + key.len() + 1]
                .into_iter()
                .chain(is_second.then_some(value.len()))
                .flat_map(word),
        );
        text_at += key.len() + value.len() + 2;
    }
    for text in strings() {
        bundle.extend_from_slice(text);
        bundle.push(0);
    }
    bundle.resize(start + image_at, 0);
    bundle.extend_from_slice(image.bytes);
    bundle.resize(start + size, 0);
}
