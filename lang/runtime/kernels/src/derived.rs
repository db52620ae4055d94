//! Keeps what is made from a weight with that weight, until it is changed or dropped.

use std::any::Any;
use std::sync::Arc;

use cg_ir::Link;
use cg_tensor::{Layout, lock};

use crate::{Result, Tensor};

/// As many views of one buffer are remembered, such as the two directions of a recurrent layer.
const MOST: usize = 4;

struct Entry {
    layout: Layout,
    operands: Vec<(cg_types::DType, cg_tensor::Shape, Vec<u8>)>,
    recipe: Vec<Link>,
    result: Arc<dyn Any + Send + Sync>,
}

/// What `make` gives. It may read only `weight` and the small `operands`, and does what `recipe` stands for.
pub fn derived<T: Any + Send + Sync>(
    weight: &Tensor,
    operands: &[Tensor],
    recipe: &[Link],
    make: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let Some(slot) = weight.derived() else { return make().map(Arc::new) };
    let contents = |x: &Tensor| Ok((x.dtype(), x.shape().into(), x.to_le_bytes()?.to_vec()));
    let (operands, mut slot) = (operands.iter().map(contents).collect::<Result<Vec<_>>>()?, lock(slot));
    let entries = slot.get_or_insert_with(|| Box::new(Vec::<Entry>::new()));
    let entries = entries.downcast_mut::<Vec<Entry>>().expect("nothing else is kept there");
    let is_same = |it: &&Entry| it.layout == *weight.layout() && it.operands == operands && it.recipe == recipe;
    if let Some(result) = entries.iter().filter(is_same).find_map(|it| it.result.clone().downcast().ok()) {
        return Ok(result);
    }
    let result = Arc::new(make()?);
    entries.truncate(MOST - 1);
    entries.insert(
        0,
        Entry { layout: weight.layout().clone(), operands, recipe: recipe.to_vec(), result: result.clone() },
    );
    Ok(result)
}
