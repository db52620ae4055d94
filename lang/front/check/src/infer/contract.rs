//! Contracts, and the types and bounds that name one.
//!
//! A contract's graph is a generic graph whose first port is `self`, of the schema variable `Self`.

use std::sync::Arc;

use cg_ir::Function;
use cg_source::{Code, Span, TokenSpan};
use cg_syntax::ast::{self, Argument, Ident, TypeExpr, TypeKind};
use cg_types::{Abstract as Chosen, Dim, SchemaName, Storage, Type, TypeArgument, Var, VarKind};

use super::type_expr::Abstract;
use super::{Checker, Goal, Inferred, Unit};
use crate::interface::{Contract, Generic, Interface, Port, Signature, Subject};

impl Generic {
    /// One with no bound and no contract.
    pub(super) fn plain(var: Var, declared: Span) -> Generic {
        Generic { var, bound: None, contracts: Vec::new(), declared }
    }

    /// The variable, as it stands between `<` and `>`.
    pub(crate) fn as_argument(&self) -> TypeArgument {
        match (self.var.kind, self.bound) {
            (VarKind::Type, _) => TypeArgument::Type(self.as_type()),
            (_, Some(bound)) => TypeArgument::Storage(Storage::Var(self.var.clone(), bound)),
            (_, None) => TypeArgument::Dim(Dim::var(self.var.clone())),
        }
    }

    pub(super) fn as_type(&self) -> Type {
        Type::Abstract(Arc::new(Chosen { var: self.var.clone(), contracts: self.contracts.clone(), is_tangent: false }))
    }
}

impl Signature {
    /// Its first input port that has `var`, after `self`.
    pub(super) fn port_with(&self, var: &Var) -> Option<&Port> {
        self.ports.iter().skip(1).find(|port| port.ty.as_ref().is_some_and(|ty| ty.vars().contains(var)))
    }

    /// Whether `var` is in an output position. A schema's arguments count, since they are invariant.
    pub(super) fn gives(&self, var: &Var) -> bool {
        let is_in_schema = |ty: &Type| ty.arguments().next().is_some() && ty.vars().contains(var);
        let is_self =
            |ty: &Type| self.ports[0].ty.as_ref().and_then(schema_var) == schema_var(ty) && schema_var(ty).is_some();
        let is_in_tensor = |ty: &Type| ty.as_tensor().is_some() && ty.vars().contains(var);
        let mut types = self.ports.iter().flat_map(|port| &port.ty).chain([&self.output]);
        self.output.any(is_in_tensor) || types.any(|ty| ty.any(|part| !is_self(part) && is_in_schema(part)))
    }
}

fn schema_var(ty: &Type) -> Option<&Var> {
    if let Type::Abstract(schema) = ty { Some(&schema.var) } else { None }
}

impl<'db> Checker<'db> {
    /// Without `bodies`, only what other items may depend on is checked.
    pub(super) fn contract_item(&mut self, contract: &ast::Contract, bodies: bool) -> Interface {
        self.declare_generics(&contract.generics);
        self.refuse_duplicates(contract.graphs.iter().map(|(_, graph)| &graph.name));
        if !self.locals.broken_types.is_empty() {
            return Interface::Nothing;
        }
        let graphs = (0..contract.graphs.len())
            .filter_map(|index| self.check_member(|member| member.contract_graph(contract, index, bodies)))
            .collect();
        Interface::Contract(Arc::new(Contract {
            name: contract.name.name.clone(),
            declared: self.cx.span_of(contract.name.span),
            generics: self.cx.constraints.generics().to_vec(),
            graphs,
            has_default: contract.graphs.iter().map(|(_, graph)| graph.body.is_some()).collect(),
        }))
    }

    /// Checks one graph of a contract or an impl with a checker of its own, and merges the findings.
    pub(super) fn check_member(
        &mut self,
        check: impl FnOnce(&mut Self) -> Option<(Arc<Signature>, Option<Arc<Function>>)>,
    ) -> Option<Arc<Signature>> {
        let mut member = Checker::new(self.db, self.item, Unit::Graph, Goal::Ir);
        member.cx.diagnostics = self.cx.diagnostics.fork();
        let (signature, _) = check(&mut member).unzip();
        self.adopt_gradients(member.take_gradients());
        self.cx.diagnostics.join(member.cx.diagnostics);
        if let Some(signature) = &signature {
            let needs = member.cx.constraints.requirements().iter().skip(signature.requirements.len()).cloned();
            self.impls.needs.extend(needs.map(|(requirement, origin)| (signature.member, requirement, origin)));
        }
        signature
    }

    /// Runs `declare` on a header that has been checked already, and drops the repeated diagnostics.
    pub(super) fn redeclare<T>(&mut self, declare: impl FnOnce(&mut Self) -> T) -> T {
        let notes = self.cx.diagnostics.replace_notes(None);
        let result = declare(self);
        self.cx.diagnostics.take();
        self.cx.diagnostics.replace_notes(notes);
        result
    }

