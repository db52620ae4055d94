//! A session as an equivalent source file.
//!
//! A file has one meaning for each name, and a session has had several. So each statement is recorded with the
//! definitions as they stood when it ran, and those that have changed since are written under names of their own.

mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cg_check::{FileId, Interface, Session, Subject};
use cg_ir::with_stack;
use cg_source::{Diagnostic, ItemId, Location, Name, Span, TokenSpan};
use cg_syntax::Token;
use cg_syntax::ast::{self, ItemKind};

#[derive(Clone, Default)]
pub struct Transcript {
    /// The order in which items were entered.
    ages: HashMap<ItemId, usize>,
    entered: usize,
    /// Each is after those that it uses.
    versions: Vec<Version>,
    /// The definitions among them.
    known: HashMap<Meaning, usize>,
    /// The version of the impl that is written for each contract and schema.
    impls: HashMap<(Owner, Owner), usize>,
    /// A file has one impl of a contract for a schema. So when an impl changes, its contract starts a new version.
    epochs: HashMap<Name, usize>,
    /// Built-in operations that have been used, which a later definition must not take over.
    built_ins: HashSet<Name>,
    /// While an entry is on trial, how many versions there were before it.
    trial: Option<usize>,
}

/// An item, with what each name in it meant at one time.
#[derive(Clone)]
struct Version {
    /// Its position in the file.
    age: usize,
    /// The comments and blank lines above it, and the comment after it.
    above: String,
    after: String,
    text: String,
    folder: PathBuf,
    name: Option<Declared>,
    /// Where it names other versions.
    uses: Vec<(Range<usize>, usize)>,
    /// Where it names a graph of a contract, with the contract's version. Such a graph is renamed with its contract.
    members: Vec<(Range<usize>, usize)>,
    /// Whether it is an expression whose value became `_`, and whether it reads a `_`.
    gives_last: bool,
    reads_last: bool,
    /// `None` for a statement.
    meaning: Option<Meaning>,
}

