//! Prints a core as the function `main`. Operations are in MLIR's generic form, which no version has changed.

mod control;
mod failure;
mod lists;

use std::sync::Arc;

use cg_check::Analysis;
use cg_ir::{Attribute, Block, Composite, Constant, Node, Op, ValueId, with_stack};
use cg_source::{Name, Span};
use cg_transform::net::{Core, Parameter};
use cg_types::DType;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Module;
use super::capacity::{self, Capacities};
use super::lower::{APPEND, LIST, REGION, REPLACE};
use super::text::{Tensor, dense, joined, quoted};

/// A constant with more elements is an argument.
const INLINE_ELEMENTS: usize = 1024;

/// A value in the text.
#[derive(Clone)]
struct Operand {
    name: String,
    ty: Tensor,
}

struct Printer<'a> {
    analysis: &'a Analysis,
    core: &'a Core,
    capacities: Capacities,
    parameters: FxHashMap<ValueId, &'a Parameter>,
    /// For each open region, its values. A constant is printed in each region that is the first to use it.
    scopes: Vec<FxHashMap<ValueId, Operand>>,
    messages: FxHashMap<ValueId, Name>,
    names: usize,
    text: String,
    /// That of the node being printed.
    location: String,
    /// For each source, by its address, where its lines start.
    lines: FxHashMap<usize, Vec<usize>>,
    weights: Vec<(String, cg_tensor::Tensor, Operand)>,
    checks: Vec<(String, Span)>,
    /// The number of the first check that has failed so far, or 0. `None` before the first check.
    failure: Option<Operand>,
}

/// `outputs` names the core's results. With `gives_failure`, one more result says which check failed.
pub fn module(analysis: &Analysis, core: &Core, outputs: &[String], declared: Span, gives_failure: bool) -> Module {
    let body = &core.function.body;
    let mut printer = Printer {
        analysis,
        core,
        capacities: capacity::of(core),
        parameters: body.parameters.iter().copied().zip(&core.parameters).collect(),
        scopes: vec![FxHashMap::default()],
        messages: FxHashMap::default(),
        names: 0,
        text: String::new(),
        location: String::new(),
        lines: FxHashMap::default(),
        weights: Vec::new(),
        checks: Vec::new(),
        failure: None,
    };
    let inputs = body.parameters.iter().zip(&core.parameters).filter(|(_, parameter)| parameter.is_input);
    let inputs =
        Vec::from_iter(inputs.map(|(&value, it)| (it.name.clone().unwrap_or_default(), printer.define(value))));
    printer.move_to(declared);
    printer.nodes(body);
    let mut results = printer.operands(&body.results);
    results = results.into_iter().map(|result| printer.spoiled(result)).collect();
    results.extend(gives_failure.then(|| printer.failure()));
    printer.end_with("func.return", &results);

    let mut taken = FxHashSet::default();
    for (name, ..) in &mut printer.weights {
        let numbered = (2..).map(|number| format!("{name}#{number}"));
        *name = [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|it| taken.insert(it.clone()))
            .expect("numbers do not run out");
    }
    let named = |text: String, name: &str| format!("\n    {text} {{cg.name = {}}}", quoted(name));
    let arguments =
        printer.weights.iter().map(|(name, _, it)| (name, it)).chain(inputs.iter().map(|(name, it)| (name, it)));
    let arguments =
        Vec::from_iter(arguments.map(|(name, it)| named(format!("{}: {}", it.name, it.ty), name))).join(",");
    let names = outputs.iter().map(String::as_str).chain(["failed check"]);
    let results = Vec::from_iter(results.iter().zip(names).map(|(it, name)| named(it.ty.to_string(), name))).join(",");
    let (text, location) = (printer.text, printer.location);
    Module {
        function: format!("  func.func public @main({arguments}\n  ) -> ({results}\n  ) {{\n{text}  }} {location}\n"),
        weights: printer.weights.into_iter().map(|(name, tensor, _)| (name, tensor)).collect(),
        checks: printer.checks,
        loose: super::first_loose(core),
    }
}

