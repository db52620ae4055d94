//! Parts again the parameters that an exporter stored once because they happened to be equal, as fresh ones are.

use std::collections::HashMap;

use cg_onnx::{Block, Model, Node, Op, ValueId};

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
