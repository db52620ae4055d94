//! Shape rules. A rule states obligations on sizes, and a [`Solver`] decides what becomes of each: the checker proves it
//! or reports it, the optimiser accepts only what is evident, and an export takes it on trust.

use std::fmt;

use cg_source::{Code, limits};
use cg_types::{Condition, DType, Dim, Extent, Relation, Shape};

/// What is known of one input of a node.
#[derive(Clone, Default)]
pub struct Input {
    /// For a list of tensors, the shape of each.
    pub shape: Shape,
    /// How many tensors there are, if it is a list.
    pub length: Option<Dim>,
    /// The elements of an `i64` scalar or vector.
    pub contents: Option<Shape>,
    pub dtype: Option<DType>,
    /// The number that fills it, if it is such a constant.
    pub number: Option<f64>,
}

impl From<Shape> for Input {
    fn from(shape: Shape) -> Input {
        Input { shape, ..Input::default() }
    }
}

impl Input {
    /// The elements of a vector of sizes, with wildcards if they are not known.
    pub fn sizes(&self) -> Shape {
        self.contents.clone().unwrap_or_else(|| match self.shape.count().as_constant() {
            Some(rank) if rank <= limits::RANK as i64 => Shape::of((0..rank).map(|_| Dim::wildcard())),
            _ => Shape::new(vec![Extent::wildcard()]),
        })
    }

    /// The value of an integer scalar, or a wildcard.
    pub fn size(&self) -> Dim {
        self.contents.as_ref().map_or_else(Dim::wildcard, Shape::count)
    }

    pub fn integer(&self) -> Option<i64> {
        self.size().as_constant()
    }
}

/// The inputs do not fit. The solver has the details.
pub struct Misfit;

pub type Fit<T> = Result<T, Misfit>;

/// A size, and the position of the input that it belongs to.
pub type Size<'a> = (usize, &'a Dim);

/// The error if an obligation fails. It is formatted only if needed. In it, `{op}` stands for the operation as the user
/// wrote it, and `{left}` and `{right}` for the obligation's two sides.
pub type Message<'a> = fmt::Arguments<'a>;

/// Why inputs cannot fit, whatever their sizes.
#[derive(Clone, Copy)]
pub enum Flaw<'a> {
    /// This input has the wrong rank. The message says what it should be, as in "a matrix".
    Rank(usize),
    /// The ranks of these inputs do not go together.
    Ranks(&'a [usize]),
    /// A run in one of these inputs would have to broadcast against something else.
    Run(&'a [usize]),
}

pub trait Solver {
    fn is_one(&self, size: &Dim) -> bool {
        size.as_constant() == Some(1)
    }

    fn simplify(&self, size: Dim) -> Dim {
        size
    }

    /// Two sizes must be equal. Gives the better known of them.
    fn equate(&mut self, left: Size, right: Size, message: Message) -> Fit<Dim>;

    /// Two sizes must broadcast together, and neither is known to be 1. Gives the result.
    fn broadcast(&mut self, left: Size, right: Size, message: Message) -> Fit<Dim>;

    /// A size that is not known to be 1 must broadcast to `target`, which may be a size of the input `owner`.
    fn stretch(&mut self, size: Size, target: &Dim, owner: Option<usize>, message: Message) -> Fit<()>;

    /// An error shows where each of `cited` comes from.
    fn require(&mut self, condition: Condition, code: Code, cited: &[Size], message: Message) -> Fit<()>;

    fn reject(&mut self, flaw: Flaw, message: Message) -> Misfit;
}

/// The position in the first input's shape that `axis` addresses.
pub fn position(x: &Shape, axis: i64, solver: &mut dyn Solver) -> Fit<usize> {
    x.position(axis).ok_or_else(|| solver.reject(Flaw::Rank(0), format_args!("a tensor with an axis {axis}")))
}

/// The positions that `axes` address, in order. `None` stands for all of them.
pub fn positions(x: &Shape, axes: Option<&[i64]>) -> Option<Vec<usize>> {
    let Some(axes) = axes else { return Some((0..x.0.len()).collect()) };
    let mut positions: Vec<usize> = axes.iter().map(|&axis| x.position(axis)).collect::<Option<_>>()?;
    positions.sort_unstable();
    Some(positions)
}

pub fn at_least(size: &Dim, least: i64, what: &str, solver: &mut dyn Solver) -> Fit<()> {
    let message = format_args!("`{{op}}` needs {what} to be at least {least}, found {{left}}");
    solver.require(Condition::new(size.clone(), Relation::Ge, least.into()), Code::InvalidDim, &[], message)
}

/// The shape that all the inputs broadcast to.
pub fn elementwise(inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
    if let [first, rest @ ..] = inputs
        && rest.iter().all(|other| other.shape == first.shape || other.shape.is_scalar())
    {
        return Ok(first.shape.clone());
    }
    broadcast(inputs, &Vec::from_iter(inputs.iter().map(|input| &input.shape.0[..]).enumerate()), solver)
}

/// NumPy's broadcasting, of some of the extents of some inputs. A run broadcasts only against itself, or nothing.
pub fn broadcast(inputs: &[Input], parts: &[(usize, &[Extent])], solver: &mut dyn Solver) -> Fit<Shape> {
    let rank = parts.iter().map(|(_, extents)| extents.len()).max().unwrap_or(0);
    let mut reversed = Vec::with_capacity(rank);
    'axes: for depth in 0..rank {
        let mut column = parts.iter().filter_map(|(input, extents)| Some((*input, extents.iter().nth_back(depth)?)));
        let Some((mut a, mut extent)) = column.next().map(|(input, extent)| (input, extent.clone())) else { break };
        for (b, other) in column {
            let (left, right) = (&inputs[a].shape, &inputs[b].shape);
            let refusal = format_args!("`{{op}}` cannot broadcast {left} against {right}");
            match (&extent, other) {
                _ if extent == *other => {}
                (Extent::Dim(_), Extent::Dim(q)) if solver.is_one(q) => {}
                (Extent::Dim(p), Extent::Dim(_)) if solver.is_one(p) => (a, extent) = (b, other.clone()),
                (Extent::Dim(p), Extent::Dim(q)) => {
                    let message = format_args!("{refusal}: {{left}} is not {{right}}");
                    extent = Extent::Dim(solver.broadcast((a, p), (b, q), message)?);
                }
                // From here to the front, only the kernel can line the sizes up.
                _ if extent.is_unranked() || other.is_unranked() => {
                    reversed.push(Extent::wildcard());
                    break 'axes;
                }
                _ => {
                    let message = format_args!("{refusal}: `{extent}` would have to line up with `{other}`");
                    return Err(solver.reject(Flaw::Run(&[a, b]), message));
                }
            }
        }
        reversed.push(extent);
    }
    Ok(Shape(reversed.into_iter().rev().collect()))
}

