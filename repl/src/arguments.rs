//! The command line. The doc comments here are the text of `--help`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use cg_driver::Freed;
use cg_source::wording::nearest;
use cg_types::DType;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};

use crate::stop::{Outcome, Stop};

/// A small language for tensor graphs, checked for all sizes before it runs.
///
/// With no command, cg opens the REPL. Piped input runs as a script.
#[derive(Parser)]
#[command(name = "cg", version, args_conflicts_with_subcommands = true)]
#[command(after_help = "Exit status: 0 fine (warnings too), 1 errors or failed tests, 2 wrong usage.")]
pub struct Arguments {
    /// A file to load into the REPL
    pub file: Option<PathBuf>,
    /// Taken so that a mistyped command is reported as that, and not for its arguments.
    #[arg(hide = true, allow_hyphen_values = true)]
    pub surplus: Vec<String>,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a file's statements, or one of its graphs
    Run {
        #[command(flatten)]
        job: Job,
        /// Stop at the first operation that makes a NaN or an infinity out of finite numbers; implies --no-opt
        #[arg(long)]
        trap_nan: bool,
        /// Write each named tensor, in order, to an .npz or .safetensors file, for `cg diff`
        #[arg(long, value_name = "FILE", conflicts_with = "trap_nan")]
        record: Option<PathBuf>,
        /// Write the range of each `let` to a .json file, for an editor to show
        #[arg(long, value_name = "FILE", conflicts_with_all = ["trap_nan", "record", "keep"])]
        summary: Option<PathBuf>,
    },
    /// Run two programs on the same inputs, and name the first value that differs
    #[command(mut_args(|it| if ["output", "keep"].contains(&it.get_id().as_str()) { it.hide(true) } else { it }))]
    Diff(Diff),
    /// Give a graph's parameters, FLOPs and peak memory, running nothing
    Info {
        /// The program
        file: PathBuf,
        /// The graph to describe [default: main]
        #[arg(long, value_name = "NAME")]
        graph: Option<String>,
        /// A size for a dim; the others stay in the formulas
        #[arg(long, value_name = "NAME=SIZE", value_parser = name_and_size, value_delimiter = ',')]
        dim: Vec<(String, i64)>,
        /// How to write the results
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Report errors and warnings, running nothing
    Check {
        /// Files, or folders to search for .cg and .onnx files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Also print the type of every binding
        #[arg(long)]
        types: bool,
        /// How to write the results
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Run `test` blocks, and check marks such as `#! error`
    Test(Test),
    /// Format files in place, in the one style
    Fmt {
        /// Files, or folders to search for .cg files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// Write nothing: list the files that would change, and fail if there are any
        #[arg(long)]
        check: bool,
    },
    /// Time what `run` would run
    Bench {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        seeds: Seeds,
        /// Also total the time by operation, by call and by line
        #[arg(long)]
        profile: bool,
        /// How to write the results
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Measure whether a graph would give the same answers elsewhere
    Validate {
        #[command(flatten)]
        job: Job,
        #[command(flatten)]
        validating: Validating,
        /// How to write the results
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print a graph as it will run, with its types and line numbers
    Ir {
        /// The program
        file: PathBuf,
        /// The graph to print [default: main, or else the statements]
        #[arg(long, value_name = "NAME")]
        graph: Option<String>,
        /// Print it as written, with no optimisation
        #[arg(long)]
        no_opt: bool,
    },
    /// Draw a graph, with its types, roles and mistakes
    Draw {
        /// The program
        file: PathBuf,
        /// The graph to draw [default: main]
        #[arg(long, value_name = "NAME")]
        graph: Option<String>,
        /// An .svg, an .html page to explore, a .dot for Graphviz, or an .mmd for Mermaid
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// How many levels of a model's modules to open [default: what fits a page]
        #[arg(long, value_name = "N")]
        depth: Option<usize>,
    },
    /// Describe a type: both its spellings, its kinds, its width and what it promotes to
    Type {
        /// A type such as 'f32[?, 4]' or 'mlir"tensor<?x4xf32>"'
        #[arg(value_name = "TYPE")]
        text: String,
        /// How to write the results
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Write a graph, with its weights, as an ONNX model or as StableHLO
    Export(Export),
    /// Write an ONNX model as source, with its weights beside it in safetensors
    Import {
        /// The .onnx file
        model: PathBuf,
        /// The .cg file to write
        #[arg(short, long, value_name = "FILE")]
        output: PathBuf,
        /// Replace the files even if they have been edited or trained
        #[arg(long)]
        force: bool,
    },
    /// Download the files that programs name on the Hugging Face hub
    Fetch {
        /// Programs, folders to search for .cg files, or hf:// paths
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
    /// Print the schemas that load a checkpoint, or the type of any other data file
    Schema {
        /// Any file that `load` reads
        checkpoint: PathBuf,
    },
    /// Explain a diagnostic, with an example
    Explain {
        /// Its code, such as shape-mismatch
        code: String,
    },
    /// Print the completions for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Serve the REPL to the Python package's Jupyter kernel
    #[command(hide = true)]
    Kernel,
    /// Serve the Language Server Protocol on stdin and stdout
    Lsp {
        /// Changes nothing; many editors pass it
        #[arg(long)]
        stdio: bool,
        /// Changes nothing; the server ends when its input does
        #[arg(long = "clientProcessId", value_name = "ID", hide = true)]
        client_process_id: Option<u32>,
    },
}

#[derive(Args)]
pub struct Diff {
    #[command(flatten)]
    pub job: Job,
    /// The other program, model or recording
    pub other: PathBuf,
    /// How to write the results
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Args)]
pub struct Test {
    /// Files, or folders to search for .cg files
    #[arg(required = true)]
    pub paths: Vec<PathBuf>,
    /// Run only the tests of exactly this name
    #[arg(long, allow_hyphen_values = true)]
    pub name: Option<String>,
    /// Run nothing, and give each test's place and name as JSON
    #[arg(long)]
    pub list: bool,
    /// Write the range of each `let` to a .json file, for an editor to show
    #[arg(long, value_name = "FILE")]
    pub summary: Option<PathBuf>,
    #[command(flatten)]
    pub kernels: Kernels,
}

#[derive(Args)]
pub struct Export {
    /// The program
    pub file: PathBuf,
    /// The graph to write [default: main]
    #[arg(long, value_name = "NAME")]
    pub graph: Option<String>,
    /// An .onnx file, or an .mlir file for StableHLO
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The version of ONNX's operators, from 11 to 29
    #[arg(long, value_name = "N", default_value_t)]
    pub opset: cg_export::onnx::Opset,
    /// Leave out the guards that make the model fail where cg would
    #[arg(long)]
    pub no_checks: bool,
    /// Fix a dim at this size
    #[arg(long, value_name = "NAME=SIZE", value_parser = name_and_size, value_delimiter = ',')]
    pub dim: Vec<(String, i64)>,
    /// Cut an ONNX model at this value, which becomes an output
    #[arg(long, value_name = "NAME")]
    pub keep: Vec<String>,
    /// Make a fixed axis of an ONNX model's input the dim NAME
    #[arg(long, value_name = "INPUT:AXIS=NAME", value_parser = freed_axis)]
    pub free: Vec<Freed>,
}

#[derive(Args, Clone)]
pub struct Job {
    /// The program
    pub file: PathBuf,
    /// Run this graph instead of the statements; with --input, --inputs or --output alone, it is `main`
    #[arg(long, value_name = "NAME")]
    pub graph: Option<String>,
    /// Give a port a number or a string, or the contents of any file that `load` reads
    #[arg(long, value_name = "PORT=VALUE", value_parser = port_and_file)]
    pub input: Vec<(String, PathBuf)>,
    /// Give ports the tensors of their names in a .safetensors or .npz file
    #[arg(long, value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// Save the graph's outputs instead of printing them; one with no name is `result`
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also output the value of this `let`, or this inner value of an ONNX model
    #[arg(long, value_name = "NAME")]
    pub keep: Vec<String>,
    #[command(flatten)]
    pub kernels: Kernels,
}

#[derive(Args)]
pub struct Seeds {
    /// A size for the seeded inputs that ports with no file are given
    #[arg(long, value_name = "NAME=SIZE", value_parser = name_and_size, value_delimiter = ',')]
    pub dim: Vec<(String, i64)>,
}

#[derive(Args)]
pub struct Validating {
    #[command(flatten)]
    pub seeds: Seeds,
    /// The format that compatibility is measured against
    #[arg(long, value_enum, default_value_t)]
    pub target: Target,
    /// The ONNX opset that compatibility is measured against
    #[arg(long, value_name = "N", default_value_t)]
    pub opset: cg_export::onnx::Opset,
    /// Try f32 at this precision, and say which lines must stay wide
    #[arg(long, value_enum)]
    pub precision: Option<Precision>,
    /// Fail if compatibility, portability or stability is below this
    #[arg(long, value_name = "SCORE", value_parser = score)]
    pub min: Option<f64>,
}

#[derive(ValueEnum, Clone, Copy, Default)]
pub enum Target {
    #[default]
    Onnx,
    #[value(alias = "mlir")]
    Stablehlo,
}

#[derive(ValueEnum, Clone, Copy)]
pub enum Precision {
    F16,
    Bf16,
}

#[derive(Args, Clone, Copy)]
pub struct Kernels {
    /// Use this many threads [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZero<usize>>,
    /// Run the program as written, with no optimisation
    #[arg(long)]
    pub no_opt: bool,
    /// For cg's own tests, which hold the plain kernels to the same answers.
    #[arg(long, hide = true)]
    reference_kernels: bool,
}

#[derive(ValueEnum, Clone, Copy, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Json,
}

impl Arguments {
    pub fn file_for_repl(&self) -> Outcome<Option<&Path>> {
        let Some(file) = &self.file else { return Ok(None) };
        let word = file.to_string_lossy();
        if file.extension().is_none() && !file.is_file() {
            let command = Arguments::command();
            let near = nearest(&word, command.get_subcommands().map(clap::Command::get_name));
            let advice = near.map_or("`cg --help` lists them".to_owned(), |near| format!("did you mean `cg {near}`?"));
            return Err(Stop::misuse(format!("`{word}` is not a file, nor a command; {advice}")));
        }
        match self.surplus.first() {
            Some(surplus) => {
                Err(Stop::misuse(format!("unexpected `{surplus}`; the REPL takes one file and no options")))
            }
            None => Ok(Some(file)),
        }
    }
}

impl Job {
    /// Whether it asks for `let`s, which only a recording has.
    pub fn keeps_bindings(&self) -> bool {
        !self.keep.is_empty() && !cg_onnx::is_model(&self.file)
    }

    pub fn asks_for_graph(&self) -> bool {
        cg_onnx::is_model(&self.file)
            || self.graph.is_some()
            || self.output.is_some()
            || !self.input.is_empty()
            || !self.inputs.is_empty()
    }
}

impl From<Kernels> for cg_eval::Options {
    fn from(kernels: Kernels) -> cg_eval::Options {
        let threads = kernels.threads.map_or(0, NonZero::get);
        cg_eval::Options { threads, optimise: !kernels.no_opt, reference: kernels.reference_kernels }
    }
}

impl From<Precision> for DType {
    fn from(precision: Precision) -> DType {
        match precision {
            Precision::F16 => DType::F16,
            Precision::Bf16 => DType::BF16,
        }
    }
}

fn name_and_size(text: &str) -> Result<(String, i64), &'static str> {
    let parts = text.rsplit_once('=').and_then(|(name, size)| Some((name.to_owned(), size.parse().ok()?)));
    parts.filter(|&(_, size)| size >= 0).ok_or("expected a dim and its size, as in B=4")
}

fn freed_axis(text: &str) -> Result<Freed, &'static str> {
    let parts = || {
        let (place, name) = text.rsplit_once('=').filter(|(_, name)| name.starts_with(char::is_alphabetic))?;
        let (input, axis) = place.rsplit_once(':')?;
        Some(Freed { input: input.to_owned(), axis: axis.parse().ok()?, name: name.to_owned() })
    };
    parts().ok_or("expected an input, an axis and a name, as in images:0=batch")
}

fn score(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|score| (0.0..=1.0).contains(score)).ok_or("expected a score from 0 to 1")
}

fn port_and_file(text: &str) -> Result<(String, PathBuf), &'static str> {
    let parts = text.split_once('=').filter(|(port, _)| !port.is_empty());
    parts
        .map(|(port, file)| (port.to_owned(), file.into()))
        .ok_or("expected a port and a file or a value, as in x=input.npy or rate=0.1")
}
