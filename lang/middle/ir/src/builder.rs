//! Making values and nodes.
//!
//! The sizes in these types are compared only within one node. Where a shape is not known, it is the wildcard `..`.

use std::mem;
use std::sync::Arc;

use cg_source::Span;
use cg_types::{Class, Dim, Extent, Shape, Storage, Type, Var};

use crate::ops::{Index, Reduce, Reduction, ShapeOf, SizeOf, Stack};
use crate::{BinaryOp, Block, Constant, Inlined, Node, Op, Primitive, Scalar, Subscript, UnaryOp, ValueId};

#[derive(Default)]
pub struct Builder {
    pub types: Vec<Type>,
    /// See [`Function::sizes`](crate::Function::sizes).
    pub sizes: Vec<(Var, ValueId)>,
    /// For each value, whether it is ours rather than the user's, and so need not be computed unless it is read.
    pub spare: Vec<bool>,
    /// Those of the nodes to come.
    pub span: Span,
    pub nofold: bool,
    pub is_forward: bool,
    pub inlined: Option<Arc<Inlined>>,
    nodes: Vec<Node>,
}

impl Builder {
    pub fn new(types: Vec<Type>, sizes: Vec<(Var, ValueId)>) -> Builder {
        Builder { spare: vec![false; types.len()], types, sizes, ..Builder::default() }
    }

    pub fn type_of(&self, value: ValueId) -> &Type {
        &self.types[value.0 as usize]
    }

    pub fn is_list(&self, value: ValueId) -> bool {
        matches!(self.type_of(value), Type::List(..))
    }

    pub fn is_complex(&self, value: ValueId) -> bool {
        self.type_of(value).as_tensor().is_some_and(|tensor| tensor.storage.is(Class::Complex))
    }

    pub fn storage(&self, tensor: ValueId) -> Storage {
        self.type_of(tensor).as_tensor().expect("a tensor").storage.base().clone()
    }

    pub fn extents(&self, tensor: ValueId) -> &Shape {
        &self.type_of(tensor).as_tensor().expect("a tensor").shape
    }

    /// Whether two operands or results of one node are known to have one shape.
    pub fn have_same_shape(&self, a: ValueId, b: ValueId) -> bool {
        let shape = self.extents(a);
        shape == self.extents(b) && !shape.is_unranked()
    }

    /// The type of a list of any length.
    pub fn list_of(element: Type) -> Type {
        Type::List(Arc::new(element), Dim::wildcard())
    }

    pub fn define(&mut self, ty: Type) -> ValueId {
        self.types.push(ty);
        self.spare.push(true);
        ValueId(self.types.len() as u32 - 1)
    }

    pub fn define_like(&mut self, model: ValueId) -> ValueId {
        self.define(self.type_of(model).clone())
    }

    pub fn push(&mut self, op: Op, inputs: Vec<ValueId>, outputs: Vec<ValueId>) {
        self.nodes.push(Node {
            op,
            inputs,
            outputs,
            span: self.span,
            nofold: self.nofold,
            is_backward: !self.is_forward,
            inlined: self.inlined.clone(),
        });
    }

    pub fn emit(&mut self, op: Op, inputs: Vec<ValueId>, ty: Type) -> ValueId {
        let output = self.define(ty);
        self.push(op, inputs, vec![output]);
        output
    }

    pub fn extend(&mut self, nodes: impl IntoIterator<Item = Node>) {
        self.nodes.extend(nodes);
    }

    pub fn take_nodes(&mut self) -> Vec<Node> {
        mem::take(&mut self.nodes)
    }

    /// Goes on with `nodes`, and gives those that were being added to.
    pub fn swap_nodes(&mut self, nodes: Vec<Node>) -> Vec<Node> {
        mem::replace(&mut self.nodes, nodes)
    }

    /// Adds what `build` makes to `nodes`.
    pub fn within<T>(&mut self, nodes: &mut Vec<Node>, build: impl FnOnce(&mut Self) -> T) -> T {
        mem::swap(&mut self.nodes, nodes);
        let result = build(self);
        mem::swap(&mut self.nodes, nodes);
        result
    }

    pub fn retyped(&mut self, value: ValueId, ty: Type) -> ValueId {
        if *self.type_of(value) == ty { value } else { self.emit(Op::Retype, vec![value], ty) }
    }
}

/// Tensors.
impl Builder {
    fn constant(&mut self, storage: Storage, shape: Vec<usize>, elements: Arc<[Scalar]>) -> ValueId {
        let ty = Type::tensor(storage, Shape::fixed(&shape));
        self.emit(Op::Constant(Constant::Tensor { shape, elements }), Vec::new(), ty)
    }

    pub fn integer(&mut self, value: i64) -> ValueId {
        self.constant(Storage::I64, Vec::new(), [Scalar::Int(value.into())].into())
    }

    /// A scalar in the element type of `model`.
    pub fn number(&mut self, value: f64, model: ValueId) -> ValueId {
        self.constant(self.storage(model), Vec::new(), [Scalar::Float(value)].into())
    }

