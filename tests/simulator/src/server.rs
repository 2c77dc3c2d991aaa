//! HTTP/1.1 on loopback, a thread a connection. It is written out so that it can misbehave.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use flate2::Compression;
use flate2::write::GzEncoder;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use crate::{Cluster, Fault, Reply, Request, Server, Shared, World, app, google, kubernetes};

#[derive(Clone)]
pub enum Role {
    Google,
    Kubernetes(Cluster, Server),
    App { backend_path: String, tls: bool },
}

pub enum Refusal {
    HangUp,
    Silence,
}

impl Role {
    pub fn server(&self) -> Server {
        match self {
            Self::Google => Server::Google,
            Self::Kubernetes(_, server) => *server,
            Self::App { .. } => Server::App,
        }
    }

    /// What happens to a connection that does not get as far as HTTP.
    pub fn refusal(&self, world: &mut World) -> Option<Refusal> {
        let refusal = match self {
            Self::Kubernetes(cluster, ip @ (Server::PublicEndpoint | Server::PrivateEndpoint))
                if !world.reaches(cluster, *ip) =>
            {
                if world.quirks.firewall_hangs_up {
                    Refusal::HangUp
                } else {
                    Refusal::Silence
                }
            }
            Self::App { backend_path, tls } if !world.app_accepts(backend_path, *tls) => {
                Refusal::HangUp
            }
            _ => return None,
        };
        world.turned_away.push(self.server());
        Some(refusal)
    }

    pub async fn answer(&self, shared: &Shared, request: &Request) -> Reply {
        match self {
            Self::Google => google::answer(shared, request).await,
            Self::Kubernetes(cluster, server) => {
                let mut world = shared.lock();
                let is_open = world.clusters.get(&cluster.path()).is_some_and(|resource| {
                    let dns = &resource["controlPlaneEndpointsConfig"]["dnsEndpointConfig"];
                    dns["allowExternalTraffic"] == true && resource["status"] != "PROVISIONING"
                });
                if *server == Server::DnsEndpoint && !is_open {
                    return kubernetes::front_end_refusal();
                }
                kubernetes::answer(&mut world, cluster, request)
            }
            Self::App { backend_path, tls } => {
                app::answer(&mut shared.lock(), backend_path, *tls, request)
            }
        }
    }
}

impl Refusal {
    fn carry_out(self, mut stream: impl Read) -> io::Result<()> {
        match self {
            Self::HangUp => Ok(()),
            Self::Silence => io::copy(&mut stream, &mut io::sink()).map(drop),
        }
    }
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
                    let refusal = role.refusal(&mut shared.lock());
                    if let Some(refusal) = refusal {
                        return refusal.carry_out(stream);
                    }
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
        // A way in can close while a connection is kept alive.
        let refusal = role.refusal(&mut shared.lock());
        if let Some(refusal) = refusal {
            return refusal.carry_out(stream);
        }
        let (entry, fault, latency) = shared.lock().arrive(role.server(), &request);
        thread::sleep(latency);
        let reply = match &fault {
            Some(Fault::Reply(reply)) => Some(reply.clone()),
            Some(Fault::Stall) => None,
            _ => Some(futures_executor::block_on(role.answer(shared, &request))),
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
    let mut head = format!("HTTP/1.1 {} \r\ndate: {date}\r\n", reply.status);
    for (name, value) in &reply.headers {
        head += &format!("{name}: {value}\r\n");
    }
    if !reply.headers.iter().any(|(name, _)| name == "content-type") {
        head += match body.first() {
            Some(b'{' | b'[') => "content-type: application/json\r\n",
            Some(b'<') => "content-type: text/html\r\n",
            _ => "content-type: text/plain\r\n",
        };
    }
    if request.header("accept-encoding").contains("gzip")
        && request.header("user-agent").contains("gzip")
    {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(&body)?;
        body = encoder.finish()?;
        head += "content-encoding: gzip\r\n";
    }
    head += &format!("content-length: {}\r\n\r\n", body.len());
    if request.method == "HEAD" {
        body.clear();
    }
    Ok([head.into_bytes(), body].concat())
}
