//! Builds the dataflow picture of a graph from its tree. An expression that reads no value, such as `axis = -1` or
//! `[B, T]`, gets no node, and stays as text in the node that uses it.

mod expression;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use cg_check::{Analysis, Interface, Subject};
use cg_resolve::{BindingId, Resolution};
use cg_source::{ItemId, Name, Role, Span, TokenSpan};
use cg_syntax::ast::{Block, Expr, ExprKind, ItemKind, Pattern, Statement, StatementKind};
use cg_types::{RESULT, Type};

use crate::model::Model;
use crate::{Edge, Kind, Node, Picture};

const COLUMNS: usize = 44;

/// The node that produces a value, and the label for the edges that carry it.
#[derive(Clone, PartialEq)]
struct Flow {
    node: usize,
    label: String,
}

/// A name and its binding, which a top-level name lacks.
type Variable = (Name, Option<BindingId>);

struct Tracer<'a> {
    analysis: &'a Analysis,
    item: ItemId,
    types: HashMap<TokenSpan, &'a Type>,
    /// The names that read a top-level binding.
    top_level: HashSet<TokenSpan>,
    resolution: &'a Resolution,
    /// The current value of each variable that has a node.
    flows: HashMap<Variable, Flow>,
    picture: Picture,
    /// The source of each node.
    spans: Vec<TokenSpan>,
    line_ends: Vec<usize>,
    model: Option<Model<'a>>,
}

pub fn picture(analysis: &Analysis, item: ItemId) -> Option<Picture> {
    let (ItemKind::Graph(graph), Interface::Graph(signature)) = (&analysis.tree(item).kind, analysis.interface(item))
    else {
        return None;
    };
    let notes = analysis.notes(item);
    let outer = notes.iter().filter_map(|note| match note.subject {
        Subject::Use(span) if matches!(analysis.interface(span.item), Interface::Statement(_)) => Some(note.span),
        _ => None,
    });
    let mut tracer = Tracer {
        analysis,
        item,
        types: notes.iter().filter_map(|note| Some((note.span, note.ty.as_ref()?))).collect(),
        top_level: outer.collect(),
        resolution: analysis.resolution(item),
        flows: HashMap::new(),
        picture: Picture { title: shortened(&graph.name.name), ..Picture::default() },
        spans: Vec::new(),
        line_ends: analysis.locate(analysis.whole(item)).source.text.match_indices('\n').map(|(at, _)| at).collect(),
        model: Model::of(analysis, item),
    };
    for (port, written) in signature.ports.iter().zip(&graph.ports).filter(|(port, _)| port.dim.is_none()) {
        let role = port.role.unwrap_or_else(|| default_role(port.ty.as_ref()));
        let span = written.ty.as_ref().map_or(written.name.span, |ty| written.name.span.to(ty.span));
        let node = tracer.node(Kind::Port(role), vec![format!("{} {}", role.word(), port.name)], span, []);
        tracer.set(&port.name, written.name.span, Flow { node, label: described(port.ty.as_ref()) });
    }
    let result = graph.body.as_ref().and_then(|body| tracer.block(body));
    let span = graph.output.as_ref().map_or(graph.name.span, |output| output.span);
    let lines = vec![signature.output_name.as_deref().unwrap_or(RESULT).to_owned(), described(Some(&signature.output))];
    let role = signature.output_role.unwrap_or_else(|| default_role(Some(&signature.output)));
    tracer.node(Kind::Port(role), lines, span, result);
    tracer.mark_errors();
    Some(tracer.picture)
}

fn default_role(ty: Option<&Type>) -> Role {
    ty.filter(|ty| !ty.has_error()).map_or(Role::Diff, Type::default_role)
}

fn described(ty: Option<&Type>) -> String {
    ty.filter(|ty| !ty.has_error()).map(Type::to_string).unwrap_or_default()
}

/// On one line, with only what every format can show: XML cannot encode U+FFFE or U+FFFF, and a bidi
/// control would reorder the text around it.
fn plain(text: &str) -> String {
    let words: Vec<&str> =
        text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty()).collect();
    let is_unfit = |c| matches!(c, '\u{fffe}' | '\u{ffff}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    words.join(" ").replace(is_unfit, "\u{fffd}")
}

