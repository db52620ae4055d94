//! Recovers the parameters and buffers of a model from PyTorch's dynamo exporter.
//!
//! Its optimiser stores equal tensors once and renames those that it transposes. Its metadata still lists the module's
//! state, and says which of that each call reads.

use std::collections::HashMap;
use std::mem;

use cg_onnx::{Block, Element, Model, Node, Op, Value, ValueId};
use cg_types::Type;

use crate::roles::Role;

/// A parameter or a buffer.
struct State<'a> {
    /// Its name in the `state_dict`.
    name: &'a str,
    role: Role,
}

/// Gives each parameter and buffer a value of its own, with its own name. Gives the roles that are known.
pub fn separate(model: &mut Model, body: &mut Block, types: &mut HashMap<ValueId, Type>) -> HashMap<ValueId, Role> {
    let Some(signature) = model.description.graph_signature.clone() else { return HashMap::new() };
    let signature = String::from_utf8_lossy(&signature);
    let states: HashMap<&str, State> = signature.lines().filter_map(state).collect();
    let by_name: HashMap<&str, Role> = states.values().map(|state| (state.name, state.role)).collect();
    let role = |(id, value): (usize, &Value)| Some((ValueId(id), *by_name.get(value.name.as_str())?));
    let mut roles: HashMap<ValueId, Role> = model.values.iter().enumerate().filter_map(role).collect();

    let fx_nodes = mem::take(&mut model.description.fx_nodes);
    let call_of = |node: &Node| node.outputs.first().and_then(|&id| fx_nodes.get(&model[id].name));
    let mut calls: Vec<_> = body.nodes.iter().map(call_of).enumerate().filter_map(|(at, it)| Some((it?, at))).collect();
    calls.sort();
    let (mut copies, mut constants) = (HashMap::new(), Vec::new());
    for call in calls.chunk_by(|a, b| a.0 == b.0) {
        let text = String::from_utf8_lossy(call[0].0);
        let arguments: Vec<&State> = text.split(['%', ',', ')', ']']).filter_map(|word| states.get(word)).collect();
        let reads = weights_read(model, body, call.iter().map(|&(_, at)| at));
        let lacks_arguments = reads.len() > arguments.len() && text.contains("None");
        let (fillers, reads): (Vec<Read>, Vec<Read>) =
            reads.iter().partition(|read| is_filler(model, &body.nodes[read.node], read.id, &text, lacks_arguments));
        let is_packed = ["aten.lstm", "aten.gru", "aten.rnn"].iter().any(|name| text.contains(name));
        let owners = paired(model, &reads, &arguments, is_packed);
        let fillers = fillers.into_iter().map(|read| (read, String::new(), Some(("val_0", Role::Fixed))));
        let weights =
            reads.into_iter().zip(owners).filter(|_| !arguments.is_empty()).map(|(read, owner)| match owner {
                Some(state) => (read, state.name.to_owned(), Some((state.name, state.role))),
                // It was computed from several, and is shared by the calls that read the same ones.
                None => (read, arguments.iter().map(|state| state.name).collect::<Vec<_>>().join(" "), None),
            });
        for (Read { node, position, id }, identity, known) in weights.chain(fillers) {
            if identity == model[id].name {
                continue;
            }
            let copy = *copies.entry((id, identity)).or_insert_with(|| {
                let (copy, name) = (ValueId(model.values.len()), known.map_or(&model[id].name[..], |(name, _)| name));
                model.values.push(Value { name: name.to_owned(), ..model[id].clone() });
                types.extend(types.get(&id).cloned().map(|ty| (copy, ty)));
                roles.extend(known.map(|(_, role)| (copy, role)));
                constants.push(Node {
                    title: String::new(),
                    op: Op::Constant,
                    inputs: Vec::new(),
                    outputs: vec![copy],
                });
                copy
            });
            body.nodes[node].inputs[position] = Some(copy);
        }
    }
    body.nodes.splice(..0, constants);
    roles
}

/// From a line such as `p_fc_weight: PARAMETER target='fc.weight'`.
fn state(line: &str) -> Option<(&str, State<'_>)> {
    let (argument, rest) = line.split_once(": ")?;
    let role = if rest.starts_with("PARAMETER") { Role::Trained } else { Role::Fixed };
    Some((argument, State { name: rest.split('\'').nth(1)?, role }))
}

/// An input of a node that is a float initialiser.
#[derive(Clone, Copy)]
struct Read {
    node: usize,
    position: usize,
    id: ValueId,
}

fn weights_read(model: &Model, body: &Block, nodes: impl Iterator<Item = usize>) -> Vec<Read> {
    let inputs = |node: usize| {
        let inputs = body.nodes[node].inputs.iter().enumerate();
        inputs.filter_map(move |(position, id)| Some(Read { node, position, id: (*id)? }))
    };
    let is_weight = |id: ValueId| {
        model[id].constant.as_ref().is_some_and(|it| it.is_initializer && it.tensor.dtype.is_float())
            && !model.inputs.contains(&id)
    };
    nodes.flat_map(inputs).filter(|read| is_weight(read.id)).collect()
}

/// Whether a node of `call` reads `id` in place of a scale or a bias that the module lacks: it is all ones, or all zeros.
fn is_filler(model: &Model, node: &Node, id: ValueId, call: &str, lacks_arguments: bool) -> bool {
    let operator = node.operator().map_or("", |it| &it.name);
    if operator == "InstanceNormalization" && call.contains("group_norm") {
        return true;
    }
    let takes_fillers = operator.ends_with("Normalization") || operator.starts_with("Conv");
    let is_filled = |number| {
        model[id].constant.iter().flat_map(|it| it.tensor.each_element()).all(|it| it == Element::Float(number))
    };
    lacks_arguments && takes_fillers && (is_filled(0.0) || is_filled(1.0))
}

/// The argument behind each read: the one of its name, or else by order if as many of each are left. A recurrent layer
/// packs several arguments into one tensor.
fn paired<'a>(
    model: &Model,
    reads: &[Read],
    arguments: &[&'a State<'a>],
    is_packed: bool,
) -> Vec<Option<&'a State<'a>>> {
    let mut left = arguments.to_vec();
    let mut take = |read: &Read| Some(left.remove(left.iter().position(|state| state.name == model[read.id].name)?));
    let mut owners: Vec<_> = reads.iter().map(&mut take).collect();
    if !is_packed && owners.iter().filter(|owner| owner.is_none()).count() == left.len() {
        owners.iter_mut().filter(|owner| owner.is_none()).zip(left).for_each(|(owner, state)| *owner = Some(state));
    }
    owners
}
