//! Times every command through the command line, as text and as JSON, on inputs that it makes.
//!
//! `cargo bench` runs every shape; `cargo bench -- 28 large` runs the named ones.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::fs;
use std::io::Write as _;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::json;

const RUNS: usize = 3;

struct Shape {
    name: &'static str,
    skills: usize,
    /// Commits between the locked version and the new one.
    commits: usize,
    /// The size of one more file in the first skill.
    large_file: usize,
}

const SHAPES: [Shape; 5] = [
    Shape {
        name: "28",
        skills: 28,
        commits: 10,
        large_file: 0,
    },
    Shape {
        name: "280",
        skills: 280,
        commits: 10,
        large_file: 0,
    },
    Shape {
        name: "2800",
        skills: 2800,
        commits: 10,
        large_file: 0,
    },
    Shape {
        name: "history",
        skills: 28,
        commits: 5000,
        large_file: 0,
    },
    Shape {
        name: "large",
        skills: 28,
        commits: 10,
        large_file: 50_000_000,
    },
];

fn main() {
    let asked: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let shapes: Vec<&Shape> = SHAPES
        .iter()
        .filter(|shape| asked.is_empty() || asked.iter().any(|name| name == shape.name))
        .collect();
    let columns: Vec<Vec<Row>> = shapes.iter().map(|shape| measure(shape)).collect();
    println!("Median ms as text / as JSON (peak MB)\n");
    println!(
        "| Command |{}",
        shapes
            .iter()
            .map(|shape| format!(" {} |", shape.name))
            .collect::<String>()
    );
    println!("|---|{}", "--:|".repeat(shapes.len()));
    for (index, row) in columns[0].iter().enumerate() {
        let cell = |column: &Vec<Row>| {
            let Row {
                milliseconds: [text, json],
                megabytes,
                ..
            } = column[index];
            let digits = usize::from(text < 20.0);
            format!(" {text:.digits$} / {json:.digits$} ({megabytes}) |")
        };
        println!(
            "| {} |{}",
            row.label,
            columns.iter().map(cell).collect::<String>()
        );
    }
}

struct Row {
    label: &'static str,
    milliseconds: [f64; 2],
    megabytes: u64,
}

