//! Plays a GitHub runner: expressions, conditions, the files that steps write to, container
//! actions, and post steps.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::stage::{finish, on_a_host};
use super::yaml::{list, load, pairs, parse, text};
use crate::support::*;

type Variables = BTreeMap<String, String>;

/// The ways in which the workflows name the Action.
const ACTION: [&str; 2] = ["OWNER/NAME@", "./gke-latch"];

pub struct Cancel<'a> {
    /// Asked while the Action's main step runs.
    pub when: &'a dyn Fn() -> bool,
    /// What reaches the container.
    pub signal: &'a str,
}

enum PostStep {
    Action { step: Value, state: Variables },
    DeleteCredentials(String),
}

pub struct Runner<'a> {
    scene: &'a Scene,
    /// The value of each expression, such as `needs.version.outputs.tag`.
    pub context: Variables,
    /// The job's environment, with what its steps have exported so far.
    pub env: Variables,
    pub cancel: Option<Cancel<'a>>,
    /// The job is cancelled while the runner builds the Action's container.
    pub cancels_the_build: bool,
    /// Happens between the last step and the first post step.
    pub before_post_steps: Option<&'a dyn Fn()>,
    /// What the steps printed.
    pub log: String,
    /// The files, names and digests whose provenance was attested.
    pub attested: Vec<String>,
    post_steps: Vec<PostStep>,
}

fn target_ids(config: &Value) -> impl Iterator<Item = &String> {
    let sections = config.as_object().into_iter().flat_map(|top| top.values());
    sections.filter_map(Value::as_object).flat_map(|targets| targets.keys())
}

impl<'a> Runner<'a> {
    pub fn new(scene: &'a Scene) -> Self {
        scene.write("temp/.keep", "");
        let path = |name| scene.path(name).display().to_string();
        let env = [
            ("GITHUB_ACTIONS", "true".to_owned()),
            ("GITHUB_RUN_ID", "1".to_owned()),
            ("RUNNER_NAME", "first".to_owned()),
            ("GITHUB_SHA", "0123456789".repeat(4)),
            ("GITHUB_OUTPUT", path("temp/output")),
            ("GITHUB_STATE", path("temp/state")),
            ("GITHUB_ENV", path("temp/env")),
            ("GITHUB_PATH", path("temp/path")),
            ("GITHUB_STEP_SUMMARY", path("temp/summary")),
            ("RUNNER_TEMP", path("temp")),
            ("HOME", path("temp")),
            ("PATH", format!("{}:/usr/bin:/bin", path("bin"))),
        ];
        Self {
            scene,
            context: Variables::new(),
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            cancel: None,
            cancels_the_build: false,
            before_post_steps: None,
            log: String::new(),
            attested: Vec::new(),
            post_steps: Vec::new(),
        }
    }

    /// Runs each job in the file's order, and says whether all succeeded. A failure ends it.
    pub fn run_workflow(&mut self, workflow: &Value) -> bool {
        self.env.extend(self.evaluate_all(&workflow["env"]));
        let mut jobs = workflow["jobs"].as_object().unwrap().iter();
        jobs.all(|(id, job)| !self.should_run(job, true) || self.run_job(id, job))
    }

    /// Runs a job once for each entry of its matrix.
    pub fn run_job(&mut self, id: &str, job: &Value) -> bool {
        let entries = job.pointer("/strategy/matrix/include").cloned().unwrap_or(json!([{}]));
        let mut succeeded = true;
        for entry in list(&entries) {
            let matrix = pairs(entry).map(|(name, value)| (format!("matrix.{name}"), value));
            self.context.extend(matrix);
            let fresh = self.env.clone();
            self.env.extend(self.evaluate_all(&job["env"]));
            succeeded &= self.run_steps(&job["steps"]);
            self.env = fresh;
            if !succeeded && job["strategy"]["fail-fast"] != false {
                return false;
            }
        }
        for (name, value) in self.evaluate_all(&job["outputs"]) {
            self.context.insert(format!("needs.{id}.outputs.{name}"), value);
        }
        succeeded
    }

