//! CSV files, as people save them.

use crate::support::{Sandbox, assert_faultless};

const CLEAN: &str = "city,people,area,coastal\nOslo,709037,454.5,true\n\"Bern, BE\",134591,NA,false\n";
const SHOW: &str = "let t: (city: [string; 2], people: i64[2], area: f64[2], coastal: bool[2]) = load(\"t.csv\")
    let same = load(\"t.csv\")
    assert(same.people == t.people and same.coastal == t.coastal and same.area[0] == t.area[0])
    print(f\"{t.city[1]}|{t.people[0]}|{t.area[0]}|{t.area[1]}|{t.coastal[0]}\")";

fn with_table(contents: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.csv", contents);
    sandbox
}

#[test]
fn each_way_of_saving_gives_the_same_table() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let german = "city;people;area;coastal\nOslo;709037;454,5;TRUE\nBern, BE;134591;;FALSE\n";
    let saved: [(&str, Vec<u8>); 11] = [
        ("clean", CLEAN.into()),
        ("a mark and CRLF", format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into()),
        ("UTF-16", utf16(&format!("\u{feff}{CLEAN}"))),
        ("no last line end", CLEAN.trim_end().into()),
        ("empty rows", CLEAN.replace('\n', "\n\n,,,\n").into()),
        ("a title", format!("Cities in 2023,,,\n\n{CLEAN}").into()),
        ("a separator at each end", CLEAN.replace('\n', ",\n").into()),
        ("thousands", CLEAN.replace("709037", "\"709,037\"").into()),
        ("two files joined", CLEAN.replace("true\n", "true\ncity,people,area,coastal\n").into()),
        ("decimal commas", german.into()),
        ("Excel's hint", format!("sep=;\n{german}").into()),
    ];
    assert_faultless(&saved.map(|(name, bytes)| (name.to_owned(), bytes)), |_, bytes| {
        let ran = with_table(bytes).run(SHOW);
        (ran.stdout != "Bern, BE|709037|454.5|nan|true\n").then(|| ran.stdout + &ran.stderr).into_iter().collect()
    });
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line() {
    let cases: [(&[u8], &[&str]); 9] = [
        (b"a;b\nx;1.234\ny;987\n", &["line 2", "between thousands"]),
        (b"n,k\n1,x\n2,y\n4,z\n7,All\n", &["line 5", "totals"]),
        (b"a,b\n1,2\n3\n", &["line 3 has 1 cell"]),
        (b"a,b\n1,2\n3,\"4\n5,6\n", &["line 3", "never closed"]),
        (b"a;b\n1,5;1\n2.5;2\n", &["decimal mark changes", "line 2", "line 3"]),
        (b"a,b\n1,1\n2,2\n3,3\n4,oops\n", &["`b`", "line 5", "oops"]),
        (b"a,b\nx,1\ny,2\nz,4\nTotal,7\n", &["line 5", "totals"]),
        (b"a,b\nx,1\nZ\xfcrich,2\n", &["line 3", "UTF-8"]),
        (b"0,1\n5,6\n7,8\n", &["line 1", "names or data", "f64[3, 2]"]),
    ];
    for (contents, parts) in cases {
        with_table(contents).run("load(\"t.csv\")").fails(1, parts);
    }
}

#[test]
fn columns_are_checked_before_the_run() {
    let sandbox = with_table(CLEAN);
    for (source, parts) in [
        ("load(\"t.csv\").peeple", &["`people`"][..]),
        ("let t: (areas: f32[?]) = load(\"t.csv\")", &["no column `areas`", "`area`"]),
        ("let t: (area: i64[?]) = load(\"t.csv\")", &["`area`", "454.5", "line 2"]),
        ("let t: (area: f32[3]) = load(\"t.csv\")", &["f32[2]", "f32[3]"]),
        ("let t: f32[?, 4] = load(\"t.csv\")", &["`city`", "Oslo"]),
    ] {
        sandbox.write("main.cg", source);
        sandbox.cg(&["check", "main.cg"]).fails(1, parts);
    }
    with_table("n\n1\n300\n").run("let t: (n: u8[?]) = load(\"t.csv\")").fails(1, &["line 3", "300", "u8"]);
}

#[test]
fn a_gap_never_rounds_a_long_id_or_makes_up_a_truth() {
    let sandbox = with_table("id,ok,n\n9007199254740993,False,1\n,,2\n");
    assert_eq!(sandbox.run("print(load(\"t.csv\").id[0])").output(), "9007199254740993\n");
    sandbox.run("let t: (ok: bool[?]) = load(\"t.csv\")").fails(1, &["line 3 has an empty cell"]);
}

#[test]
fn numbers_load_as_one_matrix_with_or_without_names() {
    for contents in ["x,y\n1,2.5\n3,4\n", "1,2.5\n3,4\n"] {
        with_table(contents).run("let m: f32[N, 2] = load(\"t.csv\")\nassert(m == [[1, 2.5], [3, 4]])").output();
    }
}

#[test]
fn saved_text_stays_text_in_a_spreadsheet_and_loads_as_it_was() {
    let sandbox = Sandbox::new();
    let source = r#"let words = ["=1+1", "@a", "-b", "'c", "d, \"e\""]
        save("t.csv", (word = words, n = [-1, 2, 3, 4, 5]))
        let t: (word: [string; 5], n: i64[5]) = load("t.csv")
        for i in range(5) { assert(t.word[i] == words[i]) }"#;
    sandbox.run(source).output();
    assert_eq!(sandbox.read("t.csv"), "word,n\n'=1+1,-1\n'@a,2\n'-b,3\n''c,4\n\"d, \"\"e\"\"\",5\n");
}
