//! A stand-in for the APIs that the Google provider calls for the examples: IAM, Resource Manager,
//! Storage, Compute, GKE and Cloud Run. Its Cloud Run runs the real binary against the simulator.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use crate::server::{Request, serve};
use crate::support::{BINARY, Scene};

/// The field that carries `run_execution_token` here. `cli.rs` says why.
const TOKEN: &str = "clientVersion";

type Answer = Result<Value, (u16, String)>;

#[derive(Default)]
pub struct State {
    /// By the path of their URL.
    pub resources: BTreeMap<String, Value>,
    /// The name of every execution so far. None can be used twice.
    pub executions: Vec<String>,
    /// Executions fail before the binary starts, as when the bucket cannot be mounted.
    pub cannot_start: bool,
    /// A failed execution does not fail its job's operation, which Google's documents leave open.
    pub hides_failures: bool,
    /// The id of each role that was deleted between 7 and 37 days ago.
    pub blocked_roles: Vec<String>,
    /// What the executions wrote, as Cloud Logging stores it.
    pub log: Vec<Value>,
    /// By the path of their resource.
    pub policies: BTreeMap<String, Value>,
    buckets: PathBuf,
    environment: Vec<(String, String)>,
}

pub struct Apis {
    state: Arc<Mutex<State>>,
    address: SocketAddr,
}

