//! A batch of any type. Records and lists keep their structure, and each tensor in them has the batch's axis.

use std::sync::Arc;

use cg_ir::{Builder, Constant, Node, Op, Primitive, ValueId, ops};
use cg_types::{Class, Dim, Extent, Record, Shape, Slot, Type};

use super::Batcher;

#[derive(Clone)]
pub enum Form {
    Each(ValueId),
    /// A record that was packed from these values, of which some may be shared.
    Parts(Vec<ValueId>),
}

fn map_tensors(ty: &Type, change: &dyn Fn(&cg_types::TensorType) -> Shape) -> Type {
    match ty {
        Type::Tensor(tensor) => Type::tensor(tensor.storage.clone(), change(tensor)),
        Type::List(element, _) => Builder::list_of(map_tensors(element, change)),
        Type::Record(record) => {
            let slots = record.slots.iter().map(|slot| Slot { ty: map_tensors(&slot.ty, change), ..slot.clone() });
            Type::Record(Arc::new(Record { schema: None, slots: slots.collect() }))
        }
        other => other.clone(),
    }
}

/// The type of a batch. It claims no shapes.
pub fn batched(ty: &Type) -> Type {
    map_tensors(ty, &|_| Shape::new(vec![Extent::wildcard()]))
}

/// A type that claims only which tensors are scalars.
pub fn vague(ty: &Type) -> Type {
    map_tensors(ty, &|tensor| {
        if tensor.shape.is_scalar() { Shape::default() } else { Shape::new(vec![Extent::wildcard()]) }
    })
}

/// Whether a batch can hold it. A string has no axes.
fn can_batch(ty: &Type) -> bool {
    !ty.any(|part| part.as_tensor().is_some_and(|tensor| !tensor.storage.is(Class::Tensor)))
}

/// A value of type `ty`, made from the tensors that `values` have at each place.
pub fn zip(
    build: &mut Builder,
    values: &[ValueId],
    ty: &Type,
    leaf: &mut dyn FnMut(&mut Builder, &[ValueId], &Type) -> ValueId,
) -> ValueId {
    match ty {
        Type::Record(record) => {
            let part = |(index, slot): (usize, &Slot)| {
                let parts = Vec::from_iter(values.iter().map(|&value| build.slot(value, index)));
                zip(build, &parts, &slot.ty, leaf)
            };
            let parts = record.slots.iter().enumerate().map(part).collect();
            build.emit(Op::Pack, parts, ty.clone())
        }
        Type::List(element, _) => build.map(Builder::list_of(Type::clone(element)), values[0], |build, _, index| {
            let elements = Vec::from_iter(values.iter().map(|&list| build.element(list, index)));
            zip(build, &elements, element, leaf)
        }),
        Type::Tensor(_) => leaf(build, values, ty),
        _ => values[0],
    }
}

/// One example of a batch, at the type `ty`.
pub fn example(build: &mut Builder, batch: ValueId, ty: &Type, index: ValueId) -> ValueId {
    zip(build, &[batch], ty, &mut |build, tensors, ty| {
        build.emit(
            Op::Primitive(Primitive::Index(ops::Index(vec![ops::Subscript::At]))),
            vec![tensors[0], index],
            ty.clone(),
        )
    })
}

/// The batch of the tensors in a list.
pub fn stacked(build: &mut Builder, list: ValueId, element: &Type) -> Option<ValueId> {
    let storage = element.as_tensor().filter(|_| can_batch(element))?.storage.clone();
    Some(build.unranked(Primitive::Stack(ops::Stack { axis: 0 }), vec![list], storage))
}

/// A batch of no examples. Only its ranks matter, and its constant sizes.
pub fn empty(build: &mut Builder, ty: &Type) -> Option<ValueId> {
    let (op, inputs) = match ty {
        Type::Tensor(tensor) => {
            let size = |dim: &Dim| dim.as_constant().map_or(0, |size| size as usize);
            let shape = [0].into_iter().chain(tensor.shape.dims()?.iter().map(size)).collect();
            (Op::Constant(Constant::Tensor { shape, elements: [].into() }), Vec::new())
        }
        Type::Record(record) => {
            (Op::Pack, record.slots.iter().map(|slot| empty(build, &slot.ty)).collect::<Option<_>>()?)
        }
        Type::List(..) => (Op::Pack, Vec::new()),
        _ => (Op::Constant(Constant::None), Vec::new()),
    };
    Some(build.emit(op, inputs, batched(ty)))
}

