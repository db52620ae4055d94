//! NumPy's indexing. (x, the subscripts' inputs…)

use super::AddAt;
use crate::rules::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Index(pub Vec<Subscript>);

/// A position outside its axis is an error, never clamped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Subscript {
    /// Drops the axis. A negative position is an error: the solver has already counted from the end. (`i64` position)
    At,
    /// The whole axis.
    Whole,
    /// `count` elements, from `start`, `step` apart; with no elements, `start` is ignored. (start, count, step)
    Slice,
    /// `none`.
    NewAxis,
    /// `...`; implied at the end where it is absent.
    Rest,
    /// A tensor of any integer type, in which negative positions count from the end. (positions)
    Positions,
    /// A `bool` tensor over as many axes as it has. (mask)
    Mask,
}

impl Subscript {
    /// Beside a tensor of positions, NumPy counts a single position as one too.
    pub fn is_pick(self) -> bool {
        matches!(self, Subscript::At | Subscript::Positions | Subscript::Mask)
    }

    /// The subscripts that apply this one to an axis.
    pub fn along(self, axis: i64) -> Vec<Subscript> {
        let whole = |count: i64| vec![Subscript::Whole; count as usize];
        match axis {
            0.. => [whole(axis), vec![self]].concat(),
            _ => [vec![Subscript::Rest, self], whole(-axis - 1)].concat(),
        }
    }

    fn input_count(self) -> usize {
        match self {
            Subscript::Whole | Subscript::NewAxis | Subscript::Rest => 0,
            Subscript::At | Subscript::Positions | Subscript::Mask => 1,
            Subscript::Slice => 3,
        }
    }
}

impl Operation for Index {
    fn name(&self) -> String {
        "index".into()
    }

    fn print(&self, inputs: &[String]) -> String {
        format!("{}[{}]", inputs[0], print(&self.0, &inputs[1..]))
    }

    fn shape(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
        part(&self.0, inputs, 1, solver)
    }

    fn fold(&self, fold: &Fold) -> Option<Vec<Entry>> {
        Some(fold.input(0)?.picked(&addressed(&self.0, fold, 1)?))
    }

    fn effects(&self, site: &Site) -> Effects {
        let cuts = cuts(&self.0, site.inputs, 1);
        Effects::none_if(cuts.is_some_and(|cuts| cuts.iter().all(|cut| cut.is_inside(site.inputs))))
    }

    fn pull_back(&self, back: &mut Pullback) {
        let (x, cotangent, arguments) = (back.inputs[0], back.cotangent, &back.inputs[1..]);
        back.amend(x, |build, total| {
            build.like(Primitive::AddAt(AddAt(self.0.clone())), [&[total, cotangent], arguments].concat(), total)
        });
    }

    fn batch(&self, batch: &mut Batch) -> Option<Batched> {
        let (x, subscripts) = (batch.inputs[0], &self.0[..]);
        let is_one_pick = subscripts.iter().filter(|it| it.is_pick()).count() == 1;
        match subscripts {
            _ if let Some(subscripts) = batched(subscripts, &batch.inputs[1..]) => {
                batch.give(Primitive::Index(Index(subscripts)), batch.values())
            }
            // Each example takes its own row, so this is a view.
            [Subscript::At, rest @ ..]
                if !x.varies
                    && batch.inputs[1].value == batch.indices
                    && let Some(rest) = batched(rest, &batch.inputs[2..])
                    && (is_one_pick || !rest.contains(&Subscript::Positions) && !rest.contains(&Subscript::Mask)) =>
            {
                let zero = batch.build.integer(0);
                let rows = batch.build.slice(x.value, 0, zero, batch.size);
                batch.give(Primitive::Index(Index(rest)), [&[rows], &batch.values()[2..]].concat())
            }
            [Subscript::Positions, ..] if !x.varies && is_one_pick && batch.shares_from(2) => {
                batch.give(Primitive::Index(self.clone()), batch.values())
            }
            _ => has_fixed_shape(subscripts, &batch.inputs[1..]).then_some(Batched::OneByOne),
        }
    }

    fn only_moves(&self) -> bool {
        true
    }
}

/// The subscripts that address the same part of each example in a batch, if there are any.
fn batched(subscripts: &[Subscript], inputs: &[Operand]) -> Option<Vec<Subscript>> {
    // What tensors pick out would go before the batch's axis, unless the picks stand together.
    let has_tensor = subscripts.iter().any(|it| matches!(it, Subscript::Positions | Subscript::Mask));
    let groups = subscripts.chunk_by(|a, b| a.is_pick() == b.is_pick()).filter(|group| group[0].is_pick()).count();
    let is_shared = inputs.iter().all(|input| !input.varies);
    (is_shared && (!has_tensor || groups == 1)).then(|| [&[Subscript::Whole], subscripts].concat())
}

