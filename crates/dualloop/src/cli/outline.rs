//! The command tree as shown to users: in the help, the completions and the manual.

use std::any::TypeId;

use camino::Utf8PathBuf;
use clap::{Arg, Command, CommandFactory, ValueHint};

use super::Cli;

/// Every command, grouped by topic, in the order in which a new user needs them.
pub(super) const TOPICS: [(&str, &[&str]); 8] = [
    ("Start here", &["verify", "add", "run", "status", "ui"]),
    ("Set up", &["demo", "init", "doctor", "models", "hook"]),
    ("Hand over work", &["delegate", "plan", "check", "ask"]),
    ("Review", &["diff", "revise", "drop", "merge", "undo", "discard", "follow"]),
    ("Steer", &["show", "log", "answer", "retry", "approve", "reject", "stop", "resume"]),
    ("Work unattended", &["task", "daemon", "node", "bridge"]),
    ("Look after a project", &["lessons", "improve", "clean"]),
    ("Connect other tools", &["skill", "mcp", "completions", "man", "schema"]),
];

/// The command tree without hidden commands and flags. It is for display, not for parsing.
pub fn public() -> Command {
    without_hidden(&Cli::command()).version(env!("CARGO_PKG_VERSION"))
}

/// Copies a command without its hidden parts, since clap cannot remove any and its completions
/// offer hidden flags.
fn without_hidden(command: &Command) -> Command {
    let name: &'static str = command.get_name().to_owned().leak();
    let subcommands = command.get_subcommands().filter(|command| !command.is_hide_set());
    Command::new(name)
        .about(command.get_about().cloned().unwrap_or_default())
        .after_help(command.get_after_help().cloned().unwrap_or_default())
        .args(
            command.get_arguments().filter(|argument| !argument.is_hide_set()).map(with_value_hint),
        )
        .subcommands(subcommands.map(without_hidden))
        .subcommand_required(command.is_subcommand_required_set())
        .disable_help_subcommand(true)
}

/// Marks an argument whose value is not a path. Otherwise a shell would complete file names for it.
fn with_value_hint(argument: &Arg) -> Arg {
    let names = argument.get_value_names().unwrap_or_default();
    let is_path = argument.get_value_parser().type_id() == TypeId::of::<Utf8PathBuf>()
        || names.iter().any(|name| name == "FILE" || name == "PATH");
    let is_free = argument.get_action().takes_values() && argument.get_possible_values().is_empty();
    match is_free && !is_path {
        true => argument.clone().value_hint(ValueHint::Other),
        false => argument.clone(),
    }
}

/// [`public`], with clap's own flags added and each command's full name filled in.
pub fn built() -> Command {
    let mut root = public();
    root.build();
    root
}

pub fn topics(root: &Command) -> impl Iterator<Item = (&'static str, Vec<&Command>)> {
    TOPICS.into_iter().map(|(title, names)| {
        (title, names.iter().filter_map(|name| root.find_subcommand(name)).collect())
    })
}

/// The command and all its subcommands, at any depth.
pub fn with_descendants(command: &Command) -> Vec<&Command> {
    std::iter::once(command).chain(command.get_subcommands().flat_map(with_descendants)).collect()
}

/// The command's name as it is typed, such as `dualloop task run`.
pub fn full_name(command: &Command) -> &str {
    command.get_bin_name().unwrap_or(command.get_name())
}

/// The command's usage line, such as `dualloop show [OPTIONS] <ID>`.
pub fn usage(command: &Command) -> String {
    command.clone().render_usage().to_string().trim_start_matches("Usage: ").to_owned()
}

/// The examples: the indented shell lines at the end of the command's help.
pub fn examples(command: &Command) -> Vec<String> {
    let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    help.lines().filter_map(|line| line.strip_prefix("  ")).map(str::to_owned).collect()
}
