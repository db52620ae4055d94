//! What PyTorch's exporters record of where a node comes from.

use cg_source::{Provenance, PythonLine};

use crate::proto;

/// In characters. A diagnostic quotes no more of a line.
const LONGEST: usize = 160;

pub(crate) fn of(node: &proto::Node) -> Provenance {
    let find = |key: &str| str::from_utf8(&node.metadata_props.iter().find(|it| it.key == key)?.value).ok();
    let module = find("pkg.torch.onnx.name_scopes").and_then(innermost_scope).map(str::to_owned);
    Provenance {
        is_traced: module.is_some(),
        module: module.unwrap_or_else(|| module_in(&node.name)),
        python: find("pkg.torch.onnx.stack_trace").and_then(own_line),
    }
}

/// `['', 'encoder', 'encoder.norm', 'layer_norm']` ends with the operation.
fn innermost_scope(list: &str) -> Option<&str> {
    list.split('\'').skip(1).step_by(2).collect::<Vec<_>>().into_iter().nth_back(1)
}

/// `/layer1/layer1.0/conv1/Conv` is in `layer1.0.conv1`: a container's child repeats its name.
fn module_in(name: &str) -> String {
    let parts =
        Vec::from_iter(name.rsplit_once('/').map_or("", |(scope, _)| scope).split('/').filter(|it| !it.is_empty()));
    let is_repeated = |at: usize| {
        parts.get(at + 1).and_then(|next| next.strip_prefix(parts[at])).is_some_and(|it| it.starts_with('.'))
    };
    Vec::from_iter((0..parts.len()).filter(|&at| !is_repeated(at)).map(|at| parts[at])).join(".")
}

/// The innermost frame that is the user's own, or else the innermost that is not PyTorch's.
fn own_line(trace: &str) -> Option<PythonLine> {
    let frame = |frame: &str| {
        let (file, rest) = frame.split_once("\", line ")?;
        let line = rest.split([',', '\n']).next()?.parse().ok()?;
        let text = rest.lines().nth(1).unwrap_or_default().trim().chars().take(LONGEST).collect();
        Some(PythonLine { file: file.to_owned(), line, text })
    };
    let frames = Vec::from_iter(trace.split("File \"").filter_map(frame));
    let outside = |folder: &str| frames.iter().rfind(|it| !it.file.replace('\\', "/").contains(folder));
    outside("-packages/").or_else(|| outside("/torch/")).cloned()
}
