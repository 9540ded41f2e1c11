//! Turns a conversion's steps into as few as will do the same.

use super::planner::Planner;
use crate::migrate::conversion::{Action, Conversion, Keeper, Step};

/// A longer program is called, not copied into its users.
const MAX_INLINED: usize = 16;

fn add(program: &mut Vec<Step>, step: Step) {
    match (program.last_mut(), &step.action) {
        (_, Action::Copy) if step.len == 0 => {}
        (_, Action::Constant(bytes)) if bytes.iter().all(|&byte| byte == 0) => {}
        (Some(last @ Step { action: Action::Copy, .. }), Action::Copy)
            if (last.from + last.len, last.to + last.len) == (step.from, step.to) =>
        {
            last.len += step.len;
        }
        _ => program.push(step),
    }
}

impl Planner<'_> {
    fn is_verbatim(&self, step: &Step) -> bool {
        match &step.action {
            Action::Copy => true,
            Action::Number(number) => number.is_identity(),
            Action::Part(id) | Action::Array { element: id, .. } => self.get(*id).is_verbatim,
            _ => false,
        }
    }

    fn keeps_places(&self, step: &Step) -> bool {
        let is_in_place = |step: &Step| step.from == step.to && self.keeps_places(step);
        match &step.action {
            Action::Part(id)
            | Action::Array { element: id, .. }
            | Action::Elements { element: id, .. } => self.get(*id).keeps_places,
            Action::Dependent(own) => self.get(own.member).keeps_places,
            Action::Sum(sum) => {
                let values =
                    sum.alternatives.iter().map(|own| own.as_ref().map(|(_, value)| value));
                sum.old_tag == Some(sum.new_tag)
                    && values
                        .into_iter()
                        .all(|own| own.is_ok_and(|own| own.iter().all(is_in_place)))
            }
            Action::Text(text) => text.old == Some(text.new),
            Action::Collection(own) => match (own.old, own.new) {
                (
                    Keeper::Container { container: a, .. },
                    Keeper::Container { container: b, .. },
                ) => (a.shape, a.library) == (b.shape, b.library),
                (old, new) => old == new,
            },
            Action::Pointer(_) | Action::Code { .. } | Action::Rebuilt(_) | Action::Inside(_) => {
                true
            }
            _ => self.is_verbatim(step),
        }
    }

    /// Works out what follows from the steps.
    pub fn conclude(&self, own: &mut Conversion) {
        let is_alike = own.old.is_some()
            && own.old_size == own.new_size
            && own.dropped.is_empty()
            && own.problem.is_none();
        let is_marker =
            |step: &&Step| matches!(step.action, Action::Vtable { .. } | Action::Keys(_));
        own.is_verbatim =
            is_alike && own.steps.iter().all(|step| step.from == step.to && self.is_verbatim(step));
        own.keeps_places = is_alike
            && own.bases.iter().all(|base| base.from == base.to)
            && own
                .steps
                .iter()
                .filter(|step| !is_marker(step))
                .all(|step| step.from == step.to && self.keeps_places(step));
        if let Some(old) = own.old.filter(|_| own.is_verbatim) {
            return add(&mut own.program, self.copy_of(old));
        }
        for step in &own.steps {
            let copy = |len| Step { len, action: Action::Copy, ..step.clone() };
            match &step.action {
                Action::Number(number)
                    if number.is_identity()
                        && number.old.first_bit == 0
                        && number.old.width.is_multiple_of(8) =>
                {
                    add(&mut own.program, copy(step.len));
                }
                &Action::Array { element, .. } if self.get(element).is_verbatim => {
                    add(&mut own.program, copy(step.len))
                }
                &Action::Array { element, .. } if self.get(element).program.is_empty() => {}
                &Action::Part(id) if self.get(id).program.len() <= MAX_INLINED => {
                    for inner in &self.get(id).program {
                        add(
                            &mut own.program,
                            Step {
                                from: step.from + inner.from,
                                to: step.to + inner.to,
                                ..inner.clone()
                            },
                        );
                    }
                }
                _ => add(&mut own.program, step.clone()),
            }
        }
    }
}
