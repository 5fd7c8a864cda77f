"""Features of a relationship: all of one client's flows to one port of one far end, over the whole evidence.

They are computed in `flows.context`, except the last group, which `detectors.second_pass` adds.
"""

from __future__ import annotations

from xtriage.flows.features.feature import feature_group

# fmt: off
FEATURES = [
    *feature_group(
        "contact",
        ("contact_flows", "count", "connections", "connections to this server: {}"),
        ("contact_visits", "count", "visits", "it came back about {} times in a row"),
        ("contact_span", "s", "time in contact", "it kept in contact for {}"),
        ("logins_read", "flag", "logins read", "its logins can be read|its logins cannot be read"),
        ("contact_opened", "flag", "handshake seen", "it was seen to open the connection|the connection's start was not seen"),
    ),
    *feature_group(
        "rhythm",
        ("contact_steadiness", "share", "regular timing", "its connections are {} regular in time"),
        ("contact_like_sizes", "share", "like sizes", "{} of its connections are of like size"),
    ),
    *feature_group(
        "volume",
        ("contact_sent", "bytes", "total sent", "it sent this server {}"),
        ("contact_received_mean", "bytes", "mean received", "its connections receive {} each"),
        ("contact_sent_share", "share", "share sent", "{} of the data went to the server"),
    ),
    *feature_group(
        "place",
        ("outbound", "flag", "outbound", "it goes from inside to outside|it does not leave the network"),
        ("inbound", "flag", "inbound", "it comes from outside|it does not come from outside"),
        ("same_subnet", "flag", "same subnet", "both hosts are on one subnet|the hosts are on different subnets"),
    ),
    *feature_group(
        "port",
        ("far_odd_port", "flag", "unusual port", "the port is an unusual one|the port is a well-known one"),
        ("port_misused", "flag", "wrong protocol", "it uses a web port for another protocol|the protocol suits the port"),
    ),
    *feature_group(
        "peers",
        ("peer_to_peer", "flag", "peer-to-peer", "it is one of many peers, as in file sharing|it is not peer-to-peer"),
        ("http_same_post", "count", "servers told", "servers that were posted the same path: {}"),
    ),
    *feature_group(
        "server's name",
        ("bare_address", "flag", "bare address", "the server is reached by its bare address|the server has a name"),
        ("borrowed_name", "flag", "borrowed name", "it claims a name that DNS did not give this server|it claims no other server's name"),
        ("name_aliased", "flag", "hosted name", "the name is an alias, as hosted services' are|the name points straight at an address"),
        ("name_depth", "count", "subdomain depth", "the subdomain depth is {}, not counting www (big services go deeper)"),
        ("name_random", "flag", "random name", "the domain looks random|the domain does not look random"),
        ("name_cheap", "flag", "cheap domain", "the domain has an ending that costs next to nothing|the domain has a usual ending"),
        ("name_throwaway", "flag", "throwaway name", "the name is from dynamic DNS or a tunnel service|the name is not from dynamic DNS"),
    ),
    *feature_group(
        "sequence",
        ("after_download", "flag", "after download", "it began soon after the host fetched a program or payload|no download came just before"),
        ("after_address_check", "flag", "after IP check", "it began soon after the host asked for its public address|no address check came just before"),
    ),
    *feature_group(
        "HTTP client",
        ("http_no_agent", "share", "no user agent", "{} of its requests have no user agent"),
        ("http_odd_agent", "share", "odd user agent", "{} of its requests have a user agent that names no product"),
        ("http_tool", "share", "scripted client", "{} of its requests come from a script or command-line tool"),
        ("http_named_software", "share", "named software", "{} of its requests name an application and its version"),
        ("http_false_browser", "share", "false browser", "{} of its requests claim a browser, but lack a browser's headers"),
        ("http_headers", "count", "request headers", "headers in a request: {}"),
        ("http_own_headers", "share", "API headers", "{} of its requests have an application's or a cache's headers"),
        ("http_referer", "share", "from a page", "{} of its requests came from a web page"),
        ("http_lone_cookie", "share", "encoded cookie", "{} of its requests carry one encoded cookie, and came from no page"),
    ),
    *feature_group(
        "HTTP target",
        ("http_requests", "count", "requests", "web requests to this server: {}"),
        ("http_path_variety", "share", "path variety", "{} of its requests ask for a new path"),
        ("http_script_path", "share", "server script", "{} of its requests go to a PHP or like script"),
        ("http_path_depth", "count", "path depth", "folders deep in the URL: {} (ordinary sites go deeper)"),
        ("http_encoded_uri", "characters", "encoded URL", "the URL has an unbroken run of {}"),
        ("http_parameters", "count", "parameters", "parameters in the URL after the first: {}"),
    ),
    *feature_group(
        "HTTP body",
        ("http_post", "share", "posts", "{} of its requests are posts"),
        ("http_host_facts", "share", "host facts", "{} of its requests tell of the computer"),
        ("http_mislabelled_post", "share", "mislabelled posts", "{} of its requests post binary data that is not declared as such"),
        ("http_encoded_post", "share", "encoded posts", "{} of its requests post encoded data"),
        ("http_archive_post", "share", "archives posted", "{} of its requests post an archive or a file"),
        ("http_structured", "share", "XML or JSON", "{} of its exchanges are in XML, JSON or certificates"),
    ),
    *feature_group(
        "HTTP reply",
        ("http_page_parts", "share", "page parts", "{} of the replies are images, scripts or media"),
        ("http_cached", "share", "cacheable", "{} of the replies are static or cached content"),
        ("http_reply_headers", "count", "reply headers", "headers in a reply: {}"),
        ("http_mislabelled_reply", "share", "encoded replies", "{} of the replies are encoded data passed off as a page"),
        ("http_terse_reply", "share", "terse replies", "{} of the replies are a few bytes"),
    ),
    *feature_group(
        "file",
        ("got_program", "flag", "program", "it fetched a program|it fetched no program"),
        ("got_script", "flag", "script", "it fetched a script that the system can run|it fetched no script"),
        ("got_document", "flag", "Office file", "it fetched an Office file or installer|it fetched no Office file"),
        ("got_plugin", "flag", "Flash or Java", "it fetched Flash or Java|it fetched no Flash or Java"),
        ("got_archive", "flag", "archive", "it fetched an archive|it fetched no archive"),
        ("got_encoded", "flag", "encoded file", "it fetched encoded data of no known type|the file's type is known"),
        ("download_size", "bytes", "file size", "the file has {}"),
    ),
    *feature_group(
        "disguise",
        ("download_disguised", "flag", "disguised", "the file is not what its name or declared type says|the file is what it claims to be"),
        ("download_nameless", "flag", "no file name", "the URL does not name such a file|the URL names the file"),
        ("download_media", "flag", "media", "it is declared as media or data|it is not declared as media"),
    ),
    *feature_group(
        "delivery",
        ("download_in_parts", "flag", "in parts", "it came in ranges, as updates do|it came whole"),
        ("download_release", "flag", "release path", "its path is that of a release or an update|its path has no version number, unlike an update's"),
        ("download_stashed", "flag", "stashed", "it lies among a site's images or plug-ins|it does not lie among a site's own parts"),
        ("download_long_link", "characters", "linking URL", "the server's own page that led to it has a URL of {}"),
        ("download_redirected", "flag", "redirected", "another site redirected the client to it|no redirect led to it"),
    ),
    *feature_group(
        "upload",
        ("upload_loot", "flag", "named as loot", "what it sent is named as passwords, keystrokes or the like|what it sent has an ordinary name"),
        ("upload_names_host", "flag", "names the host", "what it sent is named for a computer or user|what it sent is not named for a computer"),
        ("upload_to_self", "flag", "mail to itself", "the sender mails itself|it is no mail to its own sender"),
        ("upload_archive", "flag", "archive sent", "it sent an archive|it sent no archive"),
    ),
    *feature_group(
        "TLS client",
        ("tls_nameless", "flag", "no server name", "its TLS hello names no server|its TLS hello names the server"),
        ("tls_no_protocols", "flag", "no ALPN", "its TLS hello offers no protocol, unlike a browser's|its TLS hello offers a protocol"),
    ),
    *feature_group(
        "certificate",
        ("certificate_self_signed", "flag", "self-signed", "the certificate is self-signed|the certificate has an issuer"),
        ("certificate_alone", "flag", "no chain", "the certificate comes with no chain|the certificate comes with its chain"),
        ("certificate_placeholder", "flag", "placeholder", "the certificate holds a tool's placeholder text|the certificate is filled in"),
        ("certificate_no_site", "flag", "names no site", "the certificate names no site|the certificate names a site"),
        ("certificate_other_name", "flag", "other name", "the certificate is for another name|the certificate fits the name"),
        ("certificate_names", "count", "certified names", "alternative names in the certificate: {}"),
        ("certificate_days", "days", "valid for", "the certificate is valid for {}"),
    ),
    *feature_group(
        "unknown protocol",
        ("opening_client_first", "flag", "client first", "the client opens, in an unknown protocol|the server opens, in an unknown protocol"),
        ("opening_text", "share", "text", "its first message is {} text"),
        ("opening_length_prefix", "flag", "length prefix", "its messages start with their length|its messages give no length"),
        ("opening_program", "flag", "raw program", "a program was sent with no protocol|no program was sent"),
    ),
]
SECOND_PASS = feature_group(
    "other findings",
    ("host_in_finding", "flag", "host infected", "it began within minutes of traffic that shows an infection|no other traffic shows an infection then"),
    ("server_in_finding", "flag", "known C2 server", "other traffic shows that this is a C2 server|no other traffic shows a C2 server here"),
)
# fmt: on
