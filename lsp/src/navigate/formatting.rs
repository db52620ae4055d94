//! `textDocument/formatting`.

use tower_lsp::lsp_types::{TextDocumentIdentifier, TextEdit};

use crate::documents::Documents;

/// `None` for a file with syntax errors. The style has no options, so the editor's are not read.
pub fn formatting(documents: &Documents, document: TextDocumentIdentifier) -> Option<Vec<TextEdit>> {
    let (analysis, file, lines) = documents.opened(&document)?;
    let old = &analysis.source(file).text;
    let new = cg_syntax::format(old)?;
    if new == *old {
        return Some(Vec::new());
    }
    // The lines at either end that are already right stay out of the edit, and so keep their marks and cursors.
    let head = shared_bytes(old.split_inclusive('\n'), new.split_inclusive('\n'));
    let tail = shared_bytes(old[head..].split_inclusive('\n').rev(), new[head..].split_inclusive('\n').rev());
    let new_text = new[head..new.len() - tail].to_owned();
    Some(vec![TextEdit { range: lines.range(&(head..old.len() - tail)), new_text }])
}

fn shared_bytes<'a>(old: impl Iterator<Item = &'a str>, new: impl Iterator<Item = &'a str>) -> usize {
    old.zip(new).take_while(|(old, new)| old == new).map(|(line, _)| line.len()).sum()
}
