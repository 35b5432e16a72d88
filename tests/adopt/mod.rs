//! Taking over a deployment of SQLMesh's.

mod deployment;

use deployment::{Deployment, Entry};
use serde_json::json;

use crate::gateways::{there, with_duckdb_side};
use crate::support::{Outcome, Project, TICK};

fn trips(project: &mut Project) -> Deployment {
    project.with_trips();
    Deployment::new("sqlmesh", "full").with_trips()
}

fn adopt(project: &mut Project) -> Outcome {
    project.succeeds(&["adopt", "--auto-apply"])
}

#[track_caller]
fn assert_settled(project: &mut Project) {
    project.succeeds(&["plan", "--detailed-exitcode"]);
}

on_each_engine! {
    fn nothing_is_computed_again_and_the_other_state_is_untouched(project) {
        trips(project).apply(project);
        let before = deployment::dump(project);
        project.plan_fails(&[]).says(&["sqlweir adopt"]);
        project.answer(&["adopt"], "n\n").says(&["sqlmesh__city.city__trips__7", "2024-03-01 to 2024-03-03"]);
        assert!(project.relations("sqlweir").is_empty());

        adopt(project).says(&["3 models", "continues where it stopped"]);
        assert_settled(project);
        project.fails(&["adopt", "--auto-apply"]).says(&["already has a prod"]);
        project.wait_days(1);
        let run = project.run(&[]).tick;
        assert_eq!(project.ticks("city.trips"), [0, run]);
        assert_eq!(project.board("city"), ["60", "40"]);

        let restated = project.plan(&["--restate-model", "city.trips", "--start", "2024-03-02"]).tick;
        assert_eq!(project.ticks("city.trips"), [0, restated]);
        assert_eq!(deployment::dump(project), before);
    }

    fn removed_and_dev_intervals_are_still_to_compute(project) {
        let mut deployment = trips(project);
        deployment.log("trips", Entry::Removed, 2..3);
        deployment.log("trips", Entry::AddedInDev, 1..9);
        deployment.apply(project);
        adopt(project);
        project.wait_days(1);
        let run = project.run(&[]).tick;
        assert_eq!(project.rows(&format!("SELECT id FROM city.trips WHERE tick = {run} ORDER BY 1")), ["2", "4"]);
    }

    fn an_edited_file_is_an_ordinary_change(project) {
        trips(project).apply(project);
        project.edit("trips", "fare, day", "fare, day, 1 AS one");
        adopt(project).says(&["differs: query"]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT * FROM city.trips WHERE id = 4"), ["4|0|40|2024-03-04|2"]);

        let plan = project.plan(&[]).tick;
        assert_eq!((project.ticks("city.trips"), project.ticks("city.fares")), (vec![plan], vec![2]));
        project.edit("trips", "zone, fare", "zone, 2 * fare AS fare");
        project.plan(&[]);
        assert_eq!(project.board("city"), ["120", "80"]);

        project.succeeds(&["janitor"]);
        assert_eq!(project.relations("sqlmesh__city").len(), 3);
        project.wait_days(8);
        project.succeeds(&["janitor"]);
        assert!(project.relations("sqlmesh__city").is_empty());
        assert_eq!(project.board("city"), ["120", "80"]);
    }

    fn a_forward_only_edit_keeps_the_history(project) {
        trips(project).apply(project);
        project.edit("trips", "fare, day", "fare, day, 1 AS one");
        project.edit("trips", "time_column day", "time_column day, forward_only true");
        adopt(project);
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT id, one FROM city.trips WHERE id > 2 ORDER BY 1"), ["3|", "4|1"]);
        assert_eq!(project.board("city"), ["60", "40"]);
    }

    fn models_on_one_side_are_added_and_removed(project) {
        trips(project).apply(project);
        project.remove("board");
        project.model("count", "kind FULL", "SELECT COUNT(*) AS n FROM city.trips");
        adopt(project).says(&["the next plan removes it", "the next plan adds it"]);
        project.plan(&[]);
        assert_eq!(project.relations("city"), ["count", "fares", "trips"]);
        assert_eq!((project.ticks("city.trips"), project.rows("SELECT n FROM city.count")), (vec![0], vec!["3".into()]));
    }

    fn every_part_that_decides_data_is_compared(project) {
        let mut deployment = trips(project);
        let query = format!("JINJA_QUERY_BEGIN;\nSELECT 1 AS id, {{{{ twice(var('n')) }}}} AS n, {TICK}\nJINJA_END");
        let node = json!({
            "kind": {
                "name": "INCREMENTAL_BY_UNIQUE_KEY", "unique_key": ["\"id\""], "batch_concurrency": 1,
                "merge_filter": "NOT \"__MERGE_TARGET__\".\"n\" IS NULL",
            },
            "query": {"sql": query},
            "stamp": "first",
            "columns": {"id": "INT", "n": "INT", "tick": "INT"},
            "audits": [["not_null", {"columns": "(id)"}]],
            "pre_statements": [{"sql": "UPDATE src.trips SET fare = 0 WHERE id = 20"}],
            "python_env": {"__sqlmesh__vars__": {"payload": "{'n': 2}"}},
            "jinja_macros": {"root_macros": {"twice": {"definition": "{% macro twice(x) %}2 * {{ x }}{% endmacro %}"}}},
        });
        deployment.model("keyed", node, "SELECT 1 AS id, 4 AS n, 0 AS tick");
        deployment.apply(project);
        let reset = |project: &Project| {
            project.configure("variables: {n: 2, unused: 1}");
            project.write("macros/m.sql", "{% macro twice(x) %}2 * {{ x }}{% endmacro %}");
            let properties = "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id, merge_filter target.n is not null), \
                              stamp first, columns (id int4, n integer, tick int), audits (not_null(columns := (id)))";
            project.model("keyed", properties, &format!("update src.trips set fare = 0 where id = 20;\n{query};"));
        };
        for (old, new, said) in [
            ("1 AS id", "2 AS id", "differs: query"),
            ("unique_key id", "unique_key n", "differs: kind"),
            ("is not null", "is null", "differs: kind"),
            ("stamp first", "stamp second", "differs: stamp"),
            ("n integer", "n bigint", "differs: columns"),
            ("fare = 0", "fare = 1", "differs: pre-statements"),
            ("(id)))", "(n)))", "metadata differs: audits"),
        ] {
            reset(project);
            project.edit("keyed", old, new);
            project.answer(&["adopt"], "n\n").says(&[said]);
        }
        reset(project);
        project.write("macros/m.sql", "{% macro twice(x) %}3 * {{ x }}{% endmacro %}");
        project.answer(&["adopt"], "n\n").says(&["differs: variables or macros"]);
        reset(project);
        project.answer(&["adopt"], "y\n").says(&["continues where it stopped"]);
        assert_settled(project);

        project.execute(&["DROP SCHEMA sqlweir CASCADE"]);
        project.configure("variables: {n: 5}");
        adopt(project).says(&["differs: variables or macros"]);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT n FROM city.keyed"), ["10"]);
    }

    fn a_seed_is_compared_with_its_table(project) {
        let mut deployment = trips(project);
        let rows = "SELECT CAST(id AS BIGINT) AS id, CAST(rate AS DOUBLE PRECISION) AS rate, CAST(name AS TEXT) AS name \
                    FROM (VALUES (2, 2, NULL), (1, 1.5, 'north')) AS v(id, rate, name)";
        deployment.model("zones", json!({"kind": {"name": "SEED", "path": "../zones.csv"}, "source_type": "seed"}), rows);
        deployment.apply(project);
        project.model("zones", "kind SEED (path '../zones.csv')", "");
        project.write("zones.csv", "id,rate,name\r\n1,1.50,north\r\n2,2.0,\r\n");
        adopt(project).says(&["continues where it stopped"]);
        assert_settled(project);

        project.execute(&["DROP SCHEMA sqlweir CASCADE"]);
        for rows in ["1,1.5,north\n", "1,1.5,North\n2,2,\n", "1.2,1.5,north\n2,2,\n", "1,2,north\n2,2,\n"] {
            project.write("zones.csv", format!("id,rate,name\n{rows}"));
            project.answer(&["adopt"], "n\n").says(&["differs: rows"]);
        }
        adopt(project);
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id FROM city.zones WHERE rate = 2 ORDER BY 1"), ["1", "2"]);
    }

    fn what_cannot_be_run_counts_as_edited(project) {
        let mut deployment = trips(project);
        let kind = json!({"name": "INCREMENTAL_UNMANAGED"});
        deployment.model("log", json!({"kind": kind, "source_type": "python"}), "SELECT 0 AS tick");
        let node = json!({"kind": {"name": "VIEW"}, "query": {"sql": "SELECT @one() AS n"}, "python_env": {"one": {}}});
        deployment.model("one", node, "SELECT 1 AS n");
        deployment.apply(project);
        project.model("log", "kind INCREMENTAL_UNMANAGED", &format!("SELECT {TICK}"));
        project.model("one", "kind VIEW", "SELECT 11 AS n");
        adopt(project).says(&["it was deployed as a Python model", "the Python of `one` is not"]);
        project.fails(&["run"]).says(&["adopted in a form that sqlweir cannot run", "hint: plan first"]);
        project.plan(&[]);
        project.wait_days(1);
        let run = project.run(&[]).tick;
        assert_eq!((project.ticks("city.log"), project.rows("SELECT n FROM city.one")), (vec![0, run], vec!["11".into()]));
    }

    fn plain_tables_and_a_state_elsewhere_are_adopted(project) {
        project.with_trips().configure("virtual_environment_mode: dev_only");
        Deployment::new("elsewhere", "dev_only").with_trips().apply(project);
        project.fails(&["adopt"]).says(&["no SQLMesh state", "--state-schema"]);
        project.succeeds(&["adopt", "--auto-apply", "--state-schema", "elsewhere"]);
        assert_settled(project);
        project.edit("fares", "SUM(fare)", "SUM(2 * fare)");
        project.plan(&[]);
        assert_eq!((project.ticks("city.trips"), project.board("city")), (vec![0], vec!["40".into(), "80".into()]));
    }

    fn an_earlier_dev_environment_keeps_its_own_tables(project) {
        trips(project).apply(project);
        let dev = project.plan(&["dev"]).tick;
        adopt(project);
        assert_settled(project);
        project.succeeds(&["janitor", "--ignore-ttl"]);
        assert_eq!((project.ticks("city.trips"), project.ticks("city__dev.trips")), (vec![0], vec![dev]));
        project.plan(&["dev"]);
        assert_eq!(project.ticks("city__dev.trips"), [0]);
    }

    fn a_view_that_outlived_its_parent_is_pointed_at_the_current_table(project) {
        trips(project).apply(project);
        let earlier = r#""previous_versions":[{"version":"7","fingerprint":
            {"data_hash":"1","metadata_hash":"2","parent_data_hash":"9","parent_metadata_hash":"0"}}],"node""#;
        project.execute(&[
            &format!("UPDATE sqlmesh._snapshots SET snapshot = REPLACE(snapshot, '\"node\"', '{earlier}')"),
            "CREATE TABLE sqlmesh__city.city__fares__6 AS SELECT * FROM city.fares LIMIT 0",
            "CREATE OR REPLACE VIEW sqlmesh__city.city__board__7 AS SELECT zone, total FROM sqlmesh__city.city__fares__6",
        ]);
        project.wait_days(1);
        adopt(project);
        assert_eq!((project.ticks("city.fares"), project.board("city")), (vec![0], vec!["20".into(), "40".into()]));
        assert_settled(project);
    }

    fn a_model_stays_on_its_own_gateway(project) {
        let mut deployment = trips(project);
        deployment.gateway_managed = true;
        let query = "SELECT CAST(@place AS TEXT) AS place, 1 AS tick";
        let node = json!({
            "kind": {"name": "INCREMENTAL_UNMANAGED"}, "gateway": "Side", "query": {"sql": query}, "start": "2024-03-02",
            "python_env": {"__sqlmesh__vars__": {"payload": "{'place': 'there'}"}},
        });
        let far = deployment.record("far", node, "SELECT 'there' AS place, 0 AS tick");
        deployment.apply(project);
        project.model("far", "kind INCREMENTAL_UNMANAGED, gateway side", query);
        with_duckdb_side(project, "");
        there(project, &format!("CREATE SCHEMA city; CREATE SCHEMA sqlmesh__city; {}", far.join(";")));
        project.fails(&["adopt", "--auto-apply"]).says(&["another `gateway_managed_virtual_layer`"]);

        with_duckdb_side(project, "gateway_managed_virtual_layer: true");
        adopt(project).says(&["side.sqlmesh__city.city__far__7", "continues where it stopped"]);
        assert_settled(project);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(there(project, "FROM city.far ORDER BY tick"), ["there|0", "there|1"]);
        project.edit("far", "@place", "@place || '!'");
        project.plan(&["--forward-only"]);
        assert_eq!(there(project, "SELECT COUNT(*) FROM city.far"), ["2"]);
    }

    fn a_macro_that_only_an_embedded_models_statement_calls_is_no_difference(project) {
        let mut deployment = trips(project);
        let node = json!({
            "kind": {"name": "EMBEDDED"}, "query": {"sql": "SELECT 1 AS n"}, "post_statements": [{"sql": "@grant()"}],
            "python_env": {"grant": {"payload": "def grant(evaluator):\n    return ROLE"}, "ROLE": {"payload": "1"}},
        });
        deployment.record("inner", node, "");
        deployment.apply(project);
        project.model("inner", "kind EMBEDDED", "SELECT 1 AS n");
        adopt(project).says(&["continues where it stopped"]);
        assert_settled(project);
    }

    fn several_projects_are_adopted_together_and_then_plan_alone(project) {
        crate::projects::split(project);
        Deployment::new("sqlmesh", "full").with_trips().apply(project);
        let owner = "CASE WHEN name LIKE '%trips%' THEN 'rides' ELSE 'money' END";
        let owned = format!(r#"REPLACE(snapshot, '"node":{{', '"node":{{"project":"' || {owner} || '",')"#);
        project.execute(&[&format!("UPDATE sqlmesh._snapshots SET snapshot = {owned}")]);
        project.fails(&["adopt", "-p", "rides"]).says(&["the project `money`", "name every project"]);
        project.succeeds(&["adopt", "--auto-apply", "-p", "rides", "-p", "money"]).says(&["continues where it stopped"]);
        project.plan(&["-p", "money"]).says(&["No changes"]);
        project.replace("rides/models/trips.sql", "zone, fare,", "zone, 2 * fare AS fare,");
        project.plan(&["-p", "rides"]);
        assert_eq!(project.board("city"), ["40", "80"]);
    }

    fn a_missing_table_is_built(project) {
        trips(project).apply(project);
        project.execute(&["DROP VIEW city.board", "DROP VIEW sqlmesh__city.city__board__7"]);
        adopt(project).says(&["is not in the warehouse"]);
        project.plan(&[]);
        assert_eq!((project.ticks("city.fares"), project.board("city")), (vec![0], vec!["20".into(), "40".into()]));
    }

    fn a_state_that_is_unknown_or_unfinished_is_refused(project) {
        trips(project).apply(project);
        project.configure("virtual_environment_mode: dev_only");
        project.fails(&["adopt", "--auto-apply"]).says(&["virtual_environment_mode"]);
        project.configure("");
        for (damage, said) in [
            ("UPDATE sqlmesh._snapshots SET snapshot = '{'", "cannot read the snapshot of"),
            ("DELETE FROM sqlmesh._snapshots", "it is missing"),
            ("UPDATE sqlmesh._environments SET finalized_ts = NULL", "has not finished"),
            ("UPDATE sqlmesh._environments SET name = 'dev'", "has not deployed prod"),
            ("UPDATE sqlmesh._versions SET sqlmesh_version = '0.237.0'", "knows only 0.236"),
        ] {
            project.execute(&[damage]);
            project.fails(&["adopt", "--auto-apply"]).says(&[said]);
        }
        assert!(project.relations("sqlweir").is_empty());
    }
}

