//! Running many statements in one request, and learning which views could not be replaced in place.

use serde::Serialize;
use sqlweir_core::Result;

use crate::wire::{Session, literal};

/// A statement, with what to make of its failure.
#[derive(Serialize)]
pub(super) struct Step {
    pub(super) statement: String,
    /// What an error's message starts with.
    pub(super) context: Option<String>,
    pub(super) role: Role,
    /// The index of the operation that it serves.
    pub(super) operation: usize,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    /// It was asked for, and its error is passed on.
    Asked,
    /// It replaces a view in place, unless the new columns do not fit.
    InPlace,
    /// It preserves something that the operations do not mention. If it fails they are refused.
    Preserve,
    /// The same, for a column that may be gone.
    PreserveColumn,
}

/// After a misfit, other errors may be its consequences, so the round only goes on to look for more.
const PROGRAM: &str = "
    step record; misfits int[] := '{}'; detail text; hint text; schema text;
BEGIN
    BEGIN
        FOR step IN SELECT * FROM json_to_recordset(steps) s (statement text, context text, role text, operation int) LOOP
            BEGIN
                EXECUTE step.statement;
            EXCEPTION
                WHEN transaction_rollback OR lock_not_available OR insufficient_resources OR internal_error THEN RAISE;
                WHEN OTHERS THEN
                    IF step.role = 'in_place' AND SQLSTATE = '42P16' THEN
                        misfits := misfits || step.operation;
                    ELSIF misfits = '{}' AND NOT (step.role = 'preserve_column' AND SQLSTATE = '42703') THEN
                        GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, schema = SCHEMA_NAME;
                        RAISE USING MESSAGE = concat_ws(': ', step.context, SQLERRM), DETAIL = detail, HINT = hint,
                            SCHEMA = schema, ERRCODE = CASE WHEN step.role LIKE 'preserve%' THEN '2BP01' ELSE SQLSTATE END;
                    END IF;
            END;
        END LOOP;
        IF misfits <> '{}' THEN RAISE SQLSTATE 'SW001'; END IF;
    EXCEPTION WHEN SQLSTATE 'SW001' THEN NULL;
    END;
    PERFORM set_config('sqlweir.misfits', to_json(misfits)::text, true);
END";

/// Runs the steps. If any [`Role::InPlace`] step does not fit, it undoes them all and returns those steps' operations.
pub(super) fn run(session: &mut Session, steps: &[Step]) -> Result<Vec<usize>> {
    if steps.is_empty() {
        return Ok(Vec::new());
    }
    let program = format!("DECLARE steps json := {};{PROGRAM}", literal(&serde_json::json!(steps).to_string()));
    session.json(&format!("DO {}; SELECT pg_catalog.current_setting('sqlweir.misfits')", literal(&program)))
}
