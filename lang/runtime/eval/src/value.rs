//! What a program computes.

use std::sync::Arc;

use cg_kernels::Tensor;
use cg_source::{Code, Name};

use crate::failure::{Failure, Outcome};

/// Cheap to clone, and a clone never sees a change.
#[derive(Clone, Debug, Default)]
pub enum Value {
    Tensor(Tensor),
    /// A string, an address or an opaque value.
    Text(Name),
    /// The slots of a schema or a tuple, or the elements of a list.
    Parts(Arc<Vec<Value>>),
    /// An opaque value that only its maker can read: a tokenizer, or a Rust component.
    Foreign(Arc<dyn std::any::Any + Send + Sync>),
    #[default]
    None,
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Value {
        Value::Tensor(tensor)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(parts: I) -> Value {
        Value::Parts(Arc::new(parts.into_iter().collect()))
    }
}

impl Value {
    pub fn as_tensor(&self) -> Option<&Tensor> {
        if let Value::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    pub fn text(text: impl AsRef<str>) -> Value {
        Value::Text(Name::new(text))
    }

    pub(crate) fn as_text(&self) -> Outcome<&str> {
        if let Value::Text(text) = self { Ok(text) } else { Err(Failure::expected("a string")) }
    }

    pub fn as_parts(&self) -> Option<&[Value]> {
        if let Value::Parts(parts) = self { Some(parts) } else { None }
    }

    pub(crate) fn into_tensor(self) -> Outcome<Tensor> {
        if let Value::Tensor(tensor) = self { Ok(tensor) } else { Err(Failure::expected("a tensor")) }
    }

    /// A list of this value, `count` times.
    pub(crate) fn repeated(self, count: i64) -> Outcome<Value> {
        let count = usize::try_from(count)
            .map_err(|_| Failure::new(Code::InvalidDim, format!("a list cannot have {count} elements")))?;
        let mut parts = Vec::new();
        if !cg_tensor::could_hold(count.saturating_mul(size_of::<Value>())) || parts.try_reserve_exact(count).is_err() {
            return Err(Failure::new(Code::OutOfMemory, format!("a list of {count} elements does not fit in memory")));
        }
        parts.resize(count, self);
        Ok(Value::Parts(Arc::new(parts)))
    }

    pub(crate) fn part(&self, index: i64) -> Outcome<&Value> {
        let parts = self.as_parts().ok_or_else(not_parts)?;
        Ok(&parts[position(index, parts.len())?])
    }

    /// Moves out a part that will not be read again. If the value is shared, the part is cloned.
    pub(crate) fn take_part(&mut self, index: i64) -> Outcome<Value> {
        let Value::Parts(parts) = self else { return Err(not_parts()) };
        let position = position(index, parts.len())?;
        Ok(match Arc::get_mut(parts) {
            Some(parts) => std::mem::take(&mut parts[position]),
            None => parts[position].clone(),
        })
    }

    pub(crate) fn append(&mut self, part: Value) -> Outcome<()> {
        let Value::Parts(parts) = self else { return Err(not_parts()) };
        let parts = Arc::make_mut(parts);
        let is_full = parts.len() == parts.capacity();
        if is_full && (!cg_tensor::could_hold(2 * size_of_val(&parts[..])) || parts.try_reserve(1).is_err()) {
            let message =
                format!("a list of {} steps, which a gradient or `append` needs, does not fit in memory", parts.len());
            return Err(Failure::new(Code::OutOfMemory, message));
        }
        parts.push(part);
        Ok(())
    }

    pub(crate) fn set_part(&mut self, index: i64, part: Value) -> Outcome<()> {
        let Value::Parts(parts) = self else { return Err(not_parts()) };
        let position = position(index, parts.len())?;
        Arc::make_mut(parts)[position] = part;
        Ok(())
    }
}

pub(crate) fn not_parts() -> Failure {
    Failure::expected("a list, a tuple or a schema value")
}

fn position(index: i64, length: usize) -> Outcome<usize> {
    usize::try_from(index).ok().filter(|&position| position < length).ok_or_else(|| {
        Failure::new(Code::IndexOutOfBounds, format!("index {index} is out of bounds for a list of length {length}"))
    })
}

/// The index of the element at a row-major position.
pub fn index_of(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (along, size) in index.iter_mut().zip(shape).rev() {
        (position, *along) = (position / size, position % size);
    }
    index
}
