//! Encoding text for URLs, and taking URLs apart as `java.net.URI` does: nothing is normalised.

use std::net::{Ipv4Addr, Ipv6Addr};

use datafusion::arrow::array::ArrayRef;

use super::super::arguments::{TEXT, apply, args_as, nullable};
use super::super::batch::Batch;
use super::super::scalar;
use crate::error::{Error, ErrorClass, Result};
use crate::functions::Function;
use crate::kernel::{Input, Kernel};
use crate::names::string_literal;

pub(in super::super) const FUNCTIONS: &[Function] = &[
    scalar(&["url_encode"], "text", "The text encoded as a form's value.", 1..=1, |call| {
        apply(&call, &ENCODE, &[TEXT], TEXT).map(nullable)
    }),
    scalar(&["url_decode"], "text", "The text that a form's value stands for.", 1..=1, |call| {
        apply(&call, &DECODE, &[TEXT], TEXT).map(nullable)
    }),
    scalar(&["try_url_decode"], "text", "As `url_decode`, but null for malformed text.", 1..=1, |call| {
        apply(&call, &TRY_DECODE, &[TEXT], TEXT).map(nullable)
    }),
    scalar(
        &["parse_url"],
        "url, part[, key]",
        "The `PROTOCOL`, `AUTHORITY`, `USERINFO`, `HOST`, `FILE`, `PATH`, `QUERY` or `REF`, or one key of the `QUERY`.",
        2..=3,
        |call| apply(&call, &PARSE, &[TEXT], TEXT).map(nullable),
    ),
    scalar(
        &["try_parse_url"],
        "url, part[, key]",
        "As `parse_url`, but null for a malformed URL.",
        2..=3,
        |call| Ok(PARSE.call_nullable(&call.context.with_ansi(false), args_as(&call, &[TEXT])?, TEXT)),
    ),
];

static ENCODE: Kernel = new_kernel!("url_encode", |input| {
    Batch::of(input)?.texts(|row| {
        let mut encoded = String::new();
        for byte in row.text(0).bytes() {
            match byte {
                b' ' => encoded.push('+'),
                _ if byte.is_ascii_alphanumeric() || b".-*_".contains(&byte) => encoded.push(byte.into()),
                _ => encoded += &format!("%{byte:02X}"),
            }
        }
        Ok(Some(encoded))
    })
});

static TRY_DECODE: Kernel =
    new_kernel!("try_url_decode", |input| Batch::of(input)?.texts(|row| Ok(decoded(row.text(0)))));

static DECODE: Kernel = new_kernel!("url_decode", |input| {
    Batch::of(input)?.texts(|row| {
        let malformed = || {
            let message =
                format!("{} has a % that two hexadecimal digits do not follow.", string_literal(row.text(0)));
            Error::new(ErrorClass::CANNOT_DECODE_URL, message)
                .with_hint("Use try_url_decode() to get NULL instead.")
        };
        decoded(row.text(0)).ok_or_else(malformed).map(Some)
    })
});

