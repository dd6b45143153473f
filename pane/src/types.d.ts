// What the page and hal send each other. Items and commands are defined in the core's `pane` module,
// and the facts other than `status` in R/pane-facts.R.

/** Text, the start of an element, or the end of one. */
export type Token = string | { tag: string; detail: string } | null;

export interface Preview {
  title: string;
  body: string;
  diff: boolean;
}

export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cost: number | null;
}

export interface Call {
  type: "call";
  tool: string;
  preview: Preview;
  status: "completed" | "failed" | "denied" | null;
  remark: string;
  output: number | null;
}

export interface End {
  type: "end";
  turn: number | null;
  stop_reason: string;
  usage: Usage | null;
}

export type Item =
  | Call
  | End
  | { type: "prompt"; text: string; files: string[] }
  | { type: "reply"; blocks: Token[][] }
  | { type: "thought"; text: string }
  | { type: "notice"; text: string; is_error: boolean }
  | { type: "plot"; blob: number }
  | { type: "widget"; number: number };

export interface Status {
  running: boolean;
  stopping: boolean;
  waiting: boolean;
  queued: string | null;
}

export interface Session extends Usage {
  model: string;
  plan: boolean;
  has_editor: boolean;
  shows_thoughts: boolean;
}

export interface Question {
  /** `null` if it is being asked in the console. */
  id: number | null;
  heading: string;
  tool: string;
  preview: Preview;
  choices: { answer: string; label: string }[];
  /** What the choices that last would allow. */
  footnote: string | null;
  takes_reason: boolean;
}

export interface Changes {
  things: { kind: string; name: string; action: string; remark: string | null }[];
  can_undo: boolean;
  undone: boolean;
  can_force: boolean;
}

export interface Conversation {
  path: string;
  prompt: string;
  time: number;
  turns: number | null;
}

export interface Facts {
  status?: Status;
  session?: Session;
  question?: Question | null;
  conversations?: Conversation[];
  theme?: { dark: boolean; background: string } | null;
  [changes: `changes/${number}`]: Changes | null;
}

export interface Update {
  version: number;
  whole: boolean;
  items: [number, Item][];
  facts: Facts;
}

export type Command =
  | { type: "prompt"; text: string; files: string[] }
  | { type: "answer"; question: number; answer: string; reason: string }
  | { type: "undo"; turn: number; undo: boolean; force: boolean }
  | { type: "model"; model: string }
  | { type: "mode"; plan: boolean }
  | { type: "insert"; code: string }
  | { type: "widget"; number: number }
  | { type: "resume"; path: string }
  | { type: "stop" | "new" | "list_conversations" };
