//! Puts the packet's files and its brief in place, and starts the worker.

use std::sync::atomic::Ordering;

use dualloop_core::base::agent::Usage;
use dualloop_core::base::id::ObjectId;
use dualloop_core::base::scope::Scope;

use super::assignment::result_path;
use super::{Assignment, Brief, Worker};
use crate::agent::{Agent, Call, CallId};
use crate::checkout::Checkout;
use crate::sys::error::{Doing, Error, Result};
use crate::sys::{failpoint, files};

impl Worker<'_> {
    /// Checks out the base in the slot, with the packet's kept work on top.
    pub(super) fn prepare_slot(&self, slot: &mut Checkout, brief: &Brief) -> Result<()> {
        self.check_cancelled()?;
        (self.show)("preparing the slot", Usage::default());
        if let Some(kept) = &brief.kept {
            // If the worker's own manifest breaks `setup`, it needs the slot in order to fix that.
            if slot.prepare(kept)?.is_some() {
                prepare_base(slot, &brief.base)?;
                slot.reset(kept)?;
            }
            slot.show_changes_since(&brief.base)?;
        } else {
            slot.clear_temporary_files()?;
            prepare_base(slot, &brief.base)?;
        }
        if self.assignment.dispatch.slot_is_suspect {
            slot.remove_loose_ignored_files()?;
        }
        Ok(())
    }

    pub(super) fn launch(&self, agent: &Agent, slot: &mut Checkout, brief: &Brief) -> Result<()> {
        let text = &brief.text;
        let Assignment { packet, number, dispatch, conversation, price, .. } = self.assignment;
        let (packet_path, result) = (self.folder.join("packet.md"), result_path(&slot.mailbox()));
        files::replace(&packet_path, text)?;
        files::empty(&slot.mailbox())?;

        let mut instructed = Vec::new();
        if agent.is_cli() {
            let (nothing, everything) =
                (Scope::default(), Scope::new(Vec::from_iter("**".parse())));
            let owned = if dispatch.role.is_read_only() { &nothing } else { &packet.files };
            slot.show_users_instructions(brief.kept.as_ref().unwrap_or(&brief.base), owned)?;
            instructed = slot.instructed_folders(match packet.is_open() {
                true => &everything,
                false => &packet.files,
            })?;
        }
        let (writable, hidden) = slot.limits_for_agents()?;
        let call = Call {
            role: dispatch.role,
            packet: Some(packet),
            workdir: slot.path(),
            writable: &writable,
            hidden: &hidden,
            instructed: &instructed,
            resume: conversation.as_ref(),
            budget_usd: dispatch.budget_usd,
            price: *price,
            call_id: &self.call_id(slot),
        };
        let invocation = agent.invocation(&call);
        let mut spec = slot.agent_spec(&invocation)?;
        let protocol = [
            ("DUALLOOP_PACKET", packet_path.to_string()),
            ("DUALLOOP_PACKET_ID", packet.id.to_string()),
            ("DUALLOOP_ATTEMPT", number.to_string()),
            ("DUALLOOP_ROLE", dispatch.role.as_str().to_owned()),
            ("DUALLOOP_RESULT", result.to_string()),
        ];
        spec.env.extend(protocol.map(|(name, value)| (name.to_owned(), value)));
        spec.unset.retain(|name| !spec.env.contains_key(name));
        if let Some(input) = invocation.input {
            files::replace(spec.stdin.insert(self.folder.join("input")), input(text))?;
        }
        (spec.timeout, spec.stall) = (self.assignment.timeout, Some(self.assignment.stall));
        // A built-in agent says in its output when it is finished.
        spec.result = agent.is_command().then_some(result);
        self.check_cancelled()?;
        self.job().start(&spec).doing("start a worker in", self.folder)?;
        failpoint::pass("worker-started");
        Ok(())
    }

    /// The attempt's call id, which is the same for every supervisor that sees the attempt.
    pub(super) fn call_id(&self, slot: &Checkout) -> CallId {
        CallId::new(self.folder.as_str(), slot.mailbox())
    }

    fn check_cancelled(&self) -> Result<()> {
        if self.cancel.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}

fn prepare_base(slot: &mut Checkout, base: &ObjectId) -> Result<()> {
    slot.prepare(base)?.map_or(Ok(()), |setup| Err(setup.as_set_up_error().into()))
}
