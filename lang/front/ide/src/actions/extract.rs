//! Makes a graph of the selected statements, or of the selected expression, and calls it in their place.

use std::collections::BTreeSet;
use std::ops::Range;

use cg_check::{Analysis, FileId, Subject};
use cg_resolve::{BindingKind, Usage};
use cg_source::{ItemId, Name, Span, TokenSpan};
use cg_syntax::ast::{ItemKind, Node, StatementKind};
use cg_types::{Storage, Type, VarKind};

use super::derivatives::{self, Derivative};
use super::signature::spelled_type;
use super::{Action, insertion, line_start};
use crate::headers::{items_in, signature_around};
use crate::path::spelling;

struct Selection {
    /// One for each item that it is in. Only top-level statements are several.
    spans: Vec<Span>,
    /// Whether it gives a value to what is around it.
    is_value: bool,
}

/// A name from outside the selection.
struct Input {
    name: Name,
    declared: Span,
    ty: Type,
    is_dim: bool,
    is_assigned: bool,
}

/// First with integers as `i64` ports, and then as `dim`s, which a size needs. The caller keeps the first that checks.
pub(super) fn candidates(analysis: &Analysis, file: FileId, selected: &Range<usize>) -> Vec<Action> {
    let Some(selection) = Selection::of(analysis, file, selected).filter(|it| it.keeps_derivatives(analysis)) else {
        return Vec::new();
    };
    [false, true].into_iter().filter_map(|as_dims| selection.extracted(analysis, file, as_dims)).collect()
}

impl Selection {
    fn of(analysis: &Analysis, file: FileId, selected: &Range<usize>) -> Option<Selection> {
        let bytes = |item, tokens| analysis.locate(Span { item, tokens }).range;
        let is_inside = |range: Range<usize>| selected.start <= range.start && range.end <= selected.end;
        let overlaps = |range: Range<usize>| selected.start < range.end && range.start < selected.end;
        let mut items = items_in(analysis, file, selected);
        items.retain(|&item| overlaps(bytes(item, analysis.whole(item).tokens)));
        let is_statement = |item: ItemId| matches!(analysis.tree(item).kind, ItemKind::Statement(_));
        if items.iter().all(|&item| is_statement(item) && is_inside(bytes(item, analysis.whole(item).tokens))) {
            let (&last, others) = items.split_last()?;
            // In a graph, an expression would no longer print.
            let prints = |&item: &ItemId| {
                let mut notes = analysis.notes(item).iter().filter(|it| it.span == analysis.whole(item).tokens);
                notes.any(|it| it.ty.as_ref().is_some_and(|ty| !ty.is_unit()))
            };
            (!others.iter().any(prints)).then_some(())?;
            let is_value = analysis.tree(last).nodes().nth(1).is_some_and(is_expression);
            return Some(Selection { spans: items.into_iter().map(|item| analysis.whole(item)).collect(), is_value });
        }
        let [item] = items[..] else { return None };
        let text = analysis.source(file).text[selected.clone()].trim();
        let (tokens, is_value) = analysis.tree(item).nodes().find_map(|node| match node {
            Node::Block(block) => {
                let mut met = block.statements.iter().filter(|it| overlaps(bytes(item, it.span)));
                let (first, last) = (met.clone().next()?, met.next_back()?);
                let is_last = block.statements.last().is_some_and(|it| it.span == last.span);
                let is_whole = first.attributes.is_empty() && is_inside(bytes(item, first.span.to(last.span)));
                is_whole.then(|| (first.span.to(last.span), is_last && is_expression(Node::Statement(last))))
            }
            Node::Expr(expr) => {
                let here = analysis.locate(Span { item, tokens: expr.span });
                (is_inside(here.range.clone()) && here.text() == text).then_some((expr.span, true))
            }
            _ => None,
        })?;
        let stays = analysis.resolution(item).exits_from(tokens).next().is_none();
        stays.then(|| Selection { spans: vec![Span { item, tokens }], is_value })
    }

    fn holds(&self, span: Span) -> bool {
        self.spans.iter().any(|own| own.item == span.item && own.tokens.contains(span.tokens))
    }

