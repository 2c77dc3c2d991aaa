//! The loop on a paused clock, at the default pace.

mod fake;

use std::rc::Rc;
use std::time::Duration;

use tokio::task::LocalSet;

use self::fake::{Fate, Google, NEVER, Switch};
use super::Run;
use super::progress::Progress;
use crate::config::Config;
use crate::config::controls::{Command, Controls};
use crate::config::variables::Flags;
use crate::engine::outcome::Outcome::{self, *};
use crate::google::api::Api;
use crate::google::auth::credentials::Credentials;
use crate::google::error::Class;
use crate::google::http::client::Http;
use crate::google::http::endpoints::Endpoints;
use crate::google::timing::Timing;
use crate::inventory::reader::{Cloud, Memory, Reader};
use crate::kinds::section::Target;
use crate::values::env::Env;
use crate::values::scope::Scope;

const SECOND: Duration = Duration::from_secs(1);
const MINUTE: Duration = Duration::from_secs(60);

/// Nothing is sent through it.
fn cloud(waits: bool) -> Rc<Cloud> {
    let env = Env::from_iter([("CLOUDSDK_AUTH_ACCESS_TOKEN", "unused-token")]);
    let endpoints = Endpoints::from_env(&env).unwrap();
    let credentials = Credentials::choose(&env, &endpoints).unwrap();
    Cloud::new(
        Api::new(
            Http::new(Rc::new(crate::host::Process), Timing::default()),
            endpoints,
            credentials,
        ),
        waits,
    )
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Apply,
    Skip,
    Plan,
}

struct Ended {
    google: Rc<Google>,
    took: Duration,
    outcomes: Vec<Outcome>,
    /// Of the first target: whether it wrote, and how many writes are confirmed and unconfirmed.
    record: (bool, usize, usize),
}

impl Ended {
    fn writes(&self) -> Vec<Duration> {
        self.google.writes.borrow().clone()
    }

    /// The most requests in any minute after the first look.
    fn busiest_minute(&self) -> usize {
        let times = self.google.requests.borrow();
        let minute_from = |n: usize| times[n..].partition_point(|at| *at < times[n] + MINUTE);
        (0..times.len()).filter(|n| times[*n] > SECOND).map(minute_from).max().unwrap()
    }
}

async fn run(mode: Mode, google: Google, switches: Vec<Switch>) -> Ended {
    let google = Rc::new(google);
    let yaml: String = (0..switches.len()).map(|n| format!("t{n}x: {{service: a}}, ")).collect();
    let mut controls = Controls::default();
    controls.config_yaml = Some(format!("{{project: shop, negs: {{{yaml}}}}}"));
    let config = Config::load(Command::Apply, &Flags::default(), &controls, &Env::default());
    let mut targets = config.unwrap().targets;
    for (target, switch) in targets.iter_mut().zip(switches) {
        let wanted = switch.wanted;
        target.checked = Target::new(Switch { google: google.clone(), ..switch });
        target.checked.demand.flag("on", wanted);
        target.skips_missing = mode == Mode::Skip;
    }
    let (cloud, mut progress) = (cloud(mode != Mode::Plan), Progress::new(&targets));
    progress.is_plan = mode == Mode::Plan;
    let run = Run { writer: &*google, ..Run::new(&cloud, &progress) };
    let _ = tokio::time::timeout(Timing::default().deadline(), run.converge()).await;
    let record = progress.rows[0].record.borrow();
    Ended {
        google: google.clone(),
        took: google.now(),
        outcomes: progress.rows.iter().map(|row| row.outcome()).collect(),
        record: (record.changed(), record.confirmed().len(), record.unconfirmed().len()),
    }
}

fn turn(on: bool) -> Switch {
    Switch { wanted: Some(on), ..Switch::default() }
}

async fn turn_on(google: Google) -> Ended {
    run(Mode::Apply, google, vec![turn(true)]).await
}

