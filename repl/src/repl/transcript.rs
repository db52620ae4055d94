//! A session as a file that does the same.
//!
//! A file has one meaning for each name, and a session has had several. So each statement is recorded with the
//! definitions as they stood when it ran, and those that have changed since are written under names of their own.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use cg_check::{Host, Session, Subject};
use cg_disk::Disk;
use cg_source::{Diagnostic, ItemId, Location, Name, Place, Span, quoted};
use cg_syntax::TokenKind;
use cg_syntax::ast::{self, ItemKind};

#[derive(Clone, Default)]
pub struct Transcript {
    /// Each item, by when it was entered.
    ages: HashMap<ItemId, usize>,
    entered: usize,
    /// Each is after those that it uses.
    versions: Vec<(usize, Version)>,
    /// The definitions among them. No two statements are the same.
    known: HashMap<Version, usize>,
    /// Built-in operations that have been used, which a later definition must not take over.
    built_ins: HashSet<Name>,
}

/// An item, with what each name in it meant at one time.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Version {
    /// The comments and blank lines above it, and the comment after it.
    above: String,
    after: String,
    text: String,
    is_statement: bool,
    folder: PathBuf,
    name: Option<Declared>,
    /// Where it names other versions.
    uses: Vec<(Range<usize>, usize)>,
    /// For a definition, the ages of the statements whose bindings it reads.
    reads: BTreeSet<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Declared {
    name: Name,
    /// `None` for an import that takes its name from its path.
    at: Option<Range<usize>>,
}

impl Transcript {
    /// `items` are the session's latest entry, which has run.
    pub fn record(&mut self, session: &Session, items: &[ItemId]) {
        for &item in items {
            self.ages.insert(item, self.entered);
            self.entered += 1;
        }
        let mut present = HashMap::new();
        for &item in items.iter().filter(|&&item| is_statement(session, item)) {
            self.version(session, item, &mut present);
            self.join_last_two();
        }
    }

    /// Statements in a row that name no definition are kept as one text, so that each costs only its characters.
    fn join_last_two(&mut self) {
        let [.., (age, earlier), (next_age, next)] = &mut self.versions[..] else { return };
        let is_plain = |version: &Version| version.is_statement && version.uses.is_empty();
        if *age + 1 == *next_age && is_plain(earlier) && is_plain(next) && earlier.folder == next.folder {
            earlier.text.extend([&earlier.after, "\n", &next.above, &next.text]);
            (*age, earlier.after) = (*next_age, std::mem::take(&mut next.after));
            self.versions.pop();
        }
    }

    /// For a file in `folder`. Definitions that no longer check are written as comments.
    pub fn text(&self, session: &Session, folder: &Path) -> String {
        let analysis = session.analysis();
        let mut transcript = self.clone();
        let definitions = analysis.items(session.file()).iter().copied().filter(|&item| !is_statement(session, item));
        let (mut present, mut broken) = (HashMap::new(), BTreeSet::new());
        for item in definitions {
            let version = transcript.version(session, item, &mut present);
            broken.extend(analysis.item_diagnostics(item).iter().any(Diagnostic::is_error).then_some(version));
        }
        for (index, (_, version)) in transcript.versions.iter().enumerate() {
            if version.uses.iter().any(|(_, used)| broken.contains(used)) {
                broken.insert(index);
            }
        }
        let names = transcript.names(&present.into_values().collect());
        let mut order: Vec<_> = (0..transcript.versions.len()).collect();
        order.sort_by_key(|&index| transcript.versions[index].0);
        let write = |index: usize| {
            let text = transcript.versions[index].1.text(&names[index], &names, folder);
            if !broken.contains(&index) {
                return text;
            }
            text.lines().fold("# This no longer checks:\n".to_owned(), |all, line| format!("{all}# {line}\n"))
        };
        order.into_iter().map(write).collect()
    }

