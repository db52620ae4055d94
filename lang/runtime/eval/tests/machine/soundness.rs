//! Random well-typed programs must have their inferred types, and agree on the reference, fast and optimised paths.
//! `CG_ROUNDS=N` tries N times as many.

mod generator;

use std::collections::HashMap;
use std::path::Path;

use cg_check::{Analysis, EntryInputs, FileId, Workspace};
use cg_eval::{Machine, Options, Silent};
use cg_formats::Disk;
use cg_kernels::Tensor;
use cg_source::{Code, Diagnostic, Location};
use cg_types::{TensorInfo, Var};
use fastrand::Rng;
use generator::{DIMS, Program, TRIALS, Value};

const REFERENCE: Options = Options { threads: 1, optimise: false, reference: true };
const FAST: Options = Options { threads: 2, optimise: false, reference: false };
const OPTIMISED: Options = Options { threads: 2, optimise: true, reference: false };

/// A failure's output ends with its seed.
fn for_programs(count: u64, mut check: impl FnMut(&mut Workspace, &Program, &mut Rng)) {
    let rounds: u64 = std::env::var("CG_ROUNDS").map_or(1, |rounds| rounds.parse().expect("CG_ROUNDS is a count"));
    // A workspace lasts for 20 programs, which share its work on the prelude.
    for first in (0..count * rounds).step_by(20) {
        let mut workspace = Workspace::new(Disk);
        for seed in first..first + 20 {
            println!("seed {seed}");
            let mut random = Rng::with_seed(seed);
            check(&mut workspace, &Program::new(random.fork()), &mut random);
        }
    }
}

#[test]
fn a_random_program_has_its_inferred_types_however_it_is_run() {
    for_programs(120, |workspace, program, random| {
        let text = program.text();
        let file = workspace.set_text(Path::new("random.cg"), text.clone());
        let analysis = workspace.analysis();
        assert_eq!(errors(analysis, file).first().map(said), None, "in:\n{text}");
        let mut machines = [REFERENCE, FAST, OPTIMISED].map(|options| Machine::new(options, Default::default()));
        for number in 0..TRIALS {
            let inputs = program.ports.iter().map(|port| input(port, number, random)).collect();
            let trial = Trial { analysis, file, program, number, inputs };
            assert_eq!(trial.examine(&mut machines), Ok(()), "at {DIMS:?} = {:?}, in:\n{text}", trial.sizes());
        }
    });
}

#[test]
fn a_random_program_with_a_wrong_size_or_storage_is_refused_at_that_line() {
    const MISMATCHES: [Code; 4] =
        [Code::ShapeMismatch, Code::ReshapeMismatch, Code::StorageMismatch, Code::TypeMismatch];
    for_programs(200, |workspace, program, random| {
        let Some((text, line)) = program.broken(random) else { return };
        let file = workspace.set_text(Path::new("random.cg"), text.clone());
        match &errors(workspace.analysis(), file)[..] {
            [error] if line_of(&error.at) == line && MISMATCHES.contains(&error.code) => {}
            all => {
                panic!("expected a mismatch on line {line}: {:?}, in:\n{text}", Vec::from_iter(all.iter().map(said)))
            }
        }
    });
}

/// One program on one set of inputs.
struct Trial<'a> {
    analysis: &'a Analysis,
    file: FileId,
    program: &'a Program,
    number: usize,
    inputs: Vec<Tensor>,
}

