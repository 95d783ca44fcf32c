//! The supervisor's rules, one in each test.

use dualloop_core::base::agent::{Outage, OutageKind};
use dualloop_core::base::finding::{Finding, Gate, Severity};
use dualloop_core::base::id::{PacketNumber, SlotNumber};
use dualloop_core::base::path::RepoPath;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::effect::is_paused;
use dualloop_core::run::event::{Contents, Ending, Event, Outcome, Policy, Request};
use dualloop_core::run::state::Phase;
use jiff::SignedDuration;

use crate::harness::{Run, START, commit, critical, packet, policy};

fn outage(kind: OutageKind) -> Ending {
    Ending::Unavailable(Outage { kind, message: "No service.".into(), of_one_model: false })
}

fn alone(attempts: u32) -> Run {
    Run::new(vec![packet("a", &["a"], &[])], policy(1, attempts))
}

#[test]
fn the_packet_with_the_longest_chain_behind_it_starts_first() {
    let packets = vec![
        packet("lone", &["l"], &[]),
        packet("head", &["h"], &[]),
        packet("middle", &["h", "m"], &[]),
        packet("tail", &["t"], &["middle"]),
    ];
    let mut run = Run::new(packets, policy(1, 1));
    for id in ["head", "middle", "lone", "tail"] {
        assert_eq!(run.working(), [id]);
        run.land(id);
    }
}

#[test]
fn a_correction_keeps_its_slot_and_only_a_conflict_moves_its_base() {
    let mut run = Run::new(vec![packet("a", &["a"], &[]), packet("b", &["b"], &[])], policy(2, 3));
    let place = |run: &Run| {
        let dispatch = &run.get("b").latest().unwrap().dispatch;
        (dispatch.slot, dispatch.base.clone())
    };
    run.land("a");
    run.submit("b", critical(Gate::Checks));
    assert_eq!(place(&run), (SlotNumber(2), commit(0)));
    run.submit("b", Vec::new());
    run.reject("b");
    assert_eq!(place(&run), (SlotNumber(2), run.state.branch.tip().clone()));
}

#[test]
fn bad_work_climbs_the_ladder_then_fails_and_skips_what_comes_after() {
    let ladder = vec!["small".parse().unwrap(), "large".parse().unwrap()];
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &["a"])];
    let mut run = Run::new(packets, Policy { ladder, ..policy(1, 2) });
    for agent in ["small", "small", "large", "large"] {
        assert_eq!(run.get("a").latest().unwrap().dispatch.agent.name, agent);
        run.submit("a", critical(Gate::Checks));
    }
    let reason = "Gave up after 4 attempts. `make test` fails.".into();
    assert_eq!(run.get("a").phase, Phase::Failed { reason });
    assert!(matches!(run.get("b").phase, Phase::Skipped { .. }));
}

#[test]
fn questions_interruptions_and_minor_findings_spend_no_attempt() {
    let mut run = alone(1);
    run.end("a", Ending::Blocked { question: "Which?".into() });
    run.answer("a", "That one.", &[]);
    for ending in [Ending::Interrupted, Ending::Lost, Ending::Forgot] {
        run.end("a", ending);
    }
    run.submit("a", vec![Finding::new(Gate::Style, Severity::Minor, "It was formatted.")]);
    assert_eq!(run.get("a").phase, Phase::Integrating);
    assert_eq!(run.get("a").spent().count(), 0);
}

#[test]
fn a_conflict_with_the_users_new_commit_spends_no_attempt() {
    let mut run = alone(1);
    run.head = commit(100);
    run.land("a");
    run.reject("a");
    assert_eq!(run.working(), ["a"]);
    assert_eq!(run.get("a").latest().unwrap().dispatch.base, commit(100));
}

#[test]
fn a_worker_that_keeps_vanishing_fails() {
    let mut run = alone(1);
    (0..3).for_each(|_| run.end("a", Ending::Lost));
    assert!(matches!(run.get("a").phase, Phase::Failed { .. }));
}

