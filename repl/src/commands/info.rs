//! `cg info`.

use std::path::Path;

use cg_check::{Analysis, Cost, Signature};
use cg_driver::Graphs;
use cg_render::report::printable;
use cg_types::Dim;
use serde_json::Value;

use super::sources::open_checked;
use crate::arguments::Format;
use crate::report::Row;
use crate::stop::{Outcome, Stop};
use crate::terminal::say;

pub fn info(path: &Path, graph: Option<&str>, sizes: &[(String, i64)], format: Format) -> Outcome {
    let (analysis, file) = open_checked(path)?;
    graph_costs(analysis, &*Graphs::of(analysis, file).find(graph)?, sizes, format)
}

pub fn graph_costs(analysis: &Analysis, graph: &Signature, sizes: &[(String, i64)], format: Format) -> Outcome {
    super::require_dims(graph, sizes)?;
    let costs = analysis.costs(graph, sizes).ok_or_else(|| Stop::failure(format!("`{}` has no body", graph.name)))?;
    say_costs(&costs, format);
    Ok(())
}

pub fn say_costs(costs: &[(String, Cost)], format: Format) {
    let figures = |it: &Cost| [&it.parameters, &it.bytes, &it.flops, &it.peak_bytes].map(|it| Cost::known(it).cloned());
    if format == Format::Json {
        for (name, cost) in costs {
            let value = |dim: Dim| dim.as_constant().map_or_else(|| dim.to_string().into(), Value::from);
            let [parameters, bytes, flops, peak_bytes] = figures(cost).map(|it| it.map(value));
            Row::Info { name, parameters, bytes, flops, peak_bytes }.say();
        }
        return;
    }
    let mut rows = vec![(String::new(), ["parameters", "bytes", "FLOPs", "peak bytes"].map(str::to_owned))];
    rows.extend(
        costs.iter().map(|(name, cost)| (printable(name), figures(cost).map(|it| it.map_or("?".into(), shown)))),
    );
    let name_width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    let widths =
        [0, 1, 2, 3].map(|column| rows.iter().map(|(_, cells)| cells[column].chars().count()).max().unwrap_or(0));
    for (name, cells) in rows {
        let cells: String = cells.iter().zip(widths).map(|(cell, width)| format!("  {cell:>width$}")).collect();
        say(format!("{name:name_width$}{cells}"));
    }
}

fn shown(figure: Dim) -> String {
    figure
        .as_constant()
        .map_or_else(|| figure.to_string(), |number| indicatif::HumanCount(number.unsigned_abs()).to_string())
}
