//! Tells whether a rebuilt object has changed, by copying its stored form. It follows no pointer.
//!
//! It recurses on how rebuilt objects lie in each other, as the program's `store` has just done.
#![forbid(unsafe_code)]

use super::{copy::Copier, raw::Task};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        buffer::Buffer,
        program::ProgramMemory,
        relocation::ones,
    },
    types::{forms::Form, tables::Type},
};
use hpvm_format::{WORD, containers::vector, header};
use std::ops::Range;
use xxhash_rust::xxh3::Xxh3;

/// Working memory for any number of digests.
pub struct Digester {
    memory: ProgramMemory,
    /// Only pointers to these addresses count, since `store` may allocate what others lead to.
    within: Range<Address>,
    copier: Option<Box<Copier>>,
}

/// The offset and the element type of the vector that it is, if it is one.
fn as_vector(ty: Type) -> Option<(usize, Type)> {
    if ty.kind() == abi::HPVM_DC_VECTOR {
        return Some((0, ty.element()?));
    }
    let mut members = ty.members();
    let only = members.next().filter(|_| members.next().is_none())?;
    as_vector(only.ty).map(|(offset, element)| (only.offset + offset, element))
}

impl Digester {
    pub fn new(memory: ProgramMemory, within: Range<Address>) -> Self {
        Self { memory, within, copier: None }
    }

    /// `None` if it cannot be stored.
    pub fn digest(&mut self, form: Form, object: Address) -> Option<u64> {
        let stored = form.store(self.memory, Some(object)).ok()?;
        self.of_value(form, form.ty().element()?, stored.address())
    }

    /// For one in a stored form. That is a new copy each time, and a hash table's copies may differ in order.
    fn of_inner(&mut self, form: Form, object: Address) -> Option<u64> {
        let Some((offset, element)) = as_vector(form.ty().element()?) else {
            return self.digest(form, object);
        };
        let stored = form.store(self.memory, Some(object)).ok()?;
        let (first, len) = vector::elements(&self.memory, stored.address() + offset);
        (0..len).step_by(element.size().max(1)).try_fold(0_u64, |sum, offset| {
            Some(sum.wrapping_add(self.of_value(form, element, first + offset)?))
        })
    }

    fn of_value(&mut self, form: Form, ty: Type, value: Address) -> Option<u64> {
        let graph = form.graph(self.memory, value);
        let mut copier = self.copier.take().unwrap_or_else(|| Box::new(Copier::new(graph)));
        if !copier.out.has_buffer() {
            copier.out.attach(Buffer::new(1024).ok()?);
        }
        (copier.graph, copier.state.forms.passed_over) = (graph, Some(Vec::new()));
        copier.restart(0).ok()?;
        let at = copier.out.reserve_block(ty.size(), ty.align()).ok()?;
        copier.run(Task::one(ty, at, value)).and_then(|()| copier.run_tasks(0)).ok()?;
        let mut hasher = self.hash(&mut copier);
        let inner = copier.state.forms.passed_over.take()?;
        copier.state.forms.release();
        self.copier = Some(copier);
        for (form, object) in inner {
            hasher.update(&self.of_inner(form, object)?.to_le_bytes());
        }
        Some(hasher.digest())
    }

    fn hash(&self, copier: &mut Copier) -> Xxh3 {
        let (mut hasher, used) = (Xxh3::new(), copier.out.used());
        let (words, bitmap) = copier.out.words_and_bitmap();
        for (chunk, &marks) in words.chunks_mut(64).zip(bitmap) {
            for index in ones(marks) {
                let is_offset = chunk[index] as usize <= used;
                if !is_offset && !self.within.contains(&Address(chunk[index] as usize)) {
                    chunk[index] = WORD as u64;
                }
            }
        }
        hasher.update(copier.out.bytes(Offset(header::SIZE), used - header::SIZE));
        copier.classes().each_word(|word| hasher.update(&word.to_le_bytes()));
        hasher
    }
}
