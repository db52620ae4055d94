//! A hook around each kernel call, for timing it or inspecting its output.

use cg_ir::{Native, Primitive};
use cg_kernels::{Context, Inputs, Tensor};
use cg_source::{Code, Diagnostic, Name, Span};
use cg_types::DType;

use crate::failure::Outcome;
use crate::{Failure, Value};

pub trait Watcher {
    /// Gives the kernel's output, as a rule from [`KernelCall::run`].
    fn kernel(&mut self, call: &KernelCall<'_>, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>>;

    /// Sees what each [`cg_ir::Effect::Bind`] has.
    fn binding(&mut self, _binding: Binding, _value: &Value) {}
}

/// One time that a name is given a value.
#[derive(Clone)]
pub struct Binding {
    pub name: Name,
    pub span: Span,
    /// The graphs that it is in, from the outermost, each with the place of its call.
    pub calls: Vec<(Name, Span)>,
    /// How many steps each loop around it has made, from the outermost.
    pub steps: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Kernel<'a> {
    Primitive(&'a Primitive),
    Native(&'a Native),
}

/// One operation in the source may take several kernels, which share its span.
pub struct KernelCall<'a> {
    pub context: &'a Context,
    pub kernel: Kernel<'a>,
    /// That of the output.
    pub dtype: DType,
    pub span: Span,
    /// The graphs that it runs in, from the outermost, each with the place of its call.
    pub calls: &'a [(Name, Span)],
    /// Whether it belongs to the gradient of what is written there.
    pub is_backward: bool,
    /// Whether it starts its operation.
    pub is_first: bool,
    /// Whether its output outlives the operation.
    pub is_result: bool,
    /// For each input, whether it comes from outside the operation.
    pub is_operand: &'a [bool],
}

impl Kernel<'_> {
    pub(crate) fn run(self, context: &Context, inputs: Inputs, dtype: DType) -> Outcome<Tensor> {
        match self {
            Kernel::Primitive(primitive) => Ok(cg_kernels::run(context, primitive, inputs, dtype)?),
            Kernel::Native(native) => cg_kernels::run_native(context, native, inputs, dtype)?
                .ok_or_else(|| Failure::new(Code::Unsupported, "this has no kernel for its element type")),
        }
    }

    pub fn name(self) -> String {
        match self {
            Kernel::Primitive(primitive) => primitive.name(),
            Kernel::Native(native) => native.name().to_owned(),
        }
    }

    /// Whether it only views, copies or measures its inputs, and so makes no new number.
    pub fn only_moves(self) -> bool {
        matches!(self, Kernel::Primitive(primitive) if primitive.only_moves())
    }
}

impl KernelCall<'_> {
    pub fn run(&self, inputs: Inputs) -> Result<Tensor, Box<Diagnostic>> {
        self.kernel.run(self.context, inputs, self.dtype).map_err(|failure| failure.at(self.span).into())
    }
}
