//! The stored snapshots of `tests/golden`, for unit tests.

use crate::{header::Header, image::Image};

pub const ALL: [&str; 6] = ["zoo-libstdc++", "zoo-libc++", "matrices", "names", "ring", "row"];

/// Without its checksum, so that a test may change it.
pub fn bytes(name: &str) -> Vec<u8> {
    let path = format!("{}/../tests/golden/format-1/{name}.hpvm", env!("CARGO_MANIFEST_DIR"));
    let mut bytes = std::fs::read(path).unwrap();
    let header = Header { flags: 0, checksum: 0, ..Image::new(&bytes).unwrap().header };
    bytes[..header.as_bytes().len()].copy_from_slice(header.as_bytes());
    bytes
}

/// Flips a bit or a byte in a few places of `area`, or stores an extreme word there.
pub fn damage(bytes: &mut [u8], area: std::ops::Range<usize>, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..4) {
        let at = random.usize(area.clone());
        match random.u8(..4) {
            0 => bytes[at] ^= 1 << random.u8(..8),
            1 => bytes[at] = random.u8(..),
            2 => bytes[at & !7..][..8].fill(0xff),
            // A pointer that leads somewhere among the objects makes cycles.
            _ => bytes[at & !7..][..8]
                .copy_from_slice(&(random.usize(area.clone()) & !7).to_le_bytes()),
        }
    }
}
