//! A core as ONNX's messages.

mod description;
mod files;
mod graph;
mod names;
mod tapes;
mod texts;

use cg_check::{Analysis, Signature};
use cg_ir::{Block, Function, Op};
use cg_onnx::{SUBGRAPH_DEPTH, proto};
use cg_source::{Code, Diagnostic};
use cg_tensor::Tensor;
use cg_transform::net::{Core, Site};
use cg_types::{Condition, Type};

use crate::onnx::Opset;

/// The first opset in which a sequence can pass through `If`, `Loop` and `Identity`.
const PASSING_SEQUENCES: i64 = 14;

pub struct Model {
    /// Without its initializers.
    message: proto::Model,
    initializers: Vec<(String, Tensor)>,
    /// What the graph requires of its sizes.
    pub requirements: Vec<Condition>,
}

impl Model {
    pub(crate) fn new(
        analysis: &Analysis,
        graph: &Signature,
        requirements: Vec<Condition>,
        core: &Core,
        outputs: &[String],
        opset: Opset,
    ) -> Model {
        let site = Site { span: graph.declared, ..Site::default() };
        let mut writer = graph::Writer::new(core, opset, names::Names::new(analysis), site);
        let stated = requirements.iter().map(|condition| format!("requires {condition}"));
        let doc = Some(analysis.doc(graph.declared.item).to_owned()).filter(|doc| !doc.is_empty());
        let mut message = proto::Model {
            ir_version: opset.ir_version(),
            producer_name: "cg".to_owned(),
            producer_version: env!("CARGO_PKG_VERSION").to_owned(),
            doc_string: doc.into_iter().chain(stated).collect::<Vec<_>>().join("\n"),
            graph: Some(writer.main(&graph.name, outputs)),
            opset_import: [("", opset.0)]
                .into_iter()
                .chain(writer.uses_microsoft.then_some((cg_onnx::MICROSOFT, 1)))
                .map(|(domain, version)| proto::OperatorSet { domain: domain.to_owned(), version })
                .collect(),
            ..proto::Model::default()
        };
        texts::add_encoders(&mut message, &core.texts);
        Model { message, initializers: writer.initializers, requirements }
    }
}

/// A refusal for each branch or loop of a core that a model cannot hold.
pub(crate) fn obstacles(core: &Function, opset: Opset) -> Vec<Diagnostic> {
    let (tapes, mut refusals) = (tapes::Tapes::of(core), Vec::from_iter(too_deep(&core.body, 0)));
    core.body.walk(&mut |node| {
        let is_sequence = |&it: &_| matches!(core.type_of(it), Type::List(..)) && !tapes.elements.contains_key(&it);
        if node.op.blocks().next().is_some() && node.outputs.iter().any(is_sequence) {
            let what = "a list, or what a gradient keeps of each step, that changes in a loop or a branch";
            refusals.extend(opset.require(PASSING_SEQUENCES, what, node.span));
        }
    });
    refusals
}

/// The first branch or loop whose subgraphs would lie too deep for protobuf to read them.
fn too_deep(block: &Block, depth: usize) -> Option<Diagnostic> {
    let mut controls =
        block.nodes.iter().filter(|it| matches!(it.op, Op::If { .. } | Op::For { .. } | Op::While { .. }));
    if depth < SUBGRAPH_DEPTH {
        return controls.flat_map(|node| node.op.blocks()).find_map(|inner| too_deep(inner, depth + 1));
    }
    let message = format!("this cannot be exported: a model's branches and loops nest at most {SUBGRAPH_DEPTH} deep");
    let help = "each `else if` is one level: test for half of the cases first, or choose with `where`";
    Some(Diagnostic::new(Code::LimitExceeded, controls.next()?.span, message).help(help))
}
