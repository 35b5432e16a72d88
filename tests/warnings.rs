//! Mistakes that a plan points out, and sound models that look like them.

use serde_json::Value;

use crate::support::{BY_DAY, IN_RANGE, Project};

/// Each warning of a plan as `file:line message hint`.
fn warnings(project: &mut Project) -> Vec<String> {
    let document: Value =
        serde_json::from_str(&project.succeeds(&["plan", "--dry-run", "--output", "json"]).stdout).unwrap();
    let line = |warning: &Value| {
        let [path, message, hint] = [&warning["location"]["path"], &warning["message"], &warning["hint"]]
            .map(|text| text.as_str().unwrap_or_default());
        format!("{path}:{} {message} {hint}", warning["location"]["line"])
    };
    document["warnings"].as_array().unwrap().iter().map(line).collect()
}

/// Asserts that there is one warning for each list, with all of its texts, and no other.
#[track_caller]
fn warns(project: &mut Project, expected: &[&[&str]]) {
    let found = warnings(project);
    for texts in expected {
        assert!(found.iter().any(|warning| texts.iter().all(|text| warning.contains(text))), "{texts:?} in {found:#?}");
    }
    assert_eq!(found.len(), expected.len(), "{found:#?}");
}

fn plan_as(project: &Project, user: &str, arguments: &[&str]) -> String {
    let outcome =
        project.finish(project.command(arguments).arg("--auto-apply").env("SQLWEIR_USER", user).spawn().unwrap());
    assert_eq!(outcome.code, 0, "{}", outcome.stderr);
    outcome.stderr
}

const BY_TIME: &str = "kind INCREMENTAL_BY_TIME_RANGE (time_column seen)";

fn sales(project: &Project) {
    project.execute(&["CREATE TABLE src.sales (id INT, seen TIMESTAMP, closed TIMESTAMP, day DATE)"]);
}

