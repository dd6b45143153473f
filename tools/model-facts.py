"""Prints hal's table of facts about models: model-facts.py LITELLM_WHEEL.

Prices are US dollars for a million tokens. A request of more than `long_above` input tokens has the
prices that start with `long_`.
"""

import csv
import datetime
import json
import re
import sys
import zipfile
from pathlib import Path
from typing import Any

VENDORS = ("anthropic", "gemini", "openai")
PRICES = {
    "input": "input_cost_per_token",
    "cached": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "output": "output_cost_per_token",
}
TODAY = datetime.date.today().isoformat()


def prices(entry: dict[str, Any]) -> dict[str, str]:
    for change in entry.get("scheduled_pricing", []):
        if change["effective_at"][:10] <= TODAY:
            entry = entry | change
    tiers = {"": ""}
    row = {}
    for name in entry:
        if found := re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", name):
            tiers["long_"], row["long_above"] = found[1], found[2] + "000"
    for start, end in tiers.items():
        for column, name in PRICES.items():
            # With no price for the cache, its tokens cost what others do.
            fallbacks = [name + end, name, PRICES["input"] + end]
            price = next(entry[key] for key in fallbacks if key in entry)
            row[start + column] = f"{price * 1e6:.6g}"
    return row


def facts(entry: dict[str, Any]) -> dict[str, Any]:
    vendor = entry["litellm_provider"]
    # An older Claude can reason, but does so only if it is told to.
    thinks = entry.get("thinking_always_on") or entry.get("thinking_on_by_default")
    flags = {
        "images": entry.get("supports_vision"),
        "pdfs": entry.get("supports_pdf_input"),
        "reasons": thinks if vendor == "anthropic" else entry.get("supports_reasoning"),
        "hides_notes": vendor == "anthropic" and entry.get("thinking_always_on"),
    }
    row = {"context": entry["max_input_tokens"]}
    row |= {name: "T" if flag else "F" for name, flag in flags.items()}
    return row | prices(entry)


def is_wanted(name: str, entry: dict[str, Any]) -> bool:
    needed = ("supports_function_calling", "max_input_tokens", "input_cost_per_token")
    return (
        entry.get("litellm_provider") in VENDORS
        and entry.get("mode") in ("chat", "responses")
        and all(entry.get(key) for key in needed)
        and not name.startswith("ft:")
    )


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as files:
        table = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    rows = {}
    for name, entry in table.items():
        if is_wanted(name, entry):
            prefix = entry["litellm_provider"] + "/"
            rows[prefix + name.removeprefix(prefix)] = facts(entry)

    version = wheel.name.split("-")[1]
    print(f"# Made by tools/model-facts on {TODAY}, from LiteLLM {version} (MIT licence).")
    flags = ["images", "pdfs", "reasons", "hides_notes"]
    columns = ["model", "context", *flags, *PRICES, "long_above", *(f"long_{n}" for n in PRICES)]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    for model, row in sorted(rows.items()):
        # hal looks a dated name up without its date too.
        undated = re.sub(r"-\d{4}-?\d\d-?\d\d$", "", model)
        if undated == model or rows.get(undated) != row:
            writer.writerow({"model": model} | row)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
