//! The same servers as on loopback, reached by a function call on tokio's clock. There is no TLS
//! here, so every certificate is trusted.

use std::future::pending;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::Notify;

use crate::server::{Refusal, Role};
use crate::{Fault, Reply, Request, Shared};

/// Servers get this port and the following ones, so that a seed gives the same addresses each time.
const FIRST_PORT: u16 = 40_000;
/// Every exchange takes at least this long, so that no two in a row happen at one instant.
const SHORTEST_EXCHANGE: Duration = Duration::from_millis(1);

#[derive(Clone)]
pub struct Network {
    shared: Shared,
    servers: Arc<Mutex<Vec<Role>>>,
    has_served: Arc<Notify>,
}

pub enum NoReply {
    /// Nothing listens on that port.
    Refused,
    /// A firewall drops the packets, so the client's connection times out.
    Silence,
    /// The server hangs up before the request is sent.
    HangUp,
    /// The connection breaks after the request is sent.
    Broken,
}

impl Network {
    pub(crate) fn new(shared: Shared) -> Self {
        Self { shared, servers: Arc::default(), has_served: Arc::default() }
    }

    /// Waits until a server has next dealt with a request, whether or not it answered.
    pub async fn next_exchange(&self) {
        self.has_served.notified().await;
    }

    pub(crate) fn listen(&self, role: Role) -> u16 {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        servers.push(role);
        FIRST_PORT + servers.len() as u16 - 1
    }

    /// The first server is Google's APIs over plain http, which hangs up on a TLS handshake.
    pub fn is_plain(&self, port: u16) -> bool {
        port == FIRST_PORT
    }

    fn server_at(&self, port: u16) -> Option<Role> {
        let servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        servers.get(usize::from(port.checked_sub(FIRST_PORT)?)).cloned()
    }

    /// Sends a request to a loopback port. It needs a `LocalSet`, since the server goes on with a
    /// request even if its client has given up or been killed.
    pub async fn exchange(&self, port: u16, request: Request) -> Result<Reply, NoReply> {
        let role = self.server_at(port).ok_or(NoReply::Refused)?;
        let refusal = role.refusal(&mut self.shared.lock());
        match refusal {
            Some(Refusal::HangUp) => return Err(NoReply::HangUp),
            Some(Refusal::Silence) => return Err(NoReply::Silence),
            None => {}
        }
        let serving = tokio::task::spawn_local(serve(self.shared.clone(), role, request));
        let served = serving.await;
        self.has_served.notify_waiters();
        match served.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())) {
            (Some(Fault::LoseReply | Fault::CutBody), _) => Err(NoReply::Broken),
            (Some(Fault::StallReply), _) | (_, None) => pending().await,
            (_, Some(reply)) => Ok(reply),
        }
    }
}

async fn serve(shared: Shared, role: Role, request: Request) -> (Option<Fault>, Option<Reply>) {
    let (entry, fault, latency) = shared.lock().arrive(role.server(), &request);
    tokio::time::sleep(latency.max(SHORTEST_EXCHANGE)).await;
    let reply = match &fault {
        Some(Fault::Reply(reply)) => Some(reply.clone()),
        Some(Fault::Stall) => None,
        _ => Some(role.answer(&shared, &request).await),
    };
    let date = shared.lock().depart(entry, reply.as_ref());
    (fault, reply.map(|reply| reply.with_header("date", &date)))
}
