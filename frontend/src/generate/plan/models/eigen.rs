//! The three classes in which Eigen keeps heap memory. Matrices, arrays, permutations and
//! decompositions are all built from them.

use super::subject::{Found, Model, Subject};
use crate::generate::{
    layout::{POINTER_SIZE, Record},
    plan::{Expr, Form, Kind, Memory},
};
use hpvm_format::schema::{Rule, Sparse};

/// `Eigen::DontAlign`.
const DONT_ALIGN: i64 = 2;
/// The Eigen patch takes every array from where it takes a dense matrix's.
const OVERLAID: Memory = Memory::Eigen { is_aligned: true };
/// `Eigen::Dynamic`.
const DYNAMIC: i64 = -1;

pub fn model(record: &Record) -> Option<Model> {
    match record.name.strip_prefix("Eigen::")? {
        "DenseStorage" if record.integer_argument(1) == Some(DYNAMIC) => Some(dense),
        "SparseMatrix" => Some(sparse),
        "internal::CompressedStorage" => Some(compressed),
        _ => None,
    }
}

fn dense(subject: &mut Subject) -> Option<Kind> {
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
    let outer_size = subject.integer("m_outerSize")?;
    let counts = Expr::Field {
        offset: subject.find("m_innerNonZeros")?.offset,
        size: POINTER_SIZE,
        is_signed: false,
    };
    let is_uncompressed = counts.with("!=", Expr::Constant(0));
    let mut record = subject.managed();
    let mut data = subject.find("m_data")?;
    let base = subject.program.bases(data.layout).next();
    data.layout = base.map_or(data.layout, |base| base.layout);
    let memory = if base.is_some() { OVERLAID } else { Memory::Malloc };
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
    // The Eigen patch derives from Eigen's class. Both give one plan, and so one fingerprint.
    let mut memory = Memory::NewArray;
    if let Some(base) = subject.record.bases.first() {
        (subject.id, memory) = (base.layout, OVERLAID);
    }
    let mut record = subject.managed();
    record.requires =
        Some(subject.integer("m_size")?.with("==", subject.integer("m_allocatedSize")?));
    for array in ["m_values", "m_indices"] {
        subject.own(&mut record, array, subject.integer("m_size")?, memory)?;
    }
    let capacity = record.members.iter_mut().find(|member| member.label == "m_allocatedSize")?;
    capacity.source_offset = subject.find("m_size")?.offset;
    Some(Kind::Record(record))
}
