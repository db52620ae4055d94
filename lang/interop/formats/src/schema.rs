//! The source text of the schemas that load a checkpoint.

mod naming;

use std::fmt::Write;
use std::path::Path;

use cg_source::{limits, quoted};
use cg_types::{Document, Folded, Header, Holding, Part, TensorInfo, spelled_type};

/// Schemas that are shorter than this go on one line.
const LINE_WIDTH: usize = 100;
const FIXED: &str = "fixed ";

/// Innermost schemas first, so that the last is the one to load. `path` gives that one its name.
pub fn schema_text(header: &Header, path: &Path) -> String {
    let root = naming::root(path);
    let usage = format!("## Load it with: let data: {root} = load({:?})\n", path.to_string_lossy());
    let tensors = match header {
        Header::Named(tensors) => tensors,
        Header::Pending => return String::new(),
        Header::Document(Document::Tokenizer) => {
            return format!("import \"std/text\"\n\n{usage}storage {root} = text.Pretrained\n");
        }
        Header::Document(document) => {
            return match document.ty(None) {
                Ok(ty) => format!("{usage}storage {root} = {ty}\n"),
                Err(obstacle) => format!("# It cannot be loaded as it is: {}.\n", obstacle.replace('\n', " ")),
            };
        }
        Header::Single(info) => {
            return match tensor_type(info) {
                Ok(ty) => format!("{usage}storage {root} = {ty}\n"),
                Err(obstacle) => format!("# The array cannot be loaded: {obstacle}.\n"),
            };
        }
    };

    let mut text = String::from(if header.has_tokenizer() { "import \"std/text\"\n" } else { "" });
    let mut loadable = Vec::new();
    for (name, info) in tensors {
        let writable = !name.is_empty() && !name.contains(|it: char| it == '`' || it.is_control());
        match tensor_type(info).and_then(|ty| writable.then_some(ty).ok_or("no slot can have its name".to_owned())) {
            Ok(ty) => loadable.push((name.as_str(), ty)),
            Err(obstacle) => _ = writeln!(text, "# {name:?} is left out: {obstacle}."),
        }
    }

    let gap = if text.is_empty() { "" } else { "\n" };
    text + gap + &Schemas::new(&loadable, root).text(&usage)
}

/// The schemas for a set of dotted names.
pub struct Schemas<'a> {
    folded: Folded<'a>,
    names: Vec<String>,
}

/// From a value to one of its parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step<'a> {
    Slot(&'a str),
    Element(&'a str),
}

impl<'a> Schemas<'a> {
    /// From each tensor's name and type, which may have `fixed ` before it.
    pub fn new(tensors: &'a [(&'a str, String)], root: String) -> Schemas<'a> {
        let folded = Folded::new(tensors);
        Schemas { names: naming::schemas(&folded, root), folded }
    }

    /// `usage` goes above the last.
    pub fn text(&self, usage: &str) -> String {
        let (mut text, mut after_one_line, names) = (String::new(), true, &self.names);
        for (index, slots) in self.folded.schemas.iter().enumerate() {
            let slot = |(key, part): &(&str, Part)| {
                let ty = spell(part, names);
                format!("{}{}: {}", if ty.contains(FIXED) { FIXED } else { "" }, quoted(key), ty.replace(FIXED, ""))
            };
            let slots: Vec<_> = slots.iter().map(slot).collect();
            let is_root = index + 1 == names.len();
            let line = format!("schema {} {{ {} }}\n", names[index], slots.join(", "));
            let one_line = !is_root && line.len() <= LINE_WIDTH;
            if !(text.is_empty() || one_line && after_one_line) {
                text.push('\n');
            }
            if is_root {
                text += usage;
            }
            if one_line {
                text += &line;
            } else {
                let body: String = slots.iter().map(|slot| format!("    {slot}\n")).collect();
                _ = write!(text, "schema {} {{\n{body}}}\n", names[index]);
            }
            after_one_line = one_line;
        }
        text
    }

    /// If `steps` lead to a list, the type of its elements and its length.
    pub fn element(&self, steps: &[Step]) -> Option<(String, usize)> {
        let root = Part::Schema(self.names.len() - 1);
        let list = steps.iter().try_fold(&root, |part, step| match (part, step) {
            (Part::List(element, _), _) => Some(&**element),
            (Part::Schema(at), Step::Slot(name)) => {
                self.folded.schemas[*at].iter().find(|it| it.0 == *name).map(|it| &it.1)
            }
            _ => None,
        })?;
        let Part::List(element, length) = list else { return None };
        Some((spell(element, &self.names).replace(FIXED, ""), *length))
    }

    /// The way from the root to the tensor with this name.
    pub fn steps(&self, name: &'a str) -> Vec<Step<'a>> {
        let root = Part::Schema(self.names.len() - 1);
        let (mut part, mut rest, mut steps) = (&root, name, Vec::new());
        loop {
            let (head, tail) = rest.split_once('.').unwrap_or((rest, ""));
            (part, rest) = match part {
                Part::Tensor(_) => return steps,
                Part::List(element, _) => {
                    steps.push(Step::Element(head));
                    (&**element, tail)
                }
                Part::Schema(index) => {
                    let slot = |key| self.folded.schemas[*index].iter().find(|(own, _)| *own == key);
                    let Some((key, inner)) = slot(rest).or_else(|| slot(head)) else { return steps };
                    steps.push(Step::Slot(key));
                    (inner, tail)
                }
            };
        }
    }
}

