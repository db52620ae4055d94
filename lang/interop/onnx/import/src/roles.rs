//! Which constants go in the checkpoint, and which of those are trained.
//!
//! ONNX does not tell a parameter from a buffer or a folded constant. Unless the exporter's metadata does, this goes by
//! what reads a tensor, by its name, and by its values.

use std::collections::{HashMap, HashSet};

use cg_onnx::{Block, Constant, Element, Tensor, ValueId};

use crate::call::Call;
use crate::known::Known;
use crate::naming::{is_generated, scope, snake_case};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Trained,
    Fixed,
}

/// Operators that only rearrange their first input, which is then used as their result is.
const LAYOUTS: &str = "Cast CastLike Expand Flatten Reshape Slice Split Squeeze Tile Transpose Unsqueeze";
/// Operators whose inputs after the first are settings.
const TAKE_SETTINGS: &str =
    "CastLike Clip DequantizeLinear Dropout NonMaxSuppression OneHot Pad QuantizeLinear Resize Upsample";
/// Operators whose inputs after the first are parameters.
const LAYERS: &str = "BatchNormalization Conv ConvTranspose DeformConv GroupNormalization InstanceNormalization \
    LayerNormalization PRelu RMSNormalization";

const PARAMETER_WORDS: &str = "weight bias kernel gamma beta token embed embedding embeddings";
const BUFFER_WORDS: &str = "anchor anchors cache cached cos eps epsilon freq freqs frequencies grid mask mean moving pe \
    running sin slopes std var variance window";
/// PyTorch's dynamo exporter calls a tensor that it has folded after the last operation on it.
const FOLDED_OPERATIONS: &str = "add alias arange cat clone convert_element_type cos div embedding exp expand eye full \
    index lifted_tensor linspace log masked_fill matmul mul neg ones permute pow reciprocal repeat reshape rsqrt \
    scalar_tensor select sin slice sqrt squeeze stack sub to to_copy transpose tril triu type_as unsqueeze view where \
    zeros";

fn is_among(word: &str, words: &str) -> bool {
    words.split(' ').any(|own| own == word)
}

/// What PyTorch would call the tensor at this input of an operator.
pub fn input_name(operator: &str, position: usize) -> &'static str {
    match (operator, position) {
        ("Conv" | "ConvTranspose" | "Gemm" | "BatchNormalization" | "LayerNormalization", 2) => "bias",
        ("Add", _) | ("LSTM" | "GRU" | "RNN", 3) => "bias",
        ("LSTM" | "GRU" | "RNN", 2) => "recurrence",
        ("BatchNormalization", 3) => "running_mean",
        ("BatchNormalization", 4) => "running_var",
        ("MatMulInteger", 3) | ("DequantizeLinear" | "QuantizeLinear", 2) => "zero_point",
        ("Mul", _) | ("DequantizeLinear" | "QuantizeLinear", 1) => "scale",
        _ => "weight",
    }
}

/// How a value is read. Of several uses, the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    Setting,
    Other,
    /// Its rows are looked up.
    Table,
    Factor,
    Term,
    /// Where a layer has its weight or its bias.
    Parameter,
    /// A running mean or variance.
    Statistic,
}

/// What a tensor's name says that it is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Parameter,
    Buffer,
    /// Any other that somebody chose.
    Chosen,
    /// TorchScript's for what it computed from parameters or buffers.
    Derived,
    Generated,
}

/// A constant that has no role is written as a literal.
pub fn roles(known: &Known, body: &Block, stated: &HashMap<ValueId, Role>) -> HashMap<ValueId, Role> {
    let uses = Uses::new(known, body);
    let role = |id: ValueId, constant: &Constant| {
        let (tensor, name) = (&constant.tensor, Name::of(&known.model[id].name));
        let usage = uses.strongest.get(&id).copied().unwrap_or(Use::Other);
        let may_be_state = tensor.dtype.is_float() && tensor.count() > 0 && usage != Use::Setting;
        let is_state = may_be_state && (constant.is_initializer || !tensor.is_small());
        if let Some(&role) = stated.get(&id).filter(|_| may_be_state) {
            return Some((id, role));
        }
        if is_state && is_trained(tensor, &known.model[id].name, usage, uses.angles.contains(&id)) {
            return Some((id, Role::Trained));
        }
        let is_buffer = is_state && (usage == Use::Statistic || (name == Name::Buffer && tensor.count() > 1));
        (is_buffer || !tensor.is_small()).then_some((id, Role::Fixed))
    };
    let values = known.model.values.iter().enumerate();
    values.filter_map(|(id, value)| role(ValueId(id), value.constant.as_ref()?)).collect()
}

fn is_trained(tensor: &Tensor, name: &str, usage: Use, is_angle: bool) -> bool {
    let axes = tensor.shape.iter().filter(|&&size| size > 1).count();
    let is_in_module = name.contains('.') && !name.contains('/');
    let is_frequencies = || axes == 1 && (is_angle || is_geometric(tensor));
    let is_table = || axes > 1 && usage != Use::Parameter && (is_mask(tensor) || is_sinusoidal(tensor));
    match (Name::of(name), usage) {
        (Name::Buffer, _) | (_, Use::Statistic) => false,
        _ if is_table() => false,
        (Name::Parameter, _) => true,
        (Name::Chosen, _) if tensor.shape.is_empty() => is_in_module,
        (Name::Chosen, _) => axes != 1 || !is_geometric(tensor),
        _ if tensor.shape.is_empty() || is_frequencies() => false,
        (_, Use::Parameter) | (Name::Derived, Use::Table) => true,
        (Name::Derived, Use::Term) => axes > 0,
        // A scale or a bias for each channel, which the exporter has reshaped.
        (_, Use::Factor | Use::Term) => axes == 1 && !is_mask(tensor),
        _ => false,
    }
}

