//! Made-up inputs, for the ports that no file fills.

use std::collections::BTreeMap;

use cg_check::{EntryInputs, Port, Signature};
use cg_eval::Value;
use cg_ir::{BinaryOp, Distribution, Primitive};
use cg_kernels::{Context, Inputs, Tensor, TensorError};
use cg_source::limits;
use cg_source::wording::listed;
use cg_types::{Class, DType, Dim, Substitution, TensorInfo, TensorType, Type, VarKind};

use crate::{Error, Result};

/// Adds a made-up input to `described` for each port that has none. `dims` gives the sizes that no file decides.
pub fn describe(graph: &Signature, dims: &[(String, i64)], described: &mut EntryInputs) -> Result<()> {
    let mut sizes = Substitution::default();
    let vars = || graph.generics.iter().map(|it| &it.var).filter(|var| var.kind == VarKind::Size);
    for (name, size) in dims {
        let var = vars().find(|var| var.name.as_deref() == Some(name)).ok_or_else(|| {
            let names: Vec<_> = vars().filter_map(|var| var.name.as_ref()).collect();
            let known = if names.is_empty() { "none".to_owned() } else { listed(names) };
            Error::Misuse(format!("`{}` has no dim `{name}`; it has {known}", graph.name))
        })?;
        sizes.dims.insert(var.clone(), Dim::from(*size));
    }
    for port in &graph.ports {
        learn(port, described, &mut sizes)?;
    }
    for port in &graph.ports {
        let size = port.dim.as_ref().and_then(|var| sizes.dims.get(var)?.as_constant());
        if described.fills(port) || size.is_none() && port.has_default() {
            continue;
        }
        if let Some(var) = &port.dim {
            described.integers.insert(port.name.to_string(), size.ok_or_else(|| lacks_size(port, var.to_string()))?);
        }
        let ty = sizes.ty(port.ty.as_ref().unwrap_or(&Type::Error));
        describe_part(port, port.name.to_string(), &ty, &mut described.tensors)?;
    }
    Ok(())
}

/// Takes the sizes and the element type that a port's own input has.
fn learn(port: &Port, described: &EntryInputs, sizes: &mut Substitution) -> Result<()> {
    let mut found: Vec<_> = port.dim.iter().zip(described.integers.get(port.name.as_str()).copied()).collect();
    if let (Some(Type::Tensor(ty)), Some(info)) = (&port.ty, described.tensors.get(port.name.as_str())) {
        if let (cg_types::Storage::Var(var, _), Ok(dtype)) = (&ty.storage, &info.dtype) {
            sizes.storages.insert(var.clone(), cg_types::Storage::Element(*dtype));
        }
        let vars = ty.shape.0.iter().map_while(|extent| Some(extent.as_dim()?.as_var().filter(|it| it.name.is_some())));
        found.extend(vars.zip(&info.shape).filter_map(|(var, &size)| Some((var?, size as i64))));
    }
    for (var, size) in found {
        let known = sizes.dims.entry(var.clone()).or_insert(Dim::from(size));
        if *known != Dim::from(size) {
            return Err(Error::Failure(format!("`{var}` is {known}, but {size} in the input for `{}`", port.name)));
        }
    }
    Ok(())
}

fn describe_part(port: &Port, key: String, ty: &Type, tensors: &mut BTreeMap<String, TensorInfo>) -> Result<()> {
    let size = |dim: &Dim| match (dim.as_constant(), dim.vars().iter().find_map(|var| var.name.clone())) {
        (Some(size), _) => {
            usize::try_from(size).map_err(|_| Error::Failure(format!("`{port}` would have size {size}")))
        }
        (_, Some(name)) => Err(lacks_size(port, name.to_string())),
        _ => Err(needs_file(port)),
    };
    match ty {
        Type::Tensor(tensor) => {
            let sizes = tensor.shape.0.iter().map(|extent| size(extent.as_dim().ok_or_else(|| needs_file(port))?));
            let dtype = element_type(tensor).ok_or_else(|| needs_file(port))?;
            tensors.insert(key, TensorInfo::new(Ok(dtype), sizes.collect::<Result<_>>()?));
        }
        Type::Record(record) => {
            for (index, slot) in record.slots.iter().enumerate() {
                describe_part(port, format!("{key}.{}", record.key(index)), &slot.ty, tensors)?;
            }
        }
        Type::List(element, length) => {
            for index in 0..size(length)? {
                if tensors.len().max(index) > limits::TYPE_NODES {
                    return Err(Error::Failure(format!("at most {} inputs are made up", limits::TYPE_NODES)));
                }
                describe_part(port, format!("{key}.{index}"), element, tensors)?;
            }
        }
        Type::None => {}
        _ => return Err(needs_file(port)),
    }
    Ok(())
}

/// A variable takes the type that a literal would.
fn element_type(tensor: &TensorType) -> Option<DType> {
    let defaults = [(Class::Int, DType::I64), (Class::Complex, DType::C64), (Class::Tensor, DType::F32)];
    tensor.storage.dtype().or_else(|| Some(defaults.into_iter().find(|(class, _)| tensor.storage.is(*class))?.1))
}

fn lacks_size(port: &Port, dim: String) -> Error {
    Error::Misuse(format!("the port `{port}` has no input; give one, or a size such as `--dim {dim}=4`"))
}

fn needs_file(port: &Port) -> Error {
    Error::Misuse(format!("no input can be made up for `{port}`; give it one with `--input {}=FILE`", port.name))
}

/// A value of a type with no variables. Each tensor takes the next seed.
pub fn value(ty: &Type, seed: &mut i64) -> Result<Value> {
    let constant = |dim: &Dim| dim.as_constant().unwrap_or_default();
    match ty {
        Type::Record(record) => record.slots.iter().map(|slot| value(&slot.ty, seed)).collect(),
        Type::List(element, length) => (0..constant(length)).map(|_| value(element, seed)).collect(),
        Type::Tensor(ty) if let Some(dtype) = ty.storage.dtype() => {
            *seed += 1;
            let shape: Vec<i64> = ty.shape.0.iter().filter_map(|extent| extent.as_dim().map(constant)).collect();
            let failed = |error: TensorError| Error::Failure(format!("cannot make up an input: {}", error.message));
            Ok(tensor(dtype, &shape, *seed).map_err(failed)?.into())
        }
        _ => Ok(Value::None),
    }
}

/// Floats are standard normal. Integers are 0 or, as a rule, 1, which suits an index, a label and a mask alike.
fn tensor(dtype: DType, shape: &[i64], seed: i64) -> Result<Tensor, TensorError> {
    let context = Context::new(1);
    let run = |primitive, inputs: &[Tensor], dtype| cg_kernels::run(&context, &primitive, Inputs::from(inputs), dtype);
    let settings = [Tensor::from_slice(&[shape.len()], shape)?, Tensor::scalar(seed)];
    let mut numbers = run(Primitive::Random(Distribution::Normal), &settings, DType::F64)?;
    if dtype.int_range().is_some() {
        numbers = run(Primitive::Binary(BinaryOp::Gt), &[numbers, Tensor::scalar(-0.7f64)], DType::Bool)?;
    }
    run(Primitive::Cast, &[numbers], dtype)
}