/// One pass through a harness's life, in which each command leaves what the next one needs.
fn measure(shape: &Shape) -> Vec<Row> {
    let scratch = tempfile::tempdir().unwrap();
    let upstream = scratch.path().join("upstream.git");
    publish(shape, &upstream, scratch.path());
    let source = format!("file://{}", upstream.display());
    let mut order = Vec::new();
    let mut samples: BTreeMap<&str, ([Vec<f64>; 2], u64)> = BTreeMap::new();
    for pass in 0..RUNS * 2 {
        let (home, json) = (scratch.path().join("home"), pass % 2);
        let harness = home.join(".claude");
        let _ = fs::remove_dir_all(&home);
        fs::create_dir(&home).unwrap();
        let move_to = |version| {
            git(
                &upstream,
                &home,
                &["update-ref", "refs/heads/main", version],
            )
            .status()
            .unwrap()
        };
        let mut time = |label: &'static str, line: &str| {
            let (milliseconds, megabytes) = run(&home, line, json == 1);
            order.extend((pass == 0).then_some(label));
            let sample = samples.entry(label).or_default();
            sample.0[json].push(milliseconds);
            sample.1 = sample.1.max(megabytes);
        };
        let edit_every_fourth = |text: &str| {
            for file in (0..shape.skills)
                .step_by(4)
                .map(|index| harness.join(format!("skills/skill-{index}/SKILL.md")))
            {
                fs::write(
                    &file,
                    fs::read_to_string(&file).unwrap().replacen(
                        "\n## ",
                        &format!("\n{text}\n\n## "),
                        1,
                    ),
                )
                .unwrap();
            }
        };

        move_to("old");
        time("`status`, empty home", "status");
        time("`add --list`, cold", &format!("add {source} --list"));
        time("`add --all`", &format!("add {source} --all"));
        time("`status`", "status");
        time("`licenses --out`", "licenses --out notices.txt");
        edit_every_fourth("A saved note.");
        time("`patch save --all`", "patch save --all -m Note");
        edit_every_fourth("An unsaved note.");
        time("`status`, edited", "status");
        time("`patch list`", "patch list");
        time("`diff --local`", "diff --local");
        time("`sync`, nothing new", "sync --yes");
        move_to("new");
        time("`sync --dry-run`", "sync --dry-run");
        time("`diff`", "diff");
        time("`diff --html`", "diff --html page.html");
        time("`diff --markdown`", "diff --markdown body.md");
        time("`sync`", "sync --yes");
        time("`lint`", "lint");
        time("`lint --fix`", "lint --fix");
        time("`audit`", "audit");
        time("`undo`", "undo");
        time("`redo`", "redo");
        time("`patch export`", "patch export skill-0");
        time("`set`", "set skill-0 disable-model-invocation=true");
        time("`restore`", "restore skill-0");
        time("`patch drop`", "patch drop skill-0 1");
        time("`remove`", "remove skill-1");
        time("`remove --orphaned`", "remove --orphaned");
        time("`link`", "link --agent codex");
        time("`history`", "history");
        time("`clean`", "clean");
        fs::remove_dir_all(harness.join("skills")).unwrap();
        time("`install`, warm", "install --locked");
        for folder in [".claude/skills", ".claude/.skills", ".agents", ".cache"] {
            fs::remove_dir_all(home.join(folder)).unwrap();
        }
        time("`install`, cold", "install --locked");
        [".skills", "patches"]
            .iter()
            .for_each(|folder| fs::remove_dir_all(harness.join(folder)).unwrap());
        ["skills.toml", "skills.lock"]
            .iter()
            .for_each(|file| fs::remove_file(harness.join(file)).unwrap());
        time("`adopt`", &format!("adopt --all --yes --from {source}"));

        let start_again = || {
            fs::remove_dir_all(&harness).unwrap();
            fs::create_dir(&harness).unwrap();
        };
        start_again();
        let rows = (0..shape.skills).map(|index| {
            let path = format!("skills/skill-{index}/SKILL.md");
            let row = json!({"source": source, "sourceType": "git", "sourceUrl": source, "skillPath": path});
            (format!("skill-{index}"), row)
        });
        let lock = json!({"version": 1, "skills": serde_json::Map::from_iter(rows)});
        fs::write(home.join("skills-lock.json"), lock.to_string()).unwrap();
        time("`import`", "-g import skills-lock.json");

        start_again();
        move_to("old");
        time(
            "`add --all --follow --fix`",
            &format!("add {source} --all --follow --fix"),
        );
        time("`resync --check`", "resync --check");
        // Upstream adds to the last part of these skills, so deleting that part conflicts.
        for index in (0..shape.skills).step_by(30) {
            let file = harness.join(format!("skills/skill-{index}/SKILL.md"));
            let text = fs::read_to_string(&file).unwrap();
            fs::write(&file, text.split("## Part 8").next().unwrap()).unwrap();
        }
        move_to("new");
        time(
            "`sync`, followed, with conflicts",
            "sync --yes --keep-going",
        );
        time("`resolve --all`", "resolve --all --keep-local");

        start_again();
        move_to("old");
        let marketplace = format!("[marketplaces]\nbench = \"{source}\"\n");
        let policy = format!("allowed-sources = [\"{source}\"]\n");
        fs::write(harness.join("skills.toml"), policy + &marketplace).unwrap();
        time("`search`", "search badefi");
        time("plugin: `add --whole`", "add bench@bench --whole");
        time("plugin: `set`", "set bench:skill-0 model=small");
        time("plugin: `status`", "status");
        move_to("new");
        time("plugin: `diff`", "diff");
        time("plugin: `sync`", "sync --yes");
        time("plugin: `lint`", "lint");
        time("plugin: `audit`", "audit");
    }
    let row = |label| {
        let (times, megabytes) = samples.remove(label).unwrap();
        let median =
            |mut times: Vec<f64>| *times.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1;
        Row {
            label,
            milliseconds: times.map(median),
            megabytes,
        }
    };
    order.into_iter().map(row).collect()
}

/// Milliseconds, and the peak memory in megabytes of the command or of a git that it started.
fn run(home: &Path, line: &str, json: bool) -> (f64, u64) {
    let report = home.join("memory");
    let mut command = isolated("/usr/bin/time", home);
    command
        .args(["-q", "-f", "%M", "-o"])
        .arg(&report)
        .arg(env!("CARGO_BIN_EXE_skills"))
        .args(line.split(' '));
    command.args(json.then_some("--json")).stdout(Stdio::null());
    Command::new("sync").status().unwrap();
    let start = Instant::now();
    let output = command.output().expect("the benchmark needs GNU time");
    let milliseconds = start.elapsed().as_secs_f64() * 1000.0;
    assert!(
        matches!(output.status.code(), Some(0 | 3 | 4)),
        "skills {line}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    (
        milliseconds,
        fs::read_to_string(report)
            .unwrap()
            .trim()
            .parse::<u64>()
            .unwrap()
            / 1000,
    )
}

