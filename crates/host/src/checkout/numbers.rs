//! The checkouts' numbers, which select their ports, and the names of their folders.

use dualloop_core::base::id::SlotNumber;

/// The first clean checkout is number 0, and the others come after this. Slots lie between.
const LAST_SLOT: u32 = 300;

/// The number of the clean checkout at that position in the pool, which starts at 0.
pub(crate) fn clean_number(position: u32) -> SlotNumber {
    SlotNumber(if position == 0 { 0 } else { LAST_SLOT + position })
}

pub(super) fn is_clean(number: SlotNumber) -> bool {
    !(1..=LAST_SLOT).contains(&number.0)
}

/// What the user calls it, such as `slot 2` or `checkout 1`.
pub(crate) fn describe_number(number: SlotNumber) -> String {
    match is_clean(number) {
        true => format!("checkout {}", number.0.saturating_sub(LAST_SLOT) + 1),
        false => format!("slot {number}"),
    }
}

pub(super) fn name_of(number: SlotNumber) -> String {
    match number.0 {
        0 => "clean".into(),
        1..=LAST_SLOT => format!("slot-{number}"),
        more => format!("clean-{}", more - LAST_SLOT + 1),
    }
}

/// The checkout to which an entry of the checkouts' folder belongs, by its name.
pub(super) fn owner_of(entry: &str) -> Option<&str> {
    let name = entry.trim_end_matches(".d");
    let number = name.strip_prefix("slot-").or(name.strip_prefix("clean-"));
    (name == "clean" || number.is_some_and(|it| it.parse::<u32>().is_ok())).then_some(name)
}
