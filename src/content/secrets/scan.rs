//! Finds credentials in text: by their own shape, or by the label that they stand beside.
//!
//! Each pattern is compiled on first use and matches ASCII only, which keeps compiling cheap.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::values::{
    is_hex_key, is_opaque, is_password, is_random, is_token, is_unlike_a_word, is_uuid,
};

type Span = Range<usize>;

/// Ends of labels whose value a person may have chosen.
const PASSWORD: &str = "password|passwd|passphrase|passcode|passwort|mot de passe|senha|密码|\
    パスワード|pwd|[_-]pw|[_.-]pass|\\bpass";
/// What stands before `-pass` where that is a run through something.
const KINDS_OF_PASS: &str = "single double multi one two three first second third final last next \
    per each all low high band by forward backward render must";
/// Ends of labels whose value is a credential.
const TOKEN: &str = "token|secret|credentials?|authorization|\
    (?:api|access|secret|private|account|auth|app|master|license|signing|encryption|subscription)[ _-]?key";
/// Ends of labels whose value is a credential if it looks generated.
const HINT: &str =
    "[_.-]pat|\\bpat|[_.-]auth|\\bauth|cookie|session(?:_?id)?|[_.-]key|\\bsig|signature";

/// Words that make a value near a label something else: a hash, a name or a place.
const OTHER_THING: &str = "commit|sha|md5|hash|digest|checksum|fingerprint|thumbprint|etag|cache|\
    idempoten|rowkey|partition|public|address|contract|uuid|guid|url|uri|path|file|name|type|policy|field|algo|\
    (?:\\b|_)(?:id|rev|ref|tag|gpg)s?(?:\\b|_)|(?-i:I[dD]\\b)";

fn compile(pattern: &str) -> Regex {
    RegexBuilder::new(pattern)
        .unicode(false)
        .build()
        .expect("the pattern is a constant")
}

/// Where the credentials are: in order, apart from each other, and each within one line.
pub fn credentials(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    private_keys(text, &mut spans);
    issued_tokens(text, &mut spans);
    logins(text, &mut spans);
    likely_passwords(text, &mut spans);
    labelled_values(text, &mut spans);
    keys_after_labels(text, &mut spans);
    random_words_near_labels(text, &mut spans);
    table_columns(text, &mut spans);
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|next, kept| {
        let overlaps = next.start < kept.end;
        if overlaps {
            kept.end = kept.end.max(next.end);
        }
        overlaps
    });
    spans
}

/// For each match, the first group that took part in it.
fn groups<'a>(pattern: &'a Regex, text: &'a str) -> impl Iterator<Item = Span> {
    pattern
        .captures_iter(text.as_bytes())
        .filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()))
}

fn span_of(part: &str, text: &str) -> Span {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The body of a PEM, PGP or PuTTY key, also inside a JSON string or a quotation.
fn private_keys(text: &str, spans: &mut Vec<Span>) {
    static BODY: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r#"(?x) (?: BEGIN[A-Z0-9\ ]*\ PRIVATE\ KEY(?:\ BLOCK)?\ ?-+ | Private-Lines:\ \d+ )
            (?: \s* (?:Proc-Type|DEK-Info|Version|Comment): .* )*
            ( [A-Za-z0-9+/=\s\\"',>\#]+ )"#,
        )
    });
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
    for body in groups(&BODY, text) {
        let is_closed = text[body.end..].starts_with("----");
        let runs = text[body].split(|c| !is_base64(c));
        let mut runs = runs.filter(|run| run.len() > 1).peekable();
        if runs.peek().is_none_or(|run| run.len() < 16) {
            continue;
        }
        let key = runs.take_while(|run| is_closed || run.len() >= 16 || run.ends_with('='));
        spans.extend(key.map(|run| span_of(run, text)));
    }
}