fn isolated(program: &str, home: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", home)
        .current_dir(home);
    command
}

fn git(repository: &Path, home: &Path, arguments: &[&str]) -> Command {
    let mut command = isolated("git", home);
    command.env("GIT_DIR", repository).args(arguments);
    command
}

/// Tags `old`, then changes a third of the skills over `shape.commits` commits and tags `new`.
fn publish(shape: &Shape, repository: &Path, home: &Path) {
    git(
        repository,
        home,
        &["init", "--quiet", "--bare", "--initial-branch=main"],
    )
    .status()
    .unwrap();
    git(
        repository,
        home,
        &["config", "uploadpack.allowFilter", "true"],
    )
    .status()
    .unwrap();
    let mut import = git(repository, home, &["fast-import", "--quiet"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stream = std::io::BufWriter::new(import.stdin.take().unwrap());
    let mut commit = |number: usize, tag: &str, files: Vec<(String, Vec<u8>)>| {
        let (time, subject) = (1_700_000_000 + number * 60, format!("Change {number}"));
        write!(
            stream,
            "commit refs/heads/main\ncommitter Bench <bench@example.com> {time} +0000\ndata {}\n{subject}\n",
            subject.len()
        )
        .unwrap();
        for (path, content) in files {
            write!(stream, "M 100644 inline {path}\ndata {}\n", content.len())
                .and_then(|()| stream.write_all(&content))
                .unwrap();
        }
        write!(stream, "\nreset refs/tags/{tag}\nfrom refs/heads/main\n\n").unwrap();
    };
    let skill_file = |index: usize, ending: &str| {
        let head = format!(
            "---\nname: skill-{index}\ndescription: {}\n---\n",
            Words(index as u64).sentence()
        );
        (
            format!("skills/skill-{index}/SKILL.md"),
            (head + &Words(index as u64 + 1_000_000).page() + ending).into_bytes(),
        )
    };
    let catalog = json!({"name": "bench", "plugins": [{"name": "bench", "source": "./"}]});
    let license = spdx::license_id("MIT").unwrap().text();
    let mut files = vec![
        (
            ".claude-plugin/marketplace.json".to_owned(),
            catalog.to_string().into_bytes(),
        ),
        ("LICENSE".to_owned(), license.into()),
    ];
    for index in 0..shape.skills {
        files.push(skill_file(index, ""));
        let reference = |page: usize| {
            (
                format!("skills/skill-{index}/references/{page}.md"),
                Words((index * 2 + page) as u64 + 2_000_000)
                    .page()
                    .into_bytes(),
            )
        };
        files.extend([0, 1].map(reference));
    }
    let mut noise = Words(7);
    let large: Vec<u8> = std::iter::repeat_with(|| noise.next().to_le_bytes())
        .flatten()
        .take(shape.large_file)
        .collect();
    files
        .extend((!large.is_empty()).then(|| ("skills/skill-0/assets/large.bin".to_owned(), large)));
    commit(0, "old", files);
    let changing: Vec<usize> = (0..shape.skills).step_by(3).collect();
    for number in 1..=shape.commits {
        let share = changing
            .iter()
            .skip(number % changing.len().min(shape.commits))
            .step_by(shape.commits);
        commit(
            number,
            "new",
            share
                .map(|index| {
                    skill_file(*index, &format!("\n{}\n", Words(number as u64).sentence()))
                })
                .collect(),
        );
    }
    drop(stream);
    assert!(import.wait().unwrap().success());
}

/// Seeded prose, from the SplitMix64 generator.
struct Words(u64);

impl Words {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    fn sentence(&mut self) -> String {
        const SYLLABLES: [&str; 16] = [
            "ba", "de", "fi", "go", "ku", "la", "me", "ni", "po", "ru", "sa", "te", "vi", "wo",
            "yu", "zo",
        ];
        let mut word = || {
            (0..3)
                .map(|_| SYLLABLES[self.next() as usize % 16])
                .collect::<String>()
        };
        (0..16).map(|_| word()).collect::<Vec<_>>().join(" ") + "."
    }

    /// About 6 kB, the size of a typical real skill file.
    fn page(&mut self) -> String {
        let mut page = String::new();
        for section in 0..9 {
            let _ = write!(
                page,
                "\n## Part {section}\n\n{} {} {}\n\n",
                self.sentence(),
                self.sentence(),
                self.sentence()
            );
            page.extend((0..3).map(|_| format!("- {}\n", self.sentence())));
        }
        page
    }
}
