//! A JSON value, and the types that it loads as.

use std::sync::Arc;

use cg_source::Name;
use cg_source::wording::nearest;

use super::{Fit, list, tensor};
use crate::{DType, Dim, Extent, Record, Scalar, Shape, Slot, Storage, Type, dotted};

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Json {
    Null,
    Scalar(Scalar),
    Text(Name),
    Array(Arc<[Json]>),
    /// No key is repeated.
    Object(Arc<[(Name, Json)]>),
}

impl Json {
    /// The part for the slot at `index` of a record.
    pub fn slot(&self, record: &Record, index: usize) -> Option<&Json> {
        match (self, &record.slots[index].name) {
            // The slots are usually in the file's order.
            (Json::Object(fields), Some(name)) => {
                fields.get(index).into_iter().chain(&fields[..]).find(|(key, _)| key == name).map(|(_, part)| part)
            }
            (Json::Array(parts), None) if parts.len() == record.slots.len() => parts.get(index),
            _ => None,
        }
    }

    /// Those of an array, or of an object whose keys count from 0, such as a classifier's `id2label`.
    pub fn elements(&self) -> Option<Vec<&Json>> {
        match self {
            Json::Array(parts) => Some(parts.iter().collect()),
            Json::Object(fields) if !fields.is_empty() => {
                let mut parts = vec![None; fields.len()];
                for (key, part) in fields.iter() {
                    *parts.get_mut(key.parse::<usize>().ok()?)? = Some(part);
                }
                parts.into_iter().collect()
            }
            _ => None,
        }
    }

    /// The shape and the elements of a number, or of evenly nested arrays of them. `null` is NaN.
    pub fn numbers(&self) -> Option<(Vec<usize>, Vec<Scalar>)> {
        fn gather(json: &Json, shape: &[usize], into: &mut Vec<Scalar>) -> Option<()> {
            match (json, shape) {
                (Json::Scalar(number), []) => into.push(*number),
                (Json::Null, []) => into.push(Scalar::Float(f64::NAN)),
                (Json::Array(parts), [length, inner @ ..]) if parts.len() == *length => {
                    parts.iter().try_for_each(|part| gather(part, inner, into))?
                }
                _ => return None,
            }
            Some(())
        }
        fn parts(json: &Json) -> Option<&[Json]> {
            if let Json::Array(parts) = json { Some(parts) } else { None }
        }
        let shape: Vec<usize> =
            std::iter::successors(parts(self), |outer| parts(outer.first()?)).map(<[_]>::len).collect();
        let mut numbers = Vec::new();
        gather(self, &shape, &mut numbers).map(|()| (shape, numbers))
    }

    pub(super) fn ty(&self, wanted: Option<&Type>) -> Fit {
        wanted.map_or_else(|| Ok(self.own_type()), |wanted| self.fitted(wanted, ""))
    }

    fn own_type(&self) -> Type {
        let is_null = |number: &Scalar| matches!(number, Scalar::Float(it) if it.is_nan());
        if let Some((shape, numbers)) = self.numbers().filter(|(_, numbers)| !numbers.iter().all(is_null))
            && let Some(dtype) =
                numbers.iter().map(|it| Some(dtype_of(it))).reduce(|a, b| shared_dtype(a?, b?)).flatten()
        {
            return tensor(dtype, &shape);
        }
        let types: Option<Vec<Type>> = self.elements().map(|parts| parts.into_iter().map(Json::own_type).collect());
        match (self, &types) {
            (Json::Text(_), _) => Type::scalar(Storage::String),
            (_, Some(types)) if let Some(element) = shared(types) => list(element, types.len()),
            (Json::Object(fields), _) => {
                Type::named_tuple(fields.iter().map(|(key, part)| (key.clone(), part.own_type())))
            }
            _ => types.map_or(Type::None, Type::tuple),
        }
    }

    /// `path` leads here from the whole file.
    fn fitted(&self, wanted: &Type, path: &str) -> Fit {
        let subject = || if path.is_empty() { "it".to_owned() } else { format!("`{path}`") };
        let misfit = || format!("{} is {}, not `{wanted}`", subject(), self.described());
        match wanted {
            Type::Record(record) => {
                let slot = |(index, slot): (usize, &Slot)| match (self.slot(record, index), self, &slot.name) {
                    (Some(part), ..) => {
                        Ok((slot.name.clone(), part.fitted(&slot.ty, &dotted(path, record.key(index)))?))
                    }
                    (None, Json::Object(fields), Some(name)) => {
                        let near = nearest(name, fields.iter().map(|(key, _)| key.as_str()));
                        let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                        Err(format!("{} has no key `{name}`{advice}", subject()))
                    }
                    _ => Err(misfit()),
                };
                Ok(Type::tuple_of(record.slots.iter().enumerate().map(slot).collect::<Fit<Vec<_>>>()?))
            }
            Type::List(element, _) => {
                let parts = self.elements().ok_or_else(misfit)?.into_iter().enumerate();
                let types =
                    parts.map(|(index, part)| part.fitted(element, &dotted(path, index))).collect::<Fit<Vec<_>>>()?;
                let shared = if types.is_empty() { Some(Type::clone(element)) } else { shared(&types) };
                Ok(list(shared.ok_or_else(misfit)?, types.len()))
            }
            Type::Tensor(asked) if let Some(dtype) = asked.storage.dtype() => {
                let (shape, numbers) = self.numbers().ok_or_else(misfit)?;
                numbers.iter().all(|number| fits(number, dtype)).then(|| tensor(dtype, &shape)).ok_or_else(misfit)
            }
            _ => Ok(self.own_type()),
        }
    }

