//! The prelude's doc comments: their examples run, and `docs/operations.md` is made of them.

use std::{env, fs};

use crate::support::{Sandbox, assert_faultless, repository};

/// In the order of the page.
const FILES: [&str; 14] = [
    "create.cg",
    "random.cg",
    "elementwise.cg",
    "trigonometry.cg",
    "reduce.cg",
    "statistics.cg",
    "shape.cg",
    "algebra.cg",
    "fourier.cg",
    "network.cg",
    "gradient.cg",
    "moments.cg",
    "other.cg",
    "io.cg",
];

const INTRODUCTION: &str = "\
# Operations

Names, arguments and results follow NumPy and the array API standard, and the network operations follow ONNX. This page
is made from the doc comments in `lang/library/prelude`; after changing one, run
`CG_REWRITE=1 cargo test -p cg --test cg prelude`.

## Operators

| operator | operands | notes |
|---|---|---|
| `+ - * **` | numbers | integers wrap, and have no negative powers; `+` also joins strings |
| `/` | floats, complex numbers | of two literals or dims, a float |
| `// %` | integers, floats | round down, as in Python; an integer divisor of zero is an error |
| `@` | numbers | vectors, matrices, and batches that broadcast |
| `== !=` | any tensor, strings, addresses, `none` | of two schema values, one `bool` for all their slots |
| `< <= > >=` | all but complex numbers | |
| `and or not` | `bool` | elementwise; on scalars they short-circuit |
| `& \\| ^ ~` | integers, `bool` | |
| `<< >>` | integers | |

Both operands have one element type, which a literal takes from the other side. They broadcast as in NumPy, but a size
stretches only if it is provably 1.

## Indexing

| form | gives |
|---|---|
| `x[0]`, `x[-1]`, `x[-i]` | one entry. One written with a minus counts from the end; any other that turns out negative in the run is an error |
| `x[1:]`, `x[a:b]`, `x[::-2]` | a slice; a bound past the end is an error, never clamped |
| `x[..., none]` | `...` stands for the other axes, and `none` adds one of size 1 |
| `table[ids]`, `x[rows, columns]` | the entries that tensors of integers name, arranged as in NumPy |
| `x[mask]` | the entries where a `bool` tensor is true, along one axis of size `?` |

Each form may also be assigned to on a `var`, and the value broadcasts to it. A list takes one index, slice, mask or
vector of positions.
";

/// An item whose name does not start with `_`.
struct Entry {
    name: String,
    signature: String,
    doc: String,
}

impl Entry {
    /// From one paragraph of the prelude.
    fn parse(paragraph: &str) -> Option<Entry> {
        let doc = paragraph.lines().filter_map(|line| line.strip_prefix("##")).map(uncommented).collect();
        let code: Vec<&str> = paragraph.lines().filter(|line| !line.starts_with(['#', '@'])).map(str::trim).collect();
        let header = code.join(" ").split(" {").next()?.replace("( ", "(").replace(", )", ")");
        let name = header.split([' ', '(', '<']).nth(1).filter(|name| !name.starts_with('_'))?.to_owned();
        Some(Entry { name, signature: header.trim_start_matches("graph ").to_owned(), doc })
    }

    fn example(&self) -> Option<&str> {
        Some(self.doc.split_once("```cg\n")?.1.split_once("```")?.0)
    }
}

fn uncommented(rest: &str) -> String {
    format!("{}\n", rest.strip_prefix(' ').unwrap_or(rest))
}

/// Each file's opening comment, and its entries.
fn sections() -> Vec<(String, Vec<Entry>)> {
    let folder = repository().join("lang/library/prelude");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), FILES.len(), "a file of the prelude is not listed here");
    let section = |name| {
        let text = fs::read_to_string(folder.join(name)).unwrap().replace("\r\n", "\n");
        let (opening, items) = text.split_once("\n\n").unwrap();
        let opening = opening.lines().map(|line| uncommented(&line[1..])).collect();
        (opening, items.split("\n\n").filter_map(Entry::parse).collect())
    };
    FILES.map(section).into()
}

#[test]
fn every_operation_has_an_example_that_holds() {
    let entries = sections().into_iter().flat_map(|(_, entries)| entries);
    let entries: Vec<_> = entries.map(|entry| (entry.name.clone(), entry)).collect();
    assert_faultless(&entries, |name, entry| {
        let Some(example) = entry.example().filter(|example| example.contains(name) && example.contains("assert"))
        else {
            return vec!["it needs an example that uses it and asserts something".to_owned()];
        };
        let sandbox = Sandbox::with(&[("example.cg", example)]);
        let runs =
            [sandbox.cg(&["run", "example.cg"]), sandbox.cg(&["run", "example.cg", "--no-opt", "--reference-kernels"])];
        runs.into_iter().filter(|ran| ran.status != Some(0) || !ran.stderr.is_empty()).map(|ran| ran.stderr).collect()
    });
}

#[test]
fn the_manual_is_made_from_the_prelude() {
    let mut page = INTRODUCTION.to_owned();
    for (opening, entries) in sections() {
        page += &format!("\n## {opening}");
        for Entry { name, signature, doc } in entries {
            page += &format!("\n### {name}\n\n`{signature}`\n\n{doc}");
        }
    }
    let path = repository().join("docs/operations.md");
    if env::var_os("CG_REWRITE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let written = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(written == page, "docs/operations.md is out of date: run this test with CG_REWRITE=1");
}

#[test]
fn no_built_in_name_is_declared_twice() {
    let folders = ["prelude", "onnx"].map(|name| fs::read_dir(repository().join("lang/library").join(name)).unwrap());
    let texts: Vec<_> =
        folders.into_iter().flatten().map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    let graphs = texts.iter().flat_map(|text| text.split("\ngraph ").skip(1));
    let mut names: Vec<_> = graphs.filter_map(|graph| graph.split(['(', '<']).next()).collect();
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}
