"""Training a bundled model from its recipe."""

import torch

from zoo.core.catalogue import method_class
from zoo.core.storage import check_writable
from zoo.reproduce.request import Recipe, Request
from zoo.reproduce.table import Row, Table, hardware


def train_checkpoint(recipe: Recipe, request: Request) -> Table:
    """Train, round the weights as they are shipped, score them on the corpus's test split, and save the model."""
    folder = request.folder(recipe)
    check_writable(folder)
    corpus, options = request.corpus(recipe, recipe)
    data = corpus(**options)
    model = method_class(recipe["method"])(seed=request.first_seed).fit(
        data, wandb=request.wandb, **request.fitting(recipe, recipe)
    )
    with torch.no_grad():
        for weights in model.parameters() if recipe.get("float16") else ():
            weights.copy_(weights.half())
    scores = model.evaluate(data)
    method = f"{recipe['measured_on']}. Seed {request.first_seed}. {hardware()}"
    as_written = not request.changes(recipe, recipe)
    model.note(scores, method if as_written else f"the test split of {recipe['corpus']}, with changes to the recipe")
    if as_written:
        model.record |= {"recipe": recipe["name"], "summary": recipe["summary"], "limits": recipe["limits"]}
    model.save_pretrained(folder)
    measured_on = f"Measured on {model.record['measured_on']}. Saved in {folder}."
    return Table(recipe["name"], recipe["name"], list(scores), [Row(recipe["name"], [[scores]])], measured_on)
