//! The primitives that are linear in each operand. One [`Primitive::Adjoint`] serves them all, and itself.

use super::{Reverse, Site, has_slope};
use crate::{Op, PoolKind, Primitive, ValueId};

impl Reverse<'_> {
    pub(super) fn multilinear(&mut self, primitive: &Primitive, site: Site) {
        for (operand, &input) in site.inputs.iter().enumerate() {
            if has_slope(primitive, operand) {
                self.give_to(input, |this| this.transposed(primitive, site.inputs, operand, site.cotangent));
            }
        }
    }

    /// Takes `cotangent` back through a primitive, to one of its operands.
    pub(super) fn transposed(
        &mut self,
        of: &Primitive,
        inputs: &[ValueId],
        operand: usize,
        cotangent: ValueId,
    ) -> ValueId {
        let (input, mut inputs) = (inputs[operand], [&[cotangent], inputs].concat());
        inputs[1 + operand] = self.shape(input);
        self.build.like(Primitive::Adjoint { of: Box::new(of.clone()), operand }, inputs, input)
    }

    /// The primitive, its cotangent and its operands meet in one sum, and each adjoint is a derivative of that.
    pub(super) fn adjoint(&mut self, of: &Primitive, operand: usize, site: Site) {
        let (&given, operands) = site.inputs.split_first().expect("an adjoint takes a cotangent");
        let mut filled = operands.to_vec();
        filled[operand] = site.cotangent;
        let forward = if of.is_product() { Primitive::OrZero(Box::new(of.clone())) } else { of.clone() };
        self.give_to(given, |this| this.build.like(forward, filled.clone(), given));
        for (other, &input) in operands.iter().enumerate() {
            if has_slope(of, other) {
                self.give_to(input, |this| this.transposed(of, &filled, other, given));
            }
        }
    }

    pub(super) fn pad(&mut self, site: Site) {
        let [x, low, high, value] = site.inputs[..] else { unreachable!("`Pad` has four inputs") };
        self.give_to(x, |this| {
            let zero = this.build.number(0.0, x);
            this.transposed(&Primitive::Pad, &[x, low, high, zero], 0, site.cotangent)
        });
        self.give_to(value, |this| {
            let (inside, one) = (this.before(|build| build.filled(0.0, x)), this.build.number(1.0, x));
            let border = this.build.like(Primitive::Pad, vec![inside, low, high, one], site.output);
            let terms = this.build.times(site.cotangent, border);
            this.summed_to(terms, value)
        });
    }

    pub(super) fn window(&mut self, primitive: &Primitive, site: Site) {
        let (inner, first) = if let Primitive::Windowed(inner) = primitive { (&**inner, 1) } else { (primitive, 0) };
        let mut inputs = site.inputs.to_vec();
        match (inner, &site.inputs[first..]) {
            // Once it is settled which element each window takes, that is linear too.
            (Primitive::Pool { kind: PoolKind::Max, .. }, &[x]) => inputs.push(x),
            (_, &[_, _, bias]) => {
                inputs.pop();
                self.give_to(bias, |this| {
                    let (swap, ty) = (Primitive::SwapAxes(1, -1), this.build.unranked(this.build.storage(bias)));
                    let channels_last = this.build.emit(Op::Primitive(swap), vec![site.cotangent], ty);
                    this.summed_to(channels_last, bias)
                });
            }
            _ => {}
        }
        self.multilinear(primitive, Site { inputs: &inputs, ..site });
    }
}
