//! Pairs the values of two recordings, and measures how far each pair is apart.
//!
//! A value that agrees with any of the other side's is paired with it. Whatever such a value was computed from is then
//! about as right, though the other side may never have made it. Only the values that are left can depart.

use std::collections::{BTreeMap, BTreeSet};

use crate::recording::{Precision, Recorded, Recording};

/// Candidates are compared at this many elements.
const SAMPLE: usize = 128;
/// Two tensors that are further apart have nothing in common.
const RELATED: f64 = 0.9;
/// The most that an error is taken to shrink between one value and the next that has an equal.
const DILUTION: f64 = 30.0;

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

pub struct Comparison<'a> {
    /// In the order of `a`.
    pub pairs: Vec<Pair<'a>>,
    /// Where the first pair that differs may have gone wrong.
    pub gap: Gap<'a>,
    /// The values that `b` goes on to make after its last that has a partner.
    pub beyond: &'a [Recorded],
}

/// The values with no partner, between those that agree and the first that differs.
#[derive(Default)]
pub struct Gap<'a> {
    /// The last value before them that agrees.
    pub after: Option<&'a Recorded>,
    pub ours: Vec<&'a Recorded>,
    pub theirs: Vec<&'a Recorded>,
}

pub fn compare<'a>(a: &'a Recording, b: &'a Recording) -> Comparison<'a> {
    let mut by_size = BTreeMap::<usize, Vec<usize>>::new();
    b.values.iter().enumerate().for_each(|(at, value)| by_size.entry(value.tensor.len()).or_default().push(at));
    let samples = [a, b].map(|side| side.values.iter().map(|it| it.tensor.sample(SAMPLE).collect()).collect());
    let mut pairing = Pairing { a, b, by_size, samples, partners: vec![None; a.values.len()], guess: None };
    pairing.pair_equals();
    let bounds = pairing.bounds();
    pairing.pair_namesakes(&bounds);
    pairing.pair_related(&bounds);
    pairing.guess(&bounds[0]);
    let paired = pairing.partners.iter().enumerate().filter_map(|(at, other)| Some((at, pairing.pair(at, (*other)?))));
    let (places, pairs): (Vec<_>, Vec<_>) = paired.unzip();
    let gap = pairs.iter().position(|pair| !pair.agrees()).map(|first| pairing.gap(places[first], &bounds[0]));
    let end = pairing.partners.iter().flatten().max().map_or(0, |last| last + 1);
    let is_copy =
        |value: &Recorded| end > 0 && value.tensor.to_le_bytes().ok() == b.values[end - 1].tensor.to_le_bytes().ok();
    let copies = b.values[end..].iter().take_while(|value| is_copy(value)).count();
    Comparison { pairs, gap: gap.unwrap_or_default(), beyond: &b.values[end + copies..] }
}

