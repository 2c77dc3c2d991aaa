//! A stateful stand-in for GKE, Compute, IAP, Resource Manager, Kubernetes and Google's token
//! endpoints, on loopback.
//!
//! It follows Google's documents and shares no type with gke-latch. Where they are silent,
//! `Quirks` plays either answer.

mod compute;
mod container;
mod fixtures;
mod google;
mod http;
mod iap;
mod kubernetes;
mod load_balancers;
mod mask;
mod networks;
mod server;
mod tls;
mod tokens;
mod world;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use fixtures::Cluster;
pub use http::{Reply, Request};
pub use load_balancers::{Backend, Negs};
pub use mask::Mask;
pub use tls::Authority;
pub use tokens::STATIC_TOKEN;
pub use world::{Exchange, Fault, Quirks, World};

use crate::server::{Listener, Role};

#[derive(Clone)]
struct Shared(Arc<Mutex<World>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, World> {
        let mut world = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        world.catch_up();
        world
    }
}

pub struct Simulator {
    shared: Shared,
    /// `127.0.0.1:PORT`, which serves every Google API and the metadata server.
    pub address: String,
    listeners: Mutex<Vec<Listener>>,
}

impl Simulator {
    pub fn start() -> Self {
        let shared = Shared(Arc::default());
        let listener = Listener::start(shared.clone(), Role::Google, None);
        let address = listener.address.to_string();
        shared.lock().address = address.clone();
        Self { shared, address, listeners: Mutex::new(vec![listener]) }
    }

    /// The state, to set up or to check. No request is served while it is held.
    pub fn world(&self) -> MutexGuard<'_, World> {
        self.shared.lock()
    }

    /// The variables that send every request of gke-latch or gcloud here.
    pub fn environment(&self) -> Vec<(String, String)> {
        let mut variables = endpoint_overrides(&format!("http://{}", self.address));
        variables.push(("GCE_METADATA_HOST".to_owned(), self.address.clone()));
        variables
    }

    /// Serves the Google APIs over TLS as well, and returns the port.
    pub fn serve_tls(&self, authority: &Authority) -> u16 {
        self.listen(Role::Google, authority)
    }

    /// Serves the cluster's Kubernetes API with a certificate from `authority`, and returns the port.
    pub fn serve_kubernetes(&self, cluster: &Cluster, authority: &Authority) -> u16 {
        self.listen(Role::Kubernetes(cluster.clone()), authority)
    }

    /// Makes the cluster's IP endpoint answer.
    pub fn open_control_plane(&self, cluster: &Cluster) {
        let authority = Authority::generate();
        let port = self.serve_kubernetes(cluster, &authority);
        self.world().set_control_plane(cluster, &format!("127.0.0.1:{port}"), &authority.pem);
    }

    fn listen(&self, role: Role, authority: &Authority) -> u16 {
        let listener = Listener::start(self.shared.clone(), role, Some(authority.server_config()));
        let port = listener.address.port();
        self.listeners.lock().unwrap_or_else(PoisonError::into_inner).push(listener);
        port
    }
}

pub fn endpoint_overrides(base: &str) -> Vec<(String, String)> {
    let paths = [
        ("COMPUTE", "compute/v1"),
        ("CONTAINER", "container"),
        ("IAP", "iap"),
        ("CLOUDRESOURCEMANAGER", "cloudresourcemanager"),
        ("IAMCREDENTIALS", "iamcredentials"),
    ];
    paths
        .map(|(api, path)| {
            (format!("CLOUDSDK_API_ENDPOINT_OVERRIDES_{api}"), format!("{base}/{path}/"))
        })
        .into()
}