#[test]
fn the_back_off_doubles_up_to_a_limit_and_at_last_waits_for_the_user() {
    let mut run = alone(1);
    let mut waits = Vec::new();
    run.end("a", outage(OutageKind::Passing));
    while let Some(until) = run.state.session.pauses["small"].until {
        assert!(is_paused(&run.state, run.now));
        waits.push(until.duration_since(run.now).as_secs());
        run.now = until;
        run.settle();
        run.end("a", outage(OutageKind::Passing));
    }
    assert_eq!((&waits[..8], waits.len()), (&[15, 30, 60, 120, 240, 480, 900, 900][..], 18));
    assert_eq!((run.state.outcome(), run.get("a").spent().count()), (Outcome::Waiting, 0));
}

#[test]
fn a_usage_limit_pauses_only_its_own_agent_until_the_reset() {
    let mut other = packet("b", &["b"], &[]);
    other.agent = vec!["large".parse().unwrap()];
    let mut run = Run::new(vec![packet("a", &["a"], &[]), other], policy(1, 1));
    let reset = START + SignedDuration::from_hours(2);
    run.end("a", outage(OutageKind::LimitUntil(reset)));
    run.land("b");
    assert!(run.working().is_empty() && is_paused(&run.state, run.now));
    run.now = reset;
    run.settle();
    assert_eq!(run.working(), ["a"]);
}

#[test]
fn rejecting_a_landed_packet_shelves_its_dependents_which_return_without_a_worker() {
    let packets =
        vec![packet("a", &["a"], &[]), packet("b", &["b"], &["a"]), packet("c", &["c"], &[])];
    let mut run = Run::new(packets, policy(1, 2));
    ["a", "b", "c"].into_iter().for_each(|id| run.land(id));
    run.reject("a");
    assert_eq!(run.get("b").phase, Phase::Shelved);
    assert!(run.get("c").phase.is_landed());
    run.pass_recheck();
    run.land("a");
    assert_eq!(run.get("b").phase, Phase::Integrating);
    assert_eq!(run.get("b").attempts.len(), 1);
}

#[test]
fn a_skipped_packet_runs_once_the_plan_drops_the_failure_before_it() {
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &["a"])];
    let mut run = Run::new(packets, policy(1, 1));
    run.submit("a", critical(Gate::Checks));
    run.reopen(vec![packet("b", &["b"], &[])], policy(1, 1));
    assert_eq!(run.working(), ["b"]);
}

#[test]
fn an_inspection_from_before_the_merge_does_not_undo_it() {
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &["a"])];
    let mut run = Run::new(packets, policy(1, 1));
    run.land("a");
    run.end("b", Ending::Blocked { question: "Which?".into() });
    run.pass_recheck();
    let (old, merged) = (Some(commit(0)), run.state.branch.tip().clone());
    let dirty = [(run.get("b").number, vec![RepoPath::from_git("b")])].into();
    run.record(Event::CheckoutInspected { head: old.clone(), dirty, touched: [].into() });
    run.state.apply(run.now, &Event::Merged { contents: Contents::Branch, commit: merged.clone() });
    let request = Request::Answer { text: "That.".into(), files: vec![], allow: vec![] };
    let packet = run.get("b").number;
    run.state.apply(run.now, &Event::Requested { id: "1".into(), packet, request });
    run.head = merged.clone();
    run.record(Event::CheckoutInspected { head: old, dirty: [].into(), touched: [].into() });
    assert_eq!(run.working(), ["b"]);
    assert_eq!(run.get("b").latest().unwrap().dispatch.base, merged);
}

#[test]
fn a_correction_waits_if_the_new_session_has_fewer_slots_or_shared_files() {
    for (slots, files) in [(1, ["b", "c"]), (2, ["b", "a"])] {
        let first = packet("a", &["a"], &[]);
        let mut run = Run::new(vec![first.clone(), packet("b", &["b"], &[])], policy(2, 2));
        run.reopen(vec![first, packet("b", &files, &[])], policy(slots, 2));
        run.submit("b", critical(Gate::Checks));
        assert_eq!(run.working(), ["a"]);
        run.land("a");
        assert_eq!(run.working(), ["b"]);
    }
}