#[test]
#[ignore = "needs Python: run `cargo xtask test`"]
fn python_is_adopted_with_the_imports_and_variables_that_it_was_deployed_with() {
    const FUNCTION: &str =
        "def execute(context):\n    return context.fetchdf(f\"SELECT {pick([1, 2, 9]) + context.var('n')} AS n\")";
    const MACRO: &str = "def zone(evaluator):\n    return f\"'{evaluator.blueprint_var('zone')}'\"";
    let project = &mut Project::duckdb();
    project.variables.push(("SQLWEIR_PYTHON", crate::python::interpreter()));
    let mut deployment = trips(project);
    let python_env = json!({
        "execute": {"payload": FUNCTION},
        "pick": {"kind": "import", "payload": "from statistics import mean"},
        "__sqlmesh__vars__": {"kind": "value", "payload": "{'n': 3}"},
    });
    let node = json!({
        "kind": {"name": "FULL"}, "source_type": "python", "dialect": "postgres", "columns": {"n": "INT"},
        "python_env": python_env,
    });
    deployment.model("frame", node, "SELECT 7 AS n");
    let python_env = json!({
        "zone": {"payload": MACRO},
        "__sqlmesh__blueprint__vars__": {"kind": "value", "payload": "{'zone': SqlValue(sql='north')}"},
    });
    let node = json!({"kind": {"name": "FULL"}, "query": {"sql": "SELECT @zone() AS zone"}, "python_env": python_env});
    deployment.model("zoned", node, "SELECT 'north' AS zone");
    deployment.apply(project);
    let header = "from statistics import mean as pick\nfrom sqlmesh import model\n@model('city.frame', dialect='postgres', columns={'n': 'int'})";
    project.write("models/frame.py", format!("{header}\n{FUNCTION}"));
    project.write("macros/zone.py", format!("from sqlmesh import macro\n@macro()\n{MACRO}"));
    project.model("zoned", "kind FULL, blueprints ((zone := north))", "SELECT @zone() AS zone");

    project.variables.push(("SQLMESH__VARIABLES__N", "4".into()));
    project.answer(&["adopt"], "n\n").says(&["differs: variables or macros"]);
    project.variables.pop();
    project.configure("variables: {n: 3}");
    project.replace("models/frame.py", "import mean", "import median");
    project.answer(&["adopt"], "n\n").says(&["the Python of `pick` is not"]);
    project.replace("models/frame.py", "import median", "import mean");
    adopt(project);
    assert_settled(project);
    project.wait_days(1);
    project.run(&[]);
    assert_eq!(project.rows("SELECT zone || n FROM city.zoned, city.frame"), ["north7"]);
}
