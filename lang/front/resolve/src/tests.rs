use cg_source::TokenSpan;
use cg_syntax::ast::Node;

use crate::Resolution;

fn resolve(text: &str) -> Resolution {
    Resolution::of(Node::Item(&cg_syntax::parse(&cg_syntax::cut(text)[0].tokens).item))
}

/// In a fixture, `x'1` must refer to the item's second binding of `x`, and an unmarked name to its first or to none.
#[test]
fn names_refer_to_the_innermost_binding() {
    for fixture in [
        "graph f(x: f32) { let x = x; let x = x'1; x'2 }",
        "graph f(x: f32) { if true { let x = x; x'1 } else { x }; for x in x { x'2 }; x }",
        "graph f(x: f32[H], H: dim, y: f32 = x) { let x = y + H; x'1 }",
        "graph f<T: float>(T: T) -> T { T'1 }",
        "graph f() { if true { let x: f32[K] = 1; K }; let y: f32[K'1] = 1; K'1 }",
        "contract C { graph f(x: f32[N]) { x + N }\ngraph g(x: f32[N'1]) { x'1 + N'1 } }",
    ] {
        let (mut marked, mut text) = (fixture.split('\''), String::new());
        text.extend(marked.next().into_iter().chain(marked.map(|piece| &piece[1..])));
        let (resolution, item) = (resolve(&text), cg_syntax::cut(&text).remove(0));
        for reference in resolution.references.iter().rev() {
            let Some(id) = reference.binding else { continue };
            assert_eq!(resolution.binding_at(reference.span), Some(id));
            let earlier = resolution.bindings[..id.index()].iter().filter(|it| it.name == reference.name).count();
            if earlier > 0 {
                text.insert_str(item.range(reference.span).end, &format!("'{earlier}"));
            }
        }
        assert_eq!(text, fixture);
    }
}

#[test]
fn a_block_assigns_only_outer_names() {
    let resolution = resolve("for i in xs { var own = 1; own = 2; (b, _) = i; a.w[n] += 1; b = 3 }");
    let assigned = resolution.assigned_in(TokenSpan { start: 0, end: u32::MAX });
    assert_eq!(Vec::from_iter(assigned.iter().map(|it| it.name.as_str())), ["a", "b"]);
}
