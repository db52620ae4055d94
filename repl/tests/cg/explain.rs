//! `cg explain`, and the examples on its pages.

use cg_source::Code;

use crate::support::{Sandbox, assert_faultless, assert_holds};

const PAGES: &str = include_str!("../../../docs/diagnostics.md");

fn pages() -> Vec<(String, &'static str)> {
    let sections = PAGES.split("\n## ").skip(1).map(|section| section.split_once('\n').unwrap());
    sections.map(|(code, page)| (code.trim().to_owned(), page)).collect()
}

#[test]
fn every_code_has_one_page() {
    let mut documented: Vec<_> = pages().into_iter().map(|(code, _)| code).collect();
    let mut codes: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
    documented.sort();
    codes.sort();
    assert_eq!(documented, codes);
}

/// A page's first example fails and its second is the mend. Any other is a file that its first line names.
#[test]
fn each_example_gives_its_code_and_each_mend_is_clean() {
    // These take a key press, a Rust host and a model, and are tested with those.
    let elsewhere =
        [Code::Interrupted, Code::ComponentFailed, Code::ContradictedType, Code::ValuesDiffer].map(Code::name);
    let pages: Vec<_> = pages().into_iter().filter(|(code, _)| !elsewhere.contains(&code.as_str())).collect();
    assert_faultless(&pages, |code, page| {
        let examples: Vec<_> =
            page.split("```cg").skip(1).flat_map(|rest| rest.trim_start().split("```").next()).collect();
        let [failing, mended, files @ ..] = &examples[..] else { return vec!["it lacks an example".into()] };
        let outcome = |example| {
            let sandbox = Sandbox::with(&[("main.cg", example)]);
            files.iter().for_each(|text| sandbox.write(text.split_whitespace().nth(1).unwrap(), text));
            codes_given(&sandbox, code, page)
        };
        let mut faults = Vec::new();
        if let (found, report) = outcome(failing)
            && found != [code]
        {
            faults.push(format!("the example gives {found:?}\n{report}"));
        }
        if let (found, report) = outcome(mended)
            && !(found.is_empty() && report.is_empty())
        {
            faults.push(format!("the mend gives {found:?}\n{report}"));
        }
        faults
    });
}

/// The codes from checking or else from running, with no hint but `wanted`; and what running reported. A page may name
/// another command to run.
fn codes_given(sandbox: &Sandbox, wanted: &str, page: &str) -> (Vec<String>, String) {
    let rows = sandbox.cg(&["check", "--format", "json", "main.cg"]).rows("diagnostic");
    let rows = rows.iter().filter(|row| row["severity"] != "hint" || row["code"] == wanted);
    let mut codes: Vec<_> = rows.map(|row| row["code"].as_str().unwrap().to_owned()).collect();
    let command = page.trim_start().strip_prefix("From `cg ").and_then(|rest| rest.split('`').next()).unwrap_or("run");
    let report = sandbox.cg(&command.split(' ').chain(["main.cg"]).collect::<Vec<_>>()).stderr;
    let report = report.replace("using seeded inputs for `x`\n", "");
    if codes.is_empty() {
        let headings = report.lines().filter_map(|line| line.strip_prefix("error[").or(line.strip_prefix("warning[")));
        codes.extend(headings.filter_map(|rest| Some(rest.split_once(']')?.0.to_owned())));
        // One cause may lower several scores.
        codes.retain(|code| code == wanted || !command.starts_with("validate"));
    }
    (codes, report)
}

#[test]
fn a_page_is_printed_alone() {
    let page = Sandbox::new().cg(&["explain", "shape-mismatch"]).output();
    assert_holds(&page, &["shape-mismatch", "keepdims = true"]);
    assert!(!page.contains("rank-mismatch") && !page.contains("```"), "{page}");
}

#[test]
fn a_mistyped_code_gets_the_near_one() {
    Sandbox::new().cg(&["explain", "shape-mismach"]).fails(2, &["shape-mismach", "`shape-mismatch`"]);
    Sandbox::new().cg(&["explain", "E0308"]).fails(2, &["`syntax-error`", "`unused-name`"]);
}
