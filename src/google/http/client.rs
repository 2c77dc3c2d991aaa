//! Sends one HTTP request, within limits on its time, the size of its reply, the number of requests
//! in flight, and the API's rate. It never follows a redirect, so a token goes only where it is
//! sent.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::fmt::Display;
use std::net::{IpAddr, Ipv4Addr};
use std::rc::Rc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::{Certificate, Client, ClientBuilder, Method, RequestBuilder, Response, Url};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::classify;
use super::lane::Lane;
use crate::google::error::{ApiError, Class, Result};
use crate::google::timing::Timing;
use crate::host::process::root_cause;
use crate::host::{Host, SendError};
use crate::values::secret::Secret;
use crate::values::text::duration;

/// How long one exchange may take, and how much of a reply is read.
#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub bytes: usize,
}

const MAX_REPLY_BYTES: usize = 64 << 20;
/// An error's cause is at its start, and parsing all of a huge one would cost far more memory.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// A target may need twenty reads in a row. If every error restarted them all, no target would
/// finish while an API is flaky, so each read is retried this many times.
const MAX_RETRIES: usize = 4;
/// Firewalls and authorized networks drop packets in silence, so a long wait would learn nothing.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Http {
    pub host: Rc<dyn Host>,
    pub timing: Timing,
    secure: OnceCell<Result<Client>>,
    plain: OnceCell<Result<Client>>,
    anonymous: OnceCell<Result<Client>>,
    /// One lane for each API, so that a slow or rate-limited API delays no other.
    lanes: RefCell<HashMap<String, Rc<Lane>>>,
}

pub struct Reply {
    pub status: u16,
    /// The server's time.
    pub date: Option<Timestamp>,
    retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn or_error(self, action: &str) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            _ => Err(self.error(action)),
        }
    }

    pub fn error(&self, action: &str) -> ApiError {
        classify::reply(action, self.status, &self.body)
    }

    pub fn json<T: DeserializeOwned>(&self, action: &str) -> Result<T> {
        serde_json::from_slice(&self.body).map_err(|error| {
            // The parser's own message would quote the reply, which may hold a token.
            let column = error.column();
            let reason = format!("the reply is not the expected JSON (at column {column})");
            ApiError::new(Class::Broken, action, reason)
        })
    }
}

impl Http {
    pub fn new(host: Rc<dyn Host>, timing: Timing) -> Self {
        Self {
            host,
            timing,
            secure: OnceCell::new(),
            plain: OnceCell::new(),
            anonymous: OnceCell::new(),
            lanes: RefCell::default(),
        }
    }

    pub fn request(&self, method: Method, url: Url) -> Result<RequestBuilder> {
        let client = if url.scheme() == "http" { &self.plain } else { &self.secure };
        let client = client.get_or_init(|| build(self.builder_for(&url)?));
        Ok(client.clone()?.request(method, url))
    }

    /// A GET that leaves over IPv4, for asking which address others see.
    pub fn get_over_ipv4(&self, url: Url) -> Result<RequestBuilder> {
        let builder = self.builder_for(&url)?.local_address(IpAddr::V4(Ipv4Addr::UNSPECIFIED));
        Ok(build(builder.connect_timeout(CONNECT_TIMEOUT))?.get(url))
    }

    /// A client that trusts `authority` alone if given, and otherwise the public roots.
    pub fn client_for_control_plane(&self, authority: Option<Vec<Certificate>>) -> Result<Client> {
        let builder = match authority {
            Some(certificates) => Client::builder().tls_certs_only(certificates),
            None => self.with_public_roots()?,
        };
        build(builder.connect_timeout(CONNECT_TIMEOUT))
    }

    /// Fetches `url` with no credentials but any `jwt`, and leaves the body unread.
    pub async fn get_headers(
        &self,
        action: &str,
        url: &Url,
        jwt: Option<&Secret>,
    ) -> Result<Response> {
        // Connections are not reused, so that each request may reach another of the load balancer's
        // front ends.
        let client = self.anonymous.get_or_init(|| {
            let builder = self.with_public_roots()?.pool_max_idle_per_host(0);
            build(builder.connect_timeout(CONNECT_TIMEOUT))
        });
        let request = match jwt {
            Some(jwt) => self.request(Method::GET, url.clone())?.bearer_auth(jwt.expose()),
            None => client.clone()?.get(url.clone()),
        };
        let lane = self.lane(&url.origin().ascii_serialization());
        let _slot = lane.slots.acquire().await;
        let response =
            async { self.host.send(request).await.map_err(|error| transport(action, error)) };
        within(self.timing.request_timeout, action, response).await
    }

    pub fn limits(&self) -> Limits {
        Limits { time: self.timing.request_timeout, bytes: MAX_REPLY_BYTES }
    }

    pub async fn send(&self, api: &str, action: &str, request: RequestBuilder) -> Result<Reply> {
        self.send_within(self.limits(), api, action, request).await
    }

    /// Sends one request. While `api` is rate limited, it sends nothing and returns that error.
    pub async fn send_within(
        &self,
        limits: Limits,
        api: &str,
        action: &str,
        request: RequestBuilder,
    ) -> Result<Reply> {
        let lane = self.lane(api);
        let rate_limited = |reason: &str| ApiError {
            api: Some(api.into()),
            ..ApiError::new(Class::RateLimited, action, reason)
        };
        let _slot = lane.slots.acquire().await;
        if let Some(reason) = lane.closed_for() {
            return Err(rate_limited(&reason));
        }
        let sent = Instant::now();
        let exchange = exchange(&*self.host, action, request, limits.bytes);
        let reply = within(limits.time, action, exchange).await?;
        tracing::debug!("{action}: HTTP {}", reply.status);
        if reply.status >= 400 {
            let error = reply.error(action);
            let asks_for_a_pause = reply.status == 503 && reply.retry_after.is_some();
            if error.class == Class::RateLimited || asks_for_a_pause {
                lane.close(sent, &error.reason, reply.retry_after);
            }
            if error.class == Class::RateLimited {
                return Err(rate_limited(&error.reason));
            }
        }
        lane.reopen(sent);
        Ok(reply)
    }

