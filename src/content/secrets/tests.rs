use super::*;

/// Made up. `§` stands for it in the forms below, so that no line of this file looks like a leak.
const RANDOM: &str = "Tn4Bq8xWz1Kc7RfJ0vLd5Hs9Ym2Ge6Pa";

fn verdict(path: &str, before: Option<&str>, after: impl Into<Vec<u8>>) -> Option<Withheld> {
    withheld(&FileChange {
        path,
        before: before.map(File::plain).as_ref(),
        after: Some(&File::plain(after)),
    })
}

/// The forms in which the secret passes either gate.
fn leaks(forms: &[&str], secret: &str) -> Vec<String> {
    let texts = forms.iter().map(|form| form.replace('§', secret));
    texts
        .filter(|text| {
            verdict("notes.md", None, text.as_str()).is_none()
                || redact_text("notes.md", text, &[]).contains(secret)
        })
        .collect()
}

#[test]
fn generated_credentials_are_found_in_every_ordinary_form() {
    let forms = [
        "export AWS_SECRET_ACCESS_KEY=§",
        "SECRET_KEY = '§'",
        "STRIPE_KEY_PROD=§",
        "curl -H \"Authorization: Bearer §\"",
        "Authorization: Basic §==",
        "Authorization: token §",
        "curl -H 'X-Api-Key: §'",
        "Cookie: session=§; theme=dark",
        "git clone https://§@git.example.com/a.git",
        "https://api.example.com/v1?api_key=§&page=2",
        "https://store.example.com/a?sv=1&sig=§",
        "token: `§`",
        "- **API key:** §",
        "- **API key**: `§`",
        "| Token | § |",
        "| Service | API key |\n|---|---|\n| Mail | `§` |",
        "deploy --token §",
        "deploy --api-key=§",
        "{\"apiKey\":\"§\"}",
        "{\\\"client_secret\\\": \\\"§\\\"}",
        "api_key: str = \"§\"",
        ":token => '§'",
        "os.environ[\"API_TOKEN\"] = \"§\"",
        "os.getenv(\"API_KEY\", \"§\")",
        "- name: API_TOKEN\n  value: §",
        "token: >-\n  §",
        "The API key:\n\n```\n§\n```",
        "$env:API_KEY = \"§\"",
        "setx API_KEY §",
        "<add key=\"ApiKey\" value=\"§\" />",
        "AccountName=a;AccountKey=§==;EndpointSuffix=b",
        "//registry.example.com/:_authToken=§",
        "Our token is §.",
        "API_KEY_WEATHER=§",
        "export PAY_SECRET_KEY_EU=§",
        "const k = process.env.API_KEY || \"§\";",
        "const k = env.MAPS_TOKEN ?? '§';",
        "k = os.environ.get(\"API_KEY\") or \"§\"",
        "TOKEN=${TOKEN:-§}",
        "https://api.example.com/v1?key=§",
        "https://api.example.com/v1?q=a&appid=§",
        "key = \"§\"",
        "mapsKey: '§',",
        "KEY_MAIL=§",
        "API key (prod): §",
        "Token for staging: §",
        "- **Secret, EU region:** `§`",
        "The key for staging is § for now.",
        "<apiKey>§</apiKey>",
        "<string name=\"maps_key\">§</string>",
        "gh secret set DEPLOY --body §",
        "apikey\t§",
        "client.setApiKey(\"§\");",
        "#define API_TOKEN \"§\"",
        "ghp_§",
        "use hf_§ there",
        "sk-ant-api03-§",
        "xoxb-1234-§",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.§",
        "https://hooks.slack.com/services/T01/B02/§",
        "https://discord.com/api/webhooks/1234/§",
    ];
    for secret in [RANDOM, "9f3c1a7be2d04c58a6b1f0e97d3c5a42"] {
        assert_eq!(leaks(&forms, secret), [""; 0]);
    }
    for secret in [
        "k3jd8w0qz5mx7c2vb9nr4t",
        "7c1e9a40-52bd-4f63-a8d7-03be6f19c2d5",
    ] {
        assert_eq!(leaks(&["API_KEY_HOST=§", "Token (eu): §"], secret), [""; 0]);
    }
}

