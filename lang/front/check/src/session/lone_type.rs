//! A type by itself, as `cg type` and `:info` take one. It is read as a port's, where every kind of type may stand and a
//! new name is a dim.

use std::sync::Arc;

use cg_mlir::TypeInfo;
use cg_source::{Code, Diagnostic, ItemId, Location, Source, Span};
use cg_syntax::ast::{ItemKind, TypeExpr, TypeKind};

use super::Session;
use crate::interface::Subject;

const BEFORE: &str = "graph `a lone type`(`its port`: ";
const AFTER: &str = "\n) {}";

impl Session {
    /// Describes the type that is all of `text`, among the session's names. Errors point into `text`.
    pub fn describe_type(&mut self, text: &str) -> Result<TypeInfo, Vec<Diagnostic<Location>>> {
        let source = |text| Source::new("<type>", text);
        let proposal = self.propose(source(format!("{BEFORE}{text}{AFTER}")));
        let written = proposal.items.first().and_then(|&item| Some((item, self.written_type(item, text)?)));
        let (is_whole, info) = (written.is_some(), written.and_then(|(item, written)| self.info(item, written)));
        self.withdraw();

        let alone = Arc::new(source(text.to_owned()));
        let inside = |offset: usize| offset.saturating_sub(BEFORE.len()).min(text.len());
        let relocate = |at: Location| match at.source.path == alone.path {
            true => Location { source: alone.clone(), range: inside(at.range.start)..inside(at.range.end) },
            false => at,
        };
        // No call has to decide the variables, so `f32[2 * N]` is a type here.
        let errors = proposal.diagnostics.into_iter().filter(|it| it.is_error() && it.code != Code::UnboundVariable);
        let mut errors: Vec<_> = errors.map(|error| error.map(relocate)).collect();
        let is_malformed = !is_whole || errors.first().map_or(info.is_none(), |first| first.code == Code::SyntaxError);
        let whole = Location { source: alone.clone(), range: 0..text.len() };
        if (is_malformed || !errors.is_empty())
            && let Ok(spelled) = cg_mlir::parse(text)
        {
            let problem = Diagnostic::new(Code::InvalidType, whole, "this is a type only in MLIR's spelling");
            errors = vec![problem.help(format!("put it in quotes: `mlir{:?}`", spelled.to_string()))];
        } else if is_malformed {
            // A syntax error's own words would be about the graph around the type.
            let at = errors.first().map_or(whole, |first| first.at.clone());
            let problem = Diagnostic::new(Code::SyntaxError, at, "this is not a type");
            errors = vec![problem.help("types are written as `f32[B, 3]`, `(f32, i64)` or `mlir\"tensor<?x3xf32>\"`")];
        }
        info.filter(|_| errors.is_empty()).ok_or(errors)
    }

    /// The port's type as written, if that is all of `text`.
    fn written_type(&self, item: ItemId, text: &str) -> Option<&TypeExpr> {
        let ItemKind::Graph(graph) = &self.analysis().tree(item).kind else { return None };
        let written = graph.ports.first()?.ty.as_ref()?;
        let end = self.analysis().locate(Span { item, tokens: written.span }).range.end;
        let mut rest = text.get(end.checked_sub(BEFORE.len())?..)?.lines().map(str::trim);
        rest.all(|line| line.is_empty() || line.starts_with('#')).then_some(written)
    }

    fn info(&self, item: ItemId, written: &TypeExpr) -> Option<TypeInfo> {
        let mut notes = self.analysis().notes(item).iter().filter(|note| note.span == written.span);
        let ty = notes.find(|note| note.subject == Subject::Expression)?.ty.as_ref()?;
        Some(TypeInfo::of(ty, if let TypeKind::Mlir(text) = &written.kind { Some(text) } else { None }))
    }
}
