export const TERMINAL_SETTINGS = {};
