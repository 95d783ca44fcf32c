//! Queries a server for its models and capabilities, without calling a model.

use dualloop_core::config::AgentDefinition;
use dualloop_core::text::{list_some, one_line};
use serde_json::Value;

use super::{Client, Endpoint, FailureCause, LlamaFailure};

/// The context size, in tokens, of a server that does not report one. If the real size is smaller,
/// the conversation is shortened when the server refuses it.
const ASSUMED_CONTEXT: usize = 65_536;
const MAX_REPLY_TOKENS: usize = 16_384;
/// A low estimate for code, so that a prompt sized by it is likely to fit.
pub(super) const BYTES_PER_TOKEN: usize = 3;

pub(super) struct Server {
    pub model: String,
    pub is_llama_cpp: bool,
    /// Whether the model supports tool calls. Only llama.cpp reports this, and it must be asked,
    /// because it silently drops tools that are not supported.
    pub has_tools: Option<bool>,
    /// The most tokens that the server allows in a reply, as learned from its errors.
    pub reply_limit: usize,
    pub context: Option<usize>,
}

/// Returns one line on what the endpoint serves, or on why it cannot be used.
pub fn probe(definition: &AgentDefinition) -> Result<String, String> {
    let variable =
        |name: &str| definition.env.get(name).cloned().or_else(|| std::env::var(name).ok());
    let client = Client::new(&Endpoint::of(definition), variable).map_err(|f| f.message)?;
    let responses = Responses::of(&client);
    let server = Server::read(&client, &responses, definition.model.as_deref());
    let server = server.map_err(|f| f.message)?;
    let caveat = server.validate(&client, &responses).map_err(|f| f.message)?;
    let context = server.context.map(|tokens| format!(", a context of {tokens} tokens"));
    let mode = match server.has_tools {
        Some(true) => ", with tool calls",
        Some(false) => ", by whole-file rewrites",
        None => "",
    };
    let model = one_line(&server.model, 100);
    Ok(format!("{model} at {}{}{mode}{caveat}", client.base, context.unwrap_or_default()))
}

/// The responses to `/models` and `/props`. A working endpoint may refuse either request.
struct Responses {
    listing: Result<Value, LlamaFailure>,
    props: Result<Value, LlamaFailure>,
}

impl Responses {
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
    pub fn ask(client: &Client, model: Option<&str>) -> Result<Self, LlamaFailure> {
        Self::read(client, &Responses::of(client), model)
    }

    fn read(
        client: &Client,
        responses: &Responses,
        model: Option<&str>,
    ) -> Result<Self, LlamaFailure> {
        let model = model.map_or_else(|| only_model(client, responses), Ok)?;
        let listed = responses.models().iter().find(|entry| entry["id"] == model);
        let listed = listed.unwrap_or(&Value::Null);
        let props = responses.props.as_ref().unwrap_or(&Value::Null);
        let own_size = &props["default_generation_settings"]["n_ctx"];
        let sizes = [own_size, &listed["max_model_len"], &listed["context_length"]];
        let caps = &props["chat_template_caps"];
        Ok(Self {
            model: model.to_owned(),
            is_llama_cpp: own_size.is_number(),
            has_tools: caps["supports_tools"].as_bool(),
            reply_limit: MAX_REPLY_TOKENS,
            context: sizes
                .iter()
                .filter_map(|size| size.as_u64()?.try_into().ok())
                .find(|&n| n > 0),
        })
    }

    /// Checks for problems that would fail the first request. Returns a clause for the user on what
    /// could not be checked.
    fn validate(
        &self,
        client: &Client,
        responses: &Responses,
    ) -> Result<&'static str, LlamaFailure> {
        let names = responses.names();
        if names.is_empty() {
            return match client.send_empty_request(&self.model) {
                Err(failure)
                    if !matches!(failure.cause, FailureCause::Other | FailureCause::NoTools) =>
                {
                    Err(failure)
                }
                Ok(body) if body.get("choices").is_none() => Err(client.failure_in(200, &body)),
                _ => Ok("; it lists no models, so the name was not checked"),
            };
        }
        // llama.cpp lists its models without a key, so only the `/props` request has tested the
        // key.
        if let Err(failure) = &responses.props
            && failure.cause != FailureCause::Model
            && responses.models().iter().any(|entry| entry["owned_by"] == "llamacpp")
        {
            return Err(failure.clone());
        }
        // With one model, llama.cpp accepts any name.
        if (self.is_llama_cpp && names.len() == 1)
            || names.iter().any(|name| is_same_model(name, &self.model))
        {
            return Ok("");
        }
        let (base, model) = (&client.base, one_line(&self.model, 100));
        Err(LlamaFailure::new(
            FailureCause::Model,
            format!("{base} does not list `{model}`, but {}", list_names(&names)),
        ))
    }

    /// The most tokens that one reply may have.
    pub fn max_reply_tokens(&self) -> usize {
        (self.context.unwrap_or(ASSUMED_CONTEXT / 2) / 3).min(self.reply_limit)
    }

    /// The most bytes that a prompt may have and still leave room for the longest reply.
    pub fn max_prompt_bytes(&self) -> usize {
        let tokens = self.context.unwrap_or(ASSUMED_CONTEXT) - self.max_reply_tokens();
        tokens.saturating_mul(BYTES_PER_TOKEN)
    }
}

/// Whether a listed name refers to `model`. Servers add `models/` or `:latest` to a name, and
/// accept a variant suffix such as `:online`.
fn is_same_model(listed: &str, model: &str) -> bool {
    let plain = listed.trim_start_matches("models/").trim_end_matches(":latest");
    [listed, plain].contains(&model)
        || model.rsplit_once(':').is_some_and(|(name, _)| name == listed)
}

fn list_names(names: &[&str]) -> String {
    one_line(&list_some(names, 5), 200)
}

fn only_model<'a>(client: &Client, responses: &'a Responses) -> Result<&'a str, LlamaFailure> {
    responses.listing.as_ref().map_err(LlamaFailure::clone)?;
    let names = responses.names();
    let problem = match names[..] {
        [only] => return Ok(only),
        [] => "lists no model".to_owned(),
        _ => format!("has several models: {}", list_names(&names)),
    };
    Err(LlamaFailure::new(
        FailureCause::Model,
        format!("{} {problem}; name one in `model`", client.base),
    ))
}