/// Tokens that say who issued them, and addresses that are themselves the credential.
fn issued_tokens(text: &str, spans: &mut Vec<Span>) {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?x) \b (?:
              (?: gh[pousr]_ | github_pat_ | gl(?:pat|dt|rt|ptt)- | glsa_ | hf_ | npm_ | pypi-
                | [sr]k_(?:live|test)_ | whsec_ | sk- | sk_ | gsk_ | xai- | pplx- | r8_ | tvly- | fc-
                | xox[abeprs]- | xapp- | AIza | GOCSPX- | ya29\. | do[opr]_v1_ | shp(?:at|ca|pa|ss)_
                | lin_api_ | ntn_ | secret_ | figd_ | sntry[su]_ | sbp_ | sb_secret_ | dckr_pat_ | nfp_
                | lsv2_ | pcsk_ | phx_ | ATATT | PMAK- | NRAK- | hv[sb]\. | dp\.(?:pt|st)\. | tskey-
                | xkeysib- | sq0(?:atp|csp)- | pat-(?:na|eu)1- | AGE-SECRET-KEY-
              ) ( [\w-]{12,} (?:\.[\w-]{12,})* )
            | (?:AKIA|ASIA) ( [A-Z0-9]{16} ) \b
            | SG\. ( [\w-]{16,} \. [\w-]{16,} )
            | ( eyJ[\w-]{8,} \. [\w-]{8,} \. [\w-]{8,} )
            | (?:bot)? \d{8,10} : ( AA[\w-]{30,} )
            | (?: hooks\.slack\.com/(?:services|workflows|triggers) | discord(?:app)?\.com/api/webhooks
                | webhook\.office\.com/webhookb2 | hooks\.zapier\.com/hooks/catch
                | open\.feishu\.cn/open-apis/bot/v2/hook
              ) / ( [\w/@-]{12,} )
            )",
        )
    });
    for span in groups(&TOKENS, text) {
        let value = &text[span.clone()];
        if is_opaque(value) {
            spans.push(span);
        }
    }
}

/// Passwords that are known by their place in an address, a header or a command.
fn logins(text: &str, spans: &mut Vec<Span>) {
    static PASSWORDS: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r#"(?x) :// [^\s/:@"'`]* : ( [^\s/"'`]+ ) @ [\w\[$<{]
            | \b curl \b .*? \s (?:-u|--user) [\ =]? ["']? [^\s:"']+ : ( [^\s"'`]+ )
            | \b (?:mysql|mysqldump|mysqladmin|mariadb) \b .*? \s -p ["']? ( [^\s"'`]+ )
            | \b (?: sshpass | (?:docker|podman|az)\ login | mongosh ) \b .*? \s -p \ * ["']? ( [^\s"'`]+ )
            | \b redis-cli \b .*? \s -a \ + ["']? ( [^\s"'`]+ )
            | \b machine \s+ \S+ \s+ login \s+ \S+ \s+ password \ + ( \S+ )
            | (?i: ConvertTo-SecureString \ + (?:-String\ +)? | identified\ by\ + | with\ password\ + )
              ["'] ( [^"'\r\n]+ )
            | (?i: <password> ) ( [^<\r\n]+ ) </"#,
        )
    });
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        compile(r"(?i)\b(?:bearer|basic|token) +([\w+/.~-]{12,}=*)|://([\w-]{16,}):?@")
    });
    spans.extend(groups(&PASSWORDS, text).filter(|span| is_password(&text[span.clone()])));
    spans.extend(groups(&TOKENS, text).filter(|span| is_opaque(&text[span.clone()])));
}