    pub fn run_steps(&mut self, steps: &Value) -> bool {
        let mut succeeded = true;
        for step in list(steps) {
            let outcome = match self.should_run(step, succeeded) {
                false => "skipped",
                true if self.run_step(step) => "success",
                true => "failure",
            };
            succeeded &= outcome != "failure";
            self.context.insert(format!("steps.{}.outcome", text(&step["id"])), outcome.into());
        }
        if let Some(event) = self.before_post_steps {
            event();
        }
        // They run in reverse, whatever happened, and get the job's final environment.
        while let Some(post_step) = self.post_steps.pop() {
            match post_step {
                // A step may have removed it already.
                PostStep::DeleteCredentials(file) => drop(std::fs::remove_file(file)),
                PostStep::Action { step, state } => {
                    let entry_point = text(&load("action.yml")["runs"]["post-entrypoint"]);
                    let post = self.action(&step).entry_point(&entry_point).envs(state);
                    let run = finish(post.spawn());
                    succeeded &= self.record(&run);
                }
            }
        }
        succeeded
    }

    fn should_run(&self, step_or_job: &Value, succeeded: bool) -> bool {
        let condition = step_or_job["if"].as_str().unwrap_or("success()");
        let equals = |name, other| self.operand(name).unwrap_or_default() == self.value(other);
        let holds = |term| match Vec::from_iter(str::split(term, ' '))[..] {
            ["always()" | "success()"] => true,
            [name, "==", other] => equals(name, other),
            [name, "!=", other] => !equals(name, other),
            _ => self.context[term] == "true",
        };
        (succeeded || condition.contains("always()")) && condition.split(" && ").all(holds)
    }

    fn run_step(&mut self, step: &Value) -> bool {
        for file in ["output", "state", "env", "path"] {
            self.scene.write(&format!("temp/{file}"), "");
        }
        let uses = step["uses"].as_str().unwrap_or_default();
        let succeeded = if let Some(script) = step["run"].as_str() {
            let shell = self.command(step).program(&["/bin/bash", "-ec", script]);
            self.record(&finish(shell.spawn()))
        } else if ACTION.iter().any(|name| uses.starts_with(name)) {
            self.run_main_step(step)
        } else {
            if uses.starts_with("google-github-actions/auth@") {
                self.sign_in(&text(&step["with"]["service_account"]));
            } else if uses.starts_with("actions/attest-build-provenance@") {
                let subjects = self.evaluate_all(&step["with"]);
                self.attested
                    .extend(subjects.values().flat_map(|text| text.lines()).map(Into::into));
            }
            true
        };
        for (name, value) in self.written_to("output") {
            self.context.insert(format!("steps.{}.outputs.{name}", text(&step["id"])), value);
        }
        self.env.extend(self.written_to("env"));
        for folder in self.scene.read("temp/path").lines() {
            self.env.insert("PATH".into(), format!("{folder}:{}", self.env["PATH"]));
        }
        succeeded
    }

    /// As `account`, if the workflow spells out its address.
    fn sign_in(&mut self, account: &str) {
        let mut credentials = self.scene.world().github_credentials();
        if account.contains('@') {
            let url = self.scene.world().impersonation_url(account);
            credentials["service_account_impersonation_url"] = url.into();
        }
        let name = format!("gha-creds-{}.json", self.post_steps.len());
        let file = self.scene.write(&name, credentials.to_string());
        for variable in [
            "GOOGLE_APPLICATION_CREDENTIALS",
            "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE",
            "GOOGLE_GHA_CREDS_PATH",
        ] {
            self.env.insert(variable.into(), file.clone());
        }
        self.scene.write("temp/output", "access_token=token\n");
        self.post_steps.push(PostStep::DeleteCredentials(file));
    }

    fn run_main_step(&mut self, step: &Value) -> bool {
        // The post step is registered before the container is built.
        if self.cancels_the_build {
            self.post_steps.push(PostStep::Action { step: step.clone(), state: Variables::new() });
            return false;
        }
        let mut running = self.action(step).spawn();
        if let Some(cancel) = self.cancel.take() {
            self.scene
                .eventually("the moment to cancel", || (cancel.when)() || running.has_ended());
            running.signal(cancel.signal);
        }
        let run = finish(running);
        self.assert_outputs_are_declared(step);
        let saved = self.written_to("state").into_iter();
        let state = saved.map(|(name, value)| (format!("STATE_{name}"), value)).collect();
        self.post_steps.push(PostStep::Action { step: step.clone(), state });
        self.record(&run)
    }

