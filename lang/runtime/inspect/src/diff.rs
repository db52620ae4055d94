//! Pairs the values of two recordings, and measures how far each pair is apart.
//!
//! A value that agrees with any of the other side's is paired with it. Whatever such a value was computed from is then
//! right too, though the other side may never have made it. Only the values that are left can depart.

use std::collections::BTreeMap;

use cg_kernels::Tensor;

use crate::recording::{Precision, Recorded, Recording};

/// Candidates are compared at this many elements.
const SAMPLE: usize = 128;
/// Two tensors that are further apart have nothing in common.
const RELATED: f64 = 0.9;

pub struct Pair<'a> {
    pub a: &'a Recorded,
    pub b: &'a Recorded,
    /// The length of their difference over that of `b`.
    pub error: f64,
    pub tolerance: f64,
    /// Whether only their sizes and places suggest that they belong together.
    pub is_guess: bool,
}

impl Pair<'_> {
    pub fn agrees(&self) -> bool {
        self.error <= self.tolerance
    }
}

/// In the order of `a`.
pub fn pairs<'a>(a: &'a Recording, b: &'a Recording) -> Vec<Pair<'a>> {
    let mut by_size = BTreeMap::<usize, Vec<usize>>::new();
    b.values.iter().enumerate().for_each(|(at, value)| by_size.entry(value.tensor.len()).or_default().push(at));
    let samples = [a, b].map(|side| side.values.iter().map(|it| sample(&it.tensor)).collect());
    let mut pairing = Pairing { a, b, by_size, samples, partners: vec![None; a.values.len()], guess: None };
    pairing.pair_equals();
    let suspects = pairing.suspects();
    pairing.pair_related(&suspects);
    pairing.guess(&suspects[0]);
    (0..a.values.len()).filter_map(|at| Some(pairing.pair(at, pairing.partners[at]?))).collect()
}

struct Pairing<'a> {
    a: &'a Recording,
    b: &'a Recording,
    /// The values of `b`.
    by_size: BTreeMap<usize, Vec<usize>>,
    samples: [Vec<Vec<f64>>; 2],
    /// For each value of `a`.
    partners: Vec<Option<usize>>,
    guess: Option<usize>,
}

