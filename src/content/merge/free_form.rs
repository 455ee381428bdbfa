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
pub(super) fn plain(code: &str) -> String {
    let mut tokens: Vec<String> = Vec::new();
    let mut rest = code.trim_start();
    while let Some(first) = rest.chars().next() {
        let (token, after) = rest.split_at(token_length(rest, first));
        rest = after.trim_start();
        let ends_line = rest.is_empty() || after[..after.len() - rest.len()].contains('\n');
        if token == ";" && (ends_line || rest.starts_with(['}', '/'])) {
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
    let mut is_escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        if !is_escaped && (c == first || (c == '\n' && first != '`')) {
            return at + 1;
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    text.len()
}
