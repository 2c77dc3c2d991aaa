//! The program's own time and memory on large inputs. The simulator answers at once.

use simulator::{Level, Site, Stage, Style};

use super::*;

#[test]
fn many_grants() {
    let binary = binary();
    for (count, services) in [(200, 5_000), (2_000, 50_000)] {
        let scene = big_project(services);
        grants(&scene, "shop", count);
        let cost = measure(&scene, scene.bare(), &[binary], 0);
        let world = scene.world();
        assert_eq!(world.policies.len(), count);
        show(
            &format!("{count} grants among {services} Services"),
            cost,
            format!("{} requests, {} pages", world.log.len(), world.requests("/aggregated/").len()),
        );
        assert!(count != 200 || world.log.len() <= 1_035);
    }
}

#[test]
fn many_targets_on_one_backend_service() {
    let binary = binary();
    // With a member each, the policy grows too, up to IAM's limit.
    let shapes = [("one member", [500, 2_000]), ("a member each", [750, 1_500])];
    for (shape, count) in shapes.into_iter().flat_map(|(shape, all)| all.map(|n| (shape, n))) {
        let members = if shape == "one member" { 1 } else { count };
        let (scene, backend) = Scene::with_web();
        let target = |n| {
            let member = format!("user:u{}@example.com", n % members);
            format!("\n  t{n}: {{service: shop/web, iap: {{members: {member}}}}}")
        };
        let targets: String = (0..count).map(target).collect();
        scene.write("latch.yaml", format!("project: shop\ncluster: prod\nbackends:{targets}"));
        for (state, due) in [("due", 1), ("settled", 0)] {
            scene.world().log.clear();
            let cost = measure(&scene, scene.bare(), &[binary], 0);
            let world = scene.world();
            let requests = format!("{} requests, {} writes", world.log.len(), world.writes().len());
            show(&format!("{count} on one backend, {shape}, {state}"), cost, requests);
            assert_eq!((world.accessors(&backend).len(), world.writes().len()), (members, due));
            assert!(world.log.len() < 20);
        }
    }
}

#[test]
fn many_gone_targets() {
    let binary = binary();
    for (count, services) in [(200, 2_000), (2_000, 5_000)] {
        let scene = big_project(services);
        for n in 0..services {
            scene.world().drain(&scene.prod.negs(&format!("shop/s{n}"), 80));
        }
        backends(&scene, count, |n| format!("service: shop/s{n}, wait_for: gone"));
        let cost = measure(&scene, scene.bare(), &[binary, "--timeout", "0"], 3);
        let requests = format!("{} requests", scene.world().log.len());
        show(&format!("{count} gone among {services} without Pods"), cost, requests);
        assert!(cost.mib < 250.0);
    }
}

#[test]
fn absent_targets_among_namesakes() {
    let binary = binary();
    for count in [500, 1_000, 2_000] {
        let scene = Scene::new();
        for n in 0..count {
            scene.world().add_ingress(&scene.prod, &format!("team-{n}/web"), 80);
        }
        let shapes = [
            ("present", "team", "wait", 0),
            ("absent", "other", "wait", 3),
            ("skipped", "other", "skip", 0),
        ];
        for (state, namespace, if_missing, code) in shapes {
            let keys = |n| format!("service: {namespace}-{n}/web, if_missing: {if_missing}");
            backends(&scene, count, keys);
            scene.world().log.clear();
            let cost = measure(&scene, scene.bare(), &[binary, "--timeout", "0"], code);
            let requests = scene.world().log.len();
            let work = format!("{count} {state} among {count} called web");
            show(&work, cost, format!("{requests} requests"));
            // The listings, and at most one read for each target.
            assert!(requests <= 50 + count);
        }
    }
}

