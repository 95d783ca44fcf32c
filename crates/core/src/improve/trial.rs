//! Compares replays with and without a change, and tests whether the difference is significant.

use serde::{Deserialize, Serialize};

use crate::base::agent::Usage;
use crate::base::id::PacketId;
use crate::run::state::{Attempt, Phase, State};
use crate::text::count;
use crate::view::RunView;

/// The largest p-value that counts as significant.
const SIGNIFICANCE: f64 = 0.05;
/// The fewest differing pairs that can give a significant result, even if they all agree.
const MIN_DIFFERING_PAIRS: usize = 6;

/// The result of one replay of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayResult {
    pub passed: bool,
    #[serde(flatten)]
    pub usage: Usage,
}

impl ReplayResult {
    /// Reads the result of a replay. The error says why the replay shows nothing about the
    /// guidance.
    pub fn of(state: &State) -> Result<Self, String> {
        let judged = state.worklist.planned().next().and_then(|progress| match progress.phase {
            _ if state.session.is_cut_short() => None,
            Phase::Landed { .. } | Phase::Concluded => Some(true),
            Phase::Waiting { .. } => Some(false),
            _ => progress.latest().is_some_and(Attempt::is_rejected).then_some(false),
        });
        judged.map(|passed| Self { passed, usage: state.usage }).ok_or_else(|| {
            let reason = RunView::new(state, false, state.session.opened).reason;
            reason.unwrap_or_else(|| "Its work was never judged.".into())
        })
    }
}

/// One past packet, tried both ways.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub packet: PacketId,
    pub met_friction: bool,
    pub without: ReplayResult,
    pub with: ReplayResult,
}

/// The totals of all replays with the change, or of all without it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Side {
    pub first_try: usize,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialVerdict {
    Helps,
    Harms,
    NoDifference,
    Untested,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub sample: usize,
    pub without: Side,
    pub with: Side,
    /// The number of packets that passed only with the change. `worse` counts those that passed
    /// only without it.
    pub better: usize,
    pub worse: usize,
    /// Which side did better. It is only a hint unless `significant` is set.
    pub verdict: TrialVerdict,
    pub p_value: f64,
    pub significant: bool,
}

impl Comparison {
    pub fn of(pairs: &[Pair]) -> Self {
        let side = |pick: fn(&Pair) -> ReplayResult| Side {
            first_try: pairs.iter().filter(|pair| pick(pair).passed).count(),
            usage: pairs.iter().map(|pair| pick(pair).usage).sum(),
        };
        let better = pairs.iter().filter(|p| p.with.passed && !p.without.passed).count();
        let worse = pairs.iter().filter(|p| !p.with.passed && p.without.passed).count();
        let verdict = match better.cmp(&worse) {
            _ if pairs.is_empty() => TrialVerdict::Untested,
            std::cmp::Ordering::Greater => TrialVerdict::Helps,
            std::cmp::Ordering::Less => TrialVerdict::Harms,
            std::cmp::Ordering::Equal => TrialVerdict::NoDifference,
        };
        let (without, with) = (side(|pair| pair.without), side(|pair| pair.with));
        let p_value = sign_test(better, worse);
        let significant = p_value <= SIGNIFICANCE;
        Self { sample: pairs.len(), without, with, better, worse, verdict, p_value, significant }
    }

    pub fn describe(&self) -> String {
        let Self { better, worse, p_value, .. } = self;
        let tally = format!("{} did better with it, and {worse} worse", count(*better, "packet"));
        let p = if *p_value < 0.001 { "p < 0.001".into() } else { format!("p = {p_value:.3}") };
        let verb = match self.verdict {
            TrialVerdict::Untested => return "Untested: no packet was replayed both ways.".into(),
            TrialVerdict::NoDifference if self.sample < MIN_DIFFERING_PAIRS => {
                return format!(
                    "No difference seen: {tally}. The sample is too small to rule one out."
                );
            }
            TrialVerdict::NoDifference => return format!("No difference seen: {tally}."),
            TrialVerdict::Helps => "help",
            TrialVerdict::Harms => "harm",
        };
        match self.significant {
            true => format!("It {verb}s: {tally}. That is unlikely to be chance (sign test, {p})."),
            false => format!(
                "It may {verb}: {tally}. The sample is too small to tell that from chance (sign test, {p})."
            ),
        }
    }
}

/// Returns the two-sided p-value: how often a fair coin would split the differing pairs at least
/// this unevenly.
fn sign_test(better: usize, worse: usize) -> f64 {
    let tosses = better + worse;
    let (mut exactly, mut tail) = (0.5_f64.powf(tosses as f64), 0.0);
    for heads in 0..=better.min(worse) {
        tail += exactly;
        exactly *= (tosses - heads) as f64 / (heads + 1) as f64;
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_is_exact_and_two_sided() {
        for (better, worse, p) in [(0, 0, 1.0), (3, 3, 1.0), (0, 3, 0.25), (8, 2, 112.0 / 1024.0)] {
            assert!((sign_test(better, worse) - p).abs() < 1e-12, "{better} to {worse}");
        }
        assert!(sign_test(MIN_DIFFERING_PAIRS, 0) <= SIGNIFICANCE);
        assert!(sign_test(MIN_DIFFERING_PAIRS - 1, 0) > SIGNIFICANCE);
    }
}
