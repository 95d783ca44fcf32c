//! Requests to the model: in a form that its server accepts, and within the call's budget.

use dualloop_core::base::agent::Usage;
use dualloop_core::config::models::Price;
use serde_json::{Map, Value, json};

use super::refusal::UNSUPPORTED;
use super::reply::{self, ModelReply};
use super::truncation::PromptSizes;
use super::{Client, FailureCause, Instructions, LlamaEvent, LlamaFailure, Server};

const OLDER_CAP_FIELD: &str = "max_tokens";
const NEWER_CAP_FIELD: &str = "max_completion_tokens";
/// Phrases by which an error message refers to the cap on a reply's length.
const CAP_WORDS: [&str; 5] =
    [OLDER_CAP_FIELD, NEWER_CAP_FIELD, "max_new_tokens", "in the completion", "output tokens"];
const EFFORT_FIELD: &str = "reasoning_effort";
/// The fields of a message that every server takes.
const STANDARD_FIELDS: [&str; 4] = ["content", "role", "tool_call_id", "tool_calls"];
/// The lowest cap to try, in tokens. No useful reply is shorter.
const MIN_CAP: usize = 512;

pub(super) struct Model {
    client: Client,
    pub server: Server,
    /// What this server calls the limit on a reply.
    cap_field: &'static str,
    /// The fields that each request gets: the user's, and those that the server has asked for.
    fields: Map<String, Value>,
    /// The fields of its own messages that the server does not take back.
    refused: Vec<String>,
    /// `None` if the server has said how large its context is.
    prompt_sizes: Option<PromptSizes>,
    price: Option<Price>,
    budget_usd: Option<f64>,
    spent_usd: f64,
}

impl Model {
    pub fn new(
        client: Client,
        server: Server,
        fields: Map<String, Value>,
        &Instructions { price, budget_usd, .. }: &Instructions,
    ) -> Self {
        Self {
            prompt_sizes: server.context.is_none().then(PromptSizes::default),
            client,
            server,
            cap_field: OLDER_CAP_FIELD,
            fields,
            refused: Vec::new(),
            price,
            budget_usd,
            spent_usd: 0.0,
        }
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
            match self.client.complete(&self.request(messages, tools, cap)) {
                Ok(body) => break body,
                Err(failure) if self.adapt_fields(&failure, messages) => {
                    LlamaEvent::doing(format!("Asking again, since {}", failure.message));
                }
                Err(failure) => self.adapt_cap(failure, cap, messages)?,
            }
        };
        let usage = reply::usage(&body);
        self.charge(usage);
        self.require_whole_prompt(messages, usage.input_tokens as usize)?;
        ModelReply::read(&body).ok_or_else(|| self.client.failure_in(200, &body))
    }

    fn request(&self, messages: &[Value], tools: &[Value], cap: usize) -> Value {
        let mut messages = messages.to_vec();
        for message in messages.iter_mut().filter_map(Value::as_object_mut) {
            message.retain(|field, _| !self.refused.contains(field));
        }
        let mut request = Value::Object(self.fields.clone());
        if !self.has_users_cap() {
            request[self.cap_field] = cap.into();
        }
        (request["model"], request["messages"]) = (json!(self.server.model), messages.into());
        if !tools.is_empty() {
            request["tools"] = tools.into();
        }
        request
    }

    /// Adds or leaves out the field that the server complains of. Returns whether there was one.
    fn adapt_fields(&mut self, failure: &LlamaFailure, messages: &[Value]) -> bool {
        let detail = failure.message.to_lowercase();
        let words: Vec<_> = detail.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        if !matches!(failure.cause, FailureCause::Other | FailureCause::NoTools) {
            return false;
        }
        // Some models take tools only if they do not reason.
        if words.contains(&EFFORT_FIELD) && !self.fields.contains_key(EFFORT_FIELD) {
            self.fields.insert(EFFORT_FIELD.into(), "none".into());
            return true;
        }
        let fields = messages.iter().filter_map(Value::as_object).flat_map(Map::keys);
        let mut extra = fields
            .filter(|it| !STANDARD_FIELDS.contains(&it.as_str()) && !self.refused.contains(it));
        let is_refusal = UNSUPPORTED.iter().any(|phrase| detail.contains(phrase));
        let field = extra.find(|field| is_refusal && words.contains(&field.as_str())).cloned();
        field.map(|field| self.refused.push(field)).is_some()
    }

    /// Fails if the server has dropped part of the prompt, since the task goes first.
    fn require_whole_prompt(
        &mut self,
        messages: &[Value],
        tokens: usize,
    ) -> Result<(), LlamaFailure> {
        let context = self.prompt_sizes.as_mut().and_then(|it| it.context_if_cut(messages, tokens));
        let Some(context) = context else { return Ok(()) };
        self.server.context = Some(context);
        let message = format!(
            "{} drops what does not fit in about {context} tokens; give it a larger context, as \
             with OLLAMA_CONTEXT_LENGTH",
            self.client.base
        );
        LlamaEvent::doing(message.clone());
        // With no old steps to drop, only the user can help.
        let cause = if has_steps(messages) { FailureCause::TooLong } else { FailureCause::Model };
        Err(LlamaFailure::new(cause, message))
    }

    /// Changes the cap's name or size if that is what was refused, and else returns the failure.
    fn adapt_cap(
        &mut self,
        failure: LlamaFailure,
        cap: usize,
        messages: &[Value],
    ) -> Result<(), LlamaFailure> {
        let detail = failure.message.trim_start_matches(&self.client.base);
        let is_about_cap =
            CAP_WORDS.iter().any(|words| detail.contains(words)) && !self.has_users_cap();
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
            FailureCause::TooLong if is_about_cap && !has_steps(messages) && cap / 2 >= MIN_CAP => {
                cap / 2
            }
            _ => return Err(failure),
        };
        if lower < MIN_CAP {
            return Err(LlamaFailure { cause: FailureCause::Model, ..failure });
        }
        self.server.reply_limit = lower;
        Ok(())
    }

    fn has_users_cap(&self) -> bool {
        [OLDER_CAP_FIELD, NEWER_CAP_FIELD].iter().any(|field| self.fields.contains_key(*field))
    }

    fn charge(&mut self, usage: Usage) {
        let estimate = self.price.filter(|_| usage.input_tokens > 0).map(|price| price.of(&usage));
        let cost_usd = usage.cost_usd.or(estimate).or(self.server.is_llama_cpp.then_some(0.0));
        self.spent_usd += cost_usd.unwrap_or_default();
        LlamaEvent::Used(Usage { cost_usd, ..usage }).emit();
    }
}

fn has_steps(messages: &[Value]) -> bool {
    messages.iter().any(|message| message["role"] == "assistant")
}
