//! Reads layouts from libclang's syntax tree. The passes after it see only `layout`.

mod aligned;
mod classes;
mod conduct;
mod damage;
mod declarations;
mod definitions;
mod details;
mod elsewhere;
mod entry_points;
mod expressions;
mod extract;
mod fates;
mod forms;
mod heirs;
mod hidden;
mod history;
mod initializers;
mod model_texts;
mod named;
mod names;
mod outside;
mod pods;
mod probes;
mod reach;
mod rooms;
mod virtuals;

pub use pods::Rules;

use super::layout::{Layout, Probe, Program, Shape, UNREAD};
use crate::{
    base::{
        diagnostic::{Diagnostic, Diagnostics},
        input::{Flow, Input},
    },
    sys::libclang::Error,
    toolchain::{
        Compiler,
        libclang::{self, Parsed},
    },
};
use memchr::memmem;
use std::ffi::OsString;

pub struct Reading {
    pub program: Program,
    /// The errors that libclang has passed over, the likeliest to matter first.
    pub doubts: Vec<Diagnostic>,
    disputes: Vec<pods::Dispute>,
    parsed: Parsed,
}

/// Parses the input, with the probes at its end.
pub fn read(
    input: &Input,
    flags: &[OsString],
    compiler: Option<&Compiler>,
    probes: &[Probe],
) -> Result<Reading, Diagnostics> {
    let appendix = probes::code(probes, input.is_c(), input.is_preprocessed());
    let mut reading = Reading::of(libclang::parse(input, flags, compiler, &appendix)?)?;
    let is_users = |error: &&Error| !error.is_in_system_header && !error.is_failed_assertion();
    let unread = reading.parsed.passed_over.iter().find(is_users);
    reading.program.unread = unread.map(|error| error.diagnostic.clone());
    reading.program.is_in_place = input.flow == Flow::InPlace && input.is_preprocessed();
    // A call in C names its variable twice. In C++, the compiler finds a call that has no root.
    let calls = memmem::find_iter(&input.text, "hetero_dc_run_again_if_stale_").count() / 2;
    match &reading.program.unread {
        Some(error) if input.is_c() && calls > reading.program.roots.len() => Err(error
            .clone()
            .remedy(format!("a use of a snapshot depends on this, so {UNREAD}"))
            .into()),
        _ => Ok(reading),
    }
}

impl Reading {
    fn of(parsed: Parsed) -> Result<Self, Diagnostics> {
        let damage = damage::find(parsed.unit.cursor(), &parsed.passed_over);
        if let Some(error) = damage.annotation {
            return Err(error
                .remedy("write the annotated type in a way that clang takes too")
                .into());
        }
        let ((mut program, types), mut doubts) = (extract::program(&parsed)?, Vec::new());
        for (location, error) in damage.types {
            for layout in &mut program.layouts {
                if layout.location.as_ref() == Some(&location) {
                    // Not even a hook can copy it, since its size is in doubt too.
                    (layout.shape, layout.has_hook) = (Shape::Unknown, false);
                    doubts.push(error.clone());
                }
            }
        }
        doubts.dedup();
        if doubts.is_empty() {
            // A type that is only incomplete is seldom a system header's fault.
            let has = |is: fn(&Shape) -> bool| program.layouts.iter().any(|own| is(&own.shape));
            let has_unknown = has(|shape| matches!(shape, Shape::Unknown));
            let has_incomplete = has(|shape| matches!(shape, Shape::Incomplete { .. }));
            let may_matter =
                |error: &&Error| has_unknown || (has_incomplete && !error.is_in_system_header);
            let mut errors: Vec<_> = parsed.passed_over.iter().filter(may_matter).collect();
            errors.sort_by_key(|error| error.is_in_system_header);
            doubts.extend(errors.into_iter().map(|error| error.diagnostic.clone()));
        }
        let disputes = if program.is_c { Vec::new() } else { pods::disputes(&types) };
        Ok(Self { program, doubts, disputes, parsed })
    }

    /// The layouts under each of the rules that the input's compiler may follow, the most lenient
    /// first. Rules that change nothing are left out, so there is mostly one.
    pub fn for_each_compiler(self, input: &Input) -> Vec<(Rules, Program)> {
        let possible = Rules::possible(input, &self.parsed);
        let (mut all, mut settled) = (Vec::new(), 0);
        for &rules in &possible {
            let disputes: Vec<_> = self.disputes.iter().filter(|own| own.rules <= rules).collect();
            if disputes.len() > std::mem::replace(&mut settled, disputes.len()) {
                all.extend(self.settle(&disputes).map(|program| (rules, program)));
            }
        }
        if all.first().is_none_or(|(rules, _)| *rules != possible[0]) {
            all.insert(0, (possible[0], self.program));
        }
        all
    }

    /// `None` if the added members break something. The generated code's checks then tell the user.
    fn settle(&self, disputes: &[&pods::Dispute]) -> Option<Program> {
        let is_brace = |dispute: &&&pods::Dispute| {
            let file = self.parsed.unit.file_at(dispute.end);
            file.is_some_and(|(_, text)| text.get(dispute.end.offset as usize) == Some(&b'}'))
        };
        let insertions = disputes.iter().filter(is_brace).map(|own| (own.end, own.member.as_str()));
        let amended = self.parsed.amended(pods::SUPPORT, insertions.collect())?;
        let program = Self::of(amended).ok()?.program;
        let program = Program {
            unread: self.program.unread.clone(),
            is_in_place: self.program.is_in_place,
            ..program
        };
        let found = |program: &Program| {
            let lacks = |layout: &&Layout| matches!(layout.shape, Shape::Unknown);
            (
                program.roots.len(),
                program.classes.len(),
                program.layouts.iter().filter(lacks).count(),
            )
        };
        (found(&program) == found(&self.program)).then_some(program)
    }
}
