// The system, as the command line in wasm sees it. `Host` in the Rust source says what each method promises.

import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import { tmpdir } from "node:os";
import paths from "node:path";
import { isatty } from "node:tty";

/** @typedef {[name: string, bytes: Uint8Array][]} Files */
/** @typedef {{succeeded: boolean, stdout: Uint8Array, stderr: string}} Ended */

/**
 * Repeats a call on a pipe that is not ready: the parent may have made it non-blocking.
 * @param {() => number} transfer
 * @returns {number}
 */
function whenReady(transfer) {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      const { code } = /** @type {NodeJS.ErrnoException} */ (error);
      if (code === "EOF") return 0;
      if (code !== "EAGAIN") throw error;
      // Sleeps for a millisecond.
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    }
  }
}

/**
 * Calls `work` while a temporary folder holds `files`. `fillIn` puts that folder for the `{}` at the start of a word.
 * @template T
 * @param {Files} files
 * @param {(fillIn: (word: string) => string) => T} work
 * @returns {T}
 */
function withFolder(files, work) {
  const folder = fs.mkdtempSync(paths.join(tmpdir(), "krm-teardown-"));
  try {
    for (const [name, bytes] of files) {
      fs.mkdirSync(paths.dirname(paths.join(folder, name)), { recursive: true });
      fs.writeFileSync(paths.join(folder, name), bytes);
    }
    return work((word) => (word.startsWith("{}") ? folder + word.slice(2) : word));
  } finally {
    fs.rmSync(folder, { recursive: true, force: true });
  }
}

function doNothing() {}

export const host = {
  /** @type {(path: string | undefined, limit: number) => Uint8Array} */
  read(path, limit) {
    const descriptor = path === undefined ? 0 : fs.openSync(path, "r");
    try {
      let bytes = Buffer.allocUnsafe(Math.min(fs.fstatSync(descriptor).size + (1 << 16), limit));
      let total = 0;
      for (let size = 1; size > 0 && total < limit; total += size) {
        if (total === bytes.length) bytes = Buffer.concat([bytes], Math.min(4 * total, limit));
        size = whenReady(() => fs.readSync(descriptor, bytes.subarray(total)));
      }
      return bytes.subarray(0, total);
    } finally {
      if (path !== undefined) fs.closeSync(descriptor);
    }
  },

  /** @type {(path: string, bytes: Uint8Array) => string} */
  writeBeside(path, bytes) {
    const old = fs.statSync(path, { throwIfNoEntry: false });
    fs.mkdirSync(paths.dirname(path), { recursive: true });
    const temporary = paths.join(paths.dirname(path), `.krm-teardown-${randomUUID()}`);
    try {
      fs.writeFileSync(temporary, bytes, { flag: "wx", flush: true, mode: old?.mode });
      if (old) fs.chmodSync(temporary, old.mode);
      return temporary;
    } catch (error) {
      fs.rmSync(temporary, { force: true });
      throw error;
    }
  },

  /** @type {(from: string, to: string) => void} */
  rename: (from, to) => fs.renameSync(from, to),

  /**
   * Node runs no listener while wasm is running, so a signal cannot be put off. It can only be dropped.
   * @type {(isOn: boolean) => void}
   */
  ignoreSignals(isOn) {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process[isOn ? "on" : "off"](signal, doNothing);
  },

  /** @type {(path: string) => boolean} */
  isFile: (path) => fs.existsSync(path) && fs.statSync(path).isFile(),

  /** @type {(path: string) => void} */
  remove: (path) => fs.unlinkSync(path),

  /** @type {(path: string) => boolean} */
  isFolder: (path) => fs.statSync(path).isDirectory(),

  /** @type {(path: string) => string[]} */
  list: (path) => fs.readdirSync(path),

  /** @type {(path: string) => string} */
  canonical: (path) => fs.realpathSync(path).replaceAll(paths.sep, "/"),

  /**
   * @param {string[]} names
   * @param {Uint32Array} lengths Of each file within `contents`.
   * @param {Uint8Array} contents
   * @returns {Files}
   */
  files(names, lengths, contents) {
    let offset = 0;
    return names.map((name, index) => [name, contents.slice(offset, (offset += lengths[index]))]);
  },

  /** @type {(program: string, words: string[], files: Files) => Ended} */
  runOnCopy: (program, words, files) =>
    withFolder(files, (fillIn) => {
      const ended = spawnSync(program, words.map(fillIn), { stdio: ["ignore", "pipe", "pipe"], maxBuffer: Infinity });
      if (ended.error) throw ended.error;
      return { succeeded: ended.status === 0, stdout: ended.stdout, stderr: ended.stderr.toString() };
    }),

  /** @type {(name: string) => string | undefined} */
  variable: (name) => process.env[name],

  /** @type {(descriptor: number) => boolean} */
  isTerminal: isatty,

  /** @type {(descriptor: number, bytes: Uint8Array) => void} */
  print(descriptor, bytes) {
    for (let done = 0; done < bytes.length; ) done += whenReady(() => fs.writeSync(descriptor, bytes, done));
  },
};
