//! The expiry of an authorized network, kept in its display name.
//!
//! This is a stored format: `gke-latch-expires-20270131T235900Z`, then `-NAME` if it has one.
//! It uses only letters, digits and hyphens, since GKE does not document what a name may hold.

use jiff::Timestamp;

const PREFIX: &str = "gke-latch-expires-";

pub fn display_name(expires: Timestamp, name: Option<&str>) -> String {
    let suffix = name.map(|name| format!("-{name}")).unwrap_or_default();
    // `.0` drops any fraction of a second. `strftime` is avoided, as it enlarges the binary.
    let time = format!("{expires:.0}").replace(['-', ':'], "");
    format!("{PREFIX}{time}{suffix}")
}

/// The expiry and the name, only if `display_name` would have written exactly this.
pub fn parse(text: &str) -> Option<(Timestamp, Option<&str>)> {
    let rest = text.strip_prefix(PREFIX)?;
    let (time, name) = match rest.split_once('-') {
        Some((_, "")) => return None,
        Some((time, name)) => (time, Some(name)),
        None => (rest, None),
    };
    let expires = time.parse().ok()?;
    (display_name(expires, name) == text).then_some((expires, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_is_fixed() {
        let time = "2027-01-31T23:59:00Z".parse().unwrap();
        assert_eq!(parse("gke-latch-expires-20270131T235900Z"), Some((time, None)));
        assert_eq!(parse("gke-latch-expires-20270131T235900Z-my-ci"), Some((time, Some("my-ci"))));
    }

    #[test]
    fn a_fraction_of_a_second_is_dropped() {
        let time = "2027-01-31T23:59:00.9Z".parse().unwrap();
        assert_eq!(display_name(time, None), "gke-latch-expires-20270131T235900Z");
    }

    #[test]
    fn lookalikes_are_not_expiries() {
        for text in [
            "gke-latch-expires-",
            "gke-latch-expires-20270131",
            "gke-latch-expires-20270131T235900Z-",
            "gke-latch-expires-20270131T235900Z office",
            "gke-latch-expires-20270231T235900Z",
            "gke-latch-expires-20270131T235960Z",
            "gke-latch-expires-2027131T235900Z",
            "gke-latch-expires-20270131T2359Z",
            "gke-latch-expires-20270131T235900.5Z",
            "gke-latch-expires-20270131T235900+0100",
            "GKE-latch-expires-20270131T235900Z",
            "was gke-latch-expires-20270131T235900Z",
        ] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::values::seeded())]

        #[test]
        fn any_expiry_reads_back(second in 0..8_000_000_000_i64, name in "[-a Z9é]{0,5}") {
            let time = Timestamp::from_second(second).unwrap();
            let name = Some(name.as_str()).filter(|name| !name.is_empty());
            assert_eq!(parse(&display_name(time, name)), Some((time, name)));
        }
    }
}
