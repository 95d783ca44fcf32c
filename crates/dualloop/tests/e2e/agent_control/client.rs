//! An MCP client that reads `dualloop mcp` line by line, so that it detects any non-protocol
//! output.

use std::fs::File;
use std::io::Write;

use rustix::fs::{CWD, Mode, mkfifoat};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Running, World, eventually};

pub struct Client<'a> {
    world: &'a World,
    server: Running,
    requests: File,
    sent: u64,
}

impl<'a> Client<'a> {
    pub fn new(world: &'a World) -> Self {
        let pipe = world.path("../requests");
        mkfifoat(CWD, pipe.as_std_path(), Mode::RUSR | Mode::WUSR).unwrap();
        world.write("../responses", "");
        let server = world.start("mcp < ../requests > ../responses");
        let requests = File::options().write(true).open(pipe).unwrap();
        let mut client = Self { world, server, requests, sent: 0 };
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {},
            "clientInfo": {"name": "test", "version": "1"}});
        assert_eq!(client.request("initialize", hello)["result"]["serverInfo"]["name"], "dualloop");
        client.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    fn send(&mut self, message: Value) {
        self.requests.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// Sends a request, and returns its id.
    pub fn begin(&mut self, method: &str, params: Value) -> u64 {
        self.sent += 1;
        self.send(json!({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}));
        self.sent
    }

    pub fn response(&self, id: u64) -> Option<Value> {
        let bytes = std::fs::read(self.world.path("../responses")).unwrap();
        let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"));
        let mut messages = lines.map(|line| serde_json::from_slice::<Value>(line).unwrap());
        messages.find(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.begin(method, params);
        eventually(method, || self.response(id))
    }

    #[track_caller]
    fn call_expecting(&mut self, is_error: bool, tool: &str, arguments: Value) -> String {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(response["result"]["isError"], is_error, "{response}");
        response["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.call_expecting(false, tool, arguments)
    }

    #[track_caller]
    pub fn error_of(&mut self, tool: &str, arguments: Value) -> String {
        self.call_expecting(true, tool, arguments)
    }

    #[track_caller]
    pub fn status(&mut self, arguments: Value) -> Value {
        serde_json::from_str(&self.call("status", arguments)).unwrap()
    }

    /// The status, once the run has ended.
    #[track_caller]
    pub fn await_end(&mut self) -> Value {
        eventually("the run's end", || {
            Some(self.status(json!({"wait": 50}))).filter(|status| status["state"] != "running")
        })
    }

    #[track_caller]
    pub fn hang_up(self) {
        drop(self.requests);
        assert_eq!(self.server.wait().exits(0).stderr, "");
    }

    pub fn pid(&self) -> u32 {
        self.server.pid()
    }

    pub fn kill_group(self) {
        self.server.signal_group(Signal::KILL);
        assert_eq!(self.server.wait().code(), None);
    }
}
