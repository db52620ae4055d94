//! A fixture marks its cursor with `$`, and what should be found with `«` and `»`.

use std::path::Path;

use cg_check::{Analysis, FileId, STANDARD_LIBRARY, Workspace};
use cg_source::{Location, Severity};

use super::occurrences::occurrences;
use super::rename::edited;
use super::*;
use crate::tests::{CODEC, Files};

fn ask<T>(fixture: &str, question: impl FnOnce(&Analysis, FileId, usize) -> T) -> T {
    let text = fixture.replace(['«', '»'], "");
    let mut workspace = Workspace::new(Files);
    let file = workspace.set_text(Path::new("main.cg"), text.replace('$', ""));
    question(workspace.analysis(), file, text.find('$').unwrap_or_default())
}

#[track_caller]
fn check_marks(fixtures: &[&str], find: impl Fn(&Analysis, FileId, usize) -> Vec<Location>) {
    for fixture in fixtures {
        let marked = ask(fixture, |analysis, file, offset| {
            let mark = |at: Location| Replacement { text: format!("«{}»", at.text()), at };
            let marks: Vec<_> = find(analysis, file, offset).into_iter().map(mark).collect();
            edited(&analysis.source(file).text, &marks)
        });
        assert_eq!(marked, fixture.replace('$', ""));
    }
}

/// From every one of the marked names.
#[track_caller]
fn check_references(fixtures: &[&str]) {
    for fixture in fixtures {
        for (at, mark) in fixture.match_indices('«') {
            let (before, after) = fixture.split_at(at + mark.len());
            check_marks(&[&format!("{before}${after}")], |analysis, file, offset| {
                references(analysis, file, offset, &[]).into_iter().map(|reference| reference.at).collect()
            });
        }
    }
}

fn renamed(fixture: &str, name: &str) -> String {
    ask(fixture, |analysis, file, offset| match rename(analysis, (file, offset), name, &[], Files) {
        Ok(edits) => edited(&analysis.source(file).text, &edits),
        Err(refusal) => refusal.to_string(),
    })
}

#[test]
fn references_follow_scopes() {
    check_references(&[
        "graph f(«a»: f32) { let a = «a» + ((«a»)); a }\nf(«a» = 1)\nlet a = 2",
        "var «a» = 1\n«a» += 1\nfor i in range(2) { «a» = i }\nprint(«a»)\nlet a = «a»\na",
        "graph f(x: f32[«N»], y: f32[2 * «N»]) -> f32[«N»] requires «N» > 1 { x / «N» }\ngraph g(x: f32[N]) { x }",
        "graph f(x: f32[..«S», 2]) -> f32[..«S»] { zeros([..«S»]) }",
        "graph f<«T»: float>(x: «T»[N]) -> «T»[N] { cast(x, «T») + zeros([N], dtype = «T») }",
        "graph f(x: f32[«H»], «H»: dim) { «H» }\nf([1.0], «H» = 1)",
        "dim «D» = 2\nschema P<N> { w: f32[N, «D»] }\ngraph f(p: P<«D»>) { «D» }",
        "let x: i64[«K», 1] = nonzero([1, 0])\nzeros([«K»])",
        "schema P { «w»: f32 }\nschema Q { p: [P; 1], w: f32 }\nvar q = Q([P(«w» = 1); 1], w = 2)\nq.p[0].«w» = q.w",
        "schema P { «w»: f32 }\ngraph f(p: P) { grad(p.«w» * 2, p).«w» + grad(p.«w» * 2, p.«w») }",
        "graph f() -> («a»: f32, b: f32) { («a» = 1.0, b = 2.0) }\nf().«a» + (a = 1.0, c = 2).a",
        "graph «g»(x: f32) { x }\ngraph f(g: graph(f32) -> f32) { g(1.0) }\nf(«g») |> «g»",
        "contract C<D> {}\nschema P<M: C<«N»>, «N»> { m: M, w: f32[«N»] }",
        "contract C<D> {}\nschema P<M: C<«N»>> { m: M, w: f32[«N»] }",
        "storage «L»: f32\ngraph f(x: «L»[2]) { x }\nf(«L»([1.0, 2.0]))",
    ]);
}

#[test]
fn an_impl_shares_the_names_of_its_contract() {
    let program = "\
        contract C<D> { graph 1go<2T: float>(3x: 2T[4B, D], 5H: dim) -> 2T[4B, D] }\n\
        schema S {}\n\
        impl C<8> for S { graph 1go(3x: 2T[4B, 8], 5H) { 3x * cast(4B + 5H, 2T) } }\n\
        graph f(c: C<8>, x: f32[B, 8]) { c.1go(3x = x, 5H = 6) + S().1go(x, 6) }";
    let names = ["1go", "2T", "3x", "4B", "5H"];
    for chosen in names {
        let spell = |name: &str| if name == chosen { format!("«{}»", &name[1..]) } else { name[1..].to_owned() };
        check_references(&[&names.iter().fold(program.to_owned(), |text, name| text.replace(name, &spell(name)))]);
    }
}

