//! What `restore` needs to know of a record's members: which pointers own and how they are freed,
//! which field is a capacity, and which counts an object's owners.
//!
//! None of it is in the schema. It describes the program that restores, and not the snapshot.

use super::{Expr, Extent, Form, Kind, Meaning, Member, Plan, Record, TypeId};
use crate::{
    base::diagnostic::{Code, Diagnostic},
    generate::layout::{Fate, Field, LayoutId, Program, Release, Shape, Statement},
};
use hpvm_format::schema::Role;
use std::collections::{BTreeSet, HashMap};

/// The words in the name of a field that is likely to be a capacity, and of one that may be.
const CAPACITY_WORDS: [&str; 7] =
    ["capacity", "cap", "alloc", "allocated", "alloced", "nmax", "reserved"];
const ROOM_WORDS: [&str; 7] = ["max", "maximum", "limit", "room", "space", "slots", "size"];
/// The same for the whole name of a use count, without separators and a leading `m` or `n`.
const USE_COUNTS: [&str; 7] =
    ["refcount", "refcnt", "refcounter", "referencecount", "numrefs", "retaincount", "strongcount"];
const OTHER_COUNTS: [&str; 6] = ["refs", "references", "usecount", "uses", "owners", "rc"];

/// How something is known, from the weakest reason.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// Nothing speaks against it.
    #[default]
    Presumed,
    /// By a name, or a destructor whose code is elsewhere.
    Likely,
    /// By the file's code, or a library's type.
    Seen,
    Stated,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Freeing {
    Unknown,
    Known(Release),
    /// By the user's own pair.
    Functions {
        release: String,
        allocate: String,
    },
    /// By a smart pointer's deleter whose code does not show how.
    Deleter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Owns(Freeing),
    Borrows,
    /// It holds one of the references that its target counts.
    Shares(Freeing),
    UseCount,
    /// Its record is one of the array's owners, once it has joined them.
    SharesArray(Freeing),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Ownership {
    pub part: Option<(Part, Basis)>,
    /// The index of the member that says how much room this one has.
    pub capacity: Option<(usize, Basis)>,
}

/// For each member of the records in use that have anything to tell.
pub fn of_records(plan: &Plan) -> HashMap<TypeId, Vec<Ownership>> {
    let used = plan.ids().filter(|&id| plan.facts(id).is_used);
    let all = used.map(|id| (id, of_members(plan, id)));
    all.filter(|(_, members)| members.iter().any(|own| *own != Ownership::default())).collect()
}

/// It is empty for anything but a record.
pub fn of_members(plan: &Plan, id: TypeId) -> Vec<Ownership> {
    let Kind::Record(record) = &plan[id].kind else { return Vec::new() };
    let declared = plan[id].layout.and_then(|layout| plan.program[layout].record());
    let one = |(index, member): (usize, &Member)| {
        let is_pointer = matches!(plan[member.ty].kind, Kind::Pointer(..));
        let part = match (declared.and_then(|own| own.deleter), field_of(plan.program, member)) {
            (_, field) if member.statement.is_some() => {
                member.statement.as_ref().and_then(|statement| by_model(statement, field))
            }
            (Some(fate), _) if is_pointer => Some((by_deleter(fate, record), Basis::Seen)),
            (_, Some(field)) => part_of(plan, record, member, field),
            _ => None,
        };
        let is_borrowed = matches!(part, Some((Part::Borrows, _)));
        Ownership { part, capacity: capacity_of(plan, record, index, is_borrowed) }
    };
    record.members.iter().enumerate().map(one).collect()
}

fn field_of<'p>(program: &'p Program, member: &Member) -> Option<&'p Field> {
    let (id, index) = member.field?;
    program[id].record()?.fields.get(index)
}

fn seen_freeing(field: &Field) -> Freeing {
    if let Fate::Freed(release) = field.fate { Freeing::Known(release) } else { Freeing::Unknown }
}

/// A model cannot know that the program's own code keeps a use count as it should, so that is not `Stated`.
fn by_model(statement: &Statement, field: Option<&Field>) -> Option<(Part, Basis)> {
    Some(match statement {
        Statement::Shares => {
            (Part::Shares(field.map_or(Freeing::Unknown, seen_freeing)), Basis::Seen)
        }
        Statement::UseCount => (Part::UseCount, Basis::Seen),
        Statement::Borrows => (Part::Borrows, Basis::Stated),
        Statement::SharedArray(class) => {
            let [release, allocate] = ["release", "allocate"].map(|own| format!("{class}::{own}"));
            (Part::SharesArray(Freeing::Functions { release, allocate }), Basis::Stated)
        }
        Statement::Owns(_) | Statement::Capacity(_) => return None,
    })
}

