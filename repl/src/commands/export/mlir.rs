//! A StableHLO module as a file, with its weights beside it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use cg_check::Analysis;
use cg_export::stablehlo::Module;
use cg_render::report::Files;
use cg_source::Span;

use crate::stop::{Outcome, Stop};
use crate::terminal::remark;

pub fn save(analysis: &Analysis, module: Module, output: &Path) -> Outcome {
    crate::commands::spare_inputs(output)?;
    let name = (!module.weights.is_empty()).then(|| weights_name(output));
    // The module is in place only once its weights are.
    let fill = |out: &mut dyn io::Write| {
        out.write_all(module.text(name.as_deref()).as_bytes()).and_then(|()| out.flush())?;
        let save =
            |name: &String| cg_formats::save(&output.with_file_name(name), &module.weights.iter().cloned().collect());
        name.iter().try_for_each(save).map_err(io::Error::other)
    };
    cg_formats::write_whole_with(output, fill).map_err(Stop::failure)?;
    name.inspect(|name| remark(format!("wrote {} and {}", output.display(), output.with_file_name(name).display())));
    warn(analysis, &module);
    Ok(())
}

/// The first name that is free, or that holds the weights of the module that is replaced and of no other.
fn weights_name(output: &Path) -> String {
    const HEADER_BYTES: u64 = 4096;
    let names = |module: &Path, name: &str| {
        let header =
            File::open(module).ok().and_then(|file| BufReader::new(file.take(HEADER_BYTES)).lines().next()?.ok());
        header.is_some_and(|header| header.contains(&Module::attribute_for(name)))
    };
    let others = || {
        let entries = std::fs::read_dir(output.with_file_name(".")).into_iter().flatten().flatten().map(|it| it.path());
        entries
            .filter(|it| it.extension() == output.extension() && it.file_name() != output.file_name() && it.is_file())
    };
    let is_available = |name: &String| {
        let path = output.with_file_name(name);
        let is_own = || output.is_file() && names(output, name) && !cg_formats::was_read(&path);
        path.symlink_metadata().is_err() || is_own() && !others().any(|other| names(&other, name))
    };
    let stem = output.file_stem().unwrap_or_default().to_string_lossy();
    let numbered = (2..).map(|number| format!("{stem}-{number}.safetensors"));
    [format!("{stem}.safetensors")].into_iter().chain(numbered).find(is_available).expect("numbers do not run out")
}

fn warn(analysis: &Analysis, module: &Module) {
    let mut files = Files::default();
    let mut place = |span: Span| {
        let at = analysis.locate(span);
        let file = files.get(&at.source);
        (file.name.clone(), file.lines.position(at.range.start).line)
    };
    if let Some((file, line)) = module.loose.map(&mut place) {
        remark(format!("warning: XLA cannot compile this module, as only the run knows a size at {file}:{line}"));
    }
    if !module.checks.is_empty() {
        remark(
            "warning: StableHLO cannot stop a call. Where one of these checks fails, every result is NaN, or the integer \
             furthest from 0, or `false`:",
        );
    }
    let checks = BTreeSet::from_iter(module.checks.iter().map(|(check, span)| (place(*span), check)));
    checks.into_iter().for_each(|((file, line), check)| remark(format!("  {file}:{line}: {check}")));
}
