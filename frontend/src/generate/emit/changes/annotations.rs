//! Annotations, by the traces that `detail/notes.h` has them leave, and the names in them.

use super::checks::{CLANG, Checks, GCC, GCC_WITH_MARKS, Subject, parts};
use crate::generate::{
    emit::{
        assertions::own_fields,
        text::{Text, literal},
    },
    layout::{Annotation, Field, LayoutId, Probe, Program, Record, Shape, scoped_names},
};
use std::collections::BTreeSet;

/// Numbered from 1, as in `annotations.h`.
const KINDS: [&str; 14] = [
    "count:",
    "string:",
    "as:",
    "when:",
    "opaque:",
    "skip:",
    "field:",
    "owns:",
    "borrows:",
    "shares:",
    "capacity:",
    "use_count:",
    "plain:",
    "by_name:",
];

/// Kinds and texts are marked in the same way, so their numbers differ.
const FIRST_TEXT: usize = KINDS.len() + 1;

/// What clang's `INT_MAX` and its like expand to. GCC writes them in hexadecimal.
const LIMITS: [&str; 8] = [
    "127",
    "255",
    "32767",
    "65535",
    "2147483647",
    "4294967295",
    "9223372036854775807",
    "18446744073709551615",
];

const CHANGED: &str = "an annotation has been added, removed or changed";

/// The annotations that are written on fields, sorted.
pub fn known_texts(program: &Program) -> Vec<&str> {
    let records = program.layouts.iter().filter_map(|layout| layout.record());
    let notes = records.flat_map(|record| &record.fields).flat_map(|field| &field.notes);
    notes.map(String::as_str).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Defines `HPVM_DC_NUMBER_OF`, which gives a text's place in `known_texts`, counted from `FIRST_TEXT`, or 0.
pub fn define_numbers(out: &mut Text, texts: &[&str]) {
    fn search(texts: &[&str], first: usize) -> String {
        let middle = texts.len() / 2;
        let order = |text| format!("__builtin_strcmp(text, {})", literal(text));
        match texts {
            [] => "0".into(),
            [text] => format!("({} ? 0 : {first})", order(text)),
            _ => {
                let (low, high) = texts.split_at(middle);
                let (low, high) = (search(low, first), search(high, first + middle));
                format!("({} < 0 ? {low} : {high})", order(texts[middle]))
            }
        }
    }
    out.line(format_args!("#define HPVM_DC_NUMBER_OF(text) {}", search(texts, FIRST_TEXT)));
}

/// Whether a macro of the compiler's own may have given a part of the text.
fn depends_on_compiler(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_digit()).any(|number| LIMITS.contains(&number))
}

/// For clang in C: continues a condition with the field's annotations.
pub fn printed_as_before(field: &Field) -> String {
    let (mut same, mut after) = (String::new(), String::from("hpvm_type"));
    for note in &field.notes {
        same += &format!(" && HPVM_DC_NOTE_IS({after}, {})", literal(&format!("{note}\x0c")));
        after = format!("HPVM_DC_NEXT_NOTE({after})");
    }
    same + &format!(" && HPVM_DC_NO_NOTE({after})")
}

/// In C, the struct of an `HPVM_ANNOTATE` is checked like any other, under its target's name.
pub fn outside_subject(checks: &mut Checks, mut subject: Subject) -> Subject {
    let program = checks.program;
    let field = program[subject.id].record().and_then(|record| record.fields.first());
    let Some(pointer) = field.map(|field| &program[field.layout]) else { return subject };
    if let (&Shape::Pointer(target), Some(ty)) = (&pointer.shape, pointer.names.nameable()) {
        subject.name = format!("an HPVM_ANNOTATE of {}", program[target].names.display);
        let own = format!("__typeof__((({}*)0)->subject)", subject.alias);
        let same = format!("__builtin_types_compatible_p({own}, {})", ty.text);
        checks.expect(&subject, "it is for another type now", &same);
    }
    subject
}

pub fn check(checks: &mut Checks, subject: &Subject, texts: &[&str]) {
    let (program, alias) = (checks.program, &subject.alias);
    let Some(record) = program[subject.id].record() else { return };
    let fields: Vec<_> = own_fields(program, record, 0).into_iter().map(|own| own.0).collect();
    if fields.is_empty() {
        return;
    }
    checks.only_if(GCC_WITH_MARKS, |checks| {
        let same = fields.iter().map(|field| marked_as_before(alias, field, texts));
        checks.expect(subject, CHANGED, &same.collect::<Vec<_>>().join(" && "));
    });
    // Clang warns of each use of a field that is marked, and `check_lists` finds the rest.
    let plain = fields.iter().filter(|field| field.notes.is_empty() && !field.has_other_attribute);
    let uses: Vec<_> = plain.map(|field| format!("decltype({alias}::{})", field.name)).collect();
    if !program.is_c && !uses.is_empty() {
        checks.only_if(CLANG, |checks| {
            checks.refusing("used-but-marked-unused", |checks| {
                let (number, remark) = (checks.number(), subject.remark("it has a new annotation"));
                let uses = uses.join(", ");
                checks.out.line(format_args!(
                    "{remark} template struct hpvm_dc_expose<{number}, ::std::void_t<{uses}>>;"
                ));
            });
        });
    }
    // A name may be hidden at a call, or not be declared yet.
    if !checks.is_at_site {
        names(checks, subject, record, &fields);
    }
}

