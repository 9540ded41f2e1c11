//! Eigen's sparse matrix, whose offsets the schema's `Sparse` gives.
//!
//! `starts` has the index of each vector's first entry in `values` and `indices`. A matrix that is
//! not compressed also has each vector's length, and so may have room between its vectors.

use super::validator::Validator;
use crate::{Result, schema::Sparse};

pub(crate) fn check<'a>(validator: &mut impl Validator<'a>, at: usize, sparse: Sparse) -> Result {
    if is_sound(validator, at, sparse)? {
        return Ok(());
    }
    validator.doubt(at, "is a sparse matrix with indexes out of range", "finalize it")
}

fn is_sound<'a>(validator: &mut impl Validator<'a>, at: usize, sparse: Sparse) -> Result<bool> {
    let image = validator.image().clone();
    let [outer, inner, stored] = [sparse.outer_size, sparse.inner_size, sparse.stored]
        .map(|offset| image.word(at + offset) as i64);
    let [starts, lengths, indices] =
        [sparse.starts, sparse.lengths, sparse.indices].map(|offset| image.target(at + offset));
    let end = image.objects_end();
    if (outer | inner | stored) < 0
        || (outer | stored) as usize > 2 * end
        || starts.max(lengths).max(indices) > end
    {
        return Ok(false);
    }
    validator.spend((outer + stored) as usize)?;
    let read = |array: usize, index: i64| {
        image.integer(array + index as usize * sparse.index_size, sparse.index_size, true)
    };
    Ok((0..=stored).contains(&read(starts, 0))
        && (0..outer).all(|vector| {
            let (start, next) = (read(starts, vector), read(starts, vector + 1));
            let end = if lengths == 0 { next } else { start.saturating_add(read(lengths, vector)) };
            (start <= end && end <= next && next <= stored)
                && (start..end).all(|entry| (0..inner).contains(&read(indices, entry)))
        }))
}
