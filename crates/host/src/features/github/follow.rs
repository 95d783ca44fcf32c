//! Reads what has happened to a run's pull requests. It changes nothing on GitHub.

use std::collections::BTreeMap;

use dualloop_core::base::id::{ObjectId, RunId};
use dualloop_core::config::FollowSettings;
use dualloop_core::github::feedback::{Comment, Job, Remark};
use dualloop_core::run::event::{Event, FeedbackSource, Halt, Pull, PullState};
use dualloop_core::run::state::State;
use dualloop_core::text::count;
use serde_json::Value;

use super::Destination;
use super::pull_request::ApiPullRequest;
use crate::git::{Repo, RunRefs};
use crate::store::journal::Journal;
use crate::store::layout::Layout;
use crate::sys::error::Result;

#[derive(Default)]
pub struct PullNews {
    pub events: Vec<Event>,
    /// A line about each pull request that needs no correction, or cannot have one.
    pub notes: Vec<String>,
    /// Whether the last session was killed or could not push, and so has to be taken up again.
    pub was_interrupted: bool,
    /// Whether a pull request needs something that only the user can do.
    pub needs_user: bool,
}

/// The runs that have an open pull request.
pub fn runs_to_follow(layout: &Layout) -> Result<Vec<RunId>> {
    let Some(journal) = Journal::read(layout)? else { return Ok(Vec::new()) };
    let mut runs = Vec::new();
    for listed in journal.runs()?.into_iter().filter(|listed| listed.unfinished) {
        let state = journal.load(&listed.origin)?;
        runs.extend(state.pulls.open().next().map(|_| listed.origin.run));
    }
    Ok(runs)
}

pub(crate) fn read_pulls(
    repo: &Repo,
    state: &State,
    settings: &FollowSettings,
) -> Result<PullNews> {
    let session = &state.session;
    let was_interrupted = session.outcome.is_none() || matches!(session.halt, Some(Halt::Fault(_)));
    let news = PullNews { was_interrupted, ..PullNews::default() };
    if state.pulls.open().next().is_none() {
        return Ok(news);
    }
    let destination = Destination::find(repo, &state.target)?;
    let mut reader = Reader { repo, state, settings, destination, writers: BTreeMap::new(), news };
    state.pulls.open().try_for_each(|pull| reader.read(pull))?;
    Ok(reader.news)
}

struct Reader<'a> {
    repo: &'a Repo,
    state: &'a State,
    settings: &'a FollowSettings,
    destination: Destination,
    /// Whether each commenter may write to the repository.
    writers: BTreeMap<String, bool>,
    news: PullNews,
}

impl Reader<'_> {
    fn read(&mut self, pull: &Pull) -> Result<()> {
        let Pull { number, url, head, .. } = pull;
        let now: ApiPullRequest = self.destination.project.get(&format!("pulls/{number}"))?;
        if now.state != "open" {
            let state = self.end_of(&now)?;
            self.news.events.push(Event::PullSeen(Pull { state, ..pull.clone() }));
            return Ok(());
        }
        if self.state.is_under_revision(pull) {
            let note = format!("{url} waits for a packet. See `dualloop status`.");
            self.note(note, !self.news.was_interrupted);
            return Ok(());
        }
        if now.head.sha != head.as_str() {
            let note =
                format!("{url} has commits that the run did not push, so it is left to you.");
            self.note(note, !self.news.was_interrupted);
            return Ok(());
        }
        let remarks = self.comments(pull)?.into_iter().chain(self.failed_jobs(pull)?);
        let remarks: Vec<_> = remarks.collect();
        let (found, rounds) = (remarks.len(), self.state.pulls.rounds(*number).len());
        let feedback: Vec<_> =
            remarks.into_iter().filter_map(|it| it.assign(self.state, pull)).collect();
        if found == 0 {
            self.note(format!("{url} is open, with nothing new to fix."), false);
        } else if rounds >= self.settings.rounds as usize {
            let rounds = count(rounds, "round");
            let advice = "Use `dualloop revise`, or raise `rounds` under `[follow]`";
            self.note(format!("{url} has more to fix, and has had {rounds}. {advice}."), true);
        } else if feedback.is_empty() {
            self.note(format!("{url} has more to fix, but its packets cannot be revised."), true);
        } else {
            self.news.events.push(Event::FeedbackReceived { pull: *number, feedback });
        }
        Ok(())
    }

    fn note(&mut self, note: String, needs_user: bool) {
        self.news.notes.push(note);
        self.news.needs_user |= needs_user;
    }

    fn end_of(&self, pull: &ApiPullRequest) -> Result<PullState> {
        if pull.merged_at.is_none() {
            return Ok(PullState::Closed);
        }
        let Destination { base, base_remote, .. } = &self.destination;
        let upstream =
            base_remote.fetch(self.repo, base, &RunRefs::new(&self.state.run).upstream())?;
        let commit = pull.merge_commit_sha.as_deref().and_then(ObjectId::parse);
        // One that was merged into the branch that it is stacked on has not reached the target.
        Ok(match commit {
            Some(commit)
                if self.repo.has(commit.as_str())?
                    && self.repo.is_ancestor(&commit, &upstream)? =>
            {
                PullState::Merged { commit, upstream }
            }
            _ => PullState::Closed,
        })
    }

    fn comments(&mut self, Pull { number, .. }: &Pull) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        for kind in ["reviews", "comments"] {
            let path = format!("pulls/{number}/{kind}");
            for comment in self.destination.project.list::<Comment>(&path, &[])? {
                if !self.state.pulls.has_handled(*number, comment.source())
                    && let Some(remark) = comment.remark()
                    && self.is_by_writer(&comment)?
                {
                    remarks.push(remark);
                }
            }
        }
        Ok(remarks)
    }

    /// Whether its author may write to the repository. If GitHub will not say, they may not.
    fn is_by_writer(&mut self, comment: &Comment) -> Result<bool> {
        let Some(login) = comment.user.as_ref().map(|user| &user.login) else { return Ok(false) };
        if comment.author_association == "OWNER" {
            return Ok(true);
        }
        if !self.writers.contains_key(login) {
            let answer =
                self.destination.project.find(&format!("collaborators/{login}/permission"))?;
            let answer: Value =
                serde_json::from_str(&answer.unwrap_or_default()).unwrap_or_default();
            let may_write = matches!(answer["permission"].as_str(), Some("admin" | "write"));
            self.writers.insert(login.clone(), may_write);
        }
        Ok(self.writers[login])
    }

    /// The jobs that have failed, once all have ended, so that one round has them all.
    fn failed_jobs(&self, Pull { number, head, .. }: &Pull) -> Result<Vec<Remark>> {
        let github = &self.destination.project;
        let mut jobs: Vec<Job> =
            github.list_at("/check_runs", &format!("commits/{head}/check-runs"), &[])?;
        jobs.extend(github.list_at("/statuses", &format!("commits/{head}/status"), &[])?);
        if !jobs.iter().all(Job::has_ended) {
            return Ok(Vec::new());
        }
        jobs.retain(|job| job.has_failed() && !self.state.pulls.has_handled(*number, job.source()));
        let remark = |job: &Job| {
            // Only a job of Actions has a log there.
            let log = match job.source() {
                FeedbackSource::Job(id) => github.find(&format!("actions/jobs/{id}/logs"))?,
                _ => None,
            };
            Ok(job.remark(log.as_deref()))
        };
        jobs.iter().map(remark).collect()
    }
}
