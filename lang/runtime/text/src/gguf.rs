//! The tokenizer of a GGUF file, as a `tokenizer.json` would describe it.

use std::collections::HashMap;

use cg_formats::gguf::{Entries, Entry};
use serde_json::{Value, json};

/// The kinds of token that are matched in a text before it is split.
const UNKNOWN: i128 = 2;
const CONTROL: i128 = 3;
const USER_DEFINED: i128 = 4;

pub struct Vocabulary<'a>(pub &'a Entries);

impl Vocabulary<'_> {
    fn entry(&self, key: &str) -> Option<&Entry> {
        self.0.get(&format!("tokenizer.ggml.{key}"))
    }

    fn list(&self, key: &str) -> &[Entry] {
        self.entry(key).map_or(&[], Entry::elements)
    }

    fn flag(&self, key: &str, default: bool) -> bool {
        self.entry(key).and_then(Entry::number).map_or(default, |flag| flag != 0.0)
    }

    fn token(&self, role: &str) -> Option<(usize, &str)> {
        let id = usize::try_from(self.entry(&format!("{role}_token_id"))?.integer()?).ok()?;
        Some((id, self.list("tokens").get(id)?.text()?))
    }

    /// Under the names that chat templates know them by.
    pub fn special_tokens(&self) -> Vec<(String, String)> {
        let roles = [("bos", "bos"), ("eos", "eos"), ("unknown", "unk"), ("padding", "pad")];
        roles
            .into_iter()
            .filter_map(|(own, name)| Some((format!("{name}_token"), self.token(own)?.1.to_owned())))
            .collect()
    }

    /// An error is a clause about the file.
    pub fn description(&self) -> Result<Value, String> {
        let tokens: Vec<&str> = self.list("tokens").iter().map(|token| token.text().unwrap_or_default()).collect();
        let ids: HashMap<&str, usize> = tokens.iter().copied().zip(0..tokens.len()).rev().collect();
        let (mut whole, starts_with_bos) = match self.entry("model").and_then(Entry::text).unwrap_or_default() {
            "gpt2" => self.byte_level()?,
            "llama" => (self.sentence_piece(&tokens, &ids), true),
            other => return Err(format!("its tokenizer is of the kind {other:?}; cg reads \"gpt2\" and \"llama\"")),
        };
        let added = tokens.iter().zip(self.list("token_type")).enumerate().filter_map(|(id, (token, kind))| {
            let kind = kind.integer().filter(|kind| [UNKNOWN, CONTROL, USER_DEFINED].contains(kind))?;
            Some(json!({
                "id": id, "content": token, "special": kind != USER_DEFINED,
                "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
            }))
        });
        (whole["version"], whole["added_tokens"]) = ("1.0".into(), added.collect());
        (whole["model"]["type"], whole["model"]["vocab"]) = ("BPE".into(), json!(ids));

        let end = |role, default| self.token(role).filter(|_| self.flag(&format!("add_{role}_token"), default));
        let (first, last) = (end("bos", starts_with_bos), end("eos", false));
        let piece = |(_, token)| json!({"SpecialToken": {"id": token, "type_id": 0}});
        let text = json!({"Sequence": {"id": "A", "type_id": 0}});
        let single = Value::from_iter(first.map(piece).into_iter().chain([text]).chain(last.map(piece)));
        let special = first
            .into_iter()
            .chain(last)
            .map(|(id, token)| (token, json!({"id": token, "ids": [id], "tokens": [token]})));
        let pair = json!([{"Sequence": {"id": "A", "type_id": 0}}, {"Sequence": {"id": "B", "type_id": 1}}]);
        whole["post_processor"] = json!({"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": Value::from_iter(special)});
        Ok(whole)
    }

    /// Also whether its texts start with a token, unless the file says. The file only names its way of splitting them.
    fn byte_level(&self) -> Result<(Value, bool), String> {
        let bytes = |splits: bool| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": splits});
        let by_pattern = |digits: &str| {
            let pattern = format!(
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
            );
            json!([{"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": false}, bytes(false)])
        };
        let (steps, is_llama) = match self.entry("pre").and_then(Entry::text).unwrap_or("default") {
            "gpt-2" | "phi-2" | "mpt" | "olmo" | "jais" => (json!([bytes(true)]), false),
            "smollm" | "starcoder" | "refact" | "command-r" | "codeshell" | "exaone" => {
                (json!([{"type": "Digits", "individual_digits": true}, bytes(true)]), false)
            }
            "llama3" | "llama-v3" | "llama-bpe" | "falcon3" => (by_pattern("{1,3}"), true),
            "qwen2" | "deepseek-r1-qwen" | "stablelm2" => (by_pattern(""), false),
            other => {
                return Err(format!(
                    "cg lacks its tokenizer's way of splitting text, {other:?}; load a tokenizer.json"
                ));
            }
        };
        let merges = self.list("merges").iter().filter_map(|merge| merge.text()?.split_once(' '));
        let whole = json!({
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
            "decoder": bytes(true),
            "model": {"merges": merges.collect::<Vec<_>>(), "ignore_merges": is_llama},
        });
        Ok((whole, is_llama))
    }

    /// It has no list of merges: of the pairs that make a token, that with the best score goes first.
    fn sentence_piece(&self, tokens: &[&str], ids: &HashMap<&str, usize>) -> Value {
        /// In bytes. Trying each cut of a longer token would take too long.
        const LONGEST: usize = 256;
        let (scores, mut merges) = (self.list("scores"), Vec::new());
        for (id, token) in tokens.iter().enumerate().filter(|(_, token)| token.len() <= LONGEST) {
            let score = scores.get(id).and_then(Entry::number).unwrap_or_default();
            let cuts = token.char_indices().skip(1).map(|(at, _)| token.split_at(at));
            merges.extend(cuts.filter(|(a, b)| ids.contains_key(a) && ids.contains_key(b)).map(|pair| (score, pair)));
        }
        merges.sort_by(|a, b| b.0.total_cmp(&a.0));
        let replace = |old, new| json!({"type": "Replace", "pattern": {"String": old}, "content": new});
        let (mut before, mut after) = (
            vec![replace(" ", "▁")],
            vec![replace("▁", " "), json!({"type": "ByteFallback"}), json!({"type": "Fuse"})],
        );
        if self.flag("add_space_prefix", true) {
            before.insert(0, json!({"type": "Prepend", "prepend": "▁"}));
            after.push(json!({"type": "Strip", "content": " ", "start": 1, "stop": 0}));
        }
        json!({
            "normalizer": {"type": "Sequence", "normalizers": before},
            "decoder": {"type": "Sequence", "decoders": after},
            "model": {
                "merges": Vec::from_iter(merges.into_iter().map(|(_, pair)| pair)),
                "byte_fallback": true, "fuse_unk": true, "unk_token": self.token("unknown").map(|(_, token)| token),
            },
        })
    }
}
