"""wb.sample(surrogate=True) beside PyVBMC and GPry. Rewrites its tables in docs/peers.md.

uv run --group surrogate-peers python benchmarks/surrogate.py [MODEL ...] [--peers pyvbmc gpry]
uv run python benchmarks/surrogate.py --no-peers

A peer's run is kept as soon as it ends and is never repeated. wb.sample is measured afresh.
"""

import argparse
from importlib import metadata
from pathlib import Path

from comparison.tables import fill
from surrogates import measure, records, tables
from surrogates.records import Record
from surrogates.samplers import OURS, PEERS, SAMPLERS

from workbench.problems.smooth import SMOOTH

HERE = Path(__file__).resolve().parent
KEPT, LATEST = HERE / "surrogates" / "peers.jsonl", HERE / "surrogates" / "workbench.jsonl"
PAGE = HERE.parent / "docs" / "peers.md"

# The first model with each of 2, 3, 4, 5, 6 and 8 parameters.
PEER_MODELS = ["gamma_sample", "enzyme", "decay", "counts", "spectral_line", "yes_or_no"]


def installed_version(sampler: str) -> str:
    distribution = SAMPLERS[sampler].distribution
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        advice = "Run with `uv run --group surrogate-peers`, or pass --no-peers."
        raise SystemExit(f"{distribution} is not installed. {advice}") from None


def run(sampler: str, model: str, options: argparse.Namespace) -> Record:
    print(f"{model:<16}{sampler:<20}", end="", flush=True)
    record = measure.in_child(sampler, model, options.seed, options.cap_seconds)
    print(f"{record.calls:>7,} calls {record.own_seconds:6.1f} s  {record.status}", flush=True)
    return record


def is_due(peer: str, model: str, options: argparse.Namespace) -> bool:
    job = model, options.seed, installed_version(peer)
    kept = {r.sampler: r for r in records.read(KEPT) if (r.model, r.seed, r.version) == job}
    if earlier := kept.get(peer):
        return earlier.status == "capped" and earlier.cap_seconds < options.cap_seconds
    first = SAMPLERS[peer].retries
    return first is None or (first in kept and kept[first].status == "not converged")


def publish(seed: int) -> None:
    runs = [run for run in records.read(LATEST) + records.read(KEPT) if run.seed == seed]
    blocks = tables.blocks(runs)
    PAGE.write_text(fill(PAGE.read_text("utf-8"), blocks), "utf-8")
    print("", *blocks.values(), sep="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help="for the peers; default six")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--no-peers", dest="peers", action="store_const", const=[])
    parser.add_argument("--no-workbench", action="store_true", help="keep wb.sample's last rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cap-seconds", type=float, default=150.0)
    options = parser.parse_args()
    if unknown := [model for model in options.models if model not in SMOOTH]:
        parser.error(f"unknown model {unknown[0]!r}; choose from {', '.join(SMOOTH)}")
    if options.cap_seconds <= 0:
        parser.error("the cap must be positive")
    for peer in options.peers:
        for model in options.models or PEER_MODELS:
            if is_due(peer, model, options):
                records.append(KEPT, run(peer, model, options))
    if not options.no_workbench:
        LATEST.write_text("".join([run(OURS, model, options).to_line() for model in SMOOTH]))
    publish(options.seed)


if __name__ == "__main__":
    main()
