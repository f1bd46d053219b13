"""The `transformers` front end, on a tiny encoder with random weights."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from spoken import sentence, sentence_folder

import zoo
from datamodules import FrontEnd, InputError, Recording


def tiny(folder, family="Wav2Vec2", **options):
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    config = getattr(transformers, f"{family}Config")(
        **sizes, conv_dim=(8,) * 7, num_conv_pos_embeddings=4, num_conv_pos_embedding_groups=2, **options
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = getattr(transformers, f"{family}ForCTC")(config).eval()
    model.save_pretrained(folder)
    return model.base_model


@pytest.mark.parametrize(
    ("family", "options"),
    [("Wav2Vec2", {}), ("Wav2Vec2", {"do_stable_layer_norm": True}), ("Hubert", {}), ("WavLM", {})],
)
def test_frames_are_the_layer_of_the_library(tmp_path, family, options):
    model, samples = tiny(tmp_path, family, **options), sentence()[0].astype(np.float32)
    with torch.no_grad():
        normal = torch.from_numpy((samples - samples.mean()) / np.sqrt(samples.var() + 1e-7))
        expected = model(normal[None], output_hidden_states=True).hidden_states[1][0]
    frames = FrontEnd(f"encoder:{tmp_path}:1")(Recording(samples))
    np.testing.assert_allclose(frames.values[::2], expected, atol=1e-5)
    np.testing.assert_array_equal(frames.times, FrontEnd()(Recording(samples)).times)


def test_a_model_keeps_its_encoder(tmp_path):
    tiny(tmp_path / "encoder")
    model = zoo.DPHMM(10).fit(sentence_folder("in", 2), front_end={"kind": f"encoder:{tmp_path}/encoder:2"})
    model.save_pretrained("model")
    long = np.tile(sentence()[0], 12)
    found = zoo.load("model").predict(long).items[0].tiers
    assert found == model.predict(long).items[0].tiers and found["units"][-1].end > 20


def test_only_known_architectures_and_safetensors_are_read(tmp_path):
    def read(layer=1):
        FrontEnd(f"encoder:{tmp_path}:{layer}")(Recording(np.zeros(800)))

    Path("config.json").write_text(json.dumps({"model_type": "custom", "auto_map": {"AutoModel": "code.Model"}}))
    Path("pytorch_model.bin").touch()
    with pytest.raises(InputError, match="only from safetensors"):
        read()
    Path("model.safetensors").touch()
    with pytest.raises(InputError, match="not 'custom'"):
        read()
    Path("config.json").write_text(json.dumps({"model_type": "hubert", "num_hidden_layers": 2}))
    with pytest.raises(InputError, match="layers 0 to 2"):
        read(3)
    with pytest.raises(InputError, match="encoder:NAME:LAYER"):
        FrontEnd("encoder:no-layer")
