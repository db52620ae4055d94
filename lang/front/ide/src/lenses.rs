//! Code lenses: what can be run or drawn in a file. They need no type checking.

use std::ops::Range;

use cg_check::{Analysis, FileId};
use cg_source::{Name, Span};
use cg_syntax::ast::ItemKind;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lens {
    /// Within one line.
    pub range: Range<usize>,
    pub task: Task,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Task {
    RunFile,
    RunTest(Name),
    DrawGraph(Name),
}

/// In order of position. A file is run from its first statement.
pub fn lenses(analysis: &Analysis, file: FileId) -> Vec<Lens> {
    let first_statement = analysis.statements(file).first().copied();
    let lens = |&item| {
        let (span, task) = match &analysis.tree(item).kind {
            ItemKind::Test { name, .. } => (name.span, Task::RunTest(name.name.clone())),
            ItemKind::Graph(graph) => (graph.name.span, Task::DrawGraph(graph.name.name.clone())),
            ItemKind::Statement(statement) if first_statement == Some(item) => {
                (cg_source::TokenSpan { end: statement.span.start + 1, ..statement.span }, Task::RunFile)
            }
            _ => return None,
        };
        Some(Lens { range: analysis.locate(Span { item, tokens: span }).range, task })
    };
    analysis.items(file).iter().filter_map(lens).collect()
}
