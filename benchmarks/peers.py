"""wb.sample beside nautilus, pocoMC, dynesty and emcee. Rewrites the published results.

uv run --group peers python benchmarks/peers.py [PROBLEM ...] --samplers nautilus --data FOLDER
uv run python benchmarks/peers.py

A run is recorded as it ends, and is repeated only for another version. With no samplers, none runs.
"""

import argparse
import itertools
import json
import subprocess
from importlib import metadata
from pathlib import Path

from comparison import figure, measure, records, references, tables
from comparison.problems import PROBLEMS
from comparison.records import Job
from comparison.samplers import OURS, SAMPLERS

ROOT = Path(__file__).resolve().parents[1]
README, PAGE = ROOT / "README.md", ROOT / "docs" / "peers.md"


def version_of(sampler: str, commit: str | None) -> str:
    if sampler == OURS:
        command = ["git", "describe", "--always", "--dirty"]
        return commit or subprocess.check_output(command, cwd=ROOT, text=True).strip()
    try:
        return metadata.version(SAMPLERS[sampler].distribution)
    except metadata.PackageNotFoundError:
        raise SystemExit(f"{sampler} is not installed. Run with `uv run --group peers`.") from None


def with_data(names: list[str], folder: Path) -> list[str]:
    missing = {
        name: path for name in names for path in PROBLEMS[name].paths(folder) if not path.exists()
    }
    for name, path in missing.items():
        print(f"Skipping {name}: {path} is missing. See --data.")
    return [name for name in names if name not in missing]


def compute_references(names: list[str], folder: Path) -> None:
    stored = json.loads(references.STORED.read_text())
    for name in names:
        if (problem := PROBLEMS[name]).reference:
            stored[name] = problem.reference(*problem.paths(folder))
    references.STORED.write_text(json.dumps(stored) + "\n")


def run_missing(names: list[str], options: argparse.Namespace) -> None:
    versions = {sampler: version_of(sampler, options.commit) for sampler in options.samplers}
    for seed, name, sampler in itertools.product(options.seeds, names, options.samplers):
        job = Job(sampler, versions[sampler], name, seed)
        if not any(record.job == job for record in records.read(records.KEPT)):
            measure.in_child(job, options.data, options.cap_seconds)


def publish() -> None:
    runs = records.latest(records.read(records.KEPT))
    pages = {
        README: {"summary": tables.summary(runs)},
        PAGE: {"setup": tables.setup(runs), "runs": tables.every_run(runs)},
    }
    for path, blocks in pages.items():
        path.write_text(tables.fill(path.read_text("utf-8"), blocks), "utf-8")
    figure.draw(runs, PAGE.with_suffix(".png"))
    print(f"{tables.summary(runs)}\n\nEvery run is in {PAGE}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help="default: all")
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=[])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--data", type=Path, default=Path(), help="the folder of upstream files")
    parser.add_argument("--cap-seconds", type=float, default=3600.0, help="of processor time")
    parser.add_argument("--commit", help="of wb.sample, where it is not that of this clone")
    parser.add_argument("--references", action="store_true", help="compute them again first")
    options = parser.parse_args()
    if unknown := [problem for problem in options.problems if problem not in PROBLEMS]:
        parser.error(f"unknown problem {unknown[0]!r}; choose from {', '.join(PROBLEMS)}")
    if options.cap_seconds <= 0:
        parser.error("the cap must be positive")
    names = with_data(options.problems or list(PROBLEMS), options.data)
    if options.references:
        compute_references(names, options.data)
    run_missing(names, options)
    publish()


if __name__ == "__main__":
    main()
