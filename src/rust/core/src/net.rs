//! HTTP clients, kept between turns so that connections stay open.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    net::IpAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};

use crate::{
    Error,
    platform::{Environment, PerProcess, lock},
};

/// A client reads these variables when it is built, so a change to one needs new clients.
const NETWORK_VARS: [&str; 10] = [
    "HTTP_PROXY",
    "http_proxy",
    "HTTPS_PROXY",
    "https_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];

static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();

pub(crate) fn close_connections() {
    *lock(CLIENTS.get()) = Clients::default();
}

#[derive(Default)]
struct Clients {
    vars: Vec<Option<OsString>>,
    by_route: HashMap<Route, Client>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route {
    /// No proxy can reach this machine's loopback, and a local model's data should not go to one.
    loopback: bool,
    tls: bool,
}

/// Where and how one turn sends its requests.
pub(crate) struct Target {
    pub client: Client,
    pub url: Url,
    /// The URL without its user, path and query, any of which may hold a secret.
    pub origin: String,
    pub headers: HeaderMap,
    pub idle_timeout: Duration,
}

impl Target {
    pub fn new(
        url: &str,
        given: &BTreeMap<String, String>,
        idle_timeout: Duration,
        environment: &Environment,
    ) -> Result<Self, Error> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Error::Setting("The URL is not an http:// or https:// address.".into())
        })?;
        let mut headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        for (name, value) in given {
            let (Ok(name), Ok(mut value)) =
                (HeaderName::try_from(name), HeaderValue::try_from(value))
            else {
                return Err(Error::Setting(format!(
                    "The header \"{name}\", or the key in it, has a character that HTTP does not allow."
                )));
            };
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let loopback = host == "localhost"
            || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback() || ip.is_unspecified());
        let route = Route { loopback, tls: url.scheme() == "https" };
        Ok(Self {
            client: lock(CLIENTS.get()).get(route, environment)?,
            origin: url.origin().ascii_serialization(),
            idle_timeout,
            url,
            headers,
        })
    }
}

impl Clients {
    fn get(&mut self, route: Route, environment: &Environment) -> Result<Client, Error> {
        let vars: Vec<_> =
            NETWORK_VARS.iter().map(|name| environment.get(name).map(Into::into)).collect();
        if vars != self.vars {
            *self = Self { vars, by_route: HashMap::new() };
        }
        if let Some(client) = self.by_route.get(&route) {
            return Ok(client.clone());
        }
        let client = build(route)
            .map_err(|error| Error::Setting(format!("Can't set up an HTTP client: {error}.")))?;
        self.by_route.insert(route, client.clone());
        Ok(client)
    }
}

fn build(route: Route) -> Result<Client, Box<dyn std::error::Error>> {
    let mut roots = rustls::RootCertStore::empty();
    // Loading the certificates takes milliseconds, and plain HTTP to this machine never uses them.
    if route.tls || !route.loopback {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    #[allow(
        deprecated,
        reason = "the provider with post-quantum key exchange is a far larger C build"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = rustls::ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    let builder = Client::builder()
        .tls_backend_preconfigured(tls)
        .user_agent(concat!("hal/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30));
    Ok(if route.loopback { builder.no_proxy() } else { builder }.build()?)
}