fn marked_as_before(alias: &str, field: &Field, texts: &[&str]) -> String {
    let has = |mark: String| format!("HPVM_DC_IS_MARKED({alias}, {}, {mark})", field.name);
    if field.notes.is_empty() {
        return format!("!{}", has(String::new()));
    }
    let kinds = KINDS.iter().zip(1..).map(|(kind, number)| {
        let is_there = field.notes.iter().any(|note| note.starts_with(kind));
        format!("{}{}", if is_there { "" } else { "!" }, has(format!("({number})")))
    });
    let exact = field.notes.iter().filter(|note| !depends_on_compiler(note));
    let numbers = exact.filter_map(|note| texts.binary_search(&note.as_str()).ok());
    let texts = numbers.map(|index| has(format!("({})", FIRST_TEXT + index)));
    kinds.chain(texts).collect::<Vec<_>>().join(" && ")
}

/// C++ has lists of the file's annotations: of those from outside, and under clang of them all.
pub fn check_lists(checks: &mut Checks, subjects: &[Subject]) {
    let program = checks.program;
    let fields = |subject: &Subject| {
        let record = program[subject.id].record().into_iter();
        record.flat_map(|record| own_fields(program, record, 0)).map(|(field, _)| field)
    };
    let is_from_outside =
        |field: &Field| field.annotations.len() + field.statements.len() > field.notes.len();
    let is_unsure = subjects.iter().flat_map(fields).filter(|field| is_from_outside(field));
    let is_unsure = is_unsure.flat_map(|field| &field.annotations).any(|annotation| {
        matches!(annotation, Annotation::Count(text) | Annotation::When(text) if depends_on_compiler(text))
    });
    for &(list, digest) in &program.note_digests {
        let is_outside = list == "outside";
        let is_listed = |field: &Field| match is_outside {
            true => is_from_outside(field),
            false => !field.notes.is_empty() || field.has_other_attribute,
        };
        let mut named: Vec<_> = subjects.iter().filter(|own| fields(own).any(is_listed)).collect();
        if named.is_empty() && is_outside {
            named.extend(subjects.iter().filter(|subject| fields(subject).next().is_some()));
        }
        let Some(first) = named.first() else { continue };
        let names = named.iter().take(8).map(|subject| subject.name.as_str());
        let name = names.collect::<Vec<_>>().join(", ") + " or another type";
        let cause = if is_outside {
            CHANGED.replace("an annotation", "an HPVM_ANNOTATE")
        } else {
            CHANGED.into()
        };
        let same = format!(
            "::hpvm::detail::list_digest<::hpvm::detail::NoteList::{list}, void>() == {digest:#x}u"
        );
        let subject = Subject { name, ..(*first).clone() };
        if is_outside && !is_unsure {
            checks.expect(&subject, &cause, &same);
        } else {
            checks.only_if(CLANG, |checks| checks.expect(&subject, &cause, &same));
        }
    }
}

/// The constants and the aliases that the annotations name.
fn names(checks: &mut Checks, subject: &Subject, record: &Record, fields: &[&Field]) {
    let program = checks.program;
    let mut words = BTreeSet::new();
    for annotation in fields.iter().flat_map(|field| &field.annotations) {
        match annotation {
            Annotation::Count(text) | Annotation::When(text) => {
                let is_in_name = |c: char| c.is_alphanumeric() || "_:.".contains(c);
                words.extend(text.split(|c| !is_in_name(c)).map(|word| word.trim_end_matches(':')));
            }
            Annotation::As { layout: Some(id), .. } => aliases(checks, subject, *id),
            _ => {}
        }
    }
    for word in words.into_iter().filter(|word| !has_field(program, subject.id, word)) {
        let Some((name, value)) = constant(program, subject, record, word) else { continue };
        let cause = format!("the value of {word} in an annotation has changed");
        let same = format!("(unsigned long)({name}) == {:#x}u", value.cast_unsigned());
        if program.is_c {
            // GCC's C takes a constant variable for no constant.
            checks.only_if(CLANG, |checks| checks.expect(subject, &cause, &same));
            checks.only_if(GCC, |checks| checks.prove(subject, &cause, "", &[same]));
        } else {
            checks.expect(subject, &cause, &same);
        }
    }
}

fn aliases(checks: &mut Checks, subject: &Subject, id: LayoutId) {
    let program = checks.program;
    let Some(ty) = program[id].names.nameable() else { return };
    for name in program.named_aliases.get(&id).into_iter().flatten() {
        let same = match program.is_c {
            true => format!("__builtin_types_compatible_p({name}, {})", ty.text),
            false => format!("::hpvm::detail::is_declared_as<{name}, {}>", ty.text),
        };
        checks.expect(subject, &format!("{name} in an HPVM_AS is another type now"), &same);
    }
}

fn has_field(program: &Program, id: LayoutId, name: &str) -> bool {
    program[id].record().is_some_and(|record| {
        own_fields(program, record, 0).iter().any(|(field, _)| field.name == name)
            || parts(record).take(record.bases.len()).any(|base| has_field(program, base, name))
    })
}

/// How the end of the file writes the constant that `word` names in the record, and its value.
fn constant(
    program: &Program,
    subject: &Subject,
    record: &Record,
    word: &str,
) -> Option<(String, i64)> {
    let mut choices = scoped_names(&record.name, word).into_iter();
    let (name, &value) = choices.find_map(|name| program.constants.get_key_value(&name))?;
    let scope = name.strip_suffix(word).unwrap_or_default();
    let spelled = program[subject.id].names.nameable().map_or("", |spelling| &spelling.text);
    let name = if program.is_c || *name == Probe::name_for(word) {
        word.into()
    } else if scope.strip_suffix("::") == Some(&record.name) {
        format!("{}::{word}", subject.alias)
    } else if spelled.contains(&format!("::{scope}")) {
        // None of the scopes is a template.
        format!("::{name}")
    } else {
        return None;
    };
    Some((name, value))
}
