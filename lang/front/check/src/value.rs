//! What the solver knows of an expression.

use std::fmt;
use std::sync::Arc;

use cg_ir::ValueId;
use cg_source::{Name, TokenSpan};
use cg_types::{Condition, Dim, Extent, Json, Shape, Storage, Substitution, Type, Var, VarKind};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Value {
    /// For a value that adapts, the type that it has with no context.
    pub ty: Type,
    /// `None` until the value is materialised.
    pub ir: Option<ValueId>,
    pub known: Known,
    /// A literal, or an arithmetic of literals and dims, that has yet to take an element type from its context.
    pub adapts: bool,
    /// The user's expression.
    pub span: TokenSpan,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Known {
    Nothing,
    /// Each element, row-major, of a literal or of a small `i64` or `bool` tensor.
    Numbers(Arc<[Number]>),
    /// What a `bool` scalar says about dims.
    Test(Arc<Test>),
    Text(Name),
    /// The parts of a tuple or a list. Brackets given straight to a built-in may be ragged, and are then a tuple.
    Parts(Arc<[Value]>),
    /// The values in a file that `load` has read, or in a part of it.
    Json(Json),
    /// A checkpoint that was loaded with no type, or a part of one. Its names are in no order that the user gave them.
    Unordered,
    /// A storage given as an argument: `dtype = f16`. Its type is `none`, and it never reaches the IR.
    Storage(Storage),
    /// A graph for a port that takes one, or `None` for a port that is not bound yet. It never reaches the IR either.
    Graph(Option<cg_source::ItemId>),
    Closure(Arc<Closure>),
}

/// A function that was lifted out of a body, with what it reads there.
#[derive(Debug, PartialEq)]
pub(crate) struct Closure {
    pub function: cg_source::ItemId,
    /// A tuple of the values that it has captured, which is its first input.
    pub environment: ValueId,
    pub environment_type: Type,
    /// What its leading storage variables stand for.
    pub storages: Vec<Storage>,
    /// The `var`s that it reads: the position of each among the locals, and the value that it had.
    pub vars: Vec<(usize, Option<ValueId>)>,
}

impl Closure {
    /// All that an instance needs to know of it, beside its function.
    pub fn ty(&self) -> Type {
        let storages = self.storages.iter().cloned().map(Type::scalar);
        Type::tuple([self.environment_type.clone()].into_iter().chain(storages))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Number {
    Bool(bool),
    Int(Dim),
    /// An integer literal outside `i64`.
    Big(i128),
    Float(f64),
    /// An `f64` scalar computed from dims, such as `sqrt(D)`.
    Real(ValueId),
    /// The sizes in a run, as in `[..S, 1]`.
    Run(Var),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Test {
    pub when_true: Vec<Condition>,
    pub when_false: Vec<Condition>,
}

impl Test {
    /// For a `bool` that is true exactly where `condition` holds.
    pub fn of(condition: Condition) -> Known {
        Known::Test(Arc::new(Test { when_false: vec![condition.negated()], when_true: vec![condition] }))
    }

    /// For `left and right`, whose operands both have the outcome `true` if it does; or for `or`, with `false`.
    pub fn both(outcome: bool, left: &Value, right: &Value) -> Known {
        let both = [left.implications(outcome), right.implications(outcome)].concat();
        let (when_true, when_false) = if outcome { (both, Vec::new()) } else { (Vec::new(), both) };
        Known::Test(Arc::new(Test { when_true, when_false }))
    }
}

/// A tensor that is in the IR, as a primitive takes it.
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub ir: ValueId,
    pub storage: Storage,
    pub shape: Shape,
    pub span: TokenSpan,
}

impl Operand {
    pub fn ty(&self) -> Type {
        Type::tensor(self.storage.clone(), self.shape.clone())
    }

    pub fn value(&self) -> Value {
        Value { ty: self.ty(), ir: Some(self.ir), known: Known::Nothing, adapts: false, span: self.span }
    }
}

impl Number {
    pub fn integer(value: i128) -> Number {
        i64::try_from(value).map_or(Number::Big(value), |small| Number::Int(Dim::from(small)))
    }

    pub fn as_integer(&self) -> Option<i128> {
        match self {
            Number::Int(dim) => dim.as_constant().map(i128::from),
            Number::Big(value) => Some(*value),
            _ => None,
        }
    }

    /// The value of a constant, integer or not.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Number::Float(value) => Some(*value),
            other => other.as_integer().map(|value| value as f64),
        }
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Number::Float(_) | Number::Real(_))
    }

    pub fn vars(&self) -> Vec<Var> {
        match self {
            Number::Int(dim) => dim.vars(),
            Number::Run(run) => vec![run.clone()],
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Number::Bool(value) => value.fmt(f),
            Number::Int(dim) => dim.fmt(f),
            Number::Big(value) => value.fmt(f),
            Number::Float(value) if value.is_nan() => f.write_str("nan"),
            Number::Float(value) => write!(f, "{value:?}"),
            Number::Real(_) => f.write_str("a fraction"),
            Number::Run(run) => run.fmt(f),
        }
    }
}

impl Value {
    pub fn pending(ty: Type, known: Known, span: TokenSpan) -> Value {
        Value { ty, ir: None, known, adapts: false, span }
    }

    pub fn error(span: TokenSpan) -> Value {
        Value::pending(Type::Error, Known::Nothing, span)
    }

