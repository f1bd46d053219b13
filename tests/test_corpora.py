"""Each corpus module on a generated corpus in its layout."""

import hashlib
import io
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from generated import nonlinear, vowel, write

import datamodules as dm
import zoo
from datamodules.corpora.locate import Download, locate


def names(data, split):
    return [getattr(source, "recording", source).name for source in data.sources(split)]


def test_xrmb_raw(xrmb):
    data = dm.XRMBDataModule(xrmb)
    assert {name[:4] for name in names(data, "train")} == {"JW11"}
    assert [field.take(np.arange(2)).shape[1] for field in data.examples("train").fields] == [273, 112]
    assert all(pair.spans is None for pair in data.sources("train"))
    assert len(data.examples("test")) == 6 * 135
    assert zoo.CCA(2).fit(data).evaluate(data)["total_correlation"] > 1.5
    with pytest.raises(dm.InputError, match="no speaker 'JW1'"):
        dm.XRMBDataModule(xrmb, test_speakers=["JW1"]).sources("test")


def test_xrmb_archives_and_separate_annotations(xrmb, monkeypatch):
    shutil.copytree(xrmb, "labels", ignore=shutil.ignore_patterns("*.wav", "*.txy"))
    Path("data/xrmb").mkdir(parents=True)
    with tarfile.open("data/xrmb/raw.tar", "w") as archive:
        archive.add(xrmb, ".", filter=lambda member: None if member.name.endswith("TextGrid") else member)
    monkeypatch.setenv("ZOO_DATA", "data")
    with pytest.raises(dm.InputError, match="no phone alignments"):
        dm.XRMBDataModule().sources("test")
    assert len(dm.XRMBDataModule(annotations=Path("labels")).examples("test")) == 6 * 135
    assert [path.name for path in Path("data/xrmb").iterdir()] == ["raw.tar"]


def test_xrmb_tracks_in_other_units_score_the_same(xrmb):
    model = zoo.DCCA(2, hidden=[16]).fit(xrmb / "JW11", max_epochs=1)
    shutil.copytree(xrmb / "JW12", "mm")
    for path in Path("mm").glob("*.txy"):
        track = np.loadtxt(path)
        np.savetxt(path.with_suffix(".csv"), np.where(track == 1e6, np.nan, track / [1e6, *[1e3] * 16]), delimiter=",")
        path.unlink()
    assert model.evaluate("mm") == pytest.approx(model.evaluate(xrmb / "JW12"), abs=1e-4)
    np.testing.assert_allclose(model.predict("mm", view=2), model.predict(xrmb / "JW12", view=2), atol=1e-3)


@pytest.mark.parametrize("one_file", [False, True])
def test_xrmb_prepared_files(one_file):
    x, y = nonlinear(300)
    first = {"X1": x[:200], "XV1": x[200:220], "XTe1": x[220:]}
    second = {"X2": y[:200], "XV2": y[200:220], "XTe2": y[220:], "trainLabel": np.zeros((200, 1), "uint8")}
    for suffix, arrays in {"": first | second}.items() if one_file else {"1": first, "2": second}.items():
        scipy.io.savemat(f"XRMBf2KALDI_window7_single{suffix}.mat", arrays)
    model = zoo.CCA().fit("xrmb", root=".")
    assert model.evaluate("xrmb", root=".") == pytest.approx(
        zoo.CCA().fit((x[:200], y[:200])).evaluate((x[220:], y[220:]))
    )
    assert len(model.predict("xrmb", root=".", view=2)) == 80
    with pytest.raises(dm.InputError, match="another front end"):
        zoo.load("cca-xrmb").evaluate("xrmb", root=".")


def test_xrmb_vowels(xrmb):
    data = dm.XRMBVowelsDataModule(xrmb, tokens=2)
    assert (len(data.sources("train")), len(data.sources("test"))) == (18, 36)
    assert not set(names(data, "train")) & set(names(data, "test"))
    assert all(token.end - token.start == pytest.approx(0.09) for token in data.sources("test"))


def test_hillenbrand():
    tokens = [f"{talker}{code}" for talker in ("m01", "w10") for code in ("ah", "uh")]
    for token in tokens:
        write(f"{'men' if token[0] == 'm' else 'women'}/{token}.wav", vowel("AH", 0.5))
    rows = "".join(f"{token}  100.0   300.5   200.0  210.0\r\n" for token in [*tokens, "b01ae"])
    Path("timedata.dat").write_text(f"Start = Start of vowel nucleus\r\n\r\nFile Start End\r\n{rows}")
    found = dm.HillenbrandDataModule(Path()).sources("test")
    assert [(each.speaker, each.label, each.start, each.end) for each in found] == [
        ("w10", v, 0.1, 0.3005) for v in ("AA", "AH")
    ]