    fn described(&self) -> String {
        match self {
            Json::Null => "`null`".to_owned(),
            Json::Scalar(Scalar::Bool(truth)) => truth.to_string(),
            Json::Scalar(Scalar::Int(number)) => number.to_string(),
            Json::Scalar(Scalar::Float(number)) => format!("{number:?}"),
            Json::Text(_) => "a string".to_owned(),
            Json::Array(_) if let ty @ Type::Tensor(_) = self.own_type() => format!("`{ty}`"),
            Json::Array(parts) => format!("an array of {}", parts.len()),
            Json::Object(_) => "an object".to_owned(),
        }
    }
}

fn dtype_of(number: &Scalar) -> DType {
    match *number {
        Scalar::Bool(_) => DType::Bool,
        Scalar::Int(number) if i64::try_from(number).is_ok() => DType::I64,
        Scalar::Int(_) => DType::U64,
        Scalar::Float(_) => DType::F64,
    }
}

fn fits(number: &Scalar, dtype: DType) -> bool {
    match (*number, dtype.int_range()) {
        (Scalar::Bool(_), _) => dtype == DType::Bool,
        (Scalar::Int(number), Some((least, most))) => dtype != DType::Bool && (least..=most).contains(&number),
        (Scalar::Int(number), None) => dtype.holds(number as f64),
        (Scalar::Float(number), range) => range.is_none() && dtype.holds(number),
    }
}

/// Many programs write the float 2.0 as `2`.
fn shared_dtype(a: DType, b: DType) -> Option<DType> {
    match (a, b) {
        (DType::I64, DType::F64) | (DType::F64, DType::I64) => Some(DType::F64),
        _ => (a == b).then_some(a),
    }
}

/// The type that covers them all, with `?` where sizes differ.
fn shared(types: &[Type]) -> Option<Type> {
    let Some((first, rest)) = types.split_first() else { return Some(Type::unit()) };
    rest.iter().try_fold(first.clone(), |so_far, ty| shared_pair(&so_far, ty))
}

fn shared_pair(a: &Type, b: &Type) -> Option<Type> {
    let size = |a: &Dim, b: &Dim| if a == b { a.clone() } else { Dim::wildcard() };
    let is_empty = |element: &Type, length: &Dim| element.is_unit() && *length == Dim::from(0);
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Type::List(element, length), other) | (other, Type::List(element, length)) if is_empty(element, length) => {
            match other {
                Type::List(element, _) => Type::List(element.clone(), Dim::wildcard()),
                Type::Tensor(it) if it.shape.rank() == Some(1) => {
                    Type::tensor(it.storage.clone(), Shape::of([Dim::wildcard()]))
                }
                _ => return None,
            }
        }
        (Type::None, Type::Tensor(number)) | (Type::Tensor(number), Type::None) if number.shape.is_scalar() => {
            tensor(shared_dtype(number.storage.dtype()?, DType::F64)?, &[])
        }
        (Type::Tensor(a), Type::Tensor(b)) if a.shape.rank() == b.shape.rank() => {
            let dtype = shared_dtype(a.storage.dtype()?, b.storage.dtype()?)?;
            let [a, b] = [a, b].map(|tensor| tensor.shape.0.iter().filter_map(Extent::as_dim));
            Type::tensor(Storage::Element(dtype), Shape::of(a.zip(b).map(|(a, b)| size(a, b))))
        }
        (Type::List(a, length), Type::List(b, other)) => Type::List(shared_pair(a, b)?.into(), size(length, other)),
        (Type::Record(a), Type::Record(b)) if a.slots.len() == b.slots.len() => {
            let slot = |(index, slot): (usize, &Slot)| {
                let other = &b.slots[slot.name.as_ref().map_or(Some(index), |name| b.slots.named(name))?];
                Some((slot.name.clone(), shared_pair(&slot.ty, &other.ty).filter(|_| slot.name == other.name)?))
            };
            Type::tuple_of(a.slots.iter().enumerate().map(slot).collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}
