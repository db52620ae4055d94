//! The checkpoint: which tensors are in it, under what names, and the schemas that load it.

use std::collections::{BTreeMap, HashMap, HashSet};

use cg_formats::{Schemas, Step};
use cg_onnx::{Block, Names, Node, Tensor, ValueId};
use cg_types::Header;

use crate::known::Known;
use crate::lines::Lines;
use crate::naming::{identifier, is_generated, module_of, snake_case};
use crate::roles::{Role, input_name};

pub const SCHEMA: &str = "Weights";

/// A part of the model with fewer tensors than this is not worth a name of its own.
const SECTION: usize = 4;

pub struct Weights<'a> {
    /// By dotted name.
    tensors: BTreeMap<String, &'a Tensor>,
    pub schemas: String,
    pub paths: HashMap<ValueId, Path>,
}

/// The way from the whole to one tensor, as source.
pub struct Path {
    /// For one that is in a numbered layer, a name for that and the way to it.
    pub section: Option<(String, String)>,
    pub rest: String,
    /// The elements of lists that it is in, from the outermost.
    pub elements: Vec<Element>,
}

pub struct Element {
    /// The way to the list.
    pub list: String,
    pub index: usize,
    /// What to call an element, and its type.
    pub noun: String,
    pub ty: String,
    pub length: usize,
    /// The way on from it.
    pub rest: String,
}

impl<'a> Weights<'a> {
    pub fn new(known: &Known<'a>, body: &Block, lines: &Lines) -> Weights<'a> {
        let defaults: Vec<_> = known.optional_inputs().map(|(_, default)| default).collect();
        let terms = lines.lines.iter().map(|line| &line.term).chain(&defaults);
        let used: HashSet<ValueId> = terms.flat_map(|term| term.weights()).collect();
        let mut readers: BTreeMap<ValueId, Option<(&Node, usize)>> = used.iter().map(|&id| (id, None)).collect();
        body.walk(&mut |node| {
            let is_alias = node.outputs.first().is_some_and(|&output| known.original(output) != output);
            for (position, input) in node.inputs.iter().enumerate().filter(|_| !is_alias) {
                let reader = input.and_then(|id| readers.get_mut(&known.original(id)));
                reader.into_iter().for_each(|reader| _ = reader.get_or_insert((node, position)));
            }
        });
        // The model's own names come first, and so are kept.
        let mut readers: Vec<_> = readers.into_iter().collect();
        readers.sort_by_key(|(id, _)| is_generated(&known.model[*id].name));
        let (mut keys, mut layers) = (Names::default(), Layers::default());
        let (mut tensors, mut ids, mut types) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (id, reader) in readers {
            let (own, Some(tensor)) = (&known.model[id].name, known.stored(id)) else { continue };
            let wish = reader.filter(|_| is_generated(own)).map(|(node, position)| layers.key(known, node, position));
            let key = keys.fresh(&dotted(wish.as_ref().unwrap_or(own)));
            let role = if known.roles[&id] == Role::Fixed && tensor.dtype.is_float() { "fixed " } else { "" };
            types.push((key.clone(), format!("{role}{}", tensor.ty())));
            tensors.insert(key, tensor);
            ids.push(id);
        }
        let types: Vec<(&str, String)> = types.iter().map(|(key, ty)| (key.as_str(), ty.clone())).collect();
        let schemas = Schemas::new(&types, SCHEMA.to_owned());
        let steps: Vec<Vec<Step>> = types.iter().map(|(key, _)| schemas.steps(key)).collect();
        let mut sizes: HashMap<&[Step], usize> = HashMap::new();
        steps.iter().for_each(|steps| *sizes.entry(section(steps)).or_default() += 1);
        let path = |steps: &Vec<Step>| {
            let front = Some(section(steps)).filter(|front| sizes[front] >= SECTION).unwrap_or_default();
            let name = front.iter().rev().find_map(|step| step.name().filter(|name| !is_number(name)));
            let section = name.map(|name| (singular(name), spelled(front)));
            let element = |at: usize| {
                let (Step::Element(index), (ty, length)) = (steps[at], schemas.element(&steps[..at])?) else {
                    return None;
                };
                let noun = singular(steps[..at].iter().rev().find_map(|step| step.name().filter(|it| !is_number(it)))?);
                Some(Element {
                    list: spelled(&steps[..at]),
                    index: index.parse().ok()?,
                    noun,
                    ty,
                    length,
                    rest: spelled(&steps[at + 1..]),
                })
            };
            let rest = spelled(&steps[if section.is_some() { front.len() } else { 0 }..]);
            Path { rest, section, elements: (0..steps.len()).filter_map(element).collect() }
        };
        Weights { tensors, schemas: schemas.text(""), paths: ids.into_iter().zip(steps.iter().map(path)).collect() }
    }

    pub fn header(&self) -> Header {
        Header::Named(self.tensors.iter().map(|(key, tensor)| (key.clone(), tensor.info())).collect())
    }

    pub fn tensors(&self) -> Vec<(String, Tensor)> {
        self.tensors.iter().map(|(key, &tensor)| (key.clone(), tensor.clone())).collect()
    }
}

fn is_number(part: &str) -> bool {
    part.bytes().all(|byte| byte.is_ascii_digit())
}

/// Identifiers and numbers, with dots between them.
fn dotted(name: &str) -> String {
    let part = |part: &str| if cg_source::quoted(part) == part { part.to_owned() } else { identifier(part) };
    let parts = name.strip_suffix(":0").unwrap_or(name).split(['.', '/']).map(part);
    let key = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(".");
    if key.is_empty() || key == "__metadata__" { "weight".to_owned() } else { key }
}

/// The steps up to the first number, if there are more after it.
fn section<'a>(steps: &'a [Step<'a>]) -> &'a [Step<'a>] {
    let number = steps.iter().position(|step| step.name().is_none_or(is_number));
    &steps[..number.map(|at| at + 1).filter(|&end| end < steps.len()).unwrap_or(0)]
}

fn singular(name: &str) -> String {
    crate::naming::Wish::made_up(name.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(name)).name
}

fn spelled(steps: &[Step]) -> String {
    steps.iter().map(Step::to_string).collect()
}

/// Names for weights that have none, from the nodes that read them.
#[derive(Default)]
struct Layers {
    /// By the node's first output.
    names: HashMap<Option<ValueId>, String>,
    counts: HashMap<String, usize>,
}

impl Layers {
    fn key(&mut self, known: &Known, node: &Node, position: usize) -> String {
        let (operator, output) = (node.operator().map_or("Loop", |it| &it.name), node.outputs.first().copied());
        let module = module_of(known.model, node).filter(|scope| !scope.is_empty());
        let layer = self.names.entry(output).or_insert_with(|| {
            module.map(str::to_owned).unwrap_or_else(|| {
                let count = self.counts.entry(operator.to_owned()).and_modify(|count| *count += 1).or_insert(1);
                format!("{}{count}", snake_case(operator))
            })
        });
        format!("{layer}.{}", input_name(operator, position))
    }
}
