import { defineConfig } from "vitest/config";

const project = (name: string, folders: string, testTimeout: number) => ({
  test: { name, include: [`test/${folders}/*.test.ts`], testTimeout, setupFiles: ["test/support/setup.ts"] },
});

export default defineConfig({
  test: {
    maxWorkers: 3,
    projects: [
      project("quick", "{core,parts,run}", 90_000),
      project("features", "features", 180_000),
      project("system", "system", 600_000),
      project("soak", "soak", 7_200_000),
    ],
  },
});
