//! Calls whose callee a binding decides: a contract's graph on a value, and a graph that came in through a port.

use cg_ir::Block;
use cg_source::{Code, ItemId};
use cg_syntax::ast::{Arg, Expr, ExprKind, Ident};
use cg_types::{GraphType, SchemaName, Substitution, Type};

use super::arguments::Bound;
use super::bind::Binder;
use super::coerce::Wanted;
use super::{Checker, Inferred, Known, Reachability, Value, counted, listed};
use crate::interface::{Contract, Interface, Port, Signature, Subject};
use crate::names::{self, Kind, Namespace};

impl<'db> Checker<'db> {
    /// `receiver.name(args)`
    pub(super) fn method_call(&mut self, receiver: Value, name: &Ident, args: &[Arg], hint: Option<&Type>) -> Inferred {
        let (contract, index) = self.method(&receiver, name)?;
        let graph = &contract.graphs[index];
        self.cx.note(name.span, || (None, Subject::Graph(graph.clone())));
        let is_own_default = contract.declared.item == self.item && self.member == Some(index);
        if is_own_default && self.locals.schemas.get("Self") == Some(&receiver.ty) {
            let problem =
                self.cx.problem(Code::Cycle, format!("`{}` calls itself, and recursion is not allowed", name.name));
            return self.cx.fail(problem.help("use a `for` or `while` loop"));
        }
        let bound = self.arguments(graph, Some(receiver), args, hint)?;
        self.cx.meet_requirements(graph, &bound.generics)?;
        if graph.output.has_error() {
            return self.cx.give_up();
        }
        let output = self.substituted(&graph.output, &bound.generics)?;
        self.on_concrete(&bound.values, output, |this, values| this.dispatch(contract, index, values, &bound.generics))
    }

    /// The contracts that `receiver` keeps. `None` stands for an impl that has errors.
    fn contracts_kept(&mut self, receiver: &Value) -> Vec<Option<SchemaName>> {
        let mut kept: Vec<Option<SchemaName>> = Vec::new();
        match (&receiver.ty, receiver.ty.schema()) {
            (Type::Abstract(slot), _) if !slot.is_tangent => kept.extend(slot.contracts.iter().cloned().map(Some)),
            (_, Some(schema)) if !schema.is_tangent => {
                let own = [self.module_of(schema.item), self.module()];
                for &module in own.iter().chain(names::imports(self.db, self.module())) {
                    kept.extend(self.impls_in(module, schema, None).into_iter().map(|it| Some(it?.contract.clone())));
                }
            }
            _ => {}
        }
        kept
    }

    pub(super) fn has_method(&mut self, receiver: &Value, name: &str) -> bool {
        let kept = self.contracts_kept(receiver);
        let mut contracts = kept.iter().flatten().filter_map(|named| self.contract_of(named));
        contracts.any(|contract| contract.graphs.iter().any(|graph| graph.name == name))
    }

    /// The contract that gives `receiver` a graph of this name, and which of its graphs that is.
    fn method(&mut self, receiver: &Value, ident: &Ident) -> Inferred<(&'db Contract, usize)> {
        let kept = self.contracts_kept(receiver);
        let mut contracts: Vec<&Contract> = kept.iter().flatten().filter_map(|named| self.contract_of(named)).collect();
        contracts.sort_by_key(|contract| contract.declared);
        contracts.dedup_by_key(|contract| contract.declared);
        let (name, span) = (&ident.name, self.cx.shown(ident.span));
        let position =
            |contract: &'db Contract| Some((contract, contract.graphs.iter().position(|graph| graph.name == *name)?));
        let problem = match contracts.iter().filter_map(|contract| position(contract)).collect::<Vec<_>>()[..] {
            [found] => return Ok(found),
            [] if kept.contains(&None) => return self.cx.give_up(),
            [] if contracts.is_empty()
                && self.find_item(name, Namespace::Values).is_some_and(|it| self.kind(it) == Kind::Graph) =>
            {
                self.cx
                    .diagnostic(Code::ForeignSyntax, span, format!("`{name}` is a graph, and no method"))
                    .help(format!("write `{name}(x, …)`, or `x |> {name}(…)`"))
            }
            [] => {
                let graphs = || contracts.iter().flat_map(|contract| &contract.graphs).map(|graph| &graph.name);
                let problem =
                    self.cx.diagnostic(Code::UnknownSlot, span, format!("`{}` has no graph `{name}`", receiver.ty));
                let help = match contracts.is_empty() {
                    true => "a value has the graphs of the contracts that its schema has an impl of".to_owned(),
                    false => format!("it has {}", listed(graphs().map(|name| format!("`{name}`")))),
                };
                self.suggest_function(problem.help(help), name, graphs())
            }
            ref several => {
                let names = listed(several.iter().map(|(contract, _)| format!("`{}`", contract.name)));
                self.cx
                    .diagnostic(
                        Code::DuplicateName,
                        span,
                        format!("`{name}` is a graph of {names}, and `{}` keeps each", receiver.ty),
                    )
                    .help("pass it to a port that is typed by the contract that is meant")
            }
        };
        self.cx.fail(problem)
    }

