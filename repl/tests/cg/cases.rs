//! Holds `cg` against each annotated program under `tests/cases`, whose README describes the marks.

use std::fs;

use serde_json::Value;
use walkdir::WalkDir;

use crate::support::{Sandbox, assert_faultless, repository};

/// Optimised on the fast kernels, then as written on the reference ones.
const PATHS: [&[&str]; 2] = [&[], &["--no-opt", "--reference-kernels"]];

struct Mark<'a> {
    line: usize,
    /// `type`, `stops`, or a severity.
    kind: &'a str,
    words: &'a str,
}

#[test]
fn every_case_does_what_its_marks_say() {
    let root = repository().join("tests/cases");
    let wanted = std::env::var("CG_CASES").unwrap_or_default();
    // A copy, so that what a case saves does not land in the repository.
    let sandbox = Sandbox::new();
    let mut cases = Vec::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
            let bytes = fs::read(entry.path()).unwrap();
            sandbox.write(name, &bytes);
            if name.ends_with(".cg") && name.contains(&wanted) {
                cases.push((name.to_owned(), String::from_utf8(bytes).unwrap()));
            }
        }
    }
    assert_faultless(&cases, |name, text| faults(&sandbox, name, text));
}

#[test]
fn a_case_fails_when_its_marks_are_wrong() {
    let cases = [
        ("let a = 1.0 #: i64", "expected the type i64"),
        ("nowhere", "unexpected error"),
        ("print(1) #! error", "expected one error"),
        ("nowhere #! error somewhere", "does not mention"),
        ("print(here, there) #! error", "expected one error"),
        ("print(1) #! stops", "expected the run to stop"),
        ("assert(sum(ones([2])) == 3)", "its statements fail"),
        ("test \"t\" { assert(sum(ones([2])) == 3) }", "its tests fail"),
    ];
    for (text, expected) in cases {
        let found = faults(&Sandbox::with(&[("a.cg", text)]), "a.cg", text);
        assert!(found.iter().any(|fault| fault.contains(expected)), "{text}: {found:?}");
    }
}

fn marks(text: &str) -> Vec<Mark<'_>> {
    let openers =
        [("#:", "type"), ("#! error", "error"), ("#! warning", "warning"), ("#! hint", "hint"), ("#! stops", "stops")];
    let mark = |(text, line)| {
        let after = move |(opener, kind)| {
            let words = str::split_once(text, opener)?.1.split("#!").next()?.trim();
            Some(Mark { line, kind, words })
        };
        openers.into_iter().filter_map(after)
    };
    text.lines().zip(1..).flat_map(mark).collect()
}

fn faults(sandbox: &Sandbox, name: &str, text: &str) -> Vec<String> {
    let marks = marks(text);
    let is_broken = marks.iter().any(|mark| mark.kind == "error");
    let mut faults = faults_in_checking(sandbox, name, &marks);
    if faults.is_empty() && !is_broken {
        faults.extend(PATHS.iter().filter_map(|path| fault_in_running(sandbox, name, path, &marks)));
        if text.lines().any(|line| line.starts_with("test \"")) {
            faults.extend(PATHS.iter().filter_map(|path| fault_in_testing(sandbox, name, path)));
        }
    }
    faults
}

fn faults_in_checking(sandbox: &Sandbox, name: &str, marks: &[Mark]) -> Vec<String> {
    let checked = sandbox.cg(&["check", "--types", "--format", "json", name]);
    let (diagnostics, types) = (checked.rows("diagnostic"), checked.rows("type"));
    let is_at = |row: &Value, mark: &Mark| row["file"] == name && row["line"] == mark.line;
    let is_marked = |row: &Value, mark: &Mark| is_at(row, mark) && row["severity"] == mark.kind;
    let mut faults = Vec::new();

    // An imported file answers for its own diagnostics, being a case too.
    let has_errors = diagnostics.iter().any(|row| row["severity"] == "error");
    if checked.status != Some(has_errors.into()) || !checked.stderr.is_empty() {
        faults.push(format!("check exited with {:?}: {}", checked.status, checked.stderr));
    }
    for row in diagnostics.iter().filter(|row| row["file"] == name && row["severity"] != "hint") {
        if !marks.iter().any(|mark| is_marked(row, mark)) {
            faults.push(format!("line {}: unexpected {}: {}", row["line"], prose(&row["severity"]), said(row)));
        }
    }
    for mark @ Mark { line, kind, words } in marks.iter().filter(|mark| mark.kind != "stops") {
        if *kind == "type" {
            let found: Vec<_> = types.iter().filter(|row| is_at(row, mark)).map(|row| prose(&row["type"])).collect();
            if !words.split('|').any(|wanted| found.iter().any(|ty| ty.replace(' ', "") == wanted.replace(' ', ""))) {
                faults.push(format!("line {line}: expected the type {words}, found {found:?}"));
            }
            continue;
        }
        match &diagnostics.iter().filter(|row| is_marked(row, mark)).map(said).collect::<Vec<_>>()[..] {
            [only] if mentions(only, words) => {}
            [only] => faults.push(format!("line {line}: the {kind} does not mention all of `{words}`: {only}")),
            found => faults.push(format!("line {line}: expected one {kind}, found {found:?}")),
        }
    }
    faults
}

fn fault_in_running(sandbox: &Sandbox, name: &str, path: &[&str], marks: &[Mark]) -> Option<String> {
    let ran = sandbox.cg(&[&["run", name], path].concat());
    let Some(Mark { line, words, .. }) = marks.iter().find(|mark| mark.kind == "stops") else {
        return (ran.status != Some(0)).then(|| format!("its statements fail {path:?}:\n{}", ran.stderr));
    };
    // The report quotes the source line, mark included.
    let report = ran.stderr.lines().flat_map(|line| line.split("#!").next()).collect::<Vec<_>>().join("\n");
    let stopped = ran.status == Some(1) && mentions(&report, words) && report.contains(&format!("{name}:{line}:"));
    (!stopped).then(|| format!("line {line}: expected the run to stop here {path:?}, mentioning `{words}`:\n{report}"))
}

fn fault_in_testing(sandbox: &Sandbox, name: &str, path: &[&str]) -> Option<String> {
    let tested = sandbox.cg(&[&["test", name], path].concat());
    (tested.status != Some(0)).then(|| format!("its tests fail {path:?}:\n{}{}", tested.stdout, tested.stderr))
}

/// All that a diagnostic says.
fn said(row: &Value) -> String {
    let labels = row["labels"].as_array().into_iter().flatten().map(|label| &label["message"]);
    [&row["code"], &row["message"]]
        .into_iter()
        .chain(labels)
        .chain([&row["help"]])
        .map(prose)
        .collect::<Vec<_>>()
        .join(" | ")
}

fn prose(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Whether each of `words` stands in `text`, and not as part of a longer word.
fn mentions(text: &str, words: &str) -> bool {
    let in_word = |character: char| character.is_alphanumeric() || character == '_';
    words.split_whitespace().all(|word| {
        text.match_indices(word)
            .any(|(at, _)| !text[..at].ends_with(in_word) && !text[at + word.len()..].starts_with(in_word))
    })
}
