"""One table, as people and spreadsheets save it."""

import gzip
import io
import re
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from xtriage.capture.source import Source
from xtriage.errors import InputError
from xtriage.flows.files import lines, outline_flow_files, read_flow_files
from xtriage.flows.files.times import parse_times

HEADER = "StartTime,Dur,Proto,SrcAddr,Sport,DstAddr,Dport,State,TotPkts,TotBytes,SrcBytes,SrcPkts,Label"
ROWS = [
    "2024/03/14 09:00:01,0.25,tcp,10.0.0.1,40001,10.0.0.2,80,FSPA_FSPA,10,2140,570,5,Benign",
    "2024/03/14 09:00:02,1.5,udp,10.0.0.1,40002,2001:db8::1,53,CON,2,228,94,1,Tunnel",
    "2024/03/14 21:00:03,1234.5,tcp,10.0.0.3,40003,10.0.0.2,22,S_RA,2,128,74,1,Scan",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"
CELLS = [line.split(",") for line in CLEAN.splitlines()]
reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def joined(cells, separator=",", change=lambda cell: cell):
    return "".join(separator.join(map(change, row)) + "\n" for row in cells)


def decimal_comma(cell):
    return cell.replace(".", ",") if re.fullmatch(r"\d+\.\d+", cell) else cell


def continental(cell):
    return f"{float(cell):,.2f}".translate(str.maketrans(",.", ".,")) if re.fullmatch(r"\d+(\.\d+)?", cell) else cell


def parquet(text):
    stream = io.BytesIO()
    pl.read_csv(text.encode(), try_parse_dates=True).write_parquet(stream)
    return stream.getvalue()


FORMS = {
    "semicolons and decimal commas": joined(CELLS, ";", decimal_comma),
    "thousands points": joined(CELLS, ";", continental),
    "quoted decimal commas": joined(CELLS, ",", lambda cell: f'"{decimal_comma(cell)}"'),
    "tabs": joined(CELLS, "\t"),
    "padded": joined(CELLS, "|", lambda cell: f" {cell} "),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": joined(CELLS, "\t").encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "upper-case headings": CLEAN.replace(HEADER, HEADER.upper()),
    "reordered": joined(row[::-1] for row in CELLS),
    "empty rows": CLEAN.replace("\n", "\n\n" + "," * 12 + "\n"),
    "title": "Flows, March\nExported by the SOC" + "," * 12 + "\n\n" + CLEAN,
    "index column": joined([str(number or ""), *row] for number, row in enumerate(CELLS)),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "repeated header": "\n".join([HEADER, ROWS[0], HEADER, ROWS[1], "\ufeff" + HEADER, ROWS[2]]),
    "totals": CLEAN + "Total,1236.25,,,,,,,14,2496,738,7,\n",
    "hex ports": CLEAN.replace(",80,", ",0x0050,"),
    "long IPv6": CLEAN.replace("2001:db8::1", "2001:DB8:0:0:0:0:0:1"),
    "day first": CLEAN.replace("2024/03/14", "14.03.2024"),
    "month first": CLEAN.replace("2024/03/14", "3/14/24"),
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": pl.read_csv(CLEAN.encode()).write_ndjson(),
    "parquet": parquet(CLEAN),
}


def test_the_clean_table(read):
    table = read(CLEAN)
    assert table.frame.row(0, named=True) == {
        "flow": 1, "start": 1710406801 * 10**9, "duration": 0.25, "src": 0, "dst": 2, "src_port": 40001,
        "dst_port": 80, "protocol": 6, "src_packets": 5, "dst_packets": 5, "src_bytes": 500, "dst_bytes": 1500,
        "src_payload": None, "dst_payload": None, "src_flags": 0x1B, "dst_flags": 0x1B, "label": "normal",
    }  # fmt: skip
    assert table.frame["src_payload"].to_list() == [None, 94 - 14 - 20 - 8, None]
    assert table.hosts.to_list() == ["10.0.0.1", "10.0.0.3", "10.0.0.2", "2001:db8::1"]


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, form):
    clean, table = read(CLEAN), read(FORMS[form])
    assert_frame_equal(table.frame, clean.frame)
    assert (table.hosts.to_list(), table.intake) == (clean.hosts.to_list(), clean.intake)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (",1.5,", ",soon,", 'Dur "soon" is not a number'),
        (",53,", ",70000,", "dst_port .* is out of range"),
        (",1.5,", ",1.5,1,", "it has 14 fields, not 13"),
        (",CON,2,228,94,1,Tunnel", "", "it has 7 fields, not 13"),
        (",udp,", ",u d p,", "its protocol cannot be read"),
        ("2024/03/14 09:00:02", "#VALUE!", 'the time "#VALUE!" cannot be read'),
        ("Tunnel", '"Tunnel', "a quote is out of place"),
        ("2001:db8::1", "10.0.0.256", 'the destination address "10.0.0.256" cannot be read'),
        ("03/14 09:00:02", "02/30 09:00:02", "the time .* cannot be read"),
    ],
)
def test_a_bad_row_is_counted_and_named_and_keeps_its_number(read, old, new, cause):
    table = read("A title\n" + CLEAN.replace(old, new))
    assert table.frame["flow"].to_list() == [1, 3]
    assert (table.intake.records, table.intake.skipped) == (3, {"bad row": 1})
    assert re.search(f"line 4: {cause}", *table.intake.problems)


