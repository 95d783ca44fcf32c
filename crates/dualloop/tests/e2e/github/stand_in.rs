//! As much of GitHub's API as dualloop and `gh` use, for `acme/shop`, as a proxy on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use serde_json::{Value, json};

pub const TOKEN: &str = "a-token-for-the-stand-in";
const API: &str = "http://api.github.localhost";
const SITE: &str = "http://github.localhost/acme/shop";

#[derive(Default)]
pub struct Records {
    pub issues: Vec<Value>,
    pub pulls: Vec<Value>,
    /// What was done to issues, in order.
    pub changes: Vec<String>,
    pub refuses_pulls: bool,
    /// What `GET` answers at other paths. An array is paged, and a string is sent as it is.
    pub resources: BTreeMap<String, Value>,
    /// The comments that were posted, each with its path.
    pub posts: Vec<(String, String)>,
    /// The status and the headers with which the next requests to the REST API are refused.
    pub limits: Vec<(u16, String)>,
    pub requests: usize,
    /// The bare repository, from which the head of a pull request is read.
    pub repository: PathBuf,
}

pub struct StandIn {
    pub url: String,
    records: Arc<Mutex<Records>>,
}

impl StandIn {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let records = Arc::<Mutex<Records>>::default();
        let shared = Arc::clone(&records);
        thread::spawn(move || {
            for mut stream in listener.incoming().map(Result::unwrap) {
                let Some(request) = Request::read(&stream) else { continue };
                let Answer { status, body, headers } = shared.lock().unwrap().answer(&request);
                let (kind, body) = match body {
                    Value::String(text) => ("text/plain", text),
                    json => ("application/json", json.to_string()),
                };
                _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nContent-Type: {kind}\r\n{headers}\
                     Connection: close\r\nContent-Length: {}\r\n\r\n{body}",
                    body.len()
                );
            }
        });
        Self { url, records }
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }
}

struct Request {
    method: String,
    url: String,
    is_authorized: bool,
    body: Value,
}

impl Request {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let mut line = || reader.by_ref().lines().next()?.ok().filter(|line| !line.is_empty());
        let first = line()?;
        let header =
            |line: String| line.split_once(": ").map(|(k, v)| (k.to_lowercase(), v.into()));
        let headers: BTreeMap<String, String> =
            std::iter::from_fn(line).filter_map(header).collect();
        let mut body = Vec::new();
        let mut take =
            |reader: &mut BufReader<_>, size| reader.take(size).read_to_end(&mut body).ok();
        if let Some(size) = headers.get("content-length") {
            take(&mut reader, size.parse().ok()?)?;
        } else if headers.contains_key("transfer-encoding") {
            loop {
                let size = reader.by_ref().lines().next()?.ok()?;
                let taken = take(&mut reader, u64::from_str_radix(&size, 16).ok()?)?;
                reader.read_exact(&mut [0; 2]).ok()?;
                if taken == 0 {
                    break;
                }
            }
        }
        let mut words = first.split(' ').map(str::to_owned);
        Some(Self {
            method: words.next()?,
            url: words.next()?,
            is_authorized: headers.get("authorization").is_some_and(|it| it.ends_with(TOKEN)),
            body: serde_json::from_slice(&body).unwrap_or_default(),
        })
    }

    /// The last query parameter of that name.
    fn parameter(&self, name: &str) -> Option<String> {
        let mut pairs = self.url.rsplit(['?', '&']).filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        Some(value.replace("%2C", ",").replace("%2F", "/").replace("%3A", ":").replace('+', " "))
    }
}

struct Answer {
    status: u16,
    body: Value,
    headers: String,
}

fn reply(status: u16, body: Value) -> Answer {
    Answer { status, body, headers: String::new() }
}

fn page<'a>(request: &Request, items: impl Iterator<Item = &'a Value>) -> Answer {
    let number = |name, default| request.parameter(name).map_or(default, |n| n.parse().unwrap());
    let (page, size): (usize, usize) = (number("page", 1), number("per_page", 30));
    let mut rest = items.skip((page - 1) * size);
    let body = rest.by_ref().take(size).cloned().collect();
    let next = format!("Link: <{}&page={}>; rel=\"next\"\r\n", request.url, page + 1);
    Answer { status: 200, body, headers: rest.next().map_or(String::new(), |_| next) }
}