fn by_deleter(fate: Fate, record: &Record) -> Part {
    match fate {
        _ if matches!(record.form, Form::Shared { .. }) => Part::Owns(Freeing::Deleter),
        Fate::Kept => Part::Borrows,
        Fate::Freed(release) => Part::Owns(Freeing::Known(release)),
        _ => Part::Owns(Freeing::Deleter),
    }
}

fn part_of(plan: &Plan, record: &Record, member: &Member, field: &Field) -> Option<(Part, Basis)> {
    let has = |statement: Statement| field.statements.contains(&statement);
    let stated = field.statements.iter().find_map(|statement| match statement {
        Statement::Owns(text) => freeing(text, plan.program.is_c).ok(),
        _ => None,
    });
    let seen = seen_freeing(field);
    // A hook may give any pointer an array.
    let is_hooked = member.field.is_some_and(|(id, _)| plan.program[id].has_hook);
    let has_extent =
        matches!(plan[member.ty].kind, Kind::Pointer(..)) && (is_hooked || is_cut(plan, member));
    Some(match (stated, field.fate) {
        (stated, _) if has(Statement::Shares) => {
            (Part::Shares(stated.unwrap_or(seen)), Basis::Stated)
        }
        (Some(stated), _) => (Part::Owns(stated), Basis::Stated),
        _ if has(Statement::Borrows) => (Part::Borrows, Basis::Stated),
        _ if has(Statement::UseCount) => (Part::UseCount, Basis::Stated),
        _ if matches!(member.meaning, Meaning::Pointer(Role::End | Role::Reference, _)) => {
            return None;
        }
        (_, Fate::Freed(_) | Fate::Passed | Fate::Varied) => (Part::Owns(seen), Basis::Seen),
        (_, Fate::Unseen) if has_extent => (Part::Owns(seen), Basis::Likely),
        _ if has_extent => (Part::Owns(seen), Basis::Presumed),
        _ if !is_counter(plan.program, field.layout) || is_read(record, member) => return None,
        _ if field.is_plain() => return None,
        _ if field.is_counted_down => (Part::UseCount, Basis::Likely),
        _ => (Part::UseCount, use_count_by_name(&field.name)?),
    })
}

/// The argument of `HPVM_OWNS`.
fn freeing(text: &str, is_c: bool) -> Result<Freeing, &'static str> {
    let is_name = |name: &str| {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        name.strip_prefix("::").unwrap_or(name).split("::").all(is_word)
    };
    if let Some((release, allocate)) = text.split_once(',') {
        let [release, allocate] = [release, allocate].map(|name| name.trim().to_owned());
        let is_sound = is_name(&release) && is_name(&allocate);
        return is_sound
            .then_some(Freeing::Functions { release, allocate })
            .ok_or("does not name two functions");
    }
    let words: String = text.split_whitespace().collect();
    let release = match words.trim_start_matches("std").trim_start_matches("::") {
        "free" => Release::Free,
        "hpvm_free" => Release::HpvmFree,
        "delete" => Release::Delete,
        "delete[]" => Release::DeleteArray,
        "operatordelete" => Release::OperatorDelete,
        "hpvm_delete" | "hpvm_delete_arr" => Release::HpvmDelete,
        _ => return Err("names no known way to free memory"),
    };
    // A header that C shares with C++ may have these.
    let is_cxx = !matches!(release, Release::Free | Release::HpvmFree);
    Ok(if is_c && is_cxx { Freeing::Unknown } else { Freeing::Known(release) })
}

/// Of `maxCount_2`: `max`, `count` and `2`.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut before) = (String::new(), '_');
    for letter in name.chars() {
        if letter.is_uppercase() && !before.is_uppercase() {
            spaced.push('_');
        }
        spaced.extend(letter.to_lowercase());
        before = letter;
    }
    spaced.split(['_', '.']).filter(|word| !word.is_empty()).map(Into::into).collect()
}

/// A word may have a number's prefix, as in `nalloc`, or run on, as in `maxlen`.
fn capacity_by_name(words: &[String]) -> Option<Basis> {
    let is_in = |word: &str, list: &[&str]| {
        ["", "n", "num"]
            .iter()
            .filter_map(|own| word.strip_prefix(own))
            .any(|own| list.contains(&own))
    };
    let basis = |word: &String| match word {
        _ if is_in(word, &CAPACITY_WORDS) || word.ends_with("capacity") => Some(Basis::Likely),
        _ => (is_in(word, &ROOM_WORDS) || word.starts_with("max")).then_some(Basis::Presumed),
    };
    words.iter().filter_map(basis).max()
}

pub fn is_named_capacity(name: &str) -> bool {
    capacity_by_name(&words(name)) == Some(Basis::Likely)
}

