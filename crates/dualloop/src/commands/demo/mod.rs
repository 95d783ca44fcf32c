//! `demo`: makes a sample project in a temporary folder, and runs a real plan on it.

use std::fs;

use camino::{Utf8Path, Utf8PathBuf};
use dualloop_core::base::agent::AgentChoice;
use dualloop_core::config::Settings;
use dualloop_core::run::event::Flags;
use dualloop_host::store::input::{self, SETTINGS_FILE};
use dualloop_host::store::layout::Layout;
use dualloop_host::supervisor::{RunInput, RunRequest};
use dualloop_host::{Error, Repo, Result};

use super::{run, settings_of};
use crate::exit::Exit;
use crate::term::{self, Styled, Tone};

const PLAN_FILE: &str = "plan.toml";

const PROJECT: &[(&str, &str)] = &[
    (PLAN_FILE, include_str!("plan.toml")),
    ("README.md", include_str!("README.md")),
    ("shout.sh", include_str!("shout.sh")),
    ("test.sh", include_str!("test.sh")),
    // These two override the user's own git settings for converting and ignoring files.
    (".gitattributes", "* -text -filter -ident -working-tree-encoding\n"),
    (".gitignore", "!*\n/.dualloop/\n"),
];

const SCRIPTED_SETTINGS: &str = include_str!("dualloop.toml");

/// The scripted worker's files. They are left out for a real agent, since the script holds the
/// answers.
const SCRIPTED_WORKER: &[(&str, &str)] = &[
    (SETTINGS_FILE, SCRIPTED_SETTINGS),
    ("scripted-worker.sh", include_str!("scripted-worker.sh")),
];

const SCRIPTED_INTRO: &str = "\
This is a real run on a sample project. The worker is a script, not a model, and it
misbehaves on purpose: it edits a file that is not its own, leaves a stub, and says
that a failing test passes.
";

pub fn demo(agent: Option<AgentChoice>) -> Result<Exit> {
    let is_scripted = agent.is_none();
    let settings = if is_scripted { scripted_settings() } else { settings_for_real_agent() }?;
    let mut folder =
        tempfile::Builder::new().prefix("dualloop-demo-").tempdir().map_err(|error| {
            Error::Environment(format!("cannot make a folder: {error}. Set TMPDIR."))
        })?;
    let root = Utf8PathBuf::try_from(folder.path().to_owned()).map_err(|_| {
        Error::Environment("the temporary folder's path is not UTF-8. Set TMPDIR.".into())
    })?;
    write(&root, PROJECT)?;
    if is_scripted {
        write(&root, SCRIPTED_WORKER)?;
    }
    let repo = Repo::create(&root, "dualloop demo", "demo@example.invalid")?;
    let (root, layout) = (repo.root().to_owned(), Layout::new(&repo)?);

    term::info(&match &agent {
        None => SCRIPTED_INTRO.to_owned(),
        Some(agent) => {
            format!("This is a real run on a sample project, and {agent} does the work.\n")
        }
    });
    let source = root.join(PLAN_FILE);
    let subject = RunInput::Plan { plan: input::plan(&source)?.value, source: Some(source) };
    let flags = Flags { agent: Vec::from_iter(agent), ..Flags::default() };
    let ended = run::supervise_with(settings, repo, RunRequest { subject, flags });
    // Remove the slots. They are unlikely to be used again, and `resume` would recreate them.
    let _ = fs::remove_dir_all(layout.scratch());
    let _ = fs::remove_dir_all(layout.temporary());

    let exit = ended?;
    folder.disable_cleanup(true);
    term::print(&closing_text(&root, is_scripted));
    Ok(exit)
}

/// The scripted demo's settings. The user's own are not read, so they cannot start a real agent.
fn scripted_settings() -> Result<Settings> {
    Ok(Settings::parse(&[(SETTINGS_FILE, SCRIPTED_SETTINGS)])?.value)
}

/// The user's agents and prices, without the commands and limits meant for their own projects.
fn settings_for_real_agent() -> Result<Settings> {
    let Settings { agents, models, sandbox, .. } = settings_of(None)?;
    Ok(Settings { agents, models, sandbox, ..Settings::default() })
}

fn write(root: &Utf8Path, files: &[(&str, &str)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = root.join(name);
        fs::write(&path, text)
            .map_err(|source| Error::Io { action: format!("write {path}"), source })
    })
}

fn closing_text(root: &Utf8Path, was_scripted: bool) -> Styled {
    let mut text = Styled::default();
    text.plain("\nThe project is in ").add(Tone::Name, root.as_str()).plain("\n");
    let there = [
        ("git log --stat", "one commit for each packet that landed"),
        ("dualloop show ordinal", "one packet's attempts, and what was found"),
        ("cat plan.toml", "the plan"),
    ];
    term::commands(&mut text, "Try these there:", &there);
    let again = ("dualloop demo --agent claude", "this demo; or --agent codex");
    let own = ("dualloop run plan.toml --agent claude", "your own plan, in your own repository");
    let real: &[_] = if was_scripted { &[again, own] } else { &[own] };
    term::commands(&mut text, "With a real agent, which uses your account:", real);
    // After `cargo run`, there is no `dualloop` on the PATH.
    let called_by_path = std::env::args_os().next().is_some_and(|name| name != "dualloop");
    if let (true, Ok(program)) = (called_by_path, std::env::current_exe()) {
        text.add(Tone::Faint, &format!("\nHere, `dualloop` is {}\n", program.display()));
    }
    text
}
