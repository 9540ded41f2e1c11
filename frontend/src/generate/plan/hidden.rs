//! Gives the plain data of a field a type of its own, where something is known of what it holds.
//!
//! Such a type has the schema and the fingerprint of the ordinary one. Only its copy is checked.

use super::{
    Contents, Kind, TypeId,
    lowerer::{Lowerer, Site},
};
use crate::generate::layout::{Annotation, Field, Hidden, LayoutId, POINTER_SIZE, Shape};

pub fn contents_of(field: &Field) -> Contents {
    let has = |is: fn(&Annotation) -> bool| field.annotations.iter().any(is);
    match &field.hidden {
        _ if has(|note| matches!(note, Annotation::Plain)) => Contents::Plain,
        _ if has(|note| {
            matches!(note, Annotation::As { .. } | Annotation::Opaque | Annotation::Skip)
        }) =>
        {
            Contents::AsDeclared
        }
        Some(hidden) => Contents::Hides(hidden.clone()),
        None => Contents::AsDeclared,
    }
}

impl Lowerer<'_> {
    /// Of the type `id`, which is the site's own or one that it leads to.
    pub fn contents_at(&self, id: LayoutId, site: Site) -> Contents {
        let program = self.program;
        let Some(field) = self.field_at(site).filter(|_| !program[id].has_hook) else {
            return Contents::AsDeclared;
        };
        let (contents, layout) = (contents_of(field), &program[id]);
        let applies = match (&contents, &layout.shape) {
            (Contents::Plain | Contents::Hides(Hidden::Distance), _) => id == field.layout,
            (_, Shape::Scalar(_)) => {
                layout.signedness().is_some() && (layout.size == 1 || layout.size >= POINTER_SIZE)
            }
            (_, Shape::Record(record)) => {
                record.is_library || id == program.without_extents(field.layout)
            }
            (_, shape) => matches!(shape, Shape::Array { .. } | Shape::Pointer(_)),
        };
        if applies { contents } else { Contents::AsDeclared }
    }

    /// A union is copied as a whole, and so is checked as a whole.
    pub fn check_unions_whole(&mut self) {
        for index in (0..self.unions.len()).rev() {
            let (union, members) = &self.unions[index];
            let hidden = members.iter().find_map(|member| self.hidden_in(member.ty));
            let own = &mut self.types[union.0];
            if let (Contents::AsDeclared, Some(hidden)) = (&own.contents, hidden) {
                own.contents = Contents::Hides(hidden);
            }
        }
    }

    /// Recurses on how types nest by value.
    fn hidden_in(&self, id: TypeId) -> Option<Hidden> {
        let ty = &self.types[id.0];
        match (&ty.contents, &ty.kind) {
            // Nothing says whether that member is the active one.
            (Contents::Hides(Hidden::Distance) | Contents::Plain, _) => None,
            (Contents::Hides(Hidden::Address), _) => Some(Hidden::Likely),
            (Contents::Hides(hidden), _) => Some(hidden.clone()),
            (_, Kind::Array { .. } | Kind::Record(_)) => {
                ty.parts().into_iter().find_map(|(_, part)| self.hidden_in(part))
            }
            _ => None,
        }
    }
}
