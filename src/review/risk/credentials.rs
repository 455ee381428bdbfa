//! The credentials that a line of a program names: variables, files and key stores.

const VARIABLE_ENDINGS: [&str; 11] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIALS",
    "APIKEY",
    "API_KEY",
    "ACCESS_KEY",
    "SECRET_KEY",
    "PRIVATE_KEY",
];
const FILES: [&str; 13] = [
    ".env",
    ".env.local",
    ".ssh",
    ".aws",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".git-credentials",
    ".credentials.json",
    "credentials.json",
    "auth.json",
];
const COMMANDS: [&str; 8] = [
    "gh auth token",
    "git credential fill",
    "find-generic-password",
    "find-internet-password",
    "secret-tool lookup",
    "print-access-token",
    "keyring.get_password",
    "op read op:",
];

pub fn named(line: &str) -> impl Iterator<Item = &str> {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let variables = line
        .split(move |c| !is_name(c))
        .filter(|word| is_variable(word));
    let files = line
        .split(move |c| !is_name(c) && !".-)]".contains(c))
        .map(|word| word.trim_end_matches([')', ']', '.']))
        .filter(|word| FILES.contains(word));
    let commands = COMMANDS
        .into_iter()
        .filter(|command| line.contains(command));
    variables.chain(files).chain(commands)
}

fn is_variable(word: &str) -> bool {
    // Prices and limits of a model are counted in tokens.
    let is_quantity = word.starts_with("MAX_") || word.contains("_PER_");
    VARIABLE_ENDINGS.iter().any(|ending| word.ends_with(ending))
        && word.contains('_')
        && !is_quantity
}
