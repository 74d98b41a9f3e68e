"""The script that runs llama.cpp's server. It imports nothing of asktwice, so that it starts quickly.

It reads one line of settings, prints the server's address, and ends when its standard input closes, which
happens however the parent ends.
"""

import json
import os
import sys

import xllamacpp


def main() -> None:
    model, prefixes, context, slots, key = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = model
    params.n_ctx = context * slots
    params.slot_save_path = prefixes + os.sep
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [key]
    params.ui = False
    params.verbosity = 1  # Errors only.
    params.warmup = False
    params.n_parallel = slots
    params.kv_unified = True  # Otherwise, slots that are not neighbours each take a pass over the weights.
    params.cache_ram_mib = 0  # Prefixes are kept on disk instead.
    params.swa_full = True  # Without it, a sliding-window model cannot go on from a kept prefix.
    params.n_batch = params.n_ubatch = 128  # A cancelled call stops between batches.
    server = xllamacpp.Server(params)
    print(server.listening_address, flush=True)
    sys.stdin.read()
    os._exit(0)  # The server's destructor would wait for the running call.


if __name__ == "__main__":
    main()
