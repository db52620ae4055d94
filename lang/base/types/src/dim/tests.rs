//! Examples, and seeded comparisons with brute force.

mod brute_force;

use cg_source::ItemId;

use super::*;
use crate::VarKind;

/// Lower-case names are integers of either sign; the others are sizes.
fn var(name: &str) -> Var {
    let kind = if name.starts_with(char::is_lowercase) { VarKind::Integer } else { VarKind::Size };
    Var { name: Some(name.into()), owner: crate::Owner::Item(ItemId(0)), index: 0, kind }
}

/// Reads dims and conditions as they are printed.
struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.0.trim_start().strip_prefix(token).map(|rest| self.0 = rest).is_some()
    }

    fn sum(&mut self) -> Dim {
        let mut dim = self.product();
        loop {
            dim = match ["+", "-"].into_iter().find(|token| self.eat(token)) {
                Some("+") => dim + self.product(),
                Some(_) => dim - self.product(),
                None => return dim,
            };
        }
    }

    fn product(&mut self) -> Dim {
        let mut dim = self.operand();
        loop {
            dim = match ["*", "//", "%"].into_iter().find(|token| self.eat(token)) {
                Some("*") => dim * self.operand(),
                Some("//") => dim.floor_div(&self.operand()),
                Some(_) => dim.modulo(&self.operand()),
                None => return dim,
            };
        }
    }

    fn sum_before(&mut self, token: &str) -> Dim {
        let dim = self.sum();
        assert!(self.eat(token), "expected `{token}` at `{}`", self.0);
        dim
    }

    fn operand(&mut self) -> Dim {
        match ["-", "(", "min(", "max("].into_iter().find(|token| self.eat(token)) {
            Some("-") => -self.operand(),
            Some("(") => self.sum_before(")"),
            Some("min(") => self.sum_before(",").minimum(&self.sum_before(")")),
            Some(_) => self.sum_before(",").maximum(&self.sum_before(")")),
            None => {
                let text = self.0.trim_start();
                let word;
                (word, self.0) = text.split_at(text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len()));
                word.parse::<i64>().map_or_else(|_| Dim::var(var(word)), Dim::from)
            }
        }
    }
}

const RELATIONS: [Relation; 6] = [Relation::Eq, Relation::Ne, Relation::Le, Relation::Lt, Relation::Ge, Relation::Gt];

fn dim(text: &str) -> Dim {
    let mut reader = Reader(text);
    let dim = reader.sum();
    assert_eq!(reader.0, "");
    dim
}

fn condition(text: &str) -> Condition {
    let mut reader = Reader(text);
    let left = reader.sum();
    let relation = RELATIONS.into_iter().find(|relation| reader.eat(&relation.to_string())).expect("a relation");
    Condition::new(left, relation, reader.sum())
}

/// Conditions, separated by `;`.
fn facts(text: &str) -> Facts {
    let mut facts = Facts::default();
    text.split_terminator(';').for_each(|fact| facts.assume(condition(fact)));
    facts
}

#[test]
fn equal_dims_have_one_form() {
    for (written, canonical) in [
        ("(H - 1) // 2 + 1", "(H + 1) // 2"),
        ("(H - 3) // 2 + 1", "(H - 1) // 2"),
        ("(H - 2) // 2 + 1", "H // 2"),
        ("(H - 4) // 2 + 1", "H // 2 - 1"),
        ("H // 2 // 2", "H // 4"),
        ("((H + 1) // 2 + 1) // 2", "(H + 3) // 4"),
        ("((H - 4) // 2 - 4) // 2", "H // 4 - 3"),
        ("(2 * N + 1) // 2", "N"),
        ("(2 * N + 1) // 4", "N // 2"),
        ("(B * T * 768) // (B * T)", "768"),
        ("(B * T * D) // (T * B * H)", "D // H"),
        ("(N * N - 1) // (N + 1)", "N - 1"),
        ("D // H // 2", "D // (2 * H)"),
        ("(N - 1) // B + 1", "(B + N - 1) // B"),
        ("(N - K) // 2", "(N - K) // 2"),
        ("N - N // 2 * 2", "N % 2"),
        ("(3 * N + 4) % 2", "N % 2"),
        ("N // 2 % 2", "(N // 2) % 2"),
        ("B * (N % K) + 1", "B * (N % K) + 1"),
        ("N % K + N // K * K", "N"),
        ("D // H * H", "H * (D // H)"),
        ("(W - 2) * (H - 2) * C", "C * (H - 2) * (W - 2)"),
        ("((H - 3) // 2) * 8 * ((W - 3) // 2)", "8 * ((H - 3) // 2) * ((W - 3) // 2)"),
        ("B * min(T + 1, 512)", "B * min(T + 1, 512)"),
        ("B * (T + 5)", "B * T + 5 * B"),
        ("5 + T", "T + 5"),
        ("T * B", "B * T"),
        ("N + N", "2 * N"),
        ("-M + N", "N - M"),
        ("-N + 5", "5 - N"),
        ("0 - N // 2", "-(N // 2)"),
        ("-7 // 2", "-4"),
        ("7 % -2", "-1"),
        ("min(N + 1, N)", "N"),
        ("max(N, 0)", "N"),
        ("min(N, N // 2)", "N // 2"),
        ("min(512, T)", "min(T, 512)"),
        ("min(min(T, 512), 256)", "min(T, 256)"),
        ("min(N + 1, M + 1) - 1", "min(M, N)"),
        ("max(0, N - M)", "max(N - M, 0)"),
    ] {
        assert_eq!(dim(written), dim(canonical), "{written}");
        assert_eq!(dim(written).to_string(), canonical);
    }
}

