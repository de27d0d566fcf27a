// What the page shows. `crates/edge/refit/src/view/screen` writes it; `check` and `why` are those commands' JSON.

interface View {
  cluster: string;
  /** Of a saved page. */
  taken: string | null;
  trouble: string | null;
  overview: Overview | null;
  check: Checked | { clusters: Checked[] } | null;
  why: Diagnosis | null;
  actions: string[];
  target: string;
  runs: Run[];
}

interface Overview {
  state: string;
  facts: [string, string][];
  offers: { version: string; warning: string | null }[];
  rollouts: { name: string; done: number; total: number; left: string; waiting: string }[];
  hosts: string[][];
  failures: string[];
  nodes: Tile[];
}

interface Tile {
  name: string;
  pool: string;
  phase: string;
  kubelet: string;
  ready: boolean;
  cordoned: boolean;
  detail: string;
  timeline: { time: string; text: string }[];
}

interface Run {
  id: number;
  action: string;
  title: string;
  /** `null` while it runs. */
  code: number | null;
  log: string;
  /** Of a plan that has passed, and has not been started. */
  startsTo: string | null;
}

interface Finding {
  rule: string;
  severity: string;
  summary: string;
  subject: { kind: string; name: string; namespace?: string };
  chain: string[];
  affects: string[];
  evidence: { source: string; line?: number; text: string }[];
  remedies: { text: string; command?: string; undo?: string; disruptive: boolean }[];
  waivable: boolean;
  waived: boolean;
}

interface Checked {
  cluster: string;
  verdict: string;
  error?: string;
  version?: string;
  target?: string;
  findings?: Finding[];
  passed?: string[];
  unchecked?: { what: string; remedy: string }[];
}

interface Diagnosis {
  verdict: string;
  findings: Finding[];
  unseen: { what: string; command: string }[];
  skipped: { source: string; reason: string }[];
}

type Content = Node | string | false | null | undefined | Content[];
