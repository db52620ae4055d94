//! Ensembles of decision trees, in the three forms that ONNX has, as the tables that `onnx.ForestRegressor` takes.

use std::collections::HashMap;

use cg_tensor::Number;
use cg_types::DType;

use super::node::{NEWEST, Site};
use super::{Outcome, Reader};
use crate::{Attribute, Element, Operator, Tensor};

/// In the order of their numbers.
const MODES: [&str; 7] =
    ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER"];
const EQUAL: usize = 4;
const MEMBER: usize = 6;
/// For each mode, whether it holds of a value that is below the threshold, equal to it, above it, or NaN.
const HOLDS: [[bool; 4]; 6] = {
    let (y, n) = (true, false);
    [[y, y, n, n], [y, n, n, n], [n, y, y, n], [n, n, y, n], [n, y, n, n], [y, n, y, y]]
};
/// The weights that a model may have, once each node has one for every target.
const MOST_WEIGHTS: usize = 1 << 28;
const MISFIT: &str = "its lists do not describe trees";

#[derive(Default)]
struct Forest {
    /// The feature, the threshold and the children of each. A leaf is its own child.
    nodes: Vec<(usize, f64, [usize; 4])>,
    /// A node, a target and a weight.
    weights: Vec<(usize, usize, f64)>,
    roots: Vec<usize>,
}

