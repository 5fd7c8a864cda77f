"""The syntax of each kind of injection, in a decoded request in lower case.

Each needs the part that breaks out of a value, or a call that no page's data has. A quote or a keyword is not enough.
"""

from __future__ import annotations

_END = r"\s*(?:$|[&;|`)'\"#\n])"
_SHORT_COMMAND = r"(?:id|ls|pwd|dir|ps|env|hostname|reboot)"
COMMAND = (
    r"(?:whoami\b|uname\s+-|i[fp]config(?:\s+[-/]|" + _END + r")|netstat\s+-|systeminfo" + _END + r"|tasklist" + _END
    + r"|(?:cat|ls|cd|rm|touch|find|head|more)\s+(?:-\w+\s+)*(?:/[a-z*]|/" + _END + r"|\.\./|\S*flag)"
    r"|ls\s+-[al]|(?:dir|type)\s+c:"
    r"|(?:wget|curl|tftp|certutil|bitsadmin)(?:\.exe)?\s+(?:-|https?://|\d+\.\d)|(?:nc|ncat|netcat|socat)\s+(?:-|\d+\.|tcp|exec)"
    r"|ping\s+(?:-[cn]\s*\d|\d+\.\d+\.)|nslookup\s+\S+\.|(?:ba)?sh\s+-[ci]\b|/(?:usr/)?s?bin/[a-z]{2,}|busybox\s|chmod\s+[+0-7]"
    r"|powershell(?:\.exe)?\s+[-(i]|cmd(?:\.exe)?\s*/[ck]\b|net\s+(?:user|localgroup)\b|(?:python[23]?|perl|php|ruby)\s+-[cer]\s"
    r"|mkfifo\s|telnetd\b|sleep\s+\d+" + _END + r"|echo\s+[^&;|]{1,200}[|>]\s*[a-z/])"
)  # fmt: skip

PROBE = (
    r"whoami\b|uname\s+-a|cat\s+/etc/(?:passwd|shadow)|(?:ba)?sh\s+-i\b|nc\s+(?:\S+\s+){0,2}-e\s|net\s+user\b"
    r"|touch\s+/tmp/"
)
"""Commands that test a foothold or make one. Build and deployment servers are sent all others in the ordinary way."""

WHOLE_STATEMENT = r"(?:^|[=:]\s*\"?)\s*(?:select|with|insert|update|delete|create|show|explain)\s[^&]*"
"""A console or a query API is sent whole statements, which break out of nothing."""

