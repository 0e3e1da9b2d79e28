"""Answer calls of a module's functions, which come as JSON lines. See `common.peer`."""

import importlib
import json
import sys

module = importlib.import_module(sys.argv[1])
for line in sys.stdin:
    name, *arguments = json.loads(line)
    print(json.dumps(getattr(module, name)(*arguments)), flush=True)
