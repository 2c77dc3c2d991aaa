//! A stateful stand-in for GKE, Compute, IAP, Resource Manager, Kubernetes and Google's token
//! endpoints, on loopback or in memory.
//!
//! It follows Google's documents and shares no type with gke-latch. Where they are silent,
//! `Quirks` plays either answer.

mod app;
mod awkward;
mod certificate_manager;
mod clock;
mod compute;
mod container;
mod delays;
mod endpoint_updates;
mod errors;
mod fixtures;
mod front_ends;
mod google;
mod http;
mod iam;
mod iap;
mod in_memory;
mod kubernetes;
mod lag;
mod load_balancers;
mod mask;
mod networks;
mod objects;
mod operations;
mod quirks;
mod rate_limit;
mod runner;
mod server;
mod sign_in;
mod site;
mod teardown;
mod tls;
mod tokens;
mod world;

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

pub use app::AppState;
pub use certificate_manager::LINK_SPELLINGS;
pub use clock::Clock;
pub use compute::PARTIAL_RESULTS;
pub use delays::Delays;
pub use errors::Shape;
pub use fixtures::Cluster;
pub use front_ends::{FrontEnd, Style};
pub use google::VIOLATION_ID;
pub use http::{Reply, Request};
pub use iam::Level;
pub use in_memory::{Network, NoReply};
pub use lag::Lag;
pub use load_balancers::{Backend, Negs};
pub use mask::Mask;
pub use objects::condition;
pub use quirks::{NegSize, Quirks};
pub use rate_limit::RateLimit;
pub use runner::{Route, Runner};
pub use site::{Site, Stage, Teardown};
pub use teardown::Part;
pub use tls::Authority;
pub use tokens::{METADATA_EMAIL, STATIC_TOKEN};
pub use world::{Exchange, Fault, Server, World};

use crate::server::{Listener, Role};

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    /// Whoever changes a resource through this must call `World::may_change`, or lag hides it.
    fn lock(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        world.catch_up();
        world
    }
}

/// A cluster's three endpoints, each as `HOST:PORT`.
#[derive(Clone, Debug)]
pub struct Endpoints {
    pub dns: String,
    pub public: String,
    pub private: String,
}

/// Where an app answers.
#[derive(Clone, Debug)]
pub struct App {
    pub url: String,
    pub plain_url: String,
}

enum Transport {
    Sockets(Mutex<Vec<Listener>>),
    Memory(Network),
}

pub struct Simulator {
    shared: Shared,
    /// `127.0.0.1:PORT`, which serves every Google API and the metadata server.
    pub address: String,
    transport: Transport,
    public_authority: OnceLock<Authority>,
}

impl Simulator {
    /// Serves on loopback, in real time.
    pub fn start() -> Self {
        Self::new(Shared(Arc::default()), Transport::Sockets(Mutex::default()))
    }

    /// Opens no socket. Requests come through `network`, and time is that of `clock`.
    pub fn in_memory(clock: Clock) -> Self {
        let shared = Shared(Arc::default());
        shared.lock().clock = clock;
        Self::new(shared.clone(), Transport::Memory(Network::new(shared)))
    }

    fn new(shared: Shared, transport: Transport) -> Self {
        let public_authority = OnceLock::new();
        let mut simulator = Self { shared, address: String::new(), transport, public_authority };
        simulator.address = format!("127.0.0.1:{}", simulator.listen(Role::Google, None));
        simulator.world().address = simulator.address.clone();
        simulator
    }

    /// `None`: it serves on sockets.
    pub fn network(&self) -> Option<&Network> {
        match &self.transport {
            Transport::Sockets(_) => None,
            Transport::Memory(network) => Some(network),
        }
    }

