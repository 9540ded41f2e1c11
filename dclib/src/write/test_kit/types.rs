//! The tests' types. All are made of whole words, and a record's members follow each other.

use hpvm_format::{
    WORD, containers,
    schema::{Hashes, Library, Shape},
};

#[derive(Clone, Copy)]
pub enum Form {
    Number,
    Char,
    Pointer(Name),
    /// A pointer whose count is the next word.
    Counted(Name),
    CodePointer,
    Record(&'static [(&'static str, Name)]),
    /// A `Span` whose hook stores a temporary array of the numbers, doubled.
    Hooked,
    Container(Shape, Library, Name),
    /// The pointer to a control block of libstdc++'s.
    Control {
        is_weak: bool,
    },
}

macro_rules! types {
    ($($name:ident = $form:expr,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Name { $($name),* }

        impl Name {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            pub(super) fn form(self) -> Form {
                use {Form::*, Library::*};
                match self { $(Self::$name => $form),* }
            }

            /// Instantiates `F` for this type, since generated functions are not told their type.
            pub(super) fn instance<F: ForType>(self) -> F::Output {
                match self { $(Self::$name => F::instance::<{ Self::$name as usize }>()),* }
            }
        }
    };
}

pub trait ForType {
    type Output;

    fn instance<const INDEX: usize>() -> Self::Output;
}

const TREE: Shape = Shape::Tree { key_size: WORD };
const fn table(hashes: Hashes) -> Shape {
    Shape::Hash { key_size: WORD, hashes, has_runs: false }
}

types! {
    Number = Number,
    Char = Char,
    NumberPointer = Pointer(Self::Number),
    CharPointer = Pointer(Self::Char),
    Function = CodePointer,

    Node = Record(&[("value", Self::Number), ("next", Self::Next), ("other", Self::Other)]),
    Next = Pointer(Self::Node),
    Other = Pointer(Self::Node),
    NodePointers = Container(Shape::Vector, Gnu, Self::Next),
    Pool = Record(&[("node", Self::Next), ("bytes", Self::CharPointer)]),

    Numbers = Container(Shape::Vector, Gnu, Self::Number),
    Rows = Container(Shape::Vector, Gnu, Self::Numbers),
    Cursor = Record(&[("at", Self::NumberPointer), ("numbers", Self::Numbers)]),
    Handler = Record(&[("call", Self::Function)]),

    Tree = Record(&[("value", Self::Number), ("left", Self::Child), ("right", Self::Child)]),
    Child = Container(Shape::Unique, Gnu, Self::Tree),

    Data = Counted(Self::Number),
    Span = Record(&[("data", Self::Data), ("count", Self::Number)]),
    Spans = Record(&[("first", Self::Span), ("second", Self::Span)]),
    Doubled = Hooked,

    GnuBits = Container(Shape::BitVector, Gnu, Self::Char),
    LlvmBits = Container(Shape::BitVector, Llvm, Self::Char),
    GnuDeque = Container(Shape::Deque, Gnu, Self::Number),
    LlvmDeque = Container(Shape::Deque, Llvm, Self::Number),
    GnuList = Container(Shape::List, Gnu, Self::Number),
    LlvmList = Container(Shape::List, Llvm, Self::Number),
    ForwardList = Container(Shape::ForwardList, Gnu, Self::Number),
    GnuSet = Container(TREE, Gnu, Self::Number),
    LlvmSet = Container(TREE, Llvm, Self::Number),
    GnuTable = Container(table(Hashes::Key { is_signed: false }), Gnu, Self::Number),
    Valarray = Container(Shape::Range, Llvm, Self::Number),
    Owner = Control { is_weak: false },
    Watcher = Control { is_weak: true },
    Counts = Record(&[("a", Self::Owner), ("b", Self::Watcher), ("c", Self::Owner)]),
}

impl Name {
    pub fn size(self) -> usize {
        match self.form() {
            Form::Char => 1,
            Form::Record(members) => members.iter().map(|(_, member)| member.size()).sum(),
            Form::Hooked => Self::Span.size(),
            Form::Container(shape, library, _) => containers::description(shape, library).size,
            _ => WORD,
        }
    }

    /// Each with its name and offset.
    pub(super) fn members(self) -> Vec<(&'static str, usize, Self)> {
        let members = match self.form() {
            Form::Record(members) => members,
            Form::Hooked => &[("", Self::Span)],
            _ => &[],
        };
        let mut end = 0;
        let place = |&(name, member): &(&'static str, Self)| {
            end += member.size();
            (name, end - member.size(), member)
        };
        members.iter().map(place).collect()
    }

    pub(super) fn element(self) -> Option<Self> {
        match self.form() {
            Form::Pointer(to) | Form::Counted(to) | Form::Container(_, _, to) => Some(to),
            _ => None,
        }
    }
}
