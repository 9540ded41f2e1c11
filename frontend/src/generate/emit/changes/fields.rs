//! Which bases and fields a class has, and where its bit-fields lie.

use super::{
    annotations,
    checks::{CLANG, Checks, GCC, Subject, parts},
};
use crate::generate::{
    emit::{assertions::own_fields, text::literal},
    layout::{Field, LayoutId, Program, Record, Role, Scalar, Shape},
};

/// Clang cannot hold many more calls in one `__builtin_dump_struct`.
const MAX_DUMP: u64 = 10_000;

/// The compiler makes objects of up to this size to read their bit-fields.
const MAX_CAST: u64 = 1024;

const MOVED: &str = "a bit-field has another width or place";

pub fn check(checks: &mut Checks, subject: &Subject) {
    let program = checks.program;
    let Some(record) = program[subject.id].record() else { return };
    if !program.is_c {
        class(checks, subject, record);
    }
    let can_dump = dump_size(checks, subject.id).is_some();
    if can_dump {
        checks.only_if(CLANG, |checks| list(checks, subject, record));
    }
    let is_simple = |field: &Field| {
        let layout = &program[field.layout];
        let most = if layout.names.stable == "bool" { 1 } else { 64.min(8 * layout.size) };
        field.bit_width.is_some_and(|width| width <= most)
    };
    let mut bit_fields = Vec::new();
    bits_of(program, record, 0, true, &mut bit_fields);
    bit_fields.retain(|bits| is_simple(bits.field));
    let (public, private): (Vec<_>, Vec<_>) = bit_fields.iter().partition(|bits| bits.is_public);
    places(checks, subject, "HPVM_DC_READ", &public);
    if private.is_empty() {
        return;
    }
    checks.only_if(GCC, |checks| {
        widths(checks, subject, &private);
        constant_places(checks, subject, &private);
    });
    // Dumping a virtual base reads the vtable.
    if can_dump && !has_virtual_base(program, subject.id) {
        checks.only_if(CLANG, |checks| places(checks, subject, "HPVM_DC_READ_PRIVATE", &private));
    }
}

fn class(checks: &mut Checks, subject: &Subject, record: &Record) {
    let (program, alias) = (checks.program, &subject.alias);
    let bases = record.bases.iter().filter_map(|base| program[base.layout].names.nameable());
    let same: Vec<_> = bases.map(|base| format!("__is_base_of({}, {alias})", base.text)).collect();
    if !same.is_empty() {
        checks.expect(subject, "its bases have changed", &same.join(" && "));
    }
    checks.only_if(GCC, |checks| {
        let same = format!("::hpvm::detail::base_count<{alias}> == {}", record.bases.len());
        checks.expect(subject, "its bases have changed", &same);
    });
    let is_restored = program.roots.iter().any(|root| root.role == Role::Restore);
    if is_restored && !program.has_own_new(subject.id) {
        let same = format!("!::hpvm::detail::has_own_new<{alias}>");
        checks.expect(subject, "it has got an operator new", &same);
    }
}

fn has_virtual_base(program: &Program, id: LayoutId) -> bool {
    program[id].record().is_some_and(|record| {
        record.bases.iter().any(|base| base.is_virtual)
            || parts(record).any(|part| has_virtual_base(program, part))
    })
}

/// About how many calls `__builtin_dump_struct` makes at most. `None` if it may not compile.
fn dump_size(checks: &mut Checks, id: LayoutId) -> Option<u64> {
    let program = checks.program;
    let Some(record) = program[id].record() else { return Some(1) };
    if let Some(&known) = checks.dump_sizes.get(&id) {
        return known;
    }
    let is_ambiguous = |base: LayoutId| {
        record.bases.iter().filter(|other| program.derives_from(other.layout, base)).count() > 1
    };
    let compiles = !record.other_names.iter().any(|name| name == "operator&")
        && !record.fields.iter().any(|field| field.is_unprintable)
        && !record.bases.iter().any(|base| is_ambiguous(base.layout));
    // It does not look into most of the library's classes.
    let sizes = parts(record).map(|part| dump_size(checks, part)).sum::<Option<u64>>();
    let size = sizes.map(|size| if record.is_library { size.min(16) } else { size + 3 });
    let size = size.filter(|&size| compiles && size <= MAX_DUMP);
    checks.dump_sizes.insert(id, size);
    size
}

