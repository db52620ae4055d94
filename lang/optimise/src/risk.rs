//! What a node may do besides giving its outputs, which decides whether it can be dropped or moved.

use cg_ir::{BinaryOp, Native, Node, Op, Primitive, Reduction, Subscript, ValueId, with_stack};
use cg_types::{Dim, Extent};

use crate::{Values, shapes};

/// Running out of memory is not counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Risk {
    /// It may run anywhere, or not at all.
    None,
    /// The checks and conditions that lead to it see that it succeeds. It may run later or not at all, but no earlier.
    Guarded,
    Failure,
    /// It has an effect, may never end, or is to be kept as written.
    Effect,
}

impl Risk {
    pub fn of(node: &Node, values: &Values) -> Risk {
        let inside = || {
            let nodes = node.op.blocks().flat_map(|block| &block.nodes);
            with_stack(|| nodes.map(|inner| Risk::of(inner, values)).fold(Risk::Guarded, Risk::max))
        };
        match &node.op {
            _ if node.nofold => Risk::Effect,
            Op::Constant(_) | Op::Detach | Op::Pack | Op::Slot(_) | Op::SetSlot(_) | Op::Length | Op::Append => {
                Risk::None
            }
            Op::Dim(_) | Op::Retype => Risk::Guarded,
            Op::Primitive(primitive) => of_primitive(primitive, &node.inputs, node.outputs[0], values),
            Op::Native { kernel, .. } => of_native(kernel, &node.inputs, node.outputs[0], values),
            Op::If { .. } => inside(),
            Op::For { .. } if values.integer(node.inputs[2]).is_some_and(|step| step != 0) => inside(),
            Op::Global(_) | Op::Repeat | Op::Element | Op::SetElement | Op::Check(_) => Risk::Failure,
            _ => Risk::Effect,
        }
    }

    /// Whether nothing would show that the node had run late, or never.
    pub fn is_silent(self) -> bool {
        self <= Risk::Guarded
    }

    fn unless(is_safe: bool) -> Risk {
        if is_safe { Risk::None } else { Risk::Failure }
    }
}

fn of_primitive(primitive: &Primitive, inputs: &[ValueId], output: ValueId, values: &Values) -> Risk {
    use Primitive::*;
    let (Some(x), Some(result)) = (values.shape(inputs[0]), values.shape(output)) else { return Risk::Failure };
    let other = || values.shape(inputs[1]);
    // The sizes in an operand might be negative, but for the checks before it.
    let of_sizes = |fit: bool| match values.constant(inputs[inputs.len() - 1]) {
        Some(_) => Risk::unless(fit),
        None => Risk::unless(fit).max(Risk::Guarded),
    };
    match primitive {
        Unary(_) | Cast | BitCast | StopGradient | Compact | NonZero => Risk::None,
        Binary(op) => Risk::unless(is_total(*op, inputs[1], values) && shapes::elementwise(values, inputs).is_some()),
        Select => Risk::unless(shapes::elementwise(values, inputs).is_some()),
        MatMul => Risk::unless(other().and_then(|b| shapes::product(x, b)).is_some()),
        OrZero(product) => of_primitive(product, inputs, output, values).min(Risk::Guarded),

        Reduce { kind: Reduction::Max | Reduction::Min | Reduction::ArgMax | Reduction::ArgMin, .. } => {
            Risk::unless(shapes::count(x).is_some_and(|count| count > 0))
        }
        Reduce { axes, keepdims, .. } => Risk::unless(shapes::reduced(x, axes.as_deref(), *keepdims).is_some()),
        CumSum { axis } | ArgSort { axis, .. } | Size { axis } => Risk::unless(x.position(*axis).is_some()),
        Transpose(_) | SwapAxes(..) => Risk::unless(shapes::order(primitive, x).is_some()),

        Reshape => of_sizes(x.count() == result.count() && x.count().fault().is_none()),
        Broadcast | Random(_) | Pad if result.0.iter().any(is_unknown) => Risk::Failure,
        Broadcast => of_sizes(shapes::broadcast(&x.0, &result.0).as_ref() == Some(result)),
        Iota => of_sizes(values.integer(inputs[0]).is_none_or(|count| count >= 0)),
        Index(subscripts) => Risk::unless(is_inside(subscripts, &inputs[1..], &x.0, values).is_some()),

        Shape { .. } | SumTo | Adjoint { .. } | Cofactors { .. } | Random(_) => Risk::Guarded,
        Conv { .. } | ConvTranspose { .. } | Pool { .. } => {
            guarded_unless(x.0.iter().skip(1).any(is_unknown) || any_unknown(&inputs[1..], values))
        }
        Concat { .. } | Stack { .. } | Pad => guarded_unless(any_unknown(inputs, values)),
        _ => Risk::Failure,
    }
}

