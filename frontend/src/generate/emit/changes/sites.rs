//! A type that a C function declares can be named only at a call, so its checks are expanded there.

use super::{
    annotations,
    checks::{Checks, Subject},
    fields, innermost, is_own, padding,
};
use crate::generate::emit::{assertions::own_fields, emitter::Emitter, text::Text};
use std::collections::HashSet;

impl Emitter<'_> {
    /// Defines `HPVM_DC_AT_SITE_n` for each call that needs it, as `detail/c_sites.h` expects.
    pub(super) fn site_checks(&self, out: &mut Text, texts: &[&str]) {
        let program = self.plan.program;
        let mut count = Checks::FIRST_AT_SITE;
        for root in &self.plan.roots {
            let Some(site) = &root.site else { continue };
            let mut body = Text::default();
            let mut checks = Checks::at_site(program, &mut body, count);
            let mut pending = vec![(root.layout, String::from("(*(hpvm_root*)0)"))];
            let mut seen = HashSet::new();
            while let Some((outer, object)) = pending.pop() {
                let (id, depth) = innermost(program, outer);
                let is_local = is_own(program, id) && self.alias(id).is_none() && seen.insert(id);
                let Some(record) = program[id].record().filter(|_| is_local) else { continue };
                let name = program[id].names.display.clone();
                let ty = format!("__typeof__((void)0, {object}{})", "[0]".repeat(depth));
                let subject = Subject { id, alias: checks.alias(&name, &ty), name };
                let same = self.c_conditions(id, &subject.alias).join(" && ");
                checks.expect(&subject, "its layout has changed", &same);
                fields::check(&mut checks, &subject);
                padding::check(&mut checks, &subject);
                annotations::check(&mut checks, &subject, texts);
                pending.extend(own_fields(program, record, 0).into_iter().map(|(field, _)| {
                    (field.layout, format!("(({}*)0)->{}", subject.alias, field.name))
                }));
            }
            count = checks.number();
            let body = body.finish().replace('\n', " \\\n  ");
            if !body.is_empty() {
                out.line(format_args!(
                    "#define HPVM_DC_AT_SITE_{}(hpvm_root) ~, {{ {body}}} (void)0",
                    site.number
                ));
            }
        }
    }
}
