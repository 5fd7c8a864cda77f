"""Whether a client's HTTP is what it claims to be. Each feature is a share or a mean over one relationship.

None reads a browser's version or the order of its headers, which tell only of the year.
"""

from __future__ import annotations

import numpy as np
import polars as pl

from xtriage.flows.context.relationships import Columns, Relationships
from xtriage.protocols.columns import LINES, texts
from xtriage.protocols.file_types import ARCHIVES, PAGE_PARTS
from xtriage.protocols.http import HTTP

SAMPLED_REQUESTS, BODY_READ = 12, 256
RE_ORIGIN = r"^[a-zA-Z]+://[^/]*"
RE_SCRIPT_PATH = r"(?i)\.(php\d?|aspx?|jspx?|cgi|pl)$"
RE_ENCODED = r"[A-Za-z0-9+/_%-]{24,}={0,2}"
RE_ENCODED_FORM = r"^[^&]{0,20}[0-9A-Za-z_+/%]{60}"
RE_HOST_FACTS = (
    r"(?i)(^|[?&;|\s\"])(hwid|bot_?id|bot|pc|comp(uter)?(_?name)?|machine|av|priv|admin|bits?|arch|win|build)="
    r"|windows(%20|[ +_])(xp|vista|7|8|10|11|server)|[a-z]-pc\b|\bdesktop-[a-z0-9]{7}\b"
)
"""What a new bot tells of its host."""
RE_TOOL = r"(?i)^(curl|wget|python|go-http|java/|libwww|autoit|certutil|nsis|inno)|powershell|winhttp|indy library"
RE_CACHED = r"(?im)^(etag|last-modified|age|via|x-cache[a-z-]*):|^cache-control:.*(public|max-age=[1-9])"
RE_CLAIMS_TEXT = r"(?im)^content-type: *(text/|image/|application/x-www-form)"
OPAQUE, STRUCTURED = ["random", "binary"], ["XML", "JSON", "certificate data"]

uri, agent, path = pl.col("uri"), pl.col("user_agent"), pl.col("path")
asked, answered = pl.col("request_headers"), pl.col("response_headers")
sent_type, got_type = pl.col("request_type"), pl.col("response_type")
PATH = uri.str.replace(RE_ORIGIN, "").str.split_exact("?", 1).struct[0].alias("path")
CLAIMS_BROWSER = (agent.str.contains(r'^"?Mozilla/') & ~agent.str.contains(r"Java/|Android|iPhone|Office")).fill_null(
    False
)
"""Phones' apps, Java and Office borrow the word honestly."""


def header_count(headers: pl.Expr) -> pl.Expr:
    return headers.str.count_matches("\n", literal=True) + 1


def of_requests(each: Relationships) -> Columns:
    requests = each.events(HTTP).filter(pl.col("method") != "CONNECT")
    if requests.is_empty():
        return {}
    counts = np.bincount(requests["relationship"].to_numpy(), minlength=len(each))
    if counts.max() > SAMPLED_REQUESTS:
        step = pl.len().over("relationship") // SAMPLED_REQUESTS + 1
        requests = requests.filter(pl.int_range(pl.len()).over("relationship") % step == 0)
    signs = with_body_text(requests).lazy().with_columns(PATH).select("relationship", path.hash(), **_signs()).collect()
    shares = signs.group_by("relationship").agg(
        pl.exclude("path").mean(), usual_path=path.first(), http_path_variety=(path.n_unique() - 1) / pl.len()
    )
    relationships = shares["relationship"].to_numpy()
    # Bots carry a list of servers, and say the same to each.
    said = np.zeros(len(each), np.int64)
    said[relationships] = shares["usual_path"].to_numpy().view(np.int64)
    is_posted = np.zeros(len(each), bool)
    is_posted[relationships] = ((shares["http_post"] > 0) & (shares["http_referer"] == 0)).to_numpy()
    alike = each.peers(is_posted & ~each.to_inside, said) * is_posted
    return each.spread(
        shares.drop("usual_path").with_columns(http_requests=counts[relationships], http_same_post=alike[relationships])
    )


