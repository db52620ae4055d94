//! What a type rule can see and do: make values and nodes, constrain sizes, and report. It cannot see syntax or scopes.
//!
//! The state is in four parts: [`Constraints`], [`Emitter`], [`Diagnostics`] and [`Dialect`]. The methods of
//! [`Context`] are the operations that need several of them.

mod cite;
mod constraints;
mod diagnostics;
mod dialect;
mod emit;
mod emitter;

mod literal;
mod mismatch;
mod overflow;
mod parts;
pub(crate) mod propagate;
mod require;
mod unknown;

use std::sync::Arc;

use cg_ir::{Global, ValueId};
use cg_source::{Code, Diagnostic, ItemId, Name, Span, TokenSpan};
use cg_syntax::TokenKind;
use cg_types::{Facts, Substitution, Type, Var};
pub(crate) use constraints::{Assumptions, Constraints, Reachability};
pub(crate) use diagnostics::{Diagnostics, Reported};
pub(crate) use dialect::{Dialect, Text};
pub(crate) use emitter::{Emitter, Goal, Origin};
pub(crate) use literal::{MAX_TRACKED, fits};
pub(crate) use mismatch::{is_foreign, only_rounds};
pub(crate) use require::{cite_requirement, unmet};
use rustc_hash::FxHashMap;
pub(crate) use unknown::has_wildcard;

use crate::interface::{Note, RequirementOrigin, Subject};
pub(crate) use crate::value::{Known, Number, Operand, Test, Value, forget};
pub(crate) use crate::wording::{counted, listed};

pub(crate) type Inferred<T = Value> = Result<T, Reported>;

/// All that a context asks about other items.
pub(crate) trait Items {
    /// The top-level binding that `statement` gives `name`.
    fn export(&self, statement: ItemId, name: &Name) -> Option<Global>;

    /// Where one of a graph's requirements comes from.
    fn requirement_origin(&self, graph: ItemId, index: usize) -> Option<RequirementOrigin>;

    fn tokens(&self, item: ItemId) -> &[cg_syntax::Token];
}

pub(crate) struct Context<'db> {
    items: Box<dyn Items + 'db>,
    item: ItemId,
    pub own_tokens: &'db [cg_syntax::Token],
    /// The expression being checked. Nodes and diagnostics are placed here.
    pub here: TokenSpan,
    /// The operation that the user wrote here, for messages: `mean` even while its body's `sum` is checked.
    pub operation: Name,
    /// In an instance of a generic graph, what its schema and storage variables are bound to.
    pub type_args: Substitution,
    pub constraints: Constraints,
    pub emitter: Emitter,
    pub diagnostics: Diagnostics,
    pub dialect: Dialect,
    /// The latest comparison: its result, and its two operands. An `assert` of that result shows them.
    pub comparison: Option<[ValueId; 3]>,
    /// The arithmetic behind each variable that may have overflowed `i64`.
    unchecked: FxHashMap<Var, overflow::Operation>,
    /// The known elements of small tensors, which ONNX's operators propagate.
    constants: FxHashMap<ValueId, Arc<[propagate::Entry]>>,
}

/// What a context has learnt from the statements so far.
#[derive(Clone)]
pub(crate) struct Memory {
    constraints: Constraints,
    emitter: Emitter,
    dialect: Dialect,
    unchecked: FxHashMap<Var, overflow::Operation>,
    constants: FxHashMap<ValueId, Arc<[propagate::Entry]>>,
}

impl<'db> Context<'db> {
    /// Only an item that `has_callers` can leave requirements to them.
    pub fn new(
        items: impl Items + 'db,
        item: ItemId,
        own_tokens: &'db [cg_syntax::Token],
        has_callers: bool,
        goal: Goal,
    ) -> Self {
        Context {
            items: Box::new(items),
            item,
            own_tokens,
            here: TokenSpan::default(),
            operation: Name::default(),
            type_args: Substitution::default(),
            constraints: Constraints::new(item, has_callers),
            emitter: Emitter::new(goal),
            diagnostics: Diagnostics::default(),
            dialect: Dialect::default(),
            comparison: None,
            unchecked: FxHashMap::default(),
            constants: FxHashMap::default(),
        }
    }

