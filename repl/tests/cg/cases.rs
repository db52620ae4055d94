//! Holds `cg` against each annotated program under `tests/cases`, whose marks `cg test` checks.

use std::fs;

use walkdir::WalkDir;

use crate::support::{Sandbox, assert_faultless, repository};

/// Optimised on the fast kernels, then as written on the reference ones.
const PATHS: [&[&str]; 2] = [&[], &["--no-opt", "--reference-kernels"]];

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
        ("nowhere", "unknown-name"),
        ("nowhere\nlet a = 1.0 #: f32", "unexpected error"),
        ("print(1) #! eror", "is no mark"),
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

fn faults(sandbox: &Sandbox, name: &str, text: &str) -> Vec<String> {
    let is_broken = text.contains("#! error");
    let mut faults = Vec::new();
    for path in &PATHS[..if is_broken { 1 } else { 2 }] {
        let tested = sandbox.cg(&[&["test", name], *path].concat());
        if tested.status != Some(0) || tested.stderr.contains("warning[") {
            faults.push(format!("its tests fail {path:?}:\n{}{}", tested.stdout, tested.stderr));
        }
        if !is_broken && !text.contains("#! stops") {
            let ran = sandbox.cg(&[&["run", name], *path].concat());
            faults.extend((ran.status != Some(0)).then(|| format!("its statements fail {path:?}:\n{}", ran.stderr)));
        }
    }
    faults
}
