//! Code in the languages whose indentation and choice of quotation marks mean nothing.

const LANGUAGES: [&str; 11] = [
    "js",
    "mjs",
    "cjs",
    "jsx",
    "javascript",
    "ts",
    "mts",
    "tsx",
    "typescript",
    "json",
    "jsonc",
];

/// `name` is a file name's ending or a code fence's language.
pub(super) fn is_language(name: &str) -> bool {
    LANGUAGES.contains(&name)
}

/// The code as every formatter would leave it alike. Strings and comments keep their text.
pub(super) fn plain(language: &str, code: &str) -> String {
    // JSON has no optional commas and one kind of quotes, so to change those is to mend or break it.
    let is_strict = language == "json";
    let mut tokens: Vec<String> = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let length =
            pattern_length(rest, tokens.last()).unwrap_or_else(|| token_length(rest, first));
        let (token, after) = rest.split_at(length);
        rest = after.trim_start();
        if is_strict {
            tokens.push(token.to_owned());
            continue;
        }
        let ends_line = rest.is_empty() || after[..after.len() - rest.len()].contains('\n');
        let is_last = ends_line || rest.starts_with(['}', '/']);
        // Without the semicolon, a bracket on the next line would continue this statement.
        if token == ";" && is_last && !rest.starts_with(['(', '[', '`']) && !awaits_body(&tokens) {
            continue;
        }
        // The comma after a last item is optional, also where comments follow it.
        if matches!(token, ")" | "]" | "}")
            && let Some(last) = tokens.iter().rposition(|token| !token.starts_with("//"))
            && tokens[last] == ","
        {
            tokens.remove(last);
        }
        // `(x) =>` is `x =>`.
        if token == "=>"
            && matches!(&tokens[..], [.., open, _, close] if open == "(" && close == ")")
        {
            tokens.pop();
            tokens.swap_remove(tokens.len() - 2);
        }
        tokens.push(
            match token
                .strip_prefix('\'')
                .and_then(|inside| inside.strip_suffix('\''))
            {
                Some(inside) => format!("\"{inside}\""),
                None => token.trim_end().to_owned(),
            },
        );
    }
    tokens.join("\0")
}

/// Whether the tokens end like `while (…)`, so that a semicolon would be the whole body.
fn awaits_body(tokens: &[String]) -> bool {
    let mut depth = 0;
    for token in tokens.iter().rev() {
        match token.as_str() {
            ")" => depth += 1,
            "(" if depth > 0 => depth -= 1,
            word if depth == 0 => return matches!(word, "if" | "else" | "for" | "while"),
            _ => {}
        }
    }
    false
}

/// The length of a regular expression such as `/a b/`, which stands where no division can.
fn pattern_length(text: &str, previous: Option<&String>) -> Option<usize> {
    let expects_value = previous.is_none_or(|token| {
        matches!(
            token.as_str(),
            "(" | "[" | "," | "=" | ":" | "!" | "&" | "|" | "?" | "=>" | "return"
        )
    });
    let is_pattern = expects_value && text.starts_with('/') && !text[1..].starts_with(['/', '*']);
    is_pattern.then(|| quoted_length(text, '/'))
}

fn token_length(text: &str, first: char) -> usize {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    if text.starts_with("//") {
        return text.find('\n').unwrap_or(text.len());
    }
    if text.starts_with("=>") {
        return 2;
    }
    if is_word(first) {
        return text.find(|c| !is_word(c)).unwrap_or(text.len());
    }
    if !matches!(first, '"' | '\'' | '`') {
        return first.len_utf8();
    }
    quoted_length(text, first)
}

fn quoted_length(text: &str, first: char) -> usize {
    let mut is_escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        if !is_escaped && (c == first || (c == '\n' && first != '`')) {
            return at + 1;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text.len()
}