fn use_count_by_name(name: &str) -> Option<Basis> {
    let name = words(name).concat();
    let bare = name.strip_prefix(['m', 'n']).unwrap_or(&name);
    let is_in = |list: &[&str]| list.contains(&bare) || list.contains(&name.as_str());
    is_in(&USE_COUNTS).then_some(Basis::Likely).or(is_in(&OTHER_COUNTS).then_some(Basis::Presumed))
}

/// An integer, or something that holds just one, as an atomic does.
pub(super) fn is_counter(program: &Program, id: LayoutId) -> bool {
    let layout = &program[id];
    let fills = |inner: LayoutId| program[inner].size == layout.size && is_counter(program, inner);
    match &layout.shape {
        Shape::Array { element, .. } => fills(*element),
        Shape::Record(record) => {
            let fields = record.fields.iter().filter(|field| field.bit_width.is_none());
            fields
                .map(|field| field.layout)
                .chain(record.bases.iter().map(|base| base.layout))
                .any(fills)
        }
        _ => layout.signedness().is_some() && layout.size <= 8,
    }
}

/// Whether a count or a condition depends on the member.
fn is_read(record: &Record, member: &Member) -> bool {
    let mut expressions = record.members.iter().flat_map(|own| [&own.count, &own.when]).flatten();
    expressions.any(|expression| reads(expression, member.offset))
}

fn reads(expression: &Expr, at: u64) -> bool {
    match expression {
        Expr::Field { offset, .. } => *offset == at,
        Expr::Binary(left, _, right) => reads(left, at) || reads(right, at),
        Expr::Choice(parts) => parts.iter().any(|part| reads(part, at)),
        _ => false,
    }
}

/// Whether only the live elements of the member are copied.
fn is_cut(plan: &Plan, member: &Member) -> bool {
    match plan[member.ty].kind {
        _ if member.count == Some(Expr::Constant(0)) => false,
        Kind::Pointer(Some(_), Extent::Counted | Extent::Terminated) => member.field.is_some(),
        Kind::Elements { capacity: 0, .. } => !matches!(member.count, Some(Expr::Choice(_))),
        _ => false,
    }
}

fn subjects(field: &Field) -> impl Iterator<Item = &str> {
    let lists = field.statements.iter().filter_map(|statement| match statement {
        Statement::Capacity(text) => Some(text),
        _ => None,
    });
    lists.flat_map(|text| text.split(',')).map(str::trim)
}

fn capacity_of(
    plan: &Plan,
    record: &Record,
    index: usize,
    is_borrowed: bool,
) -> Option<(usize, Basis)> {
    let (program, array) = (plan.program, &record.members[index]);
    let Field { name, sized_by, .. } = field_of(program, array).filter(|_| is_cut(plan, array))?;
    let fields = record.members.iter().enumerate();
    let fields: Vec<_> =
        fields.filter_map(|(at, own)| Some((at, own, field_of(program, own)?))).collect();
    if let Some(&(at, ..)) =
        fields.iter().find(|(.., field)| subjects(field).any(|own| own == name))
    {
        return Some((at, Basis::Stated));
    }
    // `vertex_capacity` goes with `vertices` or `vertex_count`.
    let counts = fields
        .iter()
        .filter(|(_, own, _)| array.count.iter().any(|count| reads(count, own.offset)));
    let names = counts.map(|(.., field)| &field.name).chain([name]);
    let stem = |word: String| word.chars().take(3).collect::<String>();
    let stems: BTreeSet<_> =
        names.flat_map(|name| words(name)).filter(|word| word.len() > 1).map(stem).collect();
    let candidates = fields.iter().filter(|_| !is_borrowed).filter_map(|&(at, member, field)| {
        let words = words(&field.name);
        let (by_name, is_seen) = (capacity_by_name(&words), sized_by.contains(&field.name));
        let is_number =
            program[field.layout].signedness().is_some() && program[field.layout].size <= 8;
        let is_end = matches!(plan[member.ty].kind, Kind::Pointer(..))
            && !is_cut(plan, member)
            && array.count.iter().any(|count| reads(count, array.offset));
        let basis = match by_name {
            _ if is_read(record, member) || !field.statements.is_empty() || field.is_plain() => {
                return None;
            }
            _ if is_seen && is_number => Basis::Seen,
            Some(Basis::Likely) if is_end => Basis::Likely,
            Some(basis) if is_number => basis,
            _ => return None,
        };
        let is_related = words.into_iter().any(|word| stems.contains(&stem(word)));
        let nearness = std::cmp::Reverse(at.abs_diff(index));
        Some(((basis, by_name, is_related, nearness, at), (at, basis)))
    });
    candidates.max_by_key(|&(rank, _)| rank).map(|(_, found)| found)
}

