//! `einsum`, as transposes, sums and matrix products.

mod equation;

use std::collections::BTreeMap;

use cg_ir::{BinaryOp, Primitive, Reduction, Subscript, ops};
use cg_source::Code;
use cg_types::{Dim, Extent, Shape};
use equation::{Equation, Term};

use super::domain::{self, Domain};
use super::onnx::{rank, stretch};
use super::rule::{self, Argument};
use super::{arrange, broadcast, convert, index, reduce, reshape};
use crate::context::{Context, Inferred, Operand, Value, counted};

/// As in NumPy.
const MOST_OPERANDS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    /// One of the entries of the shape that `...` stands for. A run is flattened, and so counts as one.
    Batch(usize),
    Letter(char),
}

/// A tensor with no run, and a label for each axis.
struct Labelled {
    tensor: Operand,
    labels: Vec<Label>,
}

pub(super) fn einsum(cx: &mut Context, written: &Value, operands: &[Value]) -> Inferred {
    let equation = read(cx, written, operands.len())?;
    let operands = if cx.dialect.infers_ranks() { with_ranks(cx, &equation, operands)? } else { operands.to_vec() };
    let operands = domain::all_tensors(cx, &operands, Domain::Number, None)?;
    let batch = batch_shape(cx, &equation, &operands)?;
    if equation.output.ellipsis.is_none() && !batch.is_scalar() {
        let message =
            format!("the operands of `einsum` have the sizes {batch} under `...`, but its result has no `...`");
        return cx.error_at(Code::BadArguments, written.span, message);
    }
    let sizes = letter_sizes(cx, &equation, &operands)?;
    let output = labels(&equation.output, 0..batch.0.len());
    let storage = operands[0].storage.clone();

    let mut pending = Vec::new();
    for (term, operand) in equation.inputs.iter().zip(&operands) {
        let operand = if cx.dialect.broadcasts_at_run_time() {
            stretched(cx, term, operand, &batch, &sizes)?
        } else {
            operand.clone()
        };
        pending.push(labelled(cx, term, &operand, &batch)?);
    }
    // A half type is rounded once, at the end, so where there is more than one step they all take place in `f32`.
    if pending.len() > 2 || (pending.len() == 2 && (0..2).any(|index| !unshared(&pending, index, &output).is_empty())) {
        for part in &mut pending {
            part.tensor = convert::to(cx, part.tensor.clone(), &storage.wide())?;
        }
    }
    for index in 0..pending.len() {
        let unshared = unshared(&pending, index, &output);
        pending[index].sum(cx, &unshared)?;
    }
    while let Some((first, second)) = next_pair(&pending, &output) {
        let (b, a) = (pending.remove(second), pending.remove(first));
        let product = contracted(cx, &a, &b, |label| is_needed(label, pending.iter(), &output))?;
        pending.insert(first, product);
    }

    let result = pending[0].arranged(cx, &output)?;
    let extent = |label: &Label| match label {
        Label::Batch(index) => batch.0[*index].clone(),
        Label::Letter(letter) => Extent::Dim(sizes[letter].clone()),
    };
    let result = reshape::to(cx, &result, Shape(output.iter().map(extent).collect()))?;
    Ok(convert::to(cx, result, &storage)?.value())
}

fn read(cx: &mut Context, written: &Value, operands: usize) -> Inferred<Equation> {
    let Some(text) = written.as_text() else {
        return Err(cx.expected("its equation written out, as in `\"ij,jk->ik\"`", written));
    };
    if operands > MOST_OPERANDS {
        let message = format!("{operands} operands are past the limit of {MOST_OPERANDS} for `einsum`");
        return cx.error(Code::LimitExceeded, message);
    }
    Equation::parse(text, operands).or_else(|fault| {
        cx.error_at(Code::BadArguments, written.span, format!("`einsum` cannot use this equation: {fault}"))
    })
}

/// For ONNX: each operand of unknown rank, in a type with the axes that its term names.
fn with_ranks(cx: &mut Context, equation: &Equation, operands: &[Value]) -> Inferred<Vec<Value>> {
    let with_rank = |(term, operand): (&Term, &Value)| match term.ellipsis {
        _ if !operand.shape().is_some_and(Shape::is_unranked) => Ok(operand.clone()),
        Some(front) => rank::with_ends(cx, operand, front as u64, (term.letters.len() - front) as u64),
        None => rank::of_rank(cx, operand, term.letters.len()),
    };
    equation.inputs.iter().zip(operands).map(with_rank).collect()
}