/// Has clang go through the class's bases and fields, and refuse any that it did not have.
fn list(checks: &mut Checks, subject: &Subject, record: &Record) {
    let (program, number) = (checks.program, checks.number());
    let mut each = |part: &str, cause: &str, condition: String| {
        let message = subject.message(cause);
        checks.out.line(format_args!("HPVM_DC_EACH_{part}({number}, {message}, {condition});"));
    };
    if !program.is_c {
        let names = record.bases.iter().map(|base| literal(&program[base.layout].names.simple));
        let known = names.map(|name| format!("::hpvm::detail::contains(hpvm_name, {name}) || "));
        each("BASE", "it has a new base", known.collect::<String>() + "false");
    }
    let mut fields: Vec<_> = own_fields(program, record, 0).into_iter().map(|own| own.0).collect();
    fields.sort_by_key(|field| &field.name);
    let (bit_fields, fields): (Vec<_>, Vec<_>) =
        fields.into_iter().partition(|field| field.bit_width.is_some());
    let or = if program.is_c { ", or an annotation has changed" } else { "" };
    each("FIELD", &format!("it has a new field{or}"), search(program, &fields));
    let cause = format!("it has a new bit-field, or one of another width{or}");
    each("BIT_FIELD", &cause, search(program, &bit_fields));
    checks.out.line(format_args!("HPVM_DC_VISIT({number}, {});", subject.alias));
}

/// Whether the field at hand is one of these, which are sorted by name, and is as it was.
fn search(program: &Program, fields: &[&Field]) -> String {
    match fields {
        [] => "0".into(),
        [field] => {
            let mut same = format!("HPVM_DC_ORDER({}) == 0", literal(&field.name));
            same.extend(field.bit_width.map(|width| format!(" && hpvm_width == {width}")));
            same.extend(program.is_c.then(|| annotations::printed_as_before(field)));
            same
        }
        _ => {
            let (low, high) = fields.split_at(fields.len() / 2);
            let (name, low, high) =
                (literal(&high[0].name), search(program, low), search(program, high));
            format!("(HPVM_DC_ORDER({name}) < 0 ? {low} : {high})")
        }
    }
}

struct Bits<'p> {
    field: &'p Field,
    first: u64,
    width: u64,
    is_public: bool,
}

/// Adds the named bit-fields, with those of anonymous members.
fn bits_of<'p>(
    program: &'p Program,
    record: &'p Record,
    start: u64,
    is_public: bool,
    into: &mut Vec<Bits<'p>>,
) {
    for field in &record.fields {
        let (first, is_public) = (start + field.bit_offset, is_public && field.is_public);
        match (field.name.is_empty(), field.bit_width, program[field.layout].record()) {
            (false, Some(width), _) => into.push(Bits { field, first, width, is_public }),
            (true, _, Some(anonymous)) => bits_of(program, anonymous, first, is_public, into),
            _ => {}
        }
    }
}

fn places(checks: &mut Checks, subject: &Subject, reader: &str, bit_fields: &[&Bits]) {
    let same = bit_fields.iter().map(|Bits { field, first, width, .. }| {
        format!("HPVM_DC_HAS_BITS({reader}, {}, {first}, {width})", field.name)
    });
    let setup = format!(
        "typedef {} hpvm_type;\n\
         __attribute__((__aligned__(__alignof__(hpvm_type)))) unsigned char hpvm_bytes[sizeof(hpvm_type)];",
        subject.alias
    );
    if !bit_fields.is_empty() {
        checks.prove(subject, MOVED, &setup, &same.collect::<Vec<_>>());
    }
}

/// No function can read a private bit-field, but GCC says which numbers would fit in it.
fn widths(checks: &mut Checks, subject: &Subject, bit_fields: &[&Bits]) {
    for Bits { field, width, .. } in bit_fields {
        let layout = &checks.program[field.layout];
        let Some(is_signed) = layout.signedness().filter(|_| layout.names.stable != "bool") else {
            continue;
        };
        let most = u64::MAX >> (64 - width) >> u8::from(is_signed);
        let same = format!("HPVM_DC_ENDS_AT({}, {}, {most}u)", subject.alias, field.name);
        checks.expect(subject, &format!("the bit-field {} has another width", field.name), &same);
    }
}

/// A constant expression can read a private bit-field, if the class can be made from bytes there.
fn constant_places(checks: &mut Checks, subject: &Subject, bit_fields: &[&Bits]) {
    let (program, alias) = (checks.program, &subject.alias);
    if program[subject.id].size > MAX_CAST || !holds_only_numbers(program, subject.id) {
        return;
    }
    let fallback = format!("hpvm_dc_all_set_{}", checks.number());
    let fields = bit_fields.iter().map(|bits| format!("int {} = 1; ", bits.field.name));
    checks.out.line(format_args!("struct {fallback} {{ {}}};", fields.collect::<String>()));
    let same = bit_fields.iter().map(|Bits { field, first, .. }| {
        format!("(long)::hpvm::detail::with_bit<{alias}, {fallback}>({first}).{} != 0", field.name)
    });
    checks.expect(subject, MOVED, &same.collect::<Vec<_>>().join(" && "));
}

fn holds_only_numbers(program: &Program, id: LayoutId) -> bool {
    match &program[id].shape {
        Shape::Scalar(kind) => ![Scalar::Extended, Scalar::Nothing, Scalar::Other].contains(kind),
        &Shape::Array { element, count: Some(1..) } => holds_only_numbers(program, element),
        Shape::Record(record) => {
            !(record.is_union || record.is_library || program.is_dynamic(id))
                && parts(record).all(|part| holds_only_numbers(program, part))
        }
        _ => false,
    }
}
