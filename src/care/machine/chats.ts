/** The chats that are open with this `GSD_HOME`. */
import { join } from "node:path";
import { gsdHome } from "../../config/paths.ts";
import { type Notice, notices } from "../../store/presence.ts";

export interface OpenChat {
  cwd: string;
  isWorking: boolean;
  /** When it last showed a sign of life. */
  activeAt: number;
  /** The coordination folder and its id there. */
  lane?: [string, string];
}

export const chatsDir = (): string => join(gsdHome(), "open-chats");

export const openChats = (): Notice<OpenChat>[] => [...notices<OpenChat>(chatsDir())];

/** A chat that finds this file joins the lane that it names. */
export const invitationFile = (chatId: string): string => join(chatsDir(), `${chatId}.invitation`);
