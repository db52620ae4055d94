//! A `tokenizer.json`, with the settings that lie beside it.

use std::path::Path;
use std::sync::Arc;

use cg_formats::gguf::Entries;
use serde_json::Value;
use tokenizers::{DecodeOptions, EncodeOptions, TruncationParams};

use crate::chat;
use crate::gguf::Vocabulary;

type Outcome<T> = Result<T, String>;

pub struct Tokenizer {
    inner: tokenizers::Tokenizer,
    /// Why they could not be read matters only to those who need them.
    settings: Outcome<Settings>,
    /// If it came from a GGUF file, what that said of it.
    vocabulary: Option<Arc<Entries>>,
}

/// From `tokenizer_config.json` and `chat_template.jinja`.
struct Settings {
    /// Such as `eos_token`, with its text.
    special_tokens: Vec<(String, String)>,
    chat_template: Option<String>,
}

impl Settings {
    fn beside(tokenizer: &Path) -> Outcome<Settings> {
        let [config, template] = cg_formats::tokenizer_companions(tokenizer);
        let read = |path: &Path| cg_formats::read_text(path).map_err(|error| error.to_string());
        let values = read(&config)?.map_or(Ok(Value::Null), |text| serde_json::from_str(&text));
        let values = values.map_err(|error| format!("cannot read {}: {error}", config.display()))?;
        let special = |(key, token): (&String, &Value)| {
            let text = token.as_str().or(token["content"].as_str()).filter(|_| key.ends_with("_token"))?;
            Some((key.clone(), text.to_owned()))
        };
        // A model may have several templates, each with a name.
        let mut named = values["chat_template"].as_array().into_iter().flatten();
        let own =
            named.find(|it| it["name"] == "default").map_or(&values["chat_template"], |it| &it["template"]).as_str();
        let chat_template = match read(&template) {
            Err(_) if own.is_some() => None,
            separate => separate?,
        };
        Ok(Settings {
            special_tokens: values.as_object().into_iter().flatten().filter_map(special).collect(),
            chat_template: chat_template.or(own.map(str::to_owned)),
        })
    }

    fn token(&self, role: &str) -> Option<&str> {
        self.special_tokens.iter().find(|(key, _)| key == role).map(|(_, text)| text.as_str())
    }
}

impl Tokenizer {
    pub fn load(path: &Path) -> Outcome<Tokenizer> {
        let unreadable = |reason: &dyn std::fmt::Display| format!("cannot read {}: {reason}", path.display());
        let text = cg_formats::read_text(path).map_err(|error| error.to_string())?;
        let inner = tokenizers::from_str(&text.ok_or_else(|| unreadable(&"there is no such file"))?);
        let inner = inner.map_err(|error| unreadable(&format_args!("it is not a tokenizer ({error})")))?;
        Ok(Tokenizer { inner, settings: Settings::beside(path), vocabulary: None })
    }

    /// An error is a clause about the file.
    pub fn of_gguf(entries: Arc<Entries>) -> Outcome<Tokenizer> {
        let vocabulary = Vocabulary(&entries);
        let inner = tokenizers::from_str(&vocabulary.description()?.to_string());
        let inner = inner.map_err(|error| format!("its tokenizer is damaged ({error})"))?;
        let chat_template = entries.get("tokenizer.chat_template").and_then(|it| it.text()).map(str::to_owned);
        let settings = Settings { special_tokens: vocabulary.special_tokens(), chat_template };
        Ok(Tokenizer { inner, settings: Ok(settings), vocabulary: Some(entries) })
    }

    pub fn vocabulary(&self) -> Option<Arc<Entries>> {
        self.vocabulary.clone()
    }

    fn settings(&self) -> Outcome<&Settings> {
        self.settings.as_ref().map_err(String::clone)
    }

    /// The file's own padding and truncation are left over from training, and transformers ignores them too.
    pub fn encode(&self, text: &str, adds_special: bool, limit: Option<usize>) -> Outcome<Vec<i64>> {
        let options = EncodeOptions::default().with_add_special_tokens(adds_special).without_padding();
        let options = match limit {
            Some(max_length) if adds_special && max_length < self.encode("", true, None)?.len() => {
                return Err(format!("a `max_length` of {max_length} leaves no room for the special tokens"));
            }
            Some(max_length) => options.with_truncation(TruncationParams::new(max_length)),
            None => options.without_truncation(),
        };
        let mut tokens = Vec::new();
        self.inner
            .encode_into(text, &options, &mut tokens)
            .map_err(|error| format!("cannot encode this text: {error}"))?;
        Ok(tokens.into_iter().map(|token| token.id().into()).collect())
    }

    /// The id that fills a batch. The mask hides it, so any will do for a model that names none.
    pub fn padding_id(&self) -> i64 {
        let role = |role| self.settings.as_ref().ok()?.token(role);
        let named = [role("pad_token"), Some("<pad>"), Some("[PAD]"), role("eos_token")].into_iter().flatten();
        let own = self.inner.get_padding().map(|padding| padding.pad_id);
        own.into_iter().chain(named.filter_map(|token| self.inner.token_to_id(token))).next().unwrap_or(0).into()
    }

    pub fn decode(&self, ids: &[i64], keeps_special: bool) -> Outcome<String> {
        let known = |&id: &i64| u32::try_from(id).ok().filter(|&id| self.inner.id_to_token(id).is_some()).ok_or(id);
        let ids = ids.iter().map(known).collect::<Result<Vec<_>, _>>();
        let ids = ids.map_err(|id| format!("the tokenizer has no token with the id {id}"))?;
        let options = DecodeOptions::default().with_skip_special_tokens(!keeps_special);
        self.inner.decode(&ids, &options).map_err(|error| format!("cannot decode these ids: {error}"))
    }

    /// The text that the last id adds. That is nothing while a character still lacks some of its bytes.
    pub fn decode_last(&self, ids: &[i64]) -> Outcome<String> {
        let is_whole = |text: &str| !text.ends_with(char::REPLACEMENT_CHARACTER);
        let all = self.decode(ids, false)?;
        for end in (0..ids.len()).rev().filter(|_| is_whole(&all)) {
            let shown = self.decode(&ids[..end], false)?;
            if is_whole(&shown) {
                let shared = all.chars().zip(shown.chars()).take_while(|(a, b)| a == b).count();
                return Ok(all.chars().skip(shared).collect());
            }
        }
        Ok(String::new())
    }

    pub fn token_id(&self, token: &str) -> Outcome<i64> {
        self.inner.token_to_id(token).map(i64::from).ok_or_else(|| format!("the tokenizer has no token {token:?}"))
    }

    pub fn end_id(&self) -> Outcome<i64> {
        let token = self.settings()?.token("eos_token").or(self.inner.get_token_for_role("eos_token"));
        // Older models leave it to their class in transformers.
        let token = token.or(["<|endoftext|>", "</s>"].into_iter().find(|it| self.inner.token_to_id(it).is_some()));
        self.token_id(token.ok_or("no `tokenizer_config.json` beside this tokenizer names an `eos_token`")?)
    }

    /// The prompt for these messages, each a role and its content.
    pub fn chat(&self, messages: &[[&str; 2]], invites_reply: bool) -> Outcome<String> {
        let settings = self.settings()?;
        let missing =
            "this tokenizer has no chat template, in a `tokenizer_config.json` or a `chat_template.jinja` beside it";
        let prompt = chat::render(
            settings.chat_template.as_ref().ok_or(missing)?,
            messages,
            invites_reply,
            &settings.special_tokens,
        );
        prompt.map_err(|error| format!("the chat template failed: {error}"))
    }
}
