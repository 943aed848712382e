import { join } from "node:path";

/** What toolchains need to find themselves, their caches and the network. */
const ALLOWED = `PATH HOME USER LOGNAME SHELL LANG LANGUAGE LC_* TZ TMPDIR TEMP TMP XDG_*_HOME DISPLAY
  HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_* NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO
  NPM_CONFIG_REGISTRY NPM_CONFIG_CACHE NPM_CONFIG_CAFILE NPM_CONFIG_OFFLINE NPM_CONFIG_NODEDIR NVM_DIR VOLTA_HOME PNPM_HOME
  COREPACK_* BUN_INSTALL FNM_* ASDF_* MISE_* PLAYWRIGHT_BROWSERS_PATH PYENV_* PIP_* UV_* CONDA_PREFIX
  GOPATH GOROOT GOFLAGS GOPROXY GOPRIVATE GOSUMDB GOCACHE GOMODCACHE GOTOOLCHAIN GO111MODULE CGO_*
  CARGO_HOME CARGO_NET_* CARGO_HTTP_* RUSTUP_* RUSTFLAGS JAVA_HOME GRADLE_USER_HOME ANDROID_HOME GEM_HOME GEM_PATH DOTNET_ROOT
  CC CXX CFLAGS CXXFLAGS LDFLAGS PKG_CONFIG_PATH LD_LIBRARY_PATH SDKROOT DEVELOPER_DIR NIX_*`.split(/\s+/);

/** Set for every command of a unit, so that commands meant for people can refuse it. */
export const UNIT_MARKER = "GSD_UNIT";

export const isSecretName = (name: string): boolean =>
  /(^|_)(API_?KEY|KEY|TOKEN|SECRET|PASS(WORD|WD|PHRASE)?|CREDENTIALS?|AUTH|PAT|DSN)(_|$)|(TOKEN|SECRET|PASSWORD)$/i.test(
    name,
  ) &&
  !/PUBLIC|PUBLISHABLE|^GIT_CONFIG_KEY|_(NAME|FILE|PATH|DIR|SOCK|TYPE|MODE|PROVIDER|DOMAIN|HEADER|PREFIX)$/i.test(name);

const matcher = (patterns: string[]): RegExp =>
  new RegExp(`^(${patterns.map((pattern) => pattern.split("*").map(RegExp.escape).join(".*")).join("|")})$`, "i");

const IS_ALLOWED = matcher(ALLOWED);

/** The part of our environment that holds no secret. `extra` is a further allow-list, which may name secrets. */
export function allowedEnvironment(extra: string[]): NodeJS.ProcessEnv {
  const isExtra = matcher(extra);
  return Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => isExtra.test(name) || (IS_ALLOWED.test(name) && !isSecretName(name)),
    ),
  );
}

/** The whole environment of a command in `cwd`. `extra` is the user's own allow-list. */
export function commandEnvironment(cwd: string, extra: string[]): Record<string, string> {
  return {
    ...allowedEnvironment(extra),
    PATH: [join(cwd, ".venv/bin"), join(cwd, "node_modules/.bin"), process.env.PATH].join(":"),
    // A top-level bash whose input is a socket takes itself for a remote login and runs ~/.bashrc.
    SHLVL: "1",
    CI: "true",
    NO_COLOR: "1",
    TERM: "dumb",
    PAGER: "cat",
    GIT_TERMINAL_PROMPT: "0",
    GIT_OPTIONAL_LOCKS: "0",
    PYTHONDONTWRITEBYTECODE: "1",
    npm_config_update_notifier: "false",
    [UNIT_MARKER]: "1",
  };
}
