"""Writes models.tsv from the genai-prices package: pip install genai-prices, and run this."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers  # type: ignore[import-not-found]

HOSTS = {
    "anthropic": "api.anthropic.com",
    "cerebras": "api.cerebras.ai",
    "deepseek": "api.deepseek.com",
    "fireworks": "api.fireworks.ai",
    "google": "generativelanguage.googleapis.com",
    "groq": "api.groq.com",
    "mistral": "api.mistral.ai",
    "moonshotai": "api.moonshot.ai",
    "openai": "api.openai.com",
    "openrouter": "openrouter.ai",
    "together": "api.together.xyz",
    "x-ai": "api.x.ai",
    "zai": "api.z.ai",
}
COLUMNS = "host, model, context, four prices, the tokens past which a prompt is long, four prices for that"
PRICES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def names(clause: Any) -> Iterator[str]:
    """The names that a model's clause matches exactly."""
    for part in getattr(clause, "or_", []):
        yield from names(part)
    if hasattr(clause, "equals"):
        yield clause.equals


def fields(model: Any) -> list[object]:
    # Where a price depends on the hour, this one is in the dearer part of the day.
    prices = model.get_prices(datetime.now(UTC).replace(hour=8))
    given = [getattr(prices, name, None) for name in PRICES]
    tiers = [getattr(price, "tiers", []) for price in given]
    usual = [getattr(price, "base", price) for price in given]
    long = [own[-1].price if own else price for own, price in zip(tiers, usual, strict=True)]
    return [model.context_window, *usual, *([tiers[0][0].start, *long] if tiers[0] else [])]


def main() -> None:
    rows: dict[str, list[object]] = {}
    for provider in (provider for provider in providers if provider.id in HOSTS):
        for model in provider.models:
            for name in (model.id, *names(model.match)):
                rows.setdefault(f"{HOSTS[provider.id]}\t{name.lower()}", fields(model))
    lines = [
        f"# From genai-prices {version('genai-prices')}, by Pydantic, under the licence in LICENSE beside this.",
        f"# {COLUMNS}. Prices are dollars for a million tokens: input, output, cached, cache write.",
    ]
    for key, row in sorted(rows.items()):
        lines.append("\t".join([key, *("" if field is None else str(field) for field in row)]).rstrip())
    Path(__file__).with_name("models.tsv").write_text("\n".join(lines) + "\n")


main()
