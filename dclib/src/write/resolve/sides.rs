//! Weighs the evidence on a pointer to where one array ends and another starts.

use crate::types::{
    fields::{Field, Side},
    names::Hint,
};

/// Whether something holds for the array that ends there, and for the one that starts.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Both {
    pub before: bool,
    pub after: bool,
}

impl Both {
    fn only_before(self) -> bool {
        self.before && !self.after
    }

    fn only_after(self) -> bool {
        self.after && !self.before
    }
}

/// What the same field does in the objects where it leaves no doubt.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    pub is_end: bool,
    /// It points to the first element of an array that its object neither owns nor has an empty range of.
    pub is_foreign_start: bool,
    pub is_inside: bool,
    /// It points into an array that its object owns.
    pub is_own: bool,
    /// No pointer beside it lies at or before it in its array, so it ends no range.
    pub ends_no_range: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    /// The object that has the pointer has the array's container too.
    pub owns: Both,
    /// A pointer beside it leads into the array.
    pub kin: Both,
    /// A pointer beside it has the same address.
    pub has_twin: bool,
    /// Its count is zero.
    pub is_empty: bool,
    pub habits: Habits,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Is(Side),
    /// Nothing speaks for an end, and most pointers lead to an element.
    PresumedStart,
    Unsure,
}

pub fn weigh(field: &Field, evidence: Evidence) -> Verdict {
    const END: Verdict = Verdict::Is(Side::End);
    const START: Verdict = Verdict::Is(Side::Start);
    let Evidence { owns, kin, has_twin, is_empty, habits } = evidence;
    let is_position = field.is_iterator || is_empty;
    if owns.only_after() {
        START
    } else if owns.only_before() {
        let is_own = is_position || has_twin || habits.is_end || habits.is_own;
        match (habits.is_foreign_start, is_own || field.is_end_like()) {
            (true, _) if habits.is_end || habits.is_own => Verdict::Unsure,
            (true, _) => START,
            (false, true) => END,
            (false, false) if field.hint == Hint::Start => Verdict::PresumedStart,
            (false, false) => Verdict::Unsure,
        }
    } else if has_twin && !(kin.before && kin.after) {
        // An empty range, whose two pointers belong together, or the parts of two ranges.
        match field.is_end_like() {
            true if kin.before => END,
            true if kin.after || owns.before => Verdict::Unsure,
            false if kin.before => Verdict::Unsure,
            _ => Verdict::PresumedStart,
        }
    } else if kin.only_after() || field.hint == Hint::Start {
        START
    } else if field.is_end_like() {
        let is_plainly_named = field.hint == Hint::End;
        if habits.is_foreign_start || habits.ends_no_range {
            if habits.is_end || is_plainly_named { Verdict::Unsure } else { START }
        } else if habits.is_end && (kin.before || !habits.is_inside)
            || (is_plainly_named || is_position) && kin.before
            || is_plainly_named && !habits.is_inside
        {
            END
        } else {
            Verdict::Unsure
        }
    } else if kin.only_before() && (is_empty || habits.is_end && !habits.ends_no_range) {
        END
    } else if habits.is_end || field.is_iterator && !habits.is_foreign_start && !habits.is_own {
        Verdict::Unsure
    } else {
        Verdict::PresumedStart
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BEFORE: Both = Both { before: true, after: false };
    const BOTH: Both = Both { before: true, after: true };

    fn verdict(hint: Hint, is_iterator: bool, evidence: Evidence) -> Verdict {
        weigh(&Field { hint, is_iterator, ..Field::default() }, evidence)
    }

    #[test]
    fn two_pointers_to_two_vectors_differ_from_a_range_only_by_name() {
        let evidence = Evidence { owns: BOTH, kin: BEFORE, ..Evidence::default() };
        let verdicts =
            [Hint::None, Hint::Last, Hint::End].map(|hint| verdict(hint, false, evidence));
        assert_eq!(verdicts, [Verdict::PresumedStart, Verdict::Unsure, Verdict::Is(Side::End)]);
        assert_eq!(verdict(Hint::None, true, evidence), Verdict::Unsure);
    }

    #[test]
    fn a_pointer_past_its_objects_own_vector_goes_by_its_habits() {
        let with = |habits| {
            verdict(Hint::None, false, Evidence { owns: BEFORE, habits, ..Evidence::default() })
        };
        let none = Habits::default();
        assert_eq!(with(none), Verdict::Unsure);
        assert_eq!(with(Habits { is_own: true, ..none }), Verdict::Is(Side::End));
        assert_eq!(with(Habits { is_foreign_start: true, ..none }), Verdict::Is(Side::Start));
    }
}
