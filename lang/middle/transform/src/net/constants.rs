//! Weights and literals. Equal small literals are one wire.

use cg_tensor::{Number, Tensor};
use cg_types::DType;

use super::{BlockId, FOLLOWED, Layout, Net, Origin, SMALL, Wire, fixed};

impl Net {
    /// A constant that has a name of its own.
    pub fn weight(&self, name: &str, tensor: Tensor) -> Wire {
        self.define_named(name, Layout::tensor(tensor.dtype(), fixed(tensor.shape())), Origin::Constant(tensor))
    }

    pub fn literal(&self, tensor: Tensor) -> Wire {
        let bytes = (tensor.len() <= SMALL).then(|| tensor.to_le_bytes().ok()).flatten();
        let key = bytes.map(|bytes| (tensor.dtype(), tensor.shape().to_vec(), bytes.into_owned()));
        let mut state = self.state.borrow_mut();
        if let Some(&wire) = key.as_ref().and_then(|key| state.literals.get(key)) {
            return wire;
        }
        let wire = state.define(
            Layout::tensor(tensor.dtype(), fixed(tensor.shape())),
            Origin::Constant(tensor),
            BlockId::MAIN,
        );
        state.literals.extend(key.map(|key| (key, wire)));
        wire
    }

    pub fn number(&self, dtype: DType, value: f64) -> Wire {
        self.literal(Tensor::from_number(dtype, Number::Float(value)))
    }

    pub fn integer(&self, dtype: DType, value: i128) -> Wire {
        self.literal(Tensor::from_number(dtype, Number::Int(value)))
    }

    pub fn integers(&self, values: &[i64]) -> Wire {
        self.literal(Tensor::from_slice(&[values.len()], values).expect("a short vector fits"))
    }

    pub fn constant(&self, wire: Wire) -> Option<Tensor> {
        if let Origin::Constant(tensor) = &self.state.borrow().wires[wire.id].origin {
            Some(tensor.clone())
        } else {
            None
        }
    }

    /// The value of a constant scalar.
    pub fn item(&self, wire: Wire) -> Option<f64> {
        self.constant(wire).filter(|_| wire.rank == 0)?.item().map(Number::to_f64)
    }

    /// Whether it is a constant, or follows from sizes.
    pub fn is_known(&self, wire: Wire) -> bool {
        matches!(self.state.borrow().wires[wire.id].origin, Origin::Constant(_) | Origin::Sizes(_))
    }

    pub fn is_named(&self, wire: Wire) -> bool {
        self.state.borrow().wires[wire.id].name.is_some()
    }

    /// Whether it is a constant that should reach the model under its name, and so is not computed with.
    pub(super) fn is_weight(&self, wire: Wire) -> bool {
        let info = &self.state.borrow().wires[wire.id];
        let is_setting = |it: &Tensor| matches!(it.dtype(), DType::I64 | DType::Bool) && it.len() <= FOLLOWED;
        info.name.is_some() && matches!(&info.origin, Origin::Constant(tensor) if !is_setting(tensor))
    }
}
