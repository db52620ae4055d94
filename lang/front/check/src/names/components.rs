//! Strongly connected components, by Kosaraju's two passes, with no recursion.

/// The components of the graph in which node `n` has an edge to each of `edges[n]`.
pub(crate) fn components(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    let mut seen = vec![false; edges.len()];
    let finished: Vec<usize> = (0..edges.len()).flat_map(|start| post_order(edges, start, &mut seen)).collect();
    seen.fill(false);
    let trees = finished.into_iter().rev().map(|start| post_order(&reversed, start, &mut seen));
    trees.filter(|component| !component.is_empty()).collect()
}

/// The nodes not yet seen that `start` reaches, each after those that it leads to.
fn post_order(edges: &[Vec<usize>], start: usize, seen: &mut [bool]) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    if !std::mem::replace(&mut seen[start], true) {
        path.push((start, edges[start].iter()));
    }
    while let Some((node, rest)) = path.last_mut() {
        match rest.find(|&&next| !std::mem::replace(&mut seen[next], true)) {
            Some(&next) => path.push((next, edges[next].iter())),
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order
}