/// Whether the part that they address has one shape for all the examples.
pub(super) fn has_fixed_shape(subscripts: &[Subscript], mut inputs: &[Operand]) -> bool {
    subscripts.iter().all(|subscript| match (subscript, inputs.split_off(..subscript.input_count())) {
        (Subscript::Slice, Some([_, count, _])) => !count.varies,
        (Subscript::Mask, Some([mask])) => !mask.varies,
        _ => true,
    })
}

/// The batching rule of a primitive that writes its second input to a part of its first.
pub(super) fn batch_write(
    subscripts: &[Subscript],
    write: fn(Vec<Subscript>) -> Primitive,
    batch: &mut Batch,
) -> Option<Batched> {
    let Some(each) = batched(subscripts, &batch.inputs[2..]) else { return Some(Batched::OneByOne) };
    let vague = |input: &Operand| Some(Input::from(Shape::of(vec![Dim::wildcard(); input.rank?])));
    let inputs = batch.inputs.iter().map(vague).collect::<Option<Vec<_>>>()?;
    let rank = part(subscripts, &inputs, 2, &mut Evident::default()).ok()?.rank()?;
    let operands = [batch.stretched(0), batch.aligned(1, rank)?];
    batch.give(write(each), [&operands, &batch.values()[2..]].concat())
}

/// One subscript, with the position of its first input and the extents of `x` that it addresses.
struct Cut<'a> {
    subscript: Subscript,
    input: usize,
    extents: &'a [Extent],
}

/// `None` if the subscripts address axes that the first input may not have. Their own inputs start at `input`.
fn cuts<'a>(subscripts: &[Subscript], inputs: &'a [Input], mut input: usize) -> Option<Vec<Cut<'a>>> {
    let implied = (!subscripts.contains(&Subscript::Rest)).then_some(&Subscript::Rest);
    let measure = |&subscript: &Subscript| {
        let first = input;
        input += subscript.input_count();
        let width = match subscript {
            Subscript::NewAxis | Subscript::Rest => 0,
            Subscript::Mask => inputs[first].shape.0.len(),
            Subscript::At | Subscript::Whole | Subscript::Slice | Subscript::Positions => 1,
        };
        (subscript, first, width)
    };
    let measured: Vec<_> = subscripts.iter().chain(implied).map(measure).collect();
    let mut remaining = &inputs[0].shape.0[..];
    let rest = remaining.len().checked_sub(measured.iter().map(|(.., width)| width).sum())?;
    let cut = |(subscript, input, width)| {
        let extents = remaining.split_off(..if subscript == Subscript::Rest { rest } else { width })?;
        let may_take_a_run = matches!(subscript, Subscript::Rest | Subscript::Mask);
        (may_take_a_run || extents.iter().all(|it| it.as_dim().is_some())).then_some(Cut { subscript, input, extents })
    };
    measured.into_iter().map(cut).collect()
}

impl Cut<'_> {
    /// Whether constants show that each position lies within its axis.
    fn is_inside(&self, inputs: &[Input]) -> bool {
        let number = |offset: usize| inputs[self.input + offset].integer();
        let holds = |at: Option<i64>| {
            let size = self.extents[0].as_dim().and_then(Dim::as_constant);
            at.zip(size).is_some_and(|(at, size)| (0..size).contains(&at))
        };
        let last = || number(0)?.checked_add(number(2)?.checked_mul(number(1).filter(|&count| count > 0)? - 1)?);
        match self.subscript {
            Subscript::Whole | Subscript::NewAxis | Subscript::Rest => true,
            Subscript::At => holds(number(0)),
            Subscript::Slice => holds(number(0)) && holds(last()),
            Subscript::Positions | Subscript::Mask => false,
        }
    }

    fn require_mask(&self, inputs: &[Input], solver: &mut dyn Solver) -> Fit<()> {
        let (x, mask, axes) = (&inputs[0].shape, &inputs[self.input].shape, Shape::new(self.extents.to_vec()));
        let message = format_args!("a mask of shape {mask} does not fit the axes {axes} of {x}");
        for pair in mask.0.iter().zip(self.extents) {
            match pair {
                (Extent::Dim(own), Extent::Dim(size)) => {
                    solver.equate(
                        (self.input, own),
                        (0, size),
                        format_args!("{message}: {{left}} is not {{right}}"),
                    )?;
                }
                (own, run) if own == run => {}
                _ => return Err(solver.reject(Flaw::Ranks(&[0, self.input]), message)),
            }
        }
        Ok(())
    }
}

