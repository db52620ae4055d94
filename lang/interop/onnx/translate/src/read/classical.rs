//! The operators of `ai.onnx.ml`. Their long lists of numbers become inputs, so that they are weights like any other.

use cg_tensor::Number;
use cg_types::DType;

use super::attribute::kind;
use super::node::{NEWEST, Site};
use super::{Outcome, Reader, lacking_element, shown};
use crate::proto::AttributeKind as Kind;
use crate::tensor::Fault;
use crate::{Carried, Operator, Tensor, ValueId};

pub const DOMAIN: &str = "ai.onnx.ml";

/// An operator's lists, in the order of its inputs. A list may be any one of several attributes.
fn lists(operator: &str) -> &'static [&'static str] {
    match operator {
        "Scaler" => &["offset", "scale"],
        "Imputer" => &["imputed_value_floats imputed_value_int64s"],
        "OneHotEncoder" => &["cats_int64s cats_strings"],
        "LinearRegressor" => &["coefficients", "intercepts"],
        "LinearClassifier" => &["classlabels_ints classlabels_strings", "coefficients", "intercepts"],
        "SVMRegressor" => &["coefficients", "rho", "support_vectors"],
        "SVMClassifier" => &[
            "classlabels_ints classlabels_strings",
            "coefficients",
            "rho",
            "support_vectors",
            "vectors_per_class",
            "prob_a",
            "prob_b",
        ],
        _ => &[],
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn classical_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        let (name, Some(x)) = (site.proto.op_type.as_str(), site.inputs.first().copied().flatten()) else {
            return site.fault("it has no input");
        };
        let full = format!("{DOMAIN}.{name}");
        match name {
            // The maps' keys are the labels of the matrix's columns, in order.
            "ZipMap" => return self.bind_outputs(&site, &[x]),
            "TreeEnsemble" | "TreeEnsembleClassifier" | "TreeEnsembleRegressor" => return self.forest_node(site),
            "LabelEncoder" | "CategoryMapper" => return self.encoder_node(site, x),
            _ if lists(name).is_empty() => return self.carried_node(site, &full, NEWEST),
            _ => {}
        }
        for keys in lists(name) {
            let list = self.take_table(&mut site, keys)?;
            site.inputs.push(list);
        }
        let first = site.inputs[1].filter(|&it| self.carried.is_text(it));
        if self.carried.is_text(x) != (name == "OneHotEncoder" && first.is_some()) {
            return site.fault("its input and its attributes do not agree on whether they hold strings");
        }
        let outputs = self.operator_node(site, Operator::new(&full, NEWEST))?;
        if let Some((labels, &output)) = first.zip(outputs.first()).filter(|_| name.ends_with("Classifier")) {
            self.carried.pass(&[labels], output);
        }
        Ok(())
    }

    fn encoder_node(&mut self, mut site: Site<'a>, x: ValueId) -> Outcome<()> {
        let [keys, values] = match (site.proto.op_type.as_str(), self.carried.is_text(x)) {
            ("CategoryMapper", true) => ["cats_strings", "cats_int64s"],
            ("CategoryMapper", false) => ["cats_int64s", "cats_strings"],
            _ => [
                "keys_strings keys_int64s keys_floats keys_tensor",
                "values_strings values_int64s values_floats values_tensor",
            ],
        };
        let (Some(keys), Some(values)) = (self.take_table(&mut site, keys)?, self.take_numbers(&mut site, values)?)
        else {
            return self.lacking(site, vec!["an encoder without lists of keys and values".to_owned()]);
        };
        if self.carried.is_text(x) != self.carried.is_text(keys) {
            return site.fault("its input and its keys do not agree on whether they hold strings");
        }
        let (key, fallback) = match values.carried {
            Some(Carried::Text) => ("default_string", self.text_ids(&["_Unused".into()])?),
            _ if values.dtype.is_float() => ("default_float", Tensor::of_numbers(values.dtype, [Number::Float(-0.0)])),
            _ => ("default_int64", Tensor::of_numbers(values.dtype, [Number::Int(-1)])),
        };
        let default = self.take_numbers(&mut site, &format!("default_tensor {key}"))?.unwrap_or(fallback);
        site.attributes.retain(|key, _| !key.starts_with("default_"));
        let (values, default) =
            (self.table(&site.title, "values", values)?, self.table(&site.title, "default", default)?);
        site.inputs.extend([keys, values, default].map(Some));
        let outputs = self.operator_node(site, Operator::new(&format!("{DOMAIN}.LabelEncoder"), NEWEST))?;
        outputs.into_iter().for_each(|output| self.carried.pass(&[values], output));
        Ok(())
    }

    pub(super) fn take_table(&mut self, site: &mut Site<'a>, keys: &str) -> Outcome<Option<ValueId>> {
        let purpose =
            keys.split(' ').next().map_or("", |key| key.trim_end_matches("_ints").trim_end_matches("_int64s"));
        self.take_numbers(site, keys)?.map(|tensor| self.table(&site.title, purpose, tensor)).transpose()
    }

    /// The first of these attributes that has any elements, as a vector. It takes them all.
    pub(super) fn take_numbers(&mut self, site: &mut Site<'a>, keys: &str) -> Outcome<Option<Tensor>> {
        let mut found = None;
        for (key, list) in Vec::from_iter(keys.split(' ').filter_map(|key| site.attributes.remove_entry(key))) {
            self.spend_if_inlined(list)?;
            let integers = list.ints.iter().chain(&list.i).map(|&it| Number::Int(it.into()));
            let floats = list.floats.iter().chain(&list.f).map(|&it| Number::Float(it.into()));
            let tensor = match (kind(list), &list.t) {
                (Kind::Int | Kind::Ints, _) => Ok(Tensor::of_numbers(DType::I64, integers)),
                (Kind::Float | Kind::Floats, _) => Ok(Tensor::of_numbers(DType::F32, floats)),
                (Kind::String, _) => Ok(self.text_ids(&[list.s.clone().unwrap_or_default()])?),
                (Kind::Strings, _) => Ok(self.text_ids(&list.strings)?),
                (Kind::Tensor, Some(tensor)) if !tensor.string_data.is_empty() => {
                    Ok(self.text_ids(&tensor.string_data)?)
                }
                (Kind::Tensor, Some(tensor)) => {
                    let tensor = Tensor::dense(tensor, &mut |extent, _| (self.external)(extent, true));
                    tensor.and_then(|it| {
                        if it.dtype.is_complex() {
                            Err("it is complex".into())
                        } else {
                            it.clone().shaped(&[it.count() as i64])
                        }
                    })
                }
                _ => Err("it is no list".into()),
            };
            match tensor {
                Ok(tensor) => found = found.or((tensor.count() > 0).then_some(tensor)),
                Err(Fault::Element(name)) => {
                    return site.fault(format!("{} has {}", shown(key), lacking_element(&name)));
                }
                Err(Fault::Malformed(clause)) => return site.fault(format!("{}: {clause}", shown(key))),
            }
        }
        Ok(found)
    }
}
