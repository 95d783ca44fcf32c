//! What a server says of itself, with no call to its model.

use dualloop_core::config::AgentDefinition;
use dualloop_core::text::{list_some, one_line};
use serde_json::Value;

use super::{Cause, Client, Endpoint, Failure};

/// For a server that does not say. If it is less, the server's refusals shorten the conversation.
const ASSUMED_CONTEXT: usize = 65_536;
const LONGEST_REPLY: usize = 16_384;
/// On the low side for code, so that an estimate errs towards fitting.
pub(super) const BYTES_PER_TOKEN: usize = 3;

pub(super) struct Server {
    pub model: String,
    pub is_llama_cpp: bool,
    /// Only llama.cpp says. It has to be asked, as it drops tools without a word.
    pub has_tools: Option<bool>,
    /// The most tokens that it lets a reply have, as far as its refusals have shown.
    pub reply_limit: usize,
    context: Option<usize>,
}

/// Says in a line what the endpoint serves, or why it cannot be used.
pub fn probe(definition: &AgentDefinition) -> Result<String, String> {
    let variable =
        |name: &str| definition.env.get(name).cloned().or_else(|| std::env::var(name).ok());
    let client = Client::new(&Endpoint::of(definition), variable).map_err(|f| f.message)?;
    let answers = Answers::of(&client);
    let server = Server::read(&client, &answers, definition.model.as_deref());
    let server = server.map_err(|f| f.message)?;
    let caveat = server.vet(&client, &answers).map_err(|f| f.message)?;
    let context = server.context.map(|tokens| format!(", a context of {tokens} tokens"));
    let manner = match server.has_tools {
        Some(true) => ", with tool calls",
        Some(false) => ", by whole-file rewrites",
        None => "",
    };
    let model = one_line(&server.model, 100);
    Ok(format!("{model} at {}{}{manner}{caveat}", client.base, context.unwrap_or_default()))
}

/// A working endpoint may refuse either question.
struct Answers {
    listing: Result<Value, Failure>,
    props: Result<Value, Failure>,
}

impl Answers {
    fn of(client: &Client) -> Self {
        Self {
            listing: client.get(&format!("{}/models", client.base)),
            props: client.get(&format!("{}/props", client.base.trim_end_matches("/v1"))),
        }
    }

    fn models(&self) -> &[Value] {
        let listing = self.listing.as_ref().unwrap_or(&Value::Null);
        listing.get("data").unwrap_or(listing).as_array().map_or(&[], Vec::as_slice)
    }

    fn names(&self) -> Vec<&str> {
        self.models().iter().filter_map(|entry| entry["id"].as_str()).collect()
    }
}

impl Server {
    pub fn ask(client: &Client, model: Option<&str>) -> Result<Self, Failure> {
        Self::read(client, &Answers::of(client), model)
    }

    fn read(client: &Client, answers: &Answers, model: Option<&str>) -> Result<Self, Failure> {
        let model = model.map_or_else(|| only_model(client, answers), Ok)?;
        let listed = answers.models().iter().find(|entry| entry["id"] == model);
        let listed = listed.unwrap_or(&Value::Null);
        let props = answers.props.as_ref().unwrap_or(&Value::Null);
        let own_size = &props["default_generation_settings"]["n_ctx"];
        let sizes = [own_size, &listed["max_model_len"], &listed["context_length"]];
        let caps = &props["chat_template_caps"];
        Ok(Self {
            model: model.to_owned(),
            is_llama_cpp: own_size.is_number(),
            has_tools: caps["supports_tools"].as_bool(),
            reply_limit: LONGEST_REPLY,
            context: sizes
                .iter()
                .filter_map(|size| size.as_u64()?.try_into().ok())
                .find(|&n| n > 0),
        })
    }

    /// Looks for what a first request would fail on. Returns a clause on what is left unknown.
    fn vet(&self, client: &Client, answers: &Answers) -> Result<&'static str, Failure> {
        let names = answers.names();
        if names.is_empty() {
            return match client.knock(&self.model) {
                Err(failure) if !matches!(failure.cause, Cause::Other | Cause::NoTools) => {
                    Err(failure)
                }
                Ok(body) if body.get("choices").is_none() => Err(client.failure_in(200, &body)),
                _ => Ok("; it lists no models, so the name was not checked"),
            };
        }
        // llama.cpp shows its list to anyone, so only this answer has tried the key.
        if let Err(failure) = &answers.props
            && failure.cause != Cause::Model
            && answers.models().iter().any(|entry| entry["owned_by"] == "llamacpp")
        {
            return Err(failure.clone());
        }
        // With one model, llama.cpp answers to any name.
        if (self.is_llama_cpp && names.len() == 1)
            || names.iter().any(|name| is_same(name, &self.model))
        {
            return Ok("");
        }
        let (base, model) = (&client.base, one_line(&self.model, 100));
        Err(Failure::new(
            Cause::Model,
            format!("{base} does not list `{model}`, but {}", some(&names)),
        ))
    }

    /// The most tokens that one reply may have.
    pub fn longest_reply(&self) -> usize {
        (self.context.unwrap_or(ASSUMED_CONTEXT / 2) / 3).min(self.reply_limit)
    }

    /// The bytes of a prompt that leave room for that reply.
    pub fn room(&self) -> usize {
        let tokens = self.context.unwrap_or(ASSUMED_CONTEXT) - self.longest_reply();
        tokens.saturating_mul(BYTES_PER_TOKEN)
    }
}

/// Servers add `models/` or `:latest` to a name, and take it with a variant such as `:online`.
fn is_same(listed: &str, model: &str) -> bool {
    let plain = listed.trim_start_matches("models/").trim_end_matches(":latest");
    [listed, plain].contains(&model)
        || model.rsplit_once(':').is_some_and(|(name, _)| name == listed)
}

fn some(names: &[&str]) -> String {
    one_line(&list_some(names, 5), 200)
}

fn only_model<'a>(client: &Client, answers: &'a Answers) -> Result<&'a str, Failure> {
    answers.listing.as_ref().map_err(Failure::clone)?;
    let names = answers.names();
    let offer = match names[..] {
        [only] => return Ok(only),
        [] => "lists no model".to_owned(),
        _ => format!("has several models: {}", some(&names)),
    };
    Err(Failure::new(Cause::Model, format!("{} {offer}; name one in `model`", client.base)))
}
