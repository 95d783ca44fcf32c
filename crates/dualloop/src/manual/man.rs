//! Manual pages, in roff.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::cli::outline;
use crate::exit::Exit;

/// Every page, as its file name and its text.
pub fn pages() -> Vec<(String, String)> {
    let root = outline::built();
    let commands = root.get_subcommands().flat_map(outline::with_descendants);
    let page = |command: &Command| (man(command).get_filename(), single(command));
    commands.map(page).chain([(man(&root).get_filename(), whole())]).collect()
}

/// The page that covers every command.
pub fn whole() -> String {
    let root = outline::built();
    let mut page = first_sections(&root);
    for (title, commands) in outline::topics(&root) {
        page += &Roff::new().control("SH", [&*title.to_uppercase()]).to_roff();
        for command in commands.into_iter().flat_map(outline::with_descendants) {
            page += &subsection(command);
        }
    }
    let mut statuses = Roff::new();
    statuses.control("SH", ["EXIT STATUS"]);
    for (exit, meaning) in Exit::MEANINGS {
        statuses.control("TP", []).text([roman((exit as u8).to_string())]).text([roman(meaning)]);
    }
    page + &statuses.to_roff()
}

fn single(command: &Command) -> String {
    let below = command.get_subcommands().filter_map(Command::get_display_name);
    let related: Vec<_> = below.chain(["dualloop"]).map(|name| format!("{name}(1)")).collect();
    first_sections(command)
        + &Roff::new().control("SH", ["SEE ALSO"]).text([roman(related.join(", "))]).to_roff()
}

fn first_sections(command: &Command) -> String {
    let man = man(command);
    format!(
        "{}.SH NAME\n{}.SH SYNOPSIS\n{}.SH OPTIONS\n{}.SH EXAMPLES\n{}",
        render(&man, Man::render_title),
        body(&man, Man::render_name_section),
        synopsis(command),
        body(&man, Man::render_options_section),
        examples(command),
    )
}

fn subsection(command: &Command) -> String {
    // Leave out `--help`, which every command has.
    let man = man(&command.clone().mut_arg("help", |help| help.hide(true)));
    format!(
        "{}{}.PP\n{}{}.PP\n{}",
        Roff::new().control("SS", [outline::full_name(command)]).to_roff(),
        body(&man, Man::render_description_section),
        synopsis(command),
        body(&man, Man::render_options_section),
        examples(command),
    )
}

/// The synopsis. clap_mangen's own shows flags without their values.
fn synopsis(command: &Command) -> String {
    Roff::new().text([bold(outline::usage(command))]).to_roff()
}

/// The examples, one to a line. clap_mangen would join them into one paragraph.
fn examples(command: &Command) -> String {
    let mut roff = Roff::new();
    roff.control("nf", []);
    for line in outline::examples(command) {
        roff.text([roman(format!("$ {line}"))]);
    }
    // roff may render `~` as an accent, which could not be pasted into a shell.
    roff.control("fi", []).to_roff().replace('~', r"\(ti")
}

fn man(command: &Command) -> Man {
    Man::new(command.clone()).source(concat!("dualloop ", env!("CARGO_PKG_VERSION")))
}

type Section = fn(&Man, &mut dyn Write) -> io::Result<()>;

fn render(man: &Man, section: Section) -> String {
    let mut bytes = Vec::new();
    // Writing to memory cannot fail.
    let _ = section(man, &mut bytes);
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A section without its heading, and without the preamble that the title has already given.
fn body(man: &Man, section: Section) -> String {
    let text = render(man, section);
    text.split_inclusive('\n').skip_while(|line| !line.starts_with(".SH")).skip(1).collect()
}
