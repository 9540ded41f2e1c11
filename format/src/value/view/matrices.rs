//! Finds the numbers of Eigen's, Armadillo's and OpenCV's matrices.

use super::scalar::{Class, Scalar};
use crate::{
    Result,
    schema::{Kind, Role, Rule, Sparse, Type, TypeId},
    value::{Array, Field, FieldName, Object, Pointee, Reader, Record, Value},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub len: usize,
    /// In bytes.
    pub stride: usize,
}

/// Numbers that all lie among the snapshot's objects.
#[derive(Clone, Debug)]
pub struct Grid {
    pub scalar: Scalar,
    pub at: usize,
    /// Rows, columns and channels, or fewer of them.
    pub axes: Vec<Axis>,
}

/// Nothing is known of its indexes.
#[derive(Clone, Debug)]
pub struct SparseMatrix {
    pub is_row_major: bool,
    pub outer_size: usize,
    pub inner_size: usize,
    pub starts: Grid,
    /// It is empty if the matrix is compressed.
    pub lengths: Grid,
    pub indices: Grid,
    pub values: Grid,
}

#[derive(Clone, Copy)]
pub(super) enum Matrix {
    Eigen(Dense),
    Sparse(Sparse),
    Armadillo,
    OpenCv,
}

/// The arguments of an `Eigen::DenseStorage`. An extent is `None` if it is dynamic.
#[derive(Clone, Copy)]
pub(super) struct Dense {
    pub rows: Option<usize>,
    pub cols: Option<usize>,
    is_row_major: bool,
}

/// A template's last arguments, from the very last.
fn last_arguments(ty: &Type) -> impl Iterator<Item = &str> {
    ty.name.strip_suffix('>').unwrap_or_default().rsplit(',')
}

impl Dense {
    pub fn is_vector(self) -> bool {
        self.rows == Some(1) || self.cols == Some(1)
    }

    pub fn axes(self, [rows, cols]: [usize; 2], size: usize) -> Vec<Axis> {
        let axis = |len, step: usize| Axis { len, stride: step.saturating_mul(size) };
        match self.is_row_major {
            _ if self.is_vector() => vec![axis(rows.saturating_mul(cols), 1)],
            true => vec![axis(rows, cols), axis(cols, 1)],
            false => vec![axis(rows, 1), axis(cols, rows)],
        }
    }
}

impl Matrix {
    /// `fields` are all those of the type.
    pub fn of(ty: &Type, fields: &[Field]) -> Option<Self> {
        let has = |name| fields.iter().any(|field| field.name == FieldName::Declared(name));
        match &ty.kind {
            Kind::Record(crate::schema::Record { rule: Some(Rule::Sparse(sparse)), .. }) => {
                Some(Self::Sparse(*sparse))
            }
            _ if ty.name.starts_with("Eigen::DenseStorage<") => {
                let mut numbers = last_arguments(ty).map(|own| own.parse::<i64>().ok());
                let (options, cols, rows) = (numbers.next()??, numbers.next()??, numbers.next()??);
                let [rows, cols] = [rows, cols].map(|own| usize::try_from(own).ok());
                Some(Self::Eigen(Dense { rows, cols, is_row_major: options & 1 != 0 }))
            }
            _ if ty.name.starts_with("arma::") && has("vec_state") => Some(Self::Armadillo),
            _ if ty.name == "cv::Mat" || ty.name.starts_with("cv::Mat_<") => Some(Self::OpenCv),
            _ => None,
        }
    }
}

/// Reads the fields of one matrix. Each function gives `None` for what it does not expect.
pub(super) struct Parts<'r, 'a> {
    reader: &'r mut Reader<'a>,
    record: Record<'a>,
}

impl<'r, 'a> Parts<'r, 'a> {
    pub fn new(reader: &'r mut Reader<'a>, matrix: Object) -> Self {
        Self { record: reader.existing_fields(matrix), reader }
    }

