//! HTTP clients, kept between turns so that connections stay open.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::OsString,
    net::IpAddr,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use reqwest::{
    Client, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue},
    redirect,
};
use rustls::{RootCertStore, pki_types::CertificateDer};
use rustls_native_certs::load_certs_from_paths;
use rustls_platform_verifier::Verifier;

use crate::{
    Error,
    platform::{Environment, PerProcess, lock},
};

/// The variables that tell programs of a network's proxy and authorities.
const NETWORK_VARS: [&str; 12] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "NODE_USE_ENV_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "NODE_USE_SYSTEM_CA",
    "UV_NATIVE_TLS",
];

/// Those of them that are set, in upper or lower case.
pub(crate) fn variables(environment: &Environment) -> Vec<(OsString, OsString)> {
    let all = environment.vars.iter();
    all.filter(|(name, _)| NETWORK_VARS.iter().any(|known| name.eq_ignore_ascii_case(known)))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();

pub(crate) fn close_connections() {
    *lock(CLIENTS.get()) = Clients::default();
}

#[derive(Default)]
struct Clients {
    /// A client reads these when it is built, so a change to one needs new clients.
    vars: Vec<(OsString, OsString)>,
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
        let vars = variables(environment);
        if vars != self.vars {
            *self = Self { vars, by_route: HashMap::new() };
        }
        if let Some(client) = self.by_route.get(&route) {
            return Ok(client.clone());
        }
        let client = build(route, environment)
            .map_err(|error| Error::Setting(format!("Can't set up an HTTP client: {error}.")))?;
        self.by_route.insert(route, client.clone());
        Ok(client)
    }
}

fn build(route: Route, environment: &Environment) -> Result<Client, Box<dyn std::error::Error>> {
    #[allow(
        deprecated,
        reason = "the provider with post-quantum key exchange is a far larger C build"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?;
    // Loading the certificates takes milliseconds, and plain HTTP to this machine never uses them.
    let verifier = (route.tls || !route.loopback)
        .then(|| Verifier::new_with_extra_roots(extra_authorities(environment), provider));
    let tls = match verifier {
        Some(Ok(verifier)) => tls.dangerous().with_custom_certificate_verifier(Arc::new(verifier)),
        Some(Err(error)) if route.tls => return Err(error.into()),
        _ => tls.with_root_certificates(RootCertStore::empty()),
    };
    let builder = Client::builder()
        .tls_backend_preconfigured(tls.with_no_client_auth())
        .user_agent(concat!("hal/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(Duration::from_secs(30));
    Ok(if route.loopback { builder.no_proxy() } else { builder }.build()?)
}

/// The authorities to trust besides those that the system's verifier finds.
///
/// On Linux that verifier reads `SSL_CERT_FILE` and `SSL_CERT_DIR` in place of the system's
/// folders, which would cut off every other host. So those folders are then among the extras.
fn extra_authorities(environment: &Environment) -> Vec<CertificateDer<'static>> {
    let [file, node_file, folders] =
        ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "SSL_CERT_DIR"].map(|name| environment.get(name));
    let system = openssl_probe::candidate_cert_dirs().filter(|_| file.or(folders).is_some());
    let folders = folders.into_iter().flat_map(std::env::split_paths).chain(system.map(Into::into));
    let files = file.into_iter().chain(node_file);
    files
        .map(|file| load_certs_from_paths(Some(Path::new(file)), None))
        .chain(folders.map(|folder| load_certs_from_paths(None, Some(&folder))))
        .flat_map(|loaded| loaded.certs)
        .filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok())
        .collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_systems_authorities_are_kept_when_a_variable_names_others() {
        let mut environment = Environment::default();
        assert!(extra_authorities(&environment).is_empty());
        environment.vars.insert("SSL_CERT_FILE".into(), "/dev/null".into());
        assert!(extra_authorities(&environment).len() > 10);
    }
}