    /// Ports are independent of each other, and so are results, whatever they were computed from.
    fn keeps_derivatives(&self, analysis: &Analysis) -> bool {
        let (inputs, start) = (self.inputs(analysis), |span: Span| analysis.locate(span).range.start);
        let kind = |at: Span| {
            analysis.resolution(at.item).binding_at(at.tokens).map(|id| analysis.resolution(at.item)[id].kind)
        };
        let may_follow = |input: &Input, target: Span| match kind(input.declared) {
            _ if input.declared == target || !input.ty.may_hold_float() => false,
            Some(BindingKind::Var) => true,
            Some(BindingKind::Port) => false,
            _ => start(input.declared) > start(target),
        };
        derivatives::around(analysis, self.spans[0].item).into_iter().all(|Derivative { call, target }| {
            match (self.holds(call), self.holds(target)) {
                (true, false) => !inputs.iter().any(|input| may_follow(input, target)),
                (has_call, has_target) => has_call || !has_target,
            }
        })
    }

    /// In the order of their first use. A graph can read a top-level `let` itself, unless the selection is among them.
    fn inputs(&self, analysis: &Analysis) -> Vec<Input> {
        let mut inputs: Vec<Input> = Vec::new();
        for &Span { item, tokens } in &self.spans {
            let (resolution, notes) = (analysis.resolution(item), analysis.notes(item));
            let is_script = matches!(analysis.tree(item).kind, ItemKind::Statement(_));
            for reference in resolution.references.iter().filter(|it| tokens.contains(it.span)) {
                let used = notes.iter().find_map(|note| match (&note.subject, &note.ty) {
                    (&Subject::Use(declared), Some(ty)) if note.span == reference.span => Some((declared, ty)),
                    _ => None,
                });
                let Some((declared, ty)) = used.filter(|(it, _)| !self.holds(*it) && (is_script || it.item == item))
                else {
                    continue;
                };
                let kind = reference.binding.map(|id| resolution[id].kind);
                let is_dim =
                    matches!(kind, Some(BindingKind::PortDim | BindingKind::DimParameter | BindingKind::AnnotationDim));
                let at = inputs.iter().position(|it| it.name == reference.name).unwrap_or(inputs.len());
                let new = Input { name: reference.name.clone(), declared, ty: ty.clone(), is_dim, is_assigned: false };
                inputs.extend((at == inputs.len()).then_some(new));
                inputs[at].is_assigned |= reference.usage == Usage::Write;
            }
        }
        inputs
    }

    /// The names that it binds and that are read after it, and whether any of them is a `var`.
    fn outputs(&self, analysis: &Analysis, file: FileId) -> (Vec<Name>, bool) {
        let notes =
            analysis.items(file).iter().flat_map(|&item| analysis.notes(item).iter().map(move |note| (item, note)));
        let outside = notes.filter(|(item, note)| !self.holds(Span { item: *item, tokens: note.span }));
        let read = outside.filter_map(|(_, note)| if let Subject::Use(at) = note.subject { Some(at) } else { None });
        let read = BTreeSet::from_iter(read.filter(|&declared| self.holds(declared)));
        let bindings = self.spans.iter().flat_map(|span| {
            let is_read = |tokens: TokenSpan| read.contains(&Span { tokens, ..*span });
            analysis.resolution(span.item).bindings.iter().filter(move |binding| is_read(binding.span))
        });
        (
            bindings.clone().map(|it| it.name.clone()).collect(),
            bindings.into_iter().any(|it| it.kind == BindingKind::Var),
        )
    }

