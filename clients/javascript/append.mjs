// Appends rows to a Quadlake table exactly once, over gRPC.
//
//     npm install && node append.mjs 127.0.0.1:50051 [REQUEST_ID]

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";
import { tableFromArrays, tableToIPC } from "apache-arrow";

const CHUNK_BYTES = 1 << 20;
// These say nothing about the rows, and the request id makes another try safe.
const PASSING = [grpc.status.UNAVAILABLE, grpc.status.CANCELLED, grpc.status.DEADLINE_EXCEEDED];

export function connect(address, credentials = grpc.credentials.createInsecure()) {
  const includeDirs = [fileURLToPath(new URL("../../proto", import.meta.url))];
  const definition = loadSync("quadlake/v1/ingest.proto", { includeDirs, longs: Number, defaults: true });
  return new (grpc.loadPackageDefinition(definition).quadlake.v1.Ingest)(address, credentials);
}

function load(client, options, ipc) {
  return new Promise((resolve, reject) => {
    const call = client.load().on("error", reject);
    call.on("data", ({ summary }) => summary && resolve(summary));
    call.write({ start: { options } });
    for (let at = 0; at < ipc.length; at += CHUNK_BYTES) {
      call.write({ ipc: ipc.subarray(at, at + CHUNK_BYTES) });
    }
    call.end({ end: {} });
  });
}

/** Resolves once the Arrow table's rows are durable and visible. `options` are LoadOptions. */
export async function append(client, rows, options) {
  const all = { mode: "COMMIT_MODE_APPEND", requestId: randomUUID(), ...options };
  const ipc = tableToIPC(rows, "stream");
  for (let pause = 100; ; pause *= 2) {
    try {
      return await load(client, all, ipc);
    } catch (error) {
      if (!PASSING.includes(error.code) || pause > 30_000) throw error;
      await sleep(pause);
    }
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [address, requestId = randomUUID()] = process.argv.slice(2);
  const client = connect(address);
  const places = tableFromArrays({
    name: ["Paris", "Lyon"],
    geometry: ["POINT(2.35 48.85)", "POINT(4.83 45.76)"],
  });
  const options = { table: "places", requestId, geometryColumns: ["geometry"], crs: "EPSG:4326" };
  const { rows, snapshot, alreadyCommitted } = await append(client, places, options);
  console.log(JSON.stringify({ rows, snapshot, already_committed: alreadyCommitted }));
  client.close();
}
