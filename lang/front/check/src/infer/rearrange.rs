//! `rearrange`, with the patterns of einops. It is a reshape, a transpose, a broadcast and another reshape.

use cg_source::{Code, Name};
use cg_syntax::ast::Arg;
use cg_types::{Condition, Dim, Extent, Relation, Shape};

use super::{Checker, Inferred, Value};

const ELLIPSIS: &str = "...";

/// One side of a pattern: for each axis, the names that it is the product of. A number is a name that gives its size.
type Side<'a> = Vec<Vec<&'a str>>;

fn parse(pattern: &str) -> Result<[Side<'_>; 2], String> {
    let (from, to) = pattern.split_once("->").ok_or("it has no `->`")?;
    let [from, to] = [parse_side(from)?, parse_side(to)?];
    let (old, new) = (from.concat(), to.concat());
    if let Some(lost) = old.iter().find(|name| !new.contains(name) || name.parse::<u32>().is_ok()) {
        return Err(format!("`{lost}` is only on the left; to reduce an axis, use `sum`, `mean` or `max` first"));
    }
    match () {
        () if new.contains(&ELLIPSIS) && !old.contains(&ELLIPSIS) => Err("`...` is only on the right".to_owned()),
        () if from.iter().any(|axis| axis.len() > 1 && axis.contains(&ELLIPSIS)) => {
            Err("`...` cannot be in parentheses on the left".to_owned())
        }
        () => Ok([from, to]),
    }
}

/// A `...` in parentheses by itself comes with a `1`, which tells it from a bare one.
fn parse_side(mut text: &str) -> Result<Side<'_>, String> {
    let (mut axes, mut group, mut seen) = (Vec::new(), None::<Vec<&str>>, Vec::new());
    while let Some(first) = text.trim_start().chars().next() {
        text = text.trim_start();
        let word = text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len());
        let token;
        (token, text) = text.split_at(if text.starts_with(ELLIPSIS) { 3 } else { word.max(first.len_utf8()) });
        match (token, &mut group) {
            ("(", None) => group = Some(Vec::new()),
            (")", Some(names)) => {
                names.extend((*names == [ELLIPSIS]).then_some("1"));
                axes.extend(group.take());
            }
            _ if word == 0 && token != ELLIPSIS => return Err(format!("`{token}` is out of place")),
            _ if seen.contains(&token) => return Err(format!("`{token}` is on one side twice")),
            ("1", Some(_)) => {}
            ("1", None) => axes.push(Vec::new()),
            (_, Some(names)) => names.push(token),
            (_, None) => axes.push(vec![token]),
        }
        if token != "(" && token != ")" && token.parse::<u32>().is_err() {
            seen.push(token);
        }
    }
    group.map_or(Ok(axes), |_| Err("a `(` is never closed".to_owned()))
}