/// Whether a pointer that a statement can be about lies in it, with no field of the user's in between.
fn has_pointer(program: &Program, id: LayoutId) -> bool {
    match &program[program.without_extents(id)].shape {
        Shape::Pointer(_) => true,
        Shape::Record(record) if record.is_library => {
            record.name == "std::shared_ptr"
                || record.deleter.is_some()
                || record.type_arguments().any(|argument| has_pointer(program, argument))
        }
        _ => false,
    }
}

/// The statements that cannot hold.
pub fn mistakes(plan: &Plan) -> Vec<Diagnostic> {
    let program = plan.program;
    let used = plan.ids().filter(|&id| plan.facts(id).is_used).filter_map(|id| plan[id].layout);
    let mut found = Vec::new();
    for id in used.collect::<BTreeSet<_>>() {
        let fields = program[id].record().map_or(&[][..], |record| &record.fields);
        for (field, statement) in
            fields.iter().flat_map(|field| field.statements.iter().map(move |own| (field, own)))
        {
            found.extend(mistake(program, fields, field, statement).map(|(cause, remedy)| {
                let (holder, written) = (&program[id].names.display, statement.as_written());
                let message = format!("`{holder}.{}` has {written}, {cause}", field.name);
                Diagnostic::error(Code::Annotation, message)
                    .at(field.location.clone())
                    .remedy(remedy)
            }));
        }
    }
    found
}

/// The cause and the remedy.
fn mistake(
    program: &Program,
    siblings: &[Field],
    field: &Field,
    statement: &Statement,
) -> Option<(String, &'static str)> {
    let is_pointer = matches!(program[field.layout].shape, Shape::Pointer(_));
    let is_counter = is_counter(program, field.layout) && field.bit_width.is_none();
    let is_array = |name: &str| {
        let is_apt = |own: &Field| {
            matches!(program[own.layout].shape, Shape::Pointer(_) | Shape::Array { .. })
        };
        siblings.iter().any(|own| own.name == name && own.name != field.name && is_apt(own))
    };
    Some(match statement {
        Statement::UseCount if !is_counter => (
            "but is not an integer".into(),
            "put it on an integer or an atomic one, and not on a bit-field",
        ),
        Statement::Capacity(_) if !is_counter && !is_pointer => (
            "but is neither an integer nor a pointer".into(),
            "put it on the field that says how much room there is, which may not be a bit-field",
        ),
        Statement::Capacity(_) => {
            let stray = subjects(field).find(|name| !is_array(name))?;
            (
                format!("but `{stray}` is no pointer or array beside it"),
                "name the field that has the HPVM_COUNT",
            )
        }
        Statement::UseCount => return None,
        _ if !has_pointer(program, field.layout) => (
            "but holds no pointer that this could be about".into(),
            "put it on a raw pointer, a shared_ptr, a unique_ptr with your own deleter, or a container of those",
        ),
        Statement::Owns(text) => (
            format!("which {}", freeing(text, program.is_c).err()?),
            "write delete, delete[], operator delete, free, hpvm_free, hpvm_delete or hpvm_delete_arr; or \
             two functions, as in HPVM_OWNS(pool_free, pool_allocate)",
        ),
        Statement::Borrows
            if field
                .statements
                .iter()
                .any(|own| matches!(own, Statement::Owns(_) | Statement::Shares)) =>
        {
            ("but also owns".into(), "keep one")
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_use_count_is_known_by_its_whole_name() {
        for name in ["refs_", "m_refCount", "ref_cnt", "nRefs", "use_count", "RC"] {
            assert!(use_count_by_name(name).is_some(), "{name}");
        }
        for name in ["ref", "reference_frame", "prefs", "count", "src", "ref_count_limit"] {
            assert!(use_count_by_name(name).is_none(), "{name}");
        }
    }

    #[test]
    fn a_capacity_is_known_by_a_word_of_its_name() {
        let basis = |name| capacity_by_name(&words(name));
        for name in ["nmax", "nalloc", "numAllocated", "ncap_", "bufcapacity"] {
            assert_eq!(basis(name), Some(Basis::Likely), "{name}");
        }
        assert_eq!(["maxlen", "nslots"].map(basis), [Some(Basis::Presumed); 2]);
        assert_eq!(["malloc_calls", "caption", "m"].map(basis), [None; 3]);
    }

    #[test]
    fn only_names_reach_the_generated_code() {
        assert_eq!(freeing("delete [ ]", false), Ok(Freeing::Known(Release::DeleteArray)));
        assert_eq!(freeing("std::free", true), Ok(Freeing::Known(Release::Free)));
        assert!(freeing("::pool::give, take", false).is_ok());
        for text in ["", "fre", "a, b()", "a, b, c", "a;, b", "1, b"] {
            assert!(freeing(text, false).is_err(), "{text}");
        }
    }
}
