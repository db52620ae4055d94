//! A value where it is used: a literal if it is known, and otherwise a weight or a name.

use cg_onnx::{Element, ValueId, spelled_name};
use cg_types::{DType, Dim, Extent, Type, Var, spelled_type};

use crate::known::Known;
use crate::term::{Level, Piece, Term};

/// Stands on both sides of a value's number, while that is the name of a variable in a dim.
const MARK: char = '\u{e000}';

impl Known<'_> {
    /// It has its own element type, whatever is around it.
    pub fn operand(&self, id: ValueId) -> Term {
        let id = self.original(id);
        match (self.literal(id), self.dtype(id)) {
            (Some(literal), Some(dtype)) => typed(literal, dtype),
            _ if self.is_weight(id) => Term::weight(id),
            _ => Term::value(id),
        }
    }

    /// As [`Known::operand`], but arithmetic on it is in its element type, where that on literals alone is in `f64`.
    pub fn rounded_operand(&self, id: ValueId) -> Term {
        let literal = self.literal(id).filter(|_| self.dtype(id) == Some(DType::F32));
        literal.map_or_else(|| self.operand(id), |literal| Term::call("cast", [literal, "f32".into()]))
    }

    /// The inputs that a run need not give, each with its default.
    pub fn optional_inputs(&self) -> impl Iterator<Item = (ValueId, Term)> {
        self.model.inputs.iter().filter(|&&id| self.constant(id).is_none()).filter_map(|&id| {
            let tensor = self.stored(id)?;
            Some((id, if self.roles.contains_key(&id) { Term::weight(id) } else { tensor.literal().into() }))
        })
    }

    /// For broadcasting against `other`, which has the same element type.
    pub fn operand_beside(&self, id: ValueId, other: ValueId) -> Term {
        let adds_no_axis = self.rank(id).zip(self.rank(other)).is_some_and(|(own, other)| own <= other);
        let literal = self.scalar(id).filter(|_| adds_no_axis).or_else(|| self.literal(id));
        literal.filter(|_| self.literal(other).is_none()).unwrap_or_else(|| self.operand(id))
    }

    /// The one element of a value, as a scalar.
    pub fn item(&self, id: ValueId) -> Term {
        match (self.scalar(id), self.rank(id)) {
            (Some(scalar), _) => scalar,
            (_, Some(0)) => self.operand(id),
            _ => Term::call("reshape", [self.operand(id), "[]".into()]),
        }
    }

    /// It takes its element type from its context.
    pub fn literal(&self, id: ValueId) -> Option<Term> {
        match self.constant(id) {
            Some(_) if self.is_weight(id) => None,
            Some(tensor) => Some(tensor.literal().into()),
            None => {
                let shape: Vec<i64> = self.shape(id)?.iter().map(Dim::as_constant).collect::<Option<_>>()?;
                let is_spelled_empty = shape == [0] && self.dtype(id) == Some(DType::I64);
                Some(nested(self.followed(id).filter(|all| !all.is_empty() || is_spelled_empty)?, &shape))
            }
        }
    }

    /// A literal of one element, without its brackets.
    pub fn scalar(&self, id: ValueId) -> Option<Term> {
        match self.constant(id) {
            Some(_) if self.is_weight(id) => None,
            Some(tensor) => Some(tensor.item()?.spelled(tensor.dtype).into()),
            None => self.followed(id).filter(|all| all.len() == 1)?.pop(),
        }
    }

    fn followed(&self, id: ValueId) -> Option<Vec<Term>> {
        let is_bool = self.dtype(id)? == DType::Bool;
        let spell = |dim: &Dim| match is_bool {
            true => Some(Element::Bool(dim.as_constant()? != 0).spelled(DType::Bool).into()),
            false => self.dim(dim, id),
        };
        self.elements(id)?.iter().map(spell).collect()
    }

    /// `None` if it depends on data that no name holds where `user` is made.
    pub fn dim(&self, dim: &Dim, user: ValueId) -> Option<Term> {
        if let Some(name) = dim.as_var().filter(|var| self.dims.contains(var)).and_then(|var| var.name.as_ref()) {
            return Some(spelled_name(name).into());
        }
        let is_plain = |var: &Var| self.dims.contains(var) && var.name.as_ref().is_some_and(|it| !it.contains(MARK));
        if dim.fault().is_some() || !dim.vars().iter().all(|var| is_plain(var) || self.variable(var, user).is_some()) {
            return None;
        }
        let marked = dim.substitute(&mut |var| {
            let name = format!("{MARK}{}{MARK}", self.variable(var, user)?.0);
            Some(Dim::var(Var { name: Some(name.into()), ..var.clone() }))
        });
        let text = marked.to_string().replace(&format!("`{MARK}"), &MARK.to_string());
        let text = text.replace(&format!("{MARK}`"), &MARK.to_string());
        let piece = |(position, text): (usize, &str)| match text.parse() {
            Ok(number) if position % 2 == 1 => Some(Piece::Value(ValueId(number), Level::Atom)),
            _ => (!text.is_empty()).then(|| Piece::Text(text.to_owned())),
        };
        let level = match () {
            () if text.contains(' ') => Level::Sum,
            () if text.starts_with('-') => Level::Sign,
            () => Level::Atom,
        };
        Some(Term { pieces: text.split(MARK).enumerate().filter_map(piece).collect(), level })
    }

    pub fn sizes(&self, dims: &[Dim], user: ValueId) -> Option<Term> {
        Some(Term::list(dims.iter().map(|dim| self.dim(dim, user)).collect::<Option<Vec<_>>>()?))
    }

    /// A dim of the ports alone, as a type has it.
    pub fn stated(&self, dim: &Dim) -> Option<String> {
        let name = dim.as_var().and_then(|var| var.name.as_deref());
        let is_stated = dim.fault().is_none() && dim.vars().iter().all(|var| self.dims.contains(var));
        is_stated.then(|| name.map_or_else(|| dim.to_string(), spelled_name))
    }

    /// With `?` for what the ports do not decide.
    pub fn written_type(&self, id: ValueId) -> String {
        self.ty(id).map_or(DType::F32.to_string(), |ty| self.written(ty))
    }

    fn written(&self, ty: &Type) -> String {
        let size = |dim: &Dim| self.stated(dim).unwrap_or("?".to_owned());
        match ty {
            Type::List(element, length) => format!("[{}; {}]", self.written(element), size(length)),
            Type::Tensor(tensor) => {
                let extents = tensor.shape.0.iter().map(|it: &Extent| it.as_dim().map_or("..".to_owned(), size));
                spelled_type(tensor.storage.base(), &extents.collect::<Vec<_>>())
            }
            other => other.to_string(),
        }
    }

    pub fn has_stated_shape(&self, id: ValueId) -> bool {
        self.shape(id).is_some_and(|dims| dims.iter().all(|dim| self.stated(dim).is_some()))
    }
}

fn typed(literal: Term, dtype: DType) -> Term {
    match dtype {
        DType::F32 | DType::I64 | DType::Bool => literal,
        _ => Term::call("cast", [literal, dtype.name().into()]),
    }
}

/// The argument that gives a new tensor its element type, where it needs one.
pub fn dtype_argument(dtype: DType) -> Option<Term> {
    (dtype != DType::F32).then(|| Term::named("dtype", dtype.name()))
}

fn nested(mut elements: Vec<Term>, shape: &[i64]) -> Term {
    let Some((&size, inner)) = shape.split_first() else { return elements.remove(0) };
    let step = elements.len() / size.max(1) as usize;
    Term::list(elements.chunks(step.max(1)).map(|row| nested(row.to_vec(), inner)))
}
