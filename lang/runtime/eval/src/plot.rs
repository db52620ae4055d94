//! What `plot`, `scatter`, `hist` and `show` ask a console to draw.

use std::path::{Path, PathBuf};

use cg_ir::PlotKind;
use cg_kernels::Tensor;
use cg_source::{Code, Name};
use cg_types::Type;

use crate::Value;
use crate::failure::{Failure, Outcome};

/// The most bars in a histogram.
const BINS: i64 = 10_000;

pub struct Plot {
    pub kind: PlotKind,
    /// Without it, each value stands at its index.
    pub x: Option<Tensor>,
    /// Each with its name in the legend, if it has one. A matrix or a picture is the only one.
    pub series: Vec<(Option<Name>, Tensor)>,
    /// A curve over the points of a scatter.
    pub line: Option<Tensor>,
    pub bins: usize,
    pub title: Name,
    pub xlabel: Name,
    pub ylabel: Name,
    /// The file to draw in, in place of the terminal.
    pub to: Option<PathBuf>,
}

impl Plot {
    /// From the inputs of [`cg_ir::Effect::Plot`]. `ty` is that of the series.
    pub(crate) fn new(kind: PlotKind, folder: &Path, ty: &Type, inputs: &[Value]) -> Outcome<Plot> {
        let [x, series, extra, title, xlabel, ylabel, to] = inputs else { return Err(Failure::expected("a plot")) };
        let name = |index: usize| if let Type::Record(record) = ty { record.slots[index].name.clone() } else { None };
        let all = series.as_parts().unwrap_or(std::slice::from_ref(series)).iter().enumerate();
        let series =
            all.map(|(index, values)| Ok((name(index), values.clone().into_tensor()?))).collect::<Outcome<_>>()?;
        let bins = match extra.as_tensor().filter(|_| kind == PlotKind::Histogram).map(|bins| bins.to_vec::<i64>()[0]) {
            Some(bins) if !(1..=BINS).contains(&bins) => {
                return Err(Failure::new(Code::BadArguments, format!("`bins` is from 1 to {BINS}, not {bins}")));
            }
            bins => bins.unwrap_or(0) as usize,
        };
        let plot = Plot {
            kind,
            x: x.as_tensor().cloned(),
            series,
            line: extra.as_tensor().filter(|_| kind == PlotKind::Points).cloned(),
            bins,
            title: title.as_text()?.into(),
            xlabel: xlabel.as_text()?.into(),
            ylabel: ylabel.as_text()?.into(),
            to: to.as_text().ok().map(|path| cg_types::locate(folder, path)),
        };
        match plot.x.as_ref().and_then(|x| Some((x.len(), plot.tensors().find(|it| it.len() != x.len())?.len()))) {
            Some((x, y)) => Err(Failure::new(Code::FailedCheck, format!("`x` has {x} values, but a curve has {y}"))),
            None => Ok(plot),
        }
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        self.x.iter().chain(self.series.iter().map(|(_, values)| values)).chain(&self.line)
    }
}
