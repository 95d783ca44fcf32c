//! The loop for a model with no tool calls: it rewrites each of the packet's files in full, until
//! the packet's checks pass.

use std::collections::BTreeSet;

use dualloop_core::base::path::RepoPath;
use dualloop_core::run::prompt::abridge;
use dualloop_core::text::excerpt::excerpt;
use dualloop_core::text::{code, fenced, list_some};

use super::conversation::cut_off;
use super::server::BYTES_PER_TOKEN;
use super::workspace::clip;
use super::{
    Conclusion, FailureCause, Instructions, LlamaEvent, LlamaFailure, Model, Workspace, message,
};

const MAX_ROUNDS: usize = 3;
const MAX_FILES: usize = 8;
/// The tokens that a file may grow by in the first round. Small models keep writing until they are
/// cut off.
const SPARE_TOKENS: usize = 1024;

const BLOCKED: &str = "BLOCKED:";
const SYSTEM: &str = "You are a programmer. Reply with the whole file in one code block. If only \
    a person can decide how, reply with BLOCKED: and your question.";

pub(super) fn run_to_end(
    model: &mut Model,
    workspace: &Workspace,
    instructions: &Instructions,
    packet: &str,
) -> Result<Conclusion, LlamaFailure> {
    let paths = files_to_write(workspace, instructions)?;
    let task = abridge(packet);
    let (mut changed, mut failing) = (BTreeSet::new(), None);
    let mut failure = LlamaFailure::other("the model's replies held no code block");
    let mut was_answered = false;
    for round in 0..MAX_ROUNDS {
        let (mut is_complete, mut has_changed) = (true, false);
        for path in &paths {
            LlamaEvent::doing(format!("rewrite {path}"));
            let old = workspace.has(path).then(|| workspace.read(path)).transpose();
            let old = old.map_err(LlamaFailure::other)?;
            let needed = old.as_ref().map_or(0, String::len) / BYTES_PER_TOKEN;
            if needed > model.server.max_reply_tokens() {
                let message = format!("`{path}` is too long for this model to write anew");
                return Err(LlamaFailure::new(FailureCause::TooLong, message));
            }
            let others = paths.iter().filter(|other| *other != path);
            let others = others.filter_map(|other| Some(show(other, &workspace.read(other).ok()?)));
            let request =
                RewriteRequest { task: &task, path, old: old.as_deref(), failing: &failing };
            let prompt = request.render(others, model.server.max_prompt_bytes());
            let cap = (needed + (SPARE_TOKENS << (2 * round))).min(model.server.max_reply_tokens());
            let reply =
                model.ask(&[message("system", SYSTEM), message("user", &prompt)], &[], cap)?;
            if reply.is_cut_off {
                (is_complete, failure) = (false, cut_off(model));
            } else if let Some(question) = reply.text.trim().strip_prefix(BLOCKED) {
                return Ok(Conclusion::Blocked { question: question.trim().to_owned() });
            } else if let Some(new) = code_block(&reply.text) {
                was_answered = true;
                if old.is_none_or(|old| old.lines().ne(new.lines())) {
                    workspace.write(path, &new).map_err(LlamaFailure::other)?;
                    changed.insert(code(path));
                    has_changed = true;
                }
            } else {
                is_complete = false;
            }
        }
        // The model saw the failure and changed nothing, so another round would repeat this one.
        if is_complete && !has_changed && failing.is_some() {
            break;
        }
        failing =
            first_failure(workspace, &instructions.checks, model.server.max_prompt_bytes() / 6)?;
        if is_complete && failing.is_none() {
            break;
        }
    }
    if !was_answered {
        return Err(failure);
    }
    // The supervisor runs the checks again, and writes the correction.
    let changed = if changed.is_empty() { "nothing".into() } else { list_some(changed, MAX_FILES) };
    let caveat = if failing.is_some() { ", but a check still fails" } else { "" };
    Ok(Conclusion::Done { summary: format!("Rewrote {changed}{caveat}.") })
}

