//! A node's attributes.

use std::collections::BTreeMap;

use super::node::Site;
use super::{Outcome, Reader, shown};
use crate::proto::{self, AttributeKind as Kind};
use crate::tensor::Fault;
use crate::{Attribute, element_type};

/// By name, with references to a function's attributes resolved.
pub type Attributes<'a> = BTreeMap<&'a str, &'a proto::Attribute>;

/// The integer attributes that name an element type.
const ELEMENT_TYPES: [&str; 8] =
    ["to", "dtype", "output_dtype", "output_datatype", "output_type", "stash_type", "softmax_precision", "precision"];

impl<'a> Reader<'a, '_> {
    pub(super) fn attributes(&mut self, node: &'a proto::Node, title: &str) -> Outcome<Attributes<'a>> {
        let mut attributes = Attributes::new();
        // A name that starts with two underscores is a tool's own note.
        for attribute in node.attribute.iter().filter(|attribute| !attribute.name.starts_with("__")) {
            let name = attribute.name.as_str();
            self.spend(name.len() + 4)?;
            let value = match (attribute.ref_attr_name.as_str(), &self.frame.call) {
                ("", _) => Some(attribute),
                (reference, Some(call)) => call.attributes.get(reference).copied(),
                (_, None) => return Err(format!("{title}: {} refers to a function that it is not in", shown(name))),
            };
            if value.and_then(|value| attributes.insert(name, value)).is_some() {
                return Err(format!("{title}: it has the attribute {} twice", shown(name)));
            }
        }
        Ok(attributes)
    }

    /// An operator's attribute: `Ok(None)` if it asks for the default, and `Err(None)` if no operator has its kind.
    pub(super) fn attribute(
        &mut self,
        name: &str,
        proto: &proto::Attribute,
    ) -> Outcome<Result<Option<Attribute>, Option<Fault>>> {
        self.spend(prost::Message::encoded_len(proto))?;
        let text = |bytes: &[u8]| Attribute::Text(String::from_utf8_lossy(bytes).into_owned());
        let integer = proto.i.unwrap_or_default();
        Ok(Ok(Some(match (kind(proto), &proto.t) {
            (Kind::Int, _) if ELEMENT_TYPES.contains(&name) => match element_type(integer) {
                Ok(dtype) => Attribute::Element(dtype),
                Err(_) if integer == 0 && name != "to" => return Ok(Ok(None)),
                Err(element) => return Ok(Err(Some(Fault::Element(element)))),
            },
            (Kind::Int, _) => Attribute::Int(integer),
            (Kind::Float, _) => Attribute::Float(proto.f.unwrap_or_default()),
            (Kind::String, _) => text(proto.s.as_deref().unwrap_or_default()),
            (Kind::Ints, _) => Attribute::List(proto.ints.iter().copied().map(Attribute::Int).collect()),
            (Kind::Floats, _) => Attribute::List(proto.floats.iter().copied().map(Attribute::Float).collect()),
            (Kind::Strings, _) if name == "activations" => {
                Attribute::List(proto.strings.iter().map(|bytes| text(activation(bytes))).collect())
            }
            (Kind::Strings, _) => Attribute::List(proto.strings.iter().map(|bytes| text(bytes)).collect()),
            (Kind::Tensor, Some(tensor)) => match self.tensor(tensor)? {
                Ok(tensor) if tensor.is_small() => Attribute::Tensor(tensor),
                other => return Ok(Err(other.err())),
            },
            _ => return Ok(Err(None)),
        })))
    }
}

/// The name of a recurrent layer's activation as ONNX spells it. onnxruntime takes it in any case.
fn activation(name: &[u8]) -> &[u8] {
    const NAMES: &str =
        "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus";
    NAMES.split(' ').map(str::as_bytes).find(|known| known.eq_ignore_ascii_case(name)).unwrap_or(name)
}

/// The oldest exporters omit an attribute's type.
pub fn kind(proto: &proto::Attribute) -> Kind {
    let present = [
        (proto.kind != 0, proto.kind()),
        (proto.i.is_some(), Kind::Int),
        (proto.f.is_some(), Kind::Float),
        (proto.s.is_some(), Kind::String),
        (proto.t.is_some(), Kind::Tensor),
        (!proto.ints.is_empty(), Kind::Ints),
        (!proto.floats.is_empty(), Kind::Floats),
        (!proto.strings.is_empty(), Kind::Strings),
    ];
    present.into_iter().find_map(|(is_there, kind)| is_there.then_some(kind)).unwrap_or(Kind::Undefined)
}

/// Each accessor removes its attribute, so those that remain are unsupported.
impl<'a> Site<'a> {
    pub fn take_graph(&mut self, name: &str) -> Outcome<&'a proto::Graph> {
        let graph = self.attributes.remove(name).and_then(|attribute| attribute.g.as_deref());
        graph.map_or_else(|| self.fault(format!("it has no graph `{name}`")), Ok)
    }

    pub fn take_count(&mut self, name: &str) -> Outcome<usize> {
        let count = self.attributes.remove(name).and_then(|attribute| usize::try_from(attribute.i?).ok());
        count.filter(|&count| count > 0).map_or_else(|| self.fault(format!("`{name}` must be 1 or more")), Ok)
    }

    /// One integer for each of `count` things, or zeros.
    pub fn take_list(&mut self, name: &str, count: usize) -> Outcome<Vec<i64>> {
        match self.attributes.remove(name) {
            None => Ok(vec![0; count]),
            Some(attribute) if attribute.ints.len() == count => Ok(attribute.ints.clone()),
            Some(attribute) => self.fault(format!("`{name}` has {} integers, and not {count}", attribute.ints.len())),
        }
    }
}
