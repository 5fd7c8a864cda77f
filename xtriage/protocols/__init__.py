"""A module for each protocol: how it is recognised, its parser, and its typed event table."""

from xtriage.protocols import (
    arp,
    dhcp,
    dns,
    ftp,
    hosts,
    http,
    kerberos,
    ldap,
    logged_files,
    mail,
    mail_access,
    netbios,
    payloads,
    quic,
    rdp,
    rpc,
    sasl,
    smb,
    socks,
    ssh,
    tls,
)

PROTOCOLS = (
    dns.PROTOCOL,
    http.PROTOCOL,
    tls.PROTOCOL,
    quic.PROTOCOL,
    sasl.PROTOCOL,
    smb.PROTOCOL,
    rpc.PROTOCOL,
    kerberos.PROTOCOL,
    ldap.PROTOCOL,
    rdp.PROTOCOL,
    mail.PROTOCOL,
    mail_access.POP3,
    mail_access.IMAP,
    ftp.PROTOCOL,
    ssh.PROTOCOL,
    socks.PROTOCOL,
    dhcp.PROTOCOL,
    dhcp.PROTOCOL_6,
    netbios.PROTOCOL,
    arp.PROTOCOL,
)
KINDS = {kind.name: kind for each in PROTOCOLS for kind in each.kinds} | {
    kind.name: kind for kind in (payloads.PAYLOADS, hosts.MACS, logged_files.FILES)
}
