//! The IR's dims and its checks, in terms of the net's own sizes.

use cg_ir::Check;
use cg_source::{Code, Diagnostic};
use cg_types::{Condition, DType, Dim, Relation, Var};
use rustc_hash::FxHashMap;

use super::{Tracer, Value};
use crate::net::Wire;

impl Tracer<'_> {
    /// Puts the inputs of a node in for the variables that they stand for.
    fn substitution(&self, vars: &[Var], inputs: &[Value]) -> Option<impl Fn(&Dim) -> Dim + use<>> {
        let product = |input: &Value| Some(self.net.dims(input.wire()?)?.iter().product::<Dim>());
        let values: FxHashMap<Var, Dim> =
            vars.iter().cloned().zip(inputs.iter().map(product).collect::<Option<Vec<_>>>()?).collect();
        Some(move |dim: &Dim| dim.substitute(&mut |var| values.get(var).cloned()))
    }

    pub(super) fn size(&self, dim: &Dim, inputs: &[Value]) -> Option<Wire> {
        let (net, vars) = (self.net, dim.vars());
        let Some(substitute) = self.substitution(&vars, inputs) else {
            if inputs.iter().all(|input| input.wire().is_some()) {
                net.refuse("this cannot be exported: the rank of a tensor in it is unknown");
            }
            return None;
        };
        Some(net.substituted(dim, &substitute))
    }

    /// A check becomes a guard, unless it is proved, or would make every run fail.
    pub(super) fn check(&self, check: &Check, inputs: &[Value]) -> Option<()> {
        let net = self.net;
        match check {
            Check::Holds { condition, code, message } => {
                let substitute = self.substitution(&condition.vars(), inputs)?;
                let (left, right) = (substitute(&condition.left), substitute(&condition.right));
                let message = condition.explain(message, |dim| substitute(dim));
                if net.is_unconditional() && net.decide(&left, condition.relation, &right) == Some(false) {
                    net.report(Diagnostic::new(*code, net.site().span, &message));
                }
                if left.fault().or(right.fault()).is_none() {
                    net.require(Condition::new(left, condition.relation, right), &message);
                } else {
                    let side = |dim| net.substituted(dim, &substitute);
                    net.guard(&message, || {
                        net.compare(side(&condition.left), condition.relation, side(&condition.right))
                    });
                }
            }
            Check::Shape { run, wanted } => {
                let (mut shape, expected) = (net.shape(inputs[0].wire()?), net.dims(inputs[1].wire()?)?);
                if let Some((run, extra)) = run.zip(shape.len().checked_sub(expected.len())) {
                    shape.drain(run..run + extra);
                }
                let stated = || shape.iter().zip(&expected).filter(|(_, expected)| expected.as_constant() != Some(-1));
                let differs = |(size, expected)| net.decide(size, Relation::Eq, expected) == Some(false);
                if shape.len() != expected.len() || stated().any(differs) {
                    let message = format!("expected `{wanted}`, which this can never be");
                    match net.is_unconditional() {
                        true => net.report(Diagnostic::new(Code::ShapeMismatch, net.site().span, message)),
                        false => net.guard(&message, || net.integer(DType::Bool, 0)),
                    }
                    return None;
                }
                net.require_equal(stated(), &format!("expected `{wanted}`"));
            }
            Check::Fits => {
                let (value, dtype) = (net.dim(inputs[0].wire()?), inputs[1].wire()?.dtype);
                let (low, high) = dtype.int_range().or((dtype == DType::F16).then_some((-65504, 65504)))?;
                for (relation, bound) in [(Relation::Ge, low), (Relation::Le, high)] {
                    if let Some(bound) = i64::try_from(bound).ok().filter(|&it| it != i64::MIN && it != i64::MAX) {
                        let condition = Condition::new(value.clone(), relation, Dim::from(bound));
                        net.require(condition, &format!("{value} does not fit in `{dtype}`"));
                    }
                }
            }
            Check::Steady => {
                let (before, after) = (net.dims(inputs[0].wire()?)?, net.dims(inputs[1].wire()?)?);
                net.require_equal(
                    before.iter().zip(&after),
                    "a gradient cannot pass through a loop whose shapes change",
                );
            }
        }
        Some(())
    }
}
