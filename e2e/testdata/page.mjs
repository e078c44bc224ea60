// Uses the web page in Chromium, as a person would. pagebrowser_test.go scripts the model.
// Usage: node page.mjs SCENARIO LINK CHROMIUM NODE_MODULES [ARGUMENT]
// With CHELA_TEST_SHOTS set to a folder, it leaves screenshots there.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";

const [scenario, link, chromium, modules, argument] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const phone = { width: 390, height: 844, isMobile: true, hasTouch: true, deviceScaleFactor: 1.5 };
const desktop = { width: 1280, height: 820 };

const browser = await require("puppeteer-core").launch({
  executablePath: chromium,
  pipe: true,
  args: ["--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const page = await browser.newPage();
page.setDefaultTimeout(45_000);
const problems = [];
page.on("pageerror", (error) => problems.push(error.message));
page.on("console", (message) => message.text().includes("Content Security Policy") && problems.push(message.text()));
page.on("request", (request) => request.url().includes(new URL(link).origin) || problems.push(`it asked for ${request.url()}`));

const sees = (selector, text) =>
  page.waitForFunction((s, t) => document.querySelector(s)?.innerText.includes(t), {}, selector, text);
const chela = (...words) => execFileSync(process.env.CHELA_TEST_BINARY, words, { encoding: "utf8" });
const count = (selector) => page.$$eval(selector, (all) => all.length);
const useTheme = (value) =>
  page.emulateMediaFeatures([{ name: "prefers-color-scheme", value }, { name: "prefers-reduced-motion", value: "reduce" }]);

async function click(name) {
  await page.waitForSelector("body:not(.settling)");
  await page.locator(`::-p-aria(${name})`).click();
}

/** What a phone does to the page when its user switches to another app, or back. */
const setHidden = (hidden) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, hidden);

async function open(viewport, theme) {
  await page.setViewport(viewport);
  await useTheme(theme);
  await page.goto(link);
}

/** Checks what is on screen against WCAG's rules, and that it fits the width. */
async function inspect(name) {
  if (process.env.CHELA_TEST_SHOTS) await page.screenshot({ path: `${process.env.CHELA_TEST_SHOTS}/${scenario}-${name}.png` });
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(readFileSync(require.resolve("axe-core"), "utf8"));
  const { violations } = await page.evaluate(() => window.axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21aa", "wcag22aa"] }));
  for (const { id, nodes } of violations) problems.push(`${name}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
  if (await page.$eval("#scroller", (box) => box.scrollWidth > box.clientWidth)) problems.push(`${name}: wider than the screen`);
}

async function pressWith(modifier, key) {
  await page.keyboard.down(modifier);
  await page.keyboard.press(key);
  await page.keyboard.up(modifier);
}

/** Presses Tab until a control with some text has the focus. */
async function tabTo(text) {
  for (let presses = 0; presses < 80; presses++) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((t) => document.activeElement.matches("a, button") && document.activeElement.innerText.startsWith(t), text)) return;
  }
  assert.fail(`Tab never reaches "${text}"`);
}

const scenarios = {
  async phone() {
    await open(phone, "light");
    await sees("#screen", "Nothing waits for you");
    assert.equal(await page.evaluate(async () => (await fetch("/api/sessions")).status), 401, "the cookie alone must open nothing");
    await inspect("empty");
    await page.select("#mode", "ask");
    await (await page.$("#files")).uploadFile(argument);
    await page.type("#text", "The cart's total is a cent off, as on this receipt. Can you fix it?");
    await click("Send");

    await sees("#waiting", "Which way");
    await inspect("question");
    await click("Half up");
    await sees("#waiting .diff", "ROUND_HALF_UP");
    await inspect("edit");
    await click("Yes");
    await sees("#waiting", "Run this command?");

    await click("Menu");
    await sees("#list", "The cart's total");
    await inspect("menu");
    await click("Home");
    await sees("#screen", "Waiting for you");
    await inspect("home");
    await click("Yes");
    await sees("#screen", "Ended");
    await page.locator("#screen .rows a").click();
    await sees("#items", "1 file changed");
    await useTheme("dark");
    await inspect("answer");
    await page.$eval(".you img", (image) => image.decode());
    assert.match(readFileSync("cart.py", "utf8"), /ROUND_HALF_UP/);

    await click("1 file changed");
    await sees("dialog", "ROUND_HALF_UP");
    await inspect("changes");
    await page.locator("dialog button.primary").click();
    await sees("dialog", "Redo");
    await page.waitForFunction(() => !document.querySelector("#items .you"));
    await inspect("undone");
    assert.match(await page.$eval("#text", (box) => box.value), /a cent off/, "the undone prompt must be offered again");
  },

  async desktop() {
    await open(desktop, "light");
    await tabTo("New task");
    await page.keyboard.press("Enter");
    await sees("#screen", "What shall I work on?");
    await page.keyboard.type("/help\n");
    await sees("dialog[open]", "/undo");
    await inspect("help");
    await page.keyboard.press("Escape");
    await page.keyboard.type("The cart's total is a cent off. Find out why, and fix it.\n");
    await sees("#items .live", "Ran 14 tests");
    await page.keyboard.type("Keep the public API as it is.\n");
    await sees("#queued", "Keep the public API");
    await inspect("steering");
    await page.type("#text", "half a thought");
    await page.reload();
    await sees("#queued", "Keep the public API");
    assert.equal(await page.$eval("#text", (box) => box.value), "half a thought");
    await page.$eval("#text", (box) => box.select());
    await page.keyboard.press("Backspace");
    await setHidden(true);
    writeFileSync("release", "");
    await page.waitForFunction(async () => (await (await fetch(`/page/home?device_key=${localStorage.device_key}`)).text()).includes("Ended"), { polling: 100 });
    await setHidden(false);
    await sees("#spoken", "rounded each line");
    await inspect("streamed");
    await page.locator(".call summary:has(.size)").click();
    await sees(".call .diff", "ROUND_HALF_UP");
    await inspect("answer");

    await page.type("#text", "Show me what the page said.\n");
    await sees("#draft", "<img src=x onerror=alert(1)>");
    assert.equal(await count("#draft img, #draft script, #draft a[href]"), 0, "a model's markup must stay text");
    await click("Stop");
    await sees("#items", "Stopped.");

    await useTheme("dark");
    await page.type("#text", "/plan add a discount code\n");
    await sees("#waiting", "The plan is ready");
    await inspect("plan");
    await tabTo("Yes, go ahead");
    await page.keyboard.press("Enter");
    await sees("#items", "On it.");

    for (const [place, text] of [["Schedules", "Run now"], ["Cost", "By model"], ["Notes", "About you"], ["Home", "Scheduled"]]) {
      await click(place);
      await sees("#screen", text);
      await inspect(place.toLowerCase());
    }

    await page.type("#text", "one");
    await pressWith("Shift", "Enter");
    assert.equal(await page.$eval("#text", (box) => box.value), "one\n", "Shift+Enter must break the line");
    await pressWith("Control", "k");
    assert.equal(await page.evaluate(() => document.activeElement.type), "search", "Ctrl+K must lead to the search");
  },

  async long() {
    await open(phone, "light");
    const began = Date.now();
    await page.goto(new URL(`/#/c/${argument}`, link).href);
    await sees("#items", "answer 5000");
    console.log(`the newest of 10,000 messages showed after ${Date.now() - began} ms`);
    const firstTurn = () => page.$eval("#items", (items) => Number(/answer (\d+)/.exec(items.innerText)[1]));
    for (let pages = 0; pages < 8; pages++) {
      const before = await firstTurn();
      const { row, top } = await scrollToTop();
      await page.waitForFunction((turn) => Number(/answer (\d+)/.exec(document.querySelector("#items").innerText)[1]) < turn, {}, before);
      const moved = (await row.evaluate((element) => element.getBoundingClientRect().top)) - top;
      assert.ok(Math.abs(moved) < 2, `loading earlier messages moved the text by ${moved} px`);
    }
    assert.ok((await count("#items > *")) <= 200, "the page must hold only a window of the messages");
    const oldest = await firstTurn();
    await page.$eval("#scroller", (box) => box.scrollTo(0, box.scrollHeight));
    await page.waitForFunction((turn) => !document.querySelector("#items").innerText.includes(`answer ${turn}`), {}, oldest);
    await click("Go to the newest message");
    await sees("#items", "answer 5000");

    chela("daemon", "stop");
    await sees("#offline", "Reconnecting");
    chela("daemon", "start");
    await page.waitForSelector("#offline:empty");
    await sees("#items", "answer 5000");
    const [device] = JSON.parse(chela("web", "devices", "--json"));
    chela("web", "revoke", device.id);
    await sees("main", "This browser is not paired");
  },
};

async function scrollToTop() {
  const row = await page.$("#items > *");
  const top = await row.evaluate((element) => {
    document.querySelector("#scroller").scrollTop = 0;
    return element.getBoundingClientRect().top;
  });
  return { row, top };
}

try {
  await scenarios[scenario]();
  assert.deepEqual(problems, []);
} catch (error) {
  if (process.env.CHELA_TEST_SHOTS) await page.screenshot({ path: `${process.env.CHELA_TEST_SHOTS}/${scenario}-failure.png` });
  console.error(problems, await page.evaluate(() => document.body.innerText.slice(-1500)));
  throw error;
} finally {
  await browser.close();
}
