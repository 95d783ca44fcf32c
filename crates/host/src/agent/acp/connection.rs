//! JSON-RPC with the agent: sends one request at a time, and answers the agent's own meanwhile.

use std::collections::HashMap;
use std::time::Duration;

use agent_client_protocol_schema::v1::{
    Error, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, SessionNotification, SessionUpdate,
    ToolCallId, ToolKind,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AcpEvent, failure};
use crate::sys::process::Piped;

pub(super) struct Connection {
    agent: Piped,
    requests_sent: u64,
    is_read_only: bool,
    /// The kind of each tool call, which a request for permission need not repeat.
    kinds: HashMap<ToolCallId, ToolKind>,
    /// Whether the agent's updates are passed on.
    pub is_prompting: bool,
}

impl Connection {
    pub fn open(command: &[String], is_read_only: bool) -> Result<Self, Error> {
        let agent = Piped::start(command).map_err(failure)?;
        Ok(Self {
            agent,
            requests_sent: 0,
            is_read_only,
            kinds: HashMap::new(),
            is_prompting: false,
        })
    }

    pub fn close(self, patience: Duration) {
        self.agent.close(patience);
    }

    pub fn request<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: impl Serialize,
    ) -> Result<T, Error> {
        self.requests_sent += 1;
        let id = self.requests_sent;
        let gone = || failure(format!("it ended without an answer to `{method}`"));
        self.send(json!({"id": id, "method": method, "params": params})).ok_or_else(gone)?;
        loop {
            let line = self.agent.receive().map_err(failure)?.ok_or_else(gone)?;
            // Some agents print their logs there too.
            let Ok(message) = serde_json::from_slice::<Value>(&line) else { continue };
            if let Some(theirs) = message["method"].as_str() {
                self.handle(theirs, &message).ok_or_else(gone)?;
            } else if message["id"] == id {
                let unreadable =
                    |error| failure(format!("its answer to `{method}` cannot be read: {error}"));
                let result = message.get("result").filter(|it| !it.is_null());
                return match message.get("error").filter(|it| !it.is_null()) {
                    Some(error) => {
                        Err(Error::deserialize(error).unwrap_or_else(|_| failure(error)))
                    }
                    None => T::deserialize(result.unwrap_or(&json!({}))).map_err(unreadable),
                };
            }
        }
    }

    fn send(&mut self, mut message: Value) -> Option<()> {
        message["jsonrpc"] = "2.0".into();
        self.agent.send(&message.to_string()).ok()
    }

    /// Handles a request or a notification of the agent's. `None` if it can no longer be answered.
    fn handle(&mut self, method: &str, message: &Value) -> Option<()> {
        let params = &message["params"];
        let Some(id) = message.get("id") else {
            let update = SessionNotification::deserialize(params).ok().map(|it| it.update);
            if let Some(update) = update.filter(|_| method == "session/update" && self.is_prompting)
            {
                if let SessionUpdate::ToolCall(call) = &update {
                    self.kinds.insert(call.tool_call_id.clone(), call.kind);
                }
                AcpEvent::Update(update.into()).emit();
            }
            return Some(());
        };
        let answer = match (method, RequestPermissionRequest::deserialize(params)) {
            ("session/request_permission", Ok(request)) => {
                json!({"id": id, "result": self.decide(request)})
            }
            ("session/request_permission", Err(_)) => {
                json!({"id": id, "error": Error::invalid_params()})
            }
            _ => json!({"id": id, "error": Error::method_not_found()}),
        };
        self.send(answer)
    }

    /// Allows a worker everything, and a read-only role only reading. Nothing is allowed for good,
    /// since the agent would save that in its settings.
    fn decide(&self, request: RequestPermissionRequest) -> RequestPermissionResponse {
        let call = request.tool_call;
        let kind = call.fields.kind.or_else(|| self.kinds.get(&call.tool_call_id).copied());
        let only_reads = matches!(kind, Some(ToolKind::Read | ToolKind::Search | ToolKind::Think));
        // Some agents announce a call only by asking for it.
        AcpEvent::Update(SessionUpdate::ToolCallUpdate(call.clone()).into()).emit();
        let wanted = if only_reads || !self.is_read_only {
            PermissionOptionKind::AllowOnce
        } else {
            AcpEvent::Refused(call.fields.title.unwrap_or_default()).emit();
            PermissionOptionKind::RejectOnce
        };
        let chosen = request.options.into_iter().find(|option| option.kind == wanted);
        let selected = chosen.map(|it| {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(it.option_id))
        });
        RequestPermissionResponse::new(selected.unwrap_or(RequestPermissionOutcome::Cancelled))
    }
}
