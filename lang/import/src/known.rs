//! What the model and the solver say of each value.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use cg_check::Requirement;
use cg_disk::Solution;
use cg_onnx::{Block, Element, Model, Node, Op, Tensor, ValueId};
use cg_types::{Condition, DType, Dim, Facts, Relation, Type, Var};

use crate::call::Call;

/// What an [`Op::Expression`] that only passes its input on is written as.
pub const COPY: &str = "{0}";

/// Operators whose inputs after the first are settings, and never trained.
const TAKE_SETTINGS: [&str; 9] = ["Resize", "Upsample", "Range", "OneHot", "Pow", "Clip", "Pad", "Dropout", "Where"];

pub struct Known<'a> {
    pub model: &'a Model,
    pub requirements: Vec<Condition>,
    /// The dims of the ports.
    pub dims: Vec<Var>,
    facts: Facts,
    types: HashMap<ValueId, Type>,
    elements: HashMap<ValueId, Arc<[Dim]>>,
    makers: HashMap<ValueId, &'a Node>,
    /// What each value is only a copy of.
    originals: HashMap<ValueId, ValueId>,
    settings: HashSet<ValueId>,
    /// The value that stands for each loop's index, and for each size that only the run knows.
    pub variables: HashMap<Var, ValueId>,
    /// The latter, with their axes, by the first tensor that has them. They are numbered on from the model's values.
    pub sizes: HashMap<ValueId, Vec<(ValueId, usize)>>,
}

impl<'a> Known<'a> {
    pub fn new(model: &'a Model, body: &'a Block, solution: Solution) -> Known<'a> {
        let stated = |requirement: &Requirement| match requirement {
            Requirement::Holds(condition) => Some(condition.clone()),
            _ => None,
        };
        let requirements: Vec<Condition> = solution.main.requirements.iter().filter_map(stated).collect();
        let mut facts = Facts::default();
        requirements.iter().for_each(|condition| facts.assume(condition.clone()));
        let simple = |dim: &Dim| if dim.as_var().is_some() { dim.clone() } else { facts.simplify(dim) };
        let mut known = Known {
            model,
            requirements,
            dims: solution.main.generics.iter().map(|generic| generic.var.clone()).collect(),
            types: solution.types.iter().map(|(&id, ty)| (id, ty.map_dims(&simple))).collect(),
            elements: solution.elements.iter().map(|(&id, all)| (id, all.iter().map(simple).collect())).collect(),
            facts,
            makers: HashMap::new(),
            originals: HashMap::new(),
            settings: HashSet::new(),
            variables: HashMap::new(),
            sizes: HashMap::new(),
        };
        known.survey(body);
        known
    }

    fn survey(&mut self, block: &'a Block) {
        for node in &block.nodes {
            if let Op::Loop(repeated) = &node.op {
                let index = self.elements.get(&repeated.index).and_then(|all| all.first()?.as_var().cloned());
                self.variables.extend(index.map(|var| (var, repeated.index)));
                repeated.states.iter().for_each(|&state| self.find_sizes(state));
            }
            node.blocks().iter().for_each(|block| self.survey(block));
            if let Some(original) = node.input(0).filter(|&input| self.is_copy(node, input)) {
                self.originals.insert(node.outputs[0], self.original(original));
            }
            if node.operator().is_some_and(|operator| TAKE_SETTINGS.contains(&operator.name.as_str())) {
                let settings: Vec<_> = node.inputs.iter().skip(1).flatten().map(|&id| self.original(id)).collect();
                self.settings.extend(settings);
            }
            for &output in &node.outputs {
                self.makers.insert(output, node);
                self.find_sizes(output);
            }
        }
    }

    fn is_copy(&self, node: &Node, input: ValueId) -> bool {
        let [output] = node.outputs[..] else { return false };
        match (&node.op, node.operator().map_or("", |operator| &operator.name)) {
            (Op::Expression(expression), _) => expression == COPY,
            (_, "Identity") => true,
            (_, "Dropout") => node.input(2).is_none(),
            (_, "Cast" | "CastLike" | "Reshape" | "Expand" | "Flatten") => self.ty(input) == self.ty(output),
            _ => false,
        }
    }

    fn find_sizes(&mut self, id: ValueId) {
        for (axis, dim) in self.shape(id).into_iter().flatten().enumerate() {
            if let Some(var) = dim.as_var().filter(|var| var.name.is_none() && !self.variables.contains_key(var)) {
                let size = ValueId(self.next_id());
                self.variables.insert(var.clone(), size);
                self.sizes.entry(id).or_default().push((size, axis));
            }
        }
    }

    /// The first number that no value has.
    pub fn next_id(&self) -> usize {
        self.model.values.len() + self.variables.len()
    }

    pub fn original(&self, id: ValueId) -> ValueId {
        self.originals.get(&id).copied().unwrap_or(id)
    }

    pub fn ty(&self, id: ValueId) -> Option<&Type> {
        self.types.get(&id)
    }

    pub fn dtype(&self, id: ValueId) -> Option<DType> {
        self.ty(id)?.as_tensor()?.storage.dtype()
    }

    pub fn shape(&self, id: ValueId) -> Option<Vec<Dim>> {
        self.ty(id)?.as_tensor()?.shape.dims()
    }

    pub fn rank(&self, id: ValueId) -> Option<usize> {
        self.ty(id)?.as_tensor()?.shape.rank()
    }

    pub fn proves(&self, left: &Dim, relation: Relation, right: &Dim) -> bool {
        self.facts.proves(left, relation, right)
    }

    pub fn maker(&self, id: ValueId) -> Option<&'a Node> {
        self.makers.get(&self.original(id)).copied()
    }

    /// The node that makes a value, if it is this operator.
    pub fn made_by(&self, id: ValueId, name: &str) -> Option<Call<'_>> {
        self.call(self.maker(id)?).filter(|call| call.operator.name == name)
    }

    pub fn call(&self, node: &'a Node) -> Option<Call<'_>> {
        Some(Call { known: self, node, operator: node.operator()? })
    }

    pub fn constant(&self, id: ValueId) -> Option<&'a Tensor> {
        self.model.values.get(self.original(id).0)?.constant.as_ref().map(|constant| &constant.tensor)
    }

    /// Whether a value belongs in the checkpoint: it is large, or looks like something that was trained.
    pub fn is_weight(&self, id: ValueId) -> bool {
        let id = self.original(id);
        self.model.values.get(id.0).and_then(|value| value.constant.as_ref()).is_some_and(|constant| {
            let tensor = &constant.tensor;
            let is_parameter = !matches!(tensor.dtype, DType::I64 | DType::I32 | DType::Bool)
                && !tensor.shape.is_empty()
                && tensor.count() > 0
                && !self.settings.contains(&id)
                && !constant.key.to_lowercase().contains("const");
            !tensor.is_small() || (constant.is_initializer && is_parameter)
        })
    }

    /// Of an `i64` or `bool` tensor that is followed, or of any small constant of integers.
    pub fn elements(&self, id: ValueId) -> Option<Vec<Dim>> {
        let written = || self.constant(id).filter(|tensor| tensor.is_small())?.integers();
        self.elements.get(&id).map(|all| all.to_vec()).or_else(|| Some(written()?.into_iter().map(Dim::from).collect()))
    }

    /// The one element of a constant.
    pub fn number(&self, id: ValueId) -> Option<f64> {
        match self.constant(id)?.item()? {
            Element::Float(value) => Some(value),
            Element::Int(value) => Some(value as f64),
            Element::Bool(_) => None,
        }
    }
}
