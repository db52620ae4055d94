//! What a name is, as a declaration in cg and its doc comment.

use cg_check::{Analysis, FileId, Interface, NameKind, Signature, VisibleName};
use cg_mlir::TypeInfo;
use cg_source::{ItemId, Span, TokenSpan, quoted};
use cg_syntax::ast::{self, ItemKind};
use cg_types::{Storage, Type};

use crate::path::{Path, spelling, words};

/// A declaration wider than this gets a line for each port.
const WIDTH: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// In cg.
    pub code: String,
    /// Empty if there is none.
    pub doc: String,
}

impl Description {
    pub(crate) fn undocumented(code: String) -> Description {
        Description { code, doc: String::new() }
    }

    /// For a menu, which cannot show a line end.
    pub fn on_one_line(&self) -> String {
        let joined = Vec::from_iter(self.code.lines().map(str::trim)).join(" ");
        joined.replace("( ", "(").replace(", )", ")").replace(", }", " }")
    }

    /// Appends the facts about a type, as comments under the code.
    pub fn with_type(self, info: &TypeInfo) -> Description {
        Description { code: format!("{}\n{}", self.code, info.comment()), ..self }
    }
}

/// The code, and the doc after a blank line.
impl std::fmt::Display for Description {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.doc.is_empty() { f.write_str(&self.code) } else { write!(f, "{}\n\n{}", self.code, self.doc) }
    }
}

/// Describes a name, or a path such as `layers.dense` or `model.out.w`, as it stands at the end of `file`.
pub fn describe(analysis: &Analysis, file: FileId, name: &str) -> Option<Description> {
    let name = name.trim();
    let path = Path::ending(&words(name)).filter(|path| path.start == 0)?;
    let Some(found) = path.resolve(analysis, file, None) else { return built_in_storage(name) };
    Some(match found.kind {
        NameKind::Item(item) if let Some(module) = analysis.imported(item) => {
            Description { doc: contents(analysis, module), ..describe_item(analysis, item)? }
        }
        NameKind::Item(item) => describe_item(analysis, item)?,
        NameKind::Local(ty) => Description::undocumented(format!("{name}: {ty}")),
        NameKind::TopLevel { ty, mutable, global } => Description {
            code: format!("{} {}: {ty}", if mutable { "var" } else { "let" }, spelling(&found.name)),
            doc: analysis.doc(global.statement).to_owned(),
        },
    })
}

/// A line for each member of a file, with the first sentence of its doc comment.
fn contents(analysis: &Analysis, file: FileId) -> String {
    let mut members = analysis.members(file);
    members.retain(|member| !member.name.starts_with('_'));
    let width = members.iter().map(|member| member.name.chars().count()).max().unwrap_or(0);
    let line = |member: VisibleName| {
        let about = match member.kind {
            NameKind::Item(item) if analysis.imported(item).is_some() => return None,
            NameKind::Item(item) => describe_item(analysis, item)?,
            _ => describe(analysis, file, &spelling(&member.name))?,
        };
        let sentence =
            about.doc.split("\n\n").next()?.replace('\n', " ").split_inclusive(". ").next().map(str::to_owned);
        Some(format!("{:width$}  {}", member.name.as_str(), sentence.unwrap_or_else(|| about.on_one_line()).trim_end()))
    };
    Vec::from_iter(members.into_iter().filter_map(line)).join("\n")
}

pub(crate) fn built_in_storage(name: &str) -> Option<Description> {
    Storage::named(name).map(|storage| Description::undocumented(lineage(&storage)))
}

/// `storage Logits: f32`, and the further ancestors that its values flow into.
fn lineage(storage: &Storage) -> String {
    let name = spelling(storage.name());
    let ancestors: Vec<String> =
        std::iter::successors(storage.parent(), Storage::parent).map(|it| it.to_string()).collect();
    match ancestors.as_slice() {
        [] => format!("storage {name}"),
        [parent] => format!("storage {name}: {parent}"),
        [parent, further @ ..] => format!("storage {name}: {parent}  # under {}", further.join(", ")),
    }
}

pub(crate) fn describe_item(analysis: &Analysis, item: ItemId) -> Option<Description> {
    let written = Written { analysis, item };
    let code = match (&analysis.tree(item).kind, analysis.interface(item)) {
        (ItemKind::Graph(graph), _) => written.graph(graph),
        (ItemKind::Schema(schema), _) => written.schema(schema),
        (ItemKind::Dim { name, .. }, Interface::Dim(size)) => format!("dim {} = {size}", spelling(&name.name)),
        (ItemKind::Alias { name, .. }, Interface::Alias(ty)) if !ty.has_error() => {
            format!("storage {} = {ty}", spelling(&name.name))
        }
        (ItemKind::Storage { .. }, Interface::Storage(storage)) => lineage(storage),
        (ItemKind::Test { .. } | ItemKind::Statement(_) | ItemKind::Error { .. }, _) => return None,
        _ => written.text(analysis.whole(item).tokens),
    };
    Some(Description { code, doc: analysis.doc(item).to_owned() })
}

