//! `dualloop ui`, and requests to it.

use serde_json::Value;
use ureq::Agent;
use ureq::http::{Request, Response};

use super::{Running, TIMEOUT, World};

pub struct Dashboard {
    pub server: Running,
    /// The address as it was printed, with the token.
    pub address: String,
    pub origin: String,
    pub token: String,
}

impl World {
    pub fn dashboard(&self) -> Dashboard {
        Dashboard::served_by(self.start("ui --no-open"))
    }
}

impl Dashboard {
    pub fn served_by(server: Running) -> Self {
        let address = server.await_line("");
        let (origin, token) = address.split_once("/#token=").unwrap();
        Self { origin: origin.into(), token: token.into(), server, address }
    }

    /// Sends a request with only these headers.
    pub fn send(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Response<String> {
        exchange(method, &format!("{}{path}", self.origin), headers, body)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let response = self.send("GET", path, &[("Authorization", &self.bearer())], "");
        assert_eq!(response.status(), 200, "{path}: {}", response.body());
        serde_json::from_str(response.body()).unwrap()
    }

    pub fn press(&self, button: &Value) -> Value {
        let headers = [("Authorization", &*self.bearer()), ("Content-Type", "application/json")];
        let response = self.send("POST", "/api/page/steer", &headers, &button.to_string());
        serde_json::from_str(response.body()).unwrap()
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.token)
    }
}

pub(super) fn exchange(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: &str,
) -> Response<String> {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent: Agent = config.timeout_global(Some(TIMEOUT)).build().into();
    let request = Request::builder().method(method).uri(url);
    let request =
        headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
    let response = match method {
        "POST" => agent.run(request.body(body).unwrap()),
        _ => agent.run(request.body(()).unwrap()),
    };
    response.unwrap().map(|mut body| body.read_to_string().unwrap())
}
