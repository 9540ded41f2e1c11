//! A message as JSON for plotting programs. It has the shape that `json_schema` describes.

use super::json_schema::{WRAPPED, stands_alone};
use hpvm_format::{
    Cause, Refusal, Result,
    schema::TypeId,
    value::{
        Elements, Number, Object, Record, Snapshot, Text,
        view::{
            Axis, Form, Grid, Outline, Scalar, Seen, Sight, SparseMatrix, View, field_names,
            outline,
        },
    },
};
use std::{
    collections::{HashMap, HashSet},
    io::Write,
    rc::Rc,
};

/// Only what many pointers share can make the text this much longer than the message.
const MAX_GROWTH: usize = 256;
const SPARE_BYTES: usize = 1 << 20;

/// What is left to write of something that has been opened.
enum Open<'a> {
    Record(Record<'a>, Rc<[String]>, usize),
    /// With whether its elements are wrapped.
    List(Box<Elements>, bool),
    Wrapper,
}

struct Encoder<'a> {
    snapshot: &'a Snapshot<'a>,
    view: View<'a>,
    root: Object,
    out: Vec<u8>,
    open: Vec<Open<'a>>,
    names: HashMap<TypeId, Rc<[String]>>,
    /// The records that pointers have led to.
    written: HashSet<(usize, TypeId)>,
}

pub fn encode(snapshot: &Snapshot) -> Result<Vec<u8>> {
    let (names, written, out, open) = Default::default();
    let mut own = Encoder {
        snapshot,
        view: View::new(snapshot),
        root: snapshot.root(),
        out,
        open,
        names,
        written,
    };
    let (root, limit) = (snapshot.root(), SPARE_BYTES + MAX_GROWTH * snapshot.image().bytes.len());
    let is_wrapped = !matches!(outline(&mut own.view.reader, TypeId::ROOT).form, Form::Record(_));
    let sight = own.view.see(root)?;
    own.element(sight, is_wrapped);
    while let Some(open) = own.open.pop() {
        own.go_on(open)?;
        if own.out.len().max(own.view.reader.steps()) > limit {
            let why = "its pointers share so much that its JSON has no reasonable size; record it as a snapshot";
            return Err(Refusal::new(Cause::TooLarge, why));
        }
    }
    Ok(own.out)
}

impl<'a> Encoder<'a> {
    fn put(&mut self, text: impl std::fmt::Display) {
        // Writing to memory cannot fail.
        let _ = write!(self.out, "{text}");
    }

    fn separate(&mut self) {
        if !matches!(self.out.last(), None | Some(b'[' | b'{')) {
            self.out.push(b',');
        }
    }

    fn string(&mut self, text: &str) {
        let _ = serde_json::to_writer(&mut self.out, text);
    }

    fn key(&mut self, name: &str) {
        self.separate();
        self.string(name);
        self.out.push(b':');
    }

    fn text(&mut self, text: Text) {
        self.string(
            &text
                .characters()
                .map(|c| c.unwrap_or(char::REPLACEMENT_CHARACTER))
                .collect::<String>(),
        );
    }

    /// JSON has null for a number that is not finite.
    fn number(&mut self, number: Number) {
        let _ = match number {
            Number::Bool(value) => serde_json::to_writer(&mut self.out, &value),
            Number::Signed(value) => serde_json::to_writer(&mut self.out, &value),
            Number::Unsigned(value) => serde_json::to_writer(&mut self.out, &value),
            Number::Single(value) => serde_json::to_writer(&mut self.out, &value),
            Number::Double(value) => serde_json::to_writer(&mut self.out, &value),
        };
    }

    fn scalar(&mut self, parts: (Number, Option<Number>)) {
        let (real, Some(imaginary)) = parts else { return self.number(parts.0) };
        self.out.push(b'{');
        for (name, part) in [("real", real), ("imag", imaginary)] {
            self.key(name);
            self.number(part);
        }
        self.out.push(b'}');
    }

    fn numbers(&mut self, all: impl Iterator<Item = Number>) {
        self.out.push(b'[');
        for number in all {
            self.separate();
            self.number(number);
        }
        self.out.push(b']');
    }

    /// Row by row, without brackets.
    fn cells(&mut self, scalar: Scalar, at: usize, axes: &[Axis]) {
        match axes {
            [] => {
                self.separate();
                self.scalar(scalar.read(self.snapshot.bytes(at, scalar.size).unwrap_or_default()));
            }
            [outer, inner @ ..] => (0..outer.len)
                .for_each(|index| self.cells(scalar, at + index * outer.stride, inner)),
        }
    }

    fn flat(&mut self, Grid { scalar, at, axes }: &Grid) {
        self.out.push(b'[');
        if axes.iter().all(|axis| axis.len > 0) {
            self.cells(*scalar, *at, axes);
        }
        self.out.push(b']');
    }

