// Ties the server and its discovery file to the life of the window.

import * as vscode from "vscode";
import { DiscoveryFile } from "./discovery";
import { startServer } from "./server";

const resources: vscode.Disposable[] = [];

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const { version } = context.extension.packageJSON as { version: string };
  const started = new Date().toISOString();
  const server = await startServer(version);
  resources.push(server);
  try {
    const { port, token } = server;
    const file = new DiscoveryFile();
    const announce = (): void => file.write({ port, token, pid: process.pid, version, started, workspaces: workspaces() });
    announce();
    resources.push(file, vscode.workspace.onDidChangeWorkspaceFolders(announce));
    file.removeDeadSiblings();

    // The path holds this process's id, so it must not be restored in the next window.
    context.environmentVariableCollection.persistent = false;
    context.environmentVariableCollection.replace("HAL_BRIDGE_FILE", file.path);
  } catch (error) {
    // The editor does not deactivate an extension that failed to activate.
    deactivate();
    throw error;
  }
}

export function deactivate(): void {
  for (const resource of resources.splice(0).reverse()) resource.dispose();
}

/** A virtual folder has no path that R could be working in. */
function workspaces(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return folders.filter(({ uri }) => uri.scheme === "file").map(({ uri }) => uri.fsPath);
}