impl Apis {
    pub fn start(scene: &Scene) -> Self {
        let state = Arc::new(Mutex::new(State {
            buckets: scene.path("buckets"),
            environment: scene.simulator.environment(),
            ..State::default()
        }));
        let shared = state.clone();
        let address = serve(move |request| match shared.lock().unwrap().answer(request) {
            Ok(body) => (200, body),
            Err((code, message)) => (code, json!({"error": {"code": code, "message": message}})),
        });
        Self { state, address }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The variables that send the provider here.
    pub fn environment(&self) -> Vec<(String, String)> {
        let apis = [
            ("IAM_BETA", "iam/v1"),
            ("RESOURCE_MANAGER", "resources/v1"),
            ("STORAGE", "storage/v1"),
            ("COMPUTE", "compute/v1"),
            ("CONTAINER", "container/v1"),
            ("CLOUD_RUN_V2", "run/v2"),
        ];
        let endpoint = |(api, path)| {
            (format!("GOOGLE_{api}_CUSTOM_ENDPOINT"), format!("http://{}/{path}/", self.address))
        };
        apis.map(endpoint).into()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn not_found(path: &str) -> (u16, String) {
    (404, format!("{path} was not found"))
}

impl State {
    /// The paths of the resources in a collection, such as `jobs`.
    pub fn paths(&self, collection: &str) -> Vec<String> {
        let is_member = |path: &&String| path.rsplit('/').nth(1) == Some(collection);
        let live = self.resources.iter().filter(|(_, resource)| resource["deleted"] != true);
        live.map(|(path, _)| path).filter(is_member).cloned().collect()
    }

    /// Executes the only job as the console would, and says whether that succeeded.
    pub fn run_from_the_console(&mut self) -> bool {
        let path = self.paths("jobs").remove(0);
        self.resources.get_mut(&path).unwrap()[TOKEN] = Value::Null;
        self.execute(&self.resources[&path].clone())
    }

    fn answer(&mut self, request: &Request) -> Answer {
        let (path, body) = (request.path.as_str(), &request.body);
        let (name, verb) = path.split_once(':').unwrap_or((path, ""));
        let segments: Vec<_> = name.split('/').skip(1).collect();
        match (request.method.as_str(), &segments[..], verb) {
            (_, _, "getIamPolicy") | ("GET", [.., "iam"], _) => {
                Ok(self.policies.get(name).cloned().unwrap_or(json!({"etag": "AA=="})))
            }
            (_, _, "setIamPolicy") | ("PUT", [.., "iam"], _) => {
                let policy = body.get("policy").unwrap_or(body);
                self.policies.insert(name.to_owned(), policy.clone());
                Ok(policy.clone())
            }
            ("POST", [.., project, "serviceAccounts"], _) => {
                let email =
                    format!("{}@{project}.iam.gserviceaccount.com", text(&body["accountId"]));
                let mut account = body["serviceAccount"].clone();
                account["name"] = format!("projects/{project}/serviceAccounts/{email}").into();
                account["email"] = email.as_str().into();
                account["projectId"] = (*project).into();
                self.create(format!("{path}/{email}"), account)
            }
            ("POST", [.., project, "roles"], _) => {
                let id = text(&body["roleId"]);
                if self.blocked_roles.iter().any(|blocked| blocked == id) {
                    return Err((400, format!("The role {id} has been marked for deletion")));
                }
                let mut role = body["role"].clone();
                role["name"] = format!("projects/{project}/roles/{id}").into();
                self.create(format!("{path}/{id}"), role)
            }
            ("DELETE", [.., "roles", _], _) => self.patch(name, &json!({"deleted": true})),
            ("POST", [.., "roles", _], "undelete") => self.patch(name, &json!({"deleted": false})),
            ("POST", ["storage", _, "b"], _) => {
                let mut bucket = body.clone();
                bucket["id"] = body["name"].clone();
                bucket["location"] = text(&body["location"]).to_uppercase().into();
                self.create(format!("{path}/{}", text(&body["name"])), bucket)
            }
            ("GET", ["storage", _, "b", _, "o" | "anywhereCaches", ..], _)
                if !request.query.contains("alt=media") =>
            {
                Ok(json!({}))
            }
            ("GET", ["storage", _, "b", bucket, "o", object @ ..], _) => {
                let file = fs::read(self.buckets.join(bucket).join(object.join("/")));
                Ok(serde_json::from_slice(&file.map_err(|_| not_found(path))?).unwrap())
            }
            ("POST", ["compute", .., "setLabels"], _) => {
                self.patch(path.trim_end_matches("/setLabels"), body)?;
                Ok(json!({"name": "operation", "status": "DONE"}))
            }
            ("POST", ["compute", ..], _) => {
                let path = format!("{path}/{}", text(&body["name"]));
                let mut resource = body.clone();
                resource["selfLink"] = format!("https://www.googleapis.com{path}").into();
                self.create(path, resource)?;
                Ok(json!({"name": "operation", "status": "DONE"}))
            }
            ("POST", ["container", .., location, "clusters"], _) => {
                let mut cluster = body["cluster"].clone();
                cluster["status"] = "RUNNING".into();
                cluster["location"] = (*location).into();
                // The provider takes these for granted.
                for field in ["legacyAbac", "masterAuth"] {
                    cluster[field] = json!({});
                }
                cluster["networkConfig"] = json!({"network": cluster["network"]});
                self.create(format!("{path}/{}", text(&cluster["name"])), cluster)?;
                Ok(json!({"name": "operation", "status": "DONE"}))
            }
            ("POST", ["run", .., "jobs"], _) => {
                let id = request.query.split('&').find_map(|pair| pair.strip_prefix("jobId="));
                let path = format!("{path}/{}", id.unwrap());
                let uid = format!("uid-{}", self.executions.len());
                self.create(path.clone(), json!({"uid": uid}))?;
                self.store_job(&path, body)
            }
            ("PATCH", _, _) => self.patch(path, body),
            ("GET", _, _) => self.resources.get(path).cloned().ok_or_else(|| not_found(path)),
            ("DELETE", _, _) => {
                self.resources.remove(path).ok_or_else(|| not_found(path))?;
                Ok(json!({"name": "operation", "done": true, "status": "DONE"}))
            }
            _ => Err((400, format!("The stand-in has no {} {path}", request.method))),
        }
    }

    fn create(&mut self, path: String, resource: Value) -> Answer {
        if self.resources.contains_key(&path) {
            return Err((409, format!("{path} already exists")));
        }
        self.resources.insert(path, resource.clone());
        Ok(resource)
    }

    fn patch(&mut self, path: &str, fields: &Value) -> Answer {
        let resource = self.resources.get_mut(path).ok_or_else(|| not_found(path))?;
        resource.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        Ok(resource.clone())
    }

    /// The job is stored whether or not the execution that its token starts then succeeds.
    fn store_job(&mut self, path: &str, fields: &Value) -> Answer {
        let job = self.patch(path, fields)?;
        if !job[TOKEN].is_null() {
            let name = format!("{}-{}", path.rsplit('/').next().unwrap(), text(&job[TOKEN]));
            if name.len() >= 63 || self.executions.contains(&name) {
                return Err((400, format!("Execution {name} is too long, or already exists")));
            }
            self.executions.push(name);
            if !self.execute(&job) && !self.hides_failures {
                let error = json!({"code": 9, "message": "The execution failed"});
                return Ok(json!({"name": "operation", "done": true, "error": error}));
            }
        }
        Ok(json!({"name": "operation", "done": true, "response": job}))
    }

    fn execute(&mut self, job: &Value) -> bool {
        if self.cannot_start {
            return false;
        }
        let task = &job["template"]["template"];
        let container = &task["containers"][0];
        let mount = text(&container["volumeMounts"][0]["mountPath"]);
        let bucket = self.buckets.join(text(&task["volumes"][0]["gcs"]["bucket"]));
        let variables = container["env"].as_array().unwrap().iter().map(|pair| {
            (text(&pair["name"]), text(&pair["value"]).replace(mount, bucket.to_str().unwrap()))
        });
        fs::create_dir_all(&bucket).unwrap();
        let mut binary = Command::new(BINARY);
        binary.env_clear().envs(self.environment.clone()).envs(variables).current_dir(&bucket);
        let output = binary.env("CLOUD_RUN_JOB", "job").output().unwrap();
        self.log.extend(String::from_utf8_lossy(&output.stderr).lines().map(log_entry));
        output.status.success()
    }
}

/// JSON that has nothing but a message, once its severity is taken out, is stored as text.
fn log_entry(line: &str) -> Value {
    let Ok(Value::Object(mut fields)) = serde_json::from_str(line) else {
        return json!({"textPayload": line});
    };
    fields.remove("severity");
    match fields.get("message") {
        Some(message) if fields.len() == 1 => json!({"textPayload": message}),
        _ => json!({"jsonPayload": fields}),
    }
}
