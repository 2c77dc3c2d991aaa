use crate::support::*;

const CLEAN: &str = "project: shop
cluster: prod
timeout: 9m
peerings:
  own:
    export_custom_routes: true
backends:
  web:
    service: shop/web
    port: 80
    match: one
    iap:
      members: [group:dev@example.com]
";

#[test]
fn files_as_people_save_them_give_the_clean_files_result() {
    let (scene, _) = Scene::with_web();
    let plan = |bytes: &[u8]| {
        scene.write("latch.yaml", bytes);
        scene.bare().args("plan").exits(4).stdout
    };
    let expected = plan(CLEAN.as_bytes());
    assert!(expected.contains(DEV));
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let texts = [
        windows.clone(),
        format!("# é\n---\n{CLEAN}"),
        CLEAN.replace("80", "'80'").replace("true", "\"true\""),
        CLEAN.replace(['[', ']'], ""),
        CLEAN
            .replace("true", "YES")
            .replace("one", "One")
            .replace("9m", "9M")
            .replace("group:", "Group:")
            .replace("shop", "Shop")
            .replace("port:", "Port:"),
        CLEAN.replace('\n', "  \n").replace("prod", "' prod '").replace("port:", "port :"),
        CLEAN.replace("match: one", "region: null"),
    ];
    let utf16 = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|bytes| windows.encode_utf16().flat_map(bytes).collect());
    for bytes in texts.map(String::into_bytes).into_iter().chain(utf16) {
        assert_eq!(plan(&bytes), expected, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn mistakes_show_their_line_and_make_no_request() {
    let scene = Scene::new();
    let edits = [
        ("export_custom_routes", "export_custom_route"),
        ("cluster:", "clustr:"),
        ("backends:", "backend:"),
        ("    port: 80", "\tport: 80"),
        ("    port: 80", "    port: 80\n    port: 81"),
        ("    port: 80", "    port: 80\n    PORT: 81"),
        ("80", "80800"),
        ("80", ""),
        ("80", "${PORT}"),
        ("true", "maybe"),
        ("9m", "540"),
        ("one", "any"),
        ("group:dev@example.com", "dev@example.com"),
        ("group:dev@example.com", "group: dev@example.com"),
        ("group:dev@example.com", "${TEAM}"),
        ("group:dev@example.com", "allUsers"),
        ("members: [group:dev@example.com]", "exclusive: true"),
        ("iap:\n      members: [group:dev@example.com]", "iap: true"),
        ("shop/web", "shop/web/../x"),
        ("  web:", "  2web:"),
        ("  web:", "  own:"),
        ("  web:", "  Own:"),
        ("cluster: prod\n", ""),
        ("cluster: prod\n", "cluster: projects/shop/zones/a-b1/clusters/prod\nlocation: b\n"),
        ("timeout: 9m", "authorized_networks: {a: {add: [203.0.113.300]}}"),
        ("timeout: 9m", "authorized_networks: {a: {add: [{cidr: '2001:db8::/32'}]}}"),
        ("timeout: 9m", "authorized_networks: {a: {add: 192.0.2.1, remove: 192.0.2.1/32}}"),
        ("timeout: 9m", "node_tags: {a: {add: [Web]}}"),
        ("timeout: 9m", "node_tags: {a: {add: web, pools: []}}"),
        ("timeout: 9m", "negs: {a: {port: 80}}"),
        ("timeout: 9m", "---"),
        ("project: shop", "```yaml\nproject: shop"),
        ("cluster: prod", "cluster:\u{a0}prod"),
        ("timeout: 9m", "Backends: {}"),
        ("timeout: 9m", "node_tags: {a: {add: web, pools: '${UNSET:-}'}}"),
        ("members: [group:dev@example.com]", "{exclusive: true, members: ['${UNSET:-}']}"),
        ("members: [group:dev@example.com]", "{exclusive: true, members: ''}"),
        ("cluster: prod", "cluster: ${CLOUDSDK_AUTH_ACCESS_TOKEN}"),
        (
            "cluster: prod",
            "cluster: projects/shop/zones/a-b1/clusters/prod\nnode_tags: {a: {project: staging}}",
        ),
    ];
    let messages = edits.map(|(from, to)| {
        scene.write("latch.yaml", CLEAN.replace(from, to));
        scene.bare().exits(2).stderr
    });
    insta::assert_snapshot!(messages.join("\n"));
    assert!(scene.world().log.is_empty());
}

#[test]
fn mistakes_in_variables_and_flags_name_them() {
    let scene = Scene::new();
    let main = || scene.bare().envs(MAIN_JOB);
    let mistakes = [
        scene.bare(),
        main().env("LATCH_PORT", "0"),
        main().env("LATCH_IAP_MEMBERS", "robot@shop.iam.gserviceaccount.com"),
        main().without("LATCH_SERVICE"),
        main().without("LATCH_PROJECT"),
        main().without("LATCH_CLUSTER").without("LATCH_EXPORT_CUSTOM_ROUTES"),
        main().env("LATCH_POLL_INTERVAL", "0"),
        main().env("LATCH_CONFIG", "missing.yaml"),
        main().env("CLOUDSDK_API_ENDPOINT_OVERRIDES_IAP", "ftp://localhost/"),
        main().args("--only web"),
        main().args("--timeout soon"),
        main().args("--timeot 1m"),
        main().args("aply"),
    ];
    insta::assert_snapshot!(mistakes.map(|latch| latch.exits(2).stderr).concat());
    assert!(scene.world().log.is_empty());
}

#[test]
fn variables_expand_to_values_and_never_to_structure() {
    let (scene, backend) = Scene::with_web();
    let config = "
backends:
  web:
    service: ${NAMESPACE:-shop}/web
    port: ${PORT}
    region: ${REGION:-}
    iap:
      members: ['${TEAM}', user:ana@example.com]
      condition: {title: '${TITLE}', expression: 'x.matches(\"a$$\")'}
  later: {service: '${NOT_SET_YET}'}";
    let title = "a', exclusive: true}";
    scene
        .latch(config)
        .envs([
            ("PORT", "80"),
            ("TEAM", "group:a@example.com,\n group:b@example.com"),
            ("TITLE", title),
        ])
        .args("--only web")
        .converges();
    let binding = &scene.world().bindings(&backend)[0];
    assert_eq!(
        binding["members"],
        serde_json::json!(["group:a@example.com", "group:b@example.com", "user:ana@example.com"])
    );
    assert_eq!(
        binding["condition"],
        serde_json::json!({"title": title, "expression": "x.matches(\"a$\")"})
    );
}

#[test]
fn text_that_looks_like_a_number_stays_as_written() {
    let scene = Scene::new();
    for name in ["1e3", "007", "no", "0x10"] {
        scene
            .latch(&format!("# é\npeerings: {{own: {{cluster: {name}}}}}"))
            .is_pending()
            .says(&format!("no cluster {name} in"));
    }
}

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let scene = Scene::new();
    scene.write("latch.yml", "project: file\ncluster: ${UNSET}\ntimeout: 1h\npeerings: {own: {}}");
    let latch = scene.bare().envs([
        ("LATCH_CLUSTER", "x"),
        ("LATCH_PROJECT", "(unset)"),
        ("GOOGLE_CLOUD_PROJECT", "fallback"),
    ]);
    latch.is_pending().says("no cluster x in project file");
    latch.clone().env("LATCH_PROJECT", "variable").is_pending().says("in project variable");
    scene.write("other.yaml", "peerings: {own: {}}");
    latch
        .env("LATCH_CONFIG", "latch.yml")
        .args("--config other.yaml")
        .is_pending()
        .says("in project fallback");
}

#[test]
fn a_variable_target_turns_the_default_file_off_but_joins_a_named_one() {
    let scene = Scene::empty();
    scene.write("latch.yaml", CLEAN);
    let latch = scene
        .bare()
        .without("CLOUDSDK_AUTH_ACCESS_TOKEN")
        .env("LATCH_SERVICE", "api")
        .args("validate");
    latch.exits(0).says("valid: backend (backend)\n");
    latch
        .env("LATCH_CONFIG", "latch.yaml")
        .exits(0)
        .says("own (peering), web (backend), backend (backend)");
    assert!(scene.world().log.is_empty() && !scene.path("latch-outputs.json").exists());
}

#[test]
fn list_ignores_the_default_file_if_it_is_given_a_project() {
    let (scene, backend) = Scene::with_web();
    let list = || scene.bare().args("list");
    scene.write("latch.yaml", "cluster: ${UNSET}\nnot: [even, yaml");
    for latch in [
        list().args("--project shop"),
        list().env("LATCH_PROJECT", "shop"),
        list().args(&format!("--cluster {}", scene.prod.path())),
    ] {
        let run = latch.exits(0).says("latch.yaml is ignored, since");
        assert!(run.stdout.contains("shop/web"), "{}", run.stdout);
    }
    list().args("--project shop --config latch.yaml").exits(2).says("invalid YAML");
    list().args("--cluster prod").env("GOOGLE_CLOUD_PROJECT", "shop").exits(2);
    scene.latch("").args("plan").exits(2).says("invalid YAML");

    scene.write("latch.yaml", "project: shop");
    assert!(list().args("--format json").exits(0).stdout.contains(&backend.name));
}

#[test]
fn a_list_inside_a_list_is_flattened() {
    let (scene, backend) = Scene::with_web();
    let teams = "x-sre: &sre [user:ana@example.com, '${ON_CALL}']\nx-all: &all [*sre, []]";
    let config = format!("{teams}\n{}", GRANT.replace(DEV, &format!("*all, {DEV}")));
    scene.latch(&config).env("ON_CALL", "user:bo@example.com").converges();
    let expected = [DEV, "user:ana@example.com", "user:bo@example.com"];
    assert_eq!(scene.world().accessors(&backend), expected);

    // A mistake is shown where it was written.
    scene.latch(&config).env("ON_CALL", "bo").exits(2).says("line 1");
    // An empty variable never revokes everybody, however deep it is.
    let nobody = GRANT.replace(&format!("{DEV}]"), "[], ['${TEAM:-}']], exclusive: true");
    scene.latch(&nobody).exits(2).says("`exclusive` needs `members`");
    assert_eq!(scene.world().accessors(&backend), expected);
}
