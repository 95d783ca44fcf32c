//! The message of a packet's commit, by which a later run knows that the packet is done.

pub mod merged;

use std::sync::LazyLock;

use regex::Regex;

use crate::base::id::digest;
use crate::base::trailer::{
    PACKET_TRAILER, REPLACES_TRAILER, TASK_TRAILER, is_foreign_trailer, is_own_trailer,
};
use crate::config::{ProjectSettings, SUBJECT};
use crate::list::task::ORIGIN;
use crate::plan::Packet;
use crate::text::{one_line, pattern, printable, shorten};

const TITLE_LIMIT: usize = 100;
const BODY_LIMIT: usize = 2_000;
const BODY_WIDTH: usize = 72;

/// A worker's description of its work, for the commit message.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Description {
    pub subject: Option<String>,
    pub summary: Option<String>,
}

/// A digest of the packet's task, which distinguishes it from another task with the same id.
pub fn task_digest(packet: &Packet) -> String {
    digest(packet.task.trim())
}

/// Fills in the template of a commit subject. `given` is the worker's subject.
pub fn subject(template: &str, packet: &Packet, given: Option<&str>) -> String {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{(id|title|subject)\}"));
    // The id of an open packet is mostly made from its title, and so adds nothing.
    let adds_id = template == SUBJECT && given.is_none() && !packet.is_open();
    let template = if adds_id { "{id}: {title}" } else { template };
    let fill = |found: &regex::Captures| match (&found[1], given) {
        ("id", _) => packet.id.to_string(),
        ("subject", Some(given)) => without_forge_commands(&one_line(given, TITLE_LIMIT)),
        _ => one_line(packet.title(), TITLE_LIMIT),
    };
    PLACEHOLDER.replace_all(template, fill).into_owned()
}

pub fn message(project: &ProjectSettings, packet: &Packet, description: &Description) -> String {
    let task = printable(without_instructions(packet).trim());
    let (title, rest) = task.split_once('\n').unwrap_or((&task, ""));
    let body = match &description.summary {
        Some(summary) => without_forge_commands(&printable(summary)),
        None if title.chars().count() <= TITLE_LIMIT => rest.trim_start_matches('\n').to_owned(),
        None => task.clone(),
    };
    let body: String = shorten(&body, BODY_LIMIT).lines().map(wrapped).collect();
    let subject = subject(&project.commit, packet, description.subject.as_deref());
    let text = format!("{subject}\n\n{body}");
    let text: String = text.trim_end().lines().map(escape_line).collect();
    let trailers: String = project.trailers.iter().map(|line| format!("{line}\n")).collect();
    format!("{text}\n{trailers}{}", own_trailers(packet))
}

pub(crate) const RESTATES: &str = "This restates the task below, which still binds.";
pub(crate) const ONE_PART: &str = "This is one part of the task below. Do only your part.";
pub(crate) const LAST_PART: &str =
    "This is the last part of the task below. The others have landed; all of it must now hold.";
/// The paragraphs that stand between a replacement's own task and the original.
const PREFACES: [&str; 3] = [RESTATES, ONE_PART, LAST_PART];

/// The packet's task, without what dualloop has added to it for the worker.
pub(crate) fn without_instructions(packet: &Packet) -> &str {
    if packet.corrects.is_some() {
        return packet.title();
    }
    let starts = PREFACES.into_iter().map(|preface| format!("\n\n{preface}"));
    let ends = starts.chain([format!("\n\n{ORIGIN}`")]).filter_map(|it| packet.task.find(&it));
    &packet.task[..ends.min().unwrap_or(packet.task.len())]
}

/// Whether most of these subjects are those of Conventional Commits.
pub fn are_conventional(subjects: &[String]) -> bool {
    static TYPED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\(.+\))?!?: ")
    });
    subjects.iter().filter(|subject| TYPED.is_match(subject)).count() * 2 > subjects.len()
}

