//! The prelude's graphs that also have a kernel of their own.

use cg_ir::{Native, ValueId};
use cg_types::{Shape, Storage};

use super::domain::{self, Domain};
use super::{argument, broadcast, convert};
use crate::context::{Context, Inferred, Value};

pub(crate) fn kernel(cx: &mut Context, name: &str, args: &[Value]) -> Inferred<Option<(Native, Vec<ValueId>)>> {
    let (kernel, inputs) = match (name, args) {
        ("relu", [x]) => (Native::Relu, vec![x.clone()]),
        ("sigmoid", [x]) => (Native::Sigmoid, vec![x.clone()]),
        ("silu", [x]) => (Native::Silu, vec![x.clone()]),
        ("gelu", [x, approximate]) if let Some(approximate) = approximate.as_bool() => {
            (Native::Gelu { approximate }, vec![x.clone()])
        }
        ("softmax" | "log_softmax", [x, axis]) if axis.is_scalar() => {
            let operand = domain::tensor(cx, x, Domain::Float)?;
            let axis = operand.shape.axis(argument::axis(cx, &operand, axis)?);
            (if name == "softmax" { Native::Softmax { axis } } else { Native::LogSoftmax { axis } }, vec![x.clone()])
        }
        ("layer_norm" | "rms_norm", [tensors @ .., eps]) => {
            let eps = convert::scalar(cx, eps, &Storage::F64)?;
            (if name == "rms_norm" { Native::RmsNorm } else { Native::LayerNorm }, [tensors, &[eps]].concat())
        }
        ("_attention", [q, k, v, mask, causal]) if let Some(causal) = causal.as_bool() => {
            if !mask.is_none() {
                require_mask_fits(cx, q, k, mask)?;
            }
            (Native::Attention { causal }, [q, k, v, mask].into_iter().filter(|it| !it.is_none()).cloned().collect())
        }
        ("_coded_linear", [x, codes, scales, zero_points, bits, block, may_round]) => {
            let depth = domain::as_declared(cx, x)?.shape.0.last().and_then(|it| it.as_dim()?.as_constant());
            let [bits, block] = [cx.integer(bits)?, cx.integer(block)?].map(|it| it.as_constant());
            let is_packed = zero_points.storage().is_none_or(|storage| storage.is(cg_types::Class::Int));
            let (Some(bits @ (4 | 8)), Some(0), Some(0), true) =
                (bits, block.map(|it| it % 32), depth.map(|it| it % 32), is_packed)
            else {
                return Ok(None);
            };
            let inputs = [x, codes, scales, zero_points].into_iter().filter(|it| !it.is_none()).cloned().collect();
            (Native::CodedLinear { bits: bits as usize, may_round: may_round.as_bool() == Some(true) }, inputs)
        }
        ("_leaf_sums", inputs) => (Native::Forest, inputs.to_vec()),
        ("_bag_sums", inputs) => (Native::Bags, inputs.to_vec()),
        ("_byte_product", inputs) => (Native::ByteProduct, inputs.to_vec()),
        ("_suppressed", inputs) => (Native::Suppression, inputs.to_vec()),
        _ => return Ok(None),
    };
    Ok(Some((kernel, inputs.iter().map(|input| cx.ir(input)).collect::<Inferred<_>>()?)))
}

/// The body requires this too, but its run-time check would be skipped when the kernel runs.
fn require_mask_fits(cx: &mut Context, q: &Value, k: &Value, mask: &Value) -> Inferred<()> {
    let (q, k, mask) = (domain::as_declared(cx, q)?, domain::as_declared(cx, k)?, domain::as_declared(cx, mask)?);
    let ([queries @ .., _], [.., keys, _]) = (&q.shape.0[..], &k.shape.0[..]) else { return Ok(()) };
    let scores = Shape(queries.iter().chain([keys]).cloned().collect());
    broadcast::stretches_to(cx, &mask, &scores, &k)
}
