//! JSON files.

use std::collections::HashMap;
use std::fmt;

use cg_source::{Name, limits};
use cg_tensor::Tensor;
use cg_types::{Document, Json, Scalar, Type};
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::data::Data;
use crate::error::Outcome;
use crate::input::Input;
use crate::text;

pub fn read(input: &Input) -> Outcome<Json> {
    if input.length > limits::JSON_BYTES {
        return Err(format!("it is larger than {} MiB, the limit for JSON", limits::JSON_BYTES >> 20).into());
    }
    // The library stops at a nesting of 128.
    let Parsed(json) = serde_json::from_str(&text::read(input)?).map_err(|error| format!("it is not JSON: {error}"))?;
    Ok(json)
}

pub fn load(input: &Input, ty: &Type) -> Outcome<(Document, Data)> {
    let json = read(input)?;
    Ok((Document::Json(json.clone()), data(&json, ty)?))
}

pub fn data(json: &Json, ty: &Type) -> Outcome<Data> {
    let ty = Document::Json(json.clone()).ty(Some(ty))?;
    Ok(converted(json, &ty).ok_or("it does not have the form of the annotation")?)
}

/// `ty` is what [`Document::ty`] has given for it.
fn converted(json: &Json, ty: &Type) -> Option<Data> {
    Some(match (json, ty) {
        (_, Type::None) => Data::None,
        (Json::Text(text), _) => Data::Text(text.clone()),
        (_, Type::Tensor(tensor)) => {
            let (shape, numbers) = json.numbers()?;
            Data::Tensor(Tensor::from_scalars(tensor.storage.dtype()?, &shape, &numbers).ok()?)
        }
        (_, Type::List(element, _)) => {
            Data::Parts(json.elements()?.into_iter().map(|part| converted(part, element)).collect::<Option<_>>()?)
        }
        (_, Type::Record(record)) => {
            let part = |index| converted(json.slot(record, index)?, &record.slots[index].ty);
            Data::Parts((0..record.slots.len()).map(part).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// The library's own value would lose the order of keys.
struct Parsed(Json);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Parsed, D::Error> {
        deserializer.deserialize_any(Builder).map(Parsed)
    }
}

struct Builder;

impl<'de> Visitor<'de> for Builder {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Json, E> {
        Ok(Json::Scalar(Scalar::Bool(truth)))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Scalar(Scalar::Int(number.into())))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Scalar(Scalar::Int(number.into())))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::Scalar(Scalar::Float(number)))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Json, A::Error> {
        let mut parts = Vec::new();
        while let Some(Parsed(part)) = array.next_element()? {
            parts.push(part);
        }
        Ok(Json::Array(parts.into()))
    }

    /// Of two values for one key, the later stands, as in Python.
    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let (mut fields, mut positions) = (Vec::<(Name, Json)>::new(), HashMap::new());
        while let Some((key, Parsed(part))) = object.next_entry::<String, Parsed>()? {
            let name = Name::from(&key);
            match *positions.entry(key).or_insert(fields.len()) {
                new if new == fields.len() => fields.push((name, part)),
                earlier => fields[earlier].1 = part,
            }
        }
        Ok(Json::Object(fields.into()))
    }
}