def _signs() -> dict[str, pl.Expr]:
    has_body = pl.col("request_length").fill_null(0) > 0
    is_post = pl.col("method") == "POST"
    start = pl.col("body")
    said = pl.concat_str(uri, pl.when(~CLAIMS_BROWSER).then(agent), start, separator=" ", ignore_nulls=True)
    is_opaque, got_opaque = (kind.is_in(OPAQUE).fill_null(False) for kind in (sent_type, got_type))
    has_type = asked.str.contains(r"(?im)^content-type:")
    is_page_type = pl.col("content_type").str.contains(r"(?i)^(text|image)/").fill_null(True)
    if_answered = pl.when(pl.col("status").is_not_null())
    return {
        "http_no_agent": agent.fill_null("") == "",
        "http_odd_agent": (~agent.str.contains(r"^[A-Za-z][\w .-]*/ ?\S") & (agent != "")).fill_null(False),
        "http_tool": agent.str.contains(RE_TOOL).fill_null(False),
        "http_named_software": (
            ~CLAIMS_BROWSER & agent.str.contains(r"\d\.\d") & ~agent.str.contains(RE_TOOL)
        ).fill_null(False),
        "http_false_browser": ~asked.str.contains(r"(?im)^accept-language:") & CLAIMS_BROWSER & asked.is_not_null(),
        "http_headers": header_count(asked),
        "http_own_headers": asked.str.contains(r"(?im)^(x-|soapaction|authorization|if-|range|origin)"),
        "http_referer": pl.col("referer").is_not_null(),
        "http_lone_cookie": asked.str.contains(r"(?im)^cookie: *([^;=\n]*=)?[A-Za-z0-9+/_%-]{24,}=*$")
        & pl.col("referer").is_null(),
        "http_script_path": path.str.contains(RE_SCRIPT_PATH),
        "http_path_depth": path.str.count_matches("/", literal=True),
        "http_encoded_uri": uri.str.extract(RE_ENCODED, 0).str.len_bytes().fill_null(0),
        "http_parameters": uri.str.count_matches("&", literal=True),
        "http_host_facts": said.str.contains(RE_HOST_FACTS),
        "http_post": is_post,
        "http_mislabelled_post": has_body & is_opaque & (~has_type | asked.str.contains(RE_CLAIMS_TEXT)),
        "http_encoded_post": has_body
        & ((sent_type == "base64") | ((sent_type == "form") & start.str.contains(RE_ENCODED_FORM))).fill_null(False),
        "http_archive_post": (
            sent_type.is_in(list(ARCHIVES)) | start.str.contains('filename="', literal=True)
        ).fill_null(False),
        "http_structured": (sent_type.is_in(STRUCTURED) | got_type.is_in(STRUCTURED)).fill_null(False),
        "http_page_parts": if_answered.then(got_type.is_in(list(PAGE_PARTS - {"HTML"})).fill_null(False)),
        "http_cached": answered.str.contains(RE_CACHED),
        "http_reply_headers": header_count(answered),
        "http_mislabelled_reply": if_answered.then(
            (got_opaque | (got_type == "base64").fill_null(False)) & is_page_type
        ),
        "http_terse_reply": if_answered.then((pl.col("status") == 200) & (pl.col("response_length") < 32)),
    }


def with_body_text(requests: pl.DataFrame) -> pl.DataFrame:
    """With `body`: the start of each request's body, as printable text."""
    starts = requests["request_body"].bin.slice(0, BODY_READ)
    sizes = starts.bin.size().fill_null(0).to_numpy().astype(np.int64)
    data = np.frombuffer(bytearray().join(starts.drop_nulls()), np.uint8)
    ends = sizes.cumsum()
    return requests.with_columns(body=texts(data, np.column_stack([np.where(sizes, ends - sizes, -1), ends]), LINES))
