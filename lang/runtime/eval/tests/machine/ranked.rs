//! The ranked core is IR like any other, so the machine can run it. That holds each decomposition against its kernel.

use std::sync::Arc;

use cg_eval::{Silent, Value as Held};
use cg_ir::{Global, Op, Primitive, Program};
use cg_kernels::Context;
use cg_source::Span;
use cg_tensor::Tensor;
use cg_transform::flatten::{Source, Value, flatten};
use cg_transform::net::{Layout, Net, Target, Wire, fixed};
use cg_types::{DType, Dim};

use crate::support::Script;

/// Has only the primitives that cannot be decomposed.
struct Simplest;

impl Target for Simplest {
    fn lower(&self, net: &Net, primitive: &Primitive, inputs: &[Wire], dtype: DType, shape: Vec<Dim>) -> Option<Wire> {
        let kept = || net.node(Op::Primitive(primitive.clone()), inputs, vec![Layout::tensor(dtype, shape.clone())])[0];
        Some(net.decomposed(primitive, inputs, dtype, shape.clone()).unwrap_or_else(kept))
    }
}

fn evaluate(primitive: &Primitive, inputs: Vec<Tensor>, dtype: DType) -> Option<Tensor> {
    cg_kernels::run(&Context::new(1), primitive, inputs.into_iter().collect(), dtype).ok()
}

const CASES: [&str; 8] = [
    "let slope = grad(sum(prod(x, axis = [0, 2])), x); grad(sum(slope * slope), x)",
    "var y = x; y[ids] = x[:1] * x[ids]; grad(sum(y * y), x)",
    "grad(sum(sin(x * x[0, :, :1] + mean(x, axis = 1, keepdims = true))), x)",
    "grad(sum(sin(x @ x[0, 0]) @ x[1] + x[0, 1, :3] @ x), x)",
    "grad(sum(where(x[:, :, :1] > 0, sqrt(x[:, :, :1]) @ x[0, :1], 0)), x)[x[:, :, 0] > 0]",
    "grad(sum(exp(pad(x, [1, 0, 2], [0, 1, 1]))), x)",
    "stack([normal([5], seed = ids[0], dtype = f64), uniform([5], seed = ids[1], dtype = f64)], axis = -1)",
    "var h = [x; 2]; for i in range(ids[0]) { h[i % 2] = sin(h[0]) * h[1] }; grad(sum(h[0]), x)",
];

#[test]
fn a_core_gives_what_its_function_does() {
    for body in CASES {
        let mut script = Script::new(&format!(
            "graph f(x: f64[2, 3, 4], ids: i64[3]) {{ {body} }}
             let (x, ids) = (normal([2, 3, 4], seed = 1, dtype = f64), [1, 0, 1] as i64[3])
             let y = f(x, ids)"
        ));
        (0..2).for_each(|position| script.run_statement(position).unwrap());
        let (program, machine) = (script.workspace.analysis(), &mut script.machine);
        let (statement, net) =
            (program.statements(script.file)[1], Net::new(Simplest, evaluate, true, Span::default()));
        let function = cg_transform::specialise(&program.function(statement).unwrap(), program).unwrap();
        let results = flatten(&net, &function, Vec::new(), &[], &mut |source, _| {
            let Source::Global(global) = source else { return None };
            let tensor = machine.global(global)?.as_tensor()?;
            Some(Value::Tensor(net.input("", tensor.dtype(), fixed(tensor.shape()), Some(tensor.clone()))))
        });
        let (core, refusals) = net.finish(&results[0].wires());
        assert!(refusals.is_empty(), "{body}: {refusals:?}");
        core.function.body.walk(&mut |node| {
            use Primitive::{Adjoint, Cofactors, LastPicks, OrZero, Random, SumTo};
            let is_left = matches!(
                node.op,
                Op::Primitive(Adjoint(_) | Cofactors(_) | LastPicks(_) | OrZero(_) | Random(_) | SumTo)
            );
            assert!(!is_left, "{body}: {:?}", node.op);
        });

        let expected = machine.global(Global { statement, index: 0 }).unwrap().as_tensor().unwrap().clone();
        let arguments = core.parameters.into_iter().map(|it| Held::Tensor(it.value.unwrap())).collect();
        let found = machine.call(program, &Arc::new(core.function), arguments, &mut Silent::default()).unwrap();
        let found = found.as_tensor().unwrap();
        let is_close = |(a, b): (f64, f64)| (a - b).abs() <= 1e-9 * (1.0 + b.abs());
        assert_eq!(found.shape(), expected.shape(), "{body}");
        assert!(found.to_vec().into_iter().zip(expected.to_vec()).all(is_close), "{body}");
    }
}
