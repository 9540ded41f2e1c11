//! Types whose state belongs to one process. They arrive as if newly made: a mutex is unlocked.

use super::subject::{Found, Model, Subject};
use crate::generate::plan::{Expr, Form, Kind, Member, Record};
use hpvm_format::schema::Rule;

pub fn model(name: &str) -> Option<Model> {
    Some(match name {
        "pthread_mutex_t" | "std::recursive_timed_mutex" => mutex,
        "pthread_cond_t"
        | "pthread_rwlock_t"
        | "std::timed_mutex"
        | "std::shared_mutex"
        | "std::shared_timed_mutex"
        | "std::condition_variable" => |_| Some(Kind::Record(ruled(Rule::Unlocked))),
        "std::pmr::polymorphic_allocator" => |_| Some(Kind::Record(ruled(Rule::NoResource))),
        _ => return None,
    })
}

fn ruled(rule: Rule) -> Record {
    Record { form: Form::Ruled(rule), ..Record::default() }
}

/// Only glibc's note of whether the mutex is recursive is kept.
fn mutex(subject: &mut Subject) -> Option<Kind> {
    fn kind(subject: &Subject, outer: Found) -> Option<Found> {
        subject.inside(outer).into_iter().find_map(|(name, inner)| {
            if name == "__kind" { Some(inner) } else { kind(subject, inner) }
        })
    }
    let found = kind(subject, Found { offset: 0, layout: subject.id });
    let members =
        found.map(|found| Member::hidden("the kind", found.offset, subject.type_of(found.layout)));
    // glibc's four types, and its flags but for the priority ceiling, whose value is not kept.
    let is_kind = |found: Found| {
        Expr::Field { offset: found.offset, size: 4, is_signed: false }.by("&", !0x3b3).by("==", 0)
    };
    Some(Kind::Record(Record {
        members: members.into_iter().collect(),
        requires: found.map(is_kind),
        ..ruled(Rule::Unlocked)
    }))
}