    /// A primitive whose output has the shape and the element type of `model`.
    pub fn like(&mut self, primitive: Primitive, inputs: Vec<ValueId>, model: ValueId) -> ValueId {
        self.emit(Op::Primitive(primitive), inputs, self.type_of(model).tangent())
    }

    /// A primitive whose output's shape is not worth working out.
    pub fn unranked(&mut self, primitive: Primitive, inputs: Vec<ValueId>, storage: Storage) -> ValueId {
        self.emit(Op::Primitive(primitive), inputs, Type::tensor(storage, Shape::new(vec![Extent::wildcard()])))
    }

    /// The same, in the element type of the first input.
    pub fn apply(&mut self, primitive: Primitive, inputs: &[ValueId]) -> ValueId {
        self.unranked(primitive, inputs.to_vec(), self.storage(inputs[0]))
    }

    pub fn reduce(&mut self, kind: Reduction, x: ValueId, axes: Vec<i64>, keepdims: bool) -> ValueId {
        if axes.is_empty() {
            x
        } else {
            self.apply(Primitive::Reduce(Reduce { kind, axes: Some(axes), keepdims }), &[x])
        }
    }

    /// A shape made of `i64` scalars.
    pub fn vector(&mut self, sizes: &[ValueId]) -> ValueId {
        match sizes {
            [] => self.constant(Storage::I64, vec![0], [].into()),
            _ => self.apply(Primitive::Stack(Stack { axis: 0 }), sizes),
        }
    }

    pub fn product(&mut self, sizes: &[ValueId]) -> ValueId {
        let one = self.integer(1);
        sizes.iter().fold(one, |product, &size| self.binary(BinaryOp::Mul, product, size))
    }

    pub fn shape(&mut self, x: ValueId) -> ValueId {
        let size = |extent: &Extent| Some(Scalar::Int(extent.as_dim()?.as_constant()?.into()));
        if let Some(sizes) = self.extents(x).0.iter().map(size).collect::<Option<Arc<[Scalar]>>>() {
            return self.constant(Storage::I64, vec![sizes.len()], sizes);
        }
        self.unranked(Primitive::Shape(ShapeOf::default()), vec![x], Storage::I64)
    }

    pub fn size(&mut self, x: ValueId, axis: i64) -> ValueId {
        self.emit(Op::Primitive(Primitive::Size(SizeOf { axis })), vec![x], Type::scalar(Storage::I64))
    }

    /// A view that takes no memory.
    pub fn filled(&mut self, value: f64, model: ValueId) -> ValueId {
        let value = self.number(value, model);
        if self.extents(model).is_scalar() {
            return value;
        }
        let shape = self.shape(model);
        self.like(Primitive::Broadcast, vec![value, shape], model)
    }

    pub fn unary(&mut self, op: UnaryOp, x: ValueId) -> ValueId {
        self.like(Primitive::Unary(op), vec![x], x)
    }

    pub fn binary(&mut self, op: BinaryOp, a: ValueId, b: ValueId) -> ValueId {
        let storage = if op.relation().is_some() { Storage::BOOL } else { self.storage(a) };
        let shape = match (self.extents(a), self.extents(b)) {
            (own, other) if other.is_scalar() || self.have_same_shape(a, b) => own.clone(),
            (own, other) if own.is_scalar() => other.clone(),
            _ => return self.unranked(Primitive::Binary(op), vec![a, b], storage),
        };
        self.emit(Op::Primitive(Primitive::Binary(op)), vec![a, b], Type::tensor(storage, shape))
    }

    pub fn with_number(&mut self, op: BinaryOp, x: ValueId, number: f64) -> ValueId {
        let number = self.number(number, x);
        self.binary(op, x, number)
    }

    pub fn with_integer(&mut self, op: BinaryOp, x: ValueId, integer: i128) -> ValueId {
        let integer = self.constant(self.storage(x), Vec::new(), [Scalar::Int(integer)].into());
        self.binary(op, x, integer)
    }

    /// `factor` broadcasts to `cotangent`, as do the last operands of the two below.
    pub fn times(&mut self, cotangent: ValueId, factor: ValueId) -> ValueId {
        self.like(Primitive::Binary(BinaryOp::MulOrZero), vec![cotangent, factor], cotangent)
    }

    pub fn over(&mut self, cotangent: ValueId, divisor: ValueId) -> ValueId {
        self.like(Primitive::Binary(BinaryOp::DivOrZero), vec![cotangent, divisor], cotangent)
    }

    /// Zero wherever `mask` is not `kept`.
    pub fn masked(&mut self, cotangent: ValueId, mask: ValueId, kept: bool) -> ValueId {
        let zero = self.number(0.0, cotangent);
        let inputs = if kept { vec![mask, cotangent, zero] } else { vec![mask, zero, cotangent] };
        self.like(Primitive::Select, inputs, cotangent)
    }

    pub fn cast(&mut self, x: ValueId, storage: Storage) -> ValueId {
        if self.storage(x) == storage {
            return x;
        }
        self.emit(Op::Primitive(Primitive::Cast), vec![x], Type::tensor(storage, self.extents(x).clone()))
    }
}

