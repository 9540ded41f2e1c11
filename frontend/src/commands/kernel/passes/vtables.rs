//! What a class's vtables and its `type_info` say, under the Itanium ABI.

use crate::commands::kernel::ir::{Module, Op, Operand, Value};
use hpvm_format::WORD;

/// All the vtables of one class, which lie one after the other.
pub struct Vtables {
    /// What stands for its start on a device.
    pub token: u64,
    /// Each is a function, a `type_info`, or a number.
    words: Vec<String>,
    /// The offsets that a pointer to each type may lead to. A type is known by its metadata.
    pub points: Vec<(i64, String)>,
}

/// A base within a whole object, or that object.
struct Subobject<'a> {
    type_info: &'a str,
    offset: i64,
    /// The index of the one that it is a direct base of, and whether it is a public base.
    derived: Option<(usize, bool)>,
}

pub fn is_vtable(name: &str) -> bool {
    name.starts_with("@_ZTV") || name.starts_with("@_ZTC")
}

fn fields<'a>(operand: &Operand<'a>) -> Vec<Operand<'a>> {
    if let Value::Aggregate(fields) = &operand.value { fields.clone() } else { Vec::new() }
}

/// Each with its `__offset_flags`. `None` if another file defines the `type_info`.
fn bases<'a>(module: &'a Module, type_info: &str) -> Option<Vec<(&'a str, i64)>> {
    const PUBLIC: i64 = 2;
    match &fields(&module.globals.get(type_info)?.value()?)[2..] {
        [base] => Some(vec![(base.text, PUBLIC)]),
        all => all
            .chunks(2)
            .skip(1)
            .map(|pair| Some((pair[0].text, pair.get(1)?.integer()?)))
            .collect(),
    }
}

impl Vtables {
    pub fn read(module: &Module, name: &str, token: u64) -> Option<Self> {
        let global = module.globals.get(name)?;
        let mut words = vec![String::from("0"); module.layouts.size(&global.ty) as usize / WORD];
        let tables = fields(&global.value()?).into_iter().zip(module.layouts.parts(&global.ty));
        for (table, (offset, _)) in tables {
            for (entry, word) in fields(&table).iter().zip(&mut words[offset as usize / WORD..]) {
                match &entry.value {
                    Value::Global(name) => *word = (*name).into(),
                    Value::Expression(op) => {
                        if let Op::Cast { from, .. } = &**op {
                            *word = from.text.into();
                        }
                    }
                    _ => {}
                }
            }
        }
        let points = global.type_nodes.iter().filter_map(|node| {
            let text = module.metadata.get(node)?.strip_prefix("!{i64 ")?.strip_suffix('}')?;
            let (offset, ty) = text.split_once(", ")?;
            Some((offset.parse().ok()?, ty.into()))
        });
        Some(Self { token, words, points: points.collect() })
    }

    pub fn word(&self, offset: i64) -> Option<&str> {
        self.words.get(usize::try_from(offset).ok()? / WORD).map(String::as_str)
    }

    fn number(&self, offset: i64) -> Option<i64> {
        self.word(offset)?.parse().ok()
    }

    /// Where the vtable pointers of an object lead, each with its own offset in the object.
    fn address_points(&self) -> impl Iterator<Item = (i64, i64)> {
        let after_type_infos =
            (0..).step_by(WORD).zip(&self.words).filter(|own| own.1.starts_with("@_ZTI"));
        after_type_infos.filter_map(|(at, _)| Some((at + 8, -self.number(at - 8)?)))
    }

    /// A virtual base occurs once for each way to it. The error is a `type_info` that is missing.
    fn subobjects<'a>(&'a self, module: &'a Module) -> Result<Vec<Subobject<'a>>, &'a str> {
        let whole = self.words.iter().find(|word| word.starts_with("@_ZTI"));
        let mut all =
            Vec::from_iter(whole.map(|own| Subobject { type_info: own, offset: 0, derived: None }));
        for index in 0.. {
            let Some(&Subobject { type_info, offset, .. }) = all.get(index) else { break };
            for (base, flags) in bases(module, type_info).ok_or(type_info)? {
                let distance = match flags & 1 {
                    0 => Some(flags >> 8),
                    _ => (self.address_points().find(|own| own.1 == offset))
                        .and_then(|(point, _)| self.number(point + (flags >> 8))),
                };
                let (offset, derived) =
                    (offset + distance.ok_or(type_info)?, Some((index, flags & 2 != 0)));
                all.push(Subobject { type_info: base, offset, derived });
            }
        }
        Ok(all)
    }

    /// For each vtable pointer that a `from` may have, how far on a `dynamic_cast` finds a `to`.
    pub fn casts<'a>(
        &'a self,
        module: &'a Module,
        from: &str,
        to: &str,
    ) -> Result<Vec<(i64, Option<i64>)>, &'a str> {
        let all = self.subobjects(module)?;
        // Itself, and those that it is a public base of.
        let visible_in = |index: usize| {
            std::iter::successors(Some(index), |&own| {
                all[own].derived.filter(|own| own.1).map(|own| own.0)
            })
        };
        let only = |indexes: Vec<usize>| {
            let offset = all[*indexes.first()?].offset;
            indexes.iter().all(|&own| all[own].offset == offset).then_some(offset)
        };
        let is_public =
            |indexes: &[usize]| indexes.iter().any(|&own| visible_in(own).any(|own| own == 0));
        let targets: Vec<_> = (0..all.len()).filter(|&own| all[own].type_info == to).collect();
        let cast = |(point, offset)| {
            let is_source = |&own: &usize| (all[own].type_info, all[own].offset) == (from, offset);
            let sources: Vec<_> = (0..all.len()).filter(is_source).collect();
            let derived =
                sources.iter().flat_map(|&own| visible_in(own)).filter(|own| targets.contains(own));
            let across =
                || only(targets.clone()).filter(|_| is_public(&sources) && is_public(&targets));
            sources
                .first()
                .map(|_| (point, only(derived.collect()).or_else(across).map(|own| own - offset)))
        };
        Ok(self.address_points().filter_map(cast).collect())
    }
}
