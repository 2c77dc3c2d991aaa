//! Asks an outside service for the runner's public address, which `self` means in authorized
//! networks. The request carries no credentials.

use std::net::Ipv4Addr;
use std::time::Duration;

use reqwest::Url;
use tokio::time::Instant;

use crate::google::error::{ApiError, Class, Result};
use crate::google::http::client::{Http, Limits};
use crate::values::text::quote;

pub const DEFAULT_URL: &str = "https://checkip.amazonaws.com";
/// Every target waits for the answer, so a service that does not reply gets only this long.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Room for an address, or for enough of a wrong answer to show what it is.
const MAX_BYTES: usize = 1024;

pub async fn ask(http: &Http, url: &Url) -> Result<Ipv4Addr> {
    let action = format!("ask {} for this runner's address", url.host_str().unwrap_or_default());
    let asked = async || ask_once(http, url, &action).await;
    let start = Instant::now();
    let may_pass = |error: &ApiError| error.class.is_passing() && start.elapsed() < MAX_WAIT * 2;
    let advice =
        "Give the address in place of `self`, or name another service in LATCH_ADDRESS_URL";
    http.retry(may_pass, asked).await.map_err(|error| error.advise(advice))
}

async fn ask_once(http: &Http, url: &Url, action: &str) -> Result<Ipv4Addr> {
    let limits = Limits { time: http.timing.request_timeout.min(MAX_WAIT), bytes: MAX_BYTES };
    let reply = http.send_within(limits, url.as_str(), action, http.get_over_ipv4(url.clone())?);
    let body = reply.await?.or_error(action)?.body;
    parse(&String::from_utf8_lossy(&body))
        .map_err(|reason| ApiError::new(Class::Fatal, action, reason))
}

/// The answer decides who is admitted to the control plane, so it must be one public IPv4 address.
fn parse(answer: &str) -> std::result::Result<Ipv4Addr, String> {
    match answer.trim().parse() {
        Ok(address) if is_public(address) => Ok(address),
        _ if answer.trim().is_empty() => Err("its answer is empty".to_owned()),
        _ => Err(format!("its answer, {}, is not one public IPv4 address", quote(answer.trim()))),
    }
}

fn is_public(address: Ipv4Addr) -> bool {
    let is_reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..]
    );
    !(is_reserved || address.is_private() || address.is_loopback() || address.is_link_local())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_public_ipv4_address_is_an_answer() {
        assert_eq!(parse("203.0.113.7\r\n"), Ok(Ipv4Addr::new(203, 0, 113, 7)));
        for answer in [
            "",
            "203.0.113.0/24",
            "203.0.113.7, 203.0.113.8",
            "2001:db8::1",
            "<html>203.0.113.7</html>",
            "0.0.0.0",
            "10.0.0.1",
            "100.64.0.1",
            "127.0.0.1",
            "169.254.0.1",
            "255.255.255.255",
        ] {
            assert!(parse(answer).is_err(), "{answer}");
        }
    }
}
