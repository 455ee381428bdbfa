//! A real sync, offline, in a scratch folder: `cargo run --example demo`.

use std::error::Error;
use std::path::Path;
use std::process::Command;

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let profile = if cfg!(debug_assertions) {
        "dev"
    } else {
        "release"
    };
    run(Command::new(env!("CARGO"))
        .args(["build", "--quiet", "--bin", "skills", "--profile", profile])
        .current_dir(project))?;
    let binary = std::env::current_exe()?
        .parent()
        .and_then(Path::parent)
        .ok_or("no target folder")?
        .join("skills");

    let scratch = tempfile::tempdir()?;
    let (home, harness, repository) = (
        scratch.path(),
        scratch.path().join(".claude"),
        scratch.path().join("upkeep.git"),
    );
    let served_from = home.display().to_string().replace('\\', "/");
    let config = format!(
        "[user]\nname = Demo\nemail = demo@example.com\n[url \"file://{served_from}/\"]\ninsteadOf = https://example.com/demo/\n"
    );
    fs_err::write(home.join(".gitconfig"), config)?;
    let in_scratch = |program: &Path| {
        let mut command = Command::new(program);
        let kept = std::env::vars().filter(|(name, _)| {
            ["PATH", "SYSTEMROOT", "TERM", "NO_COLOR"].contains(&name.to_uppercase().as_str())
        });
        command
            .env_clear()
            .envs(kept)
            .envs(["HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"].map(|name| (name, home)))
            .current_dir(home);
        command
    };
    let git = |arguments: &[&str]| {
        run(in_scratch("git".as_ref())
            .args(arguments)
            .env("GIT_DIR", &repository))
    };
    let publish = |version: &str, subject: &str| {
        let tree = format!(
            "--work-tree={}",
            project.join("fixtures/demo").join(version).display()
        );
        git(&[&tree, "add", "--all"])
            .and_then(|()| git(&[&tree, "commit", "--quiet", "--message", subject]))
    };
    let skills = |line: &str| {
        println!("\n$ skills {line}");
        run(in_scratch(&binary).args(line.split(' ')))
    };

    println!("# A manifest and a patch, on a new machine");
    git(&["init", "--quiet", "--bare", "--initial-branch=main"])?;
    publish("before", "Add three skills")?;
    fs_err::create_dir_all(harness.join("patches/release-notes"))?;
    fs_err::copy(
        project.join("manifests/demo.toml"),
        harness.join("skills.toml"),
    )?;
    for patch in fs_err::read_dir(project.join("patches/release-notes"))? {
        let patch = patch?;
        fs_err::copy(
            patch.path(),
            harness
                .join("patches/release-notes")
                .join(patch.file_name()),
        )?;
    }
    skills("install")?;

    println!("\n# You edit triage in place, and upstream moves on");
    let triage = harness.join("skills/triage/SKILL.md");
    fs_err::write(
        &triage,
        fs_err::read_to_string(&triage)? + "- Never close a report that mentions lost data.\n",
    )?;
    publish(
        "after",
        "Add a script, rename triage, and ask for upgrade steps",
    )?;
    skills("sync --yes")?;
    skills("status")?;

    println!("\n# Upstream's new wording, with your rules and your patch in it\n");
    print!(
        "{}",
        fs_err::read_to_string(harness.join("skills/release-notes/SKILL.md"))?
    );
    Ok(())
}

fn run(command: &mut Command) -> Result {
    let status = command.status()?;
    if status.success() {
        Ok(())
    } else {
        Err(format!("{:?} ended with {status}", command.get_program()).into())
    }
}
