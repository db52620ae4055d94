//! Values of any type, written much as they would be in source.

use cg_eval::Value;
use cg_source::quoted;
use cg_source::wording::{rounded, spread};
use cg_tensor::{Number, Statistics, Tensor};
use cg_types::{Shape, Slot, Type};

use super::grid;
use crate::terminal::{self, Screen};

const INDENT: &str = "    ";

/// A value with more tensors and also more elements than these is shown in outline.
const FULL_TENSORS: usize = 8;
const FULL_ELEMENTS: usize = 1000;
/// An outline has the elements of tensors up to this size, and this many slots of each schema.
const OUTLINE_ELEMENTS: usize = 8;
const OUTLINE_SLOTS: usize = 40;

/// The most elements that a tensor shows whole, when it has to be brief.
const BRIEF_ELEMENTS: usize = 20;

/// With its type, as the value of a top-level expression. In a terminal, it is the fullest form that fits.
pub fn typed(value: &Value, ty: &Type, screen: Screen) -> String {
    let (outline, rows) = (is_large(value), screen.height.map_or(usize::MAX, |height| height.max(12) - 2));
    let mut text = String::new();
    for (brief, outline) in [(false, outline), (true, outline), (true, outline || value.as_parts().is_some())] {
        text = Writer { screen, types: true, outline, brief }.value(value, ty, 0);
        if text.lines().count() <= rows {
            return text;
        }
    }
    let more = screen.paint(terminal::FAINT, format!("... {} more lines", text.lines().count() - rows + 1));
    Vec::from_iter(text.lines().take(rows - 1).chain([&*more])).join("\n")
}

/// The arguments of `print`: no types, and strings as they are.
pub fn printed(values: &[(Value, Type)], screen: Screen) -> String {
    let mut line = String::new();
    for (index, (value, ty)) in values.iter().enumerate() {
        let text = match value {
            Value::Text(text) => text.to_string(),
            _ => Writer { screen, types: false, outline: is_large(value), brief: false }.value(value, ty, 0),
        };
        if index > 0 {
            line.push(if text.contains('\n') && !matches!(value, Value::Text(_)) { '\n' } else { ' ' });
        }
        line += &text;
    }
    line
}

/// `ty`, with the sizes that a tensor has turned out to have.
pub fn sized(value: &Value, ty: &Type) -> Type {
    match (value, ty) {
        (Value::Tensor(tensor), Type::Tensor(ty)) => Type::tensor(ty.storage.clone(), Shape::fixed(tensor.shape())),
        _ => ty.clone(),
    }
}

fn is_large(value: &Value) -> bool {
    fn passes(value: &Value, tensors: &mut usize, elements: &mut usize) -> bool {
        match value {
            Value::Parts(parts) if !parts.is_empty() => parts.iter().any(|part| passes(part, tensors, elements)),
            _ => {
                *tensors += 1;
                *elements = elements.saturating_add(value.as_tensor().map_or(0, Tensor::len).max(1));
                *tensors > FULL_TENSORS && *elements > FULL_ELEMENTS
            }
        }
    }
    passes(value, &mut 0, &mut 0)
}

struct Writer {
    screen: Screen,
    types: bool,
    outline: bool,
    /// Whether tensors show only their edges, in few digits, with their range and mean.
    brief: bool,
}

