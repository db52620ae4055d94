//! `textDocument/codeLens`. The commands are the client's, which runs `cg` for them.

use cg_ide::{Lens, Task};
use tower_lsp::lsp_types::{CodeLens, CodeLensParams, Command};

use crate::documents::Documents;

pub fn code_lenses(documents: &Documents, params: CodeLensParams) -> Option<Vec<CodeLens>> {
    let (analysis, file, lines) = documents.opened(&params.text_document)?;
    // The library's copy is only for reading.
    if documents.get(&params.text_document.uri)?.is_library_copy {
        return None;
    }
    let lens = |Lens { range, task }| {
        let (title, command, name) = match &task {
            Task::RunFile => ("Run file", "cg.run", None),
            Task::RunTest(name) => ("Run test", "cg.test", Some(name.as_str())),
            Task::DrawGraph(name) => ("Draw graph", "cg.draw", Some(name.as_str())),
        };
        let arguments = [params.text_document.uri.as_str()].into_iter().chain(name).map(Into::into).collect();
        let command = Command::new(title.to_owned(), command.to_owned(), Some(arguments));
        CodeLens { range: lines.range(&range), command: Some(command), data: None }
    };
    Some(cg_ide::lenses(analysis, file).into_iter().map(lens).collect())
}