/// What makes two definitions the same, whatever their comments and spacing.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Meaning {
    identity: Identity,
    uses: Vec<usize>,
    /// The ages of the statements whose bindings it reads.
    reads: BTreeSet<usize>,
    is_sound: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Identity {
    /// A schema or a storage keeps its id for as long as it is unchanged.
    Type(ItemId),
    Dim(Name, i64),
    Import(Name, FileId),
    Other {
        tokens: Arc<[Token]>,
        folder: PathBuf,
        epoch: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Owner {
    Version(usize),
    Imported(ItemId),
}

#[derive(Clone)]
struct Declared {
    name: Name,
    /// `None` for an import that takes its name from its path.
    at: Option<Range<usize>>,
}

/// The version that each item has at one moment.
struct Moment<'a> {
    session: &'a Session,
    age: usize,
    versions: HashMap<ItemId, usize>,
}

impl Transcript {
    /// Starts on the entry that is on trial.
    pub fn begin(&mut self, items: &[ItemId]) {
        self.trial = Some(self.versions.len());
        self.ages.extend(items.iter().copied().zip(self.entered..));
        self.entered += items.len();
    }

    /// `statement` has just run.
    pub fn record(&mut self, session: &Session, statement: ItemId) {
        let items: Vec<ItemId> = session.impls_behind(statement).into_iter().chain([statement]).collect();
        self.moment(session, &items, self.ages[&statement]);
        if self.trial.is_some_and(|earlier| self.versions.len() > earlier + 1) {
            self.join_last_two();
        }
    }

    pub fn accept(&mut self) {
        self.trial = None;
        self.join_last_two();
    }

    pub fn withdraw(&mut self) {
        if let Some(earlier) = self.trial.take() {
            self.truncate(earlier);
        }
    }

    fn truncate(&mut self, length: usize) {
        let meanings: Vec<Meaning> = self.versions.drain(length..).filter_map(|version| version.meaning).collect();
        if !meanings.is_empty() {
            meanings.iter().for_each(|meaning| _ = self.known.remove(meaning));
            self.impls.retain(|_, version| *version < length);
        }
    }

    /// Statements in a row that name no definition are kept as one text, so that each costs only its characters.
    fn join_last_two(&mut self) {
        let [.., earlier, next] = &mut self.versions[..] else { return };
        let is_plain = |it: &Version| {
            it.meaning.is_none() && it.uses.is_empty() && it.members.is_empty() && !it.gives_last && !it.reads_last
        };
        if earlier.age + 1 == next.age && is_plain(earlier) && is_plain(next) && earlier.folder == next.folder {
            earlier.text.extend([&earlier.after, "\n", &next.above, &next.text]);
            (earlier.age, earlier.after) = (next.age, std::mem::take(&mut next.after));
            self.versions.pop();
        }
    }

    /// Finds the versions of `items` as they stand now, and of all that they use.
    fn moment<'a>(&mut self, session: &'a Session, items: &[ItemId], age: usize) -> Moment<'a> {
        let earlier = self.versions.len();
        let mut now = Moment { session, age, versions: HashMap::new() };
        items.iter().for_each(|&item| _ = self.version(item, &mut now));
        let owner = |item| now.versions.get(&item).map_or(Owner::Imported(item), |&index| Owner::Version(index));
        let (mut impls, mut changed) = (Vec::new(), BTreeSet::new());
        for item in items {
            if let Interface::Impl(it) = session.analysis().interface(*item)
                && let (Some(schema), index) = (it.schema.schema(), now.versions[item])
                && self.versions[index].is_sound()
            {
                let key = (owner(it.contract.item), owner(schema.item));
                if matches!(key.0, Owner::Version(_)) && self.impls.get(&key).is_some_and(|&other| other != index) {
                    changed.insert(&it.contract.name);
                }
                impls.push((key, index));
            }
        }
        if changed.is_empty() {
            self.impls.extend(impls);
            return now;
        }
        self.truncate(earlier);
        changed.into_iter().for_each(|contract| *self.epochs.entry(contract.clone()).or_default() += 1);
        self.moment(session, items, age)
    }

    /// The index of `item` as it stands now.
    fn version(&mut self, item: ItemId, now: &mut Moment) -> usize {
        if let Some(&index) = now.versions.get(&item) {
            return index;
        }
        let (session, analysis) = (now.session, now.session.analysis());
        let whole = analysis.locate(analysis.whole(item));
        let within = |span| {
            let range = analysis.locate(Span { item, tokens: span }).range;
            range.start - whole.range.start..range.end - whole.range.start
        };
        let is_own = |item| analysis.file_of(item) == session.file();
        let (mut uses, mut members, mut reads) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
        // Definitions that use each other in a cycle have errors, and there the names are left as they are.
        let is_sound = !analysis.item_diagnostics(item).iter().any(Diagnostic::is_error);
        let mut own_members = Vec::new();
        for note in analysis.notes(item).iter().filter(|_| is_sound) {
            match &note.subject {
                &Subject::Item(used) if used != item && is_own(used) => {
                    let at = within(note.span);
                    uses.insert(at.start, (at, with_stack(|| self.version(used, now))));
                }
                &Subject::Item(used) if analysis.file_of(used) == analysis.prelude() => {
                    self.built_ins.insert(whole.text()[within(note.span)].into());
                }
                Subject::Graph(graph) => match contract_of(session, graph.declared.item) {
                    contract if contract == item => own_members.push(within(note.span)),
                    contract if is_own(contract) => {
                        let at = within(note.span);
                        members.insert(at.start, (at, with_stack(|| self.version(contract, now))));
                    }
                    _ => {}
                },
                Subject::Use(span) if is_own(span.item) && is_statement(session, span.item) => {
                    reads.extend(self.ages.get(&span.item));
                }
                _ => {}
            }
        }

        let folder = whole.source.path.parent().unwrap_or(Path::new("")).to_owned();
        let name = declared(session, item, within);
        let meaning = (!is_statement(session, item)).then(|| Meaning {
            identity: self.identity(session, item, name.as_ref().map(|it| it.name.clone()), &folder),
            uses: uses.values().chain(members.values()).map(|(_, used)| *used).collect(),
            reads: reads.clone(),
            is_sound,
        });
        let next = self.versions.len();
        let index = meaning.clone().map_or(next, |meaning| *self.known.entry(meaning).or_insert(next));
        members.extend(own_members.into_iter().map(|at| (at.start, (at, index))));
        // A definition that reads a binding must come after it.
        let age = if reads.last() > Some(&self.ages[&item]) { now.age } else { self.ages[&item] };
        let (above, after) = comments_around(&whole);
        let version = Version {
            age,
            above: above.replace('\r', ""),
            after: after.to_owned(),
            text: whole.text().to_owned(),
            folder,
            name,
            uses: uses.into_values().collect(),
            members: members.into_values().collect(),
            gives_last: analysis.last_value(item).is_some(),
            reads_last: analysis.resolution(item).references.iter().any(|it| it.name == "_" && it.binding.is_none()),
            meaning,
        };
        match self.versions.get_mut(index) {
            // The latest comments are the ones to keep.
            Some(known) => *known = Version { age: known.age, ..version },
            None => self.versions.push(version),
        }
        now.versions.insert(item, index);
        index
    }

    fn identity(&self, session: &Session, item: ItemId, name: Option<Name>, folder: &Path) -> Identity {
        let analysis = session.analysis();
        match (name, analysis.interface(item), analysis.imported(item)) {
            (_, Interface::Schema(_) | Interface::Storage(_) | Interface::Alias(_), _) => Identity::Type(item),
            (Some(name), Interface::Dim(size), _) => Identity::Dim(name, *size),
            (Some(name), _, Some(file)) => Identity::Import(name, file),
            (name, interface, _) => {
                let contract = name.filter(|_| matches!(interface, Interface::Contract(_)));
                let epoch = contract.and_then(|name| self.epochs.get(&name).copied()).unwrap_or(0);
                Identity::Other { tokens: analysis.tokens(item).clone(), folder: folder.to_owned(), epoch }
            }
        }
    }
}

