//! Chat templates, in the Jinja environment that transformers gives them.

use minijinja::syntax::SyntaxConfig;
use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, Value};

/// Instructions, so that a template cannot run for ever.
const FUEL: u64 = 50_000_000;

pub fn render(
    template: &str,
    messages: &[[&str; 2]],
    invites_reply: bool,
    tokens: &[(String, String)],
) -> Result<String, Error> {
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_filter("tojson", to_json);
    environment.add_function("raise_exception", |message: String| {
        Err::<(), _>(Error::new(ErrorKind::InvalidOperation, message))
    });
    environment.add_function("strftime_now", |format: &str| {
        jiff::fmt::strtime::format(format, &jiff::ZonedDateTime::now())
            .map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
    });
    // These two tags only mark what a model is trained on.
    let template = [(" generation", " if true"), (" endgeneration", " endif")].into_iter().fold(
        template.to_owned(),
        |text, (tag, plain)| {
            ["{%", "{%-"]
                .into_iter()
                .fold(text, |text, open| text.replace(&format!("{open}{tag} "), &format!("{open}{plain} ")))
        },
    );
    let messages = messages.iter().map(|&[role, content]| Value::from_pairs([("role", role), ("content", content)]));
    let context = [
        ("messages", Value::from_iter(messages)),
        ("add_generation_prompt", invites_reply.into()),
        ("tools", ().into()),
        ("documents", ().into()),
    ];
    let tokens = tokens.iter().map(|(role, text)| (role.as_str(), Value::from(text)));
    environment.render_str(&template, Value::from_pairs(tokens.chain(context)))
}

/// As Python's `json.dumps` writes it. Jinja's own filter escapes for HTML, which would change the tokens.
fn to_json(value: &Value) -> Result<String, Error> {
    let joined = |each: &dyn Fn(Value) -> Result<String, Error>| {
        value.try_iter()?.map(each).collect::<Result<Vec<_>, _>>().map(|parts| parts.join(", "))
    };
    let entry = |key: Value| Ok(format!("{}: {}", to_json(&key)?, to_json(&value.get_item(&key)?)?));
    Ok(match value.kind() {
        ValueKind::String => serde_json::Value::from(value.as_str()).to_string(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => value.to_string(),
        ValueKind::Map => format!("{{{}}}", joined(&entry)?),
        ValueKind::Seq | ValueKind::Iterable => format!("[{}]", joined(&|item| to_json(&item))?),
        _ => "null".to_owned(),
    })
}
