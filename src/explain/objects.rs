//! Reads the Kubernetes objects that could explain a wait, and passes them to `causes`. The reads
//! run in the background, and their errors never fail a run.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tracing::info;

use super::causes::{self, Objects, Question};
use crate::google::api::cluster::Cluster;
use crate::google::api::kubernetes::{
    BACKEND_CONFIG, BACKEND_POLICY, EVENT, GATEWAY, HTTP_ROUTE, INGRESS, Object, Resource, SERVICE,
};
use crate::google::error::{Class, Result};
use crate::inventory::judge::Inventory;
use crate::inventory::kubernetes;
use crate::inventory::owners::Home;
use crate::inventory::reader::{Reader, Sort};
use crate::inventory::search::{Discovery, Search};
use crate::round::background::Background;
use crate::values::names::ObjectName;
use crate::values::text::list;

/// The objects are read again after this many of the usual pauses.
const REFRESH_PAUSES: u32 = 3;
/// At most this many objects of each kind are examined.
const MAX_OBJECTS: usize = 5;

/// The permissions that explanations need, beyond those for finding a Service through Kubernetes.
pub fn permissions() -> Vec<String> {
    let listed = [INGRESS, HTTP_ROUTE, BACKEND_CONFIG, BACKEND_POLICY, EVENT];
    let listed = listed.iter().map(|resource| resource.permission("list"));
    listed.chain([GATEWAY.permission("get")]).collect()
}

/// The causes of a wait for the search's Service, according to the cluster's own objects.
pub async fn explain(
    reader: &Reader,
    search: &Search,
    wants_iap: bool,
    job: &Background<Rc<Objects>>,
) -> Vec<String> {
    let Some(service) = search.service.as_ref().filter(|_| reader.place.cluster.is_some()) else {
        return Vec::new();
    };
    let question = &Question { service, port: search.port.as_ref(), wants_iap };
    let Ok(cluster) = reader.cluster().await else { return Vec::new() };
    let mut causes = Vec::from_iter(causes::add_on(&cluster, question));
    if search.discovery == Discovery::Compute {
        return causes;
    }
    let (key, service) = (format!("{} {service}", cluster.identity()), service.clone());
    let read = async move |reader: Reader| {
        reader.connect(&cluster).await?;
        let reader = ObjectReader { reader, cluster: &cluster, denied: BTreeSet::new() };
        Ok(Rc::new(reader.read(&service).await))
    };
    match to_explain(reader).in_background(job, &key, max_age(reader), read).await {
        Some(Ok(objects)) => {
            causes.extend(causes::causes(&objects, question));
            if !objects.denied.is_empty() {
                causes.push(format!("{} would tell more", list(&objects.denied)));
            }
        }
        Some(Err(_)) => {
            let known = &mut reader.cloud.known.borrow_mut();
            let was_said = std::mem::replace(&mut known.said_kubernetes_is_out_of_reach, true);
            if !was_said {
                info!("the Kubernetes API is out of reach, so waits are explained without it");
            }
        }
        None => {}
    }
    causes
}

/// Names a Service that still exists, which is the usual reason why a teardown does not end.
pub async fn still_exists(
    reader: &Reader,
    inventory: &Inventory<'_>,
    job: &Background<bool>,
) -> Option<String> {
    let Home::Present(cluster) = &inventory.evidence.home else { return None };
    if inventory.search.discovery == Discovery::Compute {
        return None;
    }
    let services =
        inventory.ours().chain(inventory.unproven()).filter_map(|it| it.candidate.service.as_ref());
    // GKE's own default backend is always there.
    let service =
        services.filter(|service| *service != "kube-system/default-http-backend").min()?;
    let name: ObjectName = service.parse().ok()?;
    let (key, cluster) = (format!("{} {name}", cluster.identity()), cluster.clone());
    let read = async move |reader: Reader| {
        Ok(kubernetes::object(&reader, &cluster, &SERVICE, &name).await?.is_some())
    };
    let exists = to_explain(reader).in_background(job, &key, max_age(reader), read).await?.ok()?;
    exists.then(|| format!("Service {service} still exists"))
}

/// The reader for explanations. In a run that waits, even its first read keeps to the request
/// budget, because thousands of targets may want an explanation at once.
pub fn to_explain(reader: &Reader) -> Reader {
    reader.waiting(reader.cloud.waits)
}