/// The numbers in each of a node's lists, by the attribute's name without `_as_tensor`.
struct Lists(HashMap<&'static str, Vec<f64>>);

impl Lists {
    fn all(&self, key: &str) -> &[f64] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn index(&self, key: &str, at: usize) -> Option<usize> {
        self.all(key).get(at).filter(|&&it| it >= 0.0).map(|&it| it as usize)
    }
}

impl Forest {
    fn add_leaf(&mut self) {
        self.nodes.push((0, 0.0, [self.nodes.len(); 4]));
    }

    fn branch(
        lists: &Lists,
        at: usize,
        mode: usize,
        threshold: f64,
        [yes, no]: [usize; 2],
    ) -> Option<(usize, f64, [usize; 4])> {
        let mut holds = *HOLDS.get(mode)?;
        holds[3] |= lists.index("nodes_missing_value_tracks_true", at).is_some_and(|flag| flag != 0);
        Some((lists.index("nodes_featureids", at)?, threshold, holds.map(|holds| if holds { yes } else { no })))
    }

    /// From the older form, in which a node has an id within its tree. `leaves` starts the names of the weights' lists.
    fn by_ids(lists: &Lists, modes: &[Option<usize>], leaves: &str) -> Option<Forest> {
        let (mut forest, mut positions, mut trees) = (Forest::default(), HashMap::new(), HashMap::new());
        for at in 0..modes.len() {
            let tree = lists.index("nodes_treeids", at)?;
            positions.insert((tree, lists.index("nodes_nodeids", at)?), at);
            trees.entry(tree).or_insert_with(|| forest.roots.push(at));
        }
        let find =
            |trees: &str, nodes: &str, at| positions.get(&(lists.index(trees, at)?, lists.index(nodes, at)?)).copied();
        for (at, mode) in modes.iter().enumerate() {
            let Some(mode) = *mode else {
                forest.add_leaf();
                continue;
            };
            let children =
                [find("nodes_treeids", "nodes_truenodeids", at)?, find("nodes_treeids", "nodes_falsenodeids", at)?];
            forest.nodes.push(Forest::branch(lists, at, mode, *lists.all("nodes_values").get(at)?, children)?);
        }
        let [trees, nodes, targets, weights] =
            ["treeids", "nodeids", "ids", "weights"].map(|key| format!("{leaves}_{key}"));
        for (at, &weight) in lists.all(&weights).iter().enumerate() {
            forest.weights.push((find(&trees, &nodes, at)?, lists.index(&targets, at)?, weight));
        }
        Some(forest)
    }

    /// From the newer form, which lists branches and leaves apart. A test for membership becomes a chain of equalities.
    fn by_positions(lists: &Lists) -> Option<Forest> {
        let (mut forest, branches) = (Forest::default(), lists.all("nodes_modes").len());
        (0..branches + lists.all("leaf_weights").len()).for_each(|_| forest.add_leaf());
        let (mut sets, count) = (lists.all("membership_values").split(|it| it.is_nan()), forest.nodes.len());
        for at in 0..branches {
            let child = |ids, flags| {
                lists.index(ids, at)?.checked_add(branches * lists.index(flags, at)?.min(1)).filter(|&it| it < count)
            };
            let (yes, mut no) =
                (child("nodes_truenodeids", "nodes_trueleafs")?, child("nodes_falsenodeids", "nodes_falseleafs")?);
            let (mode, thresholds) = match lists.index("nodes_modes", at)? {
                MEMBER => (EQUAL, sets.next()?),
                mode => (mode, lists.all("nodes_splits").get(at..=at)?),
            };
            for &member in thresholds.get(1..)? {
                forest.nodes.push(Forest::branch(lists, at, mode, member, [yes, no])?);
                no = forest.nodes.len() - 1;
            }
            forest.nodes[at] = Forest::branch(lists, at, mode, thresholds[0], [yes, no])?;
        }
        for (at, &weight) in lists.all("leaf_weights").iter().enumerate() {
            forest.weights.push((branches + at, lists.index("leaf_targetids", at)?, weight));
        }
        let roots = (0..lists.all("tree_roots").len()).map(|at| lists.index("tree_roots", at).filter(|&it| it < count));
        Some(Forest { roots: roots.collect::<Option<_>>()?, ..forest })
    }

    /// The most steps from a node to a leaf; `None` if some never reach one.
    fn depth(&self) -> Option<usize> {
        let onward = |at: usize| self.nodes[at].2.into_iter().filter(move |_| self.nodes[at].2 != [at; 4]);
        let (mut parents, mut depths) = (vec![0; self.nodes.len()], vec![0; self.nodes.len()]);
        (0..self.nodes.len()).flat_map(onward).for_each(|child| parents[child] += 1);
        let mut ready = Vec::from_iter((0..self.nodes.len()).filter(|&at| parents[at] == 0));
        while let Some(at) = ready.pop() {
            for child in onward(at) {
                (depths[child], parents[child]) = (depths[child].max(depths[at] + 1), parents[child] - 1);
                ready.extend((parents[child] == 0).then_some(child));
            }
        }
        depths.into_iter().max().filter(|_| parents.iter().all(|&left| left == 0))
    }

    /// Its features, thresholds, children, weights and roots. A target that a leaf does not weigh has `neutral`.
    fn tables(&self, targets: usize, neutral: f64, dtype: DType) -> Option<[Tensor; 5]> {
        let mut weights = vec![None; self.nodes.len().checked_mul(targets).filter(|&count| count <= MOST_WEIGHTS)?];
        for &(node, target, weight) in &self.weights {
            *weights[node * targets..][..targets].get_mut(target)?.get_or_insert(0.0) += weight;
        }
        let positions = |all: Vec<usize>| {
            Tensor::of_numbers(DType::I32, all.into_iter().map(|it| Number::Int(it.min(i32::MAX as usize) as i128)))
        };
        let floats = |all: Vec<f64>| Tensor::of_numbers(dtype, all.into_iter().map(Number::Float));
        let count = self.nodes.len() as i64;
        Some([
            positions(self.nodes.iter().map(|node| node.0).collect()),
            floats(self.nodes.iter().map(|node| node.1).collect()),
            positions(self.nodes.iter().flat_map(|node| node.2).collect()).shaped(&[count, 4]).ok()?,
            floats(weights.into_iter().map(|it| it.unwrap_or(neutral)).collect())
                .shaped(&[count, targets as i64])
                .ok()?,
            positions(self.roots.clone()),
        ])
    }
}

impl<'a> Reader<'a, '_> {
    pub(super) fn forest_node(&mut self, mut site: Site<'a>) -> Outcome<()> {
        const KEYS: &str = "nodes_treeids nodes_nodeids nodes_featureids nodes_values nodes_splits nodes_truenodeids \
            nodes_falsenodeids nodes_trueleafs nodes_falseleafs nodes_missing_value_tracks_true nodes_hitrates nodes_modes \
            class_treeids class_nodeids class_ids class_weights target_treeids target_nodeids target_ids target_weights \
            leaf_targetids leaf_weights membership_values tree_roots n_targets";
        let (is_newer, is_classifier) =
            (site.proto.op_type == "TreeEnsemble", site.proto.op_type.ends_with("Classifier"));
        let names =
            (!is_newer).then(|| site.attributes.remove("nodes_modes")).flatten().map_or(&[][..], |it| &it.strings);
        let mode = |name: &[u8]| MODES.iter().position(|known| known.as_bytes() == name).unwrap_or(MODES.len());
        let modes = Vec::from_iter(names.iter().map(|name| (name != "LEAF").then(|| mode(name))));
        let (mut lists, mut dtype) = (Lists(HashMap::new()), DType::F32);
        for key in KEYS.split_whitespace() {
            let Some(list) = self.take_numbers(&mut site, &format!("{key} {key}_as_tensor"))? else { continue };
            dtype = if list.dtype == DType::F64 { DType::F64 } else { dtype };
            lists.0.insert(key, list.each_element().map(Element::to_f64).collect());
        }
        let labels = self.take_table(&mut site, "classlabels_int64s classlabels_strings")?;
        let base = self.take_table(&mut site, "base_values base_values_as_tensor")?;
        let aggregate = take_choice(&mut site, "aggregate_function", ["AVERAGE", "SUM", "MIN", "MAX"], "SUM");
        let transform =
            take_choice(&mut site, "post_transform", ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"], "NONE");

        let forest = if is_newer {
            Forest::by_positions(&lists)
        } else {
            Forest::by_ids(&lists, &modes, if is_classifier { "class" } else { "target" })
        };
        let Some((depth, mut forest)) = forest.and_then(|forest| Some((forest.depth()?, forest))) else {
            return site.fault(MISFIT);
        };
        let classes = labels.and_then(|it| Some(self.values[it.0].constant.as_ref()?.tensor.count()));
        let mut targets = classes.or(lists.index("n_targets", 0)).unwrap_or(1);
        // Of two classes, converters weigh only the second, whatever they call it.
        if classes == Some(2) && forest.weights.windows(2).all(|pair| pair[0].1 == pair[1].1) {
            forest.weights.iter_mut().for_each(|weight| weight.1 = 0);
            targets = 1;
        }
        let neutral = match &aggregate[..] {
            "MIN" => f64::INFINITY,
            "MAX" => f64::NEG_INFINITY,
            _ => 0.0,
        };
        let Some(tables) = forest.tables(targets, neutral, dtype).filter(|_| targets > 0) else {
            return site.fault(MISFIT);
        };
        for (purpose, table) in ["features", "thresholds", "children", "weights", "roots"].into_iter().zip(tables) {
            site.inputs.push(Some(self.table(&site.title, purpose, table)?));
        }
        site.inputs.extend([base, labels]);
        let operator = match is_classifier {
            true => Operator::new("ForestClassifier", NEWEST)
                .with("chances", Attribute::Int(forest.weights.iter().all(|it| it.2 >= 0.0).into())),
            false => Operator::new("ForestRegressor", NEWEST)
                .with("aggregate", Attribute::Text(aggregate))
                .with("keeps_type", Attribute::Int(is_newer.into())),
        };
        let operator =
            operator.with("depth", Attribute::Int(depth as i64)).with("post_transform", Attribute::Text(transform));
        let outputs = self.operator_node(site, operator)?;
        labels.zip(outputs.first()).into_iter().for_each(|(labels, &output)| self.carried.pass(&[labels], output));
        Ok(())
    }
}

/// An attribute that the older forms give by name, and the newer one by number.
fn take_choice<const N: usize>(site: &mut Site, key: &str, names: [&str; N], default: &str) -> String {
    match site.attributes.remove(key).map(|attribute| (&attribute.s, attribute.i.unwrap_or_default())) {
        Some((Some(name), _)) => String::from_utf8_lossy(name).into_owned(),
        Some((_, number)) => names.get(number as usize).map_or(number.to_string(), |name| (*name).to_owned()),
        None => default.to_owned(),
    }
}