#[test]
fn an_agent_keeps_to_its_share_and_others_take_the_rest() {
    let other = Packet { agent: vec!["other".parse().unwrap()], ..packet("c", &["c"], &[]) };
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &[]), other];
    let mut run =
        Run::new(packets, Policy { shares: [("small".into(), 1)].into(), ..policy(3, 3) });
    assert_eq!(run.working(), ["a", "c"]);
    run.submit("a", critical(Gate::Checks));
    assert_eq!(run.working(), ["a", "c"]);
    run.land("a");
    assert_eq!(run.working(), ["b", "c"]);
}

#[test]
fn what_is_left_of_the_budget_is_shared_among_those_that_can_spend_it() {
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &[])];
    let smallest_caps = [("small".into(), 0.0)].into();
    let mut run =
        Run::new(packets, Policy { budget_usd: Some(2.0), smallest_caps, ..policy(5, 3) });
    let part = |run: &Run| run.get("b").latest().unwrap().dispatch.budget_usd;
    assert_eq!(part(&run), Some(1.0));
    run.land("a");
    run.end("b", Ending::Interrupted);
    assert_eq!(part(&run), Some(1.5));
}

#[test]
fn an_agent_with_no_cap_has_one_slot_and_then_as_many_as_its_highest_cost_allows() {
    let packets = ["a", "b", "c", "d", "e"].map(|id| packet(id, &[id], &[]));
    let mut run = Run::new(packets.into(), Policy { budget_usd: Some(0.7), ..policy(5, 3) });
    assert_eq!(run.working(), ["a"]);
    run.land("a");
    assert_eq!((run.working(), &run.state.session.halt), (vec!["b", "c"], &None));
}

#[test]
fn a_cap_counts_as_the_smallest_that_the_agent_takes() {
    let packets = ["a", "b", "c", "d", "e"].map(|id| packet(id, &[id], &[]));
    let smallest_caps = [("small".into(), 0.3)].into();
    let run =
        Run::new(packets.into(), Policy { budget_usd: Some(0.5), smallest_caps, ..policy(5, 3) });
    assert_eq!(run.working(), ["a", "b"]);
}

#[test]
fn a_model_that_is_refused_holds_up_no_other_model_of_its_agent() {
    let by =
        |id, model: &str| Packet { agent: vec![model.parse().unwrap()], ..packet(id, &[id], &[]) };
    let mut run =
        Run::new(vec![by("a", "x:gone"), by("b", "x:gone"), by("c", "x:fine")], policy(1, 3));
    let message = "No such model.".into();
    run.end(
        "a",
        Ending::Unavailable(Outage { kind: OutageKind::NeedsUser, message, of_one_model: true }),
    );
    assert_eq!(run.working(), ["c"]);
}

#[test]
fn no_other_plan_takes_over_a_run_whose_list_is_finished() {
    let held_back = || Policy { merge: false, ..policy(1, 1) };
    let mut run = Run::new(vec![packet("a", &["a"], &[])], held_back());
    run.land("a");
    run.reopen(Vec::new(), held_back());
    assert!(run.state.is_unfinished());

    let other = Plan { packets: vec![packet("b", &["b"], &[])], ..Plan::default() };
    assert!(!run.state.continues(Some("other.toml"), &other));
}

#[test]
fn a_request_for_a_packet_that_the_run_lacks_changes_nothing() {
    let mut run = Run::new(vec![packet("a", &["a"], &[])], policy(1, 1));
    let packet = PacketNumber::from_index(7);
    run.record(Event::Requested { id: "by-hand".into(), packet, request: Request::Retry });
    assert_eq!(run.working(), ["a"]);
}