/// The files that the packet names, whether or not they exist, and those that its patterns match.
fn files_to_write(
    workspace: &Workspace,
    instructions: &Instructions,
) -> Result<BTreeSet<String>, LlamaFailure> {
    let patterns = instructions.files.patterns();
    let mut paths = workspace.list(".").map_err(LlamaFailure::other)?;
    paths.retain(|path| {
        let name = RepoPath::from_git(path);
        patterns.iter().any(|pattern| pattern.matches(&name)) && workspace.read(path).is_ok()
    });
    let files = patterns.iter().filter(|pattern| !pattern.is_folder());
    let holds_another =
        |path: &str| patterns.iter().any(|other| other.as_str().starts_with(&format!("{path}/")));
    let named = files.filter_map(|pattern| pattern.literal());
    let named = named.filter(|path| !workspace.is_folder(path) && !holds_another(path));
    paths.extend(named.map(str::to_owned));
    match BTreeSet::from_iter(paths) {
        paths if (1..=MAX_FILES).contains(&paths.len()) => Ok(paths),
        paths => Err(LlamaFailure::other(format!(
            "a model with no tool calls rewrites 1 to {MAX_FILES} files, and the packet's \
             `files` come to {}; name each file there, or use another model",
            paths.len()
        ))),
    }
}

struct RewriteRequest<'a> {
    task: &'a str,
    path: &'a str,
    old: Option<&'a str>,
    failing: &'a Option<String>,
}

impl RewriteRequest<'_> {
    /// Builds the prompt. It includes as many of the packet's other files as fit.
    fn render(&self, others: impl Iterator<Item = String>, max_bytes: usize) -> String {
        let mut parts = Vec::from_iter(self.old.map(|old| show(self.path, old)));
        parts.extend(self.failing.clone());
        parts.push(self.task.to_owned());
        parts.push(format!("Write the whole of {}, in one code block.", code(self.path)));
        for other in others {
            if other.len() + parts.iter().map(String::len).sum::<usize>() < max_bytes {
                parts.insert(0, other);
            }
        }
        parts.join("\n\n")
    }
}

fn show(path: &str, text: &str) -> String {
    format!("{} is now:\n\n{}", code(path), fenced(text))
}

fn first_failure(
    workspace: &Workspace,
    checks: &[String],
    limit: usize,
) -> Result<Option<String>, LlamaFailure> {
    for check in checks {
        LlamaEvent::doing(format!("run {check}"));
        let result = workspace.shell(check).map_err(LlamaFailure::other)?;
        if !result.passed {
            let output = fenced(&clip(&excerpt(&result.output), limit));
            return Ok(Some(format!("{} fails ({}):\n\n{output}", code(check), result.ending)));
        }
    }
    Ok(None)
}

/// The first code block, if it is closed. Blocks within it, as in a README, are part of it.
fn code_block(reply: &str) -> Option<String> {
    let ticks = |line: &str| line.len() - line.trim_start_matches('`').len();
    let mut lines = reply.lines().skip_while(|line| ticks(line.trim_start()) < 3);
    let fence = ticks(lines.next()?.trim_start());
    let (mut block, mut depth) = (String::new(), 0);
    for line in lines {
        match (ticks(line) >= fence, line.trim_end().len() == ticks(line)) {
            (true, true) if depth == 0 => return Some(block),
            (true, true) => depth -= 1,
            (true, false) => depth += 1,
            (false, _) => {}
        }
        block.extend([line, "\n"]);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::code_block;

    #[test]
    fn the_file_is_the_first_whole_block() {
        assert_eq!(code_block("So:\n```py\na\n```\nTry:\n```\nb\n```").unwrap(), "a\n");
        assert_eq!(code_block("```md\n```sh\nb\n```\n```").unwrap(), "```sh\nb\n```\n");
        assert_eq!(code_block("````\n```\nb\n```\n````").unwrap(), "```\nb\n```\n");
        assert_eq!(code_block("```\nhalf"), None);
        assert_eq!(code_block("I have fixed it."), None);
    }
}