def test_points_in_counts_are_thousands_though_no_comma_shows_it(read):
    header = "time;src_ip;dst_ip;dst_port;protocol;src_bytes;dst_bytes\n"
    rows = (f"2024-03-14 09:00:0{n};10.0.0.1;10.0.0.2;80;tcp;{size};60\n" for n, size in enumerate(("2.000", "1.054")))
    table = read(header + "".join(rows))
    assert (table.frame["src_bytes"].to_list(), table.intake.problems) == ([2000, 1054], [])


def test_only_the_first_bad_rows_are_named(read):
    table = read(CLEAN + "x\n" * 100)
    assert table.intake.skipped == {"bad row": 100}
    assert len(table.intake.problems) == 6
    assert table.intake.problems[-1].endswith("95 more bad rows")


def test_infinity_and_nan_are_unknown_values(read):
    table = read(CLEAN.replace("0.25", "NaN").replace("1.5", "Infinity"))
    assert table.frame["duration"].to_list() == [None, None, 1234.5]


def test_blocks_do_not_change_the_result(read, monkeypatch):
    text = CLEAN * 5 + "broken\n" + CLEAN
    whole = read(text)
    monkeypatch.setattr(lines, "BLOCK_CHARACTERS", 150)
    parted = read(text)
    assert_frame_equal(parted.frame, whole.frame)
    assert parted.intake == whole.intake


def test_cut_off_compressed_data_gives_what_came_before(read):
    rows = (ROWS[0].replace("40001", str(port)) for port in range(1, 5000))
    packed = gzip.compress("\n".join([HEADER, *rows]).encode())
    table = read(packed[: len(packed) // 2])
    assert 1000 < len(table.frame) < 4000
    assert "cut off" in table.intake.problems[0]


@pytest.mark.parametrize("form", ["gzip", "parquet"])
def test_a_pipe_can_be_outlined_and_then_read(monkeypatch, form):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(FORMS[form])))
    sources = [Source(Path("-"))]
    outline = outline_flow_files(sources)
    assert {"src", "start", "spkts"} <= outline.columns
    assert "sttl" not in outline.columns
    assert len(read_flow_files(sources).frame) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("DstAddr", "Target"), "nearest dialect is argus, but it lacks the columns DstAddr"),
        (CLEAN.replace("2024/03/14", "03/04/2024"), '"03/04/2024" could be day or month first'),
        (re.sub(r"2024/\S+ [\d:]+", "45365.375", CLEAN), "are a spreadsheet's days"),
        (HEADER, "holds no flows"),
        (bytes(range(1, 256)) * 9, r"not a capture or a flow table \(it holds binary data\)"),
        ("Dear reader\n", "not a capture or a flow table"),
        (b"PAR1" + bytes(50), "Parquet file is damaged"),
        ("x" * 100_000, "first line is longer than 64 kB"),
        (CLEAN + "x" * (2 << 20) + "\n", "longer than the limit of 1 MB"),
        (CLEAN + "x" * (20 << 20), "longer than the limit of 1 MB"),
        (CLEAN + "x\n" * 300_000, "over 100,000 lines close together are not rows; line 5"),
    ],
    ids=range(11),
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "text",
    [
        "2024-03-14T15:09:00Z", "2024-03-14T17:09:00.000000+0200", "2024-03-14 10:09:00-05:00", "2024-03-14 15:09",
        "14/03/2024 03:09:00 PM", "3/14/2024 3:09 PM", "14/03/24 15:09", "14-03-24 15:09:00", "14 Mar 2024 15:09:00",
        "March 14, 2024 15:09:00", "1710428940", "1710428940000", "1710428940,0",
    ],
)  # fmt: skip
def test_spellings_of_a_time(text):
    expected = int(datetime(2024, 3, 14, 15, 9, tzinfo=UTC).timestamp()) * 10**9
    assert parse_times(pl.Series([text, "never", None]), False, "file").to_list() == [expected, None, None]


