//! The ranks that a batching rule needs. A generic graph's types have runs, and a derivative's often have no shape.

use cg_ir::rules::{Evident, Input};
use cg_ir::{Builder, Node, Op, ValueId};
use cg_types::{Dim, Shape, Storage, Type};
use rustc_hash::FxHashMap;

/// Better types for the values whose own are vague. Of their sizes, only the constants mean anything.
#[derive(Default)]
pub struct Ranks(FxHashMap<ValueId, Type>);

/// Whether a rank in it is not known, or the length of what may be a shape.
fn is_vague(ty: &Type) -> bool {
    ty.any(|part| {
        part.as_tensor().is_some_and(|tensor| match tensor.shape.rank() {
            Some(1) => tensor.storage == Storage::I64 && tensor.shape.constants().is_none(),
            rank => rank.is_none(),
        })
    })
}

fn blurred(ty: &Type) -> Type {
    ty.map_dims(&|_| Dim::wildcard())
}

impl Ranks {
    pub fn type_of<'a>(&'a self, value: ValueId, build: &'a Builder) -> &'a Type {
        self.0.get(&value).unwrap_or(build.type_of(value))
    }

    /// That of a tensor, or of each in a list.
    pub fn shape_of<'a>(&'a self, value: ValueId, build: &'a Builder) -> Option<&'a Shape> {
        let ty = self.type_of(value, build);
        Some(&if let Type::List(element, _) = ty { element } else { ty }.as_tensor()?.shape)
    }

    /// For a node that has no blocks.
    pub fn infer(&mut self, node: &Node, build: &Builder) {
        let Some(&output) = node.outputs.first().filter(|&&output| is_vague(build.type_of(output))) else { return };
        let (own, input) = (build.type_of(output), |position: usize| self.type_of(node.inputs[position], build));
        let inferred = match (&node.op, own) {
            (Op::Primitive(primitive), Type::Tensor(tensor)) => {
                let known = |&value: &ValueId| {
                    let length = build.is_list(value).then(Dim::wildcard);
                    Some(Input { length, ..self.shape_of(value, build)?.clone().into() })
                };
                let shape = node
                    .inputs
                    .iter()
                    .map(known)
                    .collect::<Option<Vec<_>>>()
                    .and_then(|it| Evident::assumed(primitive, &it));
                shape.map(|shape| Type::tensor(tensor.storage.clone(), shape))
            }
            (Op::Retype | Op::Detach, Type::Tensor(tensor)) => {
                input(0).as_tensor().map(|from| Type::tensor(tensor.storage.clone(), from.shape.clone()))
            }
            (Op::Retype | Op::Detach, Type::List(..)) => Some(input(0).clone()),
            (Op::Retype | Op::Detach | Op::SetSlot(_), Type::Record(record)) if let Type::Record(from) = input(0) => {
                Some(with_slots(record, from.slots.iter().map(|slot| slot.ty.clone())))
            }
            (&Op::Slot(index), _) if let Type::Record(record) = input(0) => Some(record.slots[index].ty.clone()),
            (Op::Element, _) if let Type::List(element, _) = input(0) => Some(Type::clone(element)),
            (Op::Pack, Type::Record(record)) => {
                Some(with_slots(record, (0..node.inputs.len()).map(|at| input(at).clone())))
            }
            (Op::Pack | Op::Repeat, _) if !node.inputs.is_empty() => Some(Builder::list_of(input(0).clone())),
            (Op::Append | Op::SetElement, _) => Some(Builder::list_of(input(node.inputs.len() - 1).clone())),
            _ => None,
        };
        self.set(output, inferred);
    }

    fn set(&mut self, value: ValueId, ty: Option<Type>) {
        let keep_constants = |dim: &Dim| if dim.as_constant().is_some() { dim.clone() } else { Dim::wildcard() };
        match ty {
            Some(ty) => self.0.insert(value, ty.map_dims(&keep_constants)),
            None => self.0.remove(&value),
        };
    }

    /// For a loop's parameter, from its first value. [`Ranks::is_steady`] then confirms it.
    pub fn start(&mut self, parameter: ValueId, first: ValueId, build: &Builder) {
        let ty = is_vague(build.type_of(parameter)).then(|| blurred(self.type_of(first, build)));
        self.set(parameter, ty);
    }

    pub fn is_steady(&self, parameter: ValueId, next: ValueId, build: &Builder) -> bool {
        self.0.get(&parameter).is_none_or(|own| is_vague_rank(own) || ranks(own) == ranks(self.type_of(next, build)))
    }

    /// For a value that is one of two. An empty list has no say in the ranks of its elements.
    pub fn join(&mut self, value: ValueId, sources: [ValueId; 2], build: &Builder) {
        let [a, b] = sources.map(|source| self.type_of(source, build));
        let ty = match (a, b) {
            _ if !is_vague(build.type_of(value)) => None,
            _ if a == b => Some(a.clone()),
            _ if ranks(a) == ranks(b) => Some(blurred(a)),
            (Type::List(..), _) if is_vague_rank(a) => Some(blurred(b)),
            (Type::List(..), _) if is_vague_rank(b) => Some(blurred(a)),
            _ => None,
        };
        self.set(value, ty);
    }
}

fn with_slots(record: &cg_types::Record, types: impl Iterator<Item = Type>) -> Type {
    let slots = record.slots.iter().zip(types).map(|(slot, ty)| cg_types::Slot { ty, ..slot.clone() });
    Type::Record(cg_types::Record { schema: None, slots: slots.collect() }.into())
}

/// Those of its tensors, in order.
fn ranks(ty: &Type) -> Vec<Option<usize>> {
    let mut ranks = Vec::new();
    ty.walk(&mut |part| ranks.extend(part.as_tensor().map(|tensor| tensor.shape.rank())));
    ranks
}

fn is_vague_rank(ty: &Type) -> bool {
    ranks(ty).contains(&None)
}
