"""Messages of the Windows and login protocols, built from their specifications. A turn is (side, bytes)."""

import struct
from uuid import UUID

import numpy as np

from xtriage.capture.reassembly_windows import CHUNK
from xtriage.protocols.protocol import Chunk, Output

CLIENT, SERVER = 0, 1
SVCCTL = "367abb81-9844-35f1-ad32-98f038001003"
NDR = UUID("8a885d04-1ceb-11c9-9fe8-08002b104860").bytes_le + b"\2\0\0\0"
PASSWORD = b"Tr0ub4dor"
PROGRAM = b"MZ\x90\0" + bytes(56) + b"\x40\0\0\0PE\0\0" + bytes(60)


def talk(protocol, turns, port=445, is_tcp=True, out=None, lost=()):
    """What a protocol's parser makes of these turns."""
    out = out or Output()
    reader, offsets = (protocol.parser or protocol.reader)(out), [0, 0]
    for time, (side, data) in enumerate(turns):
        ports = (port, 50000) if side else (50000, port)
        if time not in lost and not (protocol.parser and reader.done):
            chunk = Chunk(time, 0, side, offsets[side], len(data), is_tcp, *ports, data[:2048])
            reader.read(*([chunk] if protocol.parser else as_block(chunk)))
        offsets[side] += len(data)
    for kind, frame in reader.tables().items() if protocol.reader else ():
        out.rows[kind] += frame.to_dicts()
    return out


def as_block(chunk):
    chunks = np.zeros(1, CHUNK)
    chunks[list(chunk._fields[:-1])], chunks["size"] = chunk[:-1], len(chunk.data)
    return chunks, np.frombuffer(chunk.data, np.uint8).copy()


def shown(out, kind, *columns):
    return [tuple(row.get(column) for column in columns) for row in out.rows[kind]]


def wide(text):
    return text.encode("utf-16-le")


def der(tag, *parts):
    content = b"".join(parts)
    size = bytes([len(content)]) if len(content) < 128 else b"\x82" + len(content).to_bytes(2)
    return bytes([tag]) + size + content


def number(value):
    return der(2, bytes([value]))


def tagged(members):
    return der(0x30, *(der(0xA0 + tag, member) for tag, member in members.items() if member))


def principal(name):
    return tagged({0: number(1), 1: der(0x30, *(der(0x1B, part.encode()) for part in name.split("/")))})


REALM = der(0x1B, b"CORP.EXAMPLE")
NOW = der(0x18, b"20240101000000Z")


def ciphertext(encryption, content=bytes(200)):
    return tagged({0: number(encryption), 2: der(4, content)})


def ticket(service, encryption=18):
    sealed = ciphertext(encryption, service.encode().ljust(200))
    return der(0x61, tagged({0: number(5), 1: REALM, 2: principal(service), 3: sealed}))


def kdc_request(kind, user, service, proof=False, offered=(18, 23)):
    body = {0: der(3, bytes(5)), 1: user and principal(user), 2: REALM, 3: principal(service), 5: NOW, 7: number(1)}
    body[8] = der(0x30, *map(number, offered))
    given = proof and der(0x30, tagged({1: number(2), 2: der(4, ciphertext(18))}))
    return der(0x60 + kind, tagged({1: number(5), 2: number(kind), 3: given, 4: tagged(body)}))


def kdc_reply(kind, user, service, encryption=18):
    members = {3: REALM, 4: principal(user), 5: ticket(service, encryption), 6: ciphertext(18)}
    return der(0x60 + kind, tagged({0: number(5), 1: number(kind)} | members))


def kdc_error(code):
    members = {4: NOW, 5: number(0), 6: number(code), 9: REALM, 10: principal("krbtgt/CORP.EXAMPLE")}
    return der(0x7E, tagged({0: number(5), 1: number(30)} | members))


def ap_request(service):
    return der(0x6E, tagged({0: number(5), 1: number(14), 2: der(3, bytes(5)), 3: ticket(service), 4: ciphertext(18)}))


def sized(message):
    return len(message).to_bytes(4) + message


