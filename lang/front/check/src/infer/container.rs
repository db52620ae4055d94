//! `memref<…>` and `vector<…>`, and the conversions between them and tensors, which change nothing but the type.

use cg_source::{Code, Diagnostic};
use cg_syntax::ast::Argument;
use cg_types::{Class, Container, Extent, Shape, Storage, TensorType, Type};

use super::type_expr::Abstract;
use super::{Checker, Inferred, Known, Value};

/// With no sizes after it, `memref`, `vector` or a variable that they bound takes any shape.
pub(super) fn of_any_shape(named: Type) -> Type {
    match named {
        Type::Tensor(TensorType { storage: storage @ Storage::Var(_, Class::Memref | Class::Vector), shape })
            if shape.is_scalar() =>
        {
            Type::tensor(storage, Shape::new(vec![Extent::wildcard()]))
        }
        other => other,
    }
}

impl Checker<'_> {
    /// `memref<f32[4, ?]>` as written.
    pub(super) fn container_type(
        &mut self,
        container: Container,
        arguments: &[Argument],
        abstracts: Abstract,
    ) -> Inferred<Type> {
        let usage = format!("`{0}` takes one tensor type, as in `{0}<f32[8]>`", container.name());
        let [Argument::Type(written)] = arguments else { return self.fail(self.problem(Code::InvalidType, usage)) };
        match self.ty(written, abstracts)? {
            Type::Tensor(tensor) if tensor.storage.is(Class::Tensor) => self.contained(container, tensor),
            other => self.fail(self.problem(Code::InvalidType, format!("{usage}; found `{other}`"))),
        }
    }

    fn contained(&mut self, container: Container, tensor: TensorType) -> Inferred<Type> {
        let is_fixed =
            |extent: &Extent| extent.as_dim().and_then(|size| size.as_constant()).is_some_and(|size| size > 0);
        let element = tensor.storage.base();
        let is_lane = *element == Storage::BOOL || element.is(Class::Int) || element.is(Class::Float);
        let need = match container {
            Container::Vector if !tensor.shape.0.iter().all(is_fixed) => "has fixed sizes, each a constant above 0",
            Container::Vector if !is_lane => "holds `bool`s, integers or floats",
            _ => return Ok(Type::tensor(container.of(tensor.storage), tensor.shape)),
        };
        let problem = self.problem(Code::InvalidType, format!("a vector {need}, so it cannot hold `{tensor}`"));
        self.fail(problem.help("a memref holds any tensor"))
    }

    /// `to_memref(x)` and `to_vector(x)`.
    pub fn put_in_container(&mut self, container: Container, x: &Value, context: Option<&Storage>) -> Inferred {
        let x = self.unify_storages(std::slice::from_ref(x), context)?.remove(0);
        let tensor = self.operand(&x)?;
        let ty =
            self.contained(container, TensorType { storage: tensor.storage.base().clone(), shape: tensor.shape })?;
        Ok(self.retyped(&x, ty)?.with_known(Known::Nothing))
    }

    /// `to_tensor(x)`.
    pub fn take_from_container(&mut self, x: &Value) -> Inferred {
        match x.ty.as_tensor() {
            Some(TensorType { storage: Storage::Contained(_, element), shape }) => {
                self.retyped(x, Type::tensor(element.base().clone(), shape.clone()))
            }
            Some(tensor) if let Some(container) = tensor.storage.container() => {
                let message = format!("`to_tensor` needs an element type, and `{tensor}` may have any");
                let problem = self.diagnostic(Code::AbstractStorage, x.span, message);
                self.fail(problem.help(format!("name it in the port, as in `{}<T[8]>`", container.name())))
            }
            _ => Err(self.expected("a memref or a vector", x)),
        }
    }

    /// If `value` is in a container, offers to take it out.
    pub fn offer_tensor(&self, problem: Diagnostic, value: &Value) -> Diagnostic {
        let Some(container) = value.storage().and_then(Storage::container) else { return problem };
        let help = format!("a {} is not a tensor: `to_tensor(…)` reads it", container.name());
        problem.help(help).surround(self.span_of(value.span), "to_tensor(", ")")
    }

    pub(super) fn offer_container(&self, problem: Diagnostic, value: &Value, container: Container) -> Diagnostic {
        let name = container.name();
        let help = format!("nothing converts silently: `to_{name}(…)` makes a {name} of a tensor");
        problem.help(help).surround(self.span_of(value.span), format!("to_{name}("), ")")
    }
}
