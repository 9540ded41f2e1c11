//! Makes strings, sequences, sets and maps, in the reader's layout.

use super::{
    moves::Moved,
    nodes::{Place, lead, unsound},
    output::Room,
    state::{Run, Task},
};
use crate::{
    Result, WORD,
    containers::{
        self, Contents, Elements, Write, bit_vector,
        deque::{self, Chunks},
        path, range,
        ring::Ring,
        storage, string, vector,
    },
    migrate::conversion::{Collection, Keeper, Text},
    schema::{Container, Library, Shape},
};

/// Deeper containers' elements are converted from the worklist.
const MAX_DEPTH: usize = 16;

/// A stored collection's elements.
#[derive(Clone, Copy)]
enum Source {
    Array { first: usize, count: usize },
    Bits { first: usize, count: usize },
    Runs(Elements),
}

impl Source {
    fn count(&self) -> usize {
        match *self {
            Self::Array { count, .. } | Self::Bits { count, .. } => count,
            Self::Runs(all) => all.len(),
        }
    }
}

impl<'a, R: Room> Run<'a, R> {
    #[inline(always)]
    pub fn text(&mut self, own: &Text, from: usize, to: usize) -> Result {
        let (first, length) =
            own.old.map_or((0, 0), |old| string::text(self.image, old, from, own.unit));
        let bytes = self.stored(first, length.saturating_mul(own.unit))?;
        self.out.storage_align = own.align.max(WORD);
        if own.align > 1 {
            self.out.storage_align = self.storage_align((own.align, own.keeps_alignment), first);
        }
        let text = match own.is_path {
            true => path::make(self.out, to, bytes)?,
            false => string::make(self.out, own.new, to, (bytes, own.unit))?,
        };
        let is_inside = |old| first == from + string::short_text(old, own.unit);
        if self.keeps_storage && !own.old.is_none_or(is_inside) {
            let len = bytes.len() + own.unit;
            self.note(Moved {
                from: first,
                len,
                to: text,
                stride: own.unit,
                conversion: own.character,
                leads: (0, 0),
            })?;
        }
        Ok(())
    }

    /// For new storage whose stored elements start at `first`.
    #[inline]
    pub fn storage_align(&mut self, (align, is_kept): (usize, bool), first: usize) -> usize {
        self.out.align = self.out.align.max(align);
        align.max(if is_kept { self.alignment_of(first, storage::MAX_ALIGN) } else { WORD })
    }

    #[inline(always)]
    fn source(&self, own: &Collection, from: usize, count: Option<usize>) -> Result<Source> {
        let size = self.plan[own.element].old_size;
        Ok(match own.old {
            Keeper::Nothing => Source::Array { first: 0, count: 0 },
            Keeper::Array { count } => Source::Array { first: from, count },
            Keeper::Storage { pointer, size } => {
                let (first, count) = (
                    self.image.target(from + pointer),
                    size.map(|at| self.image.word(from + at)).or(count),
                );
                Source::Array { first, count: count.filter(|_| first != 0).unwrap_or(0) }
            }
            Keeper::Container {
                header, container: Container { shape: Shape::Vector, .. }, ..
            } => {
                let (first, len) = vector::elements(self.image, from + header);
                Source::Array { first, count: len.checked_div(size).ok_or_else(unsound)? }
            }
            Keeper::Container { header, container, .. } => {
                match containers::contents(
                    self.image,
                    self.plan.checker.schema(),
                    from + header,
                    container,
                ) {
                    Some(Contents::Elements(all)) => Source::Runs(all),
                    Some(Contents::Bits { first, count }) => Source::Bits { first, count },
                    _ => return Err(unsound()),
                }
            }
        })
    }

    #[inline(always)]
    pub fn collection(
        &mut self,
        own: &'a Collection,
        from: usize,
        to: usize,
        count: Option<usize>,
    ) -> Result {
        let source = self.source(own, from, count)?;
        let (
            Keeper::Container { header, container: Container { shape: Shape::Vector, .. }, .. },
            Source::Array { first, count },
        ) = (own.new, source)
        else {
            return self.any_collection(own, source, from, to);
        };
        if count == 0 {
            return vector::link(self.out, to + header, 0, 0);
        }
        let size = self.plan[own.element].new_size;
        let at = self.reserve_array(own, first, count.saturating_mul(size), 1)?;
        vector::link(self.out, to + header, at, count * size)?;
        self.elements(own, (first, count, 0), Place { first: at, stride: size, lead: 0 })
    }

