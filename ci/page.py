#!/usr/bin/env python3
"""Test the page of a counterexample in Chromium, which must be on the PATH.

    ci/page.py target/release/lariat [--screenshots DIR]

Needs the Python package `playwright`, but none of its browsers. Opens only local files.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

PROJECT_DIRECTORY = Path(__file__).resolve().parent.parent
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
INJECTED_MARKUP = "</script><script>window.injected=1</script><img src=x onerror=window.injected=1><!--"
LONG_TRACE_MODEL = """chan c = [1] of { short };
active proctype source() { short i; do :: c!i; i++ od }
active proctype sink() { short j; do :: c?j; assert(j < 2500) od }
"""


def assert_equal(actual: object, expected: object) -> None:
    if actual != expected:
        sys.exit(f"expected {expected!r}, got {actual!r}")


def check_navigation(page: Page) -> None:
    def press_key(key: str) -> str:
        page.keyboard.press(key)
        return page.inner_text("#position")

    assert_equal(press_key("ArrowRight").startswith("step 1 of"), True)
    assert_equal(page.inner_text("#values .changed"), "data = [0,0]")
    highlighted = page.evaluate("text.textContent.split('\\n')[lit.offsetTop / lit.offsetHeight]")
    assert_equal(highlighted.strip(), ":: data!sequence,value;")
    assert_equal(press_key("ArrowLeft").startswith("start"), True)
    assert_equal("data = empty" in page.inner_text("#values"), True)
    cycle_start = press_key("c")
    assert_equal(press_key("End") != cycle_start, True)
    assert_equal(press_key("ArrowRight"), cycle_start)
    assert_equal(page.locator("#drawing .cycle").count() > 0, True)
    assert_equal(page.locator("#drawing .message").count() > 0, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lariat", type=Path)
    parser.add_argument("--screenshots", type=Path, metavar="DIR")
    args = parser.parse_args()
    chromium = shutil.which("chromium") or sys.exit("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        # Chromium does not start as root with its sandbox enabled.
        browser = playwright.chromium.launch(
            executable_path=chromium, args=CHROMIUM_FLAGS, chromium_sandbox=os.geteuid() != 0
        )
        page = browser.new_page(viewport={"width": 1200, "height": 700}, offline=True)
        browser_errors: list[str] = []
        page.on("pageerror", lambda error: browser_errors.append(str(error)))
        page.on("console", lambda message: browser_errors.append(message.text))

        def open_page(name: str, text: str, *options: str) -> float:
            """Open the counterexample page of the model `text`. Return the load time in seconds."""
            Path(directory, name).write_text(text)
            command = [args.lariat.resolve(), "check", name, *options, "--html", f"{name}.html"]
            result = subprocess.run(command, cwd=directory, capture_output=True, check=False)
            assert_equal(result.returncode, 1)
            start_time = time.monotonic()
            page.goto(Path(directory, f"{name}.html").as_uri())
            page.evaluate("new Promise(requestAnimationFrame)")
            return time.monotonic() - start_time

        def save_screenshot(name: str) -> None:
            if args.screenshots:
                page.screenshot(path=args.screenshots / f"{name}.png")

        protocol = (PROJECT_DIRECTORY / "models/alternating_bit.pml").read_text()
        formula = "[] (expected == 1 -> <> (expected == 2))"
        open_page("alternating_bit.pml", protocol, "--ltl", formula, "--fair")
        check_navigation(page)
        page.keyboard.press("ArrowRight")
        save_screenshot("counterexample")

        open_page("markup.pml", f'init {{ printf("{INJECTED_MARKUP}"); assert(false) }}')
        page.keyboard.press("End")
        assert_equal(page.evaluate("[window.injected ?? 0, document.images.length]"), [0, 0])
        assert_equal([INJECTED_MARKUP in page.inner_text(pane) for pane in ("#text", "#values")], [True, True])

        seconds = open_page("long.pml", LONG_TRACE_MODEL)
        page.keyboard.press("End")
        step_count = int(page.inner_text("#position").split()[1])
        save_screenshot("long")
        print(f"a trace of {step_count} steps opens in {seconds:.2f} s")
        assert_equal((step_count >= 10_000, seconds < 2), (True, True))
        assert_equal("j = 2500" in page.inner_text("#values"), True)
        assert_equal(browser_errors, [])


if __name__ == "__main__":
    main()