def ntlm_challenge(server="FILES1", challenge=b"\1\2\3\4\5\6\7\x08"):
    pairs = struct.pack("<HH", 1, 2 * len(server)) + wide(server) + bytes(4)
    head = b"NTLMSSP\0" + struct.pack("<IHHII8s8x", 2, 0, 0, 48, 0x800001, challenge)
    return head + struct.pack("<HHI", len(pairs), len(pairs), 48) + pairs


def ntlm_authenticate(user="jdoe", domain="CORP", workstation="PC7", target="cifs/files1"):
    response = bytes(16) + b"\1\1" + bytes(26) + struct.pack("<HH", 9, 2 * len(target)) + wide(target) + bytes(8)
    head, payload = b"NTLMSSP\0\3\0\0\0", b""
    for part in (bytes(24), response, wide(domain), wide(user), wide(workstation), b""):
        head += struct.pack("<HHI", len(part), len(part), 64 + len(payload))
        payload += part
    return head + b"\1\0\0\0" + payload


def pdu(kind, body, call=1, token=b"", level=5, flags=3):
    trailer = token and struct.pack("<BBBxI", 10, level, 0, 0) + token
    size = 16 + len(body) + len(trailer)
    return struct.pack("<BBBBIHHI", 5, 0, kind, flags, 0x10, size, len(token), call) + body + trailer


def bind(uuid, context=0, **options):
    item = struct.pack("<HBx16sI", context, 1, UUID(uuid).bytes_le, 2) + NDR
    return pdu(11, struct.pack("<HHIB3x", 4280, 4280, 0, 1) + item, **options)


def bind_ack(**options):
    return pdu(12, struct.pack("<HHIH2xB3xI", 4280, 4280, 1, 0, 1, 0) + NDR, **options)


def call(opnum, stub=b"", context=0, **options):
    return pdu(0, struct.pack("<IHH", len(stub), context, opnum) + stub, **options)


def answer(status=0, kind=2, **options):
    return pdu(kind, struct.pack("<I4xI", 4, status), **options)


def ndr_text(text):
    return struct.pack("<III", len(text) + 1, 0, len(text) + 1) + wide(text + "\0" * (2 - len(text) % 2))


class Smb2:
    """A connection, built an exchange at a time."""

    def __init__(self):
        self.turns, self.number = [], 0

    def header(self, command, flags, status=0, step=0):
        fields = (64, 1, status, command, 1, flags, step, self.number, 0, 7, 9)
        return b"\xfeSMB" + struct.pack("<HHIHHIIQIIQ16x", *fields)

    def exchange(self, command, request, response=b"", status=0):
        self.number += 1
        self.turns.append((CLIENT, sized(self.header(command, 0) + request)))
        self.turns.append((SERVER, sized(self.header(command, 1, status) + (response or b"\x09" + bytes(8)))))
        return self

    def setup(self, token, reply=b"", status=0):
        request = struct.pack("<H10xHH8x", 25, 88, len(token)) + token
        return self.exchange(1, request, struct.pack("<HHHH", 9, 0, 72, len(reply)) + reply, status)

    def login(self, user="jdoe", status=0, **challenge):
        self.setup(b"NTLMSSP\0\1" + bytes(23), ntlm_challenge(**challenge), 0xC0000016)
        return self.setup(ntlm_authenticate(user), status=status)

    def connect(self, share):
        kind = 2 if share.endswith("IPC$") else 1
        return self.exchange(
            3, struct.pack("<HHHH", 9, 0, 72, 2 * len(share)) + wide(share), bytes([16, 0, kind]) + bytes(13)
        )

    @staticmethod
    def create_request(path, disposition=1, options=0):
        return struct.pack("<H34xIIHH8x", 57, disposition, options, 120, 2 * len(path)) + wide(path)

    def create(self, path, disposition=1, status=0, handle=b"h" * 16):
        response = b"" if status else struct.pack("<H62x16s8x", 89, handle)
        return self.exchange(5, self.create_request(path, disposition), response, status)

    @staticmethod
    def write_request(data, offset=0, handle=b"h" * 16):
        return struct.pack("<HHIQ16s16x", 49, 112, len(data), offset, handle) + data

    def write(self, data, offset=0):
        return self.exchange(9, self.write_request(data, offset), struct.pack("<HHI8x", 17, 0, len(data)))

    def read(self, data, offset=0, status=0):
        request = struct.pack("<HHIQ16s17x", 49, 80, 65536, offset, b"h" * 16)
        return self.exchange(8, request, b"" if status else struct.pack("<HHI8x", 17, 80, len(data)) + data, status)

    def transceive(self, sent, received):
        request = struct.pack("<H2xI16sII16xI4x", 57, 0x11C017, b"h" * 16, 120, len(sent), 1) + sent
        response = struct.pack("<H2xI16sI4xII8x", 49, 0x11C017, b"h" * 16, 112, 112, len(received)) + received
        return self.exchange(11, request, response)

    def set_info(self, kind, content):
        return self.exchange(
            17, struct.pack("<HBBIH6x16s", 33, 1, kind, len(content), 96, b"h" * 16) + content, b"\2\0"
        )


