//! Makes files of random graphs, and tests that print what those give.

const GRAPHS: usize = 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// In this element type, with infinities and zeros of both signs. No pass may change a bit.
    Exact(&'static str),
    /// With products, norms and attention, on numbers that rounding does not upset, and with NaN.
    Rounded,
}

/// In a pattern, `M` stands for a matrix, `V` for a row, `S` for a scalar, `I` for an integer, `B` for a condition, `H`
/// for an earlier graph and `T` for the element type. Each `X` is the same matrix, and each `N` the same new name.
#[rustfmt::skip]
const MATRICES: &[&str] = &[
    "(M + M)", "(M - M)", "(M * V)", "(M + S)", "(S * M)", "(M - S)", "(-M)", "(-(-M))", "tanh(M)", "sin(M)", "relu(M)",
    "maximum(M, 0)", "(X * X)", "(M * 0)", "(M * 1)", "(M + 0)", "(M / 1)", "(M * ones([R, C], dtype = T))",
    "(M + zeros_like(M))", "broadcast_to(V, [R, C])", "transpose(transpose(M))", "swapaxes(sin(transpose(M)), 0, 1)",
    "reshape(reshape(M, [R * C]), [R, C])", "pad(M, [0, 0], [0, 0])", "pad(M, [1, 0], [0, 0])[1:]", "M[0:R]",
    "flip(M, axis = 1)", "concat([M])", "cumsum(M, axis = 0)", "(M, M).1", "[M, M][I % 2]", "stop_gradient(M)",
    "(if B { M } else { M })", "H(M, V, w, I)", "H(M, V, w, I)", "((M as T[?, C]) as T[R, C])",
    "(((M as T[..]) * (V as T[..])) as T[R, C])", "transpose(_same(transpose(M)))", "cast(cast(M, f32), T)",
    "stack([row * V for row in M])", "stack([if row[0] > S { -row } else { V } for row in M])", "_again(M)",
    "rearrange(rearrange(M, \"r c -> (c r)\"), \"(c r) -> r c\", r = R)", "roll(M, I, axis = 1)",
];
#[rustfmt::skip]
const EXACT_MATRICES: &[&str] = &[
    "(1 / M)", "(M / M)", "log(M)", "exp(M)", "sqrt(M)", "where(M > V, M, S)", "where(isnan(X), M, X)", "sign(M)",
    "(M + -0.0)", "(M - -0.0)", "minimum(M, M)", "cast(cast(M, i32) * 1 + 0, T)", "floor(M)", "gelu(M)",
];
#[rustfmt::skip]
const ROUNDED_MATRICES: &[&str] = &[
    "(M @ w)", "tanh(M @ w + V)", "relu(V + M @ transpose(w) + M)", "(M - 0.5 * (M @ w))", "sigmoid((M @ w) * V - V)",
    "((M @ w) / 4 + M)", "(X @ w + X @ w)", "(softmax(M @ transpose(M) / 2 + sum(M, axis = 1)) @ M)",
    "((softmax(transpose(M @ w) @ M * S) @ w + w)[0:1] + M)", "(X * (erf(X / sqrt(2.0)) + 1) * 0.5)", "(X * sigmoid(X))",
    "(0.5 * X * (1 + tanh(0.7978845608 * (X + 0.044715 * X * X * X))))", "softmax(M)", "tanh(M ** 2)",
    "((X - mean(X, axis = 1, keepdims = true)) / sqrt(variance(X, axis = 1, keepdims = true) + 0.5) * V + V)",
    "(X * rsqrt(mean(X * X, axis = -1, keepdims = true) + 0.5) * V)", "batch_norm(M @ w + V, V, V, V, exp(sin(V)))",
    "transpose(relu(batch_norm(conv(transpose(M)[none], w[:, :, none], V), V, V, V, exp(sin(V))))[0])",
    "transpose((conv(transpose(M)[none], w[:, :, none]) * V[:, none] + transpose(M))[0])",
    "(M + sum(transpose(M), axis = 1))", "stack([softmax(row @ w + V) for row in M])",
    "stack([grad(sum(sin(row @ w)), w)[0] for row in M])",
];
const ROWS: &[&str] =
    &["(V * S)", "sin(V)", "(V + V)", "M[0]", "w[1]", "full([C], 2.0, dtype = T)", "cast(arange(C), T)"];