impl Name {
    fn of(name: &str) -> Name {
        let last = name.strip_suffix(":0").unwrap_or(name).rsplit(['.', '/']).next().unwrap_or_default();
        let last = snake_case(last);
        let has_word = |words| last.split(['_', ':']).any(|word| is_among(word, words));
        let stem = name.trim_end_matches(|it: char| it.is_ascii_digit()).trim_matches('_');
        match () {
            () if name.starts_with("onnx::") => Name::Derived,
            // TorchScript never writes a parameter as a `Constant` node.
            () if scope(name).is_some() && last.starts_with("constant") => Name::Buffer,
            () if is_generated(name) || last.contains("const") || is_among(stem, FOLDED_OPERATIONS) => Name::Generated,
            () if has_word(PARAMETER_WORDS) => Name::Parameter,
            () if has_word(BUFFER_WORDS) => Name::Buffer,
            () => Name::Chosen,
        }
    }
}

struct Uses {
    strongest: HashMap<ValueId, Use>,
    /// The factors of what a sine or a cosine is taken of.
    angles: HashSet<ValueId>,
}

impl Uses {
    fn new(known: &Known, body: &Block) -> Uses {
        let mut nodes = Vec::new();
        body.walk(&mut |node| nodes.push(node));
        let mut uses = Uses { strongest: HashMap::new(), angles: HashSet::new() };
        // Readers come first.
        for call in nodes.into_iter().rev().filter_map(|node| known.call(node)) {
            if call.node.outputs.first().is_some_and(|&output| known.original(output) == output) {
                uses.add(call);
            }
        }
        uses
    }

    fn add(&mut self, call: Call) {
        let name = call.operator.name.as_str();
        let onward = call.node.outputs.iter().filter_map(|output| self.strongest.get(output)).max().copied();
        let is_angle = matches!(name, "Sin" | "Cos") || self.angles.contains(&call.output());
        for (position, input) in (0..call.node.inputs.len()).filter_map(|at| Some((at, call.input(at)?))) {
            let is_moved = name == "Concat" || (position == 0 && is_among(name, LAYOUTS));
            let usage = if is_moved { onward.unwrap_or(Use::Other) } else { Use::of(call, position) };
            self.strongest.entry(input).and_modify(|own| *own = usage.max(*own)).or_insert(usage);
            if is_angle && (is_moved || is_among(name, "Sin Cos Mul Div MatMul Einsum")) {
                self.angles.insert(input);
            }
        }
    }
}

impl Use {
    fn of(call: Call, position: usize) -> Use {
        let is_linear = |id| {
            let product = call.known.made_by(id, "MatMul");
            product.and_then(|product| call.known.stored(product.input(1)?)).is_some()
        };
        match (call.operator.name.as_str(), position) {
            ("BatchNormalization", 3..) => Use::Statistic,
            ("MatMul" | "Gemm" | "Einsum", _) | ("LSTM" | "GRU" | "RNN", 1..=3 | 7) => Use::Parameter,
            ("Add", 0 | 1) if call.input(1 - position).is_some_and(is_linear) => Use::Parameter,
            ("Add", _) => Use::Term,
            ("Mul", _) => Use::Factor,
            ("Gather", 0) => Use::Table,
            ("Range", _) | ("ForestClassifier" | "ForestRegressor", 1..) => Use::Setting,
            (name, 1..) if is_among(name, LAYERS) => Use::Parameter,
            (name, 1..) if is_among(name, TAKE_SETTINGS) => Use::Setting,
            _ => Use::Other,
        }
    }
}

fn floats(tensor: &Tensor) -> impl Iterator<Item = f64> {
    tensor.each_element().map(|element| if let Element::Float(value) = element { value } else { f64::NAN })
}

/// Whether it has some zeros, and is otherwise all ones or all as good as minus infinity.
fn is_mask(tensor: &Tensor) -> bool {
    let is_mixed = || floats(tensor).any(|value| value == 0.0) && floats(tensor).any(|value| value != 0.0);
    floats(tensor).all(|value| value == 0.0 || value == 1.0 || value <= -1e4) && is_mixed()
}

/// Whether it could hold sines and cosines for each position, the first of which is 0.
fn is_sinusoidal(tensor: &Tensor) -> bool {
    let width = tensor.shape.iter().copied().rfind(|&size| size > 1).unwrap_or(1);
    let first_row = || floats(tensor).take(width);
    let starts_at_zero = first_row().all(|value| value == 0.0 || value == 1.0) && first_row().any(|value| value == 1.0);
    starts_at_zero && floats(tensor).all(|value| value.abs() <= 1.0) && floats(tensor).any(|value| value.fract() != 0.0)
}

/// Whether it falls by one ratio, as RoPE's frequencies and ALiBi's slopes do.
fn is_geometric(tensor: &Tensor) -> bool {
    let mut ratios = floats(tensor).zip(floats(tensor).skip(1)).map(|(before, after)| after / before);
    let first = ratios.next().filter(|&ratio| 0.0 < ratio && ratio < 0.99 && tensor.count() >= 4);
    first.is_some_and(|first| ratios.all(|ratio| (ratio / first - 1.0).abs() < 1e-2))
}