#[test]
fn many_members_to_remove() {
    let binary = binary();
    let (scene, backend) = Scene::with_web();
    for n in 0..1_400 {
        scene.world().grant(&backend, &format!("user:employee-{n:04}@example.com"));
    }
    // None of them is in the policy.
    let leavers = Vec::from_iter((0..600).map(|n| format!("user:contractor-{n:03}@example.com")));
    let members = leavers.join(", ");
    backends(&scene, 1, |_| format!("service: shop/web, iap: {{remove_members: [{members}]}}"));
    let cost = measure(&scene, scene.bare(), &[binary], 0);
    let requests = format!("{} requests", scene.world().log.len());
    show("600 remove_members, a policy of 1400", cost, requests);
    scene.assert_writes(0);
}

#[test]
fn a_leaver_and_a_list_of_every_app() {
    let binary = binary();
    let [few, many] = [500, 5_000].map(|services| {
        let scene = project_with_a_leaver(services, services);
        let revoke = admission::revoke_ana(&scene, "*/*").without("LATCH_CLUSTER");
        let jobs = [
            ("list", scene.bare(), &[binary, "list", "--project", "shop"][..], 0),
            ("one member revoked from */*", revoke, &[binary], services),
        ];
        jobs.map(|(work, latch, program, writes)| {
            scene.world().log.clear();
            let cost = measure(&scene, latch, program, 0);
            let requests = scene.world().log.len();
            show(&format!("{work}, {services} Services"), cost, format!("{requests} requests"));
            scene.assert_writes(writes);
            assert!(cost.mib < 100.0);
            requests
        })
    });
    // Ten times the Services take at most ten times the requests.
    assert!(few.iter().zip(many).all(|(few, many)| many <= few * 10), "{few:?} {many:?}");
}

#[test]
fn many_addresses_on_one_url_map() {
    let binary = binary();
    for count in [50, 500, 1_000] {
        let scene = Scene::new();
        for n in 0..count {
            let (service, host) = (format!("shop/s{n}"), format!("s{n}.example.com"));
            let site = Site::on_shared_gateway(&scene.prod, &service, &host);
            scene.world().add_site(&site, Stage::Address);
        }
        backends(&scene, count, |n| format!("service: shop/s{n}, wait_for: address"));
        let cost = measure(&scene, scene.bare(), &[binary], 0);
        show(&format!("{count} wait for `address` on one URL map"), cost, requests(&scene));
        assert_eq!(scene.world().requests("/global/urlMaps/").len(), 1);
    }
}

#[test]
fn gone_over_many_gateways() {
    let binary = binary();
    for count in [100, 400] {
        let scene = Scene::new();
        for n in 0..count {
            let (mut world, site) =
                (scene.world(), Site::new(&scene.prod, &format!("a{n}/web"), 80));
            let site = Site { style: Style::Gateway, ..site };
            world.add_site(&site, Stage::Address);
            // Each Gateway has two backend services without groups, which answer 404 and 500.
            // Their names start as the URL maps' names do.
            let map = site.front_end().url_map;
            let name = map.rsplit('/').next().unwrap();
            for status in [404, 500] {
                world.add_backend("shop", None, &format!("{name}-gw-serve{status}"), &[]);
            }
        }
        let cost = measure(&scene, scene.latch(sites::ALL_GONE), &[binary, "--timeout", "0"], 3);
        show(&format!("gone, {count} Gateways of one cluster"), cost, requests(&scene));
        assert!(cost.mib < 40.0);
    }
}

#[test]
fn json_with_many_inherited_members() {
    let binary = binary();
    let scene = big_project(300);
    let members = Vec::from_iter((0..1_400).map(|n| format!("user:u{n}@example.com")));
    let members = Vec::from_iter(members.iter().map(String::as_str));
    admission::bind_above(&scene, Level::Web, binding(ACCESSOR, &members));
    let costs = ["text", "json"].map(|format| {
        let cost = measure(&scene, scene.latch(""), &[binary, "list", "--format", format], 0);
        show(&format!("list as {format}, 300 apps, 1400 inherited"), cost, String::new());
        cost
    });
    assert!(costs.iter().all(|cost| cost.mib < 100.0));
}
