//! A program with each of its functions changed a little.

use std::cell::RefCell;
use std::sync::Arc;

use cg_eval::Value;
use cg_ir::{Block, Function, Node, Op, Primitive, Program, ValueId};
use cg_kernels::{Context, Inputs, TensorError};
use cg_source::{ItemId, Span};
use cg_types::{DType, Storage, Type};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Default)]
pub(super) enum Change {
    #[default]
    Nothing,
    /// Every float is an `f64`.
    Widen,
    /// These operations are under `@nofold`.
    Pin(FxHashSet<Span>),
}

pub(super) struct Rewritten<'a> {
    program: &'a dyn Program,
    change: &'a Change,
    /// By the address of the original, which is kept so that it is not reused.
    functions: RefCell<FxHashMap<usize, [Arc<Function>; 2]>>,
}

impl<'a> Rewritten<'a> {
    pub fn new(program: &'a dyn Program, change: &'a Change) -> Rewritten<'a> {
        Rewritten { program, change, functions: RefCell::default() }
    }

    pub fn rewrite(&self, original: Arc<Function>) -> Arc<Function> {
        let mut functions = self.functions.borrow_mut();
        let [_, rewritten] = functions.entry(Arc::as_ptr(&original).addr()).or_insert_with(|| {
            let mut function = original.clone();
            match self.change {
                Change::Nothing => {}
                Change::Widen => widen(Arc::make_mut(&mut function)),
                Change::Pin(spans) => {
                    Arc::make_mut(&mut function).body.walk_mut(&mut |node| node.nofold |= spans.contains(&node.span));
                }
            }
            [original, function]
        });
        rewritten.clone()
    }
}

impl Program for Rewritten<'_> {
    fn function(&self, item: ItemId) -> Option<Arc<Function>> {
        self.program.function(item).map(|function| self.rewrite(function))
    }

    fn precedes(&self, statement: ItemId, other: ItemId) -> bool {
        self.program.precedes(statement, other)
    }

    fn function_as_run(&self, statement: ItemId, item: ItemId) -> Option<Arc<Function>> {
        self.program.function_as_run(statement, item).map(|function| self.rewrite(function))
    }
}

impl Change {
    /// A value from outside, as the changed program takes it.
    pub fn admit(&self, value: &Value) -> Result<Value, TensorError> {
        match (self, value) {
            (Change::Widen, Value::Parts(parts)) => parts.iter().map(|part| self.admit(part)).collect(),
            (Change::Widen, Value::Tensor(tensor)) => {
                let inputs = Inputs::from_iter([tensor.clone()]);
                Ok(cg_kernels::run(&Context::new(1), &Primitive::Cast, inputs, widest(tensor.dtype()))?.into())
            }
            _ => Ok(value.clone()),
        }
    }
}

fn widest(dtype: DType) -> DType {
    match dtype {
        _ if dtype.is_float() => DType::F64,
        _ if dtype.is_complex() => DType::C128,
        _ => dtype,
    }
}

fn widest_storage(storage: &Storage) -> Storage {
    storage.dtype().filter(|&dtype| widest(dtype) != dtype).map_or(storage.clone(), |it| Storage::Element(widest(it)))
}

fn widen(function: &mut Function) {
    let wide = function.types.iter().map(|ty| ty.map_storages(&widest_storage)).collect();
    let written = std::mem::replace(&mut function.types, wide);
    widen_block(&mut function.body, &written, &mut function.types);
}

fn widen_block(block: &mut Block, written: &[Type], types: &mut Vec<Type>) {
    for mut node in std::mem::take(&mut block.nodes) {
        node.op.blocks_mut().for_each(|inner| widen_block(inner, written, types));
        match &mut node.op {
            Op::Call { storages, .. } => storages.iter_mut().for_each(|storage| *storage = widest_storage(storage)),
            // The type that is loaded has to match the file. The value is widened as it is admitted.
            Op::Load { .. } => {
                let loaded = ValueId(types.len() as u32);
                types.push(written[node.outputs[0].0 as usize].clone());
                block.nodes.push(Node { outputs: vec![loaded], ..node.clone() });
                node = Node { op: Op::Retype, inputs: vec![loaded], ..node };
            }
            _ => {}
        }
        block.nodes.push(node);
    }
}
