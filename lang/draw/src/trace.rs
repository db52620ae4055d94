//! Following values through a graph's tree. What reads no value, such as `axis = -1` or `[B, T]`, stays as text in the
//! node that it is written in.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use cg_check::{Analysis, Interface, Subject};
use cg_source::{ItemId, Name, Place, Role, Span};
use cg_syntax::ast::{Block, Expr, ExprKind, ItemKind, Pattern, Statement, StatementKind, Subscript};
use cg_types::{RESULT, Type};

use crate::model::Model;
use crate::{Edge, Kind, Node, Picture};

const COLUMNS: usize = 44;

/// Where a value comes from, and what an edge that carries it says.
#[derive(Clone, PartialEq)]
struct Flow {
    node: usize,
    label: String,
}

/// What names meant before a block bound them. A name that reads no value has no flow.
type Shadowed = Vec<(Name, Option<Option<Flow>>)>;

struct Tracer<'a> {
    analysis: &'a Analysis,
    item: ItemId,
    types: HashMap<Span, &'a Type>,
    /// The names that read a top-level binding.
    top_level: HashSet<Span>,
    names: BTreeMap<Name, Option<Flow>>,
    picture: Picture,
    /// The source of each node.
    spans: Vec<Span>,
    model: Option<Model<'a>>,
}

pub fn picture(analysis: &Analysis, item: ItemId) -> Option<Picture> {
    let (ItemKind::Graph(graph), Interface::Graph(signature)) = (&analysis.tree(item).kind, analysis.interface(item))
    else {
        return None;
    };
    let notes = analysis.notes(item);
    let outer = notes.iter().filter_map(|note| match note.subject {
        Subject::Use(place) if matches!(analysis.interface(place.item), Interface::Statement(_)) => Some(note.span),
        _ => None,
    });
    let mut tracer = Tracer {
        analysis,
        item,
        types: notes.iter().filter_map(|note| Some((note.span, note.ty.as_ref()?))).collect(),
        top_level: outer.collect(),
        names: BTreeMap::new(),
        picture: Picture { title: shortened(&graph.name.name), ..Picture::default() },
        spans: Vec::new(),
        model: Model::of(analysis, item),
    };
    for (port, written) in signature.ports.iter().zip(&graph.ports).filter(|(port, _)| port.dim.is_none()) {
        let role = port.role.unwrap_or_else(|| default_role(port.ty.as_ref()));
        let span = written.ty.as_ref().map_or(written.name.span, |ty| written.name.span.to(ty.span));
        let node = tracer.node(Kind::Port(role), vec![format!("{} {}", role.word(), port.name)], span, []);
        tracer.names.insert(port.name.clone(), Some(Flow { node, label: described(port.ty.as_ref()) }));
    }
    let result = graph.body.as_ref().and_then(|body| tracer.block(body));
    let span = graph.output.as_ref().map_or(graph.name.span, |output| output.span);
    let lines = vec![signature.output_name.as_deref().unwrap_or(RESULT).to_owned(), described(Some(&signature.output))];
    let role = signature.output_role.unwrap_or_else(|| default_role(Some(&signature.output)));
    tracer.node(Kind::Port(role), lines, span, result);
    tracer.mark_mistakes();
    Some(tracer.picture)
}

fn default_role(ty: Option<&Type>) -> Role {
    ty.filter(|ty| !ty.has_error()).map_or(Role::Diff, Type::default_role)
}

fn described(ty: Option<&Type>) -> String {
    ty.filter(|ty| !ty.has_error()).map(Type::to_string).unwrap_or_default()
}

/// On one line, and no wider than a node.
fn shortened(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let text = words.join(" ");
    if text.chars().count() <= COLUMNS { text } else { text.chars().take(COLUMNS - 1).chain(['…']).collect() }
}

fn wrapped(text: &str) -> Vec<String> {
    text.split_whitespace().fold(Vec::<String>::new(), |mut lines, word| {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < COLUMNS) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(shortened(word)),
        }
        lines
    })
}

