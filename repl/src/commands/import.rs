//! `cg import`.

mod stamp;

use std::fs;
use std::path::Path;

use cg_formats::Error;
use cg_import::{FIRST_WORDS, Refusal};
use cg_kernels::Tensor;
use stamp::Stamp;

use crate::report::Reporter;
use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub fn import(model: &Path, output: &Path, force: bool) -> Outcome {
    if !cg_onnx::is_model(model) {
        return Err(Stop::misuse(format!("the model {} must end in .onnx", model.display())));
    }
    let stem =
        output.file_stem().and_then(|stem| stem.to_str()).filter(|_| output.extension().is_some_and(|it| it == "cg"));
    let stem = stem.ok_or_else(|| Stop::misuse(format!("the output {} must end in .cg", output.display())))?;
    let name = checkpoint_name(output, stem);
    let import = match cg_import::import(model, output, &name) {
        Ok(import) => import,
        Err(Refusal::Unreadable(reason)) => return Err(cg_driver::Error::unreadable(model, reason).into()),
        Err(Refusal::Faulty(problems)) => return Err(cg_driver::Error::Diagnostics(problems).into()),
    };
    Reporter::default().report_all(&import.warnings)?;

    let checkpoint = output.with_file_name(name);
    let unwritable = |reason| Stop::failure(Error::writing(&checkpoint, reason));
    let tensors = import.weights.iter().map(|(name, it)| cg_formats::model_tensor(it).map(|it| (name.clone(), it)));
    let tensors: Vec<_> = tensors.collect::<Result<_, _>>().map_err(unwritable)?;
    let stamp = Stamp::new(&import.source, &tensors).map_err(unwritable)?;
    let checkpoint = (!tensors.is_empty()).then_some(checkpoint.as_path());
    if !force {
        keep_work(output, checkpoint, stamp)?;
    }
    write(output, &stamp.put_on(&import.source), checkpoint, tensors).map_err(Stop::failure)?;
    let weights = checkpoint.map(|path| format!(" and {}", path.display())).unwrap_or_default();
    remark(format!("wrote {}{weights}", output.display()));
    Ok(())
}

/// Empty where there is no file, or it is not text.
fn earlier_source(output: &Path) -> String {
    output.is_file().then(|| fs::read_to_string(output).ok()).flatten().unwrap_or_default()
}

/// Models are often published beside a checkpoint of the same name, so only an earlier import's is written over.
fn checkpoint_name(output: &Path, stem: &str) -> String {
    let earlier = earlier_source(output);
    let is_free = |name: &String| {
        let load = format!("load({})", cg_onnx::spelled_text(name));
        let is_earlier = earlier.starts_with(FIRST_WORDS) && earlier.contains(&load);
        is_earlier || output.with_file_name(name).symlink_metadata().is_err()
    };
    let others = (2..).map(|number| format!("{stem}-{number}.safetensors"));
    [format!("{stem}.safetensors")].into_iter().chain(others).find(is_free).expect("numbers do not run out")
}

/// Fails if a file that would be replaced is not as an import left it.
fn keep_work(output: &Path, checkpoint: Option<&Path>, new: Stamp) -> Outcome {
    let (stamp, source) = Stamp::take_off(&earlier_source(output));
    // A file that already holds the new contents is safe to replace.
    let known = [stamp.unwrap_or(new), new];
    let is_changed = |path: &Path| path.is_file() && !stamp::is_checkpoint_of(path, &known);
    let (path, what) = match checkpoint {
        _ if output.is_file() && !stamp::is_source_of(&source, &known) => match stamp {
            Some(_) => (output, "has been edited since it was imported"),
            None => (output, "is there already, and may hold your work"),
        },
        Some(path) if is_changed(path) => (path, "has changed since it was imported"),
        _ => return Ok(()),
    };
    Err(Stop::failure(format!("{} {what}; choose another output, or replace it with `--force`", path.display())))
}

/// The checkpoint is saved while the source is written out but not yet in place, so that a failure of either leaves
/// both files as they were.
fn write(output: &Path, source: &str, checkpoint: Option<&Path>, tensors: Vec<(String, Tensor)>) -> Result<(), Error> {
    let (contents, mut saved) = (cg_formats::Contents::from_iter(tensors), Ok(()));
    let written = cg_formats::write_whole_with(output, |out| {
        out.write_all(source.as_bytes())?;
        out.flush()?;
        saved = checkpoint.map_or(Ok(()), |path| cg_formats::save(path, &contents));
        saved.clone().map_err(std::io::Error::other)
    });
    saved.and(written)
}
