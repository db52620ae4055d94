//! The derivatives of a product, of any order, with no division in them.

use cg_types::Dim;

use crate::net::{Layout, Net, Wire};

impl Net {
    /// See [`cg_ir::Primitive::Cofactors`]. As in the kernel, a product has a coefficient for each set of directions.
    pub(super) fn lower_cofactors(&self, x: Wire, directions: &[Wire], axes: &[usize]) -> Wire {
        let dtype = Net::element_type(x.dtype);
        let (factors, order) = self.rows(self.convert(x, dtype), axes);
        let directions: Vec<Wire> = directions.iter().map(|&it| self.rows(self.convert(it, dtype), axes).0).collect();
        let (sizes, sets) = (self.shape(factors), 1usize << directions.len());
        let (row, width) = (&sizes[..1], &sizes[1]);
        let (layout, last) = (Layout::tensor(dtype, row.to_vec()), width - Dim::from(1));

        // For each set, the products of the first so many factors that `position` leads to.
        let running = |position: &dyn Fn(&Dim) -> Dim| {
            let ones = (0..sets).map(|set| self.broadcast(self.integer(dtype, (set == 0).into()), row));
            let initial: Vec<Wire> = ones.chain((0..sets).map(|_| self.sequence(&[], layout.clone()))).collect();
            let outputs = self.iterate(width, &initial, |step, carried| {
                let column = |matrix| self.gather(matrix, 1, self.scalar(&position(step)));
                let next = |set: usize| {
                    let members = (0..directions.len()).filter(|direction| set >> direction & 1 == 1);
                    let moved = members.map(|it| self.mul(carried[set ^ 1 << it], column(directions[it])));
                    moved.fold(self.mul(carried[set], column(factors)), |sum, term| self.add(sum, term))
                };
                let noted = |set: usize| self.appended(carried[sets + set], carried[set], layout.clone());
                (0..sets).map(next).chain((0..sets).map(noted)).collect()
            });
            outputs[sets..].iter().map(|&it| self.stacked(it, width, row)).collect::<Vec<_>>()
        };
        let (before, after) = (running(&Dim::clone), running(&|step| &last - step));
        let backwards = self.sub(self.scalar(&last), self.iota(width));
        let terms = before.iter().zip(after.iter().rev()).map(|(&a, &b)| self.mul(a, self.gather(b, 0, backwards)));
        let total = self.swap(terms.reduce(|sum, term| self.add(sum, term)).expect("the empty set is one"), 0, 1);

        let shape = self.shape(x);
        let arranged: Vec<Dim> = order.iter().map(|&axis| shape[axis].clone()).collect();
        let mut restored = Vec::from_iter(0..x.rank);
        restored.sort_by_key(|&position| order[position]);
        self.convert(self.transpose(self.reshape(total, &arranged), restored), x.dtype)
    }
}