impl Tracer<'_> {
    fn range(&self, span: Span) -> Range<usize> {
        self.analysis.locate(Place { item: self.item, span }).range
    }

    fn text(&self, span: Span) -> String {
        shortened(self.analysis.locate(Place { item: self.item, span }).text())
    }

    fn node(&mut self, kind: Kind, lines: Vec<String>, span: Span, inputs: impl IntoIterator<Item = Flow>) -> usize {
        let to = self.picture.nodes.len();
        let lines = lines.iter().filter(|line| !line.is_empty()).map(|line| shortened(line)).collect();
        self.picture.nodes.push(Node { lines, kind });
        self.spans.push(span);
        self.picture.edges.extend(inputs.into_iter().map(|flow| Edge {
            from: flow.node,
            to,
            label: shortened(&flow.label),
        }));
        to
    }

    fn value(&mut self, kind: Kind, lines: Vec<String>, span: Span, inputs: impl IntoIterator<Item = Flow>) -> Flow {
        Flow { node: self.node(kind, lines, span, inputs), label: described(self.types.get(&span).copied()) }
    }

    /// Turns red the smallest node that holds each error, or else the output.
    fn mark_mistakes(&mut self) {
        let ranges: Vec<Range<usize>> = self.spans.iter().map(|&span| self.range(span)).collect();
        for error in self.analysis.item_diagnostics(self.item).into_iter().filter(|it| it.is_error()) {
            let holds = |range: &Range<usize>| range.start <= error.at.range.start && error.at.range.end <= range.end;
            // An argument that does not fit is the call's mistake, and not that of the node that made the argument.
            let is_at_fault = |index: &usize| holds(&ranges[*index]) && !self.types.contains_key(&self.spans[*index]);
            let smallest = (0..ranges.len()).filter(is_at_fault).min_by_key(|&index| ranges[index].len());
            let node = &mut self.picture.nodes[smallest.unwrap_or(ranges.len() - 1)];
            node.kind = Kind::Mistake;
            node.lines.extend(wrapped(&error.message));
        }
    }

    fn block(&mut self, block: &Block) -> Option<Flow> {
        let mut shadowed = Vec::new();
        let result = block.statements.iter().map(|statement| self.statement(statement, &mut shadowed)).last();
        self.restore(shadowed);
        result?
    }

    fn restore(&mut self, shadowed: Shadowed) {
        for (name, earlier) in shadowed.into_iter().rev() {
            match earlier {
                Some(flow) => self.names.insert(name, flow),
                None => self.names.remove(&name),
            };
        }
    }

    fn bind(&mut self, pattern: &Pattern, flow: Option<&Flow>, shadowed: &mut Shadowed) {
        match pattern {
            Pattern::Name(ident) => {
                let flow = flow.map(|flow| self.named(&ident.name, flow.node, ident.span));
                shadowed.push((ident.name.clone(), self.names.insert(ident.name.clone(), flow)));
            }
            Pattern::Tuple(parts, _) => parts.iter().for_each(|part| self.bind(part, flow, shadowed)),
        }
    }

    fn named(&self, name: &str, node: usize, typed_at: Span) -> Flow {
        let ty = described(self.types.get(&typed_at).copied());
        Flow { node, label: if ty.is_empty() { name.to_owned() } else { format!("{name}: {ty}") } }
    }

    fn statement(&mut self, statement: &Statement, shadowed: &mut Shadowed) -> Option<Flow> {
        let (analysis, item) = (self.analysis, self.item);
        let text = |span| shortened(analysis.locate(Place { item, span }).text());
        if self.model.as_mut().is_some_and(|model| model.absorbs(statement, text)) {
            return None;
        }
        match &statement.kind {
            StatementKind::Expr(expr) => return Some(self.shown(expr)),
            StatementKind::Let { pattern, value, mutable, .. } => {
                let is_size = !mutable
                    && self.types.get(&value.span).is_some_and(|ty| **ty == Type::scalar(cg_types::Storage::I64));
                let flow = if is_size { self.expr(value) } else { Some(self.shown(value)) };
                self.bind(pattern, flow.as_ref(), shadowed);
            }
            StatementKind::Assign { target, op, value } => {
                let flow = self.shown(value);
                self.assign(target, op.map(|op| op.symbol()), flow, statement.span);
            }
            StatementKind::For { pattern, over, body } => {
                let head = Span { start: statement.span.start, end: over.span.end };
                let (before, collection) =
                    (self.names.clone(), if self.types.contains_key(&over.span) { self.expr(over) } else { None });
                let element = self.value(Kind::Frame, vec![self.text(head)], head, collection);
                let mut hidden = Vec::new();
                self.bind(pattern, Some(&element), &mut hidden);
                self.block(body);
                self.restore(hidden);
                self.merge(&[&before], &format!("repeat {}", self.text(head)), body.span, None);
            }
            StatementKind::While { condition, body } => {
                let (before, test) = (self.names.clone(), self.expr(condition));
                self.block(body);
                self.merge(&[&before], &format!("repeat while {}", self.text(condition.span)), body.span, test);
            }
        }
        None
    }

    fn assign(&mut self, target: &Expr, op: Option<&str>, value: Flow, statement: Span) {
        let root = target.root();
        match &root.kind {
            ExprKind::Tuple(parts) => {
                parts.iter().for_each(|part| self.assign(&part.value, op, value.clone(), statement))
            }
            ExprKind::Name(name) if op.is_none() && root == target => {
                let ty = value.label.rsplit_once(": ").map_or(value.label.as_str(), |(_, ty)| ty);
                self.names.insert(name.clone(), Some(Flow { label: format!("{name}: {ty}"), ..value }));
            }
            ExprKind::Name(name) => {
                let inputs = self.expr(root).into_iter().chain([value]);
                let node = self.node(
                    Kind::Operation,
                    vec![format!("{} {}=", self.text(target.span), op.unwrap_or(""))],
                    statement,
                    inputs,
                );
                self.names.insert(name.clone(), Some(self.named(name, node, root.span)));
            }
            _ => {}
        }
    }

    /// Adds a node for each `var` that is not as it is in `others`. A loop has only its body's value lead there.
    fn merge(&mut self, others: &[&BTreeMap<Name, Option<Flow>>], label: &str, span: Span, test: Option<Flow>) {
        for (name, flow) in self.names.clone() {
            let Some(flow) = flow
                .filter(|flow| others.iter().any(|other| other.get(&name).is_some_and(|it| it.as_ref() != Some(flow))))
            else {
                continue;
            };
            let alternatives =
                others.iter().skip(1).filter_map(|other| other.get(&name)?.clone()).filter(|other| *other != flow);
            let inputs: Vec<Flow> = test.iter().cloned().chain(alternatives).chain([flow.clone()]).collect();
            let node = self.node(Kind::Frame, vec![label.to_owned()], span, inputs);
            self.names.insert(name, Some(Flow { node, ..flow }));
        }
    }

    /// An expression with a node of its own, even if it reads nothing.
    fn shown(&mut self, expr: &Expr) -> Flow {
        self.expr(expr).unwrap_or_else(|| self.value(Kind::Operation, vec![self.text(expr.span)], expr.span, []))
    }

    /// `None` for one that reads no value.
    fn expr(&mut self, expr: &Expr) -> Option<Flow> {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Name(name) => self.names.get(name).cloned().unwrap_or_else(|| self.outer(name, span)),
            ExprKind::Slot { of, name } => self.slot(of, &name.name, span),
            ExprKind::Unary { operand, .. } => {
                self.operation(self.text(Span { end: operand.span.start, ..span }).replace('(', ""), [&**operand], span)
            }
            ExprKind::Binary { op, left, right } => {
                let (a, b) = (self.expr(left), self.expr(right));
                let side = |flow: &Option<Flow>, written: &Expr| {
                    if flow.is_some() { "·".to_owned() } else { self.text(written.span) }
                };
                let label = if a.is_some() && b.is_some() {
                    op.symbol().to_owned()
                } else {
                    format!("{} {} {}", side(&a, left), op.symbol(), side(&b, right))
                };
                (a.is_some() || b.is_some())
                    .then(|| self.value(Kind::Operation, vec![label], span, a.into_iter().chain(b)))
            }
            ExprKind::Chain { first, rest } => {
                self.operation(self.text(span), [&**first].into_iter().chain(rest.iter().map(|(_, it)| it)), span)
            }
            ExprKind::Call { callee, args, .. } => {
                let mut inputs: Vec<Flow> = match &callee.kind {
                    ExprKind::Slot { of, .. } => self.expr(of).into_iter().collect(),
                    _ => Vec::new(),
                };
                let mut settings = Vec::new();
                for arg in args {
                    match self.expr(&arg.value) {
                        Some(flow) => inputs.push(flow),
                        None => {
                            let written = self
                                .text(arg.name.as_ref().map_or(arg.value.span, |name| name.span.to(arg.value.span)));
                            settings
                                .push(self.model.as_ref().map_or(written.clone(), |model| model.setting(arg, written)));
                        }
                    }
                }
                let is_scalar =
                    self.types.get(&span).and_then(|ty| ty.as_tensor()).is_some_and(|tensor| tensor.shape.is_scalar());
                let settings = if self.model.is_some() { settings } else { vec![settings.join(", ")] };
                (!inputs.is_empty() || !is_scalar).then(|| {
                    self.value(Kind::Operation, [vec![self.text(callee.span)], settings].concat(), span, inputs)
                })
            }
            ExprKind::Index { of, subscripts } => {
                let bounds = subscripts.iter().flat_map(Subscript::exprs);
                self.operation(self.text(Span { start: of.span.end, ..span }), [&**of].into_iter().chain(bounds), span)
            }
            ExprKind::Brackets(parts) => self.operation("[…]".to_owned(), parts, span),
            ExprKind::Tuple(parts) => self.operation("(…)".to_owned(), parts.iter().map(|part| &part.value), span),
            ExprKind::Repeat { value, count } => {
                self.operation(format!("[…; {}]", self.text(count.span)), [&**value], span)
            }
            ExprKind::As { value, ty } => self.operation(format!("as {}", self.text(ty.span)), [&**value], span),
            ExprKind::If { condition, then, otherwise } => {
                Some(self.branch(condition, then, otherwise.as_deref(), span))
            }
            _ => None,
        }
    }

    fn operation<'e>(
        &mut self,
        label: String,
        operands: impl IntoIterator<Item = &'e Expr>,
        span: Span,
    ) -> Option<Flow> {
        let inputs: Vec<Flow> = operands.into_iter().filter_map(|operand| self.expr(operand)).collect();
        (!inputs.is_empty()).then(|| self.value(Kind::Operation, vec![label], span, inputs))
    }

    fn outer(&mut self, name: &Name, span: Span) -> Option<Flow> {
        self.top_level.contains(&span).then(|| {
            let flow = self.value(Kind::Frame, vec![format!("let {name}")], span, []);
            self.names.insert(name.clone(), Some(flow.clone()));
            flow
        })
    }

    /// A path of slots is one node, in the role of the first slot on it that no gradient crosses.
    fn slot(&mut self, of: &Expr, name: &str, span: Span) -> Option<Flow> {
        let (mut root, mut slots) = (of, vec![(of.span, name)]);
        while let ExprKind::Slot { of, name } = &root.kind {
            slots.push((of.span, &name.name));
            root = of;
        }
        let role_of = |&(owner, name): &(Span, &str)| match self.types.get(&owner)? {
            Type::Record(record) => Some(record.slots[record.position(name)?].effective_role()),
            _ => None,
        };
        let role = slots.iter().rev().filter_map(role_of).find(|role| *role != Role::Diff);
        let path = self.text(if matches!(root.kind, ExprKind::Name(_)) {
            span
        } else {
            Span { start: root.span.end, ..span }
        });
        let whole = self.expr(root)?;
        let role = match self.picture.nodes[whole.node].kind {
            Kind::Port(outer @ (Role::Fixed | Role::Aux)) => outer,
            _ => role.unwrap_or(Role::Diff),
        };
        Some(self.value(
            Kind::Port(role),
            vec![format!("{} {path}", role.word())],
            span,
            [Flow { label: String::new(), ..whole }],
        ))
    }

    fn branch(&mut self, condition: &Expr, then: &Block, otherwise: Option<&Block>, span: Span) -> Flow {
        let (label, test, before) =
            (format!("if {}", self.text(condition.span)), self.expr(condition), self.names.clone());
        let first = self.block(then);
        let after_first = std::mem::replace(&mut self.names, before.clone());
        let second = otherwise.and_then(|block| self.block(block));
        let count = self.picture.nodes.len();
        self.merge(&[&before, &after_first], &label, span, test.clone());
        match (first.is_none() && second.is_none(), self.picture.nodes.len() > count) {
            // As a statement, it has been drawn where it chooses between the `var`s.
            (true, true) => Flow { node: count, label: String::new() },
            _ => self.value(Kind::Frame, vec![label], span, test.into_iter().chain(first).chain(second)),
        }
    }
}
