//! Runs the whole program inside the test, on a paused clock that jumps to the next timer.

use std::cell::Cell;
use std::ffi::OsString;
use std::io::{self, Cursor, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use gke_latch::host::{Host, SendError, Signal};
use jiff::Timestamp;
use reqwest::{Certificate, RequestBuilder, Response};
use simulator::{Clock, Network, NoReply, Request};
use tokio::runtime::Runtime;
use tokio::sync::Notify;
use tokio::task::{JoinHandle, LocalSet};

/// How long the program waits for a connection that meets silence.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Virtual time. It passes only while a test waits for something.
pub struct Timeline {
    // Declared first, so that the tasks are dropped before their runtime.
    tasks: LocalSet,
    runtime: Runtime,
    pub clock: Clock,
}

impl Timeline {
    pub fn starting_at(wall: Timestamp) -> Self {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).build().unwrap();
        Self { tasks: LocalSet::new(), clock: Clock::of_runtime(runtime.handle(), wall), runtime }
    }

    pub fn run_until<T>(&self, future: impl Future<Output = T>) -> T {
        self.tasks.block_on(&self.runtime, future)
    }

    pub fn start(&self, host: TestHost) -> JoinHandle<u8> {
        self.tasks.spawn_local(gke_latch::run(Rc::new(host)))
    }
}

/// What the program has written to stdout or stderr.
#[derive(Clone, Default)]
pub struct Stream {
    bytes: Arc<Mutex<Vec<u8>>>,
    pub has_grown: Arc<Notify>,
}

impl Stream {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_grown.notify_one();
        self.bytes.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Signals on their way to the program.
#[derive(Default)]
pub struct Signals {
    first: Cell<Option<Signal>>,
    has_come: Notify,
}

impl Signals {
    pub fn send(&self, signal: Signal) {
        self.first.set(self.first.get().or(Some(signal)));
        self.has_come.notify_one();
    }

    async fn first(self: Rc<Self>) -> Signal {
        self.has_come.notified().await;
        self.first.get().unwrap()
    }
}

pub struct TestHost {
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub directory: PathBuf,
    pub stdin: String,
    pub stdout: Stream,
    pub stderr: Stream,
    pub terminal_width: Option<usize>,
    pub signals: Rc<Signals>,
    pub clock: Clock,
    pub network: Network,
}

impl Host for TestHost {
    fn arguments(&self) -> Vec<OsString> {
        self.arguments.clone()
    }

    fn variables(&self) -> Vec<(OsString, OsString)> {
        self.variables.clone()
    }

    fn directory(&self) -> PathBuf {
        self.directory.clone()
    }

    fn stdin(&self) -> Box<dyn Read> {
        Box::new(Cursor::new(self.stdin.clone()))
    }

    fn stdout(&self) -> Box<dyn Write> {
        Box::new(self.stdout.clone())
    }

    fn stderr(&self) -> Box<dyn Write + Send> {
        Box::new(self.stderr.clone())
    }

    fn stdout_width(&self) -> Option<usize> {
        self.terminal_width
    }

    fn stderr_width(&self) -> Option<usize> {
        self.terminal_width
    }

    fn catch_signals(&self) -> io::Result<LocalBoxFuture<'static, Signal>> {
        Ok(self.signals.clone().first().boxed_local())
    }

    fn now(&self) -> Timestamp {
        self.clock.wall()
    }

    /// No TLS is spoken here. One small root spares each client the parsing of the system's bundle.
    fn own_roots(&self) -> Option<Vec<Certificate>> {
        thread_local! {
            static ROOT: Certificate =
                Certificate::from_pem(simulator::Authority::generate().pem.as_bytes()).unwrap();
        }
        Some(vec![ROOT.with(Clone::clone)])
    }

    fn send(&self, request: RequestBuilder) -> LocalBoxFuture<'_, Result<Response, SendError>> {
        async { self.exchange(request.build()?).await }.boxed_local()
    }

    /// The program is real, and takes no virtual time.
    fn run(&self, program: &Path, arguments: &[&str]) -> LocalBoxFuture<'_, io::Result<Output>> {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(self.variables.clone());
        std::future::ready(command.current_dir(&self.directory).output()).boxed_local()
    }
}

impl TestHost {
    async fn exchange(&self, request: reqwest::Request) -> Result<Response, SendError> {
        let host = request.url().host_str().unwrap_or_default();
        let is_loopback = ["127.0.0.1", "localhost"].contains(&host);
        let uses_tls = request.url().scheme() == "https";
        let result = match request.url().port().filter(|_| is_loopback) {
            Some(port) if uses_tls && self.network.is_plain(port) => Err(NoReply::HangUp),
            Some(port) => self.network.exchange(port, as_received(&request)).await,
            None => Err(NoReply::Refused),
        };
        let cannot_connect = |cause| format!("cannot connect to {host}: {cause}");
        match result {
            Ok(reply) => {
                let mut response = http::Response::builder().status(reply.status);
                for (name, value) in &reply.headers {
                    response = response.header(name, value);
                }
                Ok(response.body(reply.body).unwrap().into())
            }
            Err(NoReply::Refused) => {
                Err(SendError::NotConnected(cannot_connect("Connection refused")))
            }
            Err(NoReply::Silence) => {
                tokio::time::sleep(CONNECT_TIMEOUT).await;
                Err(SendError::NotConnected(cannot_connect("operation timed out")))
            }
            Err(NoReply::HangUp) if uses_tls => {
                Err(SendError::NotConnected(format!("{host} hung up during the handshake")))
            }
            Err(NoReply::HangUp | NoReply::Broken) => {
                Err(SendError::Broken("the connection broke: it was closed".to_owned()))
            }
        }
    }
}

/// The request as a server would read it, with the headers that the HTTP library adds.
fn as_received(request: &reqwest::Request) -> Request {
    let body = request.body().and_then(|body| body.as_bytes());
    let mut received = Request {
        method: request.method().to_string(),
        path: request.url().path().to_owned(),
        query: request.url().query_pairs().into_owned().collect(),
        body: String::from_utf8_lossy(body.unwrap_or_default()).into_owned(),
        ..Request::default()
    };
    for (name, value) in request.headers() {
        received.headers.insert(name.to_string(), String::from_utf8_lossy(value.as_bytes()).into());
    }
    received.headers.insert("host".to_owned(), request.url().authority().to_owned());
    if let Some(body) = body {
        received.headers.insert("content-length".to_owned(), body.len().to_string());
    }
    received
}