impl Writer {
    /// Lines after the first are indented for `depth`.
    fn value(&self, value: &Value, ty: &Type, depth: usize) -> String {
        let name = |ty: &Type| self.screen.paint(terminal::TYPE, ty);
        let lead = |ty: &Type| if self.types { format!("{} = ", name(ty)) } else { String::new() };
        match (value, ty) {
            (Value::None, _) => "none".to_owned(),
            (Value::Foreign(_), _) => "…".to_owned(),
            (Value::Text(text), _) => format!("{}{:?}", lead(ty), text.as_str()),
            (Value::Tensor(tensor), _) if self.outline && tensor.len() > OUTLINE_ELEMENTS => name(&sized(value, ty)),
            (Value::Tensor(tensor), _) => self.tensor(lead(&sized(value, ty)), tensor, depth),
            (Value::Parts(parts), Type::Record(record)) => {
                let shown = if self.outline { OUTLINE_SLOTS } else { parts.len() };
                let slots =
                    parts.iter().zip(&record.slots).take(shown).map(|(part, slot)| self.slot(part, slot, depth + 1));
                let open = match &record.schema {
                    Some(_) if self.types => name(ty) + "(",
                    Some(schema) if schema.is_tangent => format!("Tangent<{}>(", quoted(&schema.name)),
                    Some(schema) => quoted(&schema.name) + "(",
                    None => "(".to_owned(),
                };
                let text = self.group(open, slots.collect(), parts.len(), ")", depth);
                match (&record.slots[..], text.strip_suffix(')')) {
                    ([Slot { name: None, .. }], Some(line)) if !line.contains('\n') => format!("{line},)"),
                    _ => text,
                }
            }
            (Value::Parts(parts), _) if self.outline && matches!(parts.first(), Some(Value::Text(_))) => {
                let inner = Writer { types: false, ..*self };
                let first = parts.iter().take(OUTLINE_ELEMENTS).map(|part| inner.value(part, &Type::Error, depth + 1));
                self.group(lead(ty) + "[", first.collect(), parts.len(), "]", depth)
            }
            (Value::Parts(parts), _) => {
                let element = if let Type::List(element, _) = ty { element } else { &Type::Error };
                // The list's type covers its elements, but the slots of a schema are worth their own.
                let inner = Writer { types: self.types && matches!(element, Type::Record(_)), ..*self };
                let shown = if self.outline { 1 } else { parts.len() };
                let elements = parts.iter().take(shown).map(|part| inner.value(part, element, depth + 1));
                self.group(lead(ty) + "[", elements.collect(), parts.len(), "]", depth)
            }
        }
    }

    fn slot(&self, value: &Value, slot: &Slot, depth: usize) -> String {
        let text = self.value(value, &slot.ty, depth);
        match &slot.name {
            None => text,
            Some(name) if self.types => format!("{}: {text}", quoted(name)),
            Some(name) if is_block(value, &text) => {
                let margin = format!("\n{}", INDENT.repeat(depth + 1));
                format!("{} ={margin}{}", quoted(name), text.replace('\n', &format!("\n{INDENT}")))
            }
            Some(name) => format!("{} = {text}", quoted(name)),
        }
    }

    fn tensor(&self, lead: String, tensor: &Tensor, depth: usize) -> String {
        let spelled = |number: Number| match number {
            Number::Float(value) if self.brief && value.is_finite() && value.fract() != 0.0 => rounded(value),
            _ => number.spelled(tensor.dtype()),
        };
        let element = |index: &[usize]| tensor.get(index).map_or_else(String::new, spelled);
        let margin = INDENT.repeat(if lead.is_empty() || depth == 0 { depth } else { depth + 1 });
        let width = self.screen.width.saturating_sub(margin.len());
        let mut grid =
            grid::lay_out(tensor.shape(), width, if self.brief { BRIEF_ELEMENTS } else { grid::THRESHOLD }, &element);
        if self.types && self.screen.height.is_some() && grid.contains("...") {
            let mut all = Statistics::default();
            all.add(tensor);
            let summary = format!("# {}", spread(all.spread(), all.nans, all.infinities));
            grid = format!("{}\n{grid}", self.screen.paint(terminal::FAINT, summary));
        }
        if !grid.contains('\n') && (lead.is_empty() || visible_width(&lead) + grid.len() <= width) {
            return lead + &grid;
        }
        let lines: Vec<_> = grid.lines().map(|line| format!("{margin}{line}").trim_end().to_owned()).collect();
        format!("{}\n{}", lead.trim_end(), lines.join("\n")).trim_start().to_owned()
    }

    fn group(&self, open: String, mut parts: Vec<String>, total: usize, close: &str, depth: usize) -> String {
        if parts.len() < total {
            parts.push(self.screen.paint(terminal::FAINT, format!("... {} more", total - parts.len())));
        }
        let (margin, line) = (INDENT.repeat(depth), format!("{open}{}{close}", parts.join(", ")));
        if !line.contains('\n') && margin.len() + visible_width(&line) <= self.screen.width {
            return line;
        }
        let body: String = parts.iter().map(|part| format!("{margin}{INDENT}{part},\n")).collect();
        format!("{open}\n{body}{margin}{close}")
    }
}

/// Rows that line up only if the first starts a line.
fn is_block(value: &Value, text: &str) -> bool {
    value.as_tensor().is_some() && text.contains('\n')
}

/// In characters, colour codes aside.
fn visible_width(text: &str) -> usize {
    let mut pieces = text.split('\x1b');
    let plain =
        pieces.next().into_iter().chain(pieces.map(|piece| piece.split_once('m').map_or(piece, |(_, rest)| rest)));
    plain.map(|piece| piece.chars().count()).sum()
}
