//! Checking a type against the tensors in a file's header. A dotted name there is a path of slots.

use std::collections::BTreeMap;

use cg_source::{Code, Diagnostic, Span};
use cg_types::{Dim, Extent, Relation, Shape, TensorInfo, TensorType, Type, dotted, length_in};

use super::bind::{Binder, align};
use super::{Checker, Inferred, Value, is_foreign, near_name};

pub(super) type Tensors = BTreeMap<String, TensorInfo>;

/// A tensor that a type asks for.
struct Wanted {
    key: String,
    ty: Type,
    declared: Option<Span>,
}

/// The most faults that one diagnostic spells out.
const SHOWN: usize = 4;

impl Checker<'_> {
    /// Decides the variables in `ty` from the tensors under `key`.
    pub(super) fn bind_from_file(&self, binder: &mut Binder<'_>, ty: &Type, key: &str, tensors: &Tensors) {
        let decider = Value::error(self.cx.here);
        match ty {
            _ if let Some(document) = tensors.get(key).and_then(TensorInfo::document) => {
                document.ty(Some(ty)).iter().for_each(|found| self.bind_from_document(binder, ty, found));
            }
            Type::Record(record) => {
                for (index, slot) in record.slots.iter().enumerate() {
                    self.bind_from_file(binder, &slot.ty, &dotted(key, record.key(index)), tensors);
                }
            }
            Type::List(element, length) => {
                binder.size(length, &Dim::from(length_in(tensors, key) as i64), &decider);
                self.bind_from_file(binder, element, &dotted(key, 0), tensors);
            }
            _ => {
                let Some(mut found) = tensors.get(key).and_then(TensorInfo::ty) else { return };
                // A file holds a memref or a vector as the tensor in it.
                if let Some(container) = ty.as_tensor().and_then(|tensor| tensor.storage.container()) {
                    found = found.map_storages(&|element| container.of(element.clone()));
                }
                binder.types(ty, &found, &decider);
            }
        }
    }

    /// Checks that each tensor of `ty` is under `key`. All the faults go in one diagnostic.
    pub(super) fn check_against_file(
        &mut self,
        ty: &Type,
        key: &str,
        declared: Option<Span>,
        tensors: &Tensors,
        file: &str,
    ) -> Inferred<()> {
        let mut wanted = Vec::new();
        self.wanted_tensors(Wanted { key: key.to_owned(), ty: ty.clone(), declared }, tensors, &mut wanted);
        let faults: Vec<(&Wanted, String)> =
            wanted.iter().filter_map(|it| Some((it, self.fault(it, tensors, file)?))).collect();
        let Some((first, message)) = faults.first() else { return Ok(()) };
        let more = match faults.len() - 1 {
            0 => String::new(),
            1 => ", and 1 more tensor does not fit".to_owned(),
            count => format!(", and {count} more tensors do not fit"),
        };
        let mut problem = self.cx.problem(Code::CheckpointMismatch, format!("{message}{more}"));
        for (index, (tensor, fault)) in faults.iter().enumerate() {
            let at = tensor.declared.unwrap_or(problem.at);
            if problem.labels.len() < SHOWN && problem.labels.iter().all(|label| label.at != at) {
                problem = problem
                    .label(at, if index == 0 { format!("expected as `{}` here", tensor.ty) } else { fault.clone() });
            }
        }
        self.cx.fail(advise(problem, first, &wanted, tensors))
    }

    fn wanted_tensors(&self, whole: Wanted, tensors: &Tensors, into: &mut Vec<Wanted>) {
        match &whole.ty {
            _ if tensors.get(&whole.key).is_some_and(|info| info.document().is_some()) => into.push(whole),
            Type::List(..) if tensors.contains_key(&whole.key) && length_in(tensors, &whole.key) == 0 => {
                into.push(whole)
            }
            Type::Record(record) => {
                for (index, slot) in record.slots.iter().enumerate() {
                    let declared = self.slot_span(record, index).or(whole.declared);
                    let part = Wanted { key: dotted(&whole.key, record.key(index)), ty: slot.ty.clone(), declared };
                    self.wanted_tensors(part, tensors, into);
                }
            }
            Type::List(element, length) => {
                // One missing element is enough to show, however long the list claims to be.
                let present = length_in(tensors, &whole.key);
                for index in 0..length.as_constant().map_or(present, |length| (length as usize).min(present + 1)) {
                    let part =
                        Wanted { key: dotted(&whole.key, index), ty: Type::clone(element), declared: whole.declared };
                    self.wanted_tensors(part, tensors, into);
                }
            }
            Type::None => {}
            _ => into.push(whole),
        }
    }

    fn fault(&self, wanted: &Wanted, tensors: &Tensors, file: &str) -> Option<String> {
        let (key, ty) = (&wanted.key, &wanted.ty);
        let Some(info) = tensors.get(key) else { return Some(format!("{file} has no tensor `{key}`")) };
        let subject = if key.is_empty() { file.to_owned() } else { format!("`{key}` in {file}") };
        match (&info.dtype, ty.as_tensor()) {
            _ if let Some(document) = info.document() => match document.ty(Some(ty)) {
                Ok(found) => {
                    self.first_misfit(ty, &found).map(|_| format!("{subject} is `{found}`, but `{ty}` is expected"))
                }
                Err(reason) => Some(format!("cannot load {subject}: {reason}")),
            },
            (Err(name), _) => Some(format!("{subject} has the element type {name}, which cg does not have")),
            (_, Some(tensor)) if is_foreign(&tensor.storage) => {
                Some(format!("{subject} cannot be read as `{ty}`, which has no kernels here"))
            }
            (Ok(dtype), Some(tensor))
                if tensor.storage.dtype() == Some(*dtype) && self.has_shape(tensor, &info.shape) =>
            {
                None
            }
            _ => Some(format!("{subject} is `{}`, but `{ty}` is expected", info.ty()?)),
        }
    }

    fn has_shape(&self, tensor: &TensorType, sizes: &[usize]) -> bool {
        let actual = Shape::fixed(sizes);
        align(&tensor.shape, &actual).is_some_and(|alignment| {
            alignment.run.is_none_or(|(run, _)| run.is_wildcard())
                && alignment
                    .sizes
                    .iter()
                    .all(|(_, wanted, size)| wanted.is_wildcard() || self.cx.proves(wanted, Relation::Eq, size))
        })
    }
}

