//! Makes the n-th filesystem operation fail or kill the process, for the crash tests.
//! Release builds hold only the empty stand-in.

#[cfg(debug_assertions)]
mod injected {
    use std::io;
    use std::ops::RangeInclusive;
    use std::path::Path;
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    #[derive(Clone, Debug, Default)]
    pub struct Faults {
        faults: Vec<(String, RangeInclusive<usize>)>,
        taken: Arc<AtomicUsize>,
        is_layered: bool,
    }

    impl Faults {
        /// A list such as `denied:3-9,crash:12`. The kinds are `crash`, `error`, `denied`, and `stop` to
        /// wait for a line on standard input. With `layered`, no live folder can be renamed.
        pub fn parse(spec: &str) -> Option<Self> {
            let parse = |fault: &str| {
                let (kind, numbers) = fault.split_once(':')?;
                let (first, last) = numbers.split_once('-').unwrap_or((numbers, numbers));
                Some((kind.to_owned(), first.parse().ok()?..=last.parse().ok()?))
            };
            let faults = spec
                .split(',')
                .filter(|fault| *fault != "layered")
                .map(parse)
                .collect::<Option<_>>()?;
            Some(Self {
                faults,
                taken: Arc::default(),
                is_layered: spec.contains("layered"),
            })
        }

        pub(crate) fn inject(&self) -> io::Result<()> {
            let number = self.taken.fetch_add(1, Ordering::SeqCst);
            let Some((kind, _)) = self
                .faults
                .iter()
                .find(|(_, numbers)| numbers.contains(&number))
            else {
                return Ok(());
            };
            // This is how a test tells a fault that was survived from one that was never reached.
            let _ =
                io::Write::write_all(&mut io::stderr(), format!("injected {kind}\n").as_bytes());
            match kind.as_str() {
                "crash" => std::process::exit(137),
                "stop" => io::stdin().read_line(&mut String::new()).map(drop),
                "denied" => Err(io::ErrorKind::PermissionDenied.into()),
                _ => Err(io::ErrorKind::StorageFull.into()),
            }
        }

        pub(crate) fn rename_of(&self, target: &Path) -> io::Result<()> {
            if self.is_layered && target.is_dir() {
                Err(io::ErrorKind::CrossesDevices.into())
            } else {
                Ok(())
            }
        }
    }
}

#[cfg(not(debug_assertions))]
mod injected {
    #[derive(Clone, Debug, Default)]
    pub struct Faults(());

    impl Faults {
        pub(crate) fn inject(&self) -> std::io::Result<()> {
            Ok(())
        }

        pub(crate) fn rename_of(&self, _: &std::path::Path) -> std::io::Result<()> {
            Ok(())
        }
    }
}

pub use injected::Faults;
