"""The if...Match and if...NotMatch query parameters."""

from messages import ApiError


def parameters(role=""):
    return {
        f"if{role}{counter}{test}"
        for counter in ("Generation", "Metageneration")
        for test in ("Match", "NotMatch")
    }


def failed(name):
    return ApiError(412, "conditionNotMet", f"The precondition {name} does not hold.")


def check(request, live, role=""):
    """`live` is None if the name is free, which only ifGenerationMatch=0 accepts."""
    for test in ("Match", "NotMatch"):
        for counter in ("Generation", "Metageneration"):
            name = f"if{role}{counter}{test}"
            given = request.number(name)
            if given is None:
                continue
            if live is None:
                if (counter, test, given) != ("Generation", "Match", 0):
                    raise failed(name)
                continue
            equal = given == int(live.resource[counter.lower()])
            if test == "Match" and not equal:
                raise failed(name)
            if test == "NotMatch" and equal:
                raise ApiError(304, "notModified", "Not modified.")