#[test]
fn a_run_stands_for_its_product() {
    let count = Dim::product(Var { kind: VarKind::Run, ..var("S") });
    assert_eq!((&count * dim("D")).to_string(), "D * prod(S)");
    assert_eq!(count.as_var(), None);
    assert_eq!(count.substitute(&mut |_| Some(dim("B * T"))), dim("B * T"));
}

#[test]
fn exact_division_leaves_nothing_over() {
    assert_eq!(dim("B * T * 6 + 2 * B").exact_div(&dim("2 * B")), Some(dim("3 * T + 1")));
    assert_eq!(dim("(N + 1) * (M + 2)").exact_div(&dim("M + 2")), Some(dim("N + 1")));
    for (dividend, divisor) in [("3 * N", "2"), ("N + 1", "N"), ("N", "0"), ("N // 0", "1")] {
        assert_eq!(dim(dividend).exact_div(&dim(divisor)), None, "{dividend} over {divisor}");
    }
}

#[test]
fn faults_spread_and_prove_nothing() {
    for (text, fault) in [
        ("9223372036854775807 + 1", DimFault::Overflow),
        ("N * 4294967296 * 4294967296", DimFault::Overflow),
        ("(-9223372036854775807 - 1) // -1", DimFault::Overflow),
        ("min(N % 0 * 0, 1)", DimFault::DivisionByZero),
        ("N * N * N * N * N * N * N * N * N", DimFault::TooComplex),
    ] {
        assert_eq!(dim(text).fault(), Some(fault), "{text}");
        assert_eq!(facts("").prove(&Condition::new(dim(text), Relation::Eq, dim(text))), Verdict::Unknown);
    }
}

#[test]
fn nothing_grows_without_bound() {
    let steps: [fn(Dim) -> Dim; 4] = [
        |d| &d * &d + Dim::ONE,
        |d| (d * dim("3") + dim("K")).modulo(&dim("M")),
        |d| dim("M").floor_div(&(d + Dim::ONE)),
        |d| (&d * dim("2")).minimum(&dim("M")).maximum(&(dim("K") - d)),
    ];
    for step in steps {
        assert!((0..200).fold(dim("N"), |d, _| step(d)).fault().is_some());
    }
    let names = |count: usize| (0..count).fold(Dim::ZERO, |sum, index| sum + dim(&format!("N{index}")));
    assert_eq!(names(DIM_TERMS).fault(), None);
    assert_eq!(names(DIM_TERMS + 1).fault(), Some(DimFault::TooComplex));
}

#[test]
fn conditions_read_well() {
    for (written, simplified) in [
        ("513 > T", "T <= 512"),
        ("(H - 5) // 2 + 1 >= 1", "H >= 5"),
        ("H // 4 < 3", "H <= 11"),
        ("D // H > 0", "H <= D"),
        ("H * (D // H) == D", "D % H == 0"),
        ("N == 4 * (N // 4)", "N % 4 == 0"),
        ("1 == N % 2", "N % 2 == 1"),
        ("N != 0", "N >= 1"),
        ("2 * N > 0", "N >= 1"),
        ("N - i - 1 >= 0", "i < N"),
        ("512 - T >= P", "P + T <= 512"),
        ("2 * N == 2 * M + 4", "M + 2 == N"),
        ("600 <= 512", "600 <= 512"),
    ] {
        assert_eq!(condition(written).simplified().to_string(), simplified);
    }
}