impl Batcher<'_> {
    pub(super) fn set(&mut self, value: ValueId, batch: ValueId) {
        self.forms.insert(value, Form::Each(batch));
    }

    /// The batch of a value, even if it is shared.
    pub(super) fn each(&mut self, value: ValueId) -> Option<ValueId> {
        let (ty, size) = (Some(batched(&self.ty(value))).filter(can_batch)?, self.size);
        Some(match self.forms.get(&value).cloned() {
            Some(Form::Each(batch)) => batch,
            Some(Form::Parts(parts)) => {
                let parts = parts.into_iter().map(|part| self.each(part)).collect::<Option<_>>()?;
                self.build.emit(Op::Pack, parts, ty)
            }
            None => zip(self.build, &[value], &ty, &mut |build, tensors, _| build.repeated(tensors[0], size)),
        })
    }

    /// What these values are for the example at `index`.
    pub(super) fn examples(&mut self, values: &[ValueId], index: ValueId) -> Option<Vec<ValueId>> {
        let one = |value: &ValueId| match self.varies(value) {
            true => self.each(*value).map(|batch| {
                let ty = vague(&self.ty(*value));
                example(self.build, batch, &ty, index)
            }),
            false => Some(*value),
        };
        values.iter().map(one).collect()
    }

    /// Makes `to` another name for `from`.
    pub(super) fn alias(&mut self, to: ValueId, from: ValueId) {
        match self.forms.get(&from).cloned() {
            Some(form) => _ = self.forms.insert(to, form),
            None => self.build.push(Op::Retype, vec![from], vec![to]),
        }
    }

    /// A node that packs or unpacks.
    pub(super) fn structure(&mut self, node: &Node) -> Option<()> {
        let (inputs, output) = (&node.inputs[..], *node.outputs.first()?);
        let (ty, form) = (batched(&self.ty(output)), self.forms.get(&inputs[0]).cloned());
        match (&node.op, form) {
            (Op::Retype, _) => self.alias(output, inputs[0]),
            (&Op::Slot(index), Some(Form::Parts(parts))) => self.alias(output, parts[index]),
            (Op::Pack, _) if !self.build.is_list(output) => _ = self.forms.insert(output, Form::Parts(inputs.to_vec())),
            (Op::Length, _) => {
                let list = self.each(inputs[0])?;
                self.build.push(Op::Length, vec![list], vec![output]);
            }
            (Op::Element, None) => {
                let column = *self
                    .columns
                    .0
                    .get(&inputs[0])
                    .filter(|_| matches!(self.forms[&inputs[1]], Form::Each(it) if it == self.indices))?;
                let (zero, size) = (self.build.integer(0), self.size);
                let first =
                    zip(self.build, &[column], &ty, &mut |build, tensors, _| build.slice(tensors[0], 0, zero, size));
                self.set(output, first);
            }
            (Op::Repeat | Op::Element | Op::SetElement, _) => self.on_batches(node, Some(1), ty)?,
            (Op::Detach | Op::Slot(_) | Op::SetSlot(_) | Op::Pack | Op::Append, _) => {
                self.on_batches(node, None, ty)?
            }
            _ => return None,
        }
        Some(())
    }

    /// The same node on batches. The input at `shared` is an index or a count, which must not vary.
    fn on_batches(&mut self, node: &Node, shared: Option<usize>, ty: Type) -> Option<()> {
        let input = |(position, input): (usize, &ValueId)| match Some(position) == shared {
            true => (!self.varies(input)).then_some(*input),
            false => self.each(*input),
        };
        let inputs = node.inputs.iter().enumerate().map(input).collect::<Option<_>>()?;
        let batch = self.build.emit(node.op.clone(), inputs, ty);
        self.set(node.outputs[0], batch);
        Some(())
    }
}
