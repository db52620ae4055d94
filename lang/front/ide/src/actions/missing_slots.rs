//! Adds the slots that a constructor lacks: a value of the same name where there is one, and otherwise zeros.

use cg_check::{Analysis, FileId, Interface, Subject};
use cg_source::{Diagnostic, ItemId, Location, Span};
use cg_syntax::TokenKind;
use cg_syntax::ast::{Expr, ExprKind, Node};
use cg_types::{DType, Type};

use super::signature::spelled_type;
use super::{Action, insertion};
use crate::headers::point;
use crate::path::{member_spelling, spelling, type_of};
use crate::solve::Matcher;

pub(super) fn add(analysis: &Analysis, item: ItemId, error: &Diagnostic<Location>) -> Option<Action> {
    let (span, callee, args) = analysis.tree(item).nodes().find_map(|node| match node {
        Node::Expr(Expr { kind: ExprKind::Call { callee, args, piped: false }, span }) => {
            (analysis.locate(Span { item, tokens: *span }).range == error.at.range).then_some((*span, callee, args))
        }
        _ => None,
    })?;
    let (notes, file) = (analysis.notes(item), analysis.file_of(item));
    let schema = notes.iter().find_map(|note| match note.subject {
        Subject::Item(named) if note.span.end == callee.span.end => Some(analysis.interface(named)),
        _ => None,
    });
    let Interface::Schema(schema) = schema? else { return None };
    let visible = analysis.visible_names(file, Some(Span { item, tokens: span }));
    let named = |name: &str| visible.iter().filter(|it| it.name == name).find_map(|it| type_of(&it.kind));
    let (mut matcher, mut missing) = (Matcher::new(&schema.generics), Vec::new());
    for (position, port) in schema.ports.iter().enumerate() {
        let by_name = args.iter().find(|arg| arg.name.as_ref().is_some_and(|it| it.name == port.name));
        let given = by_name.or(args.get(position).filter(|arg| arg.name.is_none())).map(|arg| &arg.value);
        missing.extend((given.is_none() && !port.has_default()).then_some(port));
        let noted = |given: &Expr| notes.iter().rfind(|note| note.span == given.span)?.ty.as_ref();
        if let Some((pattern, actual)) = port.ty.as_ref().zip(given.map_or_else(|| named(&port.name), noted)) {
            matcher.ty(pattern, actual);
        }
    }
    let mut slots = Vec::new();
    for port in &missing {
        let own = named(&port.name).map(|_| spelling(&port.name));
        let value = own.or_else(|| zeros(analysis, file, &matcher.values.ty(port.ty.as_ref()?)))?;
        slots.push(format!("{} = {value}", member_spelling(&port.name)));
    }
    let title = match &missing[..] {
        [] => return None,
        [only] => format!("Add the missing slot `{}`", only.name),
        all => format!("Add the {} missing slots", all.len()),
    };
    let gap = match analysis.tokens(item)[span.end as usize - 2].kind {
        TokenKind::OpenParen => "",
        TokenKind::Comma => " ",
        _ => ", ",
    };
    let edits = vec![insertion(point(analysis, item, span.end - 1), format!("{gap}{}", slots.join(", ")))];
    Some(Action { title, resolves: Some((error.code, error.at.range.clone())), edits })
}

fn zeros(analysis: &Analysis, file: FileId, ty: &Type) -> Option<String> {
    match ty {
        Type::Tensor(tensor) => {
            let sizes = Vec::from_iter(tensor.shape.dims()?.iter().map(ToString::to_string)).join(", ");
            let dtype = (tensor.storage.dtype() != Some(DType::F32)).then(|| format!(", dtype = {}", tensor.storage));
            Some(format!("zeros([{sizes}]{})", dtype.unwrap_or_default()))
        }
        Type::List(element, length) => Some(format!("[{}; {length}]", zeros(analysis, file, element)?)),
        Type::Record(record) => {
            let name = record.schema.as_ref().map_or(Some(String::new()), |_| spelled_type(analysis, file, ty))?;
            let slot = |slot: &cg_types::Slot| {
                let label = slot.name.as_ref().map(|name| format!("{} = ", member_spelling(name)));
                Some(label.unwrap_or_default() + &zeros(analysis, file, &slot.ty)?)
            };
            let slots = record.slots.iter().map(slot).collect::<Option<Vec<_>>>()?;
            Some(format!("{}({})", name.split('<').next()?, slots.join(", ")))
        }
        _ => None,
    }
}
