use cg_source::Code;

use super::{problems, the_problem};

#[test]
fn a_type_that_doubles_is_refused() {
    let problem = the_problem(&format!("let t = 1.0\n{}", "let t = (t, t)\n".repeat(60)));
    assert_eq!((problem.code, problem.message.contains("10000")), (Code::LimitExceeded, true));
}

#[test]
fn a_dim_that_is_squared_becomes_unknown() {
    let squares = "let d = d * d + N\n".repeat(60);
    let text = format!("graph f(x: f32[N]) -> f32[?] {{\nlet d = N\n{squares}zeros([d])\n}}");
    assert_eq!(problems(&text).first().map(|it| it.message.clone()), None);
}

#[test]
fn a_rank_past_the_limit_is_refused() {
    assert_eq!(the_problem(&format!("graph f(x: f32[{}]) {{ x }}", "1, ".repeat(33))).code, Code::LimitExceeded);
}

#[test]
fn requirements_past_the_limit_are_left_to_the_run() {
    let ports: String = (0..70).map(|n| format!("x{n}: f32[N{n}], ")).collect();
    let body: Vec<String> = (0..70).map(|n| format!("x{n}[0]")).collect();
    let call = |empty: usize| (0..70).map(|n| format!("ones([{}]), ", usize::from(n != empty))).collect::<String>();
    let program = |empty| format!("graph f({ports}) {{ {} }}\nf({})", body.join(" + "), call(empty));
    assert_eq!(the_problem(&program(63)).code, Code::UnmetRequirement);
    assert!(problems(&program(64)).is_empty());
}

#[test]
fn a_long_chain_of_calls_needs_no_large_stack() {
    let chain: String = (0..1500).map(|n| format!("graph g{n}(x: f32[N]) {{ g{}(x) }}\n", n + 1)).collect();
    assert!(problems(&format!("{chain}graph g1500(x: f32[N]) {{ x }}")).is_empty());
}
