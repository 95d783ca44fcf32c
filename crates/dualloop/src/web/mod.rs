//! The dashboard: one embedded page and its API, served on loopback.
//!
//! Only `/api/status` is for other programs. The routes under `/api/page` are private to the page,
//! and change with it.

mod access;
mod assets;
mod checkout;
mod error;
mod live;
mod needs;
mod project;
mod reading;
mod review;
pub mod schema;
mod steering;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::{get, post};
use dualloop_host::{Error, Repo, Result};

use self::access::Access;
use self::error::ApiError;
use self::project::Backend;

pub struct Server {
    listener: TcpListener,
    access: Arc<Access>,
    project: Arc<Backend>,
}

impl Server {
    pub fn bind(repo: Repo, port: u16) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::AddrInUse => "another program has it".to_owned(),
                _ => error.to_string(),
            };
            Error::Usage(format!(
                "cannot listen on port {port}: {cause}. Leave out --port to take a free one."
            ))
        })?;
        let port = listener.local_addr().map_err(serve_error)?.port();
        let (access, project) = (Access::new(port)?, Backend::new(repo)?);
        Ok(Self { listener, access: Arc::new(access), project: Arc::new(project) })
    }

    pub fn address(&self) -> String {
        self.access.address()
    }

    /// An address that works once. It is for a browser's command line, which every process on the
    /// machine can read.
    pub fn one_time_address(&self) -> Result<String> {
        self.access.one_time_address()
    }

    /// Serves requests until a signal ends the process.
    pub fn serve(self) -> Result<()> {
        let routes = routes(self.project, self.access);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let served = runtime.map_err(serve_error)?.block_on(async {
            self.listener.set_nonblocking(true)?;
            axum::serve(tokio::net::TcpListener::from_std(self.listener)?, routes).await
        });
        served.map_err(serve_error)
    }
}

fn routes(project: Arc<Backend>, access: Arc<Access>) -> Router {
    let page = Router::new()
        .route("/stamp", get(live::stamp))
        .route("/run", get(reading::run))
        .route("/live", get(reading::live_status))
        .route("/packet", get(reading::packet))
        .route("/evidence", get(reading::evidence))
        .route("/review", get(review::review))
        .route("/changes", get(review::attempt))
        .route("/lines", get(review::lines))
        .route("/log", get(live::log))
        .route("/runs", get(reading::runs))
        .route("/tasks", get(checkout::tasks))
        .route("/lessons", get(checkout::lessons))
        .route("/steer", post(steering::steer));
    Router::new()
        .route("/api/status", get(reading::status))
        .nest("/api/page", page)
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "There is no such route."))
        .with_state(project)
        .layer(from_fn_with_state(Arc::clone(&access), access::require_token))
        .route("/api/page/token", post(access::exchange_key).with_state(Arc::clone(&access)))
        .merge(assets::routes())
        .layer(from_fn_with_state(access, access::guard))
}

fn serve_error(source: std::io::Error) -> Error {
    Error::Io { action: "serve the dashboard".into(), source }
}
