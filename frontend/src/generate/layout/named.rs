//! The functions and globals that a pointer may lead to by name.

/// The texts are as in a snapshot's schema.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Named {
    pub name: String,
    pub pointer: String,
    pub instance: String,
    pub place: String,
    pub link: Link,
}

/// How generated code gets its address. Going by a symbol needs neither access nor a definition.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    Function(String),
    /// The pointers lead `offset` bytes into it, or to one of `count` places `step` bytes apart from there.
    Global {
        symbol: String,
        offset: u64,
        count: u64,
        step: u64,
    },
    /// With the spellings of the field's type and of the function's class.
    Method {
        field: String,
        class: String,
        name: String,
    },
}
