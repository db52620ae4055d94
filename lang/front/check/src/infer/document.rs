//! Checking a type against a file that is no checkpoint, such as a table or a picture.

use cg_source::{Code, Name};
use cg_types::{Document, Relation, Type};

use super::bind::{Binder, align};
use super::{Checker, Inferred, Value};
use crate::interface::Interface;
use crate::names::Namespace;

impl Checker<'_> {
    /// The type that `document` loads as where `hint` is expected.
    pub(super) fn document_type(&mut self, document: &Document, hint: Option<&Type>, file: &str) -> Inferred<Type> {
        // A scalar is only the element type that an operator's other operand suggests.
        let is_whole = |hint: &&Type| match hint {
            Type::Tensor(tensor) => !tensor.shape.is_scalar() || matches!(document, Document::Json(_)),
            other => matches!(other, Type::Record(_) | Type::List(..)),
        };
        let Some(hint) = hint.filter(is_whole).filter(|_| *document != Document::Tokenizer) else {
            return self.found_in(document, None, file);
        };
        let (found, open) = (self.found_in(document, Some(hint), file)?, self.open_in(hint));
        let mut binder = Binder::new(&open, false);
        self.bind_from_document(&mut binder, hint, &found);
        let ty = binder.values.ty(hint);
        self.check_against_document(&ty, &found, file).map(|()| ty)
    }

    pub(super) fn found_in(&mut self, document: &Document, wanted: Option<&Type>, file: &str) -> Inferred<Type> {
        let pretrained = || self.defined(self.db.text_module(), &Name::new_static("Pretrained"), Namespace::Types);
        match document.ty(wanted) {
            Ok(_) if *document == Document::Tokenizer => match pretrained().map(|item| self.interface(item)) {
                Some(Interface::Schema(schema)) => Ok(schema.output.clone()),
                _ => self.cx.error(Code::TypeMismatch, "a tokenizer needs `import \"std/text\"` here"),
            },
            Ok(ty) => Ok(ty),
            Err(reason) => self.cx.error(Code::CheckpointMismatch, format!("cannot load {file}: {reason}")),
        }
    }

    /// Decides the variables in `ty` from what was found for it.
    pub(super) fn bind_from_document(&self, binder: &mut Binder<'_>, ty: &Type, found: &Type) {
        let decider = Value::error(self.cx.here);
        match (ty, found) {
            (Type::Record(record), Type::Record(found)) => {
                record
                    .slots
                    .iter()
                    .zip(&found.slots)
                    .for_each(|(own, found)| self.bind_from_document(binder, &own.ty, &found.ty));
            }
            (Type::List(element, length), Type::List(found, count)) => {
                binder.size(length, count, &decider);
                self.bind_from_document(binder, element, found);
            }
            _ => _ = binder.types(ty, found, &decider),
        }
    }

    pub(super) fn check_against_document(&mut self, ty: &Type, found: &Type, file: &str) -> Inferred<()> {
        let Some((path, ty, found)) = self.first_misfit(ty, found) else { return Ok(()) };
        let subject = path.strip_prefix('.').map_or(file.to_owned(), |path| format!("`{path}` in {file}"));
        self.cx.error(Code::CheckpointMismatch, format!("{subject} is `{found}`, but `{ty}` is expected"))
    }

    /// The way to the first part that differs, and its two types. The run checks a `?` that was found.
    pub(super) fn first_misfit<'t>(&self, ty: &'t Type, found: &'t Type) -> Option<(String, &'t Type, &'t Type)> {
        let agree = |a: &cg_types::Dim, b: &cg_types::Dim| {
            a.is_wildcard() || b.is_wildcard() || self.cx.proves(a, Relation::Eq, b)
        };
        let fits = match (ty, found) {
            (Type::Record(record), Type::Record(other))
                if record.slots.len() == other.slots.len()
                    && record.slots.iter().zip(&other.slots).all(|(a, b)| a.name.is_none() || a.name == b.name) =>
            {
                return record.slots.iter().zip(&other.slots).enumerate().find_map(|(index, (own, other))| {
                    let (path, ty, found) = self.first_misfit(&own.ty, &other.ty)?;
                    Some((format!(".{}{path}", record.key(index)), ty, found))
                });
            }
            (Type::List(element, length), Type::List(other, count)) if agree(length, count) => {
                return self.first_misfit(element, other).map(|(path, ty, found)| (format!(".[…]{path}"), ty, found));
            }
            (Type::Tensor(own), Type::Tensor(other)) => {
                let sizes =
                    align(&own.shape, &other.shape).is_some_and(|it| it.sizes.iter().all(|(_, a, b)| agree(a, b)));
                sizes
                    && (own.storage.base() == &other.storage
                        || own.storage.dtype().is_some_and(|it| Some(it) == other.storage.dtype()))
            }
            _ => ty == found,
        };
        (!fits).then(|| (String::new(), ty, found))
    }
}