/// Places that often hold something other than a password, so that a plain word there passes.
fn likely_passwords(text: &str, spans: &mut Vec<Span>) {
    static PLACES: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r#"(?xim) :// [^\s/:@"'`]+ : ( \d* [^\d\s/"'`@] [^\s"'`@]* [^\s/"'`@] ) @ \w
            | \w : ( [^\s:"'`]+ ) @tcp\(
            | (?: auth | login | credentials? | authenticate ) \ * [=:]? \ * [(\[] \ *
              (?: "[^"\r\n]*" | '[^'\r\n]*' | \w+ ) , \ * ["'] ( [^\s"']+ ) ["']
            | \s --?(?: auth | a | proxy-user | creds ) [\ =] ["']? [\w.@-]+ : ( [^\s"'`/:]+ ) (?: [\s"'`] | $ )
            | \b (?: login | credentials ) \** : \** \ + `? [\w.@-]+ `? \ * [/:] \ * `? ( [^\s"'`/]+ ) `? \r? $
            | \b htpasswd \ + -\w*b\w* \ + (?: \S+ \ + ){1,2} ["']? ( [^\s"'`]+ ) ["']? \r? $
            | [\w.*-]+ : \d{4,5} : [\w*-]+ : [\w-]+ : ( [^\s:"'`]+ ) \r? $
            | < [\w:.-]* (?: password | passwd | secret ) > ( [^<\s]+ ) </"#,
        )
    });
    // A label that says which password it is, or a variable's default.
    static QUALIFIED: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r#"(?xi) (?: password | passwd | passphrase | _pass )
            ( (?: _[a-z0-9]+ ){1,3} | \ \([\w\ -]{1,30}\) | \ (?:for|of|on) (?: \ [\w.@-]+ ){1,4}? )?
            ["'`*\])]* \ * ( :- | \|\| | \?\? | or\ | is\ | [:=,] ) (?:\*\*)? \ *"#,
        )
    });
    let is_likely = |value: &str| {
        let is_code = value.contains(['(', '[', '<', '{', '.', '_', '=', '\\']);
        let is_sample = value.to_ascii_lowercase().contains("password");
        value.len() >= 8 && !is_code && !is_sample && is_unlike_a_word(value) && is_password(value)
    };
    spans.extend(groups(&PLACES, text).filter(|span| is_likely(&text[span.clone()])));
    for label in QUALIFIED.captures_iter(text.as_bytes()) {
        let group = |index| label.get(index).map_or("", |it| &text[it.range()]);
        let Some(value) = Value::at(&text[label.get_match().end()..]) else {
            continue;
        };
        let is_given = match group(2) {
            ":-" => true,
            ":" | "=" | "is " => !group(1).is_empty(),
            _ => value.is_quoted,
        };
        if is_given && is_likely(value.text) && !names_other_thing(group(1)) {
            spans.push(span_of(value.text, text));
        }
    }
}

fn names_other_thing(text: &str) -> bool {
    static WORDS: LazyLock<Regex> = LazyLock::new(|| compile(&format!("(?i){OTHER_THING}")));
    WORDS.is_match(text.as_bytes())
}

/// A key in the one letter case of a hash, shortly after a label, whatever stands between them.
fn keys_after_labels(text: &str, spans: &mut Vec<Span>) {
    /// How far before a key its label may start, in bytes.
    const REACH: usize = 64;
    static WORD: LazyLock<Regex> = LazyLock::new(|| compile(r"[A-Za-z0-9][\w-]{19,}"));
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"(?i)[\w-]*(?:secret|token(?:\b|_)|credential|api.?key|appid|(?:\b|_)key(?:\b|_)|(?-i:[a-z]Key)\b)",
        )
    });
    for word in WORD.find_iter(text.as_bytes()) {
        let value = &text[word.range()];
        let is_one_run = !value.contains(['-', '_']) && value.len() <= 128 && is_token(value);
        if !is_one_run && !is_uuid(value) {
            continue;
        }
        let near = &text[text.ceil_char_boundary(word.start().saturating_sub(REACH))..word.start()];
        let before = near.rsplit('\n').next().unwrap_or_default();
        let Some(label) = LABEL.find_iter(before.as_bytes()).last() else {
            continue;
        };
        let lead = before.trim_end_matches([' ', '"', '\'', '`', '*', '-']);
        let is_assigned = lead.ends_with([':', '=', '>', '?', ',']) || lead.ends_with("||");
        // Prose is full of commit ids and names.
        let is_key_in_prose =
            is_hex_key(value) && value.len() != 40 && before.ends_with([' ', '\t', '"', '\'', '`']);
        // The label belongs to an earlier field of a record.
        let has_own_label = before[label.end()..].matches([':', '=']).count() > 1
            && before[label.end()..].contains([',', '&', ';']);
        if (is_assigned || is_key_in_prose)
            && !has_own_label
            && !names_other_thing(&before[label.start()..])
        {
            spans.push(word.range());
        }
    }
}

