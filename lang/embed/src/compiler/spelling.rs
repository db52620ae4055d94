//! Writing names and types as cg source, in a file that imports whatever they come from.

use cg_check::{Analysis, FileId, Generic};
use cg_source::{Code, ItemId, quoted};
use cg_types::{Dim, SchemaName, Storage, Substitution, Type, TypeArgument, Var, VarKind};

use super::declare::angled;
use crate::Error;

/// A file for the solver, which starts with one `import` for each of `imports`.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Text {
    pub source: String,
    pub imports: Vec<FileId>,
}

pub(super) struct Speller<'a> {
    analysis: &'a Analysis,
    imports: Vec<(FileId, String)>,
    /// The names that the file has other uses for.
    taken: Vec<&'a str>,
    /// The parameters of the contract that the component has fixed, which the bounds of the others may name.
    fixed: Substitution,
}

/// A host's name as one token, whatever is in it.
pub(super) fn name(name: &str) -> Result<String, Error> {
    if name.is_empty() || name.contains(|it: char| it == '`' || it.is_control()) {
        let message = format!("{name:?} cannot be a name: it is empty, or has a backtick or a control character");
        return Err(Error::new(Code::SyntaxError, message));
    }
    let is_reserved =
        cg_syntax::is_keyword(name) || cg_syntax::KEYWORDS.contains(&name) || ["True", "False", "None"].contains(&name);
    Ok(if is_reserved { format!("`{name}`") } else { quoted(name) })
}

impl<'a> Speller<'a> {
    pub fn new(analysis: &'a Analysis, taken: impl IntoIterator<Item = &'a str>) -> Speller<'a> {
        Speller { analysis, imports: Vec::new(), taken: taken.into_iter().collect(), fixed: Substitution::default() }
    }

    pub fn finish(self, items: &str) -> Text {
        let imports: String = self.imports.iter().map(|(_, alias)| format!("import \"\" as {alias}\n")).collect();
        Text { source: imports + items, imports: self.imports.into_iter().map(|(file, _)| file).collect() }
    }

    /// `module.name`
    pub fn item(&mut self, item: ItemId, own: &str) -> Result<String, Error> {
        let file = self.analysis.file_of(item);
        let known = self.imports.iter().position(|(known, _)| *known == file);
        let position = known.unwrap_or_else(|| {
            self.imports.push((file, self.alias(file)));
            self.imports.len() - 1
        });
        Ok(format!("{}.{}", self.imports[position].1, name(own)?))
    }

    fn alias(&self, file: FileId) -> String {
        let stem = self.analysis.path(file).file_stem().and_then(|stem| stem.to_str());
        let mut alias =
            stem.filter(|stem| name(stem).is_ok_and(|spelled| spelled == *stem)).unwrap_or("source").to_owned();
        while self.taken.contains(&alias.as_str()) || self.imports.iter().any(|(_, other)| *other == alias) {
            alias.push('_');
        }
        alias
    }

    pub fn fix_storage(&mut self, parameter: &Var, storage: Storage) -> Result<String, Error> {
        let spelled = self.storage(&storage);
        self.fixed.storages.insert(parameter.clone(), storage);
        spelled
    }

    pub fn fix_dim(&mut self, parameter: &Var, size: usize) -> Result<String, Error> {
        let overflow = |_| Error::new(Code::InvalidDim, format!("`{parameter}` is a dim, and {size} overflows `i64`"));
        self.fixed.dims.insert(parameter.clone(), Dim::from(i64::try_from(size).map_err(overflow)?));
        Ok(size.to_string())
    }

    /// A variable with its bound.
    pub fn generic(&mut self, generic: &Generic) -> Result<String, Error> {
        let own = name(generic.var.name.as_deref().unwrap_or_default())?;
        Ok(match (generic.bound, &generic.contracts[..]) {
            (Some(class), _) => format!("{own}: {}", class.name()),
            (_, contracts @ [_, ..]) => {
                let contracts = contracts.iter().map(|contract| self.named(&self.fixed.named(contract)));
                format!("{own}: {}", contracts.collect::<Result<Vec<_>, _>>()?.join(" + "))
            }
            _ if generic.var.kind == VarKind::Type => format!("{own}: schema"),
            _ => own,
        })
    }

    pub fn storage(&mut self, storage: &Storage) -> Result<String, Error> {
        match storage {
            Storage::Declared(node) => self.item(node.item, &node.name),
            other => Ok(other.to_string()),
        }
    }

    fn named(&mut self, named: &SchemaName) -> Result<String, Error> {
        let argument = |argument: &TypeArgument| match argument {
            TypeArgument::Storage(storage) => self.storage(storage),
            TypeArgument::Type(ty @ Type::Record(_)) if let Some(schema) = ty.schema() => self.named(schema),
            other => Ok(other.to_string()),
        };
        let arguments: Vec<String> = named.arguments.iter().map(argument).collect::<Result<_, _>>()?;
        let applied = self.item(named.item, &named.name)? + &angled(&arguments);
        Ok(if named.is_tangent { format!("Tangent<{applied}>") } else { applied })
    }
}
