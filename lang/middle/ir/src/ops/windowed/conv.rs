//! Convolution. The weight is `[outputs, inputs of a group, …]`. (x, w, and perhaps a bias)

use crate::rules::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Conv {
    pub groups: usize,
}

impl Conv {
    /// Each element of `features` meets one filter of `weights`.
    pub fn flops(features: &[usize], weights: &[usize]) -> f64 {
        2.0 * elements(features) * elements(&weights[1..])
    }
}

/// Holds the weight and any bias against the input's channels, and gives the output's.
pub(super) fn channels(operands: &[Input], groups: &Dim, is_transposed: bool, solver: &mut dyn Solver) -> Fit<Dim> {
    let (x, w) = (&operands[0].shape, &operands[1].shape);
    let (whole, grouped) = (w.size(0), w.size(1) * groups);
    let (taken, given) = if is_transposed { (whole, &grouped) } else { (&grouped, whole) };
    let in_groups = if groups.as_constant() == Some(1) { String::new() } else { format!(", in {groups} groups") };
    let message =
        format_args!("`{{op}}` is given {{left}} channels in {x}, but the weight {w} takes {{right}}{in_groups}");
    solver.equate((0, x.size(1)), (1, taken), message)?;

    let divides = Condition::new(whole.modulo(groups), Relation::Eq, 0.into());
    let message = format_args!("`{{op}}` cannot share the weight's {whole} channels equally among {groups} groups");
    solver.require(divides, Code::ShapeMismatch, &[(1, whole)], message)?;

    match operands.get(2).map(|bias| &bias.shape.0[..]) {
        None => Ok(given.clone()),
        Some([Extent::Dim(biases)]) => solver.equate(
            (1, given),
            (2, biases),
            format_args!("`{{op}}` gives {{left}} channels, but its bias has {{right}}"),
        ),
        Some(_) => Err(solver.reject(Flaw::Rank(2), format_args!("a vector as its bias"))),
    }
}
