//! Random models, whose sizes depend on data, give the same results directly and imported.

mod generator;

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use cg_formats::{Contents, TensorFile};
use cg_kernels::{Number, Tensor};
use fastrand::Rng;

use super::build::saved;
use crate::support::{Sandbox, assert_faultless, rounds};

const MODELS: usize = 24;
const TRIALS: usize = 3;

#[test]
fn a_random_model_gives_the_same_results_imported() {
    let seeds: Vec<_> = (0..(MODELS * rounds()) as u64).map(|seed| (format!("seed {seed}"), seed)).collect();
    let compared = AtomicUsize::new(0);
    assert_faultless(&seeds, |_, &seed| {
        let mut random = Rng::with_seed(seed);
        let (model, outputs, listing) = generator::random_model(random.fork());
        let sandbox = saved(&model);
        let examined = import(&sandbox).and_then(|()| {
            (0..TRIALS).try_for_each(|_| {
                let inputs = inputs(&mut random);
                let shown: Vec<_> = inputs.iter().map(|(name, tensor)| (name.clone(), contents(tensor))).collect();
                cg_formats::save(&sandbox.path("in.npz"), &Contents::from_iter(inputs)).unwrap();
                // Some inputs make an index or a size invalid.
                let Ok(direct) = run(&sandbox, "m.onnx", &outputs) else { return Ok(()) };
                compared.fetch_add(1, Ordering::Relaxed);
                let imported = run(&sandbox, "m.cg", &outputs);
                imported
                    .and_then(|it| compare(&outputs, &direct, &it))
                    .map_err(|fault| format!("{fault}\nfor {shown:?}"))
            })
        });
        let source = fs::read_to_string(sandbox.path("m.cg")).unwrap_or_default();
        examined.err().map(|fault| format!("{fault}\nin:\n{listing}\n{source}")).into_iter().collect()
    });
    let compared = compared.into_inner();
    assert!(2 * compared > seeds.len() * TRIALS, "only {compared} runs were compared");
}

fn import(sandbox: &Sandbox) -> Result<(), String> {
    let imported = sandbox.cg(&["import", "m.onnx", "-o", "m.cg"]);
    if imported.status != Some(0) {
        // A constant may make a model invalid for every input.
        let is_invalid = imported.status == Some(1) && sandbox.cg(&["check", "m.onnx"]).status == Some(1);
        return if is_invalid { Ok(()) } else { Err(imported.stderr) };
    }
    let checked = sandbox.cg(&["check", "m.cg"]);
    if checked.status == Some(0) && checked.stderr.is_empty() { Ok(()) } else { Err(checked.stderr) }
}

/// For [`generator::INPUTS`]. The floats are halves, so that most arithmetic on them is exact.
fn inputs(random: &mut Rng) -> Vec<(String, Tensor)> {
    let [n, m] = [random.usize(0..6), random.usize(1..4)];
    let mut floats = |shape: &[usize]| {
        let elements: Vec<f32> = (0..shape.iter().product()).map(|_| f32::from(random.i8(-4..6)) / 2.0).collect();
        Tensor::from_slice(shape, &elements).unwrap()
    };
    let mut inputs = vec![("x", floats(&[n])), ("z", floats(&[m, n])), ("scale", floats(&[m]))];
    inputs.push(("t", Tensor::scalar(random.i64(-2..7))));
    inputs.push(("k", Tensor::from_slice(&[1], &[random.i64(-2..5)]).unwrap()));
    inputs.retain(|(name, _)| !matches!(*name, "scale" | "k") || random.bool());
    inputs.into_iter().map(|(name, tensor)| (name.to_owned(), tensor)).collect()
}

fn run(sandbox: &Sandbox, file: &str, outputs: &[String]) -> Result<Vec<Tensor>, String> {
    let saved = format!("{file}.npz");
    let ran = sandbox.cg(&["run", file, "--inputs", "in.npz", "--output", &saved]);
    if ran.status != Some(0) {
        return Err(ran.stderr);
    }
    let results = TensorFile::open(&sandbox.path(saved)).unwrap();
    Ok(outputs.iter().map(|name| results.named(name).unwrap()).collect())
}

fn contents(tensor: &Tensor) -> String {
    format!("{}{:?} {:?}", tensor.dtype(), tensor.shape(), tensor.numbers().collect::<Vec<_>>())
}

fn compare(outputs: &[String], direct: &[Tensor], imported: &[Tensor]) -> Result<(), String> {
    let is_close = |pair| match pair {
        (Number::Float(a), Number::Float(b)) => {
            a == b || (a.is_nan() && b.is_nan()) || (a - b).abs() <= 1e-4 * (1.0 + a.abs())
        }
        (a, b) => a == b,
    };
    for ((name, a), b) in outputs.iter().zip(direct).zip(imported) {
        if a.dtype() != b.dtype() || a.shape() != b.shape() || !a.numbers().zip(b.numbers()).all(is_close) {
            return Err(format!("`{name}` is {} directly, and {} imported", contents(a), contents(b)));
        }
    }
    Ok(())
}
