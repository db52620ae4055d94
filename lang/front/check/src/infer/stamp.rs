//! Impls, whose ports are stamped from the contract: types, roles and the names of dims.

use std::sync::Arc;

use cg_ir::Function;
use cg_source::{Code, Diagnostic, Role, Span, TokenSpan};
use cg_syntax::ast::{self, Ident, TypeExpr};
use cg_types::{Dim, Extent, SchemaName, Shape, Substitution, Type, VarKind};

use super::type_expr::Abstract;
use super::{Checker, Inferred, listed};
use crate::interface::{Contract, Generic, Impl, Interface, Port, Requirement, Signature, substitution};

impl<'db> Checker<'db> {
    /// Without `bodies`, only what other items may depend on is checked.
    pub(super) fn impl_item(&mut self, written: &ast::Impl, bodies: bool) -> Inferred<Interface> {
        let (contract, applied, schema) = self.impl_header(written)?;
        self.refuse_duplicates(written.graphs.iter().map(|(_, graph)| &graph.name));
        let is_written = |graph: &Signature| written.graphs.iter().any(|(_, own)| own.name.name == graph.name);
        let promised = contract.graphs.iter().zip(&contract.has_default);
        let missing = promised.filter(|&(graph, &default)| !default && !is_written(graph));
        let missing: Vec<&Arc<Signature>> = missing.map(|(graph, _)| graph).collect();
        let graphs: Vec<_> = (0..written.graphs.len())
            .filter_map(|index| self.check_member(|member| member.impl_graph(written, index, bodies)))
            .collect();
        // A graph whose name is wrong has been reported, and is most likely the one that is missing.
        if !missing.is_empty() && !self.cx.diagnostics.has_failed() && graphs.len() == written.graphs.len() {
            let names = listed(missing.iter().map(|graph| format!("`{}`", graph.name)));
            let message = format!("this impl of `{}` lacks {names}", contract.name);
            let problem = self.cx.diagnostic(Code::ImplMismatch, written.contract.span, message);
            let cite = |problem: Diagnostic, graph: &&Arc<Signature>| {
                problem.label(graph.declared, "the contract promises this")
            };
            self.cx.report(missing.iter().fold(problem, cite));
        }
        let declared = self.cx.span_of(written.contract.span.to(written.schema.span));
        let generics = self.cx.constraints.generics().to_vec();
        Ok(Interface::Impl(Arc::new(Impl { declared, generics, contract: applied, schema, graphs })))
    }

    fn impl_header(&mut self, written: &ast::Impl) -> Inferred<(&'db Contract, SchemaName, Type)> {
        self.declare_open_generics(&written.generics);
        let (applied, schema) = (self.contract_named(&written.contract), self.ty(&written.schema, Abstract::Refuse));
        let Some(applied) = applied? else {
            let found = self.ty(&written.contract, Abstract::Keep)?;
            let message = format!("expected a contract, found `{found}`");
            return self.cx.error_at(Code::InvalidType, written.contract.span, message);
        };
        let schema = schema?;
        let is_named = |name: &SchemaName| matches!(&written.schema.kind, ast::TypeKind::Named { name: own, .. } if own.name == name.name);
        let Some(name) = schema.schema().filter(|name| is_named(name)) else {
            let message = format!("an impl is for a schema, by its own name, and this is `{schema}`");
            return self.cx.error_at(Code::InvalidType, written.schema.span, message);
        };
        if [applied.item, name.item].iter().all(|&item| self.db.item(item).module(self.db) != self.module()) {
            let message = format!("an impl belongs in the file of `{}` or in that of `{}`", applied.name, name.name);
            let problem = self.cx.diagnostic(Code::ImplMismatch, written.contract.span, message);
            return self.cx.fail(problem.help("wrap the schema in one of this file's own"));
        }
        match self.contract_of(&applied) {
            Some(contract) if !schema.has_error() => Ok((contract, applied, schema)),
            _ => self.cx.give_up(),
        }
    }

    pub(super) fn impl_graph(
        &mut self,
        written: &ast::Impl,
        index: usize,
        with_body: bool,
    ) -> Option<(Arc<Signature>, Option<Arc<Function>>)> {
        let (attributes, graph) = written.graphs.get(index)?;
        let (contract, applied, schema) = self.redeclare(|this| this.impl_header(written)).ok()?;
        (self.cx.here, self.member) = (graph.name.span, Some(index));
        let Some(promised) = contract.graphs.iter().find(|promised| promised.name == graph.name.name) else {
            let problem =
                self.cx.problem(Code::ImplMismatch, format!("`{}` has no graph `{}`", contract.name, graph.name.name));
            let problem = problem
                .label(contract.declared, "the contract")
                .help("a helper is an ordinary graph, outside the impl");
            self.cx.report(self.suggest(problem, &graph.name.name, contract.graphs.iter().map(|graph| &graph.name)));
            return None;
        };
        let mut graph = graph.clone();
        self.drop_written_self(&mut graph);
        let (ports, stamped) =
            self.stamp(&graph, promised, substitution(&contract.generics, &applied.arguments), schema).ok()?;
        Some(self.with_attributes(attributes, |this| this.define_graph(&graph, ports, Some(&stamped), with_body)))
    }

