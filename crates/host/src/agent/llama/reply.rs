//! A chat completion, read leniently: servers differ in what they leave out.

use dualloop_core::base::agent::Usage;
use serde_json::{Map, Value, json};

pub(super) struct ModelReply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// Whether the reply reached its length limit, so that any part of it may be incomplete.
    pub is_cut_off: bool,
    /// The message as it came.
    message: Map<String, Value>,
}

pub(super) struct ToolCall {
    pub id: String,
    pub name: String,
    /// A JSON object. It is empty if the model wrote anything else, which a server would refuse in
    /// the next request.
    pub arguments: Value,
}

impl ModelReply {
    pub fn read(body: &Value) -> Option<Self> {
        let choice = &body["choices"][0];
        let message = choice.get("message")?;
        let calls = message["tool_calls"].as_array().into_iter().flatten();
        Some(Self {
            text: strip_reasoning(&text_of(&message["content"])).to_owned(),
            calls: calls.enumerate().map(ToolCall::read).collect(),
            is_cut_off: choice["finish_reason"] == "length",
            message: message.as_object().cloned().unwrap_or_default(),
        })
    }

    /// The reply as the next request repeats it. Fields that we do not know are kept, since
    /// reasoning models need their own back, such as `reasoning_content` or a `thought_signature`.
    pub fn as_message(&self) -> Value {
        let is_empty =
            |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        let mut message = self.message.clone();
        message.retain(|_, value| !is_empty(value));
        message.insert("role".into(), "assistant".into());
        message.insert("content".into(), self.text.as_str().into());
        let sent =
            message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
        for (sent, call) in sent.zip(&self.calls) {
            let mut fields = sent.as_object().cloned().unwrap_or_default();
            let function = json!({"name": call.name, "arguments": call.arguments.to_string()});
            fields.remove("index");
            fields.extend([
                ("id".into(), json!(call.id)),
                ("type".into(), json!("function")),
                ("function".into(), function),
            ]);
            *sent = fields.into();
        }
        message.into()
    }
}

impl ToolCall {
    fn read((index, call): (usize, &Value)) -> Self {
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) => serde_json::from_str(text).unwrap_or_default(),
            other => other.clone(),
        };
        Self {
            id: call["id"].as_str().map_or_else(|| format!("call_{index}"), str::to_owned),
            name: call["function"]["name"].as_str().unwrap_or_default().to_owned(),
            arguments: if arguments.is_object() { arguments } else { json!({}) },
        }
    }
}

pub(super) fn usage(body: &Value) -> Usage {
    let usage = &body["usage"];
    let count = |field: &Value| field.as_u64().unwrap_or_default();
    Usage {
        input_tokens: count(&usage["prompt_tokens"]),
        cached_tokens: count(&usage["prompt_tokens_details"]["cached_tokens"]),
        output_tokens: count(&usage["completion_tokens"]),
        cost_usd: usage["cost"].as_f64().filter(|cost| *cost >= 0.0),
        unpriced_calls: 0,
    }
}

/// Extracts the text from content, which is a string or a list of parts. Reasoning parts are
/// skipped.
fn text_of(content: &Value) -> String {
    match content {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        part if matches!(part["type"].as_str(), None | Some("text" | "output_text")) => {
            part["text"].as_str().unwrap_or_default().to_owned()
        }
        _ => String::new(),
    }
}

/// Strips a leading `<think>` block, which a server leaves in the text if it does not know the
/// model's format.
fn strip_reasoning(text: &str) -> &str {
    let thinking = text.trim_start().strip_prefix("<think>");
    thinking.and_then(|rest| rest.split_once("</think>")).map_or(text, |(_, answer)| answer)
}
