//! Lists. One stays a Rust vector for as long as its length and the positions in it are constants.

use std::rc::Rc;

use cg_ir::{Primitive, ops};
use cg_types::{DType, Dim, Shape};

use super::form::{Form, Passage};
use super::{Tracer, Value};
use crate::net::{Layout, ListStep, Wire, fixed};

/// The longest list of one value many times that is taken apart.
pub(super) const UNPACKED: i64 = 1024;
/// The longest list that is taken apart in an argument or a result.
pub const LONGEST_PORT: i64 = 10_000;

/// A list that only the run has.
pub struct List {
    pub(super) length: Wire,
    pub(super) element: Form,
    /// A list of the core for each of an element's wires.
    pub(super) columns: Vec<Wire>,
}

/// What one element puts in one column.
type Cell = (Wire, Layout);

impl Tracer<'_> {
    pub(super) fn length(&self, list: &Value) -> Option<Wire> {
        match list {
            Value::Parts(parts) => Some(self.net.integer(DType::I64, parts.len() as i128)),
            Value::List(list) => Some(list.length),
            Value::Texts { ids, .. } => Some(self.net.scalar(self.net.shape(*ids).first()?)),
            _ => None,
        }
    }

    /// The same value, with each list of a constant length taken apart.
    pub(super) fn unpacked_fully(&self, value: &Value) -> Value {
        match value {
            Value::Parts(parts) => parts.iter().map(|part| self.unpacked_fully(part)).collect(),
            Value::List(list) if let Some(length @ 0..=LONGEST_PORT) = self.net.dim(list.length).as_constant() => {
                let element = |index: i64| self.row(list, self.net.integer(DType::I64, index.into()));
                (0..length).map(|index| self.unpacked_fully(&element(index))).collect()
            }
            _ => value.clone(),
        }
    }

    pub(super) fn repeated(&self, value: &Value, count: &Dim) -> Value {
        match count.as_constant() {
            Some(count @ 0..=UNPACKED) => std::iter::repeat_n(value.clone(), count as usize).collect(),
            _ => Value::List(self.tabulated(count, &self.form(value), |_| value.clone()).into()),
        }
    }

    fn tabulated(&self, count: &Dim, form: &Form, element: impl FnOnce(Wire) -> Value) -> List {
        let (net, layouts) = (self.net, self.layouts(form, Passage::Element));
        let empty: Vec<Wire> = layouts.iter().map(|layout| net.list(&[], layout.clone())).collect();
        let columns = net.iterate(count, &empty, |step, columns| {
            let wires = self.wires(&element(net.scalar(step)), form, Passage::Element);
            columns
                .iter()
                .zip(wires)
                .zip(layouts)
                .map(|((&column, wire), layout)| net.appended(column, step, wire, layout))
                .collect()
        });
        List { length: net.scalar(count), element: form.clone(), columns }
    }

    /// A list as columns, for a form that covers its elements.
    pub(super) fn in_columns(&self, list: &Value, form: &Form) -> Rc<List> {
        let layouts = self.layouts(form, Passage::Element);
        Rc::new(match list {
            Value::List(list) if self.have_same_wires(&list.element, form) => {
                List { length: list.length, element: form.clone(), columns: list.columns.clone() }
            }
            Value::List(list) => self.tabulated(&self.net.dim(list.length), form, |index| self.row(list, index)),
            _ => {
                let parts = if let Value::Parts(parts) = list { &parts[..] } else { &[] };
                let rows: Vec<Vec<Wire>> = parts.iter().map(|part| self.wires(part, form, Passage::Element)).collect();
                let column = |(position, layout): (usize, Layout)| {
                    self.net.list(&rows.iter().map(|row| row[position]).collect::<Vec<_>>(), layout)
                };
                let columns = layouts.into_iter().enumerate().map(column).collect();
                List { length: self.net.integer(DType::I64, parts.len() as i128), element: form.clone(), columns }
            }
        })
    }

    /// Whether the wires of an element of one form also serve for a wider one.
    fn have_same_wires(&self, own: &Form, wider: &Form) -> bool {
        match (own, wider) {
            (Form::Tensor(..), Form::Tensor(..)) => true,
            (Form::Parts(own), Form::Parts(wider)) => own.iter().zip(wider).all(|(a, b)| self.have_same_wires(a, b)),
            _ => own == wider,
        }
    }

    /// The list as columns that can also hold `part`, and the wires and layouts of that.
    fn making_room(&self, list: &Value, part: &Value) -> Option<(Rc<List>, Vec<Cell>)> {
        let form = self.join(&self.as_list(&self.form(list))?.1, &self.form(part))?;
        let wires = self.wires(part, &form, Passage::Element).into_iter().zip(self.layouts(&form, Passage::Element));
        Some((self.in_columns(list, &form), wires.collect()))
    }

    fn row(&self, list: &List, index: Wire) -> Value {
        let columns = list.columns.iter().zip(self.layouts(&list.element, Passage::Element));
        let length = &self.net.dim(list.length);
        let mut wires =
            columns.map(|(&list, layout)| self.net.list_step(ListStep::Element { list, length, index }, layout));
        self.value(&list.element, Passage::Element, &mut wires)
    }

    fn position(&self, parts: &[Value], index: Wire) -> Option<usize> {
        self.net.item(index).filter(|index| (0.0..parts.len() as f64).contains(index)).map(|index| index as usize)
    }

    pub(super) fn element(&self, list: &Value, index: Wire) -> Option<Value> {
        Some(match list {
            Value::Parts(parts) if let Some(position) = self.position(parts, index) => parts[position].clone(),
            &Value::Texts { ids, are_inputs } => Value::Texts { ids: self.net.pick(ids, index), are_inputs },
            _ => self.row(&self.in_columns(list, &self.as_list(&self.form(list))?.1), index),
        })
        .filter(|element| !matches!(element, Value::Unknown))
    }

    pub(super) fn with_element(&self, list: &Value, index: Wire, part: &Value) -> Option<Value> {
        if let Value::Parts(parts) = list
            && let Some(position) = self.position(parts, index)
        {
            let mut parts = Vec::clone(parts);
            parts[position] = part.clone();
            return Some(Value::from_iter(parts));
        }
        let (list, wires) = self.making_room(list, part)?;
        let length = &self.net.dim(list.length);
        let replace =
            |(&list, (element, layout))| self.net.list_step(ListStep::Replace { list, length, index, element }, layout);
        let columns = list.columns.iter().zip(wires).map(replace).collect();
        Some(Value::List(Rc::new(List { length: list.length, element: list.element.clone(), columns })))
    }

    pub(super) fn appended(&self, list: &Value, part: &Value) -> Option<Value> {
        if let Value::Parts(parts) = list {
            return Some(parts.iter().chain([part]).cloned().collect());
        }
        let (list, wires) = self.making_room(list, part)?;
        let before = self.net.dim(list.length);
        let columns = list
            .columns
            .iter()
            .zip(wires)
            .map(|(&column, (wire, layout))| self.net.appended(column, &before, wire, layout));
        let length = self.net.scalar(&(&before + Dim::from(1)));
        Some(Value::List(Rc::new(List { length, element: list.element.clone(), columns: columns.collect() })))
    }

    /// A `Concat` or a `Stack` of a list's elements.
    pub(super) fn joined(&self, primitive: &Primitive, list: &Rc<List>, dtype: DType) -> Option<Wire> {
        let form = self.varying(&list.element);
        let Form::Tensor(_, mut shape) = form.clone() else { return None };
        let column = self.in_columns(&Value::List(list.clone()), &form).columns[0];
        let (length, layout) =
            (&self.net.dim(list.length), Layout { dtype: column.dtype, shape: shape.clone(), is_list: false });
        let axis = |axis: i64, rank: usize| Shape::of(fixed(&vec![0; rank])).position(axis);
        match primitive {
            Primitive::Stack(stack) => shape.insert(axis(stack.axis, shape.len() + 1)?, Some(length.clone())),
            Primitive::Concat(concat) => {
                let axis = axis(concat.axis, shape.len())?;
                shape[axis] = shape[axis].take().map(|size| size * length);
            }
            _ => return None,
        }
        let join = ListStep::Join { list: column, length, join: primitive, shape: &shape };
        Some(self.net.cast(self.net.list_step(join, layout), dtype))
    }
}

