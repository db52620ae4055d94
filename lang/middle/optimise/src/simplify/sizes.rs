//! Propagates sizes through `i64` scalars and vectors, so that a size which is known is not read from a tensor.

use cg_ir::{Op, Primitive, ValueId, ops};
use cg_kernels::Tensor;
use cg_source::limits;
use cg_types::{Dim, Extent, Shape, Storage, Type, Var, VarKind};
use rustc_hash::FxHashMap;

use super::Simplifier;
use crate::Values;
use crate::scoped::Scoped;

#[derive(Default)]
pub struct Sizes {
    /// For a scalar, one extent.
    contents: FxHashMap<ValueId, Shape>,
    scalars: Scoped<Dim>,
    vectors: Scoped<Shape>,
}

/// The shape that is just this size or run.
pub fn alone(var: Var) -> Shape {
    Shape::new(vec![if var.kind == VarKind::Run { Extent::Run(var) } else { Extent::Dim(Dim::var(var)) }])
}

impl Sizes {
    pub fn enter(&mut self) {
        self.scalars.enter();
        self.vectors.enter();
    }

    pub fn leave(&mut self) {
        self.scalars.leave();
        self.vectors.leave();
    }

    pub fn contents(&self, value: ValueId, values: &Values) -> Option<Shape> {
        values.constant_sizes(value).or_else(|| self.contents.get(&value).cloned())
    }

    /// What a value that holds `var` is known to be, or else a new variable for it.
    pub fn held_by(&mut self, value: ValueId, var: &Var, values: &mut Values) -> Shape {
        self.contents(value, values).unwrap_or_else(|| {
            let own = values.variable(var.name.clone(), var.kind);
            values.sizes.push((own.clone(), value));
            self.record(value, alone(own.clone()), values);
            alone(own)
        })
    }

    /// A dim of an [`Op::Dim`] or a check, whose `inputs` hold its `vars`.
    pub fn substituted(&self, dim: &Dim, vars: &[Var], inputs: &[ValueId], values: &Values) -> Option<Dim> {
        let sizes: Vec<Dim> =
            inputs.iter().map(|&it| Some(self.contents(it, values)?.count())).collect::<Option<_>>()?;
        let dim = dim.substitute(&mut |var| Some(sizes[vars.iter().position(|own| own == var)?].clone()));
        dim.fault().is_none().then_some(dim)
    }

    /// Notes what the output of a node holds.
    pub fn follow(&mut self, op: &Op, inputs: &[ValueId], output: ValueId, values: &Values) {
        if let Some(contents) = self.given_by(op, inputs, values).filter(|_| values.rank(output) <= Some(1)) {
            self.record(output, contents, values);
        }
    }

    fn record(&mut self, value: ValueId, contents: Shape, values: &Values) {
        match &contents.0[..] {
            [Extent::Dim(dim)] if values.rank(value) == Some(0) => self.scalars.get_or_insert(dim.clone(), value),
            _ => self.vectors.get_or_insert(contents.clone(), value),
        };
        self.contents.insert(value, contents);
    }

    fn given_by(&self, op: &Op, inputs: &[ValueId], values: &Values) -> Option<Shape> {
        match op {
            Op::Dim(dim) => Some(Shape::of([self.substituted(dim, &dim.vars(), inputs, values)?])),
            Op::Primitive(Primitive::Size(ops::SizeOf { axis })) => {
                let shape = values.shape(inputs[0])?;
                Some(Shape::new(vec![shape.0[shape.position(*axis)?].clone()]))
            }
            Op::Primitive(Primitive::Shape(ops::ShapeOf { skip_front, skip_back })) => {
                values.shape(inputs[0])?.between(*skip_front, *skip_back)
            }
            Op::Primitive(Primitive::Stack(_) | Primitive::Concat(_)) if inputs.len() <= limits::RANK => {
                let parts: Vec<Shape> = inputs.iter().map(|&it| self.contents(it, values)).collect::<Option<_>>()?;
                let extents: Vec<Extent> = parts.into_iter().flat_map(|part| part.0).collect();
                let runs = extents.iter().filter(|extent| extent.as_dim().is_none()).count();
                (runs <= 1 && extents.len() <= limits::RANK).then_some(Shape::new(extents))
            }
            _ => None,
        }
    }
}

impl Simplifier<'_, '_> {
    /// A size or a shape that is constant, or that some value holds already. Reading it from a tensor would keep that
    /// from being fused away.
    pub(super) fn known_size(&mut self, op: &Op, inputs: &[ValueId]) -> Option<ValueId> {
        let is_vector = match op {
            Op::Dim(_) | Op::Primitive(Primitive::Size(_)) => false,
            Op::Primitive(Primitive::Shape(_)) => true,
            _ => return None,
        };
        let contents = self.sizes.given_by(op, inputs, self.values)?;
        if is_vector { self.vector(&contents) } else { self.scalar(contents.0[0].as_dim()?) }
    }

    fn scalar(&mut self, dim: &Dim) -> Option<ValueId> {
        dim.as_constant().map(|size| self.constant(Tensor::scalar(size))).or_else(|| self.sizes.scalars.get(dim))
    }

    fn vector(&mut self, shape: &Shape) -> Option<ValueId> {
        let constant = |extent: &Extent| extent.as_dim()?.as_constant();
        if let Some(sizes) = shape.0.iter().map(constant).collect::<Option<Vec<i64>>>() {
            return Some(self.constant(Tensor::from_slice(&[sizes.len()], &sizes).ok()?));
        }
        self.sizes.vectors.get(shape).or_else(|| {
            let parts: Vec<_> = shape.0.iter().map(|extent| self.scalar(extent.as_dim()?)).collect::<Option<_>>()?;
            let ty = Type::tensor(Storage::I64, Shape::fixed(&[parts.len()]));
            Some(self.primitive(Primitive::Stack(ops::Stack { axis: 0 }), parts, ty))
        })
    }
}