    fn assert_outputs_are_declared(&self, step: &Value) {
        let declared = load("action.yml")["outputs"].take();
        let config = self.config_of(step);
        for name in self.written_to("output").keys() {
            // A config's targets have ids of its own choosing, which action.yml cannot know.
            let is_of_a_config = target_ids(&config).any(|id| name.starts_with(&format!("{id}_")));
            assert!(declared.get(name).is_some() || is_of_a_config, "action.yml lacks {name}");
        }
    }

    fn config_of(&self, step: &Value) -> Value {
        let inputs = self.evaluate_all(&step["with"]);
        let file = inputs.get("config").map_or("latch.yaml", String::as_str);
        let yaml = inputs.get("config_yaml").cloned().unwrap_or_else(|| self.scene.read(file));
        if yaml.is_empty() { Value::Null } else { parse(&yaml) }
    }

    /// The Action's container. The main step and the post step get the same arguments and inputs.
    fn action(&self, step: &Value) -> Latch<'a> {
        let action = load("action.yml");
        // A default is for an input that is left out. One that is given and empty stays empty.
        let default = |input: &Value| input["default"].as_str().unwrap_or_default().to_owned();
        let declared = action["inputs"].as_object().unwrap().iter();
        let mut inputs: Variables =
            declared.map(|(name, input)| (name.clone(), default(input))).collect();
        for (name, value) in self.evaluate_all(&step["with"]) {
            assert!(inputs.insert(name.clone(), value).is_some(), "action.yml has no input {name}");
        }
        let variable =
            |(name, value): (String, _)| (format!("INPUT_{}", name.to_uppercase()), value);
        let words: Vec<_> = list(&action["runs"]["args"]).iter().map(text).collect();
        self.command(step).envs(inputs.into_iter().map(variable)).args(&words.join(" "))
    }

    fn command(&self, step: &Value) -> Latch<'a> {
        on_a_host(self.scene).envs(&self.env).envs(self.evaluate_all(&step["env"]))
    }

    fn record(&mut self, run: &Run) -> bool {
        self.log += &format!("{}{}", run.stdout, run.stderr);
        run.code == 0
    }

    /// The `name=value` lines and the `name<<DELIMITER` blocks of one of the step's files.
    fn written_to(&self, file: &str) -> Variables {
        let contents = self.scene.read(&format!("temp/{file}"));
        let (mut lines, mut variables) = (contents.lines(), Variables::new());
        while let Some(line) = lines.next() {
            let (name, value) = match line.split_once("<<") {
                Some((name, end)) if !name.contains('=') => {
                    let block: Vec<_> = lines.by_ref().take_while(|line| *line != end).collect();
                    (name, block.join("\n"))
                }
                _ => line.split_once('=').map(|(name, value)| (name, value.into())).expect(line),
            };
            variables.insert(name.to_owned(), value);
        }
        variables
    }

    fn evaluate_all(&self, map: &Value) -> Variables {
        pairs(map).map(|(name, value)| (name, self.evaluate(&value))).collect()
    }

    fn evaluate(&self, template: &str) -> String {
        let Some((before, rest)) = template.split_once("${{ ") else { return template.to_owned() };
        let (expression, after) = rest.split_once(" }}").unwrap();
        format!("{before}{}{}", self.value(expression), self.evaluate(after))
    }

    /// GitHub would take an unknown name for empty. Here it is a mistake, except before `||`.
    fn value(&self, expression: &str) -> String {
        if let Some((first, rest)) = expression.split_once(" || ") {
            let first = self.operand(first).filter(|value| !value.is_empty());
            return first.unwrap_or_else(|| self.value(rest));
        }
        let unset = || panic!("nothing has set {expression}:\n{}", self.log);
        self.operand(expression).unwrap_or_else(unset)
    }

    /// A quoted string, or a name's value. A variable or a secret that the check has not set
    /// stands for itself.
    fn operand(&self, word: &str) -> Option<String> {
        if let Some(name) = word.strip_prefix("env.") {
            return self.env.get(name).cloned();
        }
        let is_literal = ["'", "vars.", "secrets."].iter().any(|start| word.starts_with(start));
        let literal = || is_literal.then(|| word.trim_matches('\'').to_owned());
        self.context.get(word).cloned().or_else(literal)
    }
}
