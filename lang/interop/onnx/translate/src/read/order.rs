//! Puts nodes after those that they read. The format asks for that, but editors of models often forget.

use std::collections::{HashMap, HashSet};

use super::{Outcome, shown};
use crate::proto::{Graph, Node};

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Waiting,
    Started,
    Placed,
}

/// Nodes that are in order already keep theirs.
pub fn sorted(nodes: &[Node]) -> Outcome<Vec<&Node>> {
    let outputs = nodes.iter().enumerate().flat_map(|(at, node)| node.output.iter().map(move |name| (&name[..], at)));
    // Of two definitions the first counts, so that the second is reported as that and not as a cycle.
    let makers: HashMap<&str, usize> = outputs.filter(|(name, _)| !name.is_empty()).rev().collect();
    let (mut progress, mut order) = (vec![Progress::Waiting; nodes.len()], Vec::with_capacity(nodes.len()));
    for first in 0..nodes.len() {
        if progress[first] != Progress::Waiting {
            continue;
        }
        progress[first] = Progress::Started;
        let mut path = vec![(first, reads(&nodes[first]).into_iter())];
        while let Some((at, unread)) = path.last_mut() {
            let Some(name) = unread.next() else {
                progress[*at] = Progress::Placed;
                order.push(&nodes[*at]);
                path.pop();
                continue;
            };
            match makers.get(name).map(|&maker| (maker, progress[maker])) {
                Some((_, Progress::Started)) => return Err(format!("the value {} depends on itself", shown(name))),
                Some((maker, Progress::Waiting)) => {
                    progress[maker] = Progress::Started;
                    path.push((maker, reads(&nodes[maker]).into_iter()));
                }
                _ => {}
            }
        }
    }
    Ok(order)
}

/// A node's inputs, and what its subgraphs take from outside.
fn reads(node: &Node) -> Vec<&str> {
    let captured = node.attribute.iter().flat_map(|attribute| &attribute.g).flat_map(|graph| captures(graph));
    node.input.iter().map(String::as_str).chain(captured).collect()
}

fn captures(graph: &Graph) -> Vec<&str> {
    let tensors = graph.initializer.iter().chain(graph.sparse_initializer.iter().flat_map(|sparse| &sparse.values));
    let given = graph.input.iter().map(|input| &input.name).chain(tensors.map(|tensor| &tensor.name));
    let own: HashSet<&str> = given.chain(graph.node.iter().flat_map(|node| &node.output)).map(String::as_str).collect();
    let read = graph.node.iter().flat_map(reads).chain(graph.output.iter().map(|output| output.name.as_str()));
    read.filter(|name| !own.contains(name)).collect()
}
