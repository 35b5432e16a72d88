//! What a sound project loads as.

use serde_json::json;

use super::*;
use crate::adapter::{Column, IdentifierCase, TimeFormat};
use crate::base::time::Unit;
use crate::model::{GrantLayer, Kind, OnChange, Policy};

fn pairs(pairs: &[(String, String)]) -> String {
    pairs.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

fn with(properties: &str) -> Arc<Model> {
    model(&format!("MODEL (name s.m, {properties}); SELECT 1 AS id, 2 AS ds"))
}

#[test]
fn reads_the_general_properties() {
    let model = model(
        "-- Not this.\nMODEL (name DB.Shop.Orders, kind FULL, cron '0 */6 * * *', cron_tz 'Europe/Paris',
           start '2024-01-01', end '2024-01-01', owner Jo, description 'It''s @here', tags (A, 'b c'), stamp 2,
           grain (id, day), grains (code, (a, b)), references (shop_id, guest AS account), depends_on [raw.a, 'raw.b'],
           columns (ID int NOT NULL, \"Price\" DECIMAL(10, 2)), column_descriptions (ID = 'The key'), allow_partials TRUE,
           partitioned_by DATE_TRUNC('day', ts), clustered_by (a, 'b'), table_format iceberg, optimize_query false,
           physical_properties (B = [1, 2], 'a' = 'x'), grants ('select' = ['bi', 'ops']), grants_target_layer all,
           ignored_rules [\"NoSelectStar\"],);
         SELECT id -- Not this either.\nFROM db.raw.c",
    );
    assert_eq!((model.name.to_string(), shown(&model.reads)), ("shop.orders".into(), "raw.a raw.b raw.c".into()));
    assert_eq!((model.schedule.unit, model.schedule.cron_tz.as_deref()), (Unit::Hour, Some("Europe/Paris")));
    assert_eq!(model.columns, [Column::new("id", "int"), Column::new("Price", "DECIMAL(10, 2)")]);
    assert_eq!(
        json!(model.about),
        json!({
            "owner": "Jo", "description": "It's @here", "column_descriptions": [["id", "The key"]], "tags": ["A", "b c"],
            "grains": [["id", "day"], ["code"], ["a", "b"]], "references": ["shop_id", "guest AS account"],
            "project": null, "ignored_rules": ["noselectstar"],
        })
    );
    assert_eq!(model.storage.partitioned_by, ["DATE_TRUNC('day', ts)"]);
    assert_eq!(model.storage.clustered_by, ["a", "\"b\""]);
    assert_eq!(pairs(&model.storage.properties), "a='x' b=[1, 2] table_format='iceberg'");
    assert_eq!((model.grants.privileges["select"].len(), model.grants.layer), (2, GrantLayer::All));
}

#[test]
fn each_kind_has_its_own_defaults() {
    let policy = |forward_only, disable_restatement, on_destructive_change| Policy {
        forward_only,
        disable_restatement,
        on_destructive_change,
        on_additive_change: OnChange::Allow,
    };
    for (kind, expected) in [
        ("FULL", policy(false, false, OnChange::Allow)),
        ("INCREMENTAL_BY_TIME_RANGE (time_column ds)", policy(false, false, OnChange::Error)),
        (
            "incremental_by_unique_key (unique_key id, on_destructive_change 'warn')",
            policy(false, false, OnChange::Warn),
        ),
        ("INCREMENTAL_BY_PARTITION, partitioned_by id", policy(true, false, OnChange::Error)),
        ("INCREMENTAL_UNMANAGED", policy(true, true, OnChange::Error)),
        ("SCD_TYPE_2 (unique_key id)", policy(true, true, OnChange::Error)),
        ("SCD_TYPE_2_BY_COLUMN (unique_key id, columns *, forward_only false)", policy(false, true, OnChange::Error)),
    ] {
        assert_eq!(with(&format!("kind {kind}")).policy, expected, "{kind}");
    }
    assert_eq!(with("owner jo").kind, Kind::View(Default::default()));
}

#[test]
fn reads_the_options_of_kinds() {
    let kind = |text| json!(with(text).kind);
    assert_eq!(kind("kind VIEW (recreate_view_on_evaluation false)")["view"]["recreate_view_on_evaluation"], false);
    assert_eq!(
        kind(
            "kind SCD_TYPE_2_BY_COLUMN (unique_key [id], columns [a, LOWER(b)], valid_to_name Until, time_data_type DATE)"
        ),
        json!({"scd2": {
            "key": ["id"], "valid_from": "valid_from", "valid_to": "until", "time_type": "DATE", "invalidate_hard_deletes": false,
            "change": {"by_column": {"columns": ["a", "LOWER(b)"], "execution_time_as_valid_from": false, "updated_at": null}},
        }})
    );
    let clause = "WHEN MATCHED THEN UPDATE SET target.a = source.a, target.b = 1";
    for written in [clause.to_owned(), format!("({clause})")] {
        let options = format!("when_matched {written}, merge_filter target.ds > @start_ds, unique_key COALESCE(id, 0)");
        let Kind::UniqueKey(merge) = with(&format!("kind INCREMENTAL_BY_UNIQUE_KEY ({options})")).kind.clone() else {
            panic!()
        };
        assert_eq!((merge.key, merge.when_matched.unwrap().text), (vec!["COALESCE(id, 0)".into()], clause.into()));
        assert_eq!(merge.merge_filter.unwrap().text, "target.ds > @start_ds");
    }
    let model = with("kind INCREMENTAL_BY_TIME_RANGE (time_column (DS, '%Y%m%d'), lookback 2, batch_size 5)");
    assert_eq!(json!(model.kind), json!({"time_range": {"name": "ds", "format": "%Y%m%d"}}));
    assert_eq!((model.schedule.lookback, model.schedule.batch_size), (2, Some(5)));
    assert_eq!(model.storage.time_column.as_deref(), Some("ds"));
}

#[test]
fn names_and_formats_follow_the_dialect() {
    let text =
        "MODEL (name s.\"m\", kind INCREMENTAL_BY_TIME_RANGE (time_column (ds, 'yyyy-MM-DD\"T\"HH24:MI'))); SELECT ds";
    let mut folder = Folder::new(&[("models/m.sql", text)]);
    folder.dialect.identifier_case = IdentifierCase::Upper;
    folder.dialect.time_format = TimeFormat::ToChar;
    let model = folder.models().remove(0);
    assert_eq!(model.name.to_string(), "S.m");
    assert_eq!(json!(model.kind), json!({"time_range": {"name": "DS", "format": "%Y-%m-%dT%H:%M"}}));
}

#[test]
fn defaults_fill_in_and_merge() {
    let models = Folder::new(&[
        ("models/shop/a.sql", "MODEL (); SELECT 1 AS id"),
        (
            "models/shop/b.sql",
            "MODEL (kind INCREMENTAL_UNMANAGED, owner bo, physical_properties (keep = None, own = 1),
             audits unique_values(columns := id)); SET b = 1; SELECT 1 AS id",
        ),
        ("models/off.sql", "MODEL (enabled @IF(@gateway = 'local', false, true)); SELECT 1"),
        ("models/drafts/x.sql", "not SQL at all"),
    ])
    .configured(
        "model_naming: {infer_names: true}\nignore_patterns: ['models/drafts/*']\nmodel_defaults:
  {kind: {name: VIEW, materialized: true}, cron: '@hourly', start: 2024-01-01, owner: al@example.com,
   on_destructive_change: warn, audits: ['not_null(columns := (id))'], pre_statements: ['SET a = 1;'],
   physical_properties: {keep: 7, type: \"@IF(@model_kind_name != 'VIEW', 'TRANSIENT', NULL)\"}}",
    )
    .models();
    let [a, b] = models.as_slice() else { panic!("{models:?}") };
    assert_eq!(shown([&a.name, &b.name]), "shop.a shop.b");
    assert!(matches!(&a.kind, Kind::View(view) if view.materialized));
    assert_eq!((a.schedule.unit, a.schedule.start.as_deref()), (Unit::Hour, Some("2024-01-01")));
    assert_eq!((a.about.owner.as_deref(), b.about.owner.as_deref()), (Some("al@example.com"), Some("bo")));
    assert_eq!((a.policy.on_destructive_change, b.policy.on_destructive_change), (OnChange::Allow, OnChange::Warn));
    assert_eq!(pairs(&a.storage.properties), "keep=7");
    assert_eq!(pairs(&b.storage.properties), "own=1 type='TRANSIENT'");
    assert_eq!(b.audits.iter().map(|audit| &audit.name).collect::<Vec<_>>(), ["unique_values", "not_null"]);
    assert_eq!(b.statements.pre.iter().map(|sql| &sql.text).collect::<Vec<_>>(), ["SET a = 1", "SET b = 1"]);
}

#[test]
fn comments_become_descriptions() {
    let model = model(
        "-- Orders,\n/* by day. */\nMODEL (name s.m);
         SELECT -- Not a column's.
           o.id::TEXT, -- The key
           -- Overruled
           SUM(x) AS total /* The sum */,
           -- From above
           CAST(day AS DATE),
           plain,
           1 last -- The end\n;",
    );
    assert_eq!(model.about.description.as_deref(), Some("Orders,\nby day."));
    assert_eq!(pairs(&model.about.column_descriptions), "id=The key total=The sum day=From above last=The end");
}

#[test]
fn statements_are_sorted_around_the_query() {
    let text = "MODEL (name s.m, kind FULL); @DEF(n, 1); @DEF(unused, 2);
        WITH x AS (SELECT 1) INSERT INTO raw.log SELECT * FROM x;
        JINJA_QUERY_BEGIN; SELECT {{ twice(var('size')) }} AS a FROM raw.a; JINJA_END;
        @IF(@runtime_stage = 'evaluating', INSERT INTO raw.guarded SELECT @n FROM @this_model);
        ON_VIRTUAL_UPDATE_BEGIN; GRANT SELECT ON @this_model TO bi ON_VIRTUAL_UPDATE_END;";
    let macros = "{% macro twice(x) %}{{ x }} * 2{% endmacro %}{% macro other() %}1{% endmacro %}";
    let folder = Folder::new(&[("models/m.sql", text), ("macros/m.sql", macros), ("macros/__init__.py", "# Empty.")]);
    let model = folder.configured("variables: {size: 1, spare: 2}").models().remove(0);
    let statements = &model.statements;
    assert_eq!([&statements.pre, &statements.post, &statements.on_virtual_update].map(Vec::len), [1, 1, 1]);
    assert_eq!((shown(&model.reads), model.reads_itself), ("raw.a raw.guarded raw.log".into(), false));
    assert_eq!(model.macros.variables.keys().collect::<Vec<_>>(), ["size"]);
    assert_eq!((model.macros.jinja.len(), model.macros.definitions.len()), (1, 1));
}

#[test]
fn a_query_can_read_its_own_table() {
    for table in ["@this_model", "s.m", "@IF(@runtime_stage = 'evaluating', s.m, raw.a)"] {
        let model = model(&format!("MODEL (name s.m, kind INCREMENTAL_UNMANAGED); SELECT 1 AS n FROM {table}"));
        assert!(model.reads_itself && !model.reads.contains(&model.name), "{table}");
    }
}

#[test]
fn statements_order_models_but_close_no_cycle() {
    let models = Folder::new(&[
        ("models/a.sql", "MODEL (name s.a); SELECT 1; ANALYZE s.b; INSERT INTO s.b SELECT * FROM s.z"),
        ("models/b.sql", "MODEL (name s.b); SELECT * FROM s.a"),
        ("models/y.sql", "MODEL (name s.y); SELECT 1; DELETE FROM s.z"),
        ("models/z.sql", "MODEL (name s.z); SELECT 1; DELETE FROM s.y"),
    ])
    .models();
    let reads: Vec<_> = models.iter().map(|model| format!("{} < {}", model.name, shown(&model.reads))).collect();
    assert_eq!(reads, ["s.y < ", "s.z < s.y", "s.a < s.z", "s.b < s.a"]);
}

#[test]
fn blueprints_give_a_model_each() {
    for (blueprints, expected) in [
        ("((who := a, n := 1), (who := b, n := 2))", "a.m b.m"),
        ("(who := a, n := 1)", "a.m"),
        ("@EACH(@people, x -> (who := @x, n := 1))", "al.m bo.m"),
    ] {
        let text = format!("MODEL (name @who.m, blueprints {blueprints}); SELECT @n AS n FROM @{{who}}_raw.t");
        let models = Folder::new(&[("models/m.sql", &text)]).configured("variables: {people: [al, bo]}").models();
        assert_eq!(shown(models.iter().map(|model| &model.name)), expected);
        assert_eq!(shown(&models[0].reads), format!("{}_raw.t", models[0].name.schema()));
        assert_eq!(models[0].macros.blueprint["n"], "1");
    }
}

#[test]
fn audits_take_arguments_over_defaults() {
    let audits = "AUDIT (name Below, defaults (most = 10, column = id), blocking false);
        @DEF(zero, 0); SELECT * FROM @this_model JOIN s.limits USING (id) WHERE @column > @most + @zero;
        AUDIT (name later, skip true); SELECT 1;
        AUDIT (name alone, standalone true, cron '@hourly', depends_on (raw.x)); SELECT * FROM s.m";
    let text = "MODEL (name s.m, audits (below(most := @size, blocking := true), below, later,
        not_null_non_blocking(columns := (id)), own)); SELECT 1 AS id; AUDIT (name own); SELECT * FROM s.m";
    let folder = Folder::new(&[("audits/a.sql", audits), ("models/m.sql", text)]).configured("variables: {size: 1}");
    let models = folder.models();
    let [model, alone] = models.as_slice() else { panic!("{models:?}") };
    let audits: Vec<_> =
        model.audits.iter().map(|audit| (audit.name.as_str(), audit.blocking, shown(&audit.reads))).collect();
    let limits = || "s.limits".to_owned();
    let expected = [("below", true, limits()), ("below", false, limits()), ("not_null_non_blocking", false, "".into())];
    assert_eq!((&audits[..3], &audits[3..]), (&expected[..], &[("own", true, "".into())][..]));
    assert_eq!(json!(model.audits[0].arguments), json!({"column": "id", "most": "@size"}));
    assert_eq!((model.audits[0].macros.variables.len(), model.macros.variables.len(), model.reads.len()), (1, 0, 0));
    assert_eq!((&alone.kind, alone.name.name(), shown(&alone.reads)), (&Kind::Audit, "alone", "raw.x s.m".into()));
    assert_eq!((alone.schedule.unit, alone.audits[0].blocking), (Unit::Hour, false));
}

#[test]
fn external_models_follow_the_gateway() {
    let listed = "- {name: raw.a, columns: {old: int}}
- {name: raw.b, gateway: other}
- name: '\"db\".\"raw\".\"c\"'
  description: '@ the source'
  columns: {Id: int, full name: text}
  audits: [{name: accepted_range, column: id, min_v: 0}]";
    let own = "- {name: raw.a, gateway: LOCAL, columns: {new: int}}";
    let models = Folder::new(&[("schema.yaml", listed), ("external_models/own.yaml", own)]).models();
    let [a, c] = models.as_slice() else { panic!("{models:?}") };
    assert_eq!((&a.kind, a.columns.as_slice()), (&Kind::External, [Column::new("new", "int")].as_slice()));
    assert_eq!(c.columns, [Column::new("id", "int"), Column::new("full name", "text")]);
    assert_eq!(json!(c.audits[0].arguments), json!({"column": "id", "min_v": "0"}));
}

#[test]
fn a_seed_is_found_from_its_model_or_the_root() {
    for path in ["../../seeds/c.csv", "$root/seeds/c.csv"] {
        let settings = "csv_settings (delimiter = '|', keep_default_na = FALSE, na_values = (name = ('-', 0)))";
        let text =
            format!("MODEL (name s.m, kind SEED (path '{path}', {settings})); SET a = 1; @INSERT_SEED(); SET b = 1");
        let model = Folder::new(&[("models/x/m.sql", &text), ("seeds/c.csv", "id|name\n1|a\n")]).models().remove(0);
        let Kind::Seed(seed) = &model.kind else { panic!() };
        assert_eq!((seed.path.as_str(), model.columns.len()), ("seeds/c.csv", 2));
        assert_eq!(
            json!(seed.settings),
            json!({"delimiter": "|", "keep_default_na": false, "na_values": {"name": ["-", 0]}})
        );
        assert_eq!((model.statements.pre.len(), model.statements.post.len(), seed.content.is_empty()), (1, 1, false));
    }
}

#[test]
fn a_file_saved_on_windows_is_the_same_model() {
    let text = "-- One\nMODEL (\n  name s.m,\n  description 'a\nb'\n);\nSELECT\n  1 AS a -- Two\nFROM raw.t\n";
    assert_eq!(model(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), model(text));
}

#[test]
fn a_deep_chain_loads_in_order_and_its_cycle_is_found() {
    let link = |n: usize| format!("(n := m{n}, parent := m{})", n + 1);
    let links = (0..2000).map(link).collect::<Vec<_>>().join(",\n");
    let text = format!("MODEL (name s.@n, blueprints ({links})); SELECT 1 FROM s.@parent");
    let folder = Folder::new(&[("models/chain.sql", &text)]);
    assert!(folder.models().iter().rev().enumerate().all(|(n, model)| model.name.name() == format!("m{n}")));
    folder.write("models/end.sql", "MODEL (name s.m2000); SELECT 1 FROM s.m0");
    assert!(matches!(folder.problems().as_slice(), [cycle] if cycle.contains("s.m29 -> 1971 more -> s.m0")));
}
