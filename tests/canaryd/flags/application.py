"""An application that reads flags through a provider set up by its environment alone.

Each argument is TYPE:KEY. Whenever the flags change it prints one line of JSON, which gives each
key its value or, where the application's default would hold, the error code.
"""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

from openfeature import api
from openfeature.client import OpenFeatureClient
from openfeature.contrib.provider.flagd import FlagdProvider
from openfeature.flag_evaluation import FlagEvaluationDetails

LONGEST_LIFE_SECONDS = 600


def read(client: OpenFeatureClient, kind: str, key: str) -> object:
    readers: dict[str, Callable[[], FlagEvaluationDetails[Any]]] = {
        "boolean": lambda: client.get_boolean_details(key, False),
        "string": lambda: client.get_string_details(key, ""),
        "integer": lambda: client.get_integer_details(key, 0),
        "float": lambda: client.get_float_details(key, 0.0),
        "object": lambda: client.get_object_details(key, {}),
    }
    details = readers[kind]()
    return details.error_code.value if details.error_code else details.value


def main() -> None:
    wanted = [argument.split(":") for argument in sys.argv[1:]]
    api.set_provider(FlagdProvider())
    client = api.get_client()
    shown = None
    end = time.monotonic() + LONGEST_LIFE_SECONDS
    while time.monotonic() < end:
        first, second = ({key: read(client, kind, key) for kind, key in wanted} for _ in range(2))
        # Two readings that agree were not torn by an update.
        if first == second != shown:
            shown = first
            print(json.dumps(shown), flush=True)
        time.sleep(0.01)


if __name__ == "__main__":
    main()