on_each_engine! {
    fn date_macros_that_cut_a_batch_short(project) {
        sales(project);
        let timed = |filter: &str| format!("SELECT id, seen FROM src.sales AS s\nWHERE {filter}");
        project.model("a", BY_TIME, &timed("seen BETWEEN @start_date AND @end_date"));
        project.model("b", BY_TIME, &timed("s.seen >= @start_ds AND s.seen <= @end_ds"));
        project.model("c", BY_TIME, &timed("@start_dt <= seen AND CAST(@end_ds AS DATE) >= seen"));
        let jinja = timed("seen BETWEEN '{{ start_ds }}' AND '{{ end_ds }}'");
        project.model("d", BY_TIME, &format!("JINJA_QUERY_BEGIN;\n{jinja}\nJINJA_END;"));
        project.model("e", BY_DAY, "SELECT seen::DATE AS day FROM src.sales\nWHERE seen BETWEEN @start_date AND @end_date");
        project.model("f", BY_DAY, "SELECT day FROM src.sales\nWHERE day > @start_date\nAND day < @end_date");
        let keyed = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id)";
        project.model("g", keyed, "SELECT id FROM src.sales\nWHERE @start_ds < day AND @end_ds > day");
        project.model("h", BY_TIME, &timed("seen::DATE >= @start_date AND seen::DATE < @end_date"));
        warns(project, &[
            &["a.sql:7", "`seen` is a timestamp", "@end_date", "@end_dt"],
            &["b.sql:7", "@end_ds"],
            &["c.sql:7", "@end_ds"],
            &["d.sql:8", "@end_ds"],
            &["e.sql:7", "`seen` is a timestamp"],
            &["f.sql:7", "write `day >= @start_date`"],
            &["f.sql:8", "write `day <= @end_date`"],
            &["g.sql:7", "`day > @start_ds`"],
            &["g.sql:7", "`day < @end_ds`"],
            &["h.sql:7", "`seen < @end_date`"],
        ]);
    }

    fn sound_filters_get_no_warning(project) {
        sales(project);
        let filters = [
            "seen BETWEEN @start_dt AND @end_dt",
            "seen::DATE BETWEEN @start_date AND @end_date",
            "CAST(seen AS DATE) <= @end_date AND DATE(seen) >= @start_date",
            "seen >= @start_date AND seen < @end_date + INTERVAL '1 day'",
            "day BETWEEN @start_date AND @end_date AND closed > @start_date",
            "DATE_TRUNC('day', seen) BETWEEN @start_ds AND @end_ds",
            "day BETWEEN @start_date AND @end_date AND id NOT IN (SELECT id FROM src.sales WHERE day < @start_date)",
        ];
        for (index, filter) in filters.iter().enumerate() {
            project.model(&format!("m{index}"), BY_TIME, &format!("SELECT id, seen FROM src.sales WHERE {filter}"));
        }
        let days = "SELECT DATE_TRUNC('day', seen) AS day FROM src.sales";
        project.model("days", "kind VIEW", days);
        project.model("over_view", BY_DAY, &format!("SELECT day FROM city.days WHERE {IN_RANGE}"));
        project.model("over_cte", BY_DAY, &format!("WITH d AS ({days}) SELECT day FROM d WHERE {IN_RANGE}"));
        let recast = "WITH d AS (SELECT seen::DATE FROM src.sales) SELECT seen FROM d WHERE seen BETWEEN @start_ds AND @end_ds";
        project.model("recast", BY_TIME, recast);
        project.model("stamped", BY_DAY, &format!("SELECT day::TIMESTAMP AS day FROM src.sales WHERE {IN_RANGE}"));
        warns(project, &[]);
    }

    fn a_time_column_of_text_in_another_format(project) {
        project.execute(&["CREATE TABLE src.log AS SELECT CAST('20240302' AS TEXT) AS day"]);
        let query = "SELECT day FROM src.log\nWHERE day BETWEEN @start_ds AND @end_ds";
        let compact = "kind INCREMENTAL_BY_TIME_RANGE (time_column (day, '%Y%m%d'))";
        project.model("undeclared", BY_DAY, query);
        project.model("compared", compact, query);
        project.model("sound", compact, "SELECT day FROM src.log");
        project.model("empty", BY_DAY, "SELECT SUBSTR(day, 1, 4) || '-01-01' AS day FROM src.log");
        project.model("computed", BY_DAY, "SELECT TRIM(day) AS day FROM src.log");
        warns(project, &[&["undeclared.sql:3", "values like 20240302"], &["compared.sql:7", "text like 20010203"]]);
        let applied = project.plan(&[]);
        applied.says(&["city.computed: the time column `day` has values like 20240302"]);
        assert_eq!(applied.stderr.matches("warning").count(), 3, "{}", applied.stderr);
    }

    fn an_audit_is_checked_before_anything_is_built(project) {
        project.with_trips().edit("fares", "kind FULL", "kind FULL,\n  audits (not_null(columns := (zone)), unique_values(columns := (totl)))");
        project.fails(&["plan", "--dry-run"]).says(&["`unique_values` cannot run", "models/fares.sql:4", "did you mean `total`?"]);
        project.edit("fares", "totl", "total");
        project.plan(&[]);

        project.write("audits/own.sql", "AUDIT (name cheap);\nSELECT * FROM @this_model\nWHERE faer > 1000;");
        project.edit("trips", BY_DAY, &format!("{BY_DAY}, audits (cheap)"));
        project.fails(&["plan", "dev", "--dry-run"]).says(&["city.trips: the audit `cheap`", "audits/own.sql:3"]);
        project.write("audits/own.sql", "AUDIT (name cheap);\nSELECT * FROM @this_model WHERE fare > 1000;\n\
            AUDIT (name alone, standalone true);\nSELECT * FROM city.board WHERE no_such_function(total);");
        project.fails(&["plan", "--dry-run"]).says(&["the audit `alone` cannot run", "audits/own.sql:4"]);
    }

    fn an_audit_may_use_what_statements_make(project) {
        project.configure("before_all: ['CREATE TABLE IF NOT EXISTS src.banned (id INT)']");
        project.write("audits/own.sql", "AUDIT (name allowed);\nSELECT * FROM @this_model JOIN src.banned USING (id);");
        let query = "SELECT 1 AS id, 2 AS fare;\nALTER TABLE @this_model ADD COLUMN IF NOT EXISTS fares INT DEFAULT 1;";
        project.model("cabs", "kind FULL, audits (allowed, not_null(columns := (fares)))", query);
        project.succeeds(&["plan", "--dry-run"]);
        project.edit("cabs", "(fares)", "(faer)");
        project.fails(&["plan", "--dry-run"]).says(&["did you mean `fare`?"]);
    }
}

