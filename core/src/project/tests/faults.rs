//! What a broken project reports.

use proptest::prelude::*;

use super::*;

#[track_caller]
fn assert_problems(folder: &Folder, expected: &[&[&str]]) {
    let problems = folder.problems();
    let fits = |(problem, parts): (&String, &&[&str])| parts.iter().all(|part| problem.contains(part));
    assert!(problems.len() == expected.len() && problems.iter().zip(expected).all(fits), "{problems:#?}");
    assert!(problems.iter().all(|problem| !problem.ends_with("| ")), "a hint is missing: {problems:#?}");
}

#[test]
fn a_syntax_fault_is_one_error_at_its_place() {
    for (text, place, words) in [
        ("MODEL (name s.m);\nSELECT 'a, b\nFROM t WHERE c = 'd'", ":2:8:", "string never ends"),
        ("MODEL (name s.m);\nSELECT 1 /* a", ":2:10:", "comment never ends"),
        ("MODEL (name s.m);\nJINJA_QUERY_BEGIN; SELECT 1", ":2:1:", "JINJA_END"),
        ("MODEL (name s.m);\nSELECT (1 + (2)", ":2:8:", "never closed"),
        ("MODEL (name s.m, tags (a);\nSELECT 1", ":1:7:", "never closed"),
        ("MODEL (name s.m));\nSELECT 1", ":1:17:", "closes nothing"),
        ("MODEL (name s.m);\nSELECT [1)", ":2:8:", "closed by `)`"),
        ("MODEL (name s.m)\nSELECT 1", ":1:16:", "semicolon is missing before `SELECT`"),
        ("MODEL (name s.m); SELECT 1\nAUDIT (name a); SELECT 1", ":1:26:", "semicolon is missing before `AUDIT`"),
        ("MODEL (name s.m\n  grain id\n); SELECT 1", ":2:3:", "comma is missing before `grain`"),
        ("MODEL (name = s.m); SELECT 1", ":1:13:", "unexpected `=`"),
        ("MODEL (name s.m);", ":1:1:", "has no query"),
        ("MODEL (name s.m);\nSELCT 1", ":2:1:", "did you mean `SELECT`?"),
        ("MODEL (name s.m); SELECT 1;\nSELECT 2", ":2:1:", "second query"),
        ("MODEL (name s.m); SELECT 1;\nMODEL (name s.n); SELECT 2", ":2:1:", "second MODEL"),
        ("\nSELECT 1", ":2:1:", "does not start with a MODEL block"),
        ("MODEL (name s.m); SELECT 1;\nON_VIRTUAL_UPDATE_BEGIN; SET a = 1", ":2:1:", "never ends"),
        ("MODEL (kind FULL); SELECT 1", ":1:1:", "has no name"),
        ("MODEL (nmae s.m); SELECT 1", ":1:8:", "did you mean `name`?"),
        ("MODEL (name a.b.c.m); SELECT 1", ":1:13:", "a name with a schema"),
    ] {
        assert_problems(&Folder::new(&[("models/m.sql", text)]), &[&[place, words]]);
    }
}

