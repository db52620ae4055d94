//! What an item may need from outside itself: names in its module, and files.

use std::collections::BTreeSet;

use cg_resolve::{BindingKind, Reference, Resolution, Section, Usage};
use cg_source::Name;
use cg_syntax::ast::{Arg, Expr, ExprKind, Item, ItemKind, Node};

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
            if let Node::Expr(expr) = node {
                mentions.add_file(expr);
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
            let is_graph_port = reference.binding.is_some_and(|id| resolution[id].kind == BindingKind::GraphPort);
            let add = |set: &mut BTreeSet<Name>, belongs: bool| set.extend(belongs.then(|| reference.name.clone()));
            add(&mut found.reads, is_value && is_free && !in_ports);
            add(&mut found.port_dims, is_value && in_ports);
            add(&mut found.assigns, usage == Usage::Write && is_free);
            add(&mut found.calls, usage == Usage::Call && !is_graph_port);
            add(&mut found.types, matches!(usage, Usage::Type | Usage::Argument));
        }
        found
    }

    fn add_file(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::String(text) if [".npy", ".npz", ".safetensors"].iter().any(|end| text.ends_with(end)) => {
                self.paths.insert(text.clone());
            }
            ExprKind::Call { callee, args, .. } if let ExprKind::Name(name) = &callee.kind => match name.as_str() {
                "save" => _ = self.saves.insert(literal_path(args)),
                "load" => self.paths.extend(literal_path(args)),
                _ => {}
            },
            _ => {}
        }
    }
}

fn literal_path(args: &[Arg]) -> Option<Name> {
    let named = args.iter().find(|arg| arg.name.as_ref().is_some_and(|name| name.name == "path"));
    if let ExprKind::String(path) = &named.or(args.first())?.value.kind { Some(path.clone()) } else { None }
}