/// Prints an item's header from its source, which keeps aliases and defaults, and adds what was inferred.
pub(crate) struct Written<'a> {
    pub analysis: &'a Analysis,
    pub item: ItemId,
}

impl Written<'_> {
    fn text(&self, span: TokenSpan) -> String {
        self.analysis.locate(Span { item: self.item, tokens: span }).text().to_owned()
    }

    fn graph(&self, graph: &ast::Graph) -> String {
        let signature = match self.analysis.interface(self.item) {
            Interface::Graph(signature) => Some(signature),
            _ => None,
        };
        // A built-in operation is checked at each call, so it has no output of its own.
        let is_built_in = self.analysis.is_built_in(self.analysis.file_of(self.item));
        let inferred = signature.map(|it| &it.output).filter(|ty| !is_built_in && !ty.has_error());
        let output = graph.output.as_ref().map(|ty| self.text(ty.span)).or_else(|| inferred.map(ToString::to_string));
        let output = output.map_or(String::new(), |output| format!(" -> {output}"));
        let head = format!("graph {}{}(", spelling(&graph.name.name), self.generics(&graph.generics));
        let header = self.ports(&head, &graph.ports, &format!("){output}"), "");
        let requirements: Vec<String> =
            signature.iter().flat_map(|it| &it.requirements).map(ToString::to_string).collect();
        if requirements.is_empty() { header } else { format!("{header}\n    requires {}", requirements.join(", ")) }
    }

    fn schema(&self, schema: &ast::Schema) -> String {
        let head = format!("schema {}{} {{", spelling(&schema.name.name), self.generics(&schema.generics));
        self.ports(&head, &schema.slots, "}", if schema.slots.is_empty() { "" } else { " " })
    }

    fn generics(&self, generics: &[ast::Generic]) -> String {
        let generic = |generic: &ast::Generic| {
            let name = quoted(&generic.name.name);
            let bounds: Vec<_> = generic.bounds.iter().map(|bound| self.text(bound.span)).collect();
            if bounds.is_empty() { name } else { format!("{name}: {}", bounds.join(" + ")) }
        };
        let generics: Vec<String> = generics.iter().map(generic).collect();
        if generics.is_empty() { String::new() } else { format!("<{}>", generics.join(", ")) }
    }

    fn ports(&self, open: &str, ports: &[ast::Port], close: &str, padding: &str) -> String {
        let ports: Vec<String> = ports.iter().map(|port| self.port(port)).collect();
        let line = format!("{open}{padding}{}{padding}{close}", ports.join(", "));
        if line.chars().count() <= WIDTH || ports.is_empty() {
            return line;
        }
        format!("{open}\n    {},\n{close}", ports.join(",\n    "))
    }

    pub fn port(&self, port: &ast::Port) -> String {
        let roles: String = port.roles.iter().map(|(role, _)| format!("{} ", role.word())).collect();
        let ty = port.ty.as_ref().map_or(String::new(), |ty| format!(": {}", self.text(ty.span)));
        let default = port.default.as_ref().map_or(String::new(), |value| format!(" = {}", self.text(value.span)));
        format!("{roles}{}{ty}{default}", self.text(port.name.span))
    }
}

/// The doc comment of a graph or a schema. An impl's graph falls back on the contract's.
pub(crate) fn doc_of_graph(analysis: &Analysis, graph: &Signature) -> String {
    if graph.member.is_none() {
        return analysis.doc(graph.declared.item).to_owned();
    }
    let own = doc_above(analysis, graph.declared);
    if let Interface::Impl(implementation) = analysis.interface(graph.declared.item)
        && let Interface::Contract(contract) = analysis.interface(implementation.contract.item)
        && let Some(promised) = contract.graphs.iter().find(|it| own.is_empty() && it.name == graph.name)
    {
        return doc_above(analysis, promised.declared);
    }
    own
}

pub(crate) fn doc_of_slot(analysis: &Analysis, owner: &Type, slot: &str) -> String {
    let Some(Interface::Schema(schema)) = owner.schema().map(|it| analysis.interface(it.item)) else {
        return String::new();
    };
    let port = schema.ports.iter().find(|port| port.name == slot);
    port.map(|port| doc_above(analysis, port.declared)).unwrap_or_default()
}

/// The `##` lines above a slot, a port or a contract's graph, if its declaration starts its line.
pub(crate) fn doc_above(analysis: &Analysis, name: Span) -> String {
    let name = analysis.locate(name);
    let mut lines = name.source.text[..name.range.start].rsplit('\n').map(str::trim);
    let is_lead = |word| ["diff", "fixed", "aux", "graph"].contains(&word);
    if !lines.next().is_some_and(|lead| lead.split_whitespace().all(is_lead)) {
        return String::new();
    }
    let doc = lines.skip_while(|line| line.starts_with('@')).map_while(|line| line.strip_prefix("##"));
    let mut doc: Vec<&str> = doc.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    doc.reverse();
    doc.join("\n")
}
