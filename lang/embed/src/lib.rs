//! Run cg graphs from Rust, and bind Rust components to their slots.
//!
//! A [`Program`] is a checked source. Its graphs take and give [`Value`]s, and each call is held against the graph's
//! ports and requirements, at the sizes that it has, before anything runs.
//!
//! ```
//! use cg_embed::{Program, Value};
//!
//! let program = Program::compile("scale.cg", "graph scale(x: f32[N], by: f32) -> f32[N] { x * by }")?;
//! let y = program.call("scale", &[("x", Value::from([1.0f32, 2.0])), ("by", Value::from(3.0f32))])?;
//! assert_eq!(y.to_vec::<f32>()?, [3.0, 6.0]);
//!
//! let error = program.call("scale", &[("x", Value::from([1.0f64])), ("by", Value::from(3.0f32))]).unwrap_err();
//! assert_eq!(error.code(), "storage-mismatch");
//! # Ok::<(), cg_embed::Error>(())
//! ```
//!
//! A [`Component`] is an `impl` of a contract whose graphs are Rust functions. It declares what it natively understands
//! with [`Storage`] types, which stamp its ports, and it is bound by being passed to a slot.
//!
//! ```
//! use cg_embed::{AnyTensor, Component, Program, Value, f16};
//!
//! let program = Program::compile("size.cg", "
//!     contract Measure<T: tensor> { graph size(x: T[N]) -> i64 }
//!     graph twice(measure: Measure<f16>, x: f16[N]) -> i64 { 2 * measure.size(x) }
//! ")?;
//! let counter = Component::new("Counter", "Measure").graph("size", |ports| Ok(Value::from(ports.dim("N")? as i64)));
//! let x = Value::from([f16::ONE; 3]);
//!
//! let of_any = counter.clone().storage::<AnyTensor>("T");
//! let size = program.call("twice", &[("measure", of_any.into()), ("x", x.clone())])?;
//! assert_eq!(size.to_scalar::<i64>()?, 6);
//!
//! let of_f32 = counter.storage::<[f32]>("T");
//! let error = program.check("twice", &[("measure", of_f32.into()), ("x", x)]).unwrap_err();
//! assert_eq!(error.code(), "binding-mismatch");
//! # Ok::<(), cg_embed::Error>(())
//! ```

#![deny(missing_docs)]

mod compiler;
mod component;
mod error;
mod exchange;
mod fit;
mod host;
mod node;
mod program;
mod stablehlo;
mod storage;
mod tensor;
mod type_info;
mod value;

pub use component::{Component, Ports};
pub use error::{Diagnostic, Error, Position};
pub use half::{bf16, f16};
pub use node::TypeNode;
pub use program::Program;
pub use stablehlo::StableHlo;
pub use storage::{Address, Element, Storage};
pub use tensor::{AnyTensor, CpuTensor};
pub use type_info::TypeInfo;
pub use value::Value;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;
