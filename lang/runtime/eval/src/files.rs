//! Values to and from files. In a checkpoint, a part goes by its dotted name, such as `layers.0.w`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cg_formats::{Contents, Data, Format, TensorFile};
use cg_source::Code;
use cg_text::Tokenizer;
use cg_types::{
    Dim, Extent, Header, Json, RESULT, Storage, TensorInfo, TensorType, Type, dotted, length_in, spelled_type,
};

use crate::Value;
use crate::failure::{Failure, Outcome};

/// Reads a whole file as a value of type `ty`. A lone tensor is the one called `result`, or the file's only one.
///
/// Element types, ranks and constant sizes must match, and a named size must be the same wherever it occurs. Other
/// sizes are taken from the file, and so is the length of a list that has no constant one.
pub fn load(path: &Path, ty: &Type) -> Result<Value, Failure> {
    load_known(path, ty, None)
}

/// As [`load`], for a file in which the checker has relied on the `known` values.
pub fn load_known(path: &Path, ty: &Type, known: Option<&Json>) -> Result<Value, Failure> {
    let is_shard_index = || matches!(cg_formats::read_header(path), Ok(Header::Named(_)));
    match Format::of(path) {
        Some(Format::Tokenizer | Format::Json) if is_tokenizer(ty) => {
            let tokenizer = Tokenizer::load(path).map_err(|message| Failure::new(Code::UnreadableFile, message))?;
            Ok(Value::from_iter([Value::Foreign(Arc::new(tokenizer))]))
        }
        Some(Format::Gguf) if is_tokenizer(ty) => load_named(path, cg_formats::gguf::TOKENIZER, ty),
        Some(Format::Gguf)
            if known.is_some() && known != cg_formats::read_header(path).map_err(unreadable)?.known().as_ref() =>
        {
            Err(changed(path))
        }
        Some(Format::Json) if known.is_none() && is_shard_index() => load_named(path, "", ty),
        Some(format) if !format.holds_tensors() => {
            let (document, data) = cg_formats::load_document(path, ty).map_err(unreadable)?;
            if known.is_some_and(|known| Some(known) != document.known().as_ref()) {
                return Err(changed(path));
            }
            Checker { path, sizes: BTreeMap::new() }.admit("", data, ty)
        }
        _ => load_named(path, "", ty),
    }
}

/// Whether it is `Pretrained` of `std/text`.
fn is_tokenizer(ty: &Type) -> bool {
    matches!(ty, Type::Record(record) if matches!(&record.slots[..], [only] if only.ty == Type::scalar(Storage::Opaque)))
}

/// As [`load`], for the part of a checkpoint whose names start with `name`. An npy file is its one tensor by any name.
pub fn load_named(path: &Path, name: &str, ty: &Type) -> Result<Value, Failure> {
    let file = TensorFile::open(path).map_err(unreadable)?;
    let header = file.header();
    let mut checker = Checker { path, sizes: BTreeMap::new() };
    match (&header, ty) {
        (Header::Single(info), _) if info.document().is_some() => {
            checker.admit("", file.document("", info, ty).map_err(unreadable)?, ty)
        }
        (Header::Single(info), Type::Tensor(ty)) => {
            checker.check("the tensor", info, ty)?;
            Ok(file.single().map_err(unreadable)?.into())
        }
        (Header::Named(all), Type::Tensor(_)) if name.is_empty() => {
            let only = all.keys().next().filter(|_| all.len() == 1);
            checker.load(&file, all, only.map_or(RESULT, String::as_str), ty)
        }
        (Header::Named(all), _) => checker.load(&file, all, name, ty),
        _ => Err(mismatch(format!("{} holds a single tensor, not a `{ty}`", path.display()))),
    }
}

/// The inverse of [`load`].
pub fn save(path: &Path, value: &Value, ty: &Type) -> Result<(), Failure> {
    save_named(path, "", value, ty)
}

/// As [`save`], for a value that a checkpoint is to call `name`, which may be empty.
pub fn save_named(path: &Path, name: &str, value: &Value, ty: &Type) -> Result<(), Failure> {
    let contents = match Format::of(path).is_some_and(Format::holds_tensors) {
        true => {
            let (mut parts, is_lone) = (Vec::new(), name.is_empty() && (value.as_parts().is_none() || is_strings(ty)));
            collect(if is_lone { RESULT } else { name }, value, ty, &mut parts)?;
            Contents::Named(parts)
        }
        false => Contents::Document(data(value), ty.clone()),
    };
    cg_formats::save(path, &contents).map_err(|error| Failure::new(Code::WriteFailed, error.to_string()))
}

