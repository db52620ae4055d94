//! `save` and `load`. The type of a `load` comes from the file's header, or is checked against it.

use cg_ir::Op;
use cg_source::{Code, Name};
use cg_types::{Class, Header, RESULT, Storage, Type, Var, VarKind};

use super::bind::Binder;
use super::checkpoint::{Tensors, type_of};
use super::{Checker, Inferred, Reachability, Unit, Value, forget};
use crate::interface::{Generic, Interface};
use crate::{db, names};

/// What a file will hold by the time that it is loaded.
enum Contents {
    /// What it holds now, as far as can be told.
    Unchanged,
    Saved(Type),
    /// It is saved or loaded in a graph, so the order of the two is not known.
    Unknown,
}

impl<'db> Checker<'db> {
    pub(super) fn load(&mut self, path: &Value, hint: Option<&Type>) -> Inferred {
        if path.storage() != Some(&Storage::String) {
            return Err(self.cx.expected("a path", path));
        }
        let (name, item) = (path.as_text(), self.db.item(self.item));
        let header = name.and_then(|name| self.header_of(name));
        let is_saved = |path: Option<&Name>| names::saved_before(self.db, item, path.cloned());
        // A `save` to a computed path may create any file that does not exist yet.
        let is_written_out = name.is_some_and(|name| item.headers(self.db).contains_key(name));
        let is_saved = (name.is_some() && is_saved(name))
            || ((!is_written_out || !matches!(header, Some(Ok(_)))) && is_saved(None));
        let contents = match name {
            Some(name) if hint.is_none() => self.contents_to_come(name)?,
            _ => Contents::Unchanged,
        };
        let is_unchanged = matches!(contents, Contents::Unchanged);
        let ty = match (header.filter(|_| is_unchanged), hint) {
            _ if let Contents::Saved(ty @ Type::Tensor(_)) = &contents => ty.clone(),
            (_, Some(hint)) if hint.has_error() => return self.cx.give_up(),
            (Some(Ok(header)), _) if !is_saved || hint.is_none() => {
                self.loaded_type(header, hint, &format!("`{}`", name.unwrap_or(&Name::default())))?
            }
            (Some(Err(reason)), _) if !is_saved => {
                let message = format!("cannot load `{}`: {reason}", name.unwrap_or(&Name::default()));
                return self.cx.error_at(Code::UnreadableFile, path.span, message);
            }
            // The evaluator checks the constant sizes, and the coercion that follows checks the others.
            (_, Some(hint)) if self.is_decided(hint) => forget(hint, |_| true),
            _ => {
                let message = "this file cannot be read before the run, so `load` needs a type";
                let problem = self.cx.problem(Code::NotConstant, message);
                return self.cx.fail(problem.help("give one, as in `let x: f32[?, 3] = load(…)`"));
            }
        };
        let (inputs, ty) = (vec![self.cx.ir(path)?], self.cx.within_limits(ty)?);
        Ok(self.cx.emit(Op::Load { folder: self.folder() }, inputs, ty))
    }

    /// The nearest `save` above decides, since the file on disk is then from an earlier run.
    fn contents_to_come(&mut self, path: &Name) -> Inferred<Contents> {
        let last = |saves: &[(Name, Type)]| {
            saves.iter().rfind(|(saved, _)| names::is_same_path(saved, path)).map(|(_, ty)| ty.clone())
        };
        if let Some(ty) = last(&self.saves) {
            return Ok(Contents::Saved(ty));
        }
        let db: &'db dyn db::Db = self.db;
        for (writer, paths) in names::writers_above(db, db.item(self.item)) {
            if self.unit == Unit::Statement
                && let Interface::Statement(statement) = self.interface_of(*writer, path, self.cx.here)?
                && let Some(ty) = last(&statement.saves)
            {
                return Ok(Contents::Saved(ty));
            }
            if paths.iter().flatten().any(|saved| names::is_same_path(saved, path)) {
                return Ok(Contents::Unknown);
            }
        }
        Ok(Contents::Unchanged)
    }

