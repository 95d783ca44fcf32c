//! The `dualloop.toml` that `init` writes.

use super::Detected;
use crate::base::agent::AgentChoice;

const WIDTH: usize = 100;

/// The text of the file. A key with no value is left as a comment, with an example.
pub fn settings(ladder: &[AgentChoice], found: &Detected) -> String {
    let ladder: Vec<_> = ladder.iter().map(ToString::to_string).collect();
    let entry = |comment: &str, key: &str, values: &[String], example: &str| match values {
        [] => format!("# {comment}\n# {key} = \"{example}\"\n"),
        values => format!("# {comment}\n{}\n", assignment(key, values)),
    };
    let who = "Who works. In a list, the next takes over what one fails. See `dualloop models`.";
    [
        entry(who, "agent", &ladder, "claude:cheapest"),
        entry(
            "Who turns a goal into packets, and replans one that is stuck.",
            "planner",
            &[],
            "claude:opus",
        ),
        entry(
            "Has a reviewer hold every result against its task, at one more call.",
            "review",
            &[],
            "all",
        ),
        "\n[project]\n".to_owned(),
        entry(
            "Prepares a checkout, which has only committed files.",
            "setup",
            &found.setup,
            "make deps",
        ),
        entry("Nothing is merged unless these pass.", "checks", &found.checks, "make test"),
        entry("New complaints send work back.", "lint", &found.lint, "make lint"),
        entry("Run on each result, before the checks.", "fix", &found.fix, "make format"),
        entry("Untracked files that each checkout needs.", "copy", &[], ".env"),
    ]
    .concat()
}

/// The line of a settings file that names this ladder.
pub fn agent_line(ladder: &[AgentChoice]) -> String {
    assignment("agent", &ladder.iter().map(ToString::to_string).collect::<Vec<_>>())
}

fn assignment(key: &str, values: &[String]) -> String {
    let strings: Vec<_> =
        values.iter().map(|v| toml::Value::from(v.as_str()).to_string()).collect();
    match (&strings[..], strings.join(", ")) {
        ([one], _) => format!("{key} = {one}"),
        (_, all) if key.len() + all.len() + " = []".len() <= WIDTH => format!("{key} = [{all}]"),
        _ => format!("{key} = [\n  {},\n]", strings.join(",\n  ")),
    }
}
