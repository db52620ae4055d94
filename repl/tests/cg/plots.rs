//! Plots, as text and in files.

use crate::support::{Sandbox, assert_holds};

#[test]
fn a_plot_in_the_terminal_has_its_title_labels_and_legend() {
    let source = r#"plot([0, 5, 10], (train = [3.0, 2, 1], test = [4.0, nan, 2]), title = "Loss", xlabel = "step")"#;
    assert_holds(&Sandbox::new().run(source).output(), &["Loss", "step", "train", "test", "10"]);
}

#[test]
fn text_in_an_svg_stays_text() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(r#"hist([1.0, 2, 2], title = "<script>&\u{1}", to = "a.svg")"#).output(), "");
    let svg = sandbox.read("a.svg");
    assert_holds(&svg, &["<svg", "&lt;script&gt;&amp;"]);
    assert!(!svg.contains('\u{1}'));
}

#[test]
fn a_plot_in_a_png_is_a_picture() {
    let sandbox = Sandbox::new();
    sandbox.run("scatter([1, 2, 3], [2.0, 1, 3], to = \"a.png\")\nshow(eye(4), to = \"b.png\")").output();
    sandbox
        .run("assert(min(load(\"a.png\")) < max(load(\"a.png\")))\nassert(load(\"b.png\")[0, 0, 0] == 255)")
        .output();
}

#[test]
fn odd_values_are_drawn_and_misfits_refused() {
    let sandbox = Sandbox::new();
    for values in ["zeros([0])", "[nan, inf]", "[1.0]", "[2.0, 2.0]", "[-3e38, 3e38]"] {
        for to in ["none", "\"a.svg\"", "\"a.png\""] {
            sandbox.run(&format!("let y = {values}\nplot(y, to = {to})\nhist(y, to = {to})")).output();
        }
    }
    sandbox.run("plot([1, 2], [1.0, 2, 3])").fails(1, &["2", "3"]);
    sandbox.run("plot([1.0], to = \"a.pdf\")").fails(1, &["a.pdf", ".svg"]);
}