#[test]
fn a_faulty_property_is_one_error_on_its_line() {
    for (properties, words) in [
        ("ownr jo", "did you mean `owner`?"),
        ("owner jo, OWNER al", "set twice"),
        ("owner", "has no value"),
        ("kind VEIW", "did you mean `VIEW`?"),
        ("kind DBT_CUSTOM", "DBT_CUSTOM models are not supported"),
        ("kind FULL (batch_size 1)", "for the kind FULL"),
        ("lookback 1", "option of a kind"),
        ("kind INCREMENTAL_BY_TIME_RANGE", "needs `time_column`"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_colum ds)", "did you mean `time_column`?"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_column dss)", "select list | did you mean `ds`?"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_column ds), columns (id INT)", "not in `columns`"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_column ds, batch_size 0)", "at least 1"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_column ds, cron '@daily')", "out of the kind's brackets"),
        ("kind INCREMENTAL_BY_TIME_RANGE (time_column (ds, 'iso'))", "a date format"),
        ("kind INCREMENTAL_BY_UNIQUE_KEY (unique_key ())", "at least one column"),
        ("kind INCREMENTAL_BY_PARTITION", "needs `partitioned_by`"),
        ("kind EMBEDDED, audits not_null(columns := id)", "no data to audit"),
        ("partitioned_by id", "VIEW has no table"),
        ("cron 'daily'", "not a cron expression"),
        ("cron_tz 'Mars/Olympus'", "not a time zone"),
        ("interval_unit month", "fires more often"),
        ("start '2024-02-30'", "not a date"),
        ("start 2024-01-01", "in quotes"),
        ("start @execution_ds", "cannot depend on the time"),
        ("start '2024-02-01', end '2024-01-31'", "before the start"),
        ("end '2024-01-31'", "without `start`"),
        ("enabled maybe", "true or false"),
        ("columns (a INT, A TEXT)", "declared twice"),
        ("audits (not_nul(columns := (id)))", "did you mean `not_null`?"),
        ("audits (not_null)", "columns"),
        ("audits (not_null(id))", "a name and a value"),
        ("owner @nobody", "nobody"),
        ("dialect other", "dialect `other`"),
        ("dialect 'generic,normalization_strategy=uppercase'", "normalization_strategy"),
        ("gateway other", "no gateway `other`"),
        ("signals (ready())", "unknown signal `ready`"),
        ("physical_version 'a'", "forward-only"),
    ] {
        let text = format!("MODEL (name s.m,\n{properties}\n); SELECT id, ds FROM raw.t");
        assert_problems(&Folder::new(&[("models/m.sql", &text)]), &[&["models/m.sql:2:", words]]);
    }
}

#[test]
fn a_time_column_that_could_be_there_is_left_to_the_warehouse() {
    for query in [
        "SELECT * FROM t",
        "SELECT id, t.* FROM t",
        "SELECT DISTINCT ON (id) t.ds::DATE FROM t",
        "SELECT a IS DISTINCT FROM b AS c, MAX(d) ds FROM t",
        "SELECT ds: d, id FROM t",
        "SELECT COLUMNS('d.') FROM t",
        "SELECT id FROM t UNION BY NAME SELECT ds FROM u",
        "WITH c AS (SELECT id FROM t) FROM c ASOF JOIN u USING (id)",
        "(SELECT ds FROM t) UNION ALL SELECT other FROM u",
    ] {
        let model = model(&format!("MODEL (name s.m, kind INCREMENTAL_BY_TIME_RANGE (time_column ds)); {query}"));
        assert_eq!(model.query.as_ref().unwrap().text, query);
    }
}

#[test]
fn one_run_reports_every_file_and_nothing_that_follows_from_another() {
    let folder = Folder::new(&[
        ("audits/a.sql", "AUDIT (name positive); SELECT ("),
        ("external_models.yaml", "- name: raw.t\n  colums: {}"),
        ("macros/m.py", "import x\ndef add_one(evaluator): pass"),
        ("models/a.sql", "MODEL (name s.a, ownr x,\ncron 'never');\nSELECT 1 FROM s.b"),
        ("models/b.sql", "MODEL (name s.b); SELECT 1 FROM s.a"),
        ("models/c.sql", "MODEL (name s.c, audits (positive)); SELECT @add_one(1) FROM s.a"),
        ("models/d.sql", "MODEL (name S.C); SELECT 1"),
        ("models/e.py", "\"\"\"About.\"\"\"\nimport x"),
        ("models/f.sql", "MODEL (name s.f, kind SEED (path 'citys.csv'))"),
        ("models/cities.csv", "a\n1"),
    ]);
    assert_problems(
        &folder,
        &[
            &["audits/a.sql:1:31", "never closed"],
            &["external_models.yaml:2:3", "did you mean `columns`?"],
            &["macros/m.py:1:1", "cannot run Python"],
            &["models/a.sql:1:18", "`ownr`"],
            &["models/a.sql:2:6", "cron"],
            &["models/a.sql:3:15", "s.a -> s.b -> s.a"],
            &["models/d.sql:1:1", "`s.c` is already defined at models/c.sql:1:1"],
            &["models/e.py:2:1", "cannot run Python"],
            &["models/f.sql:1:34", "`models/citys.csv` does not exist"],
        ],
    );
}

