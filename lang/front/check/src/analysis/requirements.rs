//! Inferred requirements.

use cg_source::ItemId;
use cg_syntax::ast;

use super::Analysis;
use crate::db::{self, Db};
use crate::interface::{Interface, Requirement, RequirementOrigin};

impl Analysis {
    /// What the body of `graph` needs beyond what its header says. `member` is its position in a contract or an impl.
    pub fn inferred_requirements(&self, item: ItemId, member: Option<usize>, graph: &ast::Graph) -> Vec<&Requirement> {
        let checked = db::checked(&self.db, self.db.item(item));
        let all: Vec<(&Requirement, &RequirementOrigin)> = match &checked.interface {
            Interface::Graph(signature) => signature.requirements.iter().zip(&checked.origins).collect(),
            _ => checked.needs.iter().filter(|need| need.0 == member).map(|need| (&need.1, &need.2)).collect(),
        };
        let body = graph.body.as_ref().map(|body| body.span);
        let is_stated = |origin: &RequirementOrigin| match origin {
            RequirementOrigin::Line(at) => at.item == item && body.is_none_or(|body| !body.contains(at.tokens)),
            RequirementOrigin::Callee(..) => false,
        };
        all.into_iter().filter(|(_, origin)| !is_stated(origin)).map(|(requirement, _)| requirement).collect()
    }
}
