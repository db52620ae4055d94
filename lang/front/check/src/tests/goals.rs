//! A workspace that only checks takes short cuts, and must still answer as one that lowers everything.

use std::path::Path;

use super::{NoFiles, write};
use crate::Workspace;

struct Pair([Workspace; 2]);

impl Pair {
    fn new() -> Pair {
        Pair([Workspace::new(NoFiles), Workspace::for_checking(NoFiles)])
    }

    #[track_caller]
    fn agree_on(&mut self, text: &str) {
        let [lowering, checking] = self.0.each_mut().map(|workspace| {
            let file = write(workspace, "main.cg", text);
            let analysis = workspace.analysis();
            let diagnostics = analysis.diagnostics(file).into_iter().map(|it| format!("{:?}", it.map(|at| at.range)));
            let bindings = analysis.bindings(file).into_iter().map(|it| format!("{}: {}", it.name, it.ty));
            let requirements = analysis.items(file).iter().filter_map(|&item| match analysis.interface(item) {
                crate::Interface::Graph(graph) => Some(format!("{graph} requires {:?}", graph.requirements)),
                _ => None,
            });
            diagnostics.chain(bindings).chain(requirements).collect::<Vec<_>>()
        });
        assert_eq!(lowering.iter().zip(&checking).find(|(left, right)| left != right), None, "{text}");
        assert_eq!(lowering.len(), checking.len(), "{text}");
    }

    fn agree_under(&mut self, path: &Path) {
        if path.is_dir() {
            path.read_dir().unwrap().for_each(|entry| self.agree_under(&entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "cg") {
            self.agree_on(&String::from_utf8_lossy(&std::fs::read(path).unwrap()));
        }
    }
}

#[test]
fn both_agree_on_every_case() {
    Pair::new().agree_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/cases"));
}

/// The text is long enough to be checked on two threads.
#[test]
fn both_agree_on_every_kernel_at_every_kind_of_type() {
    let calls = [
        "relu(x)",
        "sigmoid(x)",
        "silu(x)",
        "gelu(x, approximate = true)",
        "softmax(x)",
        "log_softmax(x, axis = 0)",
        "layer_norm(x, v, v)",
        "layer_norm(x, v, v, eps = 1e300)",
        "rms_norm(x, v, eps = D)",
        "rms_norm(x, v, eps = v[0])",
    ];
    let mut text = String::new();
    for storage in ["f16", "f32", "c64", "T"] {
        for shape in ["", "D", "0, D", "N // 2, D", "..S, D", "?, D", "..", "3, 0"] {
            for call in calls {
                let ports = format!("n: f32[N], x: {storage}[{shape}], v: {storage}[D], t: T");
                text += &format!("graph g{}<T: float>({ports}) {{ let y = {call}; y + ones([7, 5]) }}\n", text.len());
            }
        }
    }
    Pair::new().agree_on(&text);
}
