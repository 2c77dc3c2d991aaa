//! A kube-apiserver and its etcd, on loopback. No controller runs: the checks play their part.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Child;

use reqwest::{Certificate, Client, Method};
use serde_json::{Value, json};
use simulator::{Authority, Cluster, STATIC_TOKEN};

use crate::support::*;
use crate::tools::*;

/// The subject of the documented RoleBindings.
const USER: &str = "gke-latch@shop.iam.gserviceaccount.com";

/// Each kind's API version and plural.
const KINDS: [(&str, &str, &str); 14] = [
    ("Namespace", "v1", "namespaces"),
    ("Service", "v1", "services"),
    ("ServiceAccount", "v1", "serviceaccounts"),
    ("Pod", "v1", "pods"),
    ("Job", "batch/v1", "jobs"),
    ("Event", "v1", "events"),
    ("Ingress", "networking.k8s.io/v1", "ingresses"),
    ("Role", "rbac.authorization.k8s.io/v1", "roles"),
    ("RoleBinding", "rbac.authorization.k8s.io/v1", "rolebindings"),
    ("CustomResourceDefinition", "apiextensions.k8s.io/v1", "customresourcedefinitions"),
    ("BackendConfig", "cloud.google.com/v1", "backendconfigs"),
    ("GCPBackendPolicy", "networking.gke.io/v1", "gcpbackendpolicies"),
    ("Gateway", "gateway.networking.k8s.io/v1", "gateways"),
    ("HTTPRoute", "gateway.networking.k8s.io/v1", "httproutes"),
];

fn version_and_plural(kind: &str) -> (&'static str, &'static str) {
    let (_, version, plural) = KINDS.into_iter().find(|known| known.0 == kind).unwrap();
    (version, plural)
}

/// An object as `kubectl` would send it. `name` is `namespace/name`, or a bare name.
pub fn object(kind: &str, name: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = version_and_plural(kind).0.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = name.rsplit('/').next().into();
    if let Some((namespace, _)) = name.split_once('/') {
        fields["metadata"]["namespace"] = namespace.into();
    }
    fields
}

/// A ClusterIP Service with port 80, named `http`.
pub fn service(name: &str) -> Value {
    object("Service", name, json!({"spec": {"ports": [{"name": "http", "port": 80}]}}))
}

/// The objects of one of the repository's manifests.
pub fn manifest(path: &str) -> Vec<Value> {
    read(path).split("---\n").map(|text| serde_saphyr::from_str(text).unwrap()).collect()
}

fn collection(object: &Value) -> String {
    let (version, plural) = version_and_plural(object["kind"].as_str().unwrap());
    let root = if version == "v1" { "api" } else { "apis" };
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{root}/{version}/namespaces/{namespace}/{plural}"),
        None => format!("{root}/{version}/{plural}"),
    }
}

fn path(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap())
}

pub struct Kubernetes {
    pub address: String,
    pub authority: Authority,
    folder: PathBuf,
    /// etcd's two, and the API's.
    ports: [u16; 3],
    processes: Vec<Child>,
    client: Client,
}