/// For ONNX, in which any size may be 1 and stretch: `operand` with the sizes that the operands have in common.
fn stretched(
    cx: &mut Context,
    term: &Term,
    operand: &Operand,
    batch: &Shape,
    sizes: &BTreeMap<char, Dim>,
) -> Inferred<Operand> {
    let full = |(label, own): (&Label, &Extent)| match label {
        Label::Batch(_) if broadcast::is_one(cx, own) => own.clone(),
        Label::Batch(index) => batch.0[*index].clone(),
        Label::Letter(letter) => Extent::Dim(sizes[letter].clone()),
    };
    let shape = Shape(own_labels(term, operand, batch).iter().zip(&operand.shape.0).map(full).collect());
    if shape == operand.shape {
        return Ok(operand.clone());
    }
    let inputs = vec![operand.ir, reshape::sizes_ir(cx, &shape)?];
    domain::apply(cx, Primitive::Broadcast, inputs, &operand.storage, shape)
}

/// The positions in `operand`'s shape that `...` stands for.
fn under_ellipsis(term: &Term, operand: &Operand) -> std::ops::Range<usize> {
    let start = term.ellipsis.unwrap_or(0);
    start..start + operand.shape.0.len() - term.letters.len()
}

/// Checks each operand's rank, and broadcasts what `...` stands for.
fn batch_shape(cx: &mut Context, equation: &Equation, operands: &[Operand]) -> Inferred<Shape> {
    let mut parts = Vec::new();
    // A run with no name cannot be lined up with the sizes of another operand.
    let is_alone =
        cx.dialect.infers_ranks() && equation.inputs.iter().filter(|term| term.ellipsis.is_some()).count() == 1;
    for (term, operand) in equation.inputs.iter().zip(operands) {
        let (rank, letters) = (operand.shape.0.len(), term.letters.len());
        let fits = if term.ellipsis.is_some() { rank >= letters } else { rank == letters };
        let covers = |(position, run): (usize, &cg_types::Var)| {
            (run.name.is_some() || is_alone) && under_ellipsis(term, operand).contains(&position)
        };
        if !fits || !operand.shape.run().is_none_or(covers) {
            let least = if term.ellipsis.is_some() { "at least " } else { "" };
            let (axes, letters) = (counted(letters, "axis", "axes"), String::from_iter(&term.letters));
            return Err(domain::wrong_rank(cx, operand, &format!("{least}{axes} for the indices `{letters}`")));
        }
        parts.push((operand, &operand.shape.0[under_ellipsis(term, operand)]));
    }
    broadcast::common(cx, &parts)
}

fn letter_sizes(cx: &mut Context, equation: &Equation, operands: &[Operand]) -> Inferred<BTreeMap<char, Dim>> {
    let mut seen: BTreeMap<char, (&Operand, Dim)> = BTreeMap::new();
    for (term, operand) in equation.inputs.iter().zip(operands) {
        let batch = under_ellipsis(term, operand);
        let positions = (0..operand.shape.0.len()).filter(|position| !batch.contains(position));
        for (index, (&letter, position)) in term.letters.iter().zip(positions).enumerate() {
            let size = operand.shape.size(position);
            let (owner, known) = seen.entry(letter).or_insert((operand, size.clone()));
            let message = format!("`einsum` has two sizes for the index `{letter}`: {{left}} and {{right}}");
            let may_stretch = cx.dialect.broadcasts_at_run_time() && !term.letters[..index].contains(&letter);
            let common = may_stretch.then(|| stretch::stretched_size(cx, known, size, &message)).flatten();
            *known = common.map_or_else(|| rule::same_size(cx, (owner, known), (operand, size), &message), Ok)?;
        }
    }
    Ok(seen.into_iter().map(|(letter, (_, size))| (letter, size)).collect())
}

fn labels(term: &Term, batch: std::ops::Range<usize>) -> Vec<Label> {
    let mut labels: Vec<Label> = term.letters.iter().copied().map(Label::Letter).collect();
    let at = term.ellipsis.unwrap_or(0);
    labels.splice(at..at, batch.map(Label::Batch));
    labels
}

fn own_labels(term: &Term, operand: &Operand, batch: &Shape) -> Vec<Label> {
    labels(term, batch.0.len() - under_ellipsis(term, operand).len()..batch.0.len())
}

/// `operand` with no run, no axis that only stretches, and no label twice.
fn labelled(cx: &mut Context, term: &Term, operand: &Operand, batch: &Shape) -> Inferred<Labelled> {
    let mut labels = own_labels(term, operand, batch);
    let flat = Shape::of(operand.shape.0.iter().map(|extent| Shape::new(vec![extent.clone()]).count()));
    let mut tensor = reshape::to(cx, operand, flat)?;
    let stretches = |position: &usize| match labels[*position] {
        Label::Batch(index) => {
            broadcast::is_one(cx, &tensor.shape.0[*position]) && !broadcast::is_one(cx, &batch.0[index])
        }
        Label::Letter(_) => false,
    };
    let stretched: Vec<usize> = (0..labels.len()).filter(stretches).collect();
    if !stretched.is_empty() {
        tensor = rule::index_at(cx, &tensor, &stretched, &0.into())?;
        labels = without(&labels, &stretched);
    }
    let mut part = Labelled { tensor, labels };
    while let Some(pair) = part.repeated() {
        part = part.diagonal(cx, pair)?;
    }
    Ok(part)
}