    /// Repeats a read a few times after an error that `may_pass`. Never use it for a write.
    pub async fn retry<T>(
        &self,
        may_pass: impl Fn(&ApiError) -> bool,
        read: impl AsyncFn() -> Result<T>,
    ) -> Result<T> {
        let mut pauses = self.timing.pauses();
        let retries = if self.timing.retries() { MAX_RETRIES } else { 0 };
        let mut failures = 0;
        while failures < retries {
            match read().await {
                Err(error) if may_pass(&error) => {
                    // A rate limit always ends, so it does not count as a failure.
                    failures += usize::from(error.class != Class::RateLimited);
                    tokio::time::sleep(pauses.next()).await;
                    self.wait_out(&error).await;
                }
                result => return result,
            }
        }
        read().await
    }

    /// If `error` is a rate limit, waits until this caller may try again.
    pub async fn wait_out(&self, error: &ApiError) {
        if let Some(api) = &error.api {
            self.lane(api).turn().await;
        }
    }

    fn builder_for(&self, url: &Url) -> Result<ClientBuilder> {
        match url.scheme() {
            // Only loopback and the metadata server use plain HTTP. A proxy would see their tokens.
            "http" => Ok(Client::builder().no_proxy().tls_certs_only([])),
            _ => self.with_public_roots(),
        }
    }

    fn with_public_roots(&self) -> Result<ClientBuilder> {
        match self.host.own_roots() {
            None => Ok(Client::builder()),
            Some(roots) if roots.is_empty() => {
                Err(no_tls("no certificate could be read from SSL_CERT_FILE"))
            }
            Some(roots) => Ok(Client::builder().tls_certs_only(roots)),
        }
    }

    fn lane(&self, api: &str) -> Rc<Lane> {
        let new = || Rc::new(Lane::new(self.timing.usual_pause()));
        self.lanes.borrow_mut().entry(api.to_owned()).or_insert_with(new).clone()
    }
}

async fn within<T>(
    limit: Duration,
    action: &str,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(limit, work).await.unwrap_or_else(|_| {
        Err(ApiError::new(Class::Broken, action, format!("no reply within {}", duration(limit))))
    })
}

async fn exchange(
    host: &dyn Host,
    action: &str,
    request: RequestBuilder,
    max_bytes: usize,
) -> Result<Reply> {
    let failed = |error: reqwest::Error| transport(action, error.into());
    let mut response = host.send(request).await.map_err(|error| transport(action, error))?;
    let header = |name| response.headers().get(name)?.to_str().ok();
    let date = header("date").and_then(http_date);
    let retry_after = header("retry-after").and_then(|text| retry_after(text, date));
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if !response.status().is_success() && body.len() > max_bytes.min(MAX_ERROR_BYTES) {
            body.truncate(max_bytes.min(MAX_ERROR_BYTES));
            break;
        }
        if response.status().is_success() && body.len() > max_bytes {
            let size = match max_bytes >> 20 {
                0 => format!("{max_bytes} bytes"),
                mib => format!("{mib} MiB"),
            };
            let error =
                ApiError::new(Class::Fatal, action, format!("the reply is larger than {size}"));
            return Err(error.advise("Check the endpoint overrides and any proxy"));
        }
    }
    Ok(Reply { status: response.status().as_u16(), date, retry_after, body })
}

fn http_date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text).ok()
}

/// Parses `Retry-After`, which is a number of seconds or a date on the server's clock.
fn retry_after(text: &str, now: Option<Timestamp>) -> Option<Duration> {
    match text.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => http_date(text)?.duration_since(now?).try_into().ok(),
    }
}

fn no_tls(reason: impl Display) -> ApiError {
    ApiError::new(Class::Fatal, "set up TLS", reason)
        .advise("Install CA certificates, or name a bundle in SSL_CERT_FILE")
}

fn build(builder: ClientBuilder) -> Result<Client> {
    // Only the first call installs the TLS provider. Later calls fail, which is harmless.
    #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    builder
        // Google compresses only for a user agent that contains "gzip".
        .user_agent(concat!("gke-latch/", env!("CARGO_PKG_VERSION"), " (gzip)"))
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .map_err(|error| no_tls(root_cause(&error)))
}

fn transport(action: &str, error: SendError) -> ApiError {
    match error {
        SendError::Malformed(cause) => ApiError::new(Class::Fatal, action, cause),
        SendError::Untrusted(cause) => ApiError::new(Class::Untrusted, action, cause).advise(
            "No token was sent. Behind a proxy that inspects TLS, name its CA in SSL_CERT_FILE or \
             exempt the host in NO_PROXY",
        ),
        SendError::NotConnected(cause) => ApiError::new(Class::Busy, action, cause),
        SendError::Broken(cause) => ApiError::new(Class::Broken, action, cause),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_on_the_servers_clock() {
        let now = http_date("Fri, 01 Jan 2027 10:00:00 GMT");
        let seconds = |text| retry_after(text, now).map(|pause| pause.as_secs());
        assert_eq!(
            ["30", "Fri, 01 Jan 2027 10:01:00 GMT", "Fri, 01 Jan 2027 09:00:00 GMT", "soon"]
                .map(seconds),
            [Some(30), Some(60), None, None]
        );
    }
}
