//! Names the fields that `restore` has to guess about, or cannot make right.

use super::super::{allocation::Operators, source::Source};
use crate::{
    base::{
        error::{self, Code, Error},
        os::lock::{ForkLock, Lock},
    },
    heap::new_arrays,
    write::audits_all,
};
use hpvm_format::{
    image::Image,
    schema::TypeId,
    validate::{Checker, Survey, Trust},
};
use std::{cell::OnceCell, collections::BTreeSet, fmt::Display};

/// Each record's name, its field's, and the topic.
static REPORTED: Lock<BTreeSet<(String, String, Topic)>> = Lock::new(BTreeSet::new());
pub static LOCK: &dyn ForkLock = &REPORTED;

/// A place in the snapshot, in the user's field that is this member of this record.
#[derive(Clone, Copy)]
pub struct Site {
    pub at: usize,
    pub record: TypeId,
    pub member: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Release,
    Capacity,
    UseCount,
}

/// Whether a choice between `new[]` and `malloc` is reported although no code is known to depend on it.
pub fn is_wary(operators: Operators) -> bool {
    let is_own_new = || operators.array.is_some() && new_arrays::is_replaced();
    audits_all() || (is_own_new() && !operators.are_tracked())
}

pub struct Reports<'a> {
    image: &'a Image<'a>,
    checker: &'a Checker,
    /// Only a message needs it.
    survey: OnceCell<Option<Survey>>,
    topic: Topic,
    /// Spares the lock for all but the first object with each field.
    met: BTreeSet<(TypeId, u32)>,
}

impl<'a> Reports<'a> {
    pub fn new(source: &Source<'a>, topic: Topic) -> Self {
        Self {
            image: source.image,
            checker: source.checker,
            survey: OnceCell::new(),
            topic,
            met: BTreeSet::new(),
        }
    }

    /// `explanation` goes on from the field's name. It is printed once for each field in the process.
    pub fn warn(&mut self, site: Site, explanation: impl Display) {
        if self.is_first(site) {
            self.print(site, explanation);
        }
    }

    /// The same, with an explanation that has the name of another field in it.
    pub fn warn_about(&mut self, site: Site, other: Site, explain: impl FnOnce(&str) -> String) {
        if self.is_first(site) {
            self.print(site, explain(&self.path(other)));
        }
    }

    fn is_first(&mut self, site: Site) -> bool {
        if !self.met.insert((site.record, site.member)) {
            return false;
        }
        let record = &self.checker.schema()[site.record];
        let field = record.members().nth(site.member as usize).map(|member| member.name.clone());
        let key = (record.name.clone(), field.unwrap_or_default(), self.topic);
        REPORTED.with(|reported| reported.insert(key))
    }

    fn print(&self, site: Site, explanation: impl Display) {
        let path = self.path(site);
        error::print(format_args!("warning: restore: suspect field: `{path}` {explanation}"));
    }

    pub fn error(&self, site: Site, explanation: impl Display) -> Error {
        Error::new(
            Code::Unsupported,
            format!("cannot restore: `{}` {explanation}", self.path(site)),
        )
    }

    fn path(&self, site: Site) -> String {
        let Self { image, checker, .. } = *self;
        match self.survey.get_or_init(|| checker.survey(image, Trust::Own).ok()) {
            Some(survey) => checker.path_to(image, survey, site.at),
            // A view may have destroyed some of its objects.
            None => {
                let field = checker.schema()[site.record].members().nth(site.member as usize);
                format!(
                    "{}.{}",
                    checker.schema().name(site.record),
                    field.map_or("", |own| &own.name)
                )
            }
        }
    }
}
