//! What the prelude's linear algebra and Fourier transforms are written over.

use cg_ir::Primitive;
use cg_ir::ops::{Fft, Linalg};
use cg_source::Code;
use cg_types::{DType, Shape, Storage};

use super::domain::{self, Domain};
use super::rule::{self, Argument};
use super::{broadcast, convert};
use crate::context::{Context, Inferred, Value};

pub(super) fn call(cx: &mut Context, name: &str, args: &[Value]) -> Option<Inferred> {
    let op = match (name, args) {
        ("_fft", [x, inverse]) => return Some(fft(cx, x, inverse.as_bool()?)),
        ("_complex", [x]) => return Some(complex(cx, x)),
        ("_common_batch", [a, b]) => return Some(common_batch(cx, a, b)),
        ("_solve", _) => Linalg::Solve,
        ("_pinv", _) => Linalg::Pinv,
        ("_slogdet", _) => Linalg::Slogdet,
        ("_cholesky", _) => Linalg::Cholesky,
        ("_qr", _) => Linalg::Qr,
        ("_eigh", _) => Linalg::Eigh,
        ("_svd", _) => Linalg::Svd,
        _ => return None,
    };
    Some(domain::all_tensors(cx, args, Domain::Float, None).and_then(|operands| {
        Ok(rule::apply(cx, Primitive::Linalg(op), &Argument::tensors(&operands), &operands[0].storage)?.value())
    }))
}

/// The shape that the batches of two matrices broadcast to.
fn common_batch(cx: &mut Context, a: &Value, b: &Value) -> Inferred {
    let [a, b] = domain::tensors(cx, [a, b], Domain::Float, None)?;
    let batches = [&a, &b].map(|it| (it, &it.shape.0[..it.shape.0.len().saturating_sub(2)]));
    broadcast::common(cx, &batches).map(|batch: Shape| Value::sizes(&batch, cx.here))
}

/// In the complex type that holds it.
fn complex(cx: &mut Context, x: &Value) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Fractional)?;
    let Some(dtype) = x.storage.dtype() else {
        let problem = cx
            .problem(Code::AbstractStorage, format!("`{}` has no one complex type for `{}`", cx.operation, x.storage));
        return cx.fail(problem.help("`cast` it to `f32` or `f64` first"));
    };
    let complex = if dtype.real() == DType::F64 { DType::C128 } else { DType::C64 };
    Ok(convert::to(cx, x, &Storage::Element(complex))?.value())
}

fn fft(cx: &mut Context, x: &Value, inverse: bool) -> Inferred {
    let x = domain::tensor(cx, x, Domain::Fractional)?;
    Ok(rule::apply_to(cx, Primitive::Fft(Fft { inverse }), &x)?.value())
}
