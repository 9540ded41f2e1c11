//! The sizes of types, where their parts lie, and which type an instruction gives.

use super::{op::Op, syntax::Type};
use std::{collections::BTreeMap, rc::Rc};

#[derive(Clone, Default)]
pub struct Layouts {
    pub named: BTreeMap<Rc<str>, Type>,
    /// That of `i128`. Older versions of clang give it a word's, and pad their structs.
    pub widest_align: u64,
}

impl Layouts {
    pub fn resolved<'a>(&'a self, ty: &'a Type) -> &'a Type {
        if let Type::Named(name) = ty { self.named.get(name).unwrap_or(ty) } else { ty }
    }

    pub fn align(&self, ty: &Type) -> u64 {
        match self.resolved(ty) {
            &Type::Integer(bits) | &Type::Float(bits) => {
                u64::from(bits).div_ceil(8).next_power_of_two().min(self.widest_align)
            }
            Type::Pointer(_) => 8,
            Type::Array(_, element) => self.align(element),
            Type::Vector(count, element) => (count * self.size(element)).next_power_of_two(),
            Type::Struct { is_packed: false, fields } => {
                fields.iter().map(|field| self.align(field)).max().unwrap_or(1)
            }
            Type::Other(_) => 16,
            Type::Struct { .. } | Type::Named(_) | Type::Void => 1,
        }
    }

    /// With the padding that it has in an array.
    pub fn size(&self, ty: &Type) -> u64 {
        let size = match self.resolved(ty) {
            &Type::Integer(bits) | &Type::Float(bits) => u64::from(bits).div_ceil(8),
            Type::Pointer(_) | Type::Other(_) => 8,
            Type::Array(count, element) | Type::Vector(count, element) => {
                count * self.size(element)
            }
            Type::Struct { .. } => {
                self.parts(ty).last().map_or(0, |(offset, last)| offset + self.size(last))
            }
            Type::Named(_) | Type::Void => 0,
        };
        size.next_multiple_of(self.align(ty))
    }

    /// The fields or the elements, each with its offset.
    pub fn parts<'a>(&'a self, ty: &'a Type) -> Box<dyn Iterator<Item = (u64, &'a Type)> + 'a> {
        match self.resolved(ty) {
            Type::Array(count, element) | Type::Vector(count, element) => {
                let step = self.size(element);
                Box::new((0..*count).map(move |index| (index * step, &**element)))
            }
            Type::Struct { is_packed, fields } => {
                Box::new(fields.iter().scan(0_u64, move |end, field| {
                    let offset =
                        end.next_multiple_of(if *is_packed { 1 } else { self.align(field) });
                    *end = offset + self.size(field);
                    Some((offset, field))
                }))
            }
            _ => Box::new(std::iter::empty()),
        }
    }

    pub fn result_of(&self, op: &Op) -> Option<Type> {
        let lanes = |like: &Type, element: Type| match like {
            Type::Vector(count, _) => Type::Vector(*count, element.into()),
            _ => element,
        };
        let part = |ty: &Type, index| Some(self.parts(ty).nth(index as usize)?.1.clone());
        Some(match op {
            Op::Binary { left: own, .. }
            | Op::Select([_, own, _])
            | Op::Modify { value: own, .. }
            | Op::Element { base: own, .. }
            | Op::InsertValue([own, _], _)
            | Op::InsertLane([own, ..]) => own.ty.clone(),
            Op::Cast { to: ty, .. } | Op::Phi(ty, _) | Op::Load { ty, .. } => ty.clone(),
            Op::Compare { left, .. } => lanes(&left.ty, Type::Integer(1)),
            Op::Alloca { .. } => Type::Pointer(0),
            Op::Exchange { new, .. } => {
                Type::Struct { is_packed: false, fields: [new.ty.clone(), Type::Integer(1)].into() }
            }
            Op::ExtractValue(from, path) => {
                path.iter().try_fold(from.ty.clone(), |ty, &index| part(&ty, index))?
            }
            Op::ExtractLane([from, _]) => part(&from.ty, 0)?,
            Op::Shuffle([from, _, mask]) => lanes(&mask.ty, part(&from.ty, 0)?),
            Op::Call(call) => call.result.clone(),
            _ => return None,
        })
    }
}
