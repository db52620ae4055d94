//! Saying which slots a gradient misses, and why.

use cg_source::{Code, Diagnostic, Role, Span};
use cg_types::Type;

use super::Request;
use super::demand::{Demand, Passage};
use super::obstacle::{Obstacle, Obstacles};
use crate::db::Db;
use crate::instances;
use crate::wording::listed;

const MOST_LABELS: usize = 8;

/// The diagnostic for a gradient of which `arrived` gets to what it is taken with respect to.
pub(super) fn report(db: &dyn Db, request: &Request, arrived: &Demand) -> Option<Diagnostic> {
    let parts = parts(&request.name, &request.ty, arrived);
    let cite = |problem: Diagnostic, obstacle: &Obstacle, message: &str| match span(db, request, obstacle) {
        Some(at) => problem.label(at, message),
        None => problem,
    };
    if let Some((name, Passage::Fatal(obstacle))) = parts.iter().find(|(_, it)| matches!(it, Passage::Fatal(_))) {
        let message = format!("no gradient can be taken through complex values, and the way to `{name}` has one");
        let problem = cite(Diagnostic::new(Code::InvalidGradient, request.at, message), obstacle, "this is complex");
        return Some(problem.help("keep the real and the imaginary parts as floats"));
    }

    let missed = by_cause(&parts);
    if missed.is_empty() || !request.warns {
        return None;
    }
    let clause = |(names, obstacles): &(Vec<&str>, Vec<&Obstacle>)| {
        let reason = match obstacles.first() {
            Some(obstacle) => format!("{} blocks the way", obstacle.cause),
            None => format!("{} never used in the result", if names.len() == 1 { "it is" } else { "they are" }),
        };
        format!("{}: {reason}", listed(names.iter().map(|name| format!("`{name}`"))))
    };
    let clauses: Vec<String> = missed.iter().map(clause).collect();
    let message = format!("no gradient can reach {}", clauses.join("; nor "));
    let obstacles = missed.iter().flat_map(|(_, obstacles)| obstacles).take(MOST_LABELS);
    let warning = obstacles.fold(Diagnostic::new(Code::UnreachedGradient, request.at, message), |warning, obstacle| {
        cite(warning, obstacle, &format!("no gradient crosses {}", obstacle.cause))
    });
    Some(warning.help(match &parts[..] {
        [(name, Passage::Unused)] if request.is_var => {
            format!("the gradient is zero: of a `var`, only what is computed from `{name}` since its latest assignment counts")
        }
        [_] => "the gradient is zero".to_owned(),
        _ => "the gradient is zero there: make a slot `fixed` if it is not meant to be trained".to_owned(),
    }))
}

/// The `diff` parts of a value called `name`, and the passage to each. Slots that all fare alike are one part.
pub(super) fn parts<'a>(name: &str, ty: &Type, demand: &'a Demand) -> Vec<(String, &'a Passage)> {
    let parts: Vec<_> = match ty {
        Type::Record(record) => (record.slots.iter().enumerate())
            .filter(|(_, slot)| slot.effective_role() == Role::Diff)
            .flat_map(|(index, slot)| parts(&format!("{name}.{}", record.key(index)), &slot.ty, demand.slot(index)))
            .collect(),
        Type::List(element, _) => parts(&format!("{name}[…]"), element, demand),
        _ => return vec![(name.to_owned(), demand.best())],
    };
    match &parts[..] {
        [(_, first), rest @ ..] if rest.iter().all(|(_, passage)| passage == first) && is_whole(ty, rest.len()) => {
            vec![(name.to_owned(), *first)]
        }
        _ => parts,
    }
}

/// Whether to name a value and not its parts, when it has `others` besides the first. A lone slot is named itself.
fn is_whole(ty: &Type, others: usize) -> bool {
    others > 0 || matches!(ty, Type::List(element, _) if element.as_tensor().is_some())
}

/// The parts that are missed, with the obstacles in their way, grouped by what those are.
fn by_cause<'a>(parts: &'a [(String, &Passage)]) -> Vec<(Vec<&'a str>, Vec<&'a Obstacle>)> {
    let mut groups: Vec<(Vec<&str>, Vec<&Obstacle>)> = Vec::new();
    for (name, passage) in parts {
        let obstacle = match passage {
            Passage::Unused => None,
            Passage::Blocked(obstacle) => Some(obstacle),
            Passage::Open | Passage::Fatal(_) => continue,
        };
        let cause = obstacle.map(|obstacle| &obstacle.cause);
        match groups.iter_mut().find(|(_, obstacles)| obstacles.first().map(|it| &it.cause) == cause) {
            Some((names, obstacles)) => {
                names.push(name);
                obstacles.extend(obstacle.filter(|it| obstacles.len() < MOST_LABELS && !obstacles.contains(it)));
            }
            None => groups.push((vec![name], obstacle.into_iter().collect())),
        }
    }
    groups
}

/// Only a diagnostic asks for an obstacle's span, since that makes it depend on a callee's text.
fn span(db: &dyn Db, request: &Request, obstacle: &Obstacle) -> Option<Span> {
    let is_own = obstacle.function == request.at.item;
    let function = if is_own { request.function.clone() } else { instances::function(db, obstacle.function) };
    Obstacles::of(db, obstacle.function, function.as_deref()?).span(obstacle)
}