#[test]
fn a_faulty_default_is_reported_once_in_the_configuration() {
    let files = [("models/a.sql", "MODEL (name s.a); SELECT 1"), ("models/b.sql", "MODEL (name s.b); SELECT 1")];
    let folder = Folder::new(&files).configured("model_defaults:\n  cron: often\n  dialect: other");
    assert_problems(&folder, &[&["config.yaml:3:", "cron"], &["config.yaml:4:", "dialect `other`"]]);
}

#[test]
fn faulty_audit_files_are_reported() {
    for (text, words) in [
        ("SELECT 1", "expected an AUDIT block"),
        ("AUDIT (name a);", "has no query"),
        ("AUDIT (name a); SELECT 1; SELECT 2", "one query"),
        ("AUDIT (name a); SELECT 1; AUDIT (name A); SELECT 2", "already defined at audits/a.sql:1:1"),
        ("AUDIT (name a, standalone true, blocking true); SELECT 1", "cannot block"),
    ] {
        assert_problems(&Folder::new(&[("audits/a.sql", text)]), &[&["audits/a.sql:1:", words]]);
    }
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    for (text, words) in [
        ("-- MODEL (name s.m); SELECT 1", "defines no model"),
        ("MODEL (name s.m); SELECT 1; AUDIT (name own); SELECT 1", "`own` never runs"),
        ("MODEL (name s.m, kind EMBEDDED); SET a = 1; SELECT 1", "never run"),
        ("MODEL (name s.m, columns (a INT NOT NULL)); SELECT 1", "name and type"),
    ] {
        let project = Folder::new(&[("models/m.sql", text)]).load().unwrap();
        assert!(matches!(project.warnings.as_slice(), [warning] if describe(warning).contains(words)), "{text}");
    }
}

#[test]
fn deep_brackets_overflow_nothing() {
    let deep = format!("{}a{}", "(".repeat(50_000), ")".repeat(50_000));
    for property in ["owner", "audits", "blueprints", "kind", "columns", "grants"] {
        let text = format!("MODEL (name s.m, {property} {deep}); SELECT 1");
        assert_eq!(Folder::new(&[("models/m.sql", &text)]).problems().len(), 1, "{property}");
    }
}

const SOUND: &str = "-- é \n MODEL ( name s . @n , blueprints ( ( n := a ) ) , kind INCREMENTAL_BY_TIME_RANGE ( \
    time_column ( ds , '%Y' ) ) , columns ( ds DATE ) , audits ( own ( x := 1 ) ) , grants ( 'select' = [ a ] ) ) ; \
    @DEF ( y , 1 ) ; SELECT DISTINCT ON ( a ) CAST ( a AS INT ) , /* c */ t . ds :: DATE FROM s . t ; \
    @IF ( TRUE , SET a = 1 ) ; ON_VIRTUAL_UPDATE_BEGIN ; SET b = 1 ; ON_VIRTUAL_UPDATE_END ; \
    AUDIT ( name own , defaults ( x = 2 ) ) ; SELECT @x";

proptest! {
    #![proptest_config(crate::testing::seeded(400))]

    #[test]
    fn a_mangled_file_loads_or_is_reported_with_a_place(edits in prop::collection::vec(any::<(u8, u8, u8)>(), 0..4)) {
        let words: Vec<_> = SOUND.split(' ').chain(["'", "\"", "JINJA_QUERY_BEGIN", "JINJA_END", "SEED", "WITH"]).collect();
        let mut text: Vec<_> = SOUND.split(' ').collect();
        for &(place, removed, word) in &edits {
            let start = usize::from(place) % text.len();
            let end = text.len().min(start + usize::from(removed % 4));
            text.splice(start..end, words.get(usize::from(word)).copied());
        }
        if let Err(error) = Folder::new(&[("models/m.sql", &text.join(" "))]).load() {
            prop_assert!(!edits.is_empty(), "{error}");
            let is_placed = |problem: &crate::Error| problem.location().is_some_and(|place| place.path == "models/m.sql");
            prop_assert!(error.problems().all(is_placed), "{error}");
        }
    }
}