#[test]
fn references_are_found_among_mistakes() {
    check_references(&[
        "graph g(a: f32) { a }\ngraph f(«x»: f32) { g(wrong = «x», a = [«x»]); missing([«x»]) }",
        "graph g(«a»: f32) { 1 }\ng(1, 2, «a» = 3)",
        "schema P { «w»: f32 }\ngraph f(p: P) { relu(no = p.«w») }",
        "graph f(x: f32) { relu(no = if true { let «x» = x; «x» } else { x }) }",
        "graph «f»(x: f32[N]) { (x +\ngraph g() { «f»(1) }",
    ]);
}

#[test]
fn definitions() {
    let stamped = "contract C { graph f(x: f32[B]) -> f32 }\nschema S {}\nimpl C for S { graph f(x) { x[B - 1] } }";
    check_marks(
        &[
            "let «a» = 1\nlet a = a$ + 1",
            "graph f(«x»: f32) { x }\nf($x = 1)",
            "graph f() -> («loss»: f32, n: i64) { (1.0, 2) }\nf().$loss",
            &stamped.replace("f(x) { x", "f(«x») { $x"),
            &stamped.replace("f(x:", "f(«x»:").replace("f(x)", "f($x)"),
            &stamped.replace("[B]", "[«B»]").replace("B - 1", "$B - 1"),
            "let a: $f32 = 1",
            "1 + $missing",
        ],
        definition,
    );
    let elsewhere = |fixture| {
        let [at] = &ask(fixture, definition)[..] else { panic!("expected one definition in {fixture}") };
        format!("{} {}", at.source.path.display(), at.text()).replace('\\', "/")
    };
    assert_eq!(elsewhere("$softmax([1.0])"), "prelude/network.cg softmax");
    assert_eq!(elsewhere("import \"std/optim\"\noptim.Sgd($rate = 1)"), "std/optim rate");
    assert_eq!(elsewhere("import \"codec.cg\"\n$codec.Dense([1.0])"), "codec.cg ");
    assert_eq!(elsewhere("import \"co$dec.cg\" as c"), "codec.cg ");
}

#[test]
fn implementations_of_a_contract_a_graph_and_a_schema() {
    let program = "contract C { graph f() -> f32 }\nschema A {}\nschema B {}\n\
        impl C for A { graph f() { 1 } }\nimpl C for B { graph f() { missing } }\nA().f()";
    check_marks(
        &[
            &program
                .replace("contract C", "contract $C")
                .replace("C for A", "«C for A»")
                .replace("C for B", "«C for B»"),
            &program.replace("schema A", "schema $A").replace("C for A", "«C for A»"),
            &program.replace(".f", ".$f").replace("f() {", "«f»() {"),
        ],
        |analysis, file, offset| implementations(analysis, file, offset, &[]),
    );
}

#[test]
fn a_rename_quotes_and_names_imports() {
    assert_eq!(renamed("let `a b` = 1\n$`a b`", "c"), "let c = 1\nc");
    assert_eq!(renamed("let $a = 1\na", "`if`"), "let `if` = 1\n`if`");
    assert_eq!(renamed("let $a = 1\nb + missing", "b"), "let b = 1\nb + missing");
    assert_eq!(renamed("import \"codec.cg\"\n$codec.Dense([1.0])", "c"), "import \"codec.cg\" as c\nc.Dense([1.0])");
}

#[test]
fn a_rename_that_would_change_the_program_is_refused() {
    for (fixture, name, reason) in [
        ("let $a = 1", "while", "`while` is a keyword"),
        ("let $a = 1", "a b", "is not a name"),
        ("let $a = 1", "", "is not a name"),
        ("$relu(1.0)", "f", "`relu` is declared by cg itself"),
        ("let a: $f32 = 1", "f", "`f32` is declared by cg itself"),
        ("top_k([1.0], 1).$values", "v", "values"),
        (
            "import \"std/codec\"\nschema S {}\nimpl codec.Codec<f32, f32> for S { graph $encode(x) { x } }",
            "f",
            "cg itself",
        ),
        ("1 $+ missing", "f", "no declared name"),
        ("graph $f() { 1 }\ngraph g() { 2 }", "g", "main.cg:2: `g` is defined twice"),
        ("schema P { $a: f32, b: f32 }", "b", "`b` is named twice"),
        ("graph f(a: f32) {\n let $b = 1.0\n a + b\n}", "a", "clashes with the `a` at main.cg:3"),
        ("graph $f(x: f32) { x }\nrelu(1.0)", "relu", "clashes with the `relu` at main.cg:2"),
        ("dim $D = 2\ngraph f(x: f32[N]) { x }", "N", "clashes with the `N`"),
        ("graph f(x: f32[$M], y: f32[N]) { (x, y) }", "N", "clashes"),
    ] {
        let answer = renamed(fixture, name);
        assert!(answer.contains(reason), "{fixture}: {answer}");
    }
}

