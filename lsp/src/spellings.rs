//! The URIs of documents as the client spells them. Parsing one rewrites it, and a client may not know the result.

use std::collections::HashMap;

use serde_json::Value;
use tower_lsp::lsp_types::Url;

/// By the parsed URI, where that differs.
#[derive(Default)]
pub struct Spellings(HashMap<String, String>);

impl Spellings {
    pub fn note(&mut self, spelled: &str) {
        match Url::parse(spelled).map(String::from) {
            Ok(parsed) if parsed != spelled => self.0.insert(parsed, spelled.to_owned()),
            _ => self.0.remove(spelled),
        };
    }

    /// Gives each URI in an outgoing message its spelling back.
    pub fn restore(&self, message: &mut Value) {
        match message {
            _ if self.0.is_empty() => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.restore(item)),
            Value::Object(fields) => {
                for (key, value) in fields {
                    match (key.as_str(), value) {
                        ("uri", Value::String(uri)) => self.respell(uri),
                        ("arguments", Value::Array(all)) => match all.first_mut() {
                            Some(Value::String(uri)) => self.respell(uri),
                            _ => all.iter_mut().for_each(|argument| self.restore(argument)),
                        },
                        ("changes", Value::Object(changes)) => {
                            for (mut uri, edits) in std::mem::take(changes) {
                                self.respell(&mut uri);
                                changes.insert(uri, edits);
                            }
                        }
                        (_, value) => self.restore(value),
                    }
                }
            }
            _ => {}
        }
    }

    fn respell(&self, uri: &mut String) {
        if let Some(spelled) = self.0.get(uri) {
            uri.clone_from(spelled);
        }
    }
}
