import { amount, flag, list, setting } from "./kinds.ts";

export const MACHINE_SETTINGS = {
  chat_fallbacks: setting(list, [], "Models, as `provider/id`, that the chat goes on with at a usage limit."),
  "machine.memory_mb": setting(amount, 12_288, "`gsd slot run` ends a command if a process of it stays above this."),
  "machine.disk_warn_gb": setting(amount, 10, "`doctor --machine` warns below this much free space."),
  "machine.disk_floor_gb": setting(amount, 2, "It reports an error below this much."),
  "machine.disk_drop_gb": setting(amount, 5, "It warns when this much has gone within 15 minutes."),
  "machine.stale_days": setting(amount, 14, "Build output in gsd's worktrees is stale after this many days."),
  "machine.container_labels": setting(
    list,
    ["org.testcontainers=true", "gsd.disposable=true"],
    "`cleanup` may remove an exited container that has one of these. Only your own file counts.",
  ),
  "machine.prune_images": setting(flag, false, "`cleanup --machine` may remove superseded and dangling Docker images."),
  "machine.image_pins": setting(list, [], "Images that it keeps: names, tags, ids or digests, with `*` for any text."),
};
