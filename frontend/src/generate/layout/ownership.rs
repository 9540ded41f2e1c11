//! What annotations and the file's own code say of who frees a pointer's target.

/// An annotation that only `restore` reads. It changes neither the copy nor the schema.
#[derive(Clone, PartialEq, Eq)]
pub enum Statement {
    Owns(String),
    Borrows,
    Shares,
    Capacity(String),
    UseCount,
    /// With the class that allocates, frees and joins the array.
    SharedArray(String),
}

impl Statement {
    pub fn parse(note: &str) -> Option<Self> {
        Some(match note.split_once(':')? {
            ("owns", text) => Self::Owns(text.into()),
            ("borrows", _) => Self::Borrows,
            ("shares", _) => Self::Shares,
            ("capacity", text) => Self::Capacity(text.into()),
            ("use_count", _) => Self::UseCount,
            _ => return None,
        })
    }

    pub fn as_written(&self) -> String {
        match self {
            Self::Owns(text) => format!("HPVM_OWNS({text})"),
            Self::Borrows => "HPVM_BORROWS".into(),
            Self::Shares => "HPVM_SHARES".into(),
            Self::Capacity(text) => format!("HPVM_CAPACITY({text})"),
            Self::UseCount => "HPVM_USE_COUNT".into(),
            Self::SharedArray(text) => format!("HPVM_SHARED_ARRAY({text})"),
        }
    }
}

/// A way to free memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    Delete,
    DeleteArray,
    OperatorDelete,
    Free,
    HpvmFree,
    HpvmDelete,
}

impl Release {
    /// The one that a call of the global function with this name is.
    pub fn by_function(name: &str) -> Option<Self> {
        Some(match name {
            "operator delete" => Self::OperatorDelete,
            "free" | "realloc" | "reallocarray" | "free_sized" => Self::Free,
            "hpvm_free" | "hpvm_realloc" => Self::HpvmFree,
            "hpvm_delete" | "hpvm_delete_arr" => Self::HpvmDelete,
            _ => return None,
        })
    }
}

/// What the file's own code does with the target of a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fate {
    /// Nothing here frees it.
    #[default]
    Kept,
    /// The class that holds the pointer has a destructor whose code is elsewhere.
    Unseen,
    /// It is handed to code that may free it in any way.
    Passed,
    Freed(Release),
    /// It is freed in several ways.
    Varied,
}
