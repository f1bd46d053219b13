import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
from generated import vowel, write
from hypothesis import given
from hypothesis import strategies as st

from datamodules import InputError, TwoViewDataModule
from datamodules.tables import paired, read_table

VALUES = [[1.5, -2.25], [3.0, 4.5], [0.5, 6.0]]


def read(text, name="t.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(name, "").finite()


@pytest.mark.parametrize(
    ("text", "columns", "ids"),
    [
        ("1.5,-2.25\n3,4.5\n.5,6", None, None),
        ("a,b\n1.5,-2.25\n3,4.5\n.5,6\n", ["a", "b"], None),
        ("\ufeffa;b\r\n1,5;-2,25\r\n3;4,5\r\n0,5;6\r\n", ["a", "b"], None),
        ("1,5;-2,25\n3;4,5\n0,5;6\n", None, None),
        ("Results,\n\na,b\n1.5,-2.25\n,\n3,4.5\n\n.5,6\n,\n", ["a", "b"], None),
        ("sep=;\na;b;\n1.5;-2.25;\n3;4.5;\n.5;6;\n", ["a", "b"], None),
        ('"a, left", b\n"1.5", -2.25\n3, 4.5\n.5, 6\n', ["a, left", "b"], None),
        ("# a b\n1.5 -2.25\n 3  4.5\n.5 6\n", ["a", "b"], None),
        ("# a,b\n1.5,-2.25\n3,4.5\n.5,6\n", ["a", "b"], None),
        (",0,1\n0,1.5,-2.25\n1,3,4.5\n2,.5,6\n", None, ["0", "1", "2"]),
        ("0,1\n1.5,-2.25\n3,4.5\n.5,6\n", None, None),
        ("a\tSubject\tb\n1.5\t007\t-2.25\n3\t8\t4.5\n.5\t9\t6\n", ["a", "b"], ["007", "8", "9"]),
        ("s1,1.5,-2.25\ns2,3,4.5\ns3,.5,6\n", None, ["s1", "s2", "s3"]),
        ('"a" "b"\n"r1" 1.5 -2.25\n"r2" 3 4.5\n"r3" .5 6\n', ["a", "b"], ["r1", "r2", "r3"]),
    ],
)
def test_tables_as_people_save_them(text, columns, ids):
    table = read(text)
    assert (table.values.tolist(), table.columns, table.ids) == (VALUES, columns, ids)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n1,2\n3,\n", "row 2, column 'b'"),
        ("a,b\n1,2\n3,n.d.\n", "row 2, column 'b' holds 'n.d.'"),
        ("a,b\n1,2\n3,4,5\n", "line 3"),
        ("a,a\n1,2\n", "repeat"),
        ("a\tb\n1,234\t2\n", "decimals or thousands"),
        ("id,a\nx,1\nTotal,1\n", "summary"),
        ("a,b\n5%,1\n6%,2\n", "'5%'"),
        ("a,b\n1,2\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_tables(text, message):
    with pytest.raises(InputError, match=f"t.csv.*{message}"):
        read(text)


@given(
    st.integers(0, 999),
    st.integers(2, 6),
    st.integers(1, 4),
    st.sampled_from([",.", ";.", ";,", "\t.", "\t,"]),
    st.booleans(),
    st.booleans(),
)
def test_what_pandas_writes_is_read_back(seed, rows, columns, marks, header, index):
    values = np.random.default_rng(seed).normal(size=(rows, columns + 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "t.csv")
        pd.DataFrame(values).to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=index and header)
        np.testing.assert_allclose(read_table(path, "").values, values)


def test_binary_formats():
    np.save("t.npy", VALUES)
    np.savez("t.npz", only=VALUES)
    scipy.io.savemat("t.mat", {"X": VALUES, "other": [1]})
    pd.DataFrame(VALUES, columns=["a", "b"]).to_parquet("t.parquet")
    for name in ("t.npy", "t.npz", "t.mat:X", "t.parquet"):
        assert read_table(name, "").values.tolist() == VALUES
    with pytest.raises(InputError, match="X, other"):
        read_table("t.mat", "")
    np.save("code.npy", np.array([print], object))
    with pytest.raises(InputError, match=r"code\.npy"):
        read_table("code.npy", "")


def test_rows_are_paired_by_id():
    first = read("id,a\nx,1\ny,2\nz,3\n", "1.csv")
    assert paired(first, read("id,b\nz,30\nx,10\ny,20\n"))[1].values.ravel().tolist() == [10, 20, 30]
    with pytest.raises(InputError, match="only one of them: w, z"):
        paired(first, read("id,b\nw,30\nx,10\ny,20\n"))


def track_rows(text):
    write("in/a.wav", vowel("IY", 2))
    Path("in/a.csv").write_text(text)
    data = TwoViewDataModule("in", front_end={"context": 0})
    examples = data.examples("test")
    return examples.fields[1].take(np.arange(len(examples))).numpy()


def test_tracks_are_sampled_at_the_frames():
    times = np.arange(0, 1.5, 0.004)
    seconds = track_rows("time,x,y\n" + "".join(f"{t},{t},{'' if 0.5 < t < 0.7 else 2 * t}\n" for t in times))
    assert len(seconds) == pytest.approx(150, abs=2)
    np.testing.assert_allclose(np.diff(seconds[:-3], axis=0), np.tile([0.01, 0.02], (len(seconds) - 4, 1)), atol=1e-5)
    in_ms = "".join(f"{1000 * t},{t},{2 * t}\n" for t in times)
    np.testing.assert_allclose(track_rows(f"Time (ms),x,y\n{in_ms}"), seconds, atol=1e-5)
    with pytest.raises(InputError, match="time_ms"):
        track_rows(f"time,x,y\n{in_ms}")
    with pytest.raises(InputError, match="row 3"):
        track_rows("time,x\n0,1\n0.1,2\n0.1,3\n")


def test_a_lone_recordings_validation_frames_do_not_overlap_its_training_frames(xrmb):
    examples = TwoViewDataModule(xrmb / "JW11/tp002.wav").examples("train")
    train, held = (examples.fields[0].windows[index] for index in examples.split(0, 5))
    assert np.abs(train[:, None] - held).min() > 2 * (3 + 4)


def test_missing_rows_never_shift_the_pairing():
    with pytest.raises(InputError, match="row 2, column 1"):
        read("1,2\nnan,nan\n3,4\n")
    with pytest.raises(InputError, match="row 2 is empty in only one"):
        paired(read("1,2\n,\n3,4\n5,6\n", "1.csv"), read("1,2\n3,4\n,\n5,6\n"))


@pytest.mark.parametrize("name", ["subj_id", "SubID", "Subject No", "PTID", "src_subject_id", "mouse"])
def test_numeric_ids_are_no_features(name):
    table = pd.DataFrame({name: np.arange(1001, 1011), "value": np.arange(10) / 4})
    table.to_csv("1.csv", index=False)
    table[::-1].to_csv("2.csv", index=False)
    if name == "mouse":
        with pytest.raises(InputError, match="id_column"):
            TwoViewDataModule("1.csv", "2.csv").examples("train")
    first, second = TwoViewDataModule("1.csv", "2.csv", id_column="mouse").examples("train").fields
    assert first.values.tolist() == second.values.tolist() == [[n / 4] for n in range(10)]
