//! `optional`, `variant` and `expected`: only the active alternative is copied.

use super::subject::{Model, Subject};
use crate::generate::plan::{Form, Kind, Member, Record};
use hpvm_format::schema::Library;

pub fn model(name: &str, _: Library) -> Option<Model> {
    Some(match name.strip_prefix("std::")? {
        "optional" => optional,
        "variant" => variant,
        "expected" => expected,
        _ => return None,
    })
}

/// Each alternative comes with the discriminant's value for it, the zero one first.
fn sum(
    subject: &mut Subject,
    discriminant: &str,
    alternatives: Vec<(i64, Member)>,
) -> Option<Kind> {
    let value = subject.integer(discriminant)?;
    let tag = subject.find(discriminant)?;
    // A `bool` has two values, whether or not both have a member.
    let values = if subject.record.name == "std::variant" { alternatives.len() as i64 } else { 2 };
    let form = Form::Sum {
        tag_offset: tag.offset,
        tag_size: subject.program[tag.layout].size,
        alternatives: (0..values)
            .map(|value| alternatives.iter().position(|(own, _)| *own == value))
            .collect(),
    };
    let active = alternatives
        .into_iter()
        .map(|(index, member)| Member { when: Some(value.clone().by("==", index)), ..member });
    let members = active.chain([subject.member(discriminant)?]).collect();
    Some(Kind::Record(Record { members, is_managed: true, form, ..Record::default() }))
}

fn optional(subject: &mut Subject) -> Option<Kind> {
    let value = subject.member(subject.library().choose("_M_value", "__val_"))?;
    sum(
        subject,
        subject.library().choose("_M_engaged", "__engaged_"),
        vec![(1, Member { name: "value()".into(), ..value })],
    )
}

fn variant(subject: &mut Subject) -> Option<Kind> {
    let offset = subject.find(subject.library().choose("_M_u", "__data"))?.offset;
    let alternatives = (0..).zip(subject.record.type_arguments()).map(|(index, layout)| {
        let name = format!("get<{index}>()");
        (
            index,
            Member { name: name.clone(), ..Member::hidden(&name, offset, subject.type_of(layout)) },
        )
    });
    let alternatives = alternatives.collect();
    sum(subject, subject.library().choose("_M_index", "__index"), alternatives)
}

fn expected(subject: &mut Subject) -> Option<Kind> {
    let error = Member {
        name: "error()".into(),
        ..subject.member(subject.library().choose("_M_unex", "__unex_"))?
    };
    // `expected<void, E>` has none.
    let value = subject
        .member(subject.library().choose("_M_val", "__val_"))
        .map(|value| (1, Member { name: "value()".into(), ..value }));
    sum(
        subject,
        subject.library().choose("_M_has_value", "__has_val_"),
        [(0, error)].into_iter().chain(value).collect(),
    )
}