fn without<T: Clone>(all: &[T], positions: &[usize]) -> Vec<T> {
    all.iter().enumerate().filter(|(position, _)| !positions.contains(position)).map(|(_, it)| it.clone()).collect()
}

fn is_needed<'a>(label: &Label, mut others: impl Iterator<Item = &'a Labelled>, output: &[Label]) -> bool {
    output.contains(label) || others.any(|other| other.labels.contains(label))
}

/// The positions in one operand whose labels nothing else has.
fn unshared(all: &[Labelled], index: usize, output: &[Label]) -> Vec<usize> {
    let (labels, others) = (&all[index].labels, all[..index].iter().chain(&all[index + 1..]));
    (0..labels.len()).filter(|&position| !is_needed(&labels[position], others.clone(), output)).collect()
}

/// The two operands whose product has the fewest axes, preferring those that share a label, and then the first.
fn next_pair(all: &[Labelled], output: &[Label]) -> Option<(usize, usize)> {
    let pairs = (0..all.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.min_by_key(|&(first, second)| {
        let (a, b) = (&all[first].labels, &all[second].labels);
        let others = || all.iter().enumerate().filter(|(index, _)| ![first, second].contains(index)).map(|it| it.1);
        let merged = a.iter().chain(b.iter().filter(|label| !a.contains(label)));
        (!a.iter().any(|label| b.contains(label)), merged.filter(|label| is_needed(label, others(), output)).count())
    })
}

/// The product of two operands, summed over the shared labels that are not `needed` later.
fn contracted(cx: &mut Context, a: &Labelled, b: &Labelled, needed: impl Fn(&Label) -> bool) -> Inferred<Labelled> {
    let (shared, rows): (Vec<Label>, Vec<Label>) = a.labels.iter().partition(|label| b.labels.contains(label));
    let (batch, inner): (Vec<Label>, Vec<Label>) = shared.iter().partition(|label| needed(label));
    let columns: Vec<Label> = b.labels.iter().copied().filter(|label| !shared.contains(label)).collect();
    let (left, right) = (a.matrices(cx, &batch, &rows, &inner)?, b.matrices(cx, &batch, &inner, &columns)?);
    let op = if inner.is_empty() { Primitive::Binary(BinaryOp::Mul) } else { Primitive::MatMul };
    let product = rule::apply(cx, op, &Argument::tensors([&left, &right]), &left.storage)?;
    let shape = Shape([a.sizes(&batch).0, a.sizes(&rows).0, b.sizes(&columns).0].into_iter().flatten().collect());
    Ok(Labelled { tensor: reshape::to(cx, &product, shape)?, labels: [batch, rows, columns].concat() })
}

impl Labelled {
    fn positions(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn sizes(&self, labels: &[Label]) -> Shape {
        Shape(self.positions(labels).into_iter().map(|position| self.tensor.shape.0[position].clone()).collect())
    }

    fn arranged(&self, cx: &mut Context, order: &[Label]) -> Inferred<Operand> {
        arrange::permuted(cx, &self.tensor, self.positions(order))
    }

    /// As a batch of matrices, with the axes of `rows` merged into one and those of `columns` into another.
    fn matrices(&self, cx: &mut Context, batch: &[Label], rows: &[Label], columns: &[Label]) -> Inferred<Operand> {
        let arranged = self.arranged(cx, &[batch, rows, columns].concat())?;
        let mut shape = self.sizes(batch);
        shape.0.extend([rows, columns].map(|labels| Extent::Dim(self.sizes(labels).count())));
        reshape::to(cx, &arranged, shape)
    }

    fn sum(&mut self, cx: &mut Context, positions: &[usize]) -> Inferred<()> {
        if !positions.is_empty() {
            self.tensor = reduce::over(cx, Reduction::Sum, &self.tensor, Some(positions), false)?;
            self.labels = without(&self.labels, positions);
        }
        Ok(())
    }

    /// Two positions that have one label.
    fn repeated(&self) -> Option<[usize; 2]> {
        (0..self.labels.len()).find_map(|second| {
            Some([self.labels[..second].iter().position(|label| *label == self.labels[second])?, second])
        })
    }

    /// The diagonal of the two axes in `pair`, as the first axis.
    fn diagonal(&self, cx: &mut Context, pair: [usize; 2]) -> Inferred<Labelled> {
        let order = [&pair[..], &without(&Vec::from_iter(0..self.labels.len()), &pair)].concat();
        let labels = order[1..].iter().map(|&position| self.labels[position]).collect();
        let front = arrange::permuted(cx, &self.tensor, order)?;
        let along = index::iota(cx, front.shape.size(0))?;
        let pick = Primitive::Index(ops::Index(vec![Subscript::Positions; 2]));
        let tensor = rule::apply(cx, pick, &Argument::tensors([&front, &along, &along]), &front.storage)?;
        Ok(Labelled { tensor, labels })
    }
}
