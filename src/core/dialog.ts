import type { Question } from "./model.ts";

/** A question for whoever is at the other end. With no options it asks for a line of text. */
export interface Dialog {
  title: string;
  /** Shown above the title. */
  detail?: string;
  options?: { label: string; description?: string }[];
  multiple?: boolean;
  /** The user may type an answer that is not among the options. */
  isOpen?: boolean;
  /** What an empty line of text stands for. */
  fallback?: string;
  /** The name of the secret that is asked for. It is not shown while it is typed. */
  secret?: string;
  /** It asks for a yes. */
  isConfirmation?: boolean;
  /** The stored question that it puts. */
  question?: Pick<Question, "id" | "unitId" | "kind">;
}

/** Gives undefined when the dialog is dismissed or withdrawn, or nobody is there. Several choices are joined by ", ". */
export type Dialogs = (dialog: Dialog, signal?: AbortSignal) => Promise<string | undefined>;

export const dialogOf = ({
  question,
  options,
  descriptions,
  multiple,
}: Pick<Question, "question" | "options" | "descriptions" | "multiple">): Dialog => ({
  title: question,
  options: options.map((label, at) => ({ label, description: descriptions?.[at] })),
  multiple,
  isOpen: true,
});
