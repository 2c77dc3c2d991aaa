//! The `Host` that the binary runs on: this process, and the machine's clock and network.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use reqwest::{Certificate, RequestBuilder, Response, Url};
use tokio::signal::unix::{SignalKind, signal};

use super::{Host, SendError, Signal};

pub struct Process;

impl Host for Process {
    fn arguments(&self) -> Vec<OsString> {
        std::env::args_os().collect()
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        std::env::vars_os().collect()
    }

    fn directory(&self) -> PathBuf {
        PathBuf::new()
    }

    fn stdin(&self) -> Box<dyn Read> {
        Box::new(io::stdin())
    }

    fn stdout(&self) -> Box<dyn Write> {
        Box::new(io::stdout())
    }

    fn stderr(&self) -> Box<dyn Write + Send> {
        Box::new(io::stderr())
    }

    fn stdout_width(&self) -> Option<usize> {
        width_of(io::stdout())
    }

    fn stderr_width(&self) -> Option<usize> {
        width_of(io::stderr())
    }

    fn catch_signals(&self) -> io::Result<LocalBoxFuture<'static, Signal>> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let first = async move {
            tokio::select! {
                _ = interrupt.recv() => Signal::Interrupt,
                _ = terminate.recv() => Signal::Terminate,
            }
        };
        Ok(first.boxed_local())
    }

    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    /// The bundle in `SSL_CERT_FILE`, which macOS's own verifier would ignore.
    fn own_roots(&self) -> Option<Vec<Certificate>> {
        std::env::var_os("SSL_CERT_FILE")?;
        let found = rustls_native_certs::load_native_certs().certs;
        Some(found.iter().filter_map(|der| Certificate::from_der(der).ok()).collect())
    }

    fn send(&self, request: RequestBuilder) -> LocalBoxFuture<'_, Result<Response, SendError>> {
        async { Ok(request.send().await?) }.boxed_local()
    }

    fn run(&self, program: &Path, arguments: &[&str]) -> LocalBoxFuture<'_, io::Result<Output>> {
        let mut command = tokio::process::Command::new(program);
        command.args(arguments).stdin(Stdio::null()).kill_on_drop(true).output().boxed_local()
    }
}

/// A terminal that does not know its size, as under `docker run -t` in CI, counts as a pipe.
fn width_of(stream: impl AsFd) -> Option<usize> {
    terminal_size::terminal_size_of(stream).map(|(width, _)| width.0.into())
}

impl From<reqwest::Error> for SendError {
    fn from(error: reqwest::Error) -> Self {
        let cause = root_cause(&error);
        let host = error.url().and_then(Url::host_str).unwrap_or("the server");
        if let Some(rustls::Error::InvalidCertificate(_)) = cause.downcast_ref() {
            Self::Untrusted(format!("the certificate of {host} does not verify: {cause}"))
        } else if error.is_builder() {
            Self::Malformed(cause.to_string())
        } else if error.is_connect() && causes(&error).any(is_hang_up) {
            // A reset and an end of file get one message. Which of them occurs is down to chance,
            // and a wait logs a new line whenever its message changes.
            Self::NotConnected(format!("{host} hung up during the handshake"))
        } else if error.is_connect() {
            Self::NotConnected(format!("cannot connect to {host}: {cause}"))
        } else {
            Self::Broken(format!("the connection broke: {cause}"))
        }
    }
}

type Cause<'a> = &'a (dyn Error + 'static);

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    std::iter::successors(Some(error), |&error| {
        // `io::Error::source` skips the error that it wraps.
        let wrapped = error.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
        wrapped.map(|inner| inner as Cause).or_else(|| error.source())
    })
}

/// The innermost error. The outer ones quote the URL, whose query may hold a secret.
pub fn root_cause(error: Cause<'_>) -> Cause<'_> {
    causes(error).last().unwrap_or(error)
}

fn is_hang_up(cause: Cause<'_>) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    matches!(kind, Some(BrokenPipe | ConnectionReset | UnexpectedEof))
}
