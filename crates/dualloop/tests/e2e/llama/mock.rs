//! A model's server on loopback, which gives its answers in order and keeps what it was asked.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

pub const KEY: &str = "a-key-for-the-mock";

/// A status and a body. A string is sent as it is.
pub type Answer = (u16, Value);

#[derive(Clone, Copy)]
pub enum Kind {
    LlamaCpp {
        tools: bool,
        context: u32,
    },
    /// A server with no `/props`.
    Other,
    /// A server that answers every request but a completion with this status.
    Unlisted(u16),
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Mock {
    pub fn start(kind: Kind, answers: impl IntoIterator<Item = Answer>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let (log, mut answers) = (requests.clone(), Vec::from_iter(answers).into_iter());
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let (path, key, body) = receive(&stream);
                let (status, body) = match (path.as_str(), kind) {
                    _ if key != KEY => refusal(401, &format!("Incorrect key {key}")),
                    ("/v1/models" | "/props", Kind::Unlisted(status)) => refusal(status, "no"),
                    ("/v1/models", _) => (200, json!({"data": [{"id": "tiny"}]})),
                    ("/props", Kind::LlamaCpp { tools, context }) => {
                        let caps = json!({"supports_tools": tools});
                        let size = json!({"n_ctx": context});
                        (
                            200,
                            json!({"chat_template_caps": caps, "default_generation_settings": size}),
                        )
                    }
                    ("/v1/chat/completions", _) => {
                        log.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
                        answers.next().unwrap_or_else(|| refusal(402, "the script has ended"))
                    }
                    _ => refusal(404, "not found"),
                };
                let body = body.as_str().map_or_else(|| body.to_string(), str::to_owned);
                write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                )
                .unwrap();
            }
        });
        Self { url, requests }
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of that request's last message.
    #[track_caller]
    pub fn told(&self, request: usize) -> String {
        let messages = self.requests()[request]["messages"].take();
        messages.as_array().unwrap().last().unwrap()["content"].as_str().unwrap().to_owned()
    }
}

/// Reads a request, and returns its path, key and body.
fn receive(stream: &TcpStream) -> (String, String, Vec<u8>) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map(Result::unwrap);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |n| n.parse().unwrap())];
    reader.read_exact(&mut body).unwrap();
    let key = header("authorization: Bearer ").unwrap_or_default();
    (head[0].split(' ').nth(1).unwrap().to_owned(), key.to_owned(), body)
}

fn completion(message: Value, reason: &str) -> Answer {
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20});
    (200, json!({"choices": [{"message": message, "finish_reason": reason}], "usage": usage}))
}

pub fn says_in_parts(parts: Value) -> Answer {
    completion(json!({"content": parts}), "stop")
}

pub fn says(text: &str) -> Answer {
    completion(json!({"content": text}), "stop")
}

pub fn calls(tool: &str, arguments: Value) -> Answer {
    let function = json!({"name": tool, "arguments": arguments.to_string()});
    completion(
        json!({"content": null, "tool_calls": [{"id": "c", "function": function}]}),
        "tool_calls",
    )
}

pub fn cut_off((status, mut body): Answer) -> Answer {
    body["choices"][0]["finish_reason"] = "length".into();
    (status, body)
}

pub fn refusal(status: u16, message: &str) -> Answer {
    (status, json!({"error": {"message": message}}))
}