/// No wider than a node.
pub fn shortened(text: &str) -> String {
    let text = plain(text);
    if text.chars().count() <= COLUMNS { text } else { text.chars().take(COLUMNS - 1).chain(['…']).collect() }
}

fn wrapped(text: &str) -> Vec<String> {
    text.split_whitespace().fold(Vec::<String>::new(), |mut lines, word| {
        match lines.last_mut().filter(|line| line.chars().count() + word.chars().count() < COLUMNS) {
            Some(line) => *line += &format!(" {}", plain(word)),
            None => lines.push(shortened(word)),
        }
        lines
    })
}

impl Tracer<'_> {
    fn range(&self, span: TokenSpan) -> Range<usize> {
        self.analysis.locate(Span { item: self.item, tokens: span }).range
    }

    fn text(&self, span: TokenSpan) -> String {
        shortened(self.analysis.locate(Span { item: self.item, tokens: span }).text())
    }

    fn node(
        &mut self,
        kind: Kind,
        lines: Vec<String>,
        span: TokenSpan,
        inputs: impl IntoIterator<Item = Flow>,
    ) -> usize {
        let to = self.picture.nodes.len();
        let lines = lines.iter().filter(|line| !line.is_empty()).map(|line| shortened(line)).collect();
        let at = self.analysis.locate(Span { item: self.item, tokens: span });
        let module = at.origin().map(|origin| plain(&origin.provenance.module)).unwrap_or_default();
        let line = self.line_ends.partition_point(|&end| end < at.range.start) + 1;
        self.picture.nodes.push(Node { lines, kind, module, line });
        self.spans.push(span);
        self.picture.edges.extend(inputs.into_iter().map(|flow| Edge {
            from: flow.node,
            to,
            label: shortened(&flow.label),
        }));
        to
    }

    fn value(
        &mut self,
        kind: Kind,
        lines: Vec<String>,
        span: TokenSpan,
        inputs: impl IntoIterator<Item = Flow>,
    ) -> Flow {
        Flow { node: self.node(kind, lines, span, inputs), label: described(self.types.get(&span).copied()) }
    }

    /// Turns red the smallest node that holds each error, or else the output.
    fn mark_errors(&mut self) {
        let ranges: Vec<Range<usize>> = self.spans.iter().map(|&span| self.range(span)).collect();
        for error in self.analysis.item_diagnostics(self.item).into_iter().filter(|it| it.is_error()) {
            let holds = |range: &Range<usize>| range.start <= error.at.range.start && error.at.range.end <= range.end;
            // A mismatched argument marks the call, not the node that produced the argument.
            let is_at_fault = |index: &usize| holds(&ranges[*index]) && !self.types.contains_key(&self.spans[*index]);
            let smallest = (0..ranges.len()).filter(is_at_fault).min_by_key(|&index| ranges[index].len());
            let node = &mut self.picture.nodes[smallest.unwrap_or(ranges.len() - 1)];
            node.kind = Kind::Error;
            node.lines.extend(wrapped(&error.message));
        }
    }

    fn block(&mut self, block: &Block) -> Option<Flow> {
        block.statements.iter().map(|statement| self.statement(statement)).last()?
    }

    fn variable(&self, name: &Name, span: TokenSpan) -> Variable {
        (name.clone(), self.resolution.binding_at(span))
    }

    fn set(&mut self, name: &Name, span: TokenSpan, flow: Flow) {
        self.flows.insert(self.variable(name, span), flow);
    }

    fn bind(&mut self, pattern: &Pattern, node: usize) {
        for ident in pattern.names() {
            self.set(&ident.name, ident.span, self.named(&ident.name, node, ident.span));
        }
    }

    fn named(&self, name: &str, node: usize, typed_at: TokenSpan) -> Flow {
        let ty = described(self.types.get(&typed_at).copied());
        // An exporter's paths would leave no room for the type.
        let is_path = self.model.is_some() && name.contains('/');
        Flow {
            node,
            label: if ty.is_empty() {
                name.to_owned()
            } else if is_path {
                ty
            } else {
                format!("{name}: {ty}")
            },
        }
    }

    fn statement(&mut self, statement: &Statement) -> Option<Flow> {
        let (analysis, item) = (self.analysis, self.item);
        let text = |span| shortened(analysis.locate(Span { item, tokens: span }).text());
        if self.model.as_mut().is_some_and(|model| model.absorbs(statement, text)) {
            return None;
        }
        match &statement.kind {
            StatementKind::Expr(expr) => return Some(self.shown(expr)),
            StatementKind::Let { pattern, value, mutable, .. } => {
                let is_size = !mutable
                    && self.types.get(&value.span).is_some_and(|ty| **ty == Type::scalar(cg_types::Storage::I64));
                let flow = if is_size { self.expr(value) } else { Some(self.shown(value)) };
                flow.inspect(|flow| self.bind(pattern, flow.node));
            }
            StatementKind::Assign { target, op, value } => {
                let flow = self.shown(value);
                self.assign(target, op.map(|op| op.symbol()), flow, statement.span);
            }
            StatementKind::For { pattern, over, body } => {
                let head = TokenSpan { start: statement.span.start, end: over.span.end };
                let collection = if self.types.contains_key(&over.span) { self.expr(over) } else { None };
                let element = self.node(Kind::Frame, vec![self.text(head)], head, collection);
                self.bind(pattern, element);
                self.repeat(body, &format!("repeat {}", self.text(head)), None);
            }
            StatementKind::Exit { kind, value } => {
                let value = value.as_ref().map(|value| self.shown(value));
                return Some(self.value(Kind::Frame, vec![kind.word().to_owned()], statement.span, value));
            }
            StatementKind::Graph(graph) => {
                let inputs = self.read_in(statement.span);
                let node = self.node(Kind::Frame, vec![format!("graph {}", graph.name.name)], statement.span, inputs);
                self.set(&graph.name.name, graph.name.span, Flow { node, label: graph.name.name.to_string() });
            }
            StatementKind::While { condition, body } => {
                let test = self.expr(condition);
                self.repeat(body, &format!("repeat while {}", self.text(condition.span)), test);
            }
        }
        None
    }

    fn assign(&mut self, target: &Expr, op: Option<&str>, value: Flow, statement: TokenSpan) {
        let root = target.root();
        match &root.kind {
            ExprKind::Tuple(parts) => {
                parts.iter().for_each(|part| self.assign(&part.value, op, value.clone(), statement))
            }
            ExprKind::Name(name) if op.is_none() && root == target => {
                let ty = value.label.rsplit_once(": ").map_or(value.label.as_str(), |(_, ty)| ty);
                self.set(name, root.span, Flow { label: format!("{name}: {ty}"), ..value });
            }
            ExprKind::Name(name) => {
                let inputs = self.expr(root).into_iter().chain([value]);
                let node = self.node(
                    Kind::Operation,
                    vec![format!("{} {}=", self.text(target.span), op.unwrap_or(""))],
                    statement,
                    inputs,
                );
                self.set(name, root.span, self.named(name, node, root.span));
            }
            _ => {}
        }
    }

    /// The values from outside `span` that are read inside it.
    fn read_in(&self, span: TokenSpan) -> Vec<Flow> {
        let inside = self.resolution.references.iter().filter(|it| (span.start..span.end).contains(&it.span.start));
        let mut seen = HashSet::new();
        let variables = inside.map(|it| (it.name.clone(), it.binding)).filter(|it| seen.insert(it.clone()));
        variables.filter_map(|variable| self.flows.get(&variable).cloned()).collect()
    }

    /// The outer variables that are assigned inside `span`, with their current values.
    fn assigned_in(&self, span: TokenSpan) -> Vec<(Variable, Flow)> {
        let variables = self.resolution.assigned_in(span).into_iter().map(|it| (it.name.clone(), it.binding));
        variables.filter_map(|variable| self.flows.get(&variable).cloned().map(|flow| (variable, flow))).collect()
    }

    fn repeat(&mut self, body: &Block, label: &str, test: Option<Flow>) {
        let carried = self.assigned_in(body.span);
        self.block(body);
        carried.into_iter().for_each(|(variable, _)| self.merge(variable, label, body.span, test.clone()));
    }

    /// Gives `variable` a node where control flow joins, fed by `others` and by its current value.
    fn merge(&mut self, variable: Variable, label: &str, span: TokenSpan, others: impl IntoIterator<Item = Flow>) {
        let flow = self.flows[&variable].clone();
        let node = self.node(Kind::Frame, vec![label.to_owned()], span, others.into_iter().chain([flow.clone()]));
        self.flows.insert(variable, Flow { node, ..flow });
    }
}