    /// Calls the impl's graph, or else the contract's default. `generics` are the contract's, from the call.
    fn dispatch(&mut self, contract: &Contract, index: usize, values: Vec<Value>, generics: &Substitution) -> Inferred {
        let promised = &contract.graphs[index];
        let Some(wanted) = promised.generics[contract.generics.len()].contracts.first() else {
            return self.cx.give_up();
        };
        let wanted = self.cx.type_args.named(&generics.named(wanted));
        let Some((implementation, mut context)) = self.check_binding(&values[0], &wanted, contract.declared)? else {
            return self.cx.give_up();
        };
        match implementation.graphs.iter().find(|own| own.name == promised.name) {
            Some(own) => {
                let mut output = Binder::new(&own.generics, false);
                let wanted = self.cx.type_args.ty(&generics.ty(&promised.output));
                output.types(&own.output, &wanted, &Value::error(self.cx.here));
                std::mem::swap(&mut context, &mut output.values);
                output.fill_from(&context);
                let bound = self.bind_values(own, values, &output.values)?;
                self.meet_needs(implementation, own.member, &bound.generics)?;
                self.call_graph(own, &bound)
            }
            None if contract.has_default[index] => {
                let context = generics.then(&self.cx.type_args);
                let bound = self.bind_values(promised, values, &context)?;
                self.call_graph(promised, &bound)
            }
            None => self.cx.give_up(),
        }
    }

    /// The argument for a port that takes a graph.
    pub(super) fn graph_argument(&mut self, arg: &Expr, ty: &Type) -> Inferred {
        let is_local = matches!(&arg.kind, ExprKind::Name(name) if self.locals.find(name, arg.span).is_some());
        let Some((item, ident)) =
            self.callee_item(arg)?.filter(|(item, _)| !is_local && self.kind(*item) == Kind::Graph)
        else {
            return self.expr(arg, None);
        };
        let span = self.cx.shown(arg.span);
        self.cx.note(ident.span, || (None, Subject::Item(item)));
        self.interface_of(item, &ident.name, span)?;
        Ok(Value::pending(ty.clone(), Known::Graph(Some(item)), span))
    }

    /// Checks a graph argument by calling it on values of the port's input types.
    pub(super) fn bind_graph(
        &mut self,
        binder: &mut Binder<'_>,
        port: &Port,
        wanted: &GraphType,
        graph: &Value,
    ) -> Inferred<Value> {
        let assumptions = self.cx.constraints.given(Vec::new(), Reachability::Always);
        let (_, adapter, fits) = self.inside_assuming(assumptions, Block::default(), |this| {
            this.at(graph.span, |this| {
                if let Some(var) =
                    wanted.inputs.iter().flat_map(Type::vars).find(|var| binder.owns(var) && !binder.values.binds(var))
                {
                    let message = format!("no other argument decides the `{var}` that this graph is given");
                    return this.cx.error(Code::UnboundVariable, message);
                }
                let inputs =
                    wanted.inputs.iter().map(|ty| this.cx.parameter(binder.values.ty(ty), port.declared)).collect();
                let mark = this.cx.constraints.var_count();
                let result = this.apply_graph(graph, inputs, Some(&binder.values.ty(&wanted.output)))?;
                binder.types(&wanted.output, &this.cx.constraints.closed(&result.ty, mark), graph);
                let what = format!("the output of `{}`", port.name);
                let wanted_here = Wanted { what: &what, declared: Some(port.declared) };
                let result =
                    this.coerce(&Value { span: graph.span, ..result }, &binder.so_far(&wanted.output), &wanted_here)?;
                this.cx.ir(&result)
            })
        });

        let adapter = Block { results: vec![fits?], ..adapter };
        let known = match &graph.known {
            // That call is what the port gets, so whoever has the port needs to know no more than its type.
            Known::Closure(closure) if let Some(declared) = &self.signature_of_local(closure) => {
                Known::Closure(self.lift(declared.name.clone(), adapter, self.storage_variables()).0.into())
            }
            other => other.clone(),
        };
        Ok(Value { ty: binder.values.ty(&Type::Graph(wanted.clone().into())), known, ..graph.clone() })
    }

