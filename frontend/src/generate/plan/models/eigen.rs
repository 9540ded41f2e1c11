//! The three classes in which Eigen keeps heap memory. Matrices, arrays, permutations and
//! decompositions are all built from them.
//!
//! Eigen 3.4 and 5 give them the same fields. One more, such as a capacity, could describe the
//! storage in a way that a copy does not keep, so it is refused.

use super::subject::{Found, Model, Subject};
use crate::generate::{
    layout::{Field, LayoutId, POINTER_SIZE, Program, Record},
    plan::{Expr, Form, Kind, Memory},
};
use hpvm_format::schema::{Rule, Sparse};

/// `Eigen::DontAlign`.
const DONT_ALIGN: i64 = 2;
/// `Eigen::Dynamic`.
const DYNAMIC: i64 = -1;
const COMPRESSED: &str = "Eigen::internal::CompressedStorage";

pub fn model(record: &Record) -> Option<Model> {
    match record.name.as_str() {
        "Eigen::DenseStorage" if record.integer_argument(1) == Some(DYNAMIC) => Some(dense),
        "Eigen::SparseMatrix" => Some(sparse),
        COMPRESSED => Some(compressed),
        _ => None,
    }
}

/// The class that declares the fields of `id`. Eigen 5 has a dense matrix's in a base, and the Eigen
/// patch has those of Eigen 3.4's compressed storage in one.
fn declarer(program: &Program, id: LayoutId) -> Option<LayoutId> {
    let record = program[id].record()?;
    let base = match record.bases.as_slice() {
        [] => return Some(id),
        [base] if record.fields.is_empty() && !program.is_dynamic(id) => base.layout,
        _ => return None,
    };
    program.bases(base).next().is_none().then_some(base)
}

/// Whether Eigen gives the subject just these fields. A user's plugin adds its own from another file.
fn expect_fields<'n>(subject: &Subject, names: impl IntoIterator<Item = &'n str>) -> Option<()> {
    let fields = &subject.program[subject.id].record()?.fields;
    let file = |field: &Field| field.location.as_ref().map(|location| location.file.clone());
    let own = file(fields.first()?);
    let found = fields.iter().filter(|field| file(field) == own);
    found.map(|field| field.name.as_str()).eq(names).then_some(())
}

fn dense(subject: &mut Subject) -> Option<Kind> {
    subject.id = declarer(subject.program, subject.id)?;
    let sizes = [(2, "m_rows"), (3, "m_cols")].into_iter();
    let sizes = sizes.filter(|size| subject.record.integer_argument(size.0) == Some(DYNAMIC));
    expect_fields(subject, ["m_data"].into_iter().chain(sizes.map(|size| size.1)))?;
    let extent = |argument, field| match subject.record.integer_argument(argument)? {
        DYNAMIC => subject.integer(field),
        fixed => Some(Expr::Constant(fixed)),
    };
    let (rows, cols) = (extent(2, "m_rows")?, extent(3, "m_cols")?);
    let mut record = subject.managed();
    record.requires = Some(rows.clone().with("|", cols.clone()).by(">=", 0));
    let is_aligned = subject.record.integer_argument(4)? & DONT_ALIGN == 0;
    subject.own(&mut record, "m_data", rows.with("*", cols), Memory::Eigen { is_aligned })?;
    Some(Kind::Record(record))
}

fn sparse(subject: &mut Subject) -> Option<Kind> {
    let fields = ["m_outerSize", "m_innerSize", "m_outerIndex", "m_innerNonZeros", "m_data"];
    expect_fields(subject, fields)?;
    let outer_size = subject.integer("m_outerSize")?;
    let counts = Expr::Field {
        offset: subject.find("m_innerNonZeros")?.offset,
        size: POINTER_SIZE,
        is_signed: false,
    };
    let is_uncompressed = counts.with("!=", Expr::Constant(0));
    let mut record = subject.managed();
    let mut data = subject.find("m_data")?;
    subject.program[data.layout].record().filter(|data| data.name == COMPRESSED)?;
    data.layout = declarer(subject.program, data.layout)?;
    let memory = Memory::SparseOuter;
    subject.own(&mut record, "m_outerIndex", outer_size.clone().by("+", 1), memory)?;
    subject.own(&mut record, "m_innerNonZeros", outer_size.with("*", is_uncompressed), memory)?;

    let offset = |found: Option<Found>| Some(found?.offset as usize);
    let element_size =
        |name| Some(subject.program[subject.pointee(subject.find_in(data, name)?)?].size as usize);
    record.form = Form::Ruled(Rule::Sparse(Sparse {
        outer_size: offset(subject.find("m_outerSize"))?,
        inner_size: offset(subject.find("m_innerSize"))?,
        starts: offset(subject.find("m_outerIndex"))?,
        lengths: offset(subject.find("m_innerNonZeros"))?,
        values: offset(subject.find_in(data, "m_values"))?,
        indices: offset(subject.find_in(data, "m_indices"))?,
        stored: offset(subject.find_in(data, "m_size"))?,
        index_size: element_size("m_indices")?,
        value_size: element_size("m_values")?,
    }));
    Some(Kind::Record(record))
}

fn compressed(subject: &mut Subject) -> Option<Kind> {
    subject.id = declarer(subject.program, subject.id)?;
    expect_fields(subject, ["m_values", "m_indices", "m_size", "m_allocatedSize"])?;
    let mut record = subject.managed();
    record.requires =
        Some(subject.integer("m_size")?.with("==", subject.integer("m_allocatedSize")?));
    for array in ["m_values", "m_indices"] {
        subject.own(&mut record, array, subject.integer("m_size")?, Memory::SparseInner)?;
    }
    let capacity = record.members.iter_mut().find(|member| member.label == "m_allocatedSize")?;
    capacity.source_offset = subject.find("m_size")?.offset;
    Some(Kind::Record(record))
}
