//! What an item may need from outside itself: names in its module, and files.

use std::collections::BTreeSet;
use std::path::Path;

use cg_resolve::{BindingKind, Reference, Resolution, Section, Usage};
use cg_source::Name;
use cg_syntax::ast::{Arg, Expr, ExprKind, Item, ItemKind, Node, Statement, StatementKind};

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Mentions {
    pub reads: BTreeSet<Name>,
    pub assigns: BTreeSet<Name>,
    pub calls: BTreeSet<Name>,
    pub types: BTreeSet<Name>,
    /// The values named in port types, each a `dim` constant or a variable.
    pub port_dims: BTreeSet<Name>,
    /// The path of each `save`, or `None` where it is not a literal.
    pub saves: BTreeSet<Option<Name>>,
    /// The string literals that may be the path of a `load`.
    pub paths: BTreeSet<Name>,
    /// For a contract, the names outside its default bodies.
    pub header: Option<Box<Mentions>>,
}

impl Mentions {
    pub fn of(item: &Item, resolution: &Resolution) -> Mentions {
        let mut mentions = Mentions::names(resolution, |_| true);
        if let ItemKind::Contract(_) = item.kind {
            mentions.header = Some(Box::new(Mentions::names(resolution, |it| it.section != Section::GraphBody)));
        }
        for node in item.nodes() {
            match node {
                Node::Expr(expr) => mentions.add_file(expr),
                Node::Statement(Statement { kind: StatementKind::Let { value, .. }, .. }) => {
                    mentions.add_named_path(value)
                }
                _ => {}
            }
        }
        mentions
    }

    fn names(resolution: &Resolution, wanted: impl Fn(&&Reference) -> bool) -> Mentions {
        let mut found = Mentions::default();
        for reference in resolution.references.iter().filter(wanted) {
            let (usage, is_free) = (reference.usage, resolution.may_be_free(reference));
            let is_value = matches!(usage, Usage::Read | Usage::Write | Usage::Argument);
            let in_ports = reference.section == Section::PortTypes;
            let is_graph_port = reference
                .binding
                .is_some_and(|id| matches!(resolution[id].kind, BindingKind::GraphPort | BindingKind::Graph));
            let add = |set: &mut BTreeSet<Name>, belongs: bool| set.extend(belongs.then(|| reference.name.clone()));
            add(&mut found.reads, is_value && is_free && !in_ports);
            add(&mut found.port_dims, is_value && in_ports);
            add(&mut found.assigns, usage == Usage::Write && is_free);
            add(&mut found.calls, usage == Usage::Call && !is_graph_port);
            add(&mut found.types, matches!(usage, Usage::Type | Usage::Argument));
        }
        found
    }

    /// `let path = "…"` may serve a `load` anywhere. Only a header shows whether the text names a file.
    fn add_named_path(&mut self, value: &Expr) {
        match &value.kind {
            ExprKind::String(text) if Path::new(text).extension().is_some() => _ = self.paths.insert(text.clone()),
            ExprKind::Tuple(parts) => parts.iter().for_each(|part| self.add_named_path(&part.value)),
            ExprKind::Brackets(parts) => parts.iter().for_each(|part| self.add_named_path(part)),
            _ => {}
        }
    }

    fn add_file(&mut self, expr: &Expr) {
        let ExprKind::Call { callee, args, .. } = &expr.kind else { return };
        match &callee.kind {
            ExprKind::Name(name) if name == "save" => _ = self.saves.insert(literal_path(args)),
            ExprKind::Name(name) if name == "load" => self.paths.extend(literal_path(args)),
            _ => {}
        }
    }
}

fn literal_path(args: &[Arg]) -> Option<Name> {
    let named = args.iter().find(|arg| arg.name.as_ref().is_some_and(|name| name.name == "path"));
    if let ExprKind::String(path) = &named.or(args.first())?.value.kind { Some(path.clone()) } else { None }
}
