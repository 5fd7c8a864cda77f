"""What a port number says of a service."""

from __future__ import annotations

import numpy as np

DNS_PORT = 53
LOGIN_SERVICES = {
    21: "FTP", 22: "SSH", 23: "Telnet", 25: "SMTP", 88: "Kerberos", 110: "POP3", 139: "SMB", 143: "IMAP", 389: "LDAP",
    445: "SMB", 465: "SMTP", 513: "rlogin", 554: "RTSP", 587: "SMTP", 636: "LDAP", 993: "IMAP", 995: "POP3",
    1433: "MSSQL", 1521: "Oracle", 1883: "MQTT", 2121: "FTP", 2222: "SSH", 2323: "Telnet", 3306: "MySQL", 3389: "RDP",
    5060: "SIP", 5432: "PostgreSQL", 5900: "VNC", 5901: "VNC", 5985: "WinRM", 5986: "WinRM", 6379: "Redis",
    8291: "Winbox", 27017: "MongoDB",
}  # fmt: skip
SSH_PORTS = [port for port, service in LOGIN_SERVICES.items() if service == "SSH"]
LEAST_LOGIN_BYTES = np.zeros(1 << 16, np.uint16)
"""What each side must send before a password can be tried, where the protocol begins with a negotiation."""
LEAST_LOGIN_BYTES[list(LOGIN_SERVICES)] = [
    {"SSH": 400, "SMB": 200, "RDP": 200}.get(service, 0) for service in LOGIN_SERVICES.values()
]
WEB_PORTS = (80, 443, 3128, 8000, 8008, 8080, 8443)
OTHER_SERVICE_PORTS = (
    1080, 1194, 1701, 1723, 1812, 1813, 1900, 1935, 2049, 2375, 2376, 2379, 3260, 3268, 3269, 3478, 3479, 3480, 3481,
    3702, 4500, 5061, 5201, 5222, 5223, 5228, 5351, 5353, 5355, 5357, 5671, 5672, 5683, 5938, 6443, 7680, 8009, 8883,
    9092, 9100, 9200, 9418, 10050, 10051, 11211, 17500, 19302, 20000, 44818, 47808, 51820,
)  # fmt: skip
"""Well-known services above 1023: VPNs, calls, push messages, discovery, storage, monitoring and industrial control."""

SERVICE, REGISTERED, EPHEMERAL = range(3)
PORT_RANKS = np.full(1 << 16, EPHEMERAL, np.uint8)
"""The lower a port's rank, the likelier that it is the server's."""
PORT_RANKS[1024:32768] = REGISTERED
PORT_RANKS[[*range(1, 1024), *LOGIN_SERVICES, *WEB_PORTS, *OTHER_SERVICE_PORTS]] = SERVICE

PROTOCOL_NAMES = {1: "icmp", 2: "igmp", 6: "tcp", 17: "udp", 47: "gre", 50: "esp", 58: "icmp6", 89: "ospf", 132: "sctp"}
