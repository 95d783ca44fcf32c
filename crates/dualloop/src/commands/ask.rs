//! `ask`: one read-only call of an agent.

use camino::Utf8Path;
use dualloop_core::config::{ProjectSettings, Settings};
use dualloop_core::run::event::Flags;
use dualloop_core::run::query::{Query, QueryPurpose, Question};
use dualloop_host::store::input;
use dualloop_host::{Error, Result};

use super::output::{OutputFile, write_output};
use super::query::run_query;
use super::{repo_here, settings_of};
use crate::cli::AskArgs;
use crate::exit::Exit;

pub fn ask(AskArgs { prompt, packet, inputs, output, agent, budget }: AskArgs) -> Result<Exit> {
    let repo = repo_here()?;
    if prompt.trim().is_empty() {
        return Err(Error::Usage("the question is empty. Say what you want to know.".into()));
    }
    let named = |path: &camino::Utf8PathBuf| {
        let source = if path == "-" { Utf8Path::new("/dev/stdin") } else { path };
        Ok((path.to_string(), input::text(source)?))
    };
    let question = Question {
        prompt,
        packet: packet.as_deref().map(input::text).transpose()?,
        inputs: inputs.iter().map(named).collect::<Result<_>>()?,
    };
    let output_file = OutputFile::replacing(output)?;
    let settings = settings_of(Some(&repo))?;
    // A read-only call does not need the project's set-up.
    let settings = Settings { project: ProjectSettings::default(), attempts: 1, ..settings };
    let query = Query { purpose: QueryPurpose::Ask(question), agent: Vec::new() };
    let flags = Flags { agent, budget_usd: budget, ..Flags::default() };
    let answer = match run_query(settings, repo, query, flags)? {
        Ok((report, _)) => report.summary.unwrap_or_default() + "\n",
        Err(exit) => return Ok(exit),
    };
    write_output(&answer, output_file)?;
    Ok(Exit::Success)
}
