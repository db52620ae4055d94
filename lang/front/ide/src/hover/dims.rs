//! Where a dim gets its size from.

use cg_check::{Analysis, Port, Subject};
use cg_source::{Name, Span};
use cg_types::{Type, Var, VarKind};

use crate::headers::signature_around;

/// `dim B  # axis 0 of x: f32[B, 4]`, if `name` at `span` is a dim that a header or an annotation brings in.
pub(super) fn origin(analysis: &Analysis, span: Span, name: &Name) -> Option<String> {
    let notes = analysis.notes(span.item);
    let declared =
        notes.iter().filter(|note| note.span == span.tokens).find_map(|note| super::declaration_of(note, span));
    let is_it = |var: &Var| var.name.as_ref() == Some(name) && matches!(var.kind, VarKind::Size | VarKind::Run);
    if let Some(signature) = signature_around(analysis, span)
        && let Some(generic) = signature.generics.iter().find(|generic| is_it(&generic.var))
        && declared.is_none_or(|declared| declared == generic.declared)
    {
        let var = &generic.var;
        let by_port = |port: &Port| match &port.dim {
            Some(own) => (own == var).then(|| "given at each call".to_owned()),
            None => position(var, &port.name, port.ty.as_ref()?),
        };
        let is_parameter = signature.output.schema().is_some_and(|schema| schema.item == span.item);
        let origin = signature.ports.iter().find_map(by_port).filter(|_| !is_parameter);
        return Some(format!(
            "dim {var}  # {}",
            origin.unwrap_or_else(|| format!("a parameter of {}", signature.name))
        ));
    }
    // `let hits: i64[K] = …` binds `K` after `hits` in the text.
    let declared = declared.filter(|declared| declared.item == span.item)?;
    let annotated = notes.iter().filter(|note| note.span.end < declared.tokens.start);
    let mut origins = annotated.filter_map(|note| {
        let (Subject::Binding { name, visible }, Some(ty)) = (&note.subject, &note.ty) else { return None };
        let var = ty.vars().into_iter().find(is_it).filter(|_| declared.tokens.end <= visible.start)?;
        Some(format!("dim {var}  # {}", position(&var, name, ty)?))
    });
    origins.next()
}

fn position(var: &Var, holder: &str, ty: &Type) -> Option<String> {
    let holder = format!("{}: {ty}", cg_source::quoted(holder));
    let Some(tensor) = ty.as_tensor() else { return ty.vars().contains(var).then(|| format!("from {holder}")) };
    if tensor.shape.run().is_some_and(|(_, run)| run == var) {
        return Some(format!("any number of axes of {holder}"));
    }
    let position = tensor.shape.0.iter().position(|it| it.as_dim().and_then(|dim| dim.as_var()) == Some(var))?;
    Some(format!("axis {} of {holder}", tensor.shape.axis(position)))
}
