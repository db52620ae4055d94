//! Values as text.

mod grid;
mod number;
mod plot;
mod value;

use std::io;

use cg_tensor::{Number, Tensor};
pub use number::spell;
pub use value::{printed, sized, typed};

use crate::terminal::Screen;

/// A matrix as a heat map, and a vector as a curve.
pub fn plot(tensor: &Tensor, screen: Screen) -> io::Result<String> {
    if !cg_tensor::could_hold(tensor.len().saturating_mul(size_of::<f64>())) {
        return Err(io::ErrorKind::OutOfMemory.into());
    }
    let mut values = Vec::new();
    values.try_reserve_exact(tensor.len())?;
    values.extend(tensor.numbers().map(Number::to_f64));
    Ok(match *tensor.shape() {
        [rows, columns] => plot::heat_map(&values, [rows, columns], screen),
        _ => plot::curve(&values, screen),
    })
}
