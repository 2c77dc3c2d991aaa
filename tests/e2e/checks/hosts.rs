//! The host files: linted, and then run as their host would run them.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;
use simulator::Backend;

use crate::support::*;
use crate::tools::*;

const ADDRESS: &str = "203.0.113.7";

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn pairs(map: &Value) -> impl Iterator<Item = (String, String)> {
    map.as_object().into_iter().flatten().map(|(name, value)| (name.clone(), text(value)))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[test]
fn the_files_pass_their_linters() {
    let check = |words: String| {
        stdout(&mut command(python_environment().join("bin/check-jsonschema"), &words))
    };
    let workflows =
        [files_in(".github/workflows"), files_in("examples/github-actions")].concat().join(" ");
    check(format!(
        "--builtin-schema cloudbuild cloudbuild.yaml {}",
        files_in("examples/cloud-build").join(" ")
    ));
    check("--builtin-schema github-actions action.yml".into());
    check(format!("--builtin-schema github-workflows {workflows}"));
    stdout(
        command(linter("actionlint"), "-shellcheck")
            .arg(linter("shellcheck"))
            .args(workflows.split(' ')),
    );
    stdout(&mut command(
        linter("zizmor"),
        &format!(
            "--offline --strict-collection --config .github/zizmor.yml action.yml {workflows}"
        ),
    ));
}

fn schema_accepts(scene: &Scene, config: &str) -> bool {
    let mut check = command(
        python_environment().join("bin/check-jsonschema"),
        "--schemafile latch.schema.json",
    );
    check.arg(scene.write("checked.yaml", config)).output().unwrap().status.success()
}

/// Everything that the examples name, and stand-ins for the programs that their scripts call.
fn stage() -> (Scene, Backend) {
    let (scene, backend) = Scene::with_jenkins();
    scene.world().add_peering(&scene.prod.network, "servicenetworking-googleapis-com");
    scene.world().add_negs(&scene.prod, "shop/api", 80);
    scene.world().authorize(&scene.prod, "198.51.100.0/24", "office");
    let logged = "echo \"$@\" >> calls";
    for (name, script) in [
        ("curl", &*format!("echo {ADDRESS}")),
        ("kubectl", logged),
        ("gcloud", logged),
        ("docker", logged),
    ] {
        let path = scene.write(&format!("bin/{name}"), format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
    }
    (scene, backend)
}

fn script<'a>(scene: &'a Scene, script: &str) -> Latch<'a> {
    scene
        .bare()
        .program(&["/bin/sh", "-euc", &script.replace("/workspace/", "./")])
        .env("PATH", "bin:/usr/bin:/bin")
}

/// What an example must have done, going by its file's name.
fn assert_done(scene: &Scene, backend: &Backend, file: &str) {
    let does = |words: [&str; 2]| words.iter().any(|word| file.contains(word));
    assert!(!scene.world().writes().is_empty(), "{file}");
    if does(["grant", "prebuilt"]) {
        scene.assert_granted_only(&[backend]);
        assert!(scene.read("calls").contains(&format!(
            "IAP_AUDIENCE=/projects/100200300400/global/backendServices/{}",
            backend.id
        )));
    }
    let mut world = scene.world();
    if does(["open", "prebuilt"]) {
        assert!(world.writes()[0].body.contains(ADDRESS), "{file}");
        assert_eq!(Vec::from_iter(world.authorized(&scene.prod).into_values()), ["office"]);
    }
    if does(["pool", "latch.yaml"]) {
        assert!(
            list(&world.networks[&scene.prod.network]["peerings"])
                .iter()
                .all(|peering| peering["exportCustomRoutes"] == true)
        );
    }
}

#[test]
fn the_example_config_and_the_manuals_run_and_fit_the_schema() {
    let (scene, backend) = stage();
    let config = read("examples/latch.yaml");
    scene.write("latch.yaml", &config);
    scene.bare().converges();
    assert_done(&scene, &backend, "latch.yaml");
    assert!(
        schema_accepts(&scene, &config)
            && !schema_accepts(&scene, &config.replace("members", "member"))
    );

    for page in files_in("docs").into_iter().chain(["README.md".to_owned()]) {
        let page = read(&page);
        let blocks = page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        for config in blocks.filter(|block| yaml(block).is_object()) {
            scene.latch(config).env("TEAM", DEV).args("validate").exits(0);
            assert!(schema_accepts(&scene, config), "{config}");
        }
    }
}

