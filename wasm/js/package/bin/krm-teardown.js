#!/usr/bin/env node
import "../node.js";
import { runCommand } from "../core.js";
import { host } from "../host.js";

process.exitCode = runCommand(["krm-teardown", ...process.argv.slice(2)], host);
