//! Where a size or a storage came from. Nothing is tracked ahead: an error walks back through the IR to find out.

use cg_ir::{Op, Primitive, ValueId};
use cg_source::{Diagnostic, Span};
use cg_types::{Dim, Extent, Type};
use smallvec::SmallVec;

use super::{Checker, Value};

#[derive(Clone)]
pub(super) struct Origin {
    span: Span,
    /// The values that it may have its sizes and storage from.
    sources: SmallVec<[ValueId; 4]>,
    /// A literal takes its storage from its neighbour, which is then the better source.
    is_literal: bool,
}

impl Origin {
    pub fn at(span: Span) -> Origin {
        Origin { span, sources: SmallVec::new(), is_literal: false }
    }

    pub fn of_node(op: &Op, inputs: &[ValueId], span: Span) -> Origin {
        let data = match op {
            Op::Primitive(Primitive::Reshape | Primitive::Broadcast | Primitive::Pad | Primitive::Update(_)) => 1,
            Op::Primitive(Primitive::Random(_) | Primitive::Iota) | Op::Dim(_) => 0,
            _ => inputs.len(),
        };
        Origin { span, sources: inputs.iter().take(data).copied().collect(), is_literal: matches!(op, Op::Constant(_)) }
    }
}

impl Checker<'_> {
    /// Says that `value` has its type from a declaration, and from nothing before it.
    pub(super) fn declared_at(&mut self, value: &Value, span: Span) {
        if let Some(ir) = value.ir {
            self.builder.origins[ir.0 as usize] = Origin::at(span);
        }
    }

    /// The expression that made `value`.
    pub fn made_at(&self, value: ValueId) -> Span {
        self.builder.origins[value.0 as usize].span
    }

    /// Labels `value` with its type, and the place where its size `dim` first appeared.
    pub fn cite_size(&self, problem: Diagnostic, value: &Value, dim: &Dim) -> Diagnostic {
        let extent = Extent::Dim(dim.clone());
        let has_it = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.shape.0.contains(&extent));
        self.cite(problem, value, has_it, format!("the size {dim}"))
    }

    /// Labels `value` with its type, and the place where its storage was decided.
    pub fn cite_storage(&self, problem: Diagnostic, value: &Value) -> Diagnostic {
        let Some(storage) = value.storage() else { return self.cite_type(problem, value) };
        let has_it = |ty: &Type| ty.as_tensor().is_some_and(|tensor| tensor.storage == *storage);
        self.cite(problem, value, has_it, format!("`{storage}`"))
    }

    /// Labels `value` with its type.
    pub fn cite_type(&self, problem: Diagnostic, value: &Value) -> Diagnostic {
        add_label(problem, self.span_of(value.span), format!("this is {}", value.described()))
    }

    fn cite(&self, problem: Diagnostic, value: &Value, has_it: impl Fn(&Type) -> bool, what: String) -> Diagnostic {
        let problem = self.cite_type(problem, value);
        let Some(mut ir) = value.ir else { return problem };
        // The last operand first: a product has its last size from its right-hand side.
        let origin = |ir: ValueId| &self.builder.origins[ir.0 as usize];
        let sources = |ir| origin(ir).sources.iter().rev().filter(|&&source| has_it(self.builder.type_of(source)));
        while let Some(&source) = sources(ir).min_by_key(|&&source| origin(source).is_literal) {
            ir = source;
        }
        match origin(ir).span {
            span if span == self.span_of(value.span) || span == problem.at => problem,
            span => add_label(problem, span, format!("{what} comes from here")),
        }
    }
}

fn add_label(problem: Diagnostic, at: Span, message: String) -> Diagnostic {
    let repeated = problem.labels.iter().any(|label| label.at == at && label.message == message);
    if repeated { problem } else { problem.label(at, message) }
}
