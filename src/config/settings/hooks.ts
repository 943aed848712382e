export const HOOK_SETTINGS = {};
