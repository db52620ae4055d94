//! What is differentiated.

/// These take no float to a float, or are the derivatives themselves.
pub const WITHOUT_SLOPE: &str = "
    zeros ones eye zeros_like ones_like one_hot normal uniform shape isnan isinf any all argmax argmin argsort nonzero
    histogram bincount searchsorted isclose randint categorical quantise
    len append files exists read_line has_line print plot scatter hist show
    assert assert_close load save address grad vjp jvp stop_gradient
    == != < <= > >= and or not & | ^ ~ << >>
";

pub const ITEMS: &str = "
schema Pair<T: float> { w: T[3], b: T }
graph dense<T: float>(x: T[..S, I], w: T[I, O], b: T[O]) -> T[..S, O] { x @ w + b }
graph pooled<T: float>(x: T[B, C, L], w: T[C, C, 2], K: dim) { max_pool(conv(x, w, w[0, :, 0], stride = K), K) }
graph loose<T: float>(x: T[..], y: T[..]) -> T[..] { x * y }
graph gram<T: float>(a: T[..S, N, N]) -> T[..S, N, N] { a @ swapaxes(a, -1, -2) + eye(N, dtype = T) }
graph twice<T: float>(f: graph(T[N]) -> T[N], x: T[N]) -> T[N] { f(f(x)) }
@recompute
graph block<T: float>(x: T[N], w: T[N, N]) -> T[N] { tanh(x @ w) * x }
@vjp(product_rule)
graph product<T: float>(a: T[N], b: T[N]) -> T[N] { stop_gradient(sin(a) * b) }
graph product_rule<T: float>(a: T[N], b: T[N], dy: T[N]) { (dy * cos(a) * b, dy * sin(a)) }
graph until<T: float>(x: T[N], limit: T) -> T {
    var total = x[0]
    for v in x {
        if v < 0 { continue }
        total = sin(total) + v * v
        if total > limit { return total * limit }
    }
    total
}
";

