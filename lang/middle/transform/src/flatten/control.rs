//! Branches and loops.

use cg_ir::{BinaryOp, Block, Node, Primitive};
use cg_types::{Condition, DType, Dim, Relation, Type};

use super::form::{Form, Passage};
use super::{List, Tracer, Value};
use crate::net::{Until, Wire};

/// The most steps that are unrolled to keep sizes fixed.
const UNROLLED: i64 = 256;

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

    /// It is unrolled only if that keeps a list out of the core, or sizes fixed where the target wants them so.
    pub(super) fn counted_loop(&mut self, node: &Node, body: &Block, mut inputs: Vec<Value>) -> Option<Vec<Value>> {
        let (net, mut carried) = (self.net, inputs.split_off(3));
        let [start, stop, stride] =
            [0, 1, 2].map(|at| inputs[at].wire().map_or_else(|| net.unknown(), |it| net.dim(it)));
        let count = (-(&start - stop).floor_div(&stride)).maximum(&Dim::from(0));
        let arguments = |step: &Dim, carried: Vec<Value>| {
            [Value::Tensor(net.scalar(&(&start + &stride * step)))].into_iter().chain(carried).collect()
        };
        let steps = count.as_constant();
        if !steps.is_some_and(|steps| steps <= 1 || walks_list(self, node, body, steps as usize)) {
            let mark = net.mark();
            let looped = self.repetition(body, carried.clone(), |this, step, carried| {
                net.assume(Condition::new(step.clone(), Relation::Lt, count.clone()));
                (this.block(body, arguments(step, carried)), Until::Count(count.clone()))
            });
            if !(net.target.prefers_fixed_sizes()
                && steps.is_some_and(|it| it <= UNROLLED)
                && net.has_changing_sizes(mark))
            {
                return looped;
            }
            net.abandon(mark);
        }
        for step in 0..steps? {
            carried = self.block(body, arguments(&Dim::from(step), carried));
        }
        Some(carried)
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
        // A list that starts empty, as what a gradient keeps does, has a fixed size only if the steps can be counted.
        let net = self.net;
        let is_empty_list = |(value, &parameter): (&Value, _)| matches!((value, self.function.type_of(parameter)), (Value::Parts(parts), Type::List(..)) if parts.is_empty());
        if net.target.prefers_fixed_sizes() && initial.iter().zip(&body.parameters).any(is_empty_list) {
            let (mark, mut carried, mut again) = (net.mark(), initial.clone(), first);
            for _ in 0..UNROLLED {
                match net.item(again) {
                    Some(0.0) => return Some(carried),
                    Some(_) => carried = self.block(body, carried),
                    None => break,
                }
                again = test(self, &carried);
            }
            net.abandon(mark);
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
                let carried = net.within(body.block, || self.parts(&form, body.carried.clone()));
                let (next, until) = net.within(body.block, || step(self, &body.step, carried.clone()));
                let next = Value::from_iter(next);
                match self.join(&form, &self.form(&next)) {
                    Some(wider) if wider != form && !self.is_spent() => {
                        form = wider;
                        None
                    }
                    joined => Some(joined.filter(|_| !self.is_spent()).map(|_| (body, carried, next, until))),
                }
            });
            if let Some(settled) = attempt {
                let (body, carried, next, until) = settled?;
                let count = if let Until::Count(count) = &until { Some(count.clone()) } else { None };
                let wires = net.within(body.block, || self.wires(&next, &form, Passage::Block));
                let last = net.repeat(&body, until, &self.wires(&initial, &form, Passage::Block), &wires);
                let (last, step) = (Value::from_iter(self.parts(&form, last)), [&Value::from_iter(carried), &next]);
                let Value::Parts(last) =
                    count.map_or(last.clone(), |count| self.counted(&last, &initial, step, &count))
                else {
                    unreachable!("a block's results are parts")
                };
                return Some(last.to_vec());
            }
        }
    }

    /// `last`, with a formula for the length of each list that every one of `count` steps makes longer by as much.
    fn counted(&self, last: &Value, first: &Value, [before, after]: [&Value; 2], count: &Dim) -> Value {
        let length = |list: &Value| Some(self.net.dim(self.length(list)?));
        match [last, first, before, after] {
            [Value::Parts(last), Value::Parts(first), Value::Parts(before), Value::Parts(after)] => (0..last.len())
                .map(|at| self.counted(&last[at], &first[at], [&before[at], &after[at]], count))
                .collect(),
            [Value::List(list), ..]
                if let [Some(first), Some(before), Some(after)] = [first, before, after].map(length)
                    && let Some(growth) = (after - before).as_constant() =>
            {
                let length = self.net.scalar(&(first + count * &Dim::from(growth)));
                Value::List(List { length, element: list.element.clone(), columns: list.columns.clone() }.into())
            }
            // A gradient counts the steps, to go back through them.
            [Value::Tensor(_), Value::Tensor(first), Value::Tensor(before), Value::Tensor(after)]
                if (first.dtype, first.rank, self.net.item(*first)) == (DType::I64, 0, Some(0.0))
                    && self.net.target.prefers_fixed_sizes()
                    && let Some(terms) = self.net.made_by(*after, Primitive::Binary(BinaryOp::Add))
                    && (terms[0], self.net.item(terms[1])) == (*before, Some(1.0)) =>
            {
                Value::Tensor(self.net.scalar(count))
            }
            _ => last.clone(),
        }
    }
}
