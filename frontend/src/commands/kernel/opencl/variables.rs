//! Lays out all constants in one block of memory, and all that a group shares in another.

use super::code::Space;
use crate::commands::kernel::{
    ir::{Module, Op, Operand, Type, Value},
    passes::markers::is_shared,
};
use std::collections::BTreeMap;

pub struct Place {
    pub space: Space,
    pub offset: u64,
    pub has_pointers: bool,
}

#[derive(Default)]
pub struct Variables<'a> {
    pub places: BTreeMap<&'a str, Place>,
    pub constants: Vec<u8>,
    /// For each entry point.
    pub shared_sizes: BTreeMap<&'a str, u64>,
    pub align: u64,
}

/// The bytes that the constant indexes of a `getelementptr` add, and the others, each with its step.
pub fn steps_of<'a, 'b>(
    module: &Module,
    ty: &Type,
    indexes: &'b [Operand<'a>],
) -> Option<(u64, Vec<(&'b Operand<'a>, u64)>)> {
    let (mut ty, mut bytes, mut others) = (&Type::Array(0, ty.clone().into()), 0_u64, Vec::new());
    for index in indexes {
        match (module.layouts.resolved(ty), index.integer()) {
            (Type::Array(_, element) | Type::Vector(_, element), number) => {
                let step = module.layouts.size(element);
                bytes = bytes.wrapping_add(step.wrapping_mul(number.unwrap_or(0) as u64));
                others.extend(number.is_none().then_some((index, step)));
                ty = element;
            }
            (record, number) => {
                let (offset, field) = module.layouts.parts(record).nth(number? as usize)?;
                (bytes, ty) = (bytes.wrapping_add(offset), field);
            }
        }
    }
    Some((bytes, others))
}

impl<'a> Variables<'a> {
    /// The error is a variable whose value cannot be written.
    pub fn of(module: &'a Module, entries: &'a [String]) -> Result<Self, String> {
        let mut own = Self { align: 8, ..Self::default() };
        let reached: Vec<_> =
            entries.iter().map(|name| (name.as_str(), module.reached([name.as_str()]))).collect();
        for (name, global) in &module.globals {
            let (size, align) = (
                module.layouts.size(&global.ty),
                global.align.unwrap_or(module.layouts.align(&global.ty)),
            );
            let users = reached.iter().filter(|own| own.1.contains(name.as_str())).map(|own| own.0);
            let (space, offset) = if is_shared(global) {
                // Kernels that share no variable use the same offsets.
                let ends = users.clone().filter_map(|entry| own.shared_sizes.get(entry));
                let offset = ends.max().unwrap_or(&0).next_multiple_of(align);
                own.shared_sizes.extend(users.map(|entry| (entry, offset + size)));
                (Space::Shared, offset)
            } else {
                let offset = (own.constants.len() as u64).next_multiple_of(align);
                own.constants.resize((offset + size) as usize, 0);
                (Space::Constant, offset)
            };
            own.align = own.align.max(align);
            own.places.insert(
                name,
                Place { space, offset, has_pointers: module.named_by(name).next().is_some() },
            );
        }
        for (name, global) in module.globals.iter().filter(|own| !is_shared(own.1)) {
            let offset = own.places[name.as_str()].offset;
            global
                .value()
                .and_then(|value| own.write(module, &value, offset))
                .ok_or(name.as_str())?;
        }
        Ok(own)
    }

    fn number(&self, module: &Module, operand: &Operand) -> Option<u128> {
        Some(match &operand.value {
            Value::Bits(bits) => *bits,
            Value::Zero | Value::Undefined => 0,
            Value::Global(name) => {
                self.places.get(name).map(|own| own.space.tag() + own.offset)?.into()
            }
            Value::Expression(op) => match &**op {
                Op::Cast { from, .. } => self.number(module, from)?,
                Op::Element { ty, base, indexes } => {
                    self.number(module, base)?.wrapping_add(steps_of(module, ty, indexes)?.0.into())
                }
                Op::Binary { name: name @ ("add" | "sub"), left, right, .. } => {
                    let (a, b) = (self.number(module, left)?, self.number(module, right)?);
                    if *name == "add" { a.wrapping_add(b) } else { a.wrapping_sub(b) }
                }
                _ => return None,
            },
            _ => return None,
        })
    }

    /// It recurses on how the type is written.
    fn write(&mut self, module: &Module, operand: &Operand, at: u64) -> Option<()> {
        let mut offsets = module.layouts.parts(&operand.ty).map(|(offset, _)| at + offset);
        let bytes = match &operand.value {
            Value::Zero | Value::Undefined => return Some(()),
            Value::Aggregate(parts) => {
                return parts
                    .iter()
                    .zip(offsets)
                    .try_for_each(|(own, at)| self.write(module, own, at));
            }
            Value::Splat(part) => return offsets.try_for_each(|at| self.write(module, part, at)),
            Value::Bytes(bytes) => bytes.clone(),
            _ => {
                let size = module.layouts.size(&operand.ty) as usize;
                self.number(module, operand)?.to_le_bytes().get(..size)?.into()
            }
        };
        self.constants
            .get_mut(at as usize..at as usize + bytes.len())
            .map(|room| room.copy_from_slice(&bytes))
    }
}
