//! Updates happen in place, and loops hold no more memory as they go on.

use crate::support::Script;

/// Each `print` shows a buffer after one more change. A copy could not be at the address of its original.
#[track_caller]
fn assert_in_place(text: &str) {
    let mut script = Script::new(text);
    script.run().unwrap();
    let addresses = script.console.addresses;
    assert!(addresses.len() > 1 && addresses.iter().all(|&address| address == addresses[0]), "{addresses:?} in {text}");
}

/// In a graph, and as statements of their own.
#[track_caller]
fn assert_in_place_anywhere(items: &str, statements: &str) {
    assert_in_place(&format!("{items}\ngraph main() {{\n{statements}\n}}\nmain()"));
    assert_in_place(&format!("{items}\n{statements}"));
}

#[test]
fn a_tensor_changes_in_place() {
    for change in [
        "x[3] = 1.0",
        "x = x * 2 + 1",
        "x += y",
        "x[10:20] = y[0:10]",
        "for i in range(3) { x[i + 1] = x[i] + 1; print(x) }",
        "for i in range(3) { for j in range(3) { x[i] += 1; print(x) } }",
        "for i in range(4) { if i % 2 == 0 { x[i] = 0.0 }; print(x) }",
        "if y[0] > 0 { x[0] = 1.0 } else { x = -x }",
        "while x[0] < 5 { x[0] += 1; print(x) }",
        "for i in range(3) { x = set(x, i); print(x) }",
        "x = twice(x)",
    ] {
        let items = "graph set(x: f32[N], i: i64) -> f32[N] { var y = x; y[i] = 7.0; y }
                     graph twice(x: f32[N]) -> f32[N] { set(x, 0) |> set(1) }";
        let setup = "let y = uniform([4096], seed = 1)\nvar x = uniform([4096], seed = 2)";
        assert_in_place_anywhere(items, &format!("{setup}\nprint(x)\n{change}\nprint(x)"));
    }
}

#[test]
fn a_part_changes_in_place() {
    for change in [
        "p.layers[1].w[3] = 1.0",
        "p.layers[1].w *= 0.5",
        "for i in range(3) { p.layers[1].w[i + 1] = p.layers[1].w[i] + p.rate; print(p.layers[1].w) }",
        "p.layers[1].w = p.layers[1].w * 2 - p.rate",
        "p.layers[1].w[0] = p.layers[1].w[1] + total(p)",
        "if p.rate > 0 { p.layers[1].w[0] = 1.0 }",
        "for i in range(1) { p.layers[i + 1].w[0] = p.layers[i].w[0]; print(p.layers[1].w) }",
        "for i in range(2) { p.layers[i].w[0] += 1; print(p.layers[1].w) }",
        "for i in range(2) { p.layers[i] = step(p.layers[i]); print(p.layers[1].w) }",
    ] {
        let items = "schema Layer { w: f32[4096], b: f32[64] }
                     schema Model { layers: [Layer; 2], rate: f32 }
                     graph layer(seed: i64) -> Layer { Layer(w = uniform([4096], seed = seed), b = zeros([64])) }
                     graph total(p: Model) -> f32 { sum(p.layers[1].w) }
                     graph step(l: Layer) -> Layer { Layer(w = l.w - 0.1, b = l.b - 0.1) }";
        let setup = "var p = Model(layers = [layer(1), layer(2)], rate = 0.1)";
        assert_in_place_anywhere(items, &format!("{setup}\nprint(p.layers[1].w)\n{change}\nprint(p.layers[1].w)"));
    }
}

#[test]
fn rows_that_outlive_an_update_stop_forcing_copies() {
    for step in [
        "(y[i], y[i - 1]) = (y[i - 1], y[i])",
        "(y[:, i], y[:, 0]) = (y[:, 0], y[:, i])",
        "let old = y[i]; y[i] = old * 2; last += y[i] - old",
        "let next = y[i]; y[i] = last; last = next",
    ] {
        let setup = "var y = uniform([1100, 1100], seed = 1)\nvar last = y[0]";
        assert_in_place_anywhere("", &format!("{setup}\nfor i in range(1, 8) {{ {step}; if i > 2 {{ print(y) }} }}"));
    }
}

fn measure(text: &str, steps: usize) -> allocation_counter::AllocationInfo {
    let mut script = Script::new(&text.replace("STEPS", &steps.to_string()));
    allocation_counter::measure(|| script.run().unwrap())
}

#[test]
fn a_scalar_loop_does_not_allocate() {
    let text = "var total = 0.0; var n = 1
                for i in range(STEPS) { n = if n % 2 == 0 { n // 2 + i } else { 3 * n + 1 }; total += cast(n, f32) }
                var x = arange(100) * 2
                for i in range(STEPS) { x[i % 100] += x[0] }";
    // The thread keeps its first scratch buffers.
    measure(text, 2);
    assert_eq!(measure(text, 100).count_total, measure(text, 20_000).count_total);
}

#[test]
fn memory_stays_flat_while_sizes_change() {
    let text = "graph score(x: f32[N]) -> f32 { sum(concat([x, x * 2])) }
                var total = 0.0
                for i in range(STEPS) { total += score(uniform([i % 100 + 1], seed = i)) }";
    assert_eq!(measure(text, 200).bytes_max, measure(text, 2000).bytes_max);
}

#[test]
fn a_value_is_freed_at_its_last_use() {
    let chain: String = (1..=40).map(|i| format!("let x{i} = cumsum(x{}, axis = 0)\n", i - 1)).collect();
    let statements = format!("let x0 = uniform([262144], seed = 1)\n{chain}print(x40[0])");
    for text in [format!("graph main() {{\n{statements}\n}}\nmain()"), statements] {
        assert!(measure(&text, 0).bytes_max < 4 << 20);
    }
}
