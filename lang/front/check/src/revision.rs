//! Checks an edit of one `let` in a long graph, without parsing or checking the other statements again.
//!
//! The graph as it was before, the *base*, is checked once more, and that check is kept as it stood at the `let`. Each
//! edit resumes it for the new statement alone. That decides the whole graph in two cases:
//!
//! - The statement gives what the old one did. The rest is then checked as before, and had no diagnostics.
//! - It fails. Whatever reads it fails in silence, which changes nothing if the rest added nothing to the signature.
//!
//! Anything else, and any question about the graph but its interface and diagnostics, takes a whole check.

use std::sync::Arc;

use cg_resolve::Resolution;
use cg_source::{Diagnostic, TokenSpan, limits};
use cg_syntax::ast::{self, Exit, ItemKind, Node, Pattern, Statement, StatementKind};
use cg_syntax::{Token, TokenKind, parse_statement};

use crate::db::{self, Db, Item};
use crate::infer::{Effect, Goal, Paused, check_with_pause};
use crate::interface::Interface;
use crate::names;
use crate::syntax::Syntax;

/// A graph with fewer statements is checked whole in well under a millisecond.
const LONG: usize = 64;
/// What these do depends on other statements or on files.
const DERIVATIVES: [&str; 3] = ["grad", "vjp", "jvp"];
const FILES: [&str; 3] = ["load", "save", "exists"];

#[derive(Clone)]
pub(crate) struct Base {
    pub syntax: Arc<Syntax>,
    /// The statement that has changed since.
    old: TokenSpan,
}

impl PartialEq for Base {
    fn eq(&self, other: &Base) -> bool {
        Arc::ptr_eq(&self.syntax, &other.syntax) && self.old == other.old
    }
}

#[derive(PartialEq)]
pub(crate) struct Revised {
    pub interface: Interface,
    pub diagnostics: Vec<Diagnostic>,
}

struct Baseline {
    interface: Interface,
    paused: Paused,
    effect: Effect,
    /// Whether the interface is the same if the statement fails.
    bears_failure: bool,
}

impl Base {
    /// The base of an item that is about to get these tokens: the one that it has, or else its present version.
    pub fn after_edit(db: &dyn Db, item: Item, tokens: &[Token]) -> Option<Base> {
        let covers = |base: &Base| base.statement(tokens).is_some() && base.matches_around(tokens);
        if let Some(base) = item.base(db).as_ref().filter(|base| covers(base)) {
            return Some(base.clone());
        }
        let syntax = item.syntax(db);
        // A version that nobody has checked is not worth checking now.
        (db.goal() == Goal::Types && (syntax.is_parsed() || item.base(db).is_some())).then_some(())?;
        let statements = &long_graph(syntax)?.1.statements;
        let first = syntax.tokens.iter().zip(tokens).take_while(|(old, new)| old == new).count() as u32;
        let old = statements[..statements.len() - 1].get(statements.partition_point(|it| it.span.end < first))?.span;
        let is_clean =
            || revised(db, item).map_or_else(|| &db::checked(db, item).diagnostics, |it| &it.diagnostics).is_empty();
        Some(Base { syntax: syntax.clone(), old }).filter(|base| covers(base) && is_clean())
    }

    fn matches_around(&self, tokens: &[Token]) -> bool {
        let (before, after) =
            (&self.syntax.tokens[..self.old.start as usize], &self.syntax.tokens[self.old.end as usize..]);
        tokens.starts_with(before) && tokens.ends_with(after)
    }

    /// What stands in the place of the old statement, if both are a plain `let` of one name.
    fn statement(&self, tokens: &[Token]) -> Option<Statement> {
        let end = (self.old.end as usize + tokens.len()).checked_sub(self.syntax.tokens.len())?;
        let spans = [(&*self.syntax.tokens, self.old), (tokens, TokenSpan { end: end as u32, ..self.old })];
        let [old, new] = spans.map(|(tokens, span)| plain_let(tokens, span));
        old.zip(new).filter(|((old, _), (new, _))| old == new).map(|(_, (_, statement))| statement)
    }
}

