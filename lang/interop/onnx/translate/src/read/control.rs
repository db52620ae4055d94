//! `If` and `Loop`.

use std::collections::HashSet;

use super::node::Site;
use super::{Outcome, Reader, declared};
use crate::{Block, Element, Loop, Node, Op, ValueId, proto};

/// Loops, one inside another. The solver may go through each several times, to find the shapes that it carries.
const LOOPS: usize = 8;

impl<'a> Reader<'a, '_> {
    pub(super) fn if_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let [Some(condition)] = site.inputs[..] else { return site.fault("it must have one input") };
        let mut branch = |name| {
            let graph = site.take_graph(name)?;
            expect_ports(&site, name, graph, 0, site.proto.output.len())?;
            self.block(|this| this.initializers(graph).and_then(|()| Ok(((), this.contents(graph)?))))
        };
        let branches = [branch("then_branch")?.1, branch("else_branch")?.1];
        self.refuse_unread(&site)?;
        let outputs = self.outputs(&site)?;
        self.node(site.title, Op::If(Box::new(branches)), [Some(condition)], outputs)
    }

    pub(super) fn loop_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let (graph, initial) = (site.take_graph("body")?, site.inputs_from(2)?);
        let [count, condition] = [0, 1].map(|position| site.inputs.get(position).copied().flatten());
        expect_ports(&site, "body", graph, 2 + initial.len(), 1 + site.proto.output.len().max(initial.len()))?;
        if initial.iter().any(|&state| self.carried.is_text(state)) {
            return self.lacking(site, vec!["strings that a loop carries".to_owned()]);
        }
        let index = self.helper("iteration");
        let ((going, states), mut body) = self.loop_body(|this| {
            let inputs = given_inputs(graph);
            let ports: Vec<ValueId> = inputs.iter().map(|&it| this.define(&it.name)).collect::<Outcome<_>>()?;
            let is_vector = |at: usize| declared(inputs[at]).is_ok_and(|it| it.shape.is_some_and(|it| it.len() == 1));
            this.bind(&site.title, ports[0], if is_vector(0) { "[{0}]" } else { "{0}" }, &[index])?;
            this.bind(&site.title, ports[1], if is_vector(1) { "[true]" } else { "true" }, &[])?;
            this.initializers(graph)?;
            Ok(((ports[1], ports[2..].to_vec()), this.contents(graph)?))
        })?;
        let next = body.results.remove(0);
        // ONNX's text ignores this where the node has no condition, but onnxruntime does not, and exporters rely on it.
        let next_source = origin(&body.nodes, next);
        let never_stops = next_source == going || self.is_true(&body.nodes, next_source);
        let is_counted = count.is_some() && never_stops && condition.is_none_or(|it| self.is_true(&self.nodes, it));
        let repeated = Loop { index, states, body, condition: (!is_counted).then_some(next) };

        self.refuse_unread(&site)?;
        let mut outputs = self.outputs(&site)?;
        outputs.resize_with(repeated.body.results.len(), || self.helper("unused"));
        let inputs = [count, condition.filter(|_| !is_counted)].into_iter().chain(initial.into_iter().map(Some));
        self.node(site.title, Op::Loop(Box::new(repeated)), inputs, outputs)
    }

    pub(super) fn loop_body<T>(
        &mut self,
        read: impl FnOnce(&mut Self) -> Outcome<(T, Vec<ValueId>)>,
    ) -> Outcome<(T, Block)> {
        self.loops += 1;
        if self.loops > LOOPS {
            return Err(format!("its loops are nested past the limit of {LOOPS}"));
        }
        let body = self.block(read);
        self.loops -= 1;
        body
    }

    fn is_true(&self, nodes: &[Node], value: ValueId) -> bool {
        let source = origin(nodes, value);
        let constant = self.values[source.0].constant.as_ref().filter(|_| !self.inputs.contains(&source));
        constant.is_some_and(|constant| constant.tensor.item() == Some(Element::Bool(true)))
    }
}

/// What a condition is a copy of. Exporters put the copies close by.
fn origin(nodes: &[Node], value: ValueId) -> ValueId {
    const NEARBY: usize = 256;
    nodes.iter().rev().take(NEARBY).fold(value, |value, node| {
        let is_copy = node.operator().is_some_and(|operator| matches!(&operator.name[..], "Identity" | "Cast"));
        node.input(0).filter(|_| is_copy && node.outputs == [value]).unwrap_or(value)
    })
}

/// The inputs of a subgraph that its node gives. Before version 4 of the format, its initialisers are listed too.
pub fn given_inputs(graph: &proto::Graph) -> Vec<&proto::ValueInfo> {
    let initializers: HashSet<&str> = graph.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
    graph.input.iter().filter(|input| !initializers.contains(input.name.as_str())).collect()
}

pub fn expect_ports(site: &Site, name: &str, graph: &proto::Graph, inputs: usize, outputs: usize) -> Outcome<()> {
    let found = (given_inputs(graph).len(), graph.output.len());
    match found == (inputs, outputs) {
        true => Ok(()),
        false => site.fault(format!(
            "its `{name}` must have {inputs} inputs and {outputs} outputs, but has {} and {}",
            found.0, found.1
        )),
    }
}