/// Each value of `a` with the one in the same place of `b`.
pub fn in_order<'a>(a: &'a Recording, b: &'a Recording) -> Vec<Pair<'a>> {
    let (by_size, samples, partners) = Default::default();
    let pairing = Pairing { a, b, by_size, samples, partners, guess: None };
    (0..a.values.len().min(b.values.len())).map(|at| pairing.pair(at, at)).collect()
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
        let are_watched = self.a.is_watched && self.b.is_watched;
        // Unsigned bytes that both sides widen are pixels, and those that only one does are weights.
        let stored =
            if are_watched && a.has_bytes != b.has_bytes { Precision::Quantised } else { a.stored.max(b.stored) };
        let differs = stored == Precision::Quantised || a.stored != b.stored && are_watched;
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

    /// For each value of each side, the largest error that it can have, given the equals that were computed from it.
    fn bounds(&self) -> [Vec<f64>; 2] {
        let mut errors = [self.a, self.b].map(|side| vec![None; side.values.len()]);
        for (at, other) in self.partners.iter().enumerate().filter_map(|(at, other)| Some((at, (*other)?))) {
            let error = Some(self.pair(at, other).error * DILUTION);
            (errors[0][at], errors[1][other]) = (error, error);
        }
        [0, 1].map(|side| {
            let values = &[self.a, self.b][side].values;
            let mut bounds = vec![None::<f64>; values.len()];
            for (at, value) in values.iter().enumerate().rev() {
                let Some(own) = errors[side][at].or(bounds[at]) else { continue };
                value.sources.iter().for_each(|&source| bounds[source] = Some(bounds[source].unwrap_or(own).max(own)));
            }
            bounds.into_iter().map(|bound| bound.unwrap_or(f64::INFINITY)).collect()
        })
    }

    /// A name holds unless what follows from either value shows that it stands for two different things.
    fn pair_namesakes(&mut self, [ours, theirs]: &[Vec<f64>; 2]) {
        for (at, other) in self.namesakes().into_iter().enumerate().filter_map(|(at, other)| Some((at, other?))) {
            if self.partners[at] != Some(other) && self.pair(at, other).error <= ours[at].min(theirs[other]) {
                self.partners[at] = Some(other);
            }
        }
    }

    /// Pairs the values that are left, the nearest first.
    fn pair_related(&mut self, [ours, theirs]: &[Vec<f64>; 2]) {
        let mut is_free = vec![true; theirs.len()];
        self.partners.iter().flatten().for_each(|&other| is_free[other] = false);
        let (mut options, mut starts) = (Vec::new(), Vec::new());
        for (at, value) in self.a.values.iter().enumerate() {
            // A counterpart comes after those of the values that this one was computed from.
            let start = value.sources.iter().map(|&source| starts[source]).max().unwrap_or(0);
            starts.push(self.partners[at].filter(|_| value.tensor.dtype().is_float()).unwrap_or(start));
            if self.partners[at].is_none() && value.tensor.len() > 1 {
                let fits = |&(error, other): &(f64, usize)| {
                    is_free[other] && other >= start && error < RELATED.min(ours[at]).min(theirs[other])
                };
                options.extend(self.candidates(at).filter(fits).map(|(error, other)| (error, at, other)));
            }
        }
        options.sort_by(|x, y| x.0.total_cmp(&y.0));
        for (_, at, other) in options {
            if self.partners[at].is_none() && std::mem::take(&mut is_free[other]) {
                self.partners[at] = Some(other);
            }
        }
    }

    fn gap(&self, first: usize, bounds: &[f64]) -> Gap<'a> {
        let (mut pending, mut unpaired, mut sound) = (vec![first], BTreeSet::new(), BTreeSet::new());
        while let Some(at) = pending.pop() {
            let previous = at.checked_sub(1).filter(|_| !self.a.is_watched);
            for source in self.a.values[at].sources.iter().copied().chain(previous) {
                match self.partners[source] {
                    Some(_) => _ = sound.insert(source),
                    None if bounds[source] < self.tolerance(&self.a.values[source], &self.a.values[source]) => {}
                    None => pending.extend(unpaired.insert(source).then_some(source)),
                }
            }
        }
        let start = sound.iter().filter_map(|&at| self.partners[at]).max().map_or(0, |other| other + 1);
        let taken = BTreeSet::from_iter(self.partners.iter().flatten().copied());
        let skipped = (start..self.partners[first].unwrap_or(0)).filter(|other| !taken.contains(other));
        Gap {
            after: sound.last().map(|&at| &self.a.values[at]),
            ours: unpaired.into_iter().map(|at| &self.a.values[at]).collect(),
            theirs: skipped.map(|other| &self.b.values[other]).collect(),
        }
    }

    /// A gross mistake leaves a value like no other. It is the first suspect that is made from sound values alone, and
    /// for which the other side has a value of its size at that point.
    fn guess(&mut self, bounds: &[f64]) {
        let is_sound =
            |at: usize| bounds[at].is_finite() || self.partners[at].is_some_and(|it| self.pair(at, it).agrees());
        let ours = Vec::from_iter((0..bounds.len()).map(|at| !is_sound(at)));
        let Some(last) = self.a.values.len().checked_sub(1).filter(|&last| ours[last]) else { return };
        let departure = (0..=last).find(|&at| self.partners[at].is_some_and(|other| !self.pair(at, other).agrees()));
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

fn distance(a: &mut dyn Iterator<Item = f64>, b: &mut dyn Iterator<Item = f64>) -> f64 {
    /// Masks differ in how far down they go, and would drown the rest. In `f16` they end at -65504.
    const MASKED: f64 = -65e3;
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