    fn matrix(&mut self, shape: impl Iterator<Item = usize>, parts: &[(&str, &Grid)]) {
        self.put("{\"shape\":");
        self.numbers(shape.map(|len| Number::Unsigned(len as u128)));
        for (name, grid) in parts {
            self.key(name);
            self.flat(grid);
        }
        self.out.push(b'}');
    }

    fn sparse(&mut self, own: &SparseMatrix) {
        let mut shape = [own.inner_size, own.outer_size];
        shape.rotate_left(own.is_row_major.into());
        let starts = if own.is_row_major { "row_starts" } else { "column_starts" };
        let parts = [
            (starts, &own.starts),
            ("lengths", &own.lengths),
            ("indices", &own.indices),
            ("data", &own.values),
        ];
        self.matrix(shape.into_iter(), &parts);
    }

    fn record(&mut self, record: Record<'a>, is_target: bool, is_alternative: bool) {
        let Object { at, ty, .. } = record.object();
        if is_target && (at, ty) == (self.root.at, self.root.ty) {
            return self.put("{\"$ref\":0}");
        }
        if is_target && !self.written.insert((at, ty)) {
            return self.put(format_args!("{{\"$ref\":{at}}}"));
        }
        self.out.push(b'{');
        if is_target {
            self.put(format_args!("\"$at\":{at}"));
        }
        if is_alternative || self.snapshot.checker().is_polymorphic(ty) {
            self.key("$type");
            self.string(&self.snapshot.schema().name(ty));
        }
        let names = self
            .names
            .entry(ty)
            .or_insert_with(|| field_names(&self.view.reader.fields_of(ty)).into());
        self.open.push(Open::Record(record, names.clone(), 0));
    }

    fn value(&mut self, Sight { seen, is_target, is_alternative }: Sight<'a>) {
        match seen {
            Seen::Null => self.put("{}"),
            Seen::Number(number, _) => self.number(number),
            Seen::Complex(real, imaginary) => self.scalar((real, Some(imaginary))),
            Seen::Text(text) => self.text(text),
            Seen::Characters(bytes) => self.text(Text::terminated(bytes, 1)),
            Seen::Bytes(bytes) => {
                self.numbers(bytes.iter().map(|&byte| Number::Unsigned(byte.into())))
            }
            Seen::Named(name, None) => self.string(name),
            Seen::Named(name, Some(index)) => self.string(&format!("{name}[{index}]")),
            Seen::Address(at) => self.put(format_args!("{{\"$ref\":{at}}}")),
            Seen::Bits(bits) => self
                .numbers((0..bits.len()).map(|index| Number::Bool(bits.get(index) == Some(true)))),
            Seen::Grid(grid) if grid.axes.len() == 1 => self.flat(&grid),
            Seen::Grid(grid) => {
                self.matrix(grid.axes.iter().map(|axis| axis.len), &[("data", &grid)])
            }
            Seen::Sparse(sparse) => self.sparse(&sparse),
            Seen::Record(record) | Seen::Tuple(record) => {
                self.record(record, is_target, is_alternative)
            }
            Seen::List(list) => {
                let element = outline(&mut self.view.reader, list.elements.element_type());
                match (list.array, &element) {
                    (
                        Some(array),
                        Outline { form: Form::Number(scalar, _), offset: Some(offset), .. },
                    ) => {
                        let stride = self.snapshot.schema()[array.first.ty].size;
                        self.flat(&Grid {
                            scalar: *scalar,
                            at: array.first.at + offset,
                            axes: vec![Axis { len: array.len, stride }],
                        });
                    }
                    _ => {
                        self.out.push(b'[');
                        self.open.push(Open::List(list.elements.into(), !stands_alone(&element)));
                    }
                }
            }
        }
    }

    fn field(&mut self, name: &str, sight: Sight<'a>) {
        if !matches!(sight.seen, Seen::Null) {
            self.key(name);
            self.value(sight);
        }
    }

    fn element(&mut self, sight: Sight<'a>, is_wrapped: bool) {
        self.separate();
        if !is_wrapped {
            return self.value(sight);
        }
        self.out.push(b'{');
        self.open.push(Open::Wrapper);
        self.field(WRAPPED, sight);
    }

    /// Writes its next part, or its end.
    fn go_on(&mut self, open: Open<'a>) -> Result {
        match open {
            Open::Record(record, names, index) if index < record.fields().len() => {
                let field = record.fields()[index];
                let sight = self.view.field(&record, &field)?;
                self.open.push(Open::Record(record, names.clone(), index + 1));
                self.field(&names[field.index], sight);
            }
            Open::List(mut elements, is_wrapped) => match elements.next(self.snapshot)? {
                Some(object) => {
                    let sight = self.view.see(object)?;
                    self.open.push(Open::List(elements, is_wrapped));
                    self.element(sight, is_wrapped);
                }
                None => self.out.push(b']'),
            },
            Open::Record(..) | Open::Wrapper => self.out.push(b'}'),
        }
        Ok(())
    }
}