    pub fn none(span: TokenSpan) -> Value {
        Value::pending(Type::None, Known::Nothing, span)
    }

    pub fn unit(span: TokenSpan) -> Value {
        Value::pending(Type::unit(), Known::Parts(Arc::new([])), span)
    }

    pub fn text(text: Name, span: TokenSpan) -> Value {
        Value::pending(Type::scalar(Storage::String), Known::Text(text), span)
    }

    pub fn storage_argument(storage: Storage, span: TokenSpan) -> Value {
        Value::pending(Type::None, Known::Storage(storage), span)
    }

    /// A tensor of numbers, which adapts unless they are `bool`.
    pub fn literal(numbers: Arc<[Number]>, shape: Shape, span: TokenSpan) -> Value {
        let storage = match numbers.first() {
            Some(Number::Bool(_)) => Storage::BOOL,
            _ if numbers.iter().any(Number::is_float) => Storage::F32,
            _ => Storage::I64,
        };
        let adapts = storage != Storage::BOOL;
        Value { adapts, ..Value::pending(Type::tensor(storage, shape), Known::Numbers(numbers), span) }
    }

    /// A literal of this element type, where its context asks for none.
    pub fn defaulting_to(self, storage: Storage) -> Value {
        Value { ty: Type::tensor(storage, self.shape().cloned().unwrap_or_default()), ..self }
    }

    /// The element type of literals with a fraction among them, where nothing asks for one. A file's are `f64`.
    pub fn default_float<'a>(literals: impl IntoIterator<Item = &'a Value>) -> Option<Storage> {
        let floats =
            literals.into_iter().filter_map(Value::storage).filter(|it| [Storage::F32, Storage::F64].contains(it));
        floats.max_by_key(|storage| **storage == Storage::F64).cloned()
    }

    pub fn number(number: Number, span: TokenSpan) -> Value {
        Value::literal(Arc::new([number]), Shape::default(), span)
    }

    pub fn truth(truth: bool, span: TokenSpan) -> Value {
        Value::number(Number::Bool(truth), span)
    }

    pub fn dim(dim: Dim, span: TokenSpan) -> Value {
        Value::number(Number::Int(dim), span)
    }

    /// The `i64` vector of these sizes.
    pub fn sizes(shape: &Shape, span: TokenSpan) -> Value {
        let numbers = shape.0.iter().map(|extent| match extent {
            Extent::Dim(dim) => Number::Int(dim.clone()),
            Extent::Run(run) => Number::Run(run.clone()),
        });
        Value::vector(numbers.collect(), span)
    }

    /// A literal vector. If there is a run among its numbers, its length is unknown.
    pub fn vector(numbers: Arc<[Number]>, span: TokenSpan) -> Value {
        let has_run = numbers.iter().any(|number| matches!(number, Number::Run(_)));
        let length = if has_run { Dim::wildcard() } else { Dim::from(numbers.len() as i64) };
        Value::literal(numbers, Shape::of([length]), span)
    }

    pub fn is_none(&self) -> bool {
        self.ty == Type::None && self.known == Known::Nothing
    }

    pub fn storage(&self) -> Option<&Storage> {
        self.ty.as_tensor().map(|tensor| &tensor.storage)
    }

    pub fn shape(&self) -> Option<&Shape> {
        self.ty.as_tensor().map(|tensor| &tensor.shape)
    }

    pub fn is_scalar(&self) -> bool {
        self.shape().is_some_and(Shape::is_scalar)
    }

    pub fn numbers(&self) -> Option<&[Number]> {
        match &self.known {
            Known::Numbers(numbers) => Some(numbers),
            _ => None,
        }
    }

    /// The value of a scalar, if it is known.
    pub fn as_number(&self) -> Option<&Number> {
        self.numbers().filter(|_| self.is_scalar())?.first()
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.as_number()? {
            Number::Bool(value) => Some(*value),
            _ => None,
        }
    }

    pub fn as_text(&self) -> Option<&Name> {
        match &self.known {
            Known::Text(text) => Some(text),
            _ => None,
        }
    }

    /// What holds where this condition is `outcome`.
    pub fn implications(&self, outcome: bool) -> Vec<Condition> {
        match &self.known {
            Known::Test(test) if outcome => test.when_true.clone(),
            Known::Test(test) => test.when_false.clone(),
            _ => Vec::new(),
        }
    }

    pub fn with_known(self, known: Known) -> Value {
        Value { known, ..self }
    }

    /// How a message names what this is.
    pub fn described(&self) -> String {
        match &self.known {
            Known::Storage(storage) => format!("the storage `{storage}`"),
            _ => format!("`{}`", self.ty),
        }
    }
}

/// `ty` with `?` for each size that uses a `forgotten` variable, or is too complex.
pub(crate) fn forget(ty: &Type, forgotten: impl Fn(&Var) -> bool) -> Type {
    // Whole sizes are replaced, since their variables could cancel: `a - b` is not `? - ?`.
    let is_lost = |dim: &Dim| dim.fault().is_some() || dim.has_var(&forgotten);
    let blurred = ty.map_dims(&|dim| if is_lost(dim) { Dim::wildcard() } else { dim.clone() });
    let mut runs = Substitution::default();
    for run in blurred.vars().into_iter().filter(|var| var.kind == VarKind::Run && forgotten(var)) {
        runs.rename(run, Var::wildcard(VarKind::Run));
    }
    if runs.runs.is_empty() { blurred } else { runs.ty(&blurred) }
}
