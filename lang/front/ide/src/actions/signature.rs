//! Writes a graph's inferred output and requirements into its header.

use std::collections::BTreeMap;
use std::ops::Range;

use cg_check::{Analysis, FileId, NameKind, Requirement};
use cg_source::{ItemId, Name, Span};
use cg_syntax::TokenKind;
use cg_types::{SchemaName, Storage, Type, TypeArgument};

use super::{Action, insertion};
use crate::headers::{headers, touches};
use crate::path::{spelling, words};

pub(super) fn write_out(analysis: &Analysis, item: ItemId, lines: &Range<usize>) -> Option<Action> {
    // Nothing is inferred for a contract's graph, and an impl's graph takes its header from the contract.
    let header = headers(analysis, item).pop().filter(|header| header.signature.member.is_none())?;
    let span = cg_source::TokenSpan { start: 0, end: header.written.body.as_ref()?.span.start + 1 };
    if !touches(&analysis.locate(Span { item, tokens: span }).range, lines) {
        return None;
    }
    let output = header
        .unwritten_output()
        .and_then(|(offset, ty)| Some((offset, format!(" -> {}", as_output(analysis, analysis.file_of(item), ty)?))));
    let requirements = header.unwritten_requirements(|it| matches!(it, Requirement::Holds(_)));
    let edits: Vec<_> = output.into_iter().chain(requirements).map(|(offset, text)| insertion(offset, text)).collect();
    (!edits.is_empty()).then(|| Action { title: "Write out the inferred signature".to_owned(), resolves: None, edits })
}

/// `ty` as `file` must write it after `->`, if it can.
fn as_output(analysis: &Analysis, file: FileId, ty: &Type) -> Option<String> {
    // There, `(y: f32)` names a plain output.
    if matches!(ty, Type::Record(it) if it.schema.is_none() && it.slots.len() == 1 && it.slots[0].name.is_some()) {
        return None;
    }
    spelled_type(analysis, file, ty)
}

/// `ty` as `file` must write it, if it can.
pub(super) fn spelled_type(analysis: &Analysis, file: FileId, ty: &Type) -> Option<String> {
    let mut declared = Declarations::default();
    declared.ty(ty)?;
    let mut text = ty.to_string();
    let words = words(&text);
    for (index, (token, range)) in words.iter().enumerate().rev() {
        let is_slot = words.get(index + 1).is_some_and(|(next, _)| next.kind == TokenKind::Colon);
        let home = declared.0.get(&token.name()).filter(|_| !is_slot).map(|&item| analysis.file_of(item));
        if let Some(home) = home.filter(|&home| home != file && home != analysis.prelude()) {
            let is_import =
                |kind: &NameKind| matches!(kind, NameKind::Item(it) if analysis.imported(*it) == Some(home));
            let import = analysis.members(file).into_iter().find(|member| is_import(&member.kind))?;
            text.insert_str(range.start, &format!("{}.", spelling(&import.name)));
        }
    }
    Some(text)
}

/// The item behind each name in a printed type. A method returns `None` if the printed type would not parse back to it.
#[derive(Default)]
struct Declarations(BTreeMap<Name, ItemId>);

impl Declarations {
    fn ty(&mut self, ty: &Type) -> Option<()> {
        match ty {
            Type::Tensor(tensor) => self.storage(&tensor.storage),
            Type::List(element, _) => self.ty(element),
            Type::Record(record) => match &record.schema {
                Some(schema) => self.schema(schema),
                None => record.slots.iter().try_for_each(|slot| self.ty(&slot.ty)),
            },
            Type::Abstract(schema) => schema.var.name.as_ref().map(drop),
            Type::None => Some(()),
            Type::Graph(_) | Type::Error => None,
        }
    }

    fn schema(&mut self, schema: &SchemaName) -> Option<()> {
        self.add(&schema.name, schema.item)?;
        schema.arguments.iter().try_for_each(|argument| match argument {
            TypeArgument::Dim(_) => Some(()),
            TypeArgument::Storage(storage) => self.storage(storage),
            TypeArgument::Type(ty) => self.ty(ty),
        })
    }

    fn storage(&mut self, storage: &Storage) -> Option<()> {
        match storage {
            Storage::Declared(declared) => self.add(&declared.name, declared.item),
            Storage::Var(var, _) => var.name.as_ref().map(drop),
            Storage::Wide(..) => None,
            _ => Some(()),
        }
    }

    fn add(&mut self, name: &Name, item: ItemId) -> Option<()> {
        (*self.0.entry(name.clone()).or_insert(item) == item).then_some(())
    }
}
