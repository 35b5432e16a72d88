// Gives Red Hat's YAML extension the schema of a project's `config.yaml`. The manifest cannot, since many other programs
// have a file of that name.

import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as vscode from "vscode";

const SCHEME = "sqlweir-schema";

interface YamlExtension {
  registerContributor(
    scheme: string,
    schemaOf: (resource: string) => string | undefined,
    contentOf: (schema: string) => string,
  ): boolean;
}

function isConfiguration(resource: string): boolean {
  const path = vscode.Uri.parse(resource).fsPath;
  return /^config\.ya?ml$/.test(basename(path)) && existsSync(join(dirname(path), "models"));
}

export async function offerSchema(file: string): Promise<void> {
  const yaml = await vscode.extensions.getExtension<YamlExtension>("redhat.vscode-yaml")?.activate();
  yaml?.registerContributor(
    SCHEME,
    (resource) => (isConfiguration(resource) ? `${SCHEME}://schema/config.json` : undefined),
    () => readFileSync(file, "utf8"),
  );
}
