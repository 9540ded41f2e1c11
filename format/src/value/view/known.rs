//! The libraries' types that are known by their names.

use crate::{
    schema::{Kind, Schema, Type},
    value::{Field, FieldName, is_library},
};

/// What a container is to its user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Sequence,
    Set,
    /// Each element is a record of a key and a value.
    Map,
    MultiMap,
}

/// A class that has the value of one of its fields.
pub(super) struct Wrapper {
    prefixes: &'static [&'static str],
    /// An object has at most one of these. An empty name stands for any alternative of a variant.
    fields: &'static [&'static str],
    /// Without one it has no value.
    pub is_optional: bool,
}

const WRAPPERS: [Wrapper; 4] = [
    Wrapper {
        prefixes: &["boost::container::", "boost::circular_buffer<", "absl::InlinedVector<"],
        fields: &[
            "m_start",
            "m_storage_start",
            "m_storage",
            "storage",
            "m_flat_tree",
            "m_seq",
            "m_buff",
            "inlined_data",
            "allocated_data",
        ],
        is_optional: false,
    },
    Wrapper {
        prefixes: &[
            "boost::optional<",
            "boost::intrusive_ptr<",
            "boost::recursive_wrapper<",
            "boost::interprocess::offset_ptr<",
        ],
        fields: &["m_storage", "ptr_", "px", "p_", "m_offset"],
        is_optional: true,
    },
    Wrapper {
        prefixes: &["boost::variant<", "boost::variant2::variant<"],
        fields: &[""],
        is_optional: true,
    },
    Wrapper {
        prefixes: &["nlohmann::basic_json"],
        fields: &[
            "m_data",
            "m_value",
            "object",
            "array",
            "string",
            "binary",
            "boolean",
            "number_integer",
            "number_unsigned",
            "number_float",
        ],
        is_optional: true,
    },
];

/// It is derived from a standard container, and adds no field.
const HEIR: Wrapper = Wrapper { prefixes: &[], fields: &[], is_optional: false };
const ROS_SEQUENCE: Wrapper = Wrapper { prefixes: &[], fields: &["data"], is_optional: false };

/// The name of a template without its arguments.
fn template(ty: &Type) -> &str {
    ty.name.split('<').next().unwrap_or_default()
}

impl Collection {
    pub(super) fn of(ty: &Type) -> Option<Self> {
        let name = template(ty);
        let is_library =
            ["std::", "boost::", "absl::", "nlohmann::"].iter().any(|own| name.starts_with(own));
        Some(match name {
            "QMap" | "QHash" => Self::Map,
            "QMultiMap" | "QMultiHash" => Self::MultiMap,
            "QSet" => Self::Set,
            _ if !is_library => return None,
            _ if name.ends_with("multimap") => Self::MultiMap,
            _ if name.ends_with("map") => Self::Map,
            _ if name.ends_with("multiset") || name.ends_with("bitset") => Self::Sequence,
            _ if name.ends_with("set") => Self::Set,
            _ => return None,
        })
    }
}

impl Wrapper {
    /// `fields` are all those of the type. The first release stored these classes with others.
    pub fn of(schema: &Schema, ty: &Type, fields: &[Field]) -> Option<&'static Self> {
        let is_its = |own: &&Self| own.prefixes.iter().any(|prefix| ty.name.starts_with(prefix));
        let is_sequence =
            ty.name.ends_with("__Sequence") && ty.members().any(|own| own.count.is_some());
        let wrapper = match fields {
            &[Field { name: FieldName::Unnamed(base), .. }]
                if !is_library(ty) && is_library(&schema[base]) =>
            {
                &HEIR
            }
            _ if is_sequence || is_c_string(ty) => &ROS_SEQUENCE,
            _ => WRAPPERS.iter().find(is_its)?,
        };
        wrapper.contents(fields).next().map(|_| wrapper)
    }

    pub fn contents<'f, 'a>(&self, fields: &'f [Field<'a>]) -> impl Iterator<Item = &'f Field<'a>> {
        fields.iter().filter(|field| match field.name {
            FieldName::Declared(name) => {
                self.fields.contains(&if name.starts_with("get<") { "" } else { name })
            }
            _ => self.fields.is_empty(),
        })
    }
}

/// One whose elements are in no known order is only a record.
pub(super) fn is_tuple(ty: &Type, fields: &[Field]) -> bool {
    matches!(template(ty), "std::tuple" | "std::pair" | "boost::container::dtl::pair")
        && !fields.iter().any(|field| matches!(field.name, FieldName::Unnamed(_)))
}

pub(super) fn is_variant(ty: &Type) -> bool {
    matches!(
        template(ty),
        "std::variant" | "std::expected" | "boost::variant" | "boost::variant2::variant"
    )
}

/// A variant's alternative for having no value.
pub(super) fn is_nothing(ty: &Type) -> bool {
    matches!(ty.name.as_str(), "std::monostate" | "boost::blank" | "boost::variant2::monostate")
}

/// `signed char` and `unsigned char` are numbers.
pub(super) fn is_char(ty: &Type) -> bool {
    ty.name == "char" && matches!(ty.kind, Kind::Byte { .. })
}

/// One of ROS 2's for C, whose storage has a terminator.
fn is_c_string(ty: &Type) -> bool {
    matches!(ty.name.as_str(), "rosidl_runtime_c__String" | "rosidl_runtime_c__U16String")
}

/// Whether its pointer leads to text, whatever its characters' type.
pub(super) fn holds_text(ty: &Type) -> bool {
    ty.name.starts_with("std::basic_string_view<") || is_c_string(ty)
}

/// libc++ has C's `_Atomic` in one, which the schema gives as an array of one.
pub(super) fn is_atomic(ty: &Type) -> bool {
    ty.name.starts_with("std::atomic<")
}

/// The number of bits of a `std::bitset`.
pub(super) fn bitset_len(ty: &Type) -> Option<usize> {
    let len: usize = ty.name.strip_prefix("std::bitset<")?.strip_suffix('>')?.parse().ok()?;
    (len.div_ceil(8) <= ty.size).then_some(len)
}