fn max_age(reader: &Reader) -> Duration {
    reader.api().http.timing.usual_pause() * REFRESH_PAUSES
}

struct ObjectReader<'a> {
    reader: Reader,
    cluster: &'a Cluster,
    denied: BTreeSet<String>,
}

impl ObjectReader<'_> {
    async fn read(mut self, name: &ObjectName) -> Objects {
        let namespace = name.parts().0;
        let mut objects = Objects { read_at: self.cluster.read_at, ..Objects::default() };
        match self.get(&SERVICE, name).await {
            Ok(Some(service)) => objects.service = Some(service),
            Ok(None) => objects.lacks_service = true,
            Err(_) => {}
        }
        objects.ingresses = self.naming(&INGRESS, name, causes::ingress_names).await;
        objects.routes = self.naming(&HTTP_ROUTE, name, causes::route_names).await;
        if objects.ingresses.as_ref().is_some_and(|found| !found.is_empty()) {
            objects.backend_configs =
                self.list(|reads| &reads.objects, &BACKEND_CONFIG, namespace, None).await;
        }
        if objects.routes.as_ref().is_some_and(|found| !found.is_empty()) {
            objects.policies = self.naming(&BACKEND_POLICY, name, causes::policy_names).await;
        }
        let parents: BTreeSet<_> =
            objects.routes.iter().flatten().flat_map(causes::parents).collect();
        for parent in parents.iter().take(MAX_OBJECTS) {
            match self.get(&GATEWAY, parent).await {
                Ok(Some(gateway)) => objects.gateways.push(gateway),
                Ok(None) => objects.absent_gateways.push(parent.to_string()),
                Err(_) => {}
            }
        }

        let mut subjects: Vec<(&Resource, &Object)> = Vec::new();
        subjects.extend(objects.service.iter().map(|object| (&SERVICE, object)));
        subjects.extend(objects.ingresses.iter().flatten().map(|object| (&INGRESS, object)));
        subjects.extend(objects.gateways.iter().map(|object| (&GATEWAY, object)));
        let mut events = Vec::new();
        for (resource, object) in subjects {
            // Events are listed by kind, not by object, so that a namespace's targets share one
            // request.
            let selector = format!("involvedObject.kind={}", resource.kind);
            let namespace = &object.metadata.namespace;
            let all: Option<Rc<Vec<Value>>> =
                self.list(|reads| &reads.events, &EVENT, namespace, Some(&selector)).await;
            let is_about_it =
                |event: &&Value| event["involvedObject"]["uid"] == *object.metadata.uid;
            let found =
                all.iter().flat_map(|all| all.iter()).filter(is_about_it).cloned().collect();
            events.push((format!("{} {}", resource.kind, object.full_name()), found));
        }
        Objects { events, denied: self.denied, ..objects }
    }

    async fn get(&mut self, resource: &Resource, name: &ObjectName) -> Result<Option<Object>> {
        let read = kubernetes::object(&self.reader, self.cluster, resource, name).await;
        self.note_denial(&read, resource, "get");
        Ok(read?.as_ref().clone())
    }

    /// The objects in the Service's namespace that refer to it.
    async fn naming(
        &mut self,
        resource: &Resource,
        service: &ObjectName,
        names: fn(&Object, &str) -> bool,
    ) -> Option<Vec<Object>> {
        let (namespace, name) = service.parts();
        let all = self.list(|reads| &reads.objects, resource, namespace, None).await?;
        Some(all.iter().filter(|object| names(object, name)).take(MAX_OBJECTS).cloned().collect())
    }

    async fn list<T: DeserializeOwned + 'static>(
        &mut self,
        sort: Sort<Vec<T>>,
        resource: &Resource,
        namespace: &str,
        selector: Option<&str>,
    ) -> Option<Rc<Vec<T>>> {
        let Self { reader, cluster, .. } = self;
        let key = format!("{} {} {namespace} {selector:?}", cluster.identity(), resource.kind);
        let read = async {
            let plane = reader.connect(cluster).await?;
            reader.api().objects(&plane, resource, namespace, selector).await
        };
        let read = reader.shared(sort, &key, read).await;
        self.note_denial(&read, resource, "list");
        read.ok()
    }

    fn note_denial<T>(&mut self, read: &Result<T>, resource: &Resource, verb: &str) {
        if read.as_ref().is_err_and(|error| error.class == Class::Denied) {
            self.denied.insert(resource.permission(verb));
        }
    }
}
