//! Follows the values whose element type cg holds in another: strings, and numbers of 8 bits and fewer.
//!
//! Most operators only move such elements, and so work on the carrier as they are. Those that make them are told which.

use std::collections::{HashMap, HashSet};

use cg_tensor::Number;
use cg_types::DType;
use prost::bytes::Bytes;

use super::node::{NEWEST, Site};
use super::{LINE_BYTES, Outcome, Reader, declared, shown};
use crate::element::carrier;
use crate::{Attribute, Carried, Declared, Node, Op, Operator, Size, Tensor, Value, ValueId, proto};

/// Each element of their result is one of their inputs'.
const MOVING: &str = "Compress Concat Expand Flatten Gather GatherElements GatherND Identity Optional OptionalGetElement \
    Reshape Slice Split Squeeze Tile Transpose Unsqueeze Where ai.onnx.ml.ArrayFeatureExtractor";

#[derive(Default)]
pub struct Carriers {
    values: HashMap<ValueId, Carried>,
    /// The strings that may be none of the model's own, and so cannot be told apart.
    foreign: HashSet<ValueId>,
    ids: HashMap<String, usize>,
    /// The value that lists the model's strings, once something needs it.
    list: Option<ValueId>,
    /// Whether the run adds each new string to that list, so that none is foreign.
    pub interns: bool,
    /// Whether something was refused that interning would allow.
    pub wants_interning: bool,
    /// The list with all that has been added so far.
    pub longest: Option<ValueId>,
}

impl Carriers {
    pub fn new(interns: bool) -> Carriers {
        Carriers { interns, ..Carriers::default() }
    }

    pub fn set(&mut self, value: ValueId, carried: Option<Carried>) {
        self.values.extend(carried.map(|carried| (value, carried)));
    }

    pub fn is_text(&self, value: ValueId) -> bool {
        self.values.get(&value) == Some(&Carried::Text)
    }

