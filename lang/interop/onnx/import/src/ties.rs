//! Restores which parameters are shared. An exporter stores equal ones once, and a shared one twice if it is transposed.

use std::collections::{HashMap, HashSet};

use cg_onnx::{Block, Model, Node, Op, Operator, Tensor, ValueId};

use crate::naming::{is_generated, scope};

/// TorchScript writes such a parameter as an `Identity` of the first, under its own name. One that is truly shared
/// has one name, unless it is transposed: then each call of its module has a copy.
pub fn untie_copies(model: &mut Model, body: &mut Block, is_port: impl Fn(ValueId) -> bool) {
    let modules = reading_modules(model, body);
    let copies = || body.nodes.iter().filter_map(copied);
    let members = copies().flat_map(|(first, copy)| [(first, first), (first, copy)]);
    let by_module: HashMap<_, _> =
        members.filter_map(|(first, member)| Some(((first, modules.get(&member)?.as_str()), member))).collect();
    for node in &mut body.nodes {
        let Some((first, copy)) = copied(node).filter(|&(first, _)| !is_port(first)) else { continue };
        let Some(constant) = model[first].constant.as_ref().filter(|it| it.is_initializer) else { continue };
        let name = &model[copy].name;
        let is_derived = name.starts_with("onnx::");
        let called = modules.get(&copy).filter(|_| is_derived).and_then(|module| first_call(module));
        if let Some(&shared) = called.and_then(|module| by_module.get(&(first, module))) {
            node.inputs[0] = Some(shared);
        } else if is_derived || !(is_generated(name) || name.contains(['/', ':'])) {
            model.values[copy.0].constant = Some(constant.clone());
            (node.op, node.inputs) = (Op::Constant, Vec::new());
        }
    }
}

/// Has a matrix that the exporter made by transposing a parameter read that parameter, as a tied embedding's head does.
pub fn tie_transposes(model: &mut Model, body: &mut Block, is_port: impl Fn(ValueId) -> bool) {
    let mut read = HashSet::new();
    body.walk(&mut |node| read.extend(node.inputs.iter().flatten().copied()));
    let matrix = |id: ValueId| {
        let constant = model[id].constant.as_ref().filter(|it| it.is_initializer && read.contains(&id) && !is_port(id));
        Some((id, &constant?.tensor)).filter(|(_, tensor)| tensor.shape.len() == 2 && tensor.dtype.is_float())
    };
    let matrices: Vec<_> = (0..model.values.len()).map(ValueId).filter_map(matrix).collect();
    let mut named: HashMap<&[usize], Vec<_>> = HashMap::new();
    for &(id, tensor) in matrices.iter().filter(|(id, _)| !is_generated(&model[*id].name)) {
        named.entry(&tensor.shape).or_default().push((id, tensor));
    }
    let original = |&(copy, tensor): &(ValueId, &Tensor)| {
        let may_be_from =
            |id: ValueId| is_generated(&model[copy].name) || (id < copy && model[id].name == model[copy].name);
        let mut candidates = named.get(&[tensor.shape[1], tensor.shape[0]][..])?.iter();
        candidates.find(|&&(id, other)| may_be_from(id) && is_transpose(tensor, other)).map(|&(id, _)| (copy, id))
    };
    let originals: HashMap<ValueId, ValueId> = matrices.iter().filter_map(original).collect();
    // The transposes follow all the constants, and come before any other node.
    let is_constant = |node: &Node| matches!(node.op, Op::Constant);
    for node in body.nodes.iter_mut().filter(|node| is_constant(node)) {
        if let Some(&original) = originals.get(&node.outputs[0]) {
            model.values[node.outputs[0].0].constant = None;
            model.values[node.outputs[0].0].name = "val_0".to_owned();
            let transpose = Operator { name: "Transpose".to_owned(), opset: 13, attributes: Vec::new() };
            (node.op, node.inputs) = (Op::Operator(transpose), vec![Some(original)]);
        }
    }
    let is_transposed = |node: &Node| node.outputs.first().is_some_and(|output| originals.contains_key(output));
    body.nodes.sort_by_key(|node| (!is_constant(node), !is_transposed(node)));
}

/// Symmetric matrices do not count: separate parameters often start as zeros, or as the identity.
fn is_transpose(a: &Tensor, b: &Tensor) -> bool {
    let (size, rows, columns, left, right) = (a.dtype.size(), a.shape[0], a.shape[1], a.bytes(), b.bytes());
    let agrees = |at: usize| left[at * size..][..size] == right[(at % columns * rows + at / columns) * size..][..size];
    a.dtype == b.dtype && (0..a.count()).all(agrees) && left != right
}

/// The input and the output of an `Identity`.
fn copied(node: &Node) -> Option<(ValueId, ValueId)> {
    node.operator().filter(|operator| operator.name == "Identity")?;
    node.input(0).zip(node.outputs.first().copied())
}

/// `/fc` for `/fc_1`, which is how TorchScript writes the second call of that module.
fn first_call(module: &str) -> Option<&str> {
    module.rsplit_once('_').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(first, _)| first)
}

/// The first module that reads each tensor that TorchScript has named.
fn reading_modules(model: &Model, body: &Block) -> HashMap<ValueId, String> {
    let mut modules = HashMap::new();
    body.walk(&mut |node| {
        let Some(module) = node.outputs.first().and_then(|&output| scope(&model[output].name)) else { return };
        for &input in node.inputs.iter().flatten().filter(|&&input| model[input].name.starts_with("onnx::")) {
            modules.entry(input).or_insert_with(|| module.to_owned());
        }
    });
    modules
}