impl Version {
    fn is_sound(&self) -> bool {
        self.meaning.as_ref().is_none_or(|meaning| meaning.is_sound)
    }
}

/// The contract of an impl, or else `item` itself.
fn contract_of(session: &Session, item: ItemId) -> ItemId {
    if let Interface::Impl(implementation) = session.analysis().interface(item) {
        implementation.contract.item
    } else {
        item
    }
}

fn comments_around(item: &Location) -> (&str, &str) {
    let (before, rest) = (&item.source.text[..item.range.start], &item.source.text[item.range.end..]);
    let is_comment = |line: &&str| line.trim_start().starts_with('#');
    let lines_above = before.split_inclusive('\n').rev().take_while(|line| line.trim().is_empty() || is_comment(line));
    let above = &before[before.len() - lines_above.map(str::len).sum::<usize>()..];
    (above.trim_end_matches([' ', '\t']), rest.lines().next().filter(is_comment).unwrap_or_default())
}

fn is_statement(session: &Session, item: ItemId) -> bool {
    matches!(session.analysis().tree(item).kind, ItemKind::Statement(_))
}

fn declared(session: &Session, item: ItemId, within: impl Fn(TokenSpan) -> Range<usize>) -> Option<Declared> {
    let ident = session.analysis().declared_name(item)?;
    match &session.analysis().tree(item).kind {
        ItemKind::Test { .. } | ItemKind::Impl(_) | ItemKind::Error { .. } => None,
        ItemKind::Import(ast::Import { rename: None, .. }) => Some(Declared { name: ident.name, at: None }),
        _ => Some(Declared { name: ident.name, at: Some(within(ident.span)) }),
    }
}
