//! Random dims, compared with plain arithmetic at every point of a small grid. `CG_ROUNDS=N` tries N times as many.

use super::*;

const NAMES: [&str; 3] = ["M", "N", "i"];

type Point = [i64; 3];

/// A dim, and its value at each point of the grid, computed without it. There is none where it divides by zero.
struct Sample {
    dim: Dim,
    values: Vec<Option<i64>>,
}

fn grid() -> impl Iterator<Item = Point> {
    (0..6).flat_map(|m| (0..7).flat_map(move |n| (-3..4).map(move |i| [m, n, i])))
}

fn at(point: Point) -> impl Fn(&Var) -> i64 {
    move |var| point[NAMES.iter().position(|name| var.name.as_deref() == Some(name)).expect("one of the names")]
}

fn rounds() -> usize {
    std::env::var("CG_ROUNDS").map_or(1, |rounds| rounds.parse().expect("CG_ROUNDS is a count"))
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn sample(&mut self, depth: usize) -> Sample {
        if depth == 0 || self.below(5) == 0 {
            let (name, constant) = (self.below(5), self.below(8) as i64 - 2);
            let dim = NAMES.get(name).map_or(Dim::from(constant), |name| dim(name));
            return Sample { dim, values: grid().map(|point| Some(*point.get(name).unwrap_or(&constant))).collect() };
        }
        fn floor(a: i64, b: i64) -> Option<i64> {
            (b != 0).then(|| (a as f64 / b as f64).floor() as i64)
        }
        type Operation = (fn(&Dim, &Dim) -> Dim, fn(i64, i64) -> Option<i64>);
        let operations: [Operation; 7] = [
            (|a, b| a + b, |a, b| Some(a + b)),
            (|a, b| a - b, |a, b| Some(a - b)),
            (|a, b| a * b, |a, b| Some(a * b)),
            (Dim::floor_div, floor),
            (Dim::modulo, |a, b| Some(a - b * floor(a, b)?)),
            (Dim::minimum, |a, b| Some(a.min(b))),
            (Dim::maximum, |a, b| Some(a.max(b))),
        ];
        let (symbolic, plain) = operations[self.below(operations.len())];
        let right_depth = self.below(depth);
        let (a, b) = (self.sample(depth - 1), self.sample(right_depth));
        let values = a.values.iter().zip(&b.values).map(|(&a, &b)| plain(a?, b?)).collect();
        Sample { dim: symbolic(&a.dim, &b.dim), values }
    }

    /// A condition, and its truth at each point of the grid.
    fn condition(&mut self) -> (Condition, Vec<Option<bool>>) {
        let (left, relation, right) = (self.sample(2), RELATIONS[self.below(6)], self.sample(1));
        let truths = left.values.iter().zip(&right.values).map(|(&a, &b)| Some(relation.holds(a?, b?))).collect();
        (Condition::new(left.dim, relation, right.dim), truths)
    }

    /// Facts, and the points of the grid that they allow, with their positions.
    fn facts(&mut self) -> (Facts, Vec<(usize, Point)>) {
        let (mut facts, mut allowed) = (Facts::default(), grid().enumerate().collect::<Vec<_>>());
        for _ in 0..self.below(4) {
            let (condition, truths) = self.condition();
            allowed.retain(|&(position, _)| truths[position] == Some(true));
            facts.assume(condition);
        }
        (facts, allowed)
    }
}

#[test]
fn canonical_forms_keep_their_values_and_print_as_themselves() {
    let mut random = Random(1);
    for _ in 0..1500 * rounds() {
        let sample = random.sample(4);
        if sample.dim.fault().is_some() {
            continue;
        }
        let reread = dim(&sample.dim.to_string());
        for (point, value) in grid().zip(sample.values).filter_map(|(point, value)| Some((point, value?))) {
            assert_eq!(sample.dim.evaluate(&at(point)), Ok(value), "{} at {point:?}", sample.dim);
            assert_eq!(reread.evaluate(&at(point)), Ok(value), "the text of {} at {point:?}", sample.dim);
        }
    }
}

#[test]
fn simplified_conditions_keep_their_truth() {
    let mut random = Random(2);
    for _ in 0..1500 * rounds() {
        let (condition, truths) = random.condition();
        let simplified = condition.simplified();
        for (point, truth) in grid().zip(truths).filter_map(|(point, truth)| Some((point, truth?))) {
            assert_eq!(simplified.evaluate(&at(point)), Ok(truth), "{condition} as {simplified} at {point:?}");
        }
    }
}

#[test]
fn no_verdict_has_a_counterexample() {
    let mut random = Random(3);
    let mut decided = 0;
    for _ in 0..1000 * rounds() {
        let ((facts, allowed), (goal, truths)) = (random.facts(), random.condition());
        let verdict = facts.prove(&goal);
        if verdict != Verdict::Unknown {
            decided += usize::from(!allowed.is_empty());
            for (position, point) in allowed {
                assert_ne!(truths[position], Some(verdict == Verdict::False), "{goal} at {point:?} under {facts:?}");
            }
        }
    }
    assert!(decided > 200 * rounds(), "only {decided} were decided");
}

#[test]
fn simplifying_keeps_the_values_that_the_facts_allow() {
    let mut random = Random(4);
    for _ in 0..1500 * rounds() {
        let ((facts, allowed), sample) = (random.facts(), random.sample(3));
        let simpler = facts.simplify(&sample.dim);
        for (position, point) in allowed {
            if let Some(value) = sample.values[position] {
                assert_eq!(simpler.evaluate(&at(point)), Ok(value), "{} at {point:?} under {facts:?}", sample.dim);
            }
        }
    }
}

#[test]
fn divisibilities_make_two_dims_equal() {
    let mut random = Random(5);
    let mut found = 0;
    for _ in 0..500 * rounds() {
        let ((facts, allowed), whole, divisor) = (random.facts(), random.sample(2), random.sample(1));
        let rounded = &(&whole.dim + Dim::from(random.below(2) as i64)).floor_div(&divisor.dim) * &divisor.dim;
        let Some(conditions) = facts.divisibilities(&rounded, &whole.dim) else { continue };
        found += 1;
        for (position, point) in allowed {
            if conditions.iter().all(|condition| condition.evaluate(&at(point)) == Ok(true))
                && let (Ok(value), Some(expected)) = (rounded.evaluate(&at(point)), whole.values[position])
            {
                assert_eq!(value, expected, "{rounded} at {point:?} under {conditions:?} and {facts:?}");
            }
        }
    }
    assert!(found > 25 * rounds(), "only {found} had any");
}
