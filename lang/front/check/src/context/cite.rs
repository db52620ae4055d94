//! Labels that show a value's type, and where its size or its storage came from.

use cg_source::{Diagnostic, Span};
use cg_types::{Dim, Extent, Type};

use super::{Context, Value};

impl Context<'_> {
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
        let Some(ir) = value.ir else { return problem };
        match self.emitter.trace_back(ir, has_it) {
            span if span == self.span_of(value.span) || span == problem.at => problem,
            span => add_label(problem, span, format!("{what} comes from here")),
        }
    }
}

fn add_label(problem: Diagnostic, at: Span, message: String) -> Diagnostic {
    let repeated = problem.labels.iter().any(|label| label.at == at && label.message == message);
    if repeated { problem } else { problem.label(at, message) }
}
