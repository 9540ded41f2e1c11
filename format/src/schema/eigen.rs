//! Describes Eigen 5's types as Eigen 3.4's, where only names and bases tell them apart.
//!
//! hetero-dc writes every schema in these terms, so that a type has one fingerprint under both. The
//! first release did not, so types are also compared in them.

use super::{Kind, Record, Schema, Type, TypeId};
use std::borrow::Cow;

/// The templates to which Eigen 5 has added a last argument: how many they have in Eigen 3.4, and the
/// values of the new one that leave the layout as it was.
const LONGER: [(&str, usize, &[&str]); 3] = [
    ("Eigen::DenseStorage", 5, &["0", "1", "-1"]),
    ("Eigen::PartialPivLU", 1, &["int"]),
    ("Eigen::FullPivLU", 1, &["int"]),
];

/// A bracket that has not been closed yet.
struct Open {
    /// Its template's index in `LONGER`.
    template: Option<usize>,
    commas: usize,
    last_comma: usize,
}

/// `text` without those arguments, wherever such a template is named in it.
pub(crate) fn old_name(text: &str) -> Cow<'_, str> {
    if !LONGER.iter().any(|(template, ..)| text.contains(template)) {
        return text.into();
    }
    let (mut old, mut open) = (String::new(), Vec::<Open>::new());
    for symbol in text.chars() {
        match (symbol, open.last_mut()) {
            ('<' | '(', _) => {
                let is_inside_name = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
                let template = LONGER.iter().position(|(template, ..)| {
                    old.strip_suffix(template).is_some_and(|rest| !rest.ends_with(is_inside_name))
                });
                open.push(Open { template, commas: 0, last_comma: 0 });
            }
            (',', Some(list)) => (list.commas, list.last_comma) = (list.commas + 1, old.len()),
            ('>' | ')', Some(list)) => {
                if let Some((_, count, values)) = list.template.map(|index| LONGER[index])
                    && list.commas == count
                    && values.contains(&&old[list.last_comma + 1..])
                {
                    old.truncate(list.last_comma);
                }
                open.pop();
            }
            _ => {}
        }
        old.push(symbol);
    }
    old.into()
}

pub(super) fn in_old_terms(schema: &Schema, id: TypeId) -> Type {
    let ty = &schema[id];
    let kind = &storage_base(schema, ty).unwrap_or(ty).kind;
    Type {
        name: old_name(&ty.name).into(),
        kind: kind.clone(),
        notes: ty.notes.iter().map(|note| old_name(note).into()).collect(),
        ..*ty
    }
}

/// Eigen 5 keeps all of a `DenseStorage` in a base.
fn storage_base<'s>(schema: &'s Schema, ty: &Type) -> Option<&'s Type> {
    let Kind::Record(Record { members, bit_fields, requires: None, rule: None }) = &ty.kind else {
        return None;
    };
    let ([member], []) = (members.as_slice(), bit_fields.as_slice()) else { return None };
    let base = &schema[member.ty];
    let is_all = member.offset == 0
        && (&member.count, &member.when) == (&None, &None)
        && (base.size, base.align) == (ty.size, ty.align);
    let is_storage = ty.name.starts_with("Eigen::DenseStorage<")
        && base.name.starts_with("Eigen::internal::DenseStorage_impl<");
    (is_all && is_storage).then_some(base)
}

impl Schema {
    /// Each type keeps its id.
    pub fn in_eigen3_terms(&self) -> Self {
        Self { types: self.ids().map(|id| in_old_terms(self, id)).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::old_name;

    #[test]
    fn only_the_added_arguments_are_dropped() {
        for (new, old) in [
            ("Eigen::DenseStorage<P<a,b>,3,3,1,0,1>", "Eigen::DenseStorage<P<a,b>,3,3,1,0>"),
            ("B<Eigen::FullPivLU<M<é,2>,int>,int>*", "B<Eigen::FullPivLU<M<é,2>>,int>*"),
            ("f: void(Eigen::FullPivLU<M,int>,int)", "f: void(Eigen::FullPivLU<M>,int)"),
        ] {
            assert_eq!((old_name(new), old_name(old)), (old.into(), old.into()));
        }
        for kept in [
            "Eigen::DenseStorage<float,3,3,1,1>",
            "Eigen::FullPivLU<M,long>",
            "my::Eigen::FullPivLU<M,int>",
            ">,)Eigen::FullPivLU<<,",
        ] {
            assert_eq!(old_name(kept), kept);
        }
    }
}