fn is_strings(ty: &Type) -> bool {
    matches!(ty, Type::List(element, _) if element.as_tensor().is_some_and(|it| *it.storage.base() == Storage::String))
}

fn data(value: &Value) -> Data {
    match value {
        Value::Tensor(tensor) => Data::Tensor(tensor.clone()),
        Value::Text(text) => Data::Text(text.clone()),
        Value::Parts(parts) => Data::Parts(parts.iter().map(data).collect()),
        Value::Foreign(_) | Value::None => Data::None,
    }
}

/// The entries of a checkpoint for a value that is itself called `name`. A `none` has none.
fn collect(name: &str, value: &Value, ty: &Type, tensors: &mut Vec<(String, Data)>) -> Outcome<()> {
    match (value, ty) {
        (Value::None, _) => {}
        (Value::Tensor(_) | Value::Text(_), _) => tensors.push((name.to_owned(), data(value))),
        (Value::Parts(parts), _) if is_strings(ty) => {
            let lines = parts.iter().map(|part| part.as_text().map(Into::into)).collect::<Outcome<_>>()?;
            tensors.push((name.to_owned(), Data::Lines(lines)));
        }
        (Value::Parts(parts), _)
            if let [Value::Foreign(handle)] = &parts[..]
                && is_tokenizer(ty) =>
        {
            let vocabulary = handle.downcast_ref().and_then(Tokenizer::vocabulary);
            let refusal =
                || Failure::new(Code::Unsupported, "only a tokenizer that came from a GGUF file can be saved");
            tensors.push((name.to_owned(), Data::Vocabulary(vocabulary.ok_or_else(refusal)?)));
        }
        (Value::Parts(parts), Type::Record(record)) => {
            for (index, (part, slot)) in parts.iter().zip(&record.slots).enumerate() {
                collect(&dotted(name, record.key(index)), part, &slot.ty, tensors)?;
            }
        }
        (Value::Parts(parts), Type::List(element, _)) => {
            for (index, part) in parts.iter().enumerate() {
                collect(&dotted(name, index), part, element, tensors)?;
            }
        }
        _ => return Err(no_tensor(name, ty)),
    }
    Ok(())
}

/// Holds what a file has against a type.
struct Checker<'a> {
    path: &'a Path,
    /// What each named size has turned out to be.
    sizes: BTreeMap<Dim, usize>,
}