impl Kubernetes {
    /// It has an address and a certificate, but nothing listens yet.
    pub fn prepare(scene: &Scene) -> Self {
        #[expect(deprecated, reason = "ring is the provider that the binary is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // An install can take minutes, which no run that waits for the server has.
        Self::programs();
        let ports = [(); 3]
            .map(|()| TcpListener::bind("127.0.0.1:0").unwrap())
            .map(|socket| socket.local_addr().unwrap().port());
        let authority = Authority::generate();
        scene.write("server.pem", &authority.server_pem);
        scene.write("key.pem", &authority.server_key_pem);
        let tokens = format!("admin,admin,1,system:masters\n{STATIC_TOKEN},{USER},2\n");
        scene.write("tokens.csv", tokens);
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "users": [USER]}],
        });
        scene.write("audit.json", policy.to_string());
        let client = Client::builder()
            .no_proxy()
            .pool_max_idle_per_host(0)
            .tls_certs_only(Certificate::from_pem_bundle(authority.pem.as_bytes()).unwrap())
            .build()
            .unwrap();
        let address = format!("127.0.0.1:{}", ports[2]);
        Self { address, authority, folder: scene.path(""), ports, processes: Vec::new(), client }
    }

    /// Starts it, and adds the scene's cluster with it as the control plane, and with its UID.
    pub fn start_for(scene: &mut Scene) -> Self {
        let mut kubernetes = Self::prepare(scene);
        kubernetes.start();
        let system = kubernetes.get(&object("Namespace", "kube-system", json!({})));
        let uid = system["metadata"]["uid"].as_str().unwrap().to_owned();
        scene.prod = Cluster { uid, ..scene.prod.clone() };
        scene.world().add_cluster(&scene.prod);
        let (address, pem) = (&kubernetes.address, &kubernetes.authority.pem);
        scene.world().set_control_plane(&scene.prod, address, pem);
        kubernetes.create(&object("Namespace", "shop", json!({})));
        kubernetes
    }

    fn programs() -> PathBuf {
        conda("kubernetes", "kubernetes-server=1.34 etcd").join("bin")
    }

    pub fn start(&mut self) {
        let [client, peer, api] = self.ports;
        let [client, peer] = [client, peer].map(|port| format!("http://127.0.0.1:{port}"));
        let etcd = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {client} \
             --advertise-client-urls {client} --listen-peer-urls {peer} \
             --initial-advertise-peer-urls {peer} --initial-cluster default={peer}"
        );
        let server = format!(
            "--etcd-servers {client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 \
             --secure-port {api} --endpoint-reconciler-type none \
             --tls-cert-file server.pem --tls-private-key-file key.pem \
             --token-auth-file tokens.csv --authorization-mode RBAC \
             --service-account-key-file server.pem --service-account-signing-key-file key.pem \
             --service-account-issuer https://localhost --service-cluster-ip-range 10.96.0.0/24 \
             --audit-policy-file audit.json --audit-log-path audit.log"
        );
        for (name, words) in [("etcd", etcd), ("kube-apiserver", server)] {
            let process = command(Self::programs().join(name), &words)
                .env_clear()
                .current_dir(&self.folder)
                .stderr(File::create(tools(&format!("{name}.log"))).unwrap())
                .spawn();
            self.processes.push(process.unwrap());
        }
        eventually("a ready kube-apiserver (see .tools/*.log)", || {
            self.serves("readyz") && self.serves("api/v1/namespaces/kube-system")
        });
    }

    fn serves(&self, path: &str) -> bool {
        let is_served = self.call(Method::GET, path, &Value::Null).is_ok();
        if !is_served {
            // Each try is a TLS handshake, which a starting server has no time for.
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        is_served
    }

    fn call(&self, method: Method, path: &str, body: &Value) -> Result<Value, String> {
        let format = if method == Method::PATCH { "merge-patch+json" } else { "json" };
        let url = format!("https://{}/{path}", self.address);
        let mut request = self.client.request(method, url).bearer_auth("admin");
        if !body.is_null() {
            request = request.header("content-type", format!("application/{format}"));
            request = request.body(body.to_string());
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let reply = request.send().await.map_err(|error| error.to_string())?;
            let (status, text) = (reply.status(), reply.text().await.unwrap_or_default());
            if !status.is_success() {
                return Err(format!("{path}: {text}"));
            }
            Ok(serde_json::from_str(&text).unwrap_or_default())
        })
    }

    fn get(&self, object: &Value) -> Value {
        self.call(Method::GET, &path(object), &Value::Null).unwrap()
    }

    /// Returns it as stored, with its UID. A field that the server does not know is refused.
    pub fn create(&self, object: &Value) -> Value {
        let path = format!("{}?fieldValidation=Strict", collection(object));
        self.call(Method::POST, &path, object).unwrap()
    }

    pub fn create_all(&self, objects: &[Value]) {
        for object in objects {
            self.create(object);
        }
    }

    pub fn patch(&self, object: &Value, patch: Value) {
        self.call(Method::PATCH, &path(object), &patch).unwrap();
    }

    pub fn annotate(&self, object: &Value, name: &str, value: &str) {
        self.patch(object, json!({"metadata": {"annotations": {name: value}}}));
    }

    pub fn set_status(&self, object: &Value, status: Value) {
        let path = format!("{}/status", path(object));
        self.call(Method::PATCH, &path, &json!({"status": status})).unwrap();
    }

    pub fn delete(&self, object: &Value) {
        self.call(Method::DELETE, &path(object), &Value::Null).unwrap();
    }

    /// Records a warning through `events.k8s.io`, as newer controllers do.
    pub fn create_new_style_event(&self, namespace: &str, event: &Value) {
        let path = format!("apis/events.k8s.io/v1/namespaces/{namespace}/events");
        self.call(Method::POST, &path, event).unwrap();
    }

    /// Defines a kind that takes any fields, and has a status of its own.
    pub fn define(&self, kind: &str) {
        let (version, plural) = version_and_plural(kind);
        let (group, short_version) = version.split_once('/').unwrap();
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let definition = json!({
            // The server wants this of any group that ends in k8s.io.
            "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
            "spec": {
                "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{
                    "name": short_version, "served": true, "storage": true,
                    "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
                }],
            },
        });
        self.create(&object("CustomResourceDefinition", &format!("{plural}.{group}"), definition));
        eventually(plural, || self.serves(&format!("apis/{version}/{plural}")));
    }

    /// The server's own record of gke-latch's requests.
    pub fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.join("audit.log")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Drop for Kubernetes {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill();
            let _ = process.wait();
        }
    }
}
