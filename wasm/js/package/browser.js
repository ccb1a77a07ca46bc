import init from "./core.js";

await init();

export * from "./api.js";
