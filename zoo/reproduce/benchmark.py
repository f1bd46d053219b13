"""A benchmark: every row of a recipe, for every speaker and seed. Each finished run is kept on disk."""

import hashlib
import json
import logging
import os
import tempfile
import time
from importlib.metadata import version
from itertools import product
from typing import Any

from lightning.pytorch.utilities import rank_zero_only

from datamodules.files import write_text
from zoo.core.catalogue import method_class
from zoo.core.loading import load
from zoo.core.module import ZooModule
from zoo.core.options import plain
from zoo.reproduce.request import Recipe, Request
from zoo.reproduce.table import Row, Table, hardware

log = logging.getLogger(__name__)


def run_benchmark(recipe: Recipe, request: Request) -> Table:
    corpus, options = request.corpus(recipe, recipe["rows"][0]["method"])
    module = corpus(**options)
    speakers = options.get(recipe["fold"]) or module.speakers[-1 if request.quick else 0 :]
    folds = [speakers] if isinstance(speakers, str) else speakers
    seeds = [request.first_seed + n for n in range(request.seeds or (1 if request.quick else 3))]
    rows = []
    for row in recipe["rows"]:
        scores = {}
        for seed, speaker in product(seeds, folds):
            data = options | {recipe["fold"]: [speaker] if recipe["fold"].endswith("s") else speaker}
            data |= {recipe["seeded"]: seed} if "seeded" in recipe else {}
            job = {"method": row["method"], "base": row.get("base"), "trains": row.get("trains", True), "data": data}
            job |= {"fit": request.fitting(row) | {"seed": seed}, "columns": recipe["columns"]}
            scores[seed, speaker] = _finished(
                recipe, request, corpus, plain(job), f"{row['name']}, {speaker}, seed {seed}"
            )
        by_seed = [[scores[seed, speaker] for speaker in folds] for seed in seeds]
        rows.append(Row(row["name"], by_seed, row.get("paper"), row.get("baseline", False)))
    method = f"{recipe['protocol']} Speakers: {', '.join(folds)}. Seeds: {', '.join(map(str, seeds))}. {hardware()}."
    changed = any(request.changes(recipe, row) for row in recipe["rows"])
    title = recipe["title"] + (" (shortened or changed: not the benchmark's figures)" if changed else "")
    table = Table(recipe["name"], title, list(recipe["columns"]), rows, method, recipe["paper"])
    table.publish(request.folder(recipe), request.wandb)
    return table


def _finished(recipe: Recipe, request: Request, corpus: Any, job: dict[str, Any], title: str) -> dict[str, float]:
    """A run's scores: from disk, if the same job has been done on the same data by this release."""
    model = load(job["base"]) if job["base"] else method_class(job["method"])()
    inputs = [version("speech-zoo"), model.digest(), os.environ.get("ZOO_DATA"), corpus(**job["data"]).speakers]
    identity = json.dumps([job, inputs])
    path = request.folder(recipe) / "finished" / f"{hashlib.sha256(identity.encode()).hexdigest()[:20]}.json"
    if path.exists():
        return dict(json.loads(path.read_text(encoding="utf-8"))["scores"])
    log.info("Running %s.", title)
    started = time.perf_counter()
    if job["trains"]:
        model.fit(corpus(**job["data"]), **job["fit"])
    seconds = time.perf_counter() - started
    if rank_zero_only.rank:  # type: ignore[attr-defined]
        return dict.fromkeys(job["columns"], 0.0)
    model = _reloaded(model)
    scores = {
        name: model.evaluate(corpus(**job["data"] | column.get("data", {})))[column["metric"]]
        for name, column in job["columns"].items()
    }
    write_text(path, json.dumps({"job": job, "scores": scores, "seconds": seconds}, indent=1))
    return scores


def _reloaded(model: ZooModule) -> ZooModule:
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        return load(folder)