#[test]
fn a_child_without_its_parents_lookback() {
    let project = &mut Project::duckdb();
    let by_day = |options: &str| format!("kind INCREMENTAL_BY_TIME_RANGE (time_column day, {options})");
    let reading = |parent: &str| format!("SELECT day FROM city.{parent} WHERE {IN_RANGE}");
    project.with_trips().model("shown", "kind VIEW", "SELECT day FROM city.trips");
    project.model("short", &by_day("lookback 1"), &reading("shown"));
    project.model("sound", &by_day("lookback 3"), &reading("trips"));
    project.model("monthly", &format!("{BY_DAY}, cron '@monthly'"), &reading("trips"));
    let adding = "unique_key day, when_matched (WHEN MATCHED THEN UPDATE SET target.n = target.n + source.n)";
    let counted = format!("SELECT day, 1 AS n FROM city.trips WHERE {IN_RANGE}");
    project.model("adds", &format!("kind INCREMENTAL_BY_UNIQUE_KEY ({adding})"), &counted);
    project.plan(&[]);
    project.edit("trips", BY_DAY, &by_day("lookback 3"));
    let short: &[&str] = &["short.sql:3", "city.trips", "put `lookback 3` in the kind of city.short"];
    warns(project, &[short, &["monthly.sql:3", "put `lookback 1`"], &["adds.sql:3", "the same rows again"]]);
    project.plan(&[]);
    warns(project, &[]);
}

#[test]
fn a_checkout_that_lacks_someone_elses_changes() {
    let project = &mut Project::duckdb();
    project.with_trips().plan(&[]);
    project.edit("fares", "SUM(fare)", "SUM(fare + 1)");
    project.model("extra", "kind VIEW", "SELECT 1 AS n");
    plan_as(project, "ann", &["plan"]);
    project.edit("board", "zone, total", "total, zone");
    project.plan(&[]);
    project.edit("fares", "fare + 1", "fare + 2");
    warns(project, &[]);

    project.edit("fares", "fare + 2", "fare");
    project.edit("board", "total, zone", "zone, total");
    project.remove("extra");
    warns(
        project,
        &[
            &["fares.sql:1", "before ann changed it at 2024-03-04 06:00:00 UTC"],
            &["extra.sql:1", "removes city.extra", "ann"],
        ],
    );
    assert!(!plan_as(project, "bob", &["undo"]).contains("warning"));
}

#[test]
fn names_that_mean_nothing() {
    let project = &mut Project::duckdb();
    project.with_trips().model(
        "after",
        "kind FULL,\n  depends_on (city.tirps, src.trips, city.fares)",
        "SELECT 1 AS n",
    );
    warns(project, &[&["after.sql:4", "city.tirps", "did you mean `city.trips`?"]]);
    project.plan(&["dev"]);
    project.succeeds(&["janitor", "-e", "dve"]).says(&["no environment `dve`", "did you mean `dev`?"]);
    assert!(!project.succeeds(&["janitor", "-e", "dev"]).stderr.contains("no environment"));
}

