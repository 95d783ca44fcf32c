//! Journals that a release wrote must replay in every later one. Add to them, and never edit one.

use dualloop_core::run::state::State;
use dualloop_core::view::{PacketState, RunState, RunView};
use jiff::Timestamp;

#[test]
fn a_journal_of_format_1_replays_whole() {
    let mut lines = include_str!("journals/format-1.jsonl").lines();
    let mut state = State::new(serde_json::from_str(lines.next().unwrap()).unwrap());
    for event in lines {
        state.apply(Timestamp::UNIX_EPOCH, &serde_json::from_str(event).unwrap());
    }

    let view = RunView::new(&state, false, Timestamp::UNIX_EPOCH);
    let packets: Vec<_> = view.packets.iter().map(|p| (p.state, p.attempts, p.merged)).collect();
    let expected = [
        (PacketState::Done, 2, true),
        (PacketState::Done, 1, true),
        (PacketState::Failed, 2, false),
        (PacketState::Skipped, 0, false),
    ];
    assert_eq!(packets, expected);
    assert_eq!((view.state, view.usage.cost_usd), (Some(RunState::Failed), Some(1.25)));
}