impl<'a> Step<'a> {
    pub fn name(self) -> Option<&'a str> {
        if let Step::Slot(name) = self { Some(name) } else { None }
    }
}

impl std::fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Step::Slot(name) => write!(f, ".{}", quoted(name)),
            Step::Element(index) => write!(f, "[{index}]"),
        }
    }
}

fn tensor_type(info: &TensorInfo) -> Result<String, String> {
    match &info.dtype {
        _ if info.holding == Holding::Tokenizer => Ok("text.Pretrained".to_owned()),
        Err(_) if let Some(ty) = info.ty() => Ok(ty.to_string()),
        Err(foreign) => Err(format!("cg has no element type for {}", foreign.escape_debug())),
        Ok(_) if info.shape.len() > limits::RANK => Err(format!("its rank is past the limit of {}", limits::RANK)),
        Ok(dtype) => Ok(spelled_type(dtype, &info.shape)),
    }
}

fn spell(part: &Part, names: &[String]) -> String {
    match part {
        Part::Tensor(ty) => (*ty).to_owned(),
        Part::List(element, length) => format!("[{}; {length}]", spell(element, names)),
        Part::Schema(index) => names[*index].clone(),
    }
}

#[cfg(test)]
mod tests {
    use cg_types::DType;

    use super::*;

    fn schemas(tensors: &[(&str, &[usize])]) -> String {
        let info = |shape: &[usize]| TensorInfo::new(Ok(DType::F32), shape.to_vec());
        let header = Header::Named(tensors.iter().map(|(name, shape)| (name.to_string(), info(shape))).collect());
        let text = schema_text(&header, Path::new("tiny-net.npz"));
        let lines = text.lines().filter(|line| !line.starts_with("##"));
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn repeated_layers_fold_into_a_list() {
        let names: Vec<_> = (0..12).map(|index| format!("layers.{index}.w")).collect();
        let tensors: Vec<_> = names.iter().map(|name| (name.as_str(), &[2, 3][..])).collect();
        assert_eq!(schemas(&tensors), "schema Layer { w: f32[2, 3] } schema TinyNet { layers: [Layer; 12] }");
    }

    #[test]
    fn identical_groups_share_a_schema() {
        assert_eq!(
            schemas(&[("key.bias", &[2]), ("key.weight", &[2, 2]), ("query.bias", &[2]), ("query.weight", &[2, 2])]),
            "schema WeightBias { weight: f32[2, 2], bias: f32[2] } schema TinyNet { key: WeightBias query: WeightBias }"
        );
    }

    #[test]
    fn numbered_parts_that_differ_or_have_gaps_are_slots() {
        assert_eq!(
            schemas(&[("a.0", &[1]), ("a.1", &[2]), ("b.0", &[]), ("b.10", &[]), ("b.2", &[]), ("c.00", &[])]),
            "schema A { `0`: f32[1], `1`: f32[2] } schema B { `0`: f32, `2`: f32, `10`: f32 } schema C { `00`: f32 } \
             schema TinyNet { a: A b: B c: C }"
        );
    }

    #[test]
    fn odd_names_are_quoted_or_left_out() {
        assert_eq!(
            schemas(&[("a", &[]), ("a.b", &[]), ("c..d", &[]), ("onnx::Add_7", &[]), ("x`\n", &[])]),
            "# \"x`\\n\" is left out: no slot can have its name. \
             schema TinyNet { a: f32 `a.b`: f32 `c..d`: f32 `onnx::Add_7`: f32 }"
        );
    }

    #[test]
    fn different_groups_of_one_name_are_told_apart() {
        let text = schemas(&[("down.dense.w", &[1]), ("up.dense.w", &[2])]);
        assert!(
            text.contains("schema DownDense { w: f32[1] }") && text.contains("schema UpDense { w: f32[2] }"),
            "{text}"
        );
    }
}