fn advise(problem: Diagnostic, fault: &Wanted, wanted: &[Wanted], tensors: &Tensors) -> Diagnostic {
    let sizes = |ty: &Type| ty.as_tensor().map(|tensor| tensor.shape.0.clone());
    let Some(info) = tensors.get(&fault.key) else {
        let spare = tensors.keys().filter(|name| wanted.iter().all(|it| it.key != **name));
        return match near_name(&fault.key, spare) {
            Some(near) => problem.help(format!("there is `{near}`, which nothing reads")),
            None => problem.help("`cg schema FILE` lists the tensors in a file"),
        };
    };
    let (found, expected): (Vec<Extent>, _) =
        (Shape::fixed(&info.shape).0.to_vec(), sizes(&fault.ty).unwrap_or_default());
    match &info.dtype {
        Err(name) if name.starts_with("Python objects") => {
            problem.help("in NumPy, save strings with `.astype(str)`, and numbers with `.astype(float)`")
        }
        Ok(dtype) if found == *expected && fault.ty.as_tensor().is_some() => problem.help(format!(
            "nothing converts silently: save it in the expected type, or load it as `{dtype}` and then `cast` it"
        )),
        _ if found.len() == 2 && found.iter().rev().eq(&expected) => {
            problem.help("it is stored transposed: declare it so, and `transpose` it where it is used")
        }
        _ => problem.help("`cg schema FILE` prints a schema that loads a file"),
    }
}