impl Checker<'_> {
    /// Checks every tensor before it reads any, so that they can be read together.
    fn load(&mut self, file: &TensorFile, all: &BTreeMap<String, TensorInfo>, name: &str, ty: &Type) -> Outcome<Value> {
        let mut names = Vec::new();
        self.assemble(all, name, ty, &mut |_, name, _| {
            names.extend(all[name].document().is_none().then(|| name.to_owned()));
            Ok(Value::None)
        })?;
        let size =
            |info: &TensorInfo| info.shape.iter().product::<usize>() * info.dtype.as_ref().map_or(0, |it| it.size());
        let bytes = names.iter().map(|name| size(&all[name])).fold(0, usize::saturating_add);
        let mut tensors = file.all_named(names, bytes).map_err(unreadable)?.into_iter();
        self.assemble(all, name, ty, &mut |this, name, ty| match all[name].document() {
            Some(_) => this.admit(name, file.document(name, &all[name], ty).map_err(unreadable)?, ty),
            None => Ok(tensors.next().expect("there is one for each name").into()),
        })
    }

    /// A value of type `ty`, with what `leaf` gives for the name of each tensor.
    fn assemble(
        &mut self,
        all: &BTreeMap<String, TensorInfo>,
        name: &str,
        ty: &Type,
        leaf: &mut dyn FnMut(&mut Self, &str, &Type) -> Outcome<Value>,
    ) -> Outcome<Value> {
        match ty {
            Type::None => Ok(Value::None),
            _ if all.get(name).is_some_and(|info| info.document().is_some()) => leaf(self, name, ty),
            Type::Tensor(tensor) if tensor.storage.dtype().is_some() => {
                let info = all.get(name);
                let info = info.ok_or_else(|| mismatch(format!("{} has no tensor `{name}`", self.path.display())))?;
                self.check(&format!("tensor `{name}`"), info, tensor)?;
                leaf(self, name, ty)
            }
            Type::Record(record) => (record.slots.iter().enumerate())
                .map(|(index, slot)| self.assemble(all, &dotted(name, record.key(index)), &slot.ty, leaf))
                .collect(),
            Type::List(..) if all.contains_key(name) && length_in(all, name) == 0 => {
                Err(mismatch(format!("`{name}` in {} is not a `{ty}`", self.path.display())))
            }
            Type::List(element, length) => {
                let length = length.as_constant().map_or_else(|| length_in(all, name), |length| length as usize);
                (0..length).map(|index| self.assemble(all, &dotted(name, index), element, leaf)).collect()
            }
            _ => Err(no_tensor(name, ty)),
        }
    }

    /// The part of a document that is called `name`, unless it is not a `ty`.
    fn admit(&mut self, name: &str, data: Data, ty: &Type) -> Outcome<Value> {
        let (path, what) =
            (self.path.display(), if name.is_empty() { "the value".to_owned() } else { format!("`{name}`") });
        match (data, ty) {
            (Data::None, Type::None) => Ok(Value::None),
            (Data::Vocabulary(entries), _) if is_tokenizer(ty) => {
                let unfit = |reason| Failure::new(Code::UnreadableFile, format!("cannot read {path}: {reason}"));
                Ok(Value::from_iter([Value::Foreign(Arc::new(Tokenizer::of_gguf(entries).map_err(unfit)?))]))
            }
            (Data::Text(text), Type::Tensor(ty)) if *ty.storage.base() == Storage::String => Ok(Value::Text(text)),
            (Data::Tensor(tensor), Type::Tensor(ty)) => {
                self.check(&what, &TensorInfo::new(Ok(tensor.dtype()), tensor.shape().to_vec()), ty)?;
                Ok(tensor.into())
            }
            (Data::Parts(parts), Type::Record(record)) if parts.len() == record.slots.len() => {
                let part = |(index, part)| self.admit(&dotted(name, record.key(index)), part, &record.slots[index].ty);
                parts.into_iter().enumerate().map(part).collect()
            }
            (Data::Parts(parts), Type::List(element, length)) => {
                self.require_length(&what, parts.len(), length, ty)?;
                parts
                    .into_iter()
                    .enumerate()
                    .map(|(index, part)| self.admit(&dotted(name, index), part, element))
                    .collect()
            }
            (Data::Lines(lines), Type::List(_, length)) if is_strings(ty) => {
                self.require_length(&what, lines.len(), length, ty)?;
                Ok(lines.into_iter().map(Value::Text).collect())
            }
            _ => Err(mismatch(format!("{what} in {path} is not a `{ty}`"))),
        }
    }

    fn require_length(&mut self, what: &str, found: usize, length: &Dim, ty: &Type) -> Outcome<()> {
        match self.expected(length, found) == found {
            true => Ok(()),
            false => Err(mismatch(format!(
                "{what} in {} has {found} elements, but `{ty}` was expected",
                self.path.display()
            ))),
        }
    }

    /// What `dim` has to be. A named size is the first that was `found` for it.
    fn expected(&mut self, dim: &Dim, found: usize) -> usize {
        match dim.as_constant() {
            Some(constant) => constant as usize,
            None if dim.vars().iter().all(|var| var.name.is_some()) => *self.sizes.entry(dim.clone()).or_insert(found),
            None => found,
        }
    }

    fn check(&mut self, what: &str, info: &TensorInfo, ty: &TensorType) -> Outcome<()> {
        let path = self.path.display();
        let wrong = |detail: String| {
            let found =
                spelled_type(info.dtype.as_ref().map_or_else(String::as_str, |dtype| dtype.name()), &info.shape);
            Err(mismatch(format!("{what} in {path} is `{found}`, but `{ty}` was expected{detail}")))
        };
        let dims: Vec<&Dim> = ty.shape.0.iter().filter_map(Extent::as_dim).collect();
        let run = ty.shape.run().map(|(position, _)| position);
        let extra = info.shape.len().checked_sub(dims.len()).filter(|&extra| extra == 0 || run.is_some());
        let Some(extra) = extra.filter(|_| info.dtype.as_ref().ok() == ty.storage.dtype().as_ref()) else {
            return wrong(String::new());
        };
        for (position, dim) in dims.into_iter().enumerate() {
            let size = info.shape[if run.is_some_and(|run| position >= run) { position + extra } else { position }];
            let expected = self.expected(dim, size);
            if expected != size {
                return wrong(dim.as_constant().map_or(format!(", where `{dim}` is {expected}"), |_| String::new()));
            }
        }
        Ok(())
    }
}

fn changed(path: &Path) -> Failure {
    mismatch(format!("{} has changed since this was checked", path.display()))
}

fn mismatch(message: String) -> Failure {
    Failure::new(Code::CheckpointMismatch, message)
}

pub(crate) fn unreadable(error: cg_formats::Error) -> Failure {
    Failure::new(Code::UnreadableFile, error.to_string())
}

fn no_tensor(name: &str, ty: &Type) -> Failure {
    Failure::new(Code::Unsupported, format!("`{name}` is a `{ty}`, but a checkpoint holds only tensors"))
}