fn long_graph(syntax: &Syntax) -> Option<(&ast::Graph, &ast::Block)> {
    let cg_syntax::Parsed { item, diagnostics } = syntax.parsed();
    let ItemKind::Graph(graph) = &item.kind else { return None };
    let body = graph.body.as_ref().filter(|body| body.statements.len() >= LONG)?;
    let is_plain = item.attributes.is_empty()
        && !syntax.resolution().exits_from(body.span).any(|exit| exit == Exit::Return)
        && !DERIVATIVES.iter().any(|&name| syntax.mentions().calls.contains(name));
    (is_plain && diagnostics.is_empty()).then_some((graph, body))
}

/// It is short enough to nest as it likes, names no file, and has no block.
fn plain_let(tokens: &[Token], span: TokenSpan) -> Option<(ast::Ident, Statement)> {
    let own = tokens.get(span.start as usize..span.end as usize).filter(|own| own.len() < limits::NESTING)?;
    (!own.iter().any(|token| matches!(token.kind, TokenKind::String | TokenKind::OpenBrace))).then_some(())?;
    let statement = parse_statement(tokens, span).filter(|it| it.attributes.is_empty())?;
    let StatementKind::Let { mutable: false, pattern: Pattern::Name(name), ty: None, .. } = &statement.kind else {
        return None;
    };
    Some((name.clone(), statement))
}

/// The item's base, if neither statement names anything in the module. The item then depends on what its base does.
pub(crate) fn confined_base(db: &dyn Db, item: Item) -> Option<&Base> {
    item.base(db).as_ref().filter(|_| is_confined(db, item))
}

#[salsa::tracked(returns(copy))]
fn is_confined(db: &dyn Db, item: Item) -> bool {
    let scope = names::scope(db, item.module(db));
    let is_inside = |name: &cg_source::Name| {
        !scope.names.contains_key(name) && ![DERIVATIVES, FILES].as_flattened().contains(&&**name)
    };
    item.base(db).as_ref().is_some_and(|base| {
        [&base.syntax, item.syntax(db)].into_iter().all(|syntax| {
            let resolution = base.statement(&syntax.tokens).map(|it| Resolution::of(Node::Statement(&it)));
            resolution.is_some_and(|it| it.references.iter().all(|reference| is_inside(&reference.name)))
        })
    })
}

/// What a whole check would give, if that follows from the edited statement.
pub(crate) fn revised(db: &dyn Db, item: Item) -> Option<&Revised> {
    confined_base(db, item).and_then(|_| check_statement(db, item).as_ref())
}

#[salsa::tracked]
fn check_statement(db: &dyn Db, item: Item) -> Option<Revised> {
    let (Baseline { interface, paused, effect, bears_failure }, tokens) =
        (baseline(db, item).as_ref()?, &item.syntax(db).tokens);
    let (new, mut diagnostics) = paused.resume(db, item, tokens, &item.base(db).as_ref()?.statement(tokens)?)?;
    diagnostics.sort_by_key(|diagnostic| diagnostic.at.tokens.start);
    let is_decided = if new.has_failed() { *bears_failure } else { new.serves_for(effect) };
    is_decided.then(|| Revised { interface: interface.clone(), diagnostics })
}

/// It reads nothing of the item's present syntax, so it outlasts the edits of one statement.
#[salsa::tracked(no_eq)]
fn baseline(db: &dyn Db, item: Item) -> Option<Baseline> {
    let Base { syntax, old } = item.base(db).as_ref()?;
    let (interface, paused, is_settled) = check_with_pause(db, item, syntax, old.start)?;
    let (effect, _) = paused.resume(db, item, &syntax.tokens, &plain_let(&syntax.tokens, *old)?.1)?;
    // A block may assume what a failed condition or range no longer says.
    let has_blocks = syntax.tokens[old.end as usize..].iter().any(|token| token.kind == TokenKind::OpenBrace);
    let bears_failure = is_settled && !has_blocks && long_graph(syntax)?.0.output.is_some();
    Some(Baseline { interface, paused, effect, bears_failure })
}