impl Printer<'_> {
    fn move_to(&mut self, span: Span) {
        let at = self.analysis.locate(span);
        let starts = (self.lines.entry(Arc::as_ptr(&at.source).addr())).or_insert_with(|| {
            [0].into_iter().chain(at.source.text.match_indices('\n').map(|(it, _)| it + 1)).collect()
        });
        let line = starts.partition_point(|&start| start <= at.range.start);
        let file = at.source.path.file_name().unwrap_or_default().to_string_lossy();
        self.location = format!("loc({}:{line}:{})", quoted(&file), at.range.start - starts[line - 1] + 1);
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(self.scopes.len() + 1));
    }

    fn fresh(&mut self, ty: Tensor) -> Operand {
        self.names += 1;
        Operand { name: format!("%{}", self.names - 1), ty }
    }

    fn type_of(&self, value: ValueId) -> Tensor {
        Tensor::of(&self.core.function, value, &self.capacities).expect("the core is ranked")
    }

    fn bind(&mut self, value: ValueId, operand: Operand) {
        self.scopes.last_mut().expect("the function's own stays open").insert(value, operand);
    }

    fn define(&mut self, value: ValueId) -> Operand {
        let operand = self.fresh(self.type_of(value));
        self.bind(value, operand.clone());
        operand
    }

    fn operand(&mut self, value: ValueId) -> Operand {
        if let Some(known) = self.scopes.iter().rev().find_map(|scope| scope.get(&value)) {
            return known.clone();
        }
        let Parameter { name, value: Some(tensor), .. } = self.parameters[&value] else {
            unreachable!("it is a constant")
        };
        if tensor.len() <= INLINE_ELEMENTS {
            let constant = self.constant(tensor);
            self.bind(value, constant.clone());
            return constant;
        }
        let (name, argument) = (name.clone().filter(|name| !name.is_empty()), self.fresh(self.type_of(value)));
        self.weights.push((name.unwrap_or_else(|| "constant".to_owned()), tensor.clone(), argument.clone()));
        self.scopes[0].insert(value, argument.clone());
        argument
    }

    fn operands(&mut self, values: &[ValueId]) -> Vec<Operand> {
        values.iter().map(|&value| self.operand(value)).collect()
    }

    fn constant(&mut self, tensor: &cg_tensor::Tensor) -> Operand {
        let sizes = tensor.shape().iter().map(|&size| Some(size as i64)).collect();
        let result = self.fresh(Tensor { dtype: tensor.dtype(), sizes });
        self.line(&format!("{} = stablehlo.constant {} : {} {}", result.name, dense(tensor), result.ty, self.location));
        result
    }

    fn number(&mut self, dtype: DType, value: i128) -> Operand {
        self.constant(&cg_tensor::Tensor::from_number(dtype, cg_tensor::Number::Int(value)))
    }

    /// Prints an operation. `regions` prints what stands between its operands and its attributes.
    fn operation(
        &mut self,
        (op, attributes): (&str, &str),
        operands: &[Operand],
        types: Vec<Tensor>,
        regions: &mut [&mut dyn FnMut(&mut Self)],
    ) -> Vec<Operand> {
        let results = Vec::from_iter(types.into_iter().map(|ty| self.fresh(ty)));
        let (names, types) = (
            |all: &[Operand]| joined(all.iter().map(|it| &it.name)),
            |all: &[Operand]| joined(all.iter().map(|it| &it.ty)),
        );
        let head = format!("{} = \"stablehlo.{op}\"({})", names(&results), names(operands));
        let attributes = if attributes.is_empty() { String::new() } else { format!(" {{{attributes}}}") };
        let tail = format!("{attributes} : ({}) -> ({}) {}", types(operands), types(&results), self.location);
        if regions.is_empty() {
            self.line(&(head + &tail));
            return results;
        }
        for (position, region) in regions.iter_mut().enumerate() {
            self.line(&if position == 0 { format!("{head} ({{") } else { "}, {".to_owned() });
            self.scopes.push(FxHashMap::default());
            region(self);
            self.scopes.pop();
        }
        self.line(&format!("}}){tail}"));
        results
    }

    fn step(&mut self, op: &str, attributes: &str, operands: &[Operand], ty: Tensor) -> Operand {
        self.operation((op, attributes), operands, vec![ty], &mut []).remove(0)
    }

    fn end_with(&mut self, terminator: &str, results: &[Operand]) {
        let (names, types) = (joined(results.iter().map(|it| &it.name)), joined(results.iter().map(|it| &it.ty)));
        self.line(&format!("\"{terminator}\"({names}) : ({types}) -> () {}", self.location));
    }

    /// Prints a region that is given as text.
    fn region(&mut self, text: &str) {
        for line in text.lines() {
            self.line(&if line.starts_with('^') { line.to_owned() } else { format!("{line} {}", self.location) });
        }
    }

    fn nodes(&mut self, block: &Block) {
        let outer = self.location.clone();
        for node in &block.nodes {
            self.move_to(node.span);
            with_stack(|| self.node(node));
        }
        self.location = outer;
    }

    fn node(&mut self, node: &Node) {
        let results = match &node.op {
            Op::Constant(Constant::Text(text)) => return drop(self.messages.insert(node.outputs[0], text.clone())),
            Op::Constant(_) => return,
            Op::Effect(_) => return self.check(node),
            Op::If { then, otherwise } => self.branch(node, [then, otherwise]),
            Op::For { body } | Op::While { body, .. } => self.repeat(node, body),
            Op::Composite { composite, .. } if [LIST, APPEND, REPLACE].contains(&&*composite.name) => {
                vec![self.list(node, &composite.name)]
            }
            Op::Composite { composite, .. } => self.composite(node, composite),
            op => unreachable!("{op:?} is not in the core, or has been lowered"),
        };
        node.outputs.iter().zip(results).for_each(|(&output, result)| self.bind(output, result));
    }

    /// Under `@nofold`, a barrier on each side keeps a compiler from seeing what it takes, and from merging it.
    fn composite(&mut self, node: &Node, composite: &Composite) -> Vec<Operand> {
        let barrier = |this: &mut Self, it: &mut Operand| {
            *it = this.step("optimization_barrier", "", std::slice::from_ref(it), it.ty.clone())
        };
        let mut operands = self.operands(&node.inputs);
        // The other operands of a dynamic operation are sizes, which a compiler has to see.
        let data = if composite.name.contains("dynamic") { 1 } else { operands.len() };
        operands.iter_mut().take(data).filter(|_| node.nofold).for_each(|it| barrier(self, it));
        let texts = composite.attributes.iter().filter_map(|(key, value)| match value {
            Attribute::Texts(texts) => Some((key.as_str(), texts[0].as_str())),
            _ => None,
        });
        let (region, attributes): (Vec<_>, Vec<_>) = texts.partition(|(key, _)| *key == REGION);
        let attributes = joined(attributes.iter().map(|(key, value)| format!("{key} = {value}")));
        let types = node.outputs.iter().map(|&output| self.type_of(output)).collect();
        let regions: &mut [&mut dyn FnMut(&mut Self)] = &mut [&mut |this| this.region(region[0].1)];
        let mut results =
            self.operation((&composite.name, &attributes), &operands, types, &mut regions[..region.len()]);
        results.iter_mut().filter(|_| node.nofold).for_each(|it| barrier(self, it));
        results
    }

    /// The same value, with more or fewer of its sizes in its type. Regions need exactly the types that they declare.
    fn retyped(&mut self, value: Operand, ty: &Tensor) -> Operand {
        if value.ty == *ty { value } else { self.step("convert", "", &[value], ty.clone()) }
    }
}
