//! A proposed change to the guidance, and its replays side by side.

use dualloop_core::base::money::price;
use dualloop_core::improve::{Comparison, Side, TrialVerdict};
use dualloop_core::text::count;
use dualloop_host::services::improve::{Proposal, Skipped};

use super::{Styled, Tone, diff};

pub fn comparison(proposal: &Proposal) -> Styled {
    let comparison = Comparison::of(&proposal.pairs);
    let Comparison { sample, without, with, .. } = comparison;
    let mut text = diff(&proposal.diff);
    text.plain("\n");
    if sample > 0 {
        let row = |name: &str, without: &str, with: &str| format!("{name:11}{without:20}{with}\n");
        let rate = |Side { first_try, .. }| {
            format!("{first_try} of {sample} ({}%)", first_try * 100 / sample)
        };
        let troubled = proposal.pairs.iter().filter(|pair| pair.met_friction).count();
        text.add(Tone::Strong, &row("", "without", "with the change"))
            .plain(&row("first try", &rate(without), &rate(with)))
            .plain(&row("cost", &price(&without.usage), &price(&with.usage)))
            .plain(&format!(
                "\nSample: {}, of which {troubled} had met friction. Both kinds are taken by turns.\n",
                count(sample, "past packet")
            ));
    }
    let Skipped { base_gone, hidden_checks, not_judged } = proposal.skipped;
    let skipped = [
        (base_gone, "whose base commit is gone"),
        (hidden_checks, "with hidden checks"),
        (not_judged, "whose replay was not judged"),
    ];
    for (number, cause) in skipped.into_iter().filter(|(number, _)| *number > 0) {
        text.plain(&format!("Skipped: {} {cause}.\n", count(number, "packet")));
    }
    let tone = match comparison.verdict {
        TrialVerdict::Helps if comparison.significant => Tone::Good,
        TrialVerdict::Harms => Tone::Bad,
        TrialVerdict::Helps | TrialVerdict::NoDifference | TrialVerdict::Untested => {
            Tone::Attention
        }
    };
    text.plain(&format!("Cost with the planner's: {}.\n", price(&proposal.spent)))
        .add(tone, &comparison.describe())
        .plain("\n");
    text
}
