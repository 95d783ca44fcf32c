//! Which packet goes first while a project check is broken on the base.

use dualloop_core::base::finding::Gate;
use dualloop_core::plan::{Packet, Plan};
use dualloop_core::run::effect::wanted;
use dualloop_core::run::event::{Event, Flags, Halt, Outcome, Policy};

use crate::harness::{Run, critical, packet, policy};

fn fixer(files: &[&str], after: &[&str]) -> Packet {
    Packet { checks: vec!["make test".into()], ..packet("fix", files, after) }
}

fn waiting_for_the_baseline(slots: u32) -> Policy {
    Policy { baseline_first: true, ..policy(slots, 1) }
}

fn on_a_broken_base(packets: Vec<Packet>) -> Run {
    let mut run = Run::unopened();
    run.is_broken = true;
    run.reopen(packets, waiting_for_the_baseline(3));
    run
}

#[test]
fn with_no_packet_that_lists_the_check_nothing_starts() {
    let run = on_a_broken_base(vec![packet("a", &["a"], &[])]);

    assert!(matches!(run.state.session.halt, Some(Halt::BrokenBase(_))));
    assert_eq!((run.working(), run.state.outcome()), (vec![], Outcome::NotSetUp));
}

#[test]
fn the_packet_that_lists_it_goes_before_an_earlier_one_with_the_same_files() {
    let others = [packet("a", &["a"], &[]), packet("b", &["b"], &[])];
    let mut run = on_a_broken_base([&others[..], &[fixer(&["a"], &[])]].concat());
    assert_eq!(run.working(), ["fix"]);

    run.land("fix");
    assert_eq!(run.working(), ["a", "b"]);
}

#[test]
fn what_it_comes_after_lands_first_and_is_not_merged_without_it() {
    let packets = vec![packet("a", &["a"], &[]), packet("b", &["b"], &[]), fixer(&["f"], &["b"])];
    let mut run = on_a_broken_base(packets);
    assert_eq!(run.working(), ["b"]);
    run.land("b");
    assert_eq!(run.working(), ["fix"]);

    run.submit("fix", critical(Gate::Checks));
    assert_eq!(
        (wanted(&run.state, run.now, false), run.state.outcome()),
        (vec![], Outcome::Failed)
    );
}

#[test]
fn finished_work_of_an_earlier_session_leaves_the_only_slot_to_the_fix() {
    let mut run = Run::new(vec![packet("a", &["a"], &[])], waiting_for_the_baseline(1));
    run.submit("a", Vec::new());
    run.is_broken = true;
    run.reopen(vec![packet("a", &["a"], &[]), fixer(&["f"], &[])], waiting_for_the_baseline(1));
    assert_eq!(run.working(), ["fix"]);

    run.land("fix");
    assert!(run.get("a").phase.is_active() && run.get("a").attempts.len() == 1);
}

#[test]
fn fix_base_lists_the_check_in_the_first_packet_that_can_start() {
    let mut run = Run::unopened();
    run.is_broken = true;
    let packets = vec![packet("a", &["a"], &["b"]), packet("b", &["b"], &[])];
    let plan = Plan { packets, ..Plan::default() };
    run.state.apply(run.now, &Event::PlanFrozen { source: None, plan });
    let flags = Flags { fix_base: true, ..Flags::default() };
    run.record(Event::SessionOpened { policy: Box::new(waiting_for_the_baseline(2)), flags });

    assert_eq!(run.working(), ["b"]);
    assert_eq!(run.get("b").packet.checks, ["make test"]);
}
