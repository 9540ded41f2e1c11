//! A value that borrows nothing. Python gets a number, a string or `None` as it is, and all else as a tuple that starts
//! with its kind. `_values.py` has a function for each kind.

use hpvm_format::{
    schema::Schema,
    value::{
        self, Number, Object,
        view::{Class, Collection, Grid, List, Scalar, Seen, Sight, SparseMatrix},
    },
};
use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{PyBytes, PyComplex},
};

/// An object's type, its offset and the end of its room.
pub type Place = (u32, usize, usize);

pub enum Found {
    Null,
    Number(Number),
    /// With the names of its type and of its value.
    Enum(Number, String, Option<String>),
    Complex(Number, Number),
    /// With the size of a unit.
    Text(Vec<u8>, usize),
    Characters(Vec<u8>),
    Bytes(Vec<u8>),
    Named(String),
    Address(usize),
    /// With whether a pointer has led to it, and whether a variant holds it.
    Record(Object, bool, bool),
    Tuple(Object),
    /// With the size of an element.
    List(List, usize),
    Bits(Vec<u8>),
    Grid(Grid),
    Sparse(Box<SparseMatrix>),
}

/// Those of a container that does not have them side by side.
#[pyclass(frozen, module = "hpvm_deepcopy._core")]
pub struct Elements(pub value::Elements);

pub fn place(object: Object) -> Place {
    (object.ty.0, object.at, object.room_end)
}

/// As `numpy.dtype` takes it.
pub fn type_code(Scalar { class, size }: Scalar) -> String {
    let letter = match class {
        Class::Bool => 'b',
        Class::Signed => 'i',
        Class::Unsigned => 'u',
        Class::Float => 'f',
        Class::Complex => 'c',
    };
    format!("<{letter}{size}")
}

fn grid(own: &Grid) -> (String, usize, Vec<usize>, Vec<usize>) {
    // A stride may be anything if there is no second element.
    let is_empty = own.axes.iter().any(|axis| axis.len == 0);
    let stride = |axis: &value::view::Axis| {
        if is_empty || axis.len == 1 { own.scalar.size } else { axis.stride }
    };
    let (shape, strides) = own.axes.iter().map(|axis| (axis.len, stride(axis))).unzip();
    (type_code(own.scalar), if is_empty { 0 } else { own.at }, shape, strides)
}

fn number(py: Python<'_>, number: Number) -> PyResult<Bound<'_, PyAny>> {
    match number {
        Number::Bool(value) => value.into_bound_py_any(py),
        Number::Signed(value) => i64::try_from(value)
            .map_or_else(|_| value.into_bound_py_any(py), |own| own.into_bound_py_any(py)),
        Number::Unsigned(value) => u64::try_from(value)
            .map_or_else(|_| value.into_bound_py_any(py), |own| own.into_bound_py_any(py)),
        Number::Single(value) => value.into_bound_py_any(py),
        Number::Double(value) => value.into_bound_py_any(py),
    }
}

impl Found {
    pub fn new(Sight { seen, is_target, is_alternative }: Sight, schema: &Schema) -> Self {
        match seen {
            Seen::Null => Self::Null,
            Seen::Number(number, None) => Self::Number(number),
            Seen::Number(number, Some(all)) => {
                Self::Enum(number, all.type_name().into(), all.name_of(number).map(Into::into))
            }
            Seen::Complex(real, imaginary) => Self::Complex(real, imaginary),
            Seen::Text(text) => {
                Self::Text(text.bytes().into(), text.bytes().len() / text.units().max(1))
            }
            Seen::Characters(bytes) => Self::Characters(bytes.into()),
            Seen::Bytes(bytes) => Self::Bytes(bytes.into()),
            Seen::Named(name, None) => Self::Named(name.into()),
            Seen::Named(name, Some(index)) => Self::Named(format!("{name}[{index}]")),
            Seen::Address(at) => Self::Address(at),
            Seen::Record(record) => Self::Record(record.object(), is_target, is_alternative),
            Seen::Tuple(record) => Self::Tuple(record.object()),
            Seen::List(list) => Self::List(list, schema[list.elements.element_type()].size),
            Seen::Bits(bits) => Self::Bits(
                (0..bits.len()).map(|index| u8::from(bits.get(index) == Some(true))).collect(),
            ),
            Seen::Grid(grid) => Self::Grid(grid),
            Seen::Sparse(sparse) => Self::Sparse(sparse),
        }
    }

    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self {
            Self::Null => Ok(py.None().into_bound(py)),
            Self::Number(own) => number(py, own),
            Self::Enum(own, ty, name) => ("enum", number(py, own)?, ty, name).into_bound_py_any(py),
            Self::Complex(real, imaginary) => PyComplex::from_doubles(
                py,
                number(py, real)?.extract()?,
                number(py, imaginary)?.extract()?,
            )
            .into_bound_py_any(py),
            Self::Text(bytes, unit) => match str::from_utf8(&bytes) {
                Ok(text) if unit <= 1 => text.into_bound_py_any(py),
                _ => ("text", PyBytes::new(py, &bytes), unit).into_bound_py_any(py),
            },
            Self::Characters(bytes) => {
                ("characters", PyBytes::new(py, &bytes)).into_bound_py_any(py)
            }
            Self::Bytes(bytes) => PyBytes::new(py, &bytes).into_bound_py_any(py),
            Self::Named(name) => name.into_bound_py_any(py),
            Self::Address(at) => ("address", at).into_bound_py_any(py),
            Self::Record(object, is_target, is_alternative) => {
                ("record", place(object), is_target, is_alternative).into_bound_py_any(py)
            }
            Self::Tuple(object) => ("tuple", place(object)).into_bound_py_any(py),
            Self::List(List { elements, collection, array }, size) => {
                let collection = match collection {
                    Collection::Sequence => "sequence",
                    Collection::Set => "set",
                    Collection::Map => "map",
                    Collection::MultiMap => "multimap",
                };
                let first =
                    array.map_or(Object::new(elements.element_type(), 0, 0), |own| own.first);
                let rest = array.is_none().then_some(Elements(elements));
                (
                    "list",
                    collection,
                    place(elements.owner()),
                    place(first),
                    size,
                    elements.len(),
                    rest,
                )
                    .into_bound_py_any(py)
            }
            Self::Bits(bits) => ("bits", PyBytes::new(py, &bits)).into_bound_py_any(py),
            Self::Grid(own) => ("grid", grid(&own)).into_bound_py_any(py),
            Self::Sparse(own) => {
                let arrays = [&own.starts, &own.lengths, &own.indices, &own.values].map(grid);
                ("sparse", own.is_row_major, own.outer_size, own.inner_size, arrays)
                    .into_bound_py_any(py)
            }
        }
    }
}