    /// The index of `item` as it stands now. `present` holds those that have been found already.
    fn version(&mut self, session: &Session, item: ItemId, present: &mut HashMap<ItemId, usize>) -> usize {
        if let Some(&index) = present.get(&item) {
            return index;
        }
        let analysis = session.analysis();
        let whole = analysis.locate(analysis.whole(item));
        let within = |span| {
            let range = analysis.locate(Place { item, span }).range;
            range.start - whole.range.start..range.end - whole.range.start
        };
        let (mut uses, mut reads, is_definition) = (BTreeMap::new(), BTreeSet::new(), !is_statement(session, item));
        // Definitions that use each other in a cycle have errors, and there the names are left as they are.
        let is_sound = !analysis.item_diagnostics(item).iter().any(Diagnostic::is_error);
        for note in analysis.notes(item).iter().filter(|_| is_sound) {
            match note.subject {
                Subject::Item(used) if used != item && analysis.file_of(used) == session.file() => {
                    let at = within(note.span);
                    uses.insert(at.start, (at, self.version(session, used, present)));
                }
                Subject::Item(used) if analysis.file_of(used) == analysis.prelude() => {
                    self.built_ins.insert(whole.text()[within(note.span)].into());
                }
                Subject::Use(place) if is_definition && is_statement(session, place.item) => {
                    reads.extend(self.ages.get(&place.item))
                }
                _ => {}
            }
        }
        let (above, after) = comments_around(&whole);
        let version = Version {
            above: above.replace('\r', ""),
            after: after.to_owned(),
            text: whole.text().to_owned(),
            is_statement: !is_definition,
            folder: whole.source.path.parent().unwrap_or(Path::new("")).to_owned(),
            name: declared(analysis.tree(item), within),
            uses: uses.into_values().collect(),
            reads,
        };
        let next = self.versions.len();
        let index = if is_definition { *self.known.entry(version.clone()).or_insert(next) } else { next };
        if index == next {
            self.versions.push((self.ages[&item], version));
        }
        present.insert(item, index);
        index
    }

    /// The new name of each version that needs one.
    fn names(&self, current: &HashSet<usize>) -> Vec<Option<String>> {
        let texts = self.versions.iter().map(|(_, version)| &version.text);
        let words = texts.flat_map(|text| cg_syntax::lex(text).map(|(_, range)| text[range].to_owned()));
        let mut taken: HashSet<String> = words.collect();
        let name = |(index, (_, version)): (usize, &(usize, Version))| {
            let name = &version.name.as_ref()?.name;
            let candidates = (1..).map(|number| quoted(&format!("{name}_{number}")));
            let is_outdated = !current.contains(&index) || self.built_ins.contains(name);
            is_outdated.then_some(candidates)?.find(|candidate| taken.insert(candidate.clone()))
        };
        self.versions.iter().enumerate().map(name).collect()
    }
}

impl Version {
    fn text(&self, new_name: &Option<String>, names: &[Option<String>], folder: &Path) -> String {
        let mut edits = self.path_edits(folder);
        edits.extend(self.uses.iter().filter_map(|(at, used)| Some((at.clone(), names[*used].clone()?))));
        edits.extend(self.name.as_ref().zip(new_name.clone()).map(|(declared, name)| match &declared.at {
            Some(at) => (at.clone(), name),
            None => (self.text.len()..self.text.len(), format!(" as {name}")),
        }));
        edits.sort_by_key(|(at, _)| at.start);
        let mut text = self.above.clone();
        let mut copied = 0;
        for (at, new) in edits {
            text += &self.text[copied..at.start];
            text += &new;
            copied = at.end;
        }
        text + &self.text[copied..] + &self.after + "\n"
    }

    /// Keeps the relative paths of imports and tensor files pointing where they did.
    fn path_edits(&self, folder: &Path) -> Vec<(Range<usize>, String)> {
        let [origin, folder] = [&self.folder, folder].map(|folder| Disk.identify(&Path::new(".").join(folder)));
        let prefix = origin.strip_prefix(&folder).unwrap_or(&origin).join("");
        let prefix = prefix.to_string_lossy().replace('\\', r"\\").replace('"', r#"\""#);
        let (mut edits, mut previous) = (Vec::new(), TokenKind::Newline);
        for (kind, range) in cg_syntax::lex(&self.text) {
            if kind == TokenKind::String {
                let path = Path::new(&self.text[range.start + 1..range.end - 1]);
                if path.is_relative() && (previous == TokenKind::Import || cg_formats::Format::of(path).is_some()) {
                    edits.push((range.start + 1..range.start + 1, prefix.clone()));
                }
            }
            previous = kind;
        }
        edits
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

/// The name that is written in an item's header.
pub fn name_of(item: &ast::Item) -> Option<&ast::Ident> {
    match &item.kind {
        ItemKind::Import(import) => import.rename.as_ref(),
        ItemKind::Dim { name, .. }
        | ItemKind::Storage { name, .. }
        | ItemKind::Alias { name, .. }
        | ItemKind::Test { name, .. }
        | ItemKind::Schema(ast::Schema { name, .. })
        | ItemKind::Contract(ast::Contract { name, .. })
        | ItemKind::Graph(ast::Graph { name, .. }) => Some(name),
        ItemKind::Impl(_) | ItemKind::Statement(_) | ItemKind::Error { .. } => None,
    }
}

fn declared(item: &ast::Item, within: impl Fn(Span) -> Range<usize>) -> Option<Declared> {
    match &item.kind {
        ItemKind::Test { .. } => None,
        ItemKind::Import(ast::Import { path, rename: None }) => {
            Some(Declared { name: Path::new(path.name.as_str()).file_stem()?.to_str()?.into(), at: None })
        }
        _ => name_of(item).map(|ident| Declared { name: ident.name.clone(), at: Some(within(ident.span)) }),
    }
}
