//! Branches and loops. One that holds a check also carries the failure.

use cg_ir::{Block, Node, Op};
use cg_types::DType;

use super::{Operand, Printer};
use crate::stablehlo::text::{Tensor, joined};

fn has_check(node: &Node) -> bool {
    let mut found = false;
    node.op.blocks().for_each(|block| block.walk(&mut |node| found |= matches!(node.op, Op::Effect(_))));
    found
}

impl Printer<'_> {
    fn give(&mut self, results: Vec<Operand>, types: &[Tensor]) {
        let results = Vec::from_iter(results.into_iter().zip(types).map(|(result, ty)| self.retyped(result, ty)));
        self.end_with("stablehlo.return", &results);
    }

    fn arguments(&mut self, types: &[Tensor]) -> Vec<Operand> {
        let all = Vec::from_iter(types.iter().map(|ty| self.fresh(ty.clone())));
        self.line(&format!("^bb0({}):", joined(all.iter().map(|it| format!("{}: {}", it.name, it.ty)))));
        all
    }

    /// Whether an arm only computes scalars, as that of an `and` does.
    fn is_slight(&self, arm: &Block) -> bool {
        let is_scalar = |&value: &_| self.type_of(value).sizes.is_empty();
        let is_slight = |node: &Node| {
            matches!(node.op, Op::Composite { .. }) && node.inputs.iter().chain(&node.outputs).all(is_scalar)
        };
        arm.nodes.iter().all(is_slight) && arm.results.iter().all(is_scalar)
    }

    pub(super) fn branch(&mut self, node: &Node, arms: [&Block; 2]) -> Vec<Operand> {
        // A device pays more for a branch than for both of such arms.
        if !node.nofold && arms.iter().all(|arm| self.is_slight(arm)) {
            let [then, otherwise] = arms.map(|arm| {
                self.nodes(arm);
                self.operands(&arm.results)
            });
            let condition = self.operand(node.inputs[0]);
            let select = |(a, b): (Operand, Operand)| self.step("select", "", &[condition.clone(), a.clone(), b], a.ty);
            return then.into_iter().zip(otherwise).map(select).collect();
        }
        let (condition, checks, outer) = (self.operand(node.inputs[0]), has_check(node), self.failure.clone());
        let outputs = node.outputs.iter().map(|&output| self.type_of(output));
        let types = Vec::from_iter(outputs.chain(checks.then(|| Tensor::scalar(DType::I32))));
        let arm = |this: &mut Self, arm: &Block| {
            this.nodes(arm);
            let mut results = this.operands(&arm.results);
            results.extend(checks.then(|| this.failure()));
            this.give(results, &types);
            this.failure.clone_from(&outer);
        };
        let regions: &mut [&mut dyn FnMut(&mut Self)] =
            &mut [&mut |this| arm(this, arms[0]), &mut |this| arm(this, arms[1])];
        let mut results = self.operation(("if", ""), &[condition], types.clone(), regions);
        self.failure = results.pop_if(|_| checks).or(outer);
        results
    }

    /// The first parameter of a `For` is the step, and that of a `While` says whether to go on. A failure ends either.
    pub(super) fn repeat(&mut self, node: &Node, body: &Block) -> Vec<Operand> {
        let (is_counted, outer) = (matches!(node.op, Op::For { .. }), self.failure.clone());
        let mut initial = self.operands(&node.inputs);
        let limits = is_counted.then(|| Vec::from_iter(initial.drain(1..3)));
        // After a failure, a `while` may have no end.
        let checks = has_check(node) || outer.is_some() && !is_counted;
        initial.extend(checks.then(|| self.failure()));
        let parameters = body.parameters.iter().map(|&parameter| self.type_of(parameter));
        let types = Vec::from_iter(parameters.chain(checks.then(|| Tensor::scalar(DType::I32))));
        let initial = Vec::from_iter(initial.into_iter().zip(&types).map(|(value, ty)| self.retyped(value, ty)));

        let mut condition = |this: &mut Self| {
            let state = this.arguments(&types);
            let mut goes_on = match &limits {
                Some(limits) => this.compare("LT", &state[0], &limits[0]),
                // IREE crashes on a condition that is only an argument.
                None => this.step("optimization_barrier", "", &state[..1], types[0].clone()),
            };
            if let Some(failure) = state.last().filter(|_| checks) {
                let is_sound = this.is_sound(failure);
                goes_on = this.step("and", "", &[goes_on, is_sound], Tensor::scalar(DType::Bool));
            }
            this.end_with("stablehlo.return", &[goes_on]);
        };
        let mut step = |this: &mut Self| {
            let state = this.arguments(&types);
            body.parameters.iter().zip(&state).for_each(|(&parameter, value)| this.bind(parameter, value.clone()));
            this.failure = state.last().filter(|_| checks).cloned();
            this.nodes(body);
            let next =
                limits.as_ref().map(|it| this.step("add", "", &[state[0].clone(), it[1].clone()], types[0].clone()));
            let mut next = Vec::from_iter(next.into_iter().chain(this.operands(&body.results)));
            next.extend(checks.then(|| this.failure()));
            this.give(next, &types);
        };
        let mut results = self.operation(("while", ""), &initial, types.clone(), &mut [&mut condition, &mut step]);
        self.failure = results.pop_if(|_| checks).or(outer);
        results.split_off(usize::from(is_counted))
    }
}
