//! `cg run`.

use std::path::Path;

use cg_check::Records;
use cg_driver::Output;
use cg_inspect::{Recording, Trap};
use cg_kernels::Tensor;
use cg_source::wording::nearest;

use super::program::Program;
use crate::arguments::{Format, Job};
use crate::console::Terminal;
use crate::stop::{Outcome, Stop};
use crate::summary::Summariser;

pub fn run(mut job: Job, traps_nan: bool, record: Option<&Path>) -> Outcome {
    let records = record.is_some() || job.keeps_bindings();
    if records && traps_nan {
        return Err(Stop::misuse("`--trap-nan` cannot go with `--keep` on source"));
    }
    if let Some(path) = record.filter(|it| {
        !matches!(cg_formats::Format::of(it), Some(cg_formats::Format::Npz | cg_formats::Format::Safetensors))
    }) {
        return Err(Stop::misuse(format!("the recording {} must end in .npz or .safetensors", path.display())));
    }
    // A fused kernel could not say which of its operations is at fault, nor show what lies between them.
    job.kernels.no_opt |= traps_nan || records;
    let mut program = if records {
        Program::for_recording(&job, Records::Computed, Format::Text)
    } else {
        Program::prepare(&job, None, Format::Text)
    }?;
    let mut terminal = Terminal::new();
    (terminal.trap, terminal.recording) = (traps_nan.then(Trap::default), records.then(Recording::default));
    let mut output = program.run(&mut terminal, Terminal::show)?;
    if let Some(mut recording) = terminal.recording.take() {
        let kept = job.keep.iter().filter(|_| job.keeps_bindings()).map(|name| kept(&recording, name));
        let kept = kept.collect::<Outcome<Vec<_>>>()?.concat();
        output.iter().flat_map(Output::tensors).for_each(|(name, tensor)| recording.add(name, tensor));
        if !kept.is_empty() {
            output.get_or_insert_default().extend(kept);
        }
        if let Some(path) = record {
            super::spare_inputs(path)?;
            let tensors = recording.values.into_iter().map(|value| (value.key, value.tensor));
            cg_formats::save(path, &tensors.collect()).map_err(Stop::failure)?;
        }
    }
    if let (Some(output), None) = (&output, &job.output) {
        terminal.show(&output.value, &output.ty);
    }
    program.save(output)
}

pub fn run_summarised(job: &Job, path: &Path) -> Outcome {
    let mut terminal = Terminal::new();
    terminal.summariser = Some(Summariser::new(path)?);
    let mut program = Program::for_recording(job, Records::All, Format::Text)?;
    let output = program.run(&mut terminal, Terminal::show);
    let written = terminal.summariser.take().map_or(Ok(()), |summariser| summariser.write(program.analysis));
    if let (Ok(Some(output)), None) = (&output, &job.output) {
        terminal.show(&output.value, &output.ty);
    }
    program.save(output?).and(written)
}

/// Each value that `name` was given, or the one that has it as its key.
fn kept(recording: &Recording, name: &str) -> Outcome<Vec<(String, Tensor)>> {
    let values = recording.values.iter().filter(|value| value.name() == name || value.key == name);
    let values = Vec::from_iter(values.map(|value| (value.key.clone(), value.tensor.clone())));
    if values.is_empty() {
        let near = nearest(name, recording.values.iter().map(|value| value.name()));
        let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
        return Err(Stop::misuse(format!("the run computed no tensor `{name}` to keep{advice}")));
    }
    Ok(values)
}
