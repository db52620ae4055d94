//! What the manual shows: its programs run, the examples run, and `docs/library.md` is made from the library.

use std::collections::HashMap;
use std::{env, fs};

use cg_check::STANDARD_LIBRARY;

use crate::support::{Sandbox, assert_faultless, assert_holds, repository};

fn page(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap().replace("\r\n", "\n")
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).filter_map(|rest| rest.split("```").next()).collect()
}

fn faults(sandbox: &Sandbox, file: &str) -> Vec<String> {
    let has_tests = fs::read_to_string(sandbox.path(file)).unwrap().contains("\ntest \"");
    let runs = ["run"].into_iter().chain(has_tests.then_some("test")).map(|command| sandbox.cg(&[command, file]));
    runs.filter(|ran| ran.status != Some(0) || ran.stderr.contains("warning")).map(|ran| ran.stderr).collect()
}

/// The README, and every page but the two whose examples are run with what they are made from.
fn written_pages() -> Vec<(String, String)> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let docs = docs.filter(|name| name != "operations.md" && name != "diagnostics.md");
    let paths = docs.map(|name| format!("docs/{}", name.display())).filter(|path| path.ends_with(".md"));
    paths.chain(["README.md".to_owned()]).map(|path| (path.clone(), page(&path))).collect()
}

/// A page's blocks share a folder, so one may load what an earlier one saved. One marked `error` has to give the text
/// of the block after it.
#[test]
fn the_programs_in_the_manual_run() {
    assert_faultless(&written_pages(), |_, page| {
        let (sandbox, mut found) = (Sandbox::new(), Vec::new());
        for rest in page.split("```cg").skip(1) {
            let (mark, code) = rest.split("```").next().unwrap().split_once('\n').unwrap();
            sandbox.write("model.cg", code);
            if mark.is_empty() {
                found.extend(faults(&sandbox, "model.cg"));
            } else {
                let ran = sandbox.cg(&["check", "model.cg"]);
                found.extend(
                    (ran.status != Some(1) || !ran.stderr.contains(blocks(rest, "text")[0].trim_end()))
                        .then_some(ran.stderr),
                );
            }
        }
        found
    });
}

#[test]
fn the_commands_of_the_tour_work() {
    let (tour, sandbox) = (page("docs/tour.md"), Sandbox::new());
    let program = |mark| *blocks(&tour, "cg").iter().find(|code| code.contains(mark)).unwrap();
    sandbox.pipe(&[], program("save(")).output();
    sandbox.write("line.cg", program("load("));
    for command in blocks(&tour, "sh")[0].lines() {
        sandbox.cg(&command.split(' ').skip(1).collect::<Vec<_>>()).output();
    }
    assert_holds(&fs::read_to_string(sandbox.path("again.cg")).unwrap(), &["graph main("]);
}

#[test]
fn the_equivalents_of_numpy_run() {
    let page = page("docs/equivalents.md");
    let rows = page.lines().filter(|line| line.matches('|').count() == 5 && line.ends_with("` |"));
    let cells = Vec::from_iter(rows.filter_map(|row| row.rsplit('`').nth(1)));
    assert!(cells.len() > 20);
    Sandbox::new().run(&format!("let (x, w) = (ones([2, 3]), ones([2, 3]))\n{}", cells.join("\n"))).output();
}

