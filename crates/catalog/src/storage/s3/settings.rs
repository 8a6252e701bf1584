//! From the environment and a catalog's properties to a client.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential, AwsCredentialProvider};
use object_store::client::SpawnedReqwestConnector;
use object_store::{BackoffConfig, ClientConfigKey, CredentialProvider, ObjectStore, RetryConfig};
use url::{Host, Url};

use super::bucket::Bucket;
use super::fault::{CHECK_KEYS, Site, failure};
use super::runtime;
use crate::catalog::Properties;
use crate::error::{Error, Result};

const ALLOW_HTTP: Key = Key::Client(ClientConfigKey::AllowHttp);
const CONNECT_TIMEOUT: Key = Key::Client(ClientConfigKey::ConnectTimeout);
const KEYS: [Key; 3] = [Key::AccessKeyId, Key::SecretAccessKey, Key::Token];
/// Any of these gives credentials without the instance's metadata service.
const ROLES: [Key; 3] =
    [Key::WebIdentityTokenFile, Key::ContainerCredentialsRelativeUri, Key::ContainerCredentialsFullUri];

/// Iceberg's names. Of two for one setting, the later wins.
const PROPERTIES: [(&str, Key); 6] = [
    ("s3.endpoint", Key::S3Endpoint),
    ("s3.access-key-id", Key::AccessKeyId),
    ("s3.secret-access-key", Key::SecretAccessKey),
    ("s3.session-token", Key::Token),
    ("client.region", Key::Region),
    ("s3.region", Key::Region),
];

/// Settings by `object_store`'s names. They hold secrets, and so are not `Debug`.
#[derive(Clone, Default, PartialEq)]
pub(in crate::storage) struct Settings(HashMap<Key, String>);

impl Settings {
    fn from_environment() -> Self {
        let mut variables: Vec<_> = std::env::vars_os().collect();
        // Of two names for one setting, such as AWS_ENDPOINT and AWS_ENDPOINT_URL, the longer is the SDKs' own.
        variables.sort_by_key(|(name, _)| name.len());
        let settings = variables.into_iter().filter_map(|(name, value)| {
            let name = name.to_str().filter(|name| name.starts_with("AWS_"))?;
            let value = value.into_string().ok().filter(|value| !value.is_empty())?;
            Some((name.to_ascii_lowercase().parse().ok()?, value))
        });
        Self(settings.collect())
    }

    pub fn with_properties(&self, properties: &Properties) -> Self {
        let get = |name: &str| properties.get(name).filter(|value| !value.is_empty());
        let given = PROPERTIES.iter().filter_map(|(name, key)| Some((*key, get(name)?.clone())));
        let style = get("s3.path-style-access")
            .map(|by_path| (Key::VirtualHostedStyleRequest, (!is_true(by_path)).to_string()));
        self.clone().overridden_by(&Self(given.chain(style).collect()))
    }

    fn overridden_by(mut self, other: &Self) -> Self {
        // Keys and a token only work as the set that they came in.
        if KEYS.iter().any(|key| other.0.contains_key(key)) {
            self.0.retain(|key, _| !KEYS.contains(key) && *key != Key::SkipSignature);
        }
        self.0.extend(other.0.clone());
        self
    }

    /// A client with these settings, and the environment's for the rest. It sends nothing yet.
    pub fn open(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
        let settings = Self::from_environment().overridden_by(self);
        settings.client(bucket).map_err(|error| error.context(format!("Cannot use s3://{bucket}")))
    }

    fn get(&self, key: Key) -> Option<&str> {
        self.0.get(&key).map(String::as_str)
    }

    fn client(&self, bucket: &str) -> Result<Arc<dyn ObjectStore>> {
        let (runtime, region) = (runtime::handle()?, self.region()?);
        let builder = AmazonS3Builder::new().with_config(CONNECT_TIMEOUT, "3s");
        let mut builder = (self.0.iter())
            .fold(builder, |builder, (key, value)| builder.with_config(*key, value))
            .with_bucket_name(bucket)
            .with_http_connector(SpawnedReqwestConnector::new(runtime.clone()));
        let mut site = Site { bucket: bucket.to_owned(), endpoint: format!("S3 in {region}") };
        if let Some(mut endpoint) = self.endpoint()? {
            site.endpoint = endpoint.as_str().trim_end_matches('/').to_owned();
            let is_in_host = self.get(Key::VirtualHostedStyleRequest).is_some_and(is_true)
                && put_in_host(&mut endpoint, bucket);
            builder = builder
                .with_config(Key::S3Endpoint, endpoint.as_str().trim_end_matches('/'))
                .with_virtual_hosted_style_request(is_in_host)
                .with_allow_http(endpoint.scheme() == "http");
        }
        if !self.has_keys()? && !self.get(Key::SkipSignature).is_some_and(is_true) {
            let role = self.role(builder.clone())?;
            builder = builder.with_credentials(role);
        }
        let inner = builder.with_retry(retries(5)).build().map_err(unusable)?;
        Ok(Arc::new(Bucket { inner, site: Arc::new(site), runtime }))
    }

