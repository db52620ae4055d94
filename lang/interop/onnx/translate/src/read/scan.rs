//! `Scan`, as a loop that takes one row of each sequence.

use super::control::{expect_ports, given_inputs};
use super::node::Site;
use super::{Outcome, Reader};
use crate::{Attribute, Loop, Op, Operator, ValueId, proto};

#[derive(Clone, Copy)]
struct Sequence {
    value: ValueId,
    axis: i64,
    is_reversed: bool,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn scan_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let (graph, initial, scanned) = parts(&mut site, 0)?;
        let stacks = site.proto.output.len() - initial.len();
        let axes = site.take_list("scan_input_axes", scanned.len())?;
        let directions = site.take_list("scan_input_directions", scanned.len())?;
        let placements = site.take_list("scan_output_axes", stacks)?;
        let placements = placements.into_iter().zip(site.take_list("scan_output_directions", stacks)?);
        let sequences = sequences(&scanned, &axes, &directions);
        let mut results = self.scan(&site.title, &initial, &sequences, |this, given| this.scan_body(graph, given))?;

        for (stack, (axis, direction)) in results[initial.len()..].iter_mut().zip(placements) {
            if direction != 0 {
                *stack = self.compute(&site.title, "reversed", "flip({0}, axis = 0)", &[*stack])?;
            }
            if axis != 0 {
                let gap = axis.saturating_add((axis > 0).into());
                let moved = format!("squeeze(swapaxes(unsqueeze({{0}}, {gap}), 0, {gap}), 0)");
                *stack = self.compute(&site.title, "moved", &moved, &[*stack])?;
            }
        }
        self.refuse_unread(&site)?;
        self.bind_outputs(&site, &results)
    }

    /// Opset 8 scans each member of a batch, for a length of its own.
    pub(super) fn batched_scan_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let (graph, initial, scanned) = parts(&mut site, 1)?;
        let directions = site.take_list("directions", scanned.len())?;
        let all: Vec<ValueId> = initial.iter().chain(&scanned).copied().chain(site.inputs[0]).collect();
        let (title, zeros) = (&site.title, vec![0; all.len()]);
        let results = self.scan(title, &[], &sequences(&all, &zeros, &zeros), |this, member| {
            let (initial, rest) = member.split_at(initial.len());
            let (whole, length) = (&rest[..scanned.len()], rest.get(scanned.len()).copied());
            let cut = |&all: &ValueId| length.map_or(Ok(all), |it| this.compute(title, "cut", "{0}[:{1}]", &[all, it]));
            let cut: Vec<ValueId> = whole.iter().map(cut).collect::<Outcome<_>>()?;
            let sequences = sequences(&cut, &zeros, &directions);
            let mut results = this.scan(title, initial, &sequences, |this, given| this.scan_body(graph, given))?;
            if let Some(length) = length {
                for stack in &mut results[initial.len()..] {
                    *stack = this.padded(title, *stack, length, whole[0])?;
                }
            }
            Ok(results)
        })?;
        self.refuse_unread(&site)?;
        self.bind_outputs(&site, &results)
    }

    /// `stack`, which has `length` rows, with zeros for the rest of those that `model` has.
    fn padded(&mut self, title: &str, stack: ValueId, length: ValueId, model: ValueId) -> Outcome<ValueId> {
        let pads = self.compute(title, "pads", "[0, shape({0})[0] - {1}]", &[model, length])?;
        let (axes, padded) = (self.compute(title, "axes", "[0]", &[])?, self.helper("padded"));
        let attributes = vec![("mode".to_owned(), Attribute::Text("constant".to_owned()))];
        let pad = Op::Operator(Operator { name: "Pad".to_owned(), opset: 18, attributes });
        self.node(title.to_owned(), pad, [Some(stack), Some(pads), None, Some(axes)], [padded]).map(|()| padded)
    }

    /// Gives the final states and the stacks. `step` takes the states and a row of each sequence.
    fn scan(
        &mut self,
        title: &str,
        initial: &[ValueId],
        sequences: &[Sequence],
        step: impl FnOnce(&mut Self, &[ValueId]) -> Outcome<Vec<ValueId>>,
    ) -> Outcome<Vec<ValueId>> {
        let size = |sequence: &Sequence| format!("shape({{0}})[{}]", sequence.axis);
        let length = self.compute(title, "length", &size(&sequences[0]), &[sequences[0].value])?;
        for other in &sequences[1..] {
            let own = self.compute(title, "length", &size(other), &[other.value])?;
            let check = Op::Expression("assert({0} == {1}, \"the scanned inputs differ in length\")".to_owned());
            self.node(title.to_owned(), check, [Some(own), Some(length)], [])?;
        }
        let (index, states): (_, Vec<_>) =
            (self.helper("step"), initial.iter().map(|_| self.helper("state")).collect());
        let ((), body) = self.loop_body(|this| {
            let mut given = states.clone();
            for sequence in sequences {
                let position = if sequence.is_reversed { "{2} - 1 - {1}" } else { "{1}" };
                let row = format!("take({{0}}, {position}, axis = {})", sequence.axis);
                given.push(this.compute(title, "row", &row, &[sequence.value, index, length])?);
            }
            Ok(((), step(this, &given)?))
        })?;
        let outputs: Vec<ValueId> = body.results.iter().map(|_| self.helper("scanned")).collect();
        let inputs = [Some(length), None].into_iter().chain(initial.iter().copied().map(Some));
        let repeated = Op::Loop(Box::new(Loop { index, states, body, condition: None }));
        self.node(title.to_owned(), repeated, inputs, outputs.clone()).map(|()| outputs)
    }

    fn scan_body(&mut self, graph: &'a proto::Graph, given: &[ValueId]) -> Outcome<Vec<ValueId>> {
        for (input, &value) in given_inputs(graph).into_iter().zip(given) {
            let port = self.define(&input.name)?;
            self.bind(&format!("input {}", super::shown(&input.name)), port, "{0}", &[value])?;
        }
        self.initializers(graph)?;
        self.contents(graph)
    }
}

/// The body, the initial states and the sequences, which are the inputs from `first` on.
fn parts<'a>(site: &mut Site<'a>, first: usize) -> Outcome<(&'a proto::Graph, Vec<ValueId>, Vec<ValueId>)> {
    let (graph, count) = (site.take_graph("body")?, site.take_count("num_scan_inputs")?);
    let mut inputs = site.inputs_from(first)?;
    expect_ports(site, "body", graph, inputs.len(), site.proto.output.len())?;
    let Some(states) = inputs.len().checked_sub(count).filter(|&states| states <= site.proto.output.len()) else {
        return site.fault(format!("`num_scan_inputs` is {count}, which does not fit its inputs and outputs"));
    };
    let scanned = inputs.split_off(states);
    Ok((graph, inputs, scanned))
}

fn sequences(values: &[ValueId], axes: &[i64], directions: &[i64]) -> Vec<Sequence> {
    let parts = values.iter().zip(axes).zip(directions);
    parts.map(|((&value, &axis), &direction)| Sequence { value, axis, is_reversed: direction != 0 }).collect()
}
