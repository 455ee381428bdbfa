//! Tells a value that could be a credential from a placeholder, a name or a word.

/// Stands for a value that the reader or a program fills in.
pub fn is_placeholder(value: &str) -> bool {
    const PARTS: [&str; 19] = [
        "your",
        "example",
        "placeholder",
        "changeme",
        "change-me",
        "change_me",
        "replace",
        "redacted",
        "dummy",
        "xxxx",
        "****",
        "...",
        "…",
        "${",
        "$(",
        "{{",
        "_here",
        "-here",
        "://",
    ];
    let lower = value.to_ascii_lowercase();
    let is_variable = value.strip_prefix('$').is_some_and(|name| {
        let is_name = |c: char| c.is_ascii_alphanumeric() || "_:.".contains(c);
        name.chars().all(is_name)
    });
    let is_constant = value.contains('_')
        && value.split('_').all(|word| {
            let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
            letters.bytes().all(|b| b.is_ascii_uppercase())
        });
    is_variable
        || is_constant
        || lower.ends_with("xxx")
        || value.starts_with(['<', '{', '[', '(', '~'])
        || (value.starts_with('%') && (value.ends_with('%') || value.starts_with("%(")))
        || PARTS.iter().any(|part| lower.contains(part))
}

/// Could have been generated. Enough for a value that a label or a prefix calls a credential.
pub fn is_token(value: &str) -> bool {
    let is_plain = |b: u8| b.is_ascii_graphic() && !b"()[]{}<>\\".contains(&b);
    if value.len() < 10 || !value.bytes().all(is_plain) || is_placeholder(value) {
        return false;
    }
    let mut words = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_uuid(value) || is_hex_key(value) || words.any(|word| word.len() >= 8 && is_jumbled(word))
}

/// Holds a run that is no word of any language, which is enough after an issuer's prefix.
pub fn is_opaque(value: &str) -> bool {
    let is_no_word = |run: &str| {
        let has_digit = run.contains(|c: char| c.is_ascii_digit());
        let is_one_case = !run.contains(|c: char| c.is_ascii_uppercase())
            || !run.contains(|c: char| c.is_ascii_lowercase());
        let is_filler = run.bytes().all(|byte| run.as_bytes()[0] == byte);
        !is_filler
            && ((run.len() >= 12 && has_digit)
                || (run.len() >= 16 && is_one_case)
                || run.len() >= 32)
    };
    let mut runs = value.split(|c: char| !c.is_ascii_alphanumeric());
    is_token(value) || (!is_placeholder(value) && runs.any(is_no_word))
}

/// Generated beyond doubt, and not in the one letter case of a hash or a commit id.
pub fn is_random(value: &str) -> bool {
    let is_digest = ["sha256-", "sha384-", "sha512-", "sha1-"]
        .iter()
        .any(|name| value.starts_with(name));
    (20..=256).contains(&value.len())
        && !is_digest
        && value.contains(|c: char| c.is_ascii_uppercase())
        && value.contains(|c: char| c.is_ascii_lowercase())
        && is_jumbled(value)
        && is_token(value)
}

pub fn is_uuid(value: &str) -> bool {
    value.len() == 36 && value.contains('-') && is_hex_key(&value.replace('-', ""))
}

pub fn is_hex_key(value: &str) -> bool {
    value.len() >= 24
        && value.bytes().all(|b| b.is_ascii_hexdigit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && value.contains(|c: char| ('1'..='9').contains(&c))
}

/// Could have been chosen by a person: anything but a placeholder, a path, or a word for passwords.
pub fn is_password(value: &str) -> bool {
    const WORDS: [&str; 29] = [
        "string",
        "text",
        "bool",
        "boolean",
        "bytes",
        "true",
        "false",
        "null",
        "none",
        "undefined",
        "required",
        "optional",
        "hidden",
        "empty",
        "unset",
        "value",
        "test",
        "prompt",
        "same",
        "postgres",
        "root",
        "admin",
        "user",
        "await",
        "this",
        "varchar",
        "secretstr",
        "enabled",
        "disabled",
    ];
    const NOUNS: [&str; 6] = ["pass", "pwd", "secret", "token", "key", "hash"];
    let lower = value.to_ascii_lowercase();
    let is_words = lower
        .chars()
        .all(|c| c.is_alphabetic() || " _-.".contains(c));
    // `hashed_password` and `userPassword` are variables, and `MySecretPass` is somebody's choice.
    let is_capitalised_run = value.starts_with(char::is_uppercase)
        && value.matches(char::is_uppercase).count() > 1
        && value.chars().all(char::is_alphabetic)
        && value.contains(char::is_lowercase);
    let names_itself = is_words
        && !is_capitalised_run
        && (lower.contains("pass")
            || NOUNS.iter().any(|noun| {
                lower.ends_with(noun) || lower.split([' ', '_', '-', '.']).any(|word| word == *noun)
            }));
    value.len() >= 4
        && value.contains(|c: char| c.is_ascii_alphanumeric())
        && !value.starts_with(['/', '-', '.', '=', ':'])
        && (!value.starts_with('@') || (is_unlike_a_word(&value[1..]) && !value.contains('/')))
        && !names_itself
        && !WORDS.contains(&lower.trim_end_matches(['!', '?']))
        && !is_placeholder(value)
}

/// Has letters, and a digit or one of the signs that people put into passwords.
pub fn is_unlike_a_word(value: &str) -> bool {
    value.len() >= 6
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && !value.contains(' ')
        && value.contains(|c: char| c.is_ascii_digit() || "!@#$%^".contains(c))
}

/// Words and camel-case names keep to one class of character for several letters; random text does not.
fn is_jumbled(word: &str) -> bool {
    let mut digit_changes = 0;
    let mut case_changes = 0;
    for pair in word.as_bytes().windows(2) {
        if !pair.iter().all(u8::is_ascii_alphanumeric) {
            continue;
        }
        if pair[0].is_ascii_digit() != pair[1].is_ascii_digit() {
            digit_changes += 1;
        } else if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
            case_changes += 2;
        }
    }
    let changes = digit_changes + case_changes;
    match digit_changes {
        0..=2 => word.len() >= 16 && changes * 5 >= word.len() * 2,
        _ => changes * 6 >= word.len(),
    }
}
