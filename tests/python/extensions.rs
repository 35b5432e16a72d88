//! Signals, lint rules and custom materializations.

use super::write;
use crate::support::{BY_DAY, IN_RANGE, Project};

fn landed_until(project: &Project, day: u32) {
    project.execute(&["DROP TABLE IF EXISTS src.landed", &format!("CREATE TABLE src.landed AS SELECT {day} AS day")]);
}

with_python! {
    both fn a_signal_holds_back_a_model_and_its_children_but_not_history(project) {
        write(project, "signals/__init__.py", r#"
            @signal()
            def landed(batch, context, margin: int):
                (day,) = context.engine_adapter.fetchone("SELECT day FROM src.landed")
                return [(start, end) for start, end in batch if start.day + margin <= day]
        "#);
        project.edit("trips", "day)", "day), signals (landed(margin := 1))");
        project.model("copy", BY_DAY, &format!("SELECT id, day FROM city.trips WHERE {IN_RANGE}"));
        let copied = |project: &Project| project.rows("SELECT id FROM city.copy ORDER BY 1");
        landed_until(project, 3);
        project.plan(&[]).says(&["city.trips waits for the signal `landed` (2024-03-03)", "city.copy waits for city.trips"]);
        assert_eq!(copied(project), ["1", "2"]);
        assert!(!project.succeeds(&["check_intervals"]).stdout.contains("city.trips"));
        project.succeeds(&["check_intervals", "--no-signals"]).says(&["city.trips"]);
        landed_until(project, 4);
        project.run(&[]);
        assert_eq!((copied(project).len(), project.board("city")), (3, vec!["20".into(), "40".into()]));

        landed_until(project, 0);
        project.edit("trips", "SELECT id,", "SELECT id + 1 AS id,");
        project.plan(&[]);
        assert_eq!(copied(project), ["2", "3", "4"]);
    }

    duckdb fn a_signal_that_gives_no_answer_stops_the_command(project) {
        write(project, "signals/ready.py", "@signal()\ndef ready(batch):\n    pass");
        project.edit("fares", "kind FULL", "kind FULL, signals (raedy())");
        project.plan_fails(&[]).says(&["fares.sql:3", "did you mean `ready`?"]);
        project.edit("fares", "raedy", "ready");
        project.plan_fails(&[]).says(&["city.fares: the signal `ready`", "return True, False"]);
        project.replace("signals/ready.py", "pass", "return False");
        project.plan(&[]).says(&["city.fares waits for the signal"]);
        assert!(project.board("city").is_empty());
    }

    duckdb fn a_rule_sees_each_model_and_the_project(project) {
        write(project, "linter/rules.py", r#"
            from sqlmesh.core.linter.rule import Rule
            from sqlmesh.core.model import SqlModel

            class NoSumsOverRanges(Rule):
                def check_model(self, model):
                    parents = [self.context.models.get(name) for name in model.depends_on]
                    reads_ranges = any(parent and parent.kind.is_incremental_by_time_range for parent in parents)
                    if reads_ranges and isinstance(model, SqlModel) and model.query.find(exp.Sum):
                        return self.violation(f"{model.name} sums all of history")
        "#);
        project.configure("linter: {enabled: true, warn_rules: [nosumsoverranges]}");
        project.succeeds(&["lint"]).says(&["nosumsoverranges: city.fares sums all of history", "models/fares.sql:1"]);
        project.configure("linter: {enabled: true, rules: [nosumsoverranges]}");
        project.plan_fails(&[]);
        project.edit("fares", "kind FULL", "kind FULL, ignored_rules (nosumsoverranges)");
        project.plan(&[]);
    }

    both fn a_materialization_writes_within_the_batchs_transaction(project) {
        write(project, "materializations/latest.py", r#"
            from sqlmesh import CustomMaterialization

            class Latest(CustomMaterialization):
                NAME = "latest"

                def insert(self, table_name, query_or_df, model, is_first_insert, **kwargs):
                    if is_first_insert:
                        self.adapter.replace_query(table_name, query_or_df, model.columns_to_types)
                    else:
                        key = exp.column(model.custom_materialization_properties["key"])
                        self.adapter.merge(table_name, query_or_df, unique_key=[key])
        "#);
        let kind = "kind CUSTOM (materialization 'latest', materialization_properties ('key' = 'zone'), batch_size 1)";
        let audits = "audits (accepted_range(column := fare, max_v := 45))";
        project.model("latest", &format!("{kind}, {audits}"), &format!("SELECT zone, fare FROM city.trips WHERE {IN_RANGE}"));
        let latest = |project: &Project| project.rows("SELECT fare FROM city.latest ORDER BY zone");
        project.plan(&[]);
        assert_eq!(latest(project), ["20", "30"]);
        project.wait_days(2);
        project.fails(&["run"]).says(&["accepted_range"]);
        assert_eq!(latest(project), ["40", "30"]);
        project.execute(&["UPDATE src.trips SET fare = id"]);
        project.plan(&["--restate-model", "city.trips"]);
        project.run(&[]);
        assert_eq!(latest(project), ["4", "5"]);
    }

    both fn a_materialization_creates_its_table_and_merges_with_a_filter(project) {
        write(project, "materializations/keyed.py", r#"
            from sqlmesh import CustomKind, CustomMaterialization
            from sqlmesh.core.engine_adapter.base import MERGE_TARGET_ALIAS
            from sqlmesh.core.model.kind import TimeColumn

            class Timed(CustomKind):
                @property
                def time_column(self):
                    return TimeColumn.create(self.materialization_properties["time"], self.dialect)

            class Keyed(CustomMaterialization[Timed]):
                def create(self, table_name, model, is_table_deployable, render_kwargs, **kwargs):
                    self.adapter.execute(f"CREATE TABLE {table_name} (zone INT, fare INT CHECK (fare < 45), day DATE)")

                def delete(self, name, **kwargs):
                    pass

                def insert(self, table_name, query_or_df, model, **kwargs):
                    recent = exp.column("day", MERGE_TARGET_ALIAS) >= model.convert_to_time_column("2024-03-02")
                    self.adapter.merge(table_name, query_or_df, None, [exp.column("zone")], merge_filter=recent)
        "#);
        let kind = "kind CUSTOM (materialization 'keyed', materialization_properties (time = day), batch_size 1)";
        project.model("keyed", kind, &format!("SELECT zone, fare, day FROM city.trips WHERE {IN_RANGE}"));
        project.replace("materializations/keyed.py", "day DATE", "day DATE, more INT");
        project.plan_fails(&[]).says(&["the materialization `keyed`", "`more`"]);
        project.replace("materializations/keyed.py", ", more INT", "");
        project.plan(&[]).says(&["the `delete` of the materialization `keyed` is never called"]);
        project.wait_days(1);
        project.run(&[]);
        assert_eq!(project.rows("SELECT fare FROM city.keyed ORDER BY 1"), ["10", "30", "40"]);
        project.wait_days(1);
        assert!(project.fails(&["run"]).stderr.to_lowercase().contains("check constraint"));
    }

    both fn each_of_a_models_tables_gets_the_index_that_its_code_asks_for(project) {
        write(project, "macros/indexed.py", r#"
            from sqlmesh import macro

            @macro()
            def indexed(evaluator):
                if evaluator.runtime_stage == "creating":
                    evaluator.engine_adapter.create_index(evaluator.this_model, "by_id", ("id",), exists=False)
        "#);
        for id in 1..=2 {
            project.model("keyed", "kind INCREMENTAL_BY_UNIQUE_KEY (unique_key id)", &format!("SELECT {id} AS id;\n@indexed();"));
            project.plan(&[]);
        }
        let indexes = project.rows("SELECT COUNT(*) FROM pg_catalog.pg_indexes WHERE indexname LIKE 'by_id%'");
        assert_eq!(indexes, [if project.warehouse.engine == crate::support::Engine::Postgres { "2" } else { "0" }]);
    }

    duckdb fn a_rule_sees_the_columns_and_statements_that_a_query_has(project) {
        write(project, "linter/rules.py", r#"
            from sqlmesh.core.linter.rule import Fix, Rule

            class Shown(Rule):
                def check_model(self, model):
                    types = " ".join(f"{name}:{kind.sql()}" for name, kind in model.columns_to_types.items())
                    return self.violation(f"{types} {[one.key for one in model.post_statements]}", fixes=[Fix("none")])
        "#);
        project.model("typed", "kind FULL", "SELECT id::INT, fare + 1 AS more FROM city.trips;\nDROP TABLE IF EXISTS src.x");
        project.configure("linter: {enabled: true, warn_rules: [shown]}");
        project.succeeds(&["lint"]).says(&["id:INT more:UNKNOWN ['drop']"]);
    }

    duckdb fn a_package_offers_a_materialization_with_a_kind_of_its_own(project) {
        write(project, "site-packages/whole.py", r#"
            from sqlmesh import CustomKind, CustomMaterialization
            from sqlmesh.utils.pydantic import list_of_fields_validator, model_validator

            class Keyed(CustomKind):
                @model_validator(mode="after")
                def read_key(self):
                    self.key = list_of_fields_validator(self.materialization_properties["key"], {})

            class Whole(CustomMaterialization[Keyed]):
                def insert(self, table_name, query_or_df, model, is_first_insert, render_kwargs, **kwargs):
                    query = query_or_df.where(model.kind.key[1] > 15)
                    self._replace_query_for_model(model, table_name, query, render_kwargs)
        "#);
        project.write("site-packages/whole-1.dist-info/METADATA", "Name: whole\nVersion: 1\n");
        project.write("site-packages/whole-1.dist-info/entry_points.txt", "[sqlmesh.materializations]\nw = whole:Whole\n");
        let kind = "kind CUSTOM (materialization 'whole', materialization_properties (key = (id, fare)))";
        project.model("dear", kind, "SELECT id, fare FROM city.trips");
        project.plan_fails(&[]).says(&["unknown materialization `whole`", "install the package"]);
        project.variables.push(("PYTHONPATH", project.path("site-packages").display().to_string()));
        project.plan(&[]);
        assert_eq!(project.rows("SELECT id FROM city.dear ORDER BY 1"), ["2", "3"]);
    }
}
