//! What outlasts a run: the lessons that agents give, and the friction that they meet.

pub mod friction;
pub mod lesson;
pub mod section;

use crate::base::id::digest;

/// How often a lesson is given before it is established, and friction met before it is escalated.
pub const THRESHOLD: u32 = 3;

/// The same for texts that differ only in case, spacing and punctuation. `None` if that is all.
fn id_of(prefix: char, within: &str, text: &str) -> Option<String> {
    let fingerprint: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    (!fingerprint.is_empty())
        .then(|| format!("{prefix}{}", &digest(format!("{within}\n{fingerprint}"))[..8]))
}