/// `label: value` in its many spellings: assignments, flags, headers, queries, rows and sentences.
fn labelled_values(text: &str, spans: &mut Vec<Span>) {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        let suffix = r"(?:[_-](?:prod|production|dev|staging|test|live|base|value|\d+))?";
        let type_name = r"(?:: *(?:str|string|&str) *)?";
        let separator = r#":=|=>|[:=|,]|：| is:? | — | - | value=|\s+value:| "#;
        compile(&format!(
            r#"(?i)(?:({PASSWORD})|({TOKEN})|{HINT}){suffix}\\?["'`*\]]*{type_name}[ \t]*({separator})(?:\*\*)?[ \t]*"#
        ))
    });
    let mut scanned = 0;
    for label in LABEL.captures_iter(text.as_bytes()) {
        let whole = label.get_match();
        if whole.end() < scanned {
            continue;
        }
        let group = |index| label.get(index).map(|it| text[it.range()].trim());
        let separator = group(3).unwrap_or_default();
        let rest = &text[whole.end()..];
        let is_below = separator == ":" && rest.starts_with(['\r', '\n']);
        let Some(value) = Value::at(if is_below { rest.trim_start() } else { rest }) else {
            continue;
        };
        // Under a label stands a value, or as often the first key of a mapping.
        if is_below && (!value.ends_setting() || value.text.ends_with(':')) {
            continue;
        }
        let separator = if is_below { "is" } else { separator };
        let is_secret = is_token(value.text)
            || group(1)
                .is_some_and(|name| value.is_password(&text[..whole.start()], name, separator))
            || group(2).is_some_and(|name| value.is_chosen_token(name, separator));
        if is_secret {
            let span = span_of(value.text, text);
            scanned = span.end;
            spans.push(span);
        }
    }
}

/// What follows a label.
struct Value<'a> {
    text: &'a str,
    is_quoted: bool,
    rest: &'a str,
}

impl<'a> Value<'a> {
    /// Bounds the work for each label on a line that never ends, as in minified code.
    const LONGEST: usize = 4096;

    fn at(text: &'a str) -> Option<Self> {
        let text = &text[..text.floor_char_boundary(Self::LONGEST)];
        let text = text.strip_prefix('\\').unwrap_or(text);
        let first = text.chars().next()?;
        if "\"'`".contains(first) {
            let inner = &text[1..];
            let end = inner.find([first, '\n', '\r']).unwrap_or(inner.len());
            return Some(Self {
                text: inner[..end].trim_end_matches('\\'),
                is_quoted: true,
                rest: &inner[end..],
            });
        }
        let end = text
            .find(|c: char| c.is_whitespace() || "\"'`,;|".contains(c))
            .unwrap_or(text.len());
        let word = &text[..end];
        let is_query = word.contains('&') && word.contains('=');
        let word = if is_query {
            word.split('&').next()?
        } else {
            word
        };
        let word = word.trim_end_matches(['.', ')', '}']);
        Some(Self {
            text: word,
            is_quoted: false,
            rest: &text[word.len()..],
        })
    }

    /// Any word can be a password, so the plainer the word, the plainer its setting has to be.
    fn is_password(&self, before: &str, label: &str, separator: &str) -> bool {
        if !is_password(self.text) {
            return false;
        }
        let is_code = !self.is_quoted && self.text.contains(['(', '[', '<']);
        if is_code || separator == "," {
            return false;
        }
        let is_unlike_a_word = is_unlike_a_word(self.text);
        let word_start = before
            .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-')
            .len();
        let is_flag = before[word_start..].starts_with('-');
        let word = before[word_start..].trim_start_matches('-');
        if label[label.ceil_char_boundary(1)..].eq_ignore_ascii_case("pass")
            && KINDS_OF_PASS
                .split(' ')
                .any(|kind| kind.eq_ignore_ascii_case(word))
        {
            return false;
        }
        // `pass` and `pwd` are also a verb and a command.
        let is_vague = label.len() <= 4 && label.starts_with(char::is_alphabetic) && !is_flag;
        match separator {
            "" if is_vague => false,
            "" if is_flag => is_unlike_a_word || self.is_quoted || self.ends_setting(),
            "" | "|" | "is" | "-" | "—" => is_unlike_a_word && !self.text.contains(['-', '/']),
            _ if is_unlike_a_word => true,
            _ if is_vague && separator != "=" => false,
            _ if self.is_quoted => separator == "=" || !self.reads_as_message(),
            "=" if !self.text.contains(['.', '_']) => {
                !self.rest.starts_with([',', ')']) && !self.rest.starts_with(";\n")
            }
            _ => self.ends_setting(),
        }
    }

