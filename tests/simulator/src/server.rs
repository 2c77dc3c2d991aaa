//! HTTP/1.1 on loopback, a thread a connection. It is written out so that it can misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::{Cluster, Fault, Reply, Request, Shared, google, kubernetes};

#[derive(Clone)]
pub enum Role {
    Google,
    Kubernetes(Cluster),
}

pub struct Listener {
    pub address: SocketAddr,
    closed: Arc<AtomicBool>,
}

impl Listener {
    pub fn start(shared: Shared, role: Role, tls: Option<Arc<ServerConfig>>) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let listener =
            Self { address: socket.local_addr().expect("a bound socket"), closed: Arc::default() };
        let closed = listener.closed.clone();
        thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !closed.load(Ordering::SeqCst))
            {
                let (shared, role, tls) = (shared.clone(), role.clone(), tls.clone());
                thread::spawn(move || {
                    stream.set_nodelay(true)?;
                    match tls {
                        Some(config) => serve(
                            StreamOwned::new(
                                ServerConnection::new(config).map_err(io::Error::other)?,
                                stream,
                            ),
                            &shared,
                            &role,
                        ),
                        None => serve(stream, &shared, &role),
                    }
                });
            }
        });
        listener
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Wakes the thread that is accepting.
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(stream: impl Read + Write, shared: &Shared, role: &Role) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = read_request(&mut stream)? {
        let (entry, fault, latency) = shared.lock().arrive(&request);
        thread::sleep(latency);
        let reply = match (&fault, role) {
            (Some(Fault::Reply(reply)), _) => Some(reply.clone()),
            (Some(Fault::Stall), _) => None,
            (_, Role::Google) => Some(google::answer(shared, &request)),
            (_, Role::Kubernetes(cluster)) => {
                Some(kubernetes::answer(&mut shared.lock(), cluster, &request))
            }
        };
        let date = shared.lock().depart(entry, reply.as_ref());
        let bytes =
            reply.map(|reply| encode(&request, &reply, &date)).transpose()?.unwrap_or_default();
        match fault {
            Some(Fault::LoseReply) => return Ok(()),
            Some(Fault::CutBody) => return stream.get_mut().write_all(&bytes[..bytes.len() - 2]),
            // Holds the connection until the client gives up.
            Some(Fault::Stall | Fault::StallReply) => return stream.read(&mut [0]).map(drop),
            _ => stream.get_mut().write_all(&bytes).and_then(|()| stream.get_mut().flush())?,
        }
    }
    Ok(())
}

fn read_request(stream: &mut impl BufRead) -> io::Result<Option<Request>> {
    // Anything else, such as a TLS handshake on the plain port, is hung up on.
    if !stream.fill_buf()?.first().is_some_and(u8::is_ascii_uppercase) {
        return Ok(None);
    }
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if stream.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: path.to_owned(),
        query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
        headers: parsed
            .headers
            .iter()
            .map(|header| {
                (header.name.to_lowercase(), String::from_utf8_lossy(header.value).into())
            })
            .collect(),
        body: String::new(),
    };
    let mut body = vec![0; request.header("content-length").parse().unwrap_or(0)];
    stream.read_exact(&mut body)?;
    request.body = String::from_utf8_lossy(&body).into();
    Ok(Some(request))
}

fn encode(request: &Request, reply: &Reply, date: &str) -> io::Result<Vec<u8>> {
    let mut body = reply.body.clone().into_bytes();
    let mut head =
        format!("HTTP/1.1 {} \r\ndate: {date}\r\ncontent-type: application/json\r\n", reply.status);
    if request.header("accept-encoding").contains("gzip")
        && request.header("user-agent").contains("gzip")
    {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        body = encoder.finish()?;
        head += "content-encoding: gzip\r\n";
    }
    Ok([format!("{head}content-length: {}\r\n\r\n", body.len()).into_bytes(), body].concat())
}
