//! What is known of each value of the function being made.
//!
//! Here a variable in a tensor's shape stands for one size throughout, so shapes that are written alike are equal.

use cg_ir::rules::{Evident, Input};
use cg_ir::{Block, Constant, Function, Op, Scalar, ValueId};
use cg_kernels::{Context, Number, Tensor};
use cg_source::{Name, limits};
use cg_types::{DType, Dim, Owner, Shape, Storage, Type, Var, VarKind};
use rustc_hash::FxHashMap;

pub struct Values<'a> {
    pub context: &'a Context,
    types: Vec<Type>,
    /// Those that are small, real and free to be folded.
    constants: FxHashMap<ValueId, Tensor>,
    /// See [`Function::sizes`].
    pub sizes: Vec<(Var, ValueId)>,
    variables: u32,
}

impl<'a> Values<'a> {
    pub fn new(context: &'a Context) -> Values<'a> {
        Values { context, types: Vec::new(), constants: FxHashMap::default(), sizes: Vec::new(), variables: 0 }
    }

    pub fn into_function(self, name: Name, body: Block) -> Function {
        Function { name, storages: Vec::new(), body, types: self.types, sizes: self.sizes }
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn count(&self) -> usize {
        self.types.len()
    }

    pub fn define(&mut self, ty: Type) -> ValueId {
        self.types.push(ty);
        ValueId(self.types.len() as u32 - 1)
    }

    /// A value that holds a tensor of real numbers, and the operation that has to define it.
    pub fn define_constant(&mut self, tensor: Tensor) -> (ValueId, Op) {
        let scalar = |number| match number {
            Number::Bool(it) => Scalar::Bool(it),
            Number::Int(it) => Scalar::Int(it),
            real => Scalar::Float(real.to_f64()),
        };
        let constant =
            Constant::Tensor { shape: tensor.shape().to_vec(), elements: tensor.numbers().map(scalar).collect() };
        let value = self.define(Type::tensor(Storage::Element(tensor.dtype()), Shape::fixed(tensor.shape())));
        self.constants.insert(value, tensor);
        (value, Op::Constant(constant))
    }

    pub fn variable(&mut self, name: Option<Name>, kind: VarKind) -> Var {
        self.variables += 1;
        Var { name, owner: Owner::Optimiser, index: self.variables, kind }
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0 as usize]
    }

    pub fn shape(&self, value: ValueId) -> Option<&Shape> {
        self.type_of(value).as_tensor().map(|tensor| &tensor.shape)
    }

    pub fn rank(&self, value: ValueId) -> Option<usize> {
        self.shape(value)?.rank()
    }

    pub fn storage(&self, value: ValueId) -> Option<&Storage> {
        self.type_of(value).as_tensor().map(|tensor| &tensor.storage)
    }

    pub fn dtype(&self, value: ValueId) -> Option<DType> {
        self.storage(value)?.dtype()
    }

    pub fn have_same_shape(&self, a: ValueId, b: ValueId) -> bool {
        self.shape(a).is_some() && self.shape(a) == self.shape(b)
    }

    /// The type of a tensor with the elements of `model` in another shape.
    pub fn reshaped(&self, model: ValueId, shape: Shape) -> Option<Type> {
        Some(Type::tensor(self.storage(model)?.clone(), shape))
    }

    pub fn constant(&self, value: ValueId) -> Option<&Tensor> {
        self.constants.get(&value)
    }

    /// The number that fills a constant.
    pub fn number(&self, value: ValueId) -> Option<f64> {
        let mut numbers = self.constant(value)?.numbers().map(Number::to_f64);
        numbers.next().filter(|first| numbers.all(|other| other.to_bits() == first.to_bits()))
    }

    /// The elements of a constant that could be a size or a shape.
    pub fn constant_sizes(&self, value: ValueId) -> Option<Shape> {
        let could_be = |it: &&Tensor| it.dtype() == DType::I64 && it.rank() <= 1 && it.len() <= limits::RANK;
        Some(Shape::of(self.constant(value).filter(could_be)?.to_vec::<i64>().into_iter().map(Dim::from)))
    }

    /// A tensor as a primitive's rules see it.
    pub fn input(&self, value: ValueId, contents: Option<Shape>) -> Option<Input> {
        let (shape, dtype, number) = (self.shape(value)?.clone(), self.dtype(value), self.number(value));
        Some(Input { shape, length: None, contents, dtype, number })
    }

    /// What tensors broadcast to, if that is plain.
    pub fn broadcast(&self, operands: &[ValueId]) -> Option<Shape> {
        Evident::broadcast(operands.iter().map(|&operand| self.shape(operand)).collect::<Option<Vec<_>>>()?)
    }

    pub fn integer(&self, value: ValueId) -> Option<i64> {
        match self.constant(value).filter(|it| it.rank() == 0)?.item()? {
            Number::Int(integer) => integer.try_into().ok(),
            _ => None,
        }
    }

    /// Whether a `for` loop with these inputs makes a step, if that is known. `None` too if its range is an error.
    pub fn loop_runs(&self, inputs: &[ValueId]) -> Option<bool> {
        let [start, stop, step] = [0, 1, 2].map(|position| self.integer(inputs[position]));
        Some(if step.filter(|&step| step != 0)? > 0 { start? < stop? } else { start? > stop? })
    }
}
