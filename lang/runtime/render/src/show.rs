//! Values as text.

mod grid;
mod value;

pub use value::{printed, sized, typed};
