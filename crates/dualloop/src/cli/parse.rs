//! Reads the arguments, or says what is wrong with them.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::{Cli, Command, outline};
use crate::exit::Exit;
use crate::term;

/// Parses the arguments. If it prints help or an error instead, it returns the exit status.
pub fn parse() -> Result<Command, Exit> {
    let arguments: Vec<_> = std::env::args_os().collect();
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

/// Like [`Command::streams`], for arguments that failed to parse.
fn meant_to_stream(arguments: &[OsString]) -> bool {
    let [_, name, rest @ ..] = arguments else { return false };
    matches!(name.to_str(), Some("run" | "resume" | "delegate"))
        && rest.iter().take_while(|word| *word != "--").any(|word| word == "--json")
}

/// The help's template, with a heading for each topic. clap has one heading for all commands, so
/// each topic is rendered as a command of its own.
fn help_template() -> String {
    let root = outline::public();
    let header = *root.get_styles().get_header();
    let mut template = "{about}\n\n{usage-heading} {usage}\n\n".to_owned();
    for (title, commands) in outline::topics(&root) {
        let commands = commands.into_iter().zip(0..).map(|(it, at)| it.clone().display_order(at));
        let mut topic = clap::Command::new(title)
            .subcommands(commands)
            .disable_help_subcommand(true)
            .max_term_width(100)
            .help_template("{subcommands}");
        template += &format!("{header}{title}:{header:#}\n{}\n", topic.render_help().ansi());
    }
    template + &format!("{header}Options:{header:#}\n{{options}}{{after-help}}")
}
