//! What `migrate` needs to know of a type: its past, and how its fields get their first values.

/// What `HPVM_WAS` and `HPVM_DROPPED` say.
#[derive(Default)]
pub struct History {
    /// The qualified name of each class, enum or namespace in the type's name, with a former name.
    pub types: Vec<(String, String)>,
    /// The same for its fields or enumerators.
    pub members: Vec<(String, String)>,
    pub dropped: Vec<String>,
}

/// A default member initializer.
pub enum Initializer {
    /// The bytes of a constant number or enum.
    Number(u64),
    /// It names nothing, so it means the same anywhere. It starts with its `=` or its brace.
    Literal(String),
    /// Only a constructor can run it. It reads these other fields of its object.
    Other(Vec<String>),
}

#[derive(Clone, Copy, Default)]
pub struct DefaultConstructor {
    /// The class has one that the user has written.
    pub is_written: bool,
    /// Code outside the class seems able to call one.
    pub is_public: bool,
    /// This source file defines it, so calling it links.
    pub is_in_source: bool,
}
