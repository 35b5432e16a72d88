// Starts and stops `sqlweir lsp`.

import * as vscode from "vscode";
import { ExecuteCommandRequest, LanguageClient } from "vscode-languageclient/node";

export class Server {
  #client: LanguageClient | undefined;
  /** The last start or stop. Each waits for the one before it, so that only one process runs. */
  #turn: Promise<void> = Promise.resolve();
  readonly #log = vscode.window.createOutputChannel("sqlweir", { log: true });

  /** `home` is a folder whose files no workspace controls. */
  constructor(private readonly home: string) {}

  restart(): Promise<void> {
    this.#turn = this.stop().then(() => this.#start());
    return this.#turn;
  }

  stop(): Promise<void> {
    this.#turn = this.#turn.then(async () => {
      const client = this.#client;
      this.#client = undefined;
      await client?.dispose().catch((error: unknown) => this.#log.warn(String(error)));
    });
    return this.#turn;
  }

  /** Runs one of the server's commands, each of which answers with text. */
  async ask(command: string, ...values: unknown[]): Promise<string> {
    await this.#turn;
    if (!this.#client) {
      throw new Error("The language server is not running. Check the setting sqlweir.path.");
    }
    return String(await this.#client.sendRequest(ExecuteCommandRequest.type, { command, arguments: values }));
  }

  async #start(): Promise<void> {
    const trusted = vscode.workspace.isTrusted;
    // VS Code leaves out a workspace's value until it is trusted, since the manifest restricts this setting.
    const command = vscode.workspace.getConfiguration("sqlweir").get<string>("path") || "sqlweir";
    // A relative path starts from this folder, and Windows also looks there for a bare name.
    const cwd = (trusted && vscode.workspace.workspaceFolders?.[0]?.uri.fsPath) || this.home;
    const client = new LanguageClient(
      "sqlweir",
      { command, args: ["lsp"], options: { cwd } },
      {
        // Other extensions give `.sql` files languages of their own.
        documentSelector: [{ scheme: "file", pattern: "**/*.sql" }],
        initializationOptions: { trusted },
        outputChannel: this.#log,
      },
    );
    try {
      await client.start();
      this.#client = client;
    } catch (error) {
      this.#log.error(String(error));
      void vscode.window.showErrorMessage("sqlweir could not be started. Install it, or set sqlweir.path.");
    }
  }
}
