"""W3C trace context, from a request's `_meta` to the CRM and the log. A malformed value is dropped."""

import re
from collections.abc import Mapping

_SHAPES = {
    "traceparent": re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"),
    "tracestate": re.compile(r"[ -~]{1,512}"),
}


def trace_headers(meta: object) -> dict[str, str]:
    if not (isinstance(meta, Mapping) and "traceparent" in meta):
        return {}
    valid = {
        name: meta[name]
        for name, shape in _SHAPES.items()
        if isinstance(meta.get(name), str) and shape.fullmatch(meta[name])
    }
    return valid if "traceparent" in valid else {}
