//! Random types, random edits of them, and their C++ text.

use fastrand::Rng;
use std::fmt::Write;

pub const STRUCTS: usize = 5;
const ENUMS: usize = 2;
const SEQUENCES: [&str; 4] = ["vector", "deque", "list", "forward_list"];
const MAPS: [&str; 2] = ["map", "unordered_map"];

/// It holds each whole number in the range exactly, and none of `just_outside`.
#[derive(Clone, Copy, PartialEq)]
pub struct Number {
    pub name: &'static str,
    pub low: i64,
    pub high: i64,
}

const fn number(name: &'static str, low: i64, high: i64) -> Number {
    Number { name, low, high }
}

pub const LONG: Number = number("long", -i64::MAX, i64::MAX);
const NUMBERS: [Number; 9] = [
    LONG,
    number("bool", 0, 1),
    number("signed char", -128, 127),
    number("unsigned char", 0, 255),
    number("short", -32768, 32767),
    number("int", i32::MIN as i64, i32::MAX as i64),
    number("unsigned", 0, u32::MAX as i64),
    number("float", -(1 << 24), 1 << 24),
    number("double", -(1 << 53), 1 << 53),
];

impl Number {
    pub fn just_outside(self) -> Option<i64> {
        self.high.checked_add(1)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pointer {
    Unique,
    Shared,
    Weak,
    Raw,
}

#[derive(Clone, PartialEq)]
pub enum Type {
    Number(Number),
    Text,
    Enum(usize),
    Struct(usize),
    Pointer(Pointer, usize),
    /// Points at a `long` inside some other object.
    Interior,
    Sequence(&'static str, Box<Type>),
    Array(usize, Box<Type>),
    Map(&'static str, Box<Type>, Box<Type>),
    Optional(Box<Type>),
    Variant(Vec<Type>),
}

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// Its index in the old version.
    pub origin: Option<usize>,
    pub ty: Type,
    pub initial: Option<i64>,
    is_in_base: bool,
}

#[derive(Clone)]
pub struct Struct {
    pub name: String,
    pub fields: Vec<Field>,
    dropped: Vec<String>,
    is_polymorphic: bool,
}

#[derive(Clone)]
pub struct Enumerator {
    pub name: String,
    pub origin: Option<usize>,
}

#[derive(Clone)]
pub struct Version {
    pub structs: Vec<Struct>,
    pub enums: Vec<Vec<Enumerator>>,
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// Only the structs before `own` are complete.
fn random_type(rng: &mut Rng, own: usize, depth: u32) -> Type {
    let inner = |rng: &mut Rng| Box::new(random_type(rng, own, depth - 1));
    match rng.u32(..if depth == 0 { 12 } else { 21 }) {
        0 => Type::Number(LONG),
        1 | 2 => Type::Number(pick(rng, &NUMBERS)),
        3 => Type::Text,
        4 => Type::Enum(rng.usize(..ENUMS)),
        5 => Type::Interior,
        6 | 7 if own > 0 => Type::Struct(rng.usize(..own)),
        6..12 => {
            use Pointer::{Raw, Shared, Unique, Weak};
            Type::Pointer(pick(rng, &[Unique, Shared, Shared, Weak, Raw]), rng.usize(..STRUCTS))
        }
        12..16 => Type::Sequence(pick(rng, &SEQUENCES), inner(rng)),
        16 => Type::Array(rng.usize(1..3), inner(rng)),
        17 | 18 => {
            let key = if rng.bool() { Type::Text } else { Type::Number(pick(rng, &NUMBERS)) };
            Type::Map(pick(rng, &MAPS), key.into(), inner(rng))
        }
        19 => Type::Optional(inner(rng)),
        _ => {
            let mut all = vec![Type::Number(LONG), Type::Text];
            all.extend((own > 0).then(|| Type::Struct(rng.usize(..own))));
            rng.shuffle(&mut all);
            Type::Variant(all)
        }
    }
}

fn random_field(rng: &mut Rng, own: usize, name: String, origin: Option<usize>) -> Field {
    Field {
        name,
        origin,
        ty: random_type(rng, own, 2),
        initial: None,
        is_in_base: rng.u32(..4) == 0,
    }
}

fn edited_type(rng: &mut Rng, ty: &Type) -> Type {
    let is_edited = rng.bool();
    let inner = |rng: &mut Rng, ty: &Type| Box::new(edited_element(rng, ty));
    match ty {
        Type::Number(_) if is_edited => Type::Number(pick(rng, &NUMBERS)),
        Type::Pointer(Pointer::Unique, to) if is_edited => Type::Pointer(Pointer::Shared, *to),
        Type::Sequence(kind, element) => Type::Sequence(
            if is_edited { pick(rng, &SEQUENCES) } else { kind },
            inner(rng, element),
        ),
        Type::Array(len, element) => Type::Array(len + usize::from(is_edited), inner(rng, element)),
        Type::Map(_, key, value) => {
            Type::Map(pick(rng, &MAPS), edited_type(rng, key).into(), inner(rng, value))
        }
        Type::Optional(value) => Type::Optional(edited_type(rng, value).into()),
        Type::Variant(all) if is_edited => {
            let (mut all, added) = (all.clone(), Type::Number(pick(rng, &NUMBERS[1..])));
            all.insert(rng.usize(..=all.len()), added);
            Type::Variant(all)
        }
        _ => ty.clone(),
    }
}

fn edited_element(rng: &mut Rng, ty: &Type) -> Type {
    match edited_type(rng, ty) {
        edited @ Type::Optional(_) => edited,
        edited if rng.u32(..8) == 0 => Type::Optional(edited.into()),
        edited => edited,
    }
}

fn edited_struct(rng: &mut Rng, index: usize, old: &Struct) -> Struct {
    let mut own = Struct { fields: Vec::new(), ..old.clone() };
    for field in &old.fields {
        let mut field = Field { ty: edited_element(rng, &field.ty), ..field.clone() };
        match rng.u32(..8) {
            0 => {
                own.dropped.push(field.name);
                continue;
            }
            1 => field.name += "_renamed",
            2 => field.is_in_base = !field.is_in_base,
            _ => {}
        }
        own.fields.push(field);
    }
    for number in 0..rng.u32(..3) {
        let mut added = random_field(rng, index, format!("added{number}"), None);
        if rng.bool() {
            added.ty = Type::Number(pick(rng, &NUMBERS[2..]));
            added.initial = Some(rng.i64(1..100));
        }
        own.fields.push(added);
    }
    rng.shuffle(&mut own.fields);
    own.is_polymorphic |= rng.u32(..4) == 0;
    if rng.u32(..4) == 0 {
        own.name += "Renamed";
    }
    own
}

fn edited_enum(rng: &mut Rng, old: &[Enumerator]) -> Vec<Enumerator> {
    let mut own = old.to_vec();
    own[0].name += pick(rng, &["", "_renamed"]);
    if rng.bool() {
        own.pop();
    } else {
        own.push(Enumerator { name: "added".into(), origin: None });
    }
    rng.shuffle(&mut own);
    own
}

impl Version {
    pub fn random(rng: &mut Rng) -> Self {
        let enumerator = |index| Enumerator { name: format!("e{index}"), origin: Some(index) };
        let one = |own| {
            let count = rng.usize(3..8);
            let fields = (0..count).map(|at| random_field(rng, own, format!("f{at}"), Some(at)));
            let (name, fields) = (format!("S{own}"), fields.collect());
            Struct { name, fields, dropped: Vec::new(), is_polymorphic: rng.u32(..5) == 0 }
        };
        Self {
            structs: (0..STRUCTS).map(one).collect(),
            enums: vec![(0..4).map(enumerator).collect(); ENUMS],
        }
    }

    /// Some structs stay as they are.
    pub fn edited(&self, rng: &mut Rng) -> Self {
        let one = |(index, old): (usize, &Struct)| {
            if rng.u32(..5) == 0 { old.clone() } else { edited_struct(rng, index, old) }
        };
        Self {
            structs: self.structs.iter().enumerate().map(one).collect(),
            enums: self.enums.iter().map(|old| edited_enum(rng, old)).collect(),
        }
    }

    fn spell(&self, ty: &Type) -> String {
        match ty {
            Type::Number(own) => own.name.into(),
            Type::Text => "std::string".into(),
            Type::Enum(index) => format!("E{index}"),
            Type::Struct(index) => self.structs[*index].name.clone(),
            Type::Interior => "const long*".into(),
            Type::Pointer(kind, to) => {
                let to = &self.structs[*to].name;
                match kind {
                    Pointer::Unique => format!("std::unique_ptr<{to}>"),
                    Pointer::Shared => format!("std::shared_ptr<{to}>"),
                    Pointer::Weak => format!("std::weak_ptr<{to}>"),
                    Pointer::Raw => format!("{to}*"),
                }
            }
            Type::Sequence(kind, element) => format!("std::{kind}<{}>", self.spell(element)),
            Type::Array(len, element) => format!("std::array<{}, {len}>", self.spell(element)),
            Type::Map(kind, key, value) => {
                format!("std::{kind}<{}, {}>", self.spell(key), self.spell(value))
            }
            Type::Optional(value) => format!("std::optional<{}>", self.spell(value)),
            Type::Variant(all) => {
                let all = Vec::from_iter(all.iter().map(|own| self.spell(own)));
                format!("std::variant<{}>", all.join(", "))
            }
        }
    }

    fn fields(&self, own: &Struct, is_in_base: bool) -> String {
        let one = |field: &Field| {
            let initial = field.initial.map(|value| format!(" = {value}")).unwrap_or_default();
            let was = was(&field.name, "_renamed");
            format!("  {} {}{was}{initial};\n", self.spell(&field.ty), field.name)
        };
        own.fields.iter().filter(|field| field.is_in_base == is_in_base).map(one).collect()
    }

    pub fn text(&self, namespace: &str) -> String {
        let mut text = format!("namespace {namespace} {{\n");
        for (index, all) in self.enums.iter().enumerate() {
            let all = all.iter().map(|own| own.name.clone() + &was(&own.name, "_renamed"));
            writeln!(text, "enum class E{index} {{ {} }};", Vec::from_iter(all).join(", "))
                .unwrap();
        }
        self.structs.iter().for_each(|own| writeln!(text, "struct {};", own.name).unwrap());
        for (index, own) in self.structs.iter().enumerate() {
            let mut notes = was(&own.name, "Renamed");
            own.dropped.iter().for_each(|name| write!(notes, " HPVM_DROPPED({name})").unwrap());
            let [base, fields] = [true, false].map(|is_in_base| self.fields(own, is_in_base));
            let name = &own.name;
            writeln!(text, "struct B{index} {{\n{base}}};").unwrap();
            write!(text, "struct{notes} {name} : B{index} {{\n{fields}").unwrap();
            let kind = if own.is_polymorphic { "virtual " } else { "" };
            writeln!(
                text,
                "  {kind}const char* who() const {{ return \"{namespace}::{name}\"; }}\n}};"
            )
            .unwrap();
        }
        text + "}\n"
    }
}

fn was(name: &str, suffix: &str) -> String {
    name.strip_suffix(suffix).map(|old| format!(" HPVM_WAS({old})")).unwrap_or_default()
}
