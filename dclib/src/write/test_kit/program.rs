//! Builds the tests' objects, and starts and ends their snapshots.

use super::types::Name;
use crate::{
    base::{
        address::{Address, Offset},
        buffer::Buffer,
        program::ProgramMemoryMut,
    },
    heap::{self, Contents, DEFAULT_ALIGN},
    types::{graph::Graph, stored::StoredSchema},
    write::copy::{Copier, RootObject},
};
use hpvm_format::{WORD, image::Image, validate::Trust};

/// Owns the objects that it makes. A test gives it only their addresses.
pub struct Program {
    pub memory: ProgramMemoryMut,
    untracked: Vec<Vec<usize>>,
    tracked: Vec<Address>,
}

impl Program {
    pub fn new() -> Self {
        // SAFETY: the tests build true graphs, out of memory that lives as long as `self`.
        let memory = unsafe { ProgramMemoryMut::new() };
        Self { memory, untracked: Vec::new(), tracked: Vec::new() }
    }

    /// These words, outside the tracked heap. Nothing else starts where they end.
    pub fn untracked(&mut self, words: &[usize]) -> Address {
        let mut own = [words, &[0]].concat();
        let start = Address::of(own.as_mut_ptr());
        self.untracked.push(own);
        start
    }

    /// These words, in a block from `hpvm_malloc`.
    pub fn tracked(&mut self, words: &[usize]) -> Address {
        let (len, contents) = (words.len() * WORD, Contents::Untyped { align: DEFAULT_ALIGN });
        let start = heap::allocate(len, DEFAULT_ALIGN, contents, false).unwrap();
        self.tracked.push(start);
        self.memory.bytes_mut(start, len).copy_from_slice(bytemuck::cast_slice(words));
        start
    }

    /// The header of a vector that has these words as its elements.
    pub fn vector(&mut self, words: &[usize]) -> [usize; 3] {
        let Address(first) = self.untracked(words);
        [first, first + words.len() * WORD, first + words.len() * WORD]
    }

    /// A `Tree` whose values are 1 to `count`, level by level.
    pub fn tree(&mut self, count: usize) -> Address {
        let mut nodes = vec![0; count + 1];
        for value in (1..=count).rev() {
            let child = |index: usize| nodes.get(index).copied().unwrap_or(0);
            nodes[value] = self.untracked(&[value, child(2 * value), child(2 * value + 1)]).0;
        }
        Address(nodes[1])
    }

    pub fn graph(&self, root: Name, object: Address) -> Graph {
        // SAFETY: as in `new`.
        unsafe { Graph::new(object, root.root()) }
    }

    /// At the start of a traversal.
    pub fn copier(&self, root: Name, object: Address) -> Box<Copier> {
        let mut copier = Box::new(Copier::new(self.graph(root, object)));
        copier.out.attach(Buffer::new(1024).unwrap());
        copier.restart(root.root().aliased()).unwrap();
        copier
    }

    /// After the copy step, with the root's offset.
    pub fn copied(&self, root: Name, object: Address) -> (Box<Copier>, Offset) {
        let mut copier = self.copier(root, object);
        let at = RootObject::find(&mut copier).unwrap().copy(&mut copier).unwrap();
        copier.run_tasks(0).unwrap();
        (copier, at)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the test is over.
        self.tracked.iter().for_each(|&block| unsafe { heap::free(block) }.unwrap());
    }
}

/// Ends the snapshot, which must be valid, and gives its bytes.
pub fn finished(copier: &mut Copier, root_at: Offset) -> Vec<u8> {
    copier.finish(root_at, 0).unwrap();
    validate(&copier.out.detach().unwrap())
}

/// The bytes of a snapshot, which must be valid.
pub fn validate(buffer: &Buffer) -> Vec<u8> {
    let image = Image::new(buffer.as_bytes()).unwrap();
    StoredSchema::of(&image).unwrap().checker.validate(&image, Trust::Own).unwrap();
    image.bytes.to_vec()
}