    /// The header of a file that this item names, or a `let` that it has read.
    fn header_of(&self, path: &Name) -> Option<&'db Result<std::sync::Arc<Header>, String>> {
        let db: &'db dyn db::Db = self.db;
        let is_beside = |item: &db::Item| *item.folder(db) == self.folder();
        let mut items = [self.item]
            .into_iter()
            .chain(self.reads.statements.iter().copied())
            .map(|id| db.item(id))
            .filter(is_beside);
        items.find_map(|item| item.headers(db).get(path))
    }

    fn loaded_type(&mut self, header: &Header, hint: Option<&Type>, file: &str) -> Inferred<Type> {
        let lone = match header {
            Header::Single(info) => Some(info),
            Header::Named(tensors) => tensors.get(RESULT).or(tensors.values().next().filter(|_| tensors.len() == 1)),
        };
        match (header, hint, lone) {
            (Header::Named(tensors), Some(ty @ (Type::Record(_) | Type::List(..))), _) => {
                self.fitted(ty, tensors, file)
            }
            (_, _, Some(info)) => {
                let Some(found) = type_of(info) else {
                    let alone = Tensors::from([(String::new(), info.clone())]);
                    return self
                        .check_against_file(&Type::scalar(Storage::F32), "", None, &alone, file)
                        .map(|()| Type::Error);
                };
                // A file records no declared storage, so the expected one applies.
                let declared = hint.and_then(Type::as_tensor).map(|tensor| &tensor.storage);
                Ok(found.map_storages(&|own| declared.filter(|declared| declared.base() == own).unwrap_or(own).clone()))
            }
            _ => {
                let message = format!("{file} holds tensors by name, so `load` needs a schema");
                let problem = self.cx.problem(Code::CheckpointMismatch, message);
                self.cx.fail(
                    problem.help("write `let p: Model = load(…)`; `cg schema FILE` prints a schema that loads a file"),
                )
            }
        }
    }

    /// `ty`, with the variables that nothing has decided yet taken from the file.
    fn fitted(&mut self, ty: &Type, tensors: &Tensors, file: &str) -> Inferred<Type> {
        let is_open = |var: &Var| match var.kind {
            VarKind::Storage => !self.cx.constraints.is_generic(var),
            _ => !self.has_value(var),
        };
        let open = ty.vars().into_iter().filter(|var| !var.is_wildcard() && is_open(var));
        let open: Vec<Generic> = open.map(|var| Generic::plain(var, self.cx.span())).collect();
        let mut binder = Binder::new(&open, false);
        self.bind_from_file(&mut binder, ty, "", tensors);
        let ty = binder.values.ty(ty);
        self.check_against_file(&ty, "", None, tensors, file)?;
        Ok(forget(&ty, |var| !self.has_value(var)))
    }

    pub(super) fn save(&mut self, path: &Value, value: &Value) -> Inferred {
        if path.storage().map(Storage::base) != Some(&Storage::String) {
            return Err(self.cx.expected("a path as its first argument", path));
        }
        let unfit = |ty: &Type| match ty {
            Type::Tensor(tensor) => !tensor.storage.element().is(Class::Tensor),
            Type::None | Type::Graph(_) => true,
            Type::Record(_) | Type::List(..) | Type::Abstract(_) | Type::Error => false,
        };
        if value.ty.any(unfit) {
            let message = format!("`save` writes only tensors, and {} holds something else", value.described());
            return self.cx.error_at(Code::TypeMismatch, value.span, message);
        }
        if let Some(path) = path.as_text().filter(|_| self.cx.constraints.reachability() != Reachability::Never) {
            // A file keeps neither the names of sizes nor declared storages.
            let ty = forget(&value.ty, |_| true).map_storages(&|storage| storage.base().clone());
            self.saves.push((path.clone(), ty));
        }

        let inputs = vec![self.cx.ir(path)?, self.cx.ir(value)?];
        Ok(self.cx.effect(Op::Effect(cg_ir::Effect::Save { folder: self.folder() }), inputs))
    }
}
