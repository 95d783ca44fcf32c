//! Pushes a run's work, opens its pull requests, and asks for replies to their reviewers. Each step
//! checks the current state first, so all of it is safe to repeat.

use std::collections::BTreeMap;

use dualloop_core::action::{ActionState, End};
use dualloop_core::base::id::{ObjectId, PacketNumber};
use dualloop_core::github::{Publisher, PullRequest, solved};
use dualloop_core::run::event::{Event, FeedbackSource, Pull, PullState};
use dualloop_core::run::state::State;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{Destination, built_in_action};
use crate::features::actions::{self, ActionInvocation};
use crate::git::RunRefs;
use crate::store::project::Project;
use crate::sys::error::Result;
use crate::sys::failpoint;

#[derive(Deserialize)]
pub(super) struct ApiPullRequest {
    number: u64,
    html_url: String,
    pub(super) state: String,
    pub(super) head: Head,
    pub(super) merged_at: Option<String>,
    pub(super) merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Head {
    pub(super) sha: String,
}

/// What one pull request is to hold.
struct Proposal<'a> {
    branch: String,
    commit: &'a ObjectId,
    /// The branch of the pull request that it is stacked on.
    on: Option<String>,
    packets: Vec<PacketNumber>,
    text: PullRequest,
}

struct Delivery<'a> {
    project: &'a Project,
    destination: Destination,
    publisher: Publisher<'a>,
    /// Journals an event.
    record: &'a mut dyn FnMut(Event) -> Result<()>,
    addresses: Vec<String>,
}

/// Opens or updates the run's pull requests. The outcome is recorded as the run's one `pr` action.
pub(crate) fn deliver(
    project: &Project,
    state: &State,
    record: &mut dyn FnMut(Event) -> Result<()>,
) -> Result<()> {
    let Project { repo, layout, .. } = project;
    let request = ActionInvocation {
        key: format!("pr {}", state.run),
        name: "pr".into(),
        command: Vec::new(),
        input: String::new(),
        requested_by: format!("--pr, in run {}", state.run),
        confirm: false,
        on_host: false,
    };
    let unfinished = "It has not finished. If the run has ended, `dualloop resume` completes it.";
    actions::record(layout, request.clone(), End::failed(unfinished))?;
    let home = std::env::var("HOME").unwrap_or_default();
    let places = &[
        (repo.root().as_str(), "."),
        (repo.common_dir().as_str(), ".git"),
        (layout.scratch().as_str(), "…"),
        (layout.temporary().as_str(), "…"),
        (home.trim_end_matches('/'), "~"),
    ];
    let delivered = Destination::find(repo, &state.target).and_then(|destination| {
        let (is_for_default_branch, now) = (destination.is_default_branch(), Timestamp::now());
        let publisher = Publisher { state, is_for_default_branch, places, now };
        let mut delivery =
            Delivery { project, destination, publisher, record, addresses: Vec::new() };
        if state.session.flags.pr_each {
            delivery.each()?
        } else {
            delivery.whole()?
        };
        Ok(delivery.addresses.join("\n"))
    });
    let end = match &delivered {
        Ok(output) => End { state: ActionState::Done, reason: None, output: Some(output.clone()) },
        Err(error) => End::failed(error.to_string()),
    };
    actions::record(layout, request, end).and(delivered.map(drop))
}

