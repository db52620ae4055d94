//! A file's header, which is all that the checker knows of the file.

mod fold;

use std::collections::BTreeMap;
use std::fmt::Display;

pub use fold::{Folded, Part};

use crate::{BlockFormat, DType, Dim, Document, Json, Shape, Storage, Type};

/// The default name for an unnamed tensor or output.
pub const RESULT: &str = "result";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Header {
    /// An npy file.
    Single(TensorInfo),
    /// A checkpoint, by dotted name.
    Named(BTreeMap<String, TensorInfo>),
    Document(Document),
    /// An editor is still reading it. What depends on it is not checked yet.
    Pending,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorInfo {
    /// For an element type that cg lacks, the file's name for it: such a tensor is an error only if it is read.
    pub dtype: Result<DType, String>,
    pub shape: Vec<usize>,
    pub holding: Holding,
}

/// What an entry of a checkpoint holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holding {
    Elements,
    Blocks(BlockFormat),
    Text,
    /// GGUF's metadata.
    Settings(Json),
    Tokenizer,
}

impl TensorInfo {
    pub fn new(dtype: Result<DType, String>, shape: Vec<usize>) -> TensorInfo {
        TensorInfo { dtype, shape, holding: Holding::Elements }
    }

    /// An entry that is no tensor, and that a message calls `what`.
    pub fn other(what: &str, holding: Holding) -> TensorInfo {
        TensorInfo { dtype: Err(what.to_owned()), shape: Vec::new(), holding }
    }

    /// The entry as a file of its own, if it is no tensor.
    pub fn document(&self) -> Option<Document> {
        match &self.holding {
            Holding::Elements | Holding::Blocks(_) => None,
            Holding::Text => Some(Document::Strings(self.shape.clone())),
            Holding::Settings(json) => Some(Document::Json(json.clone())),
            Holding::Tokenizer => Some(Document::Tokenizer),
        }
    }

    pub fn ty(&self) -> Option<Type> {
        match self.document() {
            Some(document) => document.ty(None).ok(),
            None => Some(Type::tensor(Storage::Element(*self.dtype.as_ref().ok()?), Shape::fixed(&self.shape))),
        }
    }
}

impl Header {
    /// The values in the file that the solver may rely on.
    pub fn known(&self) -> Option<Json> {
        match self {
            Header::Document(document) => document.known(),
            Header::Named(entries) => entries.iter().find_map(|(name, info)| match &info.holding {
                Holding::Settings(json) => Some(Json::Object([(name.into(), json.clone())].into())),
                _ => None,
            }),
            _ => None,
        }
    }

    pub fn has_tokenizer(&self) -> bool {
        match self {
            Header::Named(entries) => entries.values().any(|info| info.holding == Holding::Tokenizer),
            other => *other == Header::Document(Document::Tokenizer),
        }
    }
}

/// A whole checkpoint as named tuples and lists, without the tensors whose element type cg lacks.
pub fn type_of_all(tensors: &BTreeMap<String, TensorInfo>, tokenizer: Option<&Type>) -> Type {
    fn of(part: &Part<Type>, groups: &[Type]) -> Type {
        match part {
            Part::Tensor(ty) => Type::clone(ty),
            Part::List(element, length) => Type::List(of(element, groups).into(), Dim::from(*length as i64)),
            Part::Schema(index) => groups[*index].clone(),
        }
    }
    let ty = |info: &TensorInfo| if info.holding == Holding::Tokenizer { tokenizer.cloned() } else { info.ty() };
    let loadable: Vec<_> = tensors.iter().filter_map(|(name, info)| Some((name.as_str(), ty(info)?))).collect();
    let mut groups = Vec::new();
    for slots in &Folded::new(&loadable).schemas {
        groups.push(Type::named_tuple(slots.iter().map(|(name, part)| ((*name).into(), of(part, &groups)))));
    }
    groups.pop().unwrap_or(Type::unit())
}

/// The name of a part of `whole`, which is empty for the file itself.
pub fn dotted(whole: &str, part: impl Display) -> String {
    if whole.is_empty() { part.to_string() } else { format!("{whole}.{part}") }
}

/// Whether there is a tensor called `name`, or one that is a part of `name`.
pub fn has_part(tensors: &BTreeMap<String, TensorInfo>, name: &str) -> bool {
    let prefix = format!("{name}.");
    tensors.contains_key(name)
        || tensors.range(prefix.clone()..).next().is_some_and(|(own, _)| own.starts_with(&prefix))
}

/// How many elements of the list called `name` there are, before the first that is missing.
pub fn length_in(tensors: &BTreeMap<String, TensorInfo>, name: &str) -> usize {
    (0..).take_while(|index: &usize| has_part(tensors, &dotted(name, index))).count()
}

/// A tensor's type as source has it, such as `f32[2, 3]`.
pub fn spelled_type(element: impl Display, sizes: &[impl Display]) -> String {
    let sizes: Vec<String> = sizes.iter().map(ToString::to_string).collect();
    if sizes.is_empty() { element.to_string() } else { format!("{element}[{}]", sizes.join(", ")) }
}
