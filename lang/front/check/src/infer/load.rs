//! `save` and `load`. The type of a `load` comes from the file's header, or is checked against it.

use cg_ir::Op;
use cg_source::{Code, Name};
use cg_syntax::ast::{Expr, ExprKind};
use cg_types::{Class, Document, Header, Holding, RESULT, Storage, Type, Var, VarKind, has_part, type_of_all};

use super::bind::Binder;
use super::checkpoint::Tensors;
use super::{Checker, Inferred, Known, Reachability, Unit, Value, forget};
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
        let is_decided = hint.is_some_and(|hint| self.is_decided(hint) && !self.has_open_size(hint));
        let (mut known, mut may_be_absent) = (None, is_saved);
        may_be_absent |= is_decided && self.is_under_exists();
        let ty = match (header.filter(|_| is_unchanged), hint) {
            _ if let Contents::Saved(ty) = &contents => ty.clone(),
            (_, Some(hint)) if hint.has_error() => return self.cx.give_up(),
            (Some(Ok(header)), _) if !is_saved || !is_decided => {
                known = header.known().filter(|_| !is_saved);
                self.note_blocks(header);
                self.loaded_type(header, hint, &format!("`{}`", name.unwrap_or(&Name::default())))?
            }
            (Some(Err(reason)), _) if !may_be_absent => {
                let message = format!("cannot load `{}`: {reason}", name.unwrap_or(&Name::default()));
                let mut problem = self.cx.diagnostic(Code::UnreadableFile, path.span, message);
                problem.help = self.is_under_exists().then(|| "a file that may be absent needs a type".to_owned());
                return self.cx.fail(problem);
            }
            // The evaluator checks the constant sizes, and the coercion that follows checks the others.
            (_, Some(hint)) if is_decided => forget(hint, |_| true),
            _ => {
                let message = "this file cannot be read before the run, so `load` needs a type";
                let problem = self.cx.problem(Code::NotConstant, message);
                return self.cx.fail(problem.help("give one, as in `let x: f32[?, 3] = load(…)`"));
            }
        };
        let (inputs, ty) = (vec![self.cx.ir(path)?], self.cx.within_limits(ty)?);
        let value = self.cx.emit(Op::Load { folder: self.folder(), known: known.clone() }, inputs, ty);
        let is_untyped = matches!(value.ty, Type::Record(_)) && !matches!(hint, Some(Type::Record(_)));
        let is_checkpoint = header.is_some_and(|header| matches!(header.as_deref(), Ok(Header::Named(_))));
        let plain = if is_untyped && is_checkpoint { Known::Unordered } else { Known::Nothing };
        Ok(value.with_known(known.map_or(plain, Known::Json)))
    }

    fn note_blocks(&mut self, header: &Header) {
        let Header::Named(tensors) = header else { return };
        let formats = tensors.iter().filter_map(|(name, info)| match info.holding {
            Holding::Blocks(format) => Some((name.clone(), format)),
            _ => None,
        });
        if formats.clone().next().is_some() {
            let nowhere = cg_source::TokenSpan::default();
            self.cx.note(nowhere, || (None, crate::Subject::Blocks(formats.collect())));
        }
    }

    pub(super) fn is_load(&self, expr: &Expr) -> bool {
        let ExprKind::Call { callee, .. } = &expr.kind else { return false };
        let is_built_in = |name| self.defined(self.module(), name, names::Namespace::Values).is_none();
        matches!(&callee.kind, ExprKind::Name(name) if name == "load" && is_built_in(name))
    }

    /// Whether `hint` is a generic schema whose arguments are left to the file.
    fn has_open_size(&self, hint: &Type) -> bool {
        hint.schema().is_some_and(|schema| hint.vars().iter().any(|var| var.item() == Some(schema.item)))
    }

    /// Whether this point is in a branch, of an item that asks whether a file exists or reads a `let` that does.
    fn is_under_exists(&self) -> bool {
        let mut items = std::iter::once(&self.item).chain(&self.reads.statements);
        self.cx.constraints.reachability() != Reachability::Always
            && items.any(|&item| names::mentions(self.db, self.db.item(item)).calls.contains("exists"))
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
            Header::Pending => return self.cx.give_up(),
            Header::Document(document) => {
                return self.document_type(document, hint, file).map(|ty| self.without_open_sizes(&ty));
            }
            Header::Single(info) => Some(info),
            Header::Named(tensors) if tensors.len() == 1 => tensors.values().next(),
            Header::Named(tensors) => tensors.get(RESULT),
        };
        let pretrained = header.has_tokenizer().then(|| self.found_in(&Document::Tokenizer, None, file)).transpose()?;
        match (header, hint, lone) {
            (_, Some(ty), _) if Some(ty) == pretrained.as_ref() => Ok(ty.clone()),
            // A tuple that was saved with no names flows into one that has them.
            (Header::Named(tensors), Some(Type::Record(record)), _)
                if record.schema.is_none() && has_part(tensors, "0") && !has_part(tensors, &record.key(0)) =>
            {
                self.fitted(&Type::tuple(record.slots.iter().map(|slot| slot.ty.clone())), tensors, file)
            }
            (Header::Named(tensors), Some(ty @ (Type::Record(_) | Type::List(..))), _) => {
                self.fitted(ty, tensors, file)
            }
            (_, _, Some(info)) => {
                let Some(found) = info.ty() else {
                    let alone = Tensors::from([(String::new(), info.clone())]);
                    return self
                        .check_against_file(&Type::scalar(Storage::F32), "", None, &alone, file)
                        .map(|()| Type::Error);
                };
                // A file records no declared storage, so the expected one applies.
                let declared = hint.and_then(Type::as_tensor).map(|tensor| &tensor.storage);
                Ok(found.map_storages(&|own| declared.filter(|declared| declared.base() == own).unwrap_or(own).clone()))
            }
            (Header::Named(tensors), ..) => Ok(type_of_all(tensors, pretrained.as_ref())),
            _ => self.cx.give_up(),
        }
    }

    /// The variables in `ty` that nothing has decided yet.
    pub(super) fn open_in(&self, ty: &Type) -> Vec<Generic> {
        let is_open = |var: &Var| match var.kind {
            VarKind::Storage => !self.cx.constraints.is_generic(var),
            _ => !self.has_value(var),
        };
        let open = ty.vars().into_iter().filter(|var| !var.is_wildcard() && is_open(var));
        open.map(|var| Generic::plain(var, self.cx.span())).collect()
    }

    fn without_open_sizes(&self, ty: &Type) -> Type {
        forget(ty, |var| !self.has_value(var))
    }

    /// `ty`, with the variables that nothing has decided yet taken from the file.
    fn fitted(&mut self, ty: &Type, tensors: &Tensors, file: &str) -> Inferred<Type> {
        let open = self.open_in(ty);
        let mut binder = Binder::new(&open, false);
        self.bind_from_file(&mut binder, ty, "", tensors);
        let ty = binder.values.ty(ty);
        // A missing tensor explains more than the size that it would have given.
        let undecided = binder.undecided().filter(|_| self.has_open_size(&ty));
        let checked = if undecided.is_some() { self.without_open_sizes(&ty) } else { ty.clone() };
        self.check_against_file(&checked, "", None, tensors, file)?;
        if let Some(generic) = undecided {
            let message = format!("no size in {file} is `{}` alone, so the file does not decide it", generic.var);
            let problem = self.cx.problem(Code::UnboundVariable, message);
            return self
                .cx
                .fail(problem.help("write the schema's arguments out, or make it a `dim` from a `config.json`"));
        }
        Ok(self.without_open_sizes(&ty))
    }

    pub(super) fn save(&mut self, path: &Value, value: &Value) -> Inferred {
        if path.storage().map(Storage::base) != Some(&Storage::String) {
            return Err(self.cx.expected("a path as its first argument", path));
        }
        let may_end_in = |end| path.as_text().is_none_or(|path| path.to_ascii_lowercase().ends_with(end));
        let takes_text = path.as_text().is_none() || !(may_end_in(".npy") || may_end_in(".safetensors"));
        let unfit = |ty: &Type| match ty {
            Type::Tensor(tensor) if *tensor.storage.base() == Storage::String => !takes_text,
            // That of a tokenizer.
            Type::Tensor(tensor) if tensor.storage == Storage::Opaque => !may_end_in(".gguf"),
            Type::Tensor(tensor) => !tensor.storage.element().is(Class::Tensor),
            Type::None | Type::Graph(_) => true,
            Type::Record(_) | Type::List(..) | Type::Abstract(_) | Type::Error => false,
        };
        if value.ty.any(unfit) {
            let what = if takes_text { "tensors and strings" } else { "tensors to such a file" };
            let message = format!("`save` writes only {what}, and {} holds something else", value.described());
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
