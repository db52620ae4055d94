//! One node, of whatever kind.

use cg_source::limits::OPSETS;
use cg_types::DType;

use super::attribute::Attributes;
use super::{Outcome, Reader, order, shown};
use crate::tensor::Fault;
use crate::{Attribute, Op, Operator, Tensor, ValueId, proto};

/// The opset from which an operator means what it does in the first of [`OPSETS`].
fn last_change(operator: &str) -> i64 {
    const CHANGES: [(i64, &str); 5] = [
        (2, "GlobalLpPool LpPool Pad Split"),
        (4, "Concat"),
        (5, "Reshape"),
        (
            6,
            "Abs Cast Ceil Clip Elu Exp Floor HardSigmoid InstanceNormalization LeakyRelu Log Max Mean Min Neg \
             Reciprocal Relu Selu Sigmoid Sqrt Sum Tanh Tile",
        ),
        (
            7,
            "Acos Add And Asin Atan AveragePool BatchNormalization Cos Div Dropout Equal GRU Gemm Greater LSTM Less \
             Mul Multinomial Or PRelu Pow RNN Sin Sub Tan Upsample Xor",
        ),
    ];
    CHANGES.iter().find(|(_, names)| names.split(' ').any(|name| name == operator)).map_or(1, |(opset, _)| *opset)
}

/// The opset in which to read an operator, for a model that imports `opset`.
fn opset_for(operator: &str, opset: i64) -> i64 {
    match operator {
        // onnxruntime had these before ONNX did, and its optimiser writes them into older models.
        "LayerNormalization" => opset.max(17),
        "ThresholdedRelu" => opset.max(10),
        _ if opset >= last_change(operator) => opset.max(*OPSETS.start()),
        _ => opset,
    }
}

pub const NEWEST: i64 = *OPSETS.end();

/// A node that is being read.
pub struct Site<'a> {
    pub proto: &'a proto::Node,
    pub title: String,
    pub inputs: Vec<Option<ValueId>>,
    pub attributes: Attributes<'a>,
}