/// Parts of tensors.
impl Builder {
    pub fn part(&mut self, x: ValueId, subscripts: Vec<Subscript>, arguments: &[ValueId]) -> ValueId {
        self.unranked(Primitive::Index(Index(subscripts)), [&[x], arguments].concat(), self.storage(x))
    }

    /// `x[position]`.
    pub fn at(&mut self, x: ValueId, position: usize) -> ValueId {
        let position = self.integer(position as i64);
        self.part(x, vec![Subscript::At], &[position])
    }

    pub fn unsqueeze(&mut self, x: ValueId, axis: i64) -> ValueId {
        self.part(x, Subscript::NewAxis.along(axis), &[])
    }

    /// A part of a tensor that is about to be changed.
    pub fn copied_part(&mut self, x: ValueId, subscripts: &[Subscript], arguments: &[ValueId]) -> ValueId {
        let view = self.part(x, subscripts.to_vec(), arguments);
        self.like(Primitive::Compact, vec![view], view)
    }

    pub fn slice(&mut self, x: ValueId, axis: i64, start: ValueId, count: ValueId) -> ValueId {
        let step = self.integer(1);
        self.part(x, Subscript::Slice.along(axis), &[start, count, step])
    }

    /// `x` backwards along an axis of size `count`.
    pub fn flipped(&mut self, x: ValueId, axis: i64, count: ValueId) -> ValueId {
        let step = self.integer(-1);
        let last = self.binary(BinaryOp::Add, count, step);
        self.like(Primitive::Index(Index(Subscript::Slice.along(axis))), vec![x, last, count, step], x)
    }
}

/// Records, lists and loops.
impl Builder {
    pub fn slot(&mut self, record: ValueId, index: usize) -> ValueId {
        let Type::Record(ty) = self.type_of(record) else { unreachable!("only a record has slots") };
        self.emit(Op::Slot(index), vec![record], ty.slots[index].ty.clone())
    }

    pub fn length(&mut self, list: ValueId) -> ValueId {
        self.emit(Op::Length, vec![list], Type::scalar(Storage::I64))
    }

    pub fn element(&mut self, list: ValueId, index: ValueId) -> ValueId {
        let Type::List(element, _) = self.type_of(list) else { unreachable!("only a list has elements") };
        self.emit(Op::Element, vec![list, index], Type::clone(element))
    }

    pub fn set_element(&mut self, list: ValueId, index: ValueId, element: ValueId) -> ValueId {
        self.emit(Op::SetElement, vec![list, index, element], self.type_of(list).clone())
    }

    pub fn empty_list(&mut self, ty: Type) -> ValueId {
        self.emit(Op::Pack, Vec::new(), ty)
    }

    pub fn append(&mut self, list: ValueId, element: ValueId) -> ValueId {
        self.emit(Op::Append, vec![list, element], self.type_of(list).clone())
    }

    /// What `then` makes if the condition holds, and else `otherwise`.
    pub fn when(&mut self, condition: ValueId, then: impl FnOnce(&mut Self) -> ValueId, otherwise: ValueId) -> ValueId {
        let mut nodes = Vec::new();
        let result = self.within(&mut nodes, then);
        let arm = |nodes, result| Block { parameters: Vec::new(), nodes, results: vec![result] };
        let op = Op::If { then: arm(nodes, result), otherwise: arm(Vec::new(), otherwise) };
        self.emit(op, vec![condition], self.type_of(result).clone())
    }

    /// A loop over `0..count`, whose `step` takes the index and the carried values.
    pub fn fold<const N: usize>(
        &mut self,
        count: ValueId,
        initial: [ValueId; N],
        step: impl FnOnce(&mut Self, ValueId, [ValueId; N]) -> [ValueId; N],
    ) -> [ValueId; N] {
        let (index, carried) = (self.define_like(count), initial.map(|value| self.define_like(value)));
        let mut body = Block { parameters: [&[index], &carried[..]].concat(), ..Block::default() };
        body.results = self.within(&mut body.nodes, |build| step(build, index, carried)).into();
        let range = [self.integer(0), count, self.integer(1)];
        let outputs = initial.map(|value| self.define_like(value));
        self.push(Op::For { body }, [&range[..], &initial].concat(), outputs.into());
        outputs
    }

    /// A list of type `ty`, with an element for each index up to `count`.
    pub fn tabulate(
        &mut self,
        ty: Type,
        count: ValueId,
        element: impl FnOnce(&mut Self, ValueId) -> ValueId,
    ) -> ValueId {
        let empty = self.empty_list(ty);
        let [list] = self.fold(count, [empty], |build, index, [list]| {
            let element = element(build, index);
            [build.append(list, element)]
        });
        list
    }

    /// `change` takes each element and its index.
    pub fn map(
        &mut self,
        ty: Type,
        list: ValueId,
        change: impl FnOnce(&mut Self, ValueId, ValueId) -> ValueId,
    ) -> ValueId {
        let count = self.length(list);
        self.tabulate(ty, count, |build, index| {
            let element = build.element(list, index);
            change(build, element, index)
        })
    }
}