impl<'a> Pairing<'a> {
    fn pair(&self, at: usize, other: usize) -> Pair<'a> {
        let (a, b) = (&self.a.values[at], &self.b.values[other]);
        let [mut ours, mut theirs] = [a, b].map(|it| it.tensor.numbers().map(|number| number.to_f64()));
        let error = if a.tensor.len() == b.tensor.len() { distance(&mut ours, &mut theirs) } else { f64::INFINITY };
        Pair { a, b, error, tolerance: self.tolerance(a, b), is_guess: self.guess == Some(at) }
    }

    fn tolerance(&self, a: &Recorded, b: &Recorded) -> f64 {
        // Weights that both sides widen from one checkpoint are the same numbers.
        let stored = a.stored.max(b.stored);
        let differs = stored == Precision::Quantised || a.stored != b.stored && self.a.is_watched && self.b.is_watched;
        match a.rounded.max(b.rounded).max(if differs { stored } else { Precision::Double }) {
            _ if !a.tensor.dtype().is_float() && !b.tensor.dtype().is_float() && a.rounded < Precision::Quantised => {
                0.0
            }
            Precision::Double => 1e-9,
            Precision::Single => 1e-4,
            Precision::Half => 1e-2,
            Precision::Brain => 5e-2,
            Precision::Quantised => 0.25,
        }
    }

    /// The values of `b` that are of this one's size, each with an estimate of its error.
    fn candidates(&self, at: usize) -> impl Iterator<Item = (f64, usize)> {
        let own = &self.a.values[at].tensor;
        let same = self.by_size.get(&own.len()).into_iter().flatten();
        let floats = same.filter(move |&&it| self.b.values[it].tensor.dtype().is_float() == own.dtype().is_float());
        floats.map(move |&it| {
            (distance(&mut self.samples[0][at].iter().copied(), &mut self.samples[1][it].iter().copied()), it)
        })
    }

    fn namesakes(&self) -> Vec<Option<usize>> {
        let keys: BTreeMap<&str, usize> = self.b.values.iter().map(|it| it.key.as_str()).zip(0..).collect();
        self.a.values.iter().map(|it| keys.get(it.key.as_str()).copied()).collect()
    }

    fn pair_equals(&mut self) {
        for (at, namesake) in self.namesakes().into_iter().enumerate() {
            // A constant would agree with any other.
            let is_telling =
                self.samples[0][at].windows(2).any(|it| it[0] != it[1]) || self.a.values[at].tensor.len() == 1;
            let nearest = self.candidates(at).filter(|_| is_telling).min_by(|x, y| x.0.total_cmp(&y.0));
            let others = namesake.into_iter().chain(nearest.filter(|it| it.0 < RELATED).map(|it| it.1));
            self.partners[at] = others.into_iter().find(|&other| self.pair(at, other).agrees());
        }
    }

    /// For each value of each side, whether it has no equal and nothing that has one was computed from it.
    fn suspects(&self) -> [Vec<bool>; 2] {
        let mut ours: Vec<bool> = self.partners.iter().map(Option::is_none).collect();
        let mut theirs = vec![true; self.b.values.len()];
        self.partners.iter().flatten().for_each(|&other| theirs[other] = false);
        for (side, suspects) in [(self.a, &mut ours), (self.b, &mut theirs)] {
            for (at, value) in side.values.iter().enumerate().rev() {
                if !suspects[at] {
                    value.sources.iter().for_each(|&source| suspects[source] = false);
                }
            }
        }
        [ours, theirs]
    }

    /// Namesakes first, and then the nearest of the others.
    fn pair_related(&mut self, [ours, theirs]: &[Vec<bool>; 2]) {
        let mut options = Vec::new();
        for (at, namesake) in self.namesakes().into_iter().enumerate().filter(|(at, _)| self.partners[*at].is_none()) {
            options.extend(namesake.filter(|&other| ours[at] && theirs[other]).map(|other| (-1.0, at, other)));
            let related = self.candidates(at).filter(|&(error, other)| ours[at] && theirs[other] && error < RELATED);
            options.extend(
                related.filter(|_| self.a.values[at].tensor.len() > 1).map(|(error, other)| (error, at, other)),
            );
        }
        options.sort_by(|x, y| x.0.total_cmp(&y.0));
        let mut is_free = vec![true; theirs.len()];
        for (_, at, other) in options {
            if self.partners[at].is_none() && std::mem::take(&mut is_free[other]) {
                self.partners[at] = Some(other);
            }
        }
    }

    /// A gross mistake leaves a value like no other. It is the first suspect that is made from sound values alone, and
    /// for which the other side has a value of its size at that point.
    fn guess(&mut self, ours: &[bool]) {
        let Some(last) = self.a.values.len().checked_sub(1).filter(|&last| ours[last]) else { return };
        let departure = (0..=last).find(|&at| ours[at] && self.partners[at].is_some());
        let end = departure.and_then(|at| self.partners[at]).unwrap_or(self.b.values.len());
        let is_free = |other: &usize| !self.partners.contains(&Some(*other));
        let guess = |at: usize| {
            let value = &self.a.values[at];
            let start = value.sources.iter().filter_map(|&source| self.partners[source]).max().map_or(0, |it| it + 1);
            let is_first = value.sources.iter().all(|&source| !ours[source]) && value.tensor.dtype().is_float();
            let fits = |&other: &usize| {
                self.b.values[other].tensor.shape().iter().filter(|&&it| it != 1).eq(value
                    .tensor
                    .shape()
                    .iter()
                    .filter(|&&it| it != 1))
            };
            (start..end).filter(|_| is_first && self.a.is_watched).filter(fits).find(is_free).map(|other| (at, other))
        };
        let found = (0..departure.unwrap_or(last + 1)).filter(|&at| ours[at]).find_map(guess);
        // At the least, the last values have to be the same.
        let ends = self
            .b
            .values
            .len()
            .checked_sub(1)
            .filter(|other| departure.is_none() && is_free(other))
            .map(|other| (last, other));
        if let Some((at, other)) = found.or(ends) {
            (self.partners[at], self.guess) = (Some(other), Some(at));
        }
    }
}

/// At places that depend only on its length, and that follow no axis.
fn sample(tensor: &Tensor) -> Vec<f64> {
    let place = |at: usize| {
        if tensor.len() <= SAMPLE {
            at
        } else {
            ((at as f64 * 0.618_033_988_75).fract() * tensor.len() as f64) as usize
        }
    };
    (0..tensor.len().min(SAMPLE)).map(|at| tensor.number_at(tensor.layout().position(place(at))).to_f64()).collect()
}

fn distance(a: &mut dyn Iterator<Item = f64>, b: &mut dyn Iterator<Item = f64>) -> f64 {
    /// Masks differ in how far down they go, and would drown the rest.
    const MASKED: f64 = -1e30;
    let (mut apart, mut length) = (0.0, 0.0);
    for (a, b) in a.zip(b) {
        if !(a < MASKED && b < MASKED || !b.is_finite() && (a == b || a.is_nan() && b.is_nan())) {
            (apart, length) = (apart + (a - b) * (a - b), length + b * b);
        }
    }
    match (apart / length).sqrt() {
        _ if apart == 0.0 => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error,
    }
}
