//! Random programs do the same whether or not they are optimised: what they print, where they stop, and why.
//!
//! `CG_ROUNDS=500` tries that many files of each kind, and not one.

use super::programs::{Kind, program};
use crate::support::{Sandbox, assert_faultless, rounds};

#[test]
fn optimised_programs_do_what_they_do_as_written() {
    let seeds = rounds() as u64;
    let kinds = [Kind::Exact("f32"), Kind::Exact("f16"), Kind::Exact("f64"), Kind::Rounded];
    let files: Vec<_> = (0..seeds * 4).map(|seed| (format!("seed {seed}"), (seed, kinds[seed as usize % 4]))).collect();
    assert_faultless(&files, |_, &(seed, kind)| {
        let text = program(seed, kind);
        let sandbox = Sandbox::with(&[("a.cg", &text)]);
        let (optimised, written) = (sandbox.cg(&["test", "a.cg"]), sandbox.cg(&["test", "a.cg", "--no-opt"]));
        let fault = if !written.stdout.contains("ok   a.cg") {
            Some(format!("no test passes:\n{}", written.stderr))
        } else {
            difference(&optimised.stdout, &written.stdout, kind).or(difference(
                &optimised.stderr,
                &written.stderr,
                kind,
            ))
        };
        fault.map(|fault| format!("{fault}\nin\n{text}")).into_iter().collect()
    });
}

/// The first word that differs, with the words that follow it.
fn difference(optimised: &str, written: &str, kind: Kind) -> Option<String> {
    let words = |text| str::split(text, [' ', '\n', ',', '[', ']']).filter(|word| !word.is_empty()).collect::<Vec<_>>();
    let (optimised, written) = (words(optimised), words(written));
    let agree = |a: &str, b: &str| match (a.parse::<f64>(), b.parse::<f64>(), kind) {
        (Ok(x), Ok(y), Kind::Rounded) if x.is_finite() && y.is_finite() => (x - y).abs() <= 2e-3 * (1.0 + y.abs()),
        _ => a == b,
    };
    let is_different = |&at: &usize| !optimised.get(at).zip(written.get(at)).is_some_and(|(a, b)| agree(a, b));
    let first = (0..optimised.len().max(written.len())).find(is_different)?;
    let test = written[first.min(written.len())..].iter().skip_while(|word| **word != "a.cg:").nth(1);
    let from = |words: &[&str]| words.iter().skip(first).take(12).copied().collect::<Vec<_>>().join(" ");
    Some(format!("in test {test:?}, optimised: {}\nas written: {}", from(&optimised), from(&written)))
}
