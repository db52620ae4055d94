//! Gives a model its ports of strings, with a `LabelEncoder` between each and the ids that the core works on.

use cg_onnx::Bytes;
use cg_onnx::proto::{self, AttributeKind as Kind, ValueInfo};
use cg_transform::net::Texts;

const DOMAIN: &str = "ai.onnx.ml";
/// ONNX's code for the element type.
const STRING: i32 = 8;

pub fn add_encoders(model: &mut proto::Model, texts: &Texts) {
    let Some(graph) = model.graph.as_mut().filter(|_| !texts.ports.is_empty()) else { return };
    // An encoder needs at least one key.
    let spare = texts.ids.is_empty().then_some((Bytes::new(), 0));
    let pairs = texts.ids.iter().map(|(text, &id)| (Bytes::copy_from_slice(text.as_bytes()), id));
    let (strings, ints): (Vec<Bytes>, Vec<i64>) = pairs.chain(spare).unzip();
    let attribute =
        |name: &str, kind: Kind| proto::Attribute { name: name.to_owned(), kind: kind.into(), ..Default::default() };
    let of_strings = |name| proto::Attribute { strings: strings.clone(), ..attribute(name, Kind::Strings) };
    let of_ids = |name| proto::Attribute { ints: ints.clone(), ..attribute(name, Kind::Ints) };
    let encoder = |from: String, to: String, attribute| proto::Node {
        name: format!("{to}/LabelEncoder"),
        domain: DOMAIN.to_owned(),
        op_type: "LabelEncoder".to_owned(),
        input: vec![from],
        output: vec![to],
        attribute,
        ..Default::default()
    };
    for (port, ids) in graph.input.iter_mut().filter_map(|port| as_strings(port, texts)) {
        let unknown = proto::Attribute { i: Some(ints.len() as i64), ..attribute("default_int64", Kind::Int) };
        graph.node.insert(0, encoder(port, ids, vec![of_strings("keys_strings"), of_ids("values_int64s"), unknown]));
    }
    for (port, ids) in graph.output.iter_mut().filter_map(|port| as_strings(port, texts)) {
        graph.node.push(encoder(ids, port, vec![of_ids("keys_int64s"), of_strings("values_strings")]));
    }
    model.opset_import.push(proto::OperatorSet { domain: DOMAIN.to_owned(), version: 2 });
}

/// Makes a port of ids into one of strings, and gives its new name and its old.
fn as_strings(port: &mut ValueInfo, texts: &Texts) -> Option<(String, String)> {
    let name = texts.ports.get(&port.name)?;
    if let Some(proto::Type { kind: Some(proto::TypeKind::Tensor(tensor)) }) = &mut port.ty {
        tensor.elem_type = STRING;
    }
    Some((name.clone(), std::mem::replace(&mut port.name, name.clone())))
}
