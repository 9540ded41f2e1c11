//! One snapshot, as `_values.py` asks it. To NumPy it is an array of bytes that cannot be written to.

use crate::{
    errors::{TopicError, raised},
    found::{Elements, Found, Place},
    layout::Layout,
    opened::Opened,
};
use hpvm_format::{
    Refusal, Result,
    schema::TypeId,
    value::{
        Array, Object,
        view::{List, View, base_most, field_names, rest_of_block},
    },
};
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict},
};

#[pyclass(frozen, module = "hpvm_deepcopy._core")]
pub struct Snapshot(pub Opened);

fn type_id(view: &View, ty: u32) -> Result<TypeId> {
    let is_known = (ty as usize) < view.reader.snapshot().schema().types.len();
    is_known.then_some(TypeId(ty)).ok_or_else(|| Refusal::damaged("it has no such type"))
}

fn object(view: &View, (ty, at, room_end): Place) -> Result<Object> {
    Ok(Object::new(type_id(view, ty)?, at, room_end))
}

fn found(view: &mut View, object: Object) -> Result<Found> {
    Ok(Found::new(view.see(object)?, view.reader.snapshot().schema()))
}

impl Snapshot {
    fn ask<T: Send + 'static>(
        &self,
        question: impl FnOnce(&mut View) -> Result<T> + Send,
    ) -> PyResult<T> {
        if self.0.storage.is_lost() {
            return Err(TopicError::new_err(
                "the message was taken before a fork, and belongs to the parent; open its subscriber with copy=True",
            ));
        }
        self.0.read(question).map_err(raised)
    }
}

#[pymethods]
impl Snapshot {
    #[getter]
    fn address(&self) -> usize {
        self.0.address
    }

    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("typestr", "|u1")?;
        interface.set_item("shape", (self.0.len,))?;
        interface.set_item("data", (self.0.address, true))?;
        Ok(interface)
    }

    fn root<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.ask(|view| found(view, view.reader.snapshot().root()))?.into_python(py)
    }

    fn read<'py>(&self, py: Python<'py>, place: Place) -> PyResult<Bound<'py, PyAny>> {
        self.ask(|view| found(view, object(view, place)?))?.into_python(py)
    }

    /// A record's name, that of its innermost base, whether it is polymorphic, and the names of all its fields.
    fn record_type(&self, ty: u32) -> PyResult<(String, String, bool, Vec<String>)> {
        self.ask(|view| {
            let (ty, snapshot) = (type_id(view, ty)?, view.reader.snapshot());
            let (schema, names) = (snapshot.schema(), field_names(&view.reader.fields_of(ty)));
            Ok((
                schema.name(ty),
                schema.name(base_most(schema, ty)),
                snapshot.checker().is_polymorphic(ty),
                names,
            ))
        })
    }

    /// The indexes of the fields that this record has.
    fn fields(&self, place: Place) -> PyResult<Vec<usize>> {
        self.ask(|view| {
            Ok(view.record(object(view, place)?).fields().iter().map(|own| own.index).collect())
        })
    }

    /// `...` if this record does not have it.
    fn field<'py>(
        &self,
        py: Python<'py>,
        place: Place,
        index: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let found = self.ask(|view| {
            let record = view.record(object(view, place)?);
            let Ok(at) = record.fields().binary_search_by_key(&index, |own| own.index) else {
                return Ok(None);
            };
            Ok(Some(Found::new(
                view.field(&record, &record.fields()[at])?,
                view.reader.snapshot().schema(),
            )))
        })?;
        found.map_or_else(|| Ok(py.Ellipsis().into_bound(py)), |own| own.into_python(py))
    }

    /// The array that starts with this object.
    fn rest_of_block<'py>(&self, py: Python<'py>, place: Place) -> PyResult<Bound<'py, PyAny>> {
        let found = self.ask(|view| {
            let (first, snapshot) = (object(view, place)?, view.reader.snapshot());
            let array = rest_of_block(snapshot, first).unwrap_or(Array { first, len: 1 });
            Ok(Found::List(List::of_array(array), snapshot.schema()[first.ty].size))
        })?;
        found.into_python(py)
    }

    /// Of the first `limit` elements, as words.
    fn offsets<'py>(
        &self,
        py: Python<'py>,
        elements: &Elements,
        limit: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let mut elements = elements.0;
        let offsets = self.ask(move |view| {
            let mut offsets = Vec::new();
            offsets.try_reserve_exact(elements.len().min(limit))?;
            while offsets.len() < limit
                && let Some(next) = elements.next(view.reader.snapshot())?
            {
                offsets.push(next.at);
            }
            Ok(offsets)
        })?;
        Ok(PyBytes::new(py, bytemuck::cast_slice(&offsets)))
    }

    /// `None` unless the type is plain.
    fn layout<'py>(&self, py: Python<'py>, ty: u32) -> PyResult<Option<Bound<'py, PyAny>>> {
        let layout =
            self.ask(|view| type_id(view, ty).map(|ty| Layout::of(&mut view.reader, ty)))?;
        layout.map(|own| own.into_python(py)).transpose()
    }
}