impl Records {
    fn answer(&mut self, request: &Request) -> Answer {
        if !request.is_authorized {
            return reply(401, json!({"message": "Bad credentials"}));
        }
        let path = request.url.split('?').next().unwrap().trim_start_matches(API);
        let path = path.trim_start_matches("/repos/acme/shop/");
        let pull = path.strip_prefix("pulls/").and_then(|it| it.parse::<usize>().ok());
        self.requests += 1;
        match (request.method.as_str(), path) {
            ("POST", "/graphql") => reply(200, json!({"data": self.graphql(&request.body)})),
            _ if let Some((status, headers)) = self.limits.pop() => {
                Answer { status, body: json!({"message": "API rate limit exceeded"}), headers }
            }
            ("GET", "issues") => self.page_of_issues(request),
            ("GET", "pulls") => {
                let head = json!(request.parameter("head"));
                let pulls = self.pulls.iter().filter(|pull| pull["head"]["label"] == head);
                reply(200, pulls.cloned().collect())
            }
            ("POST", "pulls") if self.refuses_pulls => {
                reply(422, json!({"message": "Validation Failed", "errors": [{"message": "No"}]}))
            }
            ("POST", "pulls") => {
                let (mut pull, number) = (request.body.clone(), self.pulls.len() + 1);
                pull["head"] = json!({"label": pull["head"], "sha": ""});
                (pull["number"], pull["state"]) = (json!(number), json!("open"));
                pull["html_url"] = json!(format!("{SITE}/pull/{number}"));
                self.pulls.push(pull.clone());
                reply(201, pull)
            }
            ("PATCH", _) if let Some(number) = pull => {
                let changes = request.body.as_object().unwrap().clone();
                self.pulls[number - 1].as_object_mut().unwrap().extend(changes);
                reply(200, self.pulls[number - 1].clone())
            }
            ("GET", _) if let Some(number) = pull => {
                let mut pull = self.pulls[number - 1].clone();
                pull["head"]["sha"] = json!(self.head_of(number));
                reply(200, pull)
            }
            ("GET", _) if let Some(resource) = self.resources.get(path) => match resource {
                Value::Array(items) => page(request, items.iter()),
                other => reply(200, other.clone()),
            },
            ("GET", _) if path.starts_with("pulls/") => reply(200, json!([])),
            ("GET", _) if path.starts_with("commits/") => {
                reply(200, json!({"check_runs": [], "statuses": []}))
            }
            ("POST", _) => {
                self.posts.push((path.into(), request.body["body"].as_str().unwrap().into()));
                reply(201, json!({}))
            }
            _ => reply(404, json!({"message": "Not Found"})),
        }
    }

    fn page_of_issues(&self, request: &Request) -> Answer {
        let labels = request.parameter("labels");
        let is_wanted = |issue: &&Value| {
            let has = |label| issue["labels"].as_array().unwrap().contains(&json!({"name": label}));
            labels.as_ref().is_none_or(|labels| labels.split(',').all(has))
        };
        page(request, self.issues.iter().filter(is_wanted))
    }

    pub fn head_of(&self, pull: usize) -> String {
        let label = self.pulls[pull - 1]["head"]["label"].as_str().unwrap();
        let mut git = Command::new("git");
        git.arg("--git-dir")
            .arg(&self.repository)
            .args(["rev-parse", label.split_once(':').unwrap().1]);
        String::from_utf8(git.output().unwrap().stdout).unwrap().trim().into()
    }

    fn graphql(&mut self, call: &Value) -> Value {
        let (query, variables) = (call["query"].as_str().unwrap(), &call["variables"]);
        let input = |name: &str| variables["input"][name].as_str().unwrap();
        if query.contains("addComment(") {
            self.changes.push(format!("{}: {}", input("subjectId"), input("body")));
            json!({"addComment": {"commentEdge": {"node": {"url": SITE}}}})
        } else if query.contains("closeIssue(") {
            self.changes.push(format!("{} closed", input("issueId")));
            json!({"closeIssue": {"issue": {"id": input("issueId")}}})
        } else if query.contains("issueOrPullRequest(") {
            let number = &variables["number"];
            let id = format!("#{number}");
            let issue = json!({"__typename": "Issue", "id": id, "number": number, "state": "OPEN"});
            json!({"repository": {"hasIssuesEnabled": true, "issue": issue}})
        } else if query.contains("nameWithOwner") {
            let main = json!({"name": "main"});
            json!({"repository": {"nameWithOwner": "acme/shop", "url": SITE, "defaultBranchRef": main}})
        } else {
            json!({})
        }
    }
}