/// The input `x` must broadcast to `target`, whose sizes may be those of the input `owner`.
pub fn stretch(inputs: &[Input], x: usize, target: &Shape, owner: Option<usize>, solver: &mut dyn Solver) -> Fit<()> {
    let shape = &inputs[x].shape;
    let refusal = format_args!("`{{op}}` cannot broadcast {shape} to {target}");
    let mut wanted = target.0.iter().rev();
    for extent in shape.0.iter().rev() {
        match (extent, wanted.next()) {
            (_, Some(other)) if extent == other => {}
            (_, other) if extent.is_unranked() || other.is_some_and(Extent::is_unranked) => break,
            (Extent::Dim(p), Some(Extent::Dim(q))) if solver.is_one(p) || *q == Dim::wildcard() => {}
            (Extent::Dim(p), Some(Extent::Dim(q))) => {
                solver.stretch((x, p), q, owner, format_args!("{refusal}: {{left}} is not {{right}}"))?;
            }
            (_, Some(other)) => {
                let message = format_args!("{refusal}: `{extent}` would have to line up with `{other}`");
                return Err(solver.reject(Flaw::Run(&[x]), message));
            }
            (_, None) => return Err(solver.reject(Flaw::Ranks(&[x]), format_args!("{refusal}, which has fewer axes"))),
        }
    }
    Ok(())
}

/// The shape that all the inputs must have, but for the size at `except`, which is the first input's.
pub fn common(inputs: &[Input], except: Option<usize>, solver: &mut dyn Solver) -> Fit<Shape> {
    let what = if except.is_some() { "the other sizes to agree" } else { "equal shapes" };
    let (first, mut shape) = (&inputs[0].shape, inputs[0].shape.clone());
    for (index, Input { shape: other, .. }) in inputs.iter().enumerate().skip(1) {
        let found = format_args!("`{{op}}` needs {what}, found {first} and {other}");
        if first.0.len() != other.0.len() || first.run() != other.run() {
            let differ = if first.run().or(other.run()).is_some() { "may differ" } else { "differ" };
            return Err(solver.reject(Flaw::Ranks(&[0, index]), format_args!("{found}, whose ranks {differ}")));
        }
        for (position, pair) in shape.0.iter_mut().zip(&other.0).enumerate() {
            if let ((Extent::Dim(p), Extent::Dim(q)), false) = (pair, except == Some(position)) {
                *p = solver.equate((0, p), (index, q), format_args!("{found}: {{left}} is not {{right}}"))?;
            }
        }
    }
    Ok(shape)
}
