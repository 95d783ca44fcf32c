use clap::{CommandFactory, Parser};

use super::{Cli, outline};

/// Each call of dualloop in a shell line.
fn calls(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("no shell line: {line}"));
    let parts = words.split(|word| ["|", "&&", ">", "--"].contains(&word.as_str()));
    parts.filter(|part| part.first().is_some_and(|it| it == "dualloop")).map(Vec::from).collect()
}

#[test]
fn every_help_has_an_example_of_its_command() {
    let root = outline::built();
    let lacks_one = |command: &&clap::Command| {
        let name: Vec<_> = outline::full_name(command).split(' ').map(str::to_owned).collect();
        let examples = outline::examples(command);
        !examples.iter().flat_map(|line| calls(line)).any(|call| call.starts_with(&name))
    };
    let lacking: Vec<_> = outline::with_descendants(&root)
        .into_iter()
        .filter(lacks_one)
        .map(outline::full_name)
        .collect();
    assert!(lacking.is_empty(), "these have no example: {lacking:?}");
}

#[test]
fn every_example_parses() {
    for line in outline::with_descendants(&outline::built()).into_iter().flat_map(outline::examples)
    {
        assert!(!calls(&line).is_empty(), "`{line}` does not call dualloop");
        for call in calls(&line) {
            let error = Cli::try_parse_from(call).err().filter(clap::Error::use_stderr);
            assert!(error.is_none(), "`{line}`: {error:?}");
        }
    }
}

#[test]
fn every_command_is_under_one_topic() {
    let root = outline::public();
    let mut offered: Vec<_> = root.get_subcommands().map(clap::Command::get_name).collect();
    let mut listed = outline::TOPICS.map(|(_, names)| names).concat();
    offered.sort_unstable();
    listed.sort_unstable();
    assert_eq!(listed, offered);
}

#[test]
fn the_flags_do_not_contradict_each_other() {
    Cli::command().debug_assert();
}
