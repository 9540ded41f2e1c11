//! Objects whose type is known only at run time: polymorphic ones, and `shared_ptr`s' counts.
#![allow(unsafe_code)]

use super::{Pass, output::Task};
use crate::{
    base::{
        abi,
        address::{Address, Offset},
        error::{Code, Error, Result, TryGrow},
        os::modules,
    },
    types::{
        classes::{self, ClassId},
        tables::{Class, Type},
    },
};
use hpvm_format::{
    WORD,
    image::{self, Symbol, UsedType},
};
use rustc_hash::FxHashMap;

/// What a vtable pointer tells of its object.
#[derive(Clone, Copy)]
struct StoredSchema {
    class: Class,
    /// Of the subobject in the whole.
    offset: usize,
    /// `None` until a pointer of this class is written.
    symbol: Option<Symbol>,
}

#[derive(Clone, Copy)]
struct Control {
    at: Offset,
    /// Until one is met, the block counts an owner that is not in the snapshot.
    has_owner: bool,
}

#[derive(Default)]
pub struct Dynamic {
    known: FxHashMap<Address, StoredSchema>,
    indexes: FxHashMap<ClassId, u32>,
    controls: FxHashMap<Address, Control>,
    pub symbols: Vec<[u64; 2]>,
    pub classes: Vec<[u64; 2]>,
}

impl Dynamic {
    #[inline]
    pub fn clear(&mut self) {
        if !self.known.is_empty() || !self.symbols.is_empty() {
            self.known.clear();
            self.indexes.clear();
            self.controls.clear();
            self.symbols.clear();
            self.classes.clear();
        }
    }

    /// A class and its primary virtual base both write the slot that they share.
    #[inline]
    pub fn finish(&mut self) {
        if !self.symbols.is_empty() {
            self.symbols.sort_unstable();
            self.symbols.dedup();
        }
    }

    fn index_of(&mut self, id: ClassId, ty: UsedType) -> Result<u32> {
        let next = self.indexes.len() as u32;
        self.indexes.try_reserve(1)?;
        let index = *self.indexes.entry(id).or_insert(next);
        if index == next {
            self.classes.try_push(image::Class { id: id.0, ty }.words())?;
        }
        Ok(index)
    }

    fn add(&mut self, slot: Offset, symbol: Symbol) -> Result {
        self.symbols.try_push(Symbol { slot: slot.0, ..symbol }.words())
    }
}

impl Pass {
    /// `None` if what lies at `object` is no vtable pointer, as in freed memory.
    fn identify(&mut self, site: Type, object: Address) -> Result<Option<(Address, StoredSchema)>> {
        // SAFETY: the user's pointer to a polymorphic class leads here.
        let vtable: Address = unsafe { object.read() };
        if let Some(&known) = self.dynamic.known.get(&vtable) {
            return Ok(Some((vtable, known)));
        }
        let to_top = Address(vtable.0.wrapping_sub(2 * WORD));
        if !vtable.0.is_multiple_of(WORD)
            || modules::bytes_from(to_top).is_none_or(|room| room < 2 * WORD)
        {
            return Ok(None);
        }
        // SAFETY: the word lies in a loaded module.
        let offset = unsafe { to_top.read::<usize>() }.wrapping_neg();
        if offset > u32::MAX as usize {
            return Ok(None);
        }
        // SAFETY: the whole object starts there, with a vtable pointer.
        let first: Address = unsafe { Address(object.0 - offset).read() };
        let class = self.root.and_then(|root| classes::starting_with(first, root));
        let known = StoredSchema {
            class: class.ok_or_else(|| self.unknown_class(site, first))?,
            offset,
            symbol: None,
        };
        self.dynamic.known.try_reserve(1)?;
        self.dynamic.known.insert(vtable, known);
        Ok(Some((vtable, known)))
    }

