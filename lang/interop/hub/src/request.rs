//! Asking the hub for a file, with Hugging Face's own environment variables.

use std::io::Read;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use cg_formats::hub::{HubFile, home};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ureq::http::{Method, Response, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const REDIRECTS: usize = 10;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

static AGENT: LazyLock<Agent> = LazyLock::new(|| {
    let seconds = setting("HF_HUB_DOWNLOAD_TIMEOUT").and_then(|text| text.parse().ok()).unwrap_or(10);
    let patience = Some(Duration::from_secs(seconds));
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
    let config = Agent::config_builder().tls_config(tls.build()).user_agent(concat!("cg/", env!("CARGO_PKG_VERSION")));
    // The hub's headers are on the redirect itself, so each is followed here.
    let config = config.http_status_as_error(false).max_redirects(0).max_redirects_will_error(false);
    config.timeout_resolve(patience).timeout_connect(patience).timeout_per_read(patience).build().new_agent()
});

/// What the hub says of a file.
#[derive(Default)]
pub struct Metadata {
    pub exists: bool,
    pub commit: Option<String>,
    /// The file's hash.
    pub etag: Option<String>,
    pub bytes: Option<u64>,
}

fn setting(variable: &str) -> Option<String> {
    env::var(variable).ok().filter(|value| !value.is_empty())
}

pub fn is_set(variable: &str) -> bool {
    setting(variable).is_some_and(|value| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str()))
}

fn token() -> Option<String> {
    let stored = || fs::read_to_string(setting("HF_TOKEN_PATH").map_or(home().join("token"), Into::into)).ok();
    let token = setting("HF_TOKEN").or_else(stored).filter(|_| !is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN"))?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub fn metadata(file: &HubFile, revision: &str) -> Result<Metadata, String> {
    let mut found = Metadata::default();
    let last = follow(Method::HEAD, &address(file, revision)?, |response| {
        let own = |name| header(response, name).filter(|_| response.status().is_success());
        let etag = header(response, "x-linked-etag").or(own("etag"));
        let bytes = header(response, "x-linked-size").or(own("content-length"));
        found.commit = found.commit.take().or(header(response, "x-repo-commit"));
        found.etag = found.etag.take().or(etag.map(|etag| etag.trim_start_matches("W/").trim_matches('"').to_owned()));
        found.bytes = found.bytes.or(bytes.and_then(|bytes| bytes.parse().ok()));
    })?;
    Ok(Metadata { exists: last.is_some(), ..found })
}

pub fn contents(file: &HubFile, commit: &str) -> Result<impl Read + use<>, String> {
    let response = follow(Method::GET, &address(file, commit)?, |_| ())?;
    Ok(response.ok_or("the hub describes it, but then has no such file")?.into_body().into_reader())
}

fn address(file: &HubFile, revision: &str) -> Result<Uri, String> {
    let endpoint = setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
    let escaped = |part| utf8_percent_encode(part, ESCAPED).to_string();
    let kind = Some(file.kind).filter(|&kind| kind != "models");
    let parts =
        kind.into_iter().chain(file.repository.split('/')).chain(["resolve", revision]).chain(file.path.split('/'));
    let address = parts.fold(endpoint.trim_end_matches('/').to_owned(), |address, part| address + "/" + &escaped(part));
    address.parse().map_err(|_| format!("HF_ENDPOINT is {endpoint:?}, which is no address"))
}

/// The last response after any redirects, or `None` for a 404. `see` is shown each. A `HEAD` stays on the hub.
fn follow(method: Method, hub: &Uri, mut see: impl FnMut(&Response<Body>)) -> Result<Option<Response<Body>>, String> {
    let is_hub = |uri: &Uri| (uri.scheme(), uri.authority()) == (hub.scheme(), hub.authority());
    let mut uri = hub.clone();
    for _ in 0..REDIRECTS {
        let request = if method == Method::HEAD { AGENT.head(&uri) } else { AGENT.get(&uri) };
        let mut request = request.header("Accept-Encoding", "identity");
        // Large files are on other hosts, which must not see the token.
        if let Some(token) = token().filter(|_| is_hub(&uri)) {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        let host = uri.host().unwrap_or_default();
        let response = request.call().map_err(|error| format!("cannot reach {host} to download it ({error})"))?;
        see(&response);
        match (response.status().as_u16(), header(&response, "location")) {
            (200, _) => return Ok(Some(response)),
            (300..=399, Some(location)) => {
                uri = followed(&uri, &location).ok_or("the hub redirects to no safe address")?;
                if method == Method::HEAD && !is_hub(&uri) {
                    return Ok(Some(response));
                }
            }
            (404, _) if is_hub(&uri) => return Ok(None),
            (401 | 403, _) if is_hub(&uri) => {
                let advice = "for a private or gated one, set HF_TOKEN to a token that may read it";
                return Err(format!("the hub has no such repository, or refuses access; {advice}"));
            }
            _ => return Err(format!("{host} answered {}", response.status())),
        }
    }
    Err(format!("the hub redirects more than {REDIRECTS} times"))
}

fn header(response: &Response<Body>, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn followed(from: &Uri, location: &str) -> Option<Uri> {
    let origin =
        if location.starts_with('/') { format!("{}://{}", from.scheme()?, from.authority()?) } else { String::new() };
    let to: Uri = (origin + location).parse().ok()?;
    (to.scheme_str() == Some("https") || to.scheme() == from.scheme()).then_some(to)
}
