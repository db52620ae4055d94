//! Between GGUF's metadata and cg's values.

use std::collections::BTreeMap;

use cg_tensor::Number;
use cg_types::{DType, Json, Scalar};

use super::{Entries, Entry};
use crate::data::Data;
use crate::error::Outcome;

/// Past this many dots, the rest of a key is one name.
const DEPTH: usize = 8;

/// With an object for each group of dotted keys.
pub fn nested(entries: &Entries) -> Json {
    object(entries.iter().map(|(key, entry)| (key.as_str(), entry)).collect(), 0)
}

fn object(entries: BTreeMap<&str, &Entry>, depth: usize) -> Json {
    let (mut fields, mut groups) = (Vec::new(), BTreeMap::<_, BTreeMap<_, _>>::new());
    for (&key, &entry) in &entries {
        let splits = |(head, rest): &(&str, &str)| {
            depth < DEPTH && !entries.contains_key(head) && !head.is_empty() && !rest.is_empty()
        };
        match key.split_once('.').filter(splits) {
            Some((head, rest)) => _ = groups.entry(head).or_default().insert(rest, entry),
            None => fields.push((key.into(), json(entry))),
        }
    }
    fields.extend(groups.into_iter().map(|(head, group)| (head.into(), object(group, depth + 1))));
    Json::Object(fields.into())
}

fn json(entry: &Entry) -> Json {
    Json::Scalar(match *entry {
        Entry::Text(ref text) => return Json::Text(text.into()),
        Entry::Array(_, ref all) => return Json::Array(all.iter().map(json).collect()),
        Entry::Number(_, Number::Bool(truth)) => Scalar::Bool(truth),
        Entry::Number(_, Number::Int(value)) => Scalar::Int(value),
        // As it was written: 1e-5, and not 9.99999974e-6.
        Entry::Number(DType::F32, number) => {
            Scalar::Float((number.to_f64() as f32).to_string().parse().unwrap_or(f64::NAN))
        }
        Entry::Number(_, number) => Scalar::Float(number.to_f64()),
    })
}

/// In the types that llama.cpp insists on: `u32` for a count, `i32` for several, and `f32`.
pub fn entry(data: &Data) -> Outcome<Entry> {
    let tensor = match data {
        Data::Text(text) => return Ok(Entry::Text(text.to_string())),
        Data::Lines(all) => return Ok(Entry::array(all.iter().map(|text| Entry::Text(text.to_string())).collect())),
        Data::Tensor(tensor) if tensor.rank() < 2 && !tensor.dtype().is_complex() => tensor,
        _ => return Err("metadata holds numbers and strings, alone or in a row".into()),
    };
    let choices = match tensor.dtype() {
        DType::Bool => [DType::Bool; 3],
        dtype if dtype.is_int() => [if tensor.rank() == 0 { DType::U32 } else { DType::I32 }, DType::I64, DType::U64],
        _ => [DType::F32, DType::F64, DType::F64],
    };
    let holds = |dtype: &DType| tensor.numbers().all(|number| dtype.holds(number.to_f64()));
    let dtype = choices.into_iter().find(holds).unwrap_or(choices[2]);
    let mut all = Vec::from_iter(tensor.numbers().map(|number| Entry::Number(dtype, number)));
    Ok(if tensor.rank() == 0 { all.remove(0) } else { Entry::array(all) })
}