def smb1(code, words, data=b"", side=CLIENT, status=0):
    header = b"\xffSMB" + struct.pack("<BIBH12xHHHH", code, status, 0x80 * side, 0x4000, 7, 1, 9, 1)
    return side, sized(header + bytes([len(words) // 2]) + words + struct.pack("<H", len(data)) + data)


def ldap_bind(name, credentials):
    return der(0x30, number(1), der(0x60, number(3), der(4, name), credentials))


def ldap_result(code, message=b"", token=b""):
    return der(0x30, number(1), der(0x61, der(10, bytes([code])), der(4), der(4, message), token and der(0x87, token)))


def lines(script):
    """Turns from "C: ..." and "S: ..." lines, with " | " between the lines of one turn."""
    return [
        (int(line[0] == "S"), line[3:].replace(" | ", "\r\n").encode() + b"\r\n")
        for line in map(str.strip, script.strip().splitlines())
    ]


def remote_service():
    """A program copied to ADMIN$, and then run as a service."""
    stub = bytes(20) + ndr_text("upd") + bytes(20) + ndr_text(f"%SystemRoot%\\a.exe -p {PASSWORD.decode()}") + bytes(28)
    smb = Smb2().login().connect(r"\\files1\ADMIN$").create("a.exe", 5).write(PROGRAM).write(bytes(5000), len(PROGRAM))
    smb.connect(r"\\files1\IPC$").create("svcctl").write(bind(SVCCTL)).read(bind_ack())
    return smb.transceive(call(12, stub), answer()).transceive(call(19, bytes(28), call=2), answer(1053, call=2)).turns


def old_file_copy():
    """SMB 1 without extended security: a login chained to a tree connect, then a write and a read."""
    names = PASSWORD + b"jdoe\0CORP\0\0\0"
    setup = struct.pack("<BxHHHHIHH8x", 0x75, 61 + len(names), 4356, 1, 0, 0, len(PASSWORD), 0)
    path = b"\0\\\\files1\\docs\0?????\0"
    chained = b"\4\xff\0\0\0\0\0\1\0" + struct.pack("<H", len(path)) + path
    last = b"\xff\0\0\0"
    return [
        (CLIENT, sized(smb1(0x73, setup, names)[1][4:] + chained)),
        (SERVER, sized(smb1(0x73, b"\x75\0\x29\0\0\0", side=SERVER)[1][4:] + b"\3" + last + bytes(4))),
        smb1(0xA2, last + struct.pack("<xH28xII5x", 7, 5, 0), b"\\a.exe\0"),
        smb1(0xA2, last + b"\0\x05\x40" + bytes(61), side=SERVER),
        smb1(0x2F, last + struct.pack("<HI10xHH", 0x4005, 0, len(PROGRAM), 59), PROGRAM),
        smb1(0x2F, last + struct.pack("<H6x", len(PROGRAM)), side=SERVER),
        smb1(0x2E, last + struct.pack("<HIH8x", 0x4005, 4, 10)),
        smb1(0x2E, last + struct.pack("<6xHH10x", 10, 59), bytes(10), side=SERVER),
        smb1(0x07, b"\0\0", b"\4\\a.exe\0\4\\b.exe\0"),
        smb1(0x07, b"", side=SERVER, status=0xC0000022),
    ]
