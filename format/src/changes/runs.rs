//! Finds the values that differ between two plain arrays.

use std::ops::Range;

/// Equal values are skipped this many at a time, by the C library's vector instructions.
const STRETCH: usize = 256;

/// The bytes of the first run of values that all differ. The arrays are equally long, and each
/// value but perhaps the last has `size` bytes.
#[inline]
pub fn first_changed(old: &[u8], new: &[u8], size: usize) -> Option<Range<usize>> {
    if old.len() <= size {
        return (old != new).then_some(0..old.len());
    }
    // With a constant size, comparing two values is one instruction.
    match size {
        1 => search(old, new, 1),
        2 => search(old, new, 2),
        4 => search(old, new, 4),
        8 => search(old, new, 8),
        _ => search(old, new, size),
    }
}

#[inline(always)]
fn search(old: &[u8], new: &[u8], size: usize) -> Option<Range<usize>> {
    // From `start` on, the offset of the first value that is equal, or of the first that is not.
    let next = |start: usize, is_equal: bool| {
        let (old, new) = (old[start..].chunks_exact(size), new[start..].chunks_exact(size));
        let (whole, rest) = (old.len(), (old.remainder(), new.remainder()));
        let index = old.zip(new).position(|(old, new)| (old == new) == is_equal);
        let last = || (!rest.0.is_empty() && (rest.0 == rest.1) == is_equal).then_some(whole);
        index.or_else(last).map(|index| start + index * size)
    };
    let mut stretches = old.chunks(STRETCH * size).zip(new.chunks(STRETCH * size));
    let start = next(stretches.position(|(old, new)| old != new)? * STRETCH * size, false)?;
    Some(start..next(start, true).unwrap_or(old.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_the_first_values_that_differ_and_no_others() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (size, len) =
                (*random.choice(&[1, 2, 3, 4, 8, 16]).unwrap(), random.usize(1..3000));
            let (old, mut new) = (vec![0; len], vec![0; len]);
            let from = if random.bool() { 0 } else { len.saturating_sub(20) };
            (0..random.usize(..6)).for_each(|_| new[random.usize(from..len)] = 1);
            let differs =
                |at: usize| new[at / size * size..].iter().take(size).any(|&byte| byte != 0);
            let start = (0..len).find(|&at| differs(at));
            let run =
                start.map(|start| start..(start..len).find(|&at| !differs(at)).unwrap_or(len));
            assert_eq!(first_changed(&old, &new, size), run);
        }
    }
}
