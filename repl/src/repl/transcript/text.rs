//! Writes the versions out, with a name of its own for each that has been replaced.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::Path;

use cg_check::{Host, Session};
use cg_formats::Disk;
use cg_formats::hub::HubFile;
use cg_source::{ItemId, Name, quoted, unquoted};
use cg_syntax::TokenKind;

use super::{Transcript, Version, is_statement};

impl Transcript {
    /// For a file in `folder`. Definitions that no longer check are written as comments.
    pub fn text(&self, session: &Session, folder: &Path) -> String {
        let items = session.analysis().items(session.file()).iter().copied();
        let definitions: Vec<ItemId> = items.filter(|&item| !is_statement(session, item)).collect();
        let mut transcript = self.clone();
        let current = transcript.moment(session, &definitions, self.entered).versions.into_values().collect();
        let (numbers, versions) = (transcript.numbers(&current), &transcript.versions);
        let mut is_broken = vec![false; versions.len()];
        for (index, version) in versions.iter().enumerate() {
            let uses_broken = version.uses.iter().chain(&version.members).any(|&(_, used)| is_broken[used]);
            is_broken[index] = !version.is_sound() || uses_broken && version.meaning.is_some();
        }
        let mut order: Vec<usize> = (0..versions.len()).collect();
        order.sort_by_key(|&index| versions[index].age);
        // In a file, `_` has to be bound like any other name.
        let (mut is_read, mut binds_last) = (false, vec![false; versions.len()]);
        for &index in order.iter().rev() {
            binds_last[index] = versions[index].gives_last && std::mem::take(&mut is_read);
            is_read |= versions[index].reads_last;
        }
        let write = |index: usize| {
            let mut text = versions[index].text(numbers[index], &numbers, folder);
            if binds_last[index] {
                text.insert_str(versions[index].above.len(), "let _ = ");
                text += "_\n";
            }
            if !is_broken[index] {
                return text;
            }
            text.lines().fold("# This no longer checks:\n".to_owned(), |all, line| format!("{all}# {line}\n"))
        };
        order.into_iter().map(write).collect()
    }

    /// The number to put after the name of each version that needs one.
    fn numbers(&self, current: &HashSet<usize>) -> Vec<Option<usize>> {
        let texts = self.versions.iter().map(|version| &version.text);
        let taken: HashSet<&str> = texts.flat_map(|text| cg_syntax::lex(text).map(|(_, at)| &text[at])).collect();
        let mut last: HashMap<&Name, usize> = HashMap::new();
        let mut numbers = Vec::new();
        for (index, version) in self.versions.iter().enumerate() {
            let name = version.name.as_ref().map(|declared| &declared.name);
            let outdated = name.filter(|&name| !current.contains(&index) || self.built_ins.contains(name));
            numbers.push(outdated.and_then(|name| {
                let number = last.entry(name).or_default();
                *number = (*number + 1..).find(|&next| !taken.contains(numbered(name, next).as_str()))?;
                Some(*number)
            }));
        }
        numbers
    }
}

fn numbered(name: &str, number: usize) -> String {
    quoted(&format!("{name}_{number}"))
}

impl Version {
    fn text(&self, number: Option<usize>, numbers: &[Option<usize>], folder: &Path) -> String {
        let mut edits = self.path_edits(folder);
        for (at, used) in self.uses.iter().chain(&self.members) {
            let written = &self.text[at.clone()];
            let name = if written.starts_with('`') { unquoted(written) } else { written.into() };
            edits.extend(numbers[*used].map(|number| (at.clone(), numbered(&name, number))));
        }
        edits.extend(self.name.as_ref().zip(number).map(|(declared, number)| match &declared.at {
            Some(at) => (at.clone(), numbered(&declared.name, number)),
            None => (self.text.len()..self.text.len(), format!(" as {}", numbered(&declared.name, number))),
        }));
        edits.sort_by_key(|(at, _)| at.start);
        let mut text = self.above.clone();
        let mut copied = 0;
        for (at, new) in edits {
            text += &self.text[copied..at.start];
            text += &new;
            copied = at.end;
        }
        text + &self.text[copied..] + &self.after + "\n"
    }

    /// Keeps the relative paths of imports and data files pointing where they did.
    fn path_edits(&self, folder: &Path) -> Vec<(Range<usize>, String)> {
        let [origin, folder] = [&self.folder, folder].map(|folder| Disk.identify(&Path::new(".").join(folder)));
        let prefix = origin.strip_prefix(&folder).unwrap_or(&origin).join("");
        let prefix = prefix.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
        let (mut edits, mut previous) = (Vec::new(), ["", ""]);
        for (kind, range) in cg_syntax::lex(&self.text) {
            let written = &self.text[range.clone()];
            if matches!(kind, TokenKind::String | TokenKind::FormatHead) {
                let start = written.find('"').map_or(1, |quote| quote + 1);
                let path = Path::new(&written[start..written.len() - 1]);
                let is_argument = matches!(previous, ["load" | "save" | "files" | "exists", "("] | ["to", "="]);
                let is_data = cg_formats::Format::of(path).is_some() && previous[1] == "=";
                let is_path = previous[1] == "import" && path.extension().is_some() || is_argument || is_data;
                // An f-string that starts with a hole may be any path.
                if is_path && path.is_relative() && path != Path::new("") && HubFile::of(path).is_none() {
                    edits.push((range.start + start..range.start + start, prefix.clone()));
                }
            }
            previous = [previous[1], written];
        }
        edits
    }
}
