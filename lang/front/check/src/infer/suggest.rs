//! Unknown names, and what may have been meant by them.

use std::sync::LazyLock;

use cg_source::{Code, Diagnostic, Name, TokenSpan};
use cg_syntax::ast::Ident;
use cg_types::Storage;
use rustc_hash::FxHashSet;

use super::{Checker, Reported};
use crate::db::Module;
use crate::names::{self, Namespace};
use crate::workspace::library::{OPERATORS, PRELUDE, STANDARD_LIBRARY, graph_names};

/// Names that other tools have for built-in things.
const SYNONYMS: &[(&str, &str)] = &[
    ("double", "f64"),
    ("usize", "i64"),
    ("str", "string"),
    ("concatenate", "concat"),
    ("cat", "concat"),
    ("expand_dims", "unsqueeze"),
    ("permute", "transpose"),
    ("astype", "cast"),
    ("randn", "normal"),
    ("rand", "uniform"),
    ("range", "arange"),
    ("clamp", "clip"),
    ("amax", "max"),
    ("amin", "min"),
    ("mse_loss", "mse"),
    ("println", "print"),
    ("randperm", "permutation"),
    ("shuffle", "permutation"),
    ("inverse", "inv"),
    ("pinverse", "pinv"),
    ("ravel", "flatten"),
    ("view", "reshape"),
    ("expand", "broadcast_to"),
    ("gather", "take_along_axis"),
    ("index_select", "take"),
    ("interpolate", "resize"),
    ("diagonal", "diag"),
    ("detach", "stop_gradient"),
    ("repeat_interleave", "repeat"),
    ("scaled_dot_product_attention", "attention"),
    ("swish", "silu"),
    ("absolute", "abs"),
    ("around", "round"),
    ("quantize", "quantise"),
];

/// Other tools' functions that cg spells in another way, so that no edit of the name will do.
const IDIOMS: &[(&str, &str)] = &[
    ("matmul dot mm bmm", "`a @ b`"),
    ("pow power square", "`x ** y`"),
    ("array tensor asarray", "`[1.0, 2.0]`, with brackets alone"),
    ("var", "`variance`"),
    ("vmap vectorize apply_along_axis", "`[f(x) for x in xs]`"),
    ("vstack hstack column_stack", "`concat` or `stack`, with an `axis`"),
    ("moveaxis movedim", "`rearrange` or `transpose`"),
    ("percentile", "`quantile`, with a share from 0 to 1"),
    ("multinomial choice", "`categorical`, which takes logits"),
    ("allclose", "`all(isclose(a, b))`"),
    ("isfinite", "`not (isnan(x) or isinf(x))`"),
    ("masked_fill nan_to_num", "`where`"),
    ("nanmean nansum nanmax nanmin nanstd nanmedian", "a reduction of `x[not isnan(x)]`"),
    ("eigvalsh", "`eigh(a).values`"),
    ("svdvals", "`svd(a).s`"),
    ("logical_and logical_or logical_not", "`and`, `or` and `not`"),
    ("size numel", "`shape(x)` or `len(x)`"),
    ("backward", "`grad(loss, weights)`"),
    ("no_grad", "`stop_gradient`"),
    ("dropout embedding linear", "`nn.dropout`, `nn.embed` and `nn.dense`, after `import \"std/nn\"`"),
    ("np numpy torch jnp jax F linalg", "the function's own name, with no prefix"),
];

/// Prefixes that other tools spell out, as in `float32`.
const LONG_PREFIXES: &[(&str, &str)] = &[("float", "f"), ("bfloat", "bf"), ("int", "i"), ("uint", "u")];

/// The functions of NumPy, PyTorch and ONNX, as [`folded`] spells them. `scripts/known_names.py` lists them.
static KNOWN: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("known_names.txt").split_ascii_whitespace().collect());

/// Each search goes through all of an item's locals, so only this many of its mistakes get one.
const SEARCHES: usize = 32;

/// What `top_k`, `topk` and `TopK` have in common.
fn folded(name: &str) -> String {
    name.chars().filter(|&character| character != '_').flat_map(char::to_lowercase).collect()
}

/// Whether `name` may be a typo for the function `candidate`. Another tool's function name is not one.
fn may_mean_function(name: &str, candidate: &str) -> bool {
    let name = folded(name);
    !KNOWN.contains(name.as_str()) || name == folded(candidate)
}

