//! The model's inputs and outputs: a graph's ports, taken apart into tensors under their dotted names.

use cg_check::{OpenEntry, Port, Signature};
use cg_source::{Code, Diagnostic};
use cg_transform::flatten::{LONGEST_PORT, Value, part};
use cg_transform::net::{Site, Wire};
use cg_types::{DType, Dim, RESULT, Storage, Substitution, Type, VarKind};

use crate::expand::Basis;

/// A refusal for each port that cannot be a model's.
pub fn unfit(graph: &Signature) -> Vec<Diagnostic> {
    let refusal = |port: &Port| {
        let mut reason = None;
        port.ty
            .as_ref()
            .filter(|ty| text_shape(ty).is_none())?
            .walk(&mut |ty| reason = reason.or_else(|| obstacle(ty)));
        let message = format!("the port `{port}` cannot be exported: {}", reason?);
        let help = format!("write a graph that calls `{}` with this decided, and export that", graph.name);
        Some(Diagnostic::new(Code::Unsupported, port.declared, message).help(help))
    };
    graph.ports.iter().filter(|port| !port.has_default()).filter_map(refusal).collect()
}

fn has_strings(ty: &Type) -> bool {
    ty.any(|ty| ty.as_tensor().is_some_and(|tensor| *tensor.storage.base() == Storage::String))
}

/// The lengths of a list of strings, or of a list of such lists.
fn text_shape(ty: &Type) -> Option<Vec<Dim>> {
    let Type::List(element, length) = ty else { return None };
    let is_text = element.as_tensor().is_some() && has_strings(element);
    Some([vec![length.clone()], if is_text { Vec::new() } else { text_shape(element)? }].concat())
}

fn obstacle(ty: &Type) -> Option<&'static str> {
    let has = |kind| ty.vars().iter().any(|var| var.kind == kind);
    match ty {
        _ if has_strings(ty) => Some("it takes strings, and a model takes them only as a list"),
        Type::Graph(_) => Some("it takes a graph"),
        _ if has(VarKind::Type) => Some("no schema is bound to it"),
        _ if has(VarKind::Storage) => Some("its element type is not decided"),
        Type::Tensor(tensor) if tensor.storage.dtype().is_none() => Some("a model's inputs are tensors of numbers"),
        Type::Tensor(tensor) if tensor.storage.dtype() == Some(DType::Quantised) => Some("it is quantised"),
        Type::Tensor(tensor) if tensor.shape.rank().is_none() => Some("a model's inputs need a rank"),
        Type::List(_, length) if length.as_constant().is_none() => Some("a list needs a constant length"),
        Type::List(_, length) if length.as_constant() > Some(LONGEST_PORT) => {
            Some("a list may have at most 10000 elements")
        }
        _ => None,
    }
}

/// The arguments of the entry's function.
pub fn inputs(net: &impl Basis, entry: &OpenEntry) -> Vec<Value> {
    let dims = entry.sizes.iter().map(|var| (var.clone(), net.named_size(var.name.clone()))).collect();
    let sizes = Substitution { dims, ..Substitution::default() };
    let mut arguments: Vec<Value> = entry.sizes.iter().map(|var| Value::Tensor(net.scalar(&sizes.dims[var]))).collect();
    for port in &entry.ports {
        net.at(Site { span: port.declared, ..net.site() }, || match &port.dim {
            Some(var) => net.define_size(&sizes.dims[var], net.input(&port.name, DType::I64, Vec::new(), None)),
            None => arguments.extend(port.ty.as_ref().map(|ty| input(net, &port.name, ty, &sizes))),
        });
    }
    for (port, var) in entry.ports.iter().filter_map(|port| Some((port, port.dim.as_ref()?))) {
        let size = || net.with(cg_ir::BinaryOp::Ge, net.computed(net.scalar(&sizes.dims[var])), 0.0);
        net.guard(&format!("the dim `{}` is negative", port.name), size);
    }
    net.guard_inputs();
    for condition in entry.requirements.iter().filter(|it| it.vars().iter().all(|var| sizes.binds(var))) {
        net.require(sizes.condition(condition), &format!("requires {condition}"));
    }
    arguments
}

fn input(net: &impl Basis, name: &str, ty: &Type, sizes: &Substitution) -> Value {
    let size =
        |size: &Dim| if size.vars().iter().all(|var| sizes.binds(var)) { sizes.dim(size) } else { net.unknown() };
    let count = match ty {
        _ if let Some(shape) = text_shape(ty) => {
            net.require_strings(name);
            let ids = net.input(&net.text_port(name), DType::I64, shape.iter().map(size).collect(), None);
            return Value::Texts { ids, are_inputs: true };
        }
        Type::Tensor(tensor) => {
            let (dtype, shape) = tensor.storage.dtype().zip(tensor.shape.dims()).expect("the port is not unfit");
            net.require_type(dtype);
            return Value::Tensor(net.input(name, dtype, shape.iter().map(size).collect(), None));
        }
        Type::Record(record) => record.slots.len(),
        Type::List(_, length) => length.as_constant().unwrap_or(0) as usize,
        _ => 0,
    };
    (0..count).map(|index| part(name, ty, index)).map(|(name, ty)| input(net, &name, ty, sizes)).collect()
}

/// Named as `cg run --output` names them.
pub fn outputs(net: &impl Basis, graph: &Signature, ty: &Type, value: &Value) -> Vec<(String, Wire)> {
    let name = graph.output_name.as_deref().unwrap_or(if ty.is_named_tuple() { "" } else { RESULT });
    let mut outputs = Vec::new();
    output(net, name, ty, value, &mut outputs);
    if !ty.any(|ty| ty.as_tensor().is_some()) {
        net.refuse(format!("`{}` cannot be exported: it gives no tensor, and a model needs an output", graph.name));
    }
    outputs
}

fn output(net: &impl Basis, name: &str, ty: &Type, value: &Value, outputs: &mut Vec<(String, Wire)>) {
    match value {
        Value::Tensor(wire) | Value::Filler(wire) => {
            net.require_type(wire.dtype);
            // A name means one value in ONNX, so an output that is not the input of its name needs another.
            let mut name = name.to_owned();
            while net.input_named(&name).is_some_and(|input| input != *wire) || outputs.iter().any(|it| it.0 == name) {
                name += "_out";
            }
            outputs.push((name, *wire));
        }
        Value::Parts(parts) => {
            for (index, value) in parts.iter().enumerate() {
                let (name, ty) = part(name, ty, index);
                output(net, &name, ty, value, outputs);
            }
        }
        Value::Texts { ids, are_inputs: false } => {
            net.require_strings(name);
            outputs.push((net.text_port(name), *ids));
        }
        Value::Unknown => outputs.push((name.to_owned(), net.stand_in(DType::Bool, Vec::new()))),
        _ if has_strings(ty) => net.refuse(format!(
            "the output `{name}` cannot be exported: it holds strings that are not a classifier's labels"
        )),
        _ => net.refuse(format!("the output `{name}` cannot be exported: it is not a constant number of tensors")),
    }
}