    fn region(&self) -> Result<&str> {
        let region = self.get(Key::Region).or(self.get(Key::DefaultRegion)).unwrap_or("us-east-1");
        if !region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
            return Err(failure(
                format!("{region:?} is not a region"),
                "Set AWS_REGION to one like us-east-1.",
            ));
        }
        Ok(region)
    }

    fn endpoint(&self) -> Result<Option<Url>> {
        let Some(text) = self.get(Key::S3Endpoint).or(self.get(Key::Endpoint)) else { return Ok(None) };
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().or(url.query()).or(url.fragment()).is_none()
                && url.as_str().chars().all(|c| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c))
        };
        // The text is left out, as it may hold a password.
        let url = Url::parse(text).ok().filter(is_plain).ok_or_else(|| {
            failure(
                "the endpoint is not a plain URL".into(),
                "Set AWS_ENDPOINT_URL to one like https://host:port.",
            )
        })?;
        if url.scheme() == "http" && self.get(ALLOW_HTTP).is_some_and(|allowed| !is_true(allowed)) {
            let reason = format!("the endpoint {url} has no TLS, which AWS_ALLOW_HTTP forbids");
            return Err(failure(reason, "Use an https:// endpoint, or unset AWS_ALLOW_HTTP."));
        }
        Ok(Some(url))
    }

    fn has_keys(&self) -> Result<bool> {
        // `object_store` panics on what no header can hold.
        if KEYS.iter().filter_map(|key| self.get(*key)).any(|text| text.contains(char::is_control)) {
            return Err(failure("a key or the token holds a line break or the like".into(), CHECK_KEYS));
        }
        match (self.get(Key::AccessKeyId), self.get(Key::SecretAccessKey)) {
            (Some(_), None) | (None, Some(_)) => {
                Err(failure("only one of the two keys is set".into(), CHECK_KEYS))
            }
            (id, _) => Ok(id.is_some()),
        }
    }

    /// The credentials of the pod, the container or the machine.
    fn role(&self, builder: AmazonS3Builder) -> Result<AwsCredentialProvider> {
        let may_ask_machine = !std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|text| is_true(&text));
        if !may_ask_machine && !ROLES.iter().any(|key| self.0.contains_key(key)) {
            return Err(no_credentials());
        }
        let client = builder.with_retry(retries(1)).build().map_err(unusable)?;
        Ok(Arc::new(Role(Arc::clone(client.credentials()))))
    }
}

/// An address, or a name such as `localhost`, has no names below it.
fn put_in_host(endpoint: &mut Url, bucket: &str) -> bool {
    match endpoint.host() {
        Some(Host::Domain(domain)) if domain.contains('.') => {
            let host = format!("{bucket}.{domain}");
            endpoint.set_host(Some(&host)).is_ok()
        }
        _ => false,
    }
}

fn retries(max_retries: usize) -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries, ..RetryConfig::default() }
}

fn is_true(text: &str) -> bool {
    ["true", "1", "on", "yes", "y"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn unusable(error: object_store::Error) -> Error {
    failure(error.to_string(), "Check the AWS_* environment variables.")
}

fn no_credentials() -> Error {
    failure(
        "no keys are set, and no role gave any".into(),
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_SKIP_SIGNATURE=true for a public bucket.",
    )
}

/// Tells a failure to get credentials from a failure of S3.
struct Role(AwsCredentialProvider);

#[async_trait]
impl CredentialProvider for Role {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let failed = |_| object_store::Error::Generic { store: "S3", source: Box::new(no_credentials()) };
        self.0.get_credential().await.map_err(failed)
    }
}

impl std::fmt::Debug for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Role")
    }
}
