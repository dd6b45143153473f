//! Addresses for the `HTTP` and `SQL` providers.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use reqwest::Url;

use crate::Error;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Text as one segment of a path, or one value of a query.
pub fn url_escape(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The address of `path` under `base`, with their own queries and then `query`.
pub fn url_under(base: &str, path: &str, query: &[(String, String)]) -> Result<String, Error> {
    let mut url =
        Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || Error::Setting("The base URL must start with http:// or https://.".into()),
        )?;
    let (path, own_query) = path.split_once('?').unwrap_or((path, ""));
    // Some servers decode a slash before they resolve the dots, or drop what follows a semicolon.
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let climbs = decoded.split(['/', '\\', ';']).any(|part| part == ".." || part == ".");
    if climbs || path.contains("://") || path.starts_with("//") || path.contains(char::is_control) {
        return Err(Error::Setting(
            "`path` must stay under the base URL, with no host, `.`, `..` or line break.".into(),
        ));
    }
    if !path.is_empty() {
        url.set_path(&format!(
            "{}/{}",
            url.path().trim_end_matches('/'),
            path.trim_start_matches('/')
        ));
    }
    let pairs =
        query.iter().map(|(key, value)| format!("{}={}", url_escape(key), url_escape(value)));
    let written = [url.query().unwrap_or_default(), own_query].map(String::from);
    let parts: Vec<_> = written.into_iter().chain(pairs).filter(|part| !part.is_empty()).collect();
    url.set_query((!parts.is_empty()).then(|| parts.join("&")).as_deref());
    Ok(url.into())
}

/// A `postgres://` URL as libpq's settings.
pub fn postgres_settings(url: &str) -> Result<BTreeMap<String, String>, Error> {
    let url = Url::parse(url)
        .map_err(|error| Error::Setting(format!("The database URL is not valid: {error}.")))?;
    let port = url.port().map(|port| port.to_string()).unwrap_or_default();
    let parts = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", &port),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let given = parts.into_iter().filter(|(_, value)| !value.is_empty());
    let decoded = given
        .map(|(key, value)| (key.into(), percent_decode_str(value).decode_utf8_lossy().into()));
    Ok(decoded.chain(url.query_pairs().into_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_and_its_query_join_the_base() {
        let query = [("q".into(), "a&b=é #".into())];
        assert_eq!(
            url_under("http://h/api/?v=2", "/a b/c#d?x=1", &query).unwrap(),
            "http://h/api/a%20b/c%23d?v=2&x=1&q=a%26b%3D%C3%A9%20%23"
        );
        assert_eq!(url_under("http://h/api", "", &[]).unwrap(), "http://h/api");
        assert!(url_under("file:///tmp", "a", &[]).is_err());
    }

    #[test]
    fn no_path_leaves_the_base() {
        let parts = ["/", "..", ".", "%2e", "%2F", "\\", "a", "?", "#", "@", "://", "\t", ";"];
        let mut rng = fastrand::Rng::with_seed(6);
        let mut taken = 0;
        for _ in 0..5000 {
            let path: String =
                (0..rng.usize(1..7)).map(|_| parts[rng.usize(..parts.len())]).collect();
            if let Ok(url) = url_under("https://h/api/v1", &path, &[]) {
                assert!(
                    Url::parse(&url).unwrap().as_str().starts_with("https://h/api/v1"),
                    "{path}"
                );
                taken += 1;
            }
        }
        assert!((1000..4900).contains(&taken));
    }

    #[test]
    fn a_database_url_is_decoded() {
        let settings =
            postgres_settings("postgres://me:p%40ss@db:6543/lab?sslmode=require").unwrap();
        assert_eq!(
            serde_json::to_value(settings).unwrap(),
            serde_json::json!({"host": "db", "port": "6543", "user": "me", "password": "p@ss", "dbname": "lab", "sslmode": "require"})
        );
    }
}
