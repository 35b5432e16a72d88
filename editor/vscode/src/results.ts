// Shows a command's text in a read-only editor beside the model.

import * as vscode from "vscode";

const SCHEME = "sqlweir";

export class Results implements vscode.TextDocumentContentProvider {
  readonly #texts = new Map<string, string>();
  readonly #changes = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.#changes.event;

  register(): vscode.Disposable {
    return vscode.Disposable.from(
      this.#changes,
      vscode.workspace.registerTextDocumentContentProvider(SCHEME, this),
      vscode.workspace.onDidCloseTextDocument((document) => this.#texts.delete(document.uri.toString())),
    );
  }

  provideTextDocumentContent(uri: vscode.Uri): string {
    return this.#texts.get(uri.toString()) ?? "";
  }

  /** `ending` replaces that of the model's file, and so chooses the language. */
  async show(model: vscode.Uri, ending: string, text: string): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: model.path.replace(/(\.\w+)?$/, ending) });
    this.#texts.set(uri.toString(), text);
    this.#changes.fire(uri);
    await vscode.window.showTextDocument(uri, { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true });
  }
}