def test_any_table_keeps_its_own_columns(read):
    text = "size;colour;src;Outcome\n1,5;red;a;0\n2,25;blue;b;1\n"
    table = read(text, any_table=True, label="outcome")
    assert table.kind == "table"
    assert table.frame.to_dict(as_series=False) == {
        "flow": [1, 2], "label": ["normal", "attack"], "size": [1.5, 2.25], "colour": ["red", "blue"],
        "column src": ["a", "b"],
    }  # fmt: skip
    assert read(text, features=["size"]).frame.columns == ["flow", "size"]
    with pytest.raises(InputError, match='no label column "truth"'):
        read(text, any_table=True, label="truth")


@reusing_files
@given(
    form=st.sampled_from(["tabs", "thousands points", "quoted decimal commas", "json lines", "utf-16"]),
    edits=st.lists(st.tuples(st.integers(0, 900), st.sampled_from(b'",;\n\r\t\0\xff-9e{[#')), min_size=1, max_size=6),
    any_table=st.booleans(),
)
def test_damage_gives_a_result_or_one_clear_error(read, form, edits, any_table):
    content = bytearray(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    for at, byte in edits:
        content[at % len(content)] = byte
    try:
        table = read(bytes(content), any_table=any_table)
    except InputError as error:
        assert str(error).count(".log: ") == 1
    else:
        assert len(table.frame) + sum(table.intake.skipped.values()) == table.intake.records


def test_a_tiny_file_that_expands_to_a_million_rows_is_refused(read):
    with pytest.raises(InputError, match="limit"):
        read(gzip.compress(b"dur,spkts,dpkts,sbytes,dbytes\n" + b"1,1,1,1,1\n" * 10**6))


@pytest.mark.parametrize(("rows", "label"), [(10**6, "x"), (3000, "x" * 10**5)], ids=["many rows", "long texts"])
def test_a_tiny_parquet_file_that_expands_is_refused(read, rows, label):
    numbers = dict.fromkeys(("dur", "spkts", "dpkts", "sbytes", "dbytes"), pl.repeat(1, rows))
    frame = pl.select(**numbers, label=pl.lit(label, pl.Enum([label])))
    frame.write_parquet(stream := io.BytesIO(), statistics=False, row_group_size=rows)
    with pytest.raises(InputError, match="limit"):
        read(stream.getvalue())


def test_a_damaged_parquet_file_gives_one_error_and_no_other_text(read, capfd):
    whole = parquet("dur,spkts,dpkts,sbytes,dbytes,seen\n1,2,3,400,500,2026-03-02 09:00:00\n")
    for at in range(4, len(whole), 3):
        with suppress(InputError):
            read(whole[:at] + b"\0\xff"[at % 2 :][:1] + whole[at + 1 :])
    assert capfd.readouterr().err == ""


def test_values_that_python_cannot_hold_are_bad_input(read):
    pl.select(when=pl.lit(2**62).cast(pl.Datetime)).write_parquet(stream := io.BytesIO())
    for content in (stream.getvalue(), '{"flowTuples": ["1,2\n3,4"]}'):
        with pytest.raises(InputError, match="not a capture or a flow table"):
            read(content)
