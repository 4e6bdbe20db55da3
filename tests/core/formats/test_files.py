"""Paths, bytes and size limits, whatever the format."""

import json
import os
from pathlib import Path

import pytest

import limitlab as ll
from limitlab.formats import files

DATA = Path(__file__).parents[2] / "data"
MODEL = ll.counting(n=5, b=3.2, sigma_b=0.3)


@pytest.mark.parametrize("name", ["one-channel.txt", "one-channel.json", "version-1.toml"])
def test_content_decides_the_format_however_it_was_saved(name, tmp_path):
    data = (DATA / name).read_bytes()
    (tmp_path / "modèle.dat").write_bytes(b"\xef\xbb\xbf\r\n" + data.replace(b"\n", b"\r\n"))
    assert ll.load(tmp_path / "modèle.dat") == ll.load(str(DATA / name)) == ll.loads(data.decode())


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b" \n", "the file is empty"),
        (b"n,b\n5,3.2\n", "not a Limit Lab TOML model"),
        (b"imax 1\n# caf\xe9\n", "line 2: this is not UTF-8"),
        ("imax 1".encode("utf-16"), "save the file as UTF-8"),
        (b'// mine\n{"channels": []}', "line 1: this is not valid JSON"),
        (b'[{"channels": []}]', "a pyhf workspace must be a table"),
        (b"imax 1\n", "no 'rate' line"),
        (b"imax 1\n" + b"prose\n" * 100_000, "limit of 100,000 lines"),
        (b"imax 1\nbin" + b" ab" * 4_000_000, "line 2: it has more than the limit"),
        (b'{"channels": [' + b"[]," * 5_000_000, "limit of 5,000,000 lists, tables and keys"),
        (b"version = 3\nx = [" + b"0," * 12_000_001, "limit of 12,000,000 values"),
        (b"version = 3\n[channels.a]\nn = [" + b"1, " * 5001 + b"]\n?", "5,001 bins"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_errors_name_the_file(data, cause, tmp_path):
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(ll.InputError, match=cause) as error:
        ll.load(tmp_path / "bad")
    assert str(error.value).startswith(str(tmp_path / "bad"))


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "large").open("wb") as stream:
        stream.truncate(200_000_001)
    with pytest.raises(ll.InputError, match="large: the file is larger than the limit of 200 MB"):
        ll.load(tmp_path / "large")


def test_wrong_arguments(tmp_path):
    for call, argument, cause in [
        (ll.load, tmp_path / "missing", "missing: cannot be read"),
        (ll.load, tmp_path, "cannot be read"),
        (ll.load, ll.dumps(MODEL), "use loads"),
        (ll.loads, tmp_path, "use load"),
        (ll.dumps, "card.txt", "expected a Model"),
    ]:
        with pytest.raises(ll.InputError, match=cause):
            call(argument)


def test_save_follows_links_and_keeps_permissions(tmp_path):
    file, link = tmp_path / "model.toml", tmp_path / "link.toml"
    file.write_text("old")
    file.chmod(0o600)
    link.symlink_to(file)
    ll.save(MODEL, link)
    assert (ll.load(file), file.stat().st_mode & 0o777, link.is_symlink()) == (MODEL, 0o600, True)


def test_failed_save_loses_nothing(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    file = tmp_path / "model.toml"
    file.write_text("old")
    with pytest.raises(ll.InputError, match="not a writable file"):
        ll.save(MODEL, tmp_path)
    with pytest.raises(ll.InputError, match="not valid Unicode"):
        ll.save(ll.Model([ll.channel("\ud800", 1, {"s": 1})]), file)
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    with pytest.raises(ll.InputError, match="can be read back"):
        ll.save(ll.Model([ll.channel("x" * 1000, 1, {"s": 1})]), file)
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ll.InputError, match="No space left"):
        ll.save(MODEL, file)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def card(channels, nuisances):
    bins = " ".join(f"c{i}" for i in range(channels))
    rows = ["observation 1", "process s", "process 0", "rate 1"]
    head = [f"bin {bins}", *(row + f" {row.split()[1]}" * (channels - 1) for row in rows)]
    return "\n".join([head[1], head[0], *head[2:]]) + "".join(
        f"\nk{k} lnN 1.1{' -' * (channels - 1)}" for k in range(nuisances)
    )


def toml(channels, nuisances):
    return (
        "version = 1\n"
        + "".join(f"[channels.c{i}]\nn = 1\nsignals.s = 1\n" for i in range(channels))
        + "".join(f"[nuisances.k{k}]\nexponential.c0.s = 1.1\n" for k in range(nuisances))
    )


def workspace(channels, nuisances):
    data = [1] * channels
    shift = {"hi_data": [2, *data[1:]], "lo_data": data}
    modifiers = [{"name": f"k{k}", "type": "histosys", "data": shift} for k in range(nuisances)]
    modifiers.append({"name": "mu", "type": "normfactor", "data": None})
    sample = {"name": "s", "data": data, "modifiers": modifiers}
    return json.dumps(
        {
            "channels": [{"name": "c", "samples": [sample]}],
            "observations": [{"name": "c", "data": data}],
            "measurements": [{"name": "m", "config": {"poi": "mu"}}],
        }
    )


@pytest.mark.parametrize("write", [card, toml, workspace])
def test_size_limits(write):
    assert len(ll.loads(write(5000, 1)).arrays.counts) == 5000
    assert len(ll.loads(write(1, 6000)).nuisances) == 6000
    with pytest.raises(ll.InputError, match="5,001 bins are more than the limit of 5,000"):
        ll.loads(write(5001, 1))
    with pytest.raises(ll.InputError, match="6,001 nuisances are more than the limit of 6,000"):
        ll.loads(write(1, 6001))


def test_a_small_file_cannot_describe_a_huge_model():
    rates = "{ " + ", ".join(f"p{j} = 2" for j in range(6)) + " }"
    text = toml(1000, 1000).replace("signals.s = 1", f"signals = {rates}")
    with pytest.raises(ll.InputError, match="5,000,000 effects"):
        ll.loads(text.replace("exponential.c0.s = 1.1", f"exponential = {rates}"))