/// The candidates that are a few edits from `name`, with how many, the nearest first.
fn near_names<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Vec<(usize, S)> {
    let (lower, length) = (name.to_lowercase(), name.chars().count());
    let tolerance = if length < 3 { 0 } else { (length / 3).min(3) };
    let letters = letters(name);
    let mut near: Vec<(usize, S)> = (candidates.into_iter())
        .filter(|it| it.as_ref() != name && it.as_ref().chars().count().abs_diff(length) <= tolerance)
        // An edit adds one letter and takes one away, at most.
        .filter(|it| (letters ^ self::letters(it.as_ref())).count_ones() as usize <= 2 * tolerance)
        .map(|it| (strsim::osa_distance(&lower, &it.as_ref().to_lowercase()), it))
        .filter(|(distance, _)| *distance <= tolerance)
        .collect();
    near.sort_by_cached_key(|(distance, it)| {
        (*distance, strsim::osa_distance(name, it.as_ref()), it.as_ref().to_owned())
    });
    near.dedup_by(|a, b| a.1.as_ref() == b.1.as_ref());
    near
}

/// The set of ASCII characters in `name`.
fn letters(name: &str) -> u128 {
    name.bytes().filter(u8::is_ascii).fold(0, |set, byte| set | 1 << byte.to_ascii_lowercase())
}

/// The candidate that `name` is most likely a typo for.
pub(crate) fn near_name<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    near_names(name, candidates).into_iter().next().map(|(_, candidate)| candidate)
}

/// How cg spells a function of another tool, if not by a name of its own.
fn idiom(name: &str) -> Option<String> {
    let listed =
        IDIOMS.iter().find(|(theirs, _)| theirs.split(' ').any(|it| it == name)).map(|(_, ours)| ours.to_string());
    let is_built_in = || graph_names(PRELUDE).any(|ours| folded(ours) == folded(name));
    let operator =
        || graph_names(OPERATORS).find(|it| it.starts_with(char::is_uppercase) && folded(it) == folded(name));
    listed
        .or_else(|| operator().filter(|_| !is_built_in()).map(|it| format!("`onnx.{it}`")))
        .map(|ours| format!("in cg, write {ours}"))
}

/// What tells the members of a family apart: the digits of `layer2`, and the letter of `q_proj`.
fn marks(name: &str) -> (String, Vec<&str>) {
    (name.chars().filter(char::is_ascii_digit).collect(), name.split('_').filter(|word| word.len() == 1).collect())
}