/// A list of the core holds only tensors, so a list inside a list is packed: as a stack of each column, or
/// where the shapes vary, as all their elements in a row and a table of the shapes.
impl Tracer<'_> {
    pub(super) fn packed_layouts(&self, column: Layout, length: &Form) -> Vec<Layout> {
        if column.shape.iter().all(Option::is_some) {
            let length = if let Form::Same(length) = length { Some(self.net.dim(*length)) } else { None };
            return vec![Layout { shape: [vec![length], column.shape].concat(), ..column }];
        }
        let table = vec![None, Some(Dim::from(column.shape.len() as i64))];
        vec![Layout { shape: vec![None], ..column }, Layout { dtype: DType::I64, shape: table, is_list: false }]
    }

    pub(super) fn packed(&self, column: Wire, layout: Layout, length: &Dim) -> Vec<Wire> {
        let net = self.net;
        if let Some(shape) = layout.shape.iter().cloned().collect::<Option<Vec<Dim>>>() {
            return vec![net.stacked(column, length, &shape)];
        }
        let rank = fixed(&[layout.shape.len()]);
        let (row, sizes) = (Layout { shape: vec![None], ..layout.clone() }, Layout::tensor(DType::I64, rank.clone()));
        // There has to be something to join.
        let initial = [net.list(&[net.zeros(layout.dtype, &fixed(&[0]))], row.clone()), net.list(&[], sizes.clone())];
        let all = net.iterate(length, &initial, |step, carried| {
            let element = net.list_step(ListStep::Element { list: column, length, index: net.scalar(step) }, layout);
            let shape = net.computed(net.vector(&net.shape(element)));
            let rows = net.appended(carried[0], &(step + Dim::from(1)), net.flatten(element), row.clone());
            vec![rows, net.appended(carried[1], step, shape, sizes)]
        });
        let (join, count) = (&Primitive::Concat(ops::Concat { axis: 0 }), &(length + Dim::from(1)));
        let joined = net.list_step(ListStep::Join { list: all[0], length: count, join, shape: &[None] }, row);
        vec![joined, net.stacked(all[1], length, &rank)]
    }

    pub(super) fn unpacked(&self, wires: &mut dyn Iterator<Item = Wire>, layout: Layout, length: &Dim) -> Wire {
        let (net, mut next) = (self.net, || wires.next().expect("a wire for each layout"));
        if layout.shape.iter().all(Option::is_some) {
            let (stack, empty) = (next(), net.list(&[], layout.clone()));
            return net.iterate(length, &[empty], |step, it| {
                vec![net.appended(it[0], step, net.pick(stack, net.scalar(step)), layout)]
            })[0];
        }
        let (row, table) = (next(), next());
        let initial = [net.list(&[], layout.clone()), net.integer(DType::I64, 0)];
        net.iterate(length, &initial, |step, carried| {
            let shape = net.dims(net.pick(table, net.scalar(step))).expect("the table has a column for each axis");
            let (start, count) = (net.dim(carried[1]), shape.iter().product::<Dim>());
            let element = net.reshape(net.narrow(row, 0, &start, &count), &shape);
            vec![net.appended(carried[0], step, element, layout), net.scalar(&(start + count))]
        })[0]
    }
}