    /// For `len` bytes of elements, whose stored ones start at `first`.
    #[inline(always)]
    fn reserve_array(
        &mut self,
        own: &Collection,
        first: usize,
        len: usize,
        least: usize,
    ) -> Result<usize> {
        let element = &self.plan[own.element];
        // Other objects may lie in bytes.
        let is_kept = own.keeps_alignment || (self.keeps_storage && element.new_size == 1);
        let align = self.storage_align((own.align.max(element.align), is_kept), first);
        self.out.reserve_at_multiple(len, align.max(least))
    }

    /// Converts stored elements that lie side by side, or one in a node that starts `lead` bytes before it.
    #[inline(always)]
    fn elements(
        &mut self,
        own: &Collection,
        (from, count, lead): (usize, usize, usize),
        place: Place,
    ) -> Result {
        let (conversion, Place { first: to, stride, .. }) = (own.element, place);
        if self.keeps_storage {
            let (len, leads) =
                (count * self.plan[conversion].old_size, (lead as u32, place.lead as u32));
            let moved = Moved { from, len, to, stride, conversion, leads };
            match own.old {
                Keeper::Array { .. } => self.note_array(moved)?,
                _ if self.keeps_chunks(own) => {}
                _ => self.note(moved)?,
            }
        }
        self.convert_owned(Task { conversion, from, to, count, stride, ends: (0, 0) })
    }

    #[inline(always)]
    pub fn convert_owned(&mut self, task: Task) -> Result {
        if self.depth == MAX_DEPTH {
            self.agenda.tasks.try_reserve(1)?;
            self.agenda.tasks.push_front(task);
            return Ok(());
        }
        self.depth += 1;
        let outcome = self.convert_all(task);
        self.depth -= 1;
        outcome
    }

    /// Whether it is a deque whose iterators can be kept, since its chunks stay as they are.
    #[inline]
    fn keeps_chunks(&self, own: &Collection) -> bool {
        let (Keeper::Container { container: old, .. }, Keeper::Container { container: new, .. }) =
            (own.old, own.new)
        else {
            return false;
        };
        let element = &self.plan[own.element];
        (old.shape, new.shape, old.library, element.old_size)
            == (Shape::Deque, Shape::Deque, new.library, element.new_size)
    }

    #[inline(never)]
    fn any_collection(
        &mut self,
        own: &'a Collection,
        source: Source,
        from: usize,
        to: usize,
    ) -> Result {
        let (count, size) = (source.count(), self.plan[own.element].new_size);
        let old_lead = match own.old {
            Keeper::Container { container, .. } => {
                lead(container, &self.plan.checker.schema()[container.element])
            }
            _ => 0,
        };
        let first = match source {
            Source::Array { first, .. } | Source::Bits { first, .. } => first,
            Source::Runs(mut all) => all.next_run(self.image).map_or(0, |run| run.first - old_lead),
        };
        let len = count.saturating_mul(size);
        let mut array = |this: &mut Self, len, least| {
            if len == 0 { Ok(0) } else { this.reserve_array(own, first, len, least) }
        };
        let side_by_side = |first| Place { first, stride: size, lead: 0 };
        let place = match own.new {
            Keeper::Storage { pointer, size } => {
                // glibc takes the word before it for a size, if the program tries to free it.
                (len > 0).then(|| self.out.reserve(WORD, WORD)).transpose()?;
                let at = array(self, len, storage::alignment(len.max(1)))?;
                size.into_iter().for_each(|offset| self.out.store(to + offset, count));
                self.out.point(to + pointer, at).map(|()| side_by_side(at))?
            }
            Keeper::Container { header, container, load_factor } => {
                match (container.shape, to + header) {
                    (Shape::Vector, header) => {
                        let at = array(self, len, 1)?;
                        vector::link(self.out, header, at, len).map(|()| side_by_side(at))?
                    }
                    (Shape::Range, header) => {
                        let at = array(self, len, 1)?;
                        range::link(self.out, header, at, len).map(|()| side_by_side(at))?
                    }
                    (Shape::Ring, header) => {
                        let ring = self.stored_ring(own, from)?.resized(size);
                        let at = array(self, ring.room, 1)?;
                        ring.link(self.out, header, at).map(|()| side_by_side(at))?
                    }
                    (Shape::BitVector, header) => {
                        let at = array(self, bit_vector::storage_len(count), 1)?;
                        bit_vector::link(self.out, container.library, header, (at, count))?;
                        return self.bits(source, at);
                    }
                    (Shape::Deque, header) => side_by_side(self.deque(
                        own,
                        (container.library, header),
                        (from, len),
                        &mut array,
                    )?),
                    (_, header) => self.nodes(
                        own,
                        count,
                        (container, header, load_factor.map(|at| to + at)),
                        (from, first),
                    )?,
                }
            }
            Keeper::Array { .. } | Keeper::Nothing => return Err(unsound()),
        };
        match source {
            Source::Array { count: 0, .. } => Ok(()),
            Source::Array { first, count } => self.elements(own, (first, count, 0), place),
            Source::Bits { first, count } => {
                for (index, byte) in (0..count)
                    .zip(self.stored(first, count.div_ceil(8))?.iter().flat_map(|&byte| [byte; 8]))
                {
                    self.out
                        .store_byte(place.first + index * place.stride, byte >> (index % 8) & 1);
                }
                Ok(())
            }
            Source::Runs(mut all) => {
                while !all.is_empty() {
                    let place =
                        Place { first: place.first + (count - all.len()) * place.stride, ..place };
                    let run = all.next_run(self.image).ok_or_else(unsound)?;
                    self.elements(own, (run.first, run.count, old_lead), place)?;
                }
                Ok(())
            }
        }
    }