fn of_native(kernel: &Native, inputs: &[ValueId], output: ValueId, values: &Values) -> Risk {
    match (kernel, inputs) {
        (Native::Attention { .. }, &[q, k, _, mask]) => {
            let fits = || {
                let (mut scores, keys) = (values.shape(q)?.clone(), &values.shape(k)?.0);
                *scores.0.last_mut()? = keys.iter().nth_back(1)?.clone();
                Some(shapes::broadcast(&scores.0, &values.shape(mask)?.0)? == scores)
            };
            guarded_unless(fits() != Some(true))
        }
        (Native::Softmax { axis } | Native::LogSoftmax { axis }, _) => {
            Risk::unless(values.shape(output).and_then(|shape| shape.position(*axis)).is_some())
        }
        (Native::Gelu { .. } | Native::Relu | Native::Sigmoid | Native::Silu, _) => Risk::None,
        _ => Risk::Guarded,
    }
}

fn guarded_unless(may_fail: bool) -> Risk {
    if may_fail { Risk::Failure } else { Risk::Guarded }
}

/// The solver may have left a `?` or a `..` for the kernel to refuse.
fn is_unknown(extent: &Extent) -> bool {
    extent.vars().iter().any(|var| var.name.is_none())
}

fn any_unknown(inputs: &[ValueId], values: &Values) -> bool {
    inputs.iter().any(|&input| values.shape(input).is_none_or(|shape| shape.0.iter().any(is_unknown)))
}

/// Whether the operation has a result for every left operand.
fn is_total(op: BinaryOp, right: ValueId, values: &Values) -> bool {
    use BinaryOp::*;
    !matches!(op, FloorDiv | Mod | Pow | ShiftLeft | ShiftRight)
        || values.dtype(right).is_some_and(|dtype| !dtype.is_int())
        || values.number(right).is_some_and(|number| number > 0.0)
}

/// `Some` if each position is known to lie within its axis.
fn is_inside(subscripts: &[Subscript], inputs: &[ValueId], mut axes: &[Extent], values: &Values) -> Option<()> {
    let mut numbers = inputs.iter().map(|&input| values.integer(input));
    for (position, subscript) in subscripts.iter().enumerate() {
        let (first, last) = match subscript {
            Subscript::NewAxis => continue,
            Subscript::Rest => {
                let later = subscripts[position + 1..].iter().filter(|&&it| it != Subscript::NewAxis).count();
                axes = &axes[axes.len().checked_sub(later)?..];
                continue;
            }
            Subscript::Whole => {
                axes.split_off_first()?.as_dim()?;
                continue;
            }
            Subscript::At => numbers.next()?.map(|at| (at, at))?,
            Subscript::Slice => {
                let (start, count, step) = (numbers.next()??, numbers.next()??, numbers.next()??);
                (start, start.checked_add(step.checked_mul(count.checked_sub(1).filter(|&it| it >= 0)?)?)?)
            }
            Subscript::Positions | Subscript::Mask => return None,
        };
        let size = axes.split_off_first()?.as_dim().and_then(Dim::as_constant)?;
        [first, last].iter().all(|at| (0..size).contains(at)).then_some(())?;
    }
    Some(())
}
