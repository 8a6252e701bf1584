//! Comparing, quoting and suggesting names.

/// Whether two names are the same, as Spark compares them.
pub fn same_name(a: &str, b: &str, case_sensitive: bool) -> bool {
    if case_sensitive {
        a == b
    } else if a.is_ascii() && b.is_ascii() {
        a.eq_ignore_ascii_case(b)
    } else {
        a.to_lowercase() == b.to_lowercase()
    }
}

/// The name as SQL, in backticks unless it is a plain word.
pub fn quoted_if_needed(name: &str) -> String {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit());
    if plain { name.to_owned() } else { quoted(name) }
}

/// The name as SQL, in backticks.
pub fn quoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A name of several parts as SQL.
pub fn dotted<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    parts.into_iter().map(|part| quoted_if_needed(part.as_ref())).collect::<Vec<_>>().join(".")
}

/// The text as a SQL string literal.
pub fn string_literal(text: &str) -> String {
    let escaped = text.replace('\\', "\\\\").replace('\'', "\\'").replace('\n', "\\n").replace('\r', "\\r");
    format!("'{escaped}'")
}

/// The candidate that `typo` most likely meant, if any is close.
pub fn nearest<'a>(typo: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typo = typo.to_lowercase();
    let length = typo.chars().count();
    let allowed = (length / 3).max(1);
    candidates
        .into_iter()
        .filter(|candidate| candidate.chars().count().abs_diff(length) <= allowed && length <= 256)
        .map(|candidate| (strsim::osa_distance(&typo, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= allowed && *distance < length)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// A hint for a name that was not found: the nearest of `candidates`, or else the first few of them.
pub fn suggestion(typo: &str, what: &str, candidates: &[&str]) -> Option<String> {
    const LISTED: usize = 12;
    if let Some(name) = nearest(typo, candidates.iter().copied()) {
        return Some(format!("Did you mean {}?", quoted(name)));
    }
    let listed: Vec<_> = candidates.iter().take(LISTED).map(|name| quoted(name)).collect();
    let more = if candidates.len() > LISTED { ", …" } else { "." };
    (!listed.is_empty()).then(|| format!("The {what} are {}{more}", listed.join(", ")))
}