const SCALARS: &[&str] = &["V[0]", "sin(M[0, 1])", "cast(I, T)", "cast(R, T)", "cast(0.5, T)", "cast(1, T)"];
const INTEGERS: &[&str] = &["(I + 0)", "(I * 1)", "(I % 3)", "(R - 1)", "(I // 2)", "shape(M)[0]"];
const CONDITIONS: &[&str] = &["I > 1", "R > 2", "I == 0", "sum(ones([2])) > 1", "isnan(sum(V))"];
/// `{}` stands for more statements, `Z` for a matrix that may be assigned and `P` for a pair of them.
#[rustfmt::skip]
const STATEMENTS: &[&str] = &[
    "let N = M", "let N = M", "let N = M", "@nofold let N = M", "Z = M", "Z = M", "Z += V", "Z[0] = V", "Z[I % R, 1] = S",
    "P.0 = M", "P.1[0] = V", "P = (P.1, M)", "print(V)", "print(I, B)", "let _N = M",
    "for i in range(I % 3) {\n{}\n}", "for i in range(2) {\n{}\n}", "for i in range(0) {\n{}\n}",
    "if B {\n{}\n} else {\n{}\n}", "var count = 0\nwhile count < I % 3 {\ncount += 1\n{}\n}",
    "for i in range(3) {\n{}\nif B { break }\n{}\n}", "for i in range(3) {\nif B { continue }\n{}\n}",
    "if isnan(sum(M)) { return M }", "if n > 2 {\n{}\nreturn M\n}",
    " graph local_count(y: T[R, C]) { y * v + x }\nZ = local_count(M)",
];
/// Some of these stop the run, though nothing reads them.
#[rustfmt::skip]
const RISKS: &[&str] = &[
    "let _N = V[n + I]", "let _N = 6 // cast(I, i32)", "assert(I < 3)", "let _N = (M as T[?, ?]) as T[3, C]",
    "let _N = max(M[0:cast(n > 1, i64)])", "let _N = [M, M][n + I - 1]",
    "let _N = zeros(cast(cast([I, I], f32), i64) - 1)", "let _N = (M as T[..]) + (ones([3, 1], dtype = T) as T[..])",
];

pub fn program(seed: u64, kind: Kind) -> String {
    let mut maker = Maker { state: seed, kind, graphs: 0, matrices: Vec::new(), in_loop: false, names: 0 };
    let ty = maker.element();
    let mut text = format!("graph _same(x: {ty}[..S]) -> {ty}[..S] {{ x }}\n");
    text += &format!("@recompute\ngraph _again(x: {ty}[R, C]) -> {ty}[R, C] {{ sin(x) * x }}\n");
    text += &format!("graph _first(x: {ty}[R, C], v: {ty}[C], w: {ty}[C, C], n: i64) -> {ty}[R, C] {{ x - v }}\n");
    for number in 0..GRAPHS {
        maker.matrices = vec!["x".to_owned()];
        let start = format!("var z = {}\nvar p = (x, {})", maker.expand("M", 1), maker.expand("M", 1));
        maker.matrices.extend(["z", "p.0", "p.1"].map(str::to_owned));
        let body = maker.statements(4, 2);
        let result = maker.expand("M", 2);
        let result =
            if kind == Kind::Rounded { format!("tanh({result} + z)") } else { format!("minimum({result}, z)") };
        text += &format!(
            "graph g{number}(x: {ty}[R, C], v: {ty}[C], w: {ty}[C, C], n: i64) -> {ty}[R, C] requires R > 0, C > 1 {{\n\
             {start}\n{body}\n{result}\n}}\n"
        );
        maker.graphs += 1;
        text += &maker.tests(number);
    }
    text
}

struct Maker {
    state: u64,
    kind: Kind,
    graphs: usize,
    /// The names of those in scope.
    matrices: Vec<String>,
    in_loop: bool,
    names: usize,
}

impl Maker {
    fn below(&mut self, bound: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn element(&self) -> &'static str {
        if let Kind::Exact(element) = self.kind { element } else { "f32" }
    }

