//! Conversions between tensors and `memref<…>` or `vector<…>`, which change only the type.

use cg_source::Code;
use cg_types::{Class, Container, Extent, Storage, TensorType, Type};

use crate::context::{Context, Inferred, Known, Value};

pub(crate) fn contained(cx: &mut Context, container: Container, tensor: TensorType) -> Inferred<Type> {
    let is_fixed = |extent: &Extent| extent.as_dim().and_then(|size| size.as_constant()).is_some_and(|size| size > 0);
    let element = tensor.storage.base();
    let is_lane = *element == Storage::BOOL || element.is(Class::Int) || element.is(Class::Float);
    let need = match container {
        Container::Vector if !tensor.shape.0.iter().all(is_fixed) => "has fixed sizes, each a constant above 0",
        Container::Vector if !is_lane => "holds `bool`s, integers or floats",
        _ => return Ok(Type::tensor(container.of(tensor.storage), tensor.shape)),
    };
    let problem = cx.problem(Code::InvalidType, format!("a vector {need}, so it cannot hold `{tensor}`"));
    cx.fail(problem.help("a memref holds any tensor"))
}

/// `to_memref(x)` and `to_vector(x)`.
pub(super) fn put_in_container(
    cx: &mut Context,
    container: Container,
    x: &Value,
    context: Option<&Storage>,
) -> Inferred {
    let x = cx.unify_storages(std::slice::from_ref(x), context)?.remove(0);
    let tensor = cx.operand(&x)?;
    let ty = contained(cx, container, TensorType { storage: tensor.storage.base().clone(), shape: tensor.shape })?;
    Ok(cx.retyped(&x, ty)?.with_known(Known::Nothing))
}

/// `to_tensor(x)`.
pub(super) fn take_from_container(cx: &mut Context, x: &Value) -> Inferred {
    match x.ty.as_tensor() {
        Some(TensorType { storage: Storage::Contained(_, element), shape }) => {
            cx.retyped(x, Type::tensor(element.base().clone(), shape.clone()))
        }
        Some(tensor) if let Some(container) = tensor.storage.container() => {
            let message = format!("`to_tensor` needs an element type, and `{tensor}` may have any");
            let problem = cx.diagnostic(Code::AbstractStorage, x.span, message);
            cx.fail(problem.help(format!("name it in the port, as in `{}<T[8]>`", container.name())))
        }
        _ => Err(cx.expected("a memref or a vector", x)),
    }
}
