//! The examples, half typed or with parts cut out, under all that an editor asks for.

use std::fs;
use std::path::PathBuf;

use cg_check::{Analysis, FileId, Workspace};
use cg_formats::Disk;
use cg_syntax::format;
use fastrand::Rng;

use super::fault_in;
use crate::support::{assert_faultless, repository, rounds};

/// One round takes one prefix in so many, and this many rounds take them all.
const PREFIX_ROUNDS: usize = 50;

pub(super) struct Example {
    pub path: PathBuf,
    pub text: String,
}

pub(super) fn examples() -> Vec<(String, Example)> {
    let paths = fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let read = |path: PathBuf| (path.display().to_string(), Example { text: fs::read_to_string(&path).unwrap(), path });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "cg")).map(read).collect()
}

#[test]
fn every_prefix_of_an_example_is_survived() {
    assert_faultless(&examples(), |_, Example { path, text }| {
        let (mut workspace, mut random) = (Workspace::for_checking(Disk), Rng::with_seed(1));
        let ends = text.char_indices().map(|(end, _)| end).filter(|_| random.usize(..PREFIX_ROUNDS) < rounds());
        let mut faults = ends.filter_map(|end| {
            fault_in(&text[..end], || {
                let file = workspace.set_text(path, text[..end].to_owned());
                serve(workspace.analysis(), file, end)
            })
        });
        faults.next().into_iter().collect()
    });
}

#[test]
fn random_cuts_of_an_example_are_survived_and_checked_as_if_afresh() {
    assert_faultless(&examples(), |_, Example { path, text }| {
        let mut workspace = Workspace::for_checking(Disk);
        let mut faults = (0..12 * rounds() as u64).filter_map(|seed| {
            let (mut random, mut text, mut cursor) = (Rng::with_seed(seed), text.clone(), 0);
            for _ in 0..random.usize(1..=3) {
                cursor = text.floor_char_boundary(random.usize(..=text.len()));
                let most = [1, 8, 80, 800][random.usize(..4)];
                text.drain(cursor..text.ceil_char_boundary(cursor + random.usize(1..=most)));
            }
            fault_in(&text, || {
                let file = workspace.set_text(path, text.clone());
                serve(workspace.analysis(), file, cursor)?;
                // Starting afresh costs several edits.
                if seed % 6 == 0 {
                    let mut fresh = Workspace::for_checking(Disk);
                    let again = fresh.set_text(path, text.clone());
                    assert_eq!(workspace.analysis().diagnostics(file), fresh.analysis().diagnostics(again));
                }
                Ok(())
            })
        });
        faults.next().into_iter().collect()
    });
}

/// Checks and formats the file, and asks about the place of the cursor.
fn serve(analysis: &Analysis, file: FileId, cursor: usize) -> Result<(), String> {
    let text = &analysis.source(file).text;
    for diagnostic in analysis.diagnostics(file) {
        diagnostic.map(|at| assert!(at.source.text.get(at.range).is_some(), "a place outside its text"));
    }
    if format(text).is_some_and(|formatted| format(&formatted) != Some(formatted)) {
        return Err("formatting does not settle".to_owned());
    }
    for offset in [text.floor_char_boundary(cursor.saturating_sub(1)), cursor] {
        if let Some(hover) = cg_ide::hover(analysis, file, offset)
            && (text.get(hover.range).is_none() || hover.description.to_string().is_empty())
        {
            return Err(format!("the hover at byte {offset} is empty or misplaced"));
        }
    }
    let replaces = cg_ide::complete(analysis, file, cursor).replaces;
    if replaces.end != cursor || text.get(replaces).is_none() {
        return Err(format!("the completions at byte {cursor} are misplaced"));
    }
    Ok(())
}
