//! What the words in a field's name suggest. They are evidence, and prove nothing.
#![forbid(unsafe_code)]

/// What a pointer is named for. Of several words, the latest in this order counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    #[default]
    None,
    /// All of an array.
    Whole,
    /// A place that moves through one.
    Cursor,
    Start,
    /// The last element, or the place after it.
    Last,
    End,
}

const HINTS: [(Hint, &str); 5] = [
    (Hint::Whole, "all array base buf buffer data entire full item storage value whole"),
    (Hint::Cursor, "at cur curr current cursor free it iter next pos position read top write"),
    (Hint::Start, "begin first from front head lo low lower start"),
    (Hint::Last, "back hi high last max tail to until upper"),
    (Hint::End, "cap capacity end finish lim limit past sentinel stop"),
];

impl Hint {
    pub fn of(name: &str) -> Self {
        let named = HINTS.iter().rev().find(|(_, words)| has_one_of(name, words));
        named.map_or(Self::None, |&(hint, _)| hint)
    }
}

pub fn is_length(name: &str) -> bool {
    has_one_of(name, "byte cnt count len length n nbytes num size sz used")
}

/// Also in the plural.
fn has_one_of(name: &str, known: &str) -> bool {
    let (mut spaced, mut is_after_lowercase) = (String::new(), false);
    for letter in name.chars() {
        if is_after_lowercase && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(letter.to_ascii_lowercase());
        is_after_lowercase = letter.is_ascii_lowercase();
    }
    spaced.split(|letter: char| !letter.is_ascii_alphabetic()).any(|word| {
        known.split(' ').any(|known| word == known || word.strip_suffix('s') == Some(known))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_words_count_in_any_style() {
        for name in ["end", "m_end", "dataEnd2", "END_OF_DATA", "stops", "first_limit"] {
            assert_eq!(Hint::of(name), Hint::End, "{name}");
        }
        let others = ["friend", "endpoint", "pFirst", "read_pos", "last_", "values"].map(Hint::of);
        use Hint::*;
        assert_eq!(others, [None, None, Start, Cursor, Last, Whole]);
        assert!(is_length("numBytes") && is_length("n") && !is_length("line"));
    }
}
