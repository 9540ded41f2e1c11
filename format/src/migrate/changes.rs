//! What a migration does, for its caller to list.

/// In the order of `hpvm_change_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    Defaulted,
    Dropped,
    Converted,
    Renamed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change {
    /// A type, or a type and its field.
    pub subject: String,
    pub kind: ChangeKind,
    /// A sentence that starts with the subject.
    pub text: String,
}

impl ChangeKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Defaulted => "defaulted",
            Self::Dropped => "dropped",
            Self::Converted => "converted",
            Self::Renamed => "renamed",
        }
    }
}

impl Change {
    /// `rest` goes on from the subject.
    pub(super) fn new(kind: ChangeKind, subject: String, rest: impl std::fmt::Display) -> Self {
        Self { text: format!("`{subject}` {rest}"), subject, kind }
    }
}
