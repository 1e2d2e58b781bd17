//! Requests over HTTP, with `GITEA_TOKEN` or the password that git has for the host.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::*;
use serde_json::Value;
use ureq::http::{Request, header};
use ureq::tls::{RootCerts, TlsConfig};

use crate::Result;
use crate::error::Fault;
use crate::forge::address::Address;
use crate::forge::api::{Reply, Transport, unreachable};
use crate::git::Repo;

const TOKEN: &str = "GITEA_TOKEN";
const LOG_IN: &str = "set GITEA_TOKEN to a token that can write the repository and its issues";
const MOST_BYTES: u64 = 256 << 20;

pub struct Http {
    agent: ureq::Agent,
    address: Address,
    authorization: Option<String>,
}

impl Http {
    pub fn logged_in(repo: &Repo, address: Address, limit: Duration) -> Result<Self> {
        let token = std::env::var(TOKEN).unwrap_or_default();
        let authorization = match token.trim() {
            "" => {
                let found = repo.credentials(&address.for_credentials, limit)?;
                let (user, password) = found.ok_or_else(|| Fault::Forge {
                    host: address.host.clone(),
                    reason: "does not know you, since git has no password for it".into(),
                    hint: LOG_IN,
                })?;
                format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
            }
            token => format!("token {token}"),
        };
        Ok(Self::new(address, Some(authorization), limit))
    }

    pub fn new(address: Address, authorization: Option<String>, limit: Duration) -> Self {
        #[allow(deprecated, reason = "the provider that rustls prefers takes minutes to build")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(limit))
            .http_status_as_error(false)
            .max_redirects(0);
        Self { agent: config.build().into(), address, authorization }
    }

    fn exchange(
        &self,
        method: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Reply, ureq::Error> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}/api/v1/{path}", self.address.site))
            .header(header::CONTENT_TYPE, "application/json");
        let request = self
            .authorization
            .iter()
            .fold(request, |it, login| it.header(header::AUTHORIZATION, login));
        let mut response = match body {
            Some(body) => self.agent.run(request.body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }?;
        let headers = response.headers().iter();
        let headers =
            headers.filter_map(|(name, it)| Some((name.to_string(), it.to_str().ok()?.into())));
        Ok(Reply {
            status: response.status().as_u16(),
            headers: headers.collect(),
            body: response.body_mut().with_config().limit(MOST_BYTES).read_to_vec()?,
        })
    }
}

impl Transport for Http {
    fn send(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Reply> {
        self.exchange(method, path, body).map_err(|error| unreachable(&self.address.host, error))
    }

    fn login_hint(&self) -> &'static str {
        LOG_IN
    }
}