def test_vj():
    verdicts = []
    for speaker in ("101", "102", "103"):
        for code, verdict in [
            ("ii", "acceptable "),
            ("ae", "acceptable"),
            ("oo", "acceptable"),
            ("uu", "bad"),
            ("ii-ae", "acceptable"),
        ]:
            write(f"VJCorpus/vowels/{speaker}/{speaker}_x_{code}_l_l_n.WAV", np.r_[np.zeros(999), vowel("IY")])
            verdicts.append(f"{speaker}_x_{code}_l_l_n.wav \t{verdict}\tnote\n")
    Path("VJCorpus/doc").mkdir()
    Path("VJCorpus/doc/sndFileInfo.txt").write_text("header\n" * 9 + "".join(verdicts))
    assert names(dm.VJDataModule(Path(), vowels=4), "test") == ["103_x_ae_l_l_n", "103_x_ii_l_l_n"]
    assert zoo.MLP().fit("vj", root=".", train_speakers=["101"], max_epochs=1).labels == ["AE", "IY", "OW"]


def test_zerospeech_2017():
    write("mandarin/A08.wav", vowel("IY", 2))
    Path("mandarin.vad").write_text("A08 0.5 1\nA08 1.2 1.9\nGHOST 0 1\n")
    Path("mandarin.phn").write_text("A08 0 0.5 SIL\nA08 0.5 1 q\nA08 1.2 1.9 i1\n")
    Path("mandarin.wrd").write_text("A08 1.2 1.9 七\n", encoding="utf-8")
    utterances, gold = next(iter(dm.ZeroSpeechDataModule(Path(), "mandarin").test_dataloader())).fields
    assert [each.frames.times[0] for each in utterances] == pytest.approx([0.5125, 1.2125])
    assert gold == [
        {"phones": [(0.5, 1, "q")], "words": []},
        {"phones": [(1.2, 1.9, "i1")], "words": [(1.2, 1.9, "七")]},
    ]


def test_zerospeech_xitsonga():
    for number in (7, 8):
        write(f"audio/001/nchlt_tso_001m_000{number}.wav", vowel("IY"))
    Path("xitsonga_files.txt").write_text("nchlt_tso_001m_0007.wav\n")
    assert names(dm.ZeroSpeechDataModule(Path(), "xitsonga"), "train") == ["nchlt_tso_001m_0007"]
    Path("xitsonga_files.txt").write_text("nchlt_tso_001m_0009.wav\n")
    with pytest.raises(dm.InputError, match="lacks 1"):
        dm.ZeroSpeechDataModule(Path(), "xitsonga").sources("train")


def test_zerospeech_buckeye():
    words = "-1.0 122 {B_TRANS}; S; S; null 0.5 122 <SIL>; S\n 0.8 122 go; g ow; g ow; VB\n\n 1.2 122 up; ah p\n"
    words += " 1.1 122 oops; u\n 1.6 122 <NOISE>; U; U; null\n 1.9 122 now; n aw; n aw; RB\n"
    for name in ("s01/s0101a/s0101a", "s02/s0201a"):
        write(f"{name}.wav", vowel("IY", 2))
        Path(f"{name}.words").write_text(f"signal s0101a\nnfields 1\n#\n{words}")
        Path(f"{name}.phones").write_text("#\n 0.5 122 SIL\n 0.6 122 g+1\n 0.7 122\n 0.8 122 ow; *\n")
    utterances, gold = next(iter(dm.ZeroSpeechDataModule(Path()).test_dataloader())).fields
    assert [(each.recording.start, each.recording.end) for each in utterances] == [(0.5, 1.2), (1.6, 1.9)]
    assert gold[0] == {"words": [(0.5, 0.8, "go"), (0.8, 1.2, "up")], "phones": [(0.5, 0.6, "g"), (0.7, 0.8, "ow")]}


def test_brent_parts():
    Path("br-phono.txt").write_text("yu want\n" * 8000 + "#% 6\n")
    data = dm.BrentDataModule(Path(), train="first", test="rest")
    assert len(data.examples("train")) == 8000
    assert next(iter(data.test_dataloader())).fields[1] == [[("#", "%"), ("6",)]]


def test_downloads_are_checked(hub, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE", "cache")
    hub.repos["a/b"] = {"one": b"1", "two": b"2"}
    files = {name: f"{hub.url}/a/b/resolve/main/{name}" for name in ("one", "two")}
    with pytest.raises(dm.InputError, match="SHA-256"):
        locate("toy", None, "", Download(files, "0" * 64))
    with pytest.raises(dm.InputError, match=r"download failed.*Ask us"):
        locate("toy", None, "Ask us.", Download({"x": f"{hub.url}/a/b/resolve/main/x"}, ""))
    download = Download(files, hashlib.sha256(b"12").hexdigest())
    assert (locate("toy", None, "", download)[0] / "two").read_bytes() == b"2"
    hub.requests.clear()
    locate("toy", None, "", download)
    assert not hub.requests


def test_archives_stay_in_the_cache():
    with tarfile.open("bad.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo("../../escaped"), io.BytesIO())
    with pytest.raises(dm.InputError, match=r"bad\.tar"):
        locate("toy", Path(), "")


def test_a_private_corpus_says_where_to_get_it(command):
    assert "washington.edu" in command("train", "mlp", "vj", "--out", "m", fails=True).err
    assert "text segmentation" in command("train", "mlp", "brent", "--out", "m", fails=True).err
