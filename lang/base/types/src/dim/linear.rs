//! Shows that linear constraints have no solution in integers: Euclid's algorithm removes the equalities, and
//! Fourier–Motzkin elimination, rounding at each step, the inequalities.

use super::division::gcd;

/// Entries stay well inside an `i128`, so that negating or dividing one cannot overflow.
const LARGEST_ENTRY: i128 = 1 << 100;

/// The work budget of one proof, roughly in coefficients touched. It is not a timer, so verdicts are deterministic.
pub(super) struct Fuel(usize);

impl Default for Fuel {
    fn default() -> Fuel {
        Fuel(200_000)
    }
}

impl Fuel {
    /// Whether there was enough.
    pub fn burn(&mut self, amount: usize) -> bool {
        self.0 = self.0.saturating_sub(amount.max(1));
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0 == 0
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Row {
    pub coefficients: Vec<i128>,
    pub constant: i128,
}

/// Why elimination stopped early.
#[derive(PartialEq)]
enum Stop {
    Contradiction,
    GaveUp,
}

impl Row {
    /// `a * self + b * other`.
    fn combined(&self, a: i128, other: &Row, b: i128) -> Result<Row, Stop> {
        let entry = |x: i128, y: i128| {
            let sum = a.checked_mul(x).zip(b.checked_mul(y)).and_then(|(ax, by)| ax.checked_add(by));
            sum.filter(|sum| (-LARGEST_ENTRY..LARGEST_ENTRY).contains(sum)).ok_or(Stop::GaveUp)
        };
        let coefficients = self.coefficients.iter().zip(&other.coefficients).map(|(&x, &y)| entry(x, y));
        Ok(Row {
            coefficients: coefficients.collect::<Result<_, _>>()?,
            constant: entry(self.constant, other.constant)?,
        })
    }

    /// Zero if it has no unknowns.
    fn common_factor(&self) -> i128 {
        gcd(self.coefficients.iter().copied())
    }

    /// Rounds the constant down.
    fn divide(&mut self, factor: i128) {
        if factor > 1 {
            self.coefficients.iter_mut().for_each(|coefficient| *coefficient /= factor);
            self.constant = self.constant.div_euclid(factor);
        }
    }
}

/// Whether no integers make all of `zeros` zero and none of `naturals` negative. `false` may mean that it is not known.
pub(super) fn is_unsolvable(zeros: Vec<Row>, mut naturals: Vec<Row>, fuel: &mut Fuel) -> bool {
    let outcome = remove_equalities(zeros, &mut naturals, fuel).and_then(|()| remove_inequalities(naturals, fuel));
    outcome == Err(Stop::Contradiction)
}

fn remove_equalities(mut zeros: Vec<Row>, naturals: &mut [Row], fuel: &mut Fuel) -> Result<(), Stop> {
    while let Some(mut equality) = zeros.pop() {
        let factor = equality.common_factor();
        if equality.constant.checked_rem(factor).unwrap_or(equality.constant) != 0 {
            return Err(Stop::Contradiction);
        }
        equality.divide(factor);
        let unknowns = equality.coefficients.iter().copied().enumerate().filter(|&(_, coefficient)| coefficient != 0);
        let Some((column, least)) = unknowns.min_by_key(|(_, coefficient)| coefficient.abs()) else { continue };
        if !fuel.burn((zeros.len() + naturals.len()) * equality.coefficients.len()) {
            return Err(Stop::GaveUp);
        }
        // With a unit coefficient, this step removes the unknown. With any other, it changes variables so that the
        // equality's other coefficients become remainders of the least.
        let mut step = Row {
            coefficients: equality.coefficients.iter().map(|coefficient| coefficient / least).collect(),
            constant: equality.constant / least,
        };
        if least.abs() != 1 {
            step.coefficients[column] = 0;
            zeros.push(equality);
        }
        for row in zeros.iter_mut().chain(&mut *naturals).filter(|row| row.coefficients[column] != 0) {
            *row = row.combined(1, &step, -row.coefficients[column])?;
        }
    }
    Ok(())
}

fn remove_inequalities(mut rows: Vec<Row>, fuel: &mut Fuel) -> Result<(), Stop> {
    loop {
        rows.iter_mut().for_each(|row| row.divide(row.common_factor()));
        let is_constant = |row: &mut Row| row.coefficients.iter().all(|&coefficient| coefficient == 0);
        if rows.extract_if(.., is_constant).any(|row| row.constant < 0) {
            return Err(Stop::Contradiction);
        }
        // Of parallel rows, the first in order is the tightest.
        rows.sort();
        rows.dedup_by(|a, b| a.coefficients == b.coefficients);
        let Some((column, cost)) = cheapest_unknown(&rows) else { return Ok(()) };
        if !fuel.burn((rows.len() + cost) * rows[0].coefficients.len()) {
            return Err(Stop::GaveUp);
        }
        let lower: Vec<Row> = rows.extract_if(.., |row| row.coefficients[column] > 0).collect();
        let upper: Vec<Row> = rows.extract_if(.., |row| row.coefficients[column] < 0).collect();
        for low in &lower {
            for high in &upper {
                rows.push(low.combined(-high.coefficients[column], high, low.coefficients[column])?);
            }
        }
    }
}

/// The unknown to eliminate next, and how many rows that makes. One whose bounds on some side all have a unit
/// coefficient goes first, as eliminating it loses nothing about integers.
fn cheapest_unknown(rows: &[Row]) -> Option<(usize, usize)> {
    let choices = (0..rows.first()?.coefficients.len()).filter_map(|column| {
        let side = |sign: i128| rows.iter().map(move |row| sign * row.coefficients[column]).filter(|&it| it > 0);
        let (lower, upper) = (side(1).count(), side(-1).count());
        let is_lossy = side(1).any(|it| it > 1) && side(-1).any(|it| it > 1);
        (lower + upper > 0).then_some((is_lossy, lower * upper, column))
    });
    choices.min().map(|(_, cost, column)| (column, cost))
}
