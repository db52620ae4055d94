//! One file for each command, and for what several of them share.

mod bench;
mod check;
mod diff;
mod draw;
mod explain;
mod export;
mod fetch;
mod fmt;
mod import;
mod info;
mod ir;
mod program;
mod run;
mod sources;
mod test;
mod type_info;
mod validate;

use std::path::Path;
use std::process::ExitCode;

pub use bench::bench;
use cg_check::Signature;
use cg_source::wording::listed;
use cg_types::VarKind;
pub use check::check;
use clap::CommandFactory;
pub use diff::diff;
pub use draw::{draw, picture};
pub use explain::explain;
pub use export::export;
pub use fetch::fetch;
pub use fmt::fmt;
pub use import::import;
pub use info::{graph_costs, info, say_costs};
pub use ir::{ir, listing};
pub use run::{run, run_summarised};
pub use test::test;
pub use type_info::describe_type;
pub use validate::{validate, validate_subject};

use crate::arguments::Arguments;
use crate::stop::{Outcome, Stop};
use crate::terminal::say;

/// Refuses an output that would replace a file that this process has read.
pub fn spare_inputs(output: &Path) -> Outcome {
    if cg_formats::was_read(output) {
        return Err(Stop::misuse(format!("the output {} is also an input; choose another name", output.display())));
    }
    Ok(())
}

/// Refuses a `--dim` that names none of the graph's.
fn require_dims(graph: &Signature, sizes: &[(String, i64)]) -> Outcome {
    let dims = graph.generics.iter().filter(|it| it.var.kind == VarKind::Size);
    let names = Vec::from_iter(dims.filter_map(|it| it.var.name.as_deref()));
    let Some((name, _)) = sizes.iter().find(|(name, _)| !names.contains(&name.as_str())) else { return Ok(()) };
    let known = if names.is_empty() { "none".to_owned() } else { listed(names) };
    Err(Stop::misuse(format!("`{}` has no dim `{name}`; it has {known}", graph.name)))
}

pub fn schema(checkpoint: &Path) -> Outcome {
    let header = cg_formats::read_header(checkpoint).map_err(Stop::failure)?;
    say(cg_formats::schema_text(&header, checkpoint).trim_end());
    Ok(())
}

pub fn completions(shell: clap_complete::Shell) -> Outcome {
    // Into memory first, as the library panics at a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "cg", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

pub fn lsp() -> Outcome {
    if cg_lsp::serve() == ExitCode::SUCCESS { Ok(()) } else { Err(Stop::Failed) }
}
