export const TOOL_SETTINGS = {};
