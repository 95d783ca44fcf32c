//! One module for each subcommand, or for a few that differ only in their arguments.

mod add;
mod approve;
mod ask;
mod bridge;
mod check;
mod choose;
mod clean;
mod completions;
mod daemon;
mod delegate;
mod demo;
mod diff;
mod doctor;
mod finish;
mod follow;
mod goal;
mod guard;
mod hook;
mod improve;
mod init;
mod lessons;
mod log;
mod man;
mod mcp;
mod models;
mod node;
mod output;
mod plan;
mod query;
mod request;
mod review;
mod run;
mod schema;
mod session;
mod show;
mod skill;
mod status;
mod stop;
mod task;
mod ui;
mod undo;
mod verify;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};
use dualloop_core::base::scope::Pattern;
use dualloop_core::config::Settings;
use dualloop_core::text::diagnostic::Parsed;
use dualloop_host::store::input;
use dualloop_host::{Error, Repo, Result};

pub use self::finish::status_of;
use crate::cli::Command;
use crate::exit::Exit;
use crate::term;

pub fn dispatch(command: Command) -> Result<Exit> {
    guard::refuse_insiders(&command)?;
    match command {
        Command::Verify(args) => verify::verify(args),
        Command::Add(args) => add::add(args),
        Command::Feed => add::feed(),
        Command::Hook { command } => hook::dispatch(command),
        Command::Demo { agent } => demo::demo(agent),
        Command::Init { agent } => init::init(agent),
        Command::Models { agent, json } => models::models(agent.as_deref(), json),
        Command::Plan(args) => plan::plan(args),
        Command::Run { plan: Some(plan), flags, .. } => run::run(&plan, flags.into()),
        Command::Run { plan: None, goal, yes, flags } => {
            goal::run(goal.unwrap_or_default(), yes, flags.into())
        }
        Command::Check { plan, json, mermaid } => check::check(&plan, json, mermaid),
        Command::Delegate(args) => delegate::delegate(args),
        Command::Ask(args) => ask::ask(args),
        Command::Resume { flags, run } => run::resume(flags.into(), &run),
        Command::Stop(run) => stop::stop(&run),
        Command::Status { json, run } => status::status(json, &run),
        Command::Show { packet, diff } => show::show(&packet, diff),
        Command::Diff { id, run } => diff::diff(id.as_deref(), &run),
        Command::Revise { packet, text } => request::revise(&packet, text),
        Command::Drop(packet) => review::drop_packet(&packet),
        Command::Merge { ids, run } => review::merge(&ids, &run),
        Command::Discard(run) => review::discard(&run),
        Command::Undo(packet) => undo::undo(&packet),
        Command::Follow { all, run } => follow::follow(all, &run),
        Command::Log(args) => log::log(&args),
        Command::Ui(args) => ui::ui(&args),
        Command::Answer(args) => request::answer(args),
        Command::Retry { packet, grants } => request::retry(&packet, grants),
        Command::Approve { id } => approve::approve(id.as_deref()),
        Command::Reject { id } => approve::reject(&id),
        Command::Bridge(args) => bridge::bridge(args),
        Command::Node(flags) => node::node(flags),
        Command::Doctor { agent, checks, json } => doctor::doctor(&agent, checks, json),
        Command::Task { command } => task::dispatch(command),
        Command::Daemon { command } => daemon::dispatch(command),
        Command::Improve(args) => improve::improve(args),
        Command::Lessons(args) => lessons::lessons(args),
        Command::Mcp => mcp::mcp(),
        Command::Skill(flags) => skill::skill(&flags),
        Command::Clean => clean::clean(),
        Command::Schema { format } => schema::schema(format),
        Command::Completions { shell } => completions::completions(shell),
        Command::Man { out_dir } => man::man(out_dir.as_deref()),
    }
}

fn current_folder() -> Result<Utf8PathBuf> {
    let folder = std::env::current_dir().ok().and_then(|path| Utf8PathBuf::try_from(path).ok());
    folder
        .ok_or_else(|| Error::Usage("the current folder is gone, or its path is not UTF-8.".into()))
}

/// Converts command-line paths to scope patterns. They are relative to the current folder, as the
/// shell completed them.
fn patterns(repo: &Repo, paths: &[String]) -> Result<Vec<Pattern>> {
    let here = current_folder()?;
    let pattern = |path: &String| {
        let mut absolute = here.clone();
        for part in Utf8Path::new(path).components() {
            match part {
                Utf8Component::ParentDir => drop(absolute.pop()),
                part => absolute.push(part),
            }
        }
        let invalid = |cause: String| Error::Usage(format!("--file {path}: {cause}"));
        let outside = |_| invalid(format!("it lies outside {}.", repo.root()));
        let relative = absolute.strip_prefix(repo.root()).map_err(outside)?;
        // Restore the trailing slash, which marks a folder and which `components` drops.
        let slash = if path.ends_with('/') { "/" } else { "" };
        let text = if path.is_empty() { String::new() } else { format!("./{relative}{slash}") };
        text.parse::<Pattern>().map_err(|error| invalid(error.to_string()))
    };
    paths.iter().map(pattern).collect()
}

fn repo_here() -> Result<Repo> {
    Repo::discover(&current_folder()?)
}

/// Loads the user's own settings, overridden by the checkout's, and prints any warnings.
fn settings_of(repo: Option<&Repo>) -> Result<Settings> {
    input::settings(repo.map(Repo::root)).map(with_warnings)
}

fn settings_here() -> Result<(Repo, Settings)> {
    let repo = repo_here()?;
    let settings = settings_of(Some(&repo))?;
    Ok((repo, settings))
}

fn with_warnings<T>(parsed: Parsed<T>) -> T {
    if !parsed.warnings.is_empty() {
        term::info(&parsed.warnings.to_string());
        term::stream::notice(&parsed.warnings.to_string());
    }
    parsed.value
}
