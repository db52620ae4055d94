//! Writes an ONNX model as source that a person can edit. Internal to cg, with no stable API.
//!
//! The model's direct translation is solved first. With its types and followed values, each node becomes a literal, a
//! native operation or an `onnx.` one. The result is checked in turn, and where the solver objects to a native
//! operation, that node goes back to its `onnx.` form.

mod branches;
mod call;
mod dynamo;
mod idioms;
mod known;
mod lines;
mod naming;
mod native;
mod operand;
mod roles;
mod term;
mod text;
mod ties;
mod weights;

use std::collections::HashSet;
use std::path::Path;

use cg_check::{Host, Workspace};
use cg_model::ModelFile;
use cg_onnx::{Model, Options, Size, Tensor, ValueId};
use cg_source::{Code, Diagnostic, Location, Severity};
use cg_types::Header;
use known::Known;
use weights::Weights;

/// How every import starts.
pub const FIRST_WORDS: &str = "# Imported from ";

/// An error hides those after it, so each attempt may find only one. After this many, nothing is native.
const ATTEMPTS: usize = 24;

pub struct Import {
    pub source: String,
    /// By dotted name.
    pub weights: Vec<(String, Tensor)>,
    /// About the model.
    pub warnings: Vec<Diagnostic<Location>>,
}

pub enum Refusal {
    /// A clause about the file.
    Unreadable(String),
    Faulty(Vec<Diagnostic<Location>>),
}

impl From<String> for Refusal {
    fn from(clause: String) -> Refusal {
        Refusal::Unreadable(clause)
    }
}

/// The source is for the file `output`, and loads the weights from the file `checkpoint` beside it.
pub fn import(model: &Path, output: &Path, checkpoint: &str) -> Result<Import, Refusal> {
    let mut file = ModelFile::open(model)?;
    let optional = optional_inputs(&file.model);
    let mut solution = file.solve(&with_ports(&file.model, &optional, file.unified()?))?;
    let warnings = std::mem::take(&mut solution.diagnostics);
    if warnings.iter().any(Diagnostic::is_error) {
        return Err(Refusal::Faulty(warnings));
    }
    let model_name = model.file_name().unwrap_or_default().to_string_lossy();
    let mut body = file.model.body.clone();
    ties::untie_copies(&mut file.model, &mut body, |id| optional.contains(&id));
    let roles = dynamo::separate(&mut file.model, &mut body, &mut solution.types);
    ties::tie_transposes(&mut file.model, &mut body, |id| optional.contains(&id));
    let body = branches::with_known_branches_taken(body, &solution);
    let known = Known::new(&file.model, &body, solution, optional, &roles);
    let wishes = naming::wishes(&known, &body);

    let (mut kept, mut attempts) = (HashSet::new(), 0);
    loop {
        let lines = lines::lines(&known, &body, &kept, wishes.clone());
        let weights = Weights::new(&known, &body, &lines);
        let write = |lines| text::Text::new(&known, lines, &weights, &model_name, checkpoint);
        let check = |text: &text::Text| problems(&text.source, output, weights.header());
        let text = write(lines.clone());
        let problems = check(&text);
        if problems.is_empty() {
            // A graph's ports know less than the values that they stand for, so it may not check.
            let folded = lines::fold_repeats(&known, lines, &weights).map(write).filter(|it| check(it).is_empty());
            let source = folded.unwrap_or(text).source;
            let source = cg_syntax::format(&source).unwrap_or(source);
            return Ok(Import { source, weights: weights.tensors(), warnings });
        }
        let count = kept.len();
        attempts += 1;
        kept.extend(problems.iter().flat_map(|problem| text.nodes_at(problem.at.range.start)));
        if attempts == ATTEMPTS || kept.len() == count {
            body.walk(&mut |node| kept.extend(node.outputs.first()));
        }
        if kept.len() == count {
            return Err(Refusal::Faulty(problems));
        }
    }
}

/// The inputs that have an initialiser, and that a run may give all the same.
fn optional_inputs(model: &Model) -> HashSet<ValueId> {
    let is_optional = |id: &ValueId| model[*id].constant.is_some() && !model.lists_all_initializers;
    model.inputs.iter().copied().filter(is_optional).collect()
}

/// `options` with each of `optional` as a port. A default cannot bind a dim, so their open sizes are `?`.
fn with_ports(model: &Model, optional: &HashSet<ValueId>, mut options: Options) -> Options {
    let given = options.given.get_or_insert_default();
    for &id in optional {
        let own = model[id].constant.as_ref().map_or(&[][..], |default| &default.tensor.shape);
        let declared = model[id].declared.as_ref().and_then(|declared| declared.shape.as_ref());
        let is_open = |axis| declared.and_then(|sizes| sizes.get(axis)).is_some_and(|it| !matches!(it, Size::Fixed(_)));
        let size = |(axis, size): (usize, &usize)| if is_open(axis) { "?".to_owned() } else { size.to_string() };
        options.sizes.insert(id, own.iter().enumerate().map(size).collect());
        // No size is known to be a run's.
        given.insert(model[id].name.clone(), Vec::new());
    }
    options
}

/// Has the weights before they are written.
struct Unsaved(Header);

impl Host for Unsaved {
    fn read_source(&self, _: &Path) -> Result<String, String> {
        Err("an import imports nothing".to_owned())
    }

    fn read_header(&self, _: &Path) -> Result<Header, String> {
        Ok(self.0.clone())
    }
}

fn problems(source: &str, path: &Path, weights: Header) -> Vec<Diagnostic<Location>> {
    let mut workspace = Workspace::for_checking(Unsaved(weights));
    let file = workspace.set_text(path, source.to_owned());
    let mut problems = workspace.analysis().diagnostics(file);
    // The model has that warning too, and it is no fault of the import.
    problems.retain(|problem| problem.severity() > Severity::Hint && problem.code != Code::ReorderingReshape);
    problems
}
