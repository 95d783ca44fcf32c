//! Reads the arguments, or says what is wrong with them.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::work::EACH;
use super::{Cli, Command, outline};
use crate::exit::Exit;
use crate::term;

/// Parses the arguments. If it prints help or an error instead, it returns the exit status.
pub fn parse() -> Result<Command, Exit> {
    let arguments = with_pr_joined(std::env::args_os().collect());
    let error = match Cli::try_parse_from(&arguments) {
        Ok(cli) => return Ok(cli.command),
        Err(error) => error,
    };
    // The help is laid out only when it may be shown, to keep a normal start fast.
    let with_topics = Cli::command().help_template(help_template());
    let error = with_topics.try_get_matches_from(&arguments).err().unwrap_or(error);
    let _ = error.print();
    if !error.use_stderr() {
        return Err(Exit::Success);
    }
    if meant_to_stream(&arguments) {
        term::stream::open();
        term::stream::error(error.to_string().trim_start_matches("error: ").trim_end());
    }
    Err(Exit::Invalid)
}

/// Turns `--pr each` into `--pr=each`. The flag cannot take just any next word, since that may be
/// the plan.
pub(super) fn with_pr_joined(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut pairs = arguments.windows(2).take_while(|pair| pair[0] != "--");
    if let Some(at) = pairs.position(|pair| pair == ["--pr", EACH]) {
        arguments.splice(at..at + 2, [format!("--pr={EACH}").into()]);
    }
    arguments
}

/// Like [`Command::streams`], for arguments that failed to parse.
fn meant_to_stream(arguments: &[OsString]) -> bool {
    let [_, name, rest @ ..] = arguments else { return false };
    matches!(name.to_str(), Some("run" | "resume" | "delegate"))
        && rest.iter().take_while(|word| *word != "--").any(|word| word == "--json")
}

/// The help's template. It describes the first topic's commands, and only names the others.
fn help_template() -> String {
    let root = outline::public();
    let header = *root.get_styles().get_header();
    let mut topics = outline::topics(&root);
    let (title, first) = topics.next().unwrap_or_default();
    let first = first.into_iter().zip(0..).map(|(it, at)| it.clone().display_order(at));
    let mut first = clap::Command::new(title)
        .subcommands(first)
        .disable_help_subcommand(true)
        .max_term_width(100)
        .help_template("{subcommands}");
    let line = |(title, commands): (&str, Vec<&clap::Command>)| {
        let names: Vec<_> = commands.into_iter().map(clap::Command::get_name).collect();
        format!("  {title:22}{}\n", names.join(", "))
    };
    format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{header}{title}:{header:#}\n{}\n\
         {header}More commands:{header:#}\n{}\n{header}Options:{header:#}\n{{options}}{{after-help}}",
        first.render_help().ansi(),
        topics.map(line).collect::<String>()
    )
}
