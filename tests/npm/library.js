// The installed package's library gives the recorded output, in Node and in Chromium. Usage: library.js EXAMPLE

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { text } from "node:stream/consumers";
import { render, runFunction } from "krm-teardown";

const [config, manifests, expected] = ["teardown.yaml", "manifests.yaml", "expected.txt"].map((name) =>
  readFileSync(join(process.argv[2], name), "utf8"),
);
const outcome = render(manifests, { config });
const masked = execFileSync("sed", ["-f", join(process.argv[2], "mask.sed")], { input: outcome.output, encoding: "utf8" });

assert.deepEqual({ ...outcome, output: masked }, { output: expected, messages: "", exitCode: 0 });
assert.match(render(manifests, { config, release: "other" }).output, /other-cilium/);
assert.equal(runFunction("kind: [").exitCode, 2);
assert.throws(() => runFunction({}), TypeError);

const page = `<script type="module">
  const report = (body) => fetch("/result", { method: "POST", body: JSON.stringify(body) });
  import("/browser.js")
    .then(({ render }) => report(render(...${JSON.stringify([manifests, { config }])})))
    .catch((error) => report(String(error)));
</script>`;

const server = createServer(async (request, response) => {
  const file = join("node_modules/krm-teardown", basename(request.url));
  if (request.url === "/result") server.emit("result", JSON.parse(await text(request)));
  if (request.url === "/") return response.setHeader("Content-Type", "text/html").end(page);
  response.setHeader("Content-Type", file.endsWith(".wasm") ? "application/wasm" : "text/javascript");
  response.end(existsSync(file) ? readFileSync(file) : "");
});
await once(server.listen(0, "127.0.0.1"), "listening");

const flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
// Without these flags, Chromium would contact Google's servers.
const offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";
const asRoot = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
const url = `http://127.0.0.1:${server.address().port}/`;
const browser = spawn("chromium", [...flags.split(" "), offline, ...asRoot, "--user-data-dir=profile", url], { stdio: "ignore" });
try {
  const [result] = await once(server, "result", { signal: AbortSignal.timeout(120_000) });
  assert.deepEqual(result, outcome);
} finally {
  browser.kill();
  server.closeAllConnections();
  server.close();
}
