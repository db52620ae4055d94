//! Makes a fixed axis of an input dynamic. Exporters bake its size into the shapes of `Reshape`s, which are mended here.

use cg_onnx::{Node, Op, Size, Value, ValueId, spelled_name};
use cg_types::{Dim, Var};

use crate::{ModelFile, Solution};

/// The axis of an input that is to be the dim `name`.
#[derive(Clone)]
pub struct Freed {
    pub input: String,
    pub axis: usize,
    pub name: String,
}

impl ModelFile {
    /// An error is a sentence. Whether the model then holds for every size is for the checker to say.
    pub fn free(&mut self, Freed { input, axis, name }: &Freed) -> Result<(), String> {
        let id = self.model.inputs.iter().find(|&&id| self.model[id].name == *input);
        let declared = &mut self.model.values[id.ok_or(format!("the model has no input `{input}`"))?.0].declared;
        let size = declared.as_mut().and_then(|it| it.shape.as_mut()?.get_mut(*axis));
        let Some(&mut Size::Fixed(old @ 1..)) = size else {
            return Err(format!("`{input}` has no axis {axis} of a fixed size"));
        };
        *size.expect("it was just matched") = Size::Named(name.clone());
        // What the exporter declared of the other values held only at the old size.
        let inputs = self.model.inputs.clone();
        let inner = self.model.values.iter_mut().enumerate().filter(|(id, _)| !inputs.contains(&ValueId(*id)));
        inner.filter_map(|(_, value)| value.declared.as_mut()).for_each(|declared| declared.shape = None);

        // Each mend changes the types after it, so the model is solved again for the next.
        let mut start = 0;
        loop {
            let solution = self.solve(&self.unified()?)?;
            let mended = |(at, node): (usize, &Node)| {
                node.operator().filter(|operator| operator.name == "Reshape")?;
                let written = self.model[node.input(1)?].constant.as_ref().and_then(|it| it.tensor.integers());
                let written = written.map(|all| all.into_iter().map(Dim::from).collect());
                let shape = written.or_else(|| Some(solution.elements.get(&node.input(1)?)?.to_vec()))?;
                Some((at, mended_shape(&solution.dims(node.input(0)?)?, &shape, name, old)?))
            };
            let Some((at, shape)) = self.model.body.nodes.iter().enumerate().skip(start).find_map(mended) else {
                return self.require_unpinned(&solution, name);
            };
            let (value, nodes) = (ValueId(self.model.values.len()), &mut self.model.body.nodes);
            self.model.values.push(Value { name: format!("(freed {})", value.0), declared: None, constant: None });
            nodes[at].inputs[1] = Some(value);
            let title = nodes[at].title.clone();
            nodes.insert(at, Node { title, op: Op::Expression(shape), inputs: Vec::new(), outputs: vec![value] });
            start = at + 2;
        }
    }

    /// Refuses a dim that has to match a fixed size. The checker lets that pass, since a size of 1 would broadcast.
    fn require_unpinned(&self, solution: &Solution, name: &str) -> Result<(), String> {
        let is_freed = |dim: &Dim| dim.as_var().is_some_and(|var| var.name.as_deref() == Some(name));
        let pairs = solution.equalities.iter().flat_map(|(a, b)| [(a, b), (b, a)]);
        let Some(size) = pairs.filter(|(a, _)| is_freed(a)).find_map(|(_, b)| b.as_constant()) else { return Ok(()) };
        let has = |value: &ValueId, wanted: &dyn Fn(&Dim) -> bool| {
            solution.dims(*value).is_some_and(|it| it.iter().any(wanted))
        };
        let culprit = self.model.body.nodes.iter().find_map(|node| {
            let inputs = || node.inputs.iter().flatten();
            let fixed = inputs().find(|value| has(value, &|dim| dim.as_constant() == Some(size)))?;
            inputs().any(|value| has(value, &is_freed)).then(|| format!(", as `{}` has", self.model[*fixed].name))
        });
        Err(format!(
            "`{name}` cannot be freed: the model needs it to be {size}{}. Export it again with that axis dynamic",
            culprit.unwrap_or_default()
        ))
    }
}

/// As source, what a `Reshape` of `x` to the constant `shape` meant, when the dim `name` had the size `old`.
fn mended_shape(x: &[Dim], shape: &[Dim], name: &str, old: i64) -> Option<String> {
    let is_freed = |var: &Var| var.name.as_deref() == Some(name);
    let then = |dim: &Dim| dim.substitute(&mut |var| is_freed(var).then(|| old.into()));
    let product = |dims: &[Dim]| dims.iter().fold(Dim::from(1), |product, dim| &product * &then(dim));
    let axis =
        x.iter().position(|dim| dim.has_var(is_freed)).filter(|_| !shape.iter().any(|it| it.has_var(is_freed)))?;
    let copied =
        |(at, size): (usize, &Dim)| if *size == Dim::from(0) { x.get(at).map(then) } else { Some(size.clone()) };
    let mut sizes: Vec<Dim> = shape.iter().enumerate().map(copied).collect::<Option<_>>()?;
    if let Some(open) = sizes.iter().position(|size| *size == Dim::from(-1)) {
        sizes[open] = 1.into();
        sizes[open] = product(x).exact_div(&product(&sizes))?;
    }
    // The axes of the result that hold some of the freed one's elements.
    let (before, through) = (product(&x[..axis]), product(&x[..=axis]));
    let is_before = |end: usize| before.exact_div(&product(&sizes[..end])).is_some();
    let first = (0..sizes.len()).rfind(|&end| is_before(end) && (end == 0 || sizes[end - 1] != Dim::from(1)))?;
    let within =
        || (first..sizes.len()).take_while(|&at| at == first || through.exact_div(&product(&sizes[..=at])).is_some());
    let holds = |&at: &usize| sizes[at].exact_div(&old.into()).is_some();
    let place = within().find(|&at| sizes[at] == Dim::from(old)).or_else(|| within().find(holds))?;
    // A size of 1 could have joined either neighbour, and the last axis holds the features.
    let is_in_features = old == 1 && axis > 0 && place > 0 && place + 1 == sizes.len() && sizes[place] != Dim::from(1);
    let place = place - usize::from(is_in_features);
    let spelled = |(at, size): (usize, &Dim)| match size.as_var().and_then(|var| var.name.as_deref()) {
        _ if at == place => "-1".to_owned(),
        Some(name) => spelled_name(name),
        None => size.to_string(),
    };
    Some(format!("[{}]", Vec::from_iter(sizes.iter().enumerate().map(spelled)).join(", ")))
}
