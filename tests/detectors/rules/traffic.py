"""Builds the rules' examples, as lists of (seconds, Ethernet frame)."""

import itertools
import socket
import struct
from functools import partial

import dpkt

from tests.protocols import windows_wire as w
from tests.wire import connection, ethernet, ip, udp
from xtriage.protocols.rpc_names import INTERFACES, operations

PC, SERVER, THIRD, FAR = "10.0.0.5", "10.0.0.9", "10.0.0.66", "93.184.216.34"
GATEWAY, TGT = "10.0.0.1", "krbtgt/CORP.EXAMPLE"
EVERYONE = "ff:ff:ff:ff:ff:ff"
_ports = itertools.cycle(range(20000, 60000))


def tcp(turns, port, time=0, client=PC, server=SERVER):
    """A connection of (side, bytes) turns."""
    exchanges = [(b"", data) if side else (data, b"") for side, data in turns]
    return [(at, ethernet(packet)) for at, packet in connection(time, client, server, next(_ports), port, exchanges)]


def rpc_turns(interface, names, stub=b"", status=0, user=None):
    numbers = {name: number for number, name in operations(interface).items()}
    turns = [(0, w.bind(INTERFACES[interface][0].split()[0])), (1, w.bind_ack())]
    turns += [(0, w.pdu(16, bytes(4), token=w.ntlm_authenticate(user)))] if user else []
    for name in names.split():
        turns += [(0, w.call(numbers[name], stub)), (1, w.answer(status))]
    return turns


def rpc(interface, names, text="", status=0, user=None, **where):
    return tcp(rpc_turns(interface, names, bytes(20) + w.ndr_text(text), status, user), 49667, **where)


def share(name, written=(), read=(), opened=(), content=w.PROGRAM, **where):
    smb = w.Smb2().connect(f"\\\\files1\\{name}")
    for path in written:
        smb.create(path, 5).write(content)
    for path in read:
        smb.create(path).read(content)
    for path in opened:
        smb.create(path)
    return tcp(smb.turns, 445, **where)


def ntlm(user="jdoe", status=0, challenge=None, target="cifs/files1", **where):
    smb = w.Smb2().setup(
        b"NTLMSSP\0\1" + bytes(23), w.ntlm_challenge(challenge=challenge or next(_ports).to_bytes(8)), 0xC0000016
    )
    return tcp(smb.setup(w.ntlm_authenticate(user, target=target), status=status).turns, 445, **where)


def kerberos(request, reply, **where):
    return tcp([(0, w.sized(request)), (1, w.sized(reply))], 88, **where)


def log_in(user, error=None, proof=True, offered=(18, 23), **where):
    reply = w.kdc_error(error) if error else w.kdc_reply(11, user, TGT)
    return kerberos(w.kdc_request(10, user, TGT, proof, offered), reply, **where)


def tickets(services, encryption=23, offered=(18, 23), gap=0.1):
    return several(
        len(services),
        lambda n: kerberos(
            w.kdc_request(12, None, services[n], offered=offered),
            w.kdc_reply(13, "jdoe", services[n], encryption),
            time=n * gap,
        ),
    )


def several(count, make):
    return [frame for n in range(count) for frame in make(n)]


def web(uri, body="", method=None, headers="", status=200, answer="ok", **where):
    body = body.encode("latin-1")
    head = (
        f"{method or ('POST' if body else 'GET')} {uri} HTTP/1.1\r\nHost: site.example\r\nUser-Agent: Mozilla/5.0\r\n"
    )
    head += f"{headers}Content-Length: {len(body)}\r\n\r\n"
    response = f"HTTP/1.1 {status} X\r\nContent-Length: {len(answer)}\r\n\r\n{answer}"
    return tcp([(0, head.encode() + body), (1, response.encode("latin-1"))], 80, **where)


browse = partial(web, server=FAR)


def mac_of(address):
    return "02:00:00:00:01:" + packed(address)[-1:].hex()


def packed(address):
    return socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)


def frame(source, destination, kind, payload):
    return bytes.fromhex((destination + source).replace(":", "")) + struct.pack(">H", kind) + payload


def arp(time, operation, sender, target, mac=None, to=None):
    mac = mac or mac_of(sender)
    body = struct.pack(">HHBBH", 1, 0x800, 6, 4, operation) + bytes.fromhex(mac.replace(":", "")) + packed(sender)
    to = to or (mac_of(target) if operation == 2 and sender != target else EVERYONE)
    return [(time, frame(mac, to, 0x806, body + bytes(6) + packed(target)))]


def resolves(time, asker, target, mac=None):
    return arp(time, 1, asker, target) + arp(time + 0.001, 2, target, asker, mac)


def discovery(time, kind, source, destination, body, mac=None):
    packet = ip(source, destination, 58, struct.pack(">BBH", kind, 0, 0) + body)
    to = "33:33:00:00:00:01" if destination.startswith("ff") else mac_of(destination)
    return [(time, frame(mac or mac_of(source), to, 0x86DD, packet))]


def neighbour(time, kind, source, destination, target, mac=None):
    option = bytes([kind - 134, 1]) + bytes.fromhex((mac or mac_of(source)).replace(":", ""))
    return discovery(time, kind, source, destination, bytes(4) + packed(target) + option, mac)


def advertises(time, router, prefix, lifetime=1800, dns=False):
    options = bytes([3, 4, 64]) + bytes(13) + packed(prefix) + dns * (bytes([25, 3]) + bytes(6) + packed(router))
    return discovery(time, 134, router, "ff02::1", struct.pack(">2xH8x", lifetime) + options)


def answers(name, responder=THIRD, address=None, port=5355, time=0):
    """An LLMNR answer, or with port 137 an NBNS one."""
    address = packed(address or responder)
    if port == 137:
        name = "".join(chr(65 + (byte >> shift & 15)) for byte in name.upper().ljust(16).encode() for shift in (4, 0))
    label = bytes([len(name)]) + name.encode() + b"\0"
    if port == 137:
        message = struct.pack(">6H", 1, 0x8500, 0, 1, 0, 0) + label + struct.pack(">HHIHH", 32, 1, 30, 6, 0) + address
    else:
        question = label + b"\0\1\0\1"
        message = struct.pack(">6H", 1, 0x8000, 1, 1, 0, 0) + question + question + struct.pack(">IH", 30, 4) + address
    return [(time, ethernet(udp(responder, PC, port, next(_ports), message)))]


def dhcp(time, kind, server=None, router=None, dns=None, address="10.0.0.100", client=1, vendor=None):
    given = {54: server, 3: router, 6: dns}
    options = [(53, bytes([kind])), *((code, packed(value)) for code, value in given.items() if value)]
    message = dpkt.dhcp.DHCP(op=2 if server else 1, xid=client, chaddr=(2 << 40 | client).to_bytes(6))
    message.opts, message.yiaddr = (
        options + [(60, vendor)] * bool(vendor),
        int.from_bytes(packed(address)) * bool(server),
    )
    ports = (67, 68) if server else (68, 67)
    return [(time, ethernet(udp(server or "0.0.0.0", "255.255.255.255", *ports, bytes(message))))]


def dhcp6(server, address, lease):
    granted = struct.pack(">HH12xHH", 3, 40, 5, 24) + packed(address) + struct.pack(">II", lease, lease)
    message = b"\7\0\0\1" + granted + struct.pack(">HH", 23, 16) + packed(server)
    return [(0, ethernet(udp(server, "fe80::5", 547, 546, message)))]
