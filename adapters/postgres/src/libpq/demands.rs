//! Variables with which libpq turns a server away, and sqlweir's client cannot. To ignore one would weaken the login.

use sqlweir_core::adapter::Settings;
use sqlweir_core::{Error, ErrorKind, Result};

use super::variable;

const SCRAM: &str = "scram-sha-256";

pub(super) fn check(settings: &Settings) -> Result<()> {
    let refuse = |name: &str, hint: &str| {
        Err(Error::new(ErrorKind::Unsupported, format!("sqlweir cannot do what {name} asks for"))
            .with_hint(format!("{hint}, or unset {name} for sqlweir")))
    };
    // With channel binding the client takes no method but SCRAM.
    let is_scram = settings.get::<String>("channel_binding")?.as_deref() == Some("require");
    if variable(settings, "PGREQUIREAUTH").is_some_and(|methods| !(is_scram && allows_scram(&methods))) {
        return refuse("PGREQUIREAUTH", "allow scram-sha-256 in it and set `channel_binding: require`");
    }
    if variable(settings, "PGGSSENCMODE").as_deref() == Some("require") {
        return refuse("PGGSSENCMODE", "encrypt with `sslmode` and make it `prefer`");
    }
    Ok(())
}

/// The list names either the methods that are allowed or, each after `!`, those that are not.
fn allows_scram(methods: &str) -> bool {
    let names_it = methods.split(',').any(|method| method.trim_start_matches('!') == SCRAM);
    names_it != methods.starts_with('!')
}