    /// `f(args)`, where `f` is a port.
    pub(super) fn port_call(&mut self, graph: &Value, ty: &GraphType, args: &[Arg]) -> Inferred {
        if let Some(ident) = args.iter().find_map(|arg| arg.name.as_ref()) {
            let message = "the inputs of a graph in a port have no names";
            return self.cx.error_at(Code::BadArguments, self.cx.shown(ident.span), message);
        }
        let values: Vec<Inferred> =
            args.iter().enumerate().map(|(index, arg)| self.expr(&arg.value, ty.inputs.get(index))).collect();
        let mut values = self.coerce_inputs(ty, values.into_iter().collect::<Inferred<_>>()?)?;
        values.push(graph.clone());
        self.on_concrete(&values, ty.output.clone(), |this, mut values| match values.pop().map(|graph| graph.known) {
            Some(Known::Graph(Some(item))) => this.call_item(item, values, Some(&this.cx.type_args.ty(&ty.output))),
            Some(Known::Closure(closure)) => {
                let (inputs, output) = (this.port_inputs(&values)?, this.cx.type_args.ty(&ty.output));
                Ok(this.call_closure(&closure, Vec::new(), inputs, output))
            }
            _ => this.cx.give_up(),
        })
    }

    fn coerce_inputs(&mut self, ty: &GraphType, values: Vec<Value>) -> Inferred<Vec<Value>> {
        if values.len() != ty.inputs.len() {
            let (takes, found) = (counted(ty.inputs.len(), "argument", "arguments"), values.len());
            return self.cx.error(Code::BadArguments, format!("this graph takes {takes}, found {found}"));
        }
        let wanted = Wanted { what: "this graph", declared: None };
        values.iter().zip(&ty.inputs).map(|(value, input)| self.coerce(value, input, &wanted)).collect()
    }

    /// A named graph is called. One that is passed on from a port is known only by that port's type.
    pub(super) fn apply_graph(&mut self, graph: &Value, inputs: Vec<Value>, hint: Option<&Type>) -> Inferred {
        match (&graph.known, &graph.ty) {
            (Known::Graph(Some(item)), _) if !self.is_port(graph) => self.call_item(*item, inputs, hint),
            (Known::Closure(closure), _) if let Some(declared) = &self.signature_of_local(closure) => {
                self.bind_in_order(declared, inputs, hint).and_then(|bound| self.call_local(closure, &bound))
            }
            (Known::Graph(_) | Known::Closure(_), Type::Graph(ty)) => {
                self.coerce_inputs(ty, inputs)?;
                Ok(self.cx.parameter(ty.output.clone(), self.cx.span_of(graph.span)))
            }
            _ => {
                self.cx.error(Code::TypeMismatch, format!("expected the name of a graph, found {}", graph.described()))
            }
        }
    }

    fn is_port(&self, graph: &Value) -> bool {
        self.locals.iter().any(|local| local.value.known == graph.known && local.value.ty == graph.ty)
    }

    pub(super) fn call_item(&mut self, item: ItemId, values: Vec<Value>, hint: Option<&Type>) -> Inferred {
        let Interface::Graph(graph) = self.interface(item) else { return self.cx.give_up() };
        let bound = self.bind_in_order(graph, values, hint)?;
        if self.is_built_in(item) { self.apply_built_in(graph, bound, hint) } else { self.call_graph(graph, &bound) }
    }

    fn bind_in_order(&mut self, graph: &Signature, values: Vec<Value>, hint: Option<&Type>) -> Inferred<Bound> {
        let needed = graph.ports.iter().rposition(|port| port.default.is_none()).map_or(0, |last| last + 1);
        if !(needed..=graph.ports.len()).contains(&values.len()) {
            let (takes, found) = (counted(needed, "argument", "arguments"), values.len());
            let message = format!("`{}` takes {takes}, but is given {found}", graph.name);
            return self.cx.error(Code::BadArguments, message);
        }
        self.bind_values(graph, values, &self.expected_generics(graph, hint))
    }
}
