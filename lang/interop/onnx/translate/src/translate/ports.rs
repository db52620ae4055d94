//! The header of `main`.

use std::collections::{HashMap, HashSet};

use cg_source::Code;
use cg_types::spelled_type;

use super::{Options, Writer};
use crate::model::Names;
use crate::{Carried, Declared, Size, ValueId, spelled_name};

/// Warnings that mean nothing in generated code.
const ALLOWED: [Code; 2] = [Code::UnusedName, Code::TwoWayBroadcast];

/// The names of the sizes in the ports.
struct Dims<'a> {
    names: Names,
    /// A size cannot have the name of a port, so these have been given others.
    renamed: HashMap<&'a str, String>,
}

impl<'a> Writer<'a> {
    pub(super) fn header(&mut self, options: &Options) {
        let model = self.model;
        let mut ports: Vec<ValueId> = model.inputs.iter().copied().filter(|&id| self.is_port(id, options)).collect();
        ports.sort_by_key(|&id| model[id].constant.is_some());
        let mut dims = self.dims(&ports);
        self.line(&format!("@onnx\n@allow({})\ngraph main(", ALLOWED.map(Code::name).join(", ")), "");
        let mut opening = ") {".to_owned();
        for &id in &ports {
            let is_tensor =
                model[id].declared.as_ref().is_none_or(|it| !it.is_sequence && it.carried != Some(Carried::Text));
            let shape = options.given.as_ref().and_then(|given| given.get(&model[id].name)).filter(|_| is_tensor);
            opening.extend(shape.filter(|it| !it.is_empty()).map(|it| format!(" _given({}, {it:?});", self.name(id))));
            let rank = shape.map(Vec::len);
            let rest = match (&model[id].constant, &model[id].declared) {
                (Some(default), declared) if options.given.is_none() || declared.is_none() => {
                    format!("{} = {}", default.tensor.ty(), self.constant(default))
                }
                (_, Some(declared)) => match options.sizes.get(&id) {
                    Some(sizes) => spelled_type(declared.dtype, sizes),
                    None => self.port_type(&model[id].name, declared, rank, &mut dims),
                },
                // The body refuses it.
                (_, None) => "opaque".to_owned(),
            };
            self.binding("    ", &[id], &format!(": {rest},"), "");
        }
        // On this line, so that a node has the same line in every translation.
        self.line(&opening, "");
        self.ports.extend(ports);
    }

    /// Unless a run says otherwise, an initialiser that may decide a shape stays a constant, so that its value is propagated.
    fn is_port(&self, id: ValueId, options: &Options) -> bool {
        match (&self.model[id].constant, &options.given) {
            (None, _) => true,
            (Some(_), Some(given)) => given.contains_key(&self.model[id].name),
            (Some(default), None) => {
                let may_be_shape = default.tensor.is_small() && !default.tensor.dtype.is_float();
                !self.model.lists_all_initializers && !may_be_shape
            }
        }
    }

    fn dims(&self, ports: &[ValueId]) -> Dims<'a> {
        let model = self.model;
        let own: HashSet<&str> = ports.iter().map(|&id| model[id].name.as_str()).collect();
        let sizes = ports.iter().flat_map(|&id| &model[id].declared).flat_map(|it| it.shape.iter().flatten());
        let named: Vec<&str> =
            sizes.filter_map(|size| if let Size::Named(name) = size { Some(&name[..]) } else { None }).collect();
        let (mut names, mut renamed) = (Names::default(), HashMap::new());
        own.iter().chain(&named).for_each(|name| names.reserve(name));
        for name in named.into_iter().filter(|name| own.contains(name)) {
            renamed.entry(name).or_insert_with(|| names.fresh(&format!("{name}_size")));
        }
        Dims { names, renamed }
    }

    /// `rank` is that of the tensor that a run gives.
    fn port_type(&mut self, port: &str, declared: &Declared, rank: Option<usize>, dims: &mut Dims) -> String {
        if declared.is_sequence {
            let shape = declared.shape.as_ref().map_or(vec![".."], |sizes| vec!["?"; sizes.len()]);
            return format!("[{}; ?]", spelled_type(declared.dtype, &shape));
        }
        let Some(shape) = declared.shape.clone().or(rank.map(|rank| vec![Size::Unknown; rank])) else {
            return format!("{}[..]", declared.dtype);
        };
        let stem: String = port.chars().map(|it| if it.is_ascii_alphanumeric() { it } else { '_' }).take(64).collect();
        let size = |(axis, size): (usize, &Size)| match size {
            Size::Fixed(size) => size.to_string(),
            Size::Named(name) => spelled_name(dims.renamed.get(name.as_str()).unwrap_or(name)),
            Size::Unknown => {
                let name = dims.names.fresh(&format!("{stem}_dim{axis}"));
                self.translation.unnamed.insert(name.clone());
                spelled_name(&name)
            }
        };
        let sizes: Vec<String> = shape.iter().enumerate().map(size).collect();
        if declared.carried != Some(Carried::Text) {
            return spelled_type(declared.dtype, &sizes);
        }
        // A column is a list too.
        let lengths = if let [rows, columns] = &sizes[..]
            && columns == "1"
        {
            std::slice::from_ref(rows)
        } else {
            &sizes
        };
        lengths.iter().rfold("string".to_owned(), |element, length| format!("[{element}; {length}]"))
    }
}
