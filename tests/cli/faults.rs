//! A crash or an I/O error at each filesystem step of each writing command, and of its recovery.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::scene::{PATHS, SYNC, Scene, Snapshot, copy_of, each_step, faulty};
use crate::world::{Run, World, skill, write};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Crash,
    Error,
    /// Like a full disk, but even renames and deletions fail.
    Lasting,
}

pub const FAULTS: [Fault; 3] = [Fault::Crash, Fault::Error, Fault::Lasting];

impl Fault {
    fn at(self, step: usize) -> String {
        match self {
            Self::Crash => format!("crash:{step}"),
            Self::Error => format!("error:{step}"),
            Self::Lasting => format!("error:{step}-9999"),
        }
    }
}

#[derive(Default)]
pub struct Tally {
    points: AtomicUsize,
    bad: AtomicUsize,
}

impl Tally {
    fn note(&self, outcome: Result<(), String>, context: impl FnOnce() -> String) {
        self.points.fetch_add(1, Ordering::SeqCst);
        if let Err(problem) = outcome {
            self.bad.fetch_add(1, Ordering::SeqCst);
            println!("{}: {problem}", context());
        }
    }

    pub fn assert_clean(self) {
        println!(
            "{:?} fault points, {:?} bad outcomes",
            self.points, self.bad
        );
        assert_eq!(self.bad.into_inner(), 0);
    }
}

/// A command, and the two states that it may leave.
pub struct Case<'a> {
    line: &'a str,
    copy: Box<dyn Fn() -> World + Sync + 'a>,
    old: Snapshot,
    new: Snapshot,
    /// Added to every injected fault.
    setting: &'a str,
}

impl<'a> Case<'a> {
    pub fn new(line: &'a str, copy: impl Fn() -> World + Sync + 'a) -> Self {
        let world = copy();
        let old = Snapshot::of(&world);
        world.run(line).ok();
        let new = Snapshot::of(&world);
        assert!(old != new, "`{line}` changes nothing");
        Self {
            line,
            copy: Box::new(copy),
            old,
            new,
            setting: "",
        }
    }

    fn run(&self, world: &World, line: &str, fault: Fault, step: usize) -> Option<Run> {
        faulty(world, line, &(fault.at(step) + self.setting))
    }

    /// The next command finds everything old or everything new, the exit code said which, and a rerun works.
    fn judge(&self, world: &World, code: i32, step: usize, rerun: bool) -> Result<(), String> {
        let next = ["history", "status", "patch list", "undo --dry-run"][step % 4];
        let run = world.run(&format!("{next} --timeout 1"));
        if run.stderr.contains("busy")
            || run.stderr.contains("cannot")
            || run.stderr.contains("are kept in")
        {
            return Err(run.to_string());
        }
        let found = Snapshot::of(world);
        // Pruning deletes one thing at a time, and nothing depends on any of them.
        let is_pruning = self.line.starts_with("clean");
        let is_old = found == self.old || (is_pruning && found.files == self.old.files);
        let is_new = found == self.new;
        match code {
            0 if !is_new => {
                return Err(format!(
                    "exit 0, but not new: {:?}",
                    found.differences(&self.new)
                ));
            }
            1 | 137 if is_old => {}
            0 | 137 if is_new => return Ok(()),
            _ => {
                return Err(format!(
                    "exit {code}, but not old: {:?}",
                    found.differences(&self.old)
                ));
            }
        }
        if !rerun {
            return Ok(());
        }
        let rerun = world.run(self.line);
        match Snapshot::of(world).differences(&self.new) {
            differences if rerun.code == 0 && differences.is_empty() => Ok(()),
            differences => Err(format!("the rerun differs in {differences:?}\n{rerun}")),
        }
    }

    /// Injects the faults that `chosen` names for each step.
    pub fn sweep(&self, tally: &Tally, chosen: impl Fn(usize) -> Vec<Fault> + Sync) {
        each_step(|step| {
            chosen(step).into_iter().try_for_each(|fault| {
                let world = (self.copy)();
                let run = self.run(&world, self.line, fault, step)?;
                let context = || format!("{:?} {fault:?} at {step}\n{run}", world.env.keys());
                tally.note(self.judge(&world, run.code, step, true), context);
                Some(())
            })
        });
    }

    /// Crashes at each step, then injects the faults that `chosen` names for each step of that recovery.
    pub fn sweep_recovery(
        &self,
        tally: &Tally,
        chosen: impl Fn(usize, usize) -> Vec<Fault> + Sync,
    ) {
        each_step(|first| {
            let crashed = (self.copy)();
            self.run(&crashed, self.line, Fault::Crash, first)?;
            let mut trials = (0..200).flat_map(|second| {
                chosen(first, second)
                    .into_iter()
                    .map(move |it| (second, it))
            });
            let _: Option<()> = trials.try_for_each(|(second, fault)| {
                let world = copy_of(&crashed);
                self.run(&world, "history", fault, second)?;
                let context = || {
                    format!(
                        "{:?} `{}` crashed at {first}, then {fault:?} at {second}",
                        world.env.keys(),
                        self.line
                    )
                };
                tally.note(self.judge(&world, 137, second, second == 0), context);
                Some(())
            });
            Some(())
        });
    }
}

