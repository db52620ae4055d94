//! A value that stays on cg's side.

use cg_embed::{AnyTensor, Component, Ports};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::raised;

#[pyclass(frozen, from_py_object)]
#[derive(Clone)]
pub struct Value(pub cg_embed::Value);

#[pymethods]
impl Value {
    #[staticmethod]
    fn tensor(element_type: &str, shape: Vec<usize>, bytes: &[u8]) -> PyResult<Value> {
        Ok(Value(AnyTensor::from_bytes(element_type, &shape, bytes).map_err(raised)?.into()))
    }

    #[staticmethod]
    fn placeholder(element_type: &str, shape: Vec<usize>) -> PyResult<Value> {
        Ok(Value(AnyTensor::placeholder(element_type, &shape).map_err(raised)?.into()))
    }

    #[staticmethod]
    fn text(text: Option<&str>) -> Value {
        Value(text.map_or_else(cg_embed::Value::none, Into::into))
    }

    #[staticmethod]
    fn record(slots: Vec<(String, Value)>) -> Value {
        Value(cg_embed::Value::record(slots.iter().map(|(name, part)| (name.as_str(), part.0.clone()))))
    }

    #[staticmethod]
    fn sequence(parts: Vec<Value>, is_tuple: bool) -> Value {
        let parts = parts.into_iter().map(|part| part.0);
        Value(if is_tuple { cg_embed::Value::tuple(parts) } else { cg_embed::Value::list(parts) })
    }

    /// Each graph has its name, those of the ports and dims that it wants, and a function from a list of those.
    #[staticmethod]
    fn component(name: &str, contract: &str, graphs: Vec<(String, Vec<String>, Py<PyAny>)>) -> Value {
        let add = |component: Component, (name, wanted, body): (String, Vec<String>, Py<PyAny>)| {
            component.graph(&name, move |ports| {
                let inputs = wanted.iter().map(|name| input(ports, name)).collect::<Result<Vec<_>, _>>()?;
                Ok(Python::attach(|py| PyResult::Ok(body.call1(py, (inputs,))?.extract::<Value>(py)?))?.0)
            })
        };
        Value(graphs.into_iter().fold(Component::new(name, contract), add).into())
    }

    /// Its element type, its shape and its bytes, if it is a tensor.
    fn as_tensor<'py>(&self, py: Python<'py>) -> PyResult<Option<Parts<'py>>> {
        let Ok(tensor) = self.0.as_tensor() else { return Ok(None) };
        Ok(Some((
            tensor.element_type(),
            tensor.shape().to_vec(),
            PyByteArray::new(py, &tensor.to_bytes().map_err(raised)?),
        )))
    }

    fn tensor_type(&self) -> Option<(&'static str, Vec<usize>)> {
        self.0.as_tensor().ok().map(|tensor| (tensor.element_type(), tensor.shape().to_vec()))
    }

    fn as_text(&self) -> Option<&str> {
        self.0.as_text().ok()
    }

    fn is_none(&self) -> bool {
        self.0.is_none()
    }

    fn parts(&self) -> Option<Vec<Value>> {
        self.0.parts().ok().map(|parts| parts.iter().cloned().map(Value).collect())
    }

    fn names(&self) -> Option<Vec<Option<&str>>> {
        self.0.names()
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}

type Parts<'py> = (&'static str, Vec<usize>, Bound<'py, PyByteArray>);

fn input(ports: &Ports, name: &str) -> Result<Value, cg_embed::Error> {
    ports
        .get(name)
        .cloned()
        .or_else(|missing| ports.dim(name).map(|size| (size as i64).into()).map_err(|_| missing))
        .map(Value)
}
