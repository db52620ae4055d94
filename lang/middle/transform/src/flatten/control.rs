//! Branches and loops.

use cg_ir::{Block, Node};
use cg_types::{DType, Dim, Type};

use super::form::{Form, Passage};
use super::{Tracer, Value};
use crate::net::{Until, Wire};

/// Whether a value is, or holds, a list that is taken apart and has at least `length` elements.
fn holds_list(value: &Value, ty: &Type, length: usize) -> bool {
    match (value, ty) {
        (Value::Parts(parts), Type::List(element, _)) => {
            parts.len() >= length || parts.first().is_some_and(|first| holds_list(first, element, length))
        }
        (Value::Parts(parts), Type::Record(record)) => {
            parts.iter().zip(&record.slots).any(|(part, slot)| holds_list(part, &slot.ty, length))
        }
        _ => false,
    }
}

/// Whether a loop of this many steps may walk a list that is taken apart, as one over a model's layers does.
fn walks_list(tracer: &Tracer, node: &Node, body: &Block, steps: usize) -> bool {
    let reads = |node: &Node| {
        node.inputs
            .iter()
            .any(|&input| holds_list(&tracer.values[input.0 as usize], tracer.function.type_of(input), steps))
    };
    let mut found = reads(node);
    body.walk(&mut |node| found = found || reads(node));
    found
}

impl Tracer<'_> {
    fn condition(&self, value: &Value) -> Wire {
        value.wire().unwrap_or_else(|| self.net.stand_in(DType::Bool, Vec::new()))
    }

    fn parts(&self, form: &Form, wires: Vec<Wire>) -> Vec<Value> {
        let Value::Parts(parts) = self.value(form, Passage::Block, &mut wires.into_iter()) else {
            unreachable!("a block's results are parts")
        };
        parts.to_vec()
    }

    pub(super) fn branch(&mut self, node: &Node, arms: [&Block; 2], condition: &Value) -> Option<Vec<Value>> {
        let (net, condition) = (self.net, self.condition(condition));
        if let Some(truth) = net.item(condition).filter(|_| !node.nofold) {
            return Some(self.block(arms[usize::from(truth == 0.0)], Vec::new()));
        }
        let arms = arms.map(|arm| {
            let (block, function) = (net.block(), self.function);
            let results = net.within(block, || self.block(arm, Vec::new()));
            let types =
                arm.results.iter().zip(&node.outputs).map(|(&a, &b)| (function.type_of(a), function.type_of(b)));
            (block, results.into_iter().zip(types).map(|(it, (own, wanted))| it.standing_for(own, wanted)).collect())
        });
        let form = self.join(&self.form(&arms[0].1), &self.form(&arms[1].1))?;
        let arms =
            arms.map(|(block, results)| (block, net.within(block, || self.wires(&results, &form, Passage::Block))));
        Some(self.parts(&form, net.branch(condition, arms, self.layouts(&form, Passage::Block))))
    }

    /// It is unrolled only if that keeps a list out of the core.
    pub(super) fn counted_loop(&mut self, node: &Node, body: &Block, mut inputs: Vec<Value>) -> Option<Vec<Value>> {
        let (net, mut carried) = (self.net, inputs.split_off(3));
        let [start, stop, stride] =
            [0, 1, 2].map(|at| inputs[at].wire().map_or_else(|| net.unknown(), |it| net.dim(it)));
        let count = (-(&start - stop).floor_div(&stride)).maximum(&Dim::from(0));
        let arguments = |step: &Dim, carried: Vec<Value>| {
            [Value::Tensor(net.scalar(&(&start + &stride * step)))].into_iter().chain(carried).collect()
        };
        if let Some(steps) = count.as_constant()
            && (steps <= 1 || walks_list(self, node, body, steps as usize))
        {
            for step in 0..steps {
                carried = self.block(body, arguments(&Dim::from(step), carried));
            }
            return Some(carried);
        }
        self.repetition(body, carried, |this, step, carried| {
            (this.block(body, arguments(step, carried)), Until::Count(count.clone()))
        })
    }

    /// The core tests at the end of a step, so the condition is also written before the loop.
    pub(super) fn conditional_loop(
        &mut self,
        condition: &Block,
        body: &Block,
        initial: Vec<Value>,
    ) -> Option<Vec<Value>> {
        let test = |this: &mut Self, carried: &[Value]| {
            let results = this.block(condition, carried.to_vec());
            this.condition(&results[0])
        };
        let first = test(self, &initial);
        if self.net.item(first) == Some(0.0) {
            return Some(initial);
        }
        self.repetition(body, initial, |this, _, carried| {
            let next = this.block(body, carried);
            let again = test(this, &next);
            (next, Until::False { first, again })
        })
    }

    /// Traces a step anew until the form of what the loop carries covers what the step gives.
    fn repetition(
        &mut self,
        block: &Block,
        initial: Vec<Value>,
        step: impl Fn(&mut Self, &Dim, Vec<Value>) -> (Vec<Value>, Until),
    ) -> Option<Vec<Value>> {
        let net = self.net;
        // A tensor that the body gives anew is all but sure to change, which spares an attempt.
        let parameters = &block.parameters[block.parameters.len() - initial.len()..];
        let guess = |(value, (parameter, result))| match self.form(value) {
            form if parameter == result => form,
            form => self.varying(&form),
        };
        let mut form = Form::Parts(initial.iter().zip(parameters.iter().zip(&block.results)).map(guess).collect());
        let initial = Value::from_iter(initial);
        loop {
            let attempt = net.tentatively(|| {
                let body = net.body(&self.layouts(&form, Passage::Block));
                let (next, until) = net.within(body.block, || {
                    let carried = self.parts(&form, body.carried.clone());
                    step(self, &body.step, carried)
                });
                let next = Value::from_iter(next);
                match self.join(&form, &self.form(&next)) {
                    Some(wider) if wider != form && !self.is_spent() => {
                        form = wider;
                        None
                    }
                    joined => Some(joined.filter(|_| !self.is_spent()).map(|_| (body, next, until))),
                }
            });
            if let Some(settled) = attempt {
                let (body, next, until) = settled?;
                let next = net.within(body.block, || self.wires(&next, &form, Passage::Block));
                let last = net.repeat(&body, until, &self.wires(&initial, &form, Passage::Block), &next);
                return Some(self.parts(&form, last));
            }
        }
    }
}
