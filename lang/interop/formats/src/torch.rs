//! PyTorch's checkpoints. The pickle in one is only parsed, so none of the code that it names is run.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cg_tensor::Tensor;
use cg_types::{DType, TensorInfo, dotted};
use pytorch_reader::{PickleValue, PytorchError, PytorchReader};

use crate::error::{Outcome, Reason};

/// The plain values that `torch.load` also admits with `weights_only`, besides those in `torch` itself.
const HARMLESS: [&str; 5] = ["int", "set", "frozenset", "complex", "collections.Counter"];

pub enum Entry {
    Stored(pytorch_reader::Tensor),
    /// Such as the `epoch` beside a state dict.
    Number(Tensor),
    /// It is an error only if it is read.
    Text,
}

/// Its tensors and numbers, by dotted name.
pub fn entries(path: &Path) -> Outcome<BTreeMap<String, Entry>> {
    let mut entries = BTreeMap::new();
    gather(PytorchReader::read_pickle_data(path, None)?, "", &mut entries)?;
    let tensors = PytorchReader::new(path)?.into_tensors();
    entries.extend(tensors.into_iter().map(|(name, tensor)| (name, Entry::Stored(tensor))));
    Ok(entries)
}

fn gather(value: PickleValue, name: &str, entries: &mut BTreeMap<String, Entry>) -> Outcome<()> {
    let is_harmless = |class: &str| {
        let class = class.trim_start_matches("builtins.").trim_start_matches("__builtin__.");
        HARMLESS.contains(&class) || class.strip_prefix("torch.").is_some_and(|rest| !rest.contains('.'))
    };
    let entry = match value {
        PickleValue::Dict(parts) => {
            return BTreeMap::from_iter(parts)
                .into_iter()
                // A state dict notes the version of each module there.
                .filter(|(key, _)| key != "_metadata")
                .try_for_each(|(key, part)| gather(part, &dotted(name, key), entries));
        }
        PickleValue::List(parts) => {
            return parts
                .into_iter()
                .enumerate()
                .try_for_each(|(index, part)| gather(part, &dotted(name, index), entries));
        }
        PickleValue::Unsupported(class) if !is_harmless(&class) => {
            let place = if name.is_empty() { String::new() } else { format!(" as `{name}`") };
            return Err(format!(
                "it holds a `{class}`{place}, which only Python could make; save the state dict alone"
            )
            .into());
        }
        PickleValue::Bool(truth) => Entry::Number(Tensor::scalar(truth)),
        PickleValue::Int(number) => Entry::Number(Tensor::scalar(number)),
        PickleValue::Float(number) => Entry::Number(Tensor::scalar(number)),
        PickleValue::String(_) => Entry::Text,
        _ => return Ok(()),
    };
    entries.insert(name.to_owned(), entry);
    Ok(())
}

impl Entry {
    pub fn info(&self) -> TensorInfo {
        match self {
            Entry::Stored(tensor) => TensorInfo::new(Ok(dtype(tensor)), tensor.shape().to_vec()),
            Entry::Number(number) => TensorInfo::new(Ok(number.dtype()), Vec::new()),
            Entry::Text => TensorInfo::new(Err("str".to_owned()), Vec::new()),
        }
    }

    pub fn load(&self) -> Outcome<Tensor> {
        match self {
            Entry::Number(number) => Ok(number.clone()),
            Entry::Text => Err("it is a string, and cg reads only the numbers of a checkpoint".into()),
            Entry::Stored(tensor) if !cg_tensor::could_hold(tensor.byte_len()) => {
                Err(format!("its {} bytes do not fit in memory", tensor.byte_len()).into())
            }
            Entry::Stored(tensor) => {
                let bytes = tensor.read().map_err(crate::elements::damaged)?;
                let all = 0..bytes.len();
                Ok(Tensor::from_foreign(dtype(tensor), tensor.shape(), Arc::new(bytes), all)
                    .map_err(|error| error.message)?)
            }
        }
    }
}

fn dtype(tensor: &pytorch_reader::Tensor) -> DType {
    use pytorch_reader::DType::*;
    match tensor.dtype() {
        Bool => DType::Bool,
        I8 => DType::I8,
        I16 => DType::I16,
        I32 => DType::I32,
        I64 => DType::I64,
        U8 => DType::U8,
        U16 => DType::U16,
        U32 => DType::U32,
        U64 => DType::U64,
        F16 => DType::F16,
        BF16 => DType::BF16,
        F32 => DType::F32,
        F64 => DType::F64,
    }
}

impl From<PytorchError> for Reason {
    fn from(error: PytorchError) -> Reason {
        match error {
            PytorchError::Zip(error) => {
                format!("it is cut short, as by an unfinished download, or damaged ({error})").into()
            }
            other => format!("it is not a state dict that `torch.save` wrote ({other})").into(),
        }
    }
}
