//! Taking a kernel's inputs one by one, as the kinds of value that the IR says they are.

use crate::{Inputs, Number, Result, Tensor, TensorError};
use cg_source::{Code, limits};
use cg_tensor::{Shape, ensure};

pub struct Arguments(<Inputs as IntoIterator>::IntoIter);

impl Arguments {
    pub fn new(inputs: Inputs) -> Arguments {
        Arguments(inputs.into_iter())
    }

    pub fn optional(&mut self) -> Option<Tensor> {
        self.0.next()
    }

    pub fn rest(&self) -> &[Tensor] {
        self.0.as_slice()
    }

    /// Takes the last one away, as inputs of their own.
    pub fn split_last(&mut self) -> Arguments {
        Arguments::new(self.0.next_back().into_iter().collect())
    }

    pub fn tensor(&mut self) -> Result<Tensor> {
        self.0.next().ok_or_else(|| TensorError::new(Code::BadArguments, "an operand is missing"))
    }

    pub fn number(&mut self) -> Result<Number> {
        let tensor = self.tensor()?;
        tensor.item().ok_or_else(|| expected("a scalar", &tensor))
    }

    pub fn integer(&mut self) -> Result<i128> {
        let tensor = self.tensor()?;
        match tensor.item() {
            Some(Number::Int(value)) => Ok(value),
            _ => Err(expected("an integer", &tensor)),
        }
    }

    pub fn size(&mut self) -> Result<usize> {
        size(self.integer()?)
    }

    pub fn shape(&mut self) -> Result<Shape> {
        let tensor = self.tensor()?;
        let (rank, limit) = (tensor.len(), limits::RANK);
        ensure!(rank <= limit, LimitExceeded, "a tensor of rank {rank} is past the limit of {limit}");
        let sizes = tensor.numbers().map(|number| match number {
            Number::Int(value) => size(value),
            _ => Err(expected("a vector of sizes", &tensor)),
        });
        sizes.collect()
    }
}

fn size(value: i128) -> Result<usize> {
    ensure!(value >= 0, InvalidDim, "a size cannot be negative, but this one is {value}");
    Ok(usize::try_from(value).unwrap_or(usize::MAX))
}

pub fn expected(what: &str, found: &Tensor) -> TensorError {
    TensorError::new(Code::TypeMismatch, format!("expected {what}, found {}{:?}", found.dtype(), found.shape()))
}