#[test]
fn macros_that_are_not_replaced_or_that_empty_a_table() {
    let project = &mut Project::duckdb();
    project.with_trips().configure("variables: {zone: north}");
    let trips = |filter: &str| format!("SELECT id, day FROM src.trips\nWHERE {filter}");
    project.model("quoted", BY_DAY, &trips("day::TEXT BETWEEN '@start_ds' AND '@end_ds'"));
    project.model("jinja", BY_DAY, &trips("day::TEXT >= '{{ start_ds }}'"));
    project.model("variable", "kind FULL", &trips("zone::TEXT = '@zone'"));
    project.model("shrinks", "kind FULL", &trips(IN_RANGE));
    project.model("no_kind", "owner ann", &trips("day >= @start_dt"));
    project.model(
        "sound",
        "kind FULL",
        &trips("day <= @end_date AND @'@zone' NOT IN ('@zone.org', 'a@start_ds', '@ann')"),
    );
    project.model("recent", "kind FULL", &trips("day >= @start_date - 30"));
    warns(
        project,
        &[
            &["quoted.sql:7", "`start_ds` is in an ordinary string", "`@start_ds` without quotes"],
            &["jinja.sql:7", "JINJA_QUERY_BEGIN"],
            &["variable.sql:7", "`@zone` without quotes"],
            &["shrinks.sql:7", "a FULL model", "only the rows of its latest run", "(time_column day)"],
            &["no_kind.sql:7", "a VIEW model"],
        ],
    );
}

#[test]
fn a_credential_that_a_model_would_store() {
    let project = &mut Project::duckdb();
    project.write(".env", "HASH_SALT=q7Zr-41xw-Pk9\nSORT_KEY=created_at\nAPI_TOKEN=t0-unused-4471\n");
    project.configure(
        "variables:\n  salt: {{ env_var('HASH_SALT') }}\n  sort: {{ env_var('SORT_KEY') }}\n  token: {{ env_var('API_TOKEN') }}",
    );
    project.model("first", "kind FULL", "SELECT MD5(@salt) AS a, @sort AS b");
    project.model("second", "kind FULL", "SELECT MD5(@salt) AS a");
    warns(project, &[&["first.sql:6", "the variable `salt`", "the value of `HASH_SALT`"]]);
}

#[test]
fn a_name_that_jinja_does_not_know() {
    let project = &mut Project::duckdb();
    project.configure("variables: {zone: north}");
    let jinja = |query: &str| format!("JINJA_QUERY_BEGIN;\n{query}\nJINJA_END");
    project.model("variable", "kind FULL", &jinja("SELECT '{{ zone }}' AS a, '{{ zone }}' AS b"));
    project.model("slip", "kind FULL", &jinja("SELECT '{{- execution_dss }}' AS a"));
    let sound = "{% set n = 1 %}SELECT {{ n }} + {{ 2 }} AS a, {{ true }} AS b, '{{ execution_ds }}' AS c \
        {% if more is defined %}, {{ more }}{% endif %}";
    project.model("sound", "kind FULL", &jinja(sound));
    warns(project, &[&["variable.sql:7", "`var('zone')`"], &["slip.sql:7", "did you mean `execution_ds`?"]]);
}

#[test]
fn a_variable_that_no_macro_of_its_file_can_see() {
    let project = &mut Project::duckdb();
    let own = "{% macro one() %}{% set n = 1 %}{{ n }}{% endmacro %}";
    project.with_trips().write("macros/limits.sql", own);
    project.plan(&["--fail-on-warnings"]);
    project.write("macros/limits.sql", format!("{own}\n{{% set most = 5 %}}"));
    project.plan(&[]).says(&["`most` is set outside any macro", "limits.sql:2"]);
}

#[test]
fn a_misspelt_argument_that_leaves_an_audit_its_default() {
    let project = &mut Project::duckdb();
    project.write(
        "audits/low.sql",
        "AUDIT (name low, defaults (threshold = 9)); SELECT * FROM @this_model WHERE n > @threshold",
    );
    project.model("slip", "audits (low(treshold := 0))", "SELECT 1 AS n");
    project.model("sound", "audits (low(threshold := 5), low)", "SELECT 1 AS n");
    warns(project, &[&["slip.sql:3", "does not use `treshold`", "did you mean `threshold`?"]]);
}