fn run_cloud_build(scene: &Scene, file: &Value) {
    let substitutions: Vec<_> =
        pairs(&file["substitutions"]).chain([("PROJECT_ID".into(), "shop".into())]).collect();
    let substitute = |value: &Value| {
        substitutions
            .iter()
            .fold(text(value), |text, (name, value)| text.replace(&format!("${{{name}}}"), value))
    };
    for step in list(&file["steps"]) {
        if text(&step["name"]).contains("/gke-latch") {
            let variables = list(&step["env"]).iter().map(substitute).map(|pair| {
                pair.split_once('=')
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .unwrap()
            });
            let latch = scene
                .bare()
                .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
                .env("BUILDER_OUTPUT", "builder")
                .envs(variables);
            let latch =
                list(&step["args"]).iter().fold(latch, |latch, word| latch.args(&substitute(word)));
            latch.exits(0);
            let config = latch
                .env
                .get("LATCH_CONFIG_YAML")
                .cloned()
                .unwrap_or_else(|| scene.read("access.yaml"));
            assert!(config.is_empty() || schema_accepts(scene, &config), "{config}");
        } else if let Some(body) = step["script"].as_str() {
            script(scene, body)
                .envs(
                    substitutions.iter().filter(|_| step["automapSubstitutions"] == true).cloned(),
                )
                .exits(0);
        }
    }
}

#[test]
fn the_cloud_build_files_run() {
    for file in files_in("examples/cloud-build") {
        let (scene, backend) = stage();
        run_cloud_build(&scene, &yaml(&read(&file)));
        assert_done(&scene, &backend, &file);
        assert!(scene.read("builder/output").contains("succeeded"));
    }
    let (scene, backend) = stage();
    scene.write("examples/latch.yaml", read("examples/latch.yaml"));
    run_cloud_build(&scene, &yaml(&read("cloudbuild.yaml")));
    let readme = read("README.md");
    let step = readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    run_cloud_build(&scene, &serde_json::json!({"steps": yaml(step)}));
    scene.assert_main_job_done(&backend);
}

#[test]
fn the_github_workflows_run() {
    let action = yaml(&read("action.yml"));
    for file in files_in("examples/github-actions") {
        let (scene, backend) = stage();
        let credentials =
            scene.write("gha-creds.json", scene.world().github_credentials().to_string());
        let runner = [
            ("GOOGLE_APPLICATION_CREDENTIALS", credentials.as_str()),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_OUTPUT", "output"),
        ];
        let container = || scene.bare().without("CLOUDSDK_AUTH_ACCESS_TOKEN");
        // Every step shares one output file here, which will do since their keys differ.
        let evaluate = |(name, value): (String, String)| {
            let Some((_, key)) = value
                .trim_end_matches(" }}")
                .split_once(".outputs.")
                .filter(|_| !value.contains("steps.auth"))
            else {
                return (name, value);
            };
            (
                name,
                scene
                    .read("output")
                    .lines()
                    .find_map(|line| line.strip_prefix(&format!("{key}=")))
                    .expect(key)
                    .to_owned(),
            )
        };
        let job = &yaml(&read(&file))["jobs"]["deploy"];
        let mut post_steps = Vec::new();
        for step in list(&job["steps"]) {
            let variables: Vec<_> = pairs(&job["env"])
                .chain(pairs(&step["env"]))
                .map(evaluate)
                .chain(runner.map(|(name, value)| (name.into(), value.into())))
                .collect();
            let run = step["run"].as_str().unwrap_or_default();
            if step["uses"] == "./gke-latch" {
                assert!(
                    pairs(&step["with"]).all(|(name, _)| action["inputs"].get(name).is_some()),
                    "{file}"
                );
                let inputs = pairs(&action["inputs"])
                    .map(|(name, _)| (name, String::new()))
                    .chain(pairs(&step["with"]).map(evaluate));
                let latch =
                    container()
                        .envs(variables)
                        .envs(inputs.map(|(name, value)| {
                            (format!("INPUT_{}", name.to_uppercase()), value)
                        }));
                let latch =
                    latch.env("GITHUB_STATE", "state").args(&text(&action["runs"]["args"][0]));
                latch.exits(0);
                assert!(scene.read("output").lines().all(|line| line.starts_with("address=")
                    || action["outputs"].get(line.split('=').next().unwrap()).is_some()));
                post_steps.push(latch.post_step());
            } else if run.starts_with("docker run") {
                container()
                    .envs(
                        variables
                            .into_iter()
                            .filter(|(name, _)| run.split_whitespace().any(|word| word == name)),
                    )
                    .exits(0);
            } else {
                script(&scene, run).envs(variables).exits(0);
            }
        }
        post_steps.iter().for_each(|post| drop(post.exits(0)));
        assert_done(&scene, &backend, &file);
    }
}