    /// Notes that the elements of `output` come from `inputs`.
    pub fn pass(&mut self, inputs: &[ValueId], output: ValueId) {
        self.set(output, inputs.iter().find_map(|input| self.values.get(input).copied()));
        if inputs.iter().any(|input| self.foreign.contains(input)) {
            self.foreign.insert(output);
        }
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn text_ids(&mut self, texts: &[Bytes]) -> Outcome<Tensor> {
        let (count, ids) = (self.carried.ids.len(), &mut self.carried.ids);
        let mut id = |text: &Bytes| {
            let next = ids.len();
            Number::Int(*ids.entry(String::from_utf8_lossy(text).into_owned()).or_insert(next) as i128)
        };
        let mut tensor = Tensor::of_numbers(DType::I64, texts.iter().map(&mut id));
        tensor.carried = Some(Carried::Text);
        self.spend((self.carried.ids.len() - count) * LINE_BYTES).map(|()| tensor)
    }

    pub(super) fn text_list(&mut self) -> ValueId {
        let list = self.carried.list.unwrap_or_else(|| self.helper("strings"));
        self.carried.list = Some(list);
        self.carried.longest.unwrap_or(list)
    }

    /// After an input of strings, its name means their ids.
    pub(super) fn carried_input(
        &mut self,
        title: String,
        name: &'a str,
        port: ValueId,
        declared: Declared,
    ) -> Outcome<()> {
        let expression = match (declared.carried, declared.shape.as_deref()) {
            (Some(Carried::Text), Some([])) => "onnx.TextIds([{0}], {1})[0]",
            (Some(Carried::Text), Some([_])) => "onnx.TextIds({0}, {1})",
            (Some(Carried::Text), Some([_, Size::Fixed(1)])) => "onnx.TextIds({0}, {1})[:, none]",
            (Some(Carried::Text), Some([_, _])) => "stack([onnx.TextIds(row, {1}) for row in {0}])",
            (Some(Carried::Text), _) => {
                return self.node(
                    title,
                    Op::Unsupported(vec!["strings with more than two axes".to_owned()]),
                    [],
                    [port],
                );
            }
            (carried, _) => {
                self.carried.set(port, carried);
                return Ok(());
            }
        };
        let mut list = self.text_list();
        if self.carried.interns {
            let rows = match declared.shape.as_deref() {
                Some([]) => "[[{0}]]",
                Some([_] | [_, Size::Fixed(1)]) => "[{0}]",
                _ => "{0}",
            };
            list = self.compute(&title, "strings", &format!("onnx.WithTexts({rows}, {{1}})"), &[port, list])?;
            self.carried.longest = Some(list);
        }
        let ids = self.compute(&title, "ids", expression, &[port, list])?;
        self.values[port.0].declared = Some(declared);
        self.carried.set(ids, Some(Carried::Text));
        self.carried.foreign.extend((!self.carried.interns).then_some(ids));
        self.frame.scopes[0].insert(name, Some(ids));
        Ok(())
    }

    /// The results of the main graph, with a list of strings in the place of their ids.
    pub(super) fn carried_outputs(&mut self, graph: &proto::Graph, mut results: Vec<ValueId>) -> Outcome<Vec<ValueId>> {
        for (result, output) in results.iter_mut().zip(&graph.output) {
            let is_declared = declared(output).is_ok_and(|it| it.carried == Some(Carried::Text));
            let (ids, title) = (*result, format!("output {}", shown(&output.name)));
            if self.carried.foreign.contains(&ids) {
                self.carried.wants_interning = true;
            } else if self.carried.is_text(ids) {
                let name = std::mem::replace(&mut self.values[ids.0].name, "(ids)".to_owned());
                self.made_up.push(ids);
                *result = ValueId(self.values.len());
                self.values.push(Value { name, declared: None, constant: None });
                let list = self.text_list();
                self.bind(&title, *result, "onnx.Texts({0}, {1})", &[ids, list])?;
            } else if is_declared && !self.nodes.iter().any(|node| matches!(node.op, Op::Unsupported(_))) {
                self.node(title, Op::Unsupported(vec!["strings that it computes".to_owned()]), [], [])?;
            }
        }
        if let Some(list) = self.carried.list {
            let mut all = Vec::from_iter(std::mem::take(&mut self.carried.ids));
            all.sort_by_key(|(_, id)| *id);
            let op = Op::Texts(all.into_iter().map(|(text, _)| text).collect());
            self.nodes.insert(
                0,
                Node { title: "the model's strings".to_owned(), op, inputs: Vec::new(), outputs: vec![list] },
            );
        }
        Ok(results)
    }

    /// A node that is the operator `name`, unless a carried type makes it another.
    pub(super) fn carried_node(&mut self, mut site: Site<'a>, name: &str, opset: i64) -> Outcome<()> {
        let inputs = Vec::from_iter(site.inputs.iter().flatten().copied());
        let of_input = |at: usize| self.carried.values.get(site.inputs.get(at)?.as_ref()?).copied();
        let of_attribute = |key: &str| carrier(site.attributes.get(key)?.i?).ok()?.1;
        let made = match name {
            "Cast" => of_attribute("to"),
            "CastLike" => of_input(1),
            "QuantizeLinear" => of_attribute("output_dtype").or(of_input(2)),
            _ => None,
        };
        let (has_text, is_moving) =
            (inputs.iter().any(|&it| self.carried.is_text(it)), MOVING.split_whitespace().any(|it| it == name));
        let is_comparison = name == "Equal";
        self.carried.wants_interning |=
            is_comparison && has_text && inputs.iter().all(|it| self.carried.foreign.contains(it));
        let operator = match (made, of_input(0)) {
            (Some(Carried::Text), Some(Carried::Text)) => return self.bind_outputs(&site, &inputs[..1]),
            _ if made == Some(Carried::Text)
                || has_text && !(is_moving || is_comparison || matches!(name, "Shape" | "Size")) =>
            {
                return self.lacking(site, vec![format!("strings in {}", shown(name))]);
            }
            (Some(Carried::Narrow(narrow)), _) => {
                site.attributes.retain(|key, _| !matches!(*key, "to" | "output_dtype"));
                site.inputs.truncate(if name == "CastLike" { 1 } else { 3 });
                let name = if name == "QuantizeLinear" { "QuantizeNarrow" } else { "CastNarrow" };
                Operator::new(name, NEWEST).with("format", Attribute::Text(narrow.name.to_owned()))
            }
            (_, Some(_)) if name.ends_with("GatherBlockQuantized") => {
                Operator::new(name, opset).with("unpacked", Attribute::Int(1))
            }
            _ => Operator::new(name, opset),
        };
        for output in self.operator_node(site, operator)? {
            self.carried.pass(if is_moving { &inputs } else { &[] }, output);
            self.carried.set(output, made);
        }
        Ok(())
    }
}