/// As a user's file, so that it can be edited. A use that was missed would be an error, and so a refusal.
#[test]
fn every_name_in_the_standard_library_can_be_renamed() {
    for (module, text) in STANDARD_LIBRARY.iter().filter(|(name, _)| ["std/optim", "std/codec"].contains(name)) {
        ask(text, |analysis, file, _| {
            assert!(analysis.diagnostics(file).iter().all(|it| it.code.severity() != Severity::Error));
            for name in analysis.items(file).iter().flat_map(|&item| occurrences(analysis, item)) {
                let is_implicit = ["self", "Self", "Tangent", "schema"].contains(&name.name.as_str());
                assert!(name.meaning.is_some() || is_implicit, "{module}: {name:?}");
                if name.access == Access::Declare {
                    let at = (file, analysis.locate(name.span).range.start);
                    assert_eq!(rename(analysis, at, "fresh", &[], Files).err(), None, "{module}: {}", name.name);
                }
            }
        });
    }
}

#[test]
fn names_are_classified() {
    let program = "import \"codec.cg\"\ngraph f<T: float>(p: codec.Dense<N>) { var v = p.w; v = relu(v) + no }";
    let found = ask(program, |analysis, file, _| classify(analysis, file));
    let found: Vec<_> = found.into_iter().map(|it| format!("{}:{:?}", &program[it.range], it.kind)).collect();
    let expected = "f:Graph T:TypeVariable float:Storage p:Port codec:Import Dense:Schema N:Dim v:Var p:Port w:Slot \
        v:Var relu:Graph v:Var";
    assert_eq!(found.join(" "), expected);
}

#[test]
fn a_broken_file_has_an_outline_and_folds() {
    let program =
        "# a\n# b\n\n# c\nschema P { w: f32 }\nvar (a, _) = (1, 2)\ngraph broken(x: f32\ntest \"\" { }\ndim Wide = 1";
    ask(program, |analysis, file, _| {
        let names: Vec<_> = outline(analysis, file).into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["P", "a", "broken", "\"\"", "Wide"]);
        let found = search(analysis, &[file], "W").into_iter().map(|it| (it.declaration.name, it.owner));
        assert_eq!(found.collect::<Vec<_>>(), [("w".into(), Some("P".into())), ("Wide".into(), None)]);
        let folded: Vec<_> = folds(analysis, file).into_iter().map(|fold| &program[fold.range]).collect();
        assert_eq!(folded, ["# a\n# b", "# c", "{ w: f32", "(a, _", "(1, 2", "(x: f32", "{"]);
    });
}

#[test]
fn every_cut_of_a_program_is_navigable() {
    let program =
        format!("{CODEC}impl Codec<2> for Dense<2> {{ graph encode(x, H, gain) {{ let (é, b) = (x.0, self.w) }} }}");
    let mut workspace = Workspace::new(Files);
    for (end, _) in program.char_indices() {
        let file = workspace.set_text(Path::new("main.cg"), program[..end].to_owned());
        let analysis = workspace.analysis();
        let names = classify(analysis, file);
        assert!(names.windows(2).all(|pair| pair[0].range.end <= pair[1].range.start));
        for name in names {
            assert!(highlights(analysis, file, name.range.start).iter().any(|it| it.at.range == name.range));
        }
        for item in outline(analysis, file) {
            let holds = |outer: &Location, inner: &Location| {
                outer.range.start <= inner.range.start && inner.range.end <= outer.range.end
            };
            assert!(item.members.iter().chain([&item]).all(|it| holds(&it.whole, &it.named_at) && !it.name.is_empty()));
        }
    }
}

#[test]
fn text_that_does_not_parse_is_among_the_references_and_stops_a_rename() {
    let mut workspace = cg_check::Workspace::new(crate::tests::Files);
    let file = workspace.set_text("a.cg".as_ref(), "graph twice(x: f32) { 2 * x }\nlet y = twice(1.0 +)\n".to_owned());
    assert_eq!(references(workspace.analysis(), file, 7, &[]).len(), 2);
    let refusal = rename(workspace.analysis(), (file, 7), "double", &[], crate::tests::Files).unwrap_err();
    assert!(refusal.to_string().contains("a.cg:2 is in text that does not parse"));
}