    fn stored_ring(&self, own: &Collection, from: usize) -> Result<Ring<usize>> {
        let Keeper::Container { header, .. } = own.old else { return Ok(Ring::empty(1)) };
        Ring::read(self.image, from + header, self.plan[own.element].old_size).ok_or_else(unsound)
    }

    /// Fills the words of a `vector<bool>`.
    fn bits(&mut self, source: Source, to: usize) -> Result {
        let mut rest = match source {
            Source::Bits { count: 0, .. } => return Ok(()),
            Source::Bits { first, count } => {
                let (len, conversion) = (bit_vector::storage_len(count), self.plan.blocks[0]);
                let bytes = self.stored(first, len)?;
                containers::Fill::store_bytes(self.out, to, bytes);
                let moved = Moved { from: first, len, to, stride: 1, conversion, leads: (0, 0) };
                return if self.keeps_storage { self.note(moved) } else { Ok(()) };
            }
            other => other,
        };
        let mut index = 0;
        while rest.count() > 0 {
            let (first, count) = match &mut rest {
                Source::Runs(all) => all
                    .next_run(self.image)
                    .map(|run| (run.first, run.count))
                    .ok_or_else(unsound)?,
                Source::Array { first, count } | Source::Bits { first, count } => {
                    (*first, std::mem::take(count))
                }
            };
            for &flag in self.stored(first, count)? {
                self.out.set_bits(to + index / 8, u128::from(flag & 1) << (index % 8), 1);
                index += 1;
            }
        }
        Ok(())
    }

    /// Links one with `len` bytes of elements, and gives the first one's place.
    fn deque(
        &mut self,
        own: &Collection,
        (library, header): (Library, usize),
        (from, len): (usize, usize),
        array: &mut impl FnMut(&mut Self, usize, usize) -> Result<usize>,
    ) -> Result<usize> {
        let size = self.plan[own.element].new_size;
        let stored = match own.old {
            Keeper::Container { header, .. } if self.keeps_chunks(own) => {
                Chunks::read(self.image, library, from + header, size)
            }
            _ => None,
        };
        let stored = stored.filter(|own| own.map_entry != 0);
        if len == 0 && stored.is_none() && !deque::always_has_map(library) {
            return deque::link_without_map(self.out, header).map(|()| 0);
        }
        let (phase, chunk_len) =
            (stored.map_or(0, |own| own.phase), deque::chunk_len(library, size));
        let count =
            Chunks { map_entry: 0, chunk_len, phase, len: len.min(crate::header::MAX_SIZE) }
                .count();
        let (first, map) =
            (array(self, count * chunk_len, 1)?, self.out.reserve(count * WORD, WORD)?);
        Chunks { map_entry: map, chunk_len, phase, len }.link(
            self.out,
            library,
            (header, first),
            size,
        )?;
        if let Some(Chunks { map_entry, .. }) = stored.filter(|_| self.keeps_storage) {
            let (chunks, leads) = (self.image.target(map_entry), (0, 0));
            self.note(Moved {
                from: chunks,
                len: count * chunk_len,
                to: first,
                stride: size,
                conversion: own.element,
                leads,
            })?;
            self.note(Moved {
                from: map_entry,
                len: count * WORD,
                to: map,
                stride: 1,
                conversion: self.plan.blocks[0],
                leads,
            })?;
        }
        Ok(first + phase)
    }
}
