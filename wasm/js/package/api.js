import * as core from "./core.js";

/**
 * What the matching command would print, and its exit code.
 * @typedef {object} Outcome
 * @property {string} output Standard output.
 * @property {string} messages Standard error: one error, warning or fix to a line.
 * @property {0 | 1 | 2} exitCode 0 is fine, 1 means findings, and 2 bad input.
 */

/**
 * @param {string} name
 * @param {unknown} value
 * @returns {string}
 */
function text(name, value) {
  if (typeof value !== "string") throw new TypeError(`${name} must be a string of YAML or JSON, or a name`);
  return value;
}

/**
 * The KRM function: a ResourceList in, a ResourceList out.
 * @param {string} resourceList
 * @returns {Outcome}
 */
export function runFunction(resourceList) {
  return JSON.parse(core.runFunction(text("resourceList", resourceList)));
}

/**
 * Adds a config's hooks to plain manifests. `release` and `namespace` override the config's.
 * @param {string} manifests
 * @param {{config?: string, release?: string, namespace?: string}} [options]
 * @returns {Outcome}
 */
export function render(manifests, { config, release, namespace } = {}) {
  const optional = Object.entries({ config, release, namespace }).map(([name, value]) => value == null ? undefined : text(name, value));
  return JSON.parse(core.render(text("manifests", manifests), ...optional));
}