    /// The ports of `graph`, and all of `promised` in the impl's terms.
    fn stamp(
        &mut self,
        graph: &ast::Graph,
        promised: &Signature,
        mut values: Substitution,
        schema: Type,
    ) -> Inferred<(Vec<Port>, Signature)> {
        let names = || promised.ports[1..].iter().map(|port| &port.name);
        if !names().eq(graph.ports.iter().map(|port| &port.name.name)) {
            let names: Vec<&str> = names().map(|name| name.as_str()).collect();
            let message = format!("the contract gives `{}` the ports `({})`", promised.name, names.join(", "));
            let problem = self.cx.problem(Code::ImplMismatch, message).label(promised.declared, "declared here");
            return self.cx.fail(problem);
        }
        let own = promised.generics.iter().filter(|generic| !values.binds(&generic.var));
        let mut own = own.cloned().collect::<Vec<_>>().into_iter();
        values.types.extend(own.next().map(|receiver| (receiver.var, schema.clone())));
        self.locals.schemas.insert("Self".into(), schema.clone());
        own.for_each(|generic| self.stamp_generic(&generic, &mut values));

        let mut ports = vec![self.self_port(graph, schema)];
        for (port, written) in promised.ports[1..].iter().zip(&graph.ports) {
            let ty = values.ty(port.ty.as_ref().unwrap_or(&Type::Error));
            if port.dim.is_none() {
                self.restated_type(written.ty.as_ref(), &ty, &format!("`{}`", port.name), port.declared);
            }
            self.restated_role(&written.roles, port, &ty);
            if let Some(default) = &written.default {
                self.cx.report(self.cx.diagnostic(
                    Code::ImplMismatch,
                    default.span,
                    "a default belongs in the contract",
                ));
            }
            let dim = port.dim.as_ref().and_then(|var| values.dims.get(var)?.as_var().cloned());
            let ty = Some(self.settle_abstract(ty, Abstract::Variable)?);
            ports.push(Port { ty, dim, default: None, declared: self.cx.span_of(written.name.span), ..port.clone() });
        }
        let output = values.ty(&promised.output);
        if promised.output_name.is_none() {
            self.restated_type(graph.output.as_ref(), &output, "the output", promised.declared);
        }
        let requirements = promised.requirements.iter().filter_map(|requirement| match requirement {
            Requirement::Holds(condition) => Some(Requirement::Holds(values.condition(condition))),
            Requirement::Fits(..) | Requirement::Real(_) => None,
        });
        Ok((ports, Signature { output, requirements: requirements.collect(), ..promised.clone() }))
    }

    /// Gives the impl a variable of its own, with the name of one of the contract's.
    fn stamp_generic(&mut self, generic: &Generic, values: &mut Substitution) {
        let (var, span) = (generic.var.clone(), self.cx.here);
        let name = var.name.clone().map(|name| Ident { name, span });
        let notes = self.cx.diagnostics.replace_notes(None);
        match (var.kind, generic.bound, &name) {
            (VarKind::Type, ..) => {
                let contracts = generic.contracts.iter().map(|contract| values.named(contract)).collect();
                values.types.insert(var, self.declare_schema(name.as_ref(), contracts, span));
            }
            (_, Some(bound), _) => {
                let storage = self.declare_storage(name.as_ref(), bound, span);
                self.locals.storages.extend(name.map(|ident| (ident.name, storage.clone())));
                values.storages.insert(var, storage);
            }
            (VarKind::Run, _, Some(name)) => {
                _ = values.runs.insert(var, Shape::new(vec![Extent::Run(self.declare_size(name, VarKind::Run).0)]))
            }
            (kind, _, Some(name)) => _ = values.dims.insert(var, Dim::var(self.declare_size(name, kind).0)),
            (_, None, None) => {}
        }
        self.cx.diagnostics.replace_notes(notes);
    }

    fn restated_type(&mut self, written: Option<&TypeExpr>, stamped: &Type, what: &str, promise: Span) {
        let Some(written) = written else { return };
        // A slot that is restated is a new variable, which prints as the stamped one does.
        let generics = self.cx.constraints.generics().len();
        let is_slot = stamped.any(|ty| matches!(ty, Type::Abstract(it) if it.var.name.is_none()));
        let restated = self.ty(written, if is_slot { Abstract::Variable } else { Abstract::Keep });
        self.cx.constraints.truncate_generics(generics);
        if let Some(ty) = restated.ok().filter(|ty| ty.to_string() != stamped.to_string() && !stamped.has_error()) {
            let message = format!("the contract makes {what} `{stamped}`, but this says `{ty}`");
            self.refuse_restatement(written.span, message, promise);
        }
    }

    fn restated_role(&mut self, written: &[(Role, TokenSpan)], port: &Port, ty: &Type) {
        let stamped = port.role.unwrap_or(ty.default_role());
        if let Some((role, span)) = written.iter().find(|(role, _)| *role != stamped) {
            let message =
                format!("the contract makes `{}` `{}`, but this says `{}`", port.name, stamped.word(), role.word());
            self.refuse_restatement(*span, message, port.declared);
        }
    }

    fn refuse_restatement(&mut self, span: TokenSpan, message: String, promise: Span) {
        let problem = self.cx.diagnostic(Code::ImplMismatch, span, message).label(promise, "declared here");
        self.cx.report(problem.help("an impl's ports are stamped from the contract, so this can be left out"));
    }
}
