//! What is known of a value from its type alone.

use super::{
    known::{self, Wrapper},
    matrices::{Axis, Matrix},
    scalar::Scalar,
};
use crate::{
    schema::{Container, Kind, Role, Shape, TypeId},
    validate::stored_value,
    value::{Field, Reader, is_wrapper},
};

/// Types that lead to each other without a record between them end here.
const MAX_LAYERS: usize = 256;

#[derive(Clone, Debug)]
pub enum Form {
    /// It differs from object to object, or is nothing that has a form.
    Unknown,
    Number(Scalar, TypeId),
    Text,
    /// An array of so many `char`.
    Characters(usize),
    Record(TypeId),
    /// With its length, if that is fixed.
    List(TypeId, Option<usize>),
    Bits,
    /// An Eigen vector, whose length is not fixed.
    Vector(Scalar),
    /// An Eigen matrix or vector whose extents are fixed.
    Grid(Scalar, Vec<Axis>),
    /// Any other of Eigen's matrices, or one of OpenCV's, whose type does not tell its numbers.
    Matrix(Option<Scalar>),
}

#[derive(Clone, Debug)]
pub struct Outline {
    pub form: Form,
    /// Where the value lies in the object, if it always does.
    pub offset: Option<usize>,
    /// It may be null or empty instead.
    pub is_optional: bool,
}

/// The type's outline is that of another.
enum Step {
    Is(Form),
    /// With its offset.
    Holds(TypeId, Option<usize>),
    MayHave(TypeId),
}

pub fn outline(reader: &mut Reader, mut ty: TypeId) -> Outline {
    let schema = reader.snapshot().schema();
    let mut own = Outline { form: Form::Unknown, offset: Some(0), is_optional: false };
    let (mut matrix, mut is_atomic, mut is_followed) = (None, false, false);
    for _ in 0..MAX_LAYERS {
        let fields = reader.fields_of(ty);
        matrix = matrix.or(Matrix::of(&schema[ty], &fields));
        is_atomic |= known::is_atomic(&schema[ty]);
        let step = match (matrix, step(reader, ty, &fields)) {
            (Some(Matrix::OpenCv), _) => Step::Is(Form::Matrix(None)),
            (Some(Matrix::Armadillo | Matrix::Sparse(_)), _) => Step::Is(Form::Unknown),
            (Some(_), Step::Is(Form::Record(_))) => {
                fields.first().map_or(Step::Is(Form::Unknown), holds)
            }
            (Some(Matrix::Eigen(dense)), Step::Is(Form::List(element, _))) => {
                Step::Is(match (Scalar::of(&schema[element]), dense.rows.zip(dense.cols)) {
                    (None, _) => Form::Unknown,
                    (Some(scalar), Some(shape)) => {
                        Form::Grid(scalar, dense.axes(shape.into(), scalar.size))
                    }
                    (Some(scalar), None) if dense.is_vector() => Form::Vector(scalar),
                    (Some(scalar), None) => Form::Matrix(Some(scalar)),
                })
            }
            (_, Step::Is(Form::List(element, Some(1)))) if is_atomic => {
                is_atomic = false;
                Step::Holds(element, Some(0))
            }
            (_, step) => step,
        };
        is_followed |= matches!(
            schema[ty].kind,
            Kind::Pointer { role: Role::Plain | Role::End | Role::Relative { .. }, .. }
                | Kind::Shared { .. }
        );
        match step {
            Step::Is(form) => {
                let is_inline = matches!(
                    form,
                    Form::Number(..)
                        | Form::Characters(_)
                        | Form::Record(_)
                        | Form::List(_, Some(_))
                        | Form::Grid(..)
                );
                own.is_optional |= matches!(schema[ty].kind, Kind::Pointer { .. });
                own.offset = own.offset.filter(|_| is_inline);
                // A pointer to anything but a record may turn out to lead to an array.
                let is_sure = !is_followed
                    || matches!(form, Form::Record(_))
                    || matches!(schema[ty].kind, Kind::Pointer { .. });
                return Outline { form: if is_sure { form } else { Form::Unknown }, ..own };
            }
            Step::Holds(inner, offset) => {
                (ty, own.offset) = (inner, own.offset.zip(offset).map(|(a, b)| a + b))
            }
            Step::MayHave(inner) => (ty, own.offset, own.is_optional) = (inner, None, true),
        }
    }
    Outline { offset: None, ..own }
}

fn holds(field: &Field) -> Step {
    field.ty().map_or(Step::Is(Form::Unknown), |ty| Step::Holds(ty, field.fixed_offset()))
}

fn step(reader: &Reader, id: TypeId, fields: &[Field]) -> Step {
    let schema = reader.snapshot().schema();
    let (ty, is_char) = (&schema[id], |element: TypeId| known::is_char(&schema[element]));
    if let Some(scalar) = Scalar::of(ty) {
        return Step::Is(Form::Number(scalar, id));
    }
    if known::holds_text(ty) {
        return Step::Is(Form::Text);
    }
    if let Some(wrapper) = Wrapper::of(schema, ty, fields) {
        let mut contents = wrapper.contents(fields).filter_map(Field::ty);
        return match (contents.next(), wrapper.is_optional) {
            (Some(first), false) => Step::Holds(first, None),
            (Some(only), true) if contents.next().is_none() => Step::MayHave(only),
            _ => Step::Is(Form::Unknown),
        };
    }
    Step::Is(match ty.kind {
        _ if known::bitset_len(ty).is_some() => Form::Bits,
        Kind::Array { element, count } if is_char(element) => Form::Characters(count),
        Kind::Array { element, count } => Form::List(element, Some(count)),
        Kind::Elements { element, .. } if is_char(element) => Form::Text,
        Kind::Elements { element, .. } | Kind::Storage { element, .. } => Form::List(element, None),
        Kind::Pointer { target: Some(target), role } => match role {
            _ if role == Role::String || is_char(target) => Form::Text,
            Role::Counted | Role::View | Role::ArrayOwner => Form::List(target, None),
            Role::Node(_) | Role::Position => Form::Unknown,
            _ => return Step::MayHave(target),
        },
        Kind::Shared { target: Some(target), .. } => return Step::MayHave(target),
        Kind::Rebuilt { .. } => match stored_value(schema, id) {
            Some(value) => return Step::MayHave(value.ty),
            None => Form::Unknown,
        },
        Kind::Container(Container { shape, element, .. }) => match shape {
            Shape::String | Shape::Path => Form::Text,
            Shape::BitVector => Form::Bits,
            Shape::Unique => return Step::MayHave(element),
            _ => Form::List(element, None),
        },
        Kind::Sum(ref sum) => match &sum.alternatives[..] {
            [None, Some(value)] => return Step::MayHave(value.ty),
            _ => Form::Unknown,
        },
        Kind::Record(_) if is_wrapper(ty) && fields.len() == 1 => return holds(&fields[0]),
        // Which of its fields such a one has decides what it is.
        Kind::Record(_)
            if is_wrapper(ty) && fields.iter().any(|own| own.fixed_offset().is_none()) =>
        {
            Form::Unknown
        }
        Kind::Record(_) => Form::Record(id),
        Kind::Union { .. } if !fields.is_empty() => Form::Record(id),
        _ => Form::Unknown,
    })
}
