//! The three classes in which Eigen keeps heap memory. Matrices, arrays, permutations and
//! decompositions are all built from them.

use super::{Model, Subject};
use crate::{
    layout::{POINTER_SIZE, Record},
    plan::{Expr, Kind},
};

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
    let count = extent(2, "m_rows")?.with("*", extent(3, "m_cols")?);
    let mut record = subject.managed();
    subject.own(&mut record, "m_data", count)?;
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
    subject.own(&mut record, "m_outerIndex", outer_size.clone().with("+", Expr::Constant(1)))?;
    subject.own(&mut record, "m_innerNonZeros", outer_size.with("*", is_uncompressed))?;
    Some(Kind::Record(record))
}

fn compressed(subject: &mut Subject) -> Option<Kind> {
    // The overlay derives from Eigen's own class. Both give one plan, and so one fingerprint.
    if let Some(base) = subject.record.bases.first() {
        subject.id = base.layout;
    }
    let mut record = subject.managed();
    for array in ["m_values", "m_indices"] {
        subject.own(&mut record, array, subject.integer("m_size")?)?;
    }
    let capacity = record.members.iter_mut().find(|member| member.label == "m_allocatedSize")?;
    capacity.source_offset = subject.find("m_size")?.offset;
    Some(Kind::Record(record))
}