#[test]
fn passwords_that_people_choose_are_found() {
    let forms = [
        "password: §",
        "**Password:** §\r\n",
        "Password: `§`",
        "DB_PASS=§",
        "PGPASSWORD=§ psql",
        "\"password\": \"§\",",
        "Server=db;User Id=sa;Password=§;Encrypt=true",
        "Server=db;Uid=sa;Pwd=§;",
        "postgres://admin:§@db.example.com/prod",
        "redis://:§@cache:6379",
        "curl -s -u me:§ https://example.com",
        "mysql -u root -p§ shop",
        "sshpass -p '§' ssh box",
        "login --password §",
        "ConvertTo-SecureString \"§\" -AsPlainText",
        "CREATE USER me IDENTIFIED BY '§';",
        "<password>§</password>",
        "| User | Password |\n|---|---|\n| me | § |",
    ];
    for secret in ["marmalade", "Winter2031!", "bl4ck-p@nther", RANDOM] {
        assert_eq!(leaks(&forms, secret), [""; 0]);
    }
    let sentences = [
        "The password is §, so use it.",
        "| Password | § |",
        "get(url, auth=(\"admin\", \"§\"))",
        "HTTPBasicAuth('me', '§')",
        "smtp.login(user, \"§\")",
        "new NetworkCredential(\"me\", \"§\")",
        "postgres://u:a/§@db/x",
        "me:§@tcp(db:3306)/shop",
        "db.internal:5432:shop:me:§",
        "http --auth me:§ example.com",
        "htpasswd -bc users me §\r\n",
        "Login: admin / §",
        "DB_PASSWORD_EU=§",
        "Password (staging): §",
        "Password for the shop database: §",
        "DB_PASSWORD=\"${DB_PASSWORD:-§}\"",
        "process.env.DB_PASS || '§'",
        "os.getenv(\"DB_PASSWORD\", \"§\")",
        "<dbPassword>§</dbPassword>",
        "password: \"@§\"",
    ];
    assert_eq!(leaks(&sentences, "Winter2031!"), [""; 0]);
}

#[test]
fn values_that_are_neither_random_nor_one_word_are_found() {
    for (form, secret) in [
        ("token: §", "qwerty1234567890"),
        ("api_key: §", "zkvwxbncrtlmhypdfgjs"),
        ("Authorization: Bearer §", "abcdefghijklmnop1234"),
        ("ghp_§", "abcdefghijklmnopqrstuvwxyz0123456789"),
        ("JWT_SECRET=§", "our-own-signing-phrase-2031"),
        ("API_KEY=§", "opensesame"),
        ("SECRET_KEY = '§'", "a(b3#x9z!q@w7e$r5t%y1u^i8o"),
        ("password: §", "purple.kettle_drum"),
        ("password: §", "MySecretPass"),
        ("password = '§'", "Purple Kettle Drum"),
        ("password:\n  §\n", "Winter2031!"),
        ("密码：§", "Winter2031!"),
        ("machine example.com login me password §", "marmalade"),
        ("§\n", RANDOM),
    ] {
        assert_eq!(leaks(&[form], secret), [""; 0]);
    }
}