    fn extracted(&self, analysis: &Analysis, file: FileId, as_dims: bool) -> Option<Action> {
        let (first, text) = (self.spans[0], &analysis.source(file).text);
        let range = analysis.locate(first).range.start..analysis.locate(*self.spans.last()?).range.end;
        let Header { generics, ports, arguments, assigned } =
            Header::of(analysis, first, self.inputs(analysis), as_dims)?;
        let (bound, has_var) = if self.is_value { Default::default() } else { self.outputs(analysis, file) };
        let bound = Vec::from_iter(bound.iter().map(|name| spelling(name)));
        if self.is_value && !assigned.is_empty() {
            return None;
        }
        let taken = analysis.visible_names(file, Some(first));
        let names = (1..).map(|number| if number == 1 { "extracted".to_owned() } else { format!("extracted{number}") });
        let name = names.into_iter().find(|name| taken.iter().all(|it| it.name != *name))?;

        let before = &text[line_start(text, range.start)..range.start];
        let margin = &before[..before.len() - before.trim_start().len()];
        let results = [&bound[..], &assigned].concat();
        let lines = assigned.iter().map(|name| format!("var {name} = {name}"));
        let lines =
            lines.chain(text[range.clone()].lines().map(|line| line.strip_prefix(margin).unwrap_or(line).to_owned()));
        let lines = lines.chain((!results.is_empty()).then(|| tuple(&results)));
        let body: String = lines.map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();

        let (call, word) = (format!("{name}({arguments})"), if has_var { "var" } else { "let" });
        let call = match (&bound[..], &assigned[..]) {
            ([], []) => call,
            (_, []) => format!("{word} {} = {call}", tuple(&bound)),
            ([], _) => format!("{} = {call}", tuple(&assigned)),
            _ => {
                let copies =
                    Vec::from_iter(assigned.iter().map(|name| spelling(&format!("new_{}", name.trim_matches('`')))));
                let all = tuple(&[&bound[..], &copies].concat());
                format!("{word} {all} = {call}\n{margin}{} = {}", tuple(&assigned), tuple(&copies))
            }
        };
        let graph = format!("graph {name}{generics}({ports}) {{\n{body}}}\n\n");
        let edits = vec![insertion(above(analysis, first.item), graph), (range, call)];
        Some(Action { title: "Extract as a graph".to_owned(), resolves: None, edits })
    }
}

/// The parts of the new graph's header, and of its call, as text.
struct Header {
    generics: String,
    ports: String,
    arguments: String,
    assigned: Vec<String>,
}

impl Header {
    fn of(analysis: &Analysis, at: Span, mut inputs: Vec<Input>, as_dims: bool) -> Option<Header> {
        let (file, around) = (analysis.file_of(at.item), signature_around(analysis, at));
        let is_dim_port =
            |name: &Name| around.is_some_and(|it| it.ports.iter().any(|it| it.name == *name && it.dim.is_some()));
        for input in inputs.iter_mut().filter(|it| !it.is_assigned) {
            input.is_dim |= is_dim_port(&input.name) || as_dims && input.ty == Type::scalar(Storage::I64);
        }
        let (dims, values): (Vec<_>, Vec<_>) = inputs.into_iter().partition(|it| it.is_dim);
        let vars = BTreeSet::from_iter(values.iter().flat_map(|it| it.ty.vars()));
        // A dim needs a port unless it stands alone in the type of one.
        let mut sizes = BTreeSet::from_iter(dims.into_iter().map(|it| it.name));
        sizes.extend(vars.iter().filter(|var| var.kind == VarKind::Size).filter_map(|var| var.name.clone()));
        let lone = values.iter().flat_map(|it| it.ty.lone_vars());
        lone.filter_map(|var| var.name).for_each(|name| _ = sizes.remove(&name));

        let mut ports = Vec::new();
        for Input { name, ty, .. } in &values {
            ports.push(format!("{}: {}", spelling(name), spelled_type(analysis, file, ty)?));
        }
        ports.extend(sizes.iter().map(|name| format!("{}: dim", spelling(name))));
        let arguments = values.iter().map(|it| &it.name).chain(&sizes).map(|name| spelling(name));
        let generics = around.iter().flat_map(|it| &it.generics).filter(|it| vars.contains(&it.var));
        let generics = Vec::from_iter(generics.filter_map(cg_check::Generic::bounded)).join(", ");
        Some(Header {
            generics: if generics.is_empty() { generics } else { format!("<{generics}>") },
            ports: ports.join(", "),
            arguments: Vec::from_iter(arguments).join(", "),
            assigned: values.iter().filter(|it| it.is_assigned).map(|it| spelling(&it.name)).collect(),
        })
    }
}

fn is_expression(node: Node) -> bool {
    matches!(node, Node::Statement(statement) if matches!(statement.kind, StatementKind::Expr(_)))
}

fn tuple(parts: &[String]) -> String {
    if let [only] = parts { only.clone() } else { format!("({})", parts.join(", ")) }
}

/// The start of the item's line, or of the comments just above it.
fn above(analysis: &Analysis, item: ItemId) -> usize {
    let whole = analysis.locate(analysis.whole(item));
    let start = line_start(&whole.source.text, whole.range.start);
    let comments = whole.source.text[..start].split_inclusive('\n').rev().take_while(|line| line.starts_with('#'));
    start - comments.map(str::len).sum::<usize>()
}
