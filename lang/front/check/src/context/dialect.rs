//! Every way in which ONNX is checked differently from cg, as a question that the rest of the checker asks.
//!
//! cg refuses what it cannot prove, since its author can state more. A model cannot be changed and states no types
//! inside, so it is refused only for what is refuted, and the rest is left to callers or to run time. The differences
//! apply in two places: in a *model*, a graph marked `@onnx`; and in an *operator*, the body of an `onnx.Op(…)` with all
//! that it calls.

use std::mem;

use cg_types::{Dim, Var};
use rustc_hash::FxHashMap;

/// Whose text is being checked.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Text {
    /// The item's own.
    #[default]
    Own,
    /// The default of a port of a graph or a schema that is not built in.
    Default,
    Prelude,
    Operators,
}

#[derive(Clone, Default)]
pub(crate) struct Dialect {
    text: Text,
    is_model: bool,
    in_operator: bool,
    /// In a model's translation for one run, the size that this run gives each dim.
    given_sizes: FxHashMap<Var, Dim>,
}

/// Where the checker is.
impl Dialect {
    /// Gives the text that it leaves.
    pub fn enter_text(&mut self, text: Text) -> Text {
        mem::replace(&mut self.text, text)
    }

    pub fn enter_model(&mut self) {
        self.is_model = true;
    }

    /// Gives the earlier setting.
    pub fn set_in_operator(&mut self, in_operator: bool) -> bool {
        mem::replace(&mut self.in_operator, in_operator)
    }

    pub(super) fn is_own_text(&self) -> bool {
        self.text == Text::Own
    }

    pub fn is_in_built_in(&self) -> bool {
        matches!(self.text, Text::Prelude | Text::Operators)
    }

    pub fn is_in_operator(&self) -> bool {
        self.in_operator
    }
}

/// Sizes and proofs.
impl Dialect {
    /// Two sizes that may be equal are required to be. In cg, different names are an error.
    pub(super) fn defers_equalities(&self) -> bool {
        self.in_operator
    }

    /// A required condition also becomes a fact in its simplified form, which later operators can prove more from.
    pub(super) fn assumes_simplified_form(&self) -> bool {
        self.in_operator
    }

    /// A bound on a dim replaces a looser one, since each layer of a model asks a little more of the input.
    pub(super) fn keeps_only_tightest_bound(&self) -> bool {
        self.in_operator
    }

    /// A size broadcasts if it turns out to be 1. In cg, it must be proved to be.
    pub fn broadcasts_at_run_time(&self) -> bool {
        self.in_operator
    }

    /// An unranked operand is given the axes that its use implies, and the rank is checked at run time.
    pub fn infers_ranks(&self) -> bool {
        self.in_operator
    }

    /// A range that ends before it starts is empty. In cg, that is an error.
    pub fn allows_empty_ranges(&self) -> bool {
        self.in_operator
    }

    /// Primitives are evaluated on small tensors, as exporters compute sizes with any operator and element type.
    pub fn propagates_constants(&self) -> bool {
        self.in_operator
    }

    /// Some operators act differently on a size of 0 or 1, and no type covers both cases. This picks the case.
    pub fn given_size(&self, var: &Var) -> Option<Dim> {
        self.given_sizes.get(var).cloned()
    }

    pub fn give_size(&mut self, var: Var, size: Dim) {
        self.given_sizes.insert(var, size);
    }
}

/// Control flow.
impl Dialect {
    /// An `if` whose outcome is known checks only that branch, as the other may not fit these types.
    pub fn skips_untaken_branch(&self) -> bool {
        self.is_in_built_in() || self.is_model && self.is_own_text()
    }

    /// Branches whose sizes or ranks differ give `?` or `..`. In cg, they must agree.
    pub fn joins_branches_loosely(&self) -> bool {
        self.in_operator || self.is_model
    }

    /// A `var` takes whatever shape its loop gives it, and one that starts as `none` then starts as zeros.
    pub fn widens_loop_vars(&self) -> bool {
        self.is_model && self.is_own_text()
    }

    /// A `var` keeps the unknown sizes of its first value until it is widened. In cg, they may change at once.
    pub fn vars_keep_unknown_sizes(&self) -> bool {
        self.is_model && !self.in_operator
    }

    /// The text of `library/onnx` may unroll loops, bind values that still adapt, retype a `var`, and read `opset`.
    pub fn is_in_template(&self) -> bool {
        self.in_operator && self.text == Text::Operators
    }
}

/// Names and messages.
impl Dialect {
    /// A translation calls the prelude's private graphs.
    pub fn sees_private_graphs(&self) -> bool {
        self.is_model
    }

    /// `onnx.Op` is an operator even if the model has a value named `onnx`.
    pub fn reserves_onnx(&self) -> bool {
        self.is_model
    }

    /// As an attribute or a `dtype`, `f32` is the storage even if the model has a value of that name.
    pub fn prefers_storage_names(&self) -> bool {
        self.is_model && self.is_own_text()
    }

    /// The result `(y = …)` is the single output `y`, since a translation declares no output type.
    pub fn unwraps_single_output(&self) -> bool {
        self.is_model
    }

    /// An unsupported operator or attribute is reported once, however many nodes have it.
    pub fn reports_gaps_once(&self) -> bool {
        self.is_model
    }

    /// A dim is noted as a binding, except in a model, where it would be taken for a value of the same name.
    pub fn notes_dim_names(&self) -> bool {
        !self.is_model
    }

    /// Equality constraints are noted, so that the translation can give equal sizes one name.
    pub(super) fn notes_equalities(&self) -> bool {
        self.is_model
    }

    /// The known elements of each binding are noted, for `cg import`.
    pub fn notes_elements(&self) -> bool {
        self.is_model && self.is_own_text()
    }
}