SQL = (
    r"(?:['\")]|[=/(]-?\d+|null)\s*union[\s(]+(?:all[\s(]+|distinct\s+)?select\b"
    r"|['\")\d]\s*(?:\bor|\band|\bxor|\|\||&&)[\s(]+(?:not\s+)?(?:\d+\s*(?:=|<|>|like)\s*\(?\d|'\w*'\s*(?:=|like)\s*'|\"\w*\"\s*=\s*\")"
    r"|'(?:or|and)'\w*'\s*=\s*'|'\s*or\s+(?:true|1)\s*(?:--|#)"
    r"|(?:\bor|\band|select|\bif|[;,|])[\s(]*(?:sleep\(\s*\d+\s*\)|pg_sleep\(|benchmark\(\s*\d{4})|waitfor\s+delay\s+'"
    r"|\b(?:extractvalue|updatexml|load_file|dbms_pipe\.receive_message|utl_inaddr\.\w+)\s*\(|\binto\s+(?:out|dump)file\s*['\"]"
    r"|\bxp_(?:cmdshell|dirtree)\b|\bfrom\s+(?:information_schema\.|sqlite_master|sysobjects|pg_catalog\.)|[\s,(]@@version\b"
    r"|\b(?:ascii|ord|unicode)\s*\(+\s*(?:substr|substring|mid)\s*\(|['\")\d]\s*(?:\bor|\band)\s+(?:\d+\s*=\s*)?\(+\s*select\b"
    r"|['\")\d]\s*order\s+by\s+\d+\s*(?:--|#)|=[\w@.]+'\)*\s*(?:--[\s-]*|#)(?:&|$)"
    r"|['\")\d]\s*(?:\bor|\band|\|\||&&|\^)[\s(]*(?:\w+\s*\(+\s*){0,3}(?:select[\s(]|(?:database|version|schema|user)\(\))"
    r"|=\s*-?\d+['\"]?\)*\s+(?:or|and)\s+(?:\d+\s*=\s*)?(?:if|convert|cast|exists|ascii|substr|left|mid|length)\s*\("
    r"|floor\(rand\(\d*\)\s*\*\s*2|\bgroup_concat\(\s*(?:table|column|schema)_name"
    r"|\w\[\$(?:ne|gt|regex|where)\]=|['\d]\)*;\s*(?:drop\s+table|insert\s+into|exec\s+\w|declare\s+@|select\s+(?:\w+\(|case\b))"
)
SHELL = (
    rf"(?:[;|`]|&&|\$\(|[\d'\"]\s*&\s|=[\w.]*\n)\s*{COMMAND}"
    rf"|(?:`|\$\(|\|\s|&&|\d\.\d+\s*[;|]|=\s*[;|]|['\"];)\s*{_SHORT_COMMAND}{_END}"
    rf"|=\d+\.\d+\.\d+\.\d+\s*(?:[;|&\n]+\s*(?:{COMMAND}|{_SHORT_COMMAND}\s*$)|[;|]+\s*(?:cat|ls|echo|type|dir)\s)"
    r"|\(\)\s*\{\s*[:_a-z ]*;\s*\}\s*[;>]|/dev/(?:tcp|udp)/[\w.]+/\d"
)
TRAVERSAL = (
    r"(?:\.\.+;?[/\\]+|=/|file:/+|[=/]c:[/\\]+)"
    r"(?:etc[/\\]+(?:passwd|shadow|hosts|group|issue)\b|proc/self/|(?:windows|winnt)[/\\]+(?:win\.ini|system32)|boot\.ini"
    r"|root/\.|var/log/\w+/(?:access|error))"
    r"|\.\.;?[/\\]+(?:web-inf[/\\]|bin/(?:ba)?sh\b|wp-config\.php|\.ssh/|\.env\b|flag\b)|(?:\.\.[/\\]+){6}|/\.\.;/"
)
HIDDEN_TRAVERSAL = (
    r"(?i)^[^?]*(?:/|%2f|%252f)(?:%2e%2e|\.%2e|%2e\.|%252e%252e|%c0%ae|\.?%%32%65|\.\.%(?:25)?(?:5c|c[01]))"
)
"""In the path as it was sent: no client encodes a dot, except to get it past a check."""
NULL_BYTE = r"(?i)\.(?:php|jsp|aspx?|ini|conf|cgi|log)%00"
INCLUSION = (
    r"\bphp://(?:input|filter)|=(?:expect|phar|zip|gopher|dict)://|=data:(?://)?text/plain[;,]"
    r"|=(?:https?|ftp)://[^&?\s]+\.txt\?+\s*(?:$|&)|-d\s*(?:allow_url_include|auto_prepend_file)|=https?://169\.254\.169\.254/"
    r"|<!entity\s+(?:%\s*)?\S+\s+system\s+['\"]"
)
CODE = (
    r"\$\{jndi:|\$\{\w{0,4}\$\{[^}]{0,30}:-|\{\{\s*(?:config\.items|self\.__|request\.application)|<\w+:executeshellcommand"
    r"|\w\[\]=(?:system|passthru|shell_exec|assert)(?:&|$)|\$\{[^}]{0,20}\$\{(?:lower:|upper:|::-|env:|sys:|date:)|[%$]\{\s*\(?#\w|#_?memberaccess|@(?:java\.lang|ognl)\."
    r"|getruntime\(\)|\bjava\.lang\.(?:runtime|processbuilder)\b|\bt\(java\.|class\.(?:module\.)?classloader[.\[]"
    r"|freemarker\.template\.utility|javax\.script\.scriptenginemanager|['\"]\.execute\(\)"
    r"|<\?(?:php\s|=\s*[$`])|\b(?:passthru|shell_exec|proc_open|phpinfo|file_put_contents)\s*\(|[=/]call_user_func"
    rf"|\b(?:system|exec|execsync|popen)\s*\(\s*['\"]?(?:\$|{COMMAND}|{_SHORT_COMMAND}['\")])|\b(?:assert|eval)\s*\(\s*\$_"
    r"|[=:]\"?(?:system|passthru|shell_exec)\"?(?:&|,)[^&=]*(?:\[\]|%5b)|\[#(?:post_render|pre_render|lazy_builder)\]"
    r"|[{$#]\{\s*\d+\s*\*\s*'?\d+'?\s*\}|\.__(?:class|globals|mro|subclasses|builtins)__|__import__\s*\(|\(['\"]child_process['\"]\)"
)
DESERIALISATION = (
    r"commons\.collections4?\.functors|\btemplatesimpl\b|\bjdbcrowsetimpl\b|beanutils\.beancomparator|\bysoserial"
    r"|\"@type\"\s*:\s*\"l?(?:java\.(?:net|lang\.class|lang\.autocloseable)|com\.sun\.|org\.apache\.)|java\.beans\.xmldecoder"
    r"|system\.windows\.data\.objectdataprovider|!!(?:python/object|javax\.script)|xmlapplicationcontext\("
)
SCRIPT = (
    r"(?:<script[^>]{0,100}>[^<]{0,40}|<[a-z]+[\s/][^>]{0,200}\bon[a-z]{3,15}\s*=\s*['\"]?|['\"]\s*on[a-z]{3,15}\s*=\s*['\"]?"
    r"|=javascript:)(?:\b(?:alert|prompt|confirm)\s*[(`]|document\.cookie)"
    r"|<script[^>]{0,100}>[^<]{0,200}[ (=]document\.cookie"
)
_SERVER_SCRIPT = r"\.(?:php\d?|phtml|phar|jspx?|aspx?|ashx|asmx|cfm)"
UPLOAD = rf"\bfilename\s*=\s*\"[^\"\n]*(?:{_SERVER_SCRIPT}|\.htaccess)(?:[\s;.][^\"\n]*)?\""
DISGUISED_PUT = rf"(?i){_SERVER_SCRIPT}(?:/|%20|%00|::\$DATA|;[^/]*)$"
SCRIPT_PATH = rf"(?i){_SERVER_SCRIPT}(?:$|\?)"

