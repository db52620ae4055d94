//! The examples, half typed, cut or mistyped, under an editor's requests. `CG_ROUNDS=N` tries N times as many cases.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use cg_check::{Analysis, FileId, Workspace};
use cg_formats::Disk;
use cg_source::{Code, Diagnostic, Location};
use cg_syntax::format;
use fastrand::Rng;

/// The number of rounds that reaches every prefix.
const PREFIX_ROUNDS: u64 = 50;

/// The replacements for a name, with `$` for the name itself.
const TYPOS: &[&str] = &["$s", "$_", "transpose($)", "cast($, f16)", "cast($, i64)", "($ / 2)", "$.T", "sum($, 0)"];

fn rounds() -> u64 {
    std::env::var("CG_ROUNDS").map_or(1, |rounds| rounds.parse().expect("CG_ROUNDS is a count"))
}

/// The path and text of each, with a fresh workspace.
fn examples() -> Vec<(PathBuf, String, Workspace)> {
    let paths = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../examples")).unwrap();
    let paths = paths.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("cg".as_ref()));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap(), Workspace::for_checking(Disk))).collect()
}

/// Shows `text` if `check` panics.
fn showing<T>(text: &str, check: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| panic!("in:\n{text}"))
}

#[test]
fn every_prefix_of_an_example_is_survived() {
    for (path, text, mut workspace) in examples() {
        let mut random = Rng::with_seed(1);
        for (end, _) in text.char_indices().filter(|_| random.u64(..PREFIX_ROUNDS) < rounds()) {
            showing(&text[..end], || {
                let file = workspace.set_text(&path, text[..end].to_owned());
                serve(workspace.analysis(), file, end);
            });
        }
    }
}

#[test]
fn random_cuts_of_an_example_are_survived_and_checked_as_if_afresh() {
    for (path, text, mut workspace) in examples() {
        for seed in 0..12 * rounds() {
            let (mut random, mut text, mut cursor) = (Rng::with_seed(seed), text.clone(), 0);
            for _ in 0..random.usize(1..=3) {
                cursor = text.floor_char_boundary(random.usize(..=text.len()));
                let most = [1, 8, 80, 800][random.usize(..4)];
                text.drain(cursor..text.ceil_char_boundary(cursor + random.usize(1..=most)));
            }
            showing(&text, || {
                let file = workspace.set_text(&path, text.clone());
                serve(workspace.analysis(), file, cursor);
                // A fresh check costs as much as several edits.
                if seed % 6 == 0 {
                    let mut fresh = Workspace::for_checking(Disk);
                    let again = fresh.set_text(&path, text.clone());
                    assert_eq!(workspace.analysis().diagnostics(file), fresh.analysis().diagnostics(again));
                }
            });
        }
    }
}

/// Checks and formats the file, and asks for hover and completion at the cursor.
fn serve(analysis: &Analysis, file: FileId, cursor: usize) {
    let text = &analysis.source(file).text;
    for diagnostic in analysis.diagnostics(file) {
        diagnostic.map(|at| assert!(at.source.text.get(at.range).is_some(), "a span outside its text"));
    }
    assert!(format(text).is_none_or(|once| format(&once) == Some(once)), "formatting is not idempotent");
    for offset in [text.floor_char_boundary(cursor.saturating_sub(1)), cursor] {
        let is_sound =
            |hover: crate::Hover| text.get(hover.range).is_some() && !hover.description.to_string().is_empty();
        assert!(crate::hover(analysis, file, offset).is_none_or(is_sound), "a bad hover at byte {offset}");
    }
    let replaces = crate::complete(analysis, file, cursor).replaces;
    assert!(replaces.end == cursor && text.get(replaces).is_some(), "misplaced completions at byte {cursor}");
}

#[test]
fn every_offered_fix_checks() {
    for (path, text, mut workspace) in examples() {
        let names: Vec<_> = cg_syntax::lex(&text).filter(|(kind, _)| kind.is_name()).map(|(_, range)| range).collect();
        let fixes = (0..30 * rounds()).map(|seed| {
            let (mut random, mut text) = (Rng::with_seed(seed), text.clone());
            let range = names[random.usize(..names.len())].clone();
            let typo = TYPOS[random.usize(..TYPOS.len())].replace('$', &text[range.clone()]);
            text.replace_range(range, &typo);
            showing(&text, || apply_each(&mut workspace, &path, &text))
        });
        assert!(fixes.sum::<usize>() > 0, "no fix was offered in {}", path.display());
    }
}

/// Applies each fix by itself, and returns how many there are.
fn apply_each(workspace: &mut Workspace, path: &Path, text: &str) -> usize {
    let mut check = |text: &str| {
        let file = workspace.set_text(path, text.to_owned());
        workspace.analysis().diagnostics(file)
    };
    let key = |it: &Diagnostic<Location>| -> (Code, String) { (it.code, it.message.clone()) };
    let count = |all: &[Diagnostic<Location>], one| all.iter().filter(|other| key(other) == one).count();
    let before = check(text);
    for diagnostic in &before {
        let (Some(mut edits), mut fixed) = (diagnostic.fix.clone(), text.to_owned()) else { continue };
        edits.sort_by_key(|(at, _)| std::cmp::Reverse(at.range.start));
        edits.iter().for_each(|(at, edit)| fixed.replace_range(at.range.clone(), &edit.apply(at.text())));
        let (after, message) = (check(&fixed), &diagnostic.message);
        let is_new = |it: &&Diagnostic<Location>| it.is_error() && count(&after, key(it)) > count(&before, key(it));
        assert_eq!(after.iter().find(is_new).map(key), None, "after the fix of {message:?}");
        assert!(count(&after, key(diagnostic)) < count(&before, key(diagnostic)), "the fix of {message:?} leaves it");
    }
    before.iter().filter(|it| it.fix.is_some()).count()
}