impl Checker<'_> {
    pub(super) fn unknown_member(&mut self, module: Module, ident: &Ident) -> Reported {
        if module == self.db.operators() {
            return self.unknown_operator(ident);
        }
        let span = self.cx.shown(ident.span);
        let problem = self.cx.diagnostic(Code::UnknownName, span, format!("the imported file has no `{}`", ident.name));
        self.cx.report(self.suggest(problem, &ident.name, self.candidates(module, &ident.name, Namespace::Values)))
    }

    pub(super) fn unknown_name(&mut self, name: &Name, span: TokenSpan, namespace: Namespace) -> Reported {
        if self.locals.broken_types.contains(name) {
            return self.cx.diagnostics.fail_quietly();
        }
        let what = if namespace == Namespace::Types { "type" } else { "name" };
        let problem = self.cx.diagnostic(Code::UnknownName, span, format!("unknown {what} `{name}`"));
        if namespace == Namespace::Values && names::last_binding(self.db, self.module(), name.clone()).is_some() {
            let message = format!("`{name}` is bound only further down");
            let problem = self.cx.diagnostic(Code::UnavailableBinding, span, message).help("move its `let` above this");
            return self.cx.report(problem);
        }
        if let Some(ours) = self.synonym(name) {
            let problem = problem.help(format!("did you mean `{ours}`?")).replace(self.cx.span_of(span), ours);
            return self.cx.report(problem);
        }
        if let Some(help) = idiom(name).filter(|_| {
            namespace == Namespace::Values && near_name(name, self.searched_locals().map(|it| &it.name)).is_none()
        }) {
            return self.cx.report(problem.help(help));
        }
        if STANDARD_LIBRARY.iter().any(|(path, _)| path.strip_prefix("std/") == Some(name)) && self.is_before_dot(span)
        {
            return self.cx.report(problem.help(format!("add `import \"std/{name}\"`")));
        }
        if name == "onnx" {
            return self.cx.report(problem.help("name one of ONNX's operators, as in `onnx.Relu(x)`"));
        }
        let storages: Vec<Storage> = Storage::built_in().chain(self.locals.storages.values().cloned()).collect();
        let mut candidates: Vec<&str> = storages.iter().map(Storage::name).collect();
        if namespace == Namespace::Values && KNOWN.contains(folded(name).as_str()) {
            candidates.clear();
        }
        for module in [self.module(), self.db.prelude()] {
            candidates.extend(self.candidates(module, name, namespace));
        }
        if namespace == Namespace::Values {
            candidates.extend(self.searched_locals().map(|local| local.name.as_str()));
        }
        self.cx.report(self.suggest(problem, name, candidates))
    }

    fn is_before_dot(&self, span: TokenSpan) -> bool {
        self.cx.own_tokens.get(span.end as usize).is_some_and(|next| next.kind == cg_syntax::TokenKind::Dot)
    }

    /// cg's name for what another tool calls `name`.
    fn synonym(&self, name: &str) -> Option<String> {
        let listed = SYNONYMS.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| ours.to_string());
        let mut storages =
            LONG_PREFIXES.iter().filter_map(|(long, short)| Some(format!("{short}{}", name.strip_prefix(long)?)));
        // One convolution or pool serves every rank, as for `conv2d`.
        let stem = ["1d", "2d", "3d"].iter().find_map(|rank| name.strip_suffix(rank));
        let window = stem.filter(|stem| stem.starts_with("conv") || stem.ends_with("_pool"));
        let window = window.filter(|&stem| self.built_in_item(&stem.into(), Namespace::Values).is_some());
        listed
            .or(window.map(str::to_owned))
            .or(storages.find(|ours| Storage::named(ours).is_some_and(|it| matches!(it, Storage::Element(_)))))
    }

    /// The error for assigning to a name that nothing binds.
    pub(super) fn unknown_target(&self, name: &Name) -> Diagnostic {
        let problem = self.cx.problem(Code::UnknownName, format!("unknown name `{name}`"));
        let scope = names::scope(self.db, self.module());
        let top_level = names::similar(self.db, self.module(), name).into_iter();
        let top_level = top_level.filter(|other| scope.binding_above(self.item, other).is_some());
        match near_name(name, self.searched_locals().map(|local| &local.name).chain(top_level)) {
            Some(near) => problem.help(format!("did you mean `{near}`? A new name is bound with `let {name} = …`")),
            None => problem
                .help(format!("a new name is bound with `let {name} = …`, or with `var` if it will change"))
                .surround(self.cx.span(), "let ", ""),
        }
    }

    fn searched_locals(&self) -> impl Iterator<Item = &super::locals::Local> {
        self.locals.iter().take(if self.cx.diagnostics.count() < SEARCHES { usize::MAX } else { 0 })
    }

    /// The names in `module` that could stand where `name` does.
    fn candidates(&self, module: Module, name: &str, namespace: Namespace) -> Vec<&str> {
        let (scope, folded_name) = (names::scope(self.db, module), folded(name));
        let is_known = KNOWN.contains(folded_name.as_str());
        let fits = |candidate: &&Name| {
            let known = &scope.names[*candidate];
            let is_value = namespace == Namespace::Values;
            let is_item = known.get(Namespace::Types).is_some() || (is_value && known.get(namespace).is_some());
            (is_value && known.last_binding.is_some()) || (is_item && (!is_known || folded(candidate) == folded_name))
        };
        let similar = names::similar(self.db, module, name).into_iter();
        similar.filter(|candidate| !candidate.starts_with('_')).filter(fits).map(Name::as_str).collect()
    }

    /// As [`Checker::suggest`], where the candidates are functions.
    pub(super) fn suggest_function<S: AsRef<str>>(
        &self,
        problem: Diagnostic,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Diagnostic {
        self.suggest(problem, name, candidates.into_iter().filter(|it| may_mean_function(name, it.as_ref())))
    }

    /// Suggests the candidate nearest to `name`. It is also the fix if it is one typo away and no other is as near.
    pub(super) fn suggest<S: AsRef<str>>(
        &self,
        problem: Diagnostic,
        name: &str,
        candidates: impl IntoIterator<Item = S>,
    ) -> Diagnostic {
        let all = near_names(name, candidates);
        let Some((distance, near)) = all.first() else { return problem };
        let (at, near) = (problem.at, near.as_ref());
        // Short names of functions are one letter apart, as `rmse` and `mse` are. Only swapped letters are a sure slip.
        let is_rival = || {
            let is_built_in = self.built_in_item(&near.into(), Namespace::Values).is_some();
            is_built_in && near.len() < 6 && (name.len(), letters(name)) != (near.len(), letters(near))
        };
        let is_slip = folded(name) == folded(near) || (*distance == 1 && marks(name) == marks(near) && !is_rival());
        let is_alone = all.get(1).is_none_or(|(next, _)| next > distance);
        let problem = problem.help(format!("did you mean `{near}`?"));
        if is_slip && is_alone && self.cx.is_written_here() {
            problem.replace(at, cg_source::quoted(near))
        } else {
            problem
        }
    }
}