    fn value(&mut self, names: &[&str]) -> Option<Value<'a>> {
        let field = names.iter().find_map(|name| self.record.named(name))?;
        Some(self.reader.field(&self.record, field).ok()?.value)
    }

    fn inner(&mut self, name: &str) -> Option<Parts<'_, 'a>> {
        let Value::Record(record) = self.value(&[name])? else { return None };
        Some(Parts { reader: self.reader, record })
    }

    /// A negative one is far too large.
    fn size(&mut self, names: &[&str]) -> Option<usize> {
        let Value::Number { number, .. } = self.value(names)? else { return None };
        Some(number.bits()? as usize)
    }

    /// An array, or the one element that a pointer leads to.
    fn array(&mut self, names: &[&str]) -> Option<Array> {
        let snapshot = self.reader.snapshot();
        let at = |ty, at, len| Array { first: Object::new(ty, at, 0), len };
        match self.value(names)? {
            Value::Array(array) => Some(array),
            Value::Elements(mut all) => {
                let none = at(all.element_type(), 0, 0);
                Some(all.next_array(snapshot).ok()?.unwrap_or(none))
            }
            Value::Pointer(pointer) => match snapshot.pointee(pointer.slot, Role::Plain) {
                Pointee::At(first) => Some(at(pointer.target?, first, 1)),
                Pointee::Null => Some(at(pointer.target?, 0, 0)),
                Pointee::Untracked(_) => None,
            },
            _ => None,
        }
    }

    fn scalar(&self, ty: TypeId) -> Option<Scalar> {
        Scalar::of(&self.reader.snapshot().schema()[ty])
    }

    fn vector(&mut self, name: &str) -> Option<Grid> {
        let Array { first, len } = self.array(&[name])?;
        let scalar = self.scalar(first.ty)?;
        Some(Grid { scalar, at: first.at, axes: vec![Axis { len, stride: scalar.size }] })
    }

    fn eigen(&mut self, dense: Dense) -> Option<Grid> {
        let rows = dense.rows.or_else(|| self.size(&["rows", "m_rows"]))?;
        let cols = dense.cols.or_else(|| self.size(&["cols", "m_cols"]))?;
        let first = self.array(&["data", "m_data"])?.first;
        let scalar = self.scalar(first.ty)?;
        Some(Grid { scalar, at: first.at, axes: dense.axes([rows, cols], scalar.size) })
    }

    fn armadillo(&mut self) -> Option<Grid> {
        let shape = [self.size(&["n_rows"])?, self.size(&["n_cols"])?];
        let is_vector = self.size(&["vec_state"])? != 0;
        let first = self.array(&["mem", "mem_local"])?.first;
        let scalar = self.scalar(first.ty)?;
        let dense = Dense { rows: is_vector.then_some(1), cols: None, is_row_major: false };
        Some(Grid { scalar, at: first.at, axes: dense.axes(shape, scalar.size) })
    }

    fn opencv(&mut self) -> Option<Grid> {
        use Class::*;
        // OpenCV 5 has more bits for the depth, and its steps have no `buf`.
        const DEPTHS: [Option<(Class, usize)>; 13] = [
            Some((Unsigned, 1)),
            Some((Signed, 1)),
            Some((Unsigned, 2)),
            Some((Signed, 2)),
            Some((Signed, 4)),
            Some((Float, 4)),
            Some((Float, 8)),
            Some((Float, 2)),
            None,
            Some((Bool, 1)),
            Some((Unsigned, 8)),
            Some((Signed, 8)),
            Some((Unsigned, 4)),
        ];
        let (steps, depth_bits) =
            match self.array(&["buf"]).or_else(|| self.inner("step")?.array(&["buf"])) {
                Some(steps) => (steps, 3),
                None => (self.inner("step")?.array(&["p"])?, 5),
            };
        let (flags, dimensions) = (self.size(&["flags"])? & 0xfff, self.size(&["dims"])?);
        let (class, size) =
            (*DEPTHS.get(flags % (1 << depth_bits))?).filter(|_| dimensions <= 2)?;
        let (rows, cols, channels) =
            (self.size(&["rows"])?, self.size(&["cols"])?, (flags >> depth_bits) + 1);
        let step = self.reader.snapshot().image().word(steps.first.at);
        let mut axes =
            vec![Axis { len: rows, stride: step }, Axis { len: cols, stride: channels * size }];
        axes.extend((channels > 1).then_some(Axis { len: channels, stride: size }));
        let at = if rows == 0 || cols == 0 { 0 } else { self.array(&["data"])?.first.at };
        Some(Grid { scalar: Scalar { class, size }, at, axes })
    }

    /// `None` for a sparse matrix, and for one whose elements are no numbers.
    pub fn grid(&mut self, matrix: Matrix) -> Result<Option<Grid>> {
        let (snapshot, object) = (self.reader.snapshot(), self.record.object());
        let grid = match matrix {
            Matrix::Eigen(dense) => self.eigen(dense),
            Matrix::Armadillo => self.armadillo(),
            Matrix::OpenCv => self.opencv(),
            Matrix::Sparse(_) => None,
        };
        let Some(grid) = grid else { return Ok(None) };
        let reach =
            |len: usize, axis: &Axis| len.checked_add((axis.len - 1).checked_mul(axis.stride)?);
        let is_inside = if grid.axes.iter().any(|axis| axis.len == 0) {
            grid.axes.iter().all(|axis| isize::try_from(axis.len).is_ok())
        } else {
            let len = grid.axes.iter().try_fold(grid.scalar.size, reach);
            len.is_some_and(|len| snapshot.bytes(grid.at, len).is_some())
        };
        if is_inside { Ok(Some(grid)) } else { Err(snapshot.out_of_bounds(object)) }
    }

    pub fn sparse(&mut self, sparse: Sparse) -> Option<SparseMatrix> {
        let (snapshot, object) = (self.reader.snapshot(), self.record.object());
        let options: u32 = last_arguments(&snapshot.schema()[object.ty]).nth(1)?.parse().ok()?;
        let size = |offset| snapshot.image().word(object.at + offset);
        Some(SparseMatrix {
            is_row_major: options & 1 != 0,
            outer_size: size(sparse.outer_size),
            inner_size: size(sparse.inner_size),
            starts: self.vector("outerIndex")?,
            lengths: self.vector("innerNonZeros")?,
            indices: self.inner("data")?.vector("indices")?,
            values: self.inner("data")?.vector("values")?,
        })
    }
}