    /// A token that was not generated, or that has the punctuation of code in it.
    fn is_chosen_token(&self, label: &str, separator: &str) -> bool {
        let is_code = !self.is_quoted && self.text.contains(['(', '[', '<', '.']);
        if is_code || self.text.contains(' ') || !is_password(self.text) {
            return false;
        }
        let is_variable = separator == "=" && !label.contains(|c: char| c.is_ascii_lowercase());
        let is_assigned = ["=", ":", ":=", "=>"].contains(&separator);
        let has_digit = self.text.contains(|c: char| c.is_ascii_digit());
        let is_name = !self.is_quoted && self.text.contains('_');
        (is_opaque(self.text) && !self.text.contains('/'))
            || (is_assigned && self.text.len() >= 12 && has_digit && !is_name)
            || (is_variable && self.text.len() >= 8 && !is_name)
    }

    fn ends_setting(&self) -> bool {
        let rest = self.rest.trim_start_matches([' ', '\t']);
        rest.is_empty() || rest.starts_with(['\r', '\n', '#', '`', '-', '\\'])
    }

    fn reads_as_message(&self) -> bool {
        self.text.contains(' ') && self.text.starts_with(|c: char| !c.is_ascii_lowercase())
    }
}

/// A random word on a line that speaks of a credential, or alone under such a line.
fn random_words_near_labels(text: &str, spans: &mut Vec<Span>) {
    static LABEL: LazyLock<Regex> = LazyLock::new(|| {
        compile(r"(?i)passw|secret|token(?:\b|_)|credential|api.?key|(?:\b|_)key\b|auth(?:\b|_)")
    });
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_-+/=.".contains(c);
    // A file of one word needs no label.
    let mut is_under_label = !text.trim().contains(char::is_whitespace);
    for line in text.lines() {
        let content = line.trim();
        if content.is_empty() || (content.starts_with("```") && content.len() < 16) {
            continue;
        }
        let has_label = LABEL.is_match(line.as_bytes());
        let is_lone = is_under_label && content.split_whitespace().nth(2).is_none();
        is_under_label = has_label;
        if !has_label && !is_lone {
            continue;
        }
        for word in line.split(|c| !is_word(c)) {
            let word = word.trim_end_matches('.');
            let is_address = word.starts_with('/') || word.contains('.');
            let value = word
                .trim_end_matches('=')
                .rsplit('=')
                .next()
                .unwrap_or(word);
            let is_whole_line = value.len() + 4 >= content.len();
            if !is_address && (is_random(value) || (is_whole_line && is_hex_key(value))) {
                spans.push(span_of(value, text));
            }
        }
    }
}

/// The cells under a Markdown table's heading such as `Password` or `API key`.
fn table_columns(text: &str, spans: &mut Vec<Span>) {
    static HEADING: LazyLock<Regex> =
        LazyLock::new(|| compile(&format!(r"(?i)(?:({PASSWORD})|{TOKEN}|{HINT}|^key)$")));
    // For each column that holds credentials, whether a person chose them.
    let mut columns: Option<Vec<Option<bool>>> = None;
    for line in text.lines() {
        let Some(row) = line.trim().strip_prefix('|') else {
            columns = None;
            continue;
        };
        let cells = row
            .split('|')
            .map(|cell| cell.trim_matches([' ', '`', '*']));
        let Some(columns) = &columns else {
            let holds_passwords = |cell: &str| {
                let heading = HEADING.captures(cell.as_bytes())?;
                Some(heading.get(1).is_some_and(|name| name.len() > 4))
            };
            columns = Some(cells.map(holds_passwords).collect());
            continue;
        };
        for (cell, column) in cells.zip(columns) {
            let is_secret = match column {
                Some(true) => is_password(cell) && !cell.contains(' '),
                Some(false) => is_token(cell),
                None => false,
            };
            if is_secret {
                spans.push(span_of(cell, text));
            }
        }
    }
}
