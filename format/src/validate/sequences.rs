//! The containers whose elements lie in arrays.

use super::{
    survey::Part,
    walk::{Owner, Task, Walk},
};
use crate::{
    Result, WORD,
    schema::{Container, Kind, Library, Shape, TypeId},
};

const BAD_SIZES: &str = "has sizes and pointers that do not agree";
const PATH_COMPONENT: usize = 48;

impl Walk<'_> {
    pub fn container(&mut self, own: Owner, container: Container) -> Result {
        let (element, is_gnu) = (container.element, container.library == Library::Gnu);
        let (size, align) = (self.schema[element].size, self.schema[element].align);
        match container.shape {
            Shape::Unique => self.unique(own, element),
            Shape::Vector => self.vector(own, element, size, align),
            Shape::Range => self.range(own, element),
            Shape::BitVector => self.bit_vector(own, is_gnu),
            Shape::String if is_gnu => self.gnu_string(own, element, size).map(drop),
            Shape::String => self.llvm_string(own, element, size),
            Shape::Deque if is_gnu => self.gnu_deque(own, element),
            Shape::Deque => self.llvm_deque(own, element),
            Shape::Path => self.path(own, element),
            Shape::List => self.list(own, container),
            Shape::ForwardList => self.forward_list(own, container),
            Shape::Tree { .. } => self.tree(own, container),
            Shape::Hash { key_size, hashes, has_runs } => {
                self.hash_table(own, container, key_size, hashes)?;
                if has_runs && !is_gnu { self.check_runs(own, container, key_size) } else { Ok(()) }
            }
        }
    }

    /// Notes a slot that points just past its region, if it does.
    #[inline(always)]
    fn note_end(&mut self, slot: usize, is_end: bool) {
        if is_end {
            self.survey.ends.insert(slot);
        }
    }

    #[inline(always)]
    pub fn unique(&mut self, own: Owner, element: TypeId) -> Result {
        match self.pointer(own.at)? {
            0 => Ok(()),
            at => self.own_array(own, Task { ty: element, at, count: 1 }, 1),
        }
    }

    #[inline(always)]
    pub fn vector(&mut self, own: Owner, element: TypeId, size: usize, align: usize) -> Result {
        let [first, end, room_end] = self.pointers(own.at)?;
        if first | end | room_end == 0 {
            return Ok(());
        }
        let (len, room) = (end.wrapping_sub(first), room_end.wrapping_sub(first));
        self.claim(own.at, first, room, align)?;
        let elements = |len: usize| match size.is_power_of_two() {
            true => Some(len >> size.trailing_zeros()).filter(|_| len & (size - 1) == 0),
            false => len.checked_div(size).filter(|count| count * size == len),
        };
        let count =
            elements(len).filter(|_| len == room || (len < room && elements(room).is_some()));
        let count = count.ok_or_else(|| self.fault(own.at, BAD_SIZES))?;
        self.note_end(own.at + WORD, len == room);
        self.note_end(own.at + 2 * WORD, true);
        self.own(own, Part::Elements, (first, room), Some(Task { ty: element, at: first, count }))
    }

    fn range(&mut self, own: Owner, element: TypeId) -> Result {
        let [at, end] = self.pointers(own.at)?;
        let (len, size) = (end.wrapping_sub(at), self.schema[element].size);
        if at | end == 0 {
            return Ok(());
        }
        let count = len.checked_div(size).filter(|count| count * size == len);
        let count = count.ok_or_else(|| self.fault(own.at, BAD_SIZES))?;
        self.note_end(own.at + WORD, true);
        self.own_array(own, Task { ty: element, at, count }, 1)
    }

    pub fn storage(&mut self, own: Owner, element: TypeId, count: usize) -> Result {
        let (at, len) = (self.pointer(own.at)?, count.saturating_mul(self.schema[element].size));
        match (at, len) {
            (0, 0) => Ok(()),
            (_, 0) => Err(self.fault(own.at, BAD_SIZES)),
            _ if at & ((1 << len.ilog2()).clamp(16, 64) - 1) != 0 => {
                Err(self.fault(own.at, "has storage that is misaligned for vector instructions"))
            }
            _ => self.own_array(own, Task { ty: element, at, count }, 1),
        }
    }

    fn bit_vector(&mut self, own: Owner, is_gnu: bool) -> Result {
        let first = self.pointer(own.at)?;
        let (bits, len) = if is_gnu {
            let (last, end) = (self.pointer(own.at + 16)?, self.pointer(own.at + 32)?);
            let [first_bit, last_bit] =
                [8, 24].map(|offset| self.image.integer(own.at + offset, 4, false) as usize);
            let full = last.wrapping_sub(first);
            self.note_end(own.at + 16, last == end);
            self.note_end(own.at + 32, true);
            let is_sound = first_bit == 0 && last_bit < 64 && full.is_multiple_of(WORD);
            (
                if is_sound { full.saturating_mul(8).saturating_add(last_bit) } else { usize::MAX },
                end.wrapping_sub(first),
            )
        } else {
            (self.image.word(own.at + 8), self.image.word(own.at + 16).saturating_mul(WORD))
        };
        if first | bits | len == 0 {
            return Ok(());
        }
        self.claim(own.at, first, len, WORD)?;
        if bits > len * 8 || !len.is_multiple_of(WORD) {
            return Err(self.fault(own.at, BAD_SIZES));
        }
        self.own(own, Part::Index, (first, len), None)
    }

    /// Gives where its text is, and its length.
    #[inline(always)]
    pub fn gnu_string(
        &mut self,
        own: Owner,
        character: TypeId,
        size: usize,
    ) -> Result<(usize, usize)> {
        let (text, length) = (self.pointer(own.at)?, self.image.word(own.at + WORD));
        if text != own.at + 16 {
            let room = self.image.word(own.at + 16).saturating_add(1);
            self.long_text(own, Task { ty: character, at: text, count: length }, room, size)?;
        } else if length >= 16 >> size.trailing_zeros() {
            return Err(self.fault(own.at, BAD_SIZES));
        }
        self.check_terminator(own.at, text + length * size, size).map(|()| (text, length))
    }

    /// Where it says that its text is, and its length.
    pub fn llvm_text(&self, at: usize, size: usize) -> (usize, usize) {
        match self.image.word(at) {
            first if first & 1 == 0 => (at + size, (first & 0xff) / 2),
            _ => (self.image.target(at + 16), self.image.word(at + WORD)),
        }
    }

    fn llvm_string(&mut self, own: Owner, character: TypeId, size: usize) -> Result {
        let (first, (text, length)) = (self.image.word(own.at), self.llvm_text(own.at, size));
        if first & 1 != 0 {
            self.pointer(own.at + 16)?;
            self.long_text(own, Task { ty: character, at: text, count: length }, first & !1, size)?;
        } else if length >= 23 / size {
            return Err(self.fault(own.at, BAD_SIZES));
        }
        self.check_terminator(own.at, text + length * size, size)
    }

    /// `room` counts the terminator.
    #[inline(always)]
    fn long_text(&mut self, own: Owner, text: Task, room: usize, size: usize) -> Result {
        let len = room.saturating_mul(size);
        self.claim(own.at, text.at, len, WORD)?;
        // The libraries take a long string to have more room than a short one.
        if text.count >= room || len <= 16 {
            return Err(self.fault(own.at, BAD_SIZES));
        }
        self.own(own, Part::Elements, (text.at, len), Some(text))
    }

    #[inline(always)]
    fn check_terminator(&self, string: usize, at: usize, size: usize) -> Result {
        if self.image.integer(at, size, false) == 0 {
            Ok(())
        } else {
            Err(self.fault(string, "has no terminator"))
        }
    }

    /// Claims a map of `chunks` chunks that lie side by side, and gives the first. The elements
    /// take up `live` of their bytes.
    fn chunks(
        &mut self,
        own: Owner,
        element: TypeId,
        (map, chunks): (usize, usize),
        chunk_len: usize,
        live: std::ops::Range<usize>,
    ) -> Result<usize> {
        let (size, align) = (self.schema[element].size, self.schema[element].align);
        self.claim(own.at, map, chunks.saturating_mul(WORD), WORD)?;
        self.own(own, Part::Index, (map, chunks * WORD), None)?;
        let (first, len) = (self.image.target(map), chunks.saturating_mul(chunk_len));
        self.claim(own.at, first, len, align)?;
        // The end lies in a chunk, even if that has no element.
        let is_sound = live.start <= live.end
            && live.end < len
            && live.start.is_multiple_of(size)
            && live.end.is_multiple_of(size);
        for (index, start) in (0..len).step_by(chunk_len).enumerate() {
            if !is_sound || self.pointer(map + index * WORD)? != first + start {
                return Err(self.fault(own.at, BAD_SIZES));
            }
            let [from, to] = [live.start, live.end].map(|at| at.clamp(start, start + chunk_len));
            let elements = Task { ty: element, at: first + from, count: (to - from) / size };
            self.own(own, Part::Elements, (first + start, chunk_len), Some(elements))?;
        }
        Ok(first)
    }

    fn gnu_deque(&mut self, own: Owner, element: TypeId) -> Result {
        let size = self.schema[element].size;
        let chunk_len = (512 / size.max(1)).max(1) * size;
        let (map, chunks) = (self.pointer(own.at)?, self.image.word(own.at + WORD));
        let [start, finish]: [[usize; 4]; 2] =
            [self.pointers(own.at + 16)?, self.pointers(own.at + 48)?];
        let live = start[0].wrapping_sub(start[1])..finish[0].wrapping_sub(start[1]);
        let first = self.chunks(own, element, (map, chunks), chunk_len, live)?;
        for ([current, rest @ ..], slot, index) in
            [(start, own.at + 16, 0), (finish, own.at + 48, chunks - 1)]
        {
            let chunk = first + index * chunk_len;
            if rest != [chunk, chunk + chunk_len, map + index * WORD]
                || current.wrapping_sub(chunk) >= chunk_len
            {
                return Err(self.fault(own.at, BAD_SIZES));
            }
            self.note_end(slot + 2 * WORD, true);
        }
        Ok(())
    }

    fn llvm_deque(&mut self, own: Owner, element: TypeId) -> Result {
        let size = self.schema[element].size;
        let chunk_len = if size < 256 { 4096 / size.max(1) } else { 16 } * size;
        let [map, begin, end, room_end] = self.pointers(own.at)?;
        let (start, count) = (self.image.word(own.at + 32), self.image.word(own.at + 40));
        if map | begin | end | room_end | start | count == 0 {
            return Ok(());
        }
        let len = end.wrapping_sub(map);
        if (begin, room_end) != (map, end) || !len.is_multiple_of(WORD) {
            return Err(self.fault(own.at, BAD_SIZES));
        }
        [16, 24].into_iter().for_each(|offset| self.note_end(own.at + offset, true));
        let live = start.saturating_mul(size)..start.saturating_add(count).saturating_mul(size);
        self.chunks(own, element, (map, len / WORD), chunk_len, live).map(drop)
    }

    /// A string, and a word whose low two bits are zero if it leads to the components.
    fn path(&mut self, own: Owner, string: TypeId) -> Result {
        let mut links = self.schema[string].links().into_iter();
        let core = links.next().map(|&core| (core, &self.schema[core].kind));
        let Some((ty, &Kind::Container(Container { shape: Shape::String, element, .. }))) = core
        else {
            return Err(self.fault(own.at, "is a path without a string"));
        };
        if self.schema[element].size != 1 {
            return Err(self.fault(own.at, "is a path without a string"));
        }
        let (text, length) = self.gnu_string(Owner { ty, ..own }, element, 1)?;
        match self.image.word(own.at + 32) {
            1..=3 => return Ok(()),
            0 if length == 0 => return Ok(()),
            _ => {}
        }
        let list = self.pointer(own.at + 32)?;
        let counts = self.image.word(list.min(self.image.objects_end()));
        let (count, capacity) = (counts as u32 as usize, counts >> 32);
        let len = WORD + capacity * PATH_COMPONENT;
        self.claim(own.at, list, len, WORD)?;
        self.own(own, Part::Index, (list, len), None)?;
        let mut is_sound =
            (1..=capacity).contains(&count) && capacity <= i32::MAX as usize && length > 0;
        let mut next = 0;
        for at in (0..count.min(capacity)).map(|index| list + WORD + index * PATH_COMPONENT) {
            let (name, name_length) = self.gnu_string(Owner { at, ty }, element, 1)?;
            let (position, bytes) = (self.image.word(at + 40), self.image.bytes);
            is_sound &= matches!(self.image.word(at + 32), 1..=3)
                && (next..=length).contains(&position)
                && bytes[text + position..text + length]
                    .starts_with(&bytes[name..name + name_length]);
            next = position.saturating_add(name_length);
        }
        if is_sound {
            Ok(())
        } else {
            Err(self.fault(own.at, "has components that are not parts of its text"))
        }
    }
}