SHELL_ARGUMENT = (
    rf"(?:^|[?&])\w{{1,20}}=\s*{COMMAND}|(?:^|[?&])(?:cmd|exec|command|shell)=(?:id|pwd|hostname)(?:&|$)"
    r"|(?:^|\?)(?:cmd|exec|command|shell)=(?:ls|dir)$"
)
EVALUATED = (
    r"=\s*@?(?:eval|assert|execute)\s*\(\s*@?(?:base64_decode|\$_|str_rot13|gzinflate|request|\")"
    r"|=\s*@ini_set\(\s*['\"]display_errors|=\s*response\.write\([^)]*\);.{0,80}eval\("
)
LOOSE = (
    rf"(?:^|[?&])[\w\[\]]{{1,30}}=\s*(?:{PROBE})|\":\s*\[?\"(?:-c\s+'?)?(?:{PROBE})|\"-c\s+'?id\b"
    r"|=[^&\n]{0,60}(?:\bunion\s+(?:all\s+)?select\s+(?:\d|null)|(?:\.\.[/\\]){4})|^/[^\n]*=[^&\n]{0,20}<script[\s>]"
    r"|\b(?:page|file|include|inc|template)=(?:(?:\.\./){2,}[\w/.-]*\.(?:php|conf|ini|xml|log)\b|https?://\d[\d.:]+/\S*\.(?:php|txt))"
    r"|^/[^\n]*=[^&\n]*\r\n(?:set-cookie|location):"
)
"""Enough on its own where the server is the site's: a search engine or an advertiser is sent such text innocently."""
COMMAND_OUTPUT = r"uid=\d+\([^)\n]+\) gid=\d+|root:[x*!]?:0:0:|; for 16-bit app support|Volume Serial Number is"
"""In a response, it shows that a command ran or that a system file was read."""
OUTPUT_HINTS = (b") gid=", b":0:0:", b"16-bit app", b"Volume Serial")