type Preparation = fn(&Scene);

fn conflict(scene: &Scene) {
    scene
        .upstream
        .change("tidy", "make a plan", "draw up a list");
    scene.world.run("sync --yes").exits(3);
}

const FIRST_COMMANDS: [&str; 2] = [
    "add acme/kit brew tidy --offline",
    "add acme/kit brew --project --offline",
];
const COMMANDS: [(&str, Preparation); 16] = [
    (SYNC, |_| {}),
    ("add acme/kit extra --offline", |_| {}),
    ("remove tidy", |_| {}),
    ("install --offline", |scene| {
        std::fs::remove_dir_all(scene.world.path("skills")).unwrap()
    }),
    ("set tidy model=small", |_| {}),
    ("restore brew", |_| {}),
    ("patch save brew -m Twice", |_| {}),
    ("patch drop tidy 1", |_| {}),
    ("resolve tidy --take-upstream --offline", conflict),
    ("resolve tidy --continue --offline", |scene| {
        conflict(scene);
        scene.world.run("resolve tidy --offline").ok();
        let answer = scene
            .world
            .read("skills/tidy/SKILL.md")
            .replace("report back", "report back briefly");
        scene
            .world
            .write(".skills/conflicts/tidy.work/merged/SKILL.md", answer);
    }),
    ("adopt extra --from acme/kit --yes --offline", |scene| {
        scene.world.write(
            "skills/extra/SKILL.md",
            skill("extra").replace("do the work", "do the work well"),
        );
        scene
            .world
            .run("adopt extra --from acme/kit --dry-run")
            .ok();
    }),
    ("import skills-lock.json --global --offline", |scene| {
        let lock = r#"{"version": 1, "skills": {"extra": {"source": "acme/kit", "sourceType": "github"}}}"#;
        write(&scene.world.cwd.join("skills-lock.json"), lock);
        scene
            .world
            .run("import skills-lock.json --global --dry-run")
            .ok();
    }),
    ("link", |_| {}),
    ("undo", |scene| drop(scene.world.run("remove tidy").ok())),
    ("redo", |scene| {
        [SYNC, "undo"]
            .into_iter()
            .for_each(|line| drop(scene.world.run(line).ok()))
    }),
    ("clean --keep 1", |_| {}),
];

fn each_case(portable: bool, mut test: impl FnMut(&Case)) {
    let (empty, outdated) = (Scene::empty(portable), Scene::outdated(portable));
    FIRST_COMMANDS
        .into_iter()
        .for_each(|line| test(&Case::new(line, || empty.copy())));
    for (line, prepare) in COMMANDS {
        // Only a conflict changes the upstream, which the other cases share.
        let scene = match line.starts_with("resolve") {
            true => Scene::outdated(portable),
            false => Scene {
                world: outdated.copy(),
                upstream: outdated.world.upstream("acme/kit"),
            },
        };
        prepare(&scene);
        test(&Case::new(line, || scene.copy()));
    }
}

/// One fault at every `stride`-th place, each kind in turn.
pub fn sample(place: usize, stride: usize) -> Vec<Fault> {
    place
        .is_multiple_of(stride)
        .then(|| FAULTS[place / stride % 3])
        .into_iter()
        .collect()
}

#[test]
fn a_fault_in_any_command_leaves_everything_old_or_everything_new() {
    let tally = Tally::default();
    for portable in PATHS {
        each_case(portable, |case| {
            case.sweep(&tally, |step| sample(step + 3 * usize::from(portable), 7))
        });
    }
    tally.assert_clean();
}

#[test]
fn a_fault_during_recovery_is_recovered_from_in_turn() {
    let tally = Tally::default();
    for portable in PATHS {
        let scene = Scene::outdated(portable);
        let case = Case::new(SYNC, || scene.copy());
        case.sweep_recovery(&tally, |first, second| sample(first * 5 + second, 16));
    }
    tally.assert_clean();
}

#[test]
fn folders_that_a_container_image_pins_are_replaced_all_the_same() {
    let (tally, scene) = (Tally::default(), Scene::outdated(false));
    for line in [SYNC, "remove tidy"] {
        Case {
            setting: ",layered",
            ..Case::new(line, || scene.copy())
        }
        .sweep(&tally, |step| sample(step, 2));
    }
    tally.assert_clean();
}

#[test]
#[ignore = "takes many minutes"]
fn every_fault_at_every_step_of_every_command_and_recovery() {
    let (commands, recoveries) = (Tally::default(), Tally::default());
    let sweep = |case: &Case| {
        case.sweep(&commands, |_| FAULTS.to_vec());
        case.sweep_recovery(&recoveries, |_, _| FAULTS.to_vec());
        println!(
            "done with `{}`: {:?} and {:?} points so far",
            case.line, commands.points, recoveries.points
        );
    };
    std::thread::scope(|scope| {
        drop(PATHS.map(|portable| scope.spawn(move || each_case(portable, sweep))))
    });
    commands.assert_clean();
    recoveries.assert_clean();
}
