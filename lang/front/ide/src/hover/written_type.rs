//! The type that is written under the cursor, as opposed to that of a value there.

use cg_check::{Interface, Note, Subject};
use cg_mlir::TypeInfo;
use cg_syntax::TokenKind;
use cg_types::{Storage, Type};

use super::{Cursor, known_type};

impl Cursor<'_> {
    /// On `mlir"…"`, a storage or an alias: all of the type that starts there, its sizes included.
    pub(super) fn written_type(&self) -> Option<TypeInfo> {
        let notes = self.notes();
        let whole =
            notes.iter().find(|note| note.subject == Subject::Expression && note.span.start == self.span.tokens.start);
        let whole = whole.and_then(|note| known_type(note));
        if self.token.kind == TokenKind::Mlir {
            return Some(TypeInfo::of(whole?, cg_syntax::string_value(&self.token.text).as_deref()));
        }
        let named = match notes.iter().find(|note| note.subject != Subject::Expression && note.span == self.span.tokens)
        {
            Some(Note { subject: Subject::Item(item), .. }) => match self.analysis.interface(*item) {
                Interface::Storage(storage) => Type::scalar(storage.clone()),
                Interface::Alias(ty) if !ty.has_error() => ty.clone(),
                _ => return None,
            },
            Some(_) => return None,
            // A slot, a port or an argument may have the name of a storage.
            None if self.neighbour(-1) == "." || self.neighbour(1) == ":" => return None,
            None if self.neighbour(1) == "=" && self.neighbour(-1) != ":" => return None,
            None => Type::scalar(Storage::named(&self.token.name())?),
        };
        Some(TypeInfo::of(whole.unwrap_or(&named), None))
    }
}