fn decoded(text: &str) -> Option<String> {
    let (mut rest, mut bytes) = (text.bytes(), Vec::with_capacity(text.len()));
    while let Some(next) = rest.next() {
        let mut digit = || char::from(rest.next()?).to_digit(16);
        bytes.push(match next {
            b'+' => b' ',
            b'%' => (digit()? * 16 + digit()?) as u8,
            other => other,
        });
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

static PARSE: Kernel = new_kernel!("parse_url", parsed);

fn parsed(input: &Input<'_>) -> Result<ArrayRef> {
    Batch::of(input)?.texts(|row| {
        let part = row.text(1);
        if row.count() > 2 && part != "QUERY" {
            return Ok(None);
        }
        let Some(url) = Url::parse(row.text(0)) else {
            let invalid =
                Error::new(ErrorClass::INVALID_URL, format!("{} is not a URL.", string_literal(row.text(0))));
            return if input.context.ansi {
                Err(invalid.with_hint("Use try_parse_url() to get NULL instead."))
            } else {
                Ok(None)
            };
        };
        Ok(match part {
            "PROTOCOL" => url.scheme,
            "AUTHORITY" => url.authority,
            "USERINFO" => url.authority.and_then(server).and_then(|(user, _)| user),
            "HOST" => url.authority.and_then(server).map(|(_, host)| host),
            "FILE" => url.file,
            "PATH" => url.file.and_then(|file| file.split('?').next()),
            "QUERY" if row.count() > 2 => url.query().and_then(|query| {
                query.split('&').find_map(|pair| pair.strip_prefix(row.text(2))?.strip_prefix('='))
            }),
            "QUERY" => url.query(),
            "REF" => url.fragment,
            _ => None,
        })
    })
}

struct Url<'a> {
    scheme: Option<&'a str>,
    authority: Option<&'a str>,
    /// The path and the query. A URL such as `mailto:a@b` has neither.
    file: Option<&'a str>,
    fragment: Option<&'a str>,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (rest, fragment) =
            text.split_once('#').map_or((text, None), |(rest, fragment)| (rest, Some(fragment)));
        (is_legal(rest) && fragment.is_none_or(is_legal)).then_some(())?;
        let (scheme, rest) = match rest.split_once(':') {
            Some((scheme, rest)) if !scheme.contains(['/', '?']) => {
                let legal = scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                    && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
                (legal && !rest.is_empty()).then_some((Some(scheme), rest))?
            }
            _ => (None, rest),
        };
        if scheme.is_some() && !rest.starts_with('/') {
            return Some(Self { scheme, authority: None, file: None, fragment });
        }
        let (authority, file) = match rest.strip_prefix("//") {
            Some("") if fragment.is_none() => return None,
            Some(rest) => rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())),
            None => ("", rest),
        };
        let stray_bracket = file.split('?').next()?.contains(['[', ']'])
            || (authority.contains(['[', ']']) && server(authority).is_none());
        (!stray_bracket).then(|| Self {
            scheme,
            authority: Some(authority).filter(|text| !text.is_empty()),
            file: Some(file),
            fragment,
        })
    }

    fn query(&self) -> Option<&'a str> {
        Some(self.file?.split_once('?')?.1)
    }
}

fn is_legal(text: &str) -> bool {
    let allowed = |c: char| match c.is_ascii() {
        true => c.is_ascii_alphanumeric() || "_-!.~'()*,;:$&+=?/[]@%".contains(c),
        false => !c.is_control() && !c.is_whitespace(),
    };
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    text.chars().all(allowed) && text.split('%').skip(1).all(is_escape)
}

/// The user and the host, if the authority has the form `[user@]host[:port]`.
fn server(authority: &str) -> Option<(Option<&str>, &str)> {
    let (user, rest) = authority.split_once('@').map_or((None, authority), |(user, rest)| (Some(user), rest));
    let end = if rest.starts_with('[') { rest.find(']')? + 1 } else { rest.find(':').unwrap_or(rest.len()) };
    let (host, port) = rest.split_at(end);
    let port = if port.is_empty() { port } else { port.strip_prefix(':')? };
    let is_port =
        port.is_empty() || (port.bytes().all(|c| c.is_ascii_digit()) && port.parse::<i32>().is_ok());
    (is_port && is_host(host) && !user.is_some_and(|user| user.contains(['[', ']']))).then_some((user, host))
}

fn is_host(host: &str) -> bool {
    if let Some(address) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return address.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
    }
    let name = host.strip_suffix('.').unwrap_or(host);
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    let ends_well =
        name.rsplit_once('.').is_none_or(|(_, last)| last.starts_with(|c: char| c.is_ascii_alphabetic()));
    host.parse::<Ipv4Addr>().is_ok() || (name.split('.').all(is_label) && ends_well)
}