    pub fn memory(&self) -> Memory {
        Memory {
            constraints: self.constraints.clone(),
            emitter: self.emitter.clone(),
            dialect: self.dialect.clone(),
            unchecked: self.unchecked.clone(),
            constants: self.constants.clone(),
        }
    }

    pub fn recall(&mut self, memory: Memory) {
        let Context { constraints, emitter, dialect, unchecked, constants, .. } = self;
        Memory {
            constraints: *constraints,
            emitter: *emitter,
            dialect: *dialect,
            unchecked: *unchecked,
            constants: *constants,
        } = memory;
    }

    fn tokens(&self, Span { item, tokens: span }: Span) -> &[cg_syntax::Token] {
        let all = if item == self.item { self.own_tokens } else { self.items.tokens(item) };
        all.get(span.start as usize..span.end as usize).unwrap_or_default()
    }

    pub fn facts(&self) -> &Facts {
        self.constraints.facts()
    }

    /// The span of the expression being checked.
    pub fn span(&self) -> Span {
        self.span_of(self.here)
    }

    pub fn span_of(&self, span: TokenSpan) -> Span {
        Span { item: self.item, tokens: span }
    }

    /// Where a span of the text being checked is shown: at the user's call, if the text is another item's.
    pub fn shown(&self, span: TokenSpan) -> TokenSpan {
        if self.is_written_here() { span } else { self.here }
    }

    /// Runs `check` with [`Context::here`] at `span`.
    pub fn at<T>(&mut self, span: TokenSpan, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.here, span);
        let result = check(self);
        self.here = outer;
        result
    }

    /// Whether the user wrote the operation being checked, so that a fix may edit it and a warning is fair.
    pub fn is_written_here(&self) -> bool {
        self.dialect.is_own_text()
    }

    /// Whether the user has asked that the operation being checked is not folded.
    pub fn is_under_nofold(&self) -> bool {
        self.emitter.nofold && self.is_written_here()
    }

    /// Names the operation for messages, unless it is part of one that the user wrote.
    pub fn name_operation(&mut self, operation: &str) {
        if self.is_written_here() {
            self.operation = operation.into();
        }
    }

    /// Whether the subscript that ends the expression at `span` has a token of this kind.
    pub fn spells(&self, span: TokenSpan, kind: TokenKind) -> bool {
        let mut backwards = self.tokens(self.span_of(span)).iter().rev().map(|token| token.kind);
        backwards.next() == Some(TokenKind::CloseBracket)
            && backwards.take_while(|&it| it != TokenKind::OpenBracket).any(|it| it == kind)
    }

    pub fn diagnostic(&self, code: Code, span: TokenSpan, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, self.span_of(span), message)
    }

    /// Starts a diagnostic about the expression being checked.
    pub fn problem(&self, code: Code, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(code, self.here, message)
    }

    pub fn report(&mut self, diagnostic: Diagnostic) -> Reported {
        self.diagnostics.report(diagnostic)
    }

    pub fn fail<T>(&mut self, diagnostic: Diagnostic) -> Inferred<T> {
        Err(self.report(diagnostic))
    }

    /// Fails with a plain message about the expression being checked.
    pub fn error<T>(&mut self, code: Code, message: impl Into<String>) -> Inferred<T> {
        self.fail(self.problem(code, message))
    }

    pub fn error_at<T>(&mut self, code: Code, span: TokenSpan, message: impl Into<String>) -> Inferred<T> {
        self.fail(self.diagnostic(code, span, message))
    }

    /// Fails because of a mistake that was reported elsewhere.
    pub fn give_up<T>(&mut self) -> Inferred<T> {
        Err(self.diagnostics.fail_quietly())
    }

    pub fn unsupported<T>(&mut self, span: TokenSpan, what: &str) -> Inferred<T> {
        self.error_at(Code::Unsupported, span, format!("this version of cg does not support {what}"))
    }

    /// Tells an editor what is at `span`, if the user wrote it.
    pub fn note(&mut self, span: TokenSpan, note: impl FnOnce() -> (Option<Type>, Subject)) {
        if self.is_written_here() {
            self.diagnostics.note(|| {
                let (ty, subject) = note();
                Note { span, ty, subject }
            });
        }
    }
}
