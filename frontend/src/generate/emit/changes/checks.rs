//! Writes numbered checks, each with a message that names a type and what has changed in it.

use crate::generate::{
    emit::text::{Text, message, remark},
    layout::{LayoutId, Program, Record, Shape},
};
use std::collections::HashMap;

pub const GCC: &str = "ASKS_GCC";
pub const GCC_WITH_MARKS: &str = "ASKS_GCC_FOR_MARKS";
pub const CLANG: &str = "ASKS_CLANG";

/// A check that runs has an object on the stack.
const MAX_SIZE_AT_LOAD: u64 = 256 << 10;
/// One at a call may run each time.
const MAX_SIZE_AT_SITE: u64 = 4 << 10;

#[derive(Clone)]
pub struct Subject {
    pub id: LayoutId,
    /// In the code.
    pub alias: String,
    /// In messages.
    pub name: String,
}

impl Subject {
    pub fn message(&self, cause: &str) -> String {
        message(&format!("{}: {cause}", self.name))
    }

    /// For a line whose error the compiler words by itself, and then shows.
    pub fn remark(&self, cause: &str) -> String {
        remark(&self.name, cause)
    }
}

pub struct Checks<'a> {
    pub program: &'a Program,
    pub out: &'a mut Text,
    /// The checks are statements in a macro.
    pub is_at_site: bool,
    count: usize,
    flexible: HashMap<LayoutId, bool>,
    /// What `fields` has found out about each type.
    pub dump_sizes: HashMap<LayoutId, Option<u64>>,
}

impl<'a> Checks<'a> {
    /// Above the number of any check at the file's end.
    pub const FIRST_AT_SITE: usize = 1_000_000_000;

    pub fn new(program: &'a Program, out: &'a mut Text) -> Self {
        Self {
            program,
            out,
            is_at_site: false,
            count: 0,
            flexible: HashMap::new(),
            dump_sizes: HashMap::new(),
        }
    }

    pub fn at_site(program: &'a Program, out: &'a mut Text, count: usize) -> Self {
        Self { is_at_site: true, count, ..Self::new(program, out) }
    }

    pub fn number(&mut self) -> usize {
        self.count += 1;
        self.count
    }

    /// `condition` is a constant expression, which may name private members.
    pub fn expect(&mut self, subject: &Subject, cause: &str, condition: &str) {
        let (number, message) = (self.number(), subject.message(cause));
        let remark = subject.remark("this fails");
        self.out.line(format_args!("HPVM_DC_EXPECT({number}, {message}, {condition}); {remark}"));
    }

    /// The `conditions` follow `setup` in a function, which the optimizer works out.
    pub fn prove(&mut self, subject: &Subject, cause: &str, setup: &str, conditions: &[String]) {
        let (number, message) = (self.number(), subject.message(cause));
        if self.is_at_site {
            let (setup, same) = (setup.replace('\n', " "), conditions.join(") & ("));
            if self.program[subject.id].size <= MAX_SIZE_AT_SITE {
                self.out.line(format_args!("{{ {setup} HPVM_DC_REQUIRE({message}, ({same})); }}"));
            }
            return;
        }
        let is_small = self.program[subject.id].size <= MAX_SIZE_AT_LOAD;
        let when = if is_small { "HPVM_DC_OR_AT_LOAD" } else { "HPVM_DC_OR_NEVER" };
        self.out.block(format_args!("HPVM_DC_PROVE({number}, {when}, {message})"), |out| {
            setup.lines().for_each(|line| out.line(line));
            out.line("int hpvm_same = 1;");
            for condition in conditions {
                let remark = subject.remark("this fails");
                out.line(format_args!("hpvm_same &= {condition}; {remark}"));
            }
            out.line("return hpvm_same;");
        });
    }

    /// Gives a name to a type, whose spelling may have private members in it.
    pub fn alias(&mut self, name: &str, ty: &str) -> String {
        let (number, remark) = (self.number(), remark(name, "this has changed"));
        let alias = format!("hpvm_dc_type_{number}");
        if self.program.is_c {
            self.out.line(format_args!("typedef {ty} {alias}; {remark}"));
        } else {
            self.out.line(format_args!("template struct hpvm_dc_expose<{number}, {ty}>; {remark}"));
            self.out.line(format_args!(
                "using {alias} = decltype(hpvm_dc_reveal(hpvm_dc_private<{number}>{{}}))::type;"
            ));
        }
        alias
    }

    /// Writes the checks for one compiler only.
    pub fn only_if(&mut self, condition: &str, write: impl FnOnce(&mut Self)) {
        let (start, end) = match self.is_at_site {
            true => (format!("HPVM_DC_IF_{condition}("), ")"),
            false => (format!("#ifdef HPVM_DC_{condition}"), "#endif"),
        };
        self.out.line(start);
        write(self);
        self.out.line(end);
    }

    /// Makes one of the compiler's warnings an error in the checks.
    pub fn refusing(&mut self, warning: &str, write: impl FnOnce(&mut Self)) {
        self.out.line("#pragma GCC diagnostic push");
        self.out.line(format_args!("#pragma GCC diagnostic error \"-W{warning}\""));
        write(self);
        self.out.line("#pragma GCC diagnostic pop");
    }

    /// A macro that is defined after a member may have its name.
    pub fn undefine(&mut self, name: &str) {
        if name != "defined" && !name.starts_with("__") && !name.starts_with("operator") {
            self.out.line(format_args!("#undef {name}"));
        }
    }

    /// Whether there is an array without a length anywhere in it.
    pub fn is_flexible(&mut self, id: LayoutId) -> bool {
        if let Some(&known) = self.flexible.get(&id) {
            return known;
        }
        let is_flexible = match &self.program[id].shape {
            &Shape::Array { element, count } => count.is_none() || self.is_flexible(element),
            Shape::Record(record) => parts(record).any(|part| self.is_flexible(part)),
            _ => false,
        };
        self.flexible.insert(id, is_flexible);
        is_flexible
    }
}

/// The types of its bases and fields.
pub fn parts(record: &Record) -> impl Iterator<Item = LayoutId> {
    let bases = record.bases.iter().map(|base| base.layout);
    bases.chain(record.fields.iter().map(|field| field.layout))
}
