//! `invalidate`, `janitor` and `destroy`.

use super::Commands;
use crate::execute::janitor::{Janitor, Sweep};
use crate::snapshot::{self, PROD};
use crate::state::{Claim, Header, Update};
use crate::{Error, Event, Observer, Result, Timestamp};

/// The options of `sqlweir janitor`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct JanitorOptions {
    /// Drop every table that nothing uses, however recently it was used.
    pub ignore_ttl: bool,
    /// Forget objects that cannot be dropped.
    pub force: bool,
    /// Remove only this environment, if it has expired, and its previews.
    pub environment: Option<String>,
}

impl Commands {
    pub(crate) fn invalidate(&self, environment: &str, observer: &dyn Observer) -> Result<()> {
        let engine = &self.engine;
        let name = snapshot::environment_name(environment)?;
        if name == PROD {
            return Err(Error::refused("prod cannot be invalidated").with_hint("`sqlweir destroy` removes everything"));
        }
        self.expect_writes(observer)?;
        engine.store.load(&[&name])?.environment(&name)?;
        engine.prepare_state(observer)?;
        self.recorder(observer, "invalidate", Some(&name)).record(|recorder| {
            let _lease = engine.locks(&format!("invalidate {name}")).acquire(&Claim::environment(&name), observer)?;
            recorder.begin();
            let header = engine.store.reload(&[])?.headers.remove(&name);
            let header = header.map(|header| Header { expires_at: Some(Timestamp::EPOCH), ..header });
            engine.store.write(&Update { header, ..Update::default() })
        })
    }

    pub(crate) fn janitor(&self, options: &JanitorOptions, observer: &dyn Observer) -> Result<()> {
        let only = options.environment.as_deref().map(snapshot::environment_name).transpose()?;
        if let Some(name) = &only {
            self.engine.allow_writes();
            let state = self.engine.store.load(&[])?;
            if state.existing().all(|header| header.name != *name) {
                let warning = Error::usage(format!("there is no environment `{name}` to clean up"))
                    .with_hint("`sqlweir environments` lists those that there are")
                    .suggest(name, state.existing().map(|header| &header.name));
                observer.notify(&Event::Warning(warning));
            }
        }
        let sweep = match only {
            Some(_) => Sweep::Previews,
            None if options.ignore_ttl => Sweep::All,
            None => Sweep::Expired,
        };
        self.recorder(observer, "janitor", only.as_deref()).record(|recorder| {
            let failures = Janitor::new(&self.engine, recorder, options.force).clean(only.as_deref(), sweep)?;
            if !(self.engine.config.warn_on_delete_failure || options.force) {
                return Error::check(failures);
            }
            failures.into_iter().for_each(|failure| observer.notify(&Event::Warning(failure)));
            Ok(())
        })
    }

    pub(crate) fn destroy(&self, observer: &dyn Observer) -> Result<()> {
        self.changing_prod(|| Janitor::new(&self.engine, observer, false).destroy())
    }
}
