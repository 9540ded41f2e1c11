//! Reads the stored snapshots, whose values are in `tests/support/zoo.hpp` and `tests/storage`.

use super::view::{Seen, View};
use super::*;
use crate::{
    Result, golden,
    header::{self, Header},
    image::Image,
    schema::{self, Description, Kind, Role, TypeId},
};
use std::collections::{HashSet, VecDeque};

const ZOOS: [&str; 2] = ["zoo-libstdc++", "zoo-libc++"];

struct Explorer<'a> {
    snapshot: &'a Snapshot<'a>,
    reader: Reader<'a>,
}

fn explore<T>(bytes: &[u8], test: impl FnOnce(&mut Explorer) -> T) -> Result<T> {
    let image = Image::new(bytes)?;
    let types = types_of(&image)?;
    let snapshot = Snapshot::new(&image, &types);
    Ok(test(&mut Explorer { snapshot: &snapshot, reader: Reader::new(&snapshot) }))
}

impl<'a> Explorer<'a> {
    fn target(&self, value: &Value) -> Option<Object> {
        match *value {
            Value::Owned(object) => Some(object),
            Value::Pointer(Pointer {
                role: Role::Node(_) | Role::Position | Role::End, ..
            }) => None,
            Value::Pointer(Pointer { slot, target, role, .. }) => {
                match self.snapshot.pointee(slot, role) {
                    Pointee::At(at) => Some(self.snapshot.object_at(target?, at)),
                    Pointee::Null | Pointee::Untracked(_) => None,
                }
            }
            _ => None,
        }
    }

