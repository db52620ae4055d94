//! Random assignments, loops and branches, against a model that copies everything: no change in place may be seen
//! through another name, and no value may be moved while it is still needed.

use std::num::Wrapping;

use crate::support::Script;

const ITEMS: &str = "schema Layer { w: i64[8], b: i64[8] }
schema Model { layers: [Layer; 2] }
graph start(k: i64) -> i64[8] { arange(8) * k }
graph model(k: i64) -> Model {
    Model(layers = [Layer(w = start(k), b = start(k + 1)), Layer(w = start(k + 2), b = start(k + 3))])
}
graph bump(x: i64[8]) -> i64[8] { var y = x; y[0] += 1; y }";
const VARS: &str = "var p = model(0)\nvar q = model(4)\nvar x = start(8)\nvar y = start(9)\nlet i = 0";

type Vector = [Wrapping<i64>; 8];

struct State {
    /// The four of `p`, the four of `q`, then `x` and `y`.
    vectors: [Vector; 10],
    i: usize,
    printed: Vec<f64>,
}

/// Some cg, and what it means.
type Code<T> = (String, Box<dyn Fn(&mut State) -> T>);

fn code<T>(text: String, meaning: impl Fn(&mut State) -> T + 'static) -> Code<T> {
    (text, Box::new(meaning))
}

fn add(a: Vector, b: Vector) -> Vector {
    std::array::from_fn(|k| a[k] + b[k])
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    /// The position of its first vector.
    fn layer(&mut self) -> Code<usize> {
        let (model, index) = (self.below(3) / 2, self.below(4));
        let text = format!("{}.layers[{}]", ["p", "q"][model], ["0", "1", "i", "1 - i"][index]);
        code(text, move |state| 4 * model + 2 * [0, 1, state.i, 1 - state.i][index])
    }

    fn place(&mut self) -> Code<usize> {
        let ((text, layer), which) = (self.layer(), self.below(3) / 2);
        match self.below(3) {
            0 => code(["x", "y"][which].into(), move |_| 8 + which),
            _ => code(format!("{text}.{}", ["w", "b"][which]), move |state| layer(state) + which),
        }
    }

    fn vector(&mut self) -> Code<Vector> {
        match self.below(5) {
            0 => {
                let ((a_text, a), (b_text, b)) = (self.vector(), self.vector());
                code(format!("({a_text} + {b_text})"), move |state| add(a(state), b(state)))
            }
            1 => {
                let (text, x) = self.vector();
                code(format!("bump({text})"), move |state| add(x(state), [1, 0, 0, 0, 0, 0, 0, 0].map(Wrapping)))
            }
            _ => {
                let (text, place) = self.place();
                code(text, move |state| state.vectors[place(state)])
            }
        }
    }

    fn print(&mut self) -> Code<()> {
        let (text, x) = self.vector();
        code(format!("print(sum({text}) % 1000003)"), move |state| {
            let sum: Wrapping<i64> = x(state).iter().sum();
            state.printed.push(sum.0.rem_euclid(1000003) as f64);
        })
    }

    fn block(&mut self, length: usize, depth: usize) -> Code<()> {
        let (texts, meanings): (Vec<_>, Vec<_>) = (0..length).map(|_| self.statement(depth)).unzip();
        code(texts.join("\n"), move |state| meanings.iter().for_each(|meaning| meaning(state)))
    }

    fn statement(&mut self, depth: usize) -> Code<()> {
        let ((target, place), (source, value)) = (self.place(), self.vector());
        match self.below(if depth == 0 { 7 } else { 11 }) {
            0 => code(format!("{target} = {source}"), move |state| state.vectors[place(state)] = value(state)),
            1 => code(format!("{target} += {source}"), move |state| {
                let place = place(state);
                state.vectors[place] = add(state.vectors[place], value(state));
            }),
            2 => code(format!("{target}[0] = {source}[i + 1]"), move |state| {
                state.vectors[place(state)][0] = value(state)[state.i + 1];
            }),
            3 => {
                let ((target, to), (source, from)) = (self.layer(), self.layer());
                code(format!("{target} = {source}"), move |state| {
                    let (to, from) = (to(state), from(state));
                    state.vectors.copy_within(from..from + 2, to);
                })
            }
            4 => code("q = p".into(), |state| state.vectors.copy_within(0..4, 4)),
            5 | 6 => self.print(),
            kind => self.compound(kind - 7, depth, (target, place), (source, value)),
        }
    }

    fn compound(&mut self, kind: usize, depth: usize, place: Code<usize>, value: Code<Vector>) -> Code<()> {
        let ((target, place), (source, value)) = (place, value);
        let ((inner, body), (other, otherwise)) = (self.block(3, depth - 1), self.block(1, depth - 1));
        match kind {
            0 => code(format!("let kept{depth} = {source}\n{inner}\n{target} = kept{depth}"), move |state| {
                let kept = value(state);
                body(state);
                state.vectors[place(state)] = kept;
            }),
            1 => code(format!("if {source}[1] % 2 == 0 {{\n{inner}\n}} else {{\n{other}\n}}"), move |state| {
                if value(state)[1].0 % 2 == 0 { body(state) } else { otherwise(state) }
            }),
            2 => code(format!("for i in range(2) {{\n{inner}\n}}"), move |state| {
                let outer = state.i;
                for i in 0..2 {
                    state.i = i;
                    body(state);
                }
                state.i = outer;
            }),
            _ => {
                let n = format!("n{depth}");
                let text = format!("var {n} = 0\nwhile {n} < 2 and {source}[1] % 3 != 0 {{\n{n} += 1\n{inner}\n}}");
                code(text, move |state| {
                    for _ in 0..2 {
                        if value(state)[1].0 % 3 == 0 {
                            break;
                        }
                        body(state);
                    }
                })
            }
        }
    }
}

#[test]
fn moves_and_changes_in_place_are_never_seen() {
    let mut script = Script::new(ITEMS);
    for seed in 0..25 {
        let (text, meaning) = Random(seed).block(14, 2);
        let vectors = std::array::from_fn(|k| std::array::from_fn(|at| Wrapping((k * at) as i64)));
        let mut state = State { vectors, i: 0, printed: Vec::new() };
        meaning(&mut state);
        for program in [format!("graph main() {{\n{VARS}\n{text}\n}}\nmain()"), format!("{VARS}\n{text}")] {
            script.edit(&format!("{ITEMS}\n{program}"));
            script.run().unwrap();
            assert_eq!(std::mem::take(&mut script.console.numbers), state.printed, "{program}");
        }
    }
}
