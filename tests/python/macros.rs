//! Python macros.

use super::{assert_settled, write};
use crate::support::{BY_DAY, Project, TICK};

with_python! {
    duckdb fn arguments_are_converted_and_results_take_their_place(project) {
        project.configure("variables: {rate: 3}");
        write(project, "macros/all.py", r#"
            import datetime
            import typing as t

            @macro()
            def kinds(evaluator, n: int, text: str, raw: SQL, table: exp.Table, day: datetime.date, *more: float, flag: bool = False):
                return exp.Literal.string(repr([n, text, raw, table.db, day.month, more, flag]))

            @macro("listed")
            def each(evaluator, values: "t.List[t.Union[int, str]]"):
                return [exp.convert(value).as_(f"is_{type(value).__name__}_{index}") for index, value in enumerate(values)]

            @macro()
            def nothing(evaluator):
                return None

            @macro()
            def summed(evaluator, name: str):
                return f"{evaluator.locals[name]} + @rate -- a comment"
        "#);
        let query = "@DEF(own, 4);\nSELECT @kinds(-1, a, 'b', 'x.y', '2024-02-03', 1, 2.5, flag := TRUE) AS kinds, \
                     @listed([1, 'x']), @nothing(), @summed(own) * 2 AS n, LEN(@kinds(1, a, b, c.d, @start_date)) > 0 AS m";
        project.model("all", "kind FULL", query);
        project.plan(&[]);
        assert_eq!(project.rows("FROM city.all"), [r#"[-1, 'a', "'b'", 'x', 2, (1.0, 2.5), True]|1|x|14|true"#]);
    }

    duckdb fn jinja_calls_a_macro_with_values_and_gets_one(project) {
        project.configure("variables: {rate: 3}");
        write(project, "macros/all.py", r#"
            @macro()
            def above(evaluator, numbers, least=0):
                return {f"n{n}": n * evaluator.var("rate") for n in numbers if n > least["n"]}

            @macro()
            def month(evaluator, day):
                return exp.Literal.string(day.strftime("%b"))

            @macro()
            def own(evaluator):
                return 1
        "#);
        project.write("macros/m.sql", "{% macro label(day) %}{{ month(day) }}{% endmacro %}{% macro own() %}7{% endmacro %}");
        let columns = "{% for name, n in above([1, 2, 3], least={'n': 1}).items() %}{{ n }} AS {{ name }}, {% endfor %}";
        let query = format!("JINJA_QUERY_BEGIN;\nSELECT {columns} {{{{ label(execution_date) }}}} AS m, {{{{ own() }}}} AS o\nJINJA_END;");
        project.model("all", "kind FULL", &query);
        project.plan(&[]);
        assert_eq!(project.rows("FROM city.all"), ["6|9|Mar|7"]);
        project.replace("macros/all.py", "return 1", "return 2");
        assert_settled(project);
        project.replace("macros/all.py", "n * eval", "n + eval");
        project.plan(&[]);
        assert_eq!(project.rows("FROM city.all"), ["5|6|Mar|7"]);
        project.edit("all", "{'n': 1}", "{}");
        project.plan_fails(&[]).says(&["`above`, called in Jinja", "KeyError", "macros/all.py:6"]);
    }

    duckdb fn a_macro_fills_templates_evaluates_and_sees_the_environment(project) {
        project.configure("variables: {town: ely}\nafter_all: ['@list_tables()']");
        write(project, "macros/all.py", r#"
            @macro()
            def filled(evaluator, sum):
                own = {"N": evaluator.eval_expression(sum) + 1, "word": exp.Literal.string("a")}
                return exp.Literal.string(evaluator.template("@{town}_@n @word @unknown", own))

            @macro()
            def seen(evaluator):
                return exp.Literal.string(" ".join(sorted(one.model.name for one in evaluator.snapshots.values())))

            @macro()
            def list_tables(evaluator):
                if evaluator.runtime_stage == "after_all":
                    names = sorted(one.model.view_name for one in evaluator.snapshots.values() if not one.is_view)
                    table = evaluator.get_snapshot("city.trips").table_name()
                    return f"CREATE OR REPLACE TABLE src.listed AS SELECT '{' '.join(names)}', COUNT(*) FROM {table}"
        "#);
        project.model("all", "kind FULL", "SELECT DISTINCT @filled(2 * 3) AS a, @seen() AS b FROM city.fares");
        project.plan(&[]);
        assert_eq!(project.rows("FROM city.all"), ["ely_7 a @unknown|city.all city.fares"]);
        assert_eq!(project.rows("FROM src.listed"), ["all fares trips|3"]);
    }

    duckdb fn a_change_rebuilds_its_callers_and_only_the_columns_that_it_reaches(project) {
        write(project, "macros/all.py", r#"
            @macro()
            def gross(evaluator, column):
                return column * 2

            @macro()
            def window(evaluator, column):
                return column.between(evaluator.locals["start_date"], evaluator.locals["end_date"])

            @macro(metadata_only=True)
            def greet(evaluator):
                return "SELECT 1"
        "#);
        project.model("gross", BY_DAY, &format!("SELECT id, @gross(fare) AS fare, day, {TICK} FROM src.trips WHERE @window(day);\n@greet()"));
        project.model("ids", "kind FULL", &format!("SELECT id, {TICK} FROM city.gross"));
        project.model("sums", "kind FULL", &format!("SELECT SUM(fare) AS fare, {TICK} FROM city.gross"));
        let first = project.plan(&[]).tick;
        project.replace("macros/all.py", "SELECT 1", "SELECT 2");
        project.plan(&[]);
        assert_eq!(project.ticks("city.gross"), [first]);
        project.edit("gross", ";\n@greet()", "");
        project.plan(&[]);
        project.replace("macros/all.py", "* 2", "* 3");
        let last = project.plan(&[]).says(&["-    return column * 2"]).tick;
        assert_eq!(["trips", "ids", "sums"].map(|name| project.ticks(&format!("city.{name}"))), [[first], [first], [last]]);
        assert_eq!(project.rows("SELECT fare FROM city.sums"), ["180"]);
    }

    both fn a_macro_acts_once_at_each_stage_that_really_comes(project) {
        project.execute(&["CREATE TABLE src.notes (stage TEXT, n INT)"]);
        write(project, "macros/notes.py", r#"
            @macro()
            def note(evaluator):
                if evaluator.runtime_stage != "loading":
                    count = f"(SELECT COUNT(*) FROM {evaluator.this_model})"
                    evaluator.engine_adapter.execute(f"INSERT INTO src.notes VALUES ('{evaluator.runtime_stage}', {count})")

            @macro()
            def per_zone(evaluator):
                trips = evaluator.resolve_table("city.trips")
                if evaluator.runtime_stage == "loading":
                    return "NULL AS unknown"
                zones = evaluator.engine_adapter.fetchall(f"SELECT DISTINCT zone FROM {trips} ORDER BY 1")
                return [f"SUM(CASE WHEN zone = {zone} THEN fare END) AS zone_{zone}" for (zone,) in zones]
        "#);
        project.model("wide", "kind FULL", "SELECT @per_zone() FROM city.trips;\n@note()");
        project.succeeds(&["plan", "--dry-run", "--explain"]);
        assert!(project.rows("SELECT * FROM src.notes").is_empty());
        project.plan(&[]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT zone_0, zone_1 FROM city.wide"), ["60|40"]);
        assert_eq!(project.rows("SELECT * FROM src.notes ORDER BY 1"), ["creating|1", "evaluating|1"]);
    }

    duckdb fn macros_work_in_audits_properties_and_hooks(project) {
        project.configure("after_all: ['CREATE OR REPLACE TABLE src.last AS SELECT @where_to() AS name']");
        write(project, "macros/all.py", r#"
            @macro()
            def where_to(evaluator):
                return f"'{evaluator.this_env} {len(evaluator.views)}'"

            @macro()
            def towns(evaluator):
                return "((town := ely), (town := rye))"

            @macro()
            def most(evaluator):
                return 50

            @macro()
            def typed(evaluator, table):
                return [name for name, kind in evaluator.columns_to_types(table).items() if not kind.is_type("date")]
        "#);
        let audits = "audits (accepted_range(column := fare, max_v := @most()))";
        project.write("models/towns.sql", format!("MODEL (name @town.fares, kind FULL, blueprints @towns(), {audits});\nSELECT @typed(city.trips) FROM city.trips"));
        project.plan(&[]);
        assert_eq!(project.rows("FROM src.last"), ["prod 5"]);
        assert_eq!(project.rows("FROM rye.fares WHERE id = 1"), ["1|1|10|1"]);
        project.wait_days(3);
        project.fails(&["run"]).says(&["accepted_range"]);
    }
}

#[cfg(unix)]
with_python! {
    duckdb fn a_result_is_cached_until_something_that_it_read_changes(project) {
        let starts = crate::python::count_starts(project);
        crate::python::models::tips(project);
        project.write("rate.txt", "5");
        project.variables.push(("SURCHARGE", "1".into()));
        write(project, "macros/rates.py", r#"
            import functools, os, pathlib

            @functools.cache
            def base():
                return int(pathlib.Path("rate.txt").read_text())

            @macro()
            def rate(evaluator, times: int):
                return base() * times + int(os.getenv("SURCHARGE")) + 100 * os.path.exists("holiday")
        "#);
        project.model("one", "kind FULL", "SELECT @rate(1) AS n, @rate(2) AS m");
        project.plan(&[]);
        let before = starts();
        assert_settled(project);
        project.run(&[]);
        project.succeeds(&["render", "city.one"]).says(&["6 AS n, 11 AS m"]);
        assert_eq!(starts(), before);
        project.write("rate.txt", "7");
        project.succeeds(&["render", "city.one"]).says(&["8 AS n, 15 AS m"]);
        project.variables.push(("SURCHARGE", "2".into()));
        project.succeeds(&["render", "city.one"]).says(&["9 AS n, 16 AS m"]);
        project.write("holiday", "");
        project.succeeds(&["render", "city.one"]).says(&["109 AS n, 116 AS m"]);
        project.write(".cache/sqlweir/python.json", "{broken");
        project.succeeds(&["render", "city.one"]).says(&["109 AS n"]);
        project.succeeds(&["clean"]);
        assert!(!project.path(".cache/sqlweir/python.json").exists());
    }

    duckdb fn the_clock_randomness_and_secrets_are_never_cached(project) {
        project.variables.push(("FEED_TOKEN", "made-up-token".into()));
        write(project, "macros/loose.py", r#"
            import datetime, os, uuid

            @macro()
            def clock(evaluator):
                return f"'{datetime.datetime.now()}'"

            @macro()
            def chance(evaluator):
                return f"'{uuid.uuid4()}'"

            @macro()
            def backwards(evaluator):
                return f"'{os.environ['FEED_TOKEN'][::-1]}'"
        "#);
        for name in ["clock", "chance", "backwards"] {
            project.model(name, "kind FULL", &format!("SELECT @{name}() AS value"));
        }
        for name in ["city.clock", "city.chance"] {
            assert_ne!(project.succeeds(&["render", name]).stdout, project.succeeds(&["render", name]).stdout);
        }
        let cache = std::fs::read_to_string(project.path(".cache/sqlweir/python.json")).unwrap();
        assert!(!cache.contains("made-up") && !cache.contains("pu-edam"));
    }

    duckdb fn a_query_made_of_a_parents_columns_can_be_read_before_they_are_known(project) {
        write(project, "macros/listed.py", r#"
            @macro()
            def listed(evaluator, table: exp.Table):
                return list(evaluator.columns_to_types(table))
        "#);
        project.configure("before_all: ['CREATE OR REPLACE VIEW src.one AS SELECT 1 AS one']");
        project.model("listed", "kind EMBEDDED", "SELECT @listed(city.trips) FROM city.trips");
        project.model("ids", "kind FULL", "SELECT id + one AS id FROM city.listed, src.one");
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id FROM city.ids ORDER BY 1"), ["2", "3", "4"]);
    }
}
