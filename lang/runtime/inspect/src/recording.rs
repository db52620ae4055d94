//! The named tensors of a run, in the order in which they were made.

use cg_eval::{Binding, Kernel, KernelCall, Value, Watcher};
use cg_ir::{Native, Primitive};
use cg_kernels::{Inputs, Tensor};
use cg_source::{Diagnostic, Span};
use cg_types::DType;
use rustc_hash::FxHashMap;

/// From the finest to the coarsest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precision {
    #[default]
    Double,
    Single,
    Half,
    Brain,
    Quantised,
}

pub struct Recorded {
    /// No other value has it: a name, its steps as in `h[2]`, and `#2` if that has come before.
    pub key: String,
    pub tensor: Tensor,
    /// `None` for a tensor from a file. An output has the place of the last operation.
    pub binding: Option<Binding>,
    /// The recorded values that it was computed from directly.
    pub(crate) sources: Vec<usize>,
    /// The coarsest that anything had been rounded to by then.
    pub(crate) rounded: Precision,
    /// The coarsest that any weight had been stored in.
    pub(crate) stored: Precision,
    /// Whether any unsigned bytes, other than a mask, had been widened.
    pub(crate) has_bytes: bool,
}

#[derive(Default)]
pub struct Recording {
    pub values: Vec<Recorded>,
    /// Whether it has watched a run, and so knows what each value came from.
    pub(crate) is_watched: bool,
    repeats: FxHashMap<String, usize>,
    /// The recorded values behind the contents of each buffer, by its address.
    sources: FxHashMap<usize, Vec<usize>>,
    rounded: Precision,
    stored: Precision,
    has_bytes: bool,
    /// The last operation of the outermost graph.
    latest: Option<Span>,
}

impl Precision {
    fn of(dtype: DType) -> Precision {
        match dtype.real() {
            DType::F32 => Precision::Single,
            DType::F16 => Precision::Half,
            DType::BF16 => Precision::Brain,
            _ => Precision::Double,
        }
    }
}

/// A small tensor lies in the value that holds it, and so has none that lasts.
fn address(tensor: &Tensor) -> Option<usize> {
    let tensor = tensor.source().unwrap_or(tensor);
    tensor.derived().map(|_| tensor.buffer().as_ptr().addr())
}

impl Recorded {
    pub fn name(&self) -> &str {
        self.binding.as_ref().map_or(&self.key, |binding| &binding.name)
    }

    pub fn has_nan(&self) -> bool {
        self.tensor.numbers().any(|number| number.to_f64().is_nan())
    }
}

impl Recording {
    /// Adds an output or a tensor from a file, unless that is the latest value of its name.
    pub fn add(&mut self, name: String, tensor: Tensor) {
        let latest = self.values.iter().rfind(|value| self.is_watched && value.name() == name);
        if latest.is_none_or(|it| {
            it.tensor.shape() != tensor.shape() || it.tensor.to_le_bytes().ok() != tensor.to_le_bytes().ok()
        }) {
            let binding = self.latest.map(|span| Binding {
                name: name.as_str().into(),
                span,
                calls: Vec::new(),
                steps: Vec::new(),
            });
            self.push(name, tensor, binding);
        }
    }

    fn push(&mut self, mut key: String, tensor: Tensor, binding: Option<Binding>) {
        let count = *self.repeats.entry(key.clone()).and_modify(|count| *count += 1).or_insert(1);
        key.extend((count > 1).then(|| format!("#{count}")));
        let sources =
            address(&tensor).and_then(|it| self.sources.insert(it, vec![self.values.len()])).unwrap_or_default();
        self.rounded = self.rounded.max(Precision::of(tensor.dtype()));
        let Recording { rounded, stored, has_bytes, .. } = *self;
        self.values.push(Recorded { key, tensor, binding, sources, rounded, stored, has_bytes });
    }

    fn note_precision(&mut self, call: &KernelCall<'_>, inputs: &[Tensor]) {
        let is_byte = |dtype| matches!(dtype, DType::I8 | DType::U8 | DType::Quantised);
        match (call.kernel, inputs.first()) {
            (Kernel::Native(Native::ByteProduct | Native::Quantised { .. } | Native::CodedLinear { .. }), _) => {
                self.stored = Precision::Quantised
            }
            (Kernel::Primitive(Primitive::Cast), Some(x)) if x.dtype().is_float() && is_byte(call.dtype) => {
                self.rounded = Precision::Quantised;
            }
            (Kernel::Primitive(Primitive::Cast), Some(x)) if x.dtype() == DType::U8 => {
                self.has_bytes |= x.numbers().any(|it| it.to_f64() > 1.0);
            }
            (Kernel::Primitive(Primitive::Cast), Some(x)) if is_byte(x.dtype()) => self.stored = Precision::Quantised,
            (Kernel::Primitive(Primitive::Cast), Some(x)) if x.dtype().size() < call.dtype.size() => {
                self.stored = self.stored.max(Precision::of(x.dtype()));
            }
            _ if !call.kernel.only_moves() => self.rounded = self.rounded.max(Precision::of(call.dtype)),
            _ => {}
        }
    }
}

impl Watcher for Recording {
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>> {
        (self.is_watched, self.latest) = (true, Some(call.calls.get(1).map_or(call.span, |(_, span)| *span)));
        self.note_precision(call, &inputs);
        let mut sources =
            Vec::from_iter(inputs.iter().filter_map(|it| self.sources.get(&address(it)?)).flatten().copied());
        sources.sort_unstable();
        sources.dedup();
        let output = call.run(inputs)?;
        self.sources.extend(address(&output).map(|address| (address, sources)));
        Ok(output)
    }

    fn binding(&mut self, binding: Binding, value: &Value) {
        if let Some(tensor) = value.as_tensor().filter(|it| it.format().is_none() && it.source().is_none()) {
            let steps: String = binding.steps.iter().map(|step| format!("[{step}]")).collect();
            self.push(format!("{}{steps}", binding.name), tensor.clone(), Some(binding));
        }
    }
}
