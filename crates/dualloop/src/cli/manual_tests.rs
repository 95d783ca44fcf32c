//! Tests that the parser accepts every `dualloop …` in the manual. None of them is run.

#[path = "../../tests/e2e/manual/pages.rs"]
#[expect(dead_code, reason = "the end-to-end tests use the rest")]
mod pages;

use clap::Parser;
use clap::error::{ContextKind, ContextValue, ErrorKind};

use self::pages::{Page, assert_no_faults};
use super::Cli;

const PROGRAMS: &[&str] = &["dualloop ", "cargo run -- "];
/// The tokens that can precede a command on its line.
const COMMAND_PREFIXES: &[&str] = &["|", "&", ";", "(", "$", " --", "run:"];
/// Sample values. One of them is valid for any placeholder that has no fixed list of choices.
const SAMPLES: &[&str] = &["1", "1s", "stubs"];

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A complete command in a code block, to be typed as it is.
    Example,
    /// A command in a sentence, where it may have placeholders and omit arguments.
    Mention,
}

/// The arguments of each call of dualloop in a line of shell.
fn calls(line: &str) -> impl Iterator<Item = &str> {
    let starts = PROGRAMS.iter().flat_map(|program| line.match_indices(program));
    starts.filter_map(|(at, program)| {
        let before = line[..at].trim_end();
        let is_command =
            before.is_empty() || COMMAND_PREFIXES.iter().any(|mark| before.ends_with(mark));
        is_command.then(|| up_to_operator(&line[at + program.len()..]))
    })
}

fn up_to_operator(text: &str) -> &str {
    let mut quote = None;
    for (at, c) in text.char_indices() {
        match quote {
            Some(open) if open == c => quote = None,
            None if "'\"".contains(c) => quote = Some(c),
            None if "|&;)<>".contains(c) => return text[..at].trim_end_matches(" 2"),
            _ => {}
        }
    }
    text
}

fn is_placeholder(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_uppercase() || c == '…')
}

fn parse(words: &[String], form: Form) -> Result<(), String> {
    let program = ["dualloop".to_owned()];
    let Err(error) = Cli::try_parse_from(program.iter().chain(words)) else { return Ok(()) };
    let is_mention = form == Form::Mention;
    let about = |what| error.get(what).map(ToString::to_string).unwrap_or_default();
    let refused = about(ContextKind::InvalidValue);
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => return Ok(()),
        ErrorKind::MissingRequiredArgument
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
            if is_mention =>
        {
            return Ok(());
        }
        ErrorKind::InvalidSubcommand
            if is_mention && about(ContextKind::InvalidSubcommand) == "COMMAND" =>
        {
            return Ok(());
        }
        // A flag that is named without its value.
        ErrorKind::InvalidValue if is_mention && refused.is_empty() => return Ok(()),
        ErrorKind::InvalidValue | ErrorKind::ValueValidation
            if is_mention && is_placeholder(&refused) =>
        {
            let choices = match error.get(ContextKind::ValidValue) {
                Some(ContextValue::Strings(choices)) => choices.clone(),
                _ => SAMPLES.iter().map(ToString::to_string).collect(),
            };
            let fits = |choice: &String| {
                let filled = words.iter().map(|word| if *word == refused { choice } else { word });
                parse(&filled.cloned().collect::<Vec<_>>(), form).is_ok()
            };
            if choices.iter().any(fits) {
                return Ok(());
            }
        }
        _ => {}
    }
    Err(error.to_string().lines().next().unwrap_or_default().to_owned())
}

/// Strips the brackets and dots from a synopsis such as `[--file <PATH>...]`.
fn without_notation(mention: &str) -> String {
    let plain = mention.replace(" > ", " ; ").replace(" < ", " ; ").replace("...", "");
    plain.replace(['[', ']', '<', '>'], "")
}

fn check(arguments: &str, form: Form) -> Result<(), String> {
    parse(&shlex::split(arguments).ok_or("a quote is not closed")?, form)
}

fn faults(page: &Page) -> Vec<String> {
    let mut lines = Vec::new();
    for block in page.blocks.iter().filter(|b| ["sh", "crontab", "yaml"].contains(&&*b.language)) {
        let joined = block.text.replace("\\\n", " ");
        lines.extend(joined.lines().map(|line| (&block.place, line.to_owned(), Form::Example)));
    }
    lines.extend(
        page.spans.iter().map(|span| (&span.place, without_notation(&span.text), Form::Mention)),
    );
    let faults = lines.iter().flat_map(|(place, line, form)| {
        let errors = calls(line).filter_map(|arguments| check(arguments, *form).err());
        errors.map(move |error| format!("{place}: `{line}`: {error}"))
    });
    faults.collect()
}

#[test]
fn every_command_line_in_the_manual_is_accepted() {
    assert_no_faults(pages::all().iter().flat_map(faults));
}

#[test]
fn a_wrong_command_line_is_noticed_wherever_it_stands() {
    for wrong in [
        "`dualloop statsu`",
        "`dualloop task next NAME [--count N] [--jsno]`",
        "`dualloop run --slots many`",
        "`dualloop show <ID> --dif`",
        "```sh\ndualloop show\n```",
        "```sh\ndualloop run plan.toml --slots N\n```",
        "```sh\ngit diff | dualloop ask 'a | b' \\\n  --inptu -\n```",
        "```sh\ndualloop check plan.toml --json --mermaid  # a comment\n```",
        "```sh\ncargo run -- dmeo\n```",
        "```crontab\n0 9 * * * cd x && dualloop task run\n```",
    ] {
        assert_eq!(faults(&Page::parse("wrong.md", wrong)).len(), 1, "{wrong}");
    }
}