impl Checker<'_> {
    pub(super) fn rearrange(&mut self, args: &[Arg]) -> Inferred {
        let values = args.iter().map(|arg| self.expr(&arg.value, None)).collect::<Vec<_>>();
        let values = values.into_iter().collect::<Inferred<Vec<_>>>()?;
        self.cx.name_operation("rearrange");
        let names: Vec<&Name> = args.iter().filter_map(|arg| Some(&arg.name.as_ref()?.name)).collect();
        let (Some([x, pattern]), true) =
            (values.first_chunk(), names.len() + 2 == args.len() && args[1].name.is_none() && args[0].name.is_none())
        else {
            return self.cx.error(Code::BadArguments, "`rearrange` takes a tensor, a pattern, and then sizes by name");
        };
        let Some(text) = pattern.as_text() else {
            return self.cx.error_at(
                Code::NotConstant,
                pattern.span,
                "the pattern must be a string that is written out",
            );
        };
        let refuse = |this: &mut Self, reason| {
            this.cx.error_at(Code::BadArguments, pattern.span, format!("in this pattern, {reason}"))
        };
        let [from, to] = match parse(text) {
            Ok(sides) => sides,
            Err(reason) => return refuse(self, reason),
        };
        if let Some(other) = names.iter().find(|name| !to.concat().contains(&name.as_str())) {
            return refuse(self, format!("there is no axis `{other}`"));
        }
        let mut given = Vec::new();
        for (name, value) in names.iter().zip(&values[2..]) {
            let size = self.cx.integer(value)?;
            let message = format!("the size `{name}` cannot be {{left}}");
            self.cx.require(Condition::new(size.clone(), Relation::Ge, Dim::from(0)), Code::InvalidDim, &message)?;
            given.push((name.as_str(), size));
        }
        let x = self.cx.operand(x)?;
        let (old, covered) = self.split_axes(&x.shape, &from, &given)?;
        // For each name on the right: its size, and its position on the left unless it is new.
        let mut new = Vec::new();
        for name in to.concat() {
            let known = given.iter().find(|(own, _)| *own == name).map(|(_, size)| size.clone());
            new.push(
                match (old.iter().position(|(own, _)| *own == name), known.or(name.parse::<i64>().ok().map(Dim::from)))
                {
                    (Some(position), _) => (old[position].1.clone(), Some(position)),
                    (None, Some(size)) => (size, None),
                    (None, None) => return refuse(self, format!("`{name}` is new, and needs a size: `{name} = …`")),
                },
            );
        }
        let mut sizes = new.iter().map(|(size, _)| size);
        let merged = to.iter().flat_map(|axis| match (&axis[..], sizes.by_ref().take(axis.len()).product()) {
            ([ELLIPSIS], _) => covered.0.to_vec(),
            ([_, _, ..], size) => vec![Extent::Dim(self.cx.constraints.facts().simplify(&size))],
            (_, size) => vec![Extent::Dim(size)],
        });
        let merged = Shape::new(merged.collect());
        let mut moved = self.with_shape("reshape", x.value(), Shape::of(old.iter().map(|(_, size)| size.clone())))?;
        let order = new.iter().filter_map(|(_, position)| Some(Dim::from((*position)? as i64)));
        moved = self.with_shape("transpose", moved, Shape::of(order))?;
        if new.len() > old.len() {
            let thin = new.iter().map(|(size, position)| position.map_or(Dim::from(1), |_| size.clone()));
            moved = self.with_shape("reshape", moved, Shape::of(thin))?;
            moved = self.with_shape("broadcast_to", moved, Shape::of(new.iter().map(|(size, _)| size.clone())))?;
        }
        self.with_shape("reshape", moved, merged)
    }

    fn with_shape(&mut self, operation: &str, x: Value, shape: Shape) -> Inferred {
        self.built_in(operation, &[x, Value::sizes(&shape, self.cx.here)])
    }

    /// The size of each name on the left, and the extents that `...` covers. Those count as one axis meanwhile.
    fn split_axes<'a>(
        &mut self,
        shape: &Shape,
        from: &Side<'a>,
        given: &[(&str, Dim)],
    ) -> Inferred<(Vec<(&'a str, Dim)>, Shape)> {
        let ellipsis = from.iter().position(|axis| *axis == [ELLIPSIS]);
        let (mut extents, named) = (shape.0.to_vec(), from.len() - usize::from(ellipsis.is_some()));
        let covered = ellipsis.zip(extents.len().checked_sub(named)).map(|(at, count)| {
            let covered = Shape::new(extents[at..at + count].to_vec());
            extents.splice(at..at + count, [Extent::Dim(covered.count())]);
            covered
        });
        let Some(dims) = Shape::new(extents).dims().filter(|dims| dims.len() == from.len()) else {
            let named = super::counted(named, "axis", "axes");
            return self.cx.error(Code::RankMismatch, format!("the pattern names {named}, but the shape is {shape}"));
        };
        let mut sizes = Vec::new();
        for (names, whole) in from.iter().zip(dims) {
            let size = |name: &str| given.iter().find(|(own, _)| *own == name).map(|(_, size)| size.clone());
            let known: Dim = Vec::from_iter(names.iter().filter_map(|name| size(name))).iter().product();
            let (axis, open) = (names.join(" "), Vec::from_iter(names.iter().filter(|name| size(name).is_none())));
            let (left, right, message) = match open[..] {
                [] => (whole.clone(), known.clone(), format!("`({axis})` is {{right}}, but that axis is {{left}}")),
                [_] => {
                    (whole.modulo(&known), Dim::from(0), format!("`({axis})` cannot cut the size {whole} by {known}"))
                }
                _ => return self.cx.error(Code::BadArguments, format!("give the sizes of all but one of `({axis})`")),
            };
            self.cx.require(Condition::new(left, Relation::Eq, right), Code::ShapeMismatch, &message)?;
            sizes.extend(names.iter().map(|&name| (name, size(name).unwrap_or_else(|| whole.floor_div(&known)))));
        }
        Ok((sizes, covered.unwrap_or_default()))
    }
}
