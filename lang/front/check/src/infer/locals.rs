//! The values of an item's local bindings. Its [`Resolution`] says which binding a name refers to.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, OnceLock};

use cg_resolve::{BindingId, BindingKind, Resolution};
use cg_source::{Code, Name, Span, TokenSpan};
use cg_syntax::ast::Ident;
use cg_types::{Storage, Type};
use rustc_hash::FxHashMap;

use super::{Checker, Value};
use crate::interface::Subject;

#[derive(Clone, Default)]
pub(super) struct Locals {
    pub resolution: Arc<Resolution>,
    /// The locals in scope, innermost last.
    stack: Vec<Local>,
    /// The position in `stack` of each binding that is in scope, by its index.
    positions: Vec<Option<u32>>,
    /// The positions of the names that come from outside the text: from a caller, a contract or an earlier statement.
    provided: FxHashMap<Name, usize>,
    /// The references to names that start with `_`, each with its token.
    underscored: OnceLock<BTreeSet<(Name, u32)>>,
    /// Storage variables, which are types and so have a namespace of their own.
    pub storages: FxHashMap<Name, Storage>,
    /// Schema variables, and `Self`.
    pub schemas: FxHashMap<Name, Type>,
    /// Generics whose bounds had errors.
    pub broken_types: Vec<Name>,
}

#[derive(Clone)]
pub(super) struct Local {
    pub name: Name,
    pub value: Value,
    pub declared: Span,
    /// For a `var`, the type that it was declared with.
    pub var_type: Option<Type>,
    /// For a `var` in an operator's body, the depth of the block in which it may take another type.
    pub retypes_at: Option<usize>,
    pub used: bool,
    /// `None` if it was provided.
    binding: Option<BindingId>,
}

impl Locals {
    pub fn new(resolution: Arc<Resolution>) -> Locals {
        Locals { positions: vec![None; resolution.bindings.len()], resolution, ..Locals::default() }
    }

    /// The same locals, found by their names alone.
    pub fn by_name(&self) -> Locals {
        let provided = self.stack.iter().enumerate().map(|(position, local)| (local.name.clone(), position)).collect();
        Locals {
            provided,
            resolution: Arc::default(),
            positions: Vec::new(),
            underscored: OnceLock::new(),
            ..self.clone()
        }
    }

    /// Locals that are found by name, for a text that has this resolution.
    pub fn around(&self, resolution: Arc<Resolution>) -> Locals {
        Locals { positions: vec![None; resolution.bindings.len()], resolution, ..self.clone() }
    }

    /// The position of the local that the `name` at `span` refers to.
    pub fn find(&self, name: &str, span: TokenSpan) -> Option<usize> {
        let bound = self.resolution.binding_at(span).and_then(|id| self.positions[id.index()]);
        bound.map(|position| position as usize).max(self.provided.get(name).copied())
    }

    pub fn named(&self, name: &str, span: TokenSpan) -> Option<&Local> {
        self.find(name, span).map(|position| &self.stack[position])
    }

    pub fn carried_values(&self, carried: &[usize]) -> Vec<Value> {
        carried.iter().map(|&position| self.stack[position].value.clone()).collect()
    }

    pub fn carried_types(&self, carried: &[usize]) -> Vec<Type> {
        carried.iter().filter_map(|&position| self.stack[position].var_type.clone()).collect()
    }

    /// Gives a value to a name that the text uses without declaring it.
    pub fn provide(&mut self, name: Name, value: Value, declared: Span, var_type: Option<Type>) {
        self.push(Local { name, value, declared, var_type, retypes_at: None, used: true, binding: None });
    }

    /// Gives a value to the binding that `ident` declares.
    pub fn bind(&mut self, ident: &Ident, value: Value, declared: Span) -> &mut Local {
        let (name, binding) = (ident.name.clone(), self.resolution.binding_at(ident.span));
        self.push(Local { name, value, declared, var_type: None, retypes_at: None, used: true, binding })
    }

    fn push(&mut self, local: Local) -> &mut Local {
        match local.binding {
            Some(id) => self.positions[id.index()] = Some(self.stack.len() as u32),
            None => _ = self.provided.insert(local.name.clone(), self.stack.len()),
        }
        self.stack.push_mut(local)
    }

    /// Drops all but the first `count` locals, and returns the dropped ones that were never used.
    fn truncate(&mut self, count: usize) -> Vec<Local> {
        let unbind = |local: &Local| match local.binding {
            Some(id) => self.positions[id.index()] = None,
            None => _ = self.provided.remove(&local.name),
        };
        self.stack.drain(count..).inspect(unbind).filter(|local| !local.used).collect()
    }

    /// Whether a `_` can be put before an unused name with no other edit, and without capturing another name.
    fn can_underscore(&self, local: &Local) -> bool {
        let Some(binding) = local.binding.map(|id| &self.resolution[id]) else { return false };
        let underscored = self.underscored.get_or_init(|| {
            let references = self.resolution.references.iter().filter(|it| it.name.starts_with('_'));
            references.map(|it| (it.name.clone(), it.span.start)).collect()
        });
        let (renamed, TokenSpan { start, end }) = (Name::from(format!("_{}", local.name)), binding.visible);
        let next_use = underscored.range((renamed.clone(), start)..).next();
        binding.kind == BindingKind::Let && next_use.is_none_or(|(name, at)| *name != renamed || *at >= end)
    }
}

/// Locals are addressed by position, outermost first. A slice cannot add or remove any.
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
    /// Binds a port or a name in a pattern. With `var_type`, it is a `var`.
    pub(super) fn bind_name(&mut self, ident: &Ident, value: Value, var_type: Option<Type>) {
        self.note_binding(ident, &value);
        self.note_elements(ident.span, &value);
        let local = self.locals.bind(ident, value, self.cx.span_of(self.cx.shown(ident.span)));
        (local.var_type, local.used) = (var_type, !self.cx.is_written_here() || ident.name.starts_with('_'));
    }

    /// Binds a dim, which counts as used by the type that declares it.
    pub(super) fn bind_dim(&mut self, ident: &Ident, value: Value) {
        if self.cx.dialect.notes_dim_names() {
            self.note_binding(ident, &value);
        }
        self.locals.bind(ident, value, self.cx.span_of(self.cx.shown(ident.span)));
    }

    fn note_binding(&mut self, ident: &Ident, value: &Value) {
        let resolution = &self.locals.resolution;
        self.cx.note(ident.span, || {
            let visible = resolution.binding_at(ident.span).map(|id| resolution[id].visible).unwrap_or_default();
            (Some(value.ty.clone()), Subject::Binding { name: ident.name.clone(), visible })
        });
    }

    /// Runs `check`, then drops the locals that it bound and reports the unused ones.
    pub(super) fn scoped<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.locals.stack.len();
        let result = check(self);
        for local in self.locals.truncate(mark) {
            // Code that failed to check may have used it.
            if !self.cx.diagnostics.has_failed() {
                let message = format!("`{}` is never used", local.name);
                let hint = self.cx.diagnostic(Code::UnusedName, local.declared.tokens, message);
                let hint = hint.help("a name that starts with `_` may go unused");
                let has_fix = self.locals.can_underscore(&local);
                self.cx.diagnostics.warn(if has_fix { hint.surround(local.declared, "_", "") } else { hint });
            }
        }
        result
    }
}
