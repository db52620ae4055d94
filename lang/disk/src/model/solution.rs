//! What the solver finds in a model, by value.

use std::collections::HashMap;
use std::sync::Arc;

use cg_check::{Interface, Signature, Subject, Workspace};
use cg_onnx::{Options, ValueId};
use cg_source::{Diagnostic, Location, Span};
use cg_types::{Dim, Type};

use super::ModelFile;
use crate::Disk;

pub struct Solution {
    pub main: Arc<Signature>,
    pub diagnostics: Vec<Diagnostic<Location>>,
    /// A value in a branch that is never taken has none.
    pub types: HashMap<ValueId, Type>,
    /// Of the `i64` and `bool` tensors that are followed.
    pub elements: HashMap<ValueId, Arc<[Dim]>>,
    pub(super) meetings: Vec<(Dim, Dim)>,
}

impl ModelFile {
    pub fn solve(&self, options: &Options) -> Result<Solution, String> {
        let (translation, mut workspace) = (self.translate(options)?, Workspace::for_checking(Disk));
        let file = workspace.set_text(&self.path, translation.text);
        let analysis = workspace.analysis();
        let graph = analysis.graph(file, "main").map(|item| (item, analysis.interface(item)));
        let Some((item, Interface::Graph(main))) = graph else { return Err("its graph cannot be checked".to_owned()) };
        let (mut types, mut elements, mut meetings) = (HashMap::new(), HashMap::new(), Vec::new());
        for note in analysis.notes(item) {
            let value = || translation.bindings.get(&analysis.locate(Span { item, tokens: note.span }).range.start);
            match &note.subject {
                Subject::Binding { .. } => types.extend(value().copied().zip(note.ty.clone())),
                Subject::Elements(all) => elements.extend(value().map(|&id| (id, all.clone()))),
                Subject::Meeting(a, b) => meetings.push((a.clone(), b.clone())),
                _ => {}
            }
        }
        Ok(Solution { main: main.clone(), diagnostics: analysis.diagnostics(file), types, elements, meetings })
    }
}

impl Solution {
    pub fn dims(&self, value: ValueId) -> Option<Vec<Dim>> {
        self.types.get(&value)?.as_tensor()?.shape.dims()
    }
}