    fn unknown_class(&self, site: Type, vtable: Address) -> Error {
        let class = modules::class_name(vtable)
            .map_or("a class without RTTI".into(), |name| format!("`{name}`"));
        Error::new(
            Code::UnknownClass,
            format!(
                "{} leads to an object of {class}, which no file has described; include \
                 hpvm_dclib.hpp in a file that has the class's definition, and run hetero-dc on it",
                self.path_to(site)
            ),
        )
    }

    /// The start and the type of the whole object that `object` is a polymorphic part of.
    pub(super) fn whole_object(
        &mut self,
        site: Type,
        object: Address,
    ) -> Result<Option<(Address, Type)>> {
        Ok(self.identify(site, object)?.map(|(_, known)| {
            self.out.align = self.out.align.max(known.class.root().align());
            (Address(object.0 - known.offset), known.class.root().ty())
        }))
    }

    /// At rest the slot is zero, and a table says what belongs there.
    pub fn copy_vtable_pointer(&mut self, Task { ty: site, at, from, .. }: Task) -> Result {
        let (vtable, known) = self.identify(site, from)?.ok_or_else(|| {
            let path = self.path_to(site);
            Error::new(
                Code::BadObject,
                format!("{path} is not a live object: it has no vtable; construct it first"),
            )
        })?;
        let symbol = match known.symbol {
            Some(symbol) => symbol,
            None => {
                let root = known.class.root();
                let class = self
                    .dynamic
                    .index_of(ClassId(root.fingerprint()), self.blocks.number(root.ty())?)?;
                let symbol =
                    Symbol { slot: 0, class, distance: (vtable - known.class.vtables()) as u32 };
                self.dynamic.known.insert(vtable, StoredSchema { symbol: Some(symbol), ..known });
                symbol
            }
        };
        self.out.store(at, 0);
        self.dynamic.add(at, symbol)
    }

    /// Each control block becomes one that counts the snapshot's own pointers and frees nothing.
    /// An object that only `weak_ptr`s reach stays alive.
    pub(super) fn copy_control(&mut self, Task { ty, at: slot, from, .. }: Task) -> Result {
        // SAFETY: the task names a pointer to a control block.
        let original: Address = unsafe { from.read() };
        if original.is_null() {
            return self.out.point(slot, Offset::NULL);
        }
        // libstdc++ has two 32-bit counts. libc++ has two of 64 bits, each one less.
        let is_libcxx = ty.is(abi::HPVM_DC_LIBCXX);
        let (weak_offset, weak_unit) = if is_libcxx { (2 * WORD, 1) } else { (WORD, 1 << 32) };
        let mut control = match self.dynamic.controls.get(&original) {
            Some(&control) => control,
            None => {
                // SAFETY: a control block has its count of owners after its vtable pointer.
                let is_alive =
                    unsafe { (original + WORD).read::<i32>() } + i32::from(is_libcxx) > 0;
                Control { at: self.add_control(is_libcxx, is_alive)?, has_owner: false }
            }
        };
        let (count, step) = match ty.kind() {
            abi::HPVM_DC_WEAK_COUNT => (control.at + weak_offset, weak_unit),
            _ => (control.at + WORD, usize::from(std::mem::replace(&mut control.has_owner, true))),
        };
        let counted = self.out.load(count).wrapping_add(step);
        self.out.store(count, counted);
        self.dynamic.controls.try_reserve(1)?;
        self.dynamic.controls.insert(original, control);
        self.out.point(slot, control.at)
    }

    fn add_control(&mut self, is_libcxx: bool, is_alive: bool) -> Result<Offset> {
        let at = self.out.reserve(4, WORD, WORD)?;
        let counts = match (is_libcxx, is_alive) {
            (false, true) => [1 << 32 | 1, 0],
            (false, false) | (true, true) => [0, 0],
            (true, false) => [usize::MAX, usize::MAX],
        };
        for (index, word) in [0, counts[0], counts[1], 0].into_iter().enumerate() {
            self.out.store(at + index * WORD, word);
        }
        let class = self.dynamic.index_of(ClassId::control(is_libcxx), UsedType::BYTES)?;
        self.dynamic.add(at, Symbol { slot: 0, class, distance: 0 })?;
        Ok(at)
    }
}
