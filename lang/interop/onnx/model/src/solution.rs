//! The types and constants that the checker finds for a model's values.

use std::collections::HashMap;
use std::sync::Arc;

use cg_check::{Interface, Signature, Subject, Workspace};
use cg_formats::Disk;
use cg_onnx::{Options, Translation, ValueId};
use cg_source::{Diagnostic, Location, Source, Span};
use cg_types::{Dim, Type};

use crate::ModelFile;

pub struct Solution {
    pub main: Arc<Signature>,
    pub diagnostics: Vec<Diagnostic<Location>>,
    /// A value in a branch that is never taken has none.
    pub types: HashMap<ValueId, Type>,
    /// Of the `i64` and `bool` tensors that constant propagation knows.
    pub elements: HashMap<ValueId, Arc<[Dim]>>,
    /// The pairs of sizes that every run needs to be equal, unless one of them broadcasts.
    pub(crate) equalities: Vec<(Dim, Dim)>,
}

impl ModelFile {
    pub fn solve(&self, options: &Options) -> Result<Solution, String> {
        self.solve_in(&mut Workspace::for_checking(Disk), self.translate(options)?)
    }

    /// Only the graph is checked again if `workspace` has solved another translation of this model.
    pub(crate) fn solve_in(&self, workspace: &mut Workspace, translation: Translation) -> Result<Solution, String> {
        let Translation { text, origins, bindings, .. } = translation;
        let file = workspace.set_source(Source { path: self.path.clone(), text, origins });
        let analysis = workspace.analysis();
        let graph = analysis.graph(file, "main").map(|item| (item, analysis.interface(item)));
        let Some((item, Interface::Graph(main))) = graph else { return Err("its graph cannot be checked".to_owned()) };
        let (mut types, mut elements, mut equalities) = (HashMap::new(), HashMap::new(), Vec::new());
        for note in analysis.notes(item) {
            let value = || bindings.get(&analysis.locate(Span { item, tokens: note.span }).range.start);
            match &note.subject {
                Subject::Binding { .. } => types.extend(value().copied().zip(note.ty.clone())),
                Subject::Elements(all) => elements.extend(value().map(|&id| (id, all.clone()))),
                Subject::Equality(a, b) => equalities.push((a.clone(), b.clone())),
                _ => {}
            }
        }
        Ok(Solution { main: main.clone(), diagnostics: analysis.diagnostics(file), types, elements, equalities })
    }
}

impl Solution {
    pub fn dims(&self, value: ValueId) -> Option<Vec<Dim>> {
        self.types.get(&value)?.as_tensor()?.shape.dims()
    }
}
