//! The names that are bound inside an item.

use std::ops::{Deref, DerefMut};

use cg_source::{Code, Name, Span, TokenSpan};
use cg_syntax::ast::{Ident, ItemKind};
use cg_types::{Storage, Type};
use rustc_hash::FxHashMap;

use super::{Checker, Value};
use crate::interface::Subject;

pub(super) struct Locals {
    stack: Vec<Local>,
    /// The innermost position in `stack` of each name.
    positions: FxHashMap<Name, usize>,
    /// Storage variables, which are types and so have a namespace of their own.
    pub storages: FxHashMap<Name, Storage>,
    /// Schema variables, and `Self`.
    pub schemas: FxHashMap<Name, Type>,
    /// Generics whose bounds have been reported.
    pub broken_types: Vec<Name>,
    /// The token at which the innermost scope ends.
    scope_end: u32,
}

pub(super) struct Local {
    pub name: Name,
    pub value: Value,
    pub declared: Span,
    /// For a `var`, the type that it was declared with.
    pub var_type: Option<Type>,
    /// For a `var` in an operator's body, the depth of the block in which it may take another type.
    pub retypes_at: Option<usize>,
    pub used: bool,
    /// The position of the binding that it hides.
    shadows: Option<usize>,
}

impl Default for Locals {
    fn default() -> Self {
        Locals {
            stack: Vec::new(),
            positions: FxHashMap::default(),
            storages: FxHashMap::default(),
            schemas: FxHashMap::default(),
            broken_types: Vec::new(),
            scope_end: u32::MAX,
        }
    }
}

impl Locals {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// Binds a name that the user did not write here, and so need not use.
    pub fn push(&mut self, name: Name, value: Value, declared: Span, var_type: Option<Type>) {
        let shadows = self.positions.insert(name.clone(), self.stack.len());
        self.stack.push(Local { name, value, declared, var_type, retypes_at: None, used: true, shadows });
    }

    pub fn named(&self, name: &str) -> Option<&Local> {
        self.find(name).map(|position| &self.stack[position])
    }

    pub fn carried_values(&self, carried: &[usize]) -> Vec<Value> {
        carried.iter().map(|&position| self.stack[position].value.clone()).collect()
    }

    pub fn carried_types(&self, carried: &[usize]) -> Vec<Type> {
        carried.iter().filter_map(|&position| self.stack[position].var_type.clone()).collect()
    }

    /// Unbinds all but the first `count` names, and gives those of them that were never used, in order.
    fn end_scope(&mut self, count: usize) -> Vec<Local> {
        let mut unused = Vec::new();
        for local in self.stack.drain(count..).rev() {
            match local.shadows {
                Some(position) => self.positions.insert(local.name.clone(), position),
                None => self.positions.remove(&local.name),
            };
            if !local.used {
                unused.push(local);
            }
        }
        unused.reverse();
        unused
    }
}

/// Locals are addressed by position, outermost first. Only [`Locals::push`] and the end of a scope change which exist.
impl Deref for Locals {
    type Target = [Local];

    fn deref(&self) -> &[Local] {
        &self.stack
    }
}

impl DerefMut for Locals {
    fn deref_mut(&mut self) -> &mut [Local] {
        &mut self.stack
    }
}

impl Checker<'_> {
    /// Binds a name that the user wrote, for use from the token `from` to the end of the scope.
    pub(super) fn bind_name(&mut self, ident: &Ident, value: Value, var_type: Option<Type>, from: u32) {
        let visible = TokenSpan { start: from, end: self.locals.scope_end };
        self.cx.note(ident.span, || (Some(value.ty.clone()), Subject::Binding { name: ident.name.clone(), visible }));
        self.note_elements(ident.span, &value);
        let (declared, needs_use) = (self.cx.span_of(self.cx.shown(ident.span)), self.cx.is_written_here());
        self.locals.push(ident.name.clone(), value, declared, var_type);
        if let Some(local) = self.locals.stack.last_mut() {
            local.used = !needs_use || ident.name.starts_with('_');
        }
    }

    /// Binds the name of a dim, which has done its job by standing in a type.
    pub(super) fn bind_dim(&mut self, ident: &Ident, value: Value) {
        let visible = TokenSpan { start: ident.span.end, end: self.locals.scope_end };
        if self.cx.dialect.notes_dim_names() {
            self.cx
                .note(ident.span, || (Some(value.ty.clone()), Subject::Binding { name: ident.name.clone(), visible }));
        }
        self.locals.push(ident.name.clone(), value, self.cx.span_of(self.cx.shown(ident.span)), None);
    }

    /// Runs `check` in a scope that ends with `span`.
    pub(super) fn scoped<T>(&mut self, span: TokenSpan, check: impl FnOnce(&mut Self) -> T) -> T {
        let (mark, outer_end) = (self.locals.stack.len(), std::mem::replace(&mut self.locals.scope_end, span.end));
        let result = check(self);
        self.locals.scope_end = outer_end;
        for local in self.locals.end_scope(mark) {
            // What failed to check may have used it.
            if !self.cx.diagnostics.has_failed() {
                let message = format!("`{}` is never used", local.name);
                let hint = self.cx.diagnostic(Code::UnusedName, local.declared.tokens, message);
                let hint = hint.help("a name that starts with `_` may go unused");
                self.cx.diagnostics.warn(if self.is_renamed_alone(&local) {
                    hint.surround(local.declared, "_", "")
                } else {
                    hint
                });
            }
        }
        result
    }

    /// Whether a `_` before an unused name is all that has to change. Callers name a port, and assignments a `var`.
    fn is_renamed_alone(&self, local: &Local) -> bool {
        let syntax = self.home().syntax(self.db);
        let is_port = match &syntax.parsed().item.kind {
            ItemKind::Graph(graph) => graph.body.as_ref().is_none_or(|body| !body.span.contains(local.declared.tokens)),
            _ => false,
        };
        let renamed = Name::from(format!("_{}", local.name));
        let is_taken = self.locals.find(&renamed).is_some() || self.find_binding(&renamed).is_some();
        !is_port && !is_taken && local.var_type.is_none()
    }
}
