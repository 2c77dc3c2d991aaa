//! Many apps on one Gateway, and many Gateways in one cluster. The benchmark has them at full size.

use simulator::{Site, Stage, Style, Teardown};

use crate::support::changes::{many, side_by_side};
use crate::support::sites::{ADDRESS, ALL_GONE};
use crate::support::*;

#[test]
fn targets_that_wait_for_an_address_on_one_url_map_share_its_read() {
    const APPS: usize = 10;
    let scene = Scene::new();
    let config = many("backends", APPS, |n| {
        let (service, host) = (format!("a{n}/web"), format!("a{n}.example.com"));
        let site = Site::on_shared_gateway(&scene.prod, &service, &host);
        scene.world().add_site(&site, Stage::Address);
        format!("service: {service}, wait_for: address")
    });
    let run = scene.latch(&config).exits(0);
    for n in 0..APPS {
        assert_eq!(run.output(&format!("t{n}_address")), ADDRESS);
        assert_eq!(run.output(&format!("t{n}_hosts")), format!("a{n}.example.com"));
    }
    assert_eq!(scene.world().requests("/global/urlMaps/").len(), 1);
}

#[test]
fn gone_waits_for_each_gateway_of_its_cluster_and_for_none_of_another() {
    side_by_side([false, true], |gateways_name_no_cluster| {
        let scene = Scene::new();
        let staging = scene.add_staging();
        scene.world().quirks.gateways_name_no_cluster = gateways_name_no_cluster;
        let [ours @ .., _theirs] = [(&scene.prod, "a"), (&scene.prod, "b"), (&staging, "c")].map(
            |(cluster, namespace)| {
                let site = Site::new(cluster, &format!("{namespace}/web"), 80);
                let site = Site { style: Style::Gateway, ..site };
                scene.world().add_site(&site, Stage::Address);
                site
            },
        );
        for site in &ours {
            let map = site.front_end().url_map;
            scene.latch(ALL_GONE).is_pending().says(map.rsplit('/').next().unwrap());
            Teardown::ALL.into_iter().for_each(|stage| scene.world().tear_down(site, stage));
        }
        scene.latch(ALL_GONE).exits(0);
        scene.assert_writes(0);
    });
}
