import gzip
import os
import shlex
import shutil
import struct
import subprocess
import zlib

import pytest
from polars.testing import assert_frame_equal

from tests.capture.test_reader import TRAFFIC, ZSTD, block, interface, section
from tests.wire import START, A, B, ethernet, pcap, table_of, udp
from xtriage.capture import reader
from xtriage.capture.options import ReadOptions
from xtriage.capture.source import open_sources
from xtriage.errors import InputError
from xtriage.flows.evidence import read_evidence, read_sources

FRAMES = [(time, ethernet(packet)) for time, packet in TRAFFIC]


def run(folder, *command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    (folder / "plain.pcap").write_bytes(pcap(FRAMES, 1))
    subprocess.run(command, cwd=folder, check=True, capture_output=True, env=os.environ | {"TZ": "UTC"})


@pytest.mark.parametrize("chunk", [50, 1 << 20])
@pytest.mark.parametrize("kind", ["netmon2", "snoop"])
def test_editcaps_other_formats_give_the_same_flows(tmp_path, monkeypatch, kind, chunk):
    run(tmp_path, "editcap", "-F", kind, "plain.pcap", "other")
    expected, content = table_of(tmp_path, pcap(FRAMES, 1)).frame, (tmp_path / "other").read_bytes()
    monkeypatch.setattr(reader, "CHUNK_BYTES", chunk)
    for packed in (content, gzip.compress(content)):
        table = table_of(tmp_path, packed)
        assert_frame_equal(table.frame, expected)
        assert table.intake.is_complete and table.intake.zoneless == (kind == "netmon2")
    intake = table_of(tmp_path, content[: len(content) // 2]).intake
    assert 0 < intake.records < len(FRAMES) and not intake.is_complete


def netmon(minor, records):
    """With a gap before each record, and a start of 2026-03-02 09:00."""
    body, starts = b"", []
    for micros, frame, trailer in records:
        body += b"\xee" * 5
        starts.append(128 + len(body))
        body += struct.pack("<QII", micros, len(frame), len(frame)) + frame + trailer
    header = struct.pack(
        "<4sBBH8HII", b"GMBU", minor, 2, 1, 2026, 3, 1, 2, 9, 0, 0, 0, 128 + len(body), 4 * len(starts)
    )
    return header.ljust(128, b"\0") + body + struct.pack(f"<{len(starts)}I", *starts)


def test_network_monitor_3_gives_each_frame_a_link_and_a_utc_time(tmp_path):
    ticks = (START + 11_644_473_600) * 10**7
    frames = [(0xFFFB, b"notes"), (1, ethernet(udp(A, B, 1001, 9))), (8, udp(A, B, 1002, 9)), (0xFFE0, b"an event")]
    records = [(0, frame, struct.pack("<HIQB", link, 0, ticks + n, 0)) for n, (link, frame) in enumerate(frames)]
    table = table_of(tmp_path, netmon(3, records))
    assert (table.frame["start"] - START * 10**9).to_list() == [100, 200] and not table.intake.zoneless
    assert table.intake.skipped == {"not IP": 1, "unsupported link type": 1}


def test_older_network_monitor_times_take_the_given_zone(tmp_path):
    (tmp_path / "old.cap").write_bytes(netmon(0, [(7, ethernet(udp(A, B, 1001, 9)), b"")]))
    table = read_sources(open_sources([tmp_path / "old.cap"], ReadOptions(timezone="America/New_York")), [])
    assert table.frame["start"][0] == 1_772_460_000 * 10**9 + 7000 and not table.intake.zoneless  # 14:00 UTC


def test_zstd_may_hold_skippable_frames(tmp_path):
    content, skippable = pcap(TRAFFIC), b"\x50\x2a\x4d\x18\4\0\0\0size"
    packed = b"".join(skippable + ZSTD.compress(part) for part in (content[:999], content[999:]))
    assert table_of(tmp_path, packed).intake.records == len(TRAFFIC)


@pytest.mark.parametrize(
    ("command", "written", "name"),
    [
        (["argus", "-r", "plain.pcap", "-w", "out"], "out", "an Argus binary file"),
        (["nfpcapd", "-r", "plain.pcap", "-w", "."], "nfcapd.2*", "an nfcapd file"),
        (["editcap", "-F", "netmon1", "plain.pcap", "out"], "out", "a Network Monitor 1 capture"),
        (["editcap", "-F", "ngwsniffer_2_0", "plain.pcap", "out"], "out", "a NetXray or Sniffer capture"),
        (["editcap", "-F", "ngsniffer", "plain.pcap", "out"], "out", "a DOS Sniffer capture"),
    ],
)
def test_a_format_that_is_not_read_is_named_with_a_command_that_works(tmp_path, command, written, name):
    run(tmp_path, *command)
    with pytest.raises(InputError, match=f"is {name}, which") as refusal:
        read_evidence([next(tmp_path.glob(written))], [])
    advice = str(refusal.value).partition("convert it with: ")[2]
    run(tmp_path, "sh", "-c", advice)
    output = next(word for word in reversed(shlex.split(advice)) if "." in word)
    assert read_evidence([tmp_path / output], []).frame["src_port"].n_unique() >= 60


def omnipeek(folder):
    def part(name, text):
        return name + struct.pack("<II", len(text), 0x200) + text

    def record(time, frame):
        stamp = round((START + time) * 1e6) * 1000 + 11_644_473_600 * 10**9  # from 1601
        tags = {0: len(frame) + 4, 1: stamp % 2**32, 2: stamp >> 32, 3: 0, 0xFFFF: len(frame) + 4}
        return b"".join(struct.pack("<HI", *tag) for tag in tags.items()) + frame + bytes(4)

    session = b"<PacketCount>%d</PacketCount><MediaType>0</MediaType><MediaSubType>0</MediaSubType>" % len(FRAMES)
    head = part(b"\x7fver", b"<FileVersion>9</FileVersion>") + part(b"sess", session) + part(b"pkts", b"")
    return head + b"".join(record(*each) for each in FRAMES)


def observer(folder):
    """editcap 4.0 gives the header's time field a length that it then refuses to read."""
    run(folder, "editcap", "-F", "observer", "plain.pcap", "out")
    content = (folder / "out").read_bytes()
    return content[:200].replace(b"\x04\x00\x0c\x00", b"\x04\x00\x08\x00") + content[200:]


@pytest.mark.parametrize(("write", "name"), [(omnipeek, "an OmniPeek"), (observer, "a Viavi Observer")])
def test_an_analysers_capture_is_named_with_a_command_that_works(tmp_path, write, name):
    (tmp_path / "trace").write_bytes(write(tmp_path))
    with pytest.raises(InputError, match=f"is {name} capture, which") as refusal:
        read_evidence([tmp_path / "trace"], [])
    run(tmp_path, *shlex.split(str(refusal.value).partition("convert it with: ")[2]))
    converted, plain = (read_evidence([tmp_path / name], []).frame for name in ("converted.pcapng", "plain.pcap"))
    assert_frame_equal(converted, plain)


def stored_rar(name, content):
    """Version 4, uncompressed. No free program writes one."""

    def header(kind, flags, body):
        rest = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(rest) & 0xFFFF) + rest

    sizes = len(content), len(content)
    member = struct.pack("<IIBIIBBHI", *sizes, 3, zlib.crc32(content), 0x5C620000, 20, 0x30, len(name), 0o100644) + name
    return b"Rar!\x1a\x07\0" + header(0x73, 0, bytes(6)) + header(0x74, 0x8000, member) + content + header(0x7B, 0, b"")


@pytest.mark.parametrize("name", ["a 7-Zip archive", "a RAR archive"])
def test_an_archive_that_is_not_read_is_named_with_a_command_that_works(tmp_path, name):
    archive, content = tmp_path / "the evidence.bin", pcap(FRAMES, 1)
    if "RAR" in name:
        archive.write_bytes(stored_rar(b"inner.pcap", content))
    else:
        run(tmp_path, "7z", "a", "-t7z", archive.name, "plain.pcap")
        run(tmp_path, "7z", "rn", archive.name, "plain.pcap", "inner.pcap")
    with pytest.raises(InputError, match=f"is {name}, which") as refusal:
        read_evidence([archive], [])
    run(tmp_path, *shlex.split(str(refusal.value).partition("unpack it with: ")[2]))
    assert (tmp_path / "inner.pcap").read_bytes() == content


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pcap([(-START, packet) for _, packet in TRAFFIC]), "480 of 480 packets have no time"),
        (pcap([(0, packet) for _, packet in TRAFFIC]), "all 480 packets have the same time"),
        (section() + interface(101, 6) + block(3, b"\x1d\0\0\0" + udp(A, B, 5000, 9)), "1 of 1 packets have no time"),
        (pcap([(time - START, packet) for time, packet in TRAFFIC]), None),
    ],
    ids=["zero", "stuck", "simple blocks", "from the start"],
)
def test_an_unusable_clock_is_unread_evidence(tmp_path, content, cause):
    problems = table_of(tmp_path, content).intake.problems
    assert [line.rpartition(": ")[2] for line in problems] == ([cause] if cause else [])