impl Trial<'_> {
    fn sizes(&self) -> [i64; DIMS.len()] {
        self.program.dims.each_ref().map(|dim| dim.values[self.number])
    }

    fn examine(&self, [reference, fast, optimised]: &mut [Machine; 3]) -> Result<(), String> {
        let all: Vec<&Value> = self.program.values().collect();
        let expected = self.run(reference, "every")?;
        self.hold_against_types(&all, &expected)?;

        // A difference of large numbers keeps their error.
        let numbers = expected.iter().flat_map(Tensor::numbers).map(|number| number.to_f64().abs());
        let scale = numbers.filter(|number| number.is_finite()).fold(1.0, f64::max);
        let expected: HashMap<&str, Tensor> = all.iter().map(|value| value.name.as_str()).zip(expected).collect();
        let compare = |machine: &mut Machine, way: &str, graph: &str, values: &[&Value]| {
            let found = self.run(machine, graph).map_err(|fault| format!("{way}, {fault}"))?;
            values.iter().zip(found).try_for_each(|(value, found)| {
                agree(&found, &expected[value.name.as_str()], value.tolerance() * scale)
                    .map_err(|fault| format!("{way}, `{}` of `{graph}` {fault}", value.name))
            })
        };
        compare(fast, "on the fast kernels", "every", &all)?;
        compare(optimised, "optimised", "every", &all)?;
        compare(optimised, "optimised", "ends", &self.program.ends().collect::<Vec<_>>())
    }

    fn run(&self, machine: &mut Machine, graph: &str) -> Result<Vec<Tensor>, String> {
        let info = |input: &Tensor| TensorInfo::new(Ok(input.dtype()), input.shape().to_vec());
        let tensors = self.program.ports.iter().map(|port| port.name.clone()).zip(self.inputs.iter().map(info));
        let inputs = EntryInputs { tensors: tensors.collect(), ..EntryInputs::default() };
        let entry = self.analysis.entry(self.analysis.graph(self.file, graph).unwrap(), &inputs);
        let function = entry.map_err(|errors| format!("the inputs are refused: {}", said(&errors[0])))?.function;
        let result = machine.call(
            self.analysis,
            &function,
            self.inputs.iter().cloned().map(Into::into).collect(),
            &mut Silent::default(),
        );
        let result =
            result.map_err(|error| format!("the run stops: {}", said(&self.analysis.locate_diagnostic(error))))?;
        Ok(result.as_parts().unwrap().iter().map(|part| part.as_tensor().unwrap().clone()).collect())
    }

    /// The solver, the kernels and the generator must all say the same.
    fn hold_against_types(&self, values: &[&Value], tensors: &[Tensor]) -> Result<(), String> {
        let (bindings, sizes) = (self.analysis.bindings(self.file), self.sizes());
        let size_of = |var: &Var| Some(sizes[DIMS.iter().position(|dim| var.name.as_deref() == Some(dim))?]);
        values.iter().zip(tensors).try_for_each(|(value, tensor)| {
            let ty = &bindings.iter().find(|binding| binding.name == value.name).unwrap().ty;
            let inferred = ty.as_tensor().and_then(|ty| {
                let dims = ty.shape.dims().filter(|_| ty.shape.vars().all(|var| size_of(&var).is_some()))?;
                let sizes = dims.iter().map(|dim| dim.evaluate(&|var| size_of(var).unwrap()).ok()?.try_into().ok());
                Some((ty.storage.dtype()?, sizes.collect::<Option<Vec<usize>>>()?))
            });
            let (found, meant) =
                ((tensor.dtype(), tensor.shape().to_vec()), (value.dtype, value.shape_in(self.number)));
            if found != meant || inferred.as_ref() != Some(&found) {
                return Err(format!("`{}` should be {meant:?}, is inferred as {ty}, and is {found:?}", value.name));
            }
            Ok(())
        })
    }
}

/// Small numbers that every storage holds exactly, so that ties and zeros are common.
fn input(port: &Value, trial: usize, random: &mut Rng) -> Tensor {
    let (shape, unit) = (port.shape_in(trial), if port.dtype.is_float() { 0.25 } else { 1.0 });
    let draw = |_| cg_ir::Scalar::Float(f64::from(random.i8(-5..=5)) * unit);
    Tensor::from_scalars(port.dtype, &shape, &(0..shape.iter().product()).map(draw).collect::<Vec<_>>()).unwrap()
}

fn agree(found: &Tensor, expected: &Tensor, tolerance: f64) -> Result<(), String> {
    if (found.dtype(), found.shape()) != (expected.dtype(), expected.shape()) {
        return Err(format!("is {}{:?}", found.dtype().name(), found.shape()));
    }
    let differs = |&(a, b): &(f64, f64)| !(a == b || (a - b).abs() <= tolerance || a.is_nan() && b.is_nan());
    let mut pairs = found.numbers().zip(expected.numbers()).map(|(a, b)| (a.to_f64(), b.to_f64()));
    pairs.find(differs).map_or(Ok(()), |(a, b)| Err(format!("has {a} for the reference's {b}")))
}

fn errors(analysis: &Analysis, file: FileId) -> Vec<Diagnostic<Location>> {
    analysis.diagnostics(file).into_iter().filter(Diagnostic::is_error).collect()
}

fn line_of(at: &Location) -> usize {
    at.source.text[..at.range.start].matches('\n').count() + 1
}

fn said(error: &Diagnostic<Location>) -> String {
    format!("{} on line {}, at `{}`: {}", error.code.name(), line_of(&error.at), error.at.text(), error.message)
}