#[tokio::test(start_paused = true)]
async fn what_each_history_of_writes_comes_to() {
    use Fate::*;
    let operation = |unknown_for, takes| Operation { unknown_for, takes };
    let made = (Changed, (true, 1, 0));
    // The writes' fates; the outcome and the record; how many were sent; the most seconds taken.
    let table: [(&[Fate], _, _, _); 11] = [
        (&[Stored], made, 1, 1),
        (&[StoredButReplyLost], made, 1, 1),
        (&[Error(Class::Conflict), Stored], made, 2, 1),
        (&[Error(Class::NotFound), Stored], made, 2, 1),
        (&[Error(Class::Broken), Stored], made, 2, 3),
        (&[Error(Class::Fatal)], (Failed, (false, 0, 0)), 1, 1),
        (&[Error(Class::Broken), Error(Class::Fatal)], (Failed, (true, 0, 1)), 2, 3),
        (&[Undone], (Failed, (true, 0, 0)), 3, 8),
        (&[operation(SECOND * 20, MINUTE)], made, 1, 64),
        (&[operation(NEVER, SECOND)], made, 1, 35),
        (&[operation(Duration::ZERO, NEVER)], (Pending, (true, 0, 1)), 1, 541),
    ];
    for (row, (fates, expected, writes, seconds)) in table.into_iter().enumerate() {
        let ended = turn_on(Google::with(fates)).await;
        assert_eq!((ended.outcomes[0], ended.record), expected, "row {row}");
        assert_eq!(ended.writes().len(), writes, "row {row}");
        assert!(ended.took < SECOND * seconds, "row {row}: {:?}", ended.took);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_back_is_repeated_for_two_seconds_before_another_write() {
    for (lag, writes) in [(1900, 1), (3000, 2)] {
        let ended = turn_on(Google { lag: Duration::from_millis(lag), ..Google::default() }).await;
        assert_eq!((ended.outcomes[0], ended.writes().len()), (Changed, writes));
        assert!(ended.writes().windows(2).all(|pair| pair[1] - pair[0] >= SECOND * 2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_resource_is_changed_within_one_pause_and_plan_does_not_wait() {
    let late = || Google { is_there: |now| now >= MINUTE, ..Google::default() };
    let ended = turn_on(late()).await;
    assert_eq!(ended.outcomes, [Changed]);
    assert!((MINUTE..MINUTE + SECOND * 4).contains(&ended.took));
    for (google, outcome) in [(late as fn() -> _, Pending), (Google::default, WouldChange)] {
        let ended = run(Mode::Plan, google(), vec![turn(true)]).await;
        assert_eq!((ended.outcomes[0], ended.writes().len()), (outcome, 0));
        assert!(ended.took < SECOND);
    }
}

#[tokio::test(start_paused = true)]
async fn an_absence_counts_only_if_the_same_one_is_seen_a_second_later() {
    // When the resource is there; when somebody's addition shows; what a removal comes to.
    type IsThere = fn(Duration) -> bool;
    let table: [(IsThere, _, _); 6] = [
        (|_| false, NEVER, NotApplicable),
        (|_| true, NEVER, Unchanged),
        (|_| true, SECOND * 9 / 10, Changed),
        (|now| now > SECOND * 9 / 10, Duration::ZERO, Changed),
        (|now| now > SECOND * 9 / 10, SECOND * 19 / 10, Changed),
        (|now| now.as_secs() != 1, SECOND, Changed),
    ];
    for (row, (is_there, added_at, outcome)) in table.into_iter().enumerate() {
        let history = vec![(added_at, true)].into();
        let google = Google { is_there, history, ..Google::default() };
        let ended = run(Mode::Skip, google, vec![turn(false)]).await;
        assert_eq!(ended.outcomes, [outcome], "row {row}");
        assert!((SECOND..SECOND * 3).contains(&ended.took), "row {row}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_delays_no_write_and_what_is_undone_meanwhile_is_made_again() {
    let waiting = Switch { serves_at: 20, ..turn(true) };
    let undoing = Google { history: vec![(SECOND * 10, false)].into(), ..Google::default() };
    let ended = run(Mode::Apply, undoing, vec![waiting]).await;
    assert_eq!((ended.outcomes[0], ended.record), (Changed, (true, 1, 0)));
    assert!(matches!(ended.writes()[..], [first, again] if first < SECOND && again >= SECOND * 20));
}

#[tokio::test(start_paused = true)]
async fn what_is_undone_is_made_again_before_the_wait_ends_since_that_may_need_it() {
    let waiting = Switch { serves_at: 300, ..turn(true) };
    let undoing = Google { history: vec![(MINUTE, false)].into(), ..Google::default() };
    let ended = run(Mode::Apply, undoing, vec![waiting]).await;
    assert!(matches!(ended.writes()[..], [_, again] if again < MINUTE * 2), "{:?}", ended.writes());
}

#[tokio::test(start_paused = true)]
async fn targets_that_agree_share_one_write_and_their_reads() {
    let ended = run(Mode::Apply, Google::default(), vec![turn(true); 500]).await;
    assert_eq!(ended.outcomes.iter().filter(|outcome| **outcome == Unchanged).count(), 499);
    assert_eq!((ended.writes().len(), ended.google.requests.borrow().len()), (1, 4));
}

#[tokio::test(start_paused = true)]
async fn a_target_that_is_failed_by_its_opposite_stops_waiting() {
    let waiting = Switch { serves_at: NEVER.as_secs(), ..turn(true) };
    let opposite = Switch { found_at: 10, ..turn(false) };
    let ended = run(Mode::Apply, Google::default(), vec![waiting, opposite]).await;
    assert_eq!((&ended.outcomes[..], ended.writes().len()), (&[Failed; 2][..], 1));
    assert!(ended.took < SECOND * 20, "{:?}", ended.took);
}

#[tokio::test(start_paused = true)]
async fn a_target_with_nothing_to_change_waits_for_no_lock() {
    let google = Google::with(&[Fate::Operation { unknown_for: Duration::ZERO, takes: NEVER }]);
    let finder = Switch { found_at: 10, ..Switch::default() };
    assert_eq!(run(Mode::Apply, google, vec![turn(true), finder]).await.outcomes[1], Unchanged);
}

#[tokio::test(start_paused = true)]
async fn no_minute_of_waiting_holds_more_than_300_requests() {
    for (targets, checks) in [(1, 1), (1, 400), (50, 2), (100, 2), (200, 2), (20, 0)] {
        let switch = Switch { serves_at: NEVER.as_secs(), checks, ..Switch::default() };
        let ended = run(Mode::Apply, Google::default(), vec![switch; targets]).await;
        let busiest = ended.busiest_minute();
        assert!((20..=300).contains(&busiest), "{targets} targets of {checks}: {busiest}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_does_not_queue_behind_those_that_wait() {
    let waiting = Switch { serves_at: NEVER.as_secs(), checks: 400, ..Switch::default() };
    let late = Switch { found_at: 10, ..turn(true) };
    let ended = run(Mode::Apply, Google::default(), vec![late, waiting]).await;
    let (listings, written) = (ended.google.listings.borrow(), ended.writes()[0]);
    let found = *listings.iter().find(|at| **at >= SECOND * 10).unwrap();
    assert!(written < found + SECOND / 10, "{found:?} {written:?}");
}

#[tokio::test(start_paused = true)]
async fn a_run_that_looks_once_lets_every_target_wait_for_a_shared_background_read() {
    let (cloud, place) = (&cloud(false), &Scope::default().offline_place());
    let memory = Memory::default();
    let look = Reader::new(cloud, place, &memory);
    let ask = async || {
        let read = async |_: Reader<'_>| {
            tokio::time::sleep(SECOND).await;
            Ok(())
        };
        look.in_background("key", Duration::ZERO, read).await.is_some()
    };
    let answered = LocalSet::new().run_until(async { tokio::join!(ask(), ask()) }).await;
    assert_eq!(answered, (true, true));
}
