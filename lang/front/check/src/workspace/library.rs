//! The standard library, which is built into the binary.

use std::path::Path;
use std::sync::LazyLock;

use cg_source::Source;
use rustc_hash::FxHashSet;
use salsa::{Durability, Setter};

use super::Workspace;
use crate::analysis::FileId;
use crate::db::{Db, Module};

/// The name and the text of each of these files in a folder of `lang/library`.
macro_rules! files {
    ($folder:literal: $($name:ident)*) => {
        &[$((
            concat!(stringify!($name), ".cg"),
            include_str!(concat!("../../../../library/", $folder, "/", stringify!($name), ".cg")),
        )),*]
    };
}

/// In the order of the manual.
pub(crate) const PRELUDE: &[(&str, &str)] = files!("prelude": create random elementwise trigonometry reduce statistics shape algebra fourier network gradient other io moments);

pub(crate) const OPERATORS: &[(&str, &str)] = files!(
    "onnx": template arithmetic shape reduce network common activation trigonometry normalization attention
    recurrent quantization packing scatter scan matrix blocks resize sampling signal random optional
    sequence narrow classical forest kernel_machine legacy fused fused_attention fused_quantization text
);

const TEXT: &str = "std/text";

/// What each module is imported as, and its text, in the order of the manual.
pub const STANDARD_LIBRARY: &[(&str, &str)] = &[
    ("std/nn", include_str!("../../../../library/std/nn.cg")),
    ("std/optim", include_str!("../../../../library/std/optim.cg")),
    ("std/loss", include_str!("../../../../library/std/loss.cg")),
    ("std/data", include_str!("../../../../library/std/data.cg")),
    ("std/sample", include_str!("../../../../library/std/sample.cg")),
    (TEXT, include_str!("../../../../library/std/text.cg")),
    ("std/image", include_str!("../../../../library/std/image.cg")),
    ("std/audio", include_str!("../../../../library/std/audio.cg")),
    ("std/index", include_str!("../../../../library/std/index.cg")),
    ("std/codec", include_str!("../../../../library/std/codec.cg")),
    ("std/aggregator", include_str!("../../../../library/std/aggregator.cg")),
    ("std/backend", include_str!("../../../../library/std/backend.cg")),
];

/// The text of each graph in some files, from its name on.
fn graphs(files: &'static [(&str, &str)]) -> impl Iterator<Item = &'static str> {
    files.iter().flat_map(|(_, text)| text.split("\ngraph ").skip(1))
}

fn name_of(graph: &str) -> &str {
    graph.split(['(', '<']).next().unwrap_or(graph).trim_matches('`')
}

pub(crate) fn graph_names(files: &'static [(&str, &str)]) -> impl Iterator<Item = &'static str> {
    graphs(files).map(name_of)
}

/// Whether this name is `onnx`, or that of a graph in the prelude that reaches one of ONNX's operators.
pub(super) fn needs_operators(name: &str) -> bool {
    static USERS: LazyLock<FxHashSet<&str>> = LazyLock::new(|| {
        let words = |graph: &'static str| {
            let code = graph.lines().take_while(|line| !line.starts_with('#'));
            Vec::from_iter(
                code.flat_map(|line| line.split(|it: char| !it.is_ascii_alphanumeric() && it != '_'))
                    .filter(|it| !it.is_empty()),
            )
        };
        let (mut users, mut others) =
            (FxHashSet::from_iter(["onnx"]), Vec::from_iter(graphs(PRELUDE).map(|it| (name_of(it), words(it)))));
        while let new @ [_, ..] =
            &Vec::from_iter(others.extract_if(.., |(_, words)| words.iter().any(|it| users.contains(it))))[..]
        {
            users.extend(new.iter().map(|(name, _)| name));
        }
        users
    });
    USERS.contains(name)
}

impl Workspace {
    /// Makes one module of the files in a folder that is built into the binary.
    pub(super) fn add_built_in(&mut self, folder: &str, module: Module, files: &[(&str, &str)]) {
        let (file, mut items) = (self.add_file(Path::new(folder), module), Vec::new());
        for (name, text) in files {
            items.extend(self.add_items(file, Source::new(Path::new(folder).join(name), *text)));
        }
        module.set_items(&mut self.analysis.db).with_durability(Durability::NEVER_CHANGE).to(items);
    }

    /// ONNX's operators are read only once something mentions one, and `std/text` once a tokenizer is loaded.
    pub(crate) fn add_wanted_libraries(&mut self) {
        if std::mem::take(&mut self.wants_text) {
            _ = self.standard_module(TEXT);
        }
        if self.wants_operators && self.analysis.operators().is_none() {
            self.add_built_in("onnx", self.analysis.db.operators(), OPERATORS);
        }
    }

    /// A module is read only once something imports it.
    pub(super) fn standard_module(&mut self, name: &str) -> Result<FileId, String> {
        let Some(&(name, text)) = STANDARD_LIBRARY.iter().find(|(known, _)| *known == name) else {
            let names = crate::wording::listed(STANDARD_LIBRARY.iter().map(|(name, _)| format!("`{name}`")));
            return Err(format!("the standard library has {names}"));
        };
        if let Some(&file) = self.standard.get(name) {
            return Ok(file);
        }
        let db = &self.analysis.db;
        let module =
            if name == TEXT { db.text_module() } else { Module::builder(Vec::new()).is_standard(true).new(db) };
        let file = self.add_file(Path::new(name), module);
        self.standard.insert(name, file);
        self.replace_source(file, Source::new(name, text));
        Ok(file)
    }
}
