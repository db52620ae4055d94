//! The IR's dims and its checks, in terms of the net's own sizes.

use cg_ir::Check;
use cg_source::{Code, Diagnostic};
use cg_types::{Condition, Dim, Relation, Var};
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
        let variable = |var: &Var| net.scalar(&substitute(&Dim::var(var.clone())));
        Some(match substitute(dim) {
            size if size.fault().is_none() => net.scalar(&size),
            _ => net.evaluate(dim, &[], &variable, &|_, _| false),
        })
    }

    /// The model has no checks, and takes what they say on trust, unless it would make every run fail.
    pub(super) fn assume(&self, check: &Check, inputs: &[Value]) -> Option<()> {
        let net = self.net;
        match check {
            Check::Holds { condition, code, message } => {
                let substitute = self.substitution(&condition.vars(), inputs)?;
                let (left, right) = (substitute(&condition.left), substitute(&condition.right));
                if net.is_unconditional() && net.decide(&left, condition.relation, &right) == Some(false) {
                    let message = condition.explain(message, |dim| substitute(dim));
                    net.report(Diagnostic::new(*code, net.site().place, message));
                }
                net.assume(Condition::new(left, condition.relation, right));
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
                    let error = Diagnostic::new(Code::ShapeMismatch, net.site().place, message);
                    return net.is_unconditional().then(|| net.report(error));
                }
                stated().for_each(|(size, expected)| {
                    net.assume(Condition::new(size.clone(), Relation::Eq, expected.clone()))
                });
            }
            Check::Fits | Check::Steady => {}
        }
        Some(())
    }
}
