//! `shared_ptr` and `weak_ptr`: a pointer to the object, and one to a control block.
//!
//! A control block is a vtable pointer, two counts, and room for a deleter. libstdc++'s and Boost's
//! counts have 32 bits. libc++'s have 64, and are one less.

use super::{
    description::{Description, Field, field},
    memory::{Read, Write},
};
use crate::{
    WORD,
    image::Class,
    schema::{ControlLibrary, Library},
};

use ControlLibrary::{Boost, Gnu, Llvm};

pub const OBJECT: usize = 0;
pub const CONTROL: usize = 8;
pub const SIZE: usize = 16;

/// Of a control block in a snapshot.
pub const CONTROL_SIZE: usize = 32;
pub(super) const OWNERS: usize = 8;
const LLVM_WATCHERS: usize = 16;

const GNU: &[Field] = &[field("_M_ptr", OBJECT), field("_M_pi", CONTROL)];
const LLVM: &[Field] = &[field("__ptr_", OBJECT), field("__cntrl_", CONTROL)];

pub fn description(library: Library) -> Description {
    let templates = &["std::shared_ptr", "std::weak_ptr"];
    Description { templates, size: SIZE, fields: library.choose(GNU, LLVM), ..Description::PLAIN }
}

/// The bytes of a program's control block before its deleter, its pointer or its object.
pub fn header_size(library: ControlLibrary) -> usize {
    WORD + if library == Llvm { LLVM_WATCHERS } else { OWNERS }
}

/// In a program's control block whose deleter is a function: the offsets of that, and of the pointer that it
/// is given.
pub fn function_and_pointer(library: ControlLibrary) -> [usize; 2] {
    let offsets = if library == Gnu { [0, WORD] } else { [WORD, 0] };
    offsets.map(|offset| header_size(library) + offset)
}

/// What stands for a control block among a snapshot's classes.
pub fn class_id(library: ControlLibrary) -> u64 {
    Class::CONTROLS[library as usize]
}

/// Where a control block counts its `weak_ptr`s.
pub fn watchers_offset(library: ControlLibrary) -> usize {
    if library == Llvm { LLVM_WATCHERS } else { OWNERS + 4 }
}

/// The place in a control block's vtable of the function that frees the block.
pub fn free_index(library: ControlLibrary) -> usize {
    if library == Llvm { 4 } else { 3 }
}

/// A control block's counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub owners: i64,
    /// The `weak_ptr`s, and one more if there is an owner.
    pub watchers: i64,
}

impl Counts {
    /// For so many `shared_ptr`s and `weak_ptr`s. An object that is alive, and that only
    /// `weak_ptr`s reach, stays alive.
    pub fn of(shared: u32, weak: u32, is_alive: bool) -> Self {
        let owners = shared.max(is_alive.into()).into();
        Self { owners, watchers: i64::from(weak) + i64::from(is_alive) }
    }

    #[inline]
    pub fn read<R: Read>(memory: &R, library: ControlLibrary, control: R::At) -> Self {
        let first = memory.word(control + OWNERS) as i64;
        match library {
            Gnu | Boost => Self { owners: (first as i32).into(), watchers: first >> 32 },
            Llvm => Self {
                owners: first.wrapping_add(1),
                watchers: (memory.word(control + LLVM_WATCHERS) as i64).wrapping_add(1),
            },
        }
    }

    #[inline]
    pub fn write<W: Write>(self, out: &mut W, library: ControlLibrary, control: W::At) {
        let Self { owners, watchers } = self;
        match library {
            Gnu | Boost => {
                out.store(control + OWNERS, (watchers as usize) << 32 | owners as u32 as usize);
            }
            Llvm => {
                out.store(control + OWNERS, (owners - 1) as usize);
                out.store(control + LLVM_WATCHERS, (watchers - 1) as usize);
            }
        }
    }
}

/// Whether a control block has an owner.
#[inline]
pub fn is_alive<R: Read>(memory: &R, library: ControlLibrary, control: R::At) -> bool {
    memory.integer(control + OWNERS, 4, true) + i64::from(library == Llvm) > 0
}

/// Writes all of a snapshot's control block. Its vtable pointer is zero at rest.
pub fn write_control<W: Write>(
    out: &mut W,
    library: ControlLibrary,
    control: W::At,
    counts: Counts,
) {
    (0..CONTROL_SIZE).step_by(WORD).for_each(|offset| out.store(control + offset, 0));
    counts.write(out, library, control);
}
