//! `cg import`.

use std::fs;
use std::path::Path;

use cg_formats::Contents;
use cg_import::{FIRST_WORDS, Refusal};

use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub fn import(model: &Path, output: &Path) -> Outcome {
    if !cg_onnx::is_model(model) {
        return Err(Stop::misuse(format!("the model {} must end in .onnx", model.display())));
    }
    let stem =
        output.file_stem().and_then(|stem| stem.to_str()).filter(|_| output.extension().is_some_and(|it| it == "cg"));
    let stem = stem.ok_or_else(|| Stop::misuse(format!("the output {} must end in .cg", output.display())))?;
    let (checkpoint, mut reporter) = (checkpoint_name(output, stem), Reporter::default());
    let import = match cg_import::import(model, output, &checkpoint) {
        Ok(import) => import,
        Err(Refusal::Unreadable(reason)) => return Err(reporter.unreadable(model, &reason)),
        Err(Refusal::Faulty(problems)) => return reporter.report_all(&problems).and(Err(Stop::Failed)),
    };
    reporter.report_all(&import.warnings)?;
    let mut written = output.display().to_string();
    if !import.weights.is_empty() {
        let path = output.with_file_name(checkpoint);
        let tensors =
            import.weights.iter().map(|(name, tensor)| cg_formats::model_tensor(tensor).map(|it| (name.clone(), it)));
        let tensors = tensors.collect::<Result<_, _>>().map_err(|reason| cg_formats::Error::writing(&path, reason));
        tensors.and_then(|all| cg_formats::save(&path, &Contents::Named(all))).map_err(Stop::failure)?;
        written += &format!(" and {}", path.display());
    }
    cg_formats::write_whole(output, import.source.as_bytes()).map_err(Stop::failure)?;
    remark(format!("wrote {written}"));
    Ok(())
}

/// Models are often published beside a checkpoint of the same name, so only an earlier import's is written over.
fn checkpoint_name(output: &Path, stem: &str) -> String {
    let earlier = output.is_file().then(|| fs::read_to_string(output).ok()).flatten().unwrap_or_default();
    let is_free = |name: &String| {
        let is_earlier = earlier.starts_with(FIRST_WORDS) && earlier.contains(&cg_onnx::spelled_text(name));
        is_earlier || output.with_file_name(name).symlink_metadata().is_err()
    };
    let others = (2..).map(|number| format!("{stem}-{number}.safetensors"));
    [format!("{stem}.safetensors")].into_iter().chain(others).find(is_free).expect("numbers do not run out")
}
