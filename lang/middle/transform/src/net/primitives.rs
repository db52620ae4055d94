//! Adding a primitive: it is folded if it is known, left out if it changes nothing, and else given to the target.

use cg_ir::BinaryOp::{Eq, Gt, Lt, Mul, Ne};
use cg_ir::UnaryOp::{Abs, IsNan};
use cg_ir::{Block, Builder, Function, Primitive, Reduction, ops};
use cg_source::Name;
use cg_types::{DType, Dim, Shape, Storage, TensorType};

use super::{Net, Wire, is};
use crate::flatten::{Value, flatten};

impl Net {
    /// `None` if the rank of its result is not known, or its operands cannot fit.
    pub(crate) fn primitive(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType, nofold: bool) -> Option<Wire> {
        self.guard_operands(primitive, inputs);
        if nofold && !self.only_gathers_sizes(primitive, inputs) {
            return self.keeping(true, || match self.lower(primitive, inputs, dtype)? {
                same if inputs.contains(&same) => self.lower(&Primitive::Compact, &[same], dtype),
                lowered => Some(lowered),
            });
        }
        self.folded(primitive, inputs, dtype)
            .or_else(|| self.simplified(primitive, inputs, dtype))
            .or_else(|| self.unless_empty(self.lower(primitive, inputs, dtype)?))
    }

    /// A step of a lowering, whose operands are known to fit.
    pub fn apply(&self, primitive: Primitive, inputs: &[Wire], dtype: DType) -> Wire {
        self.primitive(&primitive, inputs, dtype, false).unwrap_or_else(|| {
            self.refuse("this cannot be exported: the shapes of its operands do not fit each other");
            inputs[0]
        })
    }

    /// Has the target add it, with nothing folded.
    pub(super) fn lower(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType) -> Option<Wire> {
        let first = self.state.borrow().wires.len();
        let output = match primitive {
            // Its rule gives no rank, so no core can hold it.
            Primitive::LastPicks(_) => self.decomposed(primitive, inputs, dtype, Vec::new())?,
            _ => self.target.lower(self, primitive, inputs, dtype, self.infer(primitive, inputs)?)?,
        };
        if output.id >= first && !self.site().is_kept && !self.is_known(output) {
            let definition = &mut self.state.borrow_mut().wires[output.id].definition;
            definition.get_or_insert_with(|| (primitive.clone(), inputs.to_vec()));
        }
        Some(output)
    }

    /// A result that is sure to be empty needs no computing, and runtimes take a constant 0 in a shape for much else.
    fn unless_empty(&self, result: Wire) -> Option<Wire> {
        let shape = self.shape(result);
        if !shape.iter().any(|size| is(size, 0)) {
            return Some(result);
        }
        let (zeros, inputs) = (Primitive::Broadcast, [self.integer(result.dtype, 0), self.vector(&shape)]);
        self.folded(&zeros, &inputs, result.dtype).or_else(|| self.lower(&zeros, &inputs, result.dtype))
    }

    /// The primitive that a wire is the output of, and its inputs, unless either has to stay as it is written.
    pub fn definition(&self, wire: Wire) -> Option<(Primitive, Vec<Wire>)> {
        let state = self.state.borrow();
        state.wires[wire.id].definition.clone().filter(|_| !state.site.is_kept)
    }

    pub fn made_by(&self, wire: Wire, primitive: Primitive) -> Option<Vec<Wire>> {
        self.definition(wire).and_then(|(own, inputs)| (own == primitive).then_some(inputs))
    }

    /// Adds a primitive as simpler ones, if it has a decomposition. The arguments are those of [`super::Target::lower`].
    pub fn decomposed(&self, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        if let (Primitive::OrZero(ops::OrZero(product)), [a, b, settings @ ..]) = (primitive, inputs) {
            return Some(
                self.or_zero([*a, *b], &|it| self.apply((**product).clone(), &[&it, settings].concat(), dtype)),
            );
        }
        let mut build = Builder::default();
        build.span = self.site().span;
        let parameters =
            inputs.iter().map(|it| build.define(self.state.borrow().wires[it.id].ty.clone())).collect::<Vec<_>>();
        let output = TensorType { storage: Storage::Element(dtype), shape: Shape::of(shape) };
        let results = vec![primitive.decompose(&mut build, &parameters, &output)?];
        let body = Block { parameters, nodes: build.take_nodes(), results };
        let (name, types) = (Name::default(), build.types);
        let function = Function { name, storages: Vec::new(), body, types, sizes: Vec::new() };
        flatten(self, &function, inputs.iter().copied().map(Value::Tensor).collect(), &[], &mut |_, _| None)[0].wire()
    }

    /// A bilinear `product` in which zero times anything is zero. Only if the plain one holds a NaN is it computed
    /// again, from the finite elements. It stays as it was wherever another meets a factor that is not zero.
    pub fn or_zero(&self, factors: [Wire; 2], product: &dyn Fn([Wire; 2]) -> Wire) -> Wire {
        let ([a, b], plain) = (factors, product(factors));
        let has_nan = self.unary(IsNan, self.reduce(Reduction::Sum, plain, &Vec::from_iter(0..plain.rank), false));
        self.mended_if(has_nan, plain, || {
            let ones = |mask: Wire| self.cast(mask, plain.dtype);
            let [wild_a, wild_b] = factors.map(|it| self.unary(IsNan, self.sub(it, it)));
            let finite = product([self.unless(wild_a, 0.0, a), self.unless(wild_b, 0.0, b)]);
            let over_wild_terms = |measure: &dyn Fn(Wire) -> Wire| {
                let ([a, b], [wild_a, wild_b]) = (factors.map(measure), [wild_a, wild_b].map(ones));
                self.add(product([self.mul(a, wild_a), b]), product([a, self.mul(b, wild_b)]))
            };
            // The terms that are not finite add up to an infinity if they all have one sign. NaN has none.
            let count = over_wild_terms(&|it| ones(self.with(Ne, it, 0.0)));
            let signs = over_wild_terms(&|it| self.sub(ones(self.with(Gt, it, 0.0)), ones(self.with(Lt, it, 0.0))));
            let sign = self.unless(self.binary(Ne, self.unary(Abs, signs), count), 0.0, signs);
            self.add(finite, self.unless(self.with(Eq, count, 0.0), 0.0, self.with(Mul, sign, f64::INFINITY)))
        })
    }

    /// `plain`, or what `mend` builds in a run where `is_rare` holds.
    fn mended_if(&self, is_rare: Wire, plain: Wire, mend: impl FnOnce() -> Wire) -> Wire {
        if self.item(is_rare) == Some(0.0) {
            return plain;
        }
        let ([then, otherwise], carrier) = ([self.block(), self.block()], self.target.carrier(plain.dtype, false));
        let mended = self.within(then, || self.cast(mend(), carrier));
        let unchanged = self.cast(plain, carrier);
        let arms = [(then, vec![mended]), (otherwise, vec![unchanged])];
        self.cast(self.branch(is_rare, arms, vec![self.layout(unchanged)])[0], plain.dtype)
    }
}