    /// The state, to set up or to check. No request is served while it is held.
    pub fn world(&self) -> MutexGuard<'_, World> {
        let mut world = self.shared.lock();
        world.may_change();
        world
    }

    /// The variables that send every request of gke-latch or gcloud here.
    pub fn environment(&self) -> Vec<(String, String)> {
        let mut variables = endpoint_overrides(&format!("http://{}", self.address));
        variables.push(("GCE_METADATA_HOST".to_owned(), self.address.clone()));
        let lookup = format!("http://{}/address", self.address);
        variables.push(("LATCH_ADDRESS_URL".to_owned(), lookup));
        variables
    }

    /// Serves the Google APIs over TLS as well, and returns the port.
    pub fn serve_tls(&self, authority: &Authority) -> u16 {
        self.listen(Role::Google, Some(authority))
    }

    /// Serves the cluster's Kubernetes API with a certificate from `authority`. Returns the port.
    pub fn serve_kubernetes(&self, cluster: &Cluster, authority: &Authority) -> u16 {
        self.listen(Role::Kubernetes(cluster.clone(), Server::Kubernetes), Some(authority))
    }

    /// Makes the cluster's IP endpoint answer.
    pub fn open_control_plane(&self, cluster: &Cluster) {
        let authority = Authority::generate();
        let port = self.serve_kubernetes(cluster, &authority);
        self.world().set_control_plane(cluster, &format!("127.0.0.1:{port}"), &authority.pem);
    }

    /// Stands for the public roots. It signs for DNS endpoints and apps.
    pub fn public_authority(&self) -> &Authority {
        self.public_authority.get_or_init(Authority::generate)
    }

    /// Gives the cluster three endpoints, which follow its settings and `World::runner`.
    pub fn serve_endpoints(&self, cluster: &Cluster) -> Endpoints {
        let own = Authority::generate();
        let serve = |host: &str, server, authority| {
            let port = self.listen(Role::Kubernetes(cluster.clone(), server), Some(authority));
            format!("{host}:{port}")
        };
        let endpoints = Endpoints {
            dns: serve("localhost", Server::DnsEndpoint, self.public_authority()),
            public: serve("127.0.0.1", Server::PublicEndpoint, &own),
            private: serve("127.0.0.1", Server::PrivateEndpoint, &own),
        };
        let mut world = self.world();
        world.set_control_plane(cluster, &endpoints.public, &own.pem);
        world.set_private_endpoint(cluster, &endpoints.private);
        world.dns_config(cluster)["endpoint"] = endpoints.dns.as_str().into();
        endpoints
    }

    /// Serves the app behind a backend service, which need not exist yet.
    pub fn serve_app(&self, backend_path: &str) -> App {
        let role = |tls| Role::App { backend_path: backend_path.to_owned(), tls };
        let port = self.listen(role(true), Some(self.public_authority()));
        App {
            url: format!("https://localhost:{port}/"),
            plain_url: format!("http://127.0.0.1:{}/", self.listen(role(false), None)),
        }
    }

    fn listen(&self, role: Role, authority: Option<&Authority>) -> u16 {
        let listeners = match &self.transport {
            Transport::Sockets(listeners) => listeners,
            Transport::Memory(network) => return network.listen(role),
        };
        let tls = authority.map(Authority::server_config);
        let listener = Listener::start(self.shared.clone(), role, tls);
        let port = listener.address.port();
        listeners.lock().unwrap_or_else(PoisonError::into_inner).push(listener);
        port
    }
}

pub fn endpoint_overrides(base: &str) -> Vec<(String, String)> {
    let paths = [
        ("COMPUTE", "compute/v1"),
        ("CERTIFICATEMANAGER", "certificatemanager"),
        ("CONTAINER", "container"),
        ("IAP", "iap"),
        ("IAM", "iam"),
        ("CLOUDRESOURCEMANAGER", "cloudresourcemanager"),
        ("IAMCREDENTIALS", "iamcredentials"),
    ];
    paths
        .map(|(api, path)| {
            (format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}"), format!("{base}/{path}/"))
        })
        .into()
}