impl Site<'_> {
    /// An error that is about this node.
    pub fn fault<T>(&self, clause: impl std::fmt::Display) -> Outcome<T> {
        Err(format!("{}: {clause}", self.title))
    }

    /// Its inputs from `first` on, none of which is optional.
    pub fn inputs_from(&self, first: usize) -> Outcome<Vec<ValueId>> {
        let inputs: Option<_> = self.inputs.iter().skip(first).copied().collect();
        inputs.map_or_else(|| self.fault("an input that it needs is left out"), Ok)
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn all_nodes(&mut self, nodes: &'a [proto::Node]) -> Outcome<()> {
        order::sorted(nodes)?.into_iter().try_for_each(|node| self.any_node(node))
    }

    fn any_node(&mut self, proto: &'a proto::Node) -> Outcome<()> {
        let title = self.title(proto);
        self.provenances.insert(title.clone(), crate::provenance::of(proto));
        let input = |name: &String| match name.as_str() {
            "" => Ok(None),
            name => self.find(name).ok_or_else(|| format!("{title}: nothing makes its input {}", shown(name))),
        };
        let inputs = proto.input.iter().map(input).collect::<Outcome<_>>()?;
        let site = Site { proto, attributes: self.attributes(proto, &title)?, title, inputs };
        let (domain, name) = (&proto.domain, proto.op_type.as_str());
        if let Some(&function) = self.functions.get(&[domain, name, &proto.overload].map(str::to_owned)) {
            return self.call(site, function);
        }
        match domain.as_str() {
            "" | "ai.onnx" => {}
            crate::MICROSOFT => return self.microsoft_node(site),
            super::classical::DOMAIN => return self.classical_node(site),
            "com.microsoft.nchwc" => {
                let lack =
                    "a layout for one processor (com.microsoft.nchwc); optimise the model with ORT_ENABLE_EXTENDED";
                return self.lacking(site, vec![lack.to_owned()]);
            }
            _ => return self.lacking(site, vec![format!("the operator {}", shown(&format!("{domain}.{name}")))]),
        }
        let Some(opset) = self.frame.opset else { return site.fault("the default operator set is not imported") };
        let opset = opset_for(name, opset);
        match name {
            _ if !OPSETS.contains(&opset) => {
                let lack = format!("opset {opset}, only {} to {}", OPSETS.start(), OPSETS.end());
                self.lacking(site, vec![lack])
            }
            "Constant" => self.constant_node(site),
            "If" => self.if_node(site),
            "Loop" => self.loop_node(site),
            "Scan" if opset < 9 => self.batched_scan_node(site),
            "Scan" => self.scan_node(site),
            "RegexFullMatch" | "StringConcat" | "StringNormalizer" | "StringSplit" => self.text_node(site),
            _ if !name.starts_with(|first: char| first.is_ascii_uppercase()) => {
                self.lacking(site, vec![format!("the operator {}", shown(name))])
            }
            _ if name.contains("Sequence") && name != "ReverseSequence" => self.sequence_node(site, opset),
            _ => self.carried_node(site, name, opset),
        }
    }

    fn microsoft_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let name = site.proto.op_type.as_str();
        if let Some(version) = site.attributes.remove("opset") {
            site.attributes.insert("softmax_opset", version);
        }
        match name {
            // They differ from ONNX's own only in having more element types.
            "QuantizeLinear" | "DequantizeLinear" => self.carried_node(site, name, NEWEST),
            _ => self.carried_node(site, &format!("{}.{name}", crate::MICROSOFT), NEWEST),
        }
    }

    fn title(&self, node: &proto::Node) -> String {
        let operator = cg_source::quoted(&node.op_type);
        let own = match (node.name.as_str(), node.output.iter().find(|name| !name.is_empty())) {
            ("", Some(output)) => format!("the {operator} node that makes {}", shown(output)),
            ("", None) => format!("a {operator} node"),
            (name, _) => format!("node {} ({operator})", shown(name)),
        };
        match &self.frame.call {
            Some(call) => format!("{own}, in {}", call.title),
            None => own,
        }
    }

    pub(super) fn outputs(&mut self, site: &Site<'a>) -> Outcome<Vec<ValueId>> {
        let outputs: Outcome<_> = site.proto.output.iter().map(|name| self.define(name)).collect();
        outputs.or_else(|clause| site.fault(clause))
    }

    /// Defines a node's outputs as copies of `results`.
    pub(super) fn bind_outputs(&mut self, site: &Site<'a>, results: &[ValueId]) -> Outcome<()> {
        let mut pairs = self.outputs(site)?.into_iter().zip(results);
        pairs.try_for_each(|(output, &result)| {
            self.carried.pass(&[result], output);
            self.bind(&site.title, output, "{0}", &[result])
        })
    }

    pub(super) fn lacking(&mut self, site: Site<'a>, lacks: Vec<String>) -> Outcome<()> {
        let outputs = self.outputs(&site)?;
        self.node(site.title, Op::Unsupported(lacks), [], outputs)
    }

    /// Marks the attributes that were not read as unsupported.
    pub(super) fn refuse_unread(&mut self, site: &Site<'a>) -> Outcome<()> {
        let lacks: Vec<String> = site.attributes.keys().map(|name| unknown_attribute(site, name)).collect();
        if lacks.is_empty() { Ok(()) } else { self.node(site.title.clone(), Op::Unsupported(lacks), [], []) }
    }

    /// Writes the node as a call of `operator`, which also gets the node's attributes. Gives its outputs.
    pub(super) fn operator_node(&mut self, site: Site<'a>, operator: Operator) -> Outcome<Vec<ValueId>> {
        self.operator_node_giving(site, operator, None)
    }

    /// As [`Reader::operator_node`], for an operator that may give one more output after all of the node's.
    pub(super) fn operator_node_giving(
        &mut self,
        mut site: Site<'a>,
        mut operator: Operator,
        last: Option<ValueId>,
    ) -> Outcome<Vec<ValueId>> {
        let (attributes, mut lacks) = (&mut operator.attributes, Vec::new());
        for (name, proto) in std::mem::take(&mut site.attributes) {
            match self.attribute(name, proto)? {
                // In source, these two mean something else.
                _ if matches!(name, "opset" | "outputs" | "") => lacks.push(unknown_attribute(&site, name)),
                Ok(value) => attributes.extend(value.map(|value| (name.to_owned(), value))),
                Err(Some(Fault::Element(element))) => lacks.push(super::lacking_element(&element)),
                Err(Some(Fault::Malformed(clause))) => return site.fault(format!("{}: {clause}", shown(name))),
                Err(None) => lacks.push(unknown_attribute(&site, name)),
            }
        }
        if !lacks.is_empty() {
            let outputs = self.outputs(&site)?.into_iter().chain(last);
            return self.node(site.title, Op::Unsupported(lacks), [], outputs).map(|()| Vec::new());
        }
        let mut outputs = self.outputs(&site)?;
        let named = site.proto.output.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // How many parts a `Split` makes is part of its meaning.
        let is_split = site.proto.op_type == "Split";
        outputs.extend(last);
        if outputs.len() > 1 || is_split {
            outputs.truncate(if is_split || last.is_some() { outputs.len() } else { named.max(1) });
            attributes.push(("outputs".to_owned(), Attribute::Int(outputs.len() as i64)));
        }
        while site.inputs.pop_if(|input| input.is_none()).is_some() {}
        self.node(site.title, Op::Operator(operator), site.inputs, outputs.clone()).map(|()| outputs)
    }

    fn constant_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let floats = |all: &[f32], is_scalar| {
            Tensor::of_bytes(DType::F32, is_scalar, all.iter().flat_map(|it| it.to_le_bytes()).collect())
        };
        let integers = |all: &[i64], is_scalar| {
            Tensor::of_bytes(DType::I64, is_scalar, all.iter().flat_map(|it| it.to_le_bytes()).collect())
        };
        let key = site.attributes.keys().copied().find(|name| name.starts_with("value") || *name == "sparse_value");
        let (Some((key, value)), [output], []) =
            (key.and_then(|key| site.attributes.remove_entry(key)), &site.proto.output[..], &site.inputs[..])
        else {
            return site.fault("it must have a value, one output and no input");
        };
        let tensor = match (key, &value.t, &value.sparse_tensor) {
            ("value", Some(tensor), _) => self.tensor(tensor)?,
            ("sparse_value", _, Some(tensor)) => self.sparse_tensor(tensor)?,
            ("value_float", None, _) => Ok(floats(&[value.f.unwrap_or_default()], true)),
            ("value_floats", None, _) => self.spend_if_inlined(value).map(|()| Ok(floats(&value.floats, false)))?,
            ("value_int", None, _) => Ok(integers(&[value.i.unwrap_or_default()], true)),
            ("value_ints", None, _) => self.spend_if_inlined(value).map(|()| Ok(integers(&value.ints, false)))?,
            ("value_string", ..) => self.text_ids(&[value.s.clone().unwrap_or_default()])?.shaped(&[]),
            ("value_strings", ..) => Ok(self.text_ids(&value.strings)?),
            _ => return site.fault(format!("its attribute {} gives no value", shown(key))),
        };
        self.refuse_unread(&site)?;
        self.constant(site.title, output, tensor, false)
    }
}

pub fn unknown_attribute(site: &Site, name: &str) -> String {
    format!("the attribute {} of {}", shown(name), shown(&site.proto.op_type))
}
