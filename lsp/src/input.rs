//! Reads the client's messages, and passes on only well-formed ones, since tower-lsp stops at the first that is not.

use std::io::{self, BufRead, Cursor, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use serde_json::{Value, json};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tower_lsp::jsonrpc::{Error, Id, Request, Response};

/// The method of a request that stands in for a bad message. Its params are the error to answer with.
pub const REFUSED: &str = "cg/refused";

const LENGTH_HEADER: &str = "content-length:";
/// Far more than the longest source takes, so a longer message is an error in its header.
const MESSAGE_BYTES: u64 = 1 << 30;

pub struct Input {
    messages: UnboundedReceiver<String>,
    current: Cursor<String>,
}

impl Input {
    pub fn stdin() -> io::Result<Input> {
        let (sender, messages) = unbounded_channel();
        std::thread::Builder::new().name("input".into()).spawn(move || {
            let mut stdin = io::stdin().lock();
            let mut bodies = std::iter::from_fn(|| next_body(&mut stdin)).filter_map(|body| well_formed(&body));
            _ = bodies.try_for_each(|body| sender.send(format!("Content-Length: {}\r\n\r\n{body}", body.len())));
        })?;
        Ok(Input { messages, current: Cursor::default() })
    }
}

impl AsyncRead for Input {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            let message = ready!(self.messages.poll_recv(context));
            self.current = Cursor::new(message.unwrap_or_default());
        }
        Pin::new(&mut self.current).poll_read(context, buffer)
    }
}

/// `None` at the end of the input. A message with no length counts as empty. Its real body then runs into the next
/// message's header, so the length header is searched for anywhere in a line.
fn next_body(input: &mut impl BufRead) -> Option<Vec<u8>> {
    let (mut length, mut has_headers) = (None, false);
    loop {
        let mut line = Vec::new();
        input.read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        let line = String::from_utf8_lossy(&line).trim().to_ascii_lowercase();
        if line.is_empty() && has_headers {
            break;
        }
        has_headers |= !line.is_empty();
        if let Some((_, number)) = line.rsplit_once(LENGTH_HEADER) {
            length = number.trim().parse().ok().filter(|&length| length <= MESSAGE_BYTES);
        }
    }
    let mut body = Vec::new();
    input.take(length.unwrap_or(0)).read_to_end(&mut body).ok()?;
    Some(body)
}

/// The message, or a request that refuses it. A bad response is dropped, as it cannot be answered.
fn well_formed(body: &[u8]) -> Option<String> {
    let text = without_lone_surrogates(String::from_utf8_lossy(body).into_owned());
    // tower-lsp would take a response for a request with no method.
    if let Some(request) = serde_json::from_str::<Request>(&text).ok().filter(|it| !it.method().is_empty()) {
        return serde_json::to_string(&request).ok();
    }
    let (id, error) = match serde_json::from_str::<Value>(&text) {
        Ok(message) if message.get("result").or(message.get("error")).is_some() => {
            return serde_json::to_string(&serde_json::from_value::<Response>(message).ok()?).ok();
        }
        Ok(message) => (serde_json::from_value(message["id"].clone()).unwrap_or(Id::Null), Error::invalid_request()),
        Err(_) => (Id::Null, Error::parse_error()),
    };
    serde_json::to_string(&Request::build(REFUSED).id(id).params(json!(error)).finish()).ok()
}

/// An editor's text may hold half of a surrogate pair, which Rust's cannot. U+FFFD is also one UTF-16 unit.
fn without_lone_surrogates(mut json: String) -> String {
    let unit = |json: &str, at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let mut at = 0;
    while let Some(gap) = json.as_bytes().get(at..).and_then(|rest| rest.iter().position(|&byte| byte == b'\\')) {
        at += gap;
        at += match unit(&json, at) {
            Some(0xd800..0xdc00) if matches!(unit(&json, at + 6), Some(0xdc00..0xe000)) => 12,
            Some(0xd800..0xe000) => {
                json.replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_response_stays_one() {
        let response = r#"{"jsonrpc":"2.0","result":null,"id":0}"#;
        assert_eq!(well_formed(response.as_bytes()).as_deref(), Some(response));
    }

    #[test]
    fn only_a_lone_surrogate_is_replaced() {
        let json = r#""\ud83d\ud83d\uDE00 \ude00 \\ud83d \é \ud83d"\"#;
        assert_eq!(without_lone_surrogates(json.into()), r#""\ufffd\ud83d\uDE00 \ufffd \\ud83d \é \ufffd"\"#);
    }
}
