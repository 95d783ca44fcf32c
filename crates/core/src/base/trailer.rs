//! The trailers that dualloop adds to a commit message.

pub const PACKET_TRAILER: &str = "Packet";
pub const TASK_TRAILER: &str = "Task-Digest";
pub const REPLACES_TRAILER: &str = "Replaces-Packet";

/// Whether this is one line of the form `Name: value` that is not one of dualloop's trailers.
pub fn is_foreign_trailer(line: &str) -> bool {
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    line.split_once(": ").is_some_and(|(name, _)| is_name(name))
        && !line.contains(char::is_control)
        && !is_own_trailer(line)
}

/// Whether git would read the line as one of dualloop's trailers. Git ignores the case of a
/// trailer's name, and spaces before its colon.
pub(crate) fn is_own_trailer(line: &str) -> bool {
    let name = line.split_once(':').map_or("", |(name, _)| name.trim_end());
    [PACKET_TRAILER, TASK_TRAILER, REPLACES_TRAILER]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(name))
}
