use crate::{RawItem, cut, recut};

const SAMPLE: &str = include_str!("sample.cg");

/// The fragments that affect where an item ends.
const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n",
    "\r\n",
    " ",
    "    ",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    "<",
    ">",
    ";",
    ":",
    ",",
    "+",
    "=",
    "|>",
    ".5",
    "x",
    "\"",
    "`",
    "é",
    "#",
    "## doc\n",
    "// ",
    "/*",
    "*/",
    "@nofold",
    "\n@allow(",
    "\n@nofold\n",
    "\nlet a = ",
    "\nvar b = 1",
    "let",
    "if a ",
    "else",
    "requires",
    "aux ",
    "\ngraph g() ",
    "\ndef f():\n",
    "\ncontract C {",
    "\nimpl C for S {",
    "\ndim D",
    "\ntest \"t\" ",
];

/// Brings `items` up to date, and gives the number of tokens that were cut for it.
fn follow(items: &mut Vec<RawItem>, old: &str, new: &str) -> usize {
    let change = recut(old, items, new);
    let tokens = change.items.iter().map(|item| item.tokens.len()).sum();
    items[change.replaced.end..].iter_mut().for_each(|item| item.start = item.start.strict_add_signed(change.shift));
    items.splice(change.replaced, change.items);
    tokens
}

#[test]
fn any_run_of_edits_is_cut_as_a_fresh_text_is() {
    let mut seed = 1u64;
    let mut random = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    let dense = "let a = 1\ngraph f(x) {\nlet y = x\n}\n## doc\n@nofold\ngraph g() { 1 }\nlet b = (a)\ncontract C {\ngraph h()\n}\ndim D = 1\n";
    let lets = format!("graph f(x) {{\n{}    x\n}}\nlet a = 1\n", "    let y = g(x, [1, 2]) < x # so\n".repeat(4));
    for round in 0..3000 {
        let mut text = match round {
            ..50 => SAMPLE.to_owned(),
            50..400 => dense.repeat(2),
            _ => lets.clone(),
        };
        let mut items = cut(&text);
        for _ in 0..12 {
            let start = text.floor_char_boundary(random(text.len() + 1));
            let end = text.floor_char_boundary(start + [0, 0, 1, 9][random(4)]);
            let mut edited = text.clone();
            edited.replace_range(start..end, if random(6) == 0 { "" } else { PIECES[random(PIECES.len())] });
            follow(&mut items, &text, &edited);
            assert!(items == cut(&edited), "from {text:?}\n  to {edited:?}");
            text = edited;
        }
    }
}

#[test]
fn an_edit_of_a_plain_let_leaves_the_neighbours_of_its_item() {
    let old = "let a = 1\ngraph f(x) {\n    let y = x\n    y\n}\nlet b = 2\n";
    assert_eq!(recut(old, &cut(old), &old.replace("= x", "= exp(x)")).replaced, 1..2);
}

#[test]
fn an_edit_cuts_as_many_tokens_in_a_long_text_as_in_a_short_one() {
    for unit in ["graph f(x: f32[N]) {\n    x + 1\n}\n", "let a = x + 1\n", "@nofold\ngraph f() { x + 1 }\n"] {
        for typed in ["x + 12", "x + (1", "x + \"1", "x + 1 +"] {
            let tokens = |copies: usize| {
                let around = |middle: &str| [&unit.repeat(copies), middle, &unit.repeat(copies)].concat();
                follow(&mut cut(&around(unit)), &around(unit), &around(&unit.replace("x + 1", typed)))
            };
            assert_eq!(tokens(5), tokens(500), "{typed} in {unit}");
        }
    }
}
