//! Divides a launch's threads into groups.
#![forbid(unsafe_code)]

use crate::base::error::{Code, Error, Result};
use hpvm_format::kernels::Needs;

/// Every GPU's limit is at least this, and `group_reduce` assumes no more.
const LARGEST_GROUP: usize = 1024;
const USUAL_GROUP: usize = 256;
/// A CPU runs a group on one core, so a small launch wants many.
const SMALL_GROUP: usize = 32;
const SMALL_LAUNCH: usize = 1 << 16;
const LONGEST_SIDES: [usize; 3] = [1024, 1024, 64];

/// Along each dimension.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Size {
    pub threads: [usize; 3],
    /// Without one, the library or the driver chooses.
    pub group: Option<[usize; 3]>,
}

/// What a device allows one kernel.
#[derive(Default)]
pub struct Limits {
    pub group: usize,
    /// The kernel's source has fixed it.
    pub required: Option<[usize; 3]>,
    pub shared_size: Option<u64>,
    /// On a CPU, the locals of all of a group's threads lie on one stack of this size.
    pub stack_size: Option<u64>,
    /// The driver chooses well by itself.
    pub chooses: bool,
}

fn invalid(message: String) -> Error {
    Error::new(Code::InvalidArgument, message)
}

fn count(sides: [usize; 3]) -> usize {
    sides.into_iter().fold(1, usize::saturating_mul)
}

/// Each side divides its count, for a kernel that has no way to know that it is past the end.
fn dividing(threads: [usize; 3], mut room: usize) -> [usize; 3] {
    [0, 1, 2].map(|axis| {
        let mut sides = (1..=room.min(LONGEST_SIDES[axis])).rev();
        let side = sides.find(|&side| threads[axis].is_multiple_of(side)).unwrap_or(1);
        room /= side;
        side
    })
}

/// Each side is a power of two, since some drivers compile a kernel anew for each size of group.
fn covering(threads: [usize; 3], room: usize) -> [usize; 3] {
    let mut room = 1 << room.ilog2();
    [0, 1, 2].map(|axis| {
        let side = threads[axis].next_power_of_two().min(room).min(LONGEST_SIDES[axis]);
        room /= side;
        side
    })
}

impl Size {
    /// A group of zeros is none.
    pub fn new(threads: [usize; 3], group: Option<[usize; 3]>) -> Result<Self> {
        let group = group.filter(|&own| own != [0; 3]);
        if count(threads) > isize::MAX as usize / LARGEST_GROUP {
            return Err(invalid(format!("{threads:?} threads are too many; is a count negative?")));
        }
        match group.filter(|&own| !(1..=LARGEST_GROUP).contains(&count(own))) {
            Some(own) => Err(invalid(format!(
                "groups of {own:?} cannot be; give each 1 to {LARGEST_GROUP} threads"
            ))),
            None => Ok(Self { threads, group }),
        }
    }

    /// What to launch. `needs` are those of a bundle's kernel, which lets its idle threads leave.
    pub fn fitted(self, needs: Option<&Needs>, limits: &Limits) -> Result<Self> {
        if let Some((size, limit)) =
            needs.map(|own| own.shared_size).zip(limits.shared_size).filter(|own| own.0 > own.1)
        {
            let message = format!(
                "it needs {size} bytes of group-shared memory, and this device has {limit}; share less"
            );
            return Err(Error::new(Code::TooLarge, message));
        }
        let private_size = needs.map_or(1, |own| own.private_size.max(1));
        let with_stack =
            limits.stack_size.map_or(usize::MAX, |size| (size / private_size) as usize);
        let (most, is_padded) =
            (limits.group.min(with_stack), needs.is_some_and(|own| !own.sees_groups));
        let is_small =
            limits.stack_size.is_some() && (needs.is_none() || count(self.threads) < SMALL_LAUNCH);
        let room = most.min(if is_small { SMALL_GROUP } else { USUAL_GROUP }).max(1);
        let group = match self.group.or(limits.required) {
            // Such a kernel cannot tell that its groups are smaller than it asked.
            Some(group) if is_padded && count(group) > most => covering(self.threads, room),
            Some(group) => group,
            None if needs.is_some_and(|own| own.has_shared_variables) => {
                return Err(invalid("it has group-shared variables, which assume some size of group; state that, as in LaunchSize(n).in_groups_of(256)".into()));
            }
            None if is_padded => covering(self.threads, room),
            None if limits.chooses => return Ok(self),
            None => dividing(self.threads, room),
        };
        if count(group) > most {
            let cause = if most < limits.group {
                format!("each has {private_size} bytes of locals and stack, so ")
            } else {
                String::new()
            };
            let message = format!(
                "its groups have {} threads, and {cause}this device allows {most}; use smaller groups, or a smaller --stack-size",
                count(group)
            );
            return Err(Error::new(Code::TooLarge, message));
        }
        let threads = [0, 1, 2].map(|axis| self.threads[axis].next_multiple_of(group[axis]));
        if threads != self.threads && !is_padded {
            return Err(invalid(format!(
                "{:?} threads do not make whole groups of {group:?}; launch {threads:?}, and have the kernel test global_id()",
                self.threads
            )));
        }
        Ok(Self { threads, group: Some(group) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_cover_the_threads_exactly() {
        assert_eq!(dividing([1 << 20, 1, 1], 256), [256, 1, 1]);
        assert_eq!(dividing([1000, 1, 1], 256), [250, 1, 1]);
        assert_eq!(dividing([1009, 480, 1], 256), [1, 240, 1]);
        assert_eq!(dividing([1, 1, 512], 256), [1, 1, 64]);
        assert_eq!(dividing([8, 8, 8], 128), [8, 8, 2]);
    }

    #[test]
    fn a_prime_count_gets_full_groups_that_fit_the_stack() {
        let size = Size::new([1_000_003, 1, 1], None).unwrap();
        let limits = Limits { group: 1024, stack_size: Some(1 << 20), ..Limits::default() };
        for (private_size, side) in [(0, 256), (10_000, 64)] {
            let fitted =
                size.fitted(Some(&Needs { private_size, ..Needs::default() }), &limits).unwrap();
            assert_eq!(
                fitted,
                Size {
                    threads: [1_000_003_usize.next_multiple_of(side), 1, 1],
                    group: Some([side, 1, 1])
                }
            );
        }
    }
}