impl Delivery<'_> {
    fn whole(&mut self) -> Result<()> {
        let state = self.publisher.state;
        let packets: Vec<_> = state.branch.landed.iter().map(|landing| landing.packet).collect();
        let is_merged = |packet: &PacketNumber| state.pulls.merge_of(*packet).is_some();
        if !packets.is_empty() && packets.iter().all(is_merged) {
            return Ok(());
        }
        if let Some(Pull { url, .. }) = state.pulls.open().find(|it| state.is_under_revision(it)) {
            let notice = format!("{url} stays as it is until all its packets have landed again.");
            return (self.record)(Event::Noticed { notice });
        }
        // The name is fixed, whereas the local branch gets another if the user takes it over.
        let (branch, text) = (format!("dualloop/{}", state.run), self.publisher.whole_run());
        self.propose(Proposal { branch, commit: state.branch.tip(), on: None, packets, text })
            .map(drop)
    }

    fn each(&mut self) -> Result<()> {
        let (state, mut numbers) = (self.publisher.state, BTreeMap::new());
        let branch_of = |packet| format!("dualloop/{}-{packet}", state.run);
        for head in state.session.split.iter().flat_map(|(_, heads)| heads) {
            let beneath = head.on.and_then(|on| numbers.get(&on).copied());
            let number = self.propose(Proposal {
                branch: branch_of(head.packet),
                commit: &head.commit,
                // A fork's branch cannot be the base of a pull request.
                on: head.on.filter(|_| !self.destination.is_from_fork()).map(branch_of),
                packets: vec![head.packet],
                text: self.publisher.one_packet(head.packet, beneath),
            })?;
            numbers.insert(head.packet, number);
        }
        Ok(())
    }

    /// Pushes the commit, and returns the number of its pull request.
    fn propose(&mut self, Proposal { branch, commit, on, packets, text }: Proposal) -> Result<u64> {
        let (state, Destination { project: github, base, push_remote, .. }) =
            (self.publisher.state, &self.destination);
        let label = self.destination.label(&branch);
        let known: Vec<ApiPullRequest> =
            github.list("pulls", &[("head", &label), ("state", "all")])?;
        let open = known.iter().find(|known| known.state == "open");
        // A pull request for this commit was already merged or closed, so open no new one.
        if let (None, Some(closed)) = (open, known.iter().find(|it| it.head.sha == commit.as_str()))
        {
            self.report(commit, format!("{} (closed)", closed.html_url))?;
            return Ok(closed.number);
        }
        push_remote.push(&self.project.repo, &RunRefs::new(&state.run), commit, &branch)?;
        failpoint::pass("branch-pushed");
        let (PullRequest { title, body }, onto) = (text, on.as_ref().unwrap_or(base));
        let ApiPullRequest { number, html_url: url, .. } = match open {
            Some(ApiPullRequest { number, .. }) => {
                let mut changes = json!({ "body": body });
                if state.session.flags.pr_each {
                    changes["base"] = json!(onto);
                }
                github.send("PATCH", &format!("pulls/{number}"), &changes)?
            }
            None => {
                let new = json!({ "title": title, "body": body, "head": label, "base": onto });
                github.send("POST", "pulls", &new)?
            }
        };
        failpoint::pass("pull-request-opened");
        let address = match self.destination.is_default_branch() || solved(state).is_empty() {
            true => url.clone(),
            false => format!(
                "{url} (merging it closes no issue, since {base} is not the default branch; pull \
                 and `dualloop resume` then, to have them closed)"
            ),
        };
        let pull = Pull { number, url, packets, head: commit.clone(), state: PullState::Open };
        (self.record)(Event::PullSeen(pull.clone()))?;
        self.report(commit, address)?;
        self.request_replies(&pull).map(|()| number)
    }

    fn report(&mut self, commit: &ObjectId, address: String) -> Result<()> {
        let notice = format!("Commit {} is in the pull request {address}", commit.short());
        self.addresses.push(address);
        (self.record)(Event::Noticed { notice })
    }

    /// Requests a reply to each comment that has been dealt with. Each is requested only once.
    fn request_replies(&self, Pull { number, url, packets, head, .. }: &Pull) -> Result<()> {
        let feedback = self.publisher.state.pulls.rounds(*number).iter().flatten();
        for feedback in feedback.filter(|it| packets.contains(&it.packet)) {
            let (id, path) = match feedback.source {
                FeedbackSource::Comment { id, thread } => {
                    (id, format!("pulls/{number}/comments/{thread}/replies"))
                }
                FeedbackSource::Review(id) => (id, format!("issues/{number}/comments")),
                FeedbackSource::Job(_) | FeedbackSource::Status(_) => continue,
            };
            let command = self.destination.project.command_to_post(&path);
            let reply = ActionInvocation {
                key: format!("reply {path} {id}"),
                input: self.publisher.reply(feedback.packet, head),
                requested_by: format!("a review of {url}"),
                ..built_in_action("reply", command, &self.project.settings)
            };
            actions::request(&self.project.layout, reply)?;
        }
        Ok(())
    }
}