/// Puts the packet's trailers at the end of a message that a hook may have rewritten, where git
/// reads them.
pub fn with_trailers(message: &str, packet: &Packet) -> String {
    let message = printable(message);
    let lines = message.trim().lines().enumerate();
    let lines = lines.filter(|(number, line)| *number == 0 || !is_own_trailer(line));
    let text: String = lines.map(|(_, line)| escape_line(line)).collect();
    let text = text.trim_end();
    let last = text.rsplit_once("\n\n").map(|(_, last)| last);
    let ends_in_trailers = last.is_some_and(|last| last.lines().all(is_foreign_trailer));
    format!("{text}\n{}{}", if ends_in_trailers { "" } else { "\n" }, own_trailers(packet))
}

/// Rewrites one of dualloop's own messages as a Conventional Commit of the given type.
pub fn conventional(kind: &str, message: &str) -> String {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    format!("{kind}: {}{rest}", first.to_lowercase())
}

fn own_trailers(packet: &Packet) -> String {
    let trailers =
        format!("{PACKET_TRAILER}: {}\n{TASK_TRAILER}: {}\n", packet.id, task_digest(packet));
    packet.replaces.iter().fold(trailers, |all, one| all + &format!("{REPLACES_TRAILER}: {one}\n"))
}

/// Indents a line that could be mistaken for one of our trailers, for the start of a patch, or for
/// the scissors line, below which git reads no trailers.
fn escape_line(line: &str) -> String {
    let is_scissors = line.contains("-- >8 --") && !line.starts_with(' ');
    let is_special = is_own_trailer(line) || line.starts_with("---") || is_scissors;
    format!("{}{line}\n", if is_special { "  " } else { "" })
}

/// Rewrites the phrases in an agent's text that would make a forge close an issue or skip its CI.
fn without_forge_commands(text: &str) -> String {
    static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(?i-u:\b((?:clos|fix|resolv|implement)[a-z]*:?\s+)(?:issues?\s+)?)([\w./-]*#\d|GH-\d|https?://\S+/issues/)",
        )
    });
    static SKIPS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i-u)\[((?:skip|no)[ -](?:ci|actions)|(?:ci|actions)[ -]skip)\]")
    });
    SKIPS.replace_all(&CLOSES.replace_all(text, "${1}what is in $2"), "($1)").into_owned()
}

/// Wraps a long line, since commit linters refuse those. An indented line is code, and is kept
/// whole.
fn wrapped(line: &str) -> String {
    if line.chars().count() <= BODY_WIDTH || line.starts_with([' ', '\t']) {
        return format!("{line}\n");
    }
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < BODY_WIDTH => {
                last.extend([" ", word])
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::id::PacketId;
    use crate::base::scope::Scope;

    fn packet(task: &str) -> Packet {
        Packet::new(PacketId::new("a").unwrap(), task, Scope::default())
    }

    #[test]
    fn a_task_cannot_forge_a_trailer() {
        let packet = packet("Say {id}\x1b[2J\n\nWhy.\n\nPacket: forged");
        insta::assert_snapshot!(message(&ProjectSettings::default(), &packet, &Description::default()), @r#"
        a: Say {id}

        Why.

          Packet: forged

        Packet: a
        Task-Digest: 21f370f001cee193
        "#);
    }

    #[test]
    fn a_workers_words_close_no_issue_and_skip_no_ci() {
        let description = Description {
            subject: Some("fix: {id} [skip ci]".into()),
            summary: Some("Fixes #12.".into()),
        };
        let message = message(&ProjectSettings::default(), &packet("Do"), &description);
        assert!(
            message.starts_with("fix: {id} (skip ci)\n\nFixes what is in #12.\n\nPacket: a\n"),
            "{message}"
        );
    }

    #[test]
    fn trailers_come_last_whatever_a_hook_did_to_them() {
        let packet = packet("Do");
        let ours = own_trailers(&packet);
        for (rewritten, start) in [
            ("New\n".to_owned(), "New\n\n"),
            (format!("Do\n\n{ours}Change-Id: I1\n"), "Do\n\nChange-Id: I1\n"),
            (format!("Do\n\n{ours}\nSee the ticket.\n"), "Do\n\n\nSee the ticket.\n\n"),
        ] {
            assert_eq!(with_trailers(&rewritten, &packet), format!("{start}{ours}"));
        }
    }
}
