//! How a library declares a container's header.

use super::memory::Write;

/// One container's header under one library.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    /// The classes and class templates that have such a header.
    pub templates: &'static [&'static str],
    pub size: usize,
    /// The first starts the header. A library whose fields lie elsewhere is refused.
    pub fields: &'static [Field],
    /// Whether a word of the header is a pointer depends on the values around it.
    pub slots_vary: bool,
    /// Its header depends on its elements' values, so they cannot be changed where they lie.
    pub is_read_only: bool,
    /// The words of an empty container that are not zero.
    pub(super) empty: &'static [(usize, Initial)],
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// As the library spells it, at any depth of its inner classes. `a.b` is the `b` inside `a`.
    pub name: &'static str,
    /// What libc++ 19 and older call the same bytes.
    pub older_name: Option<&'static str>,
    /// From the header's start.
    pub offset: usize,
    pub holds: Holds,
}

/// What a field's type must be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holds {
    Anything,
    /// A plain pointer, which an allocator may have replaced with a class.
    Pointer,
    Bytes(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Initial {
    Word(usize),
    /// A pointer to this offset in the header itself.
    Inside(usize),
}

pub(super) const fn field(name: &'static str, offset: usize) -> Field {
    Field { name, older_name: None, offset, holds: Holds::Anything }
}

pub(super) const fn pointer(name: &'static str, offset: usize) -> Field {
    Field { holds: Holds::Pointer, ..field(name, offset) }
}

impl Field {
    pub(super) const fn or(self, older_name: &'static str) -> Self {
        Self { older_name: Some(older_name), ..self }
    }
}

impl Description {
    /// What holds unless a container says otherwise.
    pub(super) const PLAIN: Self = Self {
        templates: &[],
        size: 0,
        fields: &[],
        slots_vary: false,
        is_read_only: false,
        empty: &[],
    };

    /// Turns the zeros at `at` into an empty container, as a default constructor leaves it.
    pub fn make_empty<W: Write>(&self, out: &mut W, at: W::At) -> Result<(), W::Error> {
        for &(offset, initial) in self.empty {
            match initial {
                Initial::Word(word) => out.store(at + offset, word),
                Initial::Inside(target) => out.point(at + offset, at + target)?,
            }
        }
        Ok(())
    }
}
