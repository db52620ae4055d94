//! Every test that drives the `cg` binary. They are one program, because each costs a link.

mod cases;
mod commands;
mod data;
mod derivatives;
mod diff;
mod documents;
mod draw;
mod explain;
mod export;
mod files;
mod fmt;
mod hub;
#[cfg(target_os = "linux")]
mod limits;
mod lsp;
mod manual;
mod onnx;
mod optimiser;
mod piped;
mod plots;
mod prelude;
mod redefinition;
mod soundness;
mod stablehlo;
mod support;
mod tables;
#[cfg(unix)]
mod terminal;
mod types;
mod validate;
mod workbench;
