// The file through which R finds this window's server.

import { chmodSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

export interface Announcement {
  port: number;
  token: string;
  pid: number;
  version: string;
  started: string;
  workspaces: string[];
}

export class DiscoveryFile {
  private readonly folder = join(userFolder(), "hal-bridge");
  /** Each window has its own extension host, so the process id tells windows apart. */
  readonly path = join(this.folder, `${process.pid}.json`);

  write(announcement: Announcement): void {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    // A mode given at creation does nothing to a folder or file that is already there.
    chmodSync(this.folder, 0o700);
    const draft = join(this.folder, `${process.pid}.tmp`);
    rmSync(draft, { force: true });
    writeFileSync(draft, JSON.stringify(announcement), { mode: 0o600, flag: "wx" });
    renameSync(draft, this.path);
  }

  /** A window that crashes leaves its file behind. */
  removeDeadSiblings(): void {
    for (const entry of readdirSync(this.folder, { withFileTypes: true })) {
      const pid = /^(\d+)\.(json|tmp)$/.exec(entry.name)?.[1];
      if (pid && entry.isFile() && isDead(Number(pid))) rmSync(join(this.folder, entry.name), { force: true });
    }
  }

  dispose(): void {
    rmSync(this.path, { force: true });
  }
}

function userFolder(): string {
  const folder = process.platform === "win32" ? process.env.LOCALAPPDATA : process.env.XDG_RUNTIME_DIR;
  return folder || join(homedir(), ".cache");
}

function isDead(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}
