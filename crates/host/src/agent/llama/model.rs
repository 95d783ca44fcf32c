//! Requests to the model: in a form that its server accepts, and within the call's budget.

use dualloop_core::base::agent::Usage;
use dualloop_core::config::models::Price;
use serde_json::{Value, json};

use super::reply::{self, ModelReply};
use super::{Client, FailureCause, Instructions, LlamaEvent, LlamaFailure, Server};

const OLDER_CAP_FIELD: &str = "max_tokens";
const NEWER_CAP_FIELD: &str = "max_completion_tokens";
/// Phrases by which an error message refers to the cap on a reply's length.
const CAP_WORDS: [&str; 5] =
    [OLDER_CAP_FIELD, NEWER_CAP_FIELD, "max_new_tokens", "in the completion", "output tokens"];
/// The lowest cap to try, in tokens. No useful reply is shorter.
const MIN_CAP: usize = 512;

pub(super) struct Model {
    client: Client,
    pub server: Server,
    /// What this server calls the limit on a reply.
    cap_field: &'static str,
    price: Option<Price>,
    budget_usd: Option<f64>,
    spent_usd: f64,
}

impl Model {
    pub fn new(
        client: Client,
        server: Server,
        &Instructions { price, budget_usd, .. }: &Instructions,
    ) -> Self {
        Self { client, server, cap_field: OLDER_CAP_FIELD, price, budget_usd, spent_usd: 0.0 }
    }

    /// Requests one reply of at most `cap` tokens.
    pub fn ask(
        &mut self,
        messages: &[Value],
        tools: &[Value],
        cap: usize,
    ) -> Result<ModelReply, LlamaFailure> {
        if self.spent_usd > 0.0 && self.budget_usd.is_some_and(|usd| self.spent_usd >= usd) {
            return Err(LlamaFailure::new(
                FailureCause::Budget,
                "it has spent its part of the budget",
            ));
        }
        let body = loop {
            let cap = cap.min(self.server.max_reply_tokens());
            let mut request = json!({"model": self.server.model, "messages": messages});
            request[self.cap_field] = cap.into();
            if !tools.is_empty() {
                request["tools"] = tools.into();
            }
            match self.client.complete(&request) {
                Ok(body) => break body,
                Err(failure) => self.adapt(failure, cap, messages)?,
            }
        };
        self.charge(reply::usage(&body));
        ModelReply::read(&body).ok_or_else(|| self.client.failure_in(200, &body))
    }

    /// Changes the cap's name or size if that is what was refused, and else returns the failure.
    fn adapt(
        &mut self,
        failure: LlamaFailure,
        cap: usize,
        messages: &[Value],
    ) -> Result<(), LlamaFailure> {
        let detail = failure.message.trim_start_matches(&self.client.base);
        let is_about_cap = CAP_WORDS.iter().any(|words| detail.contains(words));
        let has_steps = messages.iter().any(|message| message["role"] == "assistant");
        let lower = match failure.cause {
            FailureCause::Other | FailureCause::NoTools if is_about_cap => {
                if self.cap_field == OLDER_CAP_FIELD && detail.contains(NEWER_CAP_FIELD) {
                    self.cap_field = NEWER_CAP_FIELD;
                    return Ok(());
                }
                let numbers = detail.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
                numbers.filter(|n| (MIN_CAP..cap).contains(n)).max().unwrap_or(cap / 2)
            }
            // Lower the cap only if there are no old steps to drop, which does less harm.
            FailureCause::TooLong if is_about_cap && !has_steps && cap / 2 >= MIN_CAP => cap / 2,
            _ => return Err(failure),
        };
        if lower < MIN_CAP {
            return Err(LlamaFailure { cause: FailureCause::Model, ..failure });
        }
        self.server.reply_limit = lower;
        Ok(())
    }

    fn charge(&mut self, usage: Usage) {
        let estimate = self.price.filter(|_| usage.input_tokens > 0).map(|price| price.of(&usage));
        let cost_usd = usage.cost_usd.or(estimate).or(self.server.is_llama_cpp.then_some(0.0));
        self.spent_usd += cost_usd.unwrap_or_default();
        LlamaEvent::Used(Usage { cost_usd, ..usage }).emit();
    }
}
