import { expect, test } from "vitest";
import { publicAddress } from "../../src/fleet/queue.ts";
import { MASK, Secrets } from "../../src/guard/secrets.ts";

const urlWith = (password) => `postgres://gsd:${password}@db:5432/fleet`;

test.each(["12/ab", "/ab", "#ab", "7?ab", "a@b/cd", "a@b#c=d", "ab/cd"])(
  "a URL that would show part of the password %s is refused",
  (password) => expect(() => publicAddress(urlWith(password))).toThrow(/URL/),
);

test("an address keeps all but its passwords", () => {
  expect([urlWith("a@b"), "postgres://db/fleet?user=a@b&password=c&sslpassword=d"].map(publicAddress)).toEqual([
    "postgres://gsd@db:5432/fleet",
    "postgres://db/fleet?user=a%40b",
  ]);
});

test("GSD_FLEET_URL is masked even with a short password, and a long one is masked alone, decoded too", () => {
  const masked = (url, text = url) => new Secrets({ GSD_FLEET_URL: url }).mask(text);
  expect([
    masked(urlWith("short")),
    masked(urlWith("long%2Fand-odd-1"), "long/and-odd-1"),
    masked("postgres://gsd@db/fleet"),
  ]).toEqual([MASK, MASK, "postgres://gsd@db/fleet"]);
});
