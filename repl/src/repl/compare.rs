//! `:diff`: of two values, or of two files as `cg diff` does.

use std::path::Path;

use cg_driver::{Error, Output};
use cg_eval::{Silent, Value};
use cg_inspect::Recording;
use cg_inspect::diff::in_order;
use cg_types::Type;

use super::inspect::{on_trial, parsed};
use super::state::State;
use crate::stop::{Outcome, Stop};
use crate::terminal::stream;

pub fn diff(state: &mut State, argument: &str) -> Outcome {
    let words = Vec::from_iter(argument.split_whitespace());
    let first = words[0].trim_end_matches(',');
    if Path::new(first).is_file() && Path::new(first).extension().is_some() {
        return crate::commands::diff(parsed(&argument.replacen(words[0], first, 1))?);
    }
    let are_names = words.len() == 2 && !argument.contains([',', '(', '[']);
    let pair = format!("({})", if are_names { words.join(", ") } else { argument.to_owned() });
    on_trial(state, &pair, |analysis, statements, machine, _| {
        let ran = machine.run_statement(analysis, statements[0], &mut Silent::default());
        let (value, ty) = ran.map_err(|error| Error::of_run(analysis, error))?;
        let (Some([a, b]), Type::Record(types)) = (value.as_parts(), &ty) else {
            return Err(Stop::failure("this command is written `:diff A, B`, or `:diff FILE FILE`"));
        };
        let recorded = |value: &Value, side: usize| {
            let (output, mut recording) =
                (Output::of(value.clone(), types.slots[side].ty.clone()), Recording::default());
            output.tensors().into_iter().for_each(|(name, tensor)| recording.add(name, tensor));
            recording
        };
        report(&recorded(a, 0), &recorded(b, 1))
    })
}

fn report(a: &Recording, b: &Recording) -> Outcome {
    if a.values.len() != b.values.len() || a.values.is_empty() {
        return Err(Stop::failure(format!("one has {} tensors, and the other {}", a.values.len(), b.values.len())));
    }
    let pairs = in_order(a, b);
    stream("           error  tensor");
    for pair in &pairs {
        let (shapes, verdict) =
            ([pair.a, pair.b].map(|it| it.tensor.shape()), if pair.agrees() { "agrees " } else { "DIFFERS" });
        let sizes = if shapes[0] == shapes[1] {
            String::new()
        } else {
            format!(", of shapes {:?} and {:?}", shapes[0], shapes[1])
        };
        stream(format!("{verdict} {:8.1e}  {}{sizes}", pair.error, pair.a.key));
    }
    if pairs.iter().all(|pair| pair.agrees()) { Ok(()) } else { Err(Stop::Failed) }
}
