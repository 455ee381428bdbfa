//! The hosts that a line can reach.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::download::is_downloader;

/// Those of URLs, with or without their scheme, and of `git@host:path` addresses.
pub fn named(line: &str) -> impl Iterator<Item = String> {
    let pairs = |separator| line.split(separator).zip(line.split(separator).skip(1));
    let urls = line
        .contains("//")
        .then(|| pairs("//").filter(|(before, _)| starts_url(before)));
    let remotes = line
        .contains('@')
        .then(|| pairs("@").filter(|(before, after)| is_remote(before, after)));
    urls.into_iter()
        .flatten()
        .chain(remotes.into_iter().flatten())
        .filter_map(|(_, after)| host(after))
}

/// Those that a downloader is given without a scheme.
pub fn fetched(command: &str) -> impl Iterator<Item = String> {
    // Without a path after it, any other ending is as likely to be a file's.
    const ENDINGS: [&str; 9] = ["com", "net", "org", "io", "dev", "app", "ai", "co", "xyz"];
    const TAKE_A_FILE: [&str; 5] = ["-o", "--output", "-T", "-P", "-OutFile"];
    command.split(['|', ';', '&', '`', '>']).flat_map(|stage| {
        let words = stage
            .split([' ', '\t', '"', '\'', '(', ')'])
            .filter(|word| !word.is_empty());
        let words = words.skip_while(|word| !is_downloader(word));
        words
            .clone()
            .zip(words.skip(1))
            .filter_map(|(option, word)| {
                let name = word.split(['/', ':']).next()?;
                let ending = name.rsplit_once('.')?.1;
                let has_path = word.contains('/')
                    && ending.len() > 1
                    && ending.chars().all(char::is_alphabetic);
                let is_address = name.starts_with(char::is_alphanumeric)
                    && !name.contains(['=', '@'])
                    && (has_path || ENDINGS.contains(&ending) || name.parse::<Ipv4Addr>().is_ok());
                host(word).filter(|_| is_address && !TAKE_A_FILE.contains(&option))
            })
    })
}

/// Whether a `//` after this text starts an address.
fn starts_url(before: &str) -> bool {
    const SCHEMES: [&str; 8] = ["http", "https", "ws", "wss", "ftp", "ssh", "git", "sftp"];
    let Some(before) = before.strip_suffix(':') else {
        let lead = before.trim_end_matches(['"', '\'', '<']);
        return ["](", "]: ", "url(", "src=", "href="]
            .iter()
            .any(|opening| lead.ends_with(opening));
    };
    let lead = before.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    // An XML namespace or a JSON Schema dialect is a name, which nothing fetches.
    let key = lead.trim_end().rsplit([' ', '{']).next().unwrap_or(lead);
    let is_name = (key.starts_with("xmlns") && key.ends_with(['"', '\'']))
        || lead.ends_with("\"$schema\": \"");
    !is_name
        && SCHEMES
            .iter()
            .any(|scheme| scheme.eq_ignore_ascii_case(&before[lead.len()..]))
}

fn is_remote(user: &str, rest: &str) -> bool {
    let word = rest.split(char::is_whitespace).next().unwrap_or_default();
    word.split_once(':').is_some_and(|(name, path)| {
        user.ends_with(char::is_alphanumeric)
            && !name.contains('/')
            && (name.ends_with(char::is_alphabetic) || name.parse::<Ipv4Addr>().is_ok())
            && (user.ends_with("git") || path.contains('/'))
    })
}

/// The host at the start of `text`, unless it reaches nobody.
fn host(text: &str) -> Option<String> {
    let authority = text
        .split(|c: char| c.is_whitespace() || "/?#\"'`)>\\".contains(c))
        .next()?;
    let address = authority.rsplit('@').next()?;
    if let Some(numeric) = address
        .strip_prefix('[')
        .and_then(|rest| rest.split(']').next())
    {
        return numeric
            .parse::<Ipv6Addr>()
            .ok()
            .filter(|ip| !ip.is_loopback())
            .map(|ip| ip.to_string());
    }
    // `${KEY}.acme.dev` still names acme.dev.
    let fixed = address
        .rsplit('}')
        .next()?
        .trim_start_matches(['*', '.', '-']);
    let host = fixed
        .split(|c: char| !c.is_alphanumeric() && !"-._".contains(c))
        .next()?
        .to_lowercase();
    let host = host.trim_end_matches(['.', '_']).trim_start_matches("www.");
    (host.contains('.') && !reaches_nobody(host)).then(|| host.to_owned())
}

/// This machine, and the names that are reserved for tests and documentation.
fn reaches_nobody(host: &str) -> bool {
    const RESERVED: [&str; 7] = [
        "localhost",
        "test",
        "example",
        "invalid",
        "example.com",
        "example.org",
        "example.net",
    ];
    host.parse::<Ipv4Addr>()
        .is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified())
        || RESERVED
            .iter()
            .filter_map(|name| host.strip_suffix(name))
            .any(|rest| rest.is_empty() || rest.ends_with('.'))
}
