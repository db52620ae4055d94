//! What gradients cost in memory, and that only those asked for are computed.

use cg_ir::{Op, Primitive, Program, ops};
use cg_transform::derivative;

use crate::support::Script;

fn peak(text: &str, steps: usize) -> u64 {
    let mut script = Script::new(&text.replace("STEPS", &steps.to_string()));
    allocation_counter::measure(|| script.run().unwrap()).bytes_max
}

const NETWORK: &str = "
schema Dense<I, O> { w: f32[I, O], b: f32[O] }
schema Net { first: Dense<8, 16>, rest: [Dense<16, 16>; 2] }
graph dense(I: dim, O: dim) -> Dense<I, O> { Dense(w = normal([I, O], seed = 1) * 0.1, b = zeros([O])) }
graph loss(net: Net, x: f32[B, 8], aux labels: i64[B]) -> f32 {
    var h = relu(x @ net.first.w + net.first.b)
    for layer in net.rest { h = tanh(h @ layer.w + layer.b) }
    cross_entropy(h, labels)
}
let x = normal([32, 8], seed = 2)
let labels = arange(32) % 16
var net = Net(first = dense(8, 16), rest = [dense(16, 16); 2])
";

#[test]
fn training_runs_in_constant_memory() {
    let text = format!("{NETWORK}for step in range(STEPS) {{ net = net - 0.1 * grad(loss(net, x, labels), net) }}");
    // The thread keeps its first scratch buffers.
    peak(&text, 2);
    assert_eq!(peak(&text, 50), peak(&text, 1000));
}

#[test]
fn a_loop_that_updates_in_place_keeps_only_the_parts_that_it_read() {
    for (shape, steps) in [("[STEPS]", 2000), ("[STEPS, 8192]", 16)] {
        let text = format!(
            "let x = ones({shape})
             var y = x
             for i in range(1, STEPS) {{ y[i] = y[i - 1] * y[i] }}
             assert(grad(sum(y[-1]), x) == 1)"
        );
        assert!(peak(&text, 4 * steps) < 5 * peak(&text, steps), "{shape}");
    }
}

/// How many products the last statement takes back to a factor, and how many values it tapes at each step of a loop.
fn adjoints_and_tapes(last: &str) -> (usize, usize) {
    let script = Script::new(&format!("{NETWORK}{last}"));
    let program = script.analysis();
    let function = program.function(*program.statements(script.file).last().unwrap()).unwrap();
    let (mut adjoints, mut tapes) = (0, 0);
    derivative::expand(&function, &[], program).unwrap().unwrap().function.body.walk(&mut |node| match &node.op {
        Op::Primitive(Primitive::Adjoint(ops::Adjoint { of, .. })) => {
            adjoints += usize::from(**of == Primitive::MatMul)
        }
        Op::Append => tapes += 1,
        _ => {}
    });
    (adjoints, tapes)
}

#[test]
fn each_order_about_doubles_a_derivative() {
    let size = |order: usize| {
        let script =
            Script::new(&format!("let x = 0.3\nlet y = tanh(x) * sin(x)\n{}", "let y = grad(y, x)\n".repeat(order)));
        let program = script.analysis();
        let function = program.function(*program.statements(script.file).last().unwrap()).unwrap();
        derivative::expand(&function, &[], program).unwrap().unwrap().function.body.nodes.len()
    };
    assert!(size(10) < 10 * size(7), "{} and {}", size(7), size(10));
}

#[test]
fn only_what_is_asked_for_is_computed() {
    assert_eq!(adjoints_and_tapes("grad(loss(net, x, labels), net)").0, 3);
    assert_eq!(adjoints_and_tapes("grad(loss(net, x, labels), net.first.b)").0, 1);
    assert_eq!(adjoints_and_tapes("grad(sum(x @ net.first.w), x)"), (1, 0));
    assert_eq!(adjoints_and_tapes("var h = x\nfor i in range(9) { h = 2 * h + x }\ngrad(sum(h), x)"), (0, 0));
    assert_eq!(adjoints_and_tapes("var h = x\nfor i in range(9) { h = exp(h - 3) }\ngrad(sum(h), x)"), (0, 1));
}