/// The shape of the part of the first input that subscripts address. Their own inputs start at `first`.
pub(super) fn part(subscripts: &[Subscript], inputs: &[Input], first: usize, solver: &mut dyn Solver) -> Fit<Shape> {
    let cuts = cuts(subscripts, inputs, first)
        .ok_or_else(|| solver.reject(Flaw::Rank(0), format_args!("a tensor with an axis for each subscript")))?;
    // For each pick, which subscript it is and where in the result it stands.
    let (mut extents, mut picks) = (Vec::new(), Vec::new());
    for (index, cut) in cuts.iter().enumerate() {
        match cut.subscript {
            Subscript::Whole | Subscript::Rest => extents.extend_from_slice(cut.extents),
            Subscript::NewAxis => extents.push(Extent::Dim(1.into())),
            Subscript::Slice => extents.push(Extent::Dim(inputs[cut.input + 1].size())),
            Subscript::At | Subscript::Positions | Subscript::Mask => picks.push((index, extents.len())),
        }
    }
    // As in NumPy, what tensors pick out stays in place if they stand together, and otherwise goes first.
    let together = picks.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
    let place = picks.first().filter(|_| together).map_or(0, |first| first.1);
    extents.splice(place..place, picked(&cuts, inputs, solver)?.0);
    let shape = Shape::new(extents);
    if shape.0.iter().filter(|extent| extent.as_dim().is_none()).count() > 1 {
        let message = format_args!("`{{op}}` would give the shape {shape}, but a shape has at most one run");
        return Err(solver.reject(Flaw::Ranks(&[]), message));
    }
    Ok(shape)
}

/// The shape that tensors of positions broadcast to. A mask counts as a vector whose length only the run knows.
fn picked(cuts: &[Cut], inputs: &[Input], solver: &mut dyn Solver) -> Fit<Shape> {
    let all = |subscript| cuts.iter().filter(move |cut| cut.subscript == subscript);
    let positions: Vec<_> = all(Subscript::Positions).map(|cut| (cut.input, &inputs[cut.input].shape.0[..])).collect();
    let mut shape = broadcast(inputs, &positions, solver)?;
    for mask in all(Subscript::Mask) {
        mask.require_mask(inputs, solver)?;
        if let Some(Extent::Run(_)) = shape.0.pop() {
            let message = format_args!("a mask cannot be paired with positions of unknown rank");
            return Err(solver.reject(Flaw::Ranks(&[]), message));
        }
        shape.0.push(Extent::Dim(Dim::wildcard()));
    }
    Ok(shape)
}

pub(super) fn print(subscripts: &[Subscript], inputs: &[String]) -> String {
    let mut inputs = inputs.iter().map(String::as_str);
    let mut next = || inputs.next().unwrap_or_default();
    let spell = |subscript: &Subscript| match subscript {
        Subscript::At | Subscript::Positions | Subscript::Mask => next().to_owned(),
        Subscript::Whole => ":".to_owned(),
        Subscript::NewAxis => "none".to_owned(),
        Subscript::Rest => "...".to_owned(),
        Subscript::Slice => match (next(), next(), next()) {
            (start, count, "1") => format!("{count} from {start}"),
            (start, count, step) => format!("{count} from {start} by {step}"),
        },
    };
    subscripts.iter().map(spell).collect::<Vec<_>>().join(", ")
}

/// For each axis of the first input, the offsets of the positions that the subscripts address. Their own inputs start
/// at `first`.
pub(super) fn addressed(subscripts: &[Subscript], fold: &Fold, first: usize) -> Option<Vec<Vec<usize>>> {
    let x = fold.input(0)?;
    let count = |kinds: &[Subscript]| subscripts.iter().filter(|subscript| kinds.contains(subscript)).count();
    // Several picks at once go in pairs, and may move to the front.
    if count(&[Subscript::Positions]) > 0 && count(&[Subscript::Positions, Subscript::At]) > 1 {
        return None;
    }
    let rest = (x.sizes.len() + count(&[Subscript::NewAxis, Subscript::Rest])).checked_sub(subscripts.len())?;
    let (mut steps, mut axis) = (x.steps(), 0);
    let mut inputs = fold.inputs[first..].iter().map(|input| input.as_ref()?.integers());
    for subscript in subscripts {
        let positions: Vec<i64> = match subscript {
            Subscript::NewAxis => continue,
            Subscript::Whole | Subscript::Rest => {
                axis += if *subscript == Subscript::Rest { rest } else { 1 };
                continue;
            }
            Subscript::At => inputs.next()??,
            Subscript::Positions => {
                let size = x.sizes[axis] as i64;
                inputs.next()??.into_iter().map(|at| if at < 0 { at + size } else { at }).collect()
            }
            Subscript::Slice => {
                let (start, count, step) = (inputs.next()??[0], inputs.next()??[0], inputs.next()??[0]);
                let count = Some(count).filter(|&count| count <= x.sizes[axis] as i64)?;
                (0..count).map(|at| at.checked_mul(step)?.checked_add(start)).collect::<Option<_>>()?
            }
            Subscript::Mask => return None,
        };
        let step = |at: i64| steps[axis].get(usize::try_from(at).ok()?).copied();
        steps[axis] = positions.into_iter().map(step).collect::<Option<_>>()?;
        axis += 1;
    }
    Some(steps)
}