#[test]
fn what_follows_is_proved_and_its_negation_refuted() {
    for (given, goal) in [
        ("0 <= i; i < N // 2", "(i + 1) * 2 <= N"),
        ("i < N // B; B >= 1", "(i + 1) * B <= N"),
        ("0 <= i; i < (N + B - 1) // B", "i * B < N"),
        ("0 <= i; i < (N + B - 1) // B", "i * B <= min((i + 1) * B, N)"),
        ("i < H", "(i + 1) * D <= H * D"),
        ("i < H", "(i + 1) * (D // H) <= D"),
        ("0 <= i; i < H; 0 <= j; j < W", "i * W + j < H * W"),
        ("0 <= i", "i * B >= 0"),
        ("0 <= i; N >= 32", "(i % (N // 32) + 1) * 32 <= N"),
        ("T <= 256", "T <= 512"),
        ("T <= 256; B <= 4", "B * T <= 1024"),
        ("B >= 1; T >= 1; D >= 1", "B * T * D >= 1"),
        ("", "min(a, N) <= N"),
        ("", "min(M, N) + max(M, N) == M + N"),
        ("", "N % K < K"),
        ("k > 0", "N % k < k"),
        ("", "i % K >= 0"),
        ("", "N // 2 <= N"),
        ("", "N // K <= N"),
        ("", "(N + K - 1) // K >= 0"),
        ("", "N // 2 + (N + 1) // 2 == N"),
        ("", "N + 1 != N"),
        ("", "2 * N != 2 * M + 1"),
        ("", "i * i >= 0"),
        ("D % 12 == 0", "D % 4 == 0"),
        ("D % 4 == 0; D % 3 == 0", "D % 12 == 0"),
        ("D % H == 0", "B * D % H == 0"),
        ("D % H == 0", "B * T * H * (D // H) == B * T * D"),
        ("D % H == 0; D >= 1", "D // H >= 1"),
        ("D % (2 * H) == 0", "D % H == 0"),
        ("N % 2 != 0", "N % 2 == 1"),
        ("N != 0", "N >= 1"),
        ("i <= N; i != N", "i < N"),
        ("N == M; M == K + 1", "N // 2 == (K + 1) // 2"),
        ("N == M - 3", "M >= 3"),
        ("B * T == M * N", "B * T * D == M * N * D"),
    ] {
        assert_eq!(facts(given).prove(&condition(goal)), Verdict::True, "{given} proves {goal}");
        assert_eq!(facts(given).prove(&condition(goal).negated()), Verdict::False, "{given} refutes not {goal}");
    }
}

#[test]
fn what_depends_on_the_sizes_is_unknown() {
    for (given, goal) in [("", "N == M"), ("", "i >= 0"), ("T <= 512", "T <= 256"), ("D % 4 == 0", "D % 12 == 0")] {
        assert_eq!(facts(given).prove(&condition(goal)), Verdict::Unknown, "{given} leaves {goal} open");
    }
}

#[test]
fn facts_simplify() {
    for (given, written, simplified) in [
        ("D % H == 0", "B * H * (D // H)", "B * D"),
        ("D % H == 0", "T * D // (D // H)", "H * T"),
        ("D % H == 0", "D // H", "D // H"),
        ("D % 12 == 0", "4 * (D // 4)", "D"),
        ("D % 12 == 0", "D // 4", "D // 4"),
        ("N % 2 == 0", "N - N // 2 - N // 2", "0"),
        ("N == M", "N - M", "0"),
        ("N == 3", "N * M", "3 * M"),
        ("T <= 256", "min(T, 512) + 1", "T + 1"),
    ] {
        assert_eq!(facts(given).simplify(&dim(written)).to_string(), simplified, "{written} under {given}");
    }
}

#[test]
fn an_equality_may_rest_on_divisibilities() {
    for (a, b, expected) in [
        ("B * T * H * (D // H)", "B * T * D", Some("D % H == 0")),
        ("4 * (H // 2) * (W // 2)", "H * W", Some("H % 2 == 0; W % 2 == 0")),
        ("C * P * P * (H // P) * (W // P)", "C * H * W", Some("H % P == 0; W % P == 0")),
        ("2 * (N // 2 // 2)", "N // 2", Some("(N // 2) % 2 == 0")),
        ("2 * (D // H // 2)", "D // H", Some("(D // H) % 2 == 0")),
        ("2 * H * (D // H // 2)", "D", Some("D % (2 * H) == 0")),
        ("N - N // 2", "N // 2", Some("N % 2 == 0")),
        ("3 * (N // 2)", "N", None),
        ("N", "M", None),
    ] {
        let found = facts("").divisibilities(&dim(a), &dim(b));
        let found = found.map(|all| all.iter().map(Condition::to_string).collect::<Vec<_>>().join("; "));
        assert_eq!(found.as_deref(), expected, "{a} against {b}");
    }
}
