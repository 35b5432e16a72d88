import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { Ajv } from "ajv";
import { parse } from "yaml";

const validate = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(readFileSync("config.schema.json", "utf8")));

// To YAML, `{{ env_var('X') }}` is a mapping whose key is a mapping, which this library warns of.
const isValid = (yaml: string) => validate(parse(yaml, { logLevel: "error" }));

const connection = (keys: string) => `gateways: {local: {connection: {${keys}}}}`;

test("the examples are valid, and so is the one in the manual", () => {
  const files = readdirSync("../../examples").map((name) => `../../examples/${name}/config.yaml`);
  const texts = files.filter(existsSync).map((file) => readFileSync(file, "utf8"));
  const manual = readFileSync("../../docs/reference/configuration.md", "utf8").split(/```(?:yaml)?\n/)[1];
  assert.ok(texts.length > 0 && manual);
  for (const text of [...texts, manual]) {
    assert.ok(isValid(text), JSON.stringify(validate.errors));
  }
});

test("a misspelt key or value is not valid", () => {
  const cases = [
    ["default_gateway: a", "gateway", "gatway"],
    ["plan: {auto_apply: true}", "apply", "aply"],
    ["plan: {auto_apply: true}", "true", "ture"],
    ["virtual_environment_mode: dev_only", "only", "onyl"],
    ["format: {max_text_width: 90}", "90", "wide"],
    ["gateways: {local: {model_defaults: {dialect: duckdb}}}", "dialect", "dialekt"],
    ["gateways: {connection: {type: duckdb, database: a.db}}", "database", "databse"],
    [connection("type: postgres, host: h, concurrent_tasks: 2"), "host", "hots"],
    [connection("type: snowflake, account: a"), "account", "acount"],
    ["users: [{username: a, notification_targets: [{type: smtp, host: h}]}]", "host", "url"],
  ] as const;
  for (const [yaml, right, wrong] of cases) {
    assert.ok(isValid(yaml), yaml);
    assert.ok(!isValid(yaml.replace(right, wrong)), wrong);
  }
});

test("templates, and the keys of a plugin, are valid", () => {
  assert.ok(isValid("plan:\n  auto_apply: {{ env_var('CI') }}\nlog_limit: \"{{ env_var('LOGS') }}\""));
  assert.ok(isValid(connection("type: sqlite, anything: 1")));
});