/// The operands, whose elements lie between -1 and 1, and what is computed from them in the element type `T`.
#[rustfmt::skip]
pub const CASES: &[(&str, &str)] = &[
    ("x[2, 3] y[3]", "x + y"),
    ("x[2, 1] y[1, 3]", "x - y"),
    ("x[2, 3] s[]", "-x * s * x"),
    ("x[2, 3] y[2, 1]", "x / (y + 2)"),
    ("x[4] y[4]", "x * ((5 * x) // (y + 2))"),
    ("x[4] y[4]", "(5 * x) % (y + 2)"),
    ("x[4] y[4]", "(x + 2) ** y"),
    ("x[4]", "x ** 2 + x ** 3 + x ** 1 + x ** 0 + 2 ** x"),
    ("x[6]", "abs(x) + x * sign(x)"),
    ("x[6]", "x * (floor(3 * x) + ceil(3 * x) + round(3 * x))"),
    ("x[4]", "exp(x)"),
    ("x[4]", "expm1(x)"),
    ("x[4]", "log(x + 2)"),
    ("x[4]", "log1p(x / 2)"),
    ("x[4]", "sqrt(x + 2)"),
    ("x[4]", "rsqrt(x + 2)"),
    ("x[4]", "sin(x)"),
    ("x[4]", "cos(x)"),
    ("x[4]", "tanh(x)"),
    ("x[4]", "erf(x)"),
    ("x[4]", "log2(x + 2) * log10(x + 3)"),
    ("x[4]", "tan(x) + sinh(x) * cosh(x)"),
    ("x[4]", "asin(x / 2) * acos(x / 3) + atan(x) + arcsin(x / 3) + arccos(x / 2) * arctan(x)"),
    ("x[4]", "asinh(x) * acosh(x + 3) + atanh(x / 2) + arcsinh(x) + arccosh(x + 4) * arctanh(x / 3)"),
    ("x[6] y[6]", "atan2(x, y) + 2 * arctan2(y, x)"),
    ("x[4]", "real(x) * conj(x) + imag(x)"),
    ("x[9] s[]", "clip(x, s / 4 - 0.3, s / 4 + 0.3)"),
    ("x[2, 3] y[3]", "minimum(x, y) + 2 * maximum(x, y)"),
    ("x[2, 3] y[3]", "where(x > 0, sqrt(x), y)"),
    ("x[4]", "cast(cast(x, f64) ** 2, T)"),
    ("x[4]", "cast(promote(cast(x, f64), f64), T)"),
    ("x[4]", "to_tensor(to_memref(x)) * to_tensor(to_vector(x))"),
    ("x[2, 3] y[3]", "loose(x, y) as T[2, 3]"),

    ("s[]", "full([2, 3], s)"),
    ("a[] b[]", "linspace(a, b, 5)"),
    ("a[] b[]", "arange(a, a + 2.5 * (b + 2), b + 2) as T[3]"),

    ("x[2, 3, 2]", "sum(x, axis = [0, -1]) * sum(x)"),
    ("x[2, 3, 2]", "x * mean(x, axis = 1, keepdims = true) * mean(x)"),
    ("x[2, 3, 2]", "max(x, axis = 1) * max(x)"),
    ("x[2, 3, 2]", "min(x, axis = [0, 2], keepdims = true)"),
    ("x[2, 3, 2]", "prod(x, axis = [0, 2]) + prod(x + 1)"),
    ("x[3, 4]", "variance(x, axis = 0, correction = 1)"),
    ("x[3, 4]", "logsumexp(x, axis = -1) * logsumexp(x)"),
    ("x[3, 4]", "cumsum(x, axis = 0) * cumsum(x, axis = -1)"),
    ("x[2, 3]", "cumsum(x)"),
    ("x[3, 4]", "sort(x, axis = 0) * sort(x, descending = true)"),
    ("x[2, 5]", "top_k(x, 2).values"),
    ("x[3, 4]", "cumprod(x, axis = 1) * cumprod(x + 1, axis = 0)"),
    ("x[3, 4]", "std(x, axis = 1) * median(x, axis = 1) + median(x)"),
    ("x[3, 4]", "quantile(x, [0.3, 0.9], axis = 1)"),
    ("x[5]", "sum(unique(x) ** 3) * permutation(x, seed = 1)"),

    ("a[2, 3, 3] b[3, 2]", "solve(gram(a), b)"),
    ("a[3, 3] b[3]", "solve(a + 3 * eye(3), b) @ inv(a - 3 * eye(3))"),
    ("a[4, 2] b[4]", "lstsq(a + 2 * eye(4, dtype = T)[:, :2], b)"),
    ("a[2, 3]", "pinv(a + 2 * eye(3, dtype = T)[:2])"),
    ("a[2, 3, 3]", "det(a) + slogdet(gram(a)).logabsdet"),
    ("a[2, 3, 3]", "cholesky(gram(a))"),
    ("a[4, 3]", "let (q, r) = qr(a + 2 * eye(4, dtype = T)[:, :3]); concat([q, r])"),
    ("a[2, 3]", "let (q, r) = qr(a + 2 * eye(3, dtype = T)[:2]); concat([q, r], axis = 1)"),
    ("a[3, 3]", "let (w, v) = eigh(gram(a) + diag(cast([0, 3, 6], T))); concat([w[none], v * v])"),
    ("a[4, 2]", "let (u, s, vh) = svd(a + eye(4, dtype = T)[:, :2] * [4.0, 2.0]); concat([u * u, s[none], u @ vh])"),
    ("a[2, 3]", "let (u, s, vh) = svd(a + eye(3, dtype = T)[:2] * [4.0, 2.0, 0.0]); concat([vh * vh, s[:, none], u @ vh], axis = 1)"),
    ("x[2, 3]", "norm(x, axis = 1) * norm(x) + norm(x, 3, axis = 1) + norm(x, inf, axis = 1)"),
    ("x[3, 3] y[3]", "diag(y) * trace(x) + outer(diag(x), y)"),
    ("x[2, 5]", "let w = cast(x, f64); let z = fft(w) * ifft(w * w); cast(concat([real(z), imag(z)]), T)"),
    ("x[2, 3]", "cast(imag(take_along_axis(fft(cast(x, f64)), [[1, 1], [2, 0]]) ** 2), T)"),
    ("x[2, 3]", "let z = fft(cast(x, f64)); cast(abs(cumsum(z, axis = 1) @ transpose(z) + mean(z) + sqrt(z[0, 1])), T)"),
    ("x[6] y[6]", "cast(irfft(rfft(cast(x, f64)) * conj(rfft(cast(y, f64)))), T)"),
    ("x[5]", "let w = cast(x, f64); cast(irfft(exp(rfft(w) / 4) / (rfft(w) + 9), 5) * abs(fft(w)), T)"),

    ("x[2, 3, 4]", "transpose(x, [1, 2, 0])"),
    ("x[2, 3, 2]", "transpose(x) * swapaxes(x, 0, -1)"),
    ("x[2, 3]", "squeeze(unsqueeze(reshape(x, [3, 2]), 1), 1)"),
    ("x[2, 3] y[2, 1]", "concat([x, y, x], axis = -1)"),
    ("x[2, 3] y[2, 3]", "let parts = [x, y, x]; concat(parts, axis = 1)"),
    ("x[2, 3] y[2, 3]", "stack([x, y, x], axis = -2)"),
    ("x[2, 3]", "let parts = [x; 3]; stack(parts, axis = 1)"),
    ("x[2, 4]", "let (a, b) = split(x, 2, axis = 1); a * b"),
    ("x[3, 1]", "broadcast_to(x, [2, 3, 2])"),
    ("x[2, 3]", "tile(x, [2, 2])"),
    ("x[2, 3]", "repeat(x, 2, axis = 1)"),
    ("x[3]", "repeat(x, [2, 0, 1]) as T[3]"),
    ("x[2, 3]", "flip(x, axis = 1) * flip(x)"),
    ("x[3, 3]", "tril(x) + 2 * triu(x, 1)"),
    ("x[2, 3]", "take(x, [2, 0, 2, -1], axis = 1)"),
    ("x[2, 3]", "take_along_axis(x, [[0, 0, 2, 1]])"),
    ("x[1, 3]", "take_along_axis(x, [[0, 0], [2, 0]])"),
    ("x[2, 3] s[]", "pad(x, [1, 0], [0, 2], s)"),
    ("x[2, 3]", "pad(x, [1, 0], [0, 4], mode = \"reflect\") * pad(x, [0, 2], [1, 2], mode = \"edge\")"),
    ("x[2, 6]", "flatten(rearrange(x, \"b (h d) -> d r b h\", h = 2, r = 2), 1)"),
    ("x[2, 3]", "roll(x, 2, axis = 1) * roll(x, -1)"),
    ("x[2] y[3]", "let (a, b) = meshgrid(x, y); a * b"),
    ("x[2, 3] y[2, 2]", "put_along_axis(x, [[2, 0], [1, 2]], y) * scatter_add(x, [[0, 0], [2, 1]], y)"),

    ("x[4, 5]", "x[1:3, ::-2] * x[0, 2]"),
    ("x[3, 2, 2]", "x[..., none, 1]"),
    ("x[3, 2]", "x[[2, 0, 2, 2]]"),
    ("x[3, 2, 3]", "x[[2, 0, 2], :, [1, 1, 1]]"),
    ("x[3, 4]", "x[:, [[1, 1], [3, 0]]][::2]"),
    ("x[2, 4]", "sum(x[x > 0] ** 2)"),
    ("x[3, 4] y[2]", "var z = x; z[1:, 1:3] = y; z[0, 0] *= z[2, 3]; z"),
    ("x[3, 2] y[4, 2]", "var z = x; z[[2, 0, 2, -1]] = y; z * x"),
    ("x[2, 3] y[3]", "var z = x; z[:, [1, 1, 0]] = y; z"),
    ("x[2, 4] s[]", "var z = x; z[x > 0] = s; z"),

    ("a[2, 3] b[3, 2]", "a @ b"),
    ("a[3] b[3]", "a @ b"),
    ("a[2, 2, 3] b[3]", "a @ b"),
    ("a[3] b[2, 3, 2]", "a @ b"),
    ("a[2, 2, 3] b[3, 2]", "a @ b"),
    ("a[2, 1, 2, 3] b[3, 3, 1]", "a @ b"),
    ("x[3] w[3, 2] b[2]", "dense(x, w, b)"),
    ("x[2, 2, 3] w[3, 2] b[2]", "relu(dense(x, w, b))"),
    ("a[2, 2, 3] b[2, 3, 2]", "einsum(\"bij,bjk->ki\", a, b)"),
    ("a[3, 3] b[2]", "einsum(\"ii,j->ij\", a, b)"),

    ("x[6]", "relu(x)"),
    ("x[6]", "sigmoid(3 * x)"),
    ("x[6]", "silu(x)"),
    ("x[6]", "softplus(x) + leaky_relu(x) * elu(x, 0.5)"),
    ("x[2, 4, 2] g[4] b[4]", "group_norm(x, 2, g, b)"),
    ("x[1, 1, 2, 3]", "resize(x, [3, 5]) * resize(x, [3, 5], mode = \"linear\")"),
    ("q[4, 2, 2] k[2, 3, 2] v[2, 3, 2] m[2, 3] s[]", "attention(q, k, v, mask = m, scale = s)"),
    ("x[6]", "gelu(x) + 2 * gelu(x, approximate = true)"),
    ("x[3, 4]", "softmax(x) + softmax(x, axis = 0)"),
    ("x[3, 4]", "log_softmax(x) + log_softmax(x, axis = 0)"),
    ("x[2, 4] g[4] b[4] s[]", "layer_norm(x, g, b, eps = s + 1.1)"),
    ("x[2, 4] g[4]", "rms_norm(x, g)"),
    ("x[2, 2, 3] g[2] b[2] m[2] v[2]", "batch_norm(x, g, b, m, v + 2)"),
    ("q[2, 2, 3] k[2, 3, 3] v[2, 3, 2]", "attention(q, k, v, causal = true)"),
    ("q[2, 2] k[3, 2] v[3, 2]", "attention(q, k, v, mask = [[true, false, true], [false, false, false]])"),
    ("x[3, 4]", "cross_entropy(x, [1, 3, 1])"),
    ("x[2, 3] y[2, 3]", "mse(x, y)"),
    ("x[2, 3]", "sum_squares(x, T)"),
    ("x[2] y[2]", "adam_change(adam_mean(x, y, 0.9, 0.5), adam_square(x * x, y, 0.9, 0.1, 0.2, 0.5), 0.1, 0.2, 0.01)"),
    ("x[2, 2, 4, 3] w[3, 2, 2, 2] b[3]", "conv(x, w, b, padding = 1)"),
    ("x[2, 4, 8] w[2, 2, 2]", "conv(x, w, stride = 3, dilation = 2, padding = 1, groups = 2)"),
    ("x[1, 2, 3, 3] w[4, 1, 2, 1]", "conv(x, w, groups = 2)"),
    ("x[2, 2, 2, 2] w[2, 2, 2, 2] b[2]", "conv_transpose(x, w, b, stride = 2, padding = 1, output_padding = 1)"),
    ("x[1, 4, 3] w[4, 1, 2]", "conv_transpose(x, w, dilation = 3, groups = 2, output_padding = 2)"),
    ("x[2, 2, 4, 3]", "max_pool(x, 2, stride = 1, padding = 1)"),
    ("x[1, 2, 7]", "max_pool(x, 3, stride = 3, ceil_mode = true)"),
    ("x[2, 2, 4, 5]", "avg_pool(x, 3, stride = 2, padding = 1, ceil_mode = true)"),
    ("x[1, 2, 9] w[2, 2, 2]", "pooled(x, w, K = 2)"),

    ("w[3] b[]", "let t = tangent(Pair(w = w, b = b)); (t * t + sin(t)).w * b"),
    ("w[3] b[]", "var q = Pair(w = w, b = b); for i in range(3) { q.b *= q.w[i]; q.w += q.b }; q.w"),
    ("x[3] s[]", "if s > 0 { sin(x) * s } else { x * x }"),
    ("x[3] s[]", "if s < 0 { sin(x) * s } else { x * x }"),
    ("x[3] w[3, 3]", "var h = x; for i in range(4) { h = tanh(h @ w) + x }; h"),
    ("x[6]", "var z = x; for i in range(5, 0, -2) { z[i - 1] = z[i] * z[i - 1] }; z"),
    ("x[2] s[]", "var h = x; var n = 0; while n < 3 { h = sin(h * s) + h; n += 1 }; h"),
    ("x[4]", "var s = x[0]; for v in x { if v > 0 { s *= v } else { for j in range(2) { s = sin(s + v) } } }; s"),
    ("x[2] y[2]", "var a = x; var b = y; for i in range(3) { let t = a; a = b; b = t * b }; a"),
    ("x[2] y[2]", "var a = x; for i in range(0) { a = a * y }; for i in range(2) { a = a + y * y }; a"),
    ("x[2] y[2]", "var rows = [x; 3]; for i in range(1, 3) { rows[i] = rows[i - 1] * y + rows[0] }; stack(rows)"),
    ("w[3] b[]", "let qs = [Pair(w = w, b = b), Pair(w = w * w, b = w[0])]; var h = w; for q in qs { h = h * q.w + q.b }; h"),
    ("x[3]", "var h = x; for i in range(2) { h = h - 0.1 * grad(sum(cos(h * x)), h) }; h"),

    ("x[8] s[]", "until(x, s / 4 + 0.6) + until(x, s + 9)"),
    ("x[2]", "var h = x; var n = 0; while true { h = sin(h) + x; n += 1; if n == 3 { break } }; h"),
    ("x[3] y[3]", "graph moved(v: T[3]) -> T[3] { sin(v) * y }; twice(moved, x)"),
    ("x[3, 2] w[2, 2]", "stack([tanh(row @ w) * sum(row) for row in x])"),
    ("x[3, 2] w[2]", "stack([grad(sum(sin(row * w)), w) for row in x])"),
    ("x[3, 4] s[]", "[until(row, s / 4 + 0.5) for row in x]"),
    ("x[2, 3]", "stack([[a * b for a in x[0]] for b in x[1]])"),
    ("x[3] w[3, 3]", "block(block(x, w), w)"),
    ("x[3] y[3]", "product(product(x, y), x)"),
];