#[test]
fn links_lead_to_pages_and_headings() {
    let anchor = |heading: &str| {
        heading
            .trim_start_matches(['#', ' '])
            .to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    assert_faultless(&written_pages(), |path, text| {
        let prose: String = text.split("```").step_by(2).flat_map(|part| part.split('`').step_by(2)).collect();
        let links = prose.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        let is_broken = |link: &&str| {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let own = repository().join(path);
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_heading = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            !target.exists() || !heading.is_empty() && !fs::read_to_string(target).is_ok_and(has_heading)
        };
        links.filter(|link| !link.contains("://")).filter(is_broken).map(str::to_owned).collect()
    });
}

/// Each row of its table names a crate, and the crates that it uses beyond the two that all may.
#[test]
fn the_architecture_page_has_each_crate_and_its_dependencies() {
    const BASE: [&str; 3] = ["source", "types", "tensor"];
    // For each crate so far, all those that it links.
    let (architecture, mut above) = (page("docs/architecture.md"), HashMap::<String, Vec<String>>::new());
    let rows = architecture.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let rows: Vec<_> = rows.filter(|(path, _)| repository().join(path).join("Cargo.toml").exists()).collect();
    assert_eq!(rows.len(), page("Cargo.toml").matches("{ path = ").count() + ["python"].len());
    for (path, row) in rows {
        let manifest = page(&format!("{path}/Cargo.toml"));
        let section = manifest.split("\n[").find(|section| section.starts_with("dependencies]")).unwrap_or_default();
        let used = section.lines().filter_map(|line| line.strip_prefix("cg-")?.split(['.', ' ']).next());
        let mut used: Vec<_> = used.filter(|name| !BASE.contains(name)).collect();
        used.sort();
        let listed = row.trim_end_matches('|').rsplit('|').next().unwrap().trim();
        assert!(listed == used.join(", ") || path == "repl", "{path} uses {}", used.join(", "));
        assert!(used.iter().all(|&name| above.contains_key(name)), "{path} uses a crate below it");
        let name = manifest.split('"').nth(1).unwrap().trim_start_matches("cg-").to_owned();
        let linked = used.iter().flat_map(|&name| above[name].clone()).chain([name.clone()]).collect();
        above.insert(name, linked);
    }
    assert!(!above["lsp"].iter().any(|name| name == "kernels" || name == "eval"));
}

/// Those that need a download are among the interop tests.
#[test]
fn the_examples_run() {
    let examples = ["tour", "digits", "lora", "federated", "search", "regression", "distributed"]
        .map(|name| (format!("{name}.cg"), ()));
    assert_faultless(&examples, |name, ()| {
        let sandbox = Sandbox::with(&[(name, &page(&format!("examples/{name}")))]);
        for data in ["data/digits.npz", "data/penguins.csv"] {
            sandbox.write(data, fs::read(repository().join("examples").join(data)).unwrap());
        }
        faults(&sandbox, name)
    });
}

const INTRODUCTION: &str = "\
# The standard library

It is written in cg and built into the binary: `import \"std/nn\"` gives `nn.dense`. This page is made from
`lang/library/std`; after changing that, run `CG_REWRITE=1 cargo test -p cg --test cg manual`.
";

/// One paragraph of a module, without the bodies of its graphs.
fn entry(paragraph: &str) -> String {
    let (doc, code): (Vec<&str>, Vec<&str>) = paragraph.lines().partition(|line| line.starts_with("##"));
    let header = |line: &str| line.split(" {").flat_map(|it| it.split("\n{")).next().unwrap_or(line).to_owned();
    let code = match code[0].split(' ').next() {
        Some("import") => return String::new(),
        _ if code.iter().any(|line| line.starts_with("graph _")) => return String::new(),
        Some("contract") => [code[0].to_owned()]
            .into_iter()
            .chain(code[1..].iter().map(|line| header(line)))
            .collect::<Vec<_>>()
            .join("\n"),
        Some("schema") => code.join("\n"),
        _ => header(&code.join("\n")),
    };
    assert!(!doc.is_empty() || code.starts_with("impl"), "`{code}` has no doc comment");
    doc.iter().map(|line| format!("{line}\n")).collect::<String>() + &code + "\n\n"
}

#[test]
fn the_library_page_is_made_from_the_library() {
    let mut made = INTRODUCTION.to_owned();
    for (name, text) in STANDARD_LIBRARY {
        let text = text.replace("\r\n", "\n");
        let (opening, items) = text.split_once("\n\n").unwrap();
        let opening: Vec<&str> = opening.lines().map(|line| line[1..].trim_start()).collect();
        let entries: String = items.split("\n\n").map(entry).collect();
        made += &format!("\n## {name}\n\n{}\n\n```text\n{}\n```\n", opening.join("\n"), entries.trim_end());
    }
    if env::var_os("CG_REWRITE").is_some() {
        fs::write(repository().join("docs/library.md"), &made).unwrap();
    }
    assert!(page("docs/library.md") == made, "docs/library.md is out of date: run this test with CG_REWRITE=1");
}
