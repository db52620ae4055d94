//! Short names for values, from those that the model has.

use std::collections::HashMap;

use cg_onnx::{Block, Model, Node, Op, ValueId, is_helper, spelled_name};
use cg_types::Storage;

use crate::idioms::idiom;
use crate::known::Known;
use crate::term::Piece;

const LONGEST: usize = 32;

/// Operators whose result is still, to a reader, the one tensor that they were given.
const RESTATING: [&str; 14] = [
    "Reshape",
    "Transpose",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Expand",
    "Cast",
    "Slice",
    "Pad",
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Neg",
];

/// What to call a result, where the operator's own name would not do.
const NOUNS: [(&str, &str); 16] = [
    ("add", "total"),
    ("sub", "difference"),
    ("mul", "product"),
    ("mat_mul", "product"),
    ("div", "ratio"),
    ("gemm", "linear"),
    ("softmax", "probabilities"),
    ("layer_norm", "norm"),
    ("layer_normalization", "norm"),
    ("batch_normalization", "norm"),
    ("concat", "joined"),
    ("gather", "picked"),
    ("where", "chosen"),
    ("constant_of_shape", "filled"),
    ("iteration", "i"),
    ("step", "i"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Somebody chose it.
    Author,
    /// It is the result of one of the modules that the model was written in.
    Module,
    /// It is the result of a layer. It keeps its line, so that the last layer ends as the others do.
    Layer,
    MadeUp,
}

#[derive(Clone)]
pub struct Wish {
    /// An identifier, but for a port.
    pub name: String,
    pub source: Source,
}

pub type Wishes = HashMap<ValueId, Wish>;

impl Wish {
    pub fn made_up(name: &str) -> Wish {
        Wish::new(name, Source::MadeUp)
    }

    fn new(name: &str, source: Source) -> Wish {
        // Helpers are told apart by numbers, which are given anew here.
        let name = if is_helper(name) { name.trim_end_matches(|it: char| !it.is_alphabetic()) } else { name };
        let mut name = if source == Source::Author { identifier(name) } else { snake_case(&identifier(name)) };
        if let Some((_, noun)) = NOUNS.iter().find(|(own, _)| *own == name && source != Source::Author) {
            name = (*noun).to_owned();
        }
        if !name.starts_with(char::is_alphabetic) {
            name.insert(0, 'x');
        }
        if spelled_name(&name) != name || Storage::named(&name).is_some() || name == "onnx" {
            name += "_value";
        }
        Wish { name, source }
    }
}

/// The letters and digits of `name`, with `_` between their runs; of a long one, the last runs.
pub fn identifier(name: &str) -> String {
    let is_kept = |it: char| it.is_alphanumeric() && cg_source::quoted(&format!("x{it}")).starts_with('x');
    let (mut words, mut length) = (Vec::new(), 0);
    for word in name.rsplit(|it| !is_kept(it)).filter(|word| !word.is_empty()) {
        length += word.len() + 1;
        if length > 2 * LONGEST && !words.is_empty() {
            break;
        }
        words.insert(0, word);
    }
    words.join("_")
}

pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for (letter, before) in name.chars().zip(['_'].into_iter().chain(name.chars())) {
        snake.extend((letter.is_ascii_uppercase() && before.is_ascii_lowercase()).then_some('_'));
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// The modules that PyTorch puts before a name: `/encoder/layer.0` in `/encoder/layer.0/Add_output_0`.
pub fn scope(name: &str) -> Option<&str> {
    name.rsplit_once('/').filter(|(_, leaf)| leaf.contains("_output_")).map(|(scope, _)| scope)
}

/// The module that a node is in, by its first output's name or by what the dynamo exporter has recorded.
pub fn module_of<'a>(model: &'a Model, node: &Node) -> Option<&'a str> {
    let (own, recorded) = (scope(&model[*node.outputs.first()?].name), model.provenances.get(&node.title));
    // An output has a name of its own, in which there is no scope.
    let is_scoped = own.is_some() || model.body.results.contains(&node.outputs[0]);
    recorded.filter(|it| it.is_traced || is_scoped && !it.module.is_empty()).map(|it| it.module.as_str()).or(own)
}

/// Whether an exporter numbered it, so that it says nothing.
pub fn is_generated(name: &str) -> bool {
    let stem = name.trim_end_matches(|it: char| it.is_ascii_digit() || matches!(it, '_' | '.' | ':'));
    let is_numbered = stem != name && matches!(stem, "" | "input" | "val" | "tmp" | "_v" | "t" | "x" | "Parameter");
    is_numbered || name.starts_with("onnx::") || name.contains("_output_") || is_helper(name)
}

