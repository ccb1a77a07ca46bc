// The system, as the command line in wasm sees it. `Host` in the Rust source says what each method promises.

import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import paths from "node:path";
import { isatty } from "node:tty";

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
      host.sleep(1);
    }
  }
}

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

  /** @type {(path: string, bytes: Uint8Array) => void} */
  write(path, bytes) {
    const old = fs.statSync(path, { throwIfNoEntry: false });
    const target = old ? fs.realpathSync(path) : path;
    fs.mkdirSync(paths.dirname(target), { recursive: true });
    const temporary = paths.join(paths.dirname(target), `.krm-teardown-${process.pid}`);
    try {
      fs.writeFileSync(temporary, bytes, { flag: "wx", flush: true });
      if (old) fs.chmodSync(temporary, old.mode);
      fs.renameSync(temporary, target);
    } finally {
      fs.rmSync(temporary, { force: true });
    }
  },

  /** @type {(path: string) => void} */
  remove: (path) => fs.unlinkSync(path),

  /** @type {(path: string) => boolean} */
  isFolder: (path) => fs.statSync(path).isDirectory(),

  /** @type {(path: string) => string[]} */
  list: (path) => fs.readdirSync(path),

  /** @type {(path: string) => string} */
  canonical: (path) => fs.realpathSync(path).replaceAll(paths.sep, "/"),

  /**
   * @param {string} program
   * @param {string[]} words
   * @param {string[]} names
   * @param {Uint32Array} lengths Of each file within `contents`.
   * @param {Uint8Array} contents
   * @returns {{succeeded: boolean, stdout: Uint8Array, stderr: string}}
   */
  runOnCopy(program, words, names, lengths, contents) {
    const copy = fs.mkdtempSync(paths.join(tmpdir(), "krm-teardown-"));
    try {
      let offset = 0;
      names.forEach((name, index) => {
        fs.mkdirSync(paths.dirname(paths.join(copy, name)), { recursive: true });
        fs.writeFileSync(paths.join(copy, name), contents.subarray(offset, (offset += lengths[index])));
      });
      const filled = words.map((word) => (word.startsWith("{}") ? copy + word.slice(2) : word));
      return host.run(program, filled, new Uint8Array());
    } finally {
      fs.rmSync(copy, { recursive: true, force: true });
    }
  },

  /**
   * @param {string} program
   * @param {string[]} words
   * @param {Uint8Array} input
   * @returns {{succeeded: boolean, stdout: Uint8Array, stderr: string}}
   */
  run(program, words, input) {
    const ended = spawnSync(program, words, { input, maxBuffer: Infinity });
    // A program may end without reading, and then its exit code tells.
    if (ended.error && ended.status === null) throw ended.error;
    return { succeeded: ended.status === 0, stdout: ended.stdout, stderr: ended.stderr.toString() };
  },

  /** @type {(command: string[], first: string, kubeconfigs: string) => boolean} */
  runAttached([program, ...words], first, kubeconfigs) {
    const folder = fs.mkdtempSync(paths.join(tmpdir(), "krm-teardown-"));
    try {
      const file = paths.join(folder, "context");
      fs.writeFileSync(file, first);
      const env = { ...process.env, KUBECONFIG: file + paths.delimiter + kubeconfigs };
      const ended = spawnSync(program, words, { stdio: "inherit", env });
      if (ended.error) throw ended.error;
      return ended.status === 0;
    } finally {
      fs.rmSync(folder, { recursive: true, force: true });
    }
  },

  /** @type {(program: string) => boolean} */
  canRun(program) {
    const folders = paths.basename(program) === program ? (process.env.PATH ?? "").split(paths.delimiter) : ["."];
    return folders.some((folder) => ["", ".exe"].some((ending) => fs.existsSync(paths.resolve(folder, program + ending))));
  },

  /** @type {(question: string) => string} */
  ask(question) {
    const [input, output] = process.platform === "win32" ? ["CONIN$", "CONOUT$"] : ["/dev/tty", "/dev/tty"];
    fs.writeFileSync(output, question);
    const [descriptor, line] = [fs.openSync(input, "r"), Buffer.alloc(256)];
    try {
      return line.toString("utf8", 0, whenReady(() => fs.readSync(descriptor, line)));
    } finally {
      fs.closeSync(descriptor);
    }
  },

  /** @type {() => number} */
  seconds: () => Math.floor(process.uptime()),

  /** @type {(milliseconds: number) => void} */
  sleep(milliseconds) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
  },

  /** @type {(name: string) => string | undefined} */
  variable: (name) => process.env[name],

  /** @type {(descriptor: number) => boolean} */
  isTerminal: isatty,

  /** @type {(descriptor: number, bytes: Uint8Array) => void} */
  print(descriptor, bytes) {
    for (let done = 0; done < bytes.length; ) done += whenReady(() => fs.writeSync(descriptor, bytes, done));
  },
};