    pub(super) fn contract_graph(
        &mut self,
        contract: &ast::Contract,
        index: usize,
        with_body: bool,
    ) -> Option<(Arc<Signature>, Option<Arc<Function>>)> {
        let (attributes, graph) = contract.graphs.get(index)?;
        self.redeclare(|this| this.declare_generics(&contract.generics));
        let arguments = self.cx.constraints.generics().iter().map(Generic::as_argument).collect();
        let own = SchemaName { item: self.item, name: contract.name.name.clone(), arguments, is_tangent: false };
        let name = Ident { name: "Self".into(), span: contract.name.span };
        let receiver = self.declare_schema(Some(&name), vec![own], name.span);

        (self.cx.here, self.member) = (graph.name.span, Some(index));
        let mut graph = graph.clone();
        self.drop_written_self(&mut graph);
        let mut ports = vec![self.self_port(&graph, receiver)];
        ports.extend(self.header(&graph));
        self.check_variables(&graph, &mut ports);
        let with_body = with_body && graph.body.is_some();
        Some(self.with_attributes(attributes, |this| this.define_graph(&graph, ports, None, with_body)))
    }

    pub(super) fn self_port(&self, graph: &ast::Graph, ty: Type) -> Port {
        let declared = self.cx.span_of(graph.name.span);
        Port { name: "self".into(), role: None, ty: Some(ty), dim: None, default: None, declared }
    }

    pub(super) fn drop_written_self(&mut self, graph: &mut ast::Graph) {
        if graph.ports.first().is_some_and(|port| port.name.name == "self") {
            let span = graph.ports.remove(0).name.span;
            let with_comma = TokenSpan { end: span.end + u32::from(!graph.ports.is_empty()), ..span };
            let problem = self.cx.diagnostic(Code::ForeignSyntax, span, "`self` is not written among the ports");
            self.cx.report(
                problem.help("leave it out: every graph of a contract has it").replace(self.cx.span_of(with_comma), ""),
            );
        }
    }

    /// A new schema variable, bounded by `contracts`.
    pub(super) fn declare_schema(&mut self, name: Option<&Ident>, contracts: Vec<SchemaName>, span: TokenSpan) -> Type {
        let var = self.cx.constraints.fresh(name.map(|ident| ident.name.clone()), VarKind::Type);
        let generic = Generic { var, bound: None, contracts, declared: self.cx.span_of(span) };
        let ty = generic.as_type();
        self.declare_generic(generic);
        self.locals.schemas.extend(name.map(|ident| (ident.name.clone(), ty.clone())));
        ty
    }

    /// The contract that `written` names, with its arguments, or `None` if it names something else.
    pub(super) fn contract_named(&mut self, written: &TypeExpr) -> Inferred<Option<SchemaName>> {
        let TypeKind::Named { module, name, arguments, shape: None } = &written.kind else { return Ok(None) };
        let Some(item) = self.type_item(module.as_ref(), name)? else { return Ok(None) };
        self.cx.note(name.span, || (None, Subject::Item(item)));
        match self.interface_of(item, &name.name, name.span)? {
            Interface::Contract(contract) => {
                self.at(written.span, |this| this.apply_contract(contract, arguments)).map(Some)
            }
            Interface::Nothing => self.cx.give_up(),
            _ => Ok(None),
        }
    }

    /// A port typed by a contract: a slot.
    pub(super) fn slot_type(
        &mut self,
        contract: &Contract,
        arguments: &[Argument],
        abstracts: Abstract,
    ) -> Inferred<Type> {
        let applied = self.apply_contract(contract, arguments)?;
        if abstracts == Abstract::Variable {
            return Ok(self.declare_schema(None, vec![applied], self.cx.here));
        }
        let message = format!("`{}` is a contract, which can type only a port", contract.name);
        let problem = self.cx.problem(Code::InvalidType, message);
        self.cx.fail(
            problem.help(format!("name the schema that is bound with a generic, `<M: {applied}>`, and write `M` here")),
        )
    }

    fn apply_contract(&mut self, contract: &Contract, written: &[Argument]) -> Inferred<SchemaName> {
        let own = contract.generics.iter().map(Generic::as_argument).collect();
        let general =
            SchemaName { item: contract.declared.item, name: contract.name.clone(), arguments: own, is_tangent: false };
        let values = self.type_arguments(&general, contract.declared, &contract.generics, written, Abstract::Keep)?;
        for (var, storage) in values.storages.iter().filter(|(_, storage)| matches!(storage, Storage::Class(_))) {
            if let Some(graph) = contract.graphs.iter().find(|graph| graph.gives(var)) {
                let message = format!(
                    "`{storage}` is abstract, and so may reach input ports only, but `{}` gives a `{var}`",
                    graph.name
                );
                let problem = self.cx.problem(Code::AbstractStorage, message).label(graph.declared, "declared here");
                return self.cx.fail(problem.help(format!("name a concrete storage, or a variable: `<T: {storage}>`")));
            }
        }
        Ok(values.named(&general))
    }

    pub(super) fn contract_of(&self, named: &SchemaName) -> Option<&'db Contract> {
        match self.interface(named.item) {
            Interface::Contract(contract) => Some(contract),
            _ => None,
        }
    }
}
