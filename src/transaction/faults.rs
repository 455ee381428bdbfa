//! Makes the n-th filesystem step fail or kill the process, for the crash tests.
//! Release builds hold only the empty stand-in.

#[cfg(debug_assertions)]
mod injected {
    use std::io;
    use std::ops::RangeInclusive;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[derive(Clone, Debug, Default)]
    pub struct Faults(Option<Arc<Fault>>);

    #[derive(Debug)]
    struct Fault {
        kind: String,
        steps: RangeInclusive<usize>,
        taken: AtomicUsize,
    }

    impl Faults {
        /// `crash:7`, `error:7`, `denied:7-9`, or `stop:7` to wait for a line on standard input.
        pub fn parse(spec: &str) -> Option<Self> {
            let (kind, steps) = spec.split_once(':')?;
            let (first, last) = steps.split_once('-').unwrap_or((steps, steps));
            let steps = first.parse().ok()?..=last.parse().ok()?;
            Some(Self(Some(Arc::new(Fault { kind: kind.to_owned(), steps, taken: AtomicUsize::new(0) }))))
        }

        pub(crate) fn step(&self) -> io::Result<()> {
            let due = self.0.as_ref().filter(|fault| fault.steps.contains(&fault.taken.fetch_add(1, Ordering::SeqCst)));
            match due.map(|fault| fault.kind.as_str()) {
                None => Ok(()),
                Some("crash") => std::process::exit(137),
                Some("stop") => io::stdin().read_line(&mut String::new()).map(drop),
                Some("denied") => Err(io::ErrorKind::PermissionDenied.into()),
                Some(_) => Err(io::Error::other("injected fault")),
            }
        }
    }
}

#[cfg(not(debug_assertions))]
mod injected {
    #[derive(Clone, Debug, Default)]
    pub struct Faults(());

    impl Faults {
        pub(crate) fn step(&self) -> std::io::Result<()> {
            Ok(())
        }
    }
}

pub use injected::Faults;