    /// The first `limit` fields or elements.
    fn parts(&mut self, value: &Value<'a>, limit: usize) -> Result<Vec<Value<'a>>> {
        let (snapshot, reader) = (self.snapshot, &mut self.reader);
        match *value {
            Value::Record(ref record) => {
                let fields = record.fields().iter().take(limit);
                fields.map(|field| Ok(reader.field(record, field)?.value)).collect()
            }
            Value::Array(array) => (0..array.len.min(limit))
                .map(|index| reader.read(snapshot.element(array, index)))
                .collect(),
            Value::Elements(mut elements) => {
                let objects = std::iter::from_fn(|| elements.next(snapshot).transpose());
                objects.take(limit).map(|object| reader.read(object?)).collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    /// `path` has names, indexes, and `*` for a pointer's target.
    fn get(&mut self, path: &str) -> Value<'a> {
        let root = self.reader.read(self.snapshot.root()).unwrap();
        path.split('.').fold(root, |value, step| {
            let index = match &value {
                _ if step == "*" => return self.reader.read(self.target(&value).unwrap()).unwrap(),
                Value::Record(record) => {
                    record.fields().iter().position(|field| field.name == FieldName::Declared(step))
                }
                _ => step.parse().ok(),
            };
            let index = index.unwrap_or_else(|| panic!("{path} has no {step}"));
            self.parts(&value, index + 1).unwrap().swap_remove(index)
        })
    }

    fn object(&mut self, pointer: &str) -> Object {
        let pointer = self.get(pointer);
        self.target(&pointer).unwrap()
    }

    fn show(&mut self, value: &Value<'a>) -> String {
        match value {
            Value::Null => "null".into(),
            Value::Number { number, .. } => match number {
                Number::Bool(value) => value.to_string(),
                Number::Signed(value) => value.to_string(),
                Number::Unsigned(value) => value.to_string(),
                Number::Single(value) => value.to_string(),
                Number::Double(value) => value.to_string(),
            },
            Value::Text(text) => text.characters().map(|c| c.unwrap()).collect(),
            Value::Pointer(_) | Value::Owned(_) => "->".into(),
            _ => {
                let parts = self.parts(value, usize::MAX).unwrap();
                format!("[{}]", Vec::from_iter(parts.iter().map(|part| self.show(part))).join(" "))
            }
        }
    }

    /// Reads what the root reaches, within a limit on steps. Gives how many values and errors it met.
    fn read_all(&mut self) -> (usize, usize) {
        let (mut values, mut errors, mut met) = (0, 0, HashSet::new());
        let mut stack = vec![self.reader.read(self.snapshot.root()).map(|root| vec![root])];
        while let Some(next) = stack.pop().filter(|_| self.reader.steps() < 20_000) {
            errors += usize::from(next.is_err());
            for value in next.unwrap_or_default() {
                values += 1;
                match &value {
                    Value::Text(text) => assert!(text.truncated(3).characters().count() <= 3),
                    Value::Bits(bits) => {
                        assert_eq!(bits.get(bits.len().wrapping_sub(1)).is_none(), bits.is_empty())
                    }
                    _ => {}
                }
                stack.push(match self.target(&value).filter(|own| met.insert((own.at, own.ty))) {
                    Some(target) => self.reader.read(target).map(|target| vec![target]),
                    None => self.parts(&value, 1000),
                });
            }
        }
        self.view_all();
        (values, errors)
    }

    /// The same for a scripting language, which may rely on a grid's numbers being there.
    fn view_all(&self) {
        let (snapshot, mut view) = (self.snapshot, View::new(self.snapshot));
        let mut pending = VecDeque::from([view.see(snapshot.root())]);
        for _ in 0..400 {
            match pending.pop_front().and_then(Result::ok).map(|own| own.seen) {
                Some(Seen::Record(record) | Seen::Tuple(record)) => {
                    view::outline(&mut view.reader, record.object().ty);
                    view::base_most(snapshot.schema(), record.object().ty);
                    pending.extend(record.fields().iter().map(|field| view.field(&record, field)));
                }
                Some(Seen::List(mut list)) => {
                    view::outline(&mut view.reader, list.elements.element_type());
                    pending.extend(
                        list.elements.next(snapshot).ok().flatten().map(|own| view.see(own)),
                    );
                }
                Some(Seen::Grid(grid)) if grid.axes.iter().all(|axis| axis.len > 0) => {
                    let last: usize =
                        grid.axes.iter().map(|axis| (axis.len - 1) * axis.stride).sum();
                    assert!(snapshot.bytes(grid.at + last, grid.scalar.size).is_some());
                }
                _ => {}
            }
        }
    }
}

#[test]
fn each_kind_has_its_value_under_both_libraries() {
    let expected = [
        ("keepers.1.name", "the second keeper of the zoo"),
        ("keepers.0.next.*.name", "visitor"),
        ("in_arena.*.name", "arena"),
        ("tag.keeper.*.name", "the second keeper of the zoo"),
        ("animals.0.*.leaps", "[1 2 3]"),
        ("animals.0.*.joey.*", "[true]"),
        ("tree.*.left.*", "[2 null null]"),
        ("cage.*.itself.*.label", "north"),
        ("weights", "[[a [1.5]] [b []] [c [2.5 3.5]] [d [4]]]"),
        ("ages", "[3 3 5 8 13]"),
        ("tour", "[gate pond the house of the nocturnal animals]"),
        ("queue", "[4 5]"),
        ("signs", "[in this way to the way out]"),
        ("motto", "every animal has its keeper"),
        ("year", "null"),
        ("notes", "[[true] [note] [[6]]]"),
        ("plan", "/maps/of the zoo, north and south/plan.png"),
        ("feeds", "[[1 0 -> 0 ->] [0 5 250 2 ->]]"),
        ("log.*", "[3 [0 0 0]]"),
        ("census", "[[9 8] []]"),
        ("lock", "[]"),
    ];
    for name in ZOOS {
        explore(&golden::bytes(name), |zoo| {
            for (path, shown) in expected {
                let value = zoo.get(path);
                assert_eq!(zoo.show(&value), shown, "{name}: {path}");
            }
            let Value::Elements(by_name) = zoo.get("by_name") else { panic!() };
            let Value::Elements(prices) = zoo.get("prices") else { panic!() };
            assert_eq!(
                [by_name, prices].map(|own| (own.len(), own.is_map())),
                [(3, true), (2, false)]
            );
            let Value::Bits(bits) = zoo.get("is_open") else { panic!() };
            assert_eq!((bits.len(), bits.get(69), bits.get(70)), (70, Some(true), None));
            let Value::Pointer(view) = zoo.get("short_motto") else { panic!() };
            assert_eq!((view.is_string, view.count), (true, Some(6)));
        })
        .unwrap();
    }
}

#[test]
fn an_object_has_one_place_and_its_dynamic_type_by_any_pointer() {
    for name in ZOOS {
        explore(&golden::bytes(name), |zoo| {
            let (otter, kangaroo) = (zoo.object("animals.1"), zoo.object("animals.0"));
            assert_eq!(zoo.snapshot.schema().name(otter.ty), "zoo::Otter");
            assert_eq!(zoo.object("keepers.0.favourite"), otter);
            assert_eq!(zoo.object("cage"), zoo.object("same_cage"));

            // No pointer of the zoo's leads to a base that lies further into its object.
            let (image, schema) = (zoo.snapshot.image(), zoo.snapshot.schema());
            let base = schema.ids().find(|&id| schema[id].name == "zoo::Named").unwrap();
            for whole in [otter, kangaroo] {
                let slots = image.symbols().map(|symbol| symbol.slot);
                let own =
                    Vec::from_iter(slots.filter(|slot| (whole.at..whole.room_end).contains(slot)));
                assert!(own.len() > 1);
                assert!(own.iter().all(|&slot| zoo.snapshot.object_at(base, slot) == whole));
            }
        })
        .unwrap();
    }
}

#[test]
fn a_plain_array_is_a_slice_of_the_snapshot() {
    let bytes = golden::bytes("matrices");
    explore(&bytes, |matrices| {
        let Value::Elements(mut dense) = matrices.get("dense.data") else { panic!() };
        let all = dense.next_array(matrices.snapshot).unwrap().unwrap();
        let slice = matrices.snapshot.bytes_of(all).unwrap();
        assert_eq!(slice, [1.0, 0.0, 0.0, 1.0, 0.0, 0.0].map(f64::to_le_bytes).as_flattened());
        assert!(bytes.as_ptr_range().contains(&slice.as_ptr()) && dense.is_empty());
    })
    .unwrap();
}

#[test]
fn a_container_is_opened_without_reading_its_elements() {
    explore(&golden::bytes("names"), |names| {
        let Value::Elements(all) = names.get("names") else { panic!() };
        assert!(all.len() == 2050 && names.reader.steps() < 20);
    })
    .unwrap();
}

#[test]
fn regions_know_an_iterators_element_and_its_owner() {
    for name in ZOOS {
        explore(&golden::bytes(name), |zoo| {
            let (snapshot, regions) = (zoo.snapshot, Regions::new(zoo.snapshot).unwrap());
            let Value::Pointer(Pointer { slot, target, role, .. }) = zoo.get("stop") else {
                panic!()
            };
            let Location { at, ty, region } = regions.target(snapshot, slot, target, role);
            let element = zoo.reader.read(Object::new(ty.unwrap(), at, at)).unwrap();
            assert_eq!(zoo.show(&element), "pond");
            let root = regions.get(regions.root(snapshot).region.unwrap());
            assert!(regions.owned_by(root.start..root.end()).any(|owned| Some(owned) == region));
            assert_eq!(regions.placed_in(root)[0].start, zoo.object("in_arena").at);
        })
        .unwrap();
    }
}

#[test]
fn a_place_out_of_bounds_is_an_error() {
    explore(&golden::bytes(ZOOS[0]), |zoo| {
        for ty in zoo.snapshot.schema().ids() {
            for at in [zoo.snapshot.image().objects_end() + 1, usize::MAX] {
                let refusal = zoo.reader.read(Object::new(ty, at, at)).unwrap_err();
                assert!(refusal.message().contains("out of bounds"));
            }
        }
    })
    .unwrap();
}

#[test]
fn text_is_cut_between_characters() {
    let utf16 = Vec::from_iter("a\u{1f600}".encode_utf16().flat_map(u16::to_le_bytes));
    for text in [Text::new("a\u{1f600}".as_bytes(), 1), Text::new(&utf16, 2)] {
        assert_eq!(Vec::from_iter(text.truncated(2).characters()), [Ok('a')]);
        assert_eq!(text.truncated(5), text);
    }
    assert_eq!(Vec::from_iter(Text::terminated(b"a\xff\0b", 1).characters()), [Ok('a'), Err(0xff)]);
}

#[test]
fn damaged_objects_and_tables_are_read_or_refused() {
    let (mut random, mut errors) = (fastrand::Rng::with_seed(1), 0);
    for name in golden::ALL {
        let sound = golden::bytes(name);
        let (values, none) = explore(&sound, |all| all.read_all()).unwrap();
        assert!(values > 10 && none == 0, "{name}");
        // The types are the same each time, and take longer to prepare than the values to read.
        let image = Image::new(&sound).unwrap();
        let types = types_of(&image).unwrap();
        for _ in 0..if ZOOS.contains(&name) { 400 } else { 40 } {
            let mut bytes = sound.clone();
            golden::damage(&mut bytes, header::SIZE..image.parts.schema.start, &mut random);
            let snapshot = Snapshot::new(&Image::new(&bytes).unwrap(), &types);
            errors += Explorer { snapshot: &snapshot, reader: Reader::new(&snapshot) }.read_all().1;
        }
    }
    assert!(errors > 50, "{errors}");
}

#[test]
fn any_bytes_can_be_read_as_any_type() {
    let mut random = fastrand::Rng::with_seed(2);
    for name in ZOOS {
        explore(&golden::bytes(name), |zoo| {
            let (schema, end) = (zoo.snapshot.schema(), zoo.snapshot.image().objects_end());
            let (mut read, mut refused) = (0, 0);
            for ty in schema.ids().filter(|&ty| !matches!(schema[ty].kind, Kind::Integer { .. })) {
                for _ in 0..40 {
                    let object = zoo.snapshot.object_at(ty, random.usize(..=end) & !7);
                    match zoo.reader.read(object).and_then(|value| zoo.parts(&value, 50)) {
                        Ok(_) => read += 1,
                        Err(_) => refused += 1,
                    }
                }
            }
            assert!(read > 100 && refused > 100, "{read} {refused}");
        })
        .unwrap();
    }
}

#[test]
fn damaged_schemas_are_read_or_refused() {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(3), 0);
    for name in ["zoo-libstdc++", "zoo-libc++", "matrices"] {
        let sound = golden::bytes(name);
        let Image { header, parts, .. } = Image::new(&sound).unwrap();
        for _ in 0..100 {
            let mut bytes = sound.clone();
            bytes[random.usize(parts.schema.clone())] ^= 1 << random.u8(..7);
            let Ok(own) = Description::decode(&bytes[parts.schema.clone()]) else { continue };
            let fingerprint = schema::fingerprint(&own.schema, TypeId::ROOT);
            bytes[..header::SIZE].copy_from_slice(Header { fingerprint, ..header }.as_bytes());
            accepted += usize::from(explore(&bytes, |all| all.read_all()).is_ok());
        }
    }
    assert!(accepted > 50, "{accepted}");
}
