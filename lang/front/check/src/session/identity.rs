//! A schema or a storage is known by its item. One that is entered again unchanged keeps its id, and so its values.

use std::collections::BTreeSet;

use cg_source::{Diagnostic, ItemId, Location, Name};
use cg_syntax::{Token, TokenKind};
use cg_types::{Storage, Type};

use super::Session;
use crate::analysis::NameKind;
use crate::db::Db;
use crate::interface::Interface;
use crate::names::{Kind, mentions};

/// A schema's or a storage's tokens, less those that only lay it out: line ends, and the commas that may replace them.
fn wording(tokens: &[Token]) -> Vec<Token> {
    let tokens: Vec<&Token> = tokens.iter().filter(|token| token.kind != TokenKind::Newline).collect();
    let (mut kept, mut depth) = (Vec::new(), 0);
    for (index, token) in tokens.iter().enumerate() {
        let next = tokens.get(index + 1).map(|next| next.kind);
        let is_trailing = matches!(next, Some(TokenKind::CloseParen | TokenKind::CloseBracket));
        match token.kind {
            TokenKind::OpenParen | TokenKind::OpenBracket => depth += 1,
            TokenKind::CloseParen | TokenKind::CloseBracket => depth -= 1,
            TokenKind::Comma | TokenKind::Semicolon if depth == 0 || is_trailing => continue,
            _ => {}
        }
        kept.push(Token::clone(token));
    }
    kept
}

impl Session {
    /// The id of the accepted type that these tokens declare again, which is then taken out of the scope.
    pub(super) fn continue_type(&mut self, tokens: &[Token]) -> Option<ItemId> {
        cg_syntax::key(tokens).0.filter(|keyword| matches!(keyword, TokenKind::Schema | TokenKind::Storage))?;
        let item = *self.types.get(&wording(tokens)).filter(|item| !self.trial.items.contains(item))?;
        self.replace(&[item]);
        self.trial.continued.push((item, self.analysis().layout(item).clone()));
        Some(item)
    }

    pub(super) fn remember_types(&mut self, definitions: &[ItemId]) {
        let analysis = self.workspace.analysis();
        let types = definitions.iter().filter(|&&item| analysis.kind(item) == Kind::Type);
        self.types.extend(types.map(|&item| (wording(&analysis.layout(item).raw.tokens), item)));
    }

    /// The types among `replaced` that have changed, each with the bindings that it leaves behind.
    pub(super) fn outdated_by(&self, replaced: &[ItemId]) -> Vec<(Name, Vec<Name>)> {
        let analysis = self.analysis();
        let is_changed = |item: &&ItemId| analysis.kind(**item) == Kind::Type && self.is_replaced(**item);
        let mut outdated: Vec<(Name, Vec<Name>)> = (replaced.iter().filter(is_changed))
            .filter_map(|&item| Some((analysis.declared_name(item)?.name, Vec::new())))
            .collect();
        for member in if outdated.is_empty() { Vec::new() } else { analysis.members(self.file) } {
            let NameKind::TopLevel { ty, .. } = &member.kind else { continue };
            let changed = self.changed_types(ty);
            let holders = outdated.iter_mut().filter(|(name, _)| changed.contains(name));
            holders.for_each(|(_, holders)| holders.push(member.name.clone()));
        }
        outdated.retain(|(_, holders)| !holders.is_empty());
        outdated
    }

    /// The diagnostics of `item`. An error about a value from before its type changed says so.
    pub(super) fn explained_diagnostics(&self, item: ItemId) -> Vec<Diagnostic<Location>> {
        let analysis = self.analysis();
        let mut diagnostics = analysis.item_diagnostics(item);
        for error in diagnostics.iter_mut().filter(|it| it.is_error()) {
            let explanation = mentions(&analysis.db, analysis.db.item(item)).reads.iter().find_map(|name| {
                let export = analysis.top_level_binding(self.file, name, item)?;
                let mut changed = self.changed_types(&export.ty).into_iter();
                let ty = changed.find(|ty| error.message.contains(ty.as_str()) || error.at.text() == name.as_str())?;
                Some(format!("`{ty}` has changed since `{name}` was made; make `{name}` again"))
            });
            if explanation.is_some() {
                (error.help, error.fix) = (explanation, None);
            }
        }
        diagnostics
    }

    fn is_replaced(&self, item: ItemId) -> bool {
        self.analysis().file_of(item) == self.file && !self.scope().positions.contains_key(&item)
    }

    /// The schemas and storages in `ty` that are no longer what they were when it was made.
    fn changed_types(&self, ty: &Type) -> BTreeSet<Name> {
        let mut changed = BTreeSet::new();
        ty.walk(&mut |part| {
            if let Some(schema) = part.schema() {
                // An imported schema keeps its id when it is edited, and so does one whose dims change.
                let is_edited = || match self.analysis().interface(schema.item) {
                    Interface::Schema(now) => now.generics.is_empty() && !schema.is_tangent && now.output != *part,
                    _ => true,
                };
                changed.extend((self.is_replaced(schema.item) || is_edited()).then(|| schema.name.clone()));
            }
            let mut storage = part.as_tensor().map(|tensor| tensor.storage.element());
            while let Some(Storage::Declared(declared)) = storage {
                changed.extend(self.is_replaced(declared.item).then(|| declared.name.clone()));
                storage = Some(&declared.parent);
            }
        });
        changed
    }
}