#[test]
fn placeholders_hashes_code_and_prose_pass() {
    let lines = [
        "token: YOUR_TOKEN_HERE",
        "GITHUB_TOKEN=ghp_xxxxxxxxxxxxxxxxxxxx",
        "password = $PASSWORD",
        "password: ${{ secrets.DB }}",
        "password: <ask the team>",
        "Password=%DB_PASSWORD%;",
        "Authorization: Bearer $TOKEN",
        "postgres://user:password@localhost/db",
        "api_key = os.environ[\"S3_API_KEY\"]",
        "password = getpass()",
        "password: string;",
        "password: form.password,",
        "Password: must have twelve characters",
        "Never log a password or a token.",
        "Tests pass: always",
        "Single-pass: linear",
        "second_pass = cleanup",
        "Token fix, commit: 3f786850e387550fdab836ed7e6dc881de23001b",
        "API_KEY_ID=9f3c1a7be2d04c58a6b1f0e97d3c5a42",
        "{\"key\": \"a\", \"etag2\": \"9f3c1a7be2d04c58a6b1f0e97d3c5a42\"}",
        "PASSWORD_HASH_ALGO=argon2id",
        "http://localhost:8080/users/me2@example.com",
        "login(\"me\", \"password\")",
        "max_tokens: 4096",
        "sk-learn-pipeline and a task-runner-2026",
        "The token check came in 3f786850e387550fdab836ed7e6dc881de23001b.",
        "token = base64_encoded_value",
        "cache_key: build-linux-x86_64-v2",
        "Keys start with -----BEGIN RSA PRIVATE KEY----- and end likewise.",
        "ssh://git@example.com:2222/a.git",
    ];
    let flagged = lines
        .iter()
        .filter(|line| verdict("a.md", None, **line).is_some());
    assert_eq!(flagged.collect::<Vec<_>>(), [&""; 0]);
}

#[test]
fn only_what_a_change_brings_in_counts() {
    let sample = format!("token: {RANDOM}\n");
    let reworded = format!("The sample token: {RANDOM}\n");
    assert_eq!(verdict("a.md", Some(&sample), reworded), None);
    assert_eq!(
        verdict(
            "a.md",
            Some(&sample),
            sample.clone() + "\npassword: marmalade\n"
        ),
        Some(Withheld::Credential { line: 3 })
    );
    assert_eq!(verdict(".env", None, "A=b"), Some(Withheld::SecretName));
    assert_eq!(verdict("a.pyc", None, "a"), Some(Withheld::Litter));
    let deletion = FileChange {
        path: ".env",
        before: Some(&File::plain("A=")),
        after: None,
    };
    assert_eq!(withheld(&deletion), None);
}

#[test]
fn other_encodings_are_searched_and_hidden_whole() {
    let text = format!("\u{feff}café\r\nTOKEN={RANDOM}\r\n");
    let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    let latin = [b"caf\xe9\nTOKEN=", RANDOM.as_bytes()].concat();
    for bytes in [little, big, latin] {
        assert_eq!(
            verdict("a.txt", None, bytes.clone()),
            Some(Withheld::Credential { line: 2 })
        );
        let local = Tree::from_iter([("a.txt", File::plain(bytes))]);
        assert_eq!(redact_tree(&local, &[]).text("a.txt"), Some("[hidden]\n"));
    }
}

#[test]
fn a_private_key_is_hidden_line_by_line() {
    let key = |body: &str| {
        format!("-----BEGIN EC PRIVATE KEY-----\n{body}\n-----END EC PRIVATE KEY-----\nUse it.\n")
    };
    let text = key(&format!("{RANDOM}\n{RANDOM}\nQq=="));
    assert_eq!(
        redact_text("a.md", &text, &[]),
        key("[hidden]\n[hidden]\n[hidden]")
    );
    assert!(!redact_text("a.json", &text.replace('\n', "\\n"), &[]).contains(RANDOM));
}

#[test]
fn what_is_public_stays_and_the_rest_is_hidden() {
    let sample = format!("token: {RANDOM}\n");
    let public = Tree::from([("old.md", sample.as_str()), (".env", "# Keys\nA=\n")]);
    let local = Tree::from([
        ("new.md", format!("{sample}password: marmalade\n").as_str()),
        (".env", "# Keys\r\nA=b\r\n\r\n"),
    ]);
    let shown = Tree::from([
        ("new.md", format!("{sample}password: [hidden]\n").as_str()),
        (".env", "# Keys\r\n[hidden]\r\n\r\n"),
    ]);
    assert_eq!(redact_tree(&local, &[&public]), shown);
}