    /// Tests of a graph and of its gradient: on constants, on numbers that only the run knows, and at unknown sizes.
    fn tests(&mut self, graph: usize) -> String {
        let ty = self.element();
        let special = match self.kind {
            Kind::Exact(_) => "[[0.0, -0.0, inf, 1.5], [nan, -inf, 2.0, -3.0], [0.25, 1.0, -1.0, 300.0]]",
            Kind::Rounded => "[[0.1, -0.7, 0.9, 1.5], [0.4, -0.2, 2.1, nan], [0.25, 1.1, -1.2, 0.3]]",
        };
        let inputs = [
            format!("let x: {ty}[3, 4] = {special}"),
            format!("let x = normal([{}, 4], seed = {graph}, dtype = {ty})", 1 + self.below(4)),
            format!("let x: {ty}[Rows, 4] = normal([3, 4], seed = {graph}, dtype = {ty}) as {ty}[?, 4]"),
        ];
        let test = |(variant, input): (usize, &String)| {
            let call = format!("g{graph}(x, v, w, {})", self.below(4));
            let shown = if self.below(2) == 0 { "y" } else { "y, grad(sum(y * y), x), grad(sum(y), w)" };
            format!(
                "@allow(unreached-gradient)\ntest \"{graph}.{variant}\" {{\n{input}\n\
                 let (v, w) = (normal([4], seed = 1, dtype = {ty}), 0.5 * normal([4, 4], seed = 2, dtype = {ty}))\n\
                 let y = {call}\nprint({shown})\n}}\n"
            )
        };
        inputs.iter().enumerate().map(test).collect()
    }

    fn statements(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.statement(depth)).collect::<Vec<_>>().join("\n")
    }

    fn statement(&mut self, depth: usize) -> String {
        let choices = if self.below(16) == 0 { RISKS } else { STATEMENTS };
        let pattern = self.pick(choices);
        if depth == 0 && pattern.contains("{}") {
            return self.statement(depth);
        }
        self.names += 1;
        let name = format!("m{}", self.names);
        let mut pieces = pattern.split("{}").map(|piece| piece.replace("count", &format!("count_{name}")));
        let mut text = self.expand(&pieces.next().unwrap_or_default(), 2).replace('N', &name);
        for piece in pieces {
            let (scope, in_loop) = (self.matrices.len(), self.in_loop);
            self.in_loop |= pattern.starts_with("for");
            text += &self.statements(2, depth - 1);
            text += &self.expand(&piece, 1);
            self.matrices.truncate(scope);
            self.in_loop = in_loop;
        }
        self.matrices.extend(pattern.contains(" N").then_some(name));
        text
    }

    fn expand(&mut self, pattern: &str, depth: usize) -> String {
        let same = if pattern.contains('X') { self.expand("M", depth.min(1)) } else { String::new() };
        let piece = |letter: char| {
            let is_leaf = depth == 0 || self.below(4) == 0;
            let choices = match letter {
                'M' if is_leaf => {
                    let position = self.below(self.matrices.len());
                    return self.matrices[position].clone();
                }
                'M' if self.below(5) < 3 => MATRICES,
                'M' if self.kind == Kind::Rounded => ROUNDED_MATRICES,
                'M' => EXACT_MATRICES,
                'V' if is_leaf => return "v".to_owned(),
                'V' => ROWS,
                'S' if is_leaf => return self.pick(&["0", "1", "2", "0.5", "-1"]).to_owned(),
                'S' => SCALARS,
                'I' if is_leaf && self.in_loop => return self.pick(&["i", "n"]).to_owned(),
                'I' if is_leaf => return self.pick(&["n", "n", "(n + 1)"]).to_owned(),
                'I' => INTEGERS,
                'B' => CONDITIONS,
                'H' if self.graphs == 0 => return "_first".to_owned(),
                'H' => return format!("g{}", self.below(self.graphs.min(3))),
                'X' => return same.clone(),
                'T' => return self.element().to_owned(),
                'Z' | 'P' => return letter.to_lowercase().to_string(),
                _ => return letter.to_string(),
            };
            let pattern = self.pick(choices);
            self.expand(pattern, depth.saturating_sub(1))
        };
        pattern.chars().map(piece).collect()
    }
}
