//! Describes a type that is only numbers at fixed places. `_arrays.py` makes a `numpy.dtype` of that.

use crate::found::type_code;
use hpvm_format::{
    schema::{Kind, TypeId},
    value::{
        Reader,
        view::{Class, Enumerators, Form, Scalar, base_most, field_names, outline},
    },
};
use pyo3::{IntoPyObjectExt, prelude::*, types::PyTuple};

/// A type with more parts, or deeper ones, is read object by object.
const MAX_PARTS: usize = 4096;
const MAX_DEPTH: usize = 24;

/// Each lies at an offset in its object.
pub struct Layout(usize, Part);

enum Part {
    Number(Scalar),
    /// With its type's name, and its enumerators.
    Enum(Scalar, String, Vec<(String, u128)>),
    Characters(usize),
    /// With lengths and strides.
    Grid(Box<Layout>, Vec<(usize, usize)>),
    /// With its name, that of its innermost base, and its size.
    Struct(String, String, usize, Vec<(String, Layout)>),
}

impl Layout {
    pub fn of(reader: &mut Reader, ty: TypeId) -> Option<Self> {
        Self::within(reader, ty, &mut { MAX_PARTS }, MAX_DEPTH)
    }

    fn within(reader: &mut Reader, ty: TypeId, parts: &mut usize, depth: usize) -> Option<Self> {
        let (snapshot, own) = (reader.snapshot(), outline(reader, ty));
        let (schema, offset, depth) = (snapshot.schema(), own.offset?, depth.checked_sub(1)?);
        *parts = parts.checked_sub(1)?;
        let is_integer = |scalar: Scalar| matches!(scalar.class, Class::Signed | Class::Unsigned);
        let has_dtype = |scalar: Scalar| scalar.size < 16 || !is_integer(scalar);
        let part = match own.form {
            Form::Number(scalar, ty) if has_dtype(scalar) => {
                match Enumerators::of(&schema[ty]).filter(|_| is_integer(scalar)) {
                    Some(all) => Part::Enum(
                        scalar,
                        all.type_name().into(),
                        all.all().map(|own| (own.0.into(), own.1)).collect(),
                    ),
                    None => Part::Number(scalar),
                }
            }
            Form::Characters(len @ 1..) => Part::Characters(len),
            Form::Grid(scalar, axes) if has_dtype(scalar) => Part::Grid(
                Self(0, Part::Number(scalar)).into(),
                axes.iter().map(|axis| (axis.len, axis.stride)).collect(),
            ),
            Form::List(element, Some(len @ 1..)) => Part::Grid(
                Self::within(reader, element, parts, depth)?.into(),
                vec![(len, schema[element].size)],
            ),
            Form::Record(ty)
                if matches!(schema[ty].kind, Kind::Record(_))
                    && !snapshot.checker().is_polymorphic(ty) =>
            {
                let fields = Some(reader.fields_of(ty)).filter(|all| !all.is_empty())?;
                let laid_out =
                    field_names(&fields).into_iter().zip(fields.iter()).map(|(name, field)| {
                        let Self(offset, part) = Self::within(reader, field.ty()?, parts, depth)?;
                        Some((name, Self(field.fixed_offset()? + offset, part)))
                    });
                let fields = laid_out.collect::<Option<_>>()?;
                Part::Struct(
                    schema.name(ty),
                    schema.name(base_most(schema, ty)),
                    schema[ty].size,
                    fields,
                )
            }
            _ => return None,
        };
        Some(Self(offset, part))
    }

    /// Only tuples, so that it can be a key.
    pub fn into_python(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        let Self(offset, part) = self;
        match part {
            Part::Number(scalar) => ("number", offset, type_code(scalar)).into_bound_py_any(py),
            Part::Enum(scalar, name, all) => {
                ("enum", offset, type_code(scalar), name, PyTuple::new(py, all)?)
                    .into_bound_py_any(py)
            }
            Part::Characters(len) => {
                ("characters", offset, format!("S{len}")).into_bound_py_any(py)
            }
            Part::Grid(element, axes) => {
                ("grid", offset, element.into_python(py)?, PyTuple::new(py, axes)?)
                    .into_bound_py_any(py)
            }
            Part::Struct(name, base, size, fields) => {
                let fields = fields.into_iter().map(|(name, own)| Ok((name, own.into_python(py)?)));
                let fields = PyTuple::new(py, fields.collect::<PyResult<Vec<_>>>()?)?;
                ("struct", offset, name, base, size, fields).into_bound_py_any(py)
            }
        }
    }
}
