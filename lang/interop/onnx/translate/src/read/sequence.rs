//! Sequences. In general one is a list of tensors of any shape. But exporters mostly cut a tensor up only to pick the
//! parts, so where those are known they are used directly, and keep their sizes.

use super::control::{expect_ports, given_inputs};
use super::node::{NEWEST, Site};
use super::{Outcome, Reader};
use crate::{Attribute, Element, Loop, Op, Operator, ValueId};

#[derive(Clone)]
pub enum Parts {
    Listed(Vec<ValueId>),
    /// The inputs and the attributes of a `SplitToSequence`.
    Cut(Vec<Option<ValueId>>, Vec<(String, Attribute)>),
}

/// Following a longer one would take time by the square of its length.
const LONGEST: usize = 1024;

impl<'a> Reader<'a, '_> {
    pub(super) fn sequence_node(&mut self, site: Site<'a>, opset: i64) -> Outcome<()> {
        let (name, inputs) = (site.proto.op_type.as_str(), Vec::from_iter(site.inputs.iter().flatten().copied()));
        if inputs.iter().any(|&input| self.carried.is_text(input)) {
            return self.lacking(site, vec!["sequences of strings".to_owned()]);
        }
        let parts = match (name, inputs.first().and_then(|first| self.sequences.get(first)).cloned(), &inputs[..]) {
            ("SequenceMap", ..) => return self.map_node(site),
            ("SequenceAt", Some(Parts::Listed(all)), [_, at])
                if let Some(at) = self.position(*at, all.len(), all.len()) =>
            {
                return self.bind_outputs(&site, &all[at..=at]);
            }
            ("SequenceLength", Some(Parts::Listed(all)), _) => {
                let length = self.compute(&site.title, "length", &all.len().to_string(), &[])?;
                return self.bind_outputs(&site, &[length]);
            }
            ("SequenceAt" | "SequenceLength", Some(Parts::Cut(mut cut, attributes)), _) => {
                cut.splice(1..1, inputs.get(1).copied().map(Some));
                let name = if name == "SequenceAt" { "SplitAt" } else { "SplitCount" };
                let operator = Operator { attributes, ..Operator::new(name, NEWEST) };
                return self.operator_node(Site { inputs: cut, ..site }, operator).map(drop);
            }
            ("ConcatFromSequence", Some(Parts::Listed(all)), _) if !all.is_empty() => {
                let site = Site { inputs: all.into_iter().map(Some).collect(), ..site };
                return self.operator_node(site, Operator::new("Join", NEWEST)).map(drop);
            }
            ("SequenceEmpty" | "SequenceConstruct", ..) => Some(inputs.clone()),
            ("SequenceInsert", Some(Parts::Listed(mut all)), [_, part, at @ ..]) => {
                let at = at.first().map_or(Some(all.len()), |&at| self.position(at, all.len(), all.len() + 1));
                at.inspect(|&at| all.insert(at, *part)).map(|_| all)
            }
            ("SequenceErase", Some(Parts::Listed(mut all)), [_, at @ ..]) => {
                let at = at.first().map_or(all.len().checked_sub(1), |&at| self.position(at, all.len(), all.len()));
                at.map(|at| all.remove(at)).map(|_| all)
            }
            _ => None,
        };
        let [output] = self.operator_node(site, Operator::new(name, opset))?[..] else { return Ok(()) };
        let made = self.nodes.last().filter(|_| name == "SplitToSequence");
        let cut = made.and_then(|node| Some(Parts::Cut(node.inputs.clone(), node.operator()?.attributes.clone())));
        let parts = parts.filter(|all| all.len() <= LONGEST).map(Parts::Listed).or(cut);
        self.sequences.extend(parts.map(|parts| (output, parts)));
        Ok(())
    }

    /// A constant position that is below `limit`, in a sequence of this `length`.
    fn position(&self, value: ValueId, length: usize, limit: usize) -> Option<usize> {
        let constant = self.values[value.0].constant.as_ref().filter(|_| !self.inputs.contains(&value))?;
        let Element::Int(at) = constant.tensor.item()? else { return None };
        usize::try_from(if at < 0 { at + length as i128 } else { at }).ok().filter(|&at| at < limit)
    }

    /// A loop that carries each output sequence.
    fn map_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let (graph, inputs) = (site.take_graph("body")?, site.inputs_from(0)?);
        expect_ports(&site, "body", graph, inputs.len().max(1), site.proto.output.len())?;
        let (title, Some(&first)) = (&site.title, inputs.first()) else { return site.fault("it has no input") };
        let (mut given, index) = (vec![self.compute(title, "length", "len({0})", &[first])?], self.helper("step"));
        for output in &graph.output {
            let dtype = super::declared(output).map_or(cg_types::DType::F32, |declared| declared.dtype);
            given.push(self.compute(title, "empty", &format!("onnx.SequenceEmpty(dtype = {dtype})"), &[])?);
        }
        let states = Vec::from_iter(graph.output.iter().map(|_| self.helper("mapped")));
        let ((), body) = self.loop_body(|this| {
            for (port, &input) in given_inputs(graph).into_iter().zip(&inputs) {
                let port = this.define(&port.name)?;
                this.bind(title, port, "onnx.SequenceItem({0}, {1})", &[input, index])?;
            }
            this.initializers(graph)?;
            let pairs = states.iter().zip(this.contents(graph)?);
            let next = pairs
                .map(|(&state, part)| this.compute(title, "longer", "onnx.SequenceInsert({0}, {1})", &[state, part]));
            Ok(((), next.collect::<Outcome<_>>()?))
        })?;
        self.refuse_unread(&site)?;
        let (outputs, repeated) = (self.outputs(&site)?, Loop { index, states, body, condition: None });
        let inputs = [Some(given[0]), None].into_iter().chain(given[1..].iter().copied().map(Some));
        self.node(site.title, Op::Loop(Box::new(repeated)), inputs, outputs)
    }
}
