//! `cast` and `promote` of a schema, a tuple or a list. To a float type they convert only the floats, as PyTorch's
//! `Module.to` does, so a count or an index stays an integer.

use std::sync::Arc;

use cg_ir::with_stack;
use cg_source::Code;
use cg_types::{Class, Record, Slot, Storage, Type, TypeArgument};

use super::bind::Binder;
use super::{Checker, Inferred, Value};
use crate::interface::Interface;

fn is_converted(own: &Storage, to: &Storage) -> bool {
    *own.base() == Storage::QUANTISED || own.is(if to.is(Class::Float) { Class::Float } else { Class::Tensor })
}

impl Checker<'_> {
    pub(super) fn convert_slots(&mut self, name: &str, value: &Value, to: &Storage) -> Inferred {
        let value = self.cx.materialise(value)?;
        if value.ty.any(|ty| matches!(ty, Type::Abstract(_))) {
            let message =
                format!("`{name}` needs to know the slots of {}, which its caller chooses", value.described());
            return self.cx.error_at(Code::AbstractStorage, value.span, message);
        }
        let ty = self.converted_type(&value.ty, to);
        self.converted(name, &value, &ty)
    }

    fn converted(&mut self, name: &str, value: &Value, ty: &Type) -> Inferred {
        with_stack(|| match (ty, &value.ty) {
            _ if *ty == value.ty => Ok(value.clone()),
            (Type::Record(record), _) => {
                let part = |(index, slot): (usize, &Slot)| {
                    self.slot_at(value, index).and_then(|it| self.converted(name, &it, &slot.ty))
                };
                let parts = record.slots.iter().enumerate().map(part).collect::<Inferred<Vec<_>>>()?;
                self.packed(&parts, ty.clone())
            }
            (Type::List(element, _), Type::List(_, length)) => {
                self.list_of_length(length, ty.clone(), &mut |this, index| {
                    this.cx.element_at(value, index).and_then(|it| this.converted(name, &it, element))
                })
            }
            (Type::Tensor(tensor), _) => {
                self.built_in(name, &[value.clone(), Value::storage_argument(tensor.storage.clone(), self.cx.here)])
            }
            _ => self.cx.give_up(),
        })
    }

    /// A schema stays itself if other storages for its arguments give the converted slots. Otherwise it becomes a tuple.
    fn converted_type(&self, ty: &Type, to: &Storage) -> Type {
        let record = match ty {
            Type::Tensor(tensor) if is_converted(&tensor.storage, to) => {
                return Type::tensor(to.clone(), tensor.shape.clone());
            }
            Type::List(element, length) => {
                return Type::List(Arc::new(self.converted_type(element, to)), length.clone());
            }
            Type::Record(record) => record,
            _ => return ty.clone(),
        };
        let slots =
            record.slots.iter().map(|slot| Slot { ty: self.converted_type(&slot.ty, to), ..slot.clone() }).collect();
        let same_schema = record.schema.as_ref().and_then(|name| {
            let Interface::Schema(schema) = self.interface(name.item) else { return None };
            let mut binder = Binder::new(&schema.generics, false);
            for (general, own) in schema.output.arguments().zip(&name.arguments) {
                let argument = match own {
                    TypeArgument::Storage(own) if is_converted(own, to) => TypeArgument::Storage(to.clone()),
                    TypeArgument::Type(own) => TypeArgument::Type(self.converted_type(own, to)),
                    other => other.clone(),
                };
                binder.argument(general, &argument, &Value::error(self.cx.here));
            }
            let instance = binder.values.ty(&schema.output);
            Some(if name.is_tangent { instance.tangent() } else { instance })
        });
        let fits = |candidate: &Type| matches!(candidate, Type::Record(candidate) if candidate.slots == slots);
        same_schema.filter(fits).unwrap_or_else(|| Type::Record(Arc::new(Record { schema: None, slots })))
    }
}
