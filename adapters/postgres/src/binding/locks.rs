//! Taking many exclusive locks without harming the queries that hold or want them.
//!
//! A reader that has waited for `deadlock_timeout` looks for a circle of waits, once, and fails if it is in one. So an
//! attempt waits only during its first half of that time. An attempt that meets a held lock soon lets go of all it
//! has, which frees any reader that was waiting for it in turn, and the next attempt starts with that lock.

use std::time::Instant;

use sqlweir_core::adapter::{Adapter, ObjectKind};
use sqlweir_core::{ErrorKind, Result};

use super::catalog::Graph;
use crate::wire::{Session, literal, text_array};

/// How long a transaction may wait for the objects that it changes.
pub(crate) enum Patience {
    /// It may queue for one lock for as long as that takes, while it holds none of the others.
    Unlimited,
    /// It gives up rather than keep readers queueing. Its time counts from when it first held locks.
    Bounded { first_lock: Option<Instant> },
}

/// Times are in milliseconds. `budget` is for an attempt, and `grace` for each lock in it after the first.
///
/// Autovacuum yields a table only to a session that has waited for all of `deadlock_timeout`. So a bounded wait starts
/// with a longer one for a lock that excludes autovacuum and lets readers pass.
const PROGRAM: &str = "
    usual text := current_setting('lock_timeout');
    deadlock float := extract(epoch FROM current_setting('deadlock_timeout')::interval) * 1000;
    budget float := least(500, deadlock / 2);
    attempts int := 0; grace float; wait float; began timestamptz; statement text; holds boolean;
BEGIN
    IF bounded AND spent = 0 AND tables <> '' THEN
        PERFORM set_config('lock_timeout', (deadlock + 1000)::int::text, true);
        EXECUTE 'LOCK TABLE ' || tables || ' IN SHARE UPDATE EXCLUSIVE MODE';
    END IF;
    LOOP
        began := clock_timestamp();
        grace := 4 * 2 ^ least(attempts / 4, 7);
        holds := false;
        BEGIN
            FOREACH statement IN ARRAY locks LOOP
                wait := budget - spent - extract(epoch FROM clock_timestamp() - began) * 1000;
                wait := greatest(1, CASE WHEN holds THEN least(wait, grace) ELSE wait END);
                PERFORM set_config('lock_timeout', CASE WHEN holds OR bounded THEN wait::int::text ELSE usual END, true);
                EXECUTE statement;
                IF NOT (holds OR bounded) THEN began := clock_timestamp(); END IF;
                holds := true;
            END LOOP;
            EXIT;
        EXCEPTION WHEN lock_not_available THEN
            attempts := attempts + 1;
            IF NOT holds OR (bounded AND (spent > 0 OR grace > budget / 2)) THEN
                RAISE lock_not_available USING
                    MESSAGE = format('another session is using %s', substring(statement FROM '^ALTER TABLE IF EXISTS (.*) OWNER TO'));
            END IF;
            locks := statement || array_remove(locks, statement);
        END;
    END LOOP;
    PERFORM set_config('lock_timeout', usual, true);
END";

/// Locks the relations, outer views first as a reader does. Those of other owners cannot be dropped, and are left.
pub(super) fn take(session: &mut Session, adapter: &dyn Adapter, graph: &Graph, patience: &mut Patience) -> Result<()> {
    // LOCK would go on to every table beneath a view. Giving a relation to its own owner locks just that relation.
    let ours = graph.order.iter().rev().map(|&index| &graph.relations[index]).filter(|relation| relation.is_ours);
    let tables = ours.clone().filter(|relation| relation.kind == ObjectKind::Table);
    let tables = literal(&tables.map(|table| adapter.object_sql(&table.name())).collect::<Vec<_>>().join(", "));
    let locks: Vec<_> = ours
        .map(|relation| (adapter.object_sql(&relation.name()), adapter.dialect().quote(&relation.owner)))
        .map(|(name, owner)| format!("ALTER TABLE IF EXISTS {name} OWNER TO {owner}"))
        .collect();
    let (bounded, spent) = match patience {
        Patience::Unlimited => (false, 0),
        Patience::Bounded { first_lock } => (true, first_lock.map_or(0, |time| time.elapsed().as_millis() + 1)),
    };
    if let Patience::Bounded { first_lock } = patience {
        first_lock.get_or_insert_with(Instant::now);
    }
    let locks = text_array(locks);
    let program = format!(
        "DECLARE locks text[] := {locks}; tables text := {tables};
        bounded boolean := {bounded}; spent float := {spent};{PROGRAM}"
    );
    session.execute(&format!("DO {}", literal(&program))).map_err(|error| match error.kind() {
        ErrorKind::Contention => error.with_hint("look in pg_stat_activity for a long query or an idle transaction"),
        _ => error,
    })
}
