//! How messages and tables name an image.

use super::container::Found;
use crate::base::text::shown;

/// In bytes. JSON has everything in full.
pub const MAX_TEXT: usize = 64;

pub fn short(text: &[u8]) -> String {
    if text.len() <= MAX_TEXT {
        return shown(text);
    }
    let is_start = |&at: &usize| text[at] & 0xc0 != 0x80;
    let end = (0..=MAX_TEXT / 2).rev().find(is_start).unwrap_or(0);
    format!("{}... ({} bytes)", shown(&text[..end]), text.len())
}

/// One line, with the keys as `--image` takes them.
pub fn summary(&Found { index, member, ref image }: &Found) -> String {
    let (triple, arch) = (short(image.triple()), short(image.arch()));
    let member = member.map(|member| format!(", in {}", short(&member.name))).unwrap_or_default();
    format!("image {index} has triple={triple},arch={arch},kind={}{member}", image.offload_kind)
}