pub fn wishes(known: &Known, body: &Block) -> Wishes {
    let model = known.model;
    let port = |&id: &ValueId| (id, Wish { name: model[id].name.clone(), source: Source::Author });
    let mut wishes: Wishes = model.inputs.iter().map(port).collect();
    // The dynamo exporter names each value after its operation.
    let is_traced = |node: &Node| model.provenances.get(&node.title).is_some_and(|it| it.is_traced);
    let (mut module_results, mut layer_results) = (HashMap::new(), HashMap::new());
    body.walk(&mut |node| {
        let first = node.outputs.first().filter(|_| !matches!(node.op, Op::Constant));
        module_results.extend(first.and_then(|&id| Some((module_of(model, node)?, known.original(id)))));
        if let Some((module, &id)) = module_of(model, node).zip(first) {
            let is_numbered = |module: &&str| module.rsplit('.').next().is_some_and(|it| it.parse::<usize>().is_ok());
            // A numbered module is a layer if it has others inside it.
            layer_results.extend(
                module.match_indices('.').map(|(end, _)| &module[..end]).filter(is_numbered).map(|it| (it, id)),
            );
            layer_results.get_mut(module).into_iter().for_each(|last| *last = id);
        }
    });
    body.walk(&mut |node| {
        if let Op::Loop(repeated) = &node.op {
            wishes.extend(
                [repeated.index].iter().chain(&repeated.states).map(|&id| (id, Wish::made_up(&model[id].name))),
            );
        }
        for &id in &node.outputs {
            let (name, original) = (&model[id].name, known.original(id));
            let module = module_of(model, node).filter(|scope| module_results.get(scope) == Some(&original));
            let wish = match module.and_then(module_name) {
                Some(module) => Wish::new(module, Source::Module),
                None if !is_generated(name) && !repeats_operator(node, name) && !is_traced(node) => {
                    Wish::new(last_part(name), Source::Author)
                }
                None => derived(known, node, name, &wishes),
            };
            // A copy is never written, so its name is free for what it copies.
            if wish.source != Source::MadeUp && wishes.get(&original).is_some_and(|it| it.source == Source::MadeUp) {
                wishes.insert(original, wish.clone());
            }
            wishes.insert(id, wish);
        }
    });
    for id in layer_results.into_values() {
        wishes.entry(known.original(id)).and_modify(|wish| wish.source = Source::Layer);
    }
    wishes
}

fn module_name(scope: &str) -> Option<&str> {
    scope.rsplit(['/', '.']).find(|part| part.starts_with(char::is_alphabetic) && !matches!(*part, "self" | "dense"))
}

fn last_part(name: &str) -> &str {
    let name = name.strip_suffix(":0").unwrap_or(name);
    name.rsplit('/').find(|part| part.contains(char::is_alphabetic)).unwrap_or(name)
}

/// Whether the name only says which operator made it, as `dense/MatMul_1:0` does.
fn repeats_operator(node: &Node, name: &str) -> bool {
    let stem = last_part(name).trim_end_matches(|it: char| !it.is_alphabetic());
    node.operator().is_some_and(|operator| operator.name == stem)
}

fn derived(known: &Known, node: &Node, name: &str, wishes: &Wishes) -> Wish {
    let Some(operator) = node.operator() else { return Wish::made_up(if is_helper(name) { name } else { "result" }) };
    if let Some(Piece::Text(callee)) = known.call(node).and_then(idiom).as_ref().and_then(|call| call.pieces.first()) {
        return Wish::made_up(callee);
    }
    let is_tensor = |id: &ValueId| known.constant(*id).is_none() && known.elements(*id).is_none();
    let tensors: Vec<ValueId> = node.inputs.iter().flatten().copied().filter(is_tensor).collect();
    match tensors[..] {
        [only]
            if RESTATING.contains(&operator.name.as_str())
                && let Some(wish) = wishes.get(&known.original(only)) =>
        {
            Wish::made_up(&wish.name)
        }
        [left, _] if operator.name == "MatMul" => {
            Wish::made_up(if known.made_by(left, "Softmax").is_some() { "attended" } else { "scores" })
        }
        _ => Wish::made_up(&operator.name),
    }
}
