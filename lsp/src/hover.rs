//! `textDocument/hover`.

use std::sync::Arc;

use cg_ide::Description;
use tower_lsp::lsp_types::{Hover, HoverContents, MarkupContent, MarkupKind, TextDocumentPositionParams};

use crate::documents::Documents;

pub fn hover(documents: &Documents, at: TextDocumentPositionParams) -> Option<Hover> {
    let (analysis, file, lines) = documents.opened(&at.text_document)?;
    let mut hover = cg_ide::hover(analysis, file, lines.offset(at.position))?;
    let shown = crate::assist::values::shown(documents, documents.get(&at.text_document.uri)?);
    // A use of a `let` held what the `let` did. That of a `var` may have been assigned since.
    let declared = cg_ide::definition(analysis, file, hover.range.start).pop();
    let declared = declared.filter(|it| Arc::ptr_eq(&it.source, analysis.source(file))).map(|it| it.range);
    let own = shown.iter().find(|it| it.name == hover.range);
    let held = own.or_else(|| shown.iter().find(|it| !it.is_var && Some(&it.name) == declared.as_ref()));
    hover.description.code.extend(held.map(|it| format!("\n{}", it.held.details())));
    let (kind, value) = match documents.client.hover_markdown {
        true => (MarkupKind::Markdown, markdown(&hover.description)),
        false => (MarkupKind::PlainText, hover.description.to_string()),
    };
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind, value }),
        range: Some(lines.range(&hover.range)),
    })
}

fn markdown(Description { code, doc }: &Description) -> String {
    fenced(code) + &doc_markdown(doc)
}

/// A doc comment may mark code, with backticks or by indenting. All the rest of it stays text.
pub fn doc_markdown(doc: &str) -> String {
    let mut markdown = String::new();
    let mut lines = doc.lines().peekable();
    while let Some(line) = lines.next() {
        markdown.push('\n');
        if line.starts_with("```") {
            let block: Vec<&str> = lines.by_ref().take_while(|line| !line.starts_with("```")).collect();
            markdown += &fenced(&block.join("\n"));
        } else if let Some(first) = line.strip_prefix("    ") {
            let rest = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("    ")).map(|line| &line[4..]));
            markdown += &fenced(&[first].into_iter().chain(rest).collect::<Vec<_>>().join("\n"));
        } else {
            markdown += &escaped(line.trim_start());
        }
    }
    markdown
}

fn fenced(code: &str) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}cg\n{code}\n{fence}")
}

/// Escapes no more than it must, since some editors show the backslashes.
fn escaped(line: &str) -> String {
    let has_code = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let (mut text, mut in_code, mut previous) = (String::new(), false, None);
    let mut characters = line.chars().peekable();
    while let Some(character) = characters.next() {
        let next = characters.peek().copied();
        in_code ^= has_code && character == '`';
        let is_markup = match character {
            '`' => !has_code,
            '\\' | '[' | '|' => true,
            '*' | '~' => previous != Some(' ') || next != Some(' '),
            '<' | '&' => !matches!(next, Some(' ' | '=')),
            '_' => ![previous, next].iter().all(|side| side.is_some_and(char::is_alphanumeric)),
            '#' | '>' | '=' => previous.is_none(),
            '-' => previous.is_none() && next != Some(' '),
            _ => false,
        };
        if is_markup && !in_code {
            text.push('\\');
        }
        text.push(character);
        previous = Some(character);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(code: &str, doc: &str) -> String {
        markdown(&Description { code: code.to_owned(), doc: doc.to_owned() })
    }

    #[test]
    fn a_doc_comment_stays_text() {
        let doc = "# a*b*c of `x[i] * 2`, top_k\n<b>![x](y) _z_ `";
        let expected = "```cg\nf32\n```\n\\# a\\*b\\*c of `x[i] * 2`, top_k\n\\<b>!\\[x](y) \\_z\\_ \\`";
        assert_eq!(render("f32", doc), expected);
        assert_eq!(escaped("2 * T <= 512 & a < b"), "2 * T <= 512 & a < b");
    }

    #[test]
    fn code_cannot_leave_its_fence() {
        assert_eq!(render("\"```\"", ""), "````cg\n\"```\"\n````");
        assert_eq!(render("a", "```\nb * c\n```\n    d\n    e"), "```cg\na\n```\n```cg\nb * c\n```\n```cg\nd\ne\n```");
    }
}
