//! What is kept across runs: the lessons that agents give, and the friction that they meet.

pub mod friction;
pub mod lesson;
pub mod section;

use crate::base::id::digest;

/// How often a lesson is given before it is established, and friction met before it is escalated.
pub const THRESHOLD: u32 = 3;

/// Derives an id from the text, ignoring case, spacing and punctuation. `None` if the text has
/// nothing else.
fn id_of(prefix: char, within: &str, text: &str) -> Option<String> {
    let fingerprint: String = text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect();
    (!fingerprint.is_empty())
        .then(|| format!("{prefix}{}", &digest(format!("{within}\n{fingerprint}"))[..8]))
}
