//! Slot sizes: steps of 16 bytes up to 256, then eight steps for each doubling.
#![forbid(unsafe_code)]

pub const COUNT: usize = 72;
pub const LARGEST: usize = slot_size(COUNT - 1);

pub const fn slot_size(class: usize) -> usize {
    if class < 16 { (class + 1) * 16 } else { (9 + class % 8) << (3 + class / 8) }
}

/// The first class whose slots hold `size` bytes, from 1 to `LARGEST`.
#[inline]
pub fn holding(size: usize) -> usize {
    let last = size - 1;
    if last < 256 {
        last / 16
    } else {
        let step = last.ilog2() as usize - 3;
        (step - 4) * 8 + (last >> step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_size_gets_the_smallest_class_that_holds_it() {
        assert_eq!(LARGEST, 32 << 10);
        for size in 1..=LARGEST {
            let class = holding(size);
            assert!(slot_size(class) >= size);
            assert!(class == 0 || slot_size(class - 1) < size);
        }
    }
}
