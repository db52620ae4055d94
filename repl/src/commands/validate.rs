//! `cg validate`, and what the REPL's `:validate` shares with it.

use std::time::Duration;

use cg_check::Analysis;
use cg_driver::Error;
use cg_eval::Silent;
use cg_export::{Compatibility, onnx, stablehlo};
use cg_inspect::validate::{Settings, Share, Subject, Validation};
use cg_ir::Program as _;
use cg_source::wording::count;
use cg_source::{Code, Diagnostic};

use super::program::Program;
use crate::arguments::{Format, Job, Target, Validating};
use crate::report::{Reporter, Scores};
use crate::stop::{Outcome, Stop};
use crate::terminal::say;

pub fn validate(job: &Job, validating: &Validating, format: Format) -> Outcome {
    let mut program = Program::prepare(job, Some(&validating.seeds), format)?;
    let subject = program.subject()?;
    if job.output.is_some() {
        let output = program.run(&mut Silent::default(), |_, _, _| ())?;
        program.save(output)?;
    }
    let settings = Settings {
        options: job.kernels.into(),
        precision: validating.precision.map(Into::into),
        given: Vec::new(),
        interrupt: Default::default(),
    };
    validate_subject(program.analysis, &subject, &settings, validating, &mut program.reporter)
}

pub fn validate_subject(
    analysis: &Analysis,
    subject: &Subject,
    settings: &Settings,
    validating: &Validating,
    reporter: &mut Reporter,
) -> Outcome {
    let validation = cg_inspect::validate::validate(analysis, subject, settings);
    let mut validation = validation.map_err(|error| reporter.fail(Error::of_run(analysis, *error)))?;
    let (compatibility, refusals) = compatibility(analysis, subject, validating);
    let findings = refusals.into_iter().chain(std::mem::take(&mut validation.findings));
    let findings: Vec<_> = findings.map(|finding| analysis.locate_diagnostic(finding)).collect();
    let [quick, slow] = validation.timings;
    let scores = Scores {
        compatibility: compatibility.score(),
        portability: validation.portability.score(),
        stability: validation.stability.score(),
        performance_consistency: if slow.is_zero() { 1.0 } else { quick.div_duration_f64(slow) },
    };
    if !reporter.validation(scores, &validation.paths, &findings) {
        say(table(scores, compatibility, &validation, validating));
    }

    let gated = scores.named().into_iter().take(3);
    match validating.min.and_then(|min| Some((min, gated.into_iter().find(|(_, score)| *score < min)?))) {
        Some((min, (name, score))) => Err(Stop::failure(format!("{name} is {}, below {min}", rounded(score)))),
        None => Ok(()),
    }
}

/// Rounds down, so that only a perfect score reads as 1.
fn rounded(score: f64) -> String {
    format!("{:.3}", (score * 1e3).floor() / 1e3)
}

fn table(scores: Scores, compatibility: Share, validation: &Validation, validating: &Validating) -> String {
    let of = |share: Share, noun| format!("{} of {}", share.good, count(share.total, noun));
    let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
    let [quick, slow] = validation.timings.map(milliseconds);
    let at = validating.precision.map_or(String::new(), |it| format!(" at {}", cg_types::DType::from(it)));
    let format = match validating.target {
        Target::Onnx => format!("ONNX opset {}", validating.opset),
        Target::Stablehlo => "StableHLO".to_owned(),
    };
    let details = [
        format!("{} can be written in {format}", of(compatibility, "operation")),
        format!("{} the same on every path below", of(validation.portability, "output element")),
        format!("{}{at} as in f64", of(validation.stability, "output element")),
        format!("{quick:.3} to {slow:.3} ms, over {}", count(validation.timed_runs, "run")),
    ];
    let rows = scores.named().into_iter().zip(details);
    let mut lines: Vec<_> =
        rows.map(|((name, score), detail)| format!("{name:24} {}  {detail}", rounded(score))).collect();
    if validation.undefined > 0 {
        lines.push(format!(
            "note: even in f64, NaN is {}",
            of(Share { good: validation.undefined, ..validation.stability }, "output element")
        ));
    }
    lines.push("paths that ran, on this machine only:".to_owned());
    lines.extend(validation.paths.iter().map(|path| format!("  {path}")));
    lines.join("\n")
}

fn compatibility(analysis: &Analysis, subject: &Subject, validating: &Validating) -> (Share, Vec<Diagnostic>) {
    let functions = match subject {
        Subject::Graph(function, _) => vec![function.clone()],
        Subject::Statements(statements) => statements.iter().filter_map(|&it| analysis.function(it)).collect(),
    };
    let (mut total, mut findings) = (0, Vec::new());
    for function in &functions {
        let Compatibility { operations, refusals } = match validating.target {
            Target::Onnx => onnx::compatibility(analysis, function, validating.opset),
            Target::Stablehlo => stablehlo::compatibility(analysis, function),
        };
        total += operations;
        findings.extend(refusals.into_iter().map(|refusal| Diagnostic { code: Code::Incompatible, ..refusal }));
    }
    (Share { good: total.saturating_sub(findings.len()), total }, findings)
}
