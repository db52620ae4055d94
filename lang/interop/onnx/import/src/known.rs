//! What the model and the solver say of each value.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use cg_check::Requirement;
use cg_model::Solution;
use cg_onnx::{Block, Element, Model, Node, Op, Tensor, ValueId};
use cg_types::{Condition, DType, Dim, Facts, Relation, Type, Var, VarKind};

use crate::call::Call;
use crate::roles::{self, Role};

/// What an [`Op::Expression`] that only passes its input on is written as.
pub const COPY: &str = "{0}";

pub struct Known<'a> {
    pub model: &'a Model,
    pub requirements: Vec<Condition>,
    /// The dims of the ports.
    pub dims: Vec<Var>,
    pub facts: Facts,
    types: HashMap<ValueId, Type>,
    elements: HashMap<ValueId, Arc<[Dim]>>,
    makers: HashMap<ValueId, &'a Node>,
    /// What each value is only a copy of.
    originals: HashMap<ValueId, ValueId>,
    /// The inputs that have a default.
    optional: HashSet<ValueId>,
    /// Of the constants that go in the checkpoint.
    pub roles: HashMap<ValueId, Role>,
    /// Where each value is made, counted in the order of the source.
    places: HashMap<ValueId, usize>,
    /// The value that stands for each loop's index, and for each size that only the run knows; and the places at which
    /// it is in scope.
    variables: HashMap<Var, (ValueId, Range<usize>)>,
    /// The latter, with their axes, by the first tensor that has them. They are numbered on from the model's values.
    pub sizes: HashMap<ValueId, Vec<(ValueId, usize)>>,
}

impl<'a> Known<'a> {
    /// `roles` are those that the model states.
    pub fn new(
        model: &'a Model,
        body: &'a Block,
        solution: Solution,
        optional: HashSet<ValueId>,
        roles: &HashMap<ValueId, Role>,
    ) -> Known<'a> {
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
            optional,
            roles: HashMap::new(),
            places: HashMap::new(),
            variables: HashMap::new(),
            sizes: HashMap::new(),
        };
        known.survey(body, &model.inputs, &mut 0);
        known.roles = roles::roles(&known, body, roles);
        known
    }

    /// `ports` are the values that `block` starts with, and `place` is the last one so far.
    fn survey(&mut self, block: &'a Block, ports: &[ValueId], place: &mut usize) {
        let mut bound = self.define(ports, place);
        for node in &block.nodes {
            if let Op::Loop(repeated) = &node.op {
                let (index, first) = (repeated.index, *place + 1);
                let var = self.elements.get(&index).and_then(|all| all.first()?.as_var().cloned());
                self.variables.extend(var.clone().map(|var| (var, (index, first..usize::MAX))));
                self.survey(&repeated.body, &[&[index], &repeated.states[..]].concat(), place);
                self.end_scope(var, *place);
            } else {
                node.blocks().iter().for_each(|branch| self.survey(branch, &[], place));
            }
            if let Some(original) = node.input(0).filter(|&input| self.is_copy(node, input)) {
                self.originals.insert(node.outputs[0], self.original(original));
            }
            self.makers.extend(node.outputs.iter().map(|&output| (output, node)));
            bound.extend(self.define(&node.outputs, place));
        }
        self.end_scope(bound, *place);
    }

    /// Gives `values` the next place, and gives the sizes that they are the first to have.
    fn define(&mut self, values: &[ValueId], place: &mut usize) -> Vec<Var> {
        *place += 1;
        let mut bound = Vec::new();
        for &id in values {
            self.places.insert(id, *place);
            for (axis, dim) in self.shape(id).into_iter().flatten().enumerate() {
                let is_new = |var: &&Var| var.name.is_none() && !self.variables.contains_key(var);
                if let Some(var) = dim.as_var().filter(|var| var.kind == VarKind::Size).filter(is_new) {
                    let size = ValueId(self.next_id());
                    self.variables.insert(var.clone(), (size, *place + 1..usize::MAX));
                    self.sizes.entry(id).or_default().push((size, axis));
                    bound.push(var.clone());
                }
            }
        }
        bound
    }

    fn end_scope(&mut self, vars: impl IntoIterator<Item = Var>, last: usize) {
        for var in vars {
            self.variables.entry(var).and_modify(|(_, scope)| scope.end = last + 1);
        }
    }

    /// The value that stands for `var`, if there is one in scope where `user` is made.
    pub fn variable(&self, var: &Var, user: ValueId) -> Option<ValueId> {
        let (value, scope) = self.variables.get(var)?;
        scope.contains(self.places.get(&user)?).then_some(*value)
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

    /// The tensor of a constant, or the default of an input.
    pub fn stored(&self, id: ValueId) -> Option<&'a Tensor> {
        self.model.values.get(self.original(id).0)?.constant.as_ref().map(|constant| &constant.tensor)
    }

    pub fn constant(&self, id: ValueId) -> Option<&'a Tensor> {
        self.stored(id).filter(|_| !self.optional.contains(&self.original(id)))
    }

    /// Whether a value is read from the checkpoint.
    pub fn is_weight(&self, id: ValueId) -> bool {
        self.constant(id).is_some() && self.roles.contains_key(&self.original(id))
    }

    /// Of an `i64` or `bool` tensor that is followed, or of any small constant of integers.
    pub fn elements(&self, id: ValueId) -> Option<Vec<Dim>> {
        let written = || self.constant(id).filter(|tensor| tensor.is_small())?.integers();
        self.elements.get(&id).map(|all| all.to_vec()).or_else(|| Some(written()?.into_iter().map(Dim::from).collect()))
    }

    /// The one element of a constant that is no weight.
    pub fn number(&self, id: ValueId) -> Option<f64> {
        match self.constant(id).filter(|_| !self.is_weight(id))?.item()? {
            Element::Float(value) => Some(value),
            Element::Int(value) => Some(value as f64),
            Element::Bool(_) => None,
        }
    }
}
