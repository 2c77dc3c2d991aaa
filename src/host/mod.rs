//! Everything outside the program: its arguments, its streams, the wall clock, the network and
//! other programs.
//!
//! The rest of the source reaches these only through `Host`. The binary always runs on `Process`.
//! The tests supply their own host, so that the whole program can run against a simulated Google.

pub mod process;

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Output;

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use reqwest::{Certificate, RequestBuilder, Response};

pub trait Host {
    /// The command line, starting with the program's name.
    fn arguments(&self) -> Vec<OsString>;
    fn variables(&self) -> Vec<(OsString, OsString)>;
    /// The directory that relative paths start from. Empty means the working directory.
    fn directory(&self) -> PathBuf;
    fn stdin(&self) -> Box<dyn Read>;
    fn stdout(&self) -> Box<dyn Write>;
    fn stderr(&self) -> Box<dyn Write + Send>;
    /// The width of the terminal that stdout goes to. `None` if it does not go to a terminal.
    fn stdout_width(&self) -> Option<usize>;
    fn stderr_width(&self) -> Option<usize>;
    /// Starts to catch signals. The future gives the first one.
    fn catch_signals(&self) -> io::Result<LocalBoxFuture<'static, Signal>>;
    fn now(&self) -> Timestamp;
    /// The certificate authorities to trust in place of the system's, if any are configured.
    fn own_roots(&self) -> Option<Vec<Certificate>>;
    /// Every request leaves through here.
    fn send(&self, request: RequestBuilder) -> LocalBoxFuture<'_, Result<Response, SendError>>;
    /// Runs a program with no input, and collects its output. Dropping the future kills it.
    fn run(&self, program: &Path, arguments: &[&str]) -> LocalBoxFuture<'_, io::Result<Output>>;
}

#[derive(Clone, Copy, PartialEq)]
pub enum Signal {
    Interrupt,
    Terminate,
}

/// Why a request got no reply. Each variant holds the cause, in words for the log.
pub enum SendError {
    /// The request is malformed, and was not sent.
    Malformed(String),
    /// The server's certificate does not verify, so nothing was sent.
    Untrusted(String),
    /// No connection was made, so nothing was sent.
    NotConnected(String),
    /// The connection broke, so the server may or may not have acted.
    Broken(String),
}
