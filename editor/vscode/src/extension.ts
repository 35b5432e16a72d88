// What VS Code calls. The work is all the language server's.

import * as vscode from "vscode";
import { Results } from "./results";
import { offerSchema } from "./schema";
import { Server } from "./server";

let running: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const server = new Server(context.extensionPath);
  const results = new Results();
  running = server;

  const show = async (command: string, ending: string, more: (editor: vscode.TextEditor) => unknown[]) => {
    const editor = vscode.window.activeTextEditor;
    if (editor?.document.uri.scheme !== "file") {
      throw new Error("Open the file of a model first.");
    }
    const { uri } = editor.document;
    await results.show(uri, ending, await server.ask(command, uri.toString(), ...more(editor)));
  };
  const cursor = ({ selection: { active } }: vscode.TextEditor) => [{ line: active.line, character: active.character }];

  // The client library registers the server's own commands under their names, so these have others.
  context.subscriptions.push(
    results.register(),
    vscode.commands.registerCommand("sqlweir.showRendered", () => show("sqlweir.render", ".rendered.sql", () => [])),
    vscode.commands.registerCommand("sqlweir.showLineage", () => show("sqlweir.lineage", ".lineage.txt", cursor)),
    vscode.commands.registerCommand("sqlweir.restart", () => server.restart()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => server.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("sqlweir.path")) {
        void server.restart();
      }
    }),
  );
  await Promise.all([server.restart(), offerSchema(context.asAbsolutePath("config.schema.json"))]);
}

export function deactivate(): Promise<void> | undefined {
  return running?.stop();
}
