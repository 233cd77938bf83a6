"""Schemathesis hooks. A made-up name or row stops at 404 or 422, so most are swapped for real ones."""

import json
import os
import zlib

import schemathesis

REAL = json.loads(os.environ["REAL_NAMES"])


def swap(fields, names, choice):
    for field in fields.keys() & names.keys():
        if type(real := names[field][choice % len(names[field])]) is type(fields[field]):
            fields[field] = real


@schemathesis.hook
def before_call(context, case, kwargs):
    spared, choice = divmod(zlib.crc32(repr((case.path_parameters, case.query, case.body)).encode()), 1000)
    if spared % 5 == 0 or case.method.upper() == "DELETE":
        return
    for field in (case.path_parameters or {}).keys() & REAL["path"].keys():
        case.path_parameters[field] = REAL["path"][field][choice % len(REAL["path"][field])]
    if isinstance(case.body, dict):
        swap(case.body, REAL["body"], choice)
